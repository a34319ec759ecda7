"""Linear models."""

from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check
from .....dialects.core.types import Ints
from .....dialects.onnx import ml
from .....dialects.onnx.lists import Floats, Strings, either, floats
from ....engine.rules import rule
from ....stablehlo import arrays
from .scores import first_largest, label_at, matrix, of_both_classes, rows_of, times_each, transformed


def _scores(rows: Value, coefficients: Floats | None, intercepts: Floats | None, count: int) -> Value:
    products = times_each(rows, matrix("coefficients", floats(coefficients), count, rows))
    check(len(intercepts or ()) in (0, count), f"it needs {count} intercepts")
    return products + constant(floats(intercepts)) if intercepts else products


@rule(ml.LinearRegressor)
def lower_linear_regressor(
    x: Value, *, coefficients: Floats | None, intercepts: Floats | None, targets: int, post_transform: str
) -> Value:
    return transformed(_scores(rows_of(x), coefficients, intercepts, targets), post_transform)


@rule(ml.LinearClassifier)
def lower_linear_classifier(
    x: Value,
    *,
    coefficients: Floats,
    intercepts: Floats | None,
    classlabels_ints: Ints | None,
    classlabels_strings: Strings | None,
    post_transform: str,
    multi_class: int,
) -> tuple[Value, Value]:
    rows, labels = rows_of(x), either(classlabels_ints, classlabels_strings)
    count = len(intercepts) if intercepts else len(coefficients) // max(int(rows.shape[1]), 1)
    scores = _scores(rows, coefficients, intercepts, count)
    check(len(labels) == max(count, 2), f"it has {len(labels)} labels for {count} rows of coefficients")
    if count > 1:
        return label_at(labels, first_largest(scores)), transformed(scores, post_transform)
    is_second = arrays.pick(scores, 1, 0) > 0
    return label_at(labels, is_second), of_both_classes(scores, post_transform, is_chance=True)
