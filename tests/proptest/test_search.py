"""What the search reaches. Each fault here shows only on programs that a small, static draw would never give."""

import math
import os
from collections import Counter
from random import Random

import numpy as np
import pytest
from xdsl.pattern_rewriter import RewritePattern

from passwright import formats
from passwright.dialects import InvalidInput, onnx, verify
from passwright.dialects import stablehlo as hlo
from passwright.interp import Runner
from passwright.passes import require, rule
from passwright.proptest import Counterexample, NothingTested, check_pass
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from passwright.proptest.draw.trials import trials_of
from passwright.proptest.search import tuning


def caught(target, *arguments, **options):
    with pytest.raises(Counterexample) as found:
        check_pass(target, *arguments, seed=0, **options)
    return found.value


@pytest.fixture
def few_draws(monkeypatch):
    monkeypatch.setattr(tuning, "LEAST_DRAWS", 400)


def wide_programs(dialect, op, count):
    random, focus = Random(0), Focus(dialect, [op], Aim(op), is_wide=True)
    drawn = (draw_program(focus, lambda _, options: random.randrange(options)) for _ in range(count))
    return [each for each in drawn if each]


def wrong_where(condition):
    """A rule that is right, except on the operands that meet the condition."""

    @rule(hlo.negate)
    def negate_by_subtraction(x):
        require(x.kind == "i", "zeros have signs")
        return x if condition(x) else 0 - x

    return negate_by_subtraction


# Dynamic shapes


def test_dynamic_programs_are_run_at_equal_unequal_empty_and_unit_sizes():
    seen = set()
    for drawn in (each for each in wide_programs("onnx", onnx.Relu, 500) if any(each.dynamic)):
        verify(drawn.module)
        seen |= {"named"} if any(any(axes.values()) for axes in drawn.dynamic) else set()
        run, trials = Runner().compile(drawn.module), list(trials_of(drawn))
        for inputs in (each for each in trials if each[0].shape != trials[0][0].shape):
            sizes = [inputs[0].shape[axis] for axis in drawn.dynamic[0]]
            assert run(*inputs)
            seen |= {*sizes} & {0, 1}
            seen |= {"equal" if len({*sizes}) == 1 else "unequal"} if len(sizes) > 1 else set()
    assert seen == {"named", "equal", "unequal", 0, 1}


def test_dynamic_sizes_are_not_equal():
    @rule(lambda x, y: onnx.Expand(x, onnx.Shape(y)))
    def same_dims(x, y):
        require(x.dims == y.dims, "it expands")
        return x

    found = caught(same_dims)
    assert "?" in formats.to_text(found.before) and "onnx.Shape" in formats.to_text(found.before)


def test_a_computed_shape_is_drawn():
    @rule(lambda x, y: onnx.Reshape(x, onnx.Concat(onnx.Gather(onnx.Shape(y), [0]), [-1], axis=0)))
    def own_batch(x, y):
        require(x.rank > 0 and x == y, "the batch is another tensor's")
        return onnx.Reshape(x, [0, -1])

    assert check_pass(own_batch, max_examples=10, seed=0).tested == 10


# Guards


def test_a_size_that_the_source_only_computes_is_solved():
    bound = "x" * 83  # no number of the source is near it
    found = caught(wrong_where(lambda x: x.rank == 2 and x.shape[1] == len(bound)), max_examples=1500)
    assert "x83x" in formats.to_text(found.before)


def test_a_rare_type_and_constant_are_met():
    @rule(lambda x, c: hlo.divide(x, c))
    def by_shifting(x, c: np.ndarray):
        require(x.dtype == np.uint16 and c.size and np.all(c == 1234), "it is another division")
        return hlo.shift_right_logical(x, 10)

    assert "dense<1234> : tensor<ui16>" in formats.to_text(caught(by_shifting).before)


def test_an_attribute_is_drawn_beside_a_number():
    def slope(tolerance):
        @rule(onnx.LeakyRelu)
        def fixed_slope(x, *, alpha):
            require(math.isclose(alpha, 0.4375, rel_tol=tolerance), "it has another slope")
            return onnx.Where(x < 0, x * 0.4375, x)

        return fixed_slope

    assert "0.4375 " not in formats.to_text(caught(slope(0.005)).before)
    assert check_pass(slope(0), max_examples=20, seed=0).tested == 20


