"""Ops that keep some elements, so that their shapes depend on data."""

import math
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.types import Array, kind_of
from ...registry import kernel
from ...stablehlo.kernels.control import results_for
from .values import expect


@kernel(onnx.NonZero)
def non_zero(x: Array) -> Array:
    return np.argwhere(np.asarray(x).astype(bool)).T.astype(np.int64)


@kernel(onnx.Compress)
def compress(x: Array, condition: Array, *, axis: int | None) -> Array:
    expect(condition.ndim == 1, "its condition must have one axis")
    return np.compress(condition[: x.size if axis is None else x.shape[axis]], x, axis)


@kernel(onnx.Unique)
def unique(x: Array, *, axis: int | None, sorted: int, op: Operation) -> Any:
    """All NaNs are one value, which sorts last. Of 0 and -0, the first is kept."""
    x, axis = (np.ravel(x), 0) if axis is None else (x, axis)
    slices = np.moveaxis(x.astype(np.float64) if kind_of(x.dtype) == "f" else x, axis, 0)
    ranks = np.unique(slices.ravel(), return_inverse=True)[1]
    if (size := math.prod(slices.shape[1:])) != 1:
        ranks = np.unique(ranks.reshape(len(slices), size), axis=0, return_inverse=True)[1].ravel()
    _, firsts, counts = np.unique(ranks, return_index=True, return_counts=True)
    if not sorted:
        order = np.argsort(firsts)
        firsts, ranks, counts = firsts[order], np.argsort(order)[ranks], counts[order]
    results = [x.take(firsts, axis), *(each.astype(np.int64) for each in (firsts, ranks, counts))]
    return results_for(op, results[: len(op.results)])
