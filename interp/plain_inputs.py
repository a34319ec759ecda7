"""Seeded inputs to run a model on."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..dialects.core import limits
from ..dialects.core.types import Array, Type, limits_of


def plain_input(
    type: Type, rng: np.random.Generator, bound: float | None = None, words: Sequence[bytes] = (b"a", b"b")
) -> Array:
    """Uniform within ±`bound`. Or else normal floats, and integers 0 or 1, which suit indices and masks."""
    limits.enforce("tensor_bytes", 8 * type.size)
    shape, dtype = type.shape, type.dtype
    if type.kind == "O":
        return np.array(words, object)[rng.integers(0, len(words), shape), ...]
    if type.kind == "b" or (type.kind in "iu" and bound is None):
        return np.asarray(rng.integers(0, 2, shape)).astype(dtype)
    draw = partial(rng.standard_normal, shape)
    if bound is not None:
        info = limits_of(dtype)
        low, high = max(-bound, float(info.min)), min(bound, float(info.max))
        whole = partial(rng.integers, int(low), min(int(high), 2**63 - 1), shape, endpoint=True)
        draw = whole if type.kind in "iu" else partial(rng.uniform, low, high, shape)
    return np.asarray(draw() + 1j * draw() if type.kind == "c" else draw()).astype(dtype)
