"""Gates, and the parallel residual streams of hyper-connections. Streams are held as (..., count, width)."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .normalization import normalized
from .toolkit import (
    cast,
    inverse_root,
    reshape,
    reshape_last,
    reshape_like,
    size,
    times,
    widened,
)


@rule(microsoft.GatedAdd)
def gated_add(x: Value, y: Value, gate: Value, gate_weight: Value | None = None) -> Value:
    if gate_weight is not None:
        gate = cast(onnx.Sigmoid(widened(cast(widened(gate) @ widened(gate_weight), x.dtype))), x.dtype)
    return x + y * gate


def _streams(x: Value, count: int) -> Value:
    return reshape_last(widened(x), count, -1) if count else widened(x)


def _gates(mix: Value, streams: Value) -> Value:
    """One gate for each stream, or for each of their features."""
    require(mix.rank >= streams.rank - 1, "gates that the tokens share are not supported")
    return reshape(widened(mix), *[0] * (streams.rank - 2), size(streams, -2), -1)


@rule(microsoft.BranchwiseRMSNorm)
def branchwise_rms_norm(x: Value, scale: Value | None = None, *, num_branches: int, epsilon: float) -> Value:
    y = normalized(_streams(x, num_branches), epsilon)
    if scale is not None:
        y *= reshape(widened(scale), -1, size(y, -1))
    return cast(reshape_like(y, x), x.dtype)


@rule(microsoft.HyperConnectionPreMix)
def pre_mix(x: Value, mix: Value, *, num_branches: int, reduction_scale: float) -> Value:
    streams = _streams(x, num_branches)
    total = onnx.ReduceSum(streams * _gates(mix, streams), [streams.rank - 2], keepdims=0)
    return cast(times(total, reduction_scale), x.dtype)


@rule(microsoft.HyperConnectionPostMix)
def post_mix(
    x: Value, output: Value, mix: Value, stream_mix: Value | None = None, *, num_branches: int
) -> Value:
    streams = _streams(x, num_branches)
    injected = _gates(mix, streams) * onnx.Unsqueeze(widened(output), [output.rank - 1])
    if stream_mix is not None:
        rank = stream_mix.rank
        streams = onnx.Transpose(widened(stream_mix), perm=[*range(rank - 2), rank - 1, rank - 2]) @ streams
    return cast(reshape_like(streams + injected, x), x.dtype)


@rule(microsoft.EngramGate)
def engram_gate(
    key: Value,
    query: Value,
    value: Value,
    key_scale: Value,
    query_scale: Value,
    output_scale: Value | None = None,
    *,
    epsilon: float,
) -> tuple[Value, Value | None]:
    def norm(x: Value, scale: Value) -> Value:
        return normalized(widened(x), epsilon) * widened(scale)

    dot = onnx.ReduceSum(norm(key, key_scale) * norm(query, query_scale), [3])
    dot *= inverse_root(size(key, 3), np.float32)
    gate = onnx.Sigmoid(onnx.Sign(dot) * onnx.Sqrt(onnx.Max(onnx.Abs(dot), 1e-6)))
    gated = gate * onnx.Unsqueeze(widened(value), [2])
    return cast(gated, key.dtype), None if output_scale is None else cast(
        norm(gated, output_scale), key.dtype
    )
