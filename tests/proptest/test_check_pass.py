import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from xdsl.pattern_rewriter import RewritePattern

from passwright import formats
from passwright.dialects import InvalidInput, verify
from passwright.dialects import stablehlo as hlo
from passwright.interp import Runner
from passwright.passes import require, rule
from passwright.proptest import Counterexample, NothingTested, check_pass, programs
from passwright.proptest.draw.catalog import generators_of

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from faults import CASES


def caught(*arguments, **options):
    with pytest.raises(Counterexample) as found:
        check_pass(*arguments, seed=0, **options)
    return found.value


@rule(lambda x: hlo.add(x, 0))
def add_zero(x):
    return x


@rule(lambda x, y, z: hlo.add(hlo.add(x, y), z))
def regroup(x, y, z):
    require(x.kind != "b", "booleans have no negative")
    return hlo.subtract(x, hlo.negate(hlo.subtract(y, hlo.negate(z))))


def test_the_counterexample_is_smallest_and_real():
    found = caught(add_zero)
    assert found.rule == "add_zero" and sum(1 for _ in found.before.walk()) <= 5
    before, after = (Runner().compile(module)(*found.inputs)[0] for module in (found.before, found.after))
    assert before.shape == () and np.signbit(before) != np.signbit(after)
    assert str(found).partition("found with")[0] == str(caught(add_zero)).partition("found with")[0]


def test_contracts():
    assert check_pass(add_zero, contract="fast-math", max_examples=50, seed=0).fired["add_zero"] >= 50
    assert check_pass(regroup, contract="fast-math", max_examples=50, seed=0).tested == 50
    assert caught(regroup, contract="exact").rule == "regroup"


def test_a_pass_that_changes_nothing_fails():
    with pytest.raises(NothingTested):
        check_pass(rule(hlo.negate)(lambda x: require(False, "never")), seconds=0.2)


@pytest.mark.parametrize("options", [{"contract": "close"}, {"oracle": "me"}, {"ops": ["stablehlo.nope"]}])
def test_bad_options(options):
    with pytest.raises(InvalidInput):
        check_pass(add_zero, **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda op, rewriter: 1 / 0, "ZeroDivisionError"),
        (lambda op, rewriter: rewriter.replace(op, op.clone()), "never converge"),
        (lambda op, rewriter: setattr(op, "operands", []), "invalid IR"),
        (lambda op, rewriter: rewriter.replace(op, [], op.operands), "Broken on stablehlo.negate is wrong"),
    ],
)
def test_plain_patterns(action, message):
    class Broken(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name == "stablehlo.negate":
                action(op, rewriter)

    found = caught(Broken(), ops=["stablehlo.negate"])
    assert message in str(found) and formats.to_text(found.before).count("stablehlo.") == 1


@pytest.mark.parametrize(("dialect", "least"), [("stablehlo", 70), ("onnx", 60), ("tf", 60)])
def test_drawn_programs_are_valid_and_read_back(dialect, least):
    @settings(
        max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(programs(dialect))
    def holds(example):
        verify(example.module)
        assert formats.to_text(formats.parse(text := formats.to_text(example.module))) == text

    holds()
    assert len(generators_of(dialect)) >= least


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", {case.kind: case for case in CASES[::-1]}.values(), ids=lambda case: case.name
)
def test_each_kind_of_fault_is_caught_and_its_twin_is_not(case):
    caught(case.make(True), case.ops)
    check_pass(case.make(False), case.ops, max_examples=40, seed=0)
