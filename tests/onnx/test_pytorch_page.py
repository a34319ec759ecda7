"""The page's export runs wherever a Python has torch: this one, or the one that `TORCH_PYTHON` names.

tests/test_docs.py runs the rest of the page, on the export as the page shows it.
"""

import os
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import onnx
import pytest

from passwright import formats
from passwright.interp import Runner

PAGE = (Path(__file__).parents[2] / "docs/pytorch.md").read_text("utf-8")
PYTHON = os.environ.get("TORCH_PYTHON") or (find_spec("torch") and sys.executable)


@pytest.mark.skipif(not PYTHON, reason="it needs torch")
def test_the_export_is_as_the_page_shows(tmp_path):
    script, text = (re.search(rf"{start}\n(.*?)```", PAGE, re.S)[1] for start in ("```py", "-->\n```"))
    subprocess.run([PYTHON, "-c", script], cwd=tmp_path, check=True)
    module, shown = formats.load(tmp_path / "net.onnx"), onnx.parser.parse_model(text).graph
    assert [node.op_type for node in formats.onnx.to_proto(module).graph.node] == [
        n.op_type for n in shown.node
    ]
    assert Runner().compile(module)([[1, 1, 1], [0, 2, 5], [0, 0, 0]])[0].tolist() == [
        [6.5, 0],
        [19.5, 1],
        [0.5, 0],
    ]
