"""Written against xDSL alone, so the checker has no pattern to read: only the `ops` hint."""

from xdsl.pattern_rewriter import RewritePattern

from passwright.dialects import attributes_of, onnx, region
from passwright.dialects import stablehlo as hlo

from .case import second
from .first_plain import is_ranked, is_static
from .plain_patterns import maker
from .witness import in_hlo, in_onnx, ramp


@second(
    "dynamic sizes equal",
    "onnx.Tile",
    in_onnx(lambda x: onnx.Tile(x, [2, 1]), ramp(1, 2), dims={0: (None, 2)}),
)
def tile_to_the_same_type(wrong):
    class Drop(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "onnx.Tile" or not is_ranked(x := op.operands[0]):
                return
            if x.type == op.results[0].type and (wrong or is_static(x)):
                rewriter.replace(op, [], [x])

    return Drop()


def _sorted(x):
    return hlo.sort(x, dimension=0, regions=[region([x.type.with_shape([])] * 2, lambda a, b: a < b)])


@second("dynamic size as 0 or not 1", "stablehlo.sort", in_hlo(_sorted, -ramp(3), dims={0: (None,)}))
def nothing_to_sort(wrong):
    class Drop(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "stablehlo.sort" or op.operand_types != op.result_types:
                return
            size = op.operands[0].type.get_shape()[attributes_of(op)["dimension"]]
            if size <= 1 and (wrong or size >= 0):
                rewriter.replace(op, [], op.operands)

    return Drop()


def _mixed_pair(a, b):
    pairs = hlo.tuple_(a, a), hlo.tuple_(b, b)
    mixed = hlo.tuple_(*(hlo.get_tuple_element(pair, index=index) for index, pair in enumerate(pairs)))
    return hlo.get_tuple_element(mixed, index=1)


@second(
    "several values at once",
    "stablehlo.tuple stablehlo.get_tuple_element",
    in_hlo(_mixed_pair, ramp(2), -ramp(2)),
)
def tuple_packed_again(wrong):
    class Cancel(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if op.name != "stablehlo.tuple" or not op.operands:
                return
            picks = [maker(x, "stablehlo.get_tuple_element") for x in op.operands]
            if not all(pick and attributes_of(pick)["index"] == at for at, pick in enumerate(picks)):
                return
            whole = picks[0].operands[0]
            if whole.type == op.results[0].type and (wrong or all(p.operands[0] is whole for p in picks)):
                rewriter.replace(op, [], [whole])

    return Cancel()
