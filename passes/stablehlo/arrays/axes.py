"""Axes and sizes, as plain numbers."""

from collections.abc import Iterable, Sequence

import numpy as np

from ....dialects.core.builder import current_builder
from ....dialects.core.dim import Size
from ....dialects.core.errors import check
from ....dialects.core.types import Array, Ints
from ....dialects.stablehlo.definition import as_sizes


def axis_of(axis: int, rank: int) -> int:
    check(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def axes_of(axes: int | Iterable[int] | None, rank: int) -> Ints:
    """Sorted and non-negative; None means all."""
    listed = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    return tuple(sorted({axis_of(axis, rank) for axis in listed}))


def ints(array: Array) -> list[int]:
    return list(as_sizes(np.ravel(array)))


def assume_between(least: Size, size: Size, most: Size | None, message: str) -> None:
    """As `check`. If the sizes are symbolic, the lowered function asserts it."""
    current_builder().assume(least, size, most, message)


def assume_same(a: Sequence[Size], b: Sequence[Size], message: str) -> None:
    check(len(a) == len(b), message)
    for size, other in zip(a, b):
        assume_between(other, size, other, message)
