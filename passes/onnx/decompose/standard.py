"""Standard ops in terms of older ones, so that a decomposition need not raise a file's opset."""

import math

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx.types import dtype_of
from ...engine.rules import rule
from .toolkit import cast, plus


@rule(onnx.Gelu)
def spell_out_gelu(x: Value, *, approximate: str) -> Value:
    require(approximate in ("none", "tanh"), f"approximate = {approximate!r} is not supported")
    if approximate == "tanh":
        return x * 0.5 * (onnx.Tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1.0)
    return x * 0.5 * (onnx.Erf(x / math.sqrt(2)) + 1.0)


def _mean_from(x: Value, axis: int) -> Value:
    return onnx.ReduceMean(x, list(range(axis, 0) if axis < 0 else range(axis, x.rank)))


def _stashed(x: Value, stash_type: int) -> Value:
    return x if x.dtype.itemsize > dtype_of(stash_type).itemsize else cast(x, dtype_of(stash_type))


def root_mean_square(x: Value, axis: int, epsilon: float) -> Value:
    return onnx.Sqrt(_mean_from(x * x, axis) + epsilon)


@rule(onnx.LayerNormalization)
def spell_out_layer_normalization(
    x: Value, scale: Value, bias: Value | None = None, *, axis: int, epsilon: float, stash_type: int
) -> tuple[Value, Value, Value]:
    wide, stash = _stashed(x, stash_type), dtype_of(stash_type)
    centred = wide - (mean := _mean_from(wide, axis))
    deviation = root_mean_square(centred, axis, epsilon)
    normalized = plus(cast(centred / deviation, x.dtype) * scale, bias)
    return normalized, cast(mean, stash), cast(onnx.Reciprocal(deviation), stash)


@rule(onnx.RMSNormalization)
def spell_out_rms_normalization(
    x: Value, scale: Value, *, axis: int, epsilon: float, stash_type: int
) -> Value:
    wide = _stashed(x, stash_type)
    return cast(wide / root_mean_square(wide, axis, epsilon), scale.dtype) * scale


@rule(onnx.GreaterOrEqual)
def spell_out_greater_or_equal(a: Value, b: Value) -> Value:
    return onnx.Greater(a, b) | onnx.Equal(a, b)


@rule(onnx.LessOrEqual)
def spell_out_less_or_equal(a: Value, b: Value) -> Value:
    return onnx.Less(a, b) | onnx.Equal(a, b)
