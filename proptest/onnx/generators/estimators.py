"""How to draw the encoders, classifiers and trees of `ai.onnx.ml`. No program has a map, so none has its ops."""

import numpy as np

from ....dialects.onnx import ml
from ...draw.draft import Draft, generates
from .classic import numbers
from .host import WORDS, strings

_TRANSFORMS = (None, "SOFTMAX", "LOGISTIC")
_LABELS = [4, 7, 5]
_KEYS, _WORDS = [1, -2, 0], WORDS[:3]


def _keys(d: Draft, are_numbers: bool) -> bool:
    d.lead(np.int64) if are_numbers else strings(d, d.shape)
    return are_numbers


@generates(ml.LabelEncoder, dtypes=["int64", "float32"], fits=True)
def label_encoder(d: Draft) -> None:
    d.set(**{"keys_int64s": _KEYS} if _keys(d, d.flag()) else {"keys_strings": _WORDS})
    d.set(**{"values_floats": numbers(d, 3)} if d.kind == "f" else {"values_int64s": _LABELS})
    d.attribute("default_float" if d.kind == "f" else "default_int64", (None, 9))


@generates(ml.CategoryMapper, dtypes=["int64", object], fits=True)
def category_mapper(d: Draft) -> None:
    _keys(d, d.kind != "i")
    d.set(cats_int64s=_KEYS, cats_strings=_WORDS)
    d.attribute("default_int64", (None, 9))
    d.attribute("default_string", (None, "other"))


@generates(ml.OneHotEncoder, dtypes=["float32"], ranks=range(1, 3))
def one_hot_encoder(d: Draft) -> None:
    d.set(**{"cats_int64s": _KEYS} if _keys(d, d.flag()) else {"cats_strings": _WORDS})


@generates(ml.FeatureVectorizer, dtypes=["float32"], ranks=[2])
def feature_vectorizer(d: Draft) -> None:
    rows = d.size(1)
    d.set(inputdimensions=[d.operand((rows, d.size(1))).shape[1] for _ in range(d.between(1, 3))])


def _features(d: Draft) -> int:
    return d.operand(d.sizes(2, 1), np.float32, within=(-2, 2)).shape[1]


@generates(ml.LinearClassifier, dtypes=["int64"], ranks=[1])
def linear_classifier(d: Draft) -> None:
    d.set(coefficients=numbers(d, 3 * _features(d)), intercepts=[0.25, -0.5, 0.0], classlabels_ints=_LABELS)
    d.attribute("post_transform", _TRANSFORMS)


@generates(ml.SVMRegressor, dtypes=["float32"], ranks=[2])
@generates(ml.SVMClassifier, dtypes=["int64"], ranks=[1])
def support_vector_machine(d: Draft) -> None:
    d.set(support_vectors=numbers(d, 3 * _features(d)), kernel_params=[0.5, 1.0, 2.0])
    d.attribute("kernel_type", (None, "RBF", "POLY", "SIGMOID"))
    if d.op is ml.SVMRegressor:
        d.set(coefficients=numbers(d, 3), rho=[0.25], n_supports=3)
    else:
        d.set(
            coefficients=numbers(d, 6),
            rho=[0.3, -0.7, 0.1],
            vectors_per_class=[1] * 3,
            classlabels_ints=_LABELS,
        )


def _stumps(d: Draft) -> tuple[list[int], list[float], list[int]]:
    """The feature, the threshold and the comparison of one to three trees with two leaves each."""
    features, count = _features(d), d.between(1, 3)
    return (
        [d.between(0, features - 1) for _ in range(count)],
        numbers(d, count),
        [d.between(0, 3) for _ in range(count)],
    )


@generates(ml.TreeEnsembleRegressor, dtypes=["float32"], ranks=[2])
@generates(ml.TreeEnsembleClassifier, dtypes=["int64"], ranks=[1])
def trees(d: Draft) -> None:
    features, thresholds, modes = _stumps(d)
    count, names = len(modes), [f"BRANCH_{('LEQ', 'LT', 'GTE', 'GT')[mode]}" for mode in modes]
    d.set(
        nodes_treeids=np.repeat(range(count), 3).tolist(),
        nodes_nodeids=[0, 1, 2] * count,
        nodes_featureids=np.repeat(features, 3).tolist(),
        nodes_values=np.repeat(thresholds, 3).tolist(),
        nodes_modes=[mode for name in names for mode in (name, "LEAF", "LEAF")],
        nodes_truenodeids=[1, 0, 0] * count,
        nodes_falsenodeids=[2, 0, 0] * count,
    )
    tree, leaf, target = np.indices((count, 2, 3)).reshape(3, -1)
    votes = {"treeids": tree, "nodeids": leaf + 1, "ids": target}
    prefix = "target" if d.op is ml.TreeEnsembleRegressor else "class"
    d.set(**{f"{prefix}_{name}": ids.tolist() for name, ids in votes.items()})
    d.set(**{f"{prefix}_weights": numbers(d, 6 * count)})
    d.attribute("post_transform", _TRANSFORMS)
    d.attribute("base_values", (None, [0.25, 0.125, -0.75]))
    if d.op is ml.TreeEnsembleClassifier:
        d.set(classlabels_int64s=_LABELS)
    else:
        d.set(n_targets=3)
        d.attribute("aggregate_function", (None, "AVERAGE", "MIN", "MAX"))


@generates(ml.TreeEnsemble, dtypes=["float32"], ranks=[2])
def tree_ensemble(d: Draft) -> None:
    features, thresholds, modes = _stumps(d)
    count = len(modes)
    d.set(
        tree_roots=list(range(count)),
        nodes_featureids=features,
        nodes_splits=np.array(thresholds, np.float32),
        nodes_modes=np.array(modes, np.uint8),
        nodes_truenodeids=list(range(count)),
        nodes_falsenodeids=list(range(count, 2 * count)),
        nodes_trueleafs=[1] * count,
        nodes_falseleafs=[1] * count,
        leaf_targetids=[d.between(0, 1) for _ in range(2 * count)],
        leaf_weights=np.array(numbers(d, 2 * count), np.float32),
        n_targets=2,
    )
    d.attribute("aggregate_function", (None, 0, 2, 3))
