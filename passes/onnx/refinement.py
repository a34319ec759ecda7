"""Brings an op's result types up to date with its operands'."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp
from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import Rewriter

from ...dialects import onnx
from ...dialects.core.builder import Builder
from ...dialects.core.errors import Declined, InvalidIR, PasswrightError
from ...dialects.core.structure import functions_of
from ...dialects.core.types import Type, view
from ...dialects.core.xdsl_private import new_op, set_type, unchecked
from ...dialects.onnx.definitions import OnnxOp, may_not_fit
from ...dialects.onnx.types import UNKNOWN, is_absent, narrowest
from ..engine.driver import RuleSet
from ..engine.rules import Rule

_PART = 32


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
                _sign(end)


def _sign(end: Operation) -> None:
    function = end.parent_op()
    assert isinstance(function, func.FuncOp)
    inputs = function.function_type.inputs
    function.properties["function_type"] = unchecked(
        FunctionType, inputs=inputs, outputs=ArrayAttr(end.operand_types)
    )


def _ends_public_function(op: Operation) -> bool:
    function = op.parent_op()
    return (
        isinstance(op, func.ReturnOp)
        and isinstance(function, func.FuncOp)
        and function.sym_visibility is None
    )


@contextmanager
def returning_in_parts(module: ModuleOp) -> Iterator[None]:
    """To change one operand of an op costs as much as it has operands. So a long return is cut up for a while."""
    cut: dict[Operation, list[Operation]] = {}
    for function in functions_of(module).values():
        end = function.body.blocks[0].last_op if len(function.body.blocks) == 1 else None
        if end is not None and end.parent is not None and len(results := list(end.operands)) > _PART:
            cut[end] = [new_op(type(end), results[at : at + _PART]) for at in range(0, len(results), _PART)]
            end.parent.insert_ops_before(cut[end], end)
            end.operands = ()
    try:
        yield
    finally:
        for end, parts in cut.items():
            end.operands = [result for part in parts for result in part.operands]
            for part in parts:
                Rewriter.erase_op(part)
            if isinstance(end, func.ReturnOp):
                _sign(end)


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
