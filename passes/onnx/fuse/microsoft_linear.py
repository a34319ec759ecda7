"""onnxruntime's products and convolutions, with activations, scales and transposes fused in."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints
from ....dialects.onnx import microsoft
from ....dialects.onnx.definitions import OnnxOp
from ....dialects.onnx.shape_rules import matmul_permutation
from ...engine.rules import rule
from .guards import any_form, attribute_from, require_dtype, scale_of
from .layout import order_of

# The activations that each op has, and the attributes that are their parameters.
_OF_CONV = {"HardSigmoid": ("alpha", "beta"), "LeakyRelu": ("alpha",), "Relu": (), "Sigmoid": (), "Tanh": ()}
_OF_GEMM = _OF_CONV | {"Elu": ("alpha",), "Softplus": (), "Softsign": (), "ThresholdedRelu": ("alpha",)}


def _given(value: Value) -> dict[str, Any]:
    op: Any = value.op
    return op.definition.given(op)


def _activated(name: str, op: OnnxOp) -> Callable[..., Value]:
    return lambda a, b, c=None: any_form(getattr(onnx, name), any_form(op, a, b, c))


@rule(*(_activated(name, onnx.Gemm) for name in _OF_GEMM))
def fused_gemm(a: Value, b: Value, op: Operation, c: Value | None = None) -> Value:
    require_dtype(a, np.float32)
    require(a.rank == 2, "its first operand is not a matrix")
    name = op.name.removeprefix("onnx.")
    parameters = {f"activation_{key}": attributes_of(op)[key] for key in _OF_GEMM[name]}
    return microsoft.FusedGemm(a, b, c, activation=name, **parameters, **_given(Value(op.operands[0])))


def _activated_sum(name: str) -> Callable[..., Value]:
    return lambda a, b, residual, c=None: any_form(
        getattr(onnx, name), onnx.Add(any_form(onnx.Conv, a, b, c), residual)
    )


@rule(
    *(_activated(name, onnx.Conv) for name in _OF_CONV),
    *map(_activated_sum, _OF_CONV),
    lambda a, b, low, high, c=None: onnx.Clip(any_form(onnx.Conv, a, b, c), low, high),
)
def fused_conv(
    a: Value,
    b: Value,
    op: Operation,
    c: Value | None = None,
    residual: Value | None = None,
    low: Array | None = None,
    high: Array | None = None,
) -> Value:
    require_dtype(a, np.float32)
    name, convolved = op.name.removeprefix("onnx."), Value(op.operands[0])
    if residual is not None:
        first, second = map(Value, convolved.op.operands)  # pyright: ignore[reportOptionalMemberAccess]
        convolved = first if second == residual else second
        require(convolved != residual, "it adds the convolution to itself")
        require(convolved.sizes == residual.sizes, "the residual has another shape")
    if low is None or high is None:
        parameters = [attributes_of(op)[key] for key in _OF_CONV[name]]
    else:
        parameters = [attribute_from(bound, a, "a bound") for bound in (low, high)]
    given = _given(convolved)
    return microsoft.FusedConv(
        a, b, c, residual, activation=name, activation_params=parameters or None, **given
    )


def _fused_matmul(a: Value, b: Value, **attributes: Any) -> Value:
    require_dtype(a, np.float32)
    require(min(a.rank, b.rank) >= 2, "an operand is a vector")
    return microsoft.FusedMatMul(a, b, **attributes)


@rule(
    lambda a, b, factor: onnx.Mul(onnx.MatMul(a, b), factor),
    lambda a, b, divisor: onnx.Div(onnx.MatMul(a, b), divisor),
    lambda a, b, transA, transB, factor: onnx.Mul(
        microsoft.FusedMatMul(a, b, transA=transA, transB=transB), factor
    ),
    lambda a, b, transA, transB, divisor: onnx.Div(
        microsoft.FusedMatMul(a, b, transA=transA, transB=transB), divisor
    ),
)
def scaled_matmul(
    a: Value,
    b: Value,
    transA: int = 0,
    transB: int = 0,
    factor: Array | None = None,
    divisor: Array | None = None,
) -> Value:
    return _fused_matmul(a, b, alpha=scale_of(a, [factor], divisor), transA=transA, transB=transB)


def _require_swap(x: Value, perm: Ints | None) -> None:
    require(
        order_of(x, perm) == matmul_permutation(x.rank, True, False), "it does not swap the last two axes"
    )


@rule(
    lambda a, b, perm: onnx.MatMul(onnx.Transpose(a, perm=perm), b),
    lambda a, b, perm, alpha, transA, transB: microsoft.FusedMatMul(
        onnx.Transpose(a, perm=perm), b, alpha=alpha, transA=transA, transB=transB
    ),
)
def left_transposed_matmul(
    a: Value, b: Value, perm: Ints | None, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    _require_swap(a, perm)
    return _fused_matmul(a, b, alpha=alpha, transA=int(not transA), transB=transB)


@rule(
    lambda a, b, perm: onnx.MatMul(a, onnx.Transpose(b, perm=perm)),
    lambda a, b, perm, alpha, transA, transB: microsoft.FusedMatMul(
        a, onnx.Transpose(b, perm=perm), alpha=alpha, transA=transA, transB=transB
    ),
)
def right_transposed_matmul(
    a: Value, b: Value, perm: Ints | None, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    _require_swap(b, perm)
    return _fused_matmul(a, b, alpha=alpha, transA=transA, transB=int(not transB))
