"""A product of matrices takes in its transposes, its scale and its bias, as a Gemm."""

from typing import Any

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects.core.broadcasting import fits
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array, Ints
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import order_of, require_dtype, scale_of


def _gemm(a: Value, b: Value, c: Value | None = None, **attributes: Any) -> Value:
    require(a.rank == b.rank == 2, "its operands are not matrices")
    require_dtype(a, np.float16, ml_dtypes.bfloat16, np.float32, np.float64)
    given = {name: value for name, value in attributes.items() if value != onnx.Gemm.defaults[name]}
    return onnx.Gemm(a, b, c, **given)


def _product(a: Any, b: Any, transA: Any, transB: Any, **more: Any) -> Value:
    """With no bias."""
    return either(onnx.MatMul(a, b), onnx.Gemm(a, b, transA=transA, transB=transB, beta=..., **more))


def _absorb_transpose(
    side: int, operands: list[Value], perm: Ints | None, c: Value | None, **given: Any
) -> Value:
    require(order_of(operands[side], perm) == [1, 0], "it does not swap rows and columns")
    flag = ("transA", "transB")[side]
    return _gemm(operands[0], operands[1], c, **given | {flag: int(not given.get(flag))})


@rule(
    lambda a, b, perm, c=None, **given: either(
        (t := onnx.Transpose(a, perm=perm)) @ b, onnx.Gemm(t, b, c, **given)
    )
)
def gemm_from_left_transpose(
    a: Value, b: Value, perm: Ints | None, c: Value | None = None, **given: Any
) -> Value:
    return _absorb_transpose(0, [a, b], perm, c, **given)


@rule(
    lambda a, b, perm, c=None, **given: either(
        a @ (t := onnx.Transpose(b, perm=perm)), onnx.Gemm(a, t, c, **given)
    )
)
def gemm_from_right_transpose(
    a: Value, b: Value, perm: Ints | None, c: Value | None = None, **given: Any
) -> Value:
    return _absorb_transpose(1, [a, b], perm, c, **given)


@rule(
    lambda a, b, transA, transB, factor, divisor: either(
        (p := _product(a, b, transA, transB)) * factor, p / divisor
    )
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


@rule(lambda a, b, c, alpha, transA, transB: _product(a, b, transA, transB, alpha=alpha) + c)
def gemm_from_bias(
    a: Value, b: Value, c: Value, alpha: float = 1.0, transA: int = 0, transB: int = 0
) -> Value:
    require(a.rank == b.rank == 2, "its operands are not matrices")
    product = a.sizes[bool(transA)], b.sizes[not transB]
    require(fits(c.sizes, product), "the bias is wider than the product")
    return _gemm(a, b, c, alpha=alpha, transA=transA, transB=transB)
