"""Reductions and running totals."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, region
from ....dialects.core.dim import is_empty, maximum, minimum
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import axes_of, axis_of, cast, compare, ints, reduce, where, widened
from .guards import guard


def _sum(x: Value, axes: Ints) -> Value:
    return reduce(hlo.add, x, axes, keepdims=True)


def _real(x: Value) -> Value:
    return widened(x) if x.kind == "f" else cast(x, np.float64)


def _mean(x: Value, axes: Ints) -> Value:
    """Integers are divided first, since their sum may not fit. The result is rounded towards 0."""
    if x.kind == "f":
        return arrays.mean(x, axes, keepdims=True)
    x, count = cast(x, f"{x.kind}8"), maximum(math.prod(x.shape[axis] for axis in axes), 1)
    left = _sum(hlo.remainder(x, count), axes)
    whole, part = _sum(x / count, axes) + left / count, hlo.remainder(left, count)
    return where((whole > 0) & (part < 0), whole - 1, where((whole < 0) & (part > 0), whole + 1, whole))


def _log_sum_exp(x: Value, axes: Ints) -> Value:
    peak = reduce(hlo.maximum, x := _real(x), axes, keepdims=True)
    peak = where(hlo.is_finite(peak), peak, 0)
    return hlo.log(_sum(hlo.exponential(x - peak), axes)) + peak


def norm(x: Value, p: int, total: Callable[[Value], Value]) -> Value:
    """The p-norm, given how to sum."""
    x = _real(x)
    if p == 2:
        return hlo.sqrt(total(x * x))
    return total(hlo.abs(x)) if p == 1 else total(hlo.abs(x) ** p) ** (1 / p)


_REDUCTIONS: dict[str, Callable[[Value, Ints], Value]] = {
    "ReduceL1": lambda x, axes: _sum(widened(onnx.Abs(x)), axes),
    "ReduceL2": lambda x, axes: norm(x, 2, lambda squares: _sum(squares, axes)),
    "ReduceLogSum": lambda x, axes: hlo.log(_sum(_real(x), axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda x, axes: reduce(hlo.maximum, x, axes, keepdims=True),
    "ReduceMean": _mean,
    "ReduceMin": lambda x, axes: reduce(hlo.minimum, x, axes, keepdims=True),
    "ReduceProd": lambda x, axes: reduce(hlo.multiply, widened(x), axes, keepdims=True),
    "ReduceSum": lambda x, axes: _sum(widened(x), axes),
    "ReduceSumSquare": lambda x, axes: _sum(widened(x) * widened(x), axes),
}


@rule(*(getattr(onnx, name) for name in _REDUCTIONS))
def lower_reduction(
    x: Value, axes: Array | None = None, *, keepdims: int, noop_with_empty_axes: int, op: Operation
) -> Value:
    given = [] if axes is None else ints(axes)
    chosen = axes_of(given if given or noop_with_empty_axes else None, x.rank)
    reduced = cast(_REDUCTIONS[op.name.removeprefix("onnx.")](x, chosen), x.dtype)
    return reduced if keepdims else arrays.squeeze(reduced, chosen)


@rule(onnx.GlobalAveragePool)
def lower_global_average_pool(x: Value) -> Value:
    return arrays.mean(x, range(2, x.rank), keepdims=True)


@rule(onnx.GlobalMaxPool)
def lower_global_max_pool(x: Value) -> Value:
    return reduce(hlo.maximum, x, range(2, x.rank), keepdims=True)


@rule(onnx.GlobalLpPool)
def lower_global_lp_pool(x: Value, *, p: int) -> Value:
    return cast(norm(x, p, lambda powers: _sum(powers, tuple(range(2, x.rank)))), x.dtype)


def _position_of_extreme(x: Value, axis: int, highest: bool, last: bool = False) -> Value:
    """With the axis kept. As in onnxruntime, a NaN counts only if it comes first, and then it wins."""
    if x.kind != "f" or is_empty(x.shape):
        return arrays.expand_dims(arrays.arg_extreme(x, axis, highest, last), axis)
    first = arrays.slice_axis(x, axis, 0, 1)
    numbers = where(compare(x, "EQ", x), x, first)
    best = reduce(hlo.maximum if highest else hlo.minimum, numbers, axis, keepdims=True)
    length = x.shape[axis]
    positions = where(compare(x, "EQ", best), arrays.iota(x.shape, axis), 0 if last else length)
    return hlo.remainder(reduce(hlo.maximum if last else hlo.minimum, positions, axis, keepdims=True), length)


@rule(onnx.ArgMax, onnx.ArgMin)
def lower_arg_extreme(x: Value, *, axis: int, keepdims: int, select_last_index: int, op: Operation) -> Value:
    found = _position_of_extreme(x, axis, op.name == onnx.ArgMax.name, bool(select_last_index))
    arrays.assume_between(minimum(found.type.size, 1), x.shape[axis], None, "an empty axis has no extreme")
    return found if keepdims else arrays.squeeze(found, axis)


@rule(onnx.Hardmax)
def lower_hardmax(x: Value, *, axis: int) -> Value:
    is_top = compare(arrays.iota(x.shape, axis), "EQ", _position_of_extreme(x, axis, highest=True))
    return cast(is_top, x.dtype)


@rule(onnx.CumSum, onnx.CumProd)
def lower_cumulative(x: Value, axis: Array, *, exclusive: int, reverse: int, op: Operation) -> Value:
    along = axis_of(int(axis.item()), x.rank)
    combine = hlo.add if op.name == onnx.CumSum.name else hlo.multiply
    if is_empty(x.shape):
        return x
    return cast(arrays.cumulative(combine, widened(x), along, bool(exclusive), bool(reverse)), x.dtype)


@rule(onnx.CumSum, onnx.CumProd)
def lower_cumulative_along_any_axis(x: Value, axis: Value, *, op: Operation, **attributes: int) -> Value:
    """Without guards, an axis that is out of range gives NaN where the type has it, as an index does."""
    axis = cast(arrays.reshape(axis, []), np.int64)
    guard((axis >= -x.rank) & (axis < x.rank), f"the axis is out of range for rank {x.rank}")
    bodies = [partial(lower_cumulative, x, np.array(d), op=op, **attributes) for d in range(x.rank)]
    bodies.append(lambda: arrays.full(x.shape, np.nan if x.kind == "f" else 0, x.dtype))  # pyright: ignore[reportArgumentType]
    branch = cast(hlo.clamp(-1, where(axis < 0, axis + x.rank, axis), x.rank), np.int32)
    return hlo.case(branch, regions=[region([], body, hlo.VOCABULARY) for body in bodies])
