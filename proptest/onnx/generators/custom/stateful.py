"""How to draw onnxruntime's recurrent layers and mixtures of experts."""

import math

import numpy as np

from .....dialects.onnx import microsoft
from ....draw.draft import Draft, generates
from ....draw.shapes import parts
from ..fusions import NARROW, SINGLE, default_or, filled
from ..layers.attention import DECAYS, KEYS, RATES, UPDATE_RULES
from ..layers.quantization import BYTES, codes
from ..standard import Results


@generates(microsoft.CausalConvWithState, dtypes=SINGLE, ranks=[3])
def causal_conv_with_state(d: Draft) -> None:
    (batch, _, length), taps = filled(d), d.between(1, 4)
    is_last, history = (
        default_or(d, "channels_last", 1),
        (taps - 1) * default_or(d, "dilation", 2),
    )
    features = [d.between(1, 3) for _ in range(d.between(1, 1 + is_last))]
    channels = math.prod(features)
    d.operand((batch, length, *features) if is_last else (batch, channels, length))
    d.operand((channels, 1, taps))
    d.optional([channels])
    d.optional((batch, history, *features) if is_last else (batch, channels, history))
    default_or(d, "activation", "silu", "swish")


@generates(microsoft.LinearAttentionGate, dtypes=NARROW, ranks=[3])
def linear_attention_gate(d: Draft) -> Results:
    shape = d.operand(filled(d)).shape
    for _ in ("dt_bias", "decay_scale"):
        d.operand(shape[2:], np.float32)
    return d.build(result=1 if d.optional(shape) is None else 2)


@generates(microsoft.LinearAttention, dtypes=SINGLE, ranks=[3])
def linear_attention(d: Draft) -> None:
    (batch, length, _), key_size, value_size = filled(d, 2), d.between(1, 4), d.between(1, 4)
    queries, heads = d.attribute("q_num_heads", (1, 2, 4)), d.attribute("kv_num_heads", (1, 2, 4))
    update_rule = default_or(d, "update_rule", *UPDATE_RULES)
    default_or(d, "scale", 0.5)
    default_or(d, "chunk_size", 2)
    d.operand((batch, length, queries * key_size))
    d.operand((batch, length, d.pick((heads, min(heads, queries))) * key_size), within=KEYS)
    d.operand((batch, length, heads * value_size))
    d.optional((batch, heads, key_size, value_size))
    decays, rates = (batch, length, d.pick((heads, heads * key_size))), (batch, length, d.pick((heads, 1)))
    d.operand(decays, within=DECAYS) if "gated" in update_rule else d.skip()
    d.operand(rates, within=RATES) if "delta" in update_rule else d.skip()


@generates(microsoft.GatedDeltaNet, dtypes=NARROW, ranks=(3, 4))
def gated_delta_net(d: Draft) -> Results:
    (batch, length), shared, key_size, value_size = (
        filled(d)[:2],
        d.between(1, 2),
        d.between(1, 4),
        d.between(1, 4),
    )
    heads, tokens = shared * d.between(1, 2), (batch, length) if d.rank == 4 else (batch * length,)
    update_rule, is_packed, is_ragged = (
        default_or(d, "update_rule", *UPDATE_RULES),
        d.flag(),
        d.rank == 3 and d.flag(),
    )
    default_or(d, "scale", 0.5)
    default_or(d, "qk_l2_norm", 1)
    default_or(d, "chunk_size", 16)
    if is_packed:
        d.operand((*tokens, 2 * shared * key_size + heads * value_size), within=KEYS)
    for shape in [(shared, key_size)] * (2 - is_packed) + [(heads, value_size)]:
        d.skip() if is_packed else d.operand((*tokens, *shape), within=KEYS)
    if is_ragged:
        batch = d.constant(np.cumsum([0, *parts(d, tokens[0])]), np.int32).shape[0] - 1
    else:
        d.skip()
    decays, dtype = d.pick(([heads], [heads, key_size])), d.pick((np.float32, d.dtype))
    d.operand((*tokens, *decays), dtype, within=DECAYS) if "gated" in update_rule else d.skip()
    d.operand((*tokens, heads), dtype, within=RATES) if "delta" in update_rule else d.skip()
    needs_state = is_packed or (d.rank == 3 and not is_ragged)
    (d.operand if needs_state else d.optional)((batch, heads, value_size, key_size), np.float32)
    if "delta" in update_rule:
        default_or(d, "beta_activation", "sigmoid")
    if "gated" in update_rule and default_or(d, "gate_activation", "softplus", "sigmoid") != "none":
        d.operand([heads], np.float32, within=(-1, 1))
        d.operand(d.pick((decays, [heads])), np.float32)
        default_or(d, "gate_lower_bound", -2.0)
    return d.build(result=d.between(1, 2))


