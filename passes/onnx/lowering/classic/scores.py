"""What the classifiers and regressors share."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import DTypeLike

from .....dialects import onnx
from .....dialects import stablehlo as hlo
from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check
from .....dialects.core.types import Array
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, compare, where

_K = TypeVar("_K")
_V = TypeVar("_V")
_WINITZKI = 0.147
_LEAST_SCORE = 1e-7


def chosen(table: Mapping[_K, _V], attribute: str, value: _K) -> _V:
    check(value in table, f"{attribute} is {value!r}, not one of {', '.join(map(str, table))}")
    return table[value]


def rows_of(x: Value, dtype: DTypeLike = np.float32) -> Value:
    check(x.rank in (1, 2), f"it takes a row of features or a matrix, not {x.type}")
    return cast(arrays.expand_dims(x, 0) if x.rank == 1 else x, dtype)


def matrix(name: str, numbers: Array, count: int, rows: Value) -> Array:
    """`count` vectors, each with a number for each column of `rows`."""
    problem = f"{name} needs {count} x {rows.shape[1]} numbers, not {numbers.size}"
    check(count > 0 and numbers.size % count == 0, problem)
    arrays.assume_same([rows.shape[1]], [numbers.size // count], problem)
    return numbers.reshape(count, -1)


def times_each(rows: Value, vectors: Array) -> Value:
    return arrays.matmul(rows, constant(vectors.T, rows.dtype))


def row_sums(x: Value) -> Value:
    return arrays.reduce(hlo.add, x, -1, keepdims=True)


def label_at(labels: Array, index: Value) -> Value:
    """Strings are picked on the host."""
    index = cast(index, np.int64)
    if labels.dtype == object:
        return onnx.Gather(onnx.Constant(value=labels), index)
    return arrays.take(constant(labels), index)


def first_largest(scores: Value) -> Value:
    """A NaN neither beats a score nor is beaten, so it wins only if it comes first."""
    is_nan = compare(scores, "NE", scores)
    best = arrays.arg_extreme(where(is_nan, -np.inf, scores), 1, highest=True)
    return where(arrays.pick(is_nan, 1, 0), 0, best)


def _probit(chances: Value) -> Value:
    """With Winitzki's inverse of erf, which both onnxruntime and ONNX's reference use."""
    centred = 2 * cast(chances, np.float32) - 1
    logarithm = hlo.log((1 - centred) * (1 + centred))
    middle = float(2 / (np.float32(np.pi) * np.float32(_WINITZKI))) + logarithm / 2
    square = hlo.sqrt(middle * middle - float(1 / np.float32(_WINITZKI)) * logarithm) - middle
    root = hlo.sqrt(2 * square)
    return where(centred < 0, -root, root)


def _softmax_zero(scores: Value) -> Value:
    powers = hlo.exponential(scores - arrays.reduce(hlo.maximum, scores, 1, keepdims=True))
    powers = where(hlo.abs(scores) <= _LEAST_SCORE, 0, powers)
    return powers / row_sums(powers)


TRANSFORMS: dict[str, Callable[[Value], Value]] = {
    "NONE": lambda scores: scores,
    "SOFTMAX": lambda scores: arrays.softmax(scores, 1),
    "LOGISTIC": hlo.logistic,
    "SOFTMAX_ZERO": _softmax_zero,
    "PROBIT": _probit,
}
"""In the order of TreeEnsemble's codes."""


def transformed(scores: Value, post_transform: str) -> Value:
    """A lone score takes no transform but the probit."""
    transform = chosen(TRANSFORMS, "post_transform", post_transform)
    return transform(scores) if scores.shape[1] > 1 or post_transform == "PROBIT" else scores


def of_both_classes(score: Value, post_transform: str, is_chance: bool) -> Value:
    """Two columns from that of the second class, which has chances or else margins. They take no softmax."""
    chosen(TRANSFORMS, "post_transform", post_transform)
    both = arrays.concatenate([1 - score if is_chance and post_transform != "LOGISTIC" else -score, score], 1)
    return both if post_transform.startswith("SOFTMAX") else transformed(both, post_transform)
