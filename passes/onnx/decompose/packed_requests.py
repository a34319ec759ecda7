"""Ops that look a few tokens back, in requests of different lengths that lie end to end."""

from functools import reduce

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .toolkit import arange, cast, plus, refuse_operands, reshape, shape_of, silu, size, slice_axis, widened


class _Requests:
    """Each has a past of `history` tokens, which come before its own."""

    def __init__(self, bounds: Value, total: Value, history: int) -> None:
        bounds, tokens = reshape(cast(bounds, np.int64), -1, 1), arange(total)
        self.starts, ends = slice_axis(bounds, 0, 0, -1), slice_axis(bounds, 0, 1)
        self.lengths, self.count, self._history = ends - self.starts, size(ends, 0), history
        self._past_ends = reshape(arange(self.count) + 1, -1, 1) * history + total
        self._owners = onnx.ReduceSum(cast(~(tokens < ends), np.int64), [0], keepdims=0)
        self._places = onnx.Unsqueeze(tokens, [1]) - onnx.Gather(self.starts, self._owners)

    def table(self, x: Value, past: Value) -> Value:
        """All the tokens, and then those of `past`, which has an axis for the requests."""
        return (
            onnx.Concat(x, reshape(past, -1, *(size(x, axis) for axis in range(1, x.rank))), axis=0)
            if self._history
            else x
        )

    def at(self, table: Value, places: Value) -> Value:
        """For each request, its tokens at these places. Those below 0 are in its past."""
        return onnx.Gather(table, places + onnx.Where(places < 0, self._past_ends, self.starts))

    def last(self, table: Value) -> Value:
        """Each request's next past."""
        return self.at(table, self.lengths + np.arange(-self._history, 0))

    def before_each(self, table: Value, distances: list[int]) -> Value:
        """For each token, those that came so much earlier."""
        places = self._places - distances
        past_ends, starts = (onnx.Gather(each, self._owners) for each in (self._past_ends, self.starts))
        return onnx.Gather(table, places + onnx.Where(places < 0, past_ends, starts))

    def captured(self, counts: Value | None, capacity: int) -> tuple[Value, Value]:
        """Which of a request's first places are wanted, and those places, with 0 for the others."""
        require((counts is None) == (capacity == 0), "capture_count goes with a state_update_capacity")
        slots = constant(np.arange(capacity))
        is_wanted = slots < self.lengths
        if counts is not None:
            is_wanted &= slots < reshape(cast(counts, np.int64), -1, 1)
        return onnx.Unsqueeze(is_wanted, [2]), onnx.Where(is_wanted, slots, 0)


@rule(microsoft.VarlenCausalConvWithState)
def packed_causal_conv(
    x: Value,
    weights: Value,
    bounds: Value,
    bias: Value | None = None,
    past: Value | None = None,
    capture_count: Value | None = None,
    kernel_delta: Value | None = None,
    previous_mask: Value | None = None,
    *,
    activation: str,
    dilation: int,
    state_update_capacity: int,
) -> tuple[Value, Value, Value]:
    assert past is not None
    refuse_operands(kernel_delta=kernel_delta, previous_mask=previous_mask)
    require(activation in ("none", "silu", "swish"), f"activation = {activation!r} is not supported")
    history = (weights.shape[2] - 1) * dilation
    requests = _Requests(bounds, size(x, 0), history)
    table = requests.table(x, onnx.Transpose(past, perm=[0, 2, 1]))
    taps = widened(requests.before_each(table, [*range(history, -1, -dilation)]))
    y = onnx.ReduceSum(taps * onnx.Transpose(widened(weights), perm=[1, 2, 0]), [1], keepdims=0)
    y = plus(y, None if bias is None else widened(bias))
    is_wanted, places = requests.captured(capture_count, state_update_capacity)
    return (
        cast(y if activation == "none" else silu(y), x.dtype),
        onnx.Transpose(requests.last(table), perm=[0, 2, 1]),
        onnx.Where(is_wanted, requests.at(table, places), 0.0),
    )


@rule(microsoft.VarlenNGramHashMapping)
def packed_ngram_hashes(
    ids: Value,
    multipliers: Value,
    vocabularies: Value,
    bounds: Value,
    past: Value | None = None,
    offsets: Value | None = None,
    end: Value | None = None,
    segments: Value | None = None,
    past_segments: Value | None = None,
    capture_count: Value | None = None,
    *,
    max_ngram_size: int,
    n_head_per_ngram: int,
    pad_id: int,
    reset_on_eos: int,
    state_update_capacity: int = 0,
) -> tuple[Value, Value, Value | None, Value]:
    """A token's history stops at the end of a text, or of a segment."""
    if (history := max_ngram_size - 1) < 1:
        raise Declined("max_ngram_size must be at least 2")
    requests, filler = (
        _Requests(bounds, size(ids, 0), history),
        constant(pad_id, ids.dtype) if end is None else end,
    )
    past_shape = shape_of(requests.count, history)
    table = requests.table(ids, onnx.Expand(filler, past_shape) if past is None else past)
    if segments is not None:
        first = onnx.Expand(onnx.Gather(segments, requests.starts), past_shape)
        segments = requests.table(segments, first if past_segments is None else past_segments)
    mix, stops, mixes = reshape(ids, -1, 1) * onnx.Gather(multipliers, [0]), list[Value](), list[Value]()
    for distance in range(1, max_ngram_size):
        earlier = requests.before_each(table, [distance])
        if reset_on_eos and end is not None:
            stops.append(onnx.Equal(earlier, end))
        if segments is not None:
            stops.append(~onnx.Equal(*(requests.before_each(segments, [n]) for n in (0, distance))))
        if stops:
            stops = [reduce(onnx.Or, stops)]
            earlier = onnx.Where(stops[0], filler, earlier)
        mixes += [
            mix := onnx.BitwiseXor(mix, earlier * onnx.Gather(multipliers, [distance]))
        ] * n_head_per_ngram
    is_wanted, places = requests.captured(capture_count, state_update_capacity)
    states = onnx.Concat(
        *(onnx.Unsqueeze(requests.at(table, places - n), [2]) for n in range(history)[::-1]), axis=2
    )
    return (
        plus(onnx.Mod(onnx.Concat(*mixes, axis=1), vocabularies), offsets),
        requests.last(table),
        None if segments is None else requests.last(segments),
        onnx.Where(is_wanted, states, pad_id),
    )


@rule(microsoft.NGramHashMapping)
def ngram_hashes(
    ids: Value,
    multipliers: Value,
    vocabularies: Value,
    past: Value | None = None,
    offsets: Value | None = None,
    end: Value | None = None,
    segments: Value | None = None,
    **attributes: int,
) -> tuple[Value, Value]:
    batch, length = size(ids, 0), size(ids, 1)
    bounds, segments = arange(batch + 1) * length, None if segments is None else reshape(segments, -1)
    hashes, present, *_ = packed_ngram_hashes(
        reshape(ids, -1), multipliers, vocabularies, bounds, past, offsets, end, segments, **attributes
    )
    return reshape(hashes, batch, length, size(vocabularies, 0)), present
