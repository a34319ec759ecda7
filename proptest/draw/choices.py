"""The choices that make a program. Drawing again with the same ones gives the same program."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeGuard, cast

FORM = "form"
"""Labels the choice of what makes a value. Its last option is an op."""
VARIANT = "variant"
"""Labels the choice among a pattern's alternatives, each of which must have its turn."""
MOST_ELEMENTS = 1 << 19
"""In one tensor of a drawn program."""
HIGHEST_RANK = 6
PINNED = frozenset({"size", "rank", "attribute", "optional"})
"""The labels of the picks that a `Drawn` records, besides its constants and the names of its ops."""


class Key(NamedTuple):
    """Names a choice, so that changing one leaves the others in their places."""

    path: str
    """The operand numbers that lead here from the program's result."""
    label: str
    occurrence: int
    scope: int | str = 0
    """Within an op: an attribute's name, or how many operands came before."""


@dataclass(frozen=True)
class Pin:
    """A value to take in the place of a choice's options, if it is `admitted`."""

    value: Any


class Pick(NamedTuple):
    """What a choice came to."""

    value: Any
    options: Sequence[Any]


Choices: TypeAlias = dict[Key, int | Pin]
Chooser: TypeAlias = Callable[[Key, int], int]
"""Picks one of so many options. The first is the simplest."""
Picker: TypeAlias = Callable[[Key, Sequence[Any]], int]
"""The same, for one that wants to see them."""


def is_ints(value: object) -> TypeGuard[Sequence[int]]:
    is_list = isinstance(value, list | tuple | range)
    return is_list and all(type(item) is int for item in cast(Sequence[object], value))


def admitted(value: Any, label: str, options: Sequence[Any]) -> bool:
    """Whether a generator that offers these options is likely to make sense of this value too."""
    if label in ("size", "rank"):
        return type(value) is int and 0 <= value <= (HIGHEST_RANK if label == "rank" else MOST_ELEMENTS)
    if label != "attribute":
        return True
    if isinstance(value, str):
        return any(isinstance(option, str) and option == value for option in options)
    if is_ints(value):
        return any(is_ints(option) and len(option) == len(value) for option in options)
    numbers = {x for x in options[:: max(len(options) // 64, 1)] if type(x) in (int, float)}
    if value in numbers or not numbers or len(options) < 2:
        return value in numbers
    low, high = min(numbers), max(numbers)
    if not value or (value < 0 <= low) or not math.isfinite(value):
        return False
    if any(type(option) is float for option in options):
        return True
    is_axis = low == -high - 1 and len(numbers) == high - low + 1
    # A flag, or one code among others, has no neighbours.
    return type(value) is int and len(numbers) > 1 and high > 1 and not is_axis
