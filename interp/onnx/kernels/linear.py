"""Linear models."""

import numpy as np

from ....dialects.core.types import Array, Ints
from ....dialects.onnx import ml
from ...registry import kernel
from .scores import first_largest, matrix, of_both_classes, rows_of, transformed
from .values import Floats, Strings, either, expect, floats


def _scores(x: Array, coefficients: Floats | None, intercepts: Floats | None, count: int) -> Array:
    rows = rows_of(x)
    products = rows @ matrix("coefficients", floats(coefficients), count, rows.shape[1]).T
    return products + matrix("intercepts", floats(intercepts), 1, count) if intercepts else products


@kernel(ml.LinearRegressor)
def linear_regressor(
    x: Array, *, coefficients: Floats | None, intercepts: Floats | None, targets: int, post_transform: str
) -> Array:
    return transformed(_scores(x, coefficients, intercepts, targets), post_transform)


@kernel(ml.LinearClassifier)
def linear_classifier(
    x: Array,
    *,
    coefficients: Floats,
    intercepts: Floats | None,
    classlabels_ints: Ints | None,
    classlabels_strings: Strings | None,
    post_transform: str,
) -> tuple[Array, Array]:
    labels = either(classlabels_ints, classlabels_strings)
    count = len(intercepts) if intercepts else len(coefficients) // max(rows_of(x).shape[1], 1)
    scores = _scores(x, coefficients, intercepts, count)
    expect(len(labels) == max(count, 2), f"it has {len(labels)} labels for {count} rows of coefficients")
    if count == 1:
        return labels[(scores[:, 0] > 0).astype(np.intp)], of_both_classes(
            scores, post_transform, is_chance=True
        )
    return labels[first_largest(scores)], transformed(scores, post_transform)
