"""NumPy's broadcasting, of shapes whose sizes may be unknown."""

from collections.abc import Iterator, Sequence
from typing import TypeVar, cast

import numpy as np

from . import dim
from .errors import InvalidIR
from .types import Dims, Ints

_Size = TypeVar("_Size")


def aligned(*shapes: Sequence[_Size]) -> Iterator[tuple[_Size | int, ...]]:
    """For each axis of the result, the sizes that meet there."""
    rank = max(map(len, shapes), default=0)
    return zip(*((*[1] * (rank - len(shape)), *shape) for shape in shapes))


def broadcast_size(sizes: Sequence[int | None]) -> int | None:
    """An unknown size must be 1, or the same as the others."""
    return next((size for size in sizes if size not in (1, None)), None if None in sizes else 1)


def broadcast_dims(*shapes: Dims | None) -> Dims | None:
    """None if a rank is unknown."""
    if len(ranked := [shape for shape in shapes if shape is not None]) < len(shapes):
        return None
    if any(len(set(sizes) - {1, None}) > 1 for sizes in aligned(*ranked)):
        raise _mismatch(ranked)
    return tuple(map(broadcast_size, aligned(*ranked)))


def broadcast_shape(*shapes: Ints) -> Ints:
    if any(isinstance(size, dim.Dim) for shape in shapes for size in shape):
        broadcast_dims(*(tuple(None if isinstance(n, dim.Dim) else n for n in shape) for shape in shapes))
        return cast(Ints, tuple(map(dim.broadcast, aligned(*shapes))))
    try:
        return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise _mismatch(shapes) from None


def fits(small: Sequence[dim.Size], large: Sequence[dim.Size]) -> bool:
    """Whether broadcasting against `small` is sure to leave `large` as it is."""
    return dim.are_same(map(dim.broadcast, aligned(large, small)), large)


def _mismatch(shapes: Sequence[Dims]) -> InvalidIR:
    return InvalidIR(f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
