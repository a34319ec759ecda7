"""Ops that run on the host: what the sweep against onnxruntime cannot show."""

import locale
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_host_draws import DRAWS
from onnx_support import assert_same, floats, model, onnxruntime, run

from passwright.dialects.core.errors import PasswrightError
from passwright.dialects.onnx.domains import DOMAINS
from passwright.interp.onnx.reference import DELEGATED
from passwright.interp.registry import has_kernel
from passwright.passes.onnx.lowering import LOWERING

X = floats((4, 3))[0]
IDS, WORDS = np.array([2, 0, 2, 7]), np.array(["b", "The", "b", "a c"], object)
CHAINS = [
    "keep = Greater(ids, one)  f = Compress <axis = 0> (x, keep)",
    "t = Cast <to = 8> (ids)  f = Cast <to = 1> (t)",
    "t = SplitToSequence <axis = 1, keepdims = 0> (x)  u = SequenceErase(t, one)  f = ConcatFromSequence <axis = 0, new_axis = 1> (u)",
    "t = SplitToSequence(x)  u = SequenceMap(t) <body = b (float[1,3] p) => (float[1,3] q) { q = Neg(p) }>  f = SequenceAt(u, one)",
]  # fmt: skip


@pytest.mark.parametrize("nodes", CHAINS)
def test_host_ops_between_lowered_ones(nodes):
    head = "g (float[4,3] x, int64[4] ids) => (float[] f) <int64 one = {1}>"
    proto = model(f"{head} {{ {nodes} }}")
    assert_same(run(proto, X, IDS), onnxruntime(proto, X, IDS))


def test_few_ops_are_left_to_the_reference_and_the_docs_name_them():
    assert {"Adagrad", "Adam", "DequantizePacked", "ImageDecoder", "Momentum", "QLinearMatMul"} == DELEGATED
    docs = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
    [paragraph] = (each for each in docs.split("\n\n") if "`onnx.reference`" in each)
    assert set(re.findall(r"`([A-Z]\w+)`", paragraph)) == {*DELEGATED, "PRelu"}


