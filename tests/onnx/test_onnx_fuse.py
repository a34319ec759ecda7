"""onnx-fuse finds each layer, keeps onnxruntime's results, and leaves alone what only looks like one."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, floats, model, onnxruntime, op_types

from passwright import passes
from passwright.dialects.onnx.definitions import OnnxOp
from passwright.dialects.onnx.domains import identity_of
from passwright.formats.onnx import from_proto, to_proto
from support import check_pipeline

STANDARD, MICROSOFT = "onnx-fuse", "onnx-fuse{domain=com.microsoft}"
CONSTANTS = """float half = {0.5}, float one = {1}, float two = {2}, float three = {3}, float zero = {0},
  float root2 = {1.4142135}, float cubic = {0.044715}, float slope = {0.7978846}, float eps = {0.1},
  float tiny = {1e-9}, float almost = {1.0001}, int64[1] last = {-1}, int64[1] first = {0},
  float[4] gamma = {1, 2, 3, 4}, float[4] beta = {0.5, 0, -1, 2},
  int64[4] heads = {0, 0, 2, 2}, int64[3] merged = {0, 0, 4}"""


def fused(inputs, nodes, pipeline=STANDARD, outputs="y", values=None):
    """The op types that are left. onnxruntime must get the same results before and after."""
    results = ", ".join(f"float[] {name}" for name in outputs.split())
    before = model(f"g ({inputs}) => ({results}) <{CONSTANTS}> {{ {nodes} }}")
    passes.run_pipeline(module := from_proto(before), pipeline)
    after = to_proto(module)
    if pipeline == STANDARD:
        onnx.checker.check_model(after, full_check=True)
    shapes = ([d.dim_value or 3 for d in port.type.tensor_type.shape.dim] for port in before.graph.input)
    values = floats(*shapes) if values is None else [np.float32(each) for each in values]
    assert_same(onnxruntime(after, *values), onnxruntime(before, *values), 2e-5)
    return " ".join(identity_of(op)[1] for op in module.walk() if _is_node(op))


def _is_node(op):
    return isinstance(getattr(op, "definition", None), OnnxOp) and op.name != "onnx.Constant"


X = "float[b,s,4] x"
GELU = "d = Div(x, root2)  e = Erf(d)  p = Add(e, one)  m = Mul(x, p)  y = Mul(m, half)"
TANH_GELU = """c = Pow(x, three)  k = Mul(c, cubic)  a = Add(x, k)  u = Mul(slope, a)  t = Tanh(u)
  p = Add(one, t)  h = Mul(x, half)  y = Mul(h, p)"""
RMS = "q = Pow(x, two)  v = ReduceMean(q, last)  e = Add(v, eps)  r = Sqrt(e)  n = Div(x, r)"
NORM = """mean = ReduceMean(x, last)  c = Sub(x, mean)  q = Mul(c, c)  v = ReduceMean(q, last)  e = Add(v, eps)
  r = Sqrt(e)  n = Div(c, r)  g = Mul(n, gamma)  y = Add(g, beta)"""
MATRICES = "float[n,4] a, float[4,4] w"
QKV = "float[b,2,s,4] q, float[b,2,4,s] k, float[b,2,s,4] v"
ATTENTION = "p = MatMul(q, k)  d = Div(p, two)  m = Add(d, mask)  w = Softmax(m)  y = MatMul(w, v)"
HEADS = """q4 = Reshape(q3, heads)  q = Transpose <perm = [0, 2, 1, 3]> (q4)
  k4 = Reshape(k3, heads)  k = Transpose <perm = [0, 2, 3, 1]> (k4)
  v4 = Reshape(v3, heads)  v = Transpose <perm = [0, 2, 1, 3]> (v4)
  p = MatMul(q, k)  d = Mul(p, half)  w = Softmax(d)  o = MatMul(w, v)
  t = Transpose <perm = [0, 2, 1, 3]> (o)  y = Reshape(t, merged)"""
LAYERS = {
    "gelu": (X, GELU, "Gelu", "Gelu"),
    "tanh gelu": (X, TANH_GELU, "Gelu", "FastGelu"),
    "bias gelu": ("float[b,4] i", f"x = Add(i, beta) {GELU}", "Add Gelu", "BiasGelu"),
    "quick gelu": (X, "a = Mul(x, two)  g = Sigmoid(a)  y = Mul(x, g)", "Mul Sigmoid Mul", "QuickGelu"),
    "layer norm": (X, NORM, "LayerNormalization", "LayerNormalization"),
    "rms norm": (X, f"{RMS} y = Mul(gamma, n)", "RMSNormalization", "SimplifiedLayerNormalization"),
    "skip norm": (
        "float[b,s,4] i, float[b,s,4] j", f"x = Add(i, j) {NORM}", "Add LayerNormalization", "SkipLayerNormalization",
    ),
    "skip norm whose sum is used again": (
        "float[b,s,4] i, float[b,s,4] j", f"x = Add(i, j) {RMS} g = Mul(n, gamma)  y = Sub(g, x)",
        "Add RMSNormalization Sub", "SkipSimplifiedLayerNormalization Sub",
    ),
    "gemm and activation": (
        MATRICES, "t = Transpose(w)  p = MatMul(a, t)  s = Add(p, beta)  y = LeakyRelu <alpha = 0.3> (s)",
        "Gemm LeakyRelu", "FusedGemm",
    ),
    "conv and activation": (
        "float[n,2,4,4] x, float[3,2,2,2] w", "c = Conv <pads = [1, 0, 0, 1]> (x, w)  y = Clip(c, zero, two)",
        "Conv Clip", "FusedConv",
    ),
    "scaled and transposed product": (
        "float[b,3,4] a, float[b,5,4] w", "t = Transpose <perm = [0, 2, 1]> (w)  p = MatMul(a, t)  y = Div(p, two)",
        "Transpose MatMul Div", "FusedMatMul",
    ),
    "attention": ("float[b,s,4] q3, float[b,s,4] k3, float[b,s,4] v3", HEADS, "Attention", "MultiHeadAttention"),
}  # fmt: skip


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_fused(name):
    inputs, nodes, standard, microsoft = LAYERS[name]
    assert fused(inputs, nodes) == standard
    assert fused(inputs, nodes, MICROSOFT) == microsoft


def test_attributes_land_on_the_fused_op():
    check_pipeline(
        STANDARD,
        """
    func.func @main(%a: tensor<?x4xf32>, %w: tensor<5x4xf32>, %b: tensor<5xf32>) -> tensor<?x5xf32> {
      %two = onnx.Constant dense<2.0> : tensor<f32>
      %t = "onnx.Transpose"(%w) : (tensor<5x4xf32>) -> tensor<4x5xf32>
      %p = "onnx.MatMul"(%a, %t) : (tensor<?x4xf32>, tensor<4x5xf32>) -> tensor<?x5xf32>
      %s = "onnx.Mul"(%two, %p) : (tensor<f32>, tensor<?x5xf32>) -> tensor<?x5xf32>
      %y = "onnx.Add"(%b, %s) : (tensor<5xf32>, tensor<?x5xf32>) -> tensor<?x5xf32>
      onnx.Return %y : tensor<?x5xf32>
    }
    // CHECK: func.func @main
    // CHECK-NEXT: "onnx.Gemm"(%a, %w, %b) {alpha = 2.000000e+00 : f32, transB = 1 : si64}
    // CHECK-NEXT: onnx.Return
    """,
    )


@pytest.mark.parametrize("pipeline", [STANDARD, MICROSOFT])
class TestTraps:
    def test_a_transpose_that_moves_nothing(self, pipeline):
        nodes = "t = Transpose <perm = [0, 1]> (a)  y = MatMul(t, w)"
        assert fused("float[4,4] a, float[4,4] w", nodes, pipeline) == "MatMul"

    def test_epsilon_is_kept(self, pipeline):
        nodes = "x = Add(i, j)  y = LayerNormalization <epsilon = 0.1> (x, gamma)"
        row = [[[0, 0.01, 0, 0.01]]]
        assert "LayerNormalization" in fused(
            "float[1,1,4] i, float[1,1,4] j", nodes, pipeline, values=[row] * 2
        )

    def test_a_scale_survives_a_transpose(self, pipeline):
        nodes = "t = Transpose <perm = [0, 2, 1]> (a)  p = MatMul(t, w)  q = Mul(p, two)  y = Mul(q, three)"
        assert "MatMul" in fused("float[2,4,4] a, float[2,4,4] w", nodes, pipeline)

    @pytest.mark.parametrize("product", ["float[3,3] a, float[3,1] w", "float[3,3] a, float[3,n] w"])
    def test_a_bias_wider_than_the_product(self, pipeline, product):
        values = floats((3, 3), (3, 1))
        assert fused(product, "p = MatMul(a, w)  y = Add(p, beta)", pipeline, values=values) == "MatMul Add"

    def test_a_scale_along_another_axis(self, pipeline):
        assert fused("float[4,4] x, float[4,1] w", f"{RMS} y = Mul(n, w)", pipeline).endswith(
            "Normalization Mul"
        )

    def test_a_mean_along_another_axis(self, pipeline):
        assert "Normalization" not in fused("float[4,4] x", NORM.replace("last", "first"), pipeline)

    @pytest.mark.parametrize("masked", [-1e4, np.finfo(np.float32).min, -np.inf])
    def test_padding_on_the_left_and_a_row_of_nothing_else(self, pipeline, masked):
        mask = np.reshape([[masked, 0, 0], [masked] * 3], (2, 1, 1, 3))
        values = [*floats((2, 2, 3, 4), (2, 2, 4, 3), (2, 2, 3, 4)), mask]
        assert "Attention" in fused(f"{QKV}, float[b,1,1,s] mask", ATTENTION, pipeline, values=values)

    def test_a_softmax_along_the_queries(self, pipeline):
        nodes = ATTENTION.replace("Softmax", "Softmax <axis = 2>")
        assert "Attention" not in fused(f"{QKV}, float[b,1,1,s] mask", nodes, pipeline)

    def test_an_inner_value_that_escapes(self, pipeline):
        nodes = "a = Mul(x, two)  g = Sigmoid(a)  y = Mul(x, g)"
        assert fused(X, nodes, pipeline, "y g") == "Mul Sigmoid Mul"
        assert "Gelu" not in fused(X, GELU, pipeline, "y e")

    def test_a_constant_that_is_only_near(self, pipeline):
        assert "Gelu" not in fused(X, GELU.replace("one", "almost"), pipeline)
        assert fused("float[1] x", "a = Add(x, tiny)  y = Log(a)", pipeline, values=[[0]]) == "Add Log"

    def test_nans_zeros_and_overflow_are_kept(self, pipeline):
        nodes = "p = MatMul(a, w)  y = Mul(p, zero)"
        assert (
            fused("float[1,1] a, float[1,1] w", nodes, pipeline, values=[[[np.inf]], [[1]]]) == "MatMul Mul"
        )
        assert fused("float[1] x", "y = Add(x, zero)", pipeline) == "Add"
        nodes = "p = Exp(a)  q = Exp(w)  y = Mul(p, q)"
        assert fused("float[1] a, float[1] w", nodes, pipeline, values=[[100], [-110]]) == "Exp Exp Mul"

    def test_an_optional_result_that_is_used(self, pipeline):
        nodes = "x = Add(i, j)  y, mean = LayerNormalization(x, gamma)"
        assert fused("float[2,4] i, float[2,4] j", nodes, pipeline, "y mean") == "Add LayerNormalization"

    def test_integers_are_not_taken_for_floats(self, pipeline):
        proto = model("g (int32[2,2] a) => (int32[2,2] y) { p = MatMul(a, a)  y = Add(p, a) }")
        passes.run_pipeline(module := from_proto(proto), pipeline)
        assert op_types(to_proto(module)) == ["MatMul", "Add"]

    def test_a_second_run_changes_nothing(self, pipeline):
        for inputs, nodes, *_ in LAYERS.values():
            module = from_proto(model(f"g ({inputs}) => (float[] y) <{CONSTANTS}> {{ {nodes} }}"))
            passes.run_pipeline(module, pipeline)
            once = to_proto(module)
            passes.run_pipeline(module, pipeline)
            assert to_proto(module) == once


def test_a_softmax_that_hides_nans_is_fused_only_when_asked():
    nodes = "p = MatMul(q, k)  s = Softmax(p)  bad = IsNaN(s)  w = Where(bad, zero, s)  y = MatMul(w, v)"
    assert "Attention" not in fused(QKV, nodes)
    assert fused(QKV, nodes, "onnx-fuse{finite=true}") == "Transpose Attention"
