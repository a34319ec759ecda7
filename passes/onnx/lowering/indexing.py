"""Gathers and scatters.

An index that is known to be out of range is refused, and a guard catches one that turns out so. Without
guards, that reads NaN where the type has it, and writes nothing.
"""

from collections.abc import Callable

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import Dim, is_empty
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import (
    assume_between,
    assume_same,
    axis_of,
    cast,
    compare,
    iota,
    reshape,
    stack,
    where,
    widened,
)
from .elementwise import floored_remainder
from .guards import guard

_COMBINE: dict[str, Callable[[Value, Value], Value]] = {
    "none": lambda old, new: new,
    "add": hlo.add,
    "mul": hlo.multiply,
    "max": hlo.maximum,
    "min": hlo.minimum,
}


def _from_start(indices: Value, sizes: int | Ints) -> tuple[Value, Value | None]:
    """Indices counted from 0, and which of them are in range if nothing checks that."""
    problem = f"is out of range for a size of {sizes}"
    if (known := indices.constant) is not None and (bounds := arrays.sizes(sizes).constant) is not None:
        wrong = known[(known < -bounds) | (known >= bounds)]
        check(not wrong.size, f"the index {wrong[:1].tolist()} {problem}")
        return constant(np.where(known < 0, known + bounds, known), np.int64), None
    if known is not None and known.size and not isinstance(sizes, tuple):
        needed = max(int(known.max()) + 1, -int(known.min()))
        assume_between(needed, sizes, None, f"an index {problem}")
        if known.min() >= 0:
            return cast(indices, np.int64), None
        return where(indices < 0, cast(indices, np.int64) + sizes, cast(indices, np.int64)), None
    bounds = arrays.sizes(sizes)
    indices = cast(indices, np.int64)
    moved = where(indices < 0, indices + bounds, indices)
    return moved, guard((moved >= 0) & (moved < bounds), f"an index {problem}")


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
    if is_empty(shape := points.shape[:-1] + x.shape[depth:]):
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
    return arrays.scatter(x, points, updates, _COMBINE[reduction], are_points=True)


def _scatter_mean(x: Value, points: Value, updates: Value) -> Value:
    wide = widened(x).dtype if x.kind == "f" else np.dtype(f"{x.kind}8")
    count = scatter_points(arrays.full(x.shape, 1, wide), points, arrays.full(updates.shape, 1, wide), "add")
    old, new = cast(x, wide), cast(updates, wide)
    if x.kind == "f":
        return cast(scatter_points(old, points, new, "add") / count, x.dtype)
    # Integers are divided first, since their sum may not fit.
    shares = gather_points(count, points)
    whole, left = (
        scatter_points(part(old, count), points, part(new, shares), "add")
        for part in (hlo.divide, hlo.remainder)
    )
    return cast(whole + (left - floored_remainder(left, count)) / count, x.dtype)


def _points_along(indices: Value, axis: int) -> Value:
    return stack(
        [indices if d == axis_of(axis, indices.rank) else iota(indices.shape, d) for d in range(indices.rank)]
    )


def _elements_from_start(x: Value, indices: Value, axis: int) -> tuple[Value, Value | None]:
    along = axis_of(axis, x.rank)
    check(indices.rank == x.rank, problem := f"indices of type {indices.type} do not suit {x.type}")
    for size, most in (pair for d, pair in enumerate(zip(indices.shape, x.shape)) if d != along):
        assume_between(0, size, most, problem)
    return _from_start(indices, x.shape[along])


def take_along(x: Value, indices: Value, axis: int) -> Value:
    return gather_points(x, _points_along(indices, axis))


@rule(onnx.Gather)
def lower_gather(x: Value, indices: Value, *, axis: int) -> Value:
    require(x.kind != "O", "StableHLO has no strings")
    axis = axis_of(axis, x.rank)
    indices, is_valid = _from_start(indices, x.shape[axis])
    if (known := indices.constant) is not None and known.size == 1:
        start = known.item()
        part = arrays.slice_axis(x, axis, start, start + 1)
        return reshape(part, x.shape[:axis] + indices.shape + x.shape[axis + 1 :])
    return _or_nan(arrays.take(x, indices, axis), is_valid, axis)


