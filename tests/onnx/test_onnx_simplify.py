"""onnx-simplify leaves these ops, and onnxruntime gets the same from them."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, model, onnxruntime, op_types

from passwright import formats, passes
from passwright.formats.onnx import from_proto, to_proto
from passwright.passes.onnx.simplify.transposes import push_transpose
from support import check_pipeline

CONSTANTS = """float one = {1}, float zero = {0}, float two = {2}, float six = {6}, float tiny = {1e-9}, float minus = {-1},
  int64 i0 = {0}, int64 i1 = {1}, int64 three = {3}, int64[1] a0 = {0}, int64[1] a1 = {1}, int64[1] a2 = {2}, int64[1] last = {-1},
  int64[1] far = {9223372036854775807}, int64[2] halves = {2, 2}, int64[2] rows = {-1, 4}, int64[3] copied = {0, 0, 4}, bool yes = {1},
  int64[8] border = {0, 0, 1, 0, 0, 0, 1, 2}, float[2,2,1,1] w = {1, 2, 3, 4}, float[2] g = {0.5, -2}, float[2] v = {1, 3},
  float[2,1,1] channels = {3, -0.5}, float[4] row = {1, 2, 3, 4}, float[4] same = {1, 2, 3, 4}, float[4,2] m = {1, 2, 3, 4, 5, 6, 7, 8}"""
X, IMAGE = "float[b,s,4] x", "float[b,2,4,4] x"
NHWC, NCHW = "Transpose <perm = [0, 2, 3, 1]>", "Transpose <perm = [0, 3, 1, 2]>"
BODY = """(int64 n, bool go, float[] sum, float[] kept, float[] idle) => (bool on, float[] more, float[] kept, float[] other, float[] trace)
  { on = Identity(go)  more = Add(sum, kept)  other = Exp(idle)  trace = Tanh(other) }"""
CASES = {
    "no-ops": (X, "a = Identity(x)  c = Mul(one, a)  d = Dropout(c)  e = Sum(d)  f = Cast <to = 1> (e)  h = Slice(f, a0, far, a1)  y = Relu(h)", "Relu"),
    "zeros that show": (X, "a = Add(x, zero)  y = Add(a, tiny)", "Add Add"),
    "a broadcast that shows": ("float[b,1] x", "o = Div(row, same)  y = Mul(x, o)", "Mul"),
    "inverse pairs": (X, "a = Neg(x)  c = Neg(a)  d = Cast <to = 11> (c)  e = Cast <to = 1> (d)  y = Exp(e)", "Exp"),
    "a cast that rounds": (X, "d = Cast <to = 10> (x)  y = Cast <to = 1> (d)", "Cast Cast"),
    "clamps": (X, "a = Relu(x)  y = Clip(a, minus, six)", "Clip"),
    "clamps that do not overlap": (X, "a = Clip(x, minus, zero)  y = Clip(a, one, two)", "Clip"),
    "views": (X, "a = Unsqueeze(x, a0)  c = Unsqueeze(a, last)  y = Squeeze(c, a0)", "Unsqueeze"),
    "a zero that copies another size": ("float[b,3,4] x", "a = Reshape(x, rows)  t = Concat <axis = 0> (a0, halves)  y = Reshape(a, t)", "Reshape"),
    "slices": (X, "a = Slice(x, a1, far, a1)  c = Slice(a, a0, a2, a1)  y = Slice(c, a1, last, a2)", "Slice"),
    "joins": (X, "a = Concat <axis = 1> (x, x)  y = Concat <axis = -2> (x, a)", "Concat"),
    "a split that is joined": (X, "a, c = Split <axis = 2> (x, halves)  j = Concat <axis = -1> (a, c)  y = Relu(j)", "Relu"),
    "into a convolution": (IMAGE, "p = Pad(x, border)  c = Conv(p, w)  n = BatchNormalization(c, g, v, g, v)  k = Mul(n, channels)  y = Sub(k, channels)", "Conv"),
    "a factor along the rows": (IMAGE, "c = ConvTranspose(x, w)  y = Mul(c, row)", "ConvTranspose Mul"),
    "into a product": ("float[b,4] x", "p = MatMul(x, m)  a = Add(p, g)  n = BatchNormalization(a, g, v, g, v)  y = Div(n, v)", "Gemm"),
    "transposes around a residual": (IMAGE, f"t = {NHWC} (x)  r = Relu(t)  k = Mul(r, g)  a = Add(k, t)  s = Softmax(a)  y = {NCHW} (s)", "Relu Mul Add Softmax"),
    "a transpose that cancels nothing": (IMAGE, f"t = {NHWC} (x)  y = Relu(t)", "Transpose Relu"),
    "computed shapes": (
        X,
        "r = Relu(x)  n = Shape(r)  p = Gather(n, i0)  q = Gather(n, i1)  pu = Unsqueeze(p, a0)  qu = Unsqueeze(q, a0)"
        "  t = Concat <axis = 0> (pu, qu, halves)  y = Reshape(r, t)",
        "Relu Reshape",
    ),
    "sizes that cancel": (
        X,
        "j = Concat <axis = 1> (x, x)  n = Shape(j)  k = Shape(x)  t = Sub(n, k)  u = Slice(t, a1, a2)  v2 = Slice(x, a0, u, a1)  y = Relu(v2)",
        "Relu",
    ),
    "equal weights": (X, "a = Mul(x, row)  c = Mul(x, same)  y = Sub(a, c)", "Mul Sub"),
    "a list": (X, "l = SplitToSequence <axis = 2> (x, halves)  y = SequenceAt(l, i1)", "Slice"),
    "a branch's idle results": (
        X,
        "t = ReduceMax <keepdims = 0> (x)  c = Greater(t, zero)  e = Exp(x)  y, z = If(c) <then_branch = a () => (float[] p, float[] q)"
        " { p = Relu(x)  q = Tanh(e) }, else_branch = b () => (float[] p, float[] q) { p = Abs(x)  q = Neg(e) }>",
        "ReduceMax Greater If",
    ),
    "a loop's idle inputs": (X, f"e = Exp(x)  y, k, o, t = Loop(three, yes, x, x, e) <body = body {BODY}>", "Loop"),
}  # fmt: skip


def simplified(before, pipeline="onnx-simplify"):
    passes.run_pipeline(module := from_proto(before), pipeline)
    return to_proto(module)


@pytest.mark.parametrize("name", CASES)
def test_what_is_left(name):
    inputs, nodes, left = CASES[name]
    after = simplified(before := model(f"g ({inputs}) => (float[] y) <{CONSTANTS}> {{ {nodes} }}"))
    assert " ".join(node.op_type for node in after.graph.node) == left
    assert simplified(after) == after and after.opset_import[0].version == 21
    for size in (1, 3):
        shape = [axis.dim_value or size for axis in before.graph.input[0].type.tensor_type.shape.dim]
        x = np.random.default_rng(size).standard_normal(shape, np.float32)
        assert_same(onnxruntime(after, x), onnxruntime(before, x))


def test_a_normalization_lands_in_the_weights():
    check_pipeline(
        "onnx-simplify",
        """
    func.func @main(%x: tensor<?x1x3xf32>) -> tensor<?x1x3xf32> {
      %w = onnx.Constant dense<3.0> : tensor<1x1x1xf32>
      %four = onnx.Constant dense<4.0> : tensor<1xf32>
      %one = onnx.Constant dense<1.0> : tensor<1xf32>
      %c = "onnx.Conv"(%x, %w) : (tensor<?x1x3xf32>, tensor<1x1x1xf32>) -> tensor<?x1x3xf32>
      %y = "onnx.BatchNormalization"(%c, %four, %one, %four, %four) {epsilon = 0.0 : f32}
        : (tensor<?x1x3xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<?x1x3xf32>
      onnx.Return %y : tensor<?x1x3xf32>
    }
    // CHECK: %[[W:.*]] = onnx.Constant dense<6.000000e+00>
    // CHECK-NEXT: %[[B:.*]] = onnx.Constant dense<-7.000000e+00>
    // CHECK-NEXT: "onnx.Conv"(%x, %[[W]], %[[B]])
    // CHECK-NEXT: onnx.Return
    """,
    )


def test_a_branch_that_suits_only_other_shapes_is_left_alone():
    unfit = "n = Not(c2)  p = Where(n, x, g)"
    nodes = f"c2 = Greater(x, zero)  y = If(c) <then_branch = a () => (float[] p) {{ {unfit} }}, else_branch = b () => (float[] p) {{ p = Abs(x) }}>"
    after = simplified(model(f"g (float[4] x, bool c) => (float[] y) <{CONSTANTS}> {{ {nodes} }}"))
    assert op_types(after) == ["Greater", "If"]


FINDINGS = sorted((Path(__file__).parents[2] / "examples/findings").glob("onnx*/*/model.onnx"))


@pytest.mark.parametrize("path", FINDINGS, ids=lambda path: "/".join(path.parts[-3:-1]))
def test_no_fault_of_another_optimizer_is_ours(path):
    before, inputs = onnx.load(path), list(np.load(path.with_name("inputs.npz")).values())
    wanted = onnxruntime(before, *inputs)
    for pipeline in ("optimize-onnx", "optimize-onnx{domain=com.microsoft}"):
        onnx.checker.check_model(after := simplified(before, pipeline), full_check=True)
        assert [port.name for port in after.graph.input] == [port.name for port in before.graph.input]
        found = onnxruntime(after, *inputs)
        assert_same(found, wanted)
        assert all(np.array_equal(a == 0, b == 0) for a, b in zip(found, wanted))


def test_many_results_keep_their_order_and_get_their_types():
    types, names = ", ".join(["tensor<?xi64>"] * 70), ", ".join(f"%{n}" for n in range(70))
    lines = (
        f'%c{n} = onnx.Constant dense<{n}> : tensor<1xi64> %s{n} = "onnx.Abs"(%c{n}) : (tensor<1xi64>) -> tensor<1xi64>'
        f' %{n} = "onnx.Expand"(%x, %s{n}) : (tensor<1xi64>, tensor<1xi64>) -> tensor<?xi64>'
        for n in range(70)
    )
    module = formats.parse(
        f"func.func @main(%x: tensor<1xi64>) -> ({types}) {{ {' '.join(lines)} return {names} : {types} }}"
    )
    passes.run_pipeline(module, "constprop-onnx")
    assert [type.get_shape() for type in module.ops.first.function_type.outputs] == [(n,) for n in range(70)]


def test_a_transpose_of_one_number_is_not_pushed():
    before = model(
        "g (float x) => (float y) <int64[0] none = {}> { t = Transpose(x)  y = ReduceMin(t, none) }"
    )
    assert op_types(simplified(before, push_transpose)) == ["Transpose", "ReduceMin"]
