"""Each kind of bad input gets one line that names the file and the problem."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_support import model

from passwright import formats, passes
from passwright.cli.main import main
from passwright.dialects.core.errors import PasswrightError
from passwright.formats.onnx import from_proto, to_proto
from passwright.interp import Runner

RELU = "g (float[n,3] x) => (float[n,3] y) { [act] y = Relu(x) }"


@pytest.fixture
def refusal(tmp_path, capsys):
    def refuse(content, command="opt", *arguments):
        (path := tmp_path / "model" / "m.onnx").parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
        assert main([command, str(path), *map(str, arguments)]) == 1
        out, error = capsys.readouterr()
        assert not out and error.startswith("error: ") and error.count("\n") == 1
        assert "m.onnx" in error or arguments  # else the fault may be in them
        return error

    return refuse


def test_a_file_cut_short_anywhere(refusal):
    whole = model(RELU).SerializeToString()
    for length in range(len(whole)):
        assert "not an ONNX model, or it is cut short" in refusal(whole[:length])


@pytest.mark.parametrize("content", [b"<!DOCTYPE html><html></html>", b"PK\x03\x04" + bytes(40), b"\x08\x01"])
def test_another_kind_of_file(refusal, content):
    assert "not an ONNX model" in refusal(content)


def test_an_op_name_that_is_not_text(refusal):
    assert "not UTF-8" in refusal(model(RELU).SerializeToString().replace(b"Relu", b"Re\xffu"))


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 12\n"


def test_a_git_lfs_pointer(refusal):
    assert "git lfs pull" in refusal(POINTER)


def with_external(location, **entries):
    proto = model("g (float[3] x) => (float[3] y) { y = Add(x, w) }")
    tensor = proto.graph.initializer.add(name="w", dims=[3], data_type=TensorProto.FLOAT)
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    return proto


def test_missing_or_short_external_data(refusal, tmp_path):
    assert "'w.bin' is missing" in refusal(with_external("w.bin"))
    (tmp_path / "model" / "w.bin").write_bytes(bytes(12))
    assert "ends before tensor 'w' does" in refusal(with_external("w.bin", offset=4))
    assert "describes its external data wrongly" in refusal(with_external("w.bin", offset=-4))
    assert "needs 12 bytes" in refusal(with_external("w.bin", length=8))


def test_external_data_outside_the_folder(refusal, tmp_path):
    (outside := tmp_path / "other.bin").write_bytes(bytes(12))
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "link.bin").symlink_to(outside)
    for location in ("../other.bin", outside, "link.bin", "sub/../../other.bin"):
        assert "outside the model's folder" in refusal(with_external(location))


@pytest.mark.parametrize(
    ("nodes", "problem"),
    [
        ("[p] a = Add(x, y)  [q] y = Neg(a)", "the graph has a cycle: p -> q -> p"),
        ("y = Neg(nowhere)", "nothing gives the value 'nowhere'"),
        ("y = Neg(x)  y = Abs(x)", "two nodes give the value 'y'"),
        ("i = Shape(x)  [product] y = MatMul(x, i)", "(product): cannot build onnx.MatMul"),
        ("y = Concat(x, x)", "its attribute 'axis' is missing"),
        ('y = Softmax <axis = "last"> (x)', "'axis'"),
    ],
)
def test_a_malformed_graph(refusal, nodes, problem):
    assert problem in refusal(model(f"g (float[2,3] x) => (float[2,3] y) {{ {nodes} }}"))


def test_a_node_whose_inference_fails_opens_and_is_refused_by_a_run():
    proto = model("g (float[2,3] x) => (float[2,3] y) { [product] p = MatMul(x, x)  y = Relu(p) }")
    with pytest.warns(UserWarning, match=r"\(product\): the shapes of onnx.MatMul are left unknown"):
        module = from_proto(proto)
    module = formats.parse(formats.to_text(module))
    passes.run_pipeline(module, "onnx-infer-shapes,constprop-onnx,onnx-decompose,onnx-fuse")
    assert [node.op_type for node in to_proto(module).graph.node] == ["MatMul", "Relu"]
    with pytest.raises(PasswrightError, match=r"MatMul.*Incompatible dimensions"):
        Runner().compile(module)(np.ones((2, 3), np.float32))


def test_a_function_that_calls_itself(refusal):
    text = """g (float[3] x) => (float[3] y) { y = local.F(x) }
    <domain: "local", opset_import: ["local": 1]> F (p) => (q) { q = local.F(p) }"""
    assert "the function 'F' calls itself" in refusal(model(text, local=1))


def test_an_opset_from_the_future(refusal):
    assert "opset 99 is newer" in refusal(model(RELU, 99))


@pytest.mark.parametrize(
    ("array", "given"), [(np.zeros((2, 4), np.float32), "2x4xfloat32"), (np.zeros((2, 3)), "2x3xfloat64")]
)
def test_an_input_of_the_wrong_shape_or_type(refusal, tmp_path, array, given):
    np.save(path := tmp_path / "x.npy", array)
    assert f"input 'x' must be tensor<?x3xf32>, not {given}" in refusal(model(RELU), "run", path)


def test_dynamic_axes_that_disagree(refusal):
    proto = model("g (float[n] x, float[n] z) => (float[n] y) { [sum] y = Add(x, z) }")
    assert "(sum): 'onnx.Add'" in refusal(proto, "run", "[1, 2]", "[1, 2, 3]")


def test_running_unknown_ops_lists_them_all(refusal):
    text = "g (float[3] x) => (float[3] y) { a = com.acme.B(x)  b = com.acme.A(a)  c = NoSuchOp(b)  y = com.acme.B(c) }"
    assert "NoSuchOp, com.acme.A, com.acme.B" in refusal(model(text, com_acme=1), "run", "[1, 2, 3]")


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("{shapes=z:1x3}", "'z' is none of x, n"),
        ("{shapes=x:1x4}", "has type tensor<?x3xf32>, not the shape [1, 4]"),
        ("{shapes=n:1x4}", "takes one size"),
        ("{shapes=x}", "expected input:2x3 or axis:2"),
    ],
)
def test_wrong_shapes_options(refusal, options, problem):
    assert problem in refusal(model(RELU), "opt", "-p", f"onnx-to-stablehlo{options}")


def test_a_shape_that_depends_on_data_is_not_lowered(refusal):
    proto = model("g (float[3] x) => (int64[1,?] y) { y = NonZero(x) }")
    assert "Not lowered: onnx.NonZero" in refusal(proto, "opt", "-p", "onnx-to-stablehlo")


def test_stablehlo_is_not_saved_as_onnx(refusal, tmp_path):
    onnx.save(model(RELU), output := tmp_path / "out.onnx")
    error = refusal(model(RELU), "opt", "-p", "onnx-to-stablehlo{shapes=n:1}", "-o", output)
    assert "only ONNX ops can be saved" in error
    assert onnx.load(output) == model(RELU)
