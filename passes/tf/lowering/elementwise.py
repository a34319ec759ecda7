"""Ops that work on each element."""

import math
from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.errors import check, require
from ....dialects.core.ops import OpDef
from ....dialects.core.types import bit_width
from ...engine.driver import RuleSet
from ...engine.rules import Rule, rule
from ...stablehlo import arrays
from ...stablehlo.arrays import assume_same, broadcast_to, cast, compare, conjugate, expand_dims, full, where
from .guards import guard

chlo = hlo.chlo


def _is_zero(x: Value) -> Value:
    return compare(x, "EQ", 0)


def without_nan(x: Value, instead: float) -> Value:
    return where(compare(x, "NE", x), instead, x)


def _unless_zero(factor: Value, product: Value) -> Value:
    """A factor of 0 wins over an infinity or a NaN."""
    return where(_is_zero(factor), 0, product)


def _like(x: Value, number: int) -> Value:
    require(x.kind != "O", "it is not made of numbers")
    return full(x.shape, number, x.dtype)


def _round(x: Value) -> Value:
    return hlo.round_nearest_even(x) if x.kind == "f" else x


def _divisor(y: Value) -> Value:
    if y.kind in "iu":
        guard(compare(y, "NE", 0), "integer division by zero")
    return y


def _truncate_divide(x: Value, y: Value) -> Value:
    quotient = x / _divisor(y)
    return where(quotient < 0, hlo.ceil(quotient), hlo.floor(quotient)) if x.kind == "f" else quotient


def _rounds_up(remainder: Value, y: Value) -> Value:
    return compare(remainder, "NE", 0) & compare(remainder < 0, "NE", y < 0)


def _floor_divide(x: Value, y: Value) -> Value:
    quotient = x / _divisor(y)
    return (
        hlo.floor(quotient) if x.kind == "f" else quotient - cast(_rounds_up(hlo.remainder(x, y), y), x.dtype)
    )


def _floor_mod(x: Value, y: Value) -> Value:
    remainder = hlo.remainder(x, _divisor(y))
    return where(_rounds_up(remainder, y), remainder + y, remainder)


def _power(x: Value, y: Value) -> Value:
    if y.kind == "i":
        guard(y >= 0, "integers to negative integer powers are not allowed")
    return x**y


def _shift(x: Value, y: Value, left: bool) -> Value:
    right = hlo.shift_right_arithmetic if x.kind == "i" else hlo.shift_right_logical
    return (hlo.shift_left if left else right)(x, hlo.minimum(hlo.maximum(y, 0), bit_width(x.dtype) - 1))


def _clip(x: Value, low: Value, high: Value) -> Value:
    for bound in (each for each in (low, high) if each.rank):
        assume_same(bound.shape, x.shape, "a bound must be a scalar, or shaped like the input")
    if x.kind == "c":
        return hlo.complex(*(_clip(part(x), part(low), part(high)) for part in (hlo.real, hlo.imag)))
    if x.kind == "f":  # a NaN is no bound
        low, high = without_nan(low, -math.inf), without_nan(high, math.inf)
    return hlo.maximum(hlo.minimum(x, high), low)


def _signed_like(x: Value, model: Value) -> Value:
    return where((model < 0) | (1 / model < 0), -hlo.abs(x), hlo.abs(x))


def _inverse(function: OpDef, x: Value) -> Value:
    """As in C, the sign of a zero says on which side of a branch cut a complex number lies."""
    y = function(x)
    if x.kind != "c":
        return y
    if function in (chlo.asinh, chlo.atan):
        return hlo.complex(_signed_like(hlo.real(y), hlo.real(x)), hlo.imag(y))
    side = -hlo.imag(x) if function is chlo.acos else hlo.imag(x)
    return hlo.complex(hlo.real(y), _signed_like(hlo.imag(y), side))


def _squared_difference(x: Value, y: Value) -> Value:
    difference = x - y
    return difference * conjugate(difference)


