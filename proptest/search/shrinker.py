"""Shrinks a drawn program by simplifying the choices that made it: its ops, shapes, types and data."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ...dialects.core.structure import walk
from ...dialects.core.types import Array, view
from ..draw.choices import FORM, Choices, Pin
from ..draw.drawing import DYNAMIC, redraw
from ..draw.drawn import Drawn
from ..draw.trials import trials_of
from ..judge.observer import Observer
from ..judge.verdict import Failure, Judge
from . import tuning

_PIN = 1 << 16
"""A pin counts as less simple than any option."""


def _cost(drawn: Drawn) -> tuple[int, ...]:
    ops, arrays = list(walk(drawn.module)), [each.array for each in drawn.inputs.values()]
    shapes = [[size or 0 for size in view(x.type).dims or ()] for op in ops for x in op.results]
    extent = sum(sum(shape) + len(shape) for shape in (*shapes, *(array.shape for array in arrays)))
    numbers = [_PIN if isinstance(choice, Pin) else choice for choice in drawn.choices.values()]
    return (
        len(ops),
        any(drawn.dynamic),
        extent,
        sum(map(len, drawn.dynamic)),
        sum(map(bool, numbers)),
        sum(numbers),
    )


def _simpler(choices: Choices) -> Iterator[Choices]:
    """A missing choice is the first option."""
    made = [key for key, value in choices.items() if value and key.label != "seed"]
    labels = dict.fromkeys([DYNAMIC, "extra", "escape", FORM, "rank", "size", *(key.label for key in made)])
    pinned = {key: x.value for key, x in choices.items() if isinstance(x, Pin) and key.label == "size"}
    for key, size in pinned.items():  # each step is half of the one before
        yield from (choices | {key: Pin(size - (size >> n))} for n in range(1, size.bit_length()))
    for label in labels:
        yield {key: value for key, value in choices.items() if key.label != label}
        if label in ("rank", "size"):
            alike = [key for key in choices if key.label == label and key not in pinned]
            yield choices | {key: 1 for key in alike if key.occurrence + len(key.path)}
            yield choices | dict.fromkeys(alike, 1)
    for label in labels:
        for key in (key for key in made if key.label == label):
            own = _PIN if isinstance(choice := choices[key], Pin) else choice
            for value in range(min(own, 3 if label in ("rank", "size") else 1)):
                yield choices | {key: value}


def _carried_over(old: dict[str, Array], drawn: Drawn) -> Iterator[list[Array]]:
    """Inputs of the new shapes, from the values that made the old program fail."""
    for shift in range(min(max((array.size for array in old.values()), default=0), tuning.MOST_SHIFTS)):
        with np.errstate(all="ignore"):
            arrays = [
                np.resize(np.roll(old[path], -shift), new.shape).astype(new.dtype)
                if path in old and not (within or is_fixed) and old[path].size and old[path].dtype.kind != "c"
                else new
                for path, (new, within, is_fixed) in drawn.inputs.items()
            ]
        yield arrays


def is_valid(judge: Judge, drawn: Drawn, failure: Failure) -> bool:
    """A pass owes nothing to a program that cannot run."""
    has_run = failure.inputs is not None or not drawn.is_guessed
    return has_run or judge.runs(drawn.module, next(trials_of(drawn)))


def shrink(judge: Judge, drawn: Drawn, failure: Failure) -> Failure:
    tried: set[frozenset[object]] = set()
    runs, improved = 0, True
    while improved:
        improved = False
        for choices in _simpler(drawn.choices):
            if (signature := frozenset(item for item in choices.items() if item[1])) in tried:
                continue
            tried.add(signature)
            smaller = redraw(drawn.focus, choices)
            if smaller is None or _cost(smaller) >= _cost(drawn):
                continue
            if (runs := runs + 1) > tuning.MOST_SHRINKS:
                return failure
            trials = chain(
                _carried_over(dict(zip(drawn.inputs, failure.inputs or ())), smaller), trials_of(smaller)
            )
            found = judge.verdict(smaller.module, trials, Observer()).failure
            if found is not None and found.kind == failure.kind and is_valid(judge, smaller, found):
                drawn, failure, improved = smaller, found, True
                break
    return failure