@generates(microsoft.DynamicQuantizeLSTM, dtypes=SINGLE, ranks=[4])
def dynamic_quantize_lstm(d: Draft) -> Results:
    (length, _, batch, _), features, hidden = (
        filled(d),
        d.between(1, 4),
        d.attribute("hidden_size", (1, 2, 3)),
    )
    ways, dtype = (
        1 + (default_or(d, "direction", "reverse", "bidirectional") == "bidirectional"),
        d.pick(BYTES),
    )
    d.operand((length, batch, features))
    for rows in (features, hidden):
        codes(d, (ways, rows, 4 * hidden), dtype, narrow=True)
    d.optional((ways, 8 * hidden))
    d.optional([batch], np.int32, within=(1, length + 1))
    for shape in ((ways, batch, hidden), (ways, batch, hidden), (ways, 3 * hidden)):
        d.optional(shape)
    for _ in ("W", "R"):
        shape = d.operand(d.pick(([ways], [ways, 4 * hidden])), within=(0.005, 0.02)).shape
        d.constant(np.full(shape, 64 * (dtype == "uint8")), dtype)
    d.attribute("clip", (None, None, 0.5))
    d.attribute("input_forget", (None, None, 1))
    if d.attribute("activations", (None, ["HardSigmoid", "LeakyRelu", "Softsign"] * ways)):
        default_or(d, "activation_alpha", [0.3, 0.1] * ways)
        default_or(d, "activation_beta", [0.4] * ways)
    return d.build(result=d.between(1, 3))


def _router(d: Draft, hidden: int) -> tuple[int, int, int]:
    """Draws the tokens and their logits. Returns the counts of experts, of their features and of fused projections."""
    tokens, experts = filled(d)[:-1], d.between(1, 4)
    d.operand((*tokens, hidden))
    d.operand((math.prod(tokens), experts), within=(-2, 2))
    default_or(d, "k", d.between(1, experts))
    default_or(d, "normalize_routing_weights", 1)
    if default_or(d, "activation_type", "gelu", "silu", "identity", "swiglu", "swiglu") != "swiglu":
        return experts, 16, 1
    d.set(swiglu_fusion=1)
    for name, value in (("activation_alpha", 1.702), ("activation_beta", 1.0), ("swiglu_limit", 0.7)):
        default_or(d, name, value)
    return experts, 32, 2


@generates(microsoft.MoE, dtypes=SINGLE, ranks=(2, 3))
def mixture_of_experts(d: Draft) -> None:
    experts, inner, fused = _router(d, hidden := d.between(1, 4))
    for outputs, inputs in ((fused * inner, hidden), (hidden, inner)):
        d.operand((experts, outputs, inputs))
        d.optional((experts, outputs))