@rule(onnx.GatherElements)
def lower_gather_elements(x: Value, indices: Value, *, axis: int) -> Value:
    indices, is_valid = _elements_from_start(x, indices, axis)
    return _or_nan(take_along(x, indices, axis), is_valid)


@rule(onnx.GatherND)
def lower_gather_nd(x: Value, indices: Value, *, batch_dims: int) -> Value:
    assume_same(x.shape[:batch_dims], indices.shape[:batch_dims], "its operands' batch axes differ")
    points, is_valid = _from_start(indices, x.shape[batch_dims : batch_dims + indices.shape[-1]])
    batch = [iota((*points.shape[:-1], 1), axis) for axis in range(batch_dims)]
    found = gather_points(x, arrays.concatenate([*batch, points], -1))
    return _or_nan(found, None if is_valid is None else arrays.reduce(hlo.and_, is_valid, -1))


@rule(onnx.ScatterElements)
def lower_scatter_elements(x: Value, indices: Value, updates: Value, *, axis: int, reduction: str) -> Value:
    indices, _ = _elements_from_start(x, indices, axis)
    return scatter_points(x, _points_along(indices, axis), updates, reduction)


@rule(onnx.ScatterND)
def lower_scatter_nd(x: Value, indices: Value, updates: Value, *, reduction: str) -> Value:
    if isinstance(indices.shape[-1], Dim):  # the ranks tell it
        indices = reshape(indices, (*indices.shape[:-1], max(x.rank + indices.rank - 1 - updates.rank, 0)))
    expected = indices.shape[:-1] + x.shape[indices.shape[-1] :]
    assume_same(updates.shape, expected, f"its updates must have the shape {list(expected)}")
    points, _ = _from_start(indices, x.shape[: indices.shape[-1]])
    return scatter_points(x, points, updates, reduction)


@rule(onnx.TensorScatter)
def lower_tensor_scatter(
    cache: Value, update: Value, starts: Value | None = None, *, axis: int, mode: str
) -> Value:
    axis = axis_of(axis, cache.rank)
    rows = iota(update.shape[: axis + 1], axis)
    if starts is not None:
        last = np.iinfo(np.int64).max if mode == "circular" else cache.shape[axis] - update.shape[axis]
        guard((starts >= 0) & (starts <= last), "a write index is out of range")
        rows += arrays.broadcast_to(starts, rows.shape, [0])
    rows = hlo.remainder(rows, cache.shape[axis]) if mode == "circular" else rows
    return scatter_points(cache, _points_along(rows, axis), update)


@rule(onnx.OneHot)
def lower_one_hot(indices: Value, depth: Array, values: Value, *, axis: int) -> Value:
    count, indices = int(depth.item()), arrays.expand_dims(cast(indices, np.int64), axis)
    check(count > 0, "its depth must be positive")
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
    check(x.rank > 1, problem := "it needs a length for each sequence")
    assume_same(lengths.shape, [x.shape[batch_axis]], problem)
    guard((lengths >= 0) & (lengths <= x.shape[time_axis]), "a length is out of range")
    return arrays.moveaxis(reverse_prefixes(arrays.moveaxis(x, time_axis, 0), lengths), 0, time_axis)


@rule(onnx.TopK)
def lower_top_k(x: Value, k: Array, *, axis: int, largest: int, sorted: int) -> tuple[Value, Value]:
    keys = arrays.moveaxis(x, axis, -1)
    if x.kind == "f":  # CHLO tells apart the signs of zeros, and of NaNs
        keys = where(compare(keys, "NE", keys), np.nan, where(compare(keys, "EQ", 0), 0, keys))
    keys = keys if largest else -keys if x.kind == "f" else ~keys
    indices = cast(arrays.moveaxis(hlo.chlo.top_k.many(keys, k=int(k.item()))[1], -1, axis), np.int64)
    return take_along(x, indices, axis), indices
