"""Layer and RMS normalization, with and without a residual."""

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ....dialects.onnx.types import dtype_of
from ...engine.rules import rule
from .standard import root_mean_square
from .toolkit import cast, has_result, plus, reshape_last, reshape_like, silu, size, widened, zeros


@rule(onnx.SimplifiedLayerNormalization)
def simplified_layer_normalization(
    x: Value, scale: Value, *, axis: int, epsilon: float, stash_type: int, op: Operation
) -> tuple[Value, Value | None]:
    common = max(x.dtype, scale.dtype, key=lambda dtype: dtype.itemsize)
    y = onnx.RMSNormalization(
        cast(x, common), cast(scale, common), axis=axis, epsilon=epsilon, stash_type=stash_type
    )
    y = cast(y, scale.dtype)
    if len(op.results) == 1:
        return y, None
    return y, onnx.Reciprocal(root_mean_square(cast(x, dtype_of(stash_type)), axis, epsilon))


@rule(microsoft.SkipLayerNormalization)
def skip_layer_normalization(
    x: Value,
    skip: Value,
    gamma: Value,
    beta: Value | None = None,
    bias: Value | None = None,
    *,
    epsilon: float,
    op: Operation,
) -> tuple[Value, Value | None, Value | None, Value]:
    total = plus(x + skip, bias)
    if has_result(op, 1) or has_result(op, 2):
        y, mean, inverse = onnx.LayerNormalization.many(total, gamma, beta, epsilon=epsilon, result=3)
        return y, mean, inverse, total
    return onnx.LayerNormalization(total, gamma, beta, epsilon=epsilon), None, None, total


@rule(microsoft.SkipSimplifiedLayerNormalization)
def skip_simplified_layer_normalization(
    x: Value, skip: Value, gamma: Value, bias: Value | None = None, *, epsilon: float
) -> tuple[Value, Value, Value, Value]:
    total = plus(x + skip, bias)
    inverse = onnx.Reciprocal(root_mean_square(cast(total, np.float32), -1, epsilon))
    return (
        onnx.RMSNormalization(total, gamma, epsilon=epsilon),
        zeros(np.float32, onnx.Shape(inverse)),
        inverse,
        total,
    )


def normalized(x: Value, epsilon: float) -> Value:
    """By the root mean square along the last axis."""
    return x / root_mean_square(x, -1, epsilon)


@rule(microsoft.GatedRMSNorm)
def gated_rms_norm(x: Value, scale: Value, gate: Value, *, activation: str, epsilon: float) -> Value:
    require(activation in ("silu", "swish", "sigmoid"), f"activation = {activation!r} is not supported")
    groups = reshape_last(widened(x), -1, size(scale, 0))
    y = reshape_like(onnx.RMSNormalization(groups, widened(scale), epsilon=epsilon), x)
    return cast(y * (onnx.Sigmoid if activation == "sigmoid" else silu)(widened(gate)), x.dtype)
