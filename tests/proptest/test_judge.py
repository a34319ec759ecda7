"""The judge objects to what it must, and does not count what it could not check."""

import sys
from functools import partial
from itertools import count

import numpy as np
import pytest
from hypothesis.strategies import just

from passwright import formats
from passwright.dialects import InvalidInput, onnx
from passwright.dialects import stablehlo as hlo
from passwright.dialects.onnx import microsoft
from passwright.dialects.shipped import ONNX, STABLEHLO
from passwright.interp import registry
from passwright.interp.onnx import kernel
from passwright.interp.program import lowering_for
from passwright.interp.runtime import target_runtime
from passwright.passes import RuleSet, require, rule
from passwright.passes.engine.plugins import load_file
from passwright.passes.onnx.decompose import decomposition
from passwright.proptest import Counterexample, NothingTested, check_pass, tf_programs
from passwright.proptest.judge.contract import Comparison
from passwright.proptest.tf.call_graphs import CALL_GRAPH_OPS

check = partial(check_pass, max_examples=20, seed=0)
ACME, NUMBERS = onnx.Domain("com.judged", "judged"), count()


def spoil_kernel(monkeypatch, name, function):
    target_runtime()  # registers the kernels
    monkeypatch.setitem(registry._BINDERS, name, lambda op: function)


def spoil_rule(monkeypatch, op, change):
    """The first of the runner's rules for the op, which the passes share."""
    shipped = lowering_for(ONNX, STABLEHLO).candidates(op.name)[0]
    right, _ = shipped.function, shipped.parameters
    monkeypatch.setattr(shipped, "function", lambda *xs, **named: change(right(*xs, **named), *xs))
    return shipped


@pytest.mark.parametrize(
    "wrong",
    [np.arctan, lambda x: np.tanh(x) * x.dtype.type(1.001), lambda x: np.tanh(x) + np.sqrt(x) * 0],
    ids=["another function", "a small error", "NaN"],
)
def test_an_oracle_objects_to_a_wrong_kernel(monkeypatch, wrong):
    assert check("", ["stablehlo.tanh"], oracle="xla").compared_with == {"xla": 20}
    spoil_kernel(monkeypatch, "stablehlo.tanh", wrong)
    with pytest.raises(Counterexample, match="by xla"):
        check("", ["stablehlo.tanh"], oracle="xla")


@pytest.mark.parametrize("op", [onnx.Sigmoid, onnx.Softmax], ids=str)
@pytest.mark.parametrize(
    ("pipeline", "oracle"), [("", "onnxruntime"), ("onnx-to-stablehlo", None), ("onnx-to-stablehlo", "xla")]
)
def test_a_lowering_is_not_its_own_oracle(monkeypatch, op, pipeline, oracle):
    spoil_rule(monkeypatch, op, lambda y, *_: 2 * y + 1)
    with pytest.raises(Counterexample, match="by onnxruntime"):
        check(pipeline, [op], oracle=oracle)


def test_an_infinity_inside_a_lowering_excuses_nothing(monkeypatch):
    spoil_rule(monkeypatch, onnx.Sigmoid, lambda y, x: y + hlo.exponential(x - np.inf) + 0.01)
    with pytest.raises(Counterexample, match="by onnxruntime"):
        check("", [onnx.Sigmoid], oracle="onnxruntime")


def test_a_decomposition_is_not_its_own_oracle(monkeypatch):
    shipped = spoil_rule(monkeypatch, microsoft.BiasGelu, lambda y, *_: y)
    assert check(shipped).compared_with == {"onnxruntime": 20}
    spoil_rule(monkeypatch, microsoft.BiasGelu, lambda y, x, *_: x * x)
    for pipeline in (shipped, "onnx-decompose"):
        with pytest.raises(Counterexample, match="by onnxruntime"):
            check(pipeline, [microsoft.BiasGelu], max_examples=60)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(NothingTested, match=r"@kernel.*\[ort\]"):
        check("onnx-decompose", [microsoft.BiasGelu])


