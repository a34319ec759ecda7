"""Multi-head attention. Heads are held as (batch, heads, sequence, size)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .quantized import matmul_integer_to_float
from .rotary import rotation
from .toolkit import (
    arange,
    cast,
    inverse_root,
    lowest,
    plus,
    reshape,
    size,
    slice_axis,
    split,
    widened,
)

_MASKED = -10000.0
_ROTARY_BASE = 10000.0


def split_heads(x: Value, heads: int) -> Value:
    return onnx.Transpose(reshape(x, 0, 0, heads, -1), perm=[0, 2, 1, 3])


def merge_heads(x: Value) -> Value:
    return reshape(onnx.Transpose(x, perm=[0, 2, 1, 3]), 0, 0, -1)


def scores_of(query: Value, key: Value, scale: float | None) -> Value:
    """A `scale` of 0 or None stands for one over the root of the head size. Scores would overflow 16 bits."""
    query, key = widened(query), widened(key)
    factor = scale or inverse_root(size(query, -1), query.dtype)
    return (query * factor) @ onnx.Transpose(key, perm=[0, 1, 3, 2])


def _unmasked(mask: Value, batch: Value, queries: Value, keys: Value) -> Value:
    """Which keys each query sees, from any of the forms of mask."""
    if mask.rank == 1:
        # Where each row's tokens end and, if there are twice as many numbers, where they start.
        mask = cast(mask, np.int64)
        has_starts = cast(onnx.Equal(size(mask, 0), batch * 2), np.int64)
        starts = slice_axis(onnx.Concat(mask, mask, axis=0), 0, batch, batch * 2) * has_starts
        starts, ends = (reshape(bound, -1, 1, 1, 1) for bound in (starts, slice_axis(mask, 0, 0, batch)))
        return ~(keys < starts) & (keys < ends)
    if mask.rank == 4:  # a square for the longest sequence, in which the queries are the last of the keys
        count = size(keys, 0)
        return slice_axis(slice_axis(mask, 2, count - queries, count), 3, 0, count) > 0
    require(mask.rank in (2, 3), f"a mask of rank {mask.rank} is not supported")
    return onnx.Unsqueeze(mask > 0, [1, 2] if mask.rank == 2 else [1])


def _attend(
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    bias: Value | None,
    past_length: Value | None,
    *,
    scale: float | None,
    mask_filter_value: float | None,
    unidirectional: int,
) -> tuple[Value, Value]:
    """The result, and the scores before softmax."""
    scores, keys = (
        plus(scores_of(query, key, scale), None if bias is None else widened(bias)),
        arange(size(key, 2)),
    )
    if mask is not None and (mask.dims or ())[1:] != (1,):  # one number for each row masks nothing
        filler = max(_MASKED if mask_filter_value is None else mask_filter_value, lowest(scores))
        scores += onnx.Where(
            _unmasked(mask, size(query, 0), size(query, 2), keys), constant(0, scores.dtype), filler
        )
    if unidirectional:
        length = size(query, 2)
        rows = onnx.Unsqueeze(arange(length), [1])
        is_hidden = (keys > plus(rows, past_length)) & (rows < length - 1)  # the last query sees every key
        scores = onnx.Where(is_hidden, lowest(scores), scores)
    output = merge_heads(onnx.Softmax(scores, axis=3) @ widened(value))
    return cast(output, value.dtype), cast(scores, query.dtype)


def _appended(past: Value, new: Value, length: Value | None) -> tuple[Value, Value]:
    """All the keys or values so far, and the next cache. A cache that comes with its `length` keeps its size."""
    if length is None:
        return (whole := onnx.Concat(past, new, axis=2)), whole
    whole = onnx.Concat(slice_axis(past, 2, 0, length), new, axis=2)
    return whole, onnx.Concat(whole, slice_axis(past, 2, length + size(new, 2)), axis=2)


def _length(given: Value | None) -> Value | None:
    return None if given is None else reshape(cast(given, np.int64), 1)


def _rotary(query: Value, start: Value | None, width: int) -> Callable[[Value], Value]:
    """As in GPT-NeoX."""
    width = width or int(size(query, 3).known()[0])
    positions = reshape(cast(plus(arange(size(query, 2)), start), np.float32), 1, -1, 1)
    angles = positions * (_ROTARY_BASE ** -(np.arange(0, width, 2) / width)).astype(np.float32)
    return rotation(cast(onnx.Cos(angles), query.dtype), cast(onnx.Sin(angles), query.dtype), 1, 0)


def _self_attention(
    projected: Value,
    widths: Sequence[int] | None,
    mask: Value | None,
    past: Value | None,
    bias: Value | None,
    length: Value | None,
    *,
    num_heads: int,
    do_rotary: int | None,
    past_present_share_buffer: int | None,
    rotary_embedding_dim: int | None = None,
    **options: float | None,
) -> tuple[Value, Value | None]:
    length = _length(length) if past_present_share_buffer else None
    require(
        length is not None or not past_present_share_buffer,
        "past_present_share_buffer needs past_sequence_length",
    )
    parts = split(projected, widths, 2) if widths else onnx.Split.many(projected, axis=2, num_outputs=3)
    query, key, value = (split_heads(part, num_heads) for part in parts)
    start = None if past is None else size(past, 3) if length is None else length
    if do_rotary:
        query, key = map(_rotary(query, start, rotary_embedding_dim or 0), (query, key))
    present = key, value
    if past is not None:
        caches = (_appended(onnx.Gather(past, np.int64(i)), new, length) for i, new in enumerate(present))
        (key, value), present = zip(*caches)
    output, _ = _attend(query, key, value, mask, bias, start, **options)  # pyright: ignore[reportArgumentType]
    if widths and widths[1] != widths[2]:
        return output, None
    return output, onnx.Concat(*(onnx.Unsqueeze(each, [0]) for each in present), axis=0)


@rule(microsoft.Attention)
def attention(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    past_sequence_length: Value | None = None,
    *,
    qkv_hidden_sizes: tuple[int, ...] | None,
    **options: Any,
) -> tuple[Value, Value | None]:
    projected = plus(x @ weights, bias)
    return _self_attention(
        projected, qkv_hidden_sizes, mask, past, attention_bias, past_sequence_length, **options
    )


@rule(microsoft.QAttention)
def quantized_attention(
    x: Value,
    weights: Value,
    bias: Value,
    x_scale: Value,
    weight_scale: Value,
    mask: Value | None = None,
    x_zero: Value | None = None,
    weight_zero: Value | None = None,
    past: Value | None = None,
    **options: Any,
) -> tuple[Value, Value | None]:
    projected = matmul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(projected, None, mask, past, None, None, **options)


def _unpacked(query: Value, key: Value | None, value: Value | None) -> list[Value]:
    """A packed operand is (batch, sequence, heads, 2 or 3, size)."""

    def parts(packed: Value, count: int) -> list[Value]:
        return [reshape(onnx.Gather(packed, np.int64(index), axis=3), 0, 0, -1) for index in range(count)]

    if key is None and query.rank == 5:
        return parts(query, 3)
    if key is not None and value is None and key.rank == 5:
        return [query, *parts(key, 2)]
    if key is None or value is None:
        raise Declined("it needs a key and a value, or packed operands of rank 5")
    return [query, key, value]


def _of_own_beam(cache: Value, beams: Value, length: Value) -> Value:
    """`beams` says, for each row's first `length` tokens, which beam of its prompt holds them."""
    width, rows = size(beams, 1), reshape(arange(size(cache, 0)), -1, 1, 1, 1)
    sources = reshape(slice_axis(cast(beams, np.int64), 2, 0, size(cache, 2)), size(cache, 0), 1, -1, 1)
    is_past = reshape(arange(size(cache, 2)), -1, 1) < length
    return onnx.GatherElements(
        cache, onnx.Expand(onnx.Where(is_past, rows / width * width + sources, rows), onnx.Shape(cache))
    )