def test_every_other_op_lowers_or_has_a_kernel_that_is_tested():
    tested_here = {"Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}
    for schema in onnx.defs.get_all_schemas():
        if schema.domain in ("", "ai.onnx.ml") and schema.name not in {*DELEGATED, "Scatter", "Upsample"}:
            op = DOMAINS[schema.domain][schema.name]
            if not LOWERING.candidates(op.name) or schema.domain:
                assert schema.name in {*DRAWS, *tested_here}
                assert LOWERING.candidates(op.name) or has_kernel(op.op_class.create())


def test_an_old_broadcast_along_an_axis_is_honoured():
    text = "g (float[2,2] a, float[2] b) => (float[2,2] y) { y = Add <broadcast = 1%s> (a, b) }"
    a, b = floats((2, 2), (2,))
    assert_same(run(model(text % "", opset=6), a, b), [a + b])
    assert_same(run(model(text % ", axis = 0", opset=6), a, b), [a + b[:, None]])


# onnxruntime's Python interface cannot be given these maps.
@pytest.mark.parametrize(
    ("types", "node", "entries", "expected"),
    [
        ("int64, string", 'CastMap <cast_to = "TO_FLOAT">', {3: "2.5", 1: "-1"}, np.float32([[-1, 2.5]])),
        ("int64, string", 'CastMap <cast_to = "TO_INT64">', {0: "9007199254740993"}, np.int64([[2**53 + 1]])),
        ("int64, string", "DictVectorizer <int64_vocabulary = [2, 1]>", {1: "a"}, np.array([["", "a"]], object)),
        ("string, int64", 'DictVectorizer <string_vocabulary = ["a", "b"]>', {"b": 2**53 + 1}, np.int64([[0, 2**53 + 1]])),
        ("string, double", 'DictVectorizer <string_vocabulary = ["a"]>', {"a": 0.1, "z": 1.0}, np.float64([[0.1]])),
    ],
)  # fmt: skip
def test_maps_of_other_types(types, node, entries, expected):
    proto = model(f"g (map({types}) m) => (y) {{ y = ai.onnx.ml.{node} (m) }}", ai_onnx_ml=3)
    assert_same(run(proto, entries), [expected])


# onnxruntime has these only for numbers.
@pytest.mark.parametrize(
    "node",
    [
        "Pad(x, pads)",
        'Pad <mode = "reflect"> (x, pads)',
        "Trilu(x)",
        "DepthToSpace <blocksize = 2> (x)",
        "SpaceToDepth <blocksize = 2> (x)",
        "CenterCropPad <axes = [1, 2]> (x, sizes)",
        "TensorScatter(x, x)",
    ],
    ids=lambda node: re.split(r"\W", node)[0],
)
def test_strings_move_as_numbers_do(node):
    constants = "<int64[8] pads = {0, 1, 0, 1, 0, -2, 1, 0}, int64[2] sizes = {2, 5}>"
    numbers, texts = (
        model(f"g ({kind}[1,4,2,2] x) => (y) {constants} {{ y = {node} }}", 24)
        for kind in ("float", "string")
    )
    places, words = np.arange(1, 17).reshape(1, 4, 2, 2), np.array(["", *"abcdefghijklmnop"], object)
    [moved] = onnxruntime(numbers, places.astype(np.float32))
    assert_same(run(texts, words[places]), [words[moved.astype(int)]])


STUMP = """ai.onnx.ml.TreeEnsembleRegressor <n_targets = 1, nodes_treeids = [0, 0], nodes_nodeids = [0, 1],
  nodes_featureids = [%d, 0], nodes_modes = ["BRANCH_LEQ", "LEAF"], nodes_values = [0.0, 0.0],
  nodes_truenodeids = [%d, 0], nodes_falsenodeids = [1, 0], target_treeids = [0], target_nodeids = [1],
  target_ids = [0], target_weights = [1.0]> (x)"""
REFUSALS = {
    "the pattern '\\(a' is invalid: missing": 'RegexFullMatch <pattern = "(a"> (w)',
    "'b' is not a number": "Cast <to = 1> (w)",
    "locale 'tr_TR'": 'StringNormalizer <case_change_action = "UPPER", locale = "tr_TR"> (w)',
    "not among its categories": 'ai.onnx.ml.OneHotEncoder <cats_strings = ["b"], zeros = 0> (w)',
    "at \\[3\\]": "Gather(w, ids)",
    "a tree has a cycle": STUMP % (0, 0),
    "reads the feature": STUMP % (-1, 1),
    "there is no node": STUMP % (0, 5),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_run_is_one_error(message, capfd):
    head = "g (float[4,3] x, int64[4] ids, string[4] w) => (y)"
    with pytest.raises(PasswrightError, match=message):
        run(model(f"{head} {{ y = {REFUSALS[message]} }}", ai_onnx_ml=3), X, IDS, WORDS)
    assert not capfd.readouterr().err


def test_strings_are_normalized_without_the_locale_of_the_process(monkeypatch):
    proto = model('g (string[1] w) => (y) { y = StringNormalizer <case_change_action = "UPPER"> (w) }')
    monkeypatch.delattr(locale, "setlocale")
    assert_same(run(proto, np.array(["café"], object)), [np.array(["CAFÉ"], object)])


@pytest.mark.parametrize(
    ("node", "dtype", "mean", "deviation"),
    [
        ("RandomNormal <shape = [9000], mean = 3.0, scale = 2.0, seed = 1.5> ()", np.float32, 3, 2),
        ("RandomNormalLike <mean = -1.0, seed = 1.5> (x)", np.float64, -1, 1),
        ("RandomUniform <shape = [9000], low = 2.0, high = 8.0, dtype = 11, seed = 1.5> ()", np.float64, 5, 3**0.5),
        ("RandomUniformLike <low = -5.0, dtype = 1, seed = 1.5> (x)", np.float32, -2, 3**0.5),
        ("Bernoulli <seed = 1.5> (half)", np.float64, 0.5, 0.5),
        ("Dropout <seed = 1> (x, ratio, training)", np.float64, 1, 0.5),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)  # fmt: skip
def test_random_ops_draw_from_their_distributions(node, dtype, mean, deviation):
    proto = model(
        f"g (double[9000] x) => (y) <float ratio = {{0.2}}, bool training = {{1}}> {{ two = Add(x, x)"
        f" half = Reciprocal(two) y = {node} }}"
    )
    [drawn] = run(proto, np.ones(9000))
    assert (drawn.dtype, drawn.shape) == (dtype, (9000,))
    np.testing.assert_allclose([drawn.mean(), drawn.std()], [mean, deviation], rtol=0.04)
    assert_same(run(proto, np.ones(9000)), [drawn])


def test_multinomial_draws_by_its_logits():
    proto = model(
        "g (float[2,3] x) => (int32[2,4000] y) { y = Multinomial <sample_size = 4000, seed = 1.0> (x) }"
    )
    chances = np.float32([[0.7, 0.2, 0.1], [0.1, 0.4, 0.5]])
    [drawn] = run(proto, np.log(chances) + 3)
    assert drawn.dtype == np.int32
    np.testing.assert_allclose([np.bincount(row) / 4000 for row in drawn], chances, atol=0.03)


STRINGS = np.array([[[b"1", b"2"], [b"3", b"4"]]], object)


@pytest.mark.parametrize("operand", ["x", "of_unknown_size"])
@pytest.mark.parametrize(
    ("name", "rest", "type", "want"),
    [
        ("onnx.Pad", ", pads, , last", "string", [[b"", b"1"], [b"", b"3"]]),
        ("onnx.CenterCropPad", ", box", "string", [[b"", b"1", b"2", b""], [b"", b"3", b"4", b""]]),
        ("onnx.Trilu", "", "string", [[b"1", b"2"], [b"", b"4"]]),
        ("onnx.TensorScatter", ", row, one", "string", [[b"1", b"2"], [b"y", b"z"]]),
        ("onnx.CastLike", ", one", "int64", [[1, 2], [3, 4]]),
    ],
)
def test_what_onnxruntime_cannot_do_with_strings(name, rest, type, want, operand):
    proto = model(
        f"""g (string[1,2,2] x, string[1,1,2] row, bool[1] kept) => ({type}[?,?,?] y)
        <int64[2] pads = {{1, -1}}, int64[1] last = {{2}}, int64[1] one = {{1}}, int64[3] box = {{1, 2, 4}}> {{
          of_unknown_size = Compress<axis = 0>(x, kept)  y = {name[5:]}({operand}{rest}) }}""",
        24,
    )
    assert run(proto, STRINGS, np.array([[[b"y", b"z"]]], object), np.array([True]))[0].tolist() == [want]


@pytest.mark.parametrize("operand", ["x", "of_unknown_size"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [("onnx.DepthToSpace", ', mode = "CRD"'), ("onnx.DepthToSpace", ""), ("onnx.SpaceToDepth", "")],
)
def test_strings_move_between_depth_and_space_as_numbers_do(name, settings, operand):
    def proto(type):
        return model(
            f"""g ({type}[1,8,2,2] x, bool[1] kept) => ({type}[?,?,?,?] y) {{
              of_unknown_size = Compress<axis = 0>(x, kept)  y = {name[5:]}<blocksize = 2{settings}>({operand}) }}"""
        )

    def spelt(numbers):
        return numbers.astype("S").astype(object)

    x, kept = np.arange(32, dtype=np.float32).reshape(1, 8, 2, 2), np.array([True])
    (want,) = onnxruntime(proto("float"), x, kept)
    assert run(proto("string"), spelt(x), kept)[0].tolist() == spelt(want).tolist()
