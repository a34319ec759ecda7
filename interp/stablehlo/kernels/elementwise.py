"""Elementwise arithmetic, comparison and selection, on operands of any shapes that broadcast."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.errors import Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, DType, bit_width, kind_of, view
from ...registry import Kernel, Makes, binder, kernel
from . import special
from .numerics import LARGE, dtype_of, has_negative_zero, total_order, unsigned_bits, working_dtype


def _divide_integers(a: Array, b: Array) -> Array:
    # Rounds towards zero. As in XLA, x / 0 has all bits set.
    return np.where(b == 0, ~a.dtype.type(0), (a - np.fmod(a, b)) // b)


def _power_integers(base: Array, exponent: Array) -> Array:
    negative = exponent < 0
    power = np.power(base, np.where(negative, exponent & 1, exponent))
    return np.where(negative & (np.abs(base) != 1), base.dtype.type(0), power)


def _power_floats(base: Array, exponent: Array, out: Array | None = None) -> Array:
    """NumPy takes a square root for one exponent of 0.5, which is wrong for -inf and -0.0."""
    is_one = exponent.size == 1 or not all(exponent.strides)
    if is_one and (exponent == 0.5).any():
        base = np.where((exponent == 0.5) & ((base == 0) | np.isinf(base)), abs(base), base)
    return np.power(base, exponent, out=out)


def _extreme(highest: bool, a: Array, b: Array, out: Array | None = None) -> Array:
    """IEEE's maximum or minimum: NumPy's lets either zero win a tie."""
    choose = np.maximum if highest else np.minimum
    if a.ndim == 0:
        if b.ndim == 0 and (a < b or a > b):
            return a if (a > b) == highest else b
        a, b = b, a
    if b.ndim == 0 and b == b and (b != 0 or (highest and not np.signbit(b))):
        if a.size < LARGE:
            result = choose(a, b, out=out)
        else:  # several times quicker with a scalar
            result = a.clip(b, np.inf, out=out) if highest else a.clip(-np.inf, b, out=out)
        if b == 0 and (a.size < LARGE or has_negative_zero(result)):
            result += 0
        return result
    if max(a.size, b.size) >= LARGE and not has_negative_zero(a) and not has_negative_zero(b):
        return choose(a, b, out=out)
    result = choose(a, b)
    tied = (np.bitwise_and if highest else np.bitwise_or)(unsigned_bits(a), unsigned_bits(b))
    return np.where(a == b, tied.view(a.dtype), result)


def _sign(x: Array) -> Array:
    return np.copysign(np.sign(x), x)


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.copysign(whole + np.copysign(np.abs(x - whole) >= 0.5, x).astype(x.dtype), x)


def _logistic(x: Array, out: Array | None = None) -> Array:
    denominator = np.exp(-x)
    denominator += 1
    return np.divide(1, denominator, out=out)


def _complex_logistic(z: Array) -> Array:
    small = np.exp(np.where(np.real(z) < 0, z, -z))  # an infinite one would divide to NaN
    return np.where(np.real(z) < 0, small, 1) / (1 + small)


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _in_double(function: Kernel) -> Kernel:
    """For functions whose single-precision loops in NumPy miss by several ULP."""

    def run(*operands: Array) -> Array:
        wide = np.promote_types(operands[0].dtype, np.float64)
        return function(*(x.astype(wide) for x in operands)).astype(operands[0].dtype)

    return run


def _complex_atan2(y: Array, x: Array) -> Array:
    return -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))


def _complex_log1p(z: Array) -> Array:
    # NumPy's adds the 1 first, which loses a small z.
    x, y = np.real(z), np.imag(z)
    near = 0.5 * np.log1p(x * (2 + x) + y * y)
    return _complex(np.where(np.abs(z) < 0.5, near, np.log(np.abs(z + 1))), np.arctan2(y, x + 1))


def _complex(real: Array, imag: Array) -> Array:
    result = np.empty(np.broadcast(real, imag).shape, np.promote_types(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


# For each op, its function for each kind of operand: b(oolean), i(nteger), u(nsigned), f(loat), c(omplex).
_ARITHMETIC: dict[str, dict[str, Kernel]] = {
    "stablehlo.add": {"biufc": np.add},
    "stablehlo.subtract": {"iufc": np.subtract},
    "stablehlo.multiply": {"biufc": np.multiply},
    "stablehlo.divide": {"iu": _divide_integers, "fc": np.divide},
    "stablehlo.remainder": {"iu": lambda a, b: np.where(b == 0, a, np.fmod(a, b)), "f": np.fmod},
    "stablehlo.power": {"iu": _power_integers, "f": _power_floats, "c": _in_double(np.power)},
    "stablehlo.maximum": {"biuc": np.maximum, "f": partial(_extreme, True)},
    "stablehlo.minimum": {"biuc": np.minimum, "f": partial(_extreme, False)},
    "stablehlo.atan2": {"f": _in_double(np.arctan2), "c": _in_double(_complex_atan2)},
    "stablehlo.and": {"biu": np.bitwise_and},
    "stablehlo.or": {"biu": np.bitwise_or},
    "stablehlo.xor": {"biu": np.bitwise_xor},
    "stablehlo.not": {"biu": np.invert},
    "stablehlo.negate": {"iufc": np.negative},
    "stablehlo.abs": {"iufc": np.abs},
    "stablehlo.sign": {"iu": np.sign, "f": _sign, "c": _in_double(np.sign)},
    "stablehlo.ceil": {"f": np.ceil},
    "stablehlo.floor": {"f": np.floor},
    "stablehlo.round_nearest_even": {"f": np.rint},
    "stablehlo.round_nearest_afz": {"f": _round_away},
    "stablehlo.is_finite": {"f": np.isfinite},
    "stablehlo.sqrt": {"f": np.sqrt, "c": _in_double(np.sqrt)},
    "stablehlo.rsqrt": {"f": _rsqrt, "c": _in_double(_rsqrt)},
    "stablehlo.cbrt": {"f": _in_double(np.cbrt), "c": _in_double(lambda z: z ** (1 / 3))},
    "stablehlo.exp2": {"fc": _in_double(np.exp2)},
    "stablehlo.exponential": {"f": np.exp, "c": _in_double(np.exp)},
    "stablehlo.exponential_minus_one": {"fc": _in_double(np.expm1)},
    "stablehlo.log": {"f": np.log, "c": _in_double(np.log)},
    "stablehlo.log2": {"fc": _in_double(np.log2)},
    "stablehlo.log_plus_one": {"f": _in_double(np.log1p), "c": _in_double(_complex_log1p)},
    "stablehlo.logistic": {"f": _logistic, "c": _in_double(_complex_logistic)},
    "stablehlo.sine": {"f": np.sin, "c": _in_double(np.sin)},
    "stablehlo.cosine": {"f": np.cos, "c": _in_double(np.cos)},
    "stablehlo.tan": {"fc": _in_double(np.tan)},
    "stablehlo.tanh": {"f": np.tanh, "c": _in_double(np.tanh)},
    "stablehlo.complex": {"f": _complex},
    "stablehlo.real": {"fc": lambda z: np.array(z.real)},
    "stablehlo.imag": {"fc": lambda z: np.array(z.imag)},
    "chlo.erf": {"f": special.erf},
    "chlo.erfc": {"f": special.erfc},
    "chlo.erf_inv": {"f": special.erf_inv},
}
# On NumPy scalars, Python's operators are ten times quicker than the ufuncs.
_OPERATORS: dict[Kernel, Kernel] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


@cache
def arithmetic(name: str, dtype: DType, result: DType) -> Kernel:
    """The function of an op for operands of `dtype`."""
    function = next((f for kinds, f in _ARITHMETIC[name].items() if kind_of(dtype) in kinds), None)
    if function is None:
        raise Unsupported(f"there is no kernel for {dtype}")
    if (wide := working_dtype(dtype)) == dtype:
        return function
    return lambda *operands: function(*(x.astype(wide) for x in operands)).astype(result)


def _quickest(function: Kernel, op: Operation) -> Kernel:
    is_scalar = view(op.results[0].type).dims == () and kind_of(dtype_of(op.operands[0])) != "c"
    return _OPERATORS.get(function, function) if is_scalar else function


@binder(*_ARITHMETIC, makes=Makes.ELEMENTWISE)
def bind_arithmetic(op: Operation) -> Kernel:
    return _quickest(arithmetic(op.name, dtype_of(op.operands[0]), dtype_of(op.results[0])), op)


@binder("stablehlo.clamp", makes=Makes.ELEMENTWISE)
def bind_clamp(op: Operation) -> Kernel:
    dtype = dtype_of(op.results[0])
    maximum, minimum = (arithmetic(f"stablehlo.{name}", dtype, dtype) for name in ("maximum", "minimum"))
    return lambda low, x, high: minimum(maximum(x, low), high)


def _shift_right_arithmetic(bits: int, x: Array, count: Array) -> Array:
    spare = 8 * x.itemsize - bits
    signed = (x << spare).view(f"i{x.itemsize}") >> spare
    return unsigned_bits(signed >> np.minimum(count, bits - 1).view(signed.dtype))


def leading_zeros(bits: int, x: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        x = x | x >> shift
    return bits - np.bitwise_count(x).astype(x.dtype)


# These see unsigned integers, and are told how many bits count.
_BITWISE: dict[str, Callable[..., Array]] = {
    "stablehlo.shift_left": lambda bits, x, count: x << count,
    "stablehlo.shift_right_logical": lambda bits, x, count: x >> count,
    "stablehlo.shift_right_arithmetic": _shift_right_arithmetic,
    "stablehlo.popcnt": lambda bits, x: np.bitwise_count(x).astype(x.dtype),
    "stablehlo.count_leading_zeros": leading_zeros,
}
_UNSIGNED_UFUNCS = {"stablehlo.shift_left": np.left_shift, "stablehlo.shift_right_logical": np.right_shift}


@binder(*_BITWISE, makes=Makes.ELEMENTWISE)
def bind_bitwise(op: Operation) -> Kernel:
    dtype = dtype_of(op.results[0])
    if dtype.kind == "u" and op.name in _UNSIGNED_UFUNCS:
        return _UNSIGNED_UFUNCS[op.name]
    function, bits = _BITWISE[op.name], bit_width(dtype)
    if bits >= 8:
        return lambda *operands: function(bits, *map(unsigned_bits, operands)).view(dtype)
    mask = (1 << bits) - 1
    return lambda *operands: (function(bits, *(unsigned_bits(x) & mask for x in operands)) & mask).view(dtype)


_COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@binder("stablehlo.compare", makes=Makes.ELEMENTWISE)
def bind_compare(op: Operation) -> Kernel:
    attributes, dtype = attributes_of(op), dtype_of(op.operands[0])
    compare = _COMPARISONS[attributes["comparison_direction"]]
    if attributes.get("compare_type") == "TOTALORDER" and kind_of(dtype) == "f":
        return lambda a, b: compare(total_order(a), total_order(b))
    if (wide := working_dtype(dtype)) != dtype:
        return lambda a, b: compare(a.astype(wide), b.astype(wide))
    return _quickest(compare, op)


@kernel("stablehlo.select", makes=Makes.ELEMENTWISE)
def select(pred: Array, on_true: Any, on_false: Any, out: Array | None = None) -> Array:
    if pred.ndim == 0 and on_true.ndim == 0 and on_false.ndim == 0:
        return on_true if pred else on_false
    if max(pred.size, on_true.size, on_false.size) < LARGE or on_true.itemsize > 8:
        return np.where(pred, on_true, on_false)
    # `np.where` branches on each element, which is ten times slower when it cannot predict them.
    mask = np.negative(pred, dtype=f"u{on_true.itemsize}")
    parts = unsigned_bits(on_true) & mask, unsigned_bits(on_false) & ~mask
    return np.bitwise_or(*parts, out=None if out is None else unsigned_bits(out)).view(on_true.dtype)
