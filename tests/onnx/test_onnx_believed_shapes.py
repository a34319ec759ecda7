"""Only the inputs' types are facts. No recorded, named or wrongly inferred size changes a result."""

import numpy as np
import pytest
from onnx_support import assert_same, floats, model, onnxruntime, op_types

from passwright import formats, passes
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner

PIPELINES = ["", "constprop-onnx", "onnx-fuse", "onnx-decompose", "onnx-infer-shapes,constprop-onnx"]
every_pipeline = pytest.mark.parametrize("pipeline", PIPELINES)


def after(pipeline, module):
    if pipeline:
        passes.run_pipeline(module, pipeline)
    return module


def check(proto, pipeline, *inputs):
    expected, module = onnxruntime(proto, *inputs), after(pipeline, from_proto(proto))
    assert_same(onnxruntime(to_proto(module), *inputs), expected)
    assert_same(Runner().compile(formats.parse(formats.to_text(module)))(*inputs), expected)


GROWING = """last = Loop(trips, "", x) <body = b (int64 i, bool c, float[2] old) => (bool d, float[?] new) {
  d = Identity(c)  size = Shape(old)  tail = Cast <to = 1> (size)  new = Concat <axis = 0> (old, tail) }>"""
RECORDED = {
    "value_info": "(float[n] x) => (int64[1] y) <float[7] t> { t = Abs(x)  y = Shape(t) }",
    "output": "(float[n] x) => (float[7] t, int64 y) { t = Abs(x)  y = Size(t) }",
    "data": "(float[2] x) => (int64[1] y) <float[1] t> { t = Unique(x)  y = Shape(t) }",
    "first trip": f"(float[2] x) => (float[?] last) <int64 trips = {{3}}> {{ {GROWING} }}",
    "function": """(float[n] x) => (int64[1] y) <float[7] t> { t = Abs(x)  y = local.Length(t) }
      <domain: "local", opset_import: ["": 21]> Length (p) => (r) { r = Shape(p) }""",
}


@every_pipeline
@pytest.mark.parametrize("name", RECORDED)
def test_a_recorded_shape_changes_nothing(name, pipeline):
    check(model(f"g {RECORDED[name]}", local=1), pipeline, *floats(2))


@every_pipeline
def test_a_branchs_declared_shape_changes_nothing(pipeline):
    proto = model("""g (bool c, float[n] x) => (int64[1] y) {
      t = If(c) <then_branch = a () => (float[7] p) { p = Abs(x) }, else_branch = b () => (float[7] q) { q = Neg(x) }>
      y = Shape(t) }""")
    module, inputs = after(pipeline, from_proto(proto)), (np.array(True), *floats(2))
    assert Runner().compile(module)(*inputs)[0] == onnxruntime(to_proto(module), *inputs)[0] == [2]


STORED = """
func.func @main(%x: tensor<?xf32>) -> (tensor<1xi64>, tensor<1xi64>, tensor<1xi64>, tensor<2xi64>, tensor<1xi64>) {
  %stale = "onnx.Abs"(%x) : (tensor<?xf32>) -> tensor<2xf32>
  %pair = onnx.Constant dense<1.0> : tensor<2xf32>
  %a = func.call @length(%stale) : (tensor<2xf32>) -> tensor<1xi64>
  %b = func.call @length(%pair) : (tensor<2xf32>) -> tensor<1xi64>
  %c = "onnx.Shape"(%stale) : (tensor<2xf32>) -> tensor<1xi64>
  %found = "onnx.NonZero"(%x) : (tensor<?xf32>) -> tensor<1x9xi64>
  %d = "onnx.Shape"(%found) : (tensor<1x9xi64>) -> tensor<2xi64>
  %trips = onnx.Constant dense<3> : tensor<i64>
  %yes = onnx.Constant dense<true> : tensor<i1>
  %grown, %e = "onnx.Loop"(%trips, %yes, %pair, %b) ({
  ^bb0(%i: tensor<i64>, %go: tensor<i1>, %old: tensor<2xf32>, %seen: tensor<1xi64>):
    %new = "onnx.Concat"(%old, %old) {axis = 0 : si64} : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
    %size = func.call @length(%old) : (tensor<2xf32>) -> tensor<1xi64>
    onnx.Yield %go, %new, %size : tensor<i1>, tensor<4xf32>, tensor<1xi64>
  }) : (tensor<i64>, tensor<i1>, tensor<2xf32>, tensor<1xi64>) -> (tensor<?xf32>, tensor<1xi64>)
  func.return %a, %b, %c, %d, %e : tensor<1xi64>, tensor<1xi64>, tensor<1xi64>, tensor<2xi64>, tensor<1xi64>
}
func.func private @length(%x: tensor<2xf32>) -> tensor<1xi64> {
  %0 = "onnx.Shape"(%x) : (tensor<2xf32>) -> tensor<1xi64>
  onnx.Return %0 : tensor<1xi64>
}"""


@every_pipeline
@pytest.mark.parametrize("optimize", [True, False])
def test_a_shape_in_text_changes_nothing(pipeline, optimize):
    run = Runner().compile(after(pipeline, formats.parse(STORED)), optimize=optimize)
    assert [y.tolist() for y in run(np.float32([1, 0, 2, 3, 0]))] == [[5], [2], [5], [1, 3], [8]]


def test_a_carried_shape_that_holds_on_every_trip_is_known():
    proto = model("""g (int64 n, float[3,3] x) => (float[3,3] y) {
      y = Loop(n, "", x) <body = b (int64 i, bool c, float[] old) => (bool d, float[] new) {
        d = Identity(c)  p = MatMul(old, x)  new = Add(p, old) }> }""")
    assert "onnx.Gemm" in formats.to_text(after("onnx-fuse", from_proto(proto)))


