"""`prove`: what it claims, what it refutes, and above all what it does not claim."""

import importlib
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import strategies as st
from xdsl.ir import Operation

from passwright import formats
from passwright.cli.main import main
from passwright.dialects import PasswrightError, onnx
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import build_module, current_builder
from passwright.dialects.core.types import tensor
from passwright.interp import Runner
from passwright.passes import require, rule
from passwright.passes.engine.pipeline import passes_of
from passwright.passes.onnx.lowering.elementwise import lower_elementwise
from passwright.passes.stablehlo import arrays
from passwright.proptest import Counterexample, NothingTested, check_pass, prove
from passwright.proptest.judge.sides import Side
from passwright.proptest.judge.verdict import Judge
from passwright.proptest.prove import proof as proving
from passwright.proptest.prove.equality import TIMED_OUT, Decision, Effort, How, decide
from passwright.proptest.prove.instances import NotGeneral, instances_of
from passwright.proptest.prove.scope import Tried, bounded

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def little_work(monkeypatch):
    """So that z3's own count of work ends a query, and never the clock."""
    monkeypatch.setattr(proving, "_PATIENT", (20_000, 1_500_000))


def quickly(pipeline, **settings):
    return prove(pipeline, **{"max_examples": 5, "seed": 0, "seconds": 3600} | settings)


def magic_division(dtype, factor, shift):
    @rule(lambda x: hlo.divide(x, 10))
    def by_ten(x):
        require(x.dtype == dtype, "the factor is for another type")
        return arrays.cast(hlo.shift_right_logical(arrays.cast(x, np.uint64) * factor, shift), dtype)

    return by_ten


@rule(hlo.round_nearest_afz)
def round_by_floor(x):
    require(x.dtype == np.float32, "one type will do")
    return hlo.sign(x) * hlo.floor(hlo.abs(x) + 0.5)


def test_an_elementwise_rule_is_proved_for_the_types_that_it_takes():
    proof = quickly(magic_division(np.uint8, 205, 11))
    assert (proof.status, proof.scope) == ("proved", "every shape and value, for uint8.")


def test_a_needle_is_found_and_replayed():
    with pytest.raises(Counterexample) as found:
        quickly(round_by_floor)
    before, after = (
        Runner().compile(m)(*found.value.inputs)[0] for m in (found.value.before, found.value.after)
    )
    assert before == 0 and abs(after) == 1
    assert found.value.rule == "round_by_floor" and found.value.reproducer.exists()


def test_a_rule_that_reads_a_size_is_bounded():
    @rule(lambda x: hlo.not_(hlo.not_(x)))
    def wrong_when_large(x):
        return x if x.type.size != 123_457 + len("large") else x ^ x

    proof = quickly(wrong_when_large, max_examples=20)
    assert proof.status == "bounded" and re.search(
        r"ranks \d.*sizes \d.*types \w.*reads a shape", proof.scope
    )


def caught(peek):
    def read(x, y):
        with suppress(BaseException):
            peek(x, y)

    return read


PEEKS = {
    "shape": lambda x, y: x.shape,
    "rank": lambda x, y: x.rank,
    "dims of the type": lambda x, y: x.type.dims,
    "constant": lambda x, y: x.constant,
    "producer": lambda x, y: x.op,
    "raw xDSL": lambda x, y: x.ssa.type,
    "text": lambda x, y: f"{x}",
    "text of the type": lambda x, y: str(x.type),
    "identity": lambda x, y: x == y,
    "hash": lambda x, y: {x},
    "equal types": lambda x, y: x.type == y.type,
    "shape of a new value": lambda x, y: (x + y).shape,
    "the builder's block": lambda x, y: current_builder().block,
    "the builder's constants": lambda x, y: current_builder().peek(x.ssa),
    "hasattr": lambda x, y: hasattr(x, "shape"),
    "caught": caught(lambda x, y: x.shape),
    "an array": lambda x, y: x + np.zeros(1, x.dtype),
    "a list": lambda x, y: hlo.add(x, [0]),
    "an op that is not elementwise": lambda x, y: hlo.reverse(x, dimensions=[]),
    "a type of its own": lambda x, y: hlo.convert(x, result=tensor((), x.dtype)),
    "nothing": lambda x, y: (x.dtype, x.kind, arrays.cast(x, np.int8) + 1),
}


@pytest.mark.parametrize("route", PEEKS)
def test_whatever_a_rule_learns_beyond_types_is_seen(route):
    @rule(lambda x, y: hlo.add(x, hlo.negate(y)))
    def subtract(x, y):
        require(x.dtype == np.int64, "one type will do")
        PEEKS[route](x, y)
        return x - y

    if route == "nothing":
        assert len(list(instances_of(subtract))) == 1
    else:
        with pytest.raises(NotGeneral):
            list(instances_of(subtract))


