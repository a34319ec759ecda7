"""Small pieces that several kernels share."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.ir import SSAValue

from ....dialects.core.types import Array, DType, bit_width, kind_of, view

LARGE = 4096
"""From about this many elements, passes over memory cost more than calls into NumPy."""


def dtype_of(value: SSAValue) -> DType:
    return view(value.type).dtype


@cache
def working_dtype(dtype: DType) -> DType:
    """The dtype in which NumPy computes well with these numbers."""
    kind = kind_of(dtype)
    if kind == "f" and dtype.itemsize < 4:
        return np.dtype(np.float32)
    return np.dtype(f"{kind}1") if kind in "iu" and bit_width(dtype) < 8 else dtype


def signed_bits(x: Any) -> Array:
    return x.view(f"i{x.itemsize}")


def unsigned_bits(x: Any) -> Array:
    return x.view(f"u{x.itemsize}")


def has_negative_zero(x: Array) -> bool:
    # Its bits are the least integer, and `min` is the cheapest pass that NumPy has.
    return x.size > 0 and signed_bits(x).min() == -1 << 8 * x.itemsize - 1


def total_order(x: Array) -> Array:
    """Integers that order floats as -NaN < -inf < -0.0 < +0.0 < inf < NaN."""
    bits = signed_bits(x.astype(working_dtype(x.dtype), copy=False))
    return bits ^ ((bits >> 8 * bits.itemsize - 1) & np.iinfo(bits.dtype).max)


def strided(x: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """A view of `x`'s memory."""
    if x.flags.c_contiguous and x.size and x.dtype != object:
        return np.ndarray(shape, x.dtype, unsigned_bits(x) if x.itemsize <= 8 else x, 0, strides)
    if x.dtype.kind == "V" or working_dtype(x.dtype) != x.dtype:  # `as_strided` does not know ml_dtypes
        return as_strided(unsigned_bits(x), shape, strides).view(x.dtype)
    return as_strided(x, shape, strides)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """An index into one axis."""
    return (*[slice(None)] * axis, index)


def inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)
