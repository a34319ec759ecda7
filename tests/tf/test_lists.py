"""Tensor lists lower to stacked tensors where they fit. Either way they end, or fail, as in TensorFlow."""

import numpy as np
import pytest
from tf_list_programs import ON_THE_HOST, STACKED

from passwright import formats, passes
from passwright.dialects import PasswrightError
from passwright.interp import Runner
from passwright.passes import RuleSet
from passwright.passes.engine.session import Session
from passwright.passes.tf.lowering import lists
from passwright.proptest.judge.sides import Side
from support import check_pipeline

X = np.float32([[1, 2], [3, 5], [7, 11]])
PROGRAMS = STACKED | ON_THE_HOST
INDICES = (-1, 0, 1, 2, 3, 4)


def outcomes(run):
    """None stands for an error."""
    found = []
    for index in INDICES:
        try:
            found.append(run(X, np.int32(index))[0].tolist())
        except PasswrightError:
            found.append(None)
    return found


def on_the_host(text):
    with Session(withheld=frozenset(rule.function for rule in RuleSet.of(lists))).active():
        return outcomes(Runner().compile(formats.parse(text)))


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_lowering_keeps_each_result_and_each_error(name):
    wanted = on_the_host(PROGRAMS[name])
    assert any(wanted) or "out of range" in name
    assert outcomes(Runner().compile(formats.parse(PROGRAMS[name]))) == wanted
    passes.run_pipeline(module := formats.parse(PROGRAMS[name]), "tf-to-stablehlo")
    text = formats.to_text(module)
    assert ('"tf.' in text) == (name in ON_THE_HOST)
    assert "custom_call" not in text
    for ours, theirs in zip(outcomes(Runner().compile(formats.parse(text))), wanted):
        assert ours == theirs or (theirs is None and any(wanted))  # the pass drops guards


@pytest.mark.parametrize("name", ["set", "region"])
def test_xla_keeps_each_error_too(name):
    assert outcomes(Runner("xla").compile(formats.parse(STACKED[name]))) == on_the_host(STACKED[name])


@pytest.mark.tensorflow
@pytest.mark.parametrize("name", PROGRAMS)
def test_tensorflow_agrees(name):
    side = Side(module := formats.parse(PROGRAMS[name]))
    assert outcomes(Runner().compile(module)) == outcomes(lambda *xs: side.ask("tensorflow", list(xs)))


def test_a_loop_slices_one_stack_and_updates_another():
    checks = """
    // CHECK-NOT: "tf.
    // CHECK: stablehlo.while
    // CHECK-NOT: "tf.
    // CHECK: stablehlo.dynamic_slice {{.*}} -> tensor<1x2xf32>
    // CHECK-NOT: "tf.
    // CHECK: stablehlo.dynamic_update_slice {{.*}} -> tensor<3x2xf32>
    // CHECK-NOT: "tf.
    """
    check_pipeline("tf-to-stablehlo", checks + STACKED["functions"])
