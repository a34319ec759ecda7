"""Gathers and scatters.

StableHLO cannot raise an error. An index that is known to be out of range is refused; one that turns out so
reads NaN where the type has it, and writes nothing.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.builder import Value, constant, region
from ....dialects.errors import check, require
from ....dialects.types import Array, Ints
from ... import arrays
from ...arrays import axis_of, cast, compare, iota, reshape, where
from ...rules import rule
from .conversion import widened
from .elementwise import floored_remainder

_COMBINE: dict[str, Callable[[Value, Value], Value]] = {
    "none": lambda old, new: new,
    "add": hlo.add,
    "mul": hlo.multiply,
    "max": hlo.maximum,
    "min": hlo.minimum,
}


def _from_start(indices: Value, sizes: int | Ints) -> tuple[Value, Value | None]:
    """Indices counted from 0, and which of them are in range if that is not known yet."""
    bounds = np.array(sizes, np.int64)
    if (known := indices.constant) is not None:
        wrong = known[(known < -bounds) | (known >= bounds)]
        check(not wrong.size, f"the index {wrong[:1].tolist()} is out of range for a size of {sizes}")
        return constant(np.where(known < 0, known + bounds, known), np.int64), None
    indices = cast(indices, np.int64)
    moved = where(indices < 0, indices + bounds, indices)
    return moved, (moved >= 0) & (moved < bounds)


def _or_nan(found: Value, is_valid: Value | None, first_axis: int = 0) -> Value:
    if is_valid is None or found.kind != "f":
        return found
    return where(
        arrays.broadcast_to(is_valid, found.shape, range(first_axis, first_axis + is_valid.rank)),
        found,
        np.nan,
    )


def gather_points(x: Value, points: Value) -> Value:
    """`x[tuple(point)]` for each point along the last axis."""
    require(x.kind != "O", "StableHLO has no strings")
    depth, count = points.shape[-1], points.rank - 1
    if 0 in (shape := points.shape[:-1] + x.shape[depth:]):
        return arrays.full(shape, 0, x.dtype)
    return hlo.gather(
        x,
        points,
        offset_dims=list(range(count, len(shape))),
        collapsed_slice_dims=list(range(depth)),
        start_index_map=list(range(depth)),
        index_vector_dim=count,
        slice_sizes=[1] * depth + list(x.shape[depth:]),
    )


def scatter_points(x: Value, points: Value, updates: Value, reduction: str = "none") -> Value:
    if reduction == "mean":
        return _scatter_mean(x, points, updates)
    require(reduction in _COMBINE, f"reduction = {reduction!r} is not supported")
    depth, count = points.shape[-1], points.rank - 1
    return hlo.scatter(
        x,
        points,
        updates,
        update_window_dims=list(range(count, updates.rank)),
        inserted_window_dims=list(range(depth)),
        scatter_dims_to_operand_dims=list(range(depth)),
        index_vector_dim=count,
        regions=[region([x.type.with_shape([])] * 2, _COMBINE[reduction], hlo.VOCABULARY)],
    )


def _scatter_mean(x: Value, points: Value, updates: Value) -> Value:
    wide = widened(x).dtype if x.kind == "f" else np.dtype(f"{x.kind}8")
    total = scatter_points(cast(x, wide), points, cast(updates, wide), "add")
    count = scatter_points(arrays.full(x.shape, 1, wide), points, arrays.full(updates.shape, 1, wide), "add")
    return cast((total if x.kind == "f" else total - floored_remainder(total, count)) / count, x.dtype)


def stack(parts: Sequence[Value], axis: int = -1) -> Value:
    return arrays.concatenate([arrays.expand_dims(part, axis) for part in parts], axis)


def _points_along(indices: Value, axis: int) -> Value:
    return stack(
        [indices if d == axis_of(axis, indices.rank) else iota(indices.shape, d) for d in range(indices.rank)]
    )


def take_along(x: Value, indices: Value, axis: int) -> Value:
    return gather_points(x, _points_along(indices, axis))


@rule(onnx.Gather)
def lower_gather(x: Value, indices: Value, *, axis: int) -> Value:
    require(x.kind != "O", "StableHLO has no strings")
    axis = axis_of(axis, x.rank)
    indices, is_valid = _from_start(indices, x.shape[axis])
    if is_valid is None and indices.type.size == 1:
        start = indices.known().item()
        part = arrays.slice_axis(x, axis, start, start + 1)
        return reshape(part, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    return _or_nan(arrays.take(x, indices, axis), is_valid, axis)


@rule(onnx.GatherElements)
def lower_gather_elements(x: Value, indices: Value, *, axis: int) -> Value:
    indices, is_valid = _from_start(indices, x.shape[axis_of(axis, x.rank)])
    return _or_nan(take_along(x, indices, axis), is_valid)


@rule(onnx.GatherND)
def lower_gather_nd(x: Value, indices: Value, *, batch_dims: int) -> Value:
    points, is_valid = _from_start(indices, x.shape[batch_dims : batch_dims + indices.shape[-1]])
    batch = [iota((*points.shape[:-1], 1), axis) for axis in range(batch_dims)]
    found = gather_points(x, arrays.concatenate([*batch, points], -1))
    return _or_nan(found, None if is_valid is None else arrays.reduce(hlo.and_, is_valid, -1))


@rule(onnx.ScatterElements)
def lower_scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str) -> Value:
    indices, _ = _from_start(indices, x.shape[axis_of(axis, x.rank)])
    return scatter_points(x, _points_along(indices, axis), updates, reduction)


@rule(onnx.ScatterND)
def lower_scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str) -> Value:
    points, _ = _from_start(indices, x.shape[: indices.shape[-1]])
    return scatter_points(x, points, updates, reduction)


@rule(onnx.TensorScatter)
def lower_tensor_scatter(
    cache: Value, update: Value, starts: Value | None = None, *, axis: int, mode: str
) -> Value:
    axis = axis_of(axis, cache.rank)
    rows = iota(update.shape[: axis + 1], axis)
    if starts is not None:
        rows += arrays.broadcast_to(starts, rows.shape, [0])
    rows = hlo.remainder(rows, cache.shape[axis]) if mode == "circular" else rows
    return scatter_points(cache, _points_along(rows, axis), update)


@rule(onnx.OneHot)
def lower_one_hot(indices: Value, depth: Array, values: Value, *, axis: int) -> Value:
    count, indices = int(depth.item()), arrays.expand_dims(cast(indices, np.int64), axis)
    classes = iota([count if d == axis_of(axis, indices.rank) else 1 for d in range(indices.rank)], axis)
    off, on = (reshape(arrays.slice_axis(values, 0, index, index + 1), []) for index in (0, 1))
    return where(compare(where(indices < 0, indices + count, indices), "EQ", classes), on, off)


def reverse_prefixes(x: Value, lengths: Value) -> Value:
    """Reverse the first `lengths[b]` steps of each row of a tensor of (time, batch, ...)."""
    steps, lengths = iota(x.shape[:2], 0), cast(lengths, np.int64)
    return take_along(x, where(steps < lengths, lengths - 1 - steps, steps), 0)


@rule(onnx.ReverseSequence)
def lower_reverse_sequence(x: Value, lengths: Value, *, batch_axis: int, time_axis: int) -> Value:
    check({batch_axis, time_axis} == {0, 1}, "batch_axis and time_axis must be 0 and 1")
    return arrays.moveaxis(reverse_prefixes(arrays.moveaxis(x, time_axis, 0), lengths), 0, time_axis)


@rule(onnx.TopK)
def lower_top_k(x: Value, k: Array, *, axis: int, largest: int, sorted: int) -> tuple[Value, Value]:
    def ordered(values: Value) -> Value:
        return values if largest else -values if values.kind == "f" else ~values

    values, indices = hlo.chlo.top_k.many(ordered(arrays.moveaxis(x, axis, -1)), k=int(k.item()))
    return arrays.moveaxis(ordered(values), -1, axis), cast(arrays.moveaxis(indices, -1, axis), np.int64)
