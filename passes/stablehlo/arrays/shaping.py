"""Moving elements in a way that is known before the program runs."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.broadcasting import broadcast_shape
from ....dialects.core.builder import Operand, Value
from ....dialects.core.dim import Size, are_same, bounds, if_zero, is_same, maximum, minimum
from ....dialects.core.errors import check
from ....dialects.stablehlo.definition import as_sizes, broadcast_to
from .axes import assume_between, assume_same, axes_of, axis_of


def reshape(x: Value, shape: Iterable[Size]) -> Value:
    """One size may be -1."""
    sizes, total = list[Size](as_sizes(shape)), x.type.size
    problem = f"cannot reshape {list(x.shape)} to {sizes}"
    left_open = [axis for axis, size in enumerate(sizes) if is_same(size, -1)]
    if len(left_open) == 1 and not is_same(rest := -math.prod(sizes), 0):
        assume_between(0, rest, None, problem)
        sizes[left_open[0]] = total // maximum(rest, 0)
    for size in sizes:
        assume_between(0, size, None, problem)
    low, high = bounds(math.prod(sizes) - total)
    check(low <= 0 <= high, problem)  # the op itself checks the rest
    return x if are_same(sizes, x.shape) else hlo.reshape(x, result=x.type.with_shape(sizes))


def expand_dims(x: Value, axes: int | Sequence[int]) -> Value:
    rank = x.rank + np.size(axes)
    new, sizes = axes_of(axes, rank), iter(x.shape)
    check(len(new) == np.size(axes), f"the axes {axes} repeat")
    return reshape(x, [1 if axis in new else next(sizes) for axis in range(rank)])


def squeeze(x: Value, axes: int | Iterable[int]) -> Value:
    gone = axes_of(axes, x.rank)
    assume_same(
        [x.shape[axis] for axis in gone], [1] * len(gone), f"it cannot drop the axes {list(gone)} of {x.type}"
    )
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


def _position(index: Size, size: Size, least: int) -> Size:
    """A negative one counts from the end. `least` is -1 for a slice that goes backwards."""
    return if_zero(minimum(index, 0), minimum(index, size + least), maximum(index + size, least))


def _span(size: Any, start: int | None, stop: int | None, step: int) -> tuple[Any, Any]:
    """The lowest index of a slice, and a limit above its highest."""
    if step > 0:
        first = _position(0 if start is None else start, size, 0)
        return first, maximum(first, size if stop is None else _position(stop, size, 0))
    last = size - 1 if start is None else _position(start, size, -1)
    end = -1 if stop is None else _position(stop, size, -1)
    count = maximum(-((last - end) // step), 0)
    return minimum(last + (count - 1) * step, last + 1), last + 1


def slice_axis(x: Value, axis: int, start: int | None, stop: int | None, step: int = 1) -> Value:
    """Python's `x[start:stop:step]` along one axis."""
    axis = axis_of(axis, x.rank)
    check(step != 0, "a slice's step is 0")
    first, limit = _span(x.shape[axis], start, stop, step)
    if are_same((first, limit, step), (0, x.shape[axis], 1)):
        return x
    starts, limits, strides = [0] * x.rank, list[Size](x.shape), [1] * x.rank
    is_short = bounds(limit - first)[1] <= abs(step)  # its step may be too large for XLA
    starts[axis], strides[axis] = first, 1 if is_short else abs(step)
    limits[axis] = minimum(limit, first + 1) if is_short else limit
    part = hlo.slice(x, start_indices=starts, limit_indices=limits, strides=strides)
    return hlo.reverse(part, dimensions=[axis]) if step < 0 else part


def concatenate(values: Sequence[Value], axis: int) -> Value:
    dimension = axis_of(axis, values[0].rank)
    return values[0] if len(values) == 1 else hlo.concatenate(*values, dimension=dimension)


def pad(x: Value, low: Sequence[Size], high: Sequence[Size], value: Operand = 0) -> Value:
    if all(is_same(amount, 0) for amount in (*low, *high)):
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
