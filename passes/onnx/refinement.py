"""Brings an op's result types up to date with its operands'."""

from collections.abc import Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects import onnx
from ...dialects.core.builder import Builder
from ...dialects.core.errors import Declined, InvalidIR, PasswrightError
from ...dialects.core.types import Type, view
from ...dialects.core.xdsl_private import set_type
from ...dialects.onnx.definitions import OnnxOp, may_not_fit
from ...dialects.onnx.types import UNKNOWN, is_absent, narrowest
from ..engine.driver import RuleSet
from ..engine.rules import Rule


def narrow(op: Operation, types: Sequence[Type]) -> None:
    """Add what `types` say to the results' types. A call's operands and results keep their callee's."""
    for result, type in zip(op.results, types):
        old = view(result.type)
        if is_absent(old) or (new := narrowest(old, type)) == old:
            continue
        users = [use.operation for use in result.uses if use.operation.dialect_name() == "func"]
        if all(map(_ends_public_function, users)):
            set_type(result, new.attribute)
            for end in users:
                function = end.parent_op()
                assert isinstance(function, func.FuncOp)
                signature = FunctionType.from_lists(function.function_type.inputs.data, end.operand_types)
                function.properties["function_type"] = signature


def _ends_public_function(op: Operation) -> bool:
    function = op.parent_op()
    return (
        isinstance(op, func.ReturnOp)
        and isinstance(function, func.FuncOp)
        and function.sym_visibility is None
    )


def refine(op: Operation) -> None:
    if isinstance(definition := getattr(op, "definition", None), OnnxOp):
        try:
            narrow(op, definition.refine(op))
        except InvalidIR as error:
            if not may_not_fit(op):
                raise error.at(op) from None


class Refine(RewritePattern):
    """Put first in a set of rules, so that they see the types that earlier rewrites have revealed."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        refine(op)


def try_rules(rules: RuleSet, op: Operation) -> list[Type]:
    """The types of what would replace `op`, which stays as it is. Declines as the last rule does."""
    refusal: PasswrightError = Declined("no rule takes it", op)
    for rule in rules.candidates(op.name):
        builder = Builder(Block(), onnx.VOCABULARY, op.location)
        try:
            with builder.active():
                if isinstance(rule, Rule):
                    return [
                        UNKNOWN if new is None else new.type
                        for new in rule.expand(op, builder, keep_types=True)
                    ]
        except Declined as declined:
            refusal = declined
        finally:
            builder.block.drop_all_references()
    raise refusal
