"""The three tree ensembles, each read once into a `forest`."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.errors import Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ....dialects.onnx import ml
from ...registry import Kernel, binder
from .forest import AGGREGATES, COMPARISONS, MEMBER, Branches, Votes
from .scores import TRANSFORMS, first_largest, of_both_classes, rows_of, transformed
from .values import chosen, either, expect, floats, integers

_LEAF = -1
_MODES = {name: code for code, name in enumerate(COMPARISONS)} | {"LEAF": _LEAF}


def _numbers(given: Any, name: str) -> Array:
    tensor = given.get(f"{name}_as_tensor")
    return floats(given[name]) if tensor is None else tensor.ravel()


def _columns(given: Any, count: int, *names: str) -> list[Array]:
    """Lists with an entry for each node, and last, whether it takes NaN for true."""
    tracks = given["nodes_missing_value_tracks_true"] or (0,) * count
    columns = [*(integers(given[f"nodes_{name}"]) for name in names), integers(tracks) != 0]
    expect(
        {len(column) for column in columns} == {count}, "the lists that describe its nodes differ in length"
    )
    return columns


def _rows(x: Array) -> Array:
    return rows_of(x, np.float64 if x.dtype == np.float64 else np.float32)


def _read_by_ids(given: Any, prefix: str, targets: int, how: str) -> tuple[Branches, Votes]:
    """The older layout: leaves are nodes too, each named by its tree and its id. A tree's root comes first."""
    modes = integers([chosen(_MODES, "a mode", mode) for mode in given["nodes_modes"] or ()])
    names = ("treeids", "nodeids", "featureids", "falsenodeids", "truenodeids")
    trees, ids, features, *children, nan_is_true = _columns(given, len(modes), *names)
    thresholds, is_branch = _numbers(given, "nodes_values"), modes != _LEAF
    expect(len(thresholds) == len(modes) > 0, "it needs a value for each node")
    places = np.where(is_branch, np.cumsum(is_branch) - 1, ~(np.cumsum(~is_branch) - 1))
    by_name = dict(zip(zip(trees.tolist(), ids.tolist()), places.tolist()))
    expect(len(by_name) == len(modes), "two nodes of a tree have the same id")

    def find(trees: Array, ids: Array) -> Array:
        wanted = list(zip(trees.tolist(), ids.tolist(), strict=True))
        missing = next((name for name in wanted if name not in by_name), None)
        expect(missing is None, f"there is no node with the tree and id {missing}")
        return integers([by_name[name] for name in wanted])

    branches = Branches(
        places[np.sort(np.unique(trees, return_index=True)[1])],
        *(column[is_branch] for column in (modes, features, thresholds, nan_is_true)),
        children=np.stack([find(trees[is_branch], side[is_branch]) for side in children]),
    )
    voters = find(integers(given[f"{prefix}_treeids"]), integers(given[f"{prefix}_nodeids"]))
    voted, weights = integers(given[f"{prefix}_ids"]), _numbers(given, f"{prefix}_weights")
    expect(len(voters) == len(voted) == len(weights), "the lists that describe its leaves differ in length")
    counts, shape = voters < 0, (int((~is_branch).sum()), targets)  # some converters let branches vote
    return branches, Votes(shape, ~voters[counts], voted[counts], weights[counts], how)


@binder(ml.TreeEnsembleRegressor)
def tree_ensemble_regressor(op: Operation) -> Kernel:
    given = attributes_of(op)
    targets, how, base = given["n_targets"] or 0, given["aggregate_function"], _numbers(given, "base_values")
    chosen(AGGREGATES, "aggregate_function", how)
    expect(len(base) in (0, targets), f"it has {len(base)} base values for {targets} targets")
    branches, votes = _read_by_ids(given, "target", targets, how)

    def run(x: Array) -> Array:
        rows = _rows(x)
        scores = votes.total(branches.leaves(rows), rows.dtype) + (base if base.size else 0)
        return transformed(scores, given["post_transform"]).astype(np.float32)

    return run


