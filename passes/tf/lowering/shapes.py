"""Ops that read a shape, or rearrange elements in a way that is known before they run."""

import math
from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.dim import Dim, if_zero, is_same, maximum
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, DType, Ints, view
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import assume_between, assume_same, axis_of, ints, reshape, slice_axis
from .guards import guard


def one_int(array: Array) -> int:
    check(np.size(array) == 1, f"expected one number, not {np.size(array)}")
    return ints(array)[0]


def scalar(array: Array) -> int:
    check(np.ndim(array) == 0, f"expected a scalar, not the shape {list(np.shape(array))}")
    return one_int(array)


def vector(array: Array) -> list[int]:
    check(np.ndim(array) == 1, f"expected a vector, not the shape {list(np.shape(array))}")
    return ints(array)


def result_dtype(op: Operation, index: int = 0) -> DType:
    return view(op.results[index].type).dtype


@rule(tf.Shape, tf.ShapeN)
def tf_shape(*operands: Value, op: Operation) -> list[Value]:
    return [arrays.sizes(x.shape, result_dtype(op)) for x in operands]


@rule(tf.Size)
def tf_size(x: Value, *, op: Operation) -> Value:
    return arrays.sizes(x.type.size, result_dtype(op))


@rule(tf.Rank)
def tf_rank(x: Value) -> Array:
    return np.array(x.rank, np.int32)


@rule(tf.BroadcastArgs)
def tf_broadcast_args(a: Array, b: Array) -> Array:
    require(object not in (a.dtype, b.dtype), "its sizes are symbolic")
    return np.array(arrays.broadcast_shape(tuple(vector(a)), tuple(vector(b))), a.dtype)


@rule(tf.InvertPermutation)
def tf_invert_permutation(order: Array) -> Array:
    check(sorted(vector(order)) == list(range(order.size)), "it is not given a permutation")
    return np.argsort(order).astype(order.dtype)


