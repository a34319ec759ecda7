"""onnxruntime's activations and normalizations, from the standard ones that the other rules leave."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty
from ....dialects.core.errors import require
from ....dialects.core.ops import operands_of
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ....dialects.onnx.types import ABSENT
from ...engine.matching import Matched
from ...engine.recording import either, optional
from ...engine.rules import rule
from ..guards import attribute_from, require_dtype

_FLOATS = (np.float16, np.float32)


def _require_bias(bias: Value, x: Value) -> None:
    require(x.rank and bias.shape == x.sizes[-1:], "the bias does not run along the last axis")


@rule(onnx.Gelu)
def gelu(x: Value, *, approximate: str) -> Value:
    require_dtype(x, *_FLOATS)
    require(approximate in ("none", "tanh"), f"approximate = {approximate!r} is not supported")
    return (microsoft.FastGelu if approximate == "tanh" else microsoft.Gelu)(x)


@rule(lambda x, bias, f=(microsoft.Gelu, microsoft.FastGelu): f(x + bias))
def bias_gelu(x: Value, bias: Value, op: Operation) -> Value:
    _require_bias(bias, x)
    return (microsoft.BiasGelu if op.name == microsoft.Gelu.name else microsoft.FastGelu)(x, bias)


@rule(lambda x, alpha: x * onnx.Sigmoid(optional(onnx.Mul, x, alpha)))
def quick_gelu(x: Value, alpha: Array | None = None) -> Value:
    require_dtype(x, *_FLOATS)
    return microsoft.QuickGelu(x, alpha=1.0 if alpha is None else attribute_from(alpha, x, "the slope"))


@rule(onnx.RMSNormalization)
def simplified_layer_normalization(x: Value, scale: Value, *, axis: int, epsilon: float) -> Value:
    require_dtype(x, *_FLOATS)
    require(scale.dtype == x.dtype and scale.shape == x.sizes[axis:], "its scale broadcasts or widens")
    return onnx.SimplifiedLayerNormalization(x, scale, axis=axis, epsilon=epsilon)


_NORMS = (onnx.LayerNormalization, onnx.SimplifiedLayerNormalization)
_SKIP_NORMS = {
    onnx.LayerNormalization.name: microsoft.SkipLayerNormalization,
    onnx.SimplifiedLayerNormalization.name: microsoft.SkipSimplifiedLayerNormalization,
}


def _pattern(keeps_sum: bool) -> Any:
    def pattern(x: Any, bias: Any, skip: Any, scale: Any, shift: Any = None, norm: Any = _NORMS) -> Any:
        total = either(onnx.Add(x + bias, skip), x + skip)
        return (norm(total, scale, shift), total) if keeps_sum else norm(total, scale, shift)

    return pattern


def _skip_norm(norm: Matched, x: Value, skip: Value, bias: Value | None, count: int) -> Sequence[Value]:
    require_dtype(x, *_FLOATS)
    given, (total, *parameters) = norm.attributes, list[Any](operands_of(norm.op))
    require(x.rank in (2, 3) and x.sizes == skip.sizes, "the residual has another shape")
    require(given["axis"] in (-1, x.rank - 1) and given["stash_type"] == 1, "it is not along the last axis")
    require(not is_empty(x.sizes), "it is empty")
    parameters = [*[*parameters, None][: 1 + (norm.definition is onnx.LayerNormalization)], bias]
    for parameter in filter(lambda each: each is not None, parameters):
        require(parameter.dtype == x.dtype, "it changes the element type")
        _require_bias(parameter, x)
    types = [total.type, *[ABSENT] * 2, total.type][:count]
    return _SKIP_NORMS[norm.name].many(x, skip, *parameters, epsilon=given["epsilon"], result=types)


@rule(_pattern(keeps_sum=False))
def skip_normalization(x: Value, skip: Value, norm: Matched, bias: Value | None = None) -> Sequence[Value]:
    return _skip_norm(norm, x, skip, bias, 1)


@rule(_pattern(keeps_sum=True))
def skip_normalization_with_sum(
    x: Value, skip: Value, norm: Matched, bias: Value | None = None
) -> Sequence[Value]:
    """A block that normalizes first uses the sum again."""
    return _skip_norm(norm, x, skip, bias, 4)[::3]