@generates(microsoft.QMoE, dtypes=NARROW, ranks=(2, 3))
def quantized_mixture_of_experts(d: Draft) -> None:
    experts, inner, fused = _router(d, hidden := d.pick((16, 32, 48)))
    bits = default_or(d, "expert_weight_bits", 8, 2)
    default_or(d, "accuracy_level", 1)
    # onnxruntime rounds the activations of 8-bit blocks to 8 bits.
    block = d.attribute("block_size", [None] if bits == 8 else (None, 16))
    layers = ((fused * inner, hidden), (hidden, inner))
    for outputs, inputs in layers:
        codes(d, (experts, outputs, inputs * bits // 8), np.uint8)
        d.operand(
            (experts, outputs, inputs // block) if block else (experts, outputs),
            within=(0.1 / 2**bits, 1 / 2**bits),
        )
        d.optional((experts, outputs))
    for _ in ("weights", "scales", "bias"):
        d.skip()
    for outputs, inputs in layers:
        shape = (outputs, -(-inputs // block * bits // 8)) if block else [outputs * bits // 8]
        codes(d, (experts, *shape), np.uint8, optional=True)
    d.skip()
    d.optional((math.prod(filled(d)[:-1]), experts), within=(0.1, 1))


@generates(microsoft.MoEGroupRouter, dtypes=NARROW, ranks=(2, 3))
def group_router(d: Draft) -> None:
    groups, members = default_or(d, "n_group", 2, 3), d.between(1, 4)
    active = default_or(d, "topk_group", d.between(1, groups))
    d.operand((*filled(d)[:-1], groups * members), within=(-3, 3))
    d.operand([groups * members], np.float32, within=(-1, 1))
    d.set(top_k=d.between(1, active * members))
    default_or(d, "group_topk", 1, 3)
    default_or(d, "router_sentinel", -50.0)


@generates(microsoft.AttnLSTM, dtypes=SINGLE, ranks=[4])
def attention_lstm(d: Draft) -> Results:
    (length, _, batch, _), hidden = filled(d), d.attribute("hidden_size", (1, 2, 3))
    features, depth, inner, steps, mixed = (d.between(least, 3) for least in (1, 1, 1, 1, 0))
    ways = 1 + (default_or(d, "direction", "reverse", "bidirectional") == "bidirectional")
    for shape in (
        (length, batch, features),
        (ways, 4 * hidden, features + (mixed or depth)),
        (ways, 4 * hidden, hidden),
    ):
        d.operand(shape, within=(-1, 1))
    d.optional((ways, 8 * hidden), within=(-1, 1))
    d.optional([batch], np.int32, within=(1, length + 1))
    for shape in ((ways, batch, hidden), (ways, batch, hidden), (ways, 3 * hidden)):
        d.optional(shape, within=(-1, 1))
    for shape in ((ways, hidden, inner), (ways, depth, inner), (ways, inner), (batch, steps, depth)):
        d.operand(shape, within=(-1, 1))
    d.optional([batch], np.int32, within=(1, steps + 1))
    d.operand((ways, depth + hidden, mixed), within=(-1, 1)) if mixed else d.skip()
    d.attribute("clip", (None, None, 0.5))
    d.attribute("input_forget", (None, None, 1))
    if d.attribute("activations", (None, ["HardSigmoid", "LeakyRelu", "Softsign"] * ways)):
        default_or(d, "activation_alpha", [0.3, 0.1] * ways)
        default_or(d, "activation_beta", [0.4] * ways)
    return d.build(result=d.between(1, 3))


def _requests(d: Draft) -> list[int]:
    """The bounds of a few, none of them empty."""
    return np.cumsum([0, *(d.between(1, 4) for _ in range(d.between(1, 3)))]).tolist()


def _capture(d: Draft, requests: int) -> int:
    capacity = default_or(d, "state_update_capacity", 1, 3)
    d.operand([requests], np.int32, within=(-1, 5)) if capacity else d.skip()
    return capacity


@generates(microsoft.VarlenCausalConvWithState, dtypes=SINGLE, ranks=[2])
def packed_causal_conv(d: Draft) -> Results:
    bounds, channels, taps = _requests(d), d.between(1, 3), d.between(1, 4)
    d.operand((bounds[-1], channels))
    d.operand((channels, 1, taps))
    d.constant(bounds, np.int32)
    d.optional([channels])
    d.operand((len(bounds) - 1, channels, (taps - 1) * default_or(d, "dilation", 2)))
    default_or(d, "activation", "silu")
    return d.build(result=3 if _capture(d, len(bounds) - 1) else 2)


@generates(
    microsoft.NGramHashMapping, microsoft.VarlenNGramHashMapping, dtypes=("int64", "int32"), ranks=[2, 3]
)
def ngram_hashes(d: Draft) -> Results:
    is_packed, bounds = d.op is microsoft.VarlenNGramHashMapping, _requests(d)
    longest, heads = d.attribute("max_ngram_size", (2, 3, 4)), d.attribute("n_head_per_ngram", (1, 2))
    tokens = d.operand(bounds[-1:] if is_packed else d.sizes(2, 1), within=(0, 5)).shape
    past = (len(bounds) - 1 if is_packed else tokens[0], longest - 1)
    d.constant((np.arange(longest) + 1) * (np.iinfo(d.dtype).max // 7), d.dtype)
    d.operand([past[1] * heads], within=(2, 100))
    if is_packed:
        d.constant(bounds, np.int32)
    has_past = d.optional(past, within=(0, 5)) is not None
    d.optional([past[1] * heads], within=(0, 100))
    d.optional((), within=(0, 5))
    has_segments = d.optional(tokens, np.int32, within=(0, 2)) is not None
    d.attribute("pad_id", (0, 7))
    default_or(d, "reset_on_eos", 1, 1)
    if not is_packed:
        return d.build(result=d.between(1, 2))
    d.optional(past, np.int32, within=(0, 2)) if has_past and has_segments else d.skip()
    if not has_segments:
        return d.build(result=d.between(1, 2))
    return d.build(result=4 if _capture(d, past[0]) else 3)
