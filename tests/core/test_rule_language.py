"""Each part of the pattern language fires, explains a miss, and is drawn by the search, which finds a planted fault."""

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.ir import Operation

from passwright import formats, passes
from passwright.dialects import build_module, constant, onnx, tensor
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.structure import walk
from passwright.dialects.onnx import microsoft
from passwright.interp import Runner
from passwright.passes import either, elementwise, optional, require, rule
from passwright.proptest import Counterexample, check_pass, prove
from passwright.proptest.judge.observer import Observer

MATRIX = tensor((2, 2), np.float32)


def flatten_joins(wrong):
    @rule(
        lambda *inner, before, after, d: hlo.concatenate(
            *before, hlo.concatenate(*inner, dimension=d), *after, dimension=d
        )
    )
    def flatten(*inner, before, after, d):
        return hlo.concatenate(*before, *(inner[::-1] if wrong else inner), *after, dimension=d)

    return flatten


def slice_of_first_part(wrong):
    @rule(
        lambda first, *others, d, **bounds: hlo.slice(hlo.concatenate(first, *others, dimension=d), **bounds)
    )
    def take(first, others, d, **bounds):
        part = others[0] if wrong and others else first
        require(bounds["limit_indices"][d] <= min(first.shape[d], part.shape[d]), "it reaches further")
        return hlo.slice(part, **bounds)

    return take


def join_of_split(wrong):
    @rule(
        lambda x, a, b, sizes=None: onnx.Concat(*onnx.Split.many(x, sizes, axis=a, num_outputs=...), axis=b)
    )
    def whole(x, a, b):
        require(a % x.rank == b % x.rank, "the axes differ")
        return onnx.Add(x, x) if wrong and x.kind == "f" else x

    return whole


def sibling_products(wrong):
    @rule(lambda x, a, b: (onnx.MatMul(x, a), onnx.MatMul(x, b)))
    def merge(x, a, b):
        require(a.rank == b.rank == 2, "the weights are not matrices")
        both = x @ onnx.Concat(*((b, a) if wrong else (a, b)), axis=1)
        return onnx.Split.many(both, [a.shape[1], b.shape[1]], axis=-1)

    return merge


def sum_and_its_norm(wrong):
    @rule(lambda x, skip, scale, e: (onnx.LayerNormalization(total := x + skip, scale, epsilon=e), total))
    def fuse(x, skip, scale, e):
        require(x.dtype == np.float32 and x.rank in (2, 3) and x.shape == skip.shape, "no kernel")
        require(scale.shape == x.shape[-1:] and x.type.size, "no kernel")
        results = microsoft.SkipLayerNormalization.many(x, skip, scale, epsilon=e, result=4)
        return results[0], x if wrong else results[3]

    return fuse


def transpose_through(wrong):
    @rule(lambda x, p, f=elementwise(hlo): f(hlo.transpose(x, permutation=p)))  # noqa: B008
    def sink(x, p, f):
        return hlo.transpose(f(x), permutation=np.argsort(p).tolist() if wrong else p)

    return sink


def scaled_twice(wrong):
    @rule(lambda x, c: onnx.Relu(optional(onnx.Mul, either(onnx.Abs(x), onnx.Exp(x)), c)))
    def drop(x, op: Operation, c: np.ndarray | None = None):
        require(x.kind == "f" and (wrong or c is None or (c > 0).all()), "it may be negative")
        return op.operands[0]

    return drop


def sum_of_negation(wrong):
    @rule(lambda x, d, r=hlo.reduce: r(-x, 0, dimensions=d, regions=[hlo.maximum if wrong else hlo.add]))
    def hoist(x, r):
        require(x.kind == "i", "a float's zero has a sign")
        return -r(x, 0)

    return hoist


def reduce_of_transpose(wrong):
    @rule(
        lambda x, p, start, d, body: hlo.reduce(
            hlo.transpose(x, permutation=p), start, dimensions=d, regions=[body]
        )
    )
    def skip(x, p, start, d, body):
        require(len(d) >= x.rank - 1 and x.kind in "iu", "the order matters")
        return hlo.reduce(
            x, start, dimensions=sorted(p[axis] for axis in d), regions=[hlo.add if wrong else body]
        )

    return skip


def negated_weights(wrong):
    @rule(lambda x, w, **attributes: -onnx.Conv(x, w, **attributes))
    def fold(x, w: np.ndarray, **attributes):
        return onnx.Conv(x, np.flip(-w, -1) if wrong else -w, **attributes) + 0.0

    return fold


def operators_alone(wrong):
    @rule(lambda x, y: (x - y) + y)
    def cancel(x, y):
        require((wrong or x.kind in "iu") and x.type == y.type and x.type.is_static, "floats round")
        return y if wrong else x

    return cancel


EXAMPLES = [
    flatten_joins, slice_of_first_part, join_of_split, sibling_products, sum_and_its_norm, transpose_through,
    scaled_twice, sum_of_negation, reduce_of_transpose, negated_weights, operators_alone,
]  # fmt: skip


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_search_draws_it_and_finds_a_planted_fault(example):
    contract = "fast-math" if example is negated_weights else "rounding"
    assert check_pass(example(False), max_examples=8, seed=0, contract=contract).tested >= 8
    with pytest.raises(Counterexample):
        check_pass(example(True), max_examples=200, seed=0, contract=contract)


