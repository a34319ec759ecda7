"""The `onnx.backend` interface, and `passwright inspect`."""

import unittest
import warnings

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_support import assert_same, floats, model

from passwright.cli.main import main
from passwright.dialects.core.errors import InvalidInput
from passwright.interp.onnx import backend
from support import filecheck

A, B = floats((2, 3), (3,))
SUM = model(
    "g (float[n,3] a, float[3] b) => (float[n,3] sum, float[3] minus) { sum = Add(a, b)  minus = Neg(b) }"
)


def test_a_prepared_model_takes_a_list_or_a_dict():
    prepared = backend.prepare(SUM)
    assert_same(prepared.run([A, B]), [A + B, -B])
    assert_same([prepared.run({"b": B, "a": A[:1]})["sum"]], [A[:1] + B])
    with pytest.raises(InvalidInput, match="the inputs are"):
        prepared.run({"a": A})


def test_xla_can_be_behind_it():
    assert_same(backend.run_model(SUM, [A, B], backend="xla"), [A + B, -B])


def test_a_node_runs_by_itself():
    assert_same(
        backend.run_node(helper.make_node("Clip", ["x", "", "m"], ["y"]), [A, B[0]]), [A.clip(max=B[0])]
    )
    old = helper.make_node("ReduceSum", ["x"], ["y"], axes=[0], keepdims=0)
    assert_same(backend.run_node(old, [A], opset_version=11), [A.sum(0)])
    words = np.array(["é"], object)
    assert backend.run_node(helper.make_node("StringConcat", ["s", "s"], ["t"]), [words] * 2)[0].tolist() == [
        "éé"
    ]


def test_it_says_what_it_supports():
    assert backend.supports_device("CPU") and not backend.supports_device("CUDA:0")
    assert backend.is_compatible(SUM)
    assert not backend.is_compatible(model("g (float x) => (float y) { y = com.acme.F(x) }", com_acme=1))


KNOWN_FAILURES = {
    "sums are kept in 32 bits, and the tolerance is about one unit in the last place": [
        "attention_4d_causal_fp16_expanded",
    ],
    "the result is onnxruntime's, which differs from the expected one": [
        "averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
    ],
    "they expect particular random numbers": [
        f"bernoulli{kind}{form}" for kind in ("", "_double", "_seed") for form in ("", "_expanded")
    ],
    "they expect rounding noise where the exact result is 0": ["dft_inverse", "dft_inverse_opset19"],
    "the spelled-out graph rounds a tiny log-probability to 0": [
        f"logsoftmax_small_log_probability_float{bits}_axis_{axis}_expanded{version}"
        for bits in (16, 32, 64)
        for axis in (-1, 0, 1)
        for version in ("", "_ver18")
    ],
    "ONNX's runner cannot compare a sequence that holds a scalar, even with itself": ["loop16_seq_none"],
}


@pytest.mark.slow
def test_onnx_runs_its_own_node_tests_through_it(monkeypatch):
    from onnx.backend.test import BackendTest

    # An unseeded `Bernoulli` would pass now and then, by chance.
    generator = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=None: generator(1 if seed is None else seed))
    with warnings.catch_warnings(action="ignore"):
        cases = BackendTest(backend, __name__).test_cases["OnnxBackendNodeModelTest"]
    names = [name for name in dir(cases) if name.startswith("test_") and name.endswith("_cpu")]
    unittest.TestSuite(map(cases, names)).run(result := unittest.TestResult())
    failed = {case.id().rpartition(".")[2]: trace for case, trace in result.failures + result.errors}
    known = {f"test_{name}_cpu": reason for reason, names in KNOWN_FAILURES.items() for name in names}
    assert result.testsRun > 1500 and not result.skipped
    assert not {name: trace for name, trace in failed.items() if name not in known}, "these fail"
    assert not {name: reason for name, reason in known.items() if name not in failed}, "these pass now"
    raised = {case.id().rpartition(".")[2] for case, _ in result.errors}
    assert raised == {"test_loop16_seq_none_cpu"}, "the others must run, and differ only in their numbers"


def inspected(proto, path, capsys, *options):
    onnx.save(proto, path)
    assert main(["inspect", str(path), *options]) == 0
    return capsys.readouterr().out


def test_inspect_shows_signature_counts_and_what_is_unsupported(tmp_path, capsys):
    proto = model(
        """g (float[batch,3] x) => (float[batch,3] y) <float[3] w = {1, 2, 3}> {
          a = Mul(x, w)  b = Mul(a, w)  c = com.microsoft.Gelu(b)  d = com.acme.Twist(c)  y = com.acme.Twist(d) }""",
        com_microsoft=1,
        com_acme=2,
    )
    checks = """
    // CHECK: @main
    // CHECK-NEXT: input x: tensor<?x3xf32> (0:batch)
    // CHECK-NEXT: output y: tensor<?x3xf32> (0:batch)
    // CHECK: ai.onnx (opset 21): 3 ops
    // CHECK-NEXT: 2 Mul
    // CHECK-NEXT: 1 Constant
    // CHECK-NEXT: com.acme (opset 2): 2 ops
    // CHECK-NEXT: 2 Twist
    // CHECK-NEXT: com.microsoft (opset 1): 1 op
    // CHECK: constants: 3 numbers in 12 bytes
    // CHECK-NEXT: unsupported: 2 ops
    // CHECK-NEXT: 2 com.acme.Twist: it has no kernel and no lowering
    """
    filecheck(checks, inspected(proto, tmp_path / "m.onnx", capsys))


def test_inspect_names_a_form_that_cannot_be_decomposed(tmp_path, capsys):
    text = 'g (float[3,3] x) => (float[3,3] y) { y = com.microsoft.FusedGemm <activation = "Twist"> (x, x) }'
    shown = inspected(model(text, com_microsoft=1), tmp_path / "m.onnx", capsys)
    assert "1 com.microsoft.FusedGemm: " in shown and "Twist" in shown


def test_inspect_looks_after_passes(tmp_path, capsys):
    shown = inspected(SUM, tmp_path / "m.onnx", capsys, "-p", "onnx-to-stablehlo{shapes=n:5}")
    assert "a: tensor<5x3xf32>" in shown and "stablehlo: " in shown and "unsupported: nothing" in shown
