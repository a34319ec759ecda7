"""Scaled dot-product attention. A mask stays a bias that is added, so nothing is assumed about padding."""

from typing import Any

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects.core.broadcasting import fits
from ....dialects.core.builder import Value, constant
from ....dialects.core.dim import are_same, is_empty
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.matching import Matched
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import FLOATS, require_dtype, scale_of
from .masks import above_lowest, is_causal, keeping_nans


def _scores(q: Any, k: Any, mask: Any, f: Any, g: Any, h: Any, d: Any, e: Any) -> Value:
    """`f`, `g` and `h` are factors, and `d` and `e` divisors."""
    product = either(q * f, q / d, q) @ either(k * g, k)
    return either((scaled := either(product, product * h, product / e)) + mask, scaled)


def _weights(scores: Value, axis: Any) -> Value:
    widened = onnx.Softmax(onnx.Cast(scores, to=np.float32), axis=axis)
    return either(onnx.Softmax(scores, axis=axis), onnx.Cast(widened, to=...))


def _attention(q: Value, k: Value, v: Value, axis: int, mask: Value | None, scale: float) -> Value:
    require(q.rank == k.rank == v.rank == 4, "its operands are not (batch, heads, sequence, size)")
    require_dtype(q, *FLOATS)
    require(v.dtype == q.dtype, "its weights change their type")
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


@rule(lambda q, k, v, axis, mask, f, g, h, d, e: _weights(_scores(q, k, mask, f, g, h, d, e), axis) @ v)
def fuse_attention(
    q: Value,
    k: Value,
    v: Value,
    axis: int,
    mask: Value | None = None,
    f: Array | None = None,
    g: Array | None = None,
    h: Array | None = None,
    d: Array | None = None,
    e: Array | None = None,
) -> Value:
    require_dtype(q, *FLOATS)
    bias = None if mask is None else keeping_nans(above_lowest(mask))
    return _attention(q, k, v, axis, bias, scale_of(q, [f, g, h], d, e))


def _hiding(
    q: Any, k: Any, v: Any, axis: Any, keep: Any, hide: Any, fill: Any, clean: Any, *more: Any
) -> Value:
    scores = _scores(q, k, *more)
    weights = _weights(either(onnx.Where(keep, scores, fill), onnx.Where(hide, fill, scores), scores), axis)
    return either(clean(onnx.IsNaN(weights), 0.0, weights), weights) @ v


@rule(
    lambda q, k, v, axis, mask, f, g, h, d, e, keep, hide, fill, clean=onnx.Where: _hiding(
        q, k, v, axis, keep, hide, fill, clean, mask, f, g, h, d, e
    )
)
def fuse_attention_of_finite_scores(
    q: Value,
    k: Value,
    v: Value,
    axis: int,
    mask: Value | None = None,
    f: Array | None = None,
    g: Array | None = None,
    h: Array | None = None,
    d: Array | None = None,
    e: Array | None = None,
    keep: Value | None = None,
    hide: Value | None = None,
    fill: Array | None = None,
    clean: Matched | None = None,
) -> Value:
    """A `Where` that masks the scores hides a NaN among them. So does PyTorch's, which zeroes a blank row."""
    require_dtype(q, *FLOATS)
    if fill is not None:
        # Adding the lowest number leaves nothing of a score, except in float16.
        absorbing = (-np.inf, *[ml_dtypes.finfo(q.dtype).min] * (q.dtype != np.float16))
        require(fill.size == 1 and fill.item() in absorbing, "what it masks with would not absorb a score")
        shown = constant(0, q.dtype) if mask is None else mask
        mask = onnx.Where(hide, fill, shown) if keep is None else onnx.Where(keep, shown, fill)
    if clean is not None:
        zeros, weights = map(Value, clean.op.operands[1:])
        require(fits(zeros.sizes, weights.sizes), "its zeros may be wider than its weights")
    if mask is not None:
        mask = above_lowest(mask) if clean else keeping_nans(above_lowest(mask))
    return _attention(q, k, v, axis, mask, scale_of(q, [f, g, h], d, e))


@rule(lambda q, k, v, mask, attention=onnx.Attention: attention(q, k, v, mask, is_causal=0, result=1))
def causal_attention(q: Value, k: Value, v: Value, mask: Value, attention: Matched) -> Value:
    require(is_causal(mask), "its mask is not just a triangle")
    require(mask.sizes[-2:] == (q.sizes[-2], k.sizes[-2]), "its mask broadcasts")
    require(q.sizes[-2] == k.sizes[-2], "runtimes differ on a triangle that is not square")
    return attention(q, k, v, is_causal=1)
