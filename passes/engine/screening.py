"""Most rules cannot match most ops, and what gives an op's operands is enough to tell."""

from collections.abc import Iterable, Sequence
from inspect import Parameter
from typing import NamedTuple

from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from ...dialects.core.builder import constant_of
from ...dialects.core.ops import OpDef
from ...dialects.core.xdsl_private import operand_values
from .driver import RuleSet
from .patterns import Capture, Node, Result, Term
from .rules import Rule
from .session import current_session

_MOST_OPERANDS = 3
_COMMON = (0, 1, -1, 2)
"""No type rounds one of these to another number."""


class _Source(NamedTuple):
    op: str
    is_constant: bool
    number: object
    """Its first element, if that is one of `_COMMON`."""
    first: int
    """The first operand that is the same value."""


def _giver(value: SSAValue) -> tuple[str, bool, object]:
    if type(value) is not OpResult:
        return "", False, None
    array = constant_of(value)
    number = array.item(0) if array is not None and array.size else None
    return value.op.name, array is not None, number if number in _COMMON else None


class Screened(RuleSet):
    """Tries only the rules that may match, unless someone wants to hear why the others do not."""

    def __init__(self, *members: RewritePattern | Iterable[RewritePattern]) -> None:
        super().__init__(*members)
        self._hopeful: dict[tuple[object, ...], RuleSet] = {}

    def rewrite_once(self, op: Operation, rewriter: PatternRewriter) -> str | None:
        operands = operand_values(op)
        if len(operands) > _MOST_OPERANDS or current_session().hears_misses:
            return super().rewrite_once(op, rewriter)
        sources = [(*_giver(x), operands.index(x)) for x in operands]
        if (rules := self._hopeful.get(key := (op.name, *sources))) is None:
            known = [_Source(*source) for source in sources]
            rules = RuleSet(each for each in self.candidates(op.name) if _may_match(each, op.name, known))
            self._hopeful[key] = rules
        return rules.rewrite_once(op, rewriter)


def _may_match(rule: RewritePattern, name: str, sources: Sequence[_Source]) -> bool:
    if not isinstance(rule, Rule):
        return True
    arrays = {p.name for p in rule.parameters if p.wants_array and p.default is Parameter.empty}
    for pattern in rule.patterns:
        if isinstance(pattern, OpDef):
            own = (p for p in rule.parameters if p.kind is Parameter.POSITIONAL_OR_KEYWORD and not p.wants_op)
            if pattern.name == name and all(
                x.is_constant or p.name not in arrays for p, x in zip(own, sources)
            ):
                return True
        elif pattern.definition.name == name:
            if not isinstance(pattern, Node) or pattern.has_runs or len(pattern.operands) != len(sources):
                return True
            orders = [sources, sources[::-1]] if pattern.definition.is_commutative else [sources]
            if any(_may_fit(pattern.operands, order, arrays) for order in orders):
                return True
    return False


def _may_fit(operands: Sequence[object], sources: Sequence[_Source], arrays: set[str]) -> bool:
    bound: dict[str, int] = {}
    for wanted, source in zip(operands, sources):
        if isinstance(wanted, Result):
            fits = source.op == wanted.node.definition.name
        elif isinstance(wanted, Capture):
            fits = bound.setdefault(wanted.name, source.first) == source.first
            fits &= source.is_constant or wanted.name not in arrays
        elif isinstance(wanted, int | float) and wanted in _COMMON:
            fits = source.number == wanted
        else:
            fits = source.is_constant or wanted is None or isinstance(wanted, Term)
        if not fits:
            return False
    return True
