"""Inverse and hyperbolic functions, in forms that neither cancel near 0 and 1 nor overflow early."""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.ops import OpDef
from ....dialects.stablehlo import chlo
from ...engine.rules import Rule
from .. import arrays

_LOG_2 = math.log(2)
_HUGE = 2.0**30
"""From here on, `x * x + 1` rounds to `x * x` in every type."""
_ONE_SIDED = 20.0
"""From here on, `exp(-x)` is lost in `exp(x)`."""


def formula(op: OpDef) -> Callable[[Callable[..., Value]], Rule]:
    """A rule that works in at least single precision."""

    def register(function: Callable[..., Value]) -> Rule:
        @wraps(function)
        def widened(*operands: Value) -> Value:
            dtype = operands[0].dtype
            wide = np.float32 if dtype.itemsize < 4 else dtype
            return arrays.cast(function(*(arrays.cast(x, wide) for x in operands)), dtype)

        return Rule(widened, [op], shared=False)

    return register


def equal(a: Value, b: Any) -> Value:
    return arrays.compare(a, "EQ", b)


def _parts(z: Value) -> tuple[Value, Value]:
    return hlo.real(z), hlo.imag(z)


def _turned(function: OpDef, z: Value) -> Value:
    """`-i f(i z)` of an odd function that is real on the real axis: `f` with the parts swapped."""
    return hlo.complex(*_parts(function(hlo.complex(*_parts(z)[::-1])))[::-1])


@formula(chlo.asin_acos_kernel)
def arcsine_kernel(z: Value) -> Value:
    """Kahan's form: the real part goes with `real(z)` into `atan2`, and the other is the size of `asin(z)`'s."""
    x, y = _parts(z)
    (a, b), (c, d) = _parts(hlo.sqrt(hlo.complex(1 - x, -y))), _parts(hlo.sqrt(hlo.complex(1 + x, y)))
    far = hlo.log(hlo.abs(hlo.complex(x / 2, y / 2))) + 2 * _LOG_2
    is_far = hlo.maximum(hlo.abs(x), hlo.abs(y)) > _HUGE
    imag = hlo.select(is_far, far, hlo.abs(chlo.asinh(a * d - b * c)))
    return hlo.complex(hlo.select(is_far, hlo.abs(y), a * c - b * d), imag)


def _on_the_side_of(z: Value, size: Value) -> Value:
    """As in XLA, -0.0 is above a branch cut."""
    return hlo.select(hlo.imag(z) < 0, -size, size)


@formula(chlo.asin)
def arcsine(x: Value) -> Value:
    if x.kind == "f":
        return hlo.atan2(x, hlo.sqrt((1 - x) * (1 + x)))
    root, imag = _parts(chlo.asin_acos_kernel(x))
    return hlo.complex(hlo.atan2(hlo.real(x), root), _on_the_side_of(x, imag))


@formula(chlo.acos)
def arccosine(x: Value) -> Value:
    if x.kind == "f":
        return hlo.atan2(hlo.sqrt((1 - x) * (1 + x)), x)
    root, imag = _parts(chlo.asin_acos_kernel(x))
    return hlo.complex(hlo.atan2(root, hlo.real(x)), -_on_the_side_of(x, imag))


@formula(chlo.atan)
def arctangent(x: Value) -> Value:
    return hlo.atan2(x, 1) if x.kind == "f" else _turned(chlo.atanh, x)


@formula(chlo.asinh)
def area_sine(x: Value) -> Value:
    if x.kind == "c":
        return _turned(chlo.asin, x)
    size = hlo.abs(x)
    near = hlo.log_plus_one(size + size * (size / (1 + hlo.sqrt(1 + size * size))))
    return hlo.sign(x) * hlo.select(size > _HUGE, hlo.log(size) + _LOG_2, near)


@formula(chlo.acosh)
def area_cosine(x: Value) -> Value:
    if x.kind == "c":
        angle, imag = _parts(chlo.acos(x))
        return hlo.complex(hlo.abs(imag), _on_the_side_of(x, angle))
    near = hlo.log_plus_one((x - 1) + hlo.sqrt(x - 1) * hlo.sqrt(x + 1))
    return hlo.select(x > _HUGE, hlo.log(x) + _LOG_2, near)


@formula(chlo.atanh)
def area_tangent(z: Value) -> Value:
    if z.kind == "f":
        return hlo.sign(z) * hlo.log_plus_one(2 * hlo.abs(z) / (1 - hlo.abs(z))) / 2
    # Towards infinity it tends to ±πi/2, which any huge number gives.
    x, y = (hlo.select(chlo.is_inf(part), hlo.sign(part) * _HUGE**3, part) for part in _parts(z))
    x = hlo.select(chlo.is_inf(hlo.imag(z)), 0, x)
    size = hlo.abs(x)
    distance = hlo.abs(hlo.complex(1 - size, y))
    # At the pole's own x, the square of a small distance may underflow.
    at_pole = (_LOG_2 - hlo.log(distance)) / 2
    real = hlo.select(distance < 1 / _HUGE, at_pole, hlo.log_plus_one(size / distance / distance * 4) / 4)
    scale = hlo.maximum(hlo.maximum(size, hlo.abs(y)), 1)
    imag = hlo.atan2(2 * (y / scale), (1 - size) * ((1 + size) / scale) - y * (y / scale)) / 2
    return hlo.complex(hlo.sign(x) * real, imag)


def _half_exponential(size: Value) -> Value:
    root = hlo.exponential(size / 2)
    return root / 2 * root


@formula(chlo.sinh)
def hyperbolic_sine(x: Value) -> Value:
    if x.kind == "c":
        a, b = _parts(x)
        return hlo.complex(chlo.sinh(a) * hlo.cosine(b), chlo.cosh(a) * hlo.sine(b))
    less_one = hlo.exponential_minus_one(size := hlo.abs(x))
    near = (less_one + less_one / (less_one + 1)) / 2
    return hlo.sign(x) * hlo.select(size > _ONE_SIDED, _half_exponential(size), near)


@formula(chlo.cosh)
def hyperbolic_cosine(x: Value) -> Value:
    if x.kind == "c":
        a, b = _parts(x)
        return hlo.complex(chlo.cosh(a) * hlo.cosine(b), chlo.sinh(a) * hlo.sine(b))
    power = hlo.exponential(size := hlo.abs(x))
    return hlo.select(size > _ONE_SIDED, _half_exponential(size), (power + 1 / power) / 2)
