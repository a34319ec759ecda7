"""`run` binds arrays to inputs by name, and saves every result under its own."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput
from passwright.formats.arrays import load_arrays, save_arrays


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def quotient(first, second, about=("", "")):
    return f"""func.func @main(%{first}: tensor<f32> {about[0]}, %{second}: tensor<f32> {about[1]}) -> tensor<f32> {{
      %q = stablehlo.divide %{first}, %{second} : tensor<f32>
      return %q : tensor<f32>
    }}"""


def divided(text, *more, **arrays):
    Path("m.mlir").write_text(text)
    np.savez("in.npz", **{name: np.float32(value) for name, value in arrays.items()})
    return (
        None if main(["run", "m.mlir", "in.npz", *more, "-o", "out.npz"]) else np.load("out.npz")["result0"]
    )


@pytest.mark.parametrize("printed", [None, "custom", "generic"])
@pytest.mark.parametrize("names", [("top", "under"), ("x_1", "x_2"), ("x_1", "x"), ("arg1", "arg0")])
def test_keys_match_the_names_in_the_text(names, printed, capsys):
    text = quotient(*names)
    if printed:
        text = formats.to_text(formats.parse(text), generic=printed == "generic")
    assert divided(text, **{names[1]: 2, names[0]: 8}) == 4
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    "about", ['{{onnx.name = "{}"}}', '{{tf_saved_model.index_path = ["{}"]}}', 'loc("{}")']
)
def test_keys_match_the_names_that_a_model_gave(about):
    assert (
        divided(quotient("arg0", "arg1", [about.format("top"), about.format("under")]), under=2, top=8) == 4
    )


def test_a_models_name_comes_before_the_texts():
    assert divided(quotient("a", "b", ['{onnx.name = "b"}', '{onnx.name = "a"}']), a=2, b=8) == 4


@pytest.mark.parametrize("more", [(), ("--replicas", "1")])
def test_an_input_still_answers_to_its_number(more, capsys):
    Path("m.mlir").write_text(quotient("a", "b"))
    assert main(["run", "m.mlir", "arg1=2", "a=8", *more]) == 0
    assert "4.0" in capsys.readouterr().out


def test_keys_that_name_nothing_are_bound_in_order_and_shown(capsys):
    assert divided(quotient("a", "b"), "a=8", q=2) == 4
    assert "warning: in.npz: 'q' names no input, so by its position it is 'b'" in capsys.readouterr().err


@pytest.mark.parametrize("keys", [("b", "typo"), ("a", "arg0")])
def test_a_partial_or_double_match_is_refused(keys):
    assert divided(quotient("a", "b"), **dict.fromkeys(keys, 1)) is None


def saved(nodes, outputs):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [])
    graph = helper.make_graph(nodes, "g", [x], outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "m.onnx")
    assert main(["run", "m.onnx", "2", "-o", "out.npz"]) == 0
    return {name: array.tolist() for name, array in np.load("out.npz").items()}


def scalar(name):
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [])


def test_results_keep_their_names():
    names = ["/head/out", "head/out", "a..b", "a_b", "a\\b", "y", "y.npy", "file"]
    nodes = [helper.make_node("Sum", ["x"] * (n + 1), [name]) for n, name in enumerate(names)]
    expected = {name: 2 * (n + 1) for n, name in enumerate(names)}
    assert saved(nodes, list(map(scalar, names))) == expected == load_arrays(Path("out.npz"))


def test_no_result_is_lost_to_a_clash_or_for_being_empty(capsys):
    nodes = [
        helper.make_node("SequenceConstruct", ["x"], ["s"]),
        helper.make_node("Neg", ["x"], ["s.0"]),
        helper.make_node("SequenceEmpty", [], ["none"]),
    ]
    lists = [helper.make_tensor_sequence_value_info(name, 1, []) for name in ("s", "none")]
    found = saved(nodes, [*lists, scalar("s.0"), scalar("s.0")])
    assert found == {"s.0": -2, "s.0 #2": -2, "s.0 #3": 2, "none": []}
    assert "'s.0 #3'" in capsys.readouterr().err


def test_keys_that_differ_by_the_suffix_are_read_apart():
    np.savez("in.npz", **{"y": 1, "y.npy": 2})
    assert load_arrays(Path("in.npz")) == {"y": 1, "y.npy": 2}


@pytest.mark.parametrize(
    "arrays",
    [
        {"a\0b": np.ones(1)},
        {"words": np.array([b"end\0"], object)},
        {"y.npy": np.ones(1), "y.npy.npy": np.ones(1)},
    ],
)
def test_what_npz_cannot_hold_is_refused(arrays):
    with pytest.raises(InvalidInput, match="cannot hold"):
        save_arrays(arrays, Path("out.npz"))
    assert not Path("out.npz").exists()