def with_op(x, op: Operation):
    return x


def with_constant(x, c: np.ndarray):
    return x


@pytest.mark.parametrize(
    "made",
    [
        rule(lambda x: hlo.negate(hlo.negate(x)))(with_op),
        rule(lambda x, c: hlo.add(x, c))(with_constant),
        rule(lambda x, alpha: onnx.LeakyRelu(x, alpha=alpha))(lambda x: x),
        rule(hlo.reduce_precision)(lambda x: x),
        rule(lambda x: hlo.reverse(x, dimensions=()))(lambda x: x),
        # With `x` of a dynamic size that turns out to be 1, these drop a broadcast.
        rule(lambda x, y: onnx.Sub(onnx.Add(x, y), y))(lambda x: x),
        rule(lambda x: onnx.Mul(x, 1))(lambda x: x),
        rule(lambda x, y: onnx.And(x, y))(lambda x, y: hlo.and_(x, y)),
    ],
)
def test_a_pattern_that_leaves_more_open_is_not_general(made):
    with pytest.raises(NotGeneral):
        list(instances_of(made))


def test_every_attribute_that_a_pattern_leaves_open_is_tried():
    @rule(lambda x: hlo.compare(x, x, comparison_direction="LT", compare_type=...))
    def never_less(x):
        return False

    @rule(lambda x: hlo.compare(x, x, comparison_direction="NE", compare_type=...))
    def is_nan(x):
        require(x.kind == "f", "it is no float")
        return ~(x <= x)

    assert sum("TOTALORDER" in formats.to_text(each.before) for each in instances_of(never_less)) == 15
    with pytest.raises(Counterexample, match="TOTALORDER"):
        quickly(is_nan)


@rule(lambda x, y: hlo.divide(hlo.multiply(x, 3), y))
def divide_first(x, y):
    require(x.dtype == np.float64, "one type will do")
    return x / y * 3


def test_an_identity_over_the_reals_is_a_proof_only_under_fast_math():
    fast, usual = quickly(divide_first, contract="fast-math"), quickly(divide_first)
    assert (fast.status, usual.status) == ("proved", "bounded")
    assert "over the reals" in fast.scope and "over the reals" in usual.scope
    with pytest.raises(Counterexample):
        quickly(divide_first, contract="exact")


def test_a_nan_that_the_reals_do_not_have_is_a_fault():
    with pytest.raises(Counterexample):
        quickly(rule(lambda x: hlo.subtract(x, x))(lambda x: 0))


def test_right_rules_that_never_end_are_not_proved():
    swap = rule(lambda x, y: hlo.xor(x, y))(lambda x, y: (x | y) & ~(x & y))
    back = rule(lambda x, y: hlo.and_(hlo.or_(x, y), hlo.not_(hlo.and_(x, y))))(lambda x, y: x ^ y)
    idle = build_module([N], hlo.negate, hlo.VOCABULARY), [np.int32([1, 2])]
    with pytest.raises(Counterexample, match="never converge"):
        quickly([swap, back], programs=st.just(idle))


def test_a_time_out_is_no_proof():
    proof = quickly(magic_division(np.uint32, 0xCCCCCCCD, 35))
    assert proof.status == "unknown" and "timed out" in proof.scope and not proof


def test_a_lowering_is_not_proved_against_itself():
    module = build_module([tensor([2], np.float32)], onnx.Relu, onnx.Relu.vocabulary)
    proof = quickly("onnx-to-stablehlo", programs=st.just((module, [np.float32([1, -1])])))
    assert proof.status == "unknown" and f"only rule {lower_elementwise.name} itself" in proof.scope


def test_a_rule_that_never_fires_is_not_proved():
    with pytest.raises(NothingTested):
        quickly(rule(hlo.abs)(lambda x: require(False, "it never does")), seconds=0.3)


GOOD = Tried(Decision(How.EXACTLY), [(2, 3)], [np.dtype("i1")], ["a"])
LARGE = Tried(Decision(None, "too large", is_encoded=False), [(700,)], [np.dtype("i8")], ["b"])


def test_what_the_solver_could_not_read_is_in_the_scope():
    assert str(bounded([GOOD] * 3 + [LARGE], "exact", "ab")) == (
        "bounded: all inputs of 3 programs, with their own constants and attributes (ranks 2; sizes 2, 3; types int8). "
        "Only sampled: 1 program (int64): too large. Nothing is shown of b."
    )
    assert "NaN, infinities" in bounded([GOOD], "fast-math").scope
    idle = GOOD._replace(decision=Decision(How.EXACTLY, is_telling=False))
    assert not bounded([GOOD, LARGE, LARGE], "exact") and not bounded([idle] * 20 + [LARGE], "exact")


