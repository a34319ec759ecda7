"""From one element type to another."""

import ml_dtypes
import numpy as np

from ....dialects.core.types import Array, DType, Ints, bit_width, kind_of
from ...registry import Makes, kernel
from .numerics import unsigned_bits, working_dtype


def cast(x: Array, dtype: DType) -> Array:
    """`x` itself if it has that dtype already."""
    return x if x.dtype == dtype else convert(x, result_dtype=dtype)


@kernel("stablehlo.convert", makes=Makes.ELEMENTWISE)
def convert(x: Array, *, result_dtype: DType) -> Array:
    source, target = kind_of(x.dtype), kind_of(result_dtype)
    if x.dtype == result_dtype:
        return x.copy()
    if source == "c" and target != "c":
        x, source = np.real(x), "f"
    x = x.astype(working_dtype(x.dtype), copy=False)
    if source == "f" and target in "iu":
        return _saturate(x, result_dtype)
    return x.astype(result_dtype)


def _saturate(x: Array, dtype: DType) -> Array:
    """As XLA does where the spec is silent: NaN becomes 0, and what does not fit the nearest that does."""
    bounds, wide = ml_dtypes.iinfo(dtype), working_dtype(dtype)
    if x.size == 0 or bounds.min <= float(x.min()) <= float(x.max()) <= bounds.max:
        return x.astype(wide).astype(dtype, copy=False)
    above = x >= float(bounds.max + 1)
    inside = np.where(above | np.isnan(x), 0, np.maximum(x, bounds.min)).astype(wide)
    return np.where(above, wide.type(bounds.max), inside).astype(dtype, copy=False)


@kernel("stablehlo.bitcast_convert", makes=Makes.VIEW)
def bitcast_convert(x: Array, *, result_dtype: DType, result_shape: Ints) -> Array:
    old, new = bit_width(x.dtype), bit_width(result_dtype)
    if old == new:
        return x.view(result_dtype)
    flat = np.ascontiguousarray(x).reshape(-1)
    if min(old, new) >= 8:
        return flat.view(result_dtype).reshape(result_shape)
    bits = np.unpackbits(flat.view(np.uint8).reshape(-1, x.itemsize), axis=1, count=old, bitorder="little")
    packed = np.packbits(bits.reshape(-1, new), axis=1, bitorder="little")
    return packed.view(result_dtype).reshape(result_shape)


@kernel("stablehlo.reduce_precision", makes=Makes.ELEMENTWISE)
def reduce_precision(x: Array, *, exponent_bits: int, mantissa_bits: int) -> Array:
    own = ml_dtypes.finfo(x.dtype)
    result = x
    if (dropped := own.nmant - mantissa_bits) > 0:
        bits = unsigned_bits(x)
        to_even = bits >> dropped & 1
        result = ((bits + to_even + ((1 << dropped - 1) - 1)) >> dropped << dropped).view(x.dtype)
    result = result.astype(working_dtype(x.dtype))
    if exponent_bits < own.nexp:
        bias, size = (1 << exponent_bits - 1) - 1, np.abs(result)
        size = np.where(size >= 2.0 ** (bias + 1), np.inf, np.where(size < 2.0 ** (1 - bias), 0, size))
        result = np.copysign(size, result)
    # A format with no mantissa has no NaN.
    return np.where(np.isnan(x), x if mantissa_bits else x.dtype.type(np.inf), result.astype(x.dtype))
