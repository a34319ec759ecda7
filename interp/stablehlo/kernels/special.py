"""The error function and its kin.

SciPy's take one element at a time, so float32 has polynomials, fitted by benchmarks/fit_special.py.
"""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....dialects.core.types import Array

# Highest power first.
_ERF = (
    1.4061269e-07, -5.64540705e-06, 8.74862303e-05, -0.00061935327, -0.00019236924, 0.102769311,
    1.12837924,
)  # fmt: skip
_ERFC = (
    0.0414344584, 0.0245286955, -0.11834773, -0.107956421, 0.181201637, 0.548028884, 0.72626947,
    0.643721233, 0.421612703,
)  # fmt: skip
_ERF_INV_CENTRE = (
    2.85348977e-08, 3.43720174e-07, -3.52886517e-06, -4.39671866e-06, 0.000218602232,
    -0.00125370767, -0.00417770781, 0.246640726, 1.50140942,
)  # fmt: skip
_ERF_INV_TAIL = (
    -0.00019303808, 0.000100059239, 0.00133919343, -0.00367335621, 0.00574390938, -0.00762213964,
    0.00943829961, 1.00167404, 2.83297693,
)  # fmt: skip


def scipy(name: str, *operands: Array) -> Array:
    """A function of `scipy.special`, which is slow to import."""
    return getattr(importlib.import_module("scipy.special"), name)(*operands)


def _horner(coefficients: Sequence[float], t: Any) -> Any:
    total = t * coefficients[0]
    for coefficient in coefficients[1:-1]:
        total += coefficient
        total *= t
    total += coefficients[-1]
    return total


def erf(x: Array, out: Array | None = None) -> Array:
    if x.dtype != np.float32:
        return scipy("erf", x)
    x = x.clip(-4.5, 4.5)  # from here it rounds to 1
    argument = _horner(_ERF, np.square(x))
    argument *= x
    return np.tanh(argument, out=out)


def erfc(x: Array, out: Array | None = None) -> Array:
    if x.dtype != np.float32:
        return scipy("erfc", x)
    size = np.abs(x)
    tail = np.exp(size * -size)
    size += 2.5
    t = 2.5 / size
    tail *= t
    t -= 0.5
    tail *= _horner(_ERFC, t)
    # 2 - tail below zero, without a branch
    tail -= (x < 0) * np.float32(2)
    return np.abs(tail, out=out)


def erf_inv(x: Array) -> Array:
    if x.dtype != np.float32:
        return np.copysign(scipy("erfinv", x), x)
    w = np.asarray(-np.log((1 - x) * (1 + x)))
    ratio = np.asarray(_horner(_ERF_INV_CENTRE, w - 2.5))
    far = w[rare := w >= 5]
    ratio[rare] = np.where(np.isinf(far), np.inf, _horner(_ERF_INV_TAIL, np.sqrt(far) - 3))
    return ratio * x
