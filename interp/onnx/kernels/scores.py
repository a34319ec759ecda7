"""What the classifiers and regressors of `ai.onnx.ml` share. Their spec is loose, so onnxruntime settles it."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from ....dialects.core.types import Array
from .values import chosen, expect

_WINITZKI = np.float32(0.147)
_LEAST_SCORE = np.float32(1e-7)


def rows_of(x: Array, dtype: np.dtype | type = np.float32) -> Array:
    expect(np.ndim(x) in (1, 2), f"it takes a row of features or a matrix, not the shape {list(np.shape(x))}")
    return np.atleast_2d(x).astype(dtype, copy=False)


def matrix(name: str, numbers: Array, rows: int, columns: int) -> Array:
    expect(numbers.size == rows * columns, f"{name} needs {rows} x {columns} numbers, not {numbers.size}")
    return numbers.reshape(rows, columns)


def first_largest(scores: Array) -> Array:
    """A NaN neither beats a score nor is beaten, so it wins only if it comes first."""
    is_nan = np.isnan(scores)
    return np.where(is_nan[:, 0], 0, np.where(is_nan, -np.inf, scores).argmax(1))


def _probit(chances: Array) -> Array:
    """With Winitzki's inverse of erf, which both onnxruntime and ONNX's reference use."""
    centred = 2 * chances.astype(np.float32) - 1
    logarithm = np.log((1 - centred) * (1 + centred))
    middle = 2 / (np.float32(np.pi) * _WINITZKI) + logarithm / 2
    square = np.sqrt(middle * middle - 1 / _WINITZKI * logarithm) - middle
    return np.copysign(np.sqrt(2 * square), centred)


def _softmax(scores: Array, counts: Array | bool = True) -> Array:
    powers = np.where(counts, np.exp(scores - scores.max(1, keepdims=True)), 0)
    return powers / powers.sum(1, keepdims=True)


TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "NONE": lambda scores: scores,
    "SOFTMAX": _softmax,
    "LOGISTIC": expit,
    "SOFTMAX_ZERO": lambda scores: _softmax(scores, ~(np.abs(scores) <= _LEAST_SCORE)),
    "PROBIT": _probit,
}
"""In the order of TreeEnsemble's codes."""


def transformed(scores: Array, post_transform: str) -> Array:
    """A lone score takes no transform but the probit."""
    transform = chosen(TRANSFORMS, "post_transform", post_transform)
    return transform(scores) if scores.shape[1] > 1 or post_transform == "PROBIT" else scores


def of_both_classes(score: Array, post_transform: str, is_chance: bool) -> Array:
    """Two columns from that of the second class, which has chances or else margins. They take no softmax."""
    chosen(TRANSFORMS, "post_transform", post_transform)
    both = np.hstack([1 - score if is_chance and post_transform != "LOGISTIC" else -score, score])
    return both if post_transform.startswith("SOFTMAX") else transformed(both, post_transform)
