"""Calls and control flow: lowered, on the host, and on TensorFlow."""

import numpy as np
import pytest
from xdsl.interpreter import Interpreter

from passwright import formats, passes
from passwright.interp import Kernels, Runner
from passwright.passes.engine.session import Session
from passwright.passes.tf.lowering import LOWERING
from tf_support import I64, STRUCTURE, TO_EXECUTOR, function, one_op

INPUTS = [np.int64(x) for x in (-4, 0, 1, 12)]
RESULTS = {
    "Const": [7] * 4,
    "Call": [-1, 3, 4, 15],
    "If": [-1, 3, 4, -12],
    "Case": [4, 3, -1, -12],
    "While": [11, 12, 10, 12],
}


def wanted(op):
    return next((results for kind, results in RESULTS.items() if kind in op), INPUTS)


@pytest.mark.parametrize("pipeline", ["", TO_EXECUTOR, "tf-to-stablehlo"])
@pytest.mark.parametrize("op", STRUCTURE)
def test_results(op, pipeline):
    passes.run_pipeline(module := formats.parse(STRUCTURE[op]), pipeline)
    text = formats.to_text(module)
    assert ('"tf.' in text) == (pipeline != "tf-to-stablehlo")
    for planned in (True, False):
        run = Runner(planned=planned).compile(formats.parse(text))
        assert [run(x)[0] for x in INPUTS] == wanted(op)


def test_executor_form_on_a_stock_interpreter():
    copy = f'%r = "tf.Identity"(%x) : ({I64}) -> {I64}'
    passes.run_pipeline(module := formats.parse(function("f", copy)), TO_EXECUTOR)
    assert "tf_executor.island" in formats.to_text(module)
    (interpreter := Interpreter(module)).register_implementations(Kernels(module))
    assert interpreter.call_op("f", (np.int64(7),)) == (7,)


def without_a_lowering(op):
    return Session(withheld=frozenset(rule.function for rule in LOWERING.candidates(f"tf.{op}"))).active()


@pytest.mark.parametrize("op", STRUCTURE)
def test_results_on_the_host(op):
    """Where an op stays if it works on strings or resources, or its shapes change."""
    for planned in (True, False):
        with without_a_lowering(op):
            run = Runner(planned=planned).compile(formats.parse(STRUCTURE[op]))
            assert [run(x)[0] for x in INPUTS] == wanted(op)


@pytest.mark.parametrize(
    "op", ["Cast", "EnsureShape", "Identity", "IdentityN", "PreventGradient", "Snapshot", "StopGradient"]
)
def test_a_copy_on_the_host(op):
    x, attributes = np.float32([2, -3]), {"EnsureShape": {"shape": [2]}}.get(op, {})
    with without_a_lowering(op):
        assert Runner().compile(one_op(op, [x], attributes, [x.dtype]))(x)[0].tolist() == [2, -3]


@pytest.mark.parametrize(("x", "want"), [(b"", False), (b"a", True), ([b""], True), ([], False)])
def test_the_truth_of_strings(x, want):
    x = np.array(x, object)
    assert Runner().compile(one_op("ToBool", [x], {}, [np.dtype(bool)]))(x)[0] == want


@pytest.mark.tensorflow
@pytest.mark.parametrize("op", STRUCTURE)
def test_tensorflows_own_op_gives_those_results(op):
    import tensorflow as tf

    up, down, small = (
        tf.function(f, autograph=False).get_concrete_function(INPUTS[0])
        for f in (lambda x: x + 3, tf.negative, lambda x: x < 10)
    )
    name = op.removesuffix("Region").replace("Legacy", "Partitioned")
    raw, out = getattr(tf.raw_ops, name), {"Tout": [tf.int64]}

    def run(x):
        if "Call" in op:
            return raw(args=[x], f=up, **out)[0]
        if "If" in op:
            return raw(cond=x < 10, input=[x], then_branch=up, else_branch=down, **out)[0]
        if "Case" in op:
            return raw(branch_index=tf.cast(x, tf.int32), input=[x], branches=[up, down], **out)[0]
        if "While" in op:
            return raw(input=[x], cond=small, body=up)[0]
        if op == "Const":
            return tf.constant(7, tf.int64)
        with tf.control_dependencies([raw(condition=True, data=[x]) if op == "Assert" else raw()]):
            return tf.identity(x)

    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        for each in (up, down, small):
            each.add_to_graph(graph)
        assert session.run([run(tf.constant(x)) for x in INPUTS]) == wanted(op)


@pytest.mark.parametrize(
    ("op", "want"),
    [
        ("Add", [b"ab", b"bb"]),
        ("AddV2", [b"ab", b"bb"]),
        ("Equal", [False, True]),
        ("NotEqual", [True, False]),
    ],
)
def test_pairs_of_strings(op, want):
    a, b = np.array([b"a", b"b"], object), np.array([b"b"], object)
    dtype = a.dtype if "Add" in op else np.dtype(bool)
    assert Runner().compile(one_op(op, [a, b], {}, [dtype]))(a, b)[0].tolist() == want
