"""`passwright check`, and the same from Python."""

import numpy as np
import onnx
import pytest

from passwright import formats
from passwright.cli.main import main
from passwright.dialects import InvalidInput, tf
from passwright.passes import rule
from passwright.proptest.model_runs import CheckFailed, check, differences

MODEL = """
func.func @test(%x: tensor<?xf32> {python_test_attrs.static_type = tensor<400xf32>},
                %shape: tensor<2xi32> {python_test_attrs.shape_value = dense<[3, 400]> : tensor<2xi32>},
                %y: tensor<f32>) -> tensor<?x?xf32> {
  %0 = "tf.BroadcastTo"(%x, %shape) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  %1 = "tf.Sub"(%0, %y) : (tensor<?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
  return %1 : tensor<?x?xf32>
}"""
STABLEHLO = "func.func @main(%x: tensor<5xf32>) -> tensor<5xf32> {\n%0 = stablehlo.abs %x : tensor<5xf32>\nreturn %0 : tensor<5xf32> }"
FAULTY = "from passwright.dialects import tf\nfrom passwright.passes import rule\n@rule(tf.Sub)\ndef swap(x, y):\n    return tf.AddV2(x, y)\n"


@pytest.mark.parametrize("planned", [True, False])
def test_inputs_follow_the_attributes(planned):
    (report,) = check(formats.parse(MODEL), planned=planned)
    x, shape, y = report.inputs
    assert (x.shape, shape.tolist(), y.shape) == ((400,), [3, 400], ())
    assert -10_000 <= x.min() < -9_000 < 9_000 < x.max() <= 10_000
    np.testing.assert_array_equal(report.results[0], np.tile(x - y, (3, 1)))


def test_the_seed_decides_the_inputs():
    first, again, other = (check(formats.parse(MODEL), seed=seed)[0].inputs[2] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("attribute", "message"),
    [
        ("python_test_attrs.static_type = tensor<?xf32>", "not a static tensor type"),
        ("python_test_attrs.static_type = tensor<4xi32>", "does not fit"),
        ("python_test_attrs.shape_value = 3", "not a dense"),
    ],
)
def test_an_argument_that_cannot_be_built_is_an_error(attribute, message):
    with pytest.raises(InvalidInput, match=f"argument #0: .*{message}"):
        check(formats.parse(MODEL.replace("python_test_attrs.static_type = tensor<400xf32>", attribute)))


def test_a_faulty_rule_fails_the_check():
    @rule(tf.Sub)
    def swap(x, y):
        return tf.AddV2(x, y)

    with pytest.raises(CheckFailed, match="1200 of 1200 elements differ; the worst"):
        check(formats.parse(MODEL), passes=swap, compare_with="unoptimized")


def test_differences():
    nan, inf = np.nan, np.inf
    assert not list(differences(np.array([nan, inf, 1 + 1e-6]), np.array([nan, inf, 1])))
    assert "at [1], is 5.0, not 2.0" in next(differences(np.array([1.1, 5]), np.array([1.0, 2])))
    for got, wanted in [
        ([nan], [1.0]),
        ([inf], [-inf]),
        ([1.0], [inf]),
        ([2**62], [2**62 + 1]),
        ([1], [1.0]),
        ([1], [[1]]),
    ]:
        assert list(differences(np.array(got), np.array(wanted)))
    assert list(differences([np.ones(1)], []))


def test_the_exit_code_tells_the_truth(tmp_path, capsys):
    (folder := tmp_path / "models").mkdir()
    assert main(["check", str(folder)]) != 0
    (folder / "GOOD.MLIR").write_text(MODEL)
    (tmp_path / "faulty.py").write_text(FAULTY)
    compare = ["check", str(folder), "--compare-with", "unoptimized"]
    assert main(compare) == 0
    assert "compiled in" in capsys.readouterr().out
    assert main([*compare, "--load", str(tmp_path / "faulty.py"), "-p", "swap"]) == 1
    assert "the worst" in capsys.readouterr().out
    (folder / "broken.mlir").write_text("func.func @")
    assert main([*compare, "--op-by-op"]) == 1
    assert "1 of 2 passed" in capsys.readouterr().out


def test_onnx_against_onnxruntime(tmp_path):
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[2, 3] x) => (float[2, 3] y) { y = Relu(x) }'
    )
    onnx.save(model, path := tmp_path / "relu.onnx")
    (report,) = check(path, compare_with="onnxruntime")
    np.testing.assert_array_equal(report.results[0], np.maximum(report.inputs[0], 0))


@pytest.mark.parametrize(
    ("text", "oracle"),
    [(STABLEHLO, "xla"), (MODEL, "xla"), pytest.param(MODEL, "tensorflow", marks=pytest.mark.tensorflow)],
    ids=["stablehlo", "tf", "tf"],
)
def test_against_an_oracle(text, oracle):
    assert [report.difference for report in check(formats.parse(text), compare_with=oracle)] == [""]


def test_a_tolerance_holds_inside_a_map():
    assert not list(differences([{"a": np.float32(1 + 1e-6)}], [{"a": np.float32(1)}]))
    assert "result #0['a']" in next(differences([{"a": np.float32(2)}], [{"a": np.float32(1)}]))
    assert "in the place of" in next(differences([{"b": 1.0}], [{"a": 1.0}]))
