"""The three tree ensembles, each read into a `forest`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check, require
from .....dialects.core.types import Array
from .....dialects.onnx import ml
from .....dialects.onnx.lists import either, floats, integers
from ....engine.rules import rule
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, where
from .forest import AGGREGATES, COMPARISONS, Branches, Votes
from .scores import (
    TRANSFORMS,
    chosen,
    first_largest,
    label_at,
    of_both_classes,
    row_sums,
    rows_of,
    transformed,
)

_Given = Mapping[str, Any]
_LEAF, _MEMBER = -1, len(COMPARISONS)
_MODES = {name: code for code, name in enumerate(COMPARISONS)} | {"LEAF": _LEAF}


def _numbers(given: _Given, name: str) -> Array:
    tensor = given.get(f"{name}_as_tensor")
    return floats(given[name]) if tensor is None else tensor.ravel()


def _columns(given: _Given, count: int, *names: str) -> list[Array]:
    """Lists with an entry for each node, and last, whether it takes NaN for true."""
    tracks = given["nodes_missing_value_tracks_true"] or (0,) * count
    columns = [*(integers(given[f"nodes_{name}"]) for name in names), integers(tracks) != 0]
    check(
        {len(column) for column in columns} == {count}, "the lists that describe its nodes differ in length"
    )
    return columns


def _rows(x: Value) -> Value:
    return rows_of(x, np.float64 if x.dtype == np.float64 else np.float32)


def _read_by_ids(given: _Given, prefix: str, targets: int, how: str) -> tuple[Branches, Votes]:
    """The older layout: leaves are nodes too, each named by its tree and its id. A tree's root comes first."""
    codes = {mode: chosen(_MODES, "a mode", mode) for mode in dict.fromkeys(given["nodes_modes"] or ())}
    modes = integers([codes[mode] for mode in given["nodes_modes"] or ()])
    names = ("treeids", "nodeids", "featureids", "falsenodeids", "truenodeids")
    trees, ids, features, *children, nan_is_true = _columns(given, len(modes), *names)
    thresholds, is_branch = _numbers(given, "nodes_values"), modes != _LEAF
    check(len(thresholds) == len(modes) > 0, "it needs a value for each node")
    places = np.where(is_branch, np.cumsum(is_branch) - 1, ~(np.cumsum(~is_branch) - 1))
    # As complex numbers, pairs can be sorted and searched.
    by_name, order = np.unique(trees + 1j * ids, return_index=True)
    check(len(by_name) == len(modes), "two nodes of a tree have the same id")

    def find(own_trees: Array, own_ids: Array) -> Array:
        check(len(own_trees) == len(own_ids), "the lists that describe its leaves differ in length")
        at = order.take(np.searchsorted(by_name, own_trees + 1j * own_ids), mode="clip")
        missing = np.stack([own_trees, own_ids], 1)[(trees[at] != own_trees) | (ids[at] != own_ids)]
        check(not missing.size, f"there is no node with the tree and id {missing[:1].ravel().tolist()}")
        return places[at]

    branches = Branches(
        places[np.sort(np.unique(trees, return_index=True)[1])],
        *(column[is_branch] for column in (modes, features, thresholds, nan_is_true)),
        children=np.stack([find(trees[is_branch], side[is_branch]) for side in children]),
    )
    voters = find(integers(given[f"{prefix}_treeids"]), integers(given[f"{prefix}_nodeids"]))
    voted, weights = integers(given[f"{prefix}_ids"]), _numbers(given, f"{prefix}_weights")
    check(len(voters) == len(voted) == len(weights), "the lists that describe its leaves differ in length")
    counts, shape = voters < 0, (int((~is_branch).sum()), targets)  # some converters let branches vote
    return branches, Votes(shape, ~voters[counts], voted[counts], weights[counts], how)


@rule(ml.TreeEnsembleRegressor)
def lower_tree_regressor(x: Value, *, aggregate_function: str, post_transform: str, **given: Any) -> Value:
    targets, base = given["n_targets"] or 0, _numbers(given, "base_values")
    chosen(AGGREGATES, "aggregate_function", aggregate_function)
    check(len(base) in (0, targets), f"it has {len(base)} base values for {targets} targets")
    branches, votes = _read_by_ids(given, "target", targets, aggregate_function)
    [scores] = votes.count(branches, _rows(x))
    scores = scores + constant(base, scores.dtype) if base.size else scores
    return cast(transformed(scores, post_transform), np.float32)


