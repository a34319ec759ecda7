"""Ops that combine the elements along axes."""

import math

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty, maximum
from ....dialects.core.errors import check
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, ints, widened
from .elementwise import without_nan
from .indexing import gather
from .shapes import result_dtype, scalar

_COMBINE = {
    tf.All.name: hlo.and_,
    tf.Any.name: hlo.or_,
    tf.Cumprod.name: hlo.multiply,
    tf.Cumsum.name: hlo.add,
    tf.Max.name: hlo.maximum,
    tf.Min.name: hlo.minimum,
    tf.Prod.name: hlo.multiply,
    tf.Sum.name: hlo.add,
}


def _axes(x: Value, axes: Array) -> Ints:
    check(len(distinct := arrays.axes_of(ints(axes), x.rank)) == axes.size, "its axes repeat")
    return distinct


@rule(tf.All, tf.Any, tf.Max, tf.Min, tf.Prod, tf.Sum)
def tf_reduce(x: Value, axes: Array, *, keep_dims: bool, op: Operation) -> Value:
    return cast(arrays.reduce(_COMBINE[op.name], widened(x), _axes(x, axes), keep_dims), x.dtype)


@rule(tf.Mean)
def tf_mean(x: Value, axes: Array, *, keep_dims: bool) -> Value:
    if x.kind == "c" and not x.type.size:  # only a real mean of nothing is NaN
        return arrays.reduce(hlo.add, x, _axes(x, axes), keep_dims)
    if x.kind not in "iu":
        return arrays.mean(x, _axes(x, axes), keep_dims)
    count = math.prod(x.shape[axis] for axis in _axes(x, axes))
    total = arrays.reduce(hlo.add, cast(x, f"{x.kind}8"), _axes(x, axes), keep_dims)
    return cast(total / maximum(count, 1), x.dtype)


@rule(tf.L2Loss)
def tf_l2_loss(x: Value) -> Value:
    return cast(arrays.reduce(hlo.add, widened(x * x)) / 2, x.dtype)


@rule(tf.ArgMax, tf.ArgMin)
def tf_arg_extreme(x: Value, axis: Array, *, op: Operation) -> Value:
    highest, along = op.name == tf.ArgMax.name, arrays.axis_of(scalar(axis), x.rank)
    arrays.assume_between(1, x.shape[along], None, f"axis {along} is empty")
    if x.kind == "f":  # in TensorFlow a NaN never wins
        x = without_nan(x, -math.inf if highest else math.inf)
    return arrays.arg_extreme(x, along, highest, dtype=result_dtype(op))


@rule(tf.Cumprod, tf.Cumsum)
def tf_scan(x: Value, axis: Array, *, exclusive: bool, reverse: bool, op: Operation) -> Value:
    """In the order of the elements: in any other, a product that has met a zero could still overflow."""
    combine, along = _COMBINE[op.name], arrays.axis_of(scalar(axis), x.rank)
    if is_empty(x.shape):
        return x
    terms = widened(hlo.reverse(x, dimensions=[along]) if reverse else x)
    totals = arrays.cumulative(combine, terms, along, exclusive)
    return cast(hlo.reverse(totals, dimensions=[along]) if reverse else totals, x.dtype)


@rule(tf.Softmax)
def tf_softmax(x: Value) -> Value:
    return cast(arrays.softmax(widened(x), -1), x.dtype)


@rule(tf.LogSoftmax)
def tf_log_softmax(x: Value) -> Value:
    return cast(arrays.log_softmax(widened(x), -1), x.dtype)


@rule(tf.TopKV2)
def tf_top_k(x: Value, k: Array, *, sorted: bool, op: Operation) -> tuple[Value, Value]:
    """Without `sorted` the order is open, so the sorted one serves."""
    check(x.rank, problem := f"{x.type} does not have {scalar(k)} elements in a row")
    arrays.assume_between(0, scalar(k), x.shape[-1], problem)
    # CHLO orders floats totally. In TensorFlow the two zeros are a tie, and a NaN does not win.
    keys = without_nan(arrays.where(arrays.compare(x, "EQ", 0), 0, x), -math.nan) if x.kind == "f" else x
    values, indices = hlo.chlo.top_k.many(keys, k=scalar(k))
    if x.kind == "f":
        values = gather(x, cast(indices, np.int64), axis=x.rank - 1, batch=x.rank - 1)
    return values, cast(indices, result_dtype(op, 1))
