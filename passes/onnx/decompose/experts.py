"""Mixtures of experts. Every expert runs on every token, and the router's choice weighs the results."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .blocks import rounded, unpack_bits
from .toolkit import cast, larger, reshape, reshape_like, silu, size, slice_axis, times, widened, zeros

_ACTIVATIONS = {
    "identity": lambda x: x,
    "relu": onnx.Relu,
    "gelu": lambda x: onnx.Gelu(x, approximate="tanh"),
    "silu": silu,
    "relu2": lambda x: (positive := onnx.Relu(x)) * positive,
}


class Layer(NamedTuple):
    weights: Value | None
    """Of shape (experts, outputs, inputs)."""
    bias: Value | None
    rounding: tuple[int, int] | None = None
    """The number of inputs, and of those in a block, if they are rounded to 8 bits."""


def _linear(x: Value, layer: Layer) -> Value:
    """Tokens are the columns of `x`, so that the weights need no transpose."""
    weights, bias, rounding = layer
    if rounding is not None:
        swap = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
        x = onnx.Transpose(rounded(onnx.Transpose(x, perm=swap), *rounding), perm=swap)
    y = onnx.MatMul(weights, x)
    return y if bias is None else y + onnx.Unsqueeze(widened(bias), [2])


def _hidden(
    x: Value,
    first: Layer,
    third: Layer,
    *,
    activation_type: str,
    activation_alpha: float,
    activation_beta: float,
    swiglu_fusion: int,
    swiglu_limit: float | None,
    swiglu_limit_after_activation: int,
) -> Value:
    y = _linear(x, first)
    if activation_type not in ("swiglu", "geglu"):
        require(activation_type in _ACTIVATIONS, f"activation_type = {activation_type!r} is not supported")
        y = _ACTIVATIONS[activation_type](y)
        return y if third.weights is None else y * _linear(x, third)
    if third.weights is not None:
        gate, up = y, _linear(x, third)
    elif swiglu_fusion == 1:
        gate, up = slice_axis(y, 1, 0, step=2), slice_axis(y, 1, 1, step=2)
    else:
        require(swiglu_fusion == 2, f"{activation_type} needs swiglu_fusion = 1 or 2, or fc3_experts_weights")
        gate, up = onnx.Split.many(y, axis=1, num_outputs=2)
    if activation_type == "geglu":
        return _ACTIVATIONS["gelu"](gate) * up

    def limited(x: Value, is_activated: bool) -> Value:
        is_its_turn = bool(swiglu_limit_after_activation) == is_activated
        return onnx.Min(x, swiglu_limit) if swiglu_limit is not None and is_its_turn else x

    gate, up = (
        limited(gate, False),
        up if swiglu_limit is None else onnx.Clip(up, -swiglu_limit, swiglu_limit),
    )
    return limited(gate * onnx.Sigmoid(times(gate, activation_alpha)), True) * (up + activation_beta)


def _is_top(scores: Value, count: int) -> Value:
    """Marks the highest scores in each row."""
    best, places = onnx.TopK.many(scores, [count], axis=1)
    none = zeros(scores.dtype, onnx.Shape(scores))
    return (
        onnx.ScatterElements(none, places, onnx.Expand(np.ones((), scores.dtype), onnx.Shape(best)), axis=1)
        > 0.0
    )


def _mixture(x: Value, is_chosen: Value, shares: Value, layers: Sequence[Layer], **activation: Any) -> Value:
    tokens = onnx.Transpose(reshape(widened(x), -1, size(x, -1)), perm=[1, 0])
    results = _linear(_hidden(tokens, layers[0], layers[2], **activation), layers[1])
    is_chosen, shares = (
        onnx.Unsqueeze(onnx.Transpose(each, perm=[1, 0]), [1]) for each in (is_chosen, shares)
    )
    total = onnx.ReduceSum(onnx.Where(is_chosen, results * shares, 0.0), [0], keepdims=0)
    return cast(reshape_like(onnx.Transpose(total, perm=[1, 0]), x), x.dtype)


def _normalized(shares: Value, is_chosen: Value) -> Value:
    return shares / onnx.ReduceSum(onnx.Where(is_chosen, shares, 0.0), [1])


def _activation(attributes: dict[str, Any]) -> dict[str, Any]:
    require(not attributes.pop("use_sparse_mixer"), "use_sparse_mixer = 1 is not supported")
    return attributes


@rule(microsoft.MoE)
def mixture_of_experts(
    x: Value,
    logits: Value,
    *parameters: Value | None,
    k: int,
    normalize_routing_weights: int,
    **attributes: Any,
) -> Value:
    given = [None if each is None else widened(each) for each in (*parameters, None, None, None)]
    is_chosen, shares = _is_top(widened(logits), k), onnx.Softmax(widened(logits), axis=1)
    shares = _normalized(shares, is_chosen) if normalize_routing_weights else shares
    return _mixture(
        x, is_chosen, shares, [*map(Layer, given[0:6:2], given[1:6:2])], **_activation(attributes)
    )


def _dequantized(packed: Value, scales: Value | None, offsets: Value | None, bits: int) -> Value:
    require(bits in (2, 4, 8), f"weights of {bits} bits are not supported")
    if scales is None:
        raise Declined("its weights have no scales")
    blocks = size(scales, 2) if scales.rank == 3 else 1
    codes = reshape(cast(unpack_bits(packed, bits), np.float32), 0, 0, blocks, -1)
    if offsets is None:
        codes -= float(1 << bits - 1)
    else:
        unpacked = slice_axis(unpack_bits(offsets, bits), offsets.rank - 1, 0, size(scales, -1))
        codes -= reshape(cast(unpacked, np.float32), 0, 0, blocks, 1)
    return reshape(codes * reshape(widened(scales), 0, 0, blocks, 1), 0, 0, -1)


def _rounding(packed: Value, scales: Value | None, bits: int, accuracy_level: int) -> tuple[int, int] | None:
    """onnxruntime multiplies integers if the weights are constant blocks: of 8 bits, or of 4 at level 4."""
    if (
        scales is None
        or scales.rank < 3
        or packed.constant is None
        or not (bits == 8 or bits == accuracy_level == 4)
    ):
        return None
    width = packed.shape[2] * 8 // bits
    return width, width // scales.shape[2]


@rule(microsoft.QMoE)
def quantized_mixture_of_experts(
    x: Value,
    logits: Value,
    *rest: Value | None,
    k: int,
    normalize_routing_weights: int,
    quant_type: str,
    expert_weight_bits: int,
    weights_prepacked: int,
    block_size: int | None,
    accuracy_level: int,
    **attributes: Any,
) -> Value:
    """The weights are read as the CPU kernel reads them. The shape of the scales tells the block size."""
    require(quant_type == "int", f"quant_type = {quant_type!r} is not supported")
    require(weights_prepacked != 1, "weights_prepacked = 1 is not supported")
    require(
        all(each is None for each in rest[13:]), "global scales and scales of activations are not supported"
    )
    given, layers = (*rest, *[None] * 13), []
    for index in range(3):
        packed, scales, bias = given[3 * index : 3 * index + 3]
        bits = attributes.pop(f"fc{index + 1}_expert_weight_bits") or expert_weight_bits
        if packed is None:
            layers.append(Layer(None, bias))
            continue
        weights = _dequantized(packed, scales, given[9 + index], bits)
        layers.append(Layer(weights, bias, _rounding(packed, scales, bits, accuracy_level)))
    is_chosen = _is_top(widened(logits), k)
    shares = onnx.Softmax(widened(logits), axis=1) if given[12] is None else widened(given[12])
    if normalize_routing_weights or given[12] is None:
        shares = _normalized(shares, is_chosen)
    return _mixture(x, is_chosen, shares, layers, **_activation(attributes))


@rule(microsoft.MoEGroupRouter)
def group_router(
    logits: Value,
    bias: Value,
    projection_weight: Value | None = None,
    *,
    top_k: int,
    n_group: int,
    topk_group: int,
    group_topk: int,
    router_sentinel: float,
) -> tuple[Value, Value, Value]:
    rows = reshape(widened(logits), -1, size(logits, -1))
    if projection_weight is not None:
        rows = onnx.Gemm(rows, widened(projection_weight), transB=1)
    weights = onnx.Reciprocal(onnx.Exp(-rows) + 1.0)  # onnxruntime's Sigmoid is too coarse near 0 for a Log
    eligible = scores = weights + bias
    if topk_group < n_group:
        groups = reshape(scores, 0, n_group, -1)
        best, _ = onnx.TopK.many(groups, -larger(-size(groups, 2), -group_topk), axis=2)
        is_active = onnx.Unsqueeze(_is_top(onnx.ReduceSum(best, [2], keepdims=0), topk_group), [2])
        eligible = reshape_like(onnx.Where(is_active, groups, -np.inf), scores)
    routed = onnx.Where(_is_top(eligible, top_k), onnx.Log(onnx.Max(weights, 1e-20)), router_sentinel)
    return cast(routed, logits.dtype), scores, weights
