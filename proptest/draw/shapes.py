"""Shapes that the generators of several dialects need."""

import math
from collections.abc import Sequence

from ...dialects.core.types import DType, Ints
from .draft import Draft


def replaced(shape: Sequence[int], axis: int, size: int) -> Ints:
    sizes = list(shape)
    sizes[axis] = size
    return tuple(sizes)


def before_transpose(shape: Ints, permutation: Sequence[int]) -> Ints:
    return tuple(size for _, size in sorted(zip(permutation, shape)))


def same_size(draft: Draft, shape: Ints) -> Ints:
    """Another shape with as many elements."""
    options = [
        shape,
        (math.prod(shape),),
        shape[::-1],
        (1, *shape),
        tuple(size for size in shape if size != 1),
    ]
    return draft.pick([*options, (math.prod(shape[:-1]), *shape[-1:])])


def parts(draft: Draft, total: int) -> list[int]:
    """One to three sizes that add up to `total`."""
    cuts = sorted(draft.between(0, total) for _ in range(draft.pick((1, 1, 0, 2))))
    return [end - start for start, end in zip([0, *cuts], [*cuts, total])]


def before_reduction(draft: Draft, shape: Ints, least: int = 0) -> tuple[Ints, Ints]:
    """A shape, and the axes of it whose removal leaves `shape`."""
    rank = len(shape) + draft.pick((1, 1, 2))
    axes = tuple(sorted(draft.permutation(rank)[len(shape) :]))
    kept = iter(shape)
    return tuple(draft.size(least) if axis in axes else next(kept) for axis in range(rank)), axes


def broadcast_pair(draft: Draft, dtype: DType | None = None) -> None:
    """Two operands that NumPy broadcasts to the draft's shape."""
    shape = draft.shape
    match draft.pick(("second", "second", "second", "first", "both")):
        case "second":
            draft.operand(draft.broadcastable(draft.lead(dtype).shape), dtype)
            return
        case "first":
            shapes = draft.broadcastable(shape), shape
        case _:
            owners = [draft.flag() for _ in shape]
            shapes = [
                tuple(size if owner == side else 1 for size, owner in zip(shape, owners)) for side in (0, 1)
            ]
    for each in shapes:
        draft.operand(each, dtype)
