"""Ops that move elements without changing them."""

from collections.abc import Callable, Sequence
from operator import gt, itemgetter, methodcaller
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.builder import constant_of
from ....dialects.core.errors import Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, Ints, view
from ....dialects.stablehlo.shaping import broadcast_view
from ...registry import Kernel, Makes, binder, for_shapes, kernel
from .conversion import cast


@binder("stablehlo.constant")
def bind_constant(op: Operation) -> Kernel:
    if (value := constant_of(op.results[0])) is None:
        raise Unsupported("its value is not in the file: the weights were elided")
    return lambda: value


def placed(shape: Ints, dimensions: Ints, rank: int) -> Ints:
    """The shape that broadcasts as NumPy does, once an operand's axes go to `dimensions`."""
    sizes = dict(zip(dimensions, shape))
    return tuple(sizes.get(axis, 1) for axis in range(rank))


@kernel("stablehlo.broadcast_in_dim", makes=Makes.VIEW)
def broadcast_in_dim(x: Array, *, broadcast_dimensions: Ints, result_shape: Ints) -> Array:
    return broadcast_view(np.asarray(x), broadcast_dimensions, result_shape)


@binder("stablehlo.reshape", makes=Makes.REARRANGED)
def bind_reshape(op: Operation) -> Kernel:
    return methodcaller("reshape", view(op.results[0].type).shape)


@binder("stablehlo.transpose", makes=Makes.REARRANGED)
def bind_transpose(op: Operation) -> Kernel:
    return methodcaller("transpose", attributes_of(op)["permutation"])


@binder("stablehlo.slice", makes=Makes.VIEW)
def bind_slice(op: Operation) -> Kernel:
    attributes = attributes_of(op)
    return itemgetter(
        (*map(slice, *itemgetter("start_indices", "limit_indices", "strides")(attributes)), ...)
    )


@kernel("stablehlo.reverse", makes=Makes.FRESH)
def reverse(x: Array, *, dimensions: Ints) -> Array:
    # A copy, because BLAS cannot take negative strides.
    return np.flip(np.asarray(x), dimensions).copy()


@kernel("stablehlo.concatenate", makes=Makes.FRESH)
def concatenate(*parts: Array, dimension: int) -> Array:
    return np.concatenate(parts, dimension)


@kernel("stablehlo.iota")
def iota(*, iota_dimension: int, result_shape: Ints, result_dtype: DType) -> Array:
    counting = cast(np.arange(result_shape[iota_dimension]), result_dtype)
    return broadcast_in_dim(counting, broadcast_dimensions=(iota_dimension,), result_shape=result_shape)


def padded(x: Array, value: Any, low: Sequence[int], high: Sequence[int], interior: Sequence[int]) -> Array:
    """`x` itself if there is no padding. Negative padding crops."""
    if not (any(low) or any(high) or any(interior)):
        return x
    shape: list[int] = []
    taken: list[slice] = []
    filled: list[slice] = []
    for size, before, after, between in zip(x.shape, low, high, interior):
        step = between + 1
        shape.append(before + after + size + max(size - 1, 0) * between)
        first = max(0, -(before // step))
        count = max(0, min(size, -((before - shape[-1]) // step)) - first)
        taken.append(slice(first, first + count))
        filled.append(slice(before + first * step, before + (first + count) * step, step))
    result = np.full(shape, value, x.dtype)
    result[tuple(filled)] = x[tuple(taken)]
    return result


@kernel("stablehlo.pad", makes=Makes.VIEW)
def pad(
    x: Array, value: Array, *, edge_padding_low: Ints, edge_padding_high: Ints, interior_padding: Ints
) -> Array:
    return padded(x, value, edge_padding_low, edge_padding_high, interior_padding)


def clamped(start: Any, last: int) -> int:
    start = int(start)
    return 0 if start < 0 else last if start > last else start


def _window_finder(sizes: Ints, shape: Ints) -> Callable[[Sequence[Any]], tuple[Any, ...]]:
    """Loops call this at each step, so axes that are taken whole cost nothing."""
    if any(map(gt, sizes, shape)):
        raise ValueError(f"a window of {list(sizes)} does not fit into {list(shape)}")
    moving = [
        (axis, size, whole - size) for axis, (size, whole) in enumerate(zip(sizes, shape)) if size < whole
    ]
    everything: list[Any] = [*[slice(None)] * (moving[-1][0] + 1 if moving else 0), ...]

    def window(starts: Sequence[Any]) -> tuple[Any, ...]:
        index = everything[:]
        for axis, size, last in moving:
            start = clamped(starts[axis], last)
            index[axis] = slice(start, start + size)
        return tuple(index)

    return window


@binder("stablehlo.dynamic_slice", makes=Makes.VIEW)
def bind_dynamic_slice(op: Operation) -> Kernel:
    sizes = attributes_of(op)["slice_sizes"]

    def make(shape: Ints) -> Kernel:
        window = _window_finder(sizes, shape)
        return lambda x, *starts: x[window(starts)]

    return for_shapes(op.operands[:1], make)


def _updater(shape: Ints, sizes: Ints) -> Kernel:
    window = _window_finder(sizes, shape)

    def run(x: Array, update: Array, *starts: Array, out: Array | None = None) -> Array:
        result = np.array(x, order="C") if out is None else out
        result[window(starts)] = update
        return result

    return run


@binder("stablehlo.dynamic_update_slice", makes=Makes.UPDATE)
def bind_dynamic_update_slice(op: Operation) -> Kernel:
    return for_shapes(op.operands[:2], _updater)
