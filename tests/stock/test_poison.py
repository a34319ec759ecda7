"""Where the original is poison anything may come out, and nowhere else."""

import numpy as np
import pytest
from hypothesis import strategies as st
from xdsl.dialects import arith

from passwright import formats
from passwright.passes import require, rule
from passwright.proptest import Counterexample, NothingTested, check_pass

NSW = arith.IntegerOverflowAttr([arith.IntegerOverflowFlag.NSW])


def greater(flags):
    @rule(lambda x: arith.CmpiOp(arith.AddiOp(x, 1, overflowFlags=flags), x, "sgt"))
    def successor_is_greater(x):
        require(x.kind == "i", "1 is -1 as an i1")
        return True

    return successor_is_greater


def test_a_rule_may_count_on_no_overflow_only_where_the_op_promises_it():
    assert check_pass(greater(NSW), max_examples=8, seed=0).tested
    with pytest.raises(Counterexample, match="is False before and True after"):
        check_pass(greater(None), seed=0)


def test_a_rule_may_not_add_poison():
    @rule(lambda x, y: arith.AddiOp(x, y))
    def promise(x, y):
        return arith.AddiOp(x, y, overflowFlags=NSW)

    with pytest.raises(Counterexample, match="is defined before, and poison after"):
        check_pass(promise, seed=0)


def test_poison_that_is_not_selected_does_no_harm():
    @rule(lambda x: arith.XOrIOp(x, 0))
    def through_poison(x):
        return arith.SelectOp(arith.CmpiOp(x, x, "eq"), x, arith.ShLIOp(x, -1))

    assert check_pass(through_poison, programs=only("arith.xori", 0), max_examples=1).tested


def test_a_rule_may_not_add_undefined_behaviour():
    @rule(lambda x: arith.XOrIOp(x, 0))
    def through_division(x):
        return arith.SelectOp(arith.CmpiOp(x, x, "eq"), x, arith.DivUIOp(x, arith.ShRUIOp(x, 32) | 1))

    with pytest.raises(Counterexample, match=r"now it fails.*divides by poison"):
        check_pass(through_division, programs=only("arith.xori", 0), max_examples=1)


def test_results_that_are_all_poison_test_nothing():
    with pytest.raises(NothingTested, match="all its results are poison"):
        check_pass(rule(arith.ShLIOp)(lambda x, y: x), programs=only("arith.shli", 32), max_examples=1)


def only(op, constant):
    text = f"""func.func @main(%x: i32) -> i32 {{
      %c = arith.constant {constant} : i32
      %y = {op} %x, %c : i32
      return %y : i32 }}"""
    return st.just((formats.parse(text), [np.int32(5)]))
