"""An axis of size 1 may meet a dynamic one under an Einsum's ellipsis, where ONNX's inference keeps the 1."""

from onnx_support import assert_same, floats, model, onnxruntime

from passwright import passes
from passwright.formats.onnx import from_proto, to_proto


def test_a_size_that_an_ellipsis_may_broadcast_is_not_folded():
    proto = model("""g (float[1,3] a, float[n,3] b) => (int64[1] y) {
      t = Einsum <equation = "...i,...i->..."> (a, b)  y = Shape(t) }""")
    passes.run_pipeline(module := from_proto(proto), "constprop-onnx")
    inputs = floats((1, 3), (4, 3))
    assert_same(onnxruntime(to_proto(module), *inputs), onnxruntime(proto, *inputs))
