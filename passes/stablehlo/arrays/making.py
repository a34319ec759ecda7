"""Tensors that are made from nothing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.types import tensor
from .axes import axis_of


def full(shape: Sequence[int], value: ArrayLike, dtype: DTypeLike) -> Value:
    return hlo.VOCABULARY.constant(np.broadcast_to(np.asarray(value).astype(dtype), tuple(shape)))


def iota(shape: Sequence[int], axis: int, dtype: DTypeLike = np.int64) -> Value:
    return hlo.iota(iota_dimension=axis_of(axis, len(shape)), result=tensor(shape, np.dtype(dtype)))
