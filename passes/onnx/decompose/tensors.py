"""Ops that move elements about. Most are the forerunners of a standard op."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ....dialects.onnx.retired import RESPELLED
from ...engine.rules import rule
from .toolkit import arange, cast, plus, reshape, scalar, slice_axis, zeros
from .toolkit import size as size_of


@rule(microsoft.ExpandDims)
def expand_dims(x: Value, axis: Value) -> Value:
    if axis.constant is not None:
        return onnx.Unsqueeze(x, [int(axis.constant.item())])
    place, shape = onnx.Mod(reshape(cast(axis, np.int64), 1), x.rank + 1), onnx.Shape(x)
    return reshape(x, slice_axis(shape, 0, 0, place), 1, slice_axis(shape, 0, place))


@rule(microsoft.SampleOp, onnx.MemcpyFromHost, onnx.MemcpyToHost)
def copy(x: Value) -> Value:
    return onnx.Identity(x)


@rule(microsoft.GatherND)
def gather_nd(x: Value, indices: Value) -> Value:
    return onnx.GatherND(x, cast(indices, np.int64))


@rule(*(getattr(onnx, name) for name in RESPELLED))
def retired_op(*operands: Value | None, op: Operation, **attributes: Any) -> Value:
    return RESPELLED[op.name.removeprefix("onnx.")](*operands, **attributes)


@rule(microsoft.Pad)
def pad(x: Value, pads: Value, value: Value | None = None, *, mode: str) -> Value:
    pads = pads if pads.rank == 1 else reshape(pads, -1)
    return onnx.Pad(x, pads, None if value is None else scalar(value), mode=mode)


@rule(microsoft.Range)
def range_(start: Value, limit: Value, step: Value | None = None) -> Value:
    return onnx.Range(scalar(start), scalar(limit), 1 if step is None else scalar(step))


@rule(microsoft.Trilu)
def trilu(x: Value, diagonal: Value | None = None, *, upper: int) -> Value:
    """The standard op is as new as opset 14."""
    columns, edge = arange(size_of(x, -1)), plus(onnx.Unsqueeze(arange(size_of(x, -2)), [1]), diagonal)
    return onnx.Where(~(columns < edge if upper else columns > edge), x, 0)


def _windows(length: Value, size: int, step: int = 1) -> Value:
    """The positions in each window that fits."""
    return onnx.Unsqueeze(onnx.Range(0, onnx.Squeeze(length, [0]) - (size - 1), step), [1]) + arange(
        constant([size])
    )


@rule(microsoft.UnfoldTensor)
def unfold_tensor(x: Value, *, dim: int, size: int, step: int) -> Value:
    axis = dim % x.rank
    windows = onnx.Gather(x, _windows(size_of(x, axis), size, step), axis=axis)
    return onnx.Transpose(windows, perm=[*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1])


@rule(microsoft.Unique)
def unique(x: Value) -> tuple[Value, Value, Value]:
    values, _, inverse, counts = onnx.Unique.many(x, sorted=0, result=4)
    return values, inverse, counts


@rule(microsoft.NGramRepeatBlock)
def ngram_repeat_block(ids: Value, scores: Value, *, ngram_size: int) -> Value:
    """Bans each token that once followed the present last `ngram_size` - 1."""
    require(ngram_size > 0, "ngram_size must be positive")
    # Tokens that match nothing, so that there is always a window.
    padded = onnx.Concat(zeros(np.int64, size_of(ids, 0), ngram_size) - 1, ids, axis=1)
    windows = _windows(size_of(padded, 1), ngram_size)
    grams, vocabulary = onnx.Gather(padded, windows, axis=1), size_of(scores, 1)
    ending = slice_axis(slice_axis(grams, 1, -1), 2, 1)
    differs = onnx.Concat(~onnx.Equal(slice_axis(grams, 2, 0, -1), ending), grams < 0, axis=2)
    is_repeat = onnx.ReduceSum(cast(differs, np.int64), [2], keepdims=0) < 1
    banned = onnx.Where(is_repeat, onnx.Gather(grams, np.int64(ngram_size - 1), axis=2), vocabulary)
    spare = onnx.Concat(scores, zeros(scores.dtype, size_of(scores, 0), 1), axis=1)
    fill = onnx.Expand(constant(-np.inf, scores.dtype), onnx.Shape(banned))
    return slice_axis(onnx.ScatterElements(spare, banned, fill, axis=1), 1, 0, -1)