@pytest.mark.parametrize("doubt", [TIMED_OUT, "the results may differ"])
def test_one_open_question_among_many_answers_is_unknown(doubt):
    proof = bounded([GOOD] * 99 + [GOOD._replace(decision=Decision(None, doubt))], "exact")
    assert (
        proof.status == "unknown"
        and f"99 of 100 programs. Not decided: 1 program (int8): {doubt}" in proof.scope
    )


@rule(lambda x: hlo.not_(hlo.not_(x)))
def wrong_for_one_number(x):
    require(x.dtype == np.int32, "one type will do")
    return hlo.select(arrays.compare(x * 7 + 5, "EQ", 1_000_000), 0, x)


def test_check_pass_finds_with_z3_what_it_misses_without(monkeypatch):
    with pytest.raises(Counterexample) as found:
        check_pass(wrong_for_one_number, max_examples=20, seed=0)
    [x] = found.value.inputs
    assert x.shape == () and (int(x) * 7 + 5) % 2**32 == 1_000_000
    monkeypatch.setitem(sys.modules, "z3", None)
    assert "solver: none; with passwright[smt]" in str(
        check_pass(wrong_for_one_number, max_examples=20, seed=0)
    )


def test_the_solver_changes_no_program_that_is_drawn(monkeypatch):
    twice = rule(lambda x: hlo.not_(hlo.not_(x)))(lambda x: x)
    report = check_pass(twice, max_examples=15, seed=0)
    assert re.search(r"showed [1-9]\d* to be right", report.solver)
    monkeypatch.setitem(sys.modules, "z3", None)
    assert replace(check_pass(twice, max_examples=15, seed=0), solver=report.solver) == report


def decided(before, after, types, contract="rounding", dialect=hlo.add):
    sides = (Side(build_module(types, body, dialect.vocabulary)) for body in (before, after))
    inputs = [np.ones(type.shape, type.dtype) for type in types]
    return decide(*sides, inputs, contract, Effort(1000, 2500, 300_000))


def pooled(combine, direction="GE"):
    def body(x):
        regions = [arrays.combiner(f, x) for f in (lambda a, b: arrays.compare(a, direction, b), combine)]
        return hlo.select_and_scatter(x, x, np.float32(0), window_dimensions=[1], regions=regions)

    return body


F, H, N = tensor([2], np.float32), tensor([2], np.float16), tensor([2], np.int32)
SQUARE = tensor([2, 2], np.float32)
EXACTLY, REALS = How.EXACTLY, How.OVER_THE_REALS
PAIRS = {
    "integer products in another order": (lambda a, b: (a + b) @ a, lambda a, b: b @ a + a @ a, [N, N], EXACTLY),
    "float products in another order": (lambda a, b: (a + b) @ a, lambda a, b: b @ a + a @ a, [F, F], REALS),
    "matrices do not commute": (lambda a, b: a @ b, lambda a, b: b @ a, [SQUARE, SQUARE], None),
    "a rounded reciprocal": (lambda x: x / 3, lambda x: x * (1 / 3), [F], REALS),
    "a factor near 1": (lambda x: x * 1.000001, lambda x: x, [F], None),
    "a small term": (lambda x: x + 1e-20, lambda x: x, [F], None),
    "a divisor that cancels": (lambda x, y: x * y / y, lambda x, y: x, [F, F], None),
    "an infinity that cancels": (lambda x: (x + np.inf) - np.inf, lambda x: x, [F], None),
    "a root that cancels": (lambda x: x, lambda x: x + 0 * hlo.sqrt(x), [F], None),
    "a narrow type between": (lambda x: arrays.cast(arrays.cast(x, "f2"), "f4"), lambda x: x, [F], None),
    "another narrow type between": (lambda x: -x, lambda x: -arrays.cast(arrays.cast(x, "bfloat16"), "f2"), [H], None),
    "a wide type between": (lambda x: x * x * x, lambda x: arrays.cast(arrays.widened(x) ** 3, "f2"), [H], REALS),
    "another function": (hlo.sine, hlo.tanh, [F], None),
    "a function of the same": (lambda x: hlo.sine(hlo.negate(-x)), hlo.sine, [F], EXACTLY),
    "the sign of a NaN": (lambda x: hlo.bitcast_convert(x + -0.0, result=N), lambda x: hlo.bitcast_convert(x, result=N), [F], None),
    "the same bodies": (pooled(hlo.add), pooled(hlo.add), [F], EXACTLY),
    "another body": (pooled(hlo.add), pooled(hlo.multiply), [F], None),
    "another choice": (pooled(hlo.add), pooled(hlo.add, "LE"), [F], None),
    "another attribute": (lambda x: hlo.cholesky(x, lower=True), lambda x: hlo.cholesky(x, lower=False), [SQUARE], None),
}  # fmt: skip


