"""Constants, shapes, and ops that only move elements."""

import math
from typing import cast

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.builder import Value, constant, constant_of
from ....dialects.core.dim import (
    Dim,
    Size,
    are_same,
    bounds,
    if_zero,
    is_empty,
    is_multiple,
    is_same,
    maximum,
)
from ....dialects.core.errors import Declined, InvalidIR, check, require
from ....dialects.core.types import Array, Ints
from ....dialects.onnx.definitions import RESULT_NAMES
from ....dialects.onnx.doubts import range_length
from ....dialects.onnx.types import dtype_of
from ....dialects.onnx.versions import opsets_of
from ...engine.lowering import traced_module
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import assume_between, assume_same, axis_of, ints, reshape, transpose, where

_UNEVEN = 18
"""The first opset whose Split may leave a shorter last part."""


@rule(onnx.Constant)
def lower_constant(*, op: Operation, **attributes: object) -> Value:
    if (array := constant_of(op.results[0])) is None:
        raise Declined("its value was left out of the file")
    require(array.dtype != object, "StableHLO has no strings")
    return constant(array)


@rule(onnx.ConstantOfShape)
def lower_constant_of_shape(shape: Array, *, value: Array | None) -> Value:
    for size in ints(shape):
        assume_between(0, size, None, f"the shape {ints(shape)} has a negative size")
    value = np.zeros((), np.float32) if value is None else value.reshape(())
    return arrays.full(ints(shape), value, value.dtype)


