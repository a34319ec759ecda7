"""Elementwise ops, with the kernels' choices where the spec leaves one: division by zero, and what does not fit."""

from collections.abc import Callable
from functools import partial, reduce
from typing import TypeAlias

import ml_dtypes
import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, kind_of, view
from ....interp.registry import Kernel
from ...prove import terms
from ...prove.terms import Term, apply, bitcast, compare, constant, each, is_nan, leaf, pair, select, unsigned
from .table import binds

Scalar: TypeAlias = Callable[..., Term]
_F32 = np.dtype(np.float32)


def _is(op: str) -> Scalar:
    return partial(apply, op)


def _by_parts(op: str) -> Scalar:
    def function(*operands: Term) -> Term:
        return pair(*(apply(op, *parts) for parts in zip(*(x.args for x in operands))))

    return function


def _count_of_ones(x: Term) -> Term:
    return reduce(Term.__add__, _bits(x))


def _bits(x: Term) -> list[Term]:
    return [apply("lshr", x, place) & 1 for place in range(8 * x.dtype.itemsize)]


def _leading_zeros(x: Term) -> Term:
    count = constant(width := 8 * x.dtype.itemsize, x.dtype)
    for place, bit in enumerate(_bits(x)):
        count = select(compare("eq", bit, 0), count, width - 1 - place)
    return count


def _sign(x: Term) -> Term:
    return select(compare("lt", x, 0), -1, select(compare("lt", 0, x), 1, x))


