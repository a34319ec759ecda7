"""The error, gamma, zeta and Bessel functions, from series and from polynomials fitted to SciPy's values."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import add
from typing import Any

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.types import Array
from ....dialects.stablehlo import chlo
from .elementary import equal, formula

# B(2), B(4), ...
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
_ASYMPTOTIC = 12
"""From here on, series in those numbers reach double precision."""


@dataclass(frozen=True)
class _Fit:
    """The Chebyshev series of `function(scipy.special, t)` on an interval."""

    function: Callable[[Any, Array], Array]
    low: float
    high: float
    degree: int

    @cached_property
    def coefficients(self) -> Array:
        special, count = importlib.import_module("scipy.special"), 4 * self.degree
        nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
        values = self.function(special, self.low + (nodes + 1) * (self.high - self.low) / 2)
        series = importlib.import_module("scipy.fft").dct(values)[: self.degree + 1] / count
        series[0] /= 2
        return series

    def __call__(self, t: Value) -> Value:
        """Clenshaw's recurrence, on the terms that count in the precision of `t`."""
        first, *others, last = np.polynomial.chebyshev.chebtrim(
            self.coefficients, float(np.finfo(t.dtype).eps) / 64
        ).tolist()
        twice = (t - (self.low + self.high) / 2) * (4 / (self.high - self.low))
        present, previous = last, 0.0
        for coefficient in reversed(others):
            present, previous = twice * present + (coefficient - previous), present
        return twice * present / 2 + (first - previous)


def _series(coefficients: list[float], t: Value) -> Value:
    """The sum of `coefficients[k] * t ** k`."""
    return reduce(
        lambda total, c: total * t + c, coefficients[-3::-1], t * coefficients[-1] + coefficients[-2]
    )


def _erf_inv_ratio(special: Any, t: Array) -> Array:
    """`erf_inv(x) / (x t)`, where `t * t` is `2 - log(1 - x * x)`."""
    x = np.sqrt(-np.expm1(2 - t * t))
    return np.where(x < 0.5, special.erfinv(x), special.erfcinv(np.exp(2 - t * t) / (1 + x))) / (x * t)


def _lgamma_ratio(special: Any, t: Array) -> Array:
    """`lgamma(x) sqrt(x) / ((x - 1) (x - 2))`, where `t` is `log(x)`."""
    x = np.exp(t)
    # SciPy's own value is only absolutely accurate near the zeros, so Taylor's series at 2 stands in.
    u, powers = np.where(x < 1.5, x - 1, x - 2), np.arange(60, 1, -1)
    series = u * np.polyval([*(special.zeta(powers, 2) * (-1) ** powers / powers), 1 - np.euler_gamma], u)
    value = np.where(x > 2.5, special.gammaln(x), series - np.where(x < 1.5, np.log1p(u), 0))
    return value * np.sqrt(x) / ((x - 1) * (x - 2))


_ERF = _Fit(lambda special, t: special.erf(np.sqrt(t)) / np.sqrt(t), 0, 1, 12)
_ERFC = _Fit(lambda special, t: special.erfcx(1 / t - 1) / t, 1 / 31, 1, 34)
_ERF_INV = _Fit(_erf_inv_ratio, math.sqrt(2), math.sqrt(39), 52)
_LGAMMA = _Fit(_lgamma_ratio, 0, math.log(_ASYMPTOTIC), 24)
_I1E = _Fit(lambda special, t: special.i1e(4 * (1 - t) / t) / ((1 - t) * np.sqrt(t)), 0, 1, 48)


@formula(chlo.erfc)
def complementary_error(x: Value) -> Value:
    size = hlo.minimum(hlo.abs(x), 30)
    # The square of `head` is exact, so the exponential does not magnify a rounding error.
    head, t = hlo.floor(size * 64) / 64, 1 / (1 + size)
    tail = hlo.exponential(-head * head) * (hlo.exponential((head - size) * (head + size)) * t * _ERFC(t))
    return hlo.select(x < 0, 2 - tail, tail)


@formula(chlo.erf)
def error_function(x: Value) -> Value:
    size = hlo.abs(x)
    return hlo.select(size < 1, x * _ERF(x * x), hlo.sign(x) * (1 - chlo.erfc(size)))


