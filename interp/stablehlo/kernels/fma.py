"""`fma`, rounded once. NumPy has none, so each rounding error is worked out and carried along."""

from fractions import Fraction

import numpy as np

from ....dialects.core.types import Array
from ...registry import Makes, kernel
from .numerics import signed_bits

_SAFE = 2.0**300
"""Products of doubles between this and its reciprocal neither overflow nor lose bits to underflow."""


def _sum_and_error(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def to_odd(rounded: Array, error: Array) -> Array:
    """Of the two neighbours of an inexact value, the odd one: rounding that again does no harm."""
    moves = (np.abs(error) > 0) & np.isfinite(rounded) & (signed_bits(rounded) & 1 == 0)
    return np.where(moves, np.nextafter(rounded, np.copysign(np.inf, error).astype(rounded.dtype)), rounded)


def _halves(x: Array) -> tuple[Array, Array]:
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _by_fractions(a: float, b: float, c: float) -> float:
    if not (np.isfinite(a) and np.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not np.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return np.inf if exact > 0 else -np.inf


def _of_doubles(a: Array, b: Array, c: Array) -> Array:
    (a_high, a_low), (b_high, b_low), product = _halves(a), _halves(b), a * b
    lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total, error = _sum_and_error(product, c)
    rest = to_odd(*_sum_and_error(error, lost))
    result = np.where(rest == 0, total, total + rest)
    is_safe = np.all([(x == 0) | ((np.abs(x) < _SAFE) & (np.abs(x) > 1 / _SAFE)) for x in (a, b, c)], 0)
    result[~is_safe] = list(map(_by_fractions, a[~is_safe], b[~is_safe], c[~is_safe]))
    return result


@kernel("stablehlo.fma", makes=Makes.ELEMENTWISE)
def fma(*operands: Array) -> Array:
    a, b, c = np.broadcast_arrays(*(np.asarray(x, np.float64) for x in operands))
    if (dtype := operands[0].dtype) == np.float64:
        return _of_doubles(a, b, c)
    total = to_odd(*_sum_and_error(a * b, c))
    if dtype != np.float32:  # ml_dtypes rounds a double to a single first
        total = to_odd(single := total.astype(np.float32), total - single)
    return total.astype(dtype)
