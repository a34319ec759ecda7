"""Layers that carry a state of fixed size from token to token: linear attention, and its convolution."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import (
    arange,
    cast,
    inverse_root,
    larger,
    product,
    refuse_operands,
    reshape,
    reshape_last,
    reshape_like,
    scan,
    silu,
    size,
    slice_axis,
    to_channels_first,
    to_channels_last,
    widened,
    zeros,
)

_UPDATE_RULES = ("linear", "gated", "delta", "gated_delta")


@rule(microsoft.CausalConvWithState)
def causal_conv_with_state(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    past: Value | None = None,
    *,
    activation: str,
    dilation: int,
    channels_last: int,
) -> tuple[Value, Value]:
    require(activation in ("none", "silu", "swish"), f"activation = {activation!r} is not supported")
    require(weights.rank == 3, "its weights must have rank 3")
    channels, _, taps = weights.shape
    axis, history = 1 if channels_last else 2, (taps - 1) * dilation
    before = [history * (index == axis) for index in range(2 * x.rank)]
    whole = onnx.Pad(x, before) if past is None else onnx.Concat(past, x, axis=axis)
    signal = to_channels_first(reshape(whole, 0, 0, channels)) if channels_last else whole
    y = onnx.Conv(signal, weights, bias, group=channels, dilations=[dilation])
    y = reshape_like(to_channels_last(y), x) if channels_last else y
    present = slice_axis(whole, axis, -history) if history else slice_axis(whole, axis, 0, 0)
    return y if activation == "none" else silu(y), present


@rule(microsoft.LinearAttentionGate)
def linear_attention_gate(
    a: Value, bias: Value, scale: Value, b: Value | None = None
) -> tuple[Value, Value | None]:
    decay = cast(scale * onnx.Softplus(widened(a) + bias), a.dtype)
    return decay, None if b is None else cast(onnx.Sigmoid(widened(b)), b.dtype)


def _step(
    state: Value,
    query: Value,
    key: Value,
    value: Value,
    decay: Value | None = None,
    beta: Value | None = None,
) -> tuple[Value, Value]:
    if decay is not None:
        state *= onnx.Unsqueeze(decay, [3])
    update = onnx.Unsqueeze(value, [2])
    if beta is not None:
        update = (update - onnx.Unsqueeze(key, [2]) @ state) * onnx.Unsqueeze(beta, [3])
    state += onnx.Unsqueeze(key, [3]) * update
    return state, query @ state


def _for_each_head(x: Value, heads: Value) -> Value:
    """Repeats the heads of `x`, on axis 2, up to this many."""
    own = size(x, 2)
    if own.constant is not None and own.constant == heads.constant:
        return x
    return onnx.Gather(x, arange(heads) * own / heads, axis=2)


def _attend(
    query: Value,
    key: Value,
    value: Value,
    state: Value | None,
    decay: Value | None,
    beta: Value | None,
    scale: float,
) -> tuple[Value, Value]:
    """Operands are (batch, tokens, heads, size), and the state is (batch, heads, key size, value size).

    A head's queries are an axis of their own, before the last.
    """
    heads = size(value, 2)
    if state is None:
        state = zeros(value.dtype, size(value, 0), heads, size(key, 3), size(value, 3))
    sequences = {
        "query": _for_each_head(query, heads) * (scale or inverse_root(size(key, 3), key.dtype)),
        "key": _for_each_head(key, heads),
        "value": value,
        "decay": None if decay is None else onnx.Exp(decay),
        "beta": beta,
    }
    state, output = scan(_step, [state], sequences, axis=1)
    return output, state


def _gates(update_rule: str, decay: Value | None, beta: Value | None) -> tuple[Value | None, Value | None]:
    """Those that the rule uses."""
    require(update_rule in _UPDATE_RULES, f"update_rule = {update_rule!r} is not supported")
    used = {"decay": (decay, "gated" in update_rule), "beta": (beta, "delta" in update_rule)}
    for name, (gate, is_used) in used.items():
        require(gate is not None or not is_used, f"update_rule = {update_rule!r} needs {name}")
    decay, beta = (widened(gate) if gate is not None and is_used else None for gate, is_used in used.values())
    return decay, beta


@rule(microsoft.LinearAttention)
def linear_attention(
    query: Value,
    key: Value,
    value: Value,
    past: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    *,
    q_num_heads: int,
    kv_num_heads: int,
    update_rule: str,
    scale: float,
    chunk_size: int,
) -> tuple[Value, Value]:
    decay, beta = _gates(update_rule, decay, beta)
    groups = min(q_num_heads, kv_num_heads)
    queries = reshape_last(widened(query), groups, q_num_heads // groups, -1)
    output, state = _attend(
        queries,
        reshape_last(widened(key), -1, size(queries, 4)),
        reshape_last(widened(value), kv_num_heads, -1),
        None if past is None else widened(past),
        None if decay is None else reshape_last(decay, kv_num_heads, -1),
        None if beta is None else onnx.Unsqueeze(beta, [3]),
        scale,
    )
    return cast(reshape(output, 0, 0, -1), query.dtype), cast(state, (query if past is None else past).dtype)


def _log_decay(
    decay: Value, a_log: Value | None, bias: Value | None, activation: str, lower_bound: float
) -> Value:
    if activation == "none":
        return decay
    require(
        activation in ("softplus", "qwen", "sigmoid", "kda"),
        f"gate_activation = {activation!r} is not supported",
    )
    if a_log is None or bias is None:
        raise Declined(f"gate_activation = {activation!r} needs a_log and dt_bias")
    rate, raw = onnx.Exp(reshape(a_log, -1, 1)), decay + reshape(bias, size(a_log, 0), -1)
    return (
        -rate * onnx.Softplus(raw)
        if activation in ("softplus", "qwen")
        else onnx.Sigmoid(rate * raw) * lower_bound
    )


def _unpacked(packed: Value, state: Value | None) -> list[Value]:
    if state is None:
        raise Declined("a packed query needs initial_state")
    heads, value_size, key_size = (size(state, axis) for axis in (1, 2, 3))
    start, axis = -product(heads, value_size), packed.rank - 1
    both = onnx.Split.many(slice_axis(packed, axis, 0, start), axis=axis, num_outputs=2)
    return [
        *(reshape_last(x, -1, key_size) for x in both),
        reshape_last(slice_axis(packed, axis, start), heads, value_size),
    ]


class _Requests:
    """Token-major tensors as (request, token, ...). Shorter requests get zeros, which leave a state alone."""

    def __init__(self, bounds: Value, total: Value) -> None:
        bounds, tokens = onnx.Unsqueeze(cast(bounds, np.int64), [1]), arange(total)
        starts, ends = slice_axis(bounds, 0, 0, -1), slice_axis(bounds, 0, 1)
        longest = larger(onnx.ReduceMax(cast(ends - starts, np.float32), [0], keepdims=0), 1)
        longest = cast(longest, np.int64)
        places = starts + arange(longest)
        self._padded = onnx.Where(places < ends, places, total)
        owners = onnx.ReduceSum(cast(~(tokens < ends), np.int64), [0], keepdims=0)
        self._packed = owners * longest + tokens - onnx.Gather(reshape(bounds, -1), owners)

    def pad(self, x: Value) -> Value:
        return onnx.Gather(onnx.Pad(x, [0, 0, 0, 1, 0, 0]), self._padded)

    def pack(self, x: Value) -> Value:
        return onnx.Gather(onnx.Flatten(x, axis=2), self._packed)


@rule(microsoft.GatedDeltaNet)
def gated_delta_net(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bounds: Value | None = None,
    decay: Value | None = None,
    beta: Value | None = None,
    state: Value | None = None,
    a_log: Value | None = None,
    dt_bias: Value | None = None,
    capture_count: Value | None = None,
    state_update_active: Value | None = None,
    *,
    update_rule: str,
    gate_activation: str,
    gate_lower_bound: float,
    beta_activation: str,
    qk_l2_norm: int,
    scale: float,
    chunk_size: int,
) -> tuple[Value, Value]:
    refuse_operands(capture_count=capture_count)
    require(beta_activation in ("none", "sigmoid"), f"beta_activation = {beta_activation!r} is not supported")
    dtype, given = (
        query.dtype,
        _unpacked(query, state) if key is None or value is None else (query, key, value),
    )
    query, key, value = map(widened, given)
    if qk_l2_norm:
        epsilon = 1e-6 if gate_activation in ("sigmoid", "kda") else 1e-12
        query, key = (x / onnx.Sqrt(onnx.ReduceSumSquare(x, [x.rank - 1]) + epsilon) for x in (query, key))
    decay, beta = _gates(update_rule, decay, beta)
    if decay is not None:
        decay = decay if decay.rank == value.rank else onnx.Unsqueeze(decay, [decay.rank])
        decay = _log_decay(decay, a_log, dt_bias, gate_activation, gate_lower_bound)
    if beta is not None:
        beta = onnx.Unsqueeze(onnx.Sigmoid(beta) if beta_activation == "sigmoid" else beta, [beta.rank])
    requests = None if bounds is None else _Requests(bounds, size(value, 0))

    def batched(x: Value) -> Value:
        if requests is not None:
            return requests.pad(x)
        if x.rank == 4:
            return x
        if state is None:
            raise Declined("token-major operands need cu_seqlens or initial_state")
        return reshape(x, size(state, 0), -1, size(x, 1), size(x, 2))

    output, last = _attend(
        onnx.Unsqueeze(batched(query), [3]),
        batched(key),
        batched(value),
        None if state is None else onnx.Transpose(state, perm=[0, 1, 3, 2]),
        None if decay is None else batched(decay),
        None if beta is None else batched(beta),
        scale,
    )
    output = output if requests is None else requests.pack(output)
    return cast(reshape_like(output, value), dtype), onnx.Transpose(last, perm=[0, 1, 3, 2])