def test_operands_come_from_one_op():
    class Cancel(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            split = op.operands[0].owner if op.name == "onnx.Concat" else None
            is_whole = getattr(split, "name", "") == "onnx.Split" and {*op.operands} == {*split.results}
            if is_whole and split.operands[0].type == op.results[0].type:
                rewriter.replace(op, [], split.operands[:1])

    text = formats.to_text(caught(Cancel(), ["onnx.Split", "onnx.Concat"]).before)
    assert text.count("onnx.Split") == text.count("onnx.Concat") == 1


# Reach


def test_rank_six_is_reached():
    found = caught(wrong_where(lambda x: len(x.dims[5:])))
    assert Runner().compile(found.before)(*found.inputs)[0].ndim == 6


@pytest.mark.parametrize(("dtype", "most"), [(np.uint8, 2**8), (np.uint16, 2**16)])
def test_one_long_axis_is_reached(dtype, most):
    @rule(hlo.negate)
    def up_to_a_narrow_size(x):
        require(x.kind == "i", "zeros have signs")
        return 0 - x if np.array_equal(np.array(x.shape).astype(dtype), x.shape) else x + 1

    found = caught(up_to_a_narrow_size, max_examples=1500)
    assert Runner().compile(found.before)(*found.inputs)[0].size >= most


def test_inputs_have_all_scales():
    scales = set()
    for drawn in wide_programs("stablehlo", hlo.tanh, 400):
        floats = (x for inputs in trials_of(drawn) for x in inputs if x.dtype == np.float32 and x.size > 3)
        middles = (np.median(abs(x)) for x in floats if len(np.unique(x)) == x.size)
        scales |= {round(math.log10(middle)) for middle in middles if 0 < middle < np.inf}
    assert scales >= {*range(-7, 8)}


def test_each_mode_meets_each_optional_operand(few_draws):
    pairs = Counter()

    @rule(onnx.Pad)
    def watch(x, pads, value=None, axes=None, *, mode):
        pairs[mode, value is None, axes is None] += 1
        require(False, "it only looks")

    with pytest.raises(NothingTested):
        check_pass(watch, max_examples=1, seed=0)
    assert len(pairs) == 4 * 2 * 2


@pytest.mark.parametrize(
    ("dialect", "op", "nests"),
    [("stablehlo", hlo.tanh, {hlo.if_, hlo.while_}), ("onnx", onnx.Relu, {onnx.If, onnx.Loop})],
)
def test_an_op_is_drawn_inside_control_flow(dialect, op, nests):
    ops = (each for drawn in wide_programs(dialect, op, 300) for each in drawn.module.walk())
    assert {each.parent_op().name for each in ops if each.name == op.name} >= {nest.name for nest in nests}


# Messages


def test_nothing_tested_names_the_nearest_miss_and_its_guard(few_draws):
    @rule(lambda x: hlo.negate(hlo.abs(x)))
    def never(x):
        require(x.kind == "f", "it is no float")
        require(x.rank > 40, "it is too flat")
        return x

    with pytest.raises(NothingTested) as error:
        check_pass(never, max_examples=1, seed=0)
    message = str(error.value)
    assert "nearest miss: never on stablehlo.negate: it is too flat" in message
    assert f"the guard that was never met: {__file__}:" in message
    assert "`x.rank > 40` was always False" in message and "stablehlo.abs" in message


def test_nothing_tested_names_the_guard_of_a_plain_pattern(few_draws):
    class Never(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "stablehlo.negate":
                return
            if len(op.operands) != 2:
                return
            rewriter.erase(op)

    with pytest.raises(NothingTested, match=r"never met: .*: if len\(op.operands\) != 2"):
        check_pass(Never(), max_examples=1, seed=0)


def test_a_counterexample_has_the_names_of_the_pattern():
    @rule(lambda first, second: hlo.negate(hlo.subtract(first, second)))
    def unswapped(first, second):
        require(first != second and first.op is second.op is None, "they are no two inputs")
        return first - second

    found = caught(unswapped)
    for text in (str(found), formats.to_text(found.after), found.reproducer.read_text()):
        assert "stablehlo.subtract %first, %second" in text


def test_a_rule_on_one_op_gives_the_names_of_its_parameters():
    assert "stablehlo.negate %x" in str(caught(wrong_where(lambda x: True)))


# Jobs


def in_another_process(action):
    """A sound rule, but for what `action` does in any process other than this."""
    first = os.getpid()
    return wrong_where(lambda x: os.getpid() != first and action())


def test_jobs_share_the_programs(tmp_path):
    note = in_another_process(lambda: (tmp_path / str(os.getpid())).touch())
    report = check_pass(note, max_examples=20, seed=0, jobs=3)
    assert report.tested == report.compared_with.total() == 20 and len([*tmp_path.iterdir()]) == 2
    assert report.drawn == sum(check_pass(note, None, n, seed).drawn for seed, n in enumerate((7, 7, 6)))


def test_a_fault_that_only_another_job_finds_is_reported():
    assert "found with seed 1;" in str(caught(in_another_process(lambda: True), max_examples=20, jobs=2))


def test_a_fault_is_shrunk_whichever_job_finds_it():
    found = caught(wrong_where(lambda x: True), jobs=2)
    assert found.rule == "negate_by_subtraction" and found.after is not None


def test_the_share_of_a_job_that_dies_is_still_tested():
    assert check_pass(in_another_process(lambda: os._exit(1)), max_examples=20, seed=0, jobs=2).tested == 20


def test_jobs_leave_a_library_to_the_first_process():
    report = check_pass("", ["stablehlo.tanh"], 4, seed=0, oracle="unoptimized", jobs=2)
    assert report.compared_with["unoptimized"] == 4


@pytest.mark.parametrize("jobs", [0, -1, 1.5])
def test_a_bad_number_of_jobs(jobs):
    with pytest.raises(InvalidInput, match="jobs"):
        check_pass(wrong_where(lambda x: False), jobs=jobs)
