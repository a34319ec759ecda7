"""Shape inference, constant folding, and lowering on shapes from the command line."""

import numpy as np
import pytest
from onnx_support import assert_same, floats, model, onnxruntime, op_types

from passwright import formats, passes
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner
from support import check_pipeline


def after(pipeline, proto):
    passes.run_pipeline(module := from_proto(proto), pipeline)
    return module


def results_of(module):
    return " ".join(map(str, module.body.block.first_op.function_type.outputs))


def test_unranked_results_are_inferred():
    check_pipeline(
        "onnx-infer-shapes",
        """
    func.func @main(%x: tensor<?x3xf32>, %w: tensor<3x5xf32>) -> tensor<*xf32> {
      %0 = "onnx.MatMul"(%x, %w) : (tensor<?x3xf32>, tensor<3x5xf32>) -> tensor<*xf32>
      %1 = "onnx.Transpose"(%0) : (tensor<*xf32>) -> tensor<*xf32>
      onnx.Return %1 : tensor<*xf32>
    }
    // CHECK: func.func @main({{.*}}) -> tensor<5x?xf32>
    // CHECK-NEXT: -> tensor<?x5xf32>
    """,
    )


COMPUTED = """g (float[b,s,6] x) => (float[] y) <int64[1] zero = {0}, int64[1] two = {2}, int64[2] tail = {2, 3}> {
  shape = Shape(x)  head = Slice(shape, zero, two)  target = Concat <axis = 0> (head, tail)  y = Reshape(x, target) }"""


@pytest.mark.parametrize(
    ("option", "result"),
    [
        ("", "?x?x2x3"),
        ("{shapes=b:4}", "4x?x2x3"),
        ("{shapes=x:4x5x6}", "4x5x2x3"),
        ('{shapes="b:4","s:5"}', "4x5x2x3"),
    ],
)
def test_a_computed_shape_is_followed(option, result):
    assert results_of(after(f"onnx-infer-shapes{option}", model(COMPUTED))) == f"tensor<{result}xf32>"


def test_one_inputs_shape_fixes_the_symbols_that_it_shares():
    proto = model("g (float[b,3] x, float[b,s] z) => (float[] y) { y = Neg(z) }")
    assert results_of(after("onnx-infer-shapes{shapes=x:7x3}", proto)) == "tensor<7x?xf32>"


def test_a_custom_op_has_the_shapes_of_its_decomposition():
    text = """g (float[2,5,8] q, float[2,3,8] k, float[2,3,4] v) => (float[] y) {
      y = com.microsoft.MultiHeadAttention <num_heads = 2> (q, k, v) }"""
    assert results_of(after("onnx-infer-shapes", model(text, com_microsoft=1))) == "tensor<2x5x4xf32>"


def test_a_stale_shape_in_the_file_is_not_believed():
    proto = model("g (float[2,3] x) => (float[] y) <float[9,9] t> { t = Neg(x)  y = Abs(t) }")
    assert results_of(from_proto(proto)) == "tensor<2x3xf32>"


def test_constants_and_known_branches_are_folded():
    check_pipeline(
        "constprop-onnx",
        """
    func.func @main(%x: tensor<?x3xf32>) -> (tensor<?x3xf32>, tensor<i64>) {
      %one = onnx.Constant dense<1> : tensor<i64>
      %shape = "onnx.Shape"(%x) : (tensor<?x3xf32>) -> tensor<2xi64>
      %width = "onnx.Gather"(%shape, %one) : (tensor<2xi64>, tensor<i64>) -> tensor<i64>
      %wide = "onnx.Greater"(%width, %one) : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %y = "onnx.If"(%wide) ({
        %n = "onnx.Neg"(%x) : (tensor<?x3xf32>) -> tensor<?x3xf32>
        onnx.Yield %n : tensor<?x3xf32>
      }, {
        onnx.Yield %x : tensor<?x3xf32>
      }) : (tensor<i1>) -> tensor<?x3xf32>
      %more = "onnx.Add"(%width, %one) : (tensor<i64>, tensor<i64>) -> tensor<i64>
      onnx.Return %y, %more : tensor<?x3xf32>, tensor<i64>
    }
    // CHECK: func.func @main
    // CHECK-NEXT: "onnx.Neg"(%x)
    // CHECK-NEXT: onnx.Constant dense<4> : tensor<i64>
    // CHECK-NEXT: onnx.Return
    """,
    )


