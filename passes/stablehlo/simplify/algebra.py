"""Identities that hold for every value of the types that they take."""

from typing import Any

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dense_syntax import is_splat
from ....dialects.core.errors import require
from ....dialects.core.types import Array, DType, kind_of
from ....dialects.stablehlo.constraints import element_kind
from ...engine.rules import rule
from .. import arrays
from ..rebuilding import result_types

_OPPOSITE = {"EQ": "NE", "NE": "EQ", "LT": "GE", "GE": "LT", "GT": "LE", "LE": "GT"}


def splat(array: Array) -> Any:
    """The one number that a constant holds throughout."""
    require(is_splat(array), "the constant is not one number throughout")
    return array.flat[0]


def opposite(x: Value, y: Value, direction: str, ordering: str | None) -> Value:
    return hlo.compare(x, y, comparison_direction=_OPPOSITE[direction], compare_type=ordering)


def _all_ones(array: Array) -> bool:
    return bool(splat(array) == np.asarray(-1).astype(array.dtype))


@rule(
    lambda x: hlo.add(x, -0.0),
    lambda x: hlo.subtract(x, 0.0),
    lambda x: hlo.multiply(x, 1),
    lambda x: hlo.divide(x, 1),
    lambda x: hlo.power(x, 1),
    lambda x: hlo.or_(x, 0),
    lambda x: hlo.xor(x, 0),
    lambda x: hlo.shift_left(x, 0),
    lambda x: hlo.shift_right_arithmetic(x, 0),
    lambda x: hlo.shift_right_logical(x, 0),
)
def drop_neutral_operand(x: Value) -> Value:
    require(x.kind != "c", "complex arithmetic mixes an infinite part into the other")
    return x


@rule(lambda x, mask: hlo.and_(x, mask))
def and_with_all_ones(x: Value, mask: Array) -> Value:
    require(_all_ones(mask), "some bit of the mask is clear")
    return x


@rule(lambda x, mask: hlo.or_(x, mask))
def or_with_all_ones(mask: Array) -> Array:
    require(_all_ones(mask), "some bit of the mask is clear")
    return mask


@rule(lambda x, mask: hlo.xor(x, mask))
def xor_with_all_ones(x: Value, mask: Array) -> Value:
    require(_all_ones(mask), "some bit of the mask is clear")
    return ~x


@rule(lambda x: hlo.and_(x, 0), lambda x: hlo.xor(x, x))
def no_bits_left() -> int:
    return 0


@rule(lambda x: hlo.remainder(x, 1))
def remainder_of_one(x: Value) -> int:
    require(x.kind in "iu", "a float has a fraction")
    return 0


@rule(
    lambda x: hlo.and_(x, x),
    lambda x: hlo.or_(x, x),
    lambda x: hlo.maximum(x, x),
    lambda x: hlo.minimum(x, x),
)
def same_operands(x: Value) -> Value:
    return x


@rule(lambda x, bound: hlo.maximum(x, bound), lambda x, bound: hlo.minimum(x, bound))
def drop_unreachable_bound(x: Value, bound: Array, op: Operation) -> Value:
    require(x.kind != "c", "complex numbers have no extreme")
    extreme = arrays.extreme(x.dtype, highest=op.name == hlo.minimum.name)
    require(splat(bound).item() == extreme, "some value lies beyond the bound")
    return x


@rule(lambda x: hlo.negate(hlo.negate(x)), lambda x: hlo.not_(hlo.not_(x)), shared=True)
def cancel_involution(x: Value) -> Value:
    require(x.dtype != ml_dtypes.float8_e8m0fnu, "this type has no negative numbers")
    return x


@rule(
    lambda x: hlo.abs(hlo.abs(x)),
    lambda x: hlo.ceil(hlo.ceil(x)),
    lambda x: hlo.floor(hlo.floor(x)),
    lambda x: hlo.round_nearest_afz(hlo.round_nearest_afz(x)),
    lambda x: hlo.round_nearest_even(hlo.round_nearest_even(x)),
    shared=True,
)
def drop_repeat(op: Operation) -> Value:
    return Value(op.operands[0])


