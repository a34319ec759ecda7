"""Each hunt here is seeded and ends after a number of programs, so the machine's load does not matter."""

import dataclasses
import importlib
import json
import os
import shlex
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import planted_optimizers as planted
import pytest

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from passwright.proptest import NothingTested, external, hunt
from passwright.proptest.hunt.format import Preset, format_named
from passwright.proptest.hunt.referee import REFUSED, SLIPPED, UNCHANGED
from passwright.proptest.hunt.rounds import Hunter

TESTS = Path(__file__).parents[1]
OPS = ["Sub", "Neg", "Abs", "Relu", "Add"]
CRASHES = [("crash", ["Abs"]), ("crash", ["Relu"])]


def short(target, programs=20, ops=OPS, **options):
    found = hunt(target, seed=0, ops=ops, max_programs=programs, **options)
    assert found.tally.programs == programs
    assert not any(SLIPPED in excuse for excuse in found.tally.excuses)
    return found


def causes(found):
    return sorted((each.kind, each.op_names) for each in found)


def script(folder, *arguments):
    """Where passwright cannot be imported."""
    code = "import runpy, sys; sys.modules['passwright'] = None; del sys.argv[0]; runpy.run_path(sys.argv[0])"
    command = [sys.executable, "-c", code, folder / "show.py", *arguments]
    return subprocess.run(command, cwd=TESTS, capture_output=True, text=True)


def parsed(text):
    return from_proto(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 18]>' + text))


def fault(optimizer, text, *inputs):
    hunter = Hunter(external(optimizer))
    try:
        return hunter.referee("fast-math").verdict(parsed(text), [inputs])
    finally:
        hunter.close()


def test_a_wrong_result_is_found_once_and_shrunk():
    [found] = short(external(planted.wrong, format="onnx"))
    assert (found.kind, found.op_names, found.size) == ("wrong-result", ["Sub"], 1)
    before, after = (Runner().compile(module)(*found.inputs)[0] for module in (found.before, found.after))
    assert before.size == 1 and before == -after != 0


@pytest.mark.parametrize(
    ("optimizer", "kind", "op", "message"),
    [
        (planted.invalid, "invalid", "Neg", "nowhere"),
        (planted.raises, "crash", "Abs", "IndexError"),
        (planted.exits, "crash", "Relu", "exited with code 3"),
    ],
)
def test_another_fault_is_found_once(optimizer, kind, op, message):
    [found] = short(optimizer)
    assert (found.kind, found.op_names, found.size, found.after) == (kind, [op], 1, None)
    assert message in found.message


@pytest.mark.slow
def test_a_hang_is_found_once(tmp_path):
    [found] = short(external(planted.hangs, timeout=3), ops=["Sigmoid", "Neg"], output=tmp_path)
    assert (found.kind, found.op_names) == ("hang", ["Sigmoid"])
    assert "Timeout" in script(found.folder).stderr


@pytest.mark.slow
def test_several_faults_are_found_once_each_without_hints(tmp_path):
    found = short(planted.all_but_the_hang, 400, None, output=tmp_path)
    assert causes(found) == [*CRASHES, ("invalid", ["Neg"]), ("wrong-result", ["Sub"])]
    assert sorted(tmp_path.glob("*/")) == sorted(each.folder for each in found)
    for each in found:
        assert script(each.folder).returncode in (1, 3)
    for each in [each for each in found if each.kind != "crash"]:
        assert "the fault is gone" in script(each.folder, "planted_optimizers:renames").stdout


@pytest.mark.parametrize("harmless", [planted.renames, planted.reorders])
def test_names_and_order_are_no_change(harmless):
    found = short(harmless, 30, None)
    assert not found and not found.tally.compared and found.tally.excuses[UNCHANGED] > 20


@pytest.mark.parametrize(
    ("harmless", "op"), [(planted.drops_unused_inputs, "Shape"), (planted.commutes, "Add")]
)
def test_a_harmless_change_is_compared_and_is_no_finding(harmless, op):
    found = short(harmless, 30, [op])
    assert not found and found.tally.rewritten[f"onnx.{op}"]


def test_a_refusal_is_counted_and_is_no_finding():
    found = short(planted.refuses_abs)
    assert not found and found.tally.excuses[REFUSED]
    with pytest.raises(NothingTested, match="refused as not supported"):
        short(planted.refuses_all, 5)