@binder(ml.TreeEnsembleClassifier)
def tree_ensemble_classifier(op: Operation) -> Kernel:
    given = attributes_of(op)
    labels = either(given["classlabels_int64s"], given["classlabels_strings"])
    base, transform = _numbers(given, "base_values"), given["post_transform"]
    branches, votes = _read_by_ids(given, "class", len(labels), "SUM")
    expect(len(base) <= len(labels), f"it has {len(base)} base values for {len(labels)} classes")
    has_base, padded_base = np.arange(len(labels)) < len(base), np.pad(base, (0, len(labels) - len(base)))
    # Converters give two classes one score, which they file under the first although it is the second's.
    voted = set(given["class_ids"] or ()) if len(labels) == 2 else None
    if voted == {0} and len(base) == 2:
        raise Unsupported("with one score for two classes, two base values have no agreed meaning")
    are_chances = bool((_numbers(given, "class_weights") >= 0).all())

    def run(x: Array) -> tuple[Array, Array]:
        rows = _rows(x)
        leaves = branches.leaves(rows)
        scores = votes.total(leaves, rows.dtype) + padded_base
        if voted == {0} or (voted == {1} and not base.size):
            best = (scores.sum(1) > (0.5 if are_chances else 0)).astype(np.intp)
        else:
            best = first_largest(np.where(votes.any_for(leaves) | has_base, scores, -np.inf))
        if voted == {0}:
            return labels[best], of_both_classes(scores[:, :1], transform, are_chances).astype(np.float32)
        return labels[best], transformed(scores, transform).astype(np.float32)

    return run


def _sets(modes: Array, values: Array | None) -> dict[int, Array]:
    """Each set ends with a NaN."""
    branches, values = (
        np.flatnonzero(modes == MEMBER).tolist(),
        floats(()) if values is None else values.ravel(),
    )
    sets = np.split(values, np.flatnonzero(np.isnan(values)) + 1)
    expect(len(sets) - (not sets[-1].size) == len(branches), f"it needs {len(branches)} sets of members")
    return {branch: members[~np.isnan(members)] for branch, members in zip(branches, sets)}


@binder(ml.TreeEnsemble)
def tree_ensemble(op: Operation) -> Kernel:
    given = attributes_of(op)
    how = chosen(dict(enumerate(AGGREGATES)), "aggregate_function", given["aggregate_function"])
    transform = chosen(dict(enumerate(TRANSFORMS)), "post_transform", given["post_transform"])
    modes, thresholds, weights = (
        given[name].ravel() for name in ("nodes_modes", "nodes_splits", "leaf_weights")
    )
    names = ("featureids", "falsenodeids", "truenodeids", "falseleafs", "trueleafs")
    features, *sides, nan_is_true = _columns(given, len(modes), *names)
    ids, is_leaf, roots = np.stack(sides[:2]), np.stack(sides[2:]) != 0, integers(given["tree_roots"])
    expect(
        len(thresholds) == len(modes) and (modes <= MEMBER).all(), "each node needs a split and a known mode"
    )
    expect(((ids >= 0) & (ids < np.where(is_leaf, len(weights), len(modes)))).all(), "a child does not exist")
    expect(((roots >= 0) & (roots < len(modes))).all(), "a root does not exist")
    children, members = np.where(is_leaf, ~ids, ids), _sets(modes, given["membership_values"])
    branches = Branches(roots, modes, features, thresholds, nan_is_true, children, members)
    shape = (len(weights), given["n_targets"] or 0)
    votes = Votes(shape, np.arange(len(weights)), integers(given["leaf_targetids"]), weights, how)

    def run(x: Array) -> Array:
        rows = _rows(x)
        return transformed(votes.total(branches.leaves(rows), rows.dtype), transform).astype(x.dtype)

    return run
