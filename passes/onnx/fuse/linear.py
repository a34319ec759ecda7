"""A product of matrices takes in its transposes, its scale and its bias, as a Gemm."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects.core.broadcasting import fits
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from .guards import require_dtype, scale_of
from .layout import order_of


def _gemm(a: Value, b: Value, c: Value | None = None, **attributes: Any) -> Value:
    require(a.rank == b.rank == 2, "its operands are not matrices")
    require_dtype(a, np.float16, ml_dtypes.bfloat16, np.float32, np.float64)
    given = {name: value for name, value in attributes.items() if value != onnx.Gemm.defaults[name]}
    return onnx.Gemm(a, b, c, **given)


def _bare(a: Any, b: Any, transA: Any, transB: Any, **more: Any) -> Value:
    return onnx.Gemm(a, b, transA=transA, transB=transB, beta=..., **more)


def _with_transposed(side: int) -> list[Callable[..., Value]]:
    def operands(a: Value, b: Value, perm: Any) -> tuple[Value, Value]:
        return (a, onnx.Transpose(b, perm=perm)) if side else (onnx.Transpose(a, perm=perm), b)

    return [
        lambda a, b, perm: onnx.MatMul(*operands(a, b, perm)),
        lambda a, b, perm, alpha, beta, transA, transB, c=None: onnx.Gemm(
            *operands(a, b, perm), c, alpha=alpha, beta=beta, transA=transA, transB=transB
        ),
    ]


def _absorb_transpose(side: int) -> Any:
    def absorb(
        a: Value,
        b: Value,
        perm: Ints | None,
        c: Value | None = None,
        alpha: float = 1.0,
        beta: float = 1.0,
        transA: int = 0,
        transB: int = 0,
    ) -> Value:
        require(order_of((a, b)[side], perm) == [1, 0], "it does not swap rows and columns")
        transA, transB = (int(bool(flag) != (index == side)) for index, flag in enumerate((transA, transB)))
        return _gemm(a, b, c, alpha=alpha, beta=beta, transA=transA, transB=transB)

    absorb.__name__ = f"gemm_from_{('left', 'right')[side]}_transpose"
    return rule(*_with_transposed(side))(absorb)


gemm_from_left_transpose, gemm_from_right_transpose = map(_absorb_transpose, (0, 1))


@rule(
    lambda a, b, factor: onnx.Mul(onnx.MatMul(a, b), factor),
    lambda a, b, divisor: onnx.Div(onnx.MatMul(a, b), divisor),
    lambda a, b, transA, transB, factor: onnx.Mul(_bare(a, b, transA, transB), factor),
    lambda a, b, transA, transB, divisor: onnx.Div(_bare(a, b, transA, transB), divisor),
)
def gemm_from_scale(
    a: Value,
    b: Value,
    transA: int = 0,
    transB: int = 0,
    factor: Array | None = None,
    divisor: Array | None = None,
) -> Value:
    require_dtype(a, np.float32, *([np.float64] if divisor is None else []))
    return _gemm(a, b, alpha=scale_of(a, [factor], divisor), transA=transA, transB=transB)


@rule(
    lambda a, b, c: onnx.Add(onnx.MatMul(a, b), c),
    lambda a, b, c, alpha, transA, transB: onnx.Add(_bare(a, b, transA, transB, alpha=alpha), c),
)
def gemm_from_bias(
    a: Value, b: Value, c: Value, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    require(a.rank == b.rank == 2, "its operands are not matrices")
    product = a.sizes[bool(transA)], b.sizes[not transB]
    require(fits(c.sizes, product), "the bias is wider than the product")
    return _gemm(a, b, c, alpha=alpha, transA=transA, transB=transB)
