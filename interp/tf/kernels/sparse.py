"""Sparse tensors, and sums over sorted segments."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.types import Array, DType, Ints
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


def _check_inside(indices: Array, values: Array, shape: Array) -> None:
    _check_sparse(indices, shape, np.shape(values))
    expect(((indices >= 0) & (indices < shape)).all(), "an index is out of bounds")


@kernel(tf.SparseReorder)
def reorder(indices: Array, values: Array, shape: Array) -> tuple[Array, Array]:
    _check_sparse(indices, shape, np.shape(values))
    order = np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(values))
    return indices[order], values[order]


@kernel(tf.SparseSlice)
def sparse_slice(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> tuple[Array, ...]:
    _check_sparse(indices, shape, np.shape(values))
    expect(start.shape == size.shape == shape.shape, "it needs a start and a size for each axis")
    expect((start >= 0).all() and (size >= 0).all(), "a start or a size is negative")
    is_kept = ((indices >= start) & (indices - start < size)).all(1)
    return indices[is_kept] - start, values[is_kept], np.clip(shape - start, 0, size)


@kernel(tf.SparseConcat)
def sparse_concatenate(*operands: Array, concat_dim: int) -> tuple[Array, ...]:
    count, rest = divmod(len(operands), 3)
    expect(not rest, "each part needs indices, values and a shape")
    indices, values, shapes = operands[:count], operands[count:-count], operands[-count:]
    for part in zip(indices, values, shapes):
        _check_inside(*part)
    expect(-len(shapes[0]) <= concat_dim < len(shapes[0]), f"there is no axis {concat_dim}")
    expect(
        len({np.delete(each, concat_dim).tobytes() for each in shapes}) == 1,
        "the parts differ on another axis",
    )
    along = np.arange(len(shapes[0])) == concat_dim % len(shapes[0])
    ends = np.cumsum(shapes, 0) * along
    moved = np.concatenate([part + end - own * along for part, end, own in zip(indices, ends, shapes)])
    return *reorder(moved, np.concatenate(values), shape := np.where(along, ends[-1], shapes[0])), shape


def _sums(shape: Sequence[int], places: Array, values: Array, dtype: DType) -> Array:
    wide = running_dtype(working_dtype(dtype), len(values))
    np.add.at(sums := filled(shape, np.zeros((), wide)), places, values.astype(wide, copy=False))
    return sums.astype(dtype, copy=False)


@kernel(tf.SparseReduceSum)
def sparse_sum(indices: Array, values: Array, shape: Array, axes: Array, *, keep_dims: bool) -> Array:
    _check_inside(indices, values, shape)
    expect(((axes >= -len(shape)) & (axes < len(shape))).all(), "an axis is out of range")
    is_kept = ~np.isin(np.arange(len(shape)), axes % max(len(shape), 1))
    sizes = np.where(is_kept, shape, 1).tolist()
    places = (
        np.ravel_multi_index(tuple((indices * is_kept).T), sizes)
        if indices.size
        else np.zeros(len(values), int)
    )
    return _sums([math.prod(sizes)], np.asarray(places), values, values.dtype).reshape(
        sizes if keep_dims else shape[is_kept]
    )


@kernel(tf.SparseTensorDenseMatMul)
def sparse_product(
    indices: Array, values: Array, shape: Array, dense: Array, *, adjoint_a: bool, adjoint_b: bool
) -> Array:
    _check_inside(indices, values, shape)
    expect(len(shape) == np.ndim(dense) == 2, "it needs two matrices")
    if adjoint_a:
        indices, values, shape = indices[:, ::-1], values.conj(), shape[::-1]
    dense = dense.conj().T if adjoint_b else dense
    expect(shape[1] == len(dense), f"it cannot multiply {shape.tolist()} by {list(dense.shape)}")
    terms = values.astype(working_dtype(values.dtype))[:, None] * dense[indices[:, 1]]
    return _sums([int(shape[0]), dense.shape[1]], indices[:, 0], terms, values.dtype)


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
