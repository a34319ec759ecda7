"""Each pass that we ship, found in the registry, under `check_pass`. Each dialect's tests do the same by rule."""

import pytest
from hypothesis import strategies as st

from passwright import formats
from passwright.passes.engine.registry import PASSES
from passwright.proptest import check_pass, tf_programs

pytestmark = pytest.mark.slow

COMPOSITE = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %y = stablehlo.composite "my.op" %x {decomposition = @f} : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
}
func.func private @f(%x: tensor<f32>) -> tensor<f32> {
  %y = stablehlo.negate %x : tensor<f32>
  return %y : tensor<f32>
}"""
AFTER = {"tf-executor-break-up-islands": "tf-functional-to-executor-conversion"}
PROGRAMS = {
    "stablehlo-legalize-composite-to-call": st.floats(width=32).map(
        lambda x: (formats.parse(COMPOSITE), [x])
    ),
    "quant-insert-main-function": tf_programs().map(
        lambda pair: (formats.parse(formats.to_text(pair[0]).replace("main", "serve")), pair[1])
    ),
}


@pytest.mark.parametrize("name", PASSES)
def test_a_pass_keeps_results(name):
    report = check_pass(f"{AFTER.get(name, '')},{name}", max_examples=25, seed=0, programs=PROGRAMS.get(name))
    assert report.tested >= 25
