"""Anyone's optimizer, where a pass can stand."""

import shlex
import sys
from pathlib import Path

import onnx
import planted_optimizers as planted
import pytest

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput, PassError, Unsupported
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.passes import run_pipeline
from passwright.proptest import Counterexample, NothingTested, check_pass, external, prove

MODEL = """<ir_version: 8, opset_import: ["" : 18]>
main (float[2] a, float[2] unused, float[2] b) => (float[2] y, float[2] z) {
    n = Neg(a)
    r = Relu(n)
    y = Sub(r, b)
    z = Abs(b)
}"""


def module():
    return from_proto(onnx.parser.parse_model(MODEL))


def test_check_pass_finds_a_wrong_function():
    with pytest.raises(Counterexample, match="pass onnx-external-wrong is wrong") as caught:
        check_pass(external(planted.wrong, format="onnx"), ops=["Sub"], seed=0)
    assert "onnx.Sub" in formats.to_text(caught.value.before)


def test_check_pass_finds_a_wrong_function_of_text():
    with pytest.raises(Counterexample) as caught:
        check_pass(external(planted.wrong_text, format="stablehlo"), ops=["stablehlo.maximum"], seed=0)
    assert "stablehlo.minimum" in formats.to_text(caught.value.after)


def test_check_pass_passes_a_right_one():
    assert check_pass(external(planted.commutes), ops=["Add"], max_examples=10, seed=0).tested >= 10


@pytest.mark.slow
def test_prove_takes_one_too():
    assert prove(external(planted.commutes), ["Add"], 5, 0, seconds=300).status != "proved"
    with pytest.raises(Counterexample):
        prove(external(planted.wrong), ["Sub"], seed=0, seconds=300)


@pytest.mark.slow
def test_new_names_are_no_change_so_they_test_nothing(monkeypatch):
    monkeypatch.setattr("passwright.proptest.search.tuning.LEAST_DRAWS", 30)
    with pytest.raises(NothingTested):
        check_pass(external(planted.renames), ops=["Add"], max_examples=1, seed=0)


@pytest.mark.parametrize("harmless", [planted.renames, planted.reorders, planted.drops_unused_inputs])
def test_inputs_and_results_are_matched_by_name(harmless):
    run_pipeline(same := module(), external(harmless))
    assert formats.to_text(same) == formats.to_text(module())
    run_pipeline(swapped := module(), external(lambda model: harmless(planted.wrong(model))))
    y, z = Runner().compile(swapped)([-1, 1], [0, 0], [5, -7])
    assert (y.tolist(), z.tolist()) == ([4, -7], [5, 7])


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (planted.invalid, PassError, "returned an invalid model"),
        (planted.raises, PassError, "IndexError: no operand of z"),
        (planted.exits, PassError, "exited with code 3"),
        (planted.dies, PassError, "died of Killed"),
        (lambda model: None, PassError, "returned no model"),
        (planted.refuses_abs, Unsupported, "Abs is not supported"),
    ],
)
def test_its_failure_is_an_error_of_ours(function, error, message):
    with pytest.raises(error, match=message):
        run_pipeline(module(), external(function))


def test_no_shell_reads_a_command(tmp_path):
    run_pipeline(module(), external("cp {in} {out}"))
    with pytest.raises(PassError, match="exited with code 1"):
        run_pipeline(module(), external(f"cp {{in}} {{out}} ; touch {tmp_path / 'touched'}"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (["cp a b"], {}, "needs {in} and {out}"),
        (["no-such-program {in} {out}"], {}, "there is no program"),
        (["cp '{in} {out}"], {}, "not a function, a preset or a command"),
        ([3], {}, "not a function, a preset or a command"),
        (["onnxscrip"], {}, "there is no preset 'onnxscrip': choose from"),
        (["xla", "onnx"], {}, "xla optimizes stablehlo, not onnx"),
        ([planted.wrong, "tf"], {}, "there is no format 'tf'"),
        ([planted.wrong], {"timeout": 0}, "must be positive"),
    ],
)
def test_bad_arguments_are_refused(arguments, options, message):
    with pytest.raises(InvalidInput, match=message):
        external(*arguments, **options)


def test_a_missing_preset_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxslim", None)
    with pytest.raises(Unsupported, match=r"needs onnxslim: install passwright with its \[hunt\] extra"):
        external("onnxslim")


def test_commands_name_it_by_its_variable(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    formats.save(module(), "model.onnx")
    Path("mine.py").write_text(
        "import planted_optimizers\nfrom passwright.proptest import external\n"
        "theirs = external(planted_optimizers.wrong)\n"
    )
    given = ["model.onnx", "-p", "theirs", "--load", "mine.py"]
    assert main(["view", *given, "-o", "page.html"]) == 0
    assert "onnx-external-wrong" in Path("page.html").read_text()
    assert main(["reduce", *given, "--seed", "0", "-o", "small.mlir"]) == 0
    text = capsys.readouterr().out
    assert "onnx.Sub" in text and "onnx.Relu" not in text
    replay = shlex.split(text.rpartition("replay it with: passwright ")[2])
    assert replay == ["replay", "small.mlir", "--load", "mine.py"]
    assert main(replay) == 1
    assert main(["opt", "model.onnx", "-p", "theirs{level=2}", "--load", "mine.py"]) == 1
    assert "takes no options" in capsys.readouterr().err
