"""A function's inputs from what a user types: files, literals, shapes or a seed."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..dialects.core.errors import InvalidInput
from ..dialects.core.types import Array, Type, is_array
from ..formats.arrays import SUFFIXES, load_arrays, restored
from ..interp.plain_inputs import plain_input
from ..interp.signature import accept
from .literals import parse_literal

_SHAPE = re.compile(r"\d+x(\d+x?)*")


def draw(type: Type, rng: np.random.Generator) -> Array:
    """A dynamic size is 1."""
    if type.known_dtype is None or type.dims is None:
        raise InvalidInput(f"cannot draw a value of type {type}: give its shape, or the input itself")
    return plain_input(
        type if type.is_static else type.with_shape([1 if n is None else n for n in type.dims]), rng
    )


class _Given(NamedTuple):
    name: str | None
    """Of the input that it is for."""
    value: Any
    unknown_key: str = ""
    """Where it is from, if its file has a name for it that no input has."""


def _given(text: str, names: Sequence[str]) -> Iterator[_Given]:
    """The values in one argument."""
    name = max((name for name in names if text.startswith(f"{name}=")), key=len, default=None)
    text = text if name is None else text[len(name) + 1 :]
    if Path(text).suffix.lower() in SUFFIXES:
        arrays = load_arrays(Path(text))
        strangers = [key for key in arrays if key not in names and not re.fullmatch(r"arr_\d+", key)]
        if strangers and len(strangers) < len(arrays):
            raise InvalidInput(f"no input is named '{strangers[0]}'; they are {', '.join(names)}", place=text)
        for key, array in arrays.items():
            if name or key in names:
                yield _Given(name or key, array)
            else:
                yield _Given(None, array, key and f"{text}: {key!r}")
    elif _SHAPE.fullmatch(text):
        yield _Given(name, _Shape(map(int, filter(None, text.split("x")))))
    else:
        try:
            yield _Given(name, parse_literal(text))
        except ValueError:
            known = f"the inputs are named {', '.join(names)}"
            raise InvalidInput(f"'{text}' is not a file of arrays, a literal or a shape; {known}") from None


class _Shape(tuple[int, ...]):
    """Stands for an input to be drawn."""


def _bound(names: Sequence[str], aliases: Mapping[str, int], texts: Sequence[str]) -> dict[int, Any]:
    best = {index: alias for alias, index in aliases.items()}
    shown = [best.get(index, name) for index, name in enumerate(names)]
    given = [each for text in texts for each in _given(text, [*dict.fromkeys([*shown, *names, *aliases])])]
    values: dict[int, Any] = {}
    for name, value, unknown_key in sorted(given, key=lambda each: each.name is None):
        fitting = (
            [aliases[name]]
            if name and name in aliases
            else [i for i, own in enumerate(names) if name in (None, own)]
        )
        if (index := next((index for index in fitting if index not in values), None)) is None:
            raise InvalidInput(f"'{name}' is given twice" if name else f"there are only {len(names)} inputs")
        values[index] = value
        if unknown_key:
            binding = f"so by its position it is {shown[index]!r}"
            print(f"warning: {unknown_key} names no input, {binding}", file=sys.stderr)
    return values


def gather_inputs(
    signature: Sequence[tuple[str, Type]],
    texts: Sequence[str],
    seed: int | None,
    aliases: Mapping[str, int] = {},
    defaults: Mapping[int, Array] = {},
    drawn_as: Sequence[Type] = (),
) -> list[Any]:
    """Named values go to their inputs, and the others to those left, in order. See `input_aliases`."""
    values = {**defaults, **_bound([name for name, _ in signature], aliases, texts)}
    if seed is not None and seed < 0:
        raise InvalidInput("a seed cannot be negative")
    rng, inputs = np.random.default_rng(seed or 0), []
    for index, (name, type) in enumerate(signature):
        if index not in values and seed is None:
            raise InvalidInput(f"input '{name}' ({type}) is missing: give it, or use --seed")
        value = values[index] if index in values else draw(drawn_as[index] if drawn_as else type, rng)
        if is_array(value) and type.known_dtype is not None:
            value = restored(value, type.dtype, name)
        inputs.append(
            accept(draw(type.with_shape(value), rng) if isinstance(value, _Shape) else value, type, name)
        )
    return inputs
