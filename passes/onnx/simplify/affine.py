"""Constant factors, offsets and padding go into the weights and attributes of the layer next to them."""

import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ...engine.matching import Matched
from ...engine.recording import either, optional
from ...engine.rules import rule

_LAYERS = (onnx.Conv, onnx.ConvTranspose, onnx.Gemm)
_SMALL = 4096
"""Weights of up to this many bytes are copied even if another op keeps the old ones."""


def _rounded(exact: Array, like: Value) -> Array:
    """Rounding may cost no more than the last bit, so nothing overflows, and nothing that counts underflows."""
    with np.errstate(all="ignore"):
        narrow = exact.astype(like.dtype)
    limits, largest = ml_dtypes.finfo(like.dtype), np.abs(exact).max(initial=0)
    require(largest <= float(limits.max), "a new weight would not be finite")
    require(
        not largest or largest * float(limits.eps) >= float(limits.smallest_subnormal),
        "the new weights would vanish",
    )
    return narrow


def _per_channel(array: Array, result: Value, axis: int) -> Array:
    """One number for each channel, or one for all."""
    shape = (1,) * (result.rank - array.ndim) + array.shape
    require(len(shape) == result.rank and array.size == shape[axis], "it does not run along the channels")
    require(array.size == 1 or result.sizes[axis] == array.size, "it broadcasts the channels")
    return array.astype(np.float64).ravel()


def _scaled(weights: Value, factors: Array, axis: int, groups: int = 1) -> Value | Array:
    """With `groups`, the first axis is split, and each of its parts has its own share of the factors."""
    if (factors == 1).all():
        return weights
    array = weights.known()
    require(weights.ssa.has_one_use() or array.nbytes <= _SMALL, "other ops share the weights")
    require(array.size, "the weights are empty")
    grouped = array.astype(np.float64).reshape(groups, -1, *array.shape[1:])
    spread = np.broadcast_to(factors, groups * array.shape[axis]).reshape(
        groups, *[1] * axis, -1, *[1] * (array.ndim - axis - 1)
    )
    with np.errstate(all="ignore"):
        return _rounded((grouped * spread).reshape(array.shape), weights)


def _with_affine(
    layer: Matched, x: Value, w: Value, bias: Array | None, factors: Array, offsets: Array
) -> Value:
    """`layer * factors + offsets`."""
    require(x.kind == "f", "integers do not round")
    given, changes = layer.attributes, dict[str, Any]()
    channels = int(layer.result.sizes[1])
    old = np.zeros(channels) if bias is None else bias.astype(np.float64)
    if layer.definition is onnx.Gemm:
        require(bias is None or given["beta"], "its bias is ignored")
        weights, old, changes = (
            _scaled(w, factors, int(not given["transB"])),
            old * given["beta"],
            {"beta": None},
        )
    else:
        weights = (
            _scaled(w, factors, 0)
            if layer.definition is onnx.Conv
            else _scaled(w, factors, 1, given["group"])
        )
    with np.errstate(all="ignore"):
        new = _rounded(old * factors + offsets, x)
    return layer(x, weights, None if bias is None and not offsets.any() else new, **changes)


@rule(lambda x, w, c, bias=None, layer=_LAYERS: either((y := layer(x, w, bias)) * c, y / c, y + c, y - c))
def fold_into_layer(
    x: Value, w: Value, c: Array, layer: Matched, op: Operation, bias: Array | None = None
) -> Value:
    numbers, one = _per_channel(c, layer.result, 1), np.ones(1)
    if op.name in (onnx.Add.name, onnx.Sub.name):
        return _with_affine(layer, x, w, bias, one, numbers if op.name == onnx.Add.name else -numbers)
    require(numbers.all(), "a 0 would lose the sign of what it multiplies")
    return _with_affine(layer, x, w, bias, numbers if op.name == onnx.Mul.name else 1 / numbers, one - 1)


def _normalization(parameters: Sequence[Array], epsilon: float) -> tuple[Array, Array]:
    scale, shift, mean, variance = (each.astype(np.float64) for each in parameters)
    require((variance + epsilon > 0).all(), "a variance is not positive")
    with np.errstate(all="ignore"):
        factors = scale / np.sqrt(variance + epsilon)
        return factors, shift - mean * factors


@rule(
    lambda x, w, scale, shift, mean, variance, epsilon, bias=None, layer=_LAYERS: onnx.BatchNormalization(
        layer(x, w, bias), scale, shift, mean, variance, epsilon=epsilon, momentum=..., result=1
    )
)
def fold_batch_normalization(
    x: Value,
    w: Value,
    scale: Array,
    shift: Array,
    mean: Array,
    variance: Array,
    epsilon: float,
    layer: Matched,
    bias: Array | None = None,
) -> Value:
    require(layer.result.sizes[1] == scale.size, "its parameters do not run along the channels")
    return _with_affine(layer, x, w, bias, *_normalization((scale, shift, mean, variance), epsilon))


@rule(
    lambda x, w, bias, c, product=onnx.MatMul: either(
        (y := optional(onnx.Add, product(x, w), bias)) * c, y / c
    )
)
def scale_product(
    x: Value, w: Value, c: Array, product: Matched, op: Operation, bias: Array | None = None
) -> Value:
    require(x.kind == "f" and x.rank > 1 and w.rank == 2, "it is not a product of floats with one matrix")
    factors = _per_channel(c, product.result, -1)
    require(factors.all(), "a 0 would lose the sign of what it multiplies")
    factors = factors if op.name == onnx.Mul.name else 1 / factors
    scaled = x @ _scaled(w, factors, 1)
    if bias is None:
        return scaled
    with np.errstate(all="ignore"):
        return scaled + _rounded(_per_channel(bias, product.result, -1) * factors, x)


def _with_padding(window: Matched, x: Value, pads: Array, value: Array | None) -> list[int]:
    require(value is None or not value.any(), "it pads with another number than 0")
    require(window.attributes["auto_pad"] == "NOTSET", "the window pads by itself")
    widths = pads.reshape(2, x.rank)
    require((widths >= 0).all() and not widths[:, :2].any(), "it crops, or pads the batch or the channels")
    return (widths[:, 2:].ravel() + (window.attributes["pads"] or 0)).tolist()


@rule(lambda x, pads, w, value=None, bias=None, conv=onnx.Conv: conv(onnx.Pad(x, pads, value), w, bias))
def fold_pad_into_conv(
    x: Value, pads: Array, w: Array, conv: Matched, value: Array | None = None, bias: Value | None = None
) -> Value:
    require(np.isfinite(w).all(), "a weight would turn the padding into NaN")
    return conv(x, Value(conv.op.operands[1]), bias, pads=_with_padding(conv, x, pads, value))


@rule(lambda x, pads, value=None, pool=onnx.AveragePool: pool(onnx.Pad(x, pads, value), ceil_mode=0))
def fold_pad_into_pool(x: Value, pads: Array, pool: Matched, value: Array | None = None) -> Value:
    given, widths = pool.attributes, _with_padding(pool, x, pads, value)
    require(given["count_include_pad"] or not any(given["pads"] or ()), "its own padding does not count")
    require(
        all(n < size for n, size in zip(widths, given["kernel_shape"] * 2)),
        "onnxruntime refuses so wide a padding",
    )
    require(math.prod(x.sizes[1:]), "onnxruntime does not pool an empty image")
    return pool(x, pads=widths, count_include_pad=1)
