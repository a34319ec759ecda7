"""The commands, in this process. The manual's examples run them as programs."""

import io
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from passwright import formats
from passwright.cli.main import main

MODEL = """func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
  %a = stablehlo.negate %x : tensor<3xf32>
  %b = stablehlo.abs %a : tensor<3xf32>
  %c = stablehlo.floor %b : tensor<3xf32>
  %d = stablehlo.negate %c : tensor<3xf32>
  %e = stablehlo.abs %d : tensor<3xf32>
  %f = stablehlo.add %e, %x : tensor<3xf32>
  return %f : tensor<3xf32>
}
"""
RULES = """
from xdsl.passes import ModulePass
from passwright.dialects import stablehlo as hlo
from passwright.passes import require, rule
from passwright.proptest import check_pass

@rule(lambda x: hlo.abs(hlo.negate(x)))
def good(x):
    return hlo.abs(x)

@rule(lambda x: hlo.abs(hlo.floor(x)))
def picky(x):
    require(x.rank == 7, "it wants seven axes")
    return x

@rule(hlo.floor)
def bad(x):
    return hlo.ceil(x)

class Crash(ModulePass):
    name = "crash"
    def apply(self, ctx, op):
        assert not any(each.name == "stablehlo.floor" for each in op.walk()), "floors trouble me"

check_pass(bad)
"""


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("m.mlir").write_text(MODEL)
    Path("r.py").write_text(RULES)

    def call(line, *more, code=0):
        outcome = main([*line.split(), *more])
        output = "".join(capsys.readouterr())
        assert outcome == code, output
        return output

    return call


def test_opt_reads_standard_input_in_chunks(cli, monkeypatch):
    text = MODEL + "// -----\n" + MODEL.replace("floor", "not")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    first, second = cli("opt --split-input-file --verify-diagnostics --print-op-generic").split("// -----")
    assert '"stablehlo.floor"(' in first and "<stdin>:14:3: 'stablehlo.not'" in second


def test_opt_takes_xdsl_passes_and_unregistered_ops(cli):
    Path("u.mlir").write_text('%0 = arith.constant 1 : i32\n"my.op"() : () -> ()')
    assert "u.mlir:2" in cli("opt u.mlir", code=1)
    assert "arith" not in cli("opt u.mlir --allow-unregistered-dialect -p dce")


def test_opt_reports_on_a_pipeline(cli):
    output = cli(
        "opt m.mlir --load r.py -p good,picky --statistics --explain picky --print-diff --time-passes"
    )
    assert "       2 good" in output and "m.mlir:6:3: 'stablehlo.abs': it wants seven axes" in output
    assert "-    %a = stablehlo.negate" in output and "picky changed nothing" in output and "took" in output
    assert cli("opt m.mlir --load r.py -p good --disable-rule good") == cli("opt m.mlir")


def test_a_crash_keeps_the_old_output_and_leaves_a_reproducer(cli):
    Path("out.mlir").write_text("old")
    output = cli("opt m.mlir --load r.py -p good,crash -o out.mlir", code=1)
    assert Path("out.mlir").read_text() == "old" and "floors trouble me" in output
    replay = output.partition("reproduce it with: passwright ")[2]
    assert "floors trouble me" in cli(replay, code=1)
    cli(replay.replace("replay", "reduce"), "-o", "small.mlir")
    assert re.findall(r"stablehlo\.\w+", Path("small.mlir").read_text()) == ["stablehlo.floor"]


def test_a_full_disk_is_one_error(cli):
    assert cli("opt m.mlir -o /dev/full", code=1) == "error: /dev/full: No space left on device\n"


def test_run_takes_files_and_saves_results(cli):
    np.save("x.npy", np.float32([1.5, -2.5, 0]))
    cli("run m.mlir x.npy -o y.npz")
    assert np.load("y.npz")["result0"].tolist() == [2.5, -0.5, 0]
    assert "is missing" in cli("run m.mlir", code=1) and "tensor<3xf32>" in cli("run m.mlir [1,2]", code=1)


def test_fuzz_finds_a_fault_that_replays_until_it_is_mended(cli):
    output = cli("fuzz --load r.py -p bad --seed 1", code=1)
    replay = output.partition("replay it with: passwright ")[2]
    assert "rule bad on stablehlo.floor at " in cli(replay, code=1)
    Path("r.py").write_text(RULES.replace("return hlo.ceil(x)", "return -hlo.ceil(-x)"))
    assert "no longer fails" in cli(replay)


def test_fuzz_fails_if_nothing_was_tested(cli):
    assert "changed none" in cli("fuzz --load r.py -p picky --seconds 0.3", code=1)


def test_bisect_names_the_rewrite(cli):
    output = cli("bisect m.mlir --load r.py -p cse,good+bad,inline", code=1)
    assert output.startswith("rule bad on stablehlo.floor at m.mlir:4:3 (rewrite 2 of good+bad) is wrong")
    assert cli("bisect m.mlir --load r.py -p good") == "no rewrite changes the results\n"


def test_reduce_shrinks_a_mismatch(cli):
    cli("reduce m.mlir --load r.py -p good,bad -o small.mlir")
    assert re.findall(r"stablehlo\.\w+", Path("small.mlir").read_text()) == ["stablehlo.floor"]
    assert "does not fail" in cli("reduce m.mlir --load r.py -p good", code=1)


def test_reduce_follows_a_command_into_any_function(cli):
    Path("two.mlir").write_text(
        MODEL.replace("main", "a").replace("floor", "ceil") + MODEL.replace("main", "b")
    )
    cli("reduce two.mlir -o small.mlir --match floor --command", "grep stablehlo {}")
    module = formats.load("small.mlir")
    assert [op.name for op in module.walk()][1:] == ["func.func", "stablehlo.floor", "func.return"]
    assert "succeeds" in cli("reduce m.mlir --command true", code=1)


def test_version(cli):
    assert re.match(r"passwright \d+\.\d+\.\d+, on xDSL", cli("--version"))


def test_a_reproducer_of_format_1_opens(cli):
    record = (
        '{version = 1 : i64, pipeline = "bad", contract = "exact", inputs = [dense<0.5> : tensor<3xf32>]}'
    )
    Path("old.mlir").write_text(f"module attributes {{passwright.reproducer = {record}}} {{{MODEL}}}")
    assert "is wrong" in cli("replay old.mlir --load r.py", code=1)
    Path("old.mlir").write_text(Path("old.mlir").read_text().replace("version = 1", "version = 2"))
    assert "a newer passwright" in cli("replay old.mlir --load r.py", code=1)
