"""Ops that move elements to, or fetch them from, places that are computed."""

import math

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.dim import bounds, is_empty, is_same, minimum
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import axis_of, iota, reshape
from .guards import guard, guard_range
from .shapes import result_dtype, scalar, vector

_COMBINE = {
    tf.ScatterNd.name: hlo.add,
    tf.TensorScatterAdd.name: hlo.add,
    tf.TensorScatterSub.name: hlo.subtract,
    tf.UnsortedSegmentMax.name: hlo.maximum,
    tf.UnsortedSegmentMin.name: hlo.minimum,
    tf.UnsortedSegmentProd.name: hlo.multiply,
    tf.UnsortedSegmentSum.name: hlo.add,
}


def gather(x: Value, indices: Value, axis: int, batch: int) -> Value:
    """For int64 indices that are in range."""
    check(0 <= batch <= axis, problem := "its batch dimensions do not match")
    arrays.assume_same(x.shape[:batch], indices.shape[:batch], problem)
    if is_same(size := x.shape[axis], 0):
        return arrays.full((*x.shape[:axis], *indices.shape[batch:], *x.shape[axis + 1 :]), 0, x.dtype)
    if batch == 0:
        return arrays.take(x, indices, axis)
    # The batch and the indexed axis become one.
    count, moved = math.prod(x.shape[:batch]), arrays.moveaxis(x, axis, batch)
    starts = reshape(iota([count], 0) * size, x.shape[:batch] + (1,) * (indices.rank - batch))
    taken = arrays.take(reshape(moved, [count * size, *moved.shape[batch + 1 :]]), indices + starts)
    middle = indices.rank + axis - batch
    order = [
        *range(batch),
        *range(indices.rank, middle),
        *range(batch, indices.rank),
        *range(middle, taken.rank),
    ]
    return arrays.transpose(taken, order)


@rule(tf.Gather, tf.GatherV2)
def tf_gather(x: Value, indices: Value, axis: Array | None = None, *, batch_dims: int = 0) -> Value:
    along = axis_of(0 if axis is None else scalar(axis), x.rank)
    require(x.kind != "O", "it does not work on numbers")
    batch = batch_dims + indices.rank * (batch_dims < 0)
    return gather(x, guard_range(indices, x.shape[along]), along, batch)


def _as_rows(x: Value, indices: Value, policy: str) -> tuple[Value, Value]:
    """`x` with the axes that `indices` address made one, and the indices into that. One to ignore is -1."""
    require(x.kind != "O", "it does not work on numbers")
    check(indices.rank and indices.shape[-1] <= x.rank, f"{indices.type} cannot index {x.type}")
    check(policy in ("", "DEFAULT", "ERROR", "IGNORE"), f"{policy} is not a policy for bad indices")
    sizes, indices = x.shape[: indices.shape[-1]], arrays.cast(indices, np.int64)
    strides = arrays.sizes([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))])
    rows, is_inside = (
        arrays.reduce(hlo.add, indices * strides, -1),
        (indices >= 0) & (indices < arrays.sizes(sizes)),
    )
    if policy == "IGNORE":
        rows = arrays.where(arrays.reduce(hlo.and_, is_inside, -1), rows, -1)
    else:
        guard(is_inside, "an index is out of range")
    return reshape(x, [math.prod(sizes), *x.shape[len(sizes) :]]), rows


@rule(tf.GatherNd)
def tf_gather_nd(x: Value, indices: Value, *, bad_indices_policy: str) -> Value:
    table, rows = _as_rows(x, indices, bad_indices_policy)
    taken = gather(table, rows, axis=0, batch=0)
    if bad_indices_policy != "IGNORE":
        return taken
    return arrays.where(arrays.broadcast_to(rows < 0, taken.shape, range(rows.rank)), 0, taken)


def _scatter(x: Value, rows: Value, updates: Value, op: Operation) -> Value:
    """A row that is out of range is skipped."""
    arrays.assume_same(
        updates.shape, rows.shape + x.shape[1:], f"the updates, {updates.type}, do not fit the indices"
    )
    if is_empty(x.shape + updates.shape):
        return x
    return arrays.scatter(x, rows, updates, _COMBINE.get(op.name, lambda _, new: new), are_points=False)


