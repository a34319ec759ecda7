"""Embedding tables, with what is fused into their look-up."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import arange, cast, larger, size, slice_axis, zeros


def _lengths(ids: Value, mask: Value | None) -> Value:
    """The number of tokens in each row of a mask that is padded on the right."""
    if mask is None:
        return zeros(np.int32, size(ids, 0))
    return onnx.ReduceSum(cast(onnx.Equal(mask, 1), np.int32), [1], keepdims=0)


@rule(microsoft.EmbedLayerNormalization)
def embed_layer_normalization(
    ids: Value,
    segment_ids: Value | None = None,
    *tables: Value | None,
    epsilon: float,
    mask_index_type: int | None,
) -> tuple[Value, Value, Value]:
    words, positions, segments, gamma, beta, mask, position_ids = (*tables, None, None)[:7]
    position_ids = arange(size(ids, 1)) if position_ids is None else position_ids
    total = onnx.Gather(words, ids) + onnx.Gather(positions, position_ids)
    if segment_ids is not None:
        total += onnx.Gather(segments, segment_ids)
    return onnx.LayerNormalization(total, gamma, beta, epsilon=epsilon), _lengths(ids, mask), total


@rule(microsoft.QEmbedLayerNormalization)
def quantized_embed_layer_normalization(
    ids: Value, segment_ids: Value | None = None, *rest: Value | None, epsilon: float
) -> tuple[Value, Value]:
    (words, positions, segments, gamma, beta, mask), scales, zero_points = rest[:6], rest[6:11], rest[11:]

    def real(index: int, codes: Value | None) -> Value:
        return onnx.DequantizeLinear(codes, scales[index], zero_points[index])

    total = real(0, onnx.Gather(words, ids)) + real(1, onnx.Gather(positions, arange(size(ids, 1))))
    if segment_ids is not None:
        total += real(2, onnx.Gather(segments, segment_ids))
    return onnx.LayerNormalization(total, real(3, gamma), real(4, beta), epsilon=epsilon), _lengths(ids, mask)


@rule(microsoft.WordConvEmbedding)
def word_conv_embedding(
    words: Value,
    weights: Value,
    bias: Value,
    characters: Value,
    *,
    char_embedding_size: int | None,
    conv_window_size: int | None,
    embedding_size: int | None,
) -> Value:
    """Each word is a row of characters, padded with zeros. The attributes repeat the weights' shape."""
    is_letter = words > 0
    lengths = onnx.ReduceSum(cast(is_letter, np.int64), [1])
    windows = onnx.Conv(onnx.Unsqueeze(onnx.Gather(characters, words), [1]), weights, bias)
    features = onnx.Tanh(onnx.Squeeze(windows, [3]))
    is_outside = arange(size(features, 2)) > larger(lengths - size(weights, 2), 0)
    best = onnx.ReduceMax(onnx.Where(onnx.Unsqueeze(is_outside, [1]), -1.0, features), [2], keepdims=0)
    return onnx.Where(slice_axis(is_letter, 1, 0, 1), best, 0.0)
