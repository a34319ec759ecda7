import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx
import pytest

from passwright import formats
from passwright.dialects import InvalidInput, PasswrightError
from passwright.interp import Runner

TEXT = """# A branch, and names that need quotes.
<ir_version: 10, opset_import: ["": 21]>
g (float[n] "x:0", bool c) => (float[n] y) {
  y = If (c) <then_branch = t () => (float[n] a) { a = LeakyRelu <alpha = 0.123456789> ("x:0") },
              else_branch = e () => (float[n] b) { b = Neg ("x:0") }>
}"""
NUMBERS = np.float32([1 / 3, -0.0, 1e-42, 7, np.inf, np.nan])


def holding(array):
    node = onnx.helper.make_node("Identity", ["w"], ["y"])
    weight = onnx.numpy_helper.from_array(array, "w")
    result = onnx.helper.make_tensor_value_info("y", weight.data_type, array.shape)
    graph = onnx.helper.make_graph([node], "g", [], [result], [weight])
    return formats.onnx.from_proto(
        onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 23)])
    )


@pytest.mark.parametrize("name", ["m.onnxtxt", "M.ONNXTEXT"])
def test_text_goes_in_and_out(name, tmp_path):
    (tmp_path / name).write_text(TEXT, "utf-8-sig", newline="\r\n")
    formats.save(formats.load(tmp_path / name), tmp_path / name)
    assert onnx.load(tmp_path / name, "onnxtxt").graph.input[0].name == "x:0"
    run = Runner().compile(formats.load(tmp_path / name))
    assert run([-1, 2], True)[0].tolist() == [np.float32(-0.123456789), 2]
    assert run([-1, 2], False)[0].tolist() == [1, -2]


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "?", "i1", ml_dtypes.bfloat16])
def test_weights_keep_every_bit(dtype, count, tmp_path):
    with np.errstate(all="ignore"):
        array = NUMBERS[:count].astype(dtype)
    formats.save(holding(array), tmp_path / "m.onnxtxt")
    [weight] = onnx.load(tmp_path / "m.onnxtxt").graph.initializer
    assert onnx.numpy_helper.to_array(weight).tobytes() == array.tobytes()


def test_what_the_printer_loses_is_refused(tmp_path, monkeypatch):
    usual = onnx.printer.to_text
    monkeypatch.setattr(onnx.printer, "to_text", lambda model: usual(model).replace("0.33333334", "0.333333"))
    for array in (NUMBERS, np.array([b"a\0b"], object)):
        with pytest.raises(PasswrightError, match="cannot hold"):
            formats.save(holding(array), tmp_path / "m.onnxtxt")
    for dtype in (np.complex64, ml_dtypes.int4):
        with pytest.raises(PasswrightError, match=f"cannot print the {np.dtype(dtype)} tensor 'w'"):
            formats.save(holding(np.ones(3, dtype)), tmp_path / "m.onnxtxt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("old", "new"), [("Neg (", "Neg (("), ("Neg", "\0")])
def test_an_error_has_its_line(old, new, tmp_path):
    (tmp_path / "m.onnxtxt").write_text(TEXT.replace(old, new))
    with pytest.raises(InvalidInput, match=r"m.onnxtxt:5"):
        formats.load(tmp_path / "m.onnxtxt")


def test_a_model_is_known_by_its_content(tmp_path):
    onnx.save(onnx.parser.parse_model(TEXT), tmp_path / "model.pb")
    assert Runner().compile(formats.load(tmp_path / "model.pb"))([3], False)[0] == -3


def test_the_package_is_an_attribute_of_formats():
    code = "from passwright import formats; formats.onnx.to_proto, formats.hlo.parse; assert not hasattr(formats, 'x')"
    subprocess.run([sys.executable, "-c", code], check=True)
