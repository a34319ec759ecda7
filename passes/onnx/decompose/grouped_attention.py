"""GroupQueryAttention, the attention of decoders with a key-value cache."""

from dataclasses import dataclass

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, require
from ....dialects.core.types import DType
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .attention import merge_heads, scores_of, split_heads
from .blocks import unpack_bits
from .rotary import rotation
from .toolkit import arange, cast, larger, lowest, reshape, shape_of, size, slice_axis, split, widened


@dataclass(frozen=True)
class _Cache:
    """Where tokens lie. Each row of the batch has its own counts, as a column of shape (batch, 1)."""

    first: Value | None
    """The position in row 0 of the past buffer, once a sliding window has dropped earlier ones."""
    before: Value
    """The number of tokens before this step."""
    appended: Value

    def read(self, past: Value | None, new: Value, positions: Value) -> Value:
        """The keys or values at `positions`, and zeros where there are none."""
        rows = onnx.Pad(new, [0, 0, 0, 0, 0, 0, 1, 0])
        old = shape_of(0) if past is None else size(past, 2)
        rows = rows if past is None else onnx.Concat(past, rows, axis=2)
        nothing, step = old + size(new, 2), positions - self.before
        in_past = positions if self.first is None else larger(positions - self.first, 0)
        index = onnx.Where(step < 0, in_past, onnx.Where(step < self.appended, old + step, nothing))
        batch, heads = size(new, 0), size(new, 1)
        starts = reshape(arange(batch * heads), batch, heads, 1) * (nothing + 1)
        return onnx.Gather(reshape(rows, -1, size(new, 3)), starts + onnx.Unsqueeze(index, [1]))


@dataclass(frozen=True)
class _Codec:
    """How the cache holds a number: as it is, as a signed byte, or as four bits with 8 added."""

    scale: Value | None
    bits: int

    @classmethod
    def of(cls, kind: str, scale: Value | None, bits: int, heads: int) -> "_Codec":
        require((kind == "NONE") == (scale is None), "a quantized cache needs both a quant_type and a scale")
        require(scale is None or bits in (4, 8), f"kv_cache_bit_width = {bits} is not supported")
        return cls(
            None if scale is None else reshape(scale, heads if kind == "PER_CHANNEL" else 1, 1, -1), bits
        )

    def encode(self, x: Value) -> Value:
        if self.scale is None:
            return x
        bound = float(1 << self.bits - 1)
        codes = onnx.Clip(onnx.Round(widened(x) / self.scale), -bound, bound - 1)
        if self.bits == 8:
            return cast(codes, np.int8)
        low, high = (slice_axis(codes + bound, 3, start, step=2) for start in (0, 1))
        return cast(low + high * 16.0, np.uint8)

    def decode(self, stored: Value, dtype: DType) -> Value:
        if self.scale is None:
            return stored
        require(stored.kind in "iu", "a cache of 8-bit floats is not supported")
        codes = cast(unpack_bits(stored, self.bits), np.float32)
        return cast((codes if self.bits == 8 else codes - 8.0) * self.scale, dtype)


def _evicted(tokens: Value, capacity: Value, window: int) -> Value:
    """A full windowed cache drops all that the window no longer needs, at once."""
    group = capacity - (window - 1)
    return (larger(tokens - capacity, 0) + group - 1) / group * group


def _softmax(scores: Value, sink: Value | None) -> Value:
    """A sink is one more score for each head, which has no value."""
    if sink is None:
        return onnx.Softmax(scores, axis=3)
    column = onnx.Expand(
        reshape(widened(sink), -1, 1, 1), shape_of(size(scores, 0), size(scores, 1), size(scores, 2), 1)
    )
    return slice_axis(onnx.Softmax(onnx.Concat(scores, column, axis=3), axis=3), 3, 0, -1)


