"""A loop that counts loses its second counter, its needless checks and its repeated reads, and nothing else."""

import itertools

import pytest

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.interp import Runner

LOOP = """
!i = tensor<i32>
!f = tensor<f32>
!v = tensor<!tf_type.resource<!f>>
func.func @main(%x: tensor<4xf32>, %w: !f) -> (!i, !i, !f) {
  %first = "tf.Const"() {value = dense<FIRST> : !i} : () -> !i
  %other = "tf.Const"() {value = dense<OTHER> : !i} : () -> !i
  %last = "tf.Const"() {value = dense<LAST> : !i} : () -> !i
  %five = "tf.Const"() {value = dense<5> : !i} : () -> !i
  %one = "tf.Const"() {value = dense<1> : !i} : () -> !i
  %any = "tf.Const"() {value = dense<-1> : !i} : () -> !i
  %rows = "tf.TensorListFromTensor"(%x, %any) : (tensor<4xf32>, !i) -> tensor<!tf_type.variant>
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !v
  "tf.AssignVariableOp"(%v, %w) : (!v, !f) -> ()
  %r:4 = "tf.WhileRegion"(%first, %other, %last, %w) ({
  ^bb0(%i: !i, %j: !i, %n: !i, %sum: !f):
    %a = "tf.Less"(%i, %n) : (!i, !i) -> tensor<i1>
    %b = "tf.Less"(%j, %five) : (!i, !i) -> tensor<i1>
    %go = "tf.LogicalAnd"(%a, %b) : (tensor<i1>, tensor<i1>) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: !i, %j: !i, %n: !i, %sum: !f):
    %weight = "tf.ReadVariableOp"(%v) : (!v) -> !f
    %item = "tf.TensorListGetItem"(%rows, %j, %any) : (tensor<!tf_type.variant>, !i, !i) -> !f
    %term = "tf.Mul"(%item, %weight) : (!f, !f) -> !f
    %more = "tf.AddV2"(%sum, %term) : (!f, !f) -> !f
    // "tf.AssignVariableOp"(%v, %more) : (!v, !f) -> ()
    %k = "tf.AddV2"(%i, %one) : (!i, !i) -> !i
    %l = "tf.AddV2"(%j, %one) : (!i, !i) -> !i
    "tf.Yield"(%k, %l, %n, %more) : (!i, !i, !i, !f) -> ()
  }) : (!i, !i, !i, !f) -> (!i, !i, !i, !f)
  return %r#0, %r#1, %r#3 : !i, !i, !f
}"""
X = [1, 2, 3, 5]


def compiled(first, other, last, writes):
    text = LOOP.replace("FIRST", str(first)).replace("OTHER", str(other)).replace("LAST", str(last))
    return Runner().compile(formats.parse(text.replace("// ", "") if writes else text))


@pytest.mark.parametrize("writes", [False, True])
def test_each_result_and_each_error_stays(writes):
    for (first, other), last in itertools.product([(0, 0), (-1, -1), (0, 1), (2, 2)], (0, 4, 5, 9)):
        run, steps = compiled(first, other, last, writes), max(min(last - first, 5 - other), 0)
        if steps and (other < 0 or other + steps > len(X)):
            with pytest.raises(PasswrightError, match="not in"):
                run(X, 2)
            continue
        total = weight = 2
        for item in X[other : other + steps]:
            total += item * weight
            weight = total if writes else weight
        assert run(X, 2) == (first + steps, other + steps, total)


def test_what_is_left_in_the_loop():
    [loop] = (op for op in compiled(0, 0, 4, False).lower(X, 2).walk() if op.name == "stablehlo.while")
    names = [op.name.partition(".")[2] for op in loop.walk()]
    assert [names.count(name) for name in ("compare", "add", "ReadVariableOp")] == [1, 2, 0]
