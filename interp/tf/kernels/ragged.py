"""Ops whose results have shapes that depend on data: ragged tensors, counts and searches."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core import limits
from ....dialects.core.errors import Unsupported
from ....dialects.core.types import Array, DType, kind_of, view
from ...registry import kernel
from ..resources import expect
from .variables import check_rows, rows


def filled(shape: Sequence[int], value: Any) -> Array:
    value = np.asarray(value)
    expect(min(shape, default=0) >= 0, f"{list(shape)} is not a shape")
    limits.enforce("tensor_bytes", math.prod(shape) * value.itemsize)
    return np.broadcast_to(value, shape).copy()


def places_in_rows(lengths: Array) -> tuple[Array, Array]:
    """For each element of rows of these lengths: its row, and its place in that."""
    rows = np.repeat(np.arange(len(lengths), dtype=np.int64), lengths)
    return rows, np.arange(len(rows), dtype=np.int64) - (np.cumsum(lengths) - lengths)[rows]


@kernel(tf.Where)
def where(condition: Array) -> Array:
    expect(np.ndim(condition), "the input must not be a scalar")
    return np.argwhere(condition).astype(np.int64)


@kernel(tf.Unique, tf.UniqueWithCounts)
def unique(values: Array, *, op: Operation) -> list[Array]:
    expect(values.ndim == 1, "the input must be a vector")
    seen: dict[Any, int] = {}
    positions = [seen.setdefault(value, len(seen)) for value in values.tolist()]
    indices = np.array(positions, view(op.results[1].type).dtype)
    return [np.array(list(seen), values.dtype), indices, np.bincount(indices).astype(indices.dtype)][
        : len(op.results)
    ]


def _row_ids(splits: Array) -> Array:
    is_valid = splits.ndim == 1 and splits.size and splits[0] == 0 and (np.diff(splits) >= 0).all()
    expect(is_valid, "row splits must rise from 0")
    limits.enforce("tensor_bytes", 8 * int(splits[-1]))
    return np.repeat(np.arange(splits.size - 1), np.diff(splits))


def _coordinates(levels: Sequence[tuple[Array, int]]) -> tuple[list[Array], list[int]]:
    """Where each value lies, and the least dense shape. A level is its items' row ids and its row count."""
    coordinates, shape = [np.arange(levels[0][1])], [levels[0][1]]
    for ids, _ in levels:
        expect((np.diff(ids) >= 0).all(), "row ids must be sorted")
        check_rows(coordinates[0], ids)
        column = np.arange(ids.size) - np.searchsorted(ids, ids)
        coordinates = [*(axis[ids] for axis in coordinates), column]
        shape.append(int(column.max(initial=-1)) + 1)
    return coordinates, shape


@kernel(tf.RaggedTensorToTensor)
def ragged_to_tensor(
    shape: Array, values: Array, default: Array, *partitions: Array, row_partition_types: tuple[str, ...]
) -> Array:
    levels: list[tuple[Array, int]] = []
    count = 0
    for kind, partition in zip(row_partition_types, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            limits.enforce("tensor_bytes", 8 * (count := int(np.ravel(partition)[0])))
        elif kind in ("VALUE_ROWIDS", "ROW_SPLITS"):
            levels.append(
                (partition, count) if kind == "VALUE_ROWIDS" else (_row_ids(partition), partition.size - 1)
            )
        else:
            raise Unsupported(f"the partition type {kind} is not supported")
    coordinates, least = _coordinates(levels)
    expect(len(values) == len(coordinates[0]), "the partitions do not cover the values")
    natural = [*least, *values.shape[1:]]
    expect(np.ndim(shape) or shape == -1, "the only shape that is a scalar is -1")
    asked = shape.tolist() if np.ndim(shape) else [-1] * len(natural)
    expect(len(asked) == len(natural), f"the shape {asked} does not have rank {len(natural)}")
    dense = filled(
        [n if size < 0 else size for size, n in zip(asked, natural)], np.asarray(default, values.dtype)
    )
    fits = np.logical_and.reduce([axis < size for axis, size in zip(coordinates, dense.shape)])
    dense[tuple(axis[fits] for axis in coordinates)] = values[fits]
    return dense


@kernel(tf.RaggedTensorToSparse)
def ragged_to_sparse(*operands: Array) -> tuple[Array, Array, Array]:
    *nested, values = operands
    coordinates, shape = _coordinates([(_row_ids(splits), splits.size - 1) for splits in nested])
    expect(len(values) == len(coordinates[0]), "the splits do not cover the values")
    outer, *inner = np.indices(values.shape).reshape(values.ndim, -1)
    indices = np.stack([*(axis[outer] for axis in coordinates), *inner], axis=1).astype(np.int64)
    return indices, values.ravel(), np.array([*shape, *values.shape[1:]], np.int64)


def _ranges(sizes: Array) -> tuple[Array, Array, Array]:
    """For rows of these sizes: their splits, and each item's row and column."""
    row = _row_ids(splits := np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64))
    return splits, row, np.arange(row.size) - splits[row]


