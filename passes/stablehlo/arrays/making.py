"""Tensors that are made from nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, current_builder
from ....dialects.core.dim import Dim, Size
from ....dialects.core.types import tensor
from ....dialects.stablehlo.definition import broadcast_to, splat
from .axes import axis_of


def full(shape: Sequence[Size], value: ArrayLike | Dim, dtype: DTypeLike) -> Value:
    if isinstance(value, Dim):
        return broadcast_to(sizes(value, dtype), shape)
    return splat(np.asarray(value).astype(dtype), tuple(shape))


def sizes(values: Size | Sequence[Size], dtype: DTypeLike = np.int64) -> Value:
    """A scalar or a vector of them."""
    if not any(isinstance(size, Dim) for size in np.array(values, object).flat):
        return hlo.VOCABULARY.constant(np.array(values).astype(dtype))
    made = current_builder().sizes(values)
    return made if made.dtype == dtype else hlo.convert(made, result=made.type.with_element(np.dtype(dtype)))


def iota(shape: Sequence[Size], axis: int, dtype: DTypeLike = np.int64) -> Value:
    return hlo.iota(iota_dimension=axis_of(axis, len(shape)), result=tensor(shape, np.dtype(dtype)))