@rule(tf.Range)
def tf_range(start: Array, limit: Array, delta: Array, *, op: Operation) -> Value:
    check(np.size(start) == np.size(limit) == np.size(delta) == 1, "it needs three scalars")
    start, limit, delta = (np.reshape(array, ()) for array in (start, limit, delta))
    first, last, step = (array.item() for array in (start, limit, delta))
    if isinstance(first, Dim) or isinstance(last, Dim):
        assume_between(
            int(step == 0), (last - first) * step, None, f"there is no range from {first} to {last} by {step}"
        )
        return arrays.iota([maximum(-((first - last) // step), 0)], 0, result_dtype(op)) * step + first
    check(step != 0 and (last - first) * step >= 0, f"there is no range from {first} to {last} by {step}")
    count = len(range(first, last, step)) if isinstance(step, int) else math.ceil((limit - start) / delta)
    return arrays.iota([count], 0, start.dtype) * delta + start


@rule(tf.Reshape)
def tf_reshape(x: Value, shape: Array) -> Value:
    sizes = vector(np.atleast_1d(shape))
    if len(known := [size for size in sizes if not is_same(size, -1)]) == len(sizes) - 1:
        # If one of those is 0, the dimensions that are not decide.
        whole, part = (math.prod(maximum(size, 1) for size in each) for each in (x.shape, known))
        rest = maximum(math.prod(known), 0)
        inferred = whole // part if is_same(rest, 0) else if_zero(rest, whole // part, x.type.size // rest)
        sizes = [inferred if is_same(size, -1) else size for size in sizes]
    return reshape(x, sizes)


@rule(tf.ExpandDims)
def tf_expand_dims(x: Value, axis: Array) -> Value:
    return arrays.expand_dims(x, one_int(axis))


@rule(tf.Squeeze)
def tf_squeeze(x: Value, *, squeeze_dims: Ints) -> Value:
    axes = arrays.axes_of(squeeze_dims, x.rank) or [axis for axis, size in enumerate(x.shape) if size == 1]
    return arrays.squeeze(x, axes)


@rule(tf.Transpose)
def tf_transpose(x: Value, permutation: Array) -> Value:
    return arrays.transpose(x, vector(permutation))


@rule(tf.BroadcastTo)
def tf_broadcast_to(x: Value, shape: Array) -> Value:
    sizes = tuple(vector(np.atleast_1d(shape)))
    assume_same(arrays.broadcast_shape(x.shape, sizes), sizes, f"cannot broadcast {x.type} to {list(sizes)}")
    return arrays.broadcast_to(x, sizes)


@rule(tf.Fill)
def tf_fill(shape: Array, value: Value) -> Value:
    return tf_broadcast_to(reshape(value, []), shape)


@rule(tf.Tile)
def tf_tile(x: Value, multiples: Array) -> Value:
    check(multiples.shape == (x.rank,), "it needs one multiple for each axis")
    return arrays.tile(x, ints(multiples))


@rule(tf.ReverseV2)
def tf_reverse(x: Value, axes: Array) -> Value:
    dimensions = arrays.axes_of(vector(axes), x.rank)
    check(len(dimensions) == axes.size, "its axes repeat")
    return hlo.reverse(x, dimensions=dimensions) if dimensions else x


@rule(tf.ConcatV2)
def tf_concat(*operands: Value) -> Value:
    return arrays.concatenate(operands[:-1], one_int(operands[-1].known()))


@rule(tf.Pack)
def tf_pack(*operands: Value, axis: int) -> Value:
    return arrays.stack(operands, axis)


def _split(x: Value, axis: int, sizes: Sequence[int], op: Operation) -> list[Value]:
    problem = f"cannot split axis {axis} of {x.type} into {len(op.results)} parts of sizes {list(sizes)}"
    assume_same([sum(sizes), len(sizes)], [x.shape[axis], len(op.results)], problem)
    for size in sizes:
        assume_between(0, size, None, problem)
    return arrays.split(x, sizes, axis)


@rule(tf.Unpack)
def tf_unpack(x: Value, *, axis: int, op: Operation) -> list[Value]:
    return [
        arrays.squeeze(part, axis) for part in _split(x, axis_of(axis, x.rank), [1] * len(op.results), op)
    ]


@rule(tf.Split)
def tf_split(axis: Array, x: Value, *, op: Operation) -> list[Value]:
    along, count = axis_of(scalar(axis), x.rank), len(op.results)
    return _split(x, along, [x.shape[along] // count] * count, op)


@rule(tf.SplitV)
def tf_split_v(x: Value, sizes: Array, axis: Array, *, op: Operation) -> list[Value]:
    along = axis_of(one_int(axis), x.rank)
    rest = x.shape[along] - sum(vector(sizes)) - 1
    return _split(x, along, [rest if size == -1 else size for size in ints(sizes)], op)


@rule(tf.Slice)
def tf_slice(x: Value, begin: Array, size: Array) -> Value:
    check(begin.shape == size.shape == (x.rank,), "it needs a beginning and a size for each axis")
    for axis, (start, count, whole) in enumerate(zip(ints(begin), ints(size), x.shape)):
        stop = whole if count == -1 else start + count
        assume_between(
            0, start, stop, problem := f"[{start}, {stop}) is outside axis {axis}, of size {whole}"
        )
        assume_between(0, stop, whole, problem)
        x = slice_axis(x, axis, start, stop)
    return x


@rule(tf.StridedSlice)
def tf_strided_slice(
    x: Value,
    begin: Array,
    end: Array,
    strides: Array,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Value:
    check(begin.shape == end.shape == strides.shape, "begin, end and strides must have one shape")
    check(ellipsis_mask >= 0 and ellipsis_mask.bit_count() < 2, "it has more than one ellipsis")
    indexed = sum(not (ellipsis_mask | new_axis_mask) >> bit & 1 for bit in range(begin.size))
    check(indexed <= x.rank, f"it has {indexed} indices for rank {x.rank}")
    shape: list[int] = []
    axis = 0
    for bit, (start, stop, step) in enumerate(zip(ints(begin), ints(end), ints(strides))):
        if ellipsis_mask >> bit & 1:
            shape += x.shape[axis : (axis := axis + x.rank - indexed)]
        elif new_axis_mask >> bit & 1:
            shape.append(1)
        elif shrink_axis_mask >> bit & 1:
            check(step > 0, "the stride of a single index must be positive")
            assume_between(
                -x.shape[axis], start, x.shape[axis] - 1, f"the index {start} is outside axis {axis}"
            )
            x, axis = slice_axis(x, axis, start, start + 1 or None), axis + 1
        else:
            x = slice_axis(
                x, axis, None if begin_mask >> bit & 1 else start, None if end_mask >> bit & 1 else stop, step
            )
            shape.append(x.shape[axis])
            axis += 1
    return reshape(x, [*shape, *x.shape[axis:]])


def _paddings(x: Value, paddings: Array) -> tuple[list[int], list[int]]:
    check(paddings.shape == (x.rank, 2) and (paddings >= 0).all(), "it needs two sizes from 0 for each axis")
    return ints(paddings[:, 0]), ints(paddings[:, 1])


@rule(tf.Pad, tf.PadV2)
def tf_pad(x: Value, paddings: Array, value: Value | None = None) -> Value:
    require(x.kind != "O", "it does not work on numbers")
    check(value is None or value.rank == 0, "it pads with a scalar")
    return arrays.pad(x, *_paddings(x, paddings), 0 if value is None else value)


@rule(tf.MirrorPad)
def tf_mirror_pad(x: Value, paddings: Array, *, mode: str) -> Value:
    check(mode in ("REFLECT", "SYMMETRIC"), f"{mode} is not a mode")
    skip = int(mode == "REFLECT")
    for axis, (low, high, size) in enumerate(zip(*_paddings(x, paddings), x.shape)):
        if low or high:
            assume_between(0, max(low, high), size - skip, f"axis {axis} is too short to mirror")
            mirrored = slice_axis(x, axis, None, None, -1)
            before = slice_axis(mirrored, axis, size - skip - low, size - skip)
            x = arrays.concatenate([before, x, slice_axis(mirrored, axis, skip, skip + high)], axis)
    return x


@rule(tf.DepthToSpace, tf.SpaceToDepth)
def tf_move_depth(x: Value, *, block_size: int, data_format: str, op: Operation) -> Value:
    check(x.rank == 4 and block_size > 1, "it needs an image, and blocks of size 2 or more")
    require(data_format in ("NHWC", "NCHW"), f"the format {data_format} is not supported")
    x = arrays.moveaxis(x, channel := data_format.index("C"), 3)
    count, height, width, depth = x.shape
    if op.name == tf.DepthToSpace.name:
        assume_same([depth % block_size**2], [0], "its depth is not a whole number of blocks")
        split = [count, height, width, block_size, block_size, depth := depth // block_size**2]
        shape = [count, height * block_size, width * block_size, depth]
    else:
        assume_same(
            [height % block_size, width % block_size], [0, 0], "its sides are not whole numbers of blocks"
        )
        split = [
            count,
            height := height // block_size,
            block_size,
            width := width // block_size,
            block_size,
            depth,
        ]
        shape = [count, height, width, depth * block_size**2]
    return arrays.moveaxis(reshape(arrays.moveaxis(reshape(x, split), 2, 3), shape), 3, channel)


def _blocks_first(count: int, rank: int) -> list[int]:
    """Orders the axes (batch, size, block, size, block, ..., rest) as (blocks, batch, sizes, rest)."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank + count)]


def _spatial(x: Value, block: Array, margins: Array) -> tuple[list[int], Array]:
    """The block's sizes, and the margins for every axis."""
    fits = block.ndim == 1 and block.size < x.rank and (block > 0).all() and margins.shape == (block.size, 2)
    check(fits and (margins >= 0).all(), "it needs a positive size and two margins for each spatial axis")
    return ints(block), np.pad(margins, [(1, x.rank - 1 - block.size), (0, 0)])


@rule(tf.SpaceToBatchND)
def tf_space_to_batch(x: Value, block: Array, paddings: Array) -> Value:
    sizes, margins = _spatial(x, block, paddings)
    x = tf_pad(x, margins)
    check(not any(n % size for n, size in zip(x.shape[1:], sizes)), "an axis is not a whole number of blocks")
    outer, rest = [n // size for n, size in zip(x.shape[1:], sizes)], x.shape[len(sizes) + 1 :]
    split = reshape(x, [x.shape[0], *chain(*zip(outer, sizes)), *rest])
    return reshape(
        arrays.transpose(split, _blocks_first(len(sizes), x.rank)),
        [x.shape[0] * math.prod(sizes), *outer, *rest],
    )


@rule(tf.BatchToSpaceND)
def tf_batch_to_space(x: Value, block: Array, crops: Array) -> Value:
    sizes, margins = _spatial(x, block, crops)
    split = reshape(x, [*sizes, batch := x.shape[0] // math.prod(sizes), *x.shape[1:]])
    shape = [batch, *(n * size for n, size in zip_longest(x.shape[1:], sizes, fillvalue=1))]
    whole = reshape(arrays.transpose(split, np.argsort(_blocks_first(len(sizes), x.rank))), shape)
    return arrays.pad(whole, ints(-margins[:, 0]), ints(-margins[:, 1]))


@rule(tf.Roll)
def tf_roll(x: Value, shifts: Array, axes: Array) -> Value:
    check(shifts.shape == axes.shape, "it needs one shift for each axis")
    for shift, axis in zip(ints(shifts), ints(axes)):
        cut: Any = -shift % maximum(x.shape[axis_of(axis, x.rank)], 1)
        x = arrays.concatenate([slice_axis(x, axis, cut, None), slice_axis(x, axis, 0, cut)], axis)
    return x


@rule(tf.MatrixBandPart)
def tf_band_part(x: Value, lower: Value, upper: Value) -> Value:
    check(x.rank >= 2 and lower.rank == upper.rank == 0, "it needs matrices and two scalars")
    guard((lower <= x.shape[-2]) & (upper <= x.shape[-1]), "the band is wider than the matrix")
    below = arrays.iota(x.shape, -2, lower.dtype) - arrays.iota(x.shape, -1, lower.dtype)
    return arrays.where(((lower < 0) | (below <= lower)) & ((upper < 0) | (-below <= upper)), x, 0)