def test_a_loop_of_no_trips_keeps_the_shape_that_its_file_gives():
    proto = model("""g (int64 n, float[2] x) => (float[2] y, float[?,2] all) {
      y, all = Loop(n, "", x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
        d = Identity(c)  t = Neg(s)  u = Abs(s) }> }""")
    check(proto, "", np.array(0), *floats(2))


@pytest.mark.parametrize("name", ["-1", "?", "", "None", "0", "*", "dynamic", "unk", "null"])
def test_a_placeholder_is_no_symbol(name):
    proto = model("g (float[n] a, float[n] b) => (float[?] y) { s = Shape(a)  y = Expand(b, s) }")
    for port in proto.graph.input:
        port.type.tensor_type.shape.dim[0].dim_param = name
    for pipeline in ("onnx-fuse", "onnx-infer-shapes{shapes=a:4}"):
        check(proto, pipeline, *floats(4, 1))


def test_a_symbol_is_one_size():
    proto = model("g (float[unk__1] a, float[unk__1] b) => (float[?] y) { s = Shape(a)  y = Expand(b, s) }")
    assert "Expand" not in op_types(to_proto(after("onnx-fuse", from_proto(proto))))


def test_slices_of_two_tables_differ():
    proto = model("""g (float[n] x, float[5] long, float[1] short) => (float[?] y) <int64[1] zero = {0}> {
      n = Shape(x)  a = Slice(long, zero, n)  b = Slice(short, zero, n)  s = Shape(a)  y = Expand(b, s) }""")
    check(proto, "onnx-fuse", *floats(2, 5, 1))


def test_a_computed_size_of_zero_copies_an_axis():
    proto = model("""g (float[n,m] x, float[m] z) => (float[?,?] y) {
      m = Shape(z)  twice = Concat <axis = 0> (m, m)  r = Reshape(x, twice)
      square = ConstantOfShape(twice)  s = Shape(r)  y = Reshape <allowzero = 1> (square, s) }""")
    inputs = floats((3, 0), 0)
    fused = to_proto(after("onnx-fuse", from_proto(proto)))
    assert_same(onnxruntime(fused, *inputs), onnxruntime(proto, *inputs))


def measuring(shape, constants, node):
    constants = f"<{constants}>" if constants else ""
    return model(f"g (float{list(shape)} x) => (int64[?] y) {constants} {{ {node}  y = Shape(t) }}")


TAPS = "float[1,1,3] w = {1, 2, 3}"
MISINFERRED = {
    "range": ((1,), "float a = {0.1}, float b = {0.6}", "r = Range(a, b, a)  t = Mul(r, x)"),
    "resize": ((1, 10), "float[2] s = {1, 0.7}", 't = Resize(x, "", s)'),
    "prelu": ((1, 3), "float[2,1] w = {1, 2}", "t = PRelu(x, w)"),
    "prelu of a higher rank": ((3,), "float[2,1] w = {1, 2}", "t = PRelu(x, w)"),
    "einsum": ((1, 3), "float[2,1] w = {1, 2}", 't = Einsum <equation = "ij,ij->ij"> (x, w)'),
    "transposed convolution": (
        (1, 1, 4), TAPS, 't = ConvTranspose <strides = [2], output_padding = [1], auto_pad = "SAME_UPPER"> (x, w)',
    ),
    "long window": ((1, 1, 2), "", 't = MaxPool <kernel_shape = [5], strides = [3], ceil_mode = 1> (x)'),
}  # fmt: skip
READ_OTHERWISE_BY_ONNXRUNTIME = {
    "squeeze": ((1, 3), "int64[0] none = {}", "t = Squeeze(x, none)"),
    "sequence": ((2, 3), "int64 one = {1}", "s = SplitToSequence <keepdims = 0> (x, one)  t = SequenceAt(s, one)"),
    "dilated pool": ((1, 1, 5), "", 't = MaxPool <kernel_shape = [2], dilations = [2], auto_pad = "SAME_LOWER"> (x)'),
    "backward slice": (
        (4,), "int64[1] back = {-1}, int64[1] end = {2147483647}", "t = Slice(x, back, end, back, back)",
    ),
}  # fmt: skip


@every_pipeline
@pytest.mark.parametrize("name", MISINFERRED)
def test_a_size_is_the_kernels(name, pipeline):
    check(measuring(*MISINFERRED[name]), pipeline, *floats(MISINFERRED[name][0]))


@pytest.mark.parametrize("name", READ_OTHERWISE_BY_ONNXRUNTIME)
def test_a_disputed_size_is_not_folded(name):
    proto, inputs = measuring(*(case := READ_OTHERWISE_BY_ONNXRUNTIME[name])), floats(case[0])
    folded = to_proto(after("constprop-onnx", from_proto(proto)))
    assert_same(onnxruntime(folded, *inputs), onnxruntime(proto, *inputs))


@every_pipeline
def test_a_transposed_convolution_that_crops_keeps_its_rank(pipeline):
    proto = model("""g (float[1, 1, 3, 3] x, float[1, 1, 1, 1] w) => (int64[?] y) {
      t = ConvTranspose <output_shape = [3, 2]> (x, w)  y = Shape(t) }""")
    module = after(pipeline, from_proto(proto))
    inputs = np.ones((1, 1, 3, 3), np.float32), np.ones((1, 1, 1, 1), np.float32)
    assert Runner().compile(module)(*inputs)[0].tolist() == [1, 1, 3, 2]
