"""Scaled dot-product attention. A mask stays a bias that is added, so nothing is assumed about padding."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.broadcasting import fits
from ....dialects.core.builder import Value
from ....dialects.core.dim import are_same, is_empty
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.matching import Matcher
from ...engine.recording import record
from ...engine.rules import Rule, rule
from .guards import require_dtype, scale_of

_HEADS_FIRST = [0, 2, 1, 3]
_LOWEST = float(np.finfo(np.float32).min)
_MOST_SOURCES = 32
_VIEWS = {onnx.Expand.name, onnx.Reshape.name, onnx.Slice.name, onnx.Transpose.name, onnx.Unsqueeze.name}


def _spellings(finish: Callable[[Value], Value]) -> list[Callable[..., Value]]:
    """`finish` is what happens to the weights after the softmax."""

    def spelled(biased: Callable[[Value, Any], Value]) -> list[Callable[..., Value]]:
        def attend(q: Value, k: Value, v: Value, axis: Any, mask: Any, scale: Any = lambda s: s) -> Value:
            return onnx.MatMul(finish(onnx.Softmax(biased(scale(onnx.MatMul(q, k)), mask), axis=axis)), v)

        # `f` and `g` are factors, and `d` a divisor.
        return [
            lambda q, k, v, axis, mask, f, g: attend(onnx.Mul(q, f), onnx.Mul(k, g), v, axis, mask),
            lambda q, k, v, axis, mask, f: attend(onnx.Mul(q, f), k, v, axis, mask),
            lambda q, k, v, axis, mask, d: attend(onnx.Div(q, d), k, v, axis, mask),
            lambda q, k, v, axis, mask, f: attend(q, k, v, axis, mask, lambda s: onnx.Mul(s, f)),
            lambda q, k, v, axis, mask, d: attend(q, k, v, axis, mask, lambda s: onnx.Div(s, d)),
            lambda q, k, v, axis, mask: attend(q, k, v, axis, mask),
        ]

    return [*spelled(onnx.Add), *spelled(lambda scores, _: scores)]


def _may_hold(mask: Value, number: float) -> bool:
    """False only for a mask that is put together from constants, none of which has this number."""
    sources = [mask]
    for x in islice(sources, _MOST_SOURCES):
        if x.constant is not None:
            if (x.constant == number).any():
                return True
        elif x.op is not None and x.op.name in _VIEWS:
            sources.append(Value(x.op.operands[0]))
        elif x.op is not None and x.op.name == onnx.Where.name:
            sources += map(Value, x.op.operands[1:])
        else:
            return True
    return len(sources) > _MOST_SOURCES


def _above_lowest(mask: Value) -> Value:
    """onnxruntime's Attention takes the lowest float for -inf. The next one absorbs a score just as well."""
    if mask.dtype != np.float32 or not _may_hold(mask, _LOWEST):
        return mask
    return onnx.Where(onnx.Equal(mask, _LOWEST), np.nextafter(np.float32(_LOWEST), np.float32(0)), mask)


def _keeping_nans(mask: Value) -> Value:
    """For a row that is all -inf, Attention gives zeros, and a plain softmax NaN."""
    if not _may_hold(mask, -np.inf):
        return mask
    require(mask.rank, "its mask is one number")
    peak = onnx.ReduceMax(mask, [-1])
    return mask + (peak - peak)


[_KEEPING_NANS], _ = record(lambda mask: onnx.Add(mask, onnx.Sub(peak := onnx.ReduceMax(mask, [-1]), peak)))


def has_no_blank_row(mask: Value) -> bool:
    if mask.op is not None and mask.op.name == onnx.Expand.name:
        mask = Value(mask.op.operands[0])
    if mask.op is not None and mask.op.name == onnx.Add.name:
        return any(Matcher().tree(_KEEPING_NANS, mask.op))
    return not _may_hold(mask, -np.inf)


