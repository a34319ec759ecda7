"""Shapes that the generators of several dialects need."""

import math
from collections.abc import Sequence

import numpy as np

from ...dialects.core.builder import Value
from ...dialects.core.types import Array, DType, Ints
from .draft import Draft, Rejected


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


def parts(draft: Draft, total: int, are_operands: bool = False) -> list[int]:
    """One to three sizes that add up to `total`. If they `are_operands`, a pattern may say how many."""
    count = draft.operand_count(1) - 1 if are_operands and not draft.is_free else draft.pick((1, 1, 0, 2))
    cuts = sorted(draft.between(0, total) for _ in range(count))
    return [end - start for start, end in zip([0, *cuts], [*cuts, total])]


def before_reduction(draft: Draft, shape: Ints, least: int = 0) -> tuple[Ints, Ints]:
    """A shape, and the axes of it whose removal leaves `shape`."""
    rank = len(shape) + draft.pick((1, 1, 2))
    axes = tuple(sorted(draft.permutation(rank)[len(shape) :]))
    kept = iter(shape)
    return tuple(draft.size(least) if axis in axes else next(kept) for axis in range(rank)), axes


def pieces(draft: Draft, wanted: Array) -> Array:
    """The operands of a concatenation that `computes`. Returns what they come to."""
    if wanted.ndim != 1:
        raise Rejected
    left, found = wanted, list[Array]()
    for later in reversed(range(draft.operand_count(max(wanted.size, 1)))):
        count = draft.between(1, max(left.size - later, 1)) if later else max(left.size, 1)
        found.append(draft.computed(left[:count] if left.size else [1]))
        left = left[found[-1].size :]
    return np.concatenate(found)


def containing(draft: Draft, sizes: Array) -> list[int]:
    """A shape with these sizes in a row, and perhaps one before them and one after."""
    before, after = (draft.sizes(draft.between(0, 1)) for _ in range(2))
    return [*before, *(size if size >= 0 else draft.size() for size in sizes.ravel().tolist()), *after]


def place_of(draft: Draft, size: int, among: Sequence[int]) -> int:
    """Mostly one that has this size."""
    places = range(len(among))
    return draft.pick([*(place for place in places if among[place] == size)] * 2 * len(among) + [*places])


def product(draft: Draft, wanted: Array) -> tuple[Value, Array]:
    """An op that `computes` by multiplying."""
    common = int(np.gcd.reduce(wanted, axis=None))
    first = draft.computed(np.full_like(wanted, draft.pick([n for n in (2, 3, 4, 1) if common % n == 0])))
    total = first * draft.computed(wanted // np.maximum(first, 1))
    return draft.build()[0], total


def total(draft: Draft, wanted: Array) -> tuple[Value, Array]:
    """An op that `computes` by adding."""
    first = draft.computed(np.maximum(wanted - draft.between(0, 2), 0))
    both = first + draft.computed(wanted - first)
    return draft.build()[0], both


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
