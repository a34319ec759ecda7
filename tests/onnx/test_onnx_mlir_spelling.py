"""Text as onnx-mlir writes it."""

import numpy as np
import onnx
from onnx_support import assert_same, floats, model, onnxruntime

from passwright import formats, passes
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner
from support import filecheck

THEIRS = """
module attributes {llvm.target_triple = "x86_64-unknown-linux-gnu", "onnx-mlir.symbol-postfix" = "m"} {
  func.func @main_graph(%arg0: tensor<?x1x4x4xf32> {onnx.dim_params = "0:batch", onnx.name = "image"})
      -> (tensor<*xf32> {onnx.name = "scores"}) {
    %0 = onnx.Constant dense<2.000000e+00> : tensor<1x1x1x1xf32>
    %1 = "onnx.NoValue"() {value} : () -> none
    %2 = "onnx.Conv"(%arg0, %0, %1) {auto_pad = "NOTSET", group = 1 : si64, onnx_node_name = "conv"}
        : (tensor<?x1x4x4xf32>, tensor<1x1x1x1xf32>, none) -> tensor<*xf32>
    %3 = "onnx.MaxPoolSingleOut"(%2) {ceil_mode = 0 : si64, kernel_shape = [2, 2], strides = [2, 2]}
        : (tensor<*xf32>) -> tensor<*xf32>
    %4 = "onnx.ReduceMeanV13"(%3) {axes = [1], keepdims = 0 : si64} : (tensor<*xf32>) -> tensor<*xf32>
    %5 = "onnx.Custom"(%4) {alpha = 1.0 : f32, domain_name = "com.microsoft", function_name = "QuickGelu"}
        : (tensor<*xf32>) -> tensor<*xf32>
    %6 = onnx.Constant {value_ints = [0, -1]} : tensor<2xi64>
    %7 = "onnx.Reshape"(%5, %6) {allowzero = 0 : si64} : (tensor<*xf32>, tensor<2xi64>) -> tensor<*xf32>
    %8 = "onnx.Cast"(%7) {saturate = 1 : si64, to = f32} : (tensor<*xf32>) -> tensor<*xf32>
    %9 = onnx.Constant dense<true> : tensor<i1>
    %10 = "onnx.If"(%9) ({
      onnx.Yield %8 : tensor<*xf32>
    }, {
      %11 = "onnx.Neg"(%8) : (tensor<*xf32>) -> tensor<*xf32>
      onnx.Yield %11 : tensor<*xf32>
    }) : (tensor<i1>) -> tensor<*xf32>
    onnx.Return %10 : tensor<*xf32>
  }
  "onnx.EntryPoint"() {func = @main_graph} : () -> ()
}"""


def test_its_text_runs_and_exports():
    [image] = floats((3, 1, 4, 4))
    pooled = (2 * image).reshape(3, 2, 2, 2, 2).max((2, 4)).reshape(3, 4)
    expected, module = [pooled / (1 + np.exp(-pooled))], formats.parse(THEIRS)
    assert_same(Runner().compile(module)(image), expected)
    assert_same(onnxruntime(to_proto(module), image), expected)
    passes.run_pipeline(module, "onnx-decompose,onnx-infer-shapes")
    onnx.checker.check_model(proto := to_proto(module), full_check=True)
    assert proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"
    assert_same(onnxruntime(proto, image), expected)


def test_our_text_is_spelled_its_way():
    proto = model(
        """g (float[n,3] x, bool c, seq(string[?]) s) => (float[n,3] y) <float high = {6}> {
          t = Clip(x, "", high)
          u = com.acme.Twist <turns = 3> (t)
          y = If(c) <then_branch = a () => (float[n,3] p) { p = Softmax <axis = 0> (t) },
                     else_branch = b () => (float[n,3] q) { q = Identity(u) }> }""",
        com_acme=1,
    )
    checks = """
    // CHECK: func.func @main(%{{.*}}: tensor<?x3xf32> {onnx.name = "x", onnx.dim_params = "0:n"}
    // CHECK-SAME: !onnx.Seq<tensor<?x!onnx.String>>
    // CHECK: onnx.Constant
    // CHECK: "onnx.NoValue"() {value} : () -> none
    // CHECK: "onnx.Clip"
    // CHECK: "onnx.Custom"(%{{.*}}) {turns = 3 : si64, domain_name = "com.acme", function_name = "Twist"
    // CHECK: "onnx.Softmax"(%{{.*}}) {axis = 0 : si64
    // CHECK-NEXT: onnx.Yield %{{.*}} : tensor<?x3xf32>
    // CHECK: onnx.Return %{{.*}} : tensor<*xf32>
    // CHECK: "onnx.EntryPoint"() {func = @main} : () -> ()
    """
    filecheck(checks, formats.to_text(from_proto(proto)))
