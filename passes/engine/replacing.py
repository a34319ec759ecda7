"""Checks a rule's replacement, and puts it in the place of what the rule matched."""

from collections.abc import Collection, Mapping, Sequence

from xdsl.ir import Block, Operation
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ...dialects.core.builder import Value
from ...dialects.core.errors import Declined, require
from ...dialects.core.stock.definition import definition_of
from ...dialects.core.structure import is_dead, is_pure
from ...dialects.core.xdsl_private import set_type
from .constants import inputs_of

Replacements = Mapping[Operation, Sequence[Value | None]]
"""For each root, what replaces each of its results."""


def check(replacements: Replacements, keep_types: bool, block: Block, dying: Collection[Operation]) -> None:
    """Declines unless the ops of `block` can stand for the roots. The `dying` ops go with them."""
    inside = {use.operation for op in replacements for old in op.results for use in old.uses}
    require(all(op.parent is not block for op in inside), "the replacement needs a value that it replaces")
    for op, results in replacements.items():
        for index, (old, new) in enumerate(zip(map(Value, op.results), results)):
            if new is None:
                is_unused = all(use.operation in dying for use in old.ssa.uses)
                require(is_unused, f"its result #{index} is used, and has no replacement")
            elif keep_types and not definition_of(type(op)).accepts(old.type, new.type):
                raise Declined(f"the replacement has type {new.type}, not {old.type}")
            elif keep_types and old.type != new.type:
                _keep_known_type(old, new, block)
    if len(replacements) > 1:
        _place(replacements, list(block.ops))


def _keep_known_type(old: Value, new: Value, block: Block) -> None:
    """Where a dialect lets two types stand for one value, a static shape and a signature are kept."""
    is_in_signature = any(use.operation.dialect_name() == "func" for use in old.ssa.uses)
    if new.op is not None and new.op.parent is block and (old.type.is_static or is_in_signature):
        set_type(new.ssa, old.ssa.type)
    elif is_in_signature:
        raise Declined(f"a function's signature needs {old.type}, and the replacement has {new.type}")


def _span(roots: Sequence[Operation]) -> list[Operation]:
    """From the first of them to the last. It looks both ways at once, so as not to walk the whole block."""
    left, before, after = {*roots[1:]}, [roots[0]], [roots[0]]
    while left:
        for side, op in ((before, before[-1].prev_op), (after, after[-1].next_op)):
            if op is not None:
                side.append(op)
                left.discard(op)
    span = before[:0:-1] + after
    places = [index for index, op in enumerate(span) if op in roots]
    return span[places[0] : places[-1] + 1]


def _place(replacements: Replacements, built: Sequence[Operation]) -> tuple[Operation, list[Operation]]:
    """The first root, before which the replacement goes, and the later ops that it needs, which must move up."""
    span = _span([*replacements])
    needed = {x.owner for op in built for x in inputs_of(op)}
    needed |= {x.ssa.owner for results in replacements.values() for x in results if x is not None}
    moved: list[Operation] = []
    for op in reversed(span):
        if op in needed:
            require(
                op not in replacements, f"the replacement needs a value that comes from the root {op.name}"
            )
            require(is_pure(op), f"the replacement needs a value from {op.name}, which has side effects")
            needed |= {x.owner for x in inputs_of(op)}
            moved.append(op)
    return span[0], moved[::-1]


def replace(replacements: Replacements, built: Sequence[Operation], rewriter: PatternRewriter) -> None:
    """Also erases whatever only the roots, or nothing at all, used."""
    first, moved = _place(replacements, built) if len(replacements) > 1 else (*replacements, ())
    for op in (*moved, *built):
        op.detach()
    if moved and first.parent is not None:
        first.parent.insert_ops_before(moved, first)
    if built:
        rewriter.insert(built, InsertPoint.before(first))
    candidates = [*(x.owner for op in replacements for x in inputs_of(op)), *built]
    if len(replacements) == 1:
        rewriter.replace(first, [], [None if x is None else x.ssa for x in replacements[first]])
    else:  # a root may use another, so all of them are cut off before any goes
        for op, results in replacements.items():
            for old, new in ((old, new) for old, new in zip(op.results, results) if new is not None):
                rewriter.replace_all_uses_with(old, new.ssa)
        candidates += replacements
    while candidates:
        candidate = candidates.pop()
        if isinstance(candidate, Operation) and candidate.parent is not None and is_dead(candidate):
            candidates += [operand.owner for operand in candidate.operands]
            rewriter.erase(candidate)
