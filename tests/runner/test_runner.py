"""One device: compiling, buffers, the profile, probes, the NaN check and custom calls."""

import json
from itertools import pairwise

import numpy as np
import pytest
from xdsl.interpreter import Interpreter

from passwright import formats
from passwright.cli.main import main
from passwright.dialects.core.errors import ExecutionError, InvalidInput, Unsupported
from passwright.interp import Kernels, Runner, custom_call

T = "tensor<2x3xf32>"
TEXT = f"""func.func @main(%x: {T}) -> {T} {{
  %a = stablehlo.subtract %x, %x : {T}
  %b = stablehlo.add %a, %x : {T}
  %c = stablehlo.sqrt %b : {T} loc("net.py":7:1)
  %d = stablehlo.multiply %c, %x : {T}
  return %d : {T}
}}"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)
WANT = np.sqrt(X) * X
BACKENDS = pytest.mark.parametrize("backend", ["numpy", "xla"])


def compiled(text=TEXT, backend="numpy", **options):
    return Runner(backend).compile(formats.parse(text, name="net.mlir"), **options)


@BACKENDS
@pytest.mark.parametrize("optimize", [True, False])
def test_the_caller_owns_inputs_and_results(backend, optimize):
    run, x = compiled(backend=backend, optimize=optimize), X.copy()
    (first,) = run(x)
    run(x)[0].fill(9)
    run(np.ones_like(x))
    np.testing.assert_allclose(first, WANT, 1e-6)
    np.testing.assert_array_equal(x, X)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ((), "takes 1 inputs, not 0"),
        ((X.T,), "input 'arg0' must be tensor<2x3xf32>, not 3x2xfloat32"),
        ((X.astype(float),), "not 2x3xfloat64"),
        (([[1], [2, 3]],), "is not an array"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(inputs, message):
    with pytest.raises(InvalidInput, match=message):
        compiled()(*inputs)


def test_a_stock_interpreter_runs_the_kernels():
    interpreter = Interpreter(module := formats.parse(TEXT))
    interpreter.register_implementations(Kernels(module))
    np.testing.assert_array_equal(interpreter.call_op("main", (X,))[0], WANT)


@BACKENDS
def test_buffers_feed_the_next_call_and_never_change(backend):
    runner, x = Runner(backend), X.copy()
    run, start = runner.compile(formats.parse(TEXT)), runner.to_device(x)
    x.fill(0)
    (once,) = run.on_buffers(start)
    (twice,) = run.on_buffers(once)
    once.to_host().fill(0)
    for buffer, want in ((start, X), (once, WANT), (twice, np.sqrt(WANT) * WANT)):
        np.testing.assert_allclose(buffer.to_host(), want, 1e-6)


@BACKENDS
def test_buffers_are_not_copied(backend):
    runner = Runner(backend)
    run = runner.compile(formats.parse(f"func.func @main(%x: {T}) -> {T} {{ return %x : {T} }}"))
    (same,) = run.on_buffers(buffer := runner.to_device(X))
    assert np.shares_memory(np.asarray(same.data), np.asarray(buffer.data))


def test_foreign_buffers_and_devices_are_refused():
    for stranger in (X, Runner("xla").to_device(X)):
        with pytest.raises(InvalidInput, match="must be a buffer of the numpy back end"):
            compiled().on_buffers(stranger)
    with pytest.raises(InvalidInput, match="there is no device 99"):
        Runner("xla").to_device(X, 99)


def test_the_profile_has_time_bytes_and_places(tmp_path):
    profile = compiled().profile(X)
    np.testing.assert_array_equal(profile.results[0], WANT)
    (root,) = (row for row in profile.rows if row.op == "stablehlo.sqrt")
    assert (root.place, root.calls, root.bytes_in, root.bytes_out) == (
        "net.mlir:4:3 (from net.py:7:1)",
        1,
        24,
        24,
    )
    assert root.seconds > 0 and root.place in profile.table()
    profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [event["name"].partition(".")[2] for event in events] == ["subtract", "add", "sqrt", "multiply"]
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in pairwise(events))


def test_probes_keep_what_later_ops_would_overwrite():
    results, values = compiled().probe(X, match="subtract|net.py")
    np.testing.assert_array_equal(results[0], WANT)
    assert {name: value.tolist() for name, value in values.items()} == {
        "stablehlo.subtract net.mlir:2:3": (0 * X).tolist(),
        "stablehlo.sqrt net.mlir:4:3 (from net.py:7:1)": np.sqrt(X).tolist(),
    }


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-1, r"net.py:7:1\): 'stablehlo.sqrt': it makes NaN, in 1 of 6 elements, first at \[1, 0\]"),
        (np.inf, "net.mlir:2:3: 'stablehlo.subtract': it makes NaN"),
        (np.nan, "input 'arg0' has NaN"),
    ],
)
def test_the_first_nan_is_named(value, message):
    with pytest.raises(ExecutionError, match=message):
        compiled().check_nan(np.where(X == 3, np.float32(value), X))


def test_an_op_whose_every_element_becomes_nan_is_named():
    with pytest.raises(ExecutionError, match=r"'stablehlo.sqrt': it makes NaN, in 6 of 6"):
        compiled().check_nan(-1 - X)


def test_xla_has_no_view_inside():
    with pytest.raises(Unsupported, match="only the numpy back end has a profile"):
        compiled(backend="xla").profile(X)


def calling(target, config="{factor = 3.0 : f32}"):
    return f"""func.func @main(%x: {T}) -> {T} {{
      %a = stablehlo.negate %x : {T}
      %b = stablehlo.custom_call @{target}(%a) {{api_version = 4 : i32, backend_config = {config}}} : ({T}) -> {T}
      %c = stablehlo.add %a, %b : {T}
      return %c : {T}
    }}"""


custom_call("test.scale")(lambda x, *, factor: x * factor)
custom_call("test.widen")(lambda x: x.astype(float))
custom_call("test.overwrite")(lambda x: np.negative(x, out=x))


@BACKENDS
def test_a_custom_call_gets_its_configuration(backend):
    np.testing.assert_array_equal(compiled(calling("test.scale"), backend)(X)[0], -4 * X)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (calling("test.nothing"), Unsupported, "net.mlir:3:7: .*there is no target @test.nothing"),
        (calling("test.scale", "{}"), Unsupported, "needs the attribute factor"),
        (calling("test.widen"), ExecutionError, r"returned float64\[2, 3\] for a tensor<2x3xf32>"),
        (calling("test.overwrite"), ExecutionError, "net.mlir:3:7: .*read-only"),
    ],
)
def test_a_custom_call_that_cannot_work_is_named(text, error, message):
    with pytest.raises(error, match=message):
        compiled(text)(X)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.mlir").write_text(TEXT)
    np.save("x.npy", X)
    np.save("negative.npy", -X)
    return lambda words: (main(["run", "net.mlir", *words.split()]), "".join(capsys.readouterr()))


def test_the_command_profiles_and_probes(command, tmp_path):
    code, output = command("x.npy --profile --trace trace.json -o out.npz")
    assert code == 0 and "net.mlir:4:3 (from net.py:7:1)" in output
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 4
    np.testing.assert_array_equal(np.load("out.npz")["result0"], WANT)
    assert command("x.npy --probe values.npz --probe-match sqrt")[0] == 0
    np.testing.assert_array_equal(*np.load("values.npz").values(), np.sqrt(X))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("negative.npy --check-nan", "'stablehlo.sqrt': it makes NaN"),
        ("x.npy --probe p.npz --probe-match cosine", "no op that computes a tensor matches"),
        ("x.npy --probe p.npz --probe-match (", "not a regular expression"),
        ("x.npy --profile --check-nan", "need a run each"),
        ("x.npy --infeed [1]", "the module has no infeed"),
        ("x.npy --processes 2", "to span processes"),
    ],
)
def test_the_command_fails_with_one_line(command, words, message):
    code, output = command(words)
    assert code != 0 and message in output and "Traceback" not in output
