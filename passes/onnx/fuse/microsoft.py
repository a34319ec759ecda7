"""onnxruntime's activations, normalizations and attention, from the standard ones that the other rules leave."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.dense import same_bits
from ....dialects.core.dim import is_empty
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import attributes_of, operands_of
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ....dialects.onnx.types import ABSENT
from ...engine.rules import rule
from .attention import has_no_blank_row
from .guards import any_form, attribute_from, require_dtype, result_type

_FLOATS = (np.float16, np.float32)


def _require_bias(bias: Value, x: Value) -> None:
    require(x.rank and bias.shape == x.sizes[-1:], "the bias does not run along the last axis")


@rule(onnx.Gelu)
def gelu(x: Value, *, approximate: str) -> Value:
    require_dtype(x, *_FLOATS)
    require(approximate in ("none", "tanh"), f"approximate = {approximate!r} is not supported")
    return (microsoft.FastGelu if approximate == "tanh" else microsoft.Gelu)(x)


@rule(
    lambda x, bias: microsoft.Gelu(onnx.Add(x, bias)), lambda x, bias: microsoft.FastGelu(onnx.Add(x, bias))
)
def bias_gelu(x: Value, bias: Value, op: Operation) -> Value:
    _require_bias(bias, x)
    return (microsoft.BiasGelu if op.name == microsoft.Gelu.name else microsoft.FastGelu)(x, bias)


@rule(lambda x, alpha: onnx.Mul(x, onnx.Sigmoid(onnx.Mul(x, alpha))), lambda x: onnx.Mul(x, onnx.Sigmoid(x)))
def quick_gelu(x: Value, alpha: Array | None = None) -> Value:
    require_dtype(x, *_FLOATS)
    return microsoft.QuickGelu(x, alpha=1.0 if alpha is None else attribute_from(alpha, x, "the slope"))


@rule(onnx.RMSNormalization)
def simplified_layer_normalization(x: Value, scale: Value, *, axis: int, epsilon: float) -> Value:
    require_dtype(x, *_FLOATS)
    require(scale.dtype == x.dtype and scale.shape == x.sizes[axis:], "its scale broadcasts or widens")
    return onnx.SimplifiedLayerNormalization(x, scale, axis=axis, epsilon=epsilon)


_SKIP_NORMS = {
    onnx.LayerNormalization.name: microsoft.SkipLayerNormalization,
    onnx.SimplifiedLayerNormalization.name: microsoft.SkipSimplifiedLayerNormalization,
}


def _skip_norm(norm: Operation, x: Value, skip: Value, parameters: list[Any], count: int) -> Any:
    require_dtype(x, *_FLOATS)
    given, total = attributes_of(norm), Value(norm.operands[0]).type
    require(x.rank in (2, 3) and x.sizes == skip.sizes, "the residual has another shape")
    require(given["axis"] in (-1, x.rank - 1) and given["stash_type"] == 1, "it is not along the last axis")
    require(not is_empty(x.sizes), "it is empty")
    for parameter in filter(lambda each: each is not None, parameters):
        require(parameter.dtype == x.dtype, "it changes the element type")
        _require_bias(parameter, x)
    types = [total, *[ABSENT] * 2, total][:count]
    return _SKIP_NORMS[norm.name].many(x, skip, *parameters, epsilon=given["epsilon"], result=types)


@rule(
    lambda x, skip, scale, bias=None: any_form(onnx.LayerNormalization, onnx.Add(x, skip), scale, bias),
    lambda x, skip, scale: any_form(onnx.SimplifiedLayerNormalization, onnx.Add(x, skip), scale),
)
def skip_normalization(
    x: Value, skip: Value, scale: Value, op: Operation, bias: Value | None = None
) -> Value:
    return _skip_norm(op, x, skip, [scale, bias], 1)[0]


@rule(onnx.Add)
def skip_normalization_with_sum(x: Value, skip: Value, *, op: Operation) -> Value:
    """A block that normalizes first uses the sum again. The op gives it, and `reuse_normalized` follows."""
    total = op.results[0]
    require(total.has_more_than_one_use(), "only one op uses the sum")
    for norm, index in ((use.operation, use.index) for use in total.uses):
        if index == 0 and norm.name in _SKIP_NORMS and norm.parent is op.parent and len(norm.results) == 1:
            # The norm's own constants may come after this op.
            parameters = [None if each is None else constant(each.known()) for each in operands_of(norm)[1:]]
            return _skip_norm(norm, x, skip, parameters, 4)[3]
    raise Declined("no normalization uses the sum")


@rule(onnx.LayerNormalization, onnx.SimplifiedLayerNormalization)
def reuse_normalized(
    total: Value, *parameters: Array | None, axis: int, epsilon: float, op: Operation
) -> Value:
    fused = total.op
    if fused is None or fused.name != _SKIP_NORMS[op.name].name or total.ssa not in fused.results[3:]:
        raise Declined("its operand is not the sum of a fused normalization")
    require(axis in (-1, total.rank - 1) and epsilon == attributes_of(fused)["epsilon"], "the two differ")
    count = 2 if op.name == onnx.LayerNormalization.name else 1
    for ours, theirs in zip([*parameters, None][:count], [*operands_of(fused)[2:], None]):
        require((ours is None) == (theirs is None), "only one of the two has a bias")
        require(ours is None or theirs is None or same_bits(ours, theirs.known()), "the two differ")
    return Value(fused.results[0])


@rule(
    lambda q, k, v, heads, scale, mask=None: onnx.Attention(
        q, k, v, mask, q_num_heads=heads, kv_num_heads=heads, scale=scale
    )
)
def multi_head_attention(
    q: Value,
    k: Value,
    v: Value,
    heads: int | None,
    scale: float | None,
    op: Operation,
    mask: Value | None = None,
) -> Value:
    require(q.rank == 3 and heads, "its heads are split already")
    require(scale is None or scale > 0, "its scale is not positive")
    for x in (q, k, v):
        require_dtype(x, np.float32)
    if mask is not None:
        require_dtype(mask, np.float32)
        require(mask.rank == 4 and mask.sizes[2:] == (q.sizes[1], k.sizes[1]), "its mask broadcasts")
        require(has_no_blank_row(mask), "a row of its mask may be all -inf")
    return microsoft.MultiHeadAttention(
        q, k, v, None, None, mask, num_heads=heads, scale=scale, result=result_type(op)
    )
