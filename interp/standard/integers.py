"""Signless integers. An array holds them as signed ones, or as booleans, and each op says how it reads them."""

import numpy as np

from ...dialects.core.types import Array, DType, bit_width


def signed(x: Array) -> Array:
    if x.dtype == np.bool_:
        return -x.astype(np.int8)
    if (bits := bit_width(x.dtype)) >= 8:
        return x.view(f"i{x.itemsize}")
    return x.astype(np.int8) << 8 - bits >> 8 - bits


def unsigned(x: Array) -> Array:
    if (bits := bit_width(x.dtype)) >= 8:
        return x.view(f"u{x.itemsize}")
    return x.astype(np.int8).view(np.uint8) & np.uint8((1 << bits) - 1)


def wrapped(x: Array, dtype: DType) -> Array:
    """Its low bits."""
    return x & 1 != 0 if dtype == np.bool_ else x.astype(dtype, copy=False)
