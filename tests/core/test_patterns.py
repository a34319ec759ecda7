"""What a pattern says is matched, or refused when the rule is made."""

import importlib
import pkgutil

import numpy as np
import pytest

from passwright import passes
from passwright.dialects import InvalidInput, build_module, onnx, tensor, tf
from passwright.dialects import stablehlo as hlo
from passwright.passes import Rule, either, optional, require, rule

MATRIX, HALVES = tensor((2, 2), np.float32), tensor((2, 2), np.float16)


def captures(pattern, build, vocabulary):
    seen = []

    def note(x, t=None):
        seen.append(t)
        require(False, "only looking")

    passes.run_pipeline(build_module([MATRIX], build, vocabulary), rule(pattern)(note))
    return seen


@pytest.mark.parametrize(
    ("op", "name", "spellings", "other"),
    [
        (onnx.Cast, "to", [10, np.float16, np.dtype("f2")], 11),
        (onnx.EyeLike, "dtype", [6, np.int32], np.int64),
        (onnx.Transpose, "perm", [[1, 0], (1, 0), range(1, -1, -1), np.array([1, 0])], [0, 1]),
        (onnx.LeakyRelu, "alpha", [2, 2.0, np.float32(2)], 2.5),
        (onnx.Gelu, "approximate", ["tanh", b"tanh"], None),
        (hlo.transpose, "permutation", [[1, 0], range(1, -1, -1), np.array([1, 0])], range(2)),
    ],
    ids=str,
)
def test_any_spelling_that_builds_an_attribute_matches_it(op, name, spellings, other):
    def matches(wanted, built):
        return captures(lambda x: op(x, **{name: wanted}), lambda x: op(x, **{name: built}), op.vocabulary)

    assert all(matches(wanted, built) for wanted in spellings for built in spellings)
    assert not matches(other, spellings[0])


def test_a_result_type_is_matched_or_captured():
    def seen(pattern):
        return captures(pattern, lambda x: hlo.convert(x, result=HALVES), hlo.VOCABULARY)

    assert seen(lambda x: hlo.convert(x, result=HALVES)) and not seen(lambda x: hlo.convert(x, result=MATRIX))
    assert seen(lambda x, t: hlo.convert(x, result=t)) == [HALVES]
    assert not seen(lambda x: hlo.convert(x, result=2))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (lambda x: hlo.transpose(x, perm=[0]), "no attribute `perm`, only: permutation"),
        (lambda x, p: onnx.Transpose(x, permutation=p), "no attribute `permutation`, only: perm"),
        (lambda x: tf.MatMul(x, x, transposea=True), "no attribute `transposea`"),
        (lambda x: hlo.reduce(x, 0, dimensions=[0], regions=["add"]), "a capture, an op, or a function"),
        (lambda x, y: onnx.Relu(x, y), "takes 1 operands, and the pattern gives it 2"),
        (lambda x: hlo.add(x), r"takes 2 operands.*`\*others`"),
        (lambda x, y: (onnx.Relu(x), onnx.Tanh(y)), "shares no value"),
        (lambda x: (y := onnx.Relu(x), y), "one root twice"),
        (lambda x: optional(onnx.Relu, x), "last op cannot be optional"),
        (lambda x, f: f(x), r"as in `f=elementwise\(dialect\)`"),
        (lambda x: onnx.Relu(x) if x.rank == 2 else x, "in the rule's function, with `require`"),
        (lambda x: onnx.Relu(x) or onnx.Tanh(x), "use `either`"),
        (lambda x, y: onnx.Not(x == y), "describe no op"),
        (lambda x: onnx.Transpose(x, perm=x), "both an operand and an attribute"),
        (lambda x: onnx.Add(x, onnx.Split.many(x)), r"write `\*op.many"),
        (lambda x: hlo.abs(x @ x), "depends on the ranks: name the op"),
        (lambda x: onnx.Relu(x[0]), "take it apart in the rule's function"),
        (lambda x: (lambda a, b: onnx.Add(a, b))(*onnx.Split.many(x)), "may only apply ops"),
        (lambda y: onnx.Relu(y), "takes `x`, which its pattern does not capture. It captures: y"),
        (lambda x, y: onnx.Add(y, either(x, 1.0)), "only some alternatives capture: give it a default"),
        (lambda x, a: hlo.transpose(x, permutation=[a, 0]), "captured whole"),
        (lambda x, n: onnx.Reshape(x, [n, -1]), "captured whole"),
        (lambda x: hlo.compare(x, x, comparison_direction="lt"), "comparison_direction = 'lt'"),
        (lambda x: onnx.Softmax(x, axis="last"), "axis = 'last'"),
    ],
)
def test_a_pattern_that_could_not_be_honoured_is_refused(pattern, message):
    with pytest.raises(InvalidInput, match=message):
        rule(pattern)(lambda x: x)


@pytest.mark.parametrize("function", [lambda x, *, axes: x, lambda x, *, axiss=-1: x])
def test_a_misspelt_parameter_is_refused(function):
    with pytest.raises(InvalidInput, match="only: axis"):
        rule(onnx.Softmax)(function)


def test_shipped_rules_name_real_attributes():
    modules = (
        importlib.import_module(m.name) for m in pkgutil.walk_packages(passes.__path__, "passwright.passes.")
    )
    rules = {each for module in modules for each in vars(module).values() if isinstance(each, Rule)}
    for each in rules:
        each.check_parameters()
    assert len(rules) > 300