def _range_sizes(starts: Array, stops: Array, steps: Array) -> Array:
    is_empty = np.where(steps > 0, stops <= starts, stops >= starts)
    if kind_of(steps.dtype) == "f":
        sizes = np.where(is_empty, 0, np.ceil((stops - starts) / steps))
        expect(np.isfinite(sizes).all(), "a range has no end")
    else:  # the distance between two integers may not fit their type
        low, high = (end(starts, stops).astype(np.uint64) for end in (np.minimum, np.maximum))
        sizes = np.where(is_empty, 0, (high - low - 1) // abs(steps.astype(np.int64)).astype(np.uint64) + 1)
    limits.enforce("tensor_bytes", 8 * int(sizes.sum(dtype=np.float64)))
    return sizes.astype(np.int64)


@kernel(tf.RaggedRange)
def ragged_range(starts: Array, stops: Array, steps: Array, *, result_dtype: DType) -> tuple[Array, Array]:
    shapes = {np.shape(operand) for operand in (starts, stops, steps)} - {()}
    expect(len(shapes) < 2 and all(len(shape) == 1 for shape in shapes), "it needs scalars, or equal vectors")
    starts, stops, steps = np.broadcast_arrays(*np.atleast_1d(starts, stops, steps))
    expect(steps.all(), "a step is 0")
    splits, row, column = _ranges(_range_sizes(starts, stops, steps))
    if kind_of(steps.dtype) != "f":
        return splits.astype(result_dtype), starts[row] + column.astype(steps.dtype) * steps[row]
    # TensorFlow adds one step at a time, and the roundings add up.
    values = np.where(column == 0, starts[row], steps[row])
    for start, stop in pairwise(splits.tolist()):
        np.add.accumulate(part := values[start:stop], out=part)
    return splits.astype(result_dtype), values


@kernel(tf.RaggedGather)
def ragged_gather(*operands: Array) -> Array | tuple[Array, ...]:
    *nested, values, indices = operands
    sizes = np.cumprod(np.shape(indices)).tolist()
    results = [np.arange(count + 1) * size for count, size in zip(sizes, np.shape(indices)[1:])]
    picked = np.ravel(indices)
    for splits, count in zip(nested, [*(len(inner) - 1 for inner in nested[1:]), len(values)]):
        is_sorted = splits.ndim == 1 and splits.size and (np.diff(splits, prepend=0) >= 0).all()
        expect(is_sorted and splits[-1] <= count, "row splits must rise, and stay within the values")
        new_splits, row, column = _ranges(rows(np.diff(splits), picked))
        results.append(new_splits)
        picked = splits[picked][row] + column
    del results[: np.ndim(indices) == 0]  # one row needs no splits of its own
    taken = rows(values, picked)
    return (*(splits.astype(nested[0].dtype) for splits in results), taken) if results else taken


def _count(row: Array, row_count: int, values: Array, size: Array, weights: Array, binary: bool) -> Array:
    expect((values >= 0).all(), "the input must not be negative")
    expect(
        not weights.size or weights.shape == values.shape,
        "the weights must be empty, or shaped like the input",
    )
    counts, values = filled((row_count, int(size)), np.zeros((), weights.dtype)), values.ravel()
    kept = values < size
    if binary:
        counts[row[kept], values[kept]] = 1
    else:
        np.add.at(counts, (row[kept], values[kept]), weights.ravel()[kept] if weights.size else 1)
    return counts


@kernel(tf.Bincount)
def bincount(values: Array, size: Array, weights: Array, *, binary_output: bool = False) -> Array:
    return _count(np.zeros(values.size, int), 1, values, size, weights, binary_output)[0]


@kernel(tf.DenseBincount)
def dense_bincount(values: Array, size: Array, weights: Array, *, binary_output: bool) -> Array:
    if values.ndim < 2:
        return bincount(values, size, weights, binary_output=binary_output)
    expect(values.ndim == 2, "the input must be a vector or a matrix")
    return _count(
        np.arange(len(values)).repeat(values.shape[1]), len(values), values, size, weights, binary_output
    )


@kernel(tf.RaggedBincount)
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, binary_output: bool
) -> Array:
    return _count(_row_ids(splits), splits.size - 1, values, size, weights, binary_output)
