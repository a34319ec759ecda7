"""Every rule for standard ONNX fires. A rewrite passes `check_pass`, and the sweeps hold the lowerings."""

import importlib
import itertools
import pkgutil
from contextlib import suppress
from random import Random

import pytest
from hypothesis import strategies as st
from onnx_rule_checks import STATIC_ONLY, check_with_dynamic_axes

from passwright.dialects import onnx
from passwright.dialects.core.errors import PasswrightError
from passwright.formats.onnx import from_proto, to_proto
from passwright.passes import Rule, run_pipeline
from passwright.passes import onnx as package
from passwright.passes.engine.session import Session
from passwright.proptest import check_pass
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from passwright.proptest.search.hints import aims_of, ops_of

pytestmark = pytest.mark.slow

MODULES = [found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
RULES = {
    value: None
    for module in map(importlib.import_module, MODULES)
    for value in vars(module).values()
    if isinstance(value, Rule) and ".decompose" not in value.function.__module__
}
LOWERINGS = [each for each in RULES if ".lowering" in each.function.__module__]
REWRITES = [each for each in RULES if each not in LOWERINGS]


def name_of(each):
    return each.name


def test_rules_are_found():
    assert len(LOWERINGS) > 80 and len(REWRITES) > 30
    assert {name.partition(".")[0] for each in REWRITES for name in each.roots} == {"onnx", "microsoft"}


@pytest.mark.parametrize("rule", REWRITES, ids=name_of)
def test_a_rewrite_keeps_results_on_onnxruntime_with_dynamic_axes(rule):
    reports = (check_with_dynamic_axes(rule, examples, seed=0) for examples in (4, 40))
    assert any(report.dynamic or rule.name in STATIC_ONLY for report in reports)


def programs_for(rule):
    """Each of the rule's ops in turn, alone."""
    random = Random(0)
    ops = [op for op in rule.patterns if op is not onnx.Constant] or [onnx.Clip]
    for op in itertools.islice(itertools.cycle(ops), 200):
        focus = Focus("onnx", aim=Aim(op), moderate=True, is_alone=True)
        if drawn := draw_program(focus, lambda _, n: random.randrange(n)):
            yield drawn.module


def fired_in(module):
    with (session := Session()).active(), suppress(PasswrightError):
        run_pipeline(module, "onnx-to-stablehlo")
    return session.fired


@pytest.mark.parametrize("rule", LOWERINGS, ids=name_of)
def test_a_lowering_fires_on_the_programs_that_the_sweeps_draw(rule):
    assert any(fired_in(module)[rule.name] for module in programs_for(rule))


def with_dynamic_axes(random):
    """Programs that are aimed at the rewrites, with some input axes unknown and some named by their size."""
    fusions = [
        each for each in REWRITES if ".fuse" in each.function.__module__ or each.name.startswith("gemm")
    ]
    while True:
        aim = random.choice(aims_of(random.choice(fusions)))
        if not (drawn := draw_program(Focus("onnx", ops_of(aim), aim), lambda _, n: random.randrange(n))):
            continue
        proto = to_proto(drawn.module)
        for port in proto.graph.output:
            port.type.tensor_type.ClearField("shape")
        for axis in (axis for port in proto.graph.input for axis in port.type.tensor_type.shape.dim):
            if random.random() < 0.4:
                axis.dim_param = random.choice(("", f"size{axis.dim_value}"))
        yield from_proto(proto), drawn.trials()[-1]


def test_fusion_holds_on_dynamic_axes():
    programs = st.builds(next, st.just(with_dynamic_axes(Random(0))))
    report = check_pass("onnx-fuse{domain=com.microsoft}", max_examples=60, seed=0, programs=programs)
    assert len(+report.fired) > 12
