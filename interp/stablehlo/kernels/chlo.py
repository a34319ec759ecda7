"""CHLO's special functions, worked out in double precision and rounded once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.types import Array, kind_of
from ...registry import Kernel, Makes, binder, kernel
from .numerics import dtype_of
from .special import scipy


def _is_pole(x: Array) -> Any:
    return (x <= 0) & (x == np.floor(x))


def _digamma(x: Array) -> Array:
    return np.where(_is_pole(x), np.nan, scipy("digamma", x))


def _zeta(x: Array, q: Array) -> Array:
    # At a pole, the two sides agree on +inf only for even powers.
    undefined = _is_pole(q) & (x % 2 != 0) & (x != 1)
    return np.where(undefined, np.nan, scipy("zeta", x, q))


def _polygamma(n: Array, x: Array) -> Array:
    higher = (2 * (n % 2) - 1) * scipy("gamma", n + 1) * _zeta(n + 1, x)
    return np.where((n < 0) | (n != np.floor(n)), np.nan, np.where(n == 0, _digamma(x), higher))


def _asin_acos_kernel(z: Array) -> Array:
    below, above = np.sqrt(-(z - 1)), np.sqrt(z + 1)
    return np.real(below * above) + 1j * abs(np.imag(np.arcsin(z)))


def _above_cut(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """On a branch cut, XLA takes -0.0 for 0.0, where NumPy takes it for the other side."""
    return lambda x: function(x + 0j if x.dtype.kind == "c" else x)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "chlo._asin_acos_kernel": _asin_acos_kernel,
    "chlo.acos": _above_cut(np.arccos),
    "chlo.acosh": _above_cut(np.arccosh),
    "chlo.asin": _above_cut(np.arcsin),
    "chlo.asinh": _above_cut(np.arcsinh),
    "chlo.atan": np.arctan,
    "chlo.atanh": np.arctanh,
    "chlo.bessel_i1e": lambda x: np.where(x == 0, x, scipy("i1e", x)),
    "chlo.cosh": np.cosh,
    "chlo.digamma": _digamma,
    "chlo.lgamma": lambda x: np.where(np.isinf(x), np.inf, scipy("gammaln", x)),
    "chlo.polygamma": _polygamma,
    "chlo.sinh": np.sinh,
    "chlo.zeta": _zeta,
}


@binder(*_FUNCTIONS, makes=Makes.ELEMENTWISE)
def bind_special(op: Operation) -> Kernel:
    function, dtype = _FUNCTIONS[op.name], dtype_of(op.results[0])
    wide = np.complex128 if kind_of(dtype) == "c" else np.float64
    return lambda *operands: function(*(x.astype(wide) for x in operands)).astype(dtype)


@kernel("chlo.next_after", makes=Makes.ELEMENTWISE)
def next_after(x: Array, towards: Array) -> Array:
    return np.where(x == towards, towards, np.nextafter(x, towards))