@rule(onnx.Range)
def lower_range(start: Array, limit: Array, delta: Array, *, stash_type: int) -> Value:
    if start.dtype == object or limit.dtype == object:  # a symbolic size
        first, step = start.item(), int(delta.item())
        check(step, "its length is not finite")
        counted = arrays.iota([maximum(-((first - limit.item()) // step), 0)], 0, delta.dtype)
        return counted * step + first
    if (count := range_length(start, limit, delta)) is None:
        raise InvalidIR("its length is not finite")
    limits.enforce("tensor_bytes", 8 * count)
    return constant((start.item() + np.arange(count) * delta.item()).astype(start.dtype))


@rule(onnx.Shape)
def lower_shape(x: Value, *, start: int, end: int | None) -> Value:
    return arrays.sizes(x.shape[start:end])


@rule(onnx.Size)
def lower_size(x: Value) -> Value:
    return arrays.sizes(x.type.size)


@rule(onnx.EyeLike)
def lower_eye_like(x: Value, *, dtype: int | None, k: int) -> Value:
    is_one = arrays.compare(arrays.iota(x.shape, 0) + k, "EQ", arrays.iota(x.shape, 1))
    return arrays.cast(is_one, x.dtype if dtype is None else dtype_of(dtype))


@rule(onnx.Trilu)
def lower_trilu(x: Value, k: Value | None = None, *, upper: int) -> Value:
    require(x.kind != "O", "StableHLO has no strings")
    diagonal = arrays.iota(x.shape[-2:], 1) - arrays.iota(x.shape[-2:], 0)
    return where(arrays.compare(diagonal, "GE" if upper else "LE", 0 if k is None else reshape(k, [])), x, 0)


def _size_or_copy(x: Value, sizes: list[int], axis: int) -> Size:
    """A size of 0 copies the axis."""
    size, copied = sizes[axis], x.shape[axis]
    chosen = if_zero(size, copied, size)
    is_spelt_out = all(bounds(each)[0] >= 0 for each in sizes)
    if not isinstance(size, Dim) or not is_spelt_out or not is_multiple(x.type.size, size):
        return chosen
    # `x` is then empty, so a copy that is not 0 makes the op fail, unless yet another size is 0.
    # Refusing that case too keeps the sizes of all that follows simple.
    assume_same([chosen], [size], f"a size of 0 would copy axis {axis} of {list(x.shape)}")
    return size


@rule(onnx.Reshape)
def lower_reshape(x: Value, shape: Array, *, allowzero: int) -> Value:
    sizes = list[Size](ints(shape))
    for axis, size in enumerate(() if allowzero else ints(shape)):
        if axis >= x.rank and not is_same(size, -1):
            assume_between(1, size, None, "a size of 0 has no axis to copy")
        elif axis < x.rank:
            sizes[axis] = _size_or_copy(x, ints(shape), axis)
    return reshape(x, sizes)


@rule(onnx.Flatten)
def lower_flatten(x: Value, *, axis: int) -> Value:
    return reshape(x, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@rule(onnx.Squeeze)
def lower_squeeze(x: Value, axes: Array | None = None) -> Value:
    """As in onnxruntime, an empty list is no list."""
    if axes is not None and axes.size:
        return arrays.squeeze(x, ints(axes))
    return arrays.squeeze(x, [axis for axis, size in enumerate(x.shape) if size == 1])


@rule(onnx.Unsqueeze)
def lower_unsqueeze(x: Value, axes: Array) -> Value:
    return arrays.expand_dims(x, ints(axes))


@rule(onnx.Transpose)
def lower_transpose(x: Value, *, perm: Ints | None) -> Value:
    return transpose(x, reversed(range(x.rank)) if perm is None else perm)


@rule(onnx.Expand)
def lower_expand(x: Value, shape: Array) -> Value:
    return arrays.broadcast_to(x, arrays.broadcast_shape(x.shape, tuple(ints(shape))))


@rule(onnx.Tile)
def lower_tile(x: Value, repeats: Array) -> Value:
    check(repeats.shape == (x.rank,) and (repeats >= 0).all(), "it needs a count of 0 or more for each axis")
    return arrays.tile(x, ints(repeats))


@rule(onnx.Concat)
def lower_concat(*parts: Value, axis: int) -> Value:
    return arrays.concatenate([part for part in parts if not are_same(part.shape, (0,))] or parts[:1], axis)


@rule(onnx.Split)
def lower_split(
    x: Value, sizes: Array | None = None, *, axis: int, num_outputs: int | None, op: Operation
) -> list[Value]:
    length, count = x.shape[axis_of(axis, x.rank)], len(op.results)
    if sizes is None or not sizes.size:
        is_old = RESULT_NAMES in op.attributes and opsets_of(traced_module()).get("", _UNEVEN) < _UNEVEN
        if is_old or not num_outputs:
            assume_same([length % count], [0], f"{length} does not split evenly")
        each = -(-length // count)
        sizes = np.array([each] * (count - 1) + [length - each * (count - 1)])
    check(sizes.size == count == (num_outputs or count), f"it must have as many parts as results: {count}")
    assume_same([sum(ints(sizes))], [length], f"its parts do not add up to {length}")
    for size in ints(sizes):
        assume_between(0, size, None, f"its parts do not add up to {length}")
    return arrays.split(x, ints(sizes), axis)


@rule(onnx.Slice)
def lower_slice(
    x: Value, starts: Array, ends: Array, axes: Array | None = None, steps: Array | None = None
) -> Value:
    chosen = range(starts.size) if axes is None else ints(axes)
    strides = [1] * starts.size if steps is None else ints(steps)
    counts = {starts.size, ends.size, len(strides), len(chosen), len(arrays.axes_of(chosen, x.rank))}
    check(len(counts) == 1, "it needs one start, end and step for each axis, and no axis twice")
    for axis, start, end, step in zip(chosen, ints(starts), ints(ends), strides):
        # Going backwards from before the start, ONNX takes the first element, and Python nothing.
        first = maximum(start, -x.shape[axis_of(axis, x.rank)]) if step < 0 else start
        x = arrays.slice_axis(x, axis, cast(int, first), end, int(step))
    return x


@rule(onnx.Pad)
def lower_pad(
    x: Value, pads: Array, value: Value | None = None, axes: Array | None = None, *, mode: str
) -> Value:
    require(x.kind != "O", "StableHLO has no strings")
    chosen = range(x.rank) if axes is None else [axis_of(axis, x.rank) for axis in ints(axes)]
    check(pads.size == 2 * len(chosen), f"it needs {2 * len(chosen)} pads, not {pads.size}")
    low, high = np.zeros((2, x.rank), pads.dtype)
    low[chosen], high[chosen] = pads.reshape(2, -1)
    if mode == "constant":
        return arrays.pad(x, ints(low), ints(high), 0 if value is None or is_empty(value.shape) else value)
    require(mode in ("edge", "reflect", "wrap"), f"mode = {mode!r} is not supported")
    for axis in np.flatnonzero(low | high).tolist():
        kept = np.arange(max(-low[axis], 0), x.shape[axis] - max(-high[axis], 0))
        check(kept.size, "an empty axis has nothing to pad with")
        limits.enforce("tensor_bytes", 8 * (int(low[axis]) + int(high[axis])))
        x = arrays.take(x, constant(np.pad(kept, (max(low[axis], 0), max(high[axis], 0)), mode)), axis)  # pyright: ignore[reportCallIssue, reportArgumentType]
    return x


def _is_depth_last(mode: str) -> bool:
    check(mode in ("DCR", "CRD"), f"mode must be DCR or CRD, not {mode!r}")
    return mode == "DCR"


@rule(onnx.DepthToSpace)
def lower_depth_to_space(x: Value, *, blocksize: int, mode: str) -> Value:
    batch, channels, height, width = x.shape
    depth, block = channels // blocksize**2, (blocksize, blocksize)
    parts, order = (
        ((*block, depth), (0, 3, 4, 1, 5, 2))
        if _is_depth_last(mode)
        else ((depth, *block), (0, 1, 4, 2, 5, 3))
    )
    moved = transpose(reshape(x, (batch, *parts, height, width)), order)
    return reshape(moved, (batch, depth, height * blocksize, width * blocksize))


@rule(onnx.SpaceToDepth)
def lower_space_to_depth(x: Value, *, blocksize: int, mode: str) -> Value:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = reshape(x, (batch, channels, rows, blocksize, columns, blocksize))
    moved = transpose(blocks, (0, 3, 5, 1, 2, 4) if _is_depth_last(mode) else (0, 1, 3, 5, 2, 4))
    return reshape(moved, (batch, channels * blocksize**2, rows, columns))


@rule(onnx.OptionalGetElement)
def lower_optional_get_element(x: Value) -> Value:
    require(x.type.has_shape, "the optional may be empty")
    return x


@rule(onnx.OptionalHasElement)
def lower_optional_has_element(x: Value | None = None) -> Value:
    require(x is None or x.type.has_shape, "the optional may be empty")
    return constant(x is not None)