def _power(x: Term, exponent: Term) -> Term:
    """Only a constant exponent tells anything."""
    number, one = exponent.number, constant(1, x.dtype)
    if number in (0, 1):
        return x if number else one
    if x.kind == "f" or number is None:
        return leaf("function", x.dtype, x, exponent, detail="power")
    if number < 0:
        is_unit = compare("eq", x, 1) | compare("eq", x, -1)
        return select(is_unit, x if number % 2 else one, 0)
    half = _power(x, constant(number // 2, x.dtype))
    return half * half * x if number % 2 else half * half


def _divide(a: Term, b: Term) -> Term:
    return select(compare("eq", b, 0), -1, apply("div", a, b))


def _remainder(a: Term, b: Term) -> Term:
    return select(compare("eq", b, 0), a, apply("rem", a, b))


def _rsqrt(x: Term) -> Term:
    return cast(apply("div", 1, apply("sqrt", _widened(x))), x.dtype)


def _clamp(low: Term, x: Term, high: Term) -> Term:
    return scalar("minimum", x.dtype)(scalar("maximum", x.dtype)(x, low), high)


def _itself(x: Term) -> Term:
    return x


def _part(index: int, x: Term) -> Term:
    return (*terms.parts(x), constant(0, terms.parts(x)[0].dtype))[index]


# For each op, its term for each kind of operand. Where there is none, it is an uninterpreted function.
_SCALARS: dict[str, dict[str, Scalar]] = {
    "add": {"b": _is("or"), "iuf": _is("add"), "c": _by_parts("add")},
    "subtract": {"iuf": _is("sub"), "c": _by_parts("sub")},
    "multiply": {"b": _is("and"), "iuf": _is("mul")},
    "divide": {"iu": _divide, "f": _is("div")},
    "remainder": {"iu": _remainder},
    "power": {"iuf": _power},
    "maximum": {"b": _is("or"), "iuf": _is("max")},
    "minimum": {"b": _is("and"), "iuf": _is("min")},
    "clamp": {"biufc": _clamp},
    "and": {"biu": _is("and")},
    "or": {"biu": _is("or")},
    "xor": {"biu": _is("xor")},
    "not": {"biu": _is("not")},
    "shift_left": {"iu": _is("shl")},
    "shift_right_logical": {"iu": _is("lshr")},
    "shift_right_arithmetic": {"iu": _is("ashr")},
    "popcnt": {"iu": _count_of_ones},
    "count_leading_zeros": {"iu": _leading_zeros},
    "negate": {"iuf": _is("neg"), "c": _by_parts("neg")},
    "abs": {"if": _is("abs"), "u": _itself},
    "sign": {"iuf": _sign},
    "ceil": {"f": _is("ceil")},
    "floor": {"f": _is("floor")},
    "round_nearest_even": {"f": _is("round_even")},
    "round_nearest_afz": {"f": _is("round_away")},
    "is_finite": {"f": terms.is_finite},
    "sqrt": {"f": _is("sqrt")},
    "rsqrt": {"f": _rsqrt},
    "fma": {"f": _is("fma")},
    "complex": {"f": pair},
    "real": {"fc": partial(_part, 0)},
    "imag": {"fc": partial(_part, 1)},
    "select": {"biufc": select},
}
_FUNCTIONS = """atan2 cbrt cosine exp2 exponential exponential_minus_one log log2 log_plus_one logistic sine tan tanh
    reduce_precision chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.bessel_i1e chlo.cosh
    chlo.digamma chlo.erf chlo.erf_inv chlo.erfc chlo.lgamma chlo.next_after chlo.polygamma chlo.sinh chlo.zeta"""
UNINTERPRETED = _FUNCTIONS.split()


def scalar(name: str, dtype: DType, result: DType | None = None, settings: str = "") -> Scalar:
    """The term of an op for operands of `dtype`."""
    known = (function for kinds, function in _SCALARS.get(name, {}).items() if kind_of(dtype) in kinds)
    label = "complex " * (kind_of(dtype) == "c") + name + settings
    return next(known, None) or partial(leaf, "function", dtype if result is None else result, detail=label)


@binds(*_SCALARS, *UNINTERPRETED)
def bind_elementwise(op: Operation) -> Kernel:
    given = sorted((name, value) for name, value in attributes_of(op).items() if value is not None)
    settings = "".join(f" {name}={value}" for name, value in given)
    dtypes = view(op.operand_types[-1]).dtype, view(op.result_types[0]).dtype
    return partial(each, scalar(op.name.removeprefix("stablehlo."), *dtypes, settings))


def _widened(x: Term) -> Term:
    return terms.convert(x, _F32) if x.kind == "f" and x.dtype.itemsize < 4 else x


def total_order(x: Term) -> Term:
    """An integer that is ordered as the number is, with -NaN first and -0.0 before 0.0."""
    if x.kind != "f":
        return x
    bits = bitcast(x, np.dtype(f"i{x.dtype.itemsize}"))
    return select(compare("lt", bits, 0), bits ^ np.iinfo(bits.dtype).max, bits)


def compared(direction: str, a: Term, b: Term) -> Term:
    if direction == "NE":
        return ~compared("EQ", a, b)
    if direction in ("GT", "GE"):
        return compared(direction.replace("G", "L"), b, a)
    if a.kind != "c":
        return compare(direction.lower(), a, b)
    if direction != "EQ":
        return leaf("function", terms.BOOL, a, b, detail=f"complex compare comparison_direction={direction}")
    return compare("eq", a.args[0], b.args[0]) & compare("eq", a.args[1], b.args[1])


@binds("compare")
def bind_compare(op: Operation) -> Kernel:
    attributes = attributes_of(op)
    key = total_order if attributes.get("compare_type") == "TOTALORDER" else _itself

    def function(a: Term, b: Term) -> Term:
        return compared(attributes["comparison_direction"], key(a), key(b))

    return partial(each, function)


def cast(x: Term, dtype: DType) -> Term:
    kind = kind_of(dtype)
    if x.dtype == dtype:
        return x
    if kind == "c":
        return pair(*(cast(_part(index, x), terms.part_of(dtype)) for index in (0, 1)))
    if (x := _part(0, x)).kind == "b":
        return select(x, constant(1, dtype), 0)
    if kind == "b":
        return ~compare("eq", x, 0)
    if x.kind == "f" and kind != "f":
        x, bounds = _widened(x), np.iinfo(dtype)
        inside = select(compare("le", x, float(bounds.min)), bounds.min, terms.convert(x, dtype))
        return select(is_nan(x), 0, select(compare("le", float(bounds.max + 1), x), bounds.max, inside))
    # ml_dtypes rounds to a single first.
    return terms.convert(terms.convert(x, _F32) if dtype == ml_dtypes.bfloat16 else x, dtype)


def cast_all(array: Array, dtype: DType) -> Array:
    return each(partial(cast, dtype=dtype), array)


@binds("convert")
def bind_convert(op: Operation) -> Kernel:
    return partial(cast_all, dtype=view(op.result_types[0]).dtype)


@binds("bitcast_convert")
def bind_bitcast_convert(op: Operation) -> Kernel | None:
    old, new = view(op.operand_types[0]).dtype, view(op.result_types[0]).dtype
    if old == new:
        return np.asarray
    if {kind_of(old), kind_of(new)} & {"b", "c"}:
        return None
    places = np.arange(0, 8 * max(old.itemsize, new.itemsize), 8 * min(old.itemsize, new.itemsize))

    def piece(x: Term, place: int) -> Term:
        return bitcast(terms.convert(apply("lshr", bitcast(x, unsigned(old)), place), unsigned(new)), new)

    def joined(*pieces: Term) -> Term:
        wide = (terms.convert(bitcast(x, unsigned(old)), unsigned(new)) for x in pieces)
        return bitcast(reduce(Term.__or__, map(partial(apply, "shl"), wide, places.tolist())), new)

    def run(x: Array) -> Array:
        if old.itemsize == new.itemsize:
            return each(partial(bitcast, dtype=new), x)
        if old.itemsize > new.itemsize:
            return each(piece, x[..., None], places)
        return each(joined, *(x[..., at] for at in range(len(places))))

    return run