@rule(ml.TreeEnsembleClassifier)
def lower_tree_classifier(x: Value, *, post_transform: str, **given: Any) -> tuple[Value, Value]:
    labels, base = (
        either(given["classlabels_int64s"], given["classlabels_strings"]),
        _numbers(given, "base_values"),
    )
    check(labels.size, "it has no labels")
    check(len(base) <= len(labels), f"it has {len(base)} base values for {len(labels)} classes")
    branches, votes = _read_by_ids(given, "class", len(labels), "SUM")
    # Converters give two classes one score, which they file under the first although it is the second's.
    voted = set[int](given["class_ids"] or ()) if len(labels) == 2 else None
    require(
        voted != {0} or len(base) != 2,
        "with one score for two classes, two base values have no agreed meaning",
    )
    has_one_score = voted == {0} or (voted == {1} and not base.size)
    are_chances, has_base = (
        bool((_numbers(given, "class_weights") >= 0).all()),
        np.arange(len(labels)) < len(base),
    )
    may_lack_votes = not has_one_score and not (votes.is_cast[:-1] | has_base).all()
    scores, *marks = votes.count(branches, _rows(x), may_lack_votes)
    if base.size:
        scores += constant(np.pad(base, (0, len(labels) - len(base))), scores.dtype)
    if has_one_score:
        best = arrays.squeeze(row_sums(scores), 1) > (0.5 if are_chances else 0)
    else:
        best = first_largest(where(marks[0] | constant(has_base), scores, -np.inf) if marks else scores)
    if voted == {0}:
        scores = of_both_classes(arrays.slice_axis(scores, 1, 0, 1), post_transform, are_chances)
    else:
        scores = transformed(scores, post_transform)
    return label_at(labels, best), cast(scores, np.float32)


def _without_sets(branches: Branches, members: Array) -> Branches:
    """A test for a member becomes a chain of tests for equality. Each set ends with a NaN, which equals nothing."""
    owners = np.flatnonzero(branches.modes == _MEMBER)
    if members.size and not np.isnan(members[-1]):
        members = np.append(members, members.dtype.type(np.nan))
    is_last = np.isnan(members)
    check(is_last.sum() == len(owners), f"it needs {len(owners)} sets of members")
    links, owner = len(branches.modes) + np.arange(len(members)), owners[np.cumsum(is_last) - is_last]
    children = branches.children[:, np.append(np.arange(len(branches.modes)), owner)]
    children[0, links[~is_last]] = links[~is_last] + 1
    children[0, owners] = links[np.roll(is_last, 1)]
    thresholds = np.append(np.where(branches.modes == _MEMBER, np.nan, branches.thresholds), members)
    modes = np.append(branches.modes, branches.modes[owner])
    modes[modes == _MEMBER] = _MODES["BRANCH_EQ"]
    features, nan_is_true = (
        np.append(each, each[owner]) for each in (branches.features, branches.nan_is_true)
    )
    return Branches(branches.roots, modes, features, thresholds, nan_is_true, children)


@rule(ml.TreeEnsemble)
def lower_tree_ensemble(x: Value, *, aggregate_function: int, post_transform: int, **given: Any) -> Value:
    how = chosen(dict(enumerate(AGGREGATES)), "aggregate_function", aggregate_function)
    transform = chosen(dict(enumerate(TRANSFORMS)), "post_transform", post_transform)
    modes, thresholds, weights = (
        given[name].ravel() for name in ("nodes_modes", "nodes_splits", "leaf_weights")
    )
    names = ("featureids", "falsenodeids", "truenodeids", "falseleafs", "trueleafs")
    features, *sides, nan_is_true = _columns(given, len(modes), *names)
    ids, is_leaf, roots = np.stack(sides[:2]), np.stack(sides[2:]) != 0, integers(given["tree_roots"])
    check(
        len(thresholds) == len(modes) and (modes <= _MEMBER).all(), "each node needs a split and a known mode"
    )
    check(((ids >= 0) & (ids < np.where(is_leaf, len(weights), len(modes)))).all(), "a child does not exist")
    check(((roots >= 0) & (roots < len(modes))).all(), "a root does not exist")
    members = thresholds[:0] if given["membership_values"] is None else given["membership_values"].ravel()
    branches = Branches(roots, modes, features, thresholds, nan_is_true, np.where(is_leaf, ~ids, ids))
    shape = (len(weights), given["n_targets"] or 0)
    votes = Votes(shape, np.arange(len(weights)), integers(given["leaf_targetids"]), weights, how)
    [scores] = votes.count(_without_sets(branches, members), _rows(x))
    return cast(transformed(scores, transform), x.dtype)
