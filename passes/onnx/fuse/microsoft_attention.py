"""onnxruntime's attention ops, from the standard one. Neither takes grouped keys with a free mask."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.ops import operands_of
from ....dialects.core.types import Array
from ....dialects.onnx import microsoft
from ...engine.matching import Matched
from ...engine.rules import rule
from ..guards import require_dtype
from .masks import has_no_blank_row, of_key_mask
from .projections import packed, projected


def _pattern(
    q: Any,
    k: Any,
    v: Any,
    heads: Any,
    scale: Any,
    causal: Any,
    mask: Any = None,
    past_k: Any = None,
    past_v: Any = None,
) -> Value:
    return onnx.Attention(
        q, k, v, mask, past_k, past_v, q_num_heads=heads, kv_num_heads=heads, scale=scale, is_causal=causal
    )


def _multi_head(op: Operation, heads: int | None, scale: float | None, causal: int) -> list[Value]:
    q, k, v, mask, past_k, past_v = operands = list[Any]([*operands_of(op), None, None, None][:6])
    require(q.rank == 3 and heads, "its heads are split already")
    require(scale is None or scale > 0, "its scale is not positive")
    require(len(op.results) == (1 if past_k is None else 3), "it gives its scores, or half a cache")
    require_dtype(q, np.float32, np.float16)
    require(all(x is None or x.dtype == q.dtype for x in operands), "its operands differ in type")
    # The op hides keys with the lowest number, so a mask of that size would tie with it.
    require(
        not causal or (mask is None and past_k is None and q.sizes[1] == k.sizes[1]),
        "it is causal, with more",
    )
    if mask is not None:
        keys = k.sizes[1] + (0 if past_k is None else past_k.sizes[2])
        require(mask.rank == 4 and mask.sizes[2:] == (q.sizes[1], keys), "its mask broadcasts")
    given: dict[str, Any] = {"num_heads": heads, "scale": scale, "unidirectional": causal or None}
    types = [Value(result).type for result in op.results]
    return [
        *microsoft.MultiHeadAttention.many(q, k, v, None, None, mask, past_k, past_v, result=types, **given)
    ]


@rule(_pattern)
def multi_head_attention(
    heads: int | None, scale: float | None, causal: int, op: Operation, mask: Value | None = None
) -> list[Value]:
    results = _multi_head(op, heads, scale, causal)
    require(not causal, "the op's own triangle would hide a NaN among the scores")
    require(mask is None or has_no_blank_row(mask), "a row of its mask may be all -inf")
    return results


@rule(_pattern)
def multi_head_attention_of_finite_scores(
    heads: int | None, scale: float | None, causal: int, op: Operation, mask: Value | None = None
) -> list[Value]:
    """For a blank row the op gives NaN, where the standard one gives zeros."""
    first, *cache = _multi_head(op, heads, scale, causal)
    if mask is None:
        return [first, *cache]
    require(mask.sizes[1] == 1, "its mask differs by head")
    is_blank = onnx.Equal(onnx.Squeeze(onnx.ReduceMax(mask, [-1]), [1]), -np.inf)
    return [onnx.Where(is_blank, 0.0, first), *cache]


@rule(
    lambda x, q, k, v, a, b, c, keys=None, bias=None, **given: microsoft.MultiHeadAttention(
        projected(x, q, a), projected(x, k, b), projected(x, v, c), None, keys, bias, result=1, **given
    )
)
def attention_with_projections(
    x: Value,
    q: Value,
    k: Value,
    v: Value,
    op: Operation,
    a: Array | None = None,
    b: Array | None = None,
    c: Array | None = None,
    keys: Value | None = None,
    bias: Value | None = None,
    **given: Any,
) -> Value:
    weights, biases = packed(x, (q, k, v), (a, b, c))
    require(x.rank == 3 and (keys is None or keys.rank == 2), "it is not a batch of sequences")
    widths = [w.shape[1] for w in (q, k, v)]
    given |= {"qkv_hidden_sizes": widths if len({*widths}) > 1 else None, "result": Value(op.results[0]).type}
    return microsoft.Attention(x, weights, biases, keys, None, bias, **given)


def _with_key_mask(attention: Matched, bias: Value, needs_promise: bool) -> Sequence[Value]:
    source, (hidden, shown) = of_key_mask(bias)
    require((source.kind != "b") == needs_promise, "its mask is not of this type")
    require(source.kind == "b" or source.op is None, "its mask is not an input")
    require(shown == 0 and -np.inf < hidden < 0, "its mask does not just lower the scores of some keys")
    require(not attention.attributes["unidirectional"], "it is causal too")
    operands = operands_of(attention.op)
    require(
        bias.rank == 4 and source.sizes[0] == attention.result.sizes[0], "its mask broadcasts over the batch"
    )
    operands[5], operands[3 if attention.definition is microsoft.Attention else 4] = (
        None,
        onnx.Cast(source, to=np.int32),
    )
    types = [Value(result).type for result in attention.op.results]
    return attention.many(*operands, mask_filter_value=float(hidden), result=types)


_BIASED = (
    lambda x, w, bias, b=None, attention=microsoft.Attention: attention(x, w, b, None, None, bias),
    lambda q, k, v, bias, attention=microsoft.MultiHeadAttention: attention(q, k, v, None, None, bias),
)


@rule(*_BIASED)
def key_mask(attention: Matched, bias: Value) -> Sequence[Value]:
    return _with_key_mask(attention, bias, needs_promise=False)


@rule(*_BIASED)
def binary_key_mask(attention: Matched, bias: Value) -> Sequence[Value]:
    """Exporters compute `(1 - mask) * lowest`, which for a mask of 2 is not what the op does."""
    return _with_key_mask(attention, bias, needs_promise=True)
