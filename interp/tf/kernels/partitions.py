"""Dealing rows out into parts, and putting them together again."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import tf
from ....dialects.core.types import Array, DType
from ...registry import kernel
from ..resources import expect
from .ragged import filled


def _rows(data: Array, places: Array) -> Array:
    """One for each element of `places`."""
    expect(
        np.shape(data)[: np.ndim(places)] == np.shape(places), "the data's shape must start with the indices'"
    )
    return np.reshape(data, (np.size(places), *np.shape(data)[np.ndim(places) :]))


@kernel(tf.DynamicPartition)
def partition(data: Array, parts: Array, *, op: Operation) -> Any:
    rows, count = _rows(data, parts), len(op.results)
    expect(((parts >= 0) & (parts < count)).all(), f"a partition is not in [0, {count})")
    dealt = [rows[np.ravel(parts) == part] for part in range(count)]
    return dealt[0] if count == 1 else dealt


@kernel(tf.DynamicStitch, tf.ParallelDynamicStitch)
def stitch(*operands: Array, result_dtype: DType) -> Array:
    """Of rows for one place the last counts, and a place with none has zeros."""
    expect(len(operands) % 2 == 0, "it needs indices for each part")
    indices, data = operands[: len(operands) // 2], operands[len(operands) // 2 :]
    parts, places = list(map(_rows, data, indices)), np.concatenate(list(map(np.ravel, indices)))
    expect(len({part.shape[1:] for part in parts}) == 1, "the rows of all parts must have one shape")
    expect((places >= 0).all(), "an index is negative")
    zero = np.array(b"" if result_dtype.kind == "O" else 0, result_dtype)
    merged = filled([int(places.max(initial=-1)) + 1, *parts[0].shape[1:]], zero)
    merged[places] = np.concatenate(parts)
    return merged
