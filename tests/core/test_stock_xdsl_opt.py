"""Stock `xdsl-opt`, which finds our dialects and passes through the entry point `xdsl.universe`."""

import subprocess
import sys

import pytest

from passwright import formats
from support import filecheck

ONNX = """
func.func @main(%x: tensor<2x2xf32>) -> tensor<*xf32> {
  %mask = onnx.Constant {onnx.names = ["mask"], value = dense<[0xFF800000, -0.0]> : tensor<2xf32>} : tensor<2xf32>
  %words = onnx.Constant dense<["a", "b"]> : tensor<2x!onnx.String>
  %few = onnx.Constant sparse<[[1]], [2.0]> : tensor<2xf32>
  %zeros = "onnx.Constant"() {value = dense<[-0.0, 0.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %0 = "onnx.Add"(%x, %mask) {axis = 0 : si64, broadcast = 1 : si64} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<*xf32>
  %1 = "onnx.SoftmaxV11"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "onnx.Binarizer"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "onnx.MaxPoolSingleOut"(%2) {kernel_shape = [1]} : (tensor<*xf32>) -> tensor<*xf32>
  %4 = "onnx.LayoutTransform"(%2) {target_layout = #onnx.layout<{dataLayout = "NCHW4C"}>} : (tensor<*xf32>) -> tensor<*xf32>
  %5 = "microsoft.QuickGelu"(%4) : (tensor<*xf32>) -> tensor<*xf32>
  onnx.Return %5 : tensor<*xf32>
}"""
TF = """
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tf_executor.graph {
    %zeros, %c0 = tf_executor.island wraps "tf.Const"() <{value = dense<[-0.0, 0.0]> : tensor<2xf32>}> : () -> tensor<2xf32>
    %y, %c1 = tf_executor.island wraps "tf.Mul"(%x, %zeros) {shape = #tf_type.shape<2>} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    tf_executor.fetch %y : tensor<2xf32>
  }
  return %0 : tensor<2xf32>
}"""


def xdsl_opt(text, *flags):
    command = [sys.executable, "-m", "xdsl.tools.xdsl_opt", *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_it_prints_what_we_would():
    text = ONNX.replace("@main", "@other") + TF
    done = xdsl_opt(text)
    assert done.returncode == 0, done.stderr
    assert formats.to_text(formats.parse(done.stdout)) == formats.to_text(formats.parse(text))


@pytest.mark.parametrize(
    ("text", "pipeline", "checks"),
    [
        (
            "\n".join(line for line in ONNX.splitlines() if "MaxPool" not in line),
            "onnx-decompose,onnx-to-stablehlo",
            "// CHECK-NOT: onnx.\n// CHECK: 0xFF800000\n// CHECK: stablehlo.exponential\n// CHECK-NOT: onnx.",
        ),
        (
            TF,
            "tf-executor-to-functional-conversion,tf-to-stablehlo",
            "// CHECK: dense<[-0.000000e+00, 0.000000e+00]>\n// CHECK: stablehlo.multiply",
        ),
    ],
    ids=["onnx", "tf"],
)
def test_it_runs_our_passes(text, pipeline, checks):
    done = xdsl_opt(text, "-p", pipeline)
    assert done.returncode == 0, done.stderr
    filecheck(checks, done.stdout)


@pytest.mark.parametrize(
    "text",
    [
        '%c = "tf.Const"() <{value = dense<0x7C00> : tensor<f16>}> : () -> tensor<f16>',
        """%shape = onnx.Constant dense<1> : tensor<1xi64>
        %c = "onnx.ConstantOfShape"(%shape) {value = dense<0xFF800000> : tensor<1xf32>} : (tensor<1xi64>) -> tensor<1xf32>""",
    ],
    ids=["tf", "onnx"],
)
def test_an_infinity_that_its_parser_misreads_is_refused(text):
    done = xdsl_opt(text)
    assert done.returncode != 0
    assert "use passwright-opt" in done.stderr
