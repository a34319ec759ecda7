"""The option `shapes`, wherever it is taken, and what happens without it."""

import warnings

import numpy as np
import onnx.parser
import onnxruntime
import pytest

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput, InvalidIR, PasswrightError
from passwright.interp import Runner
from passwright.passes import run_pipeline
from passwright.passes.engine.pipeline import PartlyDone, passes_of, spelling
from passwright.proptest import check

pytestmark = pytest.mark.filterwarnings("error::passwright.passes.engine.pipeline.PartlyDone")

CONV = """
func.func @main(%x: tensor<?x4x4x1xf32> {tf_saved_model.index_path = ["image"]}) -> tensor<?x3x3x1xf32> {
  %w = "tf.Const"() {value = dense<0.5> : tensor<2x2x1x1xf32>} : () -> tensor<2x2x1x1xf32>
  %y = "tf.Conv2D"(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<?x4x4x1xf32>, tensor<2x2x1x1xf32>) -> tensor<?x3x3x1xf32>
  return %y : tensor<?x3x3x1xf32>
}"""
# The number of groups is an attribute, and follows from the depth.
DEEP = CONV.replace("?x4x4x1x", "?x4x4x?x")
OTHER = "func.func @other(%x: tensor<?xf32>) -> tensor<?xf32> { return %x : tensor<?xf32> }"
HOST = """
func.func @main(%x: tensor<?xi32>, %s: tensor<?x!tf_type.string>) -> (tensor<?xi32>, tensor<?xi32>) {
  %y:2 = "tf.Unique"(%x) : (tensor<?xi32>) -> (tensor<?xi32>, tensor<?xi32>)
  %n = "tf.StringLength"(%s) : (tensor<?x!tf_type.string>) -> tensor<?xi32>
  return %y#0, %n : tensor<?xi32>, tensor<?xi32>
}"""


@pytest.fixture
def model(tmp_path):
    def save(a="N,K", b="N,K", node="Add"):
        graph = f"g (float[{a}] a, float[{b}] b) => (float[?,?] z) {{ z = {node}(a, b) }}"
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), path)
        return path

    path = tmp_path / "model.onnx"
    return save


def test_a_named_pipeline_gives_each_pass_its_options(model):
    passes = passes_of("lower-onnx{shapes=a:1x3,N:1 fast-math=true}")
    spelled = [
        "onnx-decompose",
        'onnx-to-stablehlo{shapes="a:1x3","N:1"}',
        "stablehlo-simplify{fast_math=true}",
    ]
    assert list(map(spelling, passes)) == spelled
    assert passes_of(",".join(spelled)) == passes
    run_pipeline(module := formats.load(model()), passes)
    assert "stablehlo.add" in formats.to_text(module)


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ("lower-onnx{shape=x}", "'lower-onnx' has no option 'shape': its options are .*partial, shapes"),
        ("lower-onnx{partial=3}", "cannot make the pass 'lower-onnx"),
    ],
)
def test_a_wrong_option_of_a_named_pipeline(pipeline, message):
    with pytest.raises(InvalidInput, match=message):
        passes_of(pipeline)


def test_tensorflow_is_lowered_for_given_shapes():
    run_pipeline(module := formats.parse(CONV + OTHER), "tf-to-stablehlo{shapes=image:2x4x4x1,arg0:5}")
    text = formats.to_text(module)
    assert '"tf.' not in text and "?" not in text
    (y,) = Runner().compile(module)(np.ones((2, 4, 4, 1), np.float32))
    np.testing.assert_array_equal(y, np.full((2, 3, 3, 1), 2))


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ("x:1", "'x' is none of image, arg0"),
        ("image:1x3", "'image' has type"),
        ("image", "expected input:2x3"),
    ],
)
def test_wrong_shapes(shapes, message):
    with pytest.raises(InvalidInput, match=message):
        run_pipeline(formats.parse(CONV + OTHER), f"tf-to-stablehlo{{shapes={shapes}}}")
    with pytest.raises(InvalidInput, match=message):
        check(formats.parse(CONV.replace("@main", "@conv") + OTHER), shapes=shapes)


