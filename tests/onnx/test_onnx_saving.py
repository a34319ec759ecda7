"""onnxruntime takes a saved file, and saving harms no other."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_support import assert_same, floats, model, onnxruntime, op_types, run, through_text

from passwright import formats, passes
from passwright.dialects.core.errors import InvalidInput, Unsupported
from passwright.formats.onnx import from_proto, to_proto, weights


def fused(proto, pipeline="onnx-fuse"):
    passes.run_pipeline(module := from_proto(proto), pipeline)
    return to_proto(module)


BODIES = {
    "Loop": """y = Loop(n, c, x) <body = b (int64 i, bool go, float[1,2,3] s, float[3] w) => (bool on, float[1,2,3] t) {
      on = Identity(go)  t = Mul(s, w) }>""",
    "If": """y = If(c) <then_branch = a (float[3] w) => (float[1,2,3] p) { p = Mul(x, w) },
      else_branch = b () => (float[1,2,3] q) { q = Abs(x) }>""",
    "Scan": """y = Scan("", x) <body = b (float[3] row, float[3] w) => (float[3] t) { t = Mul(row, w) },
      num_scan_inputs = 1>""",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_bodys_initializer_that_is_listed_as_an_input_is_a_weight(name):
    proto = model(f"g (int64 n, bool c, float[1,2,3] x) => (float[1,2,3] y) {{ {BODIES[name]} }}", 8)
    proto.ir_version = 3
    proto.graph.node[0].attribute[0].g.initializer.append(numpy_helper.from_array(np.float32([2, 3, 4]), "w"))
    expected = onnxruntime(proto, *(inputs := (np.array(2), np.array(True), *floats((1, 2, 3)))))
    assert_same(run(proto, *inputs), expected)
    assert_same(onnxruntime(through_text(proto), *inputs), expected)


GELU = "d = Div(x, root2)  e = Erf(d)  p = Add(e, one)  m = Mul(x, p)  z = Mul(m, half)"
UPSAMPLE = "z = Upsample(x, scales)"
[IMAGE] = floats((1, 2, 3, 4))


def old_model(node, other, opset=9):
    constants = """float root2 = {1.4142135}, float one = {1}, float half = {0.5}, float[4] scales = {1, 1, 2, 2},
      int64[1] a = {1}, int64[1] b = {2}, float[2] w = {1, 2}"""
    return model(f"g (float[1,2,3,4] x) => (float[] y, float[] z) <{constants}> {{ {node}  {other} }}", opset)


@pytest.mark.parametrize("other", [GELU, UPSAMPLE])
@pytest.mark.parametrize(
    "node",
    [
        "Affine <alpha = 0.5, beta = 3.0> (x)",
        "Crop <border = [1, 0, 1, 1]> (x)",
        "DynamicSlice(x, a, b, b)",
        "ImageScaler <scale = 2.0, bias = [1.0, -1.0]> (x)",
        "ParametricSoftplus <alpha = 2.0, beta = 0.5> (x)",
        "Scale <scale = 3.0> (x)",
        "ScaledTanh <alpha = 2.0, beta = 0.5> (x)",
        "ThresholdedRelu <alpha = 0.5> (x)",
    ],
)
def test_an_experimental_op_follows_a_raised_opset(node, other):
    after = fused(before := old_model(f"y = {node}", other))
    assert after.opset_import[0].version > 9
    assert_same(onnxruntime(after, IMAGE), onnxruntime(before, IMAGE))


def test_an_experimental_op_stays_while_its_opset_does():
    assert op_types(through_text(old_model("y = Scale <scale = 3.0> (x)", "z = Neg(x)"))) == ["Scale", "Neg"]


def test_an_op_with_no_later_form_holds_the_opset():
    after = fused(old_model("y, m1, m2, m3, m4 = BatchNormalization(x, w, w, w, w)", GELU))
    assert after.opset_import[0].version == 9 and "Erf" in op_types(after)


@pytest.mark.parametrize(
    "node", ["GivenTensorFill(a)", "MeanVarianceNormalization <across_channels = 1> (x)"]
)
def test_an_op_with_no_later_form_is_refused_if_the_opset_must_rise(node):
    proto = old_model(f"y = {node}", "z = Upsample <scales = [1.0, 1.0, 2.0, 2.0]> (x)", 8)
    with pytest.raises(Unsupported, match=f"need opset 11.*{node[:15]}"):
        to_proto(from_proto(proto))


SPLIT = (
    "float[b,h,s,d] q, float[b,h,d,t] k, float[b,h,t,e] v, float[b,1,s,t] mask",
    "p = MatMul(q, k)  m = Add(p, mask)  w = Softmax(m)  y = MatMul(w, v)",
)
MERGED = (
    "float[b,s,4] q3, float[b,t,4] k3, float[b,t,4] v3",
    """q4 = Reshape(q3, heads)  q = Transpose <perm = [0, 2, 1, 3]> (q4)
    k4 = Reshape(k3, heads)  k = Transpose <perm = [0, 2, 3, 1]> (k4)
    v4 = Reshape(v3, heads)  v = Transpose <perm = [0, 2, 1, 3]> (v4)
    p = MatMul(q, k)  w = Softmax(p)  o = MatMul(w, v)
    r = Transpose <perm = [0, 2, 1, 3]> (o)  y = Reshape(r, merged)""",
)


@pytest.mark.parametrize("pipeline", ["onnx-fuse", "onnx-fuse{domain=com.microsoft}"])
@pytest.mark.parametrize("empty", ["", *"bhstde", "st"])
@pytest.mark.parametrize("layer", [SPLIT, MERGED], ids=["split", "merged"])
def test_fused_attention_takes_an_empty_axis(layer, empty, pipeline):
    constants = "int64[4] heads = {0, 0, 2, 2}, int64[3] merged = {0, 0, 4}"
    after = fused(before := model(f"g ({layer[0]}) => (float[] y) <{constants}> {{ {layer[1]} }}"), pipeline)
    assert "Softmax" not in op_types(after)
    dims = (port.type.tensor_type.shape.dim for port in before.graph.input)
    inputs = floats(*([d.dim_value or 3 * (d.dim_param not in empty) for d in shape] for shape in dims))
    assert_same(onnxruntime(after, *inputs), onnxruntime(before, *inputs))


@pytest.fixture
def save_large(monkeypatch):
    monkeypatch.setattr(weights, "LARGEST_MESSAGE", 2000)

    def save(path, number):
        proto = model("g () => (float[600] y) { y = Neg(w) }")
        proto.graph.initializer.append(numpy_helper.from_array(np.full(600, number, np.float32), "w"))
        formats.save(from_proto(proto), path)

    return save


def weight_of(path):
    return numpy_helper.to_array(onnx.load(path).graph.initializer[0])[0]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_renamed_model_keeps_its_weights(save_large, tmp_path):
    for number in range(3):
        save_large(tmp_path / "m.onnx", number)
        (tmp_path / "m.onnx").rename(tmp_path / f"kept{number}.onnx")
    assert [weight_of(tmp_path / f"kept{number}.onnx") for number in range(3)] == [0, 1, 2]


def test_the_same_weights_are_not_stored_twice(save_large, tmp_path):
    save_large(tmp_path / "m.onnx", 1)
    before = contents(tmp_path)
    save_large(tmp_path / "m.onnx", 1)
    assert contents(tmp_path) == before and set(before) == {"m.onnx", "m.onnx.data"}


@pytest.mark.parametrize("number", [1, 2])
def test_a_failed_save_changes_no_file(save_large, tmp_path, monkeypatch, number):
    def full_disk(_):
        raise OSError("No space left on device")

    save_large(tmp_path / "m.onnx", 1)
    before = contents(tmp_path)
    monkeypatch.setattr(onnx.ModelProto, "SerializeToString", full_disk)
    with pytest.raises(InvalidInput, match="No space"):
        save_large(tmp_path / "m.onnx", number)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("shape", [(0, 2, 3), (2, 0, 3), (3, 2, 0), (2, 2, 2)])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_old_softmax_takes_an_empty_axis(axis, shape):
    proto = model(f"g (float[a,b,c] x) => (float[a,b,c] y) {{ y = Softmax <axis = {axis}> (x) }}", 11)
    expected = onnxruntime(proto, *floats(shape))
    assert_same(run(proto, *floats(shape)), expected)
    assert_same(onnxruntime(through_text(proto), *floats(shape)), expected)


@pytest.mark.parametrize("bounds", ["", "<min = 1.0>", "<max = 1.0>"])
def test_an_old_clip_stops_at_the_largest_float(bounds):
    proto, x = (
        model(f"g (float[2] x) => (float[2] y) {{ y = Clip {bounds} (x) }}", 9),
        np.float32([-np.inf, np.inf]),
    )
    assert_same(run(proto, x), onnxruntime(proto, x))
    assert_same(onnxruntime(through_text(proto), x), onnxruntime(proto, x))
