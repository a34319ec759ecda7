"""onnxruntime's products and convolutions, with activations, scales and transposes fused in."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array, Ints
from ....dialects.onnx import microsoft
from ....dialects.onnx.definitions import OnnxOp
from ....dialects.onnx.shape_rules import matmul_permutation
from ...engine.matching import Matched
from ...engine.recording import either, optional
from ...engine.rules import rule
from ..guards import attribute_from, order_of, require_dtype, scale_of

# The activations that each op has, and the attributes that are their parameters.
_OF_CONV = {"HardSigmoid": ("alpha", "beta"), "LeakyRelu": ("alpha",), "Relu": (), "Sigmoid": (), "Tanh": ()}
_OF_GEMM = _OF_CONV | {"Elu": ("alpha",), "Softplus": (), "Softsign": (), "ThresholdedRelu": ("alpha",)}


def _activations(table: Iterable[str]) -> list[OnnxOp]:
    return [getattr(onnx, name) for name in table]


_AFTER_GEMM, _AFTER_CONV = _activations(_OF_GEMM), _activations(_OF_CONV)


@rule(lambda a, b, c=None, f=_AFTER_GEMM, gemm=onnx.Gemm: f(gemm(a, b, c)))
def fused_gemm(a: Value, b: Value, f: Matched, gemm: Matched, c: Value | None = None) -> Value:
    require_dtype(a, np.float32)
    require(a.rank == 2, "its first operand is not a matrix")
    name = f.name.removeprefix("onnx.")
    parameters = {f"activation_{key}": f.attributes[key] for key in _OF_GEMM[name]}
    return microsoft.FusedGemm(a, b, c, activation=name, **parameters, **onnx.Gemm.given(gemm.op))


@rule(
    lambda a, b, residual, c=None, f=_AFTER_CONV, conv=onnx.Conv: f(
        optional(onnx.Add, conv(a, b, c), residual)
    ),
    lambda a, b, low, high, c=None, f=onnx.Clip, conv=onnx.Conv: f(conv(a, b, c), low, high),
)
def fused_conv(
    a: Value,
    b: Value,
    f: Matched,
    conv: Matched,
    c: Value | None = None,
    residual: Value | None = None,
    low: Array | None = None,
    high: Array | None = None,
) -> Value:
    require_dtype(a, np.float32)
    name = f.name.removeprefix("onnx.")
    if residual is not None:
        require(conv.result != residual, "it adds the convolution to itself")
        require(conv.result.sizes == residual.sizes, "the residual has another shape")
    if low is None or high is None:
        parameters = [f.attributes[key] for key in _OF_CONV[name]]
    else:
        parameters = [attribute_from(bound, a, "a bound") for bound in (low, high)]
    given = onnx.Conv.given(conv.op)
    return microsoft.FusedConv(
        a, b, c, residual, activation=name, activation_params=parameters or None, **given
    )


def _fused_matmul(a: Value, b: Value, **attributes: Any) -> Value:
    require_dtype(a, np.float32)
    require(min(a.rank, b.rank) >= 2, "an operand is a vector")
    return microsoft.FusedMatMul(a, b, **attributes)


def _product(a: Any, b: Any, transA: Any, transB: Any, **more: Any) -> Value:
    return either(onnx.MatMul(a, b), microsoft.FusedMatMul(a, b, transA=transA, transB=transB, **more))


@rule(
    lambda a, b, transA, transB, factor, divisor: either(
        (p := _product(a, b, transA, transB)) * factor, p / divisor
    )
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
    lambda a, b, perm, alpha, transA, transB: _product(
        onnx.Transpose(a, perm=perm), b, transA, transB, alpha=alpha
    )
)
def left_transposed_matmul(
    a: Value, b: Value, perm: Ints | None, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    _require_swap(a, perm)
    return _fused_matmul(a, b, alpha=alpha, transA=int(not transA), transB=transB)


@rule(
    lambda a, b, perm, alpha, transA, transB: _product(
        a, onnx.Transpose(b, perm=perm), transA, transB, alpha=alpha
    )
)
def right_transposed_matmul(
    a: Value, b: Value, perm: Ints | None, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    _require_swap(b, perm)
    return _fused_matmul(a, b, alpha=alpha, transA=transA, transB=int(not transB))
