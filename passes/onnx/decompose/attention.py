"""Multi-head attention. Heads are held as (batch, heads, sequence, size)."""

from collections.abc import Sequence

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .quantized import matmul_integer_to_float
from .toolkit import (
    arange,
    cast,
    inverse_root,
    lowest,
    plus,
    refuse_operands,
    reshape,
    size,
    slice_axis,
    split,
    widened,
)

_MASKED = -10000.0


def split_heads(x: Value, heads: int) -> Value:
    return onnx.Transpose(reshape(x, 0, 0, heads, -1), perm=[0, 2, 1, 3])


def merge_heads(x: Value) -> Value:
    return reshape(onnx.Transpose(x, perm=[0, 2, 1, 3]), 0, 0, -1)


def scores_of(query: Value, key: Value, scale: float | None) -> Value:
    """A `scale` of 0 or None stands for one over the root of the head size. Scores would overflow 16 bits."""
    query, key = widened(query), widened(key)
    factor = scale or inverse_root(size(query, -1), query.dtype)
    return (query * factor) @ onnx.Transpose(key, perm=[0, 1, 3, 2])


def _unmasked(mask: Value, batch: Value, keys: Value) -> Value:
    """Which keys each query sees, from any of the forms of mask."""
    if mask.rank == 1:
        # Where each row's tokens end and, if there are twice as many numbers, where they start.
        mask = cast(mask, np.int64)
        has_starts = cast(onnx.Equal(size(mask, 0), batch * 2), np.int64)
        starts = slice_axis(onnx.Concat(mask, mask, axis=0), 0, batch, batch * 2) * has_starts
        starts, ends = (reshape(bound, -1, 1, 1, 1) for bound in (starts, slice_axis(mask, 0, 0, batch)))
        return ~(keys < starts) & (keys < ends)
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
        scores += onnx.Where(_unmasked(mask, size(query, 0), keys), constant(0, scores.dtype), filler)
    if unidirectional:
        length = size(query, 2)
        rows = onnx.Unsqueeze(arange(length), [1])
        is_hidden = (keys > plus(rows, past_length)) & (rows < length - 1)  # the last query sees every key
        scores = onnx.Where(is_hidden, lowest(scores), scores)
    output = merge_heads(onnx.Softmax(scores, axis=3) @ widened(value))
    return cast(output, value.dtype), cast(scores, query.dtype)


def _self_attention(
    projected: Value,
    widths: Sequence[int] | None,
    heads: int,
    mask: Value | None,
    past: Value | None,
    bias: Value | None,
    **options: float | None,
) -> tuple[Value, Value | None]:
    parts = split(projected, widths, 2) if widths else onnx.Split.many(projected, axis=2, num_outputs=3)
    query, key, value = (split_heads(part, heads) for part in parts)
    if past is not None:
        key, value = (
            onnx.Concat(onnx.Gather(past, np.int64(i)), new, axis=2) for i, new in enumerate((key, value))
        )
    output, _ = _attend(query, key, value, mask, bias, None if past is None else size(past, 3), **options)  # pyright: ignore[reportArgumentType]
    if widths and widths[1] != widths[2]:
        return output, None
    return output, onnx.Concat(onnx.Unsqueeze(key, [0]), onnx.Unsqueeze(value, [0]), axis=0)


def _refuse_gpu_forms(do_rotary: int, past_present_share_buffer: int) -> None:
    require(not do_rotary, "do_rotary = 1 is not supported")
    require(not past_present_share_buffer, "past_present_share_buffer = 1 is not supported")


@rule(microsoft.Attention)
def attention(
    x: Value,
    weights: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    past: Value | None = None,
    attention_bias: Value | None = None,
    *,
    num_heads: int,
    qkv_hidden_sizes: tuple[int, ...] | None,
    do_rotary: int = 0,
    rotary_embedding_dim: int = 0,
    past_present_share_buffer: int = 0,
    **options: float | None,
) -> tuple[Value, Value | None]:
    _refuse_gpu_forms(do_rotary, past_present_share_buffer)
    return _self_attention(
        plus(x @ weights, bias), qkv_hidden_sizes, num_heads, mask, past, attention_bias, **options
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
    *,
    num_heads: int,
    do_rotary: int = 0,
    past_present_share_buffer: int = 0,
    **options: float | None,
) -> tuple[Value, Value | None]:
    _refuse_gpu_forms(do_rotary, past_present_share_buffer)
    projected = matmul_integer_to_float(x, weights, x_scale, weight_scale, x_zero, weight_zero, bias)
    return _self_attention(projected, None, num_heads, mask, past, None, **options)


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
    refuse_operands(past_sequence_length=past_sequence_length, cache_indirection=cache_indirection)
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
    if past_key is not None:
        key, value = onnx.Concat(past_key, key, axis=2), onnx.Concat(past_value, value, axis=2)
    past_length = None if past_key is None else size(past_key, 2)
    output, scores = _attend(query, key, value, mask, attention_bias, past_length, **options)  # pyright: ignore[reportArgumentType]
    return output, key, value, scores