def twice():
    return ACME.define(f"Twice{next(NUMBERS)}", ["x"])


@pytest.mark.parametrize("how", ["rule", "pass", "caller"])
def test_a_users_decomposition_is_held_to_the_kernel(how):
    kernel(op := twice())(lambda x: x + x)

    def checked(function):
        made = decomposition(op)(function)
        caller = rule(op)(lambda x: made(x))
        return check({"rule": made, "pass": "onnx-decompose", "caller": caller}[how], [op], max_examples=5)

    with pytest.raises(Counterexample):
        checked(lambda x: x * x)
    # The last one stays in force, and later checks of the pass meet it.
    assert checked(lambda x: x * 2).compared_with["the ops' own kernels"]


def test_a_decomposition_with_nothing_to_judge_it_says_what_to_supply():
    @decomposition(op := twice())
    def double(x):
        return x + x

    with pytest.raises(NothingTested, match=f"only rule double itself can run {op.name}.*@kernel"):
        check(double)


@pytest.mark.parametrize("op", ["stablehlo.exp2", "onnx.Tanh"])
def test_xla_does_not_vouch_for_what_it_leaves_to_us(op):
    with pytest.raises(NothingTested, match=f"no program with {op}"):
        check("", ["stablehlo.negate", op], oracle="xla", max_examples=2, seconds=3)


def test_results_that_a_nan_excuses_are_no_test():
    module = formats.parse("""func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
      %r = stablehlo.sqrt %x : tensor<2xf32>
      %y = stablehlo.negate %r : tensor<2xf32>
      return %y : tensor<2xf32> }""")
    dropped = rule(hlo.negate)(lambda x: x)
    with pytest.raises(NothingTested, match="NaN"):
        check(dropped, contract="fast-math", programs=just((module, [np.float32([4, -1])])), seconds=0.3)
    with pytest.raises(Counterexample):
        check(dropped, contract="fast-math", programs=just((module, [np.float32([4, 1])])))


def test_only_what_noise_moves_is_excused():
    theirs, ours = [np.float32([1, 1])], [np.float32([2, 1.001])]
    found = Comparison(theirs, ours, "rounding")
    found.excuse(0, ours, ours)
    found.excuse(1, theirs, theirs)
    assert "2 elements differ" in found.describe()
    found.excuse(1, ours, [np.float32([2.001, 1.002])])
    assert found.describe() == "result #0 at [0] is 1.0 before and 2.0 after"


@pytest.mark.parametrize("op", ["comb.add", "stablehlo.infeed", "tf.LookupTableExportV2"])
def test_an_op_that_cannot_be_drawn_is_an_error(op):
    with pytest.raises(InvalidInput, match=f"{op} cannot be drawn"):
        check("canonicalize", [op])


@pytest.mark.slow
def test_call_graphs_have_the_ops_that_are_said_to_be_drawn():
    seen = set()
    check_pass("tf-resources", max_examples=120, seed=0, programs=tf_programs().map(partial(noting, seen)))
    assert seen >= CALL_GRAPH_OPS


def noting(seen, example):
    seen.update(op.name for op in example[0].walk())
    return example


def test_a_report_lists_what_it_did_not_reach():
    @rule(lambda x: hlo.negate(hlo.negate(x)))
    def cancel(x):
        return x

    @rule(hlo.abs)
    def shy(x):
        require(False, "never")

    report = check(RuleSet(cancel, shy))
    assert report and report.never_fired == ["shy"]
    assert "never fired: shy" in str(report) and "compared with: the interpreter (20)" in str(report)


def test_a_check_under_load_is_no_success(tmp_path):
    (path := tmp_path / "rules.py").write_text(
        "from passwright.proptest import check_pass\n"
        "report = check_pass('cse')\n"
        "assert not report and str(report).startswith('nothing was checked')\n"
    )
    with pytest.warns(UserWarning, match="nothing was checked"):
        load_file(path)