@pytest.mark.parametrize("name", PAIRS)
def test_what_counts_as_equal(name):
    before, after, types, how = PAIRS[name]
    contract = "exact" if name == "the sign of a NaN" else "rounding"
    assert decided(before, after, types, contract).how is how


def test_a_guard_is_assumed_before_and_must_hold_after():
    byte = tensor([], np.uint8)
    zero_if = lambda x, y: onnx.Where(onnx.Equal(y, 0), x, onnx.Div(x, y))  # noqa: E731
    assert decided(onnx.Div, zero_if, [byte, byte], dialect=onnx.Div).how is EXACTLY
    found = decided(lambda x, y: x, lambda x, y: x + onnx.Div(x, y) * 0, [byte, byte], dialect=onnx.Div)
    assert found.how is None and found.suspect[1] == 0


def test_a_value_that_a_lowering_relies_on_is_not_all_values():
    types = [SQUARE, tensor([1], np.int64)]
    found = decided(onnx.ReduceSum, lambda x, _: onnx.ReduceSum(x, [1]), types, dialect=onnx.Div)
    assert found.how is None


def write(folder, name, body, type="tensor<3xi32>"):
    text = f"func.func @main(%x: T) -> T {{\n{body}\nreturn %y : T }}"
    (folder / name).write_text(re.sub(r"\bT\b", type, text))
    return str(folder / name)


NEEDLE = """%c = stablehlo.constant dense<[1, 77777, 1]> : T
    %p = stablehlo.compare EQ, %x, %c : (T, T) -> tensor<3xi1>
    %k = stablehlo.constant dense<[1, 5, 1]> : T
    %y = stablehlo.select %p, %k, %x : tensor<3xi1>, T"""
TWICE, SAME = "%n = stablehlo.not %x : T\n%y = stablehlo.not %n : T", "%y = stablehlo.or %x, %x : T"


@pytest.mark.parametrize(
    ("after", "type", "code", "printed"),
    [
        (TWICE, "tensor<3xi32>", 0, "proved: every value of the inputs (tensor<3xi32>)."),
        (TWICE, "tensor<?xi32>", 0, "bounded: all inputs of 3 programs"),
        (NEEDLE, "tensor<3xi32>", 1, "#0 = [    0, 77777,     0]"),
        (
            TWICE,
            "tensor<3xi4>",
            3,
            "unknown: sampling found no difference, but the solver does not know int4",
        ),
    ],
)
def test_the_command_on_two_modules(after, type, code, printed, tmp_path, capsys):
    assert (
        main(["prove", write(tmp_path, "a.mlir", SAME, type), write(tmp_path, "b.mlir", after, type)]) == code
    )
    assert printed in capsys.readouterr().out


def test_the_command_refuses_what_it_cannot_compare(tmp_path, capsys):
    one, other = write(tmp_path, "a.mlir", SAME), write(tmp_path, "b.mlir", SAME, "tensor<3xi8>")
    for words in ([], [one], [one, other], [one, one, "-p", "cse"], [one, one, "--seconds", "0"]):
        assert main(["prove", *words]) == 1
        assert capsys.readouterr().err.count("error:") == 1


def test_without_z3_there_is_no_proof(monkeypatch):
    monkeypatch.setitem(sys.modules, "z3", None)
    with pytest.raises(PasswrightError, match=r"passwright\[smt\]"):
        prove(round_by_floor)


@pytest.mark.slow
def test_z3_is_not_imported_at_start():
    code = "import sys, passwright.proptest, passwright.cli.commands.prove; assert 'z3' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("prove_rules")


def test_the_table_of_proofs_is_current(script):
    listed = re.findall(r"^\| `(\w+)` \| (\w+) \|", script.PAGE.read_text("utf-8"), re.M)
    assert [name for name, _ in listed] == [row.rule.name for row in script.rows()], (
        "run benchmarks/prove_rules.py"
    )
    assert sum(status in ("proved", "bounded") for _, status in listed) >= 0.8 * len(listed)


@pytest.mark.slow
def test_no_faulty_rule_is_proved(script):
    """Even if no drawn program shows its fault. Less time could only give one more reason."""
    for case in script.CASES:
        with suppress(Counterexample):
            assert proving._Attempt(Judge(passes_of(case.make(True))), 5, 0).in_general(), case.name


def test_a_cast_to_a_type_that_the_solver_lacks_is_not_decided():
    def narrowed(x):
        return hlo.convert(x, result=tensor((), ml_dtypes.int4))

    assert "int4 has no encoding" in decided(narrowed, narrowed, [tensor((), np.float32)]).doubt