@rule(tf.TensorScatterAdd, tf.TensorScatterSub, tf.TensorScatterUpdate)
def tf_tensor_scatter(
    x: Value, indices: Value, updates: Value, *, bad_indices_policy: str, op: Operation
) -> Value:
    check(indices.rank > 1, "its indices must have rank 2 or more")
    arrays.assume_between(
        minimum(updates.type.size, 1), x.type.size, None, "it has updates for an empty tensor"
    )
    return reshape(_scatter(*_as_rows(x, indices, bad_indices_policy), updates, op), x.shape)


@rule(tf.ScatterNd)
def tf_scatter_nd(
    indices: Value, updates: Value, shape: Array, *, bad_indices_policy: str, op: Operation
) -> Value:
    require(updates.kind != "O", "it does not work on numbers")
    zeros = arrays.full(vector(shape), 0, updates.dtype)
    return tf_tensor_scatter(zeros, indices, updates, bad_indices_policy=bad_indices_policy, op=op)


@rule(tf.UnsortedSegmentMax, tf.UnsortedSegmentMin, tf.UnsortedSegmentProd, tf.UnsortedSegmentSum)
def tf_unsorted_segment(x: Value, segments: Value, count: Array, *, op: Operation) -> Value:
    segments = arrays.cast(segments, np.int64)
    guard(segments < (size := scalar(count)), f"a segment is out of the range [0, {size})")
    start = arrays.identity_of(_COMBINE[op.name], x.dtype)
    if x.kind == "f":  # an empty segment has the most extreme finite number
        largest = float(ml_dtypes.finfo(x.dtype).max)
        start = hlo.maximum(hlo.minimum(start, largest), -largest)
    return _scatter(arrays.broadcast_to(start, (size, *x.shape[segments.rank :])), segments, x, op)


@rule(tf.ReverseSequence)
def tf_reverse_sequence(x: Value, lengths: Value, *, seq_dim: int, batch_dim: int) -> Value:
    check(seq_dim != batch_dim, problem := "it needs one length for each sequence")
    arrays.assume_same(lengths.shape, [x.shape[axis_of(batch_dim, x.rank)]], problem)
    check(min(seq_dim, batch_dim) >= 0, "its axes must not be negative")
    order = [
        batch_dim,
        axis_of(seq_dim, x.rank),
        *(a for a in range(x.rank) if a not in (batch_dim, seq_dim)),
    ]
    moved = arrays.transpose(x, order)
    ends, places = arrays.expand_dims(guard_range(lengths, moved.shape[1] + 1), 1), iota(moved.shape[:2], 1)
    taken = gather(moved, arrays.where(places < ends, ends - 1 - places, places), axis=1, batch=1)
    return arrays.transpose(taken, np.argsort(order))


@rule(tf.OneHot)
def tf_one_hot(indices: Value, depth: Array, on: Value, off: Value, *, axis: int) -> Value:
    check(axis >= -1 and on.rank == off.rank == 0, "it needs an axis from -1, and two scalars")
    column = arrays.expand_dims(arrays.cast(indices, np.int64), axis)
    shape = list(column.shape)
    shape[axis] = scalar(depth)
    return arrays.where(arrays.compare(column, "EQ", iota(shape, axis)), on, off)


@rule(tf.LowerBound, tf.UpperBound)
def tf_search_sorted(rows: Value, values: Value, *, op: Operation) -> Value:
    """A binary search, unrolled: each step settles one bit of how many elements come before the value."""
    check(rows.rank == values.rank == 2, problem := "it needs two matrices")
    arrays.assume_same(rows.shape[:1], values.shape[:1], problem)
    size, flat = rows.shape[1], reshape(rows, [rows.type.size])
    before_row, count = iota(values.shape, 0) * size - 1, arrays.full(values.shape, 0, np.int64)
    for bit in reversed(range(bounds(size)[1].bit_length())):
        trial = count + (1 << bit)
        element = arrays.take(flat, before_row + trial)
        comes_before = element < values if op.name == tf.LowerBound.name else ~(values < element)
        count = arrays.where((trial <= size) & comes_before, trial, count)
    return arrays.cast(count, result_dtype(op))
