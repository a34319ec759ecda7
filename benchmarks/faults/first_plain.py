"""Written against xDSL alone, so the checker has no pattern to read: only the `ops` hint."""

import numpy as np
from xdsl.pattern_rewriter import RewritePattern

from passwright.dialects import attributes_of, onnx, region
from passwright.dialects import stablehlo as hlo

from .case import first
from .plain_patterns import maker
from .witness import in_hlo, in_onnx, ramp


def is_static(value):
    return all(size >= 0 for size in value.type.get_shape())


def is_ranked(value):
    return hasattr(value.type, "get_shape")


@first(
    "dynamic sizes equal",
    "onnx.Reshape",
    in_onnx(
        lambda x, shape: onnx.Reshape(x, shape, result=x.type), ramp(2, 3), [3, 2], dims={0: (None, None)}
    ),
)
def reshape_to_the_same_type(wrong):
    class Drop(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "onnx.Reshape" or not is_ranked(x := op.operands[0]):
                return
            if x.type == op.results[0].type and (wrong or is_static(x)):
                rewriter.replace(op, [], [x])

    return Drop()


@first(
    "dynamic sizes equal",
    "stablehlo.dynamic_update_slice",
    in_hlo(
        lambda x, y: hlo.dynamic_update_slice(x, y, np.int32(0)),
        ramp(3),
        -ramp(2),
        dims={0: (None,), 1: (None,)},
    ),
)
def update_of_everything(wrong):
    class Forward(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "stablehlo.dynamic_update_slice":
                return
            x, update = op.operands[:2]
            if x.type == update.type == op.results[0].type and (wrong or is_static(x)):
                rewriter.replace(op, [], [update])

    return Forward()


@first(
    "several values at once",
    "onnx.Split onnx.Concat",
    in_onnx(lambda x: onnx.Concat(*onnx.Split.many(x, [1, 2], result=2)[::-1], axis=0), ramp(3)),
)
def concat_of_a_whole_split(wrong):
    class Cancel(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "onnx.Concat" or not (split := maker(op.operands[0], "onnx.Split")):
                return
            if attributes_of(op)["axis"] != attributes_of(split)["axis"]:
                return
            if len(op.operands) != len(split.results) or split.operands[0].type != op.results[0].type:
                return
            gather = set if wrong else list
            if gather(op.operands) == gather(split.results):
                rewriter.replace(op, [], split.operands[:1])

    return Cancel()


def _swap_once(a, b):
    types = [(start := hlo.VOCABULARY.value(np.int32(0))).type, a.type, b.type]
    bodies = [region(types, lambda i, a, b: i < 1), region(types, lambda i, a, b: (i + 1, b, a))]
    return hlo.while_.many(start, a, b, regions=bodies)[1:]


@first("control flow", "stablehlo.while", in_hlo(_swap_once, ramp(2), -ramp(2)))
def loop_invariant_result(wrong):
    class Forward(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "stablehlo.while":
                return
            body = op.regions[1].block
            for start, argument, end, result in zip(
                op.operands, body.args, body.last_op.operands, op.results
            ):
                is_unchanged = end in body.args if wrong else end is argument
                if is_unchanged and result.uses and start.type == result.type:
                    rewriter.replace_all_uses_with(result, start)

    return Forward()
