"""Ops that take sizes as operands. They run only in a plan for all sizes: elsewhere they are refined first."""

from typing import Any

import numpy as np

from ....dialects.core.types import Array, DType, Ints
from ...registry import Makes, kernel
from .shapes import broadcast_in_dim, clamped, iota, padded


@kernel("stablehlo.get_dimension_size")
def get_dimension_size(x: Array, *, dimension: int) -> Any:
    return np.int32(x.shape[dimension])


@kernel("stablehlo.dynamic_reshape", makes=Makes.REARRANGED)
def dynamic_reshape(x: Array, shape: Array) -> Array:
    return x.reshape(shape.tolist())


@kernel("stablehlo.dynamic_broadcast_in_dim", makes=Makes.VIEW)
def dynamic_broadcast_in_dim(x: Array, shape: Array, *, broadcast_dimensions: Ints) -> Array:
    return broadcast_in_dim(x, broadcast_dimensions=broadcast_dimensions, result_shape=shape.tolist())


@kernel("stablehlo.dynamic_iota")
def dynamic_iota(shape: Array, *, iota_dimension: int, result_dtype: DType) -> Array:
    return iota(iota_dimension=iota_dimension, result_shape=shape.tolist(), result_dtype=result_dtype)


@kernel("stablehlo.dynamic_pad", makes=Makes.VIEW)
def dynamic_pad(x: Array, value: Array, low: Array, high: Array, interior: Array) -> Array:
    return padded(x, value, low.tolist(), high.tolist(), interior.tolist())


def _span(whole: int, start: int, limit: int, stride: int) -> slice:
    """Clamped, since this op is also how a `dynamic_slice` of symbolic sizes is spelt."""
    if not 0 <= (size := limit - start) <= whole:
        raise ValueError(f"it cannot take {size} of {whole} elements")
    start = clamped(start, whole - size)
    return slice(start, start + size, stride)


@kernel("stablehlo.real_dynamic_slice", makes=Makes.VIEW)
def real_dynamic_slice(x: Array, starts: Array, limits: Array, strides: Array) -> Array:
    return x[(*map(_span, x.shape, starts.tolist(), limits.tolist(), strides.tolist()), ...)]
