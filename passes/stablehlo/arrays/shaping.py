"""Moving elements in a way that is known before the program runs."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.broadcasting import broadcast_shape
from ....dialects.core.builder import Operand, Value
from ....dialects.core.errors import check
from ....dialects.stablehlo.definition import broadcast_to
from .axes import axes_of, axis_of


def reshape(x: Value, shape: Iterable[int]) -> Value:
    """One size may be -1."""
    sizes = [int(size) for size in shape]
    if sizes.count(-1) == 1 and (rest := -math.prod(sizes)):
        sizes[sizes.index(-1)] = x.type.size // rest
    fits = min(sizes, default=0) >= 0 and math.prod(sizes) == x.type.size
    check(fits, f"cannot reshape {list(x.shape)} to {sizes}")
    return x if tuple(sizes) == x.shape else hlo.reshape(x, result=x.type.with_shape(sizes))


def expand_dims(x: Value, axes: int | Sequence[int]) -> Value:
    rank = x.rank + np.size(axes)
    new, sizes = axes_of(axes, rank), iter(x.shape)
    check(len(new) == np.size(axes), f"the axes {axes} repeat")
    return reshape(x, [1 if axis in new else next(sizes) for axis in range(rank)])


def squeeze(x: Value, axes: int | Iterable[int]) -> Value:
    gone = axes_of(axes, x.rank)
    return reshape(x, [size for axis, size in enumerate(x.shape) if axis not in gone])


def transpose(x: Value, permutation: Iterable[int]) -> Value:
    order = [axis_of(axis, x.rank) for axis in permutation]
    return x if order == list(range(x.rank)) else hlo.transpose(x, permutation=order)


def moveaxis(x: Value, source: int, destination: int) -> Value:
    order = [axis for axis in range(x.rank) if axis != axis_of(source, x.rank)]
    order.insert(axis_of(destination, x.rank), source)
    return transpose(x, order)


def broadcast(*values: Value) -> list[Value]:
    shape = broadcast_shape(*(value.shape for value in values))
    return [broadcast_to(value, shape) for value in values]


def slice_axis(x: Value, axis: int, start: int | None, stop: int | None, step: int = 1) -> Value:
    """Python's `x[start:stop:step]` along one axis."""
    axis = axis_of(axis, x.rank)
    check(step != 0, "a slice's step is 0")
    picked = range(x.shape[axis])[start:stop:step]
    if picked == range(x.shape[axis]):
        return x
    ascending = picked[::-1] if step < 0 else picked
    starts, limits, strides = [0] * x.rank, list(x.shape), [1] * x.rank
    starts[axis], limits[axis] = (ascending[0], ascending[-1] + 1) if picked else (0, 0)
    strides[axis] = ascending.step if len(picked) > 1 else 1
    part = hlo.slice(x, start_indices=starts, limit_indices=limits, strides=strides)
    return hlo.reverse(part, dimensions=[axis]) if step < 0 else part


def concatenate(values: Sequence[Value], axis: int) -> Value:
    dimension = axis_of(axis, values[0].rank)
    return values[0] if len(values) == 1 else hlo.concatenate(*values, dimension=dimension)


def pad(x: Value, low: Sequence[int], high: Sequence[int], value: Operand = 0) -> Value:
    if not any(low) and not any(high):
        return x
    filler = reshape(hlo.VOCABULARY.value(value, x), [])
    return hlo.pad(x, filler, edge_padding_low=low, edge_padding_high=high, interior_padding=[0] * x.rank)


def stack(parts: Sequence[Value], axis: int = -1) -> Value:
    return concatenate([expand_dims(part, axis) for part in parts], axis)


def pick(x: Value, axis: int, index: int) -> Value:
    """Python's `x[index]` along one axis, for an index from 0."""
    return squeeze(slice_axis(x, axis, index, index + 1), axis)


def split(x: Value, sizes: Iterable[int], axis: int) -> list[Value]:
    """Into parts of these sizes."""
    return [slice_axis(x, axis, start, stop) for start, stop in pairwise(accumulate(sizes, initial=0))]


def tile(x: Value, counts: Iterable[int]) -> Value:
    pairs = list(zip(counts, x.shape))
    return reshape(broadcast_to(x, chain(*pairs), range(1, 2 * x.rank, 2)), map(math.prod, pairs))
