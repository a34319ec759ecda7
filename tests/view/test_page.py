"""What a page says. `test_browser.py` has how it shows that."""

import html
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from xdsl.pattern_rewriter import RewritePattern

from passwright import formats
from passwright.cli.main import main
from passwright.dialects import stablehlo as hlo
from passwright.formats.reproducer import Reproducer
from passwright.proptest import Counterexample, check_pass
from passwright.proptest.view.values import Case
from view_support import SMALL, T, data_of, floor_to_ceil, page_of

FINDINGS = Path(__file__).parents[2] / "examples/findings"
INPUTS = [np.full((4, 4), 2.25, np.float32), np.full((4, 4), 0.5, np.float32)]


def names(data, side):
    return {
        node["id"]: node["name"].removeprefix("stablehlo.") for graph in data[side] for node in graph["nodes"]
    }


def changes(data):
    known = {id: name.removeprefix("stablehlo.") for id, (name, _) in data["summaries"].items()}
    known |= names(data, "before")
    return [
        (change["rule"], *([known[id] for id in change[part]] for part in ("gone", "made", "heirs")))
        for step in data["passes"]
        for change in step["changes"]
    ]


class SineToCosine(RewritePattern):
    def match_and_rewrite(self, op, rewriter):
        if op.name == "stablehlo.sine":
            new = hlo.cosine.op_class.create(
                operands=op.operands, result_types=op.result_types, location=op.location
            )
            rewriter.replace(op, new)


@pytest.mark.parametrize(
    ("pipeline", "expected"),
    [
        ("dce", [("removed", ["sine"], [], [])]),
        ("cse", [("merged", ["subtract"], [], ["subtract"]), ("removed", ["sine"], [], [])]),
        ("func.func(dce)", [("removed", ["sine"], [], [])]),
        (floor_to_ceil, [("floor_to_ceil", ["floor"], ["ceil"], ["ceil"])]),
        (SineToCosine, [("SineToCosine", ["sine"], ["cosine"], [])]),
    ],
)
def test_a_page_lists_what_a_pass_changed_and_no_more(pipeline, expected):
    assert changes(data_of(page_of(SMALL, pipeline))) == expected


def test_an_inlined_call_leads_to_the_copy_of_its_body():
    assert ("replaced", ["func.call"], ["constant", "power"], ["power"]) in changes(
        data_of(page_of(SMALL, "inline"))
    )


def test_a_lowering_is_listed_by_its_rules():
    text = f'func.func @main(%x: {T}) -> {T} {{\n%0 = "onnx.Exp"(%x) : ({T}) -> {T}\nreturn %0 : {T}\n}}'
    ((rule, gone, made, _),) = changes(data_of(page_of(text, "onnx-to-stablehlo")))
    assert (gone, made) == (["onnx.Exp"], ["exponential"]) and rule != "replaced"


def test_the_first_difference_is_at_the_faulty_rewrite_among_right_ones():
    data = data_of(page_of(SMALL, ["optimize-stablehlo", floor_to_ceil], Case("wrong", INPUTS)))
    first = data["failure"]["first"]
    (value,) = (each for each in data["values"]["before"] if each["port"] == first)
    (other,) = (each for each in data["values"]["after"] if each["port"] == value["counterpart"])
    assert (names(data, "before")[first[0]], value["text"]) == ("floor", "all 1.0")
    assert (names(data, "after")[other["port"][0]], other["text"]) == ("ceil", "all 2.0")
    assert data_of(page_of(SMALL, "optimize-stablehlo", Case("right", INPUTS)))["failure"]["first"] is None


@pytest.fixture
def view(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words):
        assert main(["view", *map(str, words), "-o", "page.html"]) == 0
        return data_of(Path("page.html").read_text("utf-8"))

    return run


def test_the_command_takes_a_model_alone_and_a_reproducer(view):
    Path("m.mlir").write_text(SMALL)
    Path("r.py").write_text(
        "from passwright.dialects import stablehlo as hlo\nfrom passwright.passes import rule\n"
        "@rule(hlo.floor)\ndef rounds_up(x):\n    return hlo.ceil(x)\n"
    )
    assert view("m.mlir")["after"] is None
    Reproducer(formats.parse(SMALL), "rounds_up", INPUTS).save(Path("bad.mlir"))
    data = view("bad.mlir", "--load", "r.py")
    assert names(data, "before")[data["failure"]["first"][0]] == "floor"


def test_the_command_takes_a_finding(view):
    data = view(FINDINGS / "onnxoptimizer/wrong-result-fuse_consecutive_squeezes")
    assert names(data, "before")[data["failure"]["first"][0]] == "onnx.Squeeze"
    assert view(FINDINGS / "onnxoptimizer/crash-eliminate_shape_op")["after"] is None


def test_a_counterexample_shows_itself_in_a_notebook(monkeypatch, tmp_path):
    monkeypatch.setenv("PASSWRIGHT_REPRODUCERS", str(tmp_path))
    with pytest.raises(Counterexample) as caught:
        check_pass(floor_to_ceil, max_examples=20, seed=0)
    shown = []
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(display=lambda x, raw: shown.append(x))
    )
    assert "floor_to_ceil" in caught.value._render_traceback_()[0]
    frame = shown[0]["text/html"]
    assert frame == caught.value._repr_html_() and frame.count("<") == 2
    data = data_of(html.unescape(frame))
    assert names(data, "before")[data["failure"]["first"][0]] == "floor"
