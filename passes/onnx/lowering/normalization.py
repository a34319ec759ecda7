"""Softmax, its loss, and the normalizations that are not spelled out in ONNX."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.errors import check
from ....dialects.onnx.types import dtype_of
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, compare, mean, where, widened
from .reduction import norm
from .windows import Window, biased, per_channel


@rule(onnx.Softmax)
def lower_softmax(x: Value, *, axis: int) -> Value:
    return cast(arrays.softmax(widened(x), axis), x.dtype)


@rule(onnx.LogSoftmax)
def lower_log_softmax(x: Value, *, axis: int) -> Value:
    """The largest term of the sum is 1. Leaving it to `log_plus_one` keeps the loss of a sure prediction."""
    shifted = (wide := widened(x)) - arrays.reduce(hlo.maximum, wide, axis, keepdims=True)
    is_peak = compare(shifted, "EQ", 0)
    parts = where(is_peak, 0, hlo.exponential(shifted)), cast(is_peak, wide.dtype)
    rest, peaks = (arrays.reduce(hlo.add, part, axis, keepdims=True) for part in parts)
    return cast(shifted - hlo.log_plus_one(rest + (peaks - 1)), x.dtype)


@rule(onnx.SoftmaxCrossEntropyLoss)
def lower_cross_entropy(scores: Value, *labelling: Value | None, **attributes: Any) -> tuple[Value, Value]:
    """ONNX's own body fails on an empty batch."""
    logs = onnx.LogSoftmax(scores, axis=1)
    return onnx.NegativeLogLikelihoodLoss(logs, *labelling, **attributes), logs


@rule(onnx.BatchNormalization)
def lower_batch_normalization(
    x: Value, *parameters: Value, epsilon: float, momentum: float, training_mode: int
) -> list[Value]:
    wide = widened(x)
    scale, bias, centre, variance = (cast(parameter, wide.dtype) for parameter in parameters)
    running: list[Value] = []
    if training_mode:
        axes, before = [0, *range(2, x.rank)], (centre, variance)
        centre = mean(wide, axes)
        variance = mean(hlo.chlo.square(wide - per_channel(centre, x)), axes)
        blends = (old * momentum + new * (1 - momentum) for old, new in zip(before, (centre, variance)))
        running = [cast(blend, parameters[2].dtype) for blend in blends]
    factor = scale / hlo.sqrt(variance + epsilon)
    y = (wide - per_channel(centre, x)) * per_channel(factor, x) + per_channel(bias, x)
    return [cast(y, x.dtype), *running]


def _spread(x: Value, axes: Sequence[int], epsilon: float) -> tuple[Value, Value]:
    """The distances from the mean, and the standard deviation."""
    centred = x - mean(x, axes, keepdims=True)
    return centred, hlo.sqrt(mean(centred * centred, axes, keepdims=True) + epsilon)


@rule(onnx.InstanceNormalization)
def lower_instance_normalization(x: Value, scale: Value, bias: Value, *, epsilon: float) -> Value:
    centred, deviation = _spread(widened(x), range(2, x.rank), epsilon)
    factor = per_channel(widened(scale), x) / deviation
    return cast(centred * factor + per_channel(widened(bias), x), x.dtype)


@rule(onnx.GroupNormalization)
def lower_group_normalization(
    x: Value, scale: Value, bias: Value, *, epsilon: float, num_groups: int, stash_type: int
) -> Value:
    """ONNX's own body subtracts the square of the mean from the mean square, and so loses the variance."""
    check(num_groups > 0, problem := f"its channels are not {num_groups} groups")
    arrays.assume_same([x.shape[1] % num_groups], [0], problem)
    wide = cast(x, np.float64) if dtype_of(stash_type) == np.float64 else widened(x)
    groups = arrays.reshape(wide, (x.shape[0], num_groups, math.prod(x.shape[1:]) // num_groups))
    y = arrays.reshape(hlo.divide(*_spread(groups, [2], epsilon)), x.shape)
    return cast(biased(y * per_channel(cast(scale, y.dtype), x), bias), x.dtype)


@rule(onnx.LpNormalization)
def lower_lp_normalization(x: Value, *, axis: int, p: int) -> Value:
    check(p in (1, 2), f"p is {p}, not 1 or 2")
    length = norm(x, p, lambda powers: arrays.reduce(hlo.add, powers, axis, keepdims=True))
    return cast(where(compare(length, "EQ", 0), 0, widened(x) / length), x.dtype)


@rule(onnx.LRN)
def lower_lrn(x: Value, *, alpha: float, beta: float, bias: float, size: int) -> Value:
    squares = arrays.reshape(widened(x) * widened(x), (x.shape[0], 1, x.shape[1], math.prod(x.shape[2:])))
    window = Window.of(squares, kernel_shape=(size, 1), pads=((size - 1) // 2, 0, size // 2, 0))
    nearby = arrays.reshape(window.reduce(hlo.add, squares), x.shape)
    return cast(widened(x) / (nearby * (alpha / size) + bias) ** beta, x.dtype)
