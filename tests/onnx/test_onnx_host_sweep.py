"""Each op that runs on the host, and each classic model, drawn at each of its versions and compared with onnxruntime.

`HOST_SWEEP_SEED` and `HOST_SWEEP_DRAWS` in the environment make another or a longer sweep.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from onnx_host_draws import DRAWS, NAN, Case, Draw, i64, model_of, versions
from onnx_support import assert_same, onnxruntime, run

from passwright.dialects.core.errors import Unsupported

SEED, MORE = int(os.environ.get("HOST_SWEEP_SEED", 0)), int(os.environ.get("HOST_SWEEP_DRAWS", 1))
MANY_FORMS = ("Linear", "SVM", "Tree", "Cast", "Label", "String", "TfIdf", "Unique", "NonMax", "Regex", "Roi")


@dataclass
class Fault:
    """Where onnxruntime is not the oracle. `example` stands in for the draws that `spoils` picks out."""

    op: str
    reason: str
    spoils: Callable
    """Takes the first input, the attributes, and all the inputs."""
    example: Case
    expected: list | None
    """None if the example is refused."""
    only_labels: bool = False
    crashes: bool = False
    version: int | None = None
    """The one version that has the fault, if not all do."""


def f32(values):
    return np.array(values, np.float32)


def text(values):
    return np.array(values, object)


def stump(ids, weights, **more):
    """Two classes, and a tree whose leaves each vote for `ids`."""
    tree = {
        "nodes_treeids": [0, 0, 0], "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0], "classlabels_int64s": [4, 5],
        "class_treeids": [0] * len(weights), "class_nodeids": [1] * len(ids) + [2] * len(ids),
        "class_ids": ids * 2, "class_weights": weights,
    }  # fmt: skip
    return Case([f32([[-1], [1]])], tree | more, 2)


def regressor(case):
    attributes = {name.replace("class_", "target_"): x for name, x in case.attributes.items()}
    return Case(case.inputs, attributes | {"classlabels_int64s": None})


def two_targets(post_transform):
    tree = {
        "tree_roots": [0], "nodes_featureids": [0], "nodes_modes": np.uint8([0]), "nodes_splits": f32([0]),
        "nodes_truenodeids": [0], "nodes_trueleafs": [1], "nodes_falsenodeids": [1], "nodes_falseleafs": [1],
        "leaf_targetids": [0, 1], "leaf_weights": np.log(f32([3, 4])), "n_targets": 2,
    }  # fmt: skip
    return Case([f32([[-1], [1]])], tree | {"post_transform": post_transform})


def classes(a):
    return sum(len(labels) for name, labels in a.items() if name.startswith("classlabels"))


def voted(a):
    return set(a["class_ids"]) if classes(a) == 2 else None


def votes(a):
    return list(zip(*(a.get(f"target_{name}", ()) for name in ("treeids", "nodeids", "ids"))))


def bases(a):
    return len(a.get("base_values", a.get("base_values_as_tensor", ())))


def keys_repeat(x, a, _):
    keys = [key for name, keys in a.items() if name.startswith("keys") for key in keys]
    return len(set(map(str, keys))) < len(keys)


HALF_PROBIT = "Z has a score for each class. onnxruntime leaves half of it unwritten."
PROBITS = f32([[0.6745743, -0.6745743], [-0.6745743, 0.6745743]])
QUARTERS = f32([[0.25], [0.75]])
LINE = {"classlabels_ints": [4, 5], "coefficients": [1.0], "post_transform": "PROBIT"}
FAULTS = {
    "probit_of_a_binary_line": Fault(
        "LinearClassifier", HALF_PROBIT,
        lambda x, a, _: a.get("post_transform") == "PROBIT" and len(a["intercepts"]) == 1,
        Case([QUARTERS], LINE | {"intercepts": [0.0]}, 2), [i64([5, 5]), PROBITS],
    ),
    "probit_of_a_binary_machine": Fault(
        "SVMClassifier", HALF_PROBIT,
        lambda x, a, _: a.get("post_transform") == "PROBIT" and len(a.get("vectors_per_class", ())) == 2 and "prob_a" not in a,
        Case([QUARTERS], LINE | {"rho": [0.0], "support_vectors": [1.0], "vectors_per_class": [1, 0], "kernel_params": [0.0] * 3}, 2),
        [i64([4, 4]), PROBITS],
    ),
    "probit_of_binary_trees": Fault(
        "TreeEnsembleClassifier", HALF_PROBIT,
        lambda x, a, _: a.get("post_transform") == "PROBIT" and voted(a) == {0},
        stump([0], [0.25, 0.75], post_transform="PROBIT"), [i64([4, 5]), PROBITS],
    ),
    "label_of_a_binary_machine_without_vectors": Fault(
        "SVMClassifier", "Y is the class that Z ranks first. onnxruntime gives the second class if either scores well.",
        lambda x, a, _: classes(a) == 2 and "vectors_per_class" not in a,
        Case([f32([[1]])], {"classlabels_ints": [4, 5], "coefficients": [2.0, 1.0], "rho": [0.0], "kernel_params": [0.0] * 3}, 2),
        [i64([4]), f32([[2, 1]])], only_labels=True,
    ),
    "label_of_trees_that_vote_for_both_classes": Fault(
        "TreeEnsembleClassifier", "Y is the top class. onnxruntime gives 1 if the second has a positive score, and else 0.",
        lambda x, a, _: voted(a) == {0, 1},
        stump([0, 1], [0.75, 0.25, 0.25, 0.75]), [i64([4, 5]), f32([[0.75, 0.25], [0.25, 0.75]])], only_labels=True,
    ),
    "rows_without_a_vote_for_the_second_class": Fault(
        "TreeEnsembleClassifier", "Z has each class's own votes. onnxruntime gives those of the first to the second.",
        lambda x, a, _: voted(a) == {0, 1} and a["class_ids"].count(1) < a["nodes_modes"].count("LEAF"),
        stump([0], [0.5, 0.25], class_ids=[0, 1]), [i64([4, 5]), f32([[0.5, 0], [0, 0.25]])],
    ),
    "base_values_of_two_classes": Fault(
        "TreeEnsembleClassifier", "Base values are added to the scores. onnxruntime drops one, and the second class's votes.",
        lambda x, a, _: (voted(a) == {0, 1} and bases(a) == 2) or (voted(a) == {1} and bases(a)),
        stump([1], [0.25, 1.0], base_values=[1.0, 0.5]), [i64([4, 5]), f32([[1, 0.75], [1, 1.5]])],
    ),
    "two_base_values_for_one_score": Fault(
        "TreeEnsembleClassifier", "Y is the top class. onnxruntime drops a base value, and names the class with the lower score.",
        lambda x, a, _: voted(a) == {0} and bases(a) == 2,
        stump([0], [0.25, 1.0], base_values=[1.0, 0.5]), None,
    ),
    "base_value_of_a_target_without_votes": Fault(
        "TreeEnsembleRegressor", "Base values are added to the result. onnxruntime drops those of targets without a vote.",
        lambda x, a, _: bases(a) and len(set(votes(a))) < a["n_targets"] * a["nodes_modes"].count("LEAF"),
        regressor(stump([0], [0.25, 1.0], base_values=[1.0, 0.5], n_targets=2, aggregate_function="MIN")), [f32([[1.25, 0.5], [2, 0.5]])],
    ),
    "leaves_without_exactly_one_vote": Fault(
        "TreeEnsembleRegressor", "A leaf's votes are all aggregated. With one target, onnxruntime takes its first, or else its threshold.",
        lambda x, a, _: a["n_targets"] == 1 and not len(votes(a)) == len(set(votes(a))) == a["nodes_modes"].count("LEAF"),
        regressor(stump([0, 0], [1.0, 2.0, 4.0, 8.0], n_targets=1)), [f32([[3], [12]])],
    ),
    "fraction_in_a_set": Fault(
        "TreeEnsemble", "BRANCH_MEMBER tests for a member. onnxruntime may drop the feature's fraction first.",
        lambda x, a, _: "membership_values" in a and (x != np.trunc(x))[np.isfinite(x)].any(),
        Case([f32([[1.5], [1]])], two_targets(0).attributes | {"nodes_modes": np.uint8([6]), "membership_values": f32([-1, 0, 1, NAN]), "leaf_weights": f32([3, 4])}),
        [f32([[0, 4], [3, 0]])],
    ),
    "code_of_softmax": Fault(
        "TreeEnsemble", "post_transform 1 is SOFTMAX. onnxruntime takes it for LOGISTIC.",
        lambda x, a, _: a.get("post_transform") == 1 and a["n_targets"] > 1,
        two_targets(1), [f32([[0.75, 0.25], [0.2, 0.8]])],
    ),
    "code_of_logistic": Fault(
        "TreeEnsemble", "post_transform 2 is LOGISTIC. onnxruntime takes it for SOFTMAX.",
        lambda x, a, _: a.get("post_transform") == 2 and a["n_targets"] > 1,
        two_targets(2), [f32([[0.75, 0.5], [0.5, 0.8]])],
    ),
    "repeated_key": Fault(
        "LabelEncoder", "The last of repeated keys takes precedence, says version 4. onnxruntime takes the first.", keys_repeat,
        Case([i64([1])], {"keys_int64s": [1, 1], "values_int64s": [2, 3]}), [i64([3])],
    ),
    "nan_as_a_key": Fault(
        "LabelEncoder", "Even a NaN can be mapped. In version 2, onnxruntime gives the default.",
        lambda x, a, _: np.isnan(a.get("keys_floats", 0)).any() and np.isnan(x).any(),
        Case([f32([NAN])], {"keys_floats": [NAN], "values_int64s": [2]}), [i64([2])], version=2,
    ),
    "features_of_no_rows": Fault(
        "FeatureVectorizer", "Y has a row for each row of X. onnxruntime aborts if there is none.",
        lambda x, a, _: not x.size,
        Case([np.zeros((0, 2), np.float32)] * 2, {"inputdimensions": [3, 1]}), [np.zeros((0, 4), np.float32)], crashes=True,
    ),
    "white_space": Fault(
        "StringSplit", "Without a delimiter it splits on white space. onnxruntime splits only on spaces.",
        lambda x, a, _: not a.get("delimiter") and any("\t" in each for each in x.flat),
        Case([text(["a\tb\n"])], {}, 2), [text([["a", "b"]]), i64([2])],
    ),
    "unique_with_nan": Fault(
        "Unique", "It works as numpy.unique does. onnxruntime counts a NaN as whichever number it meets first.",
        lambda x, a, _: (x != x).any(),
        Case([f32([1, NAN, 0, NAN])], {}, 4), [f32([0, 1, NAN]), i64([2, 0, 1]), i64([1, 2, 0, 2]), i64([1, 1, 2])],
    ),
    "unique_of_empty_slices": Fault(
        "Unique", "Empty slices are all equal. onnxruntime may abort.",
        lambda x, a, _: "axis" in a and not x.size,
        Case([np.zeros((2, 0, 3), np.float32)], {"axis": 2}, 4), [np.zeros((2, 0, 1), np.float32), i64([0]), i64([0, 0, 0]), i64([3])], crashes=True,
    ),
    "boxes_with_nan_scores": Fault(
        "NonMaxSuppression", "Boxes are taken from the highest score down. In onnxruntime a NaN disorders the other scores.",
        lambda x, a, inputs: len(inputs) < 5 and np.isnan(inputs[1]).any(),
        Case([np.zeros((1, 3, 4), np.float32), f32([[[1, NAN, 2]]]), i64([3])]), [i64([[0, 0, 2], [0, 0, 0], [0, 0, 1]])],
    ),
    "non_zero_of_a_scalar": Fault(
        "NonZero", "A scalar gives the shape (0, N). onnxruntime gives (1, N).",
        lambda x, a, _: not x.ndim, Case([f32(2)]), [np.zeros((0, 1), np.int64)],
    ),
    "keepdims_beside_split": Fault(
        "SplitToSequence", "keepdims is ignored if split is given. onnxruntime drops the axis if split is a scalar.",
        lambda x, a, inputs: a.get("keepdims") == 0 and inputs[1] is not None and not inputs[1].ndim,
        Case([f32([1, 2]), i64(1)], {"keepdims": 0}), [[f32([1]), f32([2])]],
    ),
    "rows_of_strings": Fault(
        "Gather", "It gathers whole slices. onnxruntime copies only the first string of each.",
        lambda x, a, _: np.prod(x.shape[a["axis"] :][1:]) > 1,
        Case([text([["a", "b"], ["c", "d"]]), i64([1])], {"axis": 0}), [text([["c", "d"]])],
    ),
}  # fmt: skip


def compare(name, case, version, is_static):
    """Whether onnxruntime could be the oracle."""
    given = {key: value for key, value in case.attributes.items() if value is not None}
    faults = [
        each
        for each in FAULTS.values()
        if each.op == name and each.spoils(case.inputs[0], given, case.inputs)
    ]
    faults = [each for each in faults if each.version in (None, version)]
    if not all(fault.only_labels for fault in faults):
        return False
    proto, feed = model_of(name, case, version, is_static)
    try:
        expected = onnxruntime(proto, *feed)
    except Exception as error:
        if type(error).__module__.startswith("onnxruntime"):
            return False
        raise
    first = 1 if faults else 0
    assert_same(run(proto, *feed)[first:], expected[first:])
    return True


@pytest.mark.parametrize("name", DRAWS)
def test_op_agrees_with_onnxruntime(name):
    opsets, compared = versions(name)[1], 0
    count = MORE * (72 if name.startswith(MANY_FORMS) else 16)
    for index in range(count):
        d = Draw(np.random.default_rng([SEED, index]), opsets[index % len(opsets)])
        case = DRAWS[name](d)
        try:
            compared += compare(name, case, d.version, d.chance())
        except Exception as error:
            error.add_note(f"draw {index}, opset {d.version}: {case}")
            raise
    assert compared >= count / 3


@pytest.mark.parametrize("name", FAULTS, ids=lambda name: f"{FAULTS[name].op}-{name}")
def test_the_spec_holds_where_onnxruntime_is_at_fault(name):
    fault = FAULTS[name]
    domain, opsets = versions(fault.op)
    proto, feed = model_of(fault.op, fault.example, fault.version or opsets[-1 if domain else 0], False)
    if fault.expected is None:
        with pytest.raises(Unsupported, match=fault.op):
            run(proto, *feed)
        return
    assert_same(run(proto, *feed), fault.expected)
    if not fault.crashes:
        with pytest.raises(AssertionError):
            assert_same(onnxruntime(proto, *feed), fault.expected)


@pytest.mark.parametrize(
    ("kind", "value", "default"), [("string", "a", "?"), ("int64", 1, 9), ("float", 1.0, 9.0)]
)
def test_an_unknown_key_gets_the_default(kind, value, default):
    case = Case(
        [np.array([5, 6])], {"keys_int64s": [5], f"values_{kind}s": [value], f"default_{kind}": default}
    )
    assert compare("LabelEncoder", case, 2, True)
