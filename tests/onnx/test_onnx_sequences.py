"""Sequences lower where their lengths and positions are constants, and run on the host elsewhere."""

import numpy as np
import pytest
from onnx_support import assert_same, floats, model, onnxruntime, run

from passwright import formats, passes
from passwright.dialects import PasswrightError
from passwright.formats.onnx import from_proto
from passwright.interp import Runner
from support import filecheck

X = floats((5, 3))[0]
NUMBERS = {"zero": 0, "one": 1, "two": 2, "three": 3, "last": -1, "back": -3, "many": 65}
CONSTANTS = (
    ", ".join(f"int64 {name} = {{{n}}}" for name, n in NUMBERS.items()) + ", int64[3] sizes = {1, 0, 4}"
)
PARTS, JOIN = "s = SplitToSequence(x, two) ", " y = ConcatFromSequence <axis = 0> (t)"


def program(nodes, result="float[]"):
    return model(f"g (float[5,3] x, int64 i) => ({result} y) <{CONSTANTS}> {{ {nodes} }}")


def loop(trips, body, start="s", again="Identity(go)", carried="seq(float)"):
    return f"""t = Loop({trips}, "", {start}) <body = b (int64 k, bool go, {carried} a) => (bool again, {carried} z) {{
        again = {again}  {body} }}>"""


def branch(then, otherwise):
    return f"""c = Greater(i, zero)  t = If(c) <then_branch = p () => (seq(float) a) {{ {then} }},
        else_branch = q () => (seq(float) b) {{ {otherwise} }}>"""


APPEND = "f = Cast <to = 1> (k)  m = Mul(x, f)  z = SequenceInsert(a, m)"
LOWERED = {
    "a short last part": PARTS + "y = SequenceAt(s, last)",
    "an empty part": "s = SplitToSequence(x, sizes)  y = SequenceAt(s, one)",
    "unbind": "t = SplitToSequence <axis = -1, keepdims = 0> (x)  y = ConcatFromSequence <axis = -2, new_axis = 1> (t)",
    "edits": PARTS + "a = SequenceInsert(s, x, back)  b = SequenceErase(a, two)  c = SequenceErase(b)"
    " d = SequenceInsert(c, x, last)  e = Identity(d)  t = SequenceInsert(e, x, three)" + JOIN,
    "length": PARTS + "n = SequenceLength(s)  p = Sub(n, two)  y = SequenceAt(s, p)",
    "empty": "s = SequenceEmpty()  n = SequenceLength(s)  y = Cast <to = 1> (n)",
    "map": PARTS + "r = ReduceMax(x)  u, t = SequenceMap(s, r, s) <body = b (float[?,3] a, float[1,1] b, float[?,3] c)"
    " => (float[?,3] d, float[?,3] e) { d = Sub(a, b)  e = Mul(d, c) }>" + JOIN,
    "append": "s = SequenceEmpty() " + loop("three", APPEND) + JOIN,
    "no trips": PARTS + loop("zero", APPEND) + JOIN,
    "stops early": PARTS + loop("three", APPEND, again="Less(k, one)") + JOIN,
    "reads by trip": PARTS + loop("three", "p = SequenceAt(s, k)  r = ReduceMax(p)  z = Add(a, r)", "x", carried="float[5,3]")
    + " y = Identity(t)",
    "erases by trip": "s = SequenceConstruct(x, x) " + loop("two", "e = SequenceErase(s, k)  p = SequenceAt(e, zero)  z = Add(a, p)", "x", carried="float[5,3]")
    + " y = Identity(t)",
    "maps two ranks": "r = Cast <to = 1> (sizes)  s = SequenceConstruct(x, r)  t = SequenceMap(s) <body = b (float[] a) => (float[] d) { d = Neg(a) }>"
    " y = SequenceAt(t, one)",
    "branches alike": PARTS + branch("a = SequenceErase(s, zero)", "b = SequenceErase(s, one)") + JOIN,
}  # fmt: skip
ON_THE_HOST = {
    "SequenceAt.*position.*run time": PARTS + "y = SequenceAt(s, i)",
    "ConcatFromSequence.*position.*run time.*SequenceErase": PARTS + "t = SequenceErase(s, i)" + JOIN,
    "Loop.*more than 64 trips": PARTS + loop("many", APPEND) + JOIN,
    "Loop.*not a constant": PARTS + loop("i", APPEND) + JOIN,
    "If.*not a constant": PARTS + branch("a = SequenceErase(s)", "b = Identity(s)") + JOIN,
}


def lowered(proto):
    passes.run_pipeline(module := from_proto(proto), "onnx-to-stablehlo")
    return module


@pytest.mark.parametrize("name", LOWERED)
def test_a_lowered_sequence_gives_onnxruntimes_results(name):
    module = lowered(proto := program(LOWERED[name]))
    assert not [op.name for op in module.walk() if op.name.startswith("onnx")]
    for i in map(np.array, (0, 1)):
        assert_same(Runner().compile(module)(X, i), onnxruntime(proto, X, i))


@pytest.mark.parametrize("reason", ON_THE_HOST)
def test_the_rest_runs_on_the_host_and_the_pass_names_it(reason):
    proto = program(ON_THE_HOST[reason])
    for i in map(np.array, (0, 2)):
        assert_same(run(proto, X, i), onnxruntime(proto, X, i))
    with pytest.raises(PasswrightError, match=reason):
        lowered(proto)


@pytest.mark.parametrize("nodes", ["t = SequenceErase(s, one)", loop("two", APPEND)], ids=["erase", "loop"])
def test_a_sequence_that_is_a_result_stays_one(nodes):
    proto = program(f"{PARTS} {nodes} y = Identity(t)", "seq(float)")
    assert_same(run(proto, X, np.array(0)), onnxruntime(proto, X, np.array(0)))
    with pytest.raises(PasswrightError, match=r"Not lowered: .*SplitToSequence"):
        lowered(proto)


def test_a_sequence_that_is_an_input_is_refused():
    proto = model("g (seq(float[5,3]) s) => (float[5,3] y) <int64 one = {1}> { y = SequenceAt(s, one) }")
    assert_same(run(proto, [X, -X]), [-X])
    with pytest.raises(PasswrightError, match=r"SequenceAt.*its sequence is known only at run time"):
        lowered(proto)


@pytest.mark.parametrize(
    "nodes",
    [
        "y = SequenceAt(s, three)",
        "t = SequenceErase(s, three)" + JOIN,
        "t = SequenceInsert(s, x, many)" + JOIN,
        "t = SequenceErase(s)  y = SequenceAt(t, back)",
    ],
)
def test_a_position_out_of_range_is_an_error(nodes):
    for attempt in (lowered, lambda proto: run(proto, X, np.array(0))):
        with pytest.raises(PasswrightError, match=r"position -?\d+ is out of range"):
            attempt(program(PARTS + nodes))


def test_chunk_and_cat_are_slices_and_a_concatenation():
    nodes = "a = SequenceAt(s, last)  b = SequenceAt(s, zero)  t = SequenceConstruct(a, b)"
    checks = """
    // CHECK: func.func @main
    // CHECK-NEXT: stablehlo.slice {{.*}} [4:5, 0:3]
    // CHECK-NEXT: stablehlo.slice {{.*}} [0:2, 0:3]
    // CHECK-NEXT: stablehlo.concatenate {{.*}} -> tensor<3x3xf32>
    // CHECK-NEXT: return
    """
    filecheck(checks, formats.to_text(lowered(program(PARTS + nodes + JOIN))))
