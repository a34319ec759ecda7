"""Support vector machines, laid out as libsvm does it: one decision for each pair of classes."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .....dialects import stablehlo as hlo
from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check
from .....dialects.core.types import Array
from .....dialects.onnx import ml
from .....dialects.onnx.lists import either, floats, integers
from ....engine.rules import rule
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, compare, where
from .scores import (
    chosen,
    first_largest,
    label_at,
    matrix,
    of_both_classes,
    row_sums,
    rows_of,
    times_each,
    transformed,
)

_LEAST_CHANCE = 1e-7
_MOST_SWEEPS = 100
_SETTLED = 0.005


def _squared_distances(rows: Value, vectors: Array) -> Value:
    """From one product, in 64 bits because its terms cancel."""
    wide, others = cast(rows, np.float64), vectors.astype(np.float64)
    lengths = row_sums(wide * wide)
    is_far = compare(lengths, "EQ", np.inf)
    products = times_each(where(is_far, 0, wide), -2 * others)
    return cast(products + lengths + constant(np.square(others).sum(1)), np.float32)


_SIMILARITIES: dict[str, Callable[[Value, Array, float, float, float], Value]] = {
    "LINEAR": lambda x, vectors, gamma, offset, degree: times_each(x, vectors),
    "POLY": lambda x, vectors, gamma, offset, degree: (times_each(x, vectors) * gamma + offset) ** degree,
    "RBF": lambda x, vectors, gamma, offset, degree: hlo.exponential(_squared_distances(x, vectors) * -gamma),
    "SIGMOID": lambda x, vectors, gamma, offset, degree: hlo.tanh(times_each(x, vectors) * gamma + offset),
}


def _similarities(rows: Value, given: Mapping[str, Any], count: int) -> Value:
    """How alike each row is to each of `count` support vectors."""
    function = chosen(_SIMILARITIES, "kernel_type", given["kernel_type"])
    parameters = given["kernel_params"] or (0.0, 0.0, 0.0)
    check(len(parameters) >= 3, "kernel_params needs gamma, coef0 and degree")
    return function(
        rows, matrix("support_vectors", floats(given["support_vectors"]), count, rows), *parameters[:3]
    )


def _weighed(rows: Value, given: Mapping[str, Any], count: int) -> Value:
    """The scores share the first `rho`."""
    check(given["rho"], "rho is missing")
    return (
        times_each(rows, matrix("coefficients", floats(given["coefficients"]), count, rows)) + given["rho"][0]
    )


@rule(ml.SVMRegressor)
def lower_svm_regressor(x: Value, *, n_supports: int, one_class: int, **given: Any) -> Value:
    rows = _similarities(rows_of(x), given, n_supports) if n_supports > 0 else rows_of(x)
    scores = _weighed(rows, given, 1)
    return where(scores > 0, constant(1, np.float32), -1) if one_class else scores


def _coupled(first_wins: Value, classes: int) -> Value:
    """Each class's chance, from those within each pair: Wu, Lin and Weng's second method.

    Each row stops where libsvm's would, since that is up to 0.005 short of the limit.
    """
    (first, second), pairs, eye = (
        np.triu_indices(classes, 1),
        first_wins.shape[1],
        np.eye(classes, dtype=bool),
    )
    places = np.full((classes, classes), 2 * pairs)
    places[first, second], places[second, first] = np.arange(2 * pairs).reshape(2, -1)
    both = arrays.pad(arrays.concatenate([first_wins, 1 - first_wins], 1), [0, 0], [0, 1])
    beats, loses = (arrays.take(both, constant(each), 1) for each in (places, places.T))
    diagonal = row_sums(loses * loses)
    form = where(constant(eye), diagonal, -beats * loses)

    def gaps(chances: Value) -> Value:
        slopes = arrays.einsum([form, chances], [["n", "i", "j"], ["n", "j"]], ["n", "i"])
        return row_sums(slopes * chances) - slopes

    def is_moving(chances: Value) -> Value:
        return arrays.reduce(hlo.maximum, hlo.abs(gaps(chances)), 1, keepdims=True) >= _SETTLED / classes

    def update(index: Value, chances: Value) -> list[Value]:
        is_own = compare(arrays.iota([classes], 0), "EQ", index)
        moved = where(is_own, chances + gaps(chances) / arrays.squeeze(diagonal, 2), chances)
        return [moved / row_sums(moved)]

    def sweep(count: Value, moving: Value, chances: Value) -> list[Value]:
        chances = where(moving, arrays.repeat(classes, update, [chances])[0], chances)
        return [count + 1, is_moving(chances), chances]

    def goes_on(count: Value, moving: Value, _: Value) -> Value:
        return (count < _MOST_SWEEPS) & arrays.reduce(hlo.or_, moving)

    start = arrays.full((first_wins.shape[0], classes), 1 / classes, np.float64)
    *_, chances = arrays.while_loop(goes_on, sweep, [constant(0), is_moving(start), start])
    return cast(chances, np.float32)


def _one_against_one(rows: Value, given: Mapping[str, Any], sizes: Array) -> tuple[Value, Value]:
    classes, transform = len(sizes), given["post_transform"]
    first, second = np.triu_indices(classes, 1)

    def per_pair(name: str) -> Value:
        check(len(given[name] or ()) == len(first), f"{name} needs a number for each of {len(first)} pairs")
        return constant(given[name], np.float64)

    alike = cast(_similarities(rows, given, int(sizes.sum())), np.float64)
    weights = matrix("coefficients", floats(given["coefficients"]), classes - 1, alike)
    by_class = zip(arrays.split(alike, sizes.tolist(), 1), np.split(weights, np.cumsum(sizes)[:-1], 1))
    # What the vectors of each class add to its decision against each other class.
    shares = arrays.concatenate([times_each(*each) for each in by_class], 1)
    places = first * (classes - 1) + second - 1, second * (classes - 1) + first
    margins = hlo.add(*(arrays.take(shares, constant(each), 1) for each in places)) + per_pair("rho")
    gains = np.eye(classes)[:, first] - np.eye(classes)[:, second]
    votes = times_each(cast(margins > 0, np.float32), gains) + constant(np.arange(classes), np.float32)
    if given["prob_a"] or given["prob_b"]:
        first_wins = hlo.logistic(-(margins * per_pair("prob_a") + per_pair("prob_b")))
        scores = transformed(
            _coupled(hlo.clamp(_LEAST_CHANCE, first_wins, 1 - _LEAST_CHANCE), classes), transform
        )
    elif classes == 2:
        scores = of_both_classes(cast(margins, np.float32), transform, is_chance=transform != "NONE")
    else:
        scores = transformed(cast(margins, np.float32), transform)
    return arrays.arg_extreme(votes, 1, highest=True), scores


@rule(ml.SVMClassifier)
def lower_svm_classifier(x: Value, **given: Any) -> tuple[Value, Value]:
    labels = either(given["classlabels_ints"], given["classlabels_strings"])
    check(labels.size, "it has no labels")
    if (sizes := integers(given["vectors_per_class"])).any():
        check(
            len(sizes) == len(labels) > 1 and sizes.min() >= 0, "it needs two classes, and a count for each"
        )
        best, scores = _one_against_one(rows_of(x), given, sizes)
        return label_at(labels, best), scores
    scores = _weighed(rows_of(x), given, len(labels))
    return label_at(labels, first_largest(scores)), transformed(scores, given["post_transform"])
