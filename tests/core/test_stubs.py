"""The stubs that tell an editor each op's operands and attributes."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from passwright.dialects import onnx, stablehlo, tf

ROOT = Path(__file__).parents[2]

USERS_CODE = """\
from passwright.dialects import onnx, tf
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import Value
from passwright.dialects.core.ops import OpDef
from passwright.dialects.onnx import microsoft
from passwright.dialects.stablehlo import chlo
from passwright.passes.engine.rules import rule

ops: list[OpDef] = [onnx.Conv, onnx.SoftmaxV11, onnx.Dim, onnx.ml.Scaler, hlo.add, chlo.erf, tf.AddV2]
names: list[str] = [onnx.Conv.name, microsoft.FusedGemm.name, microsoft.name]
mine = onnx.Domain("com.acme", "acme").Anything

@rule(onnx.Conv, lambda x, w, pads: onnx.Relu(onnx.Conv(x, w, pads=pads, strides=..., result=...)))
def mistakes(x: Value, w: Value) -> Value:
    first, second = onnx.Split.many(x, axis=1, num_outputs=2, result=2)
    onnx.Conv(x, w, None, kernel_shape=[3, 3]) + onnx.nchwc.Conv(x, w) * onnx.Concat(first, second, [1], axis=0)
    hlo.dot_general(x, w, lhs_contracting_dimensions=[1]) + chlo.top_k(x, k=1) + tf.MatMul(x, w, transpose_a=True)
    onnx.Conv(x, w, kernel_size=[3, 3])  # wrong
    onnx.Split.many(x, axes=1)  # wrong
    onnx.Convolution(x, w)  # wrong
    onnx.Relu(x, w)  # wrong
    microsoft.FusedGem(x, w)  # wrong
    microsoft.FusedGemm(x, w, activaton="Relu")  # wrong
    onnx.ml.Scaler(x, ofset=[1.0])  # wrong
    hlo.transpose(x, perm=[1, 0])  # wrong
    hlo.mul(x, w)  # wrong
    chlo.top_k(x, n=1)  # wrong
    chlo.erff(x)  # wrong
    tf.MatMul(x, w, transpose=True)  # wrong
    tf.Matmul(x, w)  # wrong
    return microsoft.FusedGemm(x, w, activation="Relu")
"""


@pytest.mark.parametrize("package", [onnx, stablehlo, pytest.param(tf, marks=pytest.mark.tensorflow)])
def test_a_stub_is_current(package):
    generator = runpy.run_path(str(ROOT / "tools/generate_stubs.py"))
    written, wanted = generator["path_of"](package).read_text(), generator["text_of"](package)
    assert written.splitlines() == wanted.splitlines(), "run tools/generate_stubs.py"


@pytest.mark.slow
def test_a_type_checker_sees_exactly_the_mistakes(tmp_path):
    (tmp_path / "user.py").write_text(USERS_CODE)
    (tmp_path / "library").mkdir()
    (tmp_path / "library/passwright").symlink_to(ROOT)  # a checker cannot follow an editable install's hook
    settings = {"include": ["user.py"], "extraPaths": ["library"], "typeCheckingMode": "standard"}
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings | {"reportUnusedExpression": False}))
    command = [sys.executable, "-m", "basedpyright", "--outputjson", "--pythonpath", sys.executable]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    found = json.loads(done.stdout)["generalDiagnostics"]
    lines = USERS_CODE.splitlines()
    flagged = {lines[each["range"]["start"]["line"]] for each in found}
    assert flagged == {line for line in lines if line.endswith("# wrong")}, [
        each["message"] for each in found
    ]
