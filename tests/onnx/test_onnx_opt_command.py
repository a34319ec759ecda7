"""`opt --verify`, `--statistics` and `--overridable`."""

import numpy as np
import onnx
import pytest
from onnx_layers import Layer
from onnx_support import model, onnxruntime, op_types

from passwright import formats, passes
from passwright.cli.main import main
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.proptest.judge.sides import Side

RULES = """
from passwright.dialects import onnx
from passwright.passes import rule

@rule(lambda x: onnx.Relu(onnx.Relu(x)))
def sound(x):
    return onnx.Relu(x)

@rule(onnx.Softmax)
def wrong_axis(x, *, axis):
    assert axis
    return onnx.Exp(onnx.LogSoftmax(x, axis=0))
"""
WEIGHTED = "g (float[n] x, float[2] w) => (float[n] y) <float[2] w = {1, 1}> { y = Mul(x, w) }"


@pytest.fixture
def opt(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.py").write_text(RULES)

    def command(proto, *arguments):
        onnx.save(proto, "in.onnx")
        code = main(["opt", "in.onnx", "-o", "out.onnx", *arguments])
        return code, capsys.readouterr().err, (tmp_path / "out.onnx").exists()

    return command


def test_a_wrong_rule_is_named_and_nothing_is_written(opt):
    proto = model("g (float[a,b] x) => (float[a,b] y) { r = Relu(x)  s = Relu(r)  y = Softmax(s) }")
    code, said, is_written = opt(proto, "--load", "rules.py", "-p", "sound+wrong_axis", "--verify")
    assert code and not is_written and "rule wrong_axis on onnx.Softmax" in said
    code, said, is_written = opt(
        proto, "--load", "rules.py", "-p", "sound+wrong_axis", "--verify", "--disable-rule", "wrong_axis"
    )
    assert not code and is_written and "verified @main on inputs of shapes (2x3) and (3x5)" in said


def test_a_model_that_does_not_run_is_not_verified(opt):
    proto = model(
        "g (float[n] x) => (float[7,7] y) <int64[2] to = {7, 7}> { r = Identity(x)  y = Reshape(r, to) }"
    )
    code, said, is_written = opt(proto, "-p", "optimize-onnx", "--verify")
    assert code and not is_written and "--input" in said
    assert opt(proto, "-p", "optimize-onnx", "--verify", "--input", "x=49x")[::2] == (0, True)


def test_a_mask_of_the_lowest_number_is_no_false_alarm(opt):
    assert opt(Layer(mask="keys").proto(), "-p", "optimize-onnx", "--verify")[::2] == (0, True)


def test_noise_leaves_such_a_mask_as_it_is():
    """Or it would make NaNs, and so excuse none of a large model's rounding."""
    constants = "<float one = {1}, float lowest = {-3.4028235e38}>"
    side = Side(
        from_proto(
            model(f"g (float[2] m) => (float[2] y) {constants} {{ h = Sub(one, m)  y = Mul(h, lowest) }}")
        )
    )
    inputs = [np.float32([0, 1])]
    [wanted], noisy = side.run(inputs).results, side.noisy(inputs, 0, False)
    assert all(np.array_equal(side.run_noisy(noisy, inputs, number)[0], wanted) for number in range(6))


def test_statistics_count_ops_and_bytes(opt):
    said = [
        line.split() for line in opt(model(WEIGHTED), "-p", "optimize-onnx", "--statistics")[1].splitlines()
    ]
    assert ["1", "1", "onnx.Mul"] in said and ["2", "2", "ops"] in said
    said = [
        line.split()
        for line in opt(model(WEIGHTED.replace("[n]", "[2]")), "-p", "optimize-onnx", "--statistics")[
            1
        ].splitlines()
    ]
    assert ["1", "0", "onnx.Mul"] in said and ["8", "0", "bytes", "of", "constants"] in said


def test_an_initializer_can_be_overridden_when_asked(opt, capsys):
    x, w = np.float32([1, 2]), np.float32([3, 5])
    assert opt(proto := model(WEIGHTED.replace("[n]", "[2]")), "-p", "optimize-onnx", "--overridable")[0] == 0
    saved = onnx.load("out.onnx")
    assert op_types(saved) == ["Mul"] and onnxruntime(saved, x)[0].tolist() == [1, 2]
    assert onnxruntime(saved, x, w)[0].tolist() == [3, 10]
    module = formats.parse(formats.to_text(formats.load("in.onnx", overridable=True)))
    passes.run_pipeline(module, "lower-onnx")
    run = Runner().compile(module)
    assert (run(x)[0].tolist(), run(x, w)[0].tolist()) == ([1, 2], [3, 10])
    assert len(Runner().compile(formats.load("in.onnx")).inputs) == len(proto.graph.input) - 1
    assert (
        main(["run", "in.onnx", "--overridable", "[1, 2]", "w=[3, 5]"]) == 0
        and "10" in capsys.readouterr().out
    )