def test_only_numeric_ops_that_are_left_get_a_warning():
    with pytest.warns(PartlyDone, match=r'tf.Conv2D: .*\n.*\{shapes="image:1x4x4x1"\}'):
        run_pipeline(formats.parse(DEEP), "tf-to-stablehlo")
    run_pipeline(formats.parse(CONV), "tf-to-stablehlo")
    with pytest.warns(PartlyDone, match="tf.Novel: passwright does not know it$"):
        run_pipeline(formats.parse(CONV.replace("Conv2D", "Novel")), "tf-to-stablehlo{shapes=image:1x4x4x1}")
    run_pipeline(formats.parse(HOST), "tf-to-stablehlo")


def test_the_command_line_shows_a_warning_once(tmp_path, capsys):
    (path := tmp_path / "conv.mlir").write_text(DEEP)
    with warnings.catch_warnings(action="always"):
        assert main(["opt", str(path), "-p", "tf-to-stablehlo,tf-to-stablehlo"]) == 0
    first, op, hint = capsys.readouterr().err.splitlines()
    assert first.startswith("warning: tf-to-stablehlo") and "tf.Conv2D" in op and "shapes=" in hint


def test_check_draws_sizes(model):
    seen = set()
    for seed in range(4):
        (report,) = check(model(b="K,M", node="MatMul"), seed=seed, compare_with="onnxruntime", bound=1)
        (n, k), (same, m) = (x.shape for x in report.inputs)
        assert k == same and len({n, k, m, 1}) == 4 and f"shapes a:{n}x{k},b:{k}x{m}" in str(report)
        seen.add(report.shapes)
    assert len(seen) > 1
    assert check(model(b="K,M", node="MatMul"), seed=3)[0].shapes == report.shapes
    assert check(model(a="?,2", b="None,2"), compare_with="onnxruntime")


@pytest.mark.parametrize(
    "flags",
    [["--shapes", "a:9x1"], ["--shapes", "N:9", "--shapes", "K=1"], ["-p", "lower-onnx{shapes=b:9x1}"]],
)
def test_check_takes_shapes(model, flags, capsys):
    assert main(["check", str(model()), "--compare-with", "onnxruntime", *flags]) == 0
    assert "shapes a:9x1,b:9x1" in capsys.readouterr().out


def test_check_needs_a_rank():
    module = formats.parse(OTHER.replace("?", "*"))
    with pytest.raises(InvalidInput, match=r"has no rank: .* --shapes arg0:"):
        check(module)
    assert check(module, shapes="arg0:2x1")[0].inputs[0].shape == (2, 1)


def test_check_says_which_sizes_failed(model):
    with pytest.raises(PasswrightError, match=r"the shapes were a:\dx2,b:\dx2, and --shapes"):
        check(model(a="N,2", b="M,2"))


def test_inputs_may_disagree_on_an_axis_until_the_call_fails(model):
    run = Runner().compile(formats.load(path := model()))
    a, b = np.arange(4, dtype=np.float32).reshape(2, 2), np.arange(6, dtype=np.float32).reshape(3, 2)
    (wanted,) = onnxruntime.InferenceSession(path).run(None, {"a": a[:1], "b": b})
    np.testing.assert_array_equal(run(a[:1], b)[0], wanted)
    message = r"^the inputs disagree on the axis 'N' \(2 in 'a', 3 in 'b'\): .*model.onnx.*'onnx.Add'"
    for call in (run, run.lower, run.profile, run.probe, run.replicated):
        with pytest.raises(InvalidIR, match=message):
            call(a, b)
    with pytest.raises(InvalidIR) as failure:
        Runner().compile(formats.load(model("None,2", "None,2")))(a, b)
    assert "inputs disagree" not in str(failure.value)
