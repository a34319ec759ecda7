"""scikit-learn's kinds of model. The host sweep holds each op's forms to onnxruntime; these are the large ones."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, floats, model, onnxruntime, run

from passwright import formats, passes
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner
from passwright.proptest import check
from passwright.proptest.model_runs import CheckFailed


def forest(trees):
    """Chains of three branches, whose leaves each give a hundredth to one of three classes."""
    rng, count = np.random.default_rng(0), 7 * trees
    tree, leaf = np.indices((trees, 4)).reshape(2, -1)
    lists = {
        "nodes_treeids": np.arange(count) // 7,
        "nodes_nodeids": np.arange(count) % 7,
        "nodes_featureids": rng.integers(0, 4, count),
        "nodes_values": rng.standard_normal(count),
        "nodes_modes": np.tile(["BRANCH_LEQ"] * 3 + ["LEAF"] * 4, trees),
        "nodes_truenodeids": np.tile([1, 2, 3, 0, 0, 0, 0], trees),
        "nodes_falsenodeids": np.tile([4, 5, 6, 0, 0, 0, 0], trees),
        "class_treeids": tree,
        "class_nodeids": leaf + 3,
        "class_ids": rng.integers(0, 3, len(tree)),
        "class_weights": np.full(len(tree), 0.01),
        "classlabels_int64s": np.array([7, 8, 9]),
    }
    text = "g (float[n, 4] x) => (int64[n] y, float[n, 3] z) { y, z = ai.onnx.ml.TreeEnsembleClassifier(x) }"
    proto = model(text, ai_onnx_ml=3)
    attributes = (onnx.helper.make_attribute(name, each.tolist()) for name, each in lists.items())
    proto.graph.node[0].attribute.extend(attributes)
    return proto


def test_a_forest_lowers_for_all_sizes_and_breaks_ties_as_onnxruntime_does():
    proto, [x] = forest(131), floats((400, 4))
    passes.run_pipeline(module := from_proto(proto), "onnx-to-stablehlo")
    labels, scores = expected = onnxruntime(proto, x)
    assert (np.sort(scores)[:, -1] == np.sort(scores)[:, -2]).any() and len(set(labels)) == 3
    assert_same(Runner().compile(module)(x), expected, 0)


def test_loading_and_running_make_no_attribute_for_each_item(tmp_path):
    onnx.save(forest(70), path := tmp_path / "forest.onnx")
    Runner().compile(module := formats.load(path))(*floats((1, 4)))
    lists = next(op for op in module.walk() if "Tree" in op.name).attributes
    assert list(vars(lists["nodes_values"].data)) == ["array"]


def test_long_lists_are_printed_parsed_and_saved_as_short_ones_are():
    module = from_proto(proto := forest(70))
    parsed = formats.parse(formats.to_text(module))
    ours, theirs = (
        next(op for op in each.walk() if "Tree" in op.name).attributes for each in (module, parsed)
    )
    assert ours == theirs and theirs == ours
    by_name = [{a.name: a for a in each.graph.node[0].attribute} for each in (proto, to_proto(module))]
    assert by_name[0] == by_name[1]


TEXTS = np.array([["a bb, ccc  a", "", "é€😀 x"], ["bb", "  ", "aaa,"]], object)
TOKENIZERS = [
    'mark = 0, mincharnum = 1, tokenexp = "[a-z]+"',
    'mark = 1, mincharnum = 2, tokenexp = "a|aa|b+|é."',
    'mark = 1, mincharnum = 1, tokenexp = "z"',
    'mark = 0, mincharnum = 1, tokenexp = "a*"',
    'mark = 0, mincharnum = 1, tokenexp = "^a|\\\\\\\\bc"',
    'mark = 0, mincharnum = 1, tokenexp = "."',
    'mark = 1, mincharnum = 1, separators = [""]',
    'mark = 0, mincharnum = 2, separators = [" ", ",|, c"]',
    'mark = 1, mincharnum = 1, separators = ["b*"]',
]


@pytest.mark.parametrize("attributes", TOKENIZERS)
def test_the_tokenizer_agrees_with_onnxruntime(attributes):
    node = f'com.microsoft.Tokenizer <pad_value = "#", {attributes}>'
    proto = model(f"g (string[] x) => (string[] y) {{ y = {node} (x) }}", com_microsoft=1)
    for x in (TEXTS, TEXTS[0], TEXTS[:, :0], TEXTS[0, :0]):
        assert_same(run(proto, x), onnxruntime(proto, x))


@pytest.mark.parametrize("labels", ["classlabels_int64s = [3, 4]", 'classlabels_strings = ["a", "b"]'])
def test_check_applies_its_tolerances_inside_a_map(labels, tmp_path):
    key = "int64" if "int64" in labels else "string"
    head = f"g (float[50, 2] x) => (seq(map({key}, float)) y)"
    proto = model(f"{head} {{ t = Tanh(x)  y = ai.onnx.ml.ZipMap <{labels}> (t) }}", ai_onnx_ml=3)
    options = {"compare_with": "onnxruntime", "bound": 2}
    check(from_proto(proto), **options)
    with pytest.raises(CheckFailed, match="elements differ"):
        check(from_proto(proto), rtol=0, atol=0, **options)


@pytest.mark.parametrize("entry", ["main", "other"])
def test_onnxruntime_runs_the_entry_that_is_checked(entry):
    functions = (
        f"""func.func @{name}(%x: tensor<3xf32>) -> tensor<3xf32> {{
          %y = "onnx.{op}"(%x) : (tensor<3xf32>) -> tensor<3xf32>
          return %y : tensor<3xf32>
        }}"""
        for name, op in (("main", "Abs"), ("other", "Neg"))
    )
    [report] = check(formats.parse("\n".join(functions)), entry=entry, compare_with="onnxruntime")
    assert report.entry == entry
