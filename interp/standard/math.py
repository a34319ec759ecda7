"""`math`."""

from collections.abc import Callable
from functools import partial

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.types import Array, bit_width, limits_of
from ...dialects.standard.sizes import ensure
from ..registry import Kernel, Makes, binder, kernel
from ..stablehlo.kernels.elementwise import arithmetic, leading_zeros
from ..stablehlo.kernels.fma import fma
from ..stablehlo.kernels.numerics import dtype_of
from .arith import rounded
from .integers import signed, unsigned, wrapped

_NAMESAKES = ("atan2", "cbrt", "ceil", "exp2", "floor", "log", "log2", "rsqrt", "sqrt", "tan", "tanh")
_AS_IN_THE_TARGET = {
    **{f"math.{name}": f"stablehlo.{name}" for name in _NAMESAKES},
    "math.absf": "stablehlo.abs",
    "math.cos": "stablehlo.cosine",
    "math.erf": "chlo.erf",
    "math.erfc": "chlo.erfc",
    "math.exp": "stablehlo.exponential",
    "math.expm1": "stablehlo.exponential_minus_one",
    "math.isfinite": "stablehlo.is_finite",
    "math.log1p": "stablehlo.log_plus_one",
    "math.powf": "stablehlo.power",
    "math.round": "stablehlo.round_nearest_afz",
    "math.roundeven": "stablehlo.round_nearest_even",
    "math.sin": "stablehlo.sine",
}
_IN_DOUBLE: dict[str, Kernel] = {
    "math.acos": np.arccos,
    "math.acosh": np.arccosh,
    "math.asin": np.arcsin,
    "math.asinh": np.arcsinh,
    "math.atan": np.arctan,
    "math.atanh": np.arctanh,
    "math.copysign": np.copysign,
    "math.cosh": np.cosh,
    "math.log10": np.log10,
    "math.sinh": np.sinh,
    "math.trunc": np.trunc,
}
_COUNTS: dict[str, Callable[[int, Array], Array]] = {
    "math.ctlz": leading_zeros,
    "math.ctpop": lambda _, x: np.bitwise_count(x),
    "math.cttz": lambda bits, x: np.minimum(np.bitwise_count(~x & (x - 1)), bits),
}


@binder(*_AS_IN_THE_TARGET, makes=Makes.ELEMENTWISE)
def bind_as_in_the_target(op: Operation) -> Kernel:
    return arithmetic(_AS_IN_THE_TARGET[op.name], dtype_of(op.operands[0]), dtype_of(op.results[0]))


def _in_double(function: Kernel, *operands: Array) -> Array:
    return rounded(function(*(x.astype(np.float64) for x in operands)), result_dtype=operands[0].dtype)


@binder(*_IN_DOUBLE, makes=Makes.ELEMENTWISE)
def bind_in_double(op: Operation) -> Kernel:
    return partial(_in_double, _IN_DOUBLE[op.name])


kernel("math.fma", makes=Makes.ELEMENTWISE)(fma)


@kernel("math.isnan", "math.isinf", makes=Makes.ELEMENTWISE)
def is_special(x: Array, *, op: Operation) -> Array:
    return np.isnan(x) if op.name == "math.isnan" else np.isinf(x)


@kernel("math.isnormal", makes=Makes.ELEMENTWISE)
def is_normal(x: Array) -> Array:
    least = limits_of(x.dtype).smallest_normal
    return np.isfinite(x) & (np.abs(x) >= least)


@kernel("math.fpowi", makes=Makes.ELEMENTWISE)
def float_power(base: Array, exponent: Array) -> Array:
    # As a double, a large exponent would always be even.
    size = _in_double(np.power, np.abs(base), signed(exponent))
    return np.where(np.signbit(base) & (signed(exponent) & 1 != 0), -size, size)


@kernel("math.ipowi", makes=Makes.FRESH)
def integer_power(base: Array, exponent: Array) -> Array:
    a, b = signed(base), signed(exponent)
    ensure(not np.any((a == 0) & (b < 0)), "it raises zero to a negative power, which is undefined")
    return wrapped(arithmetic("stablehlo.power", a.dtype, a.dtype)(a, b), base.dtype)


@kernel("math.absi", makes=Makes.ELEMENTWISE)
def magnitude(x: Array) -> Array:
    return wrapped(np.abs(signed(x)), x.dtype)


@kernel(*_COUNTS, makes=Makes.ELEMENTWISE)
def count_bits(x: Array, *, op: Operation) -> Array:
    return wrapped(_COUNTS[op.name](bit_width(x.dtype), unsigned(x)), x.dtype)