def zeroes_the_result(model):
    [result] = model.graph.output
    model.graph.node[-1].output[0] = "old"
    model.graph.node.append(onnx.helper.make_node("Sub", ["old", "old"], [result.name]))
    return model


@pytest.mark.parametrize(
    ("text", "defined", "open"),
    [
        ("m (int32 x) => (int32 y) { y = Mul(x, x) }", np.int32(3), np.int32(100_003)),
        ("m (float x) => (int8 y) { y = Cast<to=3>(x) }", np.float32(3), np.float32(300)),
        ("m (float x) => (float y) { y = Neg(x) }", np.float32(3), np.float32(np.inf)),
    ],
)
def test_only_a_result_that_is_promised_can_be_wrong(text, defined, open):
    assert fault(zeroes_the_result, text, defined).failure.kind == "wrong-result"
    assert fault(zeroes_the_result, text, open).failure is None


def test_nothing_is_wrong_where_the_runtime_disagrees_with_us(monkeypatch):
    plain, text = format_named("onnx").plain, "m (float x) => (float y) { y = Neg(x) }"
    load = plain.load

    def off_by_one(*arguments):
        run, ops = load(*arguments)
        return lambda feed: {name: np.asarray(x + np.float32(1)) for name, x in run(feed).items()}, ops

    monkeypatch.setattr(plain, "load", off_by_one)
    assert fault(zeroes_the_result, text, np.float32(3)).failure is None


@pytest.mark.slow
def test_a_folder_resumes_and_says_what_is_fixed(tmp_path):
    [found] = short(planted.wrong, 10, output=tmp_path)
    files = {path: path.read_bytes() for path in found.folder.iterdir()}
    report = (found.folder / "report.md").read_text()
    assert f"onnxruntime {importlib.import_module('onnxruntime').__version__}" in report
    assert "## Expected" in report and "## Got" in report
    assert "FAULT: an element is" in script(found.folder).stderr

    again = short(planted.wrong, 10, output=tmp_path)
    assert not again and [each.folder for each in again.known] == [found.folder]
    mended = short(planted.commutes, 10, output=tmp_path)
    assert not mended and [each.folder for each in mended.fixed] == [found.folder]
    assert "fixed: wrong-result on Sub" in (tmp_path / "summary.md").read_text()
    assert [each.folder for each in short(planted.wrong, 1, output=tmp_path)] == [found.folder]
    assert files == {path: path.read_bytes() for path in found.folder.iterdir()}
    assert json.loads((tmp_path / "hunt.json").read_text())["programs"] == 31

    with pytest.raises(InvalidInput, match="has the findings of another optimizer of onnx"):
        short("onnxruntime", output=tmp_path)
    np.savez(found.folder / "inputs.npz", np.array([None]))
    with pytest.raises(InvalidInput, match=r"damaged.*allow_pickle=False"):
        short(planted.wrong, output=tmp_path)


