"""What the sweep does not show of the lowering: that it is complete, and that `check_pass` reaches each rule."""

from contextlib import suppress
from random import Random

import numpy as np
import pytest
from hypothesis import strategies as st
from tf_list_programs import STACKED

from passwright import formats
from passwright.dialects.tf.ops import OPS
from passwright.interp import Runner
from passwright.passes.tf.lowering import LOWERING
from passwright.proptest import NothingTested, check_pass, tf_programs
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from sweeps.tf import SWEEP
from tf_support import STRUCTURE

LOWERED = [op for op in SWEEP.ops if LOWERING.candidates(op.name)]
READ_ONLY = """
!h = tensor<!tf_type.resource>
!v = tensor<!tf_type.resource<tensor<2xi64>>>
"tf_saved_model.session_initializer"() {initializers = [@init]} : () -> ()
func.func @init() {
  %k = "tf.Const"() {value = dense<[4, 5]> : tensor<2xi64>} : () -> tensor<2xi64>
  %t = "tf.HashTableV2"() {shared_name = "t", key_dtype = i64, value_dtype = i64} : () -> !h
  "tf.LookupTableImportV2"(%t, %k, %k) : (!h, tensor<2xi64>, tensor<2xi64>) -> ()
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !v
  "tf.AssignVariableOp"(%v, %k) : (!v, tensor<2xi64>) -> ()
  return
}
func.func @main(%x: tensor<i64>) -> (tensor<i64>, tensor<i64>, tensor<1xi32>, tensor<i1>) {
  %t = "tf.HashTableV2"() {shared_name = "t", key_dtype = i64, value_dtype = i64} : () -> !h
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !v
  %0 = "tf.LookupTableSizeV2"(%t) : (!h) -> tensor<i64>
  %1 = "tf.ResourceGather"(%v, %x) : (!v, tensor<i64>) -> tensor<i64>
  %2 = "tf.VariableShape"(%v) : (!v) -> tensor<1xi32>
  %3 = "tf.VarIsInitializedOp"(%v) : (!v) -> tensor<i1>
  return %0, %1, %2, %3 : tensor<i64>, tensor<i64>, tensor<1xi32>, tensor<i1>
}"""


def examples(op, count, dtypes=("f4", "i4", "?")):
    focus = Focus("tf", aim=Aim(op), moderate=True, dtypes=list(map(np.dtype, dtypes)), is_alone=True)
    random = Random(op.name)
    drawn = [draw_program(focus, lambda _, count: random.randrange(count)) for _ in range(count)]
    return [(each.module, each.trials()[0]) for each in drawn if each]


def test_every_op_is_swept_or_held_by_another_test():
    assert sorted([*(op.name for op in SWEEP.ops), *SWEEP.unswept]) == sorted(op.name for op in OPS.values())
    assert {name for name, reason in SWEEP.unswept.items() if "test_structure" in reason} == {
        f"tf.{name}" for name in (*STRUCTURE, "Yield")
    }


def test_an_op_on_numbers_leaves_only_guards_on_the_host():
    assert len(LOWERED) > 150
    for op in LOWERED:
        module, inputs = examples(op, 2)[0]
        left = {each.name for each in Runner().compile(module).lower(*inputs).walk()}
        assert {name for name in left if name.startswith("tf")} <= {"tf.Assert"}, op


@pytest.mark.tensorflow
def test_every_rule_fires_under_check_pass():
    programs = [(formats.parse(text), [np.int64(1)]) for text in (*STRUCTURE.values(), READ_ONLY)]
    programs += [(formats.parse(text), [np.ones((3, 2), "f4"), np.int32(2)]) for text in STACKED.values()]
    programs += examples(OPS["Transpose"], 1, [object]) + examples(OPS["Equal"], 4)
    programs += [program for op in LOWERED for program in examples(op, 1)]
    report = check_pass("tf-to-stablehlo", max_examples=40, seed=0, programs=tf_programs())
    for program in programs:
        with suppress(NothingTested):
            report.fired.update(
                check_pass("tf-to-stablehlo", None, 1, 0, programs=st.just(program), seconds=1).fired
            )
    assert [name for name, count in report.fired.items() if not count] == []
