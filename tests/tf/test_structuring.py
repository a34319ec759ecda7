"""V1 control flow becomes regions, or is refused by name. `test_v1_graphs.py` holds the results to TensorFlow's."""

import pytest

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.interp import Runner
from support import check_pipeline

GRAPH = """
!f = tensor<f32>
func.func @main(%x: !f, %p: tensor<i1>, %q: tensor<i1>) -> !f {
  %r = tf_executor.graph {
    %s:3 = tf_executor.Switch %x, %p : !f
    %t:3 = tf_executor.Switch %x, %q : !f
    %a:2 = tf_executor.island wraps "tf.Sqrt"(%s#1) : (!f) -> !f
    %m:3 = tf_executor.Merge %a#0, %s#0 : !f
    %n:3 = tf_executor.NextIteration.Source : !f
    %e:2 = tf_executor.Enter %m#0 frame "loop" : !f
    %k:2 = tf_executor.Enter %x frame "loop" parallel_iterations 2 constant : !f
    %v:3 = tf_executor.Merge %e#0, %n#0 : !f
    %c:2 = tf_executor.island(%v#2) wraps "tf.Const"() {value = dense<10.0> : !f} : () -> !f
    %l:2 = tf_executor.island wraps "tf.Less"(%v#0, %c#0) : (!f, !f) -> tensor<i1>
    %g:2 = tf_executor.LoopCond %l#0 : tensor<i1>
    %w:3 = tf_executor.Switch %v#0, %g#0 : !f
    %b:2 = tf_executor.island wraps "tf.Mul"(%w#1, %k#0) : (!f, !f) -> !f
    tf_executor.NextIteration.Sink[%n#1] %b#0 : !f
    %y:2 = tf_executor.Exit %w#0 : !f
    tf_executor.fetch %y#0 : !f
  }
  return %r : !f
}"""


def test_the_structured_form():
    checks = """
    // CHECK: %[[CHOSEN:.*]] = "tf.IfRegion"(%p)
    // CHECK-NEXT: "tf.Sqrt"(%x)
    // CHECK: "tf.Yield"(%x)
    // CHECK: "tf.WhileRegion"(%[[CHOSEN]])
    // CHECK: "tf.Less"
    // CHECK: "tf.Mul"(%{{.*}}, %x)
    // CHECK-NOT: tf_executor
    """
    check_pipeline("tf-executor-to-functional-conversion", checks + GRAPH)
    run = Runner().compile(formats.parse(formats.to_text(formats.parse(GRAPH))))
    assert [run(x, p, True)[0] for x, p in ((4, True), (4, False), (20, False))] == [32, 16, 20]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Merge %a#0, %s#0", "Merge %a#0, %t#0", "branches of one predicate"),
        ("Merge %a#0, %s#0", "Merge %a#0, %x", "branches of one predicate"),
        ("fetch %y#0", "fetch %a#0", "exists only in a branch"),
        ("fetch %y#0", "fetch %b#0", "from inside a loop"),
        ("(%w#1, %k#0)", "(%w#1, %x)", "different loops"),
        ("(%w#1, %k#0)", "(%w#1, %e#0)", "not there in each iteration"),
        ("(%w#1, %k#0)", "(%w#1, %n#0)", "only a Merge"),
        ("Exit %w#0", "Exit %v#0", "must follow the loop's Switch"),
        (
            "%m:3 =",
            '%z = tf_executor.island wraps "tf.Assert"(%q, %t#1) : (tensor<i1>, !f) -> ()\n %m:3 =',
            "no one branch",
        ),
        ("tf_executor.NextIteration.Sink", "//", "must go to one sink"),
    ],
)
def test_other_graphs_are_refused(old, new, message):
    with pytest.raises(PasswrightError, match=message):
        Runner().compile(formats.parse(GRAPH.replace(old, new)))
