"""What one thread does while another is at a chosen point. No test here depends on timing to fail."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from passwright import formats
from passwright.interp import Runner, program
from passwright.interp.observe import profiler
from passwright.interp.plan.folding import Folder
from passwright.interp.tf.resources import Variable

SCALED = """func.func @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %a = stablehlo.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %b = stablehlo.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %p = stablehlo.transpose %a, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %y = stablehlo.dot_general %x, %p, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  %q = stablehlo.transpose %b, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %z = stablehlo.dot_general %y, %q, contracting_dims = [1] x [0] : (tensor<?x2xf32>, tensor<2x2xf32>) -> tensor<?x2xf32>
  return %z : tensor<?x2xf32>
}"""
COUNTER = """!handle = tensor<!tf_type.resource<tensor<i32>>>
"tf_saved_model.session_initializer"() {initializers = [@init]} : () -> ()
func.func @init() {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "n"} : () -> !handle
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  "tf.AssignVariableOp"(%v, %zero) : (!handle, tensor<i32>) -> ()
  return
}
func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %v = "tf.VarHandleOp"() {container = "", shared_name = "n"} : () -> !handle
  "tf.AssignAddVariableOp"(%v, %x) : (!handle, tensor<i32>) -> ()
  %n = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<i32>
  return %n : tensor<i32>
}"""


def interrupted(monkeypatch, owner, method, first, second, at=1):
    """Both results. `second` runs as far as it can just before `first`'s call number `at` of the method."""
    original, calls, started = getattr(owner, method), [], []

    def paused(*arguments):
        calls.append(None)
        if len(calls) == at:
            started.append(pool.submit(second))
            wait(started, timeout=0.5)  # it waits for a lock, if all is well
        return original(*arguments)

    with ThreadPoolExecutor(1) as pool, monkeypatch.context() as patch:
        patch.setattr(owner, method, paused)
        return first(), started[0].result()


def test_a_plan_keeps_its_weights_while_another_is_evicted(monkeypatch):
    monkeypatch.setattr(program, "_MOST_PLANS", 1)
    run = Runner().compile(formats.parse(SCALED))
    calls = [lambda rows=rows: run(np.ones((rows, 2), np.float32))[0] for rows in (1, 2)]
    for result in interrupted(monkeypatch, Folder, "name", *calls):
        np.testing.assert_array_equal(result, [[57, 77]] * len(result))


def test_a_plan_that_waits_holds_up_no_other_program():
    """Lowering runs small programs of its own, under the lock that the waiting plan wants."""
    x, runs = np.ones((1, 2), np.float32), [Runner().compile(formats.parse(SCALED)) for _ in range(2)]
    plan = runs[0].program.function("main").find([x]).plan
    with ThreadPoolExecutor(2) as pool, runs[0].program.lock:
        assert not wait([pool.submit(plan, x)], timeout=0.2).done
        assert pool.submit(runs[1], x).result(60)[0].tolist() == [[57, 77]]


def test_no_update_of_a_variable_is_lost(monkeypatch):
    run = Runner().compile(formats.parse(COUNTER))
    run(0)
    interrupted(monkeypatch, Variable, "assign", lambda: run(1), lambda: run(10))
    assert run(0)[0] == 11


def test_initializers_run_once(monkeypatch):
    runner, module = Runner(), formats.parse(COUNTER)
    calls = [lambda step=step: runner.compile(module)(step) for step in (1, 10)]
    interrupted(monkeypatch, Variable, "assign", *calls)
    assert runner.compile(module)(0)[0] == 11


def test_each_profile_is_of_its_own_run(monkeypatch):
    run, x = Runner().compile(formats.parse(SCALED)), np.ones((1, 2), np.float32)
    run.profile(x)
    for profile in interrupted(monkeypatch, profiler, "perf_counter", *[lambda: run.profile(x)] * 2):
        assert sum(row.calls for row in profile.rows if row.op == "stablehlo.dot_general") == 2
