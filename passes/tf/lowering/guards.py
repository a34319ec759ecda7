"""TensorFlow fails where StableHLO clamps or picks a value. A guard keeps that failure."""

import numpy as np

from ....dialects import tf
from ....dialects.core.builder import Value
from ...stablehlo import arrays

GUARD = "passwright.guard"
"""Marks a `tf.Assert` as a guard, and holds its message."""


def guard(holds: Value, message: str) -> None:
    """Fail when the program runs, unless every element of `holds` is true."""
    if (known := holds.constant) is None or not np.all(known):
        tf.Assert.many(holds, result=None, regions=(), **{GUARD: message})


def guard_range(indices: Value, size: int) -> Value:
    """The indices as int64, once they are known to lie below `size`."""
    indices = arrays.cast(indices, np.int64)
    guard((indices >= 0) & (indices < size), f"an index is out of the range [0, {size})")
    return indices
