"""Classes of ops, and conditions, that several rules share."""

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Operation

from ...dialects import onnx
from ...dialects.core.builder import Value
from ...dialects.core.errors import require
from ...dialects.core.ops import OpDef
from ...dialects.core.types import Array, Ints, Type


def _ops(names: str) -> tuple[OpDef, ...]:
    return tuple(getattr(onnx, name) for name in names.split())


UNARY = _ops(
    """Abs Cast Ceil Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish IsNaN LeakyRelu Log Neg Not Reciprocal Relu
    Round Selu Sigmoid Sign Sin Softplus Softsign Sqrt Tanh"""
)
BROADCASTING = _ops(
    "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Or Pow Sub Sum Where Xor"
)
FLOATS = (np.float32, np.float16, ml_dtypes.bfloat16)
"""Those that the fused layers compute in 32 bits."""


def order_of(x: Value, perm: Ints | None) -> list[int]:
    return list(reversed(range(x.rank)) if perm is None else perm)


def result_type(op: Operation) -> Type:
    return Value(op.results[0]).type


def require_dtype(x: Value, *dtypes: DTypeLike) -> None:
    require(x.dtype in dtypes, f"the fused op does not take {x.dtype}, or computes it in another precision")


def require_same_shape(op: Operation, x: Value) -> None:
    """A constant in the pattern could have broadcast `x`, and the fused op would not."""
    require(Value(op.results[0]).sizes == x.sizes, "an operand broadcasts the result")


def attribute_from(constant: Array, x: Value, what: str) -> float:
    """The one number that `constant` applies to `x`, as a float attribute can hold it."""
    require(constant.size == 1 and constant.ndim <= x.rank, f"{what} is not a single number")
    with np.errstate(over="ignore"):
        number = float(np.float32(constant.item()))
    require(number == constant.item() and np.isfinite(number), f"{what} is not a finite 32-bit float")
    return number


def scale_of(x: Value, factors: list[Array | None], *divisors: Array | None) -> float:
    """Runtimes skip the product for a scale of 0, and flush a subnormal one."""
    scale = float(np.prod([attribute_from(f, x, "the scale") for f in factors if f is not None]))
    for divisor in (each for each in divisors if each is not None):
        require(divisor.all(), "it divides by 0")
        scale /= attribute_from(divisor, x, "the divisor")
    limits = np.finfo(np.float32)
    require(
        float(limits.tiny) <= abs(scale) <= float(limits.max), f"a scale of {scale} is not a normal float"
    )
    return scale
