"""Axes and sizes, as plain numbers."""

from collections.abc import Iterable

import numpy as np

from ....dialects.core.errors import check
from ....dialects.core.types import Array, Ints


def axis_of(axis: int, rank: int) -> int:
    check(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return int(axis) % rank


def axes_of(axes: int | Iterable[int] | None, rank: int) -> Ints:
    """Sorted and non-negative; None means all."""
    listed = range(rank) if axes is None else axes if isinstance(axes, Iterable) else [axes]
    return tuple(sorted({axis_of(axis, rank) for axis in listed}))


def ints(array: Array) -> list[int]:
    return [int(number) for number in np.ravel(array)]