def rewritten(rules, build, vocabulary=onnx.VOCABULARY, count=1):
    """The names of the ops that are left, and why the rule last missed. The results must stay."""
    module, inputs = (
        build_module([MATRIX] * count, build, vocabulary),
        np.random.default_rng(0).random((count, 2, 2), "f"),
    )
    before = Runner().compile(module.clone())(*inputs)
    with (observer := Observer()).active():
        passes.run_pipeline(module, rules)
    np.testing.assert_allclose(Runner().compile(module)(*inputs), before, rtol=1e-5)
    names = [
        op.name.partition(".")[2] for op in walk(module) if op.operands and not op.name.endswith("return")
    ]
    return " ".join(names), observer.misses[rules.name].reason if observer.misses else ""


def test_what_a_later_root_needs_moves_up():
    def build(x, a):
        return onnx.Relu(x @ a), x @ onnx.Tanh(onnx.Exp(a))

    assert rewritten(sibling_products(False), build, count=2)[0] == "Exp Tanh Concat MatMul Split Relu"


def test_roots_that_depend_on_each_other_are_left():
    left, reason = rewritten(sibling_products(False), lambda x, a: x @ onnx.Relu(x @ a), count=2)
    assert left == "MatMul Relu MatMul" and "comes from the root" in reason


def test_a_root_with_no_sibling_says_so():
    assert "no further onnx.MatMul" in rewritten(sibling_products(False), lambda x: x @ onnx.Relu(x))[1]


def test_an_inner_root_may_have_users_before_the_last():
    def build(x, y):
        early = onnx.Relu(total := x + y)
        return early, onnx.LayerNormalization(total, constant([1, 2], "f"))

    assert rewritten(sum_and_its_norm(False), build, count=2)[0] == "SkipLayerNormalization Relu"


def test_a_split_that_is_joined_in_another_order_is_left():
    left, reason = rewritten(
        join_of_split(False), lambda x: onnx.Concat(*onnx.Split.many(x, [1, 1])[::-1], axis=0)
    )
    assert left == "Split Concat" and "not all results of one onnx.Split, in order" in reason


def test_a_class_rebuilds_a_conversion_and_names_a_stranger():
    def build(x):
        turned = hlo.transpose(hlo.concatenate(x, x, dimension=0), permutation=[1, 0])
        return hlo.convert(turned, result=turned.type.with_element(np.float64))

    assert rewritten(transpose_through(False), build, hlo.VOCABULARY)[0] == "concatenate convert transpose"
    inner = rule(lambda x, f=(onnx.Relu, onnx.Abs): onnx.Neg(f(x)))(lambda x: x)
    assert "onnx.Exp, which `f` does not stand for" in rewritten(inner, lambda x: -onnx.Exp(x))[1]


def test_a_class_that_is_used_twice_is_one_op_with_the_same_attributes():
    twice = rule(lambda x, f=(onnx.Relu, onnx.ThresholdedRelu): f(f(x)))(lambda x, f: f(x))
    for first, left in ((0.5, "ThresholdedRelu"), (0.9, "ThresholdedRelu ThresholdedRelu")):
        assert (
            rewritten(
                twice, lambda x, a=first: onnx.ThresholdedRelu(onnx.ThresholdedRelu(x, alpha=a), alpha=0.5)
            )[0]
            == left
        )


def test_a_body_matches_only_what_it_computes():
    unnamed = rule(lambda x, d: hlo.reduce(x, 0, dimensions=d, regions=[lambda a, b: a + b]))(
        lambda x: require(False, "found")
    )

    def reason(body):
        return rewritten(unnamed, lambda x: hlo.reduce(x, 0, dimensions=[0], regions=[body]), hlo.VOCABULARY)[
            1
        ]

    assert reason(hlo.add) == reason(lambda a, b: b + a) == "found"
    assert "stablehlo.maximum, not stablehlo.add" in reason(hlo.maximum) and "not the same" in reason(
        lambda a, b: a + a
    )


def test_a_value_of_a_body_is_not_handed_out():
    leaking = rule(lambda x, y: hlo.reduce(x, 0, dimensions=[0], regions=[lambda a, b: a + y]))(
        lambda x, y: y
    )
    found = rewritten(leaking, lambda x: hlo.reduce(x, 0, dimensions=[0], regions=[hlo.add]), hlo.VOCABULARY)
    assert "`y` is a value of the body" in found[1]


def test_operators_alone_match_in_each_dialect_that_can_write_the_replacement():
    assert {"stablehlo.add", "onnx.Add", "tf.AddV2", arith.AddiOp.name} <= operators_alone(False).roots
    doubling = rule(lambda x: x + x)(lambda x: hlo.multiply(x, 2))
    assert rewritten(doubling, lambda x: x + x, hlo.VOCABULARY)[0] == "multiply"
    assert rewritten(doubling, lambda x: x + x) == ("Add", "stablehlo.multiply is of another dialect")


def test_a_comparison_does_not_match_a_total_order():
    flipped = rule(lambda x, y: hlo.not_(x < y))(lambda x, y: ~(y > x) | False)
    text = """func.func @main(%x: tensor<f32>) -> tensor<i1> {{
      %a = stablehlo.compare LT, %x, %x, {} : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %b = stablehlo.not %a : tensor<i1>
      return %b : tensor<i1>
    }}"""
    for order, is_changed in (("FLOAT", True), ("TOTALORDER", False)):
        passes.run_pipeline(module := formats.parse(text.format(order)), flipped)
        assert ("GT" in formats.to_text(module)) == is_changed


def test_a_proof_covers_every_alternative():
    def absolute(other):
        return rule(lambda x: hlo.abs(either(hlo.negate(x), other(x))))(
            lambda x: require(x.kind == "i", "") or hlo.abs(x)
        )

    assert prove(absolute(hlo.abs), seconds=20, max_examples=4, seed=0).status == "proved"
    with pytest.raises(Counterexample):
        prove(absolute(hlo.not_), seconds=20, max_examples=4, seed=0)