def test_a_file_that_is_not_ours_stays(tmp_path):
    (tmp_path / "summary.md").write_text("mine")
    with pytest.raises(InvalidInput, match="did not write it"):
        short(planted.wrong, output=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_ctrl_c_keeps_what_was_found(tmp_path, jobs):
    hunter, once = os.getpid(), tmp_path / "interrupted"

    def interrupts(model):
        if (tmp_path / "summary.md").exists() and not once.exists():
            once.mkdir()  # of two jobs, one gets past this
            os.kill(hunter, signal.SIGINT)
        return planted.raises(model)

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        found = hunt(interrupts, seed=0, ops=OPS, max_programs=5000, output=tmp_path, jobs=jobs)
    finally:
        signal.signal(signal.SIGINT, usual)
    assert found.is_interrupted and causes(found) == [("crash", ["Abs"])]
    assert (found[0].folder / "model.onnx").exists()
    assert "until interrupted" in (tmp_path / "summary.md").read_text()


@pytest.mark.slow
def test_pieces_of_a_model_reach_what_no_drawn_program_has(tmp_path):
    """Its names are text, in the script too."""
    name = "x\"'''\n{0}/../y"
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 18]>
        m (float[n, 41] x) => (float[n, 41] y) <float c = {1234.5}> { a = Tanh(x) b = Sub(a, c) y = Exp(b) }"""
    )
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    onnx.save(model, path := tmp_path / "model.onnx")

    def picky(model):
        weights = [onnx.numpy_helper.to_array(each) for each in model.graph.initializer]
        return planted.wrong(model) if any(np.array_equal(x, 1234.5) for x in weights) else model

    assert not short(picky, 12)
    [found] = short(picky, 12, pieces_from=path, output=tmp_path / "found")
    assert (found.kind, found.op_names, found.size) == ("wrong-result", ["Sub"], 1)
    script_of = importlib.import_module("passwright.proptest.hunt.script").script_of
    assert repr(name) in script_of(dataclasses.replace(found, model=path.read_bytes()), external(picky))
    shown = script(found.folder)
    assert "returned during the hunt" in shown.stdout and "FAULT" in shown.stderr


def with_switches(model, off=()):
    model = model if "swap" in off else planted.wrong(model)
    return model if "commute" in off else planted.commutes(model)


@pytest.mark.slow
def test_the_guilty_pass_is_named(monkeypatch):
    preset = Preset("onnx", with_switches, lambda: ["commute", "swap", "fold"], "")
    monkeypatch.setitem(format_named("onnx").presets, "planted", preset)
    [found] = short("planted")
    assert found.cause.guilty == "swap" and "wrong-result in swap on Sub" in repr(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    "preset", ["onnxruntime", "onnxscript", "onnxoptimizer", "onnxsim", "onnxslim", "xla"]
)
def test_a_preset_runs(preset):
    pytest.importorskip("jax" if preset == "xla" else preset)
    found = short(preset, 10, ["stablehlo.transpose" if preset == "xla" else "Transpose"])
    assert found.tally.rewritten


@pytest.mark.slow
def test_a_function_of_text_is_hunted(tmp_path):
    ops = ["stablehlo.maximum", "stablehlo.negate"]
    [found] = short(external(planted.wrong_text, "stablehlo"), 8, ops, output=tmp_path)
    assert (found.kind, found.op_names) == ("wrong-result", ["maximum"])
    assert "stablehlo.minimum" in formats.to_text(found.after)
    assert "FAULT" in script(found.folder).stderr
    assert not short(external(planted.renames_text, "stablehlo"), 8, ops)


@pytest.mark.slow
def test_jobs_share_their_findings():
    assert causes(short(lambda model: planted.crashes(model), 40, jobs=2)) == CRASHES


def test_any_executor_will_do():
    with ThreadPoolExecutor(1) as executor:
        assert causes(short(planted.raises, 10, executor=executor)) == [("crash", ["Abs"])]


@pytest.mark.slow
def test_a_dask_cluster_will_do():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        found = short(planted.crashes, 40, jobs=2, executor=client.get_executor())
    assert causes(found) == CRASHES


@pytest.mark.slow
def test_the_command_exits_1_only_on_a_new_finding(tmp_path, capsys):
    code = (
        "import sys; x = open(sys.argv[1], 'rb').read(); [0][b'Abs' in x]; open(sys.argv[2], 'wb').write(x)"
    )
    command = shlex.join([sys.executable, "-IS", "-c", code, "{in}", "{out}"])
    arguments = ["hunt", "--command", command, "--ops", "Abs", "--seed", "0", "--max-programs", "2"]
    assert main([*arguments, "-o", str(tmp_path)]) == 1
    assert "new: crash on Abs" in capsys.readouterr().out
    assert "IndexError" in script(tmp_path / "crash-Abs").stderr
    assert main([*arguments, "-o", str(tmp_path)]) == 0
    assert "known: crash on Abs" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give either a preset or --command"),
        ("nothing", "there is no preset 'nothing'"),
        ("onnxruntime --seconds 0", "must be positive"),
        ("onnxruntime --seconds nan", "must be positive"),
        ("onnxruntime --jobs 0", "must be positive"),
        ("onnxruntime --seed -1", "cannot be negative"),
        ("onnxruntime --ops stablehlo.add", "a hunt for onnx cannot draw stablehlo.add"),
        ("onnxruntime --from missing.onnx", "missing.onnx"),
    ],
)
def test_bad_input_gets_one_error(arguments, message, capsys):
    assert main(["hunt", *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ") and message in line