_EXPRESSIONS: dict[OpDef, Callable[..., Value]] = {
    tf.Abs: lambda x: x if x.kind == "u" else hlo.abs(x),
    tf.Acos: partial(_inverse, chlo.acos),
    tf.Acosh: partial(_inverse, chlo.acosh),
    tf.Add: hlo.add,
    tf.AddN: lambda *terms: reduce(hlo.add, terms),
    tf.AddV2: hlo.add,
    tf.Angle: lambda x: hlo.atan2(hlo.imag(x), hlo.real(x)),
    tf.Asin: partial(_inverse, chlo.asin),
    tf.Asinh: partial(_inverse, chlo.asinh),
    tf.Atan: partial(_inverse, chlo.atan),
    tf.Atan2: hlo.atan2,
    tf.Atanh: partial(_inverse, chlo.atanh),
    tf.BitwiseAnd: hlo.and_,
    tf.BitwiseOr: hlo.or_,
    tf.BitwiseXor: hlo.xor,
    tf.Ceil: hlo.ceil,
    tf.ClipByValue: _clip,
    tf.Complex: hlo.complex,
    tf.ComplexAbs: hlo.abs,
    tf.Conj: conjugate,
    tf.Cos: hlo.cosine,
    tf.Cosh: chlo.cosh,
    tf.Digamma: lambda x: where(_is_zero(x), -math.inf, chlo.digamma(x)),
    tf.Div: lambda x, y: x / _divisor(y),
    tf.DivNoNan: lambda x, y: _unless_zero(y, x / y),
    tf.Elu: lambda x: where(x < 0, hlo.exponential_minus_one(x), x),
    tf.Equal: lambda x, y: compare(x, "EQ", y),
    tf.Erf: chlo.erf,
    tf.Erfc: chlo.erfc,
    tf.Exp: hlo.exponential,
    tf.Expm1: hlo.exponential_minus_one,
    tf.Floor: hlo.floor,
    tf.FloorDiv: _floor_divide,
    tf.FloorMod: _floor_mod,
    tf.Greater: lambda x, y: x > y,
    tf.GreaterEqual: lambda x, y: x >= y,
    tf.Imag: hlo.imag,
    tf.Inv: lambda x: 1 / _divisor(x),
    tf.Invert: hlo.not_,
    tf.IsFinite: hlo.is_finite,
    tf.IsInf: lambda x: compare(hlo.abs(x), "EQ", float("inf")),
    tf.IsNan: lambda x: compare(x, "NE", x),
    tf.LeftShift: partial(_shift, left=True),
    tf.Less: lambda x, y: x < y,
    tf.LessEqual: lambda x, y: x <= y,
    tf.Lgamma: chlo.lgamma,
    tf.Log: hlo.log,
    tf.Log1p: hlo.log_plus_one,
    tf.LogicalAnd: hlo.and_,
    tf.LogicalNot: hlo.not_,
    tf.LogicalOr: hlo.or_,
    tf.Maximum: hlo.maximum,
    tf.Minimum: hlo.minimum,
    tf.Mod: lambda x, y: hlo.remainder(x, _divisor(y)),
    tf.Mul: hlo.multiply,
    tf.MulNoNan: lambda x, y: _unless_zero(y, x * y),
    tf.Neg: hlo.negate,
    tf.NextAfter: chlo.next_after,
    tf.NotEqual: lambda x, y: compare(x, "NE", y),
    tf.OnesLike: partial(_like, number=1),
    tf.Polygamma: chlo.polygamma,
    tf.PopulationCount: lambda x: cast(hlo.popcnt(x), np.uint8),
    tf.Pow: _power,
    tf.Real: hlo.real,
    tf.RealDiv: lambda x, y: x / _divisor(y),
    tf.Reciprocal: lambda x: 1 / _divisor(x),
    tf.ReciprocalGrad: lambda y, dy: _unless_zero(dy, -conjugate(y * y) * dy),
    tf.Relu: lambda x: hlo.maximum(x, 0),
    tf.Relu6: lambda x: hlo.minimum(hlo.maximum(x, 0), 6),
    tf.Relu6Grad: lambda dy, x: dy * cast((x > 0) & (x < 6), dy.dtype),
    tf.ReluGrad: lambda dy, x: dy * cast(x > 0, dy.dtype),
    tf.RightShift: partial(_shift, left=False),
    tf.Rint: _round,
    tf.Round: _round,
    tf.Rsqrt: hlo.rsqrt,
    tf.RsqrtGrad: lambda y, dy: _unless_zero(dy, -0.5 * (dy * conjugate(y)) * conjugate(y * y)),
    tf.SelectV2: where,
    tf.Selu: lambda x: where(
        x < 0, 1.7580993408473768 * hlo.exponential_minus_one(x), 1.0507009873554805 * x
    ),
    tf.Sigmoid: hlo.logistic,
    tf.SigmoidGrad: lambda y, dy: dy * y * (1 - y),
    tf.Sign: lambda x: hlo.minimum(x, 1) if x.kind == "u" else hlo.sign(x),
    tf.Sin: hlo.sine,
    tf.Sinh: chlo.sinh,
    tf.Softplus: lambda x: hlo.maximum(x, 0) + hlo.log_plus_one(hlo.exponential(-hlo.abs(x))),
    tf.Softsign: lambda x: x / (hlo.abs(x) + 1),
    tf.Sqrt: hlo.sqrt,
    tf.SqrtGrad: lambda y, dy: _unless_zero(dy, 0.5 * dy / conjugate(y)),
    tf.Square: lambda x: x * x,
    tf.SquaredDifference: _squared_difference,
    tf.Sub: hlo.subtract,
    tf.Tan: hlo.tan,
    tf.Tanh: hlo.tanh,
    tf.TanhGrad: lambda y, dy: dy * (1 - y * y),
    tf.TruncateDiv: _truncate_divide,
    tf.TruncateMod: lambda x, y: hlo.remainder(x, _divisor(y)),
    tf.Xdivy: lambda x, y: _unless_zero(x, x / y),
    tf.Xlog1py: lambda x, y: _unless_zero(x, x * hlo.log_plus_one(y)),
    tf.Xlogy: lambda x, y: _unless_zero(x, x * hlo.log(y)),
    tf.ZerosLike: partial(_like, number=0),
    tf.Zeta: chlo.zeta,
}
_UNBROADCAST = {tf.AddN, *(op for op in _EXPRESSIONS if op.name.endswith("Grad"))}


