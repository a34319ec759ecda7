"""Sparse tensors, and sums over sorted segments."""

import math
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.types import Array, Ints
from ...registry import kernel
from ...stablehlo.kernels.numerics import working_dtype
from ...stablehlo.kernels.summation import LONG_SUM, running_dtype
from ..resources import expect
from .ragged import filled
from .variables import check_rows, rows


def _check_sparse(indices: Array, shape: Array, values_shape: Ints, default: Any = 0) -> None:
    expect(indices.ndim == 2 and shape.shape == indices.shape[1:], "an index needs one number for each axis")
    expect(values_shape == indices.shape[:1], "it needs one value for each index")
    expect(np.ndim(default) == 0, "the default must be a scalar")


@kernel(tf.SparseToDense)
def sparse_to_dense(
    indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool
) -> Array:
    indices = np.reshape(indices, (-1, 1)) if np.ndim(indices) < 2 else indices
    _check_sparse(indices, shape, np.shape(values) or indices.shape[:1], default)
    dense = filled(shape.tolist(), np.asarray(default, np.asarray(values).dtype))
    expect(((indices >= 0) & (indices < shape)).all(), "an index is out of bounds")
    positions = np.ravel_multi_index(tuple(indices.T), dense.shape) if indices.size else np.empty(0, int)
    expect(not validate_indices or (np.diff(positions) > 0).all(), "the indices are out of order or repeat")
    dense.reshape(-1)[positions] = values
    return dense


@kernel(tf.SparseReshape)
def sparse_reshape(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, Array]:
    _check_sparse(indices, shape, indices.shape[:1])
    old, new = shape.tolist(), new_shape.tolist()
    if new.count(-1) == 1 and (rest := -math.prod(new)):
        new[new.index(-1)] = math.prod(old) // rest
    expect(min(new, default=0) >= 0 and math.prod(new) == math.prod(old), f"cannot reshape {old} to {new}")
    if not indices.size:
        return np.zeros((len(indices), len(new)), np.int64), np.array(new, np.int64)
    expect(((indices >= 0) & (indices < shape)).all(), "an index is out of bounds")
    moved = np.unravel_index(np.ravel_multi_index(tuple(indices.T), old), new)
    return np.stack(moved, axis=1).astype(np.int64), np.array(new, np.int64)


@kernel(tf.SparseFillEmptyRows)
def fill_empty_rows(indices: Array, values: Array, shape: Array, default: Array) -> tuple[Array, ...]:
    _check_sparse(indices, shape, np.shape(values), default)
    check_rows(is_empty := filled(shape[:1].tolist(), True), indices[:, 0])
    is_empty[indices[:, 0]] = False
    added = np.zeros((np.count_nonzero(is_empty), shape.size), np.int64)
    added[:, 0] = np.flatnonzero(is_empty)
    every = np.concatenate([indices, added])
    order = np.argsort(every[:, 0], kind="stable")
    padded = np.concatenate([values, filled([len(added)], np.asarray(default, values.dtype))])
    return every[order], padded[order], is_empty, np.argsort(order)[: len(indices)].astype(np.int64)


@kernel(tf.SegmentSum)
def segment_sum(values: Array, segments: Array) -> Array:
    expect(segments.shape == values.shape[:1], "it needs one segment for each row")
    expect((np.diff(segments, prepend=0) >= 0).all(), "the segments must be sorted, and not negative")
    is_long = (segments[LONG_SUM:] == segments[:-LONG_SUM]).any()
    dtype = running_dtype(working_dtype(values.dtype), len(values)) if is_long else values.dtype
    sums = filled([int(segments.max(initial=-1)) + 1, *values.shape[1:]], np.zeros((), dtype))
    np.add.at(sums, segments, values.astype(dtype, copy=False))
    return sums.astype(values.dtype, copy=False)


@kernel(tf.SparseSegmentMean, tf.SparseSegmentSqrtN, tf.SparseSegmentSum)
def sparse_segment(values: Array, indices: Array, segments: Array, *, op: Operation) -> Array:
    expect(np.ndim(indices) == 1, "the indices must be a vector")
    sums = segment_sum(rows(values, indices).astype(working_dtype(values.dtype), copy=False), segments)
    if op.name == tf.SparseSegmentSum.name:
        return sums.astype(values.dtype, copy=False)
    power = 1 if op.name == tf.SparseSegmentMean.name else 0.5
    return (sums.T / np.maximum(np.bincount(segments), 1) ** power).T.astype(values.dtype)
