"""Shrinks a drawn program by simplifying the choices that made it: its ops, shapes, types and data."""

from collections.abc import Iterator

import numpy as np

from ...dialects.core.structure import walk
from ...dialects.core.types import Array
from ..draw.drawing import FORM, Choices, Drawn, draw_program
from ..judge.observer import Observer
from ..judge.verdict import Failure, Judge
from . import tuning


def _cost(drawn: Drawn) -> tuple[int, ...]:
    ops, arrays = list(walk(drawn.module)), [each.array for each in drawn.inputs.values()]
    shapes = [getattr(result.type, "get_shape", tuple)() for op in ops for result in op.results]
    extent = sum(sum(shape) + len(shape) for shape in (*shapes, *(array.shape for array in arrays)))
    return len(ops), extent, sum(map(bool, drawn.choices.values())), sum(drawn.choices.values())


def _simpler(choices: Choices) -> Iterator[Choices]:
    """A missing choice is the first option."""
    made = [key for key, value in choices.items() if value and key.label != "seed"]
    labels = dict.fromkeys(["extra", "escape", FORM, "rank", "size", *(key.label for key in made)])
    for label in labels:
        yield {key: value for key, value in choices.items() if key.label != label}
        if label in ("rank", "size"):
            yield choices | {
                key: 1 for key in choices if key.label == label and key.occurrence + len(key.path)
            }
            yield choices | {key: 1 for key in choices if key.label == label}
    for label in labels:
        for key in (key for key in made if key.label == label):
            for value in range(min(choices[key], 3 if label in ("rank", "size") else 1)):
                yield choices | {key: value}


def _carried_over(old: dict[str, Array], drawn: Drawn) -> Iterator[list[Array]]:
    """Inputs of the new shapes, from the values that made the old program fail."""
    for shift in range(min(max((array.size for array in old.values()), default=0), tuning.MOST_SHIFTS)):
        with np.errstate(all="ignore"):
            yield [
                np.resize(np.roll(old[path], -shift), new.shape).astype(new.dtype)
                if path in old and within is None and old[path].size and old[path].dtype.kind != "c"
                else new
                for path, (new, within) in drawn.inputs.items()
            ]


def shrink(judge: Judge, drawn: Drawn, failure: Failure) -> Failure:
    tried: set[frozenset[object]] = set()
    runs, improved = 0, True
    while improved:
        improved = False
        for choices in _simpler(drawn.choices):
            if (signature := frozenset(item for item in choices.items() if item[1])) in tried:
                continue
            tried.add(signature)
            smaller = draw_program(drawn.focus, lambda key, count, kept=choices: kept.get(key, 0) % count)
            if smaller is None or _cost(smaller) >= _cost(drawn):
                continue
            if (runs := runs + 1) > tuning.MOST_SHRINKS:
                return failure
            trials = [
                *_carried_over(dict(zip(drawn.inputs, failure.inputs or ())), smaller),
                *smaller.trials(),
            ]
            found = judge.verdict(smaller.module, trials, Observer()).failure
            if found is not None and found.kind == failure.kind:
                drawn, failure, improved = smaller, found, True
                break
    return failure