@formula(chlo.erf_inv)
def inverse_error(x: Value) -> Value:
    t = hlo.sqrt(2 - hlo.log((1 - x) * (1 + x)))
    return x * hlo.select(equal(hlo.abs(x), 1), math.inf, t * _ERF_INV(t))


@formula(chlo.bessel_i1e)
def scaled_bessel(x: Value) -> Value:
    require(x.kind == "f", "there is no formula for complex numbers")
    size = hlo.abs(x)
    t = 4 / (4 + size)
    return hlo.sign(x) * hlo.select(t < 0.5, 1 - t, size * t / 4) * hlo.sqrt(t) * _I1E(t)


def _is_pole(x: Value) -> Value:
    return (x <= 0) & equal(x, hlo.floor(x))


def _angle(x: Value) -> Value:
    """`pi x`, less whole multiples of pi."""
    return math.pi * (x - hlo.round_nearest_even(x))


@formula(chlo.lgamma)
def log_gamma(x: Value) -> Value:
    size = hlo.abs(x)
    is_small = size < 1
    y = hlo.select(is_small, size + 1, size)
    # The zeros at 1 and 2 are factors, so the error stays relative near them.
    zeros = (size - 1) * hlo.select(is_small, size, size - 2) + 0.0  # never -0.0
    near = zeros * _LGAMMA(hlo.log(y)) / hlo.sqrt(y) - hlo.select(is_small, hlo.log(size), 0)
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)]
    far = (y - 0.5) * (hlo.log(y) - 1) + (_series(terms, 1 / (y * y)) / y + (math.log(2 * math.pi) - 1) / 2)
    positive = hlo.select(y < _ASYMPTOTIC, near, far)
    reflected = -(hlo.log(hlo.abs(hlo.sine(_angle(x))) / math.pi) + hlo.log(size)) - positive
    return hlo.select(_is_pole(x) | equal(size, math.inf), math.inf, hlo.select(x < 0, reflected, positive))


@formula(chlo.digamma)
def digamma(x: Value) -> Value:
    start = hlo.select(x < 0, 1 - x, x)
    y = start + _ASYMPTOTIC
    square = 1 / (y * y)
    tail = 0.5 / y + square * _series([b / (2 * k) for k, b in enumerate(_BERNOULLI, 1)], square)
    positive = hlo.log(y) - reduce(add, (1 / (start + k) for k in reversed(range(_ASYMPTOTIC))), tail)
    value = hlo.select(x < 0, positive - math.pi / hlo.tan(_angle(x)), positive)
    return hlo.select(_is_pole(x), math.nan, value)


@formula(chlo.zeta)
def hurwitz_zeta(x: Value, q: Value) -> Value:
    """The first terms one by one, and the rest by the formula of Euler and Maclaurin."""
    y = q + _ASYMPTOTIC
    power = hlo.power(y, -x)
    total, term = hlo.power(y, 1 - x) / (x - 1) + power / 2, power * (x / y)
    for k, b in enumerate(_BERNOULLI, 1):
        total = total + term * (b / math.factorial(2 * k))
        term = term * ((x + (2 * k - 1)) / y) * ((x + 2 * k) / y)
    total = reduce(add, (hlo.power(q + k, -x) for k in reversed(range(_ASYMPTOTIC))), total)
    is_even = equal(hlo.remainder(x, 2), 0)
    total = hlo.select(_is_pole(q), hlo.select(is_even, math.inf + 0 * x, math.nan), total)
    is_undefined = (x < 1) | ((q <= 0) & ~equal(x, hlo.floor(x)))
    return hlo.select(equal(x, 1), math.inf, hlo.select(is_undefined, math.nan, total))


@formula(chlo.polygamma)
def polygamma(n: Value, x: Value) -> Value:
    factorial = hlo.round_nearest_even(hlo.exponential(chlo.lgamma(n + 1)))
    higher = (2 * hlo.remainder(n, 2) - 1) * factorial * chlo.zeta(n + 1, x)
    value = hlo.select(equal(n, 0), chlo.digamma(x), higher)
    return hlo.select((n >= 0) & equal(n, hlo.floor(n)), value, math.nan)
