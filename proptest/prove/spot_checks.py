"""The solver's share of `check_pass`: small, and the same in every run with one seed."""

from collections.abc import Collection, Hashable, Iterable, Sequence

from xdsl.ir import Operation

from ...dialects.core.structure import walk
from ...dialects.core.types import Array
from ..judge.contract import Contract
from ..judge.sides import Side
from .equality import Effort, How, decide, has_solver

# All in z3's units of work, of which a million take about a fifth of a second.
_AT_FIRST, _FOR_EACH_PROGRAM = 400_000, 1_500
"""The budget grows with the search. A short one starts with less."""
_SHARE = 0.1
"""Of the time of a search, about."""
_LEAST_FOR_A_QUERY, _MOST_FOR_A_QUERY = 25_000, 250_000
_FOR_EACH_OP = 1_500
"""What it costs to encode one."""
_MOST_GATES, _MOST_TERMS, _MOST_ELEMENTS = 8_000, 600, 64
"""Enough to divide 32-bit integers. Larger questions would only use up the budget."""


def _is_idle(op: Operation) -> bool:
    """Dead, or on constants alone. If that is the op that was rewritten, no input can show a fault."""
    if not (op.results and op.operands):
        return False
    makers = (x.owner for x in op.operands)
    is_constant = all(isinstance(maker, Operation) and not maker.operands for maker in makers)
    return is_constant or not any(x.first_use for x in op.results)


class SpotChecks:
    def __init__(self, contract: Contract, programs: int | None) -> None:
        self.contract: Contract = contract
        work = min(_FOR_EACH_PROGRAM * (programs or _AT_FIRST), _AT_FIRST)
        self._effort = Effort(
            _MOST_TERMS, _MOST_GATES, _MOST_FOR_A_QUERY, work, seeks_proof=False, trusts_reals=True
        )
        self._is_on = has_solver()
        self.share = _SHARE * self._is_on
        self._kinds: set[Hashable] = set()
        self._asked = self._decided = 0

    def suspects(
        self, old: Side, new: Side, passed: Sequence[Sequence[Array]], rules: Collection[str]
    ) -> Iterable[Sequence[Array]]:
        effort, inputs = self._effort, passed[0]
        effort.work_left += _FOR_EACH_PROGRAM
        if not self._is_on or not 0 < sum(getattr(x, "size", 0) for x in inputs) <= _MOST_ELEMENTS:
            return []
        # Much is held back for a rule and a type that have not met: a fault often needs one type.
        kind = frozenset(rules), frozenset(getattr(x, "dtype", None) for x in inputs)
        if effort.work_left < (_MOST_FOR_A_QUERY if kind in self._kinds else _LEAST_FOR_A_QUERY):
            return []
        if any(map(_is_idle, walk(old.module))):
            return []
        self._kinds.add(kind)
        effort.work_left -= _FOR_EACH_OP * sum(1 for side in (old, new) for _ in walk(side.module))
        found = decide(old, new, inputs, self.contract, effort)
        self._asked += 1
        self._decided += found.how is How.EXACTLY
        return [] if found.suspect is None else [found.suspect]

    def __str__(self) -> str:
        if not self._is_on:
            return "none; with passwright[smt], one looks for rare inputs too"
        return f"looked at {self._asked} programs, and showed {self._decided} to be right for all inputs"