@rule(microsoft.MultiHeadAttention)
def multi_head_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    bias: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    past_sequence_length: Value | None = None,
    cache_indirection: Value | None = None,
    *,
    num_heads: int,
    **options: float | None,
) -> tuple[Value, Value, Value, Value]:
    parts = _unpacked(query, key, value)
    width = size(parts[0], 2)
    bounds = [(0, width), (width, width * 2), (width * 2,)]
    # Keys and values of rank 4 come from an earlier call, which added their bias.
    query, key, value = (
        part
        if part.rank == 4
        else split_heads(part if bias is None else part + slice_axis(bias, 0, *bound), num_heads)
        for part, bound in zip(parts, bounds)
    )
    present, start = (key, value), None
    if past_key is not None and past_value is not None:
        length = _length(past_sequence_length)
        start = size(past_key, 2) if length is None else length
        (key, value), present = zip(_appended(past_key, key, length), _appended(past_value, value, length))
        if cache_indirection is not None:
            key, value = (_of_own_beam(each, cache_indirection, start) for each in (key, value))
    output, scores = _attend(query, key, value, mask, attention_bias, start, **options)  # pyright: ignore[reportArgumentType]
    return output, *present, scores


@rule(microsoft.DecoderMaskedMultiHeadAttention)
def decoder_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    mask: Value | None = None,
    attention_bias: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    length: Value | None = None,
    beam_width: Value | None = None,
    beams: Value | None = None,
    bias: Value | None = None,
    *,
    past_present_share_buffer: int | None,
    output_qk: int | None,
    **options: Any,
) -> tuple[Value, Value, Value, Value]:
    if key is None:
        query, key, value = onnx.Split.many(query, axis=2, num_outputs=3)
    require(past_key is None or past_present_share_buffer, "a past needs past_present_share_buffer = 1")
    operands = query, key, value, bias, mask, attention_bias, past_key, past_value, length, beams
    return multi_head_attention(*operands, unidirectional=0, **options)
