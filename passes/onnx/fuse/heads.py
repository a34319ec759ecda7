"""Attention takes in what surrounds it: repeated keys, a cache, and the splitting of heads."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.ops import operands_of
from ...engine.matching import Matched
from ...engine.recording import either
from ...engine.rules import rule

_HEADS_FIRST = [0, 2, 1, 3]


def _repeated(x: Any, wide: Any, shape: Any, expand: Any) -> Value:
    return onnx.Reshape(expand(onnx.Unsqueeze(x, either([2], [-3])), wide), shape, allowzero=...)


@rule(
    lambda q, k, v, a, b, c, d, mask=None, keys=onnx.Expand, values=onnx.Expand, attention=onnx.Attention: (
        attention(q, _repeated(k, a, b, keys), _repeated(v, c, d, values), mask, result=1)
    )
)
def grouped_attention(
    q: Value,
    k: Value,
    v: Value,
    keys: Matched,
    values: Matched,
    attention: Matched,
    mask: Value | None = None,
) -> Value:
    require(q.rank == k.rank == v.rank == 4 and k.sizes[1] == v.sizes[1], "its keys and values are not heads")
    for x, spread, merged in zip((k, v), (keys.result, values.result), map(Value, attention.op.operands[1:])):
        (batch, groups, length, size), heads = x.sizes, int(q.sizes[1])
        require(
            int(groups) and spread.sizes == (batch, groups, heads // groups, length, size),
            "it does not repeat heads",
        )
        require(
            merged.sizes == (batch, heads, length, size) and not heads % groups,
            "it does not merge the repeats",
        )
    return attention(q, k, v, mask)


def _with_cache(
    q: Any, k: Any, v: Any, past_k: Any, past_v: Any, mask: Any, attention: Any
) -> tuple[Value, ...]:
    keys, values = (onnx.Concat(*pair, axis=either(2, -2)) for pair in ((past_k, k), (past_v, v)))
    return attention(q, keys, values, mask, is_causal=0, result=1), keys, values


@rule(
    lambda q, k, v, past_k, past_v, mask=None, attention=onnx.Attention: _with_cache(
        q, k, v, past_k, past_v, mask, attention
    )
)
def cached_attention(
    q: Value, k: Value, v: Value, past_k: Value, past_v: Value, attention: Matched, mask: Value | None = None
) -> Sequence[Value]:
    require(q.rank == 4 and q.sizes[2] == k.sizes[2] == v.sizes[2], "it does not add one key for each query")
    require(isinstance(q.sizes[3], int), "the size of its heads is dynamic")
    given = attention.attributes
    require(
        given.get("left_window_size", -1) == given.get("right_window_size", -1) == -1, "a window would move"
    )
    return attention.many(q, k, v, mask, past_k, past_v, result=3)


def _split(x: Any, shape: Any) -> Value:
    return onnx.Transpose(onnx.Reshape(x, shape, allowzero=...), perm=_HEADS_FIRST)


def _heads_of(x: Value, split: Value) -> int:
    batch, heads, length, _ = split.sizes
    require(x.rank == 3 and x.sizes[:2] == (batch, length), "a reshape does more than split the heads")
    require(isinstance(heads, int) and heads > 0, "the number of heads is dynamic")
    return int(heads)


@rule(lambda x, shape, cos, sin, turn=onnx.RotaryEmbedding: turn(_split(x, shape), cos, sin))
def rotate_before_splitting(x: Value, shape: Value, cos: Value, sin: Value, turn: Matched) -> Value:
    heads = _heads_of(x, split := Value(turn.op.operands[0]))
    require(x.sizes[2] == heads * int(split.sizes[3]), "the size of its heads is open")
    turned = onnx.Reshape(turn(x, cos, sin, num_heads=heads), [0, 0, heads, split.sizes[3]])
    return onnx.Transpose(turned, perm=_HEADS_FIRST)


def _between_heads(count: int) -> Any:
    def pattern(
        q: Any,
        k: Any,
        v: Any,
        a: Any,
        b: Any,
        c: Any,
        shape: Any,
        mask: Any = None,
        past_k: Any = None,
        past_v: Any = None,
        attention: Any = onnx.Attention,
    ) -> Any:
        first, *cache = attention.many(
            _split(q, a), _split(k, b), _split(v, c), mask, past_k, past_v, result=count
        )
        merged = onnx.Reshape(onnx.Transpose(first, perm=_HEADS_FIRST), shape, allowzero=...)
        return (merged, *cache) if cache else merged

    return pattern


@rule(_between_heads(1), _between_heads(3))
def absorb_heads(q: Value, k: Value, v: Value, attention: Matched, op: Operation) -> Sequence[Value]:
    operands: list[Any] = operands_of(attention.op)
    heads, groups, _ = map(_heads_of, (q, k, v), operands)
    merged = (result := Value(op.results[0])).sizes
    require(result.rank == 3 and merged[:2] == q.sizes[:2], "a reshape does more than merge the heads")
    if isinstance(size := operands[2].sizes[3], int) and isinstance(merged[2], int):
        require(merged[2] == heads * size, "its last reshape changes the number of elements")
    types = [result.type, *(Value(each).type for each in attention.op.results[1:])]
    return attention.many(q, k, v, *operands[3:], q_num_heads=heads, kv_num_heads=groups, result=types)
