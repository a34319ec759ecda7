"""Ops that work element by element."""

import functools
from collections.abc import Callable

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty, is_same
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array
from ....dialects.stablehlo import chlo
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, compare, where, widened
from .guards import guard


def _variadic(combine: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda *operands: functools.reduce(combine, operands)


def _total(*operands: Value, count: int = 1) -> Value:
    """In 32 bits or more, since a partial sum may not fit."""
    total = functools.reduce(hlo.add, map(widened, operands))
    return cast(total if count == 1 else total / count, operands[0].dtype)


def _divisor(a: Value, b: Value) -> Value:
    if b.kind != "f" and not is_empty(a.shape):
        guard(compare(b, "NE", 0), "an integer is divided by zero")
    return b


def _comparison(direction: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: compare(a, direction, b)


_DIRECT: dict[str, Callable[..., Value]] = {
    "Abs": lambda x: x if x.kind == "u" else hlo.abs(x),
    "Acos": chlo.acos,
    "Acosh": chlo.acosh,
    "Add": hlo.add,
    "And": hlo.and_,
    "Asin": chlo.asin,
    "Asinh": chlo.asinh,
    "Atan": chlo.atan,
    "Atanh": chlo.atanh,
    "BitwiseAnd": hlo.and_,
    "BitwiseNot": hlo.not_,
    "BitwiseOr": hlo.or_,
    "BitwiseXor": hlo.xor,
    "Ceil": hlo.ceil,
    "Cos": hlo.cosine,
    "Cosh": chlo.cosh,
    "Div": lambda a, b: hlo.divide(a, _divisor(a, b)),
    "Equal": _comparison("EQ"),
    "Erf": chlo.erf,
    "Exp": hlo.exponential,
    "Expm1": hlo.exponential_minus_one,
    "Floor": hlo.floor,
    "Greater": _comparison("GT"),
    "GreaterOrEqual": _comparison("GE"),
    "IsNaN": lambda x: compare(x, "NE", x),
    "Less": _comparison("LT"),
    "LessOrEqual": _comparison("LE"),
    "Log": hlo.log,
    "Log1p": hlo.log_plus_one,
    "Max": _variadic(hlo.maximum),
    "Mean": lambda *operands: _total(*operands, count=len(operands)),
    "Min": _variadic(hlo.minimum),
    "Mul": hlo.multiply,
    "Neg": hlo.negate,
    "Not": hlo.not_,
    "Or": hlo.or_,
    "PRelu": lambda x, slope: where(x < 0, x * slope, x),
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: hlo.maximum(x, 0),
    "Round": hlo.round_nearest_even,
    "Sigmoid": hlo.logistic,
    "Sign": lambda x: hlo.minimum(x, 1) if x.kind == "u" else hlo.sign(x),
    "Sin": hlo.sine,
    "Sinh": chlo.sinh,
    "Softplus": lambda x: hlo.maximum(x, 0) + hlo.log_plus_one(hlo.exponential(-hlo.abs(x))),
    "Softsign": lambda x: x / (hlo.abs(x) + 1),
    "Sqrt": hlo.sqrt,
    "Sub": hlo.subtract,
    "Sum": _total,
    "Tan": hlo.tan,
    "Tanh": hlo.tanh,
    "Where": where,
    "Xor": hlo.xor,
}


@rule(*(getattr(onnx, name) for name in _DIRECT))
def lower_elementwise(*operands: Value, op: Operation) -> Value:
    return _DIRECT[op.name.removeprefix("onnx.")](*operands)


@rule(onnx.Identity)
def lower_identity(x: Value) -> Value:
    return x


@rule(onnx.Dropout)
def lower_dropout(
    x: Value, ratio: Value | None = None, training: Array | None = None, *, seed: int | None
) -> tuple[Value, Value]:
    is_off = training is None or not training.any() or (ratio is not None and not ratio.known().any())
    require(is_off, "in training mode it draws random numbers")
    return x, arrays.full(x.shape, True, np.bool_)


@rule(onnx.Pow)
def lower_pow(x: Value, y: Value) -> Value:
    if (
        is_same(y.type.size, 1)
        and y.rank <= x.rank
        and (exponent := y.constant) is not None
        and exponent.item() in (2, 3)
    ):
        return x * x if exponent.item() == 2 else x * x * x
    is_whole = "f" not in (x.kind, y.kind)
    common = x.dtype if x.dtype == y.dtype else np.dtype(f"{y.kind}8") if is_whole else np.float64
    return cast(hlo.power(cast(x, common), cast(y, common)), x.dtype)


def floored_remainder(a: Value, b: Value) -> Value:
    remainder = hlo.remainder(a, b)
    if a.kind == "u":
        return remainder
    moved = where(compare(remainder < 0, "NE", b < 0), remainder + b, remainder)
    zero = where(b < 0, -0.0, arrays.full((), 0, b.dtype)) if a.kind == "f" else remainder
    return where(compare(remainder, "EQ", 0), zero, moved)


@rule(onnx.Mod)
def lower_mod(a: Value, b: Value, *, fmod: int) -> Value:
    check(fmod in (0, 1), "fmod must be 0 or 1")
    return (hlo.remainder if fmod else floored_remainder)(a, _divisor(a, b))


@rule(onnx.BitShift)
def lower_bit_shift(x: Value, y: Value, *, direction: str) -> Value:
    require(direction in ("LEFT", "RIGHT"), f"direction = {direction!r} is not supported")
    right = hlo.shift_right_logical if x.kind == "u" else hlo.shift_right_arithmetic
    return (hlo.shift_left if direction == "LEFT" else right)(x, y)


@rule(onnx.IsInf)
def lower_is_inf(x: Value, *, detect_negative: int, detect_positive: int) -> Value:
    x = cast(x, np.float32) if x.dtype.itemsize == 1 else x  # which may have no infinity to compare with
    negative, positive = compare(x, "EQ", -np.inf), compare(x, "EQ", np.inf)
    return (negative & bool(detect_negative)) | (positive & bool(detect_positive))


@rule(onnx.Clip)
def lower_clip(x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    """A bound that is left out is the type's own, which an infinity exceeds."""
    largest = float(ml_dtypes.finfo(x.dtype).max) if x.kind == "f" else None
    for limit, bound, sign in ((hlo.maximum, low, -1), (hlo.minimum, high, 1)):
        if bound is not None:
            x = limit(x, arrays.reshape(bound, []))
        elif largest is not None:
            x = limit(x, sign * largest)
    return x


@rule(onnx.LeakyRelu)
def lower_leaky_relu(x: Value, *, alpha: float) -> Value:
    return hlo.maximum(x, x * alpha) if 0 < alpha <= 1 else where(x < 0, x * alpha, x)


@rule(onnx.ThresholdedRelu)
def lower_thresholded_relu(x: Value, *, alpha: float) -> Value:
    return where(widened(x) > alpha, x, 0)


@rule(onnx.Elu, onnx.Selu)
def lower_elu(x: Value, *, alpha: float, gamma: float | None = None) -> Value:
    y = where(x < 0, hlo.exponential_minus_one(x) * alpha, x)
    return y if gamma is None else y * gamma


@rule(onnx.Celu)
def lower_celu(x: Value, *, alpha: float) -> Value:
    """ONNX's own body for it is wrong for a negative `alpha`."""
    return where(x < 0, hlo.exponential_minus_one(x / alpha) * alpha, x)


@rule(onnx.Shrink)
def lower_shrink(x: Value, *, bias: float, lambd: float) -> Value:
    """ONNX's own body for it rounds the attributes to the operand's type."""
    real = widened(x) if x.kind == "f" else cast(x, np.float64)
    is_exact = x.kind != "f" and bias.is_integer()
    start, shift = (x, arrays.full((), int(bias), x.dtype)) if is_exact else (real, bias)
    return cast(where(real < -lambd, start + shift, where(real > lambd, start - shift, 0)), x.dtype)


@rule(onnx.HardSigmoid)
def lower_hard_sigmoid(x: Value, *, alpha: float, beta: float) -> Value:
    return hlo.minimum(hlo.maximum(x * alpha + beta, 0), 1)
