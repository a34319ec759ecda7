"""The planned path gives what xDSL's interpreter gives op by op, on any thread and at any size."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from operator import attrgetter

import large_programs
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings

from passwright import formats
from passwright.dialects import ExecutionError, InvalidIR, LimitExceeded, Unsupported, build_module, tensor
from passwright.dialects import stablehlo as hlo
from passwright.interp import Runner
from passwright.interp.plan import codegen
from passwright.interp.registry import Makes
from passwright.interp.stablehlo.kernels import elementwise, reduction, summation, windows
from passwright.interp.stablehlo.kernels.numerics import LARGE
from passwright.proptest import programs
from passwright.proptest.judge.contract import Comparison

COUNT = """
func.func @main(%x: tensor<2048xf32>, %n: tensor<i32>) -> (tensor<2048xf32>, tensor<2048xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %a = %x) : tensor<i32>, tensor<2048xf32>
  cond {
    %go = stablehlo.compare NE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %f = stablehlo.convert %i : (tensor<i32>) -> tensor<f32>
    %u = stablehlo.reshape %f : (tensor<f32>) -> tensor<1xf32>
    %b = stablehlo.dynamic_update_slice %a, %u, %i : (tensor<2048xf32>, tensor<1xf32>, tensor<i32>) -> tensor<2048xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %b : tensor<i32>, tensor<2048xf32>
  }
  %y = stablehlo.negate %r#1 : tensor<2048xf32>
  return %y, %x : tensor<2048xf32>, tensor<2048xf32>
}"""


class Overlay:
    """A module with some attributes of its own, so that only one of its users sees them."""

    def __init__(self, module, **own):
        self._module = module
        vars(self).update(own)

    def __getattr__(self, name):
        return getattr(self._module, name)


def any_input(donor, buffers, step, index):
    """Forgets that a buffer may be read again."""
    ends, buffers.end = buffers.end, dict.fromkeys(buffers.end, index)
    found, buffers.end = donor(buffers, step, index), ends
    return found


def any_view(donor, buffers, step, index):
    """Forgets that a view of a buffer may be read again."""
    ends, buffers.end = buffers.end, {root: buffers.last_use.get(root) for root in buffers.end}
    found, buffers.end = donor(buffers, step, index), ends
    return found


def one_more(function, *arguments, **keywords):
    return function(*arguments, **keywords) + 1


def overlooked(function, x):
    return False


# For each fast path, a function that only it calls, and a faulty stand-in for that.
FAST_PATHS = {
    "reuse of a buffer": (codegen._Buffers, "donor", any_input),
    "reuse behind a view": (codegen._Buffers, "donor", any_view),
    "maximum and minimum": (elementwise, "has_negative_zero", overlooked),
    "select by bits": (elementwise, "np.bitwise_or", lambda _, a, b, **out: np.bitwise_and(a, b, **out)),
    "short sums": (reduction, "np.einsum", one_more),
    "extremes of rows": (reduction, "np.arange", lambda arange, *bounds: arange(*bounds)[::-1]),
    "sums of rows": (summation, "np.einsum", one_more),
    "sums as a tree": (summation, "_plain_sum", one_more),
    "sliding windows": (windows, "_slide", one_more),
}


def intercept(monkeypatch, owner, name, stand_in):
    """`stand_in` gets the original function, then its arguments."""
    original = attrgetter(name)(owner)

    def replacement(*arguments, **keywords):
        if name == "np.bitwise_or" and "out" not in keywords:  # `minimum` settles ties with it
            return original(*arguments)
        return stand_in(original, *arguments, **keywords)

    if name.startswith("np."):
        monkeypatch.setattr(owner, "np", Overlay(owner.np, **{name.removeprefix("np."): replacement}))
    else:
        monkeypatch.setattr(owner, name, replacement)


def count_uses(monkeypatch):
    uses = Counter()

    def counted(path, original, *arguments, **keywords):
        result = original(*arguments, **keywords)
        is_idle = path.startswith("reuse") and (result is None or arguments[1].makes is Makes.UPDATE)
        uses[path] += not is_idle
        return result

    for path, (owner, name, _) in FAST_PATHS.items():
        intercept(monkeypatch, owner, name, partial(counted, path))
    return uses


def is_right(seed, planned=True):
    module, inputs, expected = large_program(seed)
    given = [x.copy("K") for x in inputs]
    found = [*Runner(planned=planned).compile(module)(*given), *given]
    return all(
        a.dtype == b.dtype and (np.isnan(a) & np.isnan(b) | (a == b) & (np.signbit(a) == np.signbit(b))).all()
        for a, b in zip(found, [*expected, *inputs], strict=True)
    )


large_program, SEEDS = cache(large_programs.draw), range(150)


def test_large_programs_give_their_exact_results(monkeypatch):
    uses = count_uses(monkeypatch)
    assert [seed for seed in SEEDS if not is_right(seed)] == []
    assert min(uses[path] for path in FAST_PATHS) >= 5, uses
    assert [seed for seed in SEEDS if not is_right(seed, planned=False)] == []


@pytest.mark.parametrize("path", FAST_PATHS)
def test_large_programs_show_a_fault_in_each_fast_path(path, monkeypatch):
    intercept(monkeypatch, *FAST_PATHS[path])
    assert not all(map(is_right, SEEDS))


@pytest.mark.parametrize("dialect", ["stablehlo", "onnx"])
def test_planned_equals_op_by_op(dialect, monkeypatch):
    """Drawn tensors are small, so each program is planned a second time as if they were large."""
    ran, uses = [], count_uses(monkeypatch)

    @settings(
        max_examples=120, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(programs(dialect))
    def holds(example):
        try:
            stepped = Runner(planned=False).compile(example.module)(*example.inputs)
        except (ExecutionError, InvalidIR, Unsupported):  # a few shapes turn out not to fit
            return
        ran.append(example)
        for large in (LARGE, 4):
            with monkeypatch.context() as patch:
                patch.setattr(codegen, "_SMALLEST_REUSED", large // 4)
                patch.setattr(elementwise, "LARGE", large)
                patch.setattr(reduction, "LARGE", large)
                found = Comparison(stepped, Runner().compile(example.module)(*example.inputs), "rounding")
            assert not found, found.describe()

    holds()
    assert len(ran) > 60 and uses["reuse of a buffer"]


def test_threads_share_an_executable_and_inputs_stay_whole():
    run, x = Runner().compile(formats.parse(COUNT)), np.full(2048, -1, np.float32)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: run(x, n), range(0, 2000, 50)))
    for n, (y, same) in zip(range(0, 2000, 50), results):
        np.testing.assert_array_equal(y, np.r_[-np.arange(n), np.ones(2048 - n)])
        assert not np.shares_memory(same, x) and same.flags.writeable
    assert (x == -1).all()


def test_an_endless_loop_meets_its_limit(monkeypatch):
    monkeypatch.setenv("PASSWRIGHT_MAX_LOOP_STEPS", "100")
    for planned in (True, False):
        with pytest.raises(LimitExceeded, match=r"5:3: 'stablehlo.while'.*PASSWRIGHT_MAX_LOOP_STEPS"):
            Runner(planned=planned).compile(formats.parse(COUNT))(np.zeros(2048, np.float32), -1)


def test_a_huge_tensor_is_refused_before_it_is_made():
    module = build_module(
        [], lambda: hlo.iota(iota_dimension=0, result=tensor((1 << 40,), np.int8)), hlo.VOCABULARY
    )
    with pytest.raises(LimitExceeded, match="tensor bytes"):
        Runner().compile(module)()


def test_long_chains_and_deep_call_graphs_do_not_recurse():
    type, depth = "(tensor<i32>) -> tensor<i32>", 1500
    functions = [
        f"func.func {'private' * (n > 0)} @f{n}(%x: tensor<i32>) -> tensor<i32> {{\n"
        f"  %y = {f'call @f{n + 1}(%x) : {type}' if n < depth else 'stablehlo.abs %x : tensor<i32>'}\n"
        "  %z = stablehlo.not %y : tensor<i32>\n  return %z : tensor<i32>\n}"
        for n in range(depth + 1)
    ]
    assert Runner().compile(formats.parse("\n".join(functions)))(-5)[0] == ~5
