"""Sums of floats whose error does not grow with their length.

NumPy sums pairwise only along the axis that is innermost in memory. Along any other it adds one term at a
time, which in 32 bits is 1% off after a million terms, and stands still after 2^24.
"""

import math

import numpy as np

from ....dialects.core.types import Array, DType, Ints
from .numerics import LARGE, along

LONGEST_RUN = 128
"""How many terms may be added one after another: they are then off by about ten units in the last place."""
LONG_SUM = 512
"""Up to this many terms, care costs more time than the sum, which is right to a few parts in a million."""


def running_dtype(dtype: DType, terms: int) -> DType:
    """The dtype for a total to which so many terms must be added one after another."""
    return np.promote_types(dtype, np.float64) if dtype.kind in "fc" and terms > LONG_SUM else dtype


def _is_innermost(x: Array, axis: int) -> bool:
    others = (stride for a, stride in enumerate(x.strides) if a != axis and x.shape[a] > 1)
    return x.flags.aligned and all(abs(stride) > abs(x.strides[axis]) for stride in others)


def _plain_sum(x: Array, axis: int) -> Array:
    return np.add.reduce(x, axis, keepdims=True, initial=-x.dtype.type(0))


def _sum_along(x: Array, axis: int) -> Array:
    while (length := x.shape[axis]) > LONGEST_RUN and not _is_innermost(x, axis):
        # A run takes one term from each part, so that NumPy adds whole parts, however narrow a row is.
        parts = min(math.isqrt(length), LONGEST_RUN)
        even = length - length % parts
        split = x[along(axis, slice(even))].reshape(*x.shape[:axis], parts, -1, *x.shape[axis + 1 :])
        sums = _plain_sum(split, axis).squeeze(axis)
        if even < length:
            sums[along(axis, slice(length - even))] += x[along(axis, slice(even, None))]
        x = sums
    return _plain_sum(x, axis)


def long_sum(x: Array, axes: Ints, init: Array) -> Array:
    """Over at least one axis, in `x`'s dtype, as a new array."""
    if x.size == 0:
        return np.add.reduce(x, axes) + init
    kept = x.ndim - len(axes)
    if x.flags.c_contiguous and min(axes) == kept:
        x, axes = x.reshape(*x.shape[:kept], -1), (kept,)
        # einsum's sums are vectorised, but not pairwise, so they suit many short rows.
        if x.dtype.kind == "f" and x.shape[-1] <= LARGE <= x.size and not np.signbit(init):
            return np.einsum("...i->...", x) + init
        if x.flags.aligned:
            return np.add.reduce(x, -1, initial=init[()])
    # Outermost first, which leaves NumPy the longest loops.
    for axis in sorted(axes, key=lambda axis: -abs(x.strides[axis])):
        x = _sum_along(x, axis) if x.shape[axis] > 1 else x
    return x.squeeze(axes) + init
