"""The look-ups of words, positions and segments, with the normalization of their sum, as onnxruntime's op."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.dim import are_same, is_same, minimum
from ....dialects.core.errors import require
from ....dialects.core.ops import operands_of
from ....dialects.core.types import Array, tensor
from ....dialects.onnx import microsoft
from ....dialects.onnx.entries import known_entries
from ...engine.recording import either
from ...engine.rules import rule


def _counts_up(x: Value) -> bool:
    """Whether it is one row of 0, 1, 2 and so on."""
    if not x.rank or not are_same(x.sizes[:-1], [1] * (x.rank - 1)):
        return False
    if x.constant is not None:
        return np.array_equal(x.constant.ravel(), np.arange(x.constant.size))
    operands: list[Any] = [] if x.op is None else [*operands_of(x.op), None, None]
    match getattr(x.op, "definition", None):
        case onnx.Range:
            return _holds(operands[0], 0) and _holds(operands[2], 1)
        case onnx.Unsqueeze:
            return _counts_up(operands[0])
        case onnx.Slice:
            return (
                _holds(operands[1], 0)
                and (operands[4] is None or _holds(operands[4], 1))
                and _counts_up(operands[0])
            )
        case _:
            return False


def _holds(x: Value, number: int) -> bool:
    return (entries := known_entries(x)) is not None and are_same(entries, [number] * len(entries))


def _rows(table: Array, ids: Value) -> Value:
    """The op takes 32 bits, and does not count from the end as Gather does."""
    return onnx.Gather(np.arange(len(table), dtype=np.int32), ids)


def _pattern(keeps_sum: bool) -> Any:
    def pattern(
        words: Any, ids: Any, places: Any, at: Any, kinds: Any, of: Any, scale: Any, bias: Any, epsilon: Any
    ) -> Any:
        word, place, kind = onnx.Gather(words, ids), onnx.Gather(places, at), onnx.Gather(kinds, of)
        total = (
            onnx.Add(word, place)
            if keeps_sum
            else either(word + kind + place, word + place + kind, word + place)
        )
        normalized = onnx.LayerNormalization(total, scale, bias, axis=either(-1, 2), epsilon=epsilon)
        return (normalized, total) if keeps_sum else normalized

    return pattern


def _embedded(
    words: Array,
    ids: Value,
    places: Array,
    at: Value,
    scale: Array,
    bias: Array,
    epsilon: float,
    kinds: Array | None,
    of: Value | None,
    count: int,
) -> Sequence[Value]:
    tables = [table for table in (words, places, kinds) if table is not None]
    require(
        all(t.ndim == 2 and t.size and t.shape[1:] == scale.shape == bias.shape for t in tables),
        "its tables differ in width",
    )
    require(words.dtype in (np.float32, np.float16), "onnxruntime has no kernel for its type")
    require(
        ids.rank == 2 and (of is None or of.sizes == ids.sizes),
        "its words and segments are not one matrix each",
    )
    length = ids.sizes[1]
    # A table that is cut to the sequence is shorter only where the sum fails.
    cuts = [minimum(length, n) for n in (len(places), *_longest(at)) if n > 1]
    is_implied = (
        at.rank in (1, 2) and _counts_up(at) and any(is_same(at.sizes[-1], n) for n in (length, *cuts))
    )
    require(is_implied or at.sizes == ids.sizes, "its positions are not one for each word")
    segments = None if kinds is None or of is None else _rows(kinds, of)
    result = tensor((*(ids.dims or ()), len(scale)), words.dtype)
    return microsoft.EmbedLayerNormalization.many(
        *(
            _rows(words, ids),
            segments,
            words,
            places,
            kinds,
            scale,
            bias,
            None,
            None if is_implied else _rows(places, at),
        ),
        epsilon=epsilon,
        result=[result, tensor((ids.dims or ())[:1], np.int32), result][:count],
    )


def _longest(at: Value) -> list[int]:
    whole = Value(at.op.operands[0]) if at.op is not None and at.op.name == onnx.Slice.name else at
    return [whole.shape[-1]] if whole.type.is_static and whole.rank else []


@rule(_pattern(keeps_sum=False))
def embed_and_normalize(
    words: Array,
    ids: Value,
    places: Array,
    at: Value,
    scale: Array,
    bias: Array,
    epsilon: float,
    kinds: Array | None = None,
    of: Value | None = None,
) -> Value:
    return _embedded(words, ids, places, at, scale, bias, epsilon, kinds, of, 2)[0]


@rule(_pattern(keeps_sum=True))
def embed_and_normalize_with_sum(
    words: Array, ids: Value, places: Array, at: Value, scale: Array, bias: Array, epsilon: float
) -> Sequence[Value]:
    return _embedded(words, ids, places, at, scale, bias, epsilon, None, None, 3)[::2]
