import numpy as np
import pytest

from passwright import formats, passes
from passwright.dialects.core.errors import InvalidInput
from passwright.interp import Runner
from support import check_pipeline

DYNAMIC = """
// CHECK: func.func @main({{.*}}: tensor<3x2xf32>) -> tensor<6xf32>
// CHECK: stablehlo.reshape {{.*}} -> tensor<6xf32>
// CHECK: stablehlo.iota dim = 0 : tensor<6xf32>
// CHECK-NOT: ?
// CHECK-NOT: @flatten
func.func @main(%x: tensor<?x2xf32>) -> tensor<?xf32> {
  %rows = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
  %count = stablehlo.add %rows, %rows : tensor<i32>
  %shape = stablehlo.reshape %count : (tensor<i32>) -> tensor<1xi32>
  %flat = stablehlo.composite "my.flatten" %x, %shape {decomposition = @flatten} : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>
  %steps = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  %sum = stablehlo.add %flat, %steps : tensor<?xf32>
  return %sum : tensor<?xf32>
}
func.func private @flatten(%x: tensor<?x2xf32>, %shape: tensor<1xi32>) -> tensor<?xf32> {
  %flat = stablehlo.dynamic_reshape %x, %shape : (tensor<?x2xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %flat : tensor<?xf32>
}
"""
COMPOSITES = """
// CHECK: func.call @twice
// CHECK: stablehlo.composite "my.kept"
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %a = stablehlo.composite "my.twice" %x {decomposition = @twice, version = 2 : i32} : (tensor<f32>) -> tensor<f32>
  %b = stablehlo.composite "my.kept" %a {decomposition = @twice} : (tensor<f32>) -> tensor<f32>
  return %b : tensor<f32>
}
func.func private @twice(%x: tensor<f32>) -> tensor<f32> {
  %y = stablehlo.add %x, %x : tensor<f32>
  return %y : tensor<f32>
}
"""


def test_shapes_follow_from_the_given_types():
    module = check_pipeline('stablehlo-refine-shapes{types="tensor<3x2xf32>"}', DYNAMIC)
    assert Runner().compile(module)(np.ones((3, 2), np.float32))[0].tolist() == [1, 2, 3, 4, 5, 6]


def test_without_types_what_is_dynamic_stays_and_still_runs():
    passes.run_pipeline(module := formats.parse(DYNAMIC), "stablehlo-refine-shapes")
    assert "dynamic_iota" in formats.to_text(module)
    assert Runner().compile(module)(np.zeros((1, 2), np.float32))[0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ('"tensor<3x3xf32>"', "does not refine"),
        ('"tensor<3x2xi32>"', "does not refine"),
        ('"tensor<3x2xf32>","tensor<f32>"', "takes 1 arguments, not 2"),
        ('"tensor<3"', "cannot read types"),
    ],
)
def test_types_that_do_not_fit_are_refused(types, message):
    with pytest.raises(InvalidInput, match=message):
        passes.run_pipeline(formats.parse(DYNAMIC), f"stablehlo-refine-shapes{{types={types}}}")


def test_composites_of_static_shape_stay():
    passes.run_pipeline(module := formats.parse(COMPOSITES), "stablehlo-refine-shapes")
    assert formats.to_text(module).count("stablehlo.composite") == 2


def test_composites_become_calls():
    module = check_pipeline('stablehlo-legalize-composite-to-call{except="my.kept"}', COMPOSITES)
    assert Runner().compile(module)(1.5) == (6,)