def _rule_for(definition: OpDef, expression: Callable[..., Value]) -> Rule:
    def lower(*operands: Value) -> Value:
        require(all(operand.kind != "O" for operand in operands), "it does not work on numbers")
        for x in operands if definition in _UNBROADCAST else ():
            assume_same(x.shape, operands[0].shape, "its shapes differ")
        return expression(*operands)

    lower.__name__ = definition.name.replace(".", "_")
    return rule(definition)(lower)


TABLE = RuleSet(_rule_for(*row) for row in _EXPRESSIONS.items())


@rule(tf.Equal, tf.NotEqual)
def tf_lenient_equal(x: Value, y: Value, *, incompatible_shape_error: bool, op: Operation) -> Value:
    """With the error turned off, shapes that do not broadcast are simply unequal."""
    require(not incompatible_shape_error, "it is strict")
    is_equal = op.name == tf.Equal.name
    if all(a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1])):
        return (tf.Equal if is_equal else tf.NotEqual)(x, y)
    return full((), not is_equal, np.bool_)


@rule(tf.ApproximateEqual)
def tf_approximate_equal(x: Value, y: Value, *, tolerance: float) -> Value:
    require(x.kind in "fc", "it works on integers")
    assume_same(x.shape, y.shape, "its shapes differ")
    return hlo.abs(x - y) <= tolerance


@rule(tf.LeakyRelu)
def tf_leaky_relu(x: Value, *, alpha: float) -> Value:
    return where(x > 0, x, x * float(np.float32(alpha)))


@rule(tf.Select)
def tf_select(condition: Value, x: Value, y: Value) -> Value:
    """A vector picks whole rows."""
    wanted = x.shape[: condition.rank] if condition.rank < 2 else x.shape
    assume_same(x.shape, y.shape, "its shapes do not match")
    assume_same(condition.shape, wanted, "its shapes do not match")
    return where(broadcast_to(condition, x.shape, range(condition.rank)), x, y)


@rule(tf.BiasAdd)
def tf_bias_add(x: Value, bias: Value, *, data_format: str) -> Value:
    axis = 1 if data_format == "NCHW" else x.rank - 1
    check(x.rank > 1, problem := "the bias must have one element for each channel")
    assume_same(bias.shape, [x.shape[axis]], problem)
    return x + broadcast_to(bias, x.shape, [axis])


@rule(tf.Bucketize)
def tf_bucketize(x: Value, *, boundaries: tuple[float, ...]) -> Value:
    edges = np.array(boundaries, np.float32)
    check(not (np.diff(edges) < 0).any(), "its boundaries must be sorted")
    x = x if x.kind == "f" else cast(x, np.float32)
    below = expand_dims(x, -1) < edges.astype(x.dtype)
    return len(edges) - arrays.reduce(hlo.add, cast(below, np.int32), -1)