@pytest.mark.parametrize(
    "node", ["ConstantOfShape(large)", "DequantizeLinear(codes, scale)", "RandomUniformLike(scale)"]
)
def test_what_is_larger_quantized_or_random_is_not_folded(node):
    constants = "int64[2] large = {100, 100}, int8[2] codes = {1, 2}, float scale = {2}"
    proto = model(f"g () => (float[] y) <{constants}> {{ y = {node} }}")
    assert op_types(to_proto(after("constprop-onnx", proto))) == [node.partition("(")[0]]


def test_folding_keeps_dynamic_axes():
    folded = to_proto(after("constprop-onnx", proto := model(COMPUTED)))
    for x in floats((1, 2, 6), (3, 4, 6)):
        assert_same(onnxruntime(folded, x), onnxruntime(proto, x), 0)


def test_the_lowering_is_plain_stablehlo():
    check_pipeline(
        "onnx-to-stablehlo{shapes=batch:2}",
        """
    func.func @main_graph(%x: tensor<?x3xf32> {onnx.dim_params = "0:batch"}, %w: tensor<3x5xf32>) -> tensor<*xf32> {
      %0 = "onnx.MatMul"(%x, %w) : (tensor<?x3xf32>, tensor<3x5xf32>) -> tensor<*xf32>
      %1 = "onnx.Tanh"(%0) : (tensor<*xf32>) -> tensor<*xf32>
      onnx.Return %1 : tensor<*xf32>
    }
    "onnx.EntryPoint"() {func = @main_graph} : () -> ()
    // CHECK: func.func @main({{.*}}tensor<2x3xf32>{{.*}}) -> tensor<2x5xf32>
    // CHECK-NEXT: stablehlo.dot_general
    // CHECK-NEXT: stablehlo.tanh
    // CHECK-NEXT: return
    // CHECK-NOT: onnx
    """,
    )


CONTROL = """g (float[b,3] x, int64 n, int64 axis) => (float[] y, float[] rows) <float zero = {0}, bool yes = {1}> {
  total = ReduceSum <keepdims = 0> (x)  positive = Greater(total, zero)
  z = If(positive) <then_branch = p () => (float[b,3] r) { r = Softmax(x) },
                    else_branch = q () => (float[b,3] s) { s = CumSum(x, axis) }>
  y = Loop(n, yes, z) <body = l (int64 i, bool c, float[b,3] old) => (bool d, float[b,3] new) {
    d = Identity(c)  new = Add(old, x) }>
  rows = Scan(y) <num_scan_inputs = 1, body = m (float[3] row) => (float[3] out) { out = Relu(row) }> }"""


def test_xla_compiles_lowered_control_flow():
    import jax
    from jax.extend.backend import get_backend
    from jaxlib import xla_client

    text = formats.to_text(after("onnx-to-stablehlo{shapes=b:2}", proto := model(CONTROL)))
    assert "stablehlo.while" in text and "stablehlo.if" in text
    backend, [x] = get_backend("cpu"), floats((2, 3))
    devices = xla_client.DeviceList(tuple(backend.devices()[:1]))
    with jax.enable_x64():
        compiled = backend.compile_and_load(text, devices, xla_client.CompileOptions())
        for inputs in [(x, np.array(0), np.array(0)), (-x, np.array(3), np.array(-1))]:
            expected = onnxruntime(proto, *inputs)
            assert_same([np.asarray(y) for y in compiled.execute(jax.device_put(list(inputs)))], expected)
            assert_same(Runner().compile(formats.parse(text))(*inputs), expected)


def test_what_depends_on_data_runs_on_the_host_between_lowered_ops():
    proto = model("g (float[4] x) => (int64[] y) { r = Relu(x)  i = NonZero(r)  y = Add(i, i) }")
    run = Runner().compile(from_proto(proto))
    for x in np.float32([[1, -1, 2, 0], [0, 0, 0, 0]]):
        assert_same(run(x), onnxruntime(proto, x))
    assert {"onnx.NonZero", "stablehlo.maximum"} <= {op.name for op in run.lower(x).walk()}
    assert "onnx.NonZero" in formats.to_text(after("onnx-to-stablehlo{partial=true}", proto))


@pytest.mark.parametrize(("condition", "left"), [(1, "Neg"), (0, "Abs")])
def test_a_known_condition_leaves_its_branch(condition, left):
    proto = model(f"""g (float[3] x) => (float[3] y) <bool c = {{{condition}}}> {{
      y = If(c) <then_branch = a () => (float[3] p) {{ p = Neg(x) }},
                 else_branch = b () => (float[3] q) {{ q = Abs(x) }}> }}""")
    folded, inputs = to_proto(after("constprop-onnx", proto)), floats((3,))
    assert op_types(folded) == [left]
    assert_same(onnxruntime(folded, *inputs), onnxruntime(proto, *inputs))