@rule(microsoft.GroupQueryAttention)
def group_query_attention(
    query: Value,
    key: Value | None = None,
    value: Value | None = None,
    past_key: Value | None = None,
    past_value: Value | None = None,
    last_positions: Value | None = None,
    total_length: Value | None = None,
    cos: Value | None = None,
    sin: Value | None = None,
    position_ids: Value | None = None,
    bias: Value | None = None,
    sink: Value | None = None,
    k_scale: Value | None = None,
    v_scale: Value | None = None,
    q_norm: Value | None = None,
    k_norm: Value | None = None,
    query_lengths: Value | None = None,
    *,
    num_heads: int,
    kv_num_heads: int,
    scale: float | None,
    softcap: float | None,
    causal: int,
    local_window_size: int,
    sliding_window_cache: int,
    smooth_softmax: int,
    qk_output: int,
    qk_norm_epsilon: float,
    q_norm_epsilon: float | None,
    k_norm_epsilon: float | None,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    k_quant_type: str,
    v_quant_type: str,
    kv_cache_bit_width: int = 0,
) -> tuple[Value, Value, Value, Value | None]:
    assert last_positions is not None and total_length is not None
    require(query.dims is None or query.dims[0] != 0, "an empty batch is not supported")
    is_borrowed = key is not None and key.dims is not None and key.dims[1] == 0  # from another layer's cache
    if key is None or value is None:
        heads = [num_heads, kv_num_heads, kv_num_heads]
        query, key, value = split(split_heads(query, sum(heads)), heads, 1)
    elif is_borrowed:
        require(not sliding_window_cache, "a key of length 0 with sliding_window_cache = 1 is not supported")
        query, key, value = split_heads(query, num_heads), None, None
    else:
        query, key, value = (
            split_heads(query, num_heads),
            *(split_heads(x, kv_num_heads) for x in (key, value)),
        )
    if q_norm is not None:
        query = onnx.RMSNormalization(query, q_norm, epsilon=q_norm_epsilon or qk_norm_epsilon)
    if k_norm is not None and key is not None:
        key = onnx.RMSNormalization(key, k_norm, epsilon=k_norm_epsilon or qk_norm_epsilon)

    length, total = size(query, 2), reshape(cast(total_length, np.int64), 1)
    after, is_prompt = reshape(cast(last_positions, np.int64), -1, 1) + 1, onnx.Equal(length, total)
    appended = length if query_lengths is None else reshape(cast(query_lengths, np.int64), -1, 1)
    before = larger(after - appended, 0)  # a padded prompt has fewer tokens than rows
    positions = before + arange(length)
    if do_rotary:
        assert cos is not None and sin is not None
        turns = positions
        if position_ids is not None:
            first = slice_axis(reshape(position_ids, -1), 0, 0, 1) + arange(length)
            turns = position_ids if query_lengths is not None else onnx.Where(is_prompt, first, position_ids)
        rotate = rotation(onnx.Gather(cos, turns), onnx.Gather(sin, turns), 1, rotary_interleaved)
        query, key = rotate(query), None if key is None else rotate(key)

    capacity = total if past_key is None else size(past_key, 2)
    window = local_window_size
    cache = _Cache(_evicted(before, capacity, window) if sliding_window_cache else None, before, appended)
    columns = arange(total if sliding_window_cache else larger(total, capacity))

    def update(past: Value | None, new: Value | None, codec: _Codec) -> tuple[Value, Value]:
        """What attention reads, and the present cache."""
        if new is None:
            if past is None:
                raise Declined("a key of length 0 needs past_key and past_value")
            return codec.decode(past, query.dtype), past
        new = codec.encode(new)
        require(past is None or past.dtype == new.dtype, f"the cache must be of {new.dtype}")
        read = cache.read(past, new, columns)
        resident = _evicted(after, capacity, window) + arange(capacity) if sliding_window_cache else None
        return codec.decode(read, query.dtype), read if resident is None else cache.read(past, new, resident)

    (keys, values), present = zip(
        update(past_key, key, _Codec.of(k_quant_type, k_scale, kv_cache_bit_width, kv_num_heads)),
        update(past_value, value, _Codec.of(v_quant_type, v_scale, kv_cache_bit_width, kv_num_heads)),
    )

    # The heads that share a key become one longer sequence of queries, so the cache is never repeated.
    by_head = shape_of(0, num_heads, length, -1)
    raw = onnx.Reshape(scores_of(reshape(query, 0, kv_num_heads, -1, size(query, 3)), keys, scale), by_head)
    scores = onnx.Tanh(raw / softcap) * softcap if softcap else raw
    if bias is not None:
        scores += onnx.Pad(widened(bias), shape_of(0, 0, 0, 0, 0, 0, 0, size(keys, 2) - size(bias, 3)))
    rows, ends = onnx.Unsqueeze(positions, [1, 3]), onnx.Unsqueeze(after, [1, 3])
    seen = columns < ends
    if causal:
        seen &= ~(columns > rows)
    if window >= 0:
        seen &= columns > onnx.Where(rows < ends, rows, ends - 1) - window
    if sink is None and smooth_softmax == 1:
        sink = constant(0, scores.dtype)
    weights = _softmax(onnx.Where(seen, scores, lowest(scores)), sink)
    output = onnx.Reshape(reshape(weights, 0, kv_num_heads, -1, size(keys, 2)) @ widened(values), by_head)
    shown = {1: onnx.Where(seen, scores, 0.0), 2: weights}.get(qk_output)
    shown = None if shown is None else cast(slice_axis(shown, 3, 0, total), query.dtype)
    return cast(merge_heads(output), query.dtype), *present, shown