def _attention(q: Value, k: Value, v: Value, axis: int, mask: Value | None, scale: float) -> Value:
    require(q.rank == k.rank == v.rank == 4, "its operands are not (batch, heads, sequence, size)")
    require_dtype(q, np.float32)
    require(axis in (3, -1), "its softmax does not run along the keys")
    require(scale > 0, "its scale is negative")
    require(q.sizes[:2] == k.sizes[:2] == v.sizes[:2], "its batches or its heads broadcast")
    require(not is_empty((*q.sizes, *k.sizes, *v.sizes)), "an operand is empty")
    if mask is not None:
        scores = (*q.sizes[:3], k.sizes[3])
        require(fits(mask.sizes, scores), "its mask may be wider than its scores")
        # The op pads a short row with -inf, where Add would broadcast it.
        if mask.rank < 4 or not are_same(mask.sizes[2:], scores[2:]):
            mask = onnx.Expand(mask, [1, 1, *scores[2:]])
    return onnx.Attention(q, onnx.Transpose(k, perm=[0, 1, 3, 2]), v, mask, scale=scale)


@rule(*_spellings(lambda weights: weights))
def fuse_attention(
    q: Value,
    k: Value,
    v: Value,
    axis: int,
    mask: Value | None = None,
    f: Array | None = None,
    g: Array | None = None,
    d: Array | None = None,
) -> Value:
    bias = None if mask is None else _keeping_nans(_above_lowest(mask))
    return _attention(q, k, v, axis, bias, scale_of(q, [f, g], d))


@rule(*_spellings(lambda weights: onnx.Where(onnx.IsNaN(weights), 0.0, weights)))
def fuse_attention_without_nans(
    q: Value,
    k: Value,
    v: Value,
    axis: int,
    op: Operation,
    mask: Value | None = None,
    f: Array | None = None,
    g: Array | None = None,
    d: Array | None = None,
) -> Value:
    """PyTorch zeroes the NaNs of a blank row, as the op does, but with them any other NaN."""
    zeros, weights = map(Value, op.operands[0].owner.operands[1:])  # pyright: ignore[reportAttributeAccessIssue]
    require(fits(zeros.sizes, weights.sizes), "its zeros may be wider than its weights")
    return _attention(q, k, v, axis, None if mask is None else _above_lowest(mask), scale_of(q, [f, g], d))


FINITE: list[Rule] = [fuse_attention_without_nans]
"""The rules that hold only while scores are finite."""


def _split(x: Value, shape: Value) -> Value:
    return onnx.Transpose(onnx.Reshape(x, shape, allowzero=...), perm=_HEADS_FIRST)


@rule(
    lambda q, k, v, q_shape, k_shape, v_shape, shape, scale, mask=None: onnx.Reshape(
        onnx.Transpose(
            onnx.Attention(_split(q, q_shape), _split(k, k_shape), _split(v, v_shape), mask, scale=scale),
            perm=_HEADS_FIRST,
        ),
        shape,
        allowzero=...,
    )
)
def absorb_heads(
    q: Value, k: Value, v: Value, scale: float | None, op: Operation, mask: Value | None = None
) -> Value:
    attention: Any = op.operands[0].owner.operands[0].owner  # pyright: ignore[reportAttributeAccessIssue]
    splits = [Value(operand).sizes for operand in attention.operands[:3]]
    for x, (batch, heads, length, _) in zip((q, k, v), splits):
        require(x.rank == 3 and x.sizes[:2] == (batch, length), "a reshape does more than split the heads")
        require(isinstance(heads, int) and heads > 0, "the number of heads is dynamic")
    merged = (result := Value(op.results[0])).sizes
    require(result.rank == 3 and merged[:2] == q.sizes[:2], "a reshape does more than merge the heads")
    heads, size, width = splits[0][1], splits[2][3], merged[2]
    if isinstance(heads, int) and isinstance(size, int) and isinstance(width, int):
        require(width == heads * size, "its last reshape changes the number of elements")
    counts: dict[str, Any] = {"q_num_heads": splits[0][1], "kv_num_heads": splits[1][1]}
    return onnx.Attention(q, k, v, mask, scale=scale, result=result.type, **counts)
