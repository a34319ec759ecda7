"""Applies a set of rules until none matches."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias
from weakref import WeakSet

from xdsl.ir import Operation
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from ...dialects.core.errors import PassError, PasswrightError
from ...dialects.core.progress import count_op
from ...dialects.core.structure import walk
from .rules import Rule
from .session import current_session

_MOST_SWEEPS = 100
_SPARE_GENERATIONS = 200
_Lineage: TypeAlias = "tuple[int, str, _Lineage] | None"
"""How many rewrites in a row made an op, the last rule, and the lineage of the op that it rewrote."""


def name_of(pattern: RewritePattern) -> str:
    return pattern.name if isinstance(pattern, Rule) else type(pattern).__name__


class RuleSlot(RewritePattern):
    """A place in sets for rules that are registered after those sets were made: the latest for each op."""

    def __init__(self) -> None:
        self.by_op: dict[str, Rule] = {}
        self.holders: WeakSet[RuleSet] = WeakSet()

    def add(self, rule: Rule) -> None:
        self.by_op.update(dict.fromkeys(rule.roots, rule))
        for holder in self.holders:
            holder._by_op.clear()

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if op.name in self.by_op:
            self.by_op[op.name].match_and_rewrite(op, rewriter)


def present_rules(patterns: Iterable[RewritePattern]) -> Iterator[RewritePattern]:
    """The patterns, with what each slot now holds in its place."""
    for each in patterns:
        yield from dict.fromkeys(each.by_op.values()) if isinstance(each, RuleSlot) else [each]


class RuleSet(RewritePattern):
    """Rules and plain xDSL patterns, tried in order. Sets add up with `+`."""

    def __init__(self, *members: RewritePattern | Iterable[RewritePattern]) -> None:
        self.members: list[RewritePattern] = []
        for member in members:
            self.members += member if isinstance(member, Iterable) else [member]
        self._by_op: dict[str, list[RewritePattern]] = {}

    @classmethod
    def of(cls, *modules: object) -> "RuleSet":
        """Every rule that these Python modules define, in the order of their source."""
        found = (value for module in modules for value in vars(module).values() if isinstance(value, Rule))
        names = {getattr(module, "__name__", None) for module in modules}
        return cls(dict.fromkeys(rule for rule in found if rule.function.__module__ in names))

    def __iter__(self) -> Iterator[RewritePattern]:
        return iter(self.members)

    def __add__(self, other: RewritePattern) -> "RuleSet":
        return RuleSet(self, other)

    def candidates(self, name: str) -> list[RewritePattern]:
        if name not in self._by_op:
            found: list[RewritePattern] = []
            for member in self.members:
                if isinstance(member, RuleSlot):
                    member.holders.add(self)
                    found += filter(None, [member.by_op.get(name)])
                elif not isinstance(member, Rule) or name in member.roots:
                    found.append(member)
            self._by_op[name] = found
        return self._by_op[name]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        self.rewrite_once(op, rewriter)

    def rewrite_once(self, op: Operation, rewriter: PatternRewriter) -> str | None:
        """The name of the first pattern that changed something."""
        for pattern in self.candidates(op.name):
            if not current_session().allows(name := name_of(pattern)):
                continue
            try:
                pattern.match_and_rewrite(op, rewriter)
            except PasswrightError:
                raise
            except Exception as error:
                raise PassError(f"rule {name} raised {type(error).__name__}: {error}", op) from error
            if rewriter.has_done_action:
                return name
        return None

    def apply(self, root: Operation) -> bool:
        """Rewrite the ops inside `root`, from first to last and again, until nothing changes."""
        current_session().considers(self)
        fired: list[str] = []
        for sweep in range(_MOST_SWEEPS):
            if not (fired := self._sweep(root)):
                return sweep > 0
        raise _endless(fired, None)

    def _sweep(self, root: Operation) -> list[str]:
        pending: list[tuple[Operation, _Lineage]] = [(op, None) for op in walk(root)]
        pending.reverse()
        # A rule may push an op along the whole of a long chain, but no further.
        most_generations = len(pending) + _SPARE_GENERATIONS
        fired: list[str] = []
        created: list[Operation] = []
        erased: list[Operation] = []
        rewriter = None
        while pending:
            op, lineage = pending.pop()
            count_op()
            if op.parent is None or not self.candidates(op.name):
                continue
            if rewriter is None:
                rewriter = PatternRewriter(op)
                rewriter.operation_insertion_handler.append(created.append)
                rewriter.operation_removal_handler.append(erased.append)
            rewriter.current_operation, rewriter.insertion_point = op, InsertPoint.before(op)
            rewriter.has_done_action = False
            if (name := self.rewrite_once(op, rewriter)) is None:
                continue
            fired.append(name)
            current_session().rewrote(name, op, created[:], erased[:])
            lineage = (1 if lineage is None else lineage[0] + 1, name, lineage)
            if lineage[0] > most_generations:
                raise _endless(_recent(lineage), op)
            again = [inner for new in created for inner in (new, *walk(new))] + [op]
            pending += [(new, lineage) for new in reversed(again)]
            created.clear()
            erased.clear()
        return fired


def _recent(lineage: _Lineage) -> list[str]:
    names: list[str] = []
    while lineage is not None and len(names) < _SPARE_GENERATIONS // 2:
        _, name, lineage = lineage
        names.append(name)
    return names


def _endless(names: list[str], op: Operation | None) -> PassError:
    return PassError(f"the rules never converge: {', '.join(sorted(set(names)))} still fire", op)