@rule(lambda x: hlo.abs(hlo.negate(x)), shared=True)
def abs_of_negation(x: Value) -> Value:
    require(x.dtype != ml_dtypes.float8_e8m0fnu, "this type has no negative numbers")
    return hlo.abs(x)


@rule(lambda x: hlo.power(x, 0))
def power_of_zero(x: Value) -> int:
    require(x.kind != "c", "a complex power goes through a logarithm")
    return 1


@rule(lambda x: hlo.power(x, 2))
def power_of_two(x: Value) -> Value:
    require(x.kind != "c", "a complex power goes through a logarithm")
    return x * x


@rule(lambda x, divisor: hlo.divide(x, divisor))
def divide_by_power_of_two(x: Value, divisor: Array) -> Value:
    require(x.kind == "f", "it does not divide floats")
    (fraction, exponent), limits = np.frexp(number := float(splat(divisor))), ml_dtypes.finfo(x.dtype)
    # Some devices take a subnormal number for zero.
    is_exact = abs(fraction) == 0.5 and abs(exponent - 1) <= min(-limits.minexp, limits.maxexp - 1)
    require(is_exact, "the reciprocal is not exact")
    return x * (1 / number)


@rule(
    lambda x, y, direction, ordering: hlo.not_(
        hlo.compare(x, y, comparison_direction=direction, compare_type=ordering)
    )
)
def negate_equality(x: Value, y: Value, direction: str, ordering: str | None) -> Value:
    require(direction in ("EQ", "NE"), "a NaN is neither less nor greater")
    return opposite(x, y, direction, ordering)


@rule(lambda x, flag, direction: hlo.compare(x, flag, comparison_direction=direction, compare_type=...))
def compare_with_flag(x: Value, flag: Array, direction: str) -> Value:
    require(x.kind == "b" and direction in ("EQ", "NE"), "it does not test booleans for equality")
    return x if splat(flag) == (direction == "EQ") else ~x


@rule(hlo.select)
def select_known(pred: Array, on_true: Value, on_false: Value) -> Value:
    return on_true if splat(pred) else on_false


@rule(lambda pred, x: hlo.select(pred, x, x))
def select_same(x: Value) -> Value:
    return x


@rule(lambda pred, x, y: hlo.select(hlo.not_(pred), x, y), shared=True)
def select_on_negation(pred: Value, x: Value, y: Value) -> Value:
    return hlo.select(pred, y, x)


@rule(lambda pred: hlo.select(pred, True, False))
def select_flags(pred: Value) -> Value:
    return pred


@rule(lambda x, y: hlo.real(hlo.complex(x, y)), lambda x, y: hlo.imag(hlo.complex(y, x)), shared=True)
def part_of_complex(x: Value) -> Value:
    return x


@rule(lambda z: hlo.complex(hlo.real(z), hlo.imag(z)), shared=True)
def complex_of_parts(z: Value) -> Value:
    return z


@rule(hlo.convert, hlo.bitcast_convert, hlo.real)
def drop_conversion_to_same_type(x: Value) -> Value:
    return x


def _holds_every_value(narrow: DType, wide: DType) -> bool:
    """Integers and floats stay apart: a float that does not fit saturates, where an integer wraps."""
    if kind_of(narrow) == "f":
        return wide in (np.float32, np.float64) and narrow.itemsize < wide.itemsize
    if kind_of(narrow) not in "biu" or kind_of(wide) not in "iu":
        return False
    if kind_of(narrow) == "b":
        return True
    inner, outer = ml_dtypes.iinfo(narrow), ml_dtypes.iinfo(wide)
    return outer.min <= inner.min and inner.max <= outer.max


@rule(lambda x: hlo.convert(hlo.convert(x)), shared=True)
def skip_widening(x: Value, op: Operation) -> Value:
    is_lossless = element_kind(x.type) != "q" and _holds_every_value(x.dtype, Value(op.operands[0]).dtype)
    require(is_lossless, "the first conversion may change a value")
    return hlo.convert(x, result=result_types(op)[0])


@rule(lambda x: hlo.bitcast_convert(hlo.bitcast_convert(x)), shared=True)
def cancel_bitcasts(x: Value) -> Value:
    return x
