"""Ops on 8-bit tensors, and integer matrix products."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.onnx import microsoft
from ....dialects.onnx.definitions import OnnxOp
from ...engine.rules import Rule, rule
from .images import average_pool
from .toolkit import cast, plus, reshape_like, times, to_channels_first, to_channels_last, widened


def requantized(y: Value, scale: Value | None, zero: Value | None, like: Value) -> Value:
    return onnx.QuantizeLinear(y, scale, constant(0, like.dtype) if zero is None else zero)


def _unary(name: str, op: OnnxOp, compute: Callable[..., Value]) -> Rule:
    """A QLinear op is a float op between a DequantizeLinear and a QuantizeLinear."""

    def decompose(x: Value, *quantization: Value | None, **attributes: Any) -> Value:
        x_scale, x_zero, y_scale, y_zero = (*quantization, None)[:4]
        return requantized(
            compute(onnx.DequantizeLinear(x, x_scale, x_zero), **attributes), y_scale, y_zero, x
        )

    decompose.__name__ = name
    return rule(op)(decompose)


def _in_layout(pool: Callable[..., Value]) -> Callable[..., Value]:
    def compute(x: Value, channels_last: int, **attributes: Any) -> Value:
        if channels_last:
            return to_channels_last(pool(to_channels_first(x), **attributes))
        return pool(x, **attributes)

    return compute


def _softmax(x: Value, axis: int, opset: int) -> Value:
    """Always along the last axis, which is all that a file older than opset 13 can say."""
    if axis == -1 or (x.dims is not None and axis == x.rank - 1):
        return onnx.Softmax(x, axis=-1)
    if opset < 13:
        return reshape_like(onnx.Softmax(onnx.Flatten(x, axis=axis), axis=1), x)
    swap = list(range(x.rank))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return onnx.Transpose(onnx.Softmax(onnx.Transpose(x, perm=swap), axis=-1), perm=swap)


qlinear_sigmoid = _unary("qlinear_sigmoid", microsoft.QLinearSigmoid, onnx.Sigmoid)
qlinear_leaky_relu = _unary("qlinear_leaky_relu", microsoft.QLinearLeakyRelu, onnx.LeakyRelu)
qlinear_softmax = _unary("qlinear_softmax", microsoft.QLinearSoftmax, _softmax)
qlinear_average_pool = _unary("qlinear_average_pool", microsoft.QLinearAveragePool, _in_layout(average_pool))
qlinear_global_average_pool = _unary(
    "qlinear_global_average_pool", microsoft.QLinearGlobalAveragePool, _in_layout(onnx.GlobalAveragePool)
)


@rule(microsoft.QLinearAdd, microsoft.QLinearMul)
def qlinear_binary(a: Value, *rest: Value | None, op: Operation) -> Value:
    a_scale, a_zero, b, b_scale, b_zero, y_scale, y_zero = (*rest, None)[:7]
    combine = onnx.Add if op.name == microsoft.QLinearAdd.name else onnx.Mul
    y = combine(onnx.DequantizeLinear(a, a_scale, a_zero), onnx.DequantizeLinear(b, b_scale, b_zero))
    return requantized(y, y_scale, y_zero, a)


@rule(microsoft.QLinearConcat)
def qlinear_concat(y_scale: Value, y_zero: Value, *triples: Value, axis: int) -> Value:
    parts = (onnx.DequantizeLinear(*triples[start : start + 3]) for start in range(0, len(triples), 3))
    return onnx.QuantizeLinear(onnx.Concat(*parts, axis=axis), y_scale, y_zero)


@rule(microsoft.MatMulIntegerToFloat)
def matmul_integer_to_float(
    a: Value,
    b: Value,
    a_scale: Value,
    b_scale: Value,
    a_zero: Value | None = None,
    b_zero: Value | None = None,
    bias: Value | None = None,
) -> Value:
    product = cast(onnx.MatMulInteger(a, b, a_zero, b_zero), np.float32)  # 16 bits would overflow
    return plus(cast(product * (cast(a_scale, np.float32) * cast(b_scale, np.float32)), a_scale.dtype), bias)


@rule(microsoft.DynamicQuantizeMatMul)
def dynamic_quantize_matmul(
    a: Value, b: Value, b_scale: Value, b_zero: Value | None = None, bias: Value | None = None
) -> Value:
    codes, a_scale, a_zero = onnx.DynamicQuantizeLinear.many(a)
    return matmul_integer_to_float(codes, b, a_scale, b_scale, a_zero, b_zero, bias)


@rule(microsoft.QGemm)
def quantized_gemm(
    a: Value,
    a_scale: Value,
    a_zero: Value,
    b: Value,
    b_scale: Value,
    b_zero: Value,
    c: Value | None = None,
    y_scale: Value | None = None,
    y_zero: Value | None = None,
    *,
    alpha: float,
    transA: int,
    transB: int,
) -> Value:
    a, b = (onnx.Transpose(x, perm=[1, 0]) if flag else x for x, flag in ((a, transA), (b, transB)))
    y = cast(plus(onnx.MatMulInteger(a, b, a_zero, b_zero), c), np.float32) * times(a_scale * b_scale, alpha)
    return y if y_scale is None else requantized(y, y_scale, y_zero, a)


@rule(microsoft.QuantizeLinear)
def quantize_linear(x: Value, scale: Value, zero: Value | None = None, *, axis: int | None) -> Value:
    axis = None if scale.dims in ((), (1,)) else axis
    return onnx.QuantizeLinear(widened(x), widened(scale), zero, axis=axis)


@rule(microsoft.DequantizeLinear)
def dequantize_linear(x: Value, scale: Value, zero: Value | None = None, *, axis: int | None) -> Value:
    axis = None if scale.dims in ((), (1,)) else axis
    return cast(onnx.DequantizeLinear(x, widened(scale), zero, axis=axis), scale.dtype)


@rule(microsoft.QLinearWhere)
def qlinear_where(condition: Value, *rest: Value) -> Value:
    x, y = onnx.DequantizeLinear(*rest[:3]), onnx.DequantizeLinear(*rest[3:6])
    return onnx.QuantizeLinear(onnx.Where(condition, x, y), *rest[6:])


@rule(microsoft.QLinearConv)
def qlinear_conv(x: Value, *rest: Value | None, **attributes: Any) -> Value:
    return _in_layout(lambda x, **convolution: onnx.QLinearConv(x, *rest, **convolution))(x, **attributes)


@rule(microsoft.NhwcMaxPool)
def nhwc_max_pool(x: Value, **window: Any) -> Value:
    return to_channels_last(onnx.MaxPool(to_channels_first(x), **window))
