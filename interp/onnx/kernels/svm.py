"""Support vector machines, laid out as libsvm does it: one decision for each pair of classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx import ml
from ...registry import Kernel, binder
from .scores import first_largest, matrix, of_both_classes, rows_of, transformed
from .values import chosen, either, expect, floats, integers

_SIMILARITIES: dict[str, Callable[..., Array]] = {
    "LINEAR": lambda x, vectors, gamma, offset, degree: x @ vectors.T,
    "POLY": lambda x, vectors, gamma, offset, degree: (gamma * (x @ vectors.T) + offset) ** degree,
    "RBF": lambda x, vectors, gamma, offset, degree: np.exp(-gamma * cdist(x, vectors, "sqeuclidean")),
    "SIGMOID": lambda x, vectors, gamma, offset, degree: np.tanh(gamma * (x @ vectors.T) + offset),
}
_LEAST_CHANCE = 1e-7
_MOST_SWEEPS = 100
_SETTLED = 0.005


def _similarity(given: Any, count: int) -> Callable[[Array], Array]:
    """How alike each row is to each of `count` support vectors."""
    function = chosen(_SIMILARITIES, "kernel_type", given["kernel_type"])
    vectors, parameters = floats(given["support_vectors"]), floats(given["kernel_params"] or (0, 0, 0))
    expect(len(parameters) >= 3, "kernel_params needs gamma, coef0 and degree")

    def similarity(rows: Array) -> Array:
        found = function(rows, matrix("support_vectors", vectors, count, rows.shape[1]), *parameters[:3])
        return found.astype(np.float32, copy=False)

    return similarity


def _linear(given: Any, count: int) -> Callable[[Array], Array]:
    """Without support vectors, the coefficients weigh the features, and the scores share the first `rho`."""
    weights, rho = floats(given["coefficients"]), floats(given["rho"])
    expect(rho.size, "rho is missing")
    return lambda rows: rows @ matrix("coefficients", weights, count, rows.shape[1]).T + rho[0]


@binder(ml.SVMRegressor)
def svm_regressor(op: Operation) -> Kernel:
    given = attributes_of(op)
    count, weigh = given["n_supports"], _linear(given, 1)
    features = _similarity(given, count) if count > 0 else np.asarray

    def run(x: Array) -> Array:
        scores = weigh(features(rows_of(x)))
        return np.where(scores > 0, np.float32(1), np.float32(-1)) if given["one_class"] else scores

    return run


def _coupled(first_wins: Array, classes: int) -> Array:
    """Each class's chance, from those within each pair: Wu, Lin and Weng's second method.

    Each row stops where libsvm's would, since that is up to 0.005 short of the limit.
    """
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(first_wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = first_wins, 1 - first_wins
    form, diagonal = -beats * beats.swapaxes(1, 2), np.arange(classes)
    form[:, diagonal, diagonal] = np.square(beats).sum(1)
    chances, moving = np.full(form.shape[:2], 1 / classes), np.arange(len(form))
    for _ in range(_MOST_SWEEPS):
        slopes = np.einsum("nij,nj->ni", form[moving], chances[moving])
        gaps = slopes - (slopes * chances[moving]).sum(1, keepdims=True)
        if not (moving := moving[np.abs(gaps).max(1) >= _SETTLED / classes]).size:
            break
        forms, guess = form[moving], chances[moving]
        for index in range(classes):
            slopes = np.einsum("nij,nj->ni", forms, guess)
            guess[:, index] += ((slopes * guess).sum(1) - slopes[:, index]) / forms[:, index, index]
            guess /= guess.sum(1, keepdims=True)
        chances[moving] = guess
    return chances.astype(np.float32)


def _one_against_one(given: Any, labels: Array, sizes: Array) -> Kernel:
    classes, total, transform = len(labels), int(sizes.sum()), given["post_transform"]
    expect(len(sizes) == classes > 1 and sizes.min() >= 0, "it needs two classes, and a count for each class")
    first, second = np.triu_indices(classes, 1)
    similarity, cuts = _similarity(given, total), np.cumsum(sizes)[:-1]
    weights = matrix("coefficients", floats(given["coefficients"]), classes - 1, total).astype(np.float64)
    rho = matrix("rho", floats(given["rho"]), 1, len(first))
    platt = [
        matrix(name, floats(given[name]), 1, len(first))
        for name in ("prob_a", "prob_b")
        if given["prob_a"] or given["prob_b"]
    ]

    def run(x: Array) -> tuple[Array, Array]:
        by_class = zip(np.split(similarity(rows_of(x)), cuts, 1), np.split(weights, cuts, 1))
        # What the vectors of each class add to its decision against each other class.
        shares = np.stack([alike @ weight.T for alike, weight in by_class], 1)
        margins = shares[:, first, second - 1] + shares[:, second, first] + rho
        votes = np.zeros((len(margins), classes), np.intp)
        np.add.at(votes, (np.arange(len(margins))[:, None], np.where(margins > 0, first, second)), 1)
        if platt:
            first_wins = expit(-(margins * platt[0] + platt[1])).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            scores = transformed(_coupled(first_wins, classes), transform)
        elif classes == 2:
            scores = of_both_classes(margins.astype(np.float32), transform, is_chance=transform != "NONE")
        else:
            scores = transformed(margins.astype(np.float32), transform)
        return labels[votes.argmax(1)], scores

    return run


@binder(ml.SVMClassifier)
def svm_classifier(op: Operation) -> Kernel:
    given = attributes_of(op)
    labels = either(given["classlabels_ints"], given["classlabels_strings"])
    expect(labels.size, "it has no labels")
    if (sizes := integers(given["vectors_per_class"])).any():
        return _one_against_one(given, labels, sizes)
    weigh = _linear(given, len(labels))

    def run(x: Array) -> tuple[Array, Array]:
        scores = weigh(rows_of(x))
        return labels[first_largest(scores)], transformed(scores, given["post_transform"])

    return run
