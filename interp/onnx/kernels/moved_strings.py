"""Ops that only move elements, on strings. They move each string's place in a pool instead."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx.schemas import words
from ...registry import Kernel, binder
from ...stablehlo.kernels.control import results_for
from .stand_in import may_be_strings, on_numbers

_MOVERS = words(
    """Concat Expand Flatten Gather GatherElements GatherND OneHot Pad Reshape ReverseSequence ScatterElements
    ScatterND Slice Split Squeeze TensorScatter Tile Transpose Trilu Unsqueeze Where"""
)


@binder(*(onnx.domains.DEFAULT[name] for name in _MOVERS), onnx.ml.ArrayFeatureExtractor)
def move_strings(op: Operation) -> Kernel | None:
    if not may_be_strings(op.results[0]) or attributes_of(op).get("reduction", "none") != "none":
        return None
    move = on_numbers(op, np.int64)

    def run(*operands: Array | None) -> Any:
        pool, places = [np.array([b""], object)], list(operands)  # what pads with 0 pads with ""
        for index, x in enumerate(operands):
            if x is not None and x.dtype == object:
                places[index] = np.arange(x.size, dtype=np.int64).reshape(x.shape) + sum(map(len, pool))
                pool.append(x.ravel())
        moved, texts = move(*places), np.concatenate(pool)
        results = [moved] if len(op.results) == 1 else moved
        return results_for(op, [texts[np.ravel(each)].reshape(np.shape(each)) for each in results])

    return run


@binder(onnx.Equal)
def equal_strings(op: Operation) -> Kernel | None:
    return (lambda a, b: np.asarray(np.equal(a, b))) if may_be_strings(op.operands[0]) else None
