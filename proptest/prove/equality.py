"""Whether two encoded programs give the same results, element by element, and if not on which inputs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property, reduce
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from ...dialects.core.registry import load
from ...dialects.core.types import Array, DType, limits_of
from ..judge.contract import Contract
from ..judge.sides import Side
from ..judge.widening import narrow_eps
from .algebra import Algebra, Reals
from .encoder import encode
from .queries import Answer, Node, Outcome, Query
from .terms import (
    BOOL,
    COMMUTATIVE,
    Table,
    Term,
    Unencodable,
    apply,
    bitcast,
    compare,
    constant,
    from_bits,
    is_finite,
    is_nan,
    make,
    ordered,
    parts,
    select,
)

TIMED_OUT = "the solver timed out"
_ARITHMETIC = ("add", "sub", "mul", "div", "fma", "function", "opaque", "sum", "product")
_TAME = 0.6
"""Any reordering may move the edge of overflow, so a number is kept within this power of the largest."""
_LEAST_FAR = 16
"""How many floats lie between two that are worth a replay, at least."""


def has_solver() -> bool:
    return find_spec("z3") is not None


class How(Enum):
    EXACTLY = "exactly"
    OVER_THE_REALS = "over the reals"


class Decision(NamedTuple):
    how: How | None
    """None unless the results are the same for all inputs."""
    doubt: str = ""
    suspect: list[Array] | None = None
    """Inputs that may show a difference. Only a replay can tell."""
    is_telling: bool = True
    """False if no result depends on an input."""
    is_encoded: bool = True
    """False if the solver never saw the programs."""


@dataclass
class Effort:
    """How hard to try, and what has been spent and learnt."""

    most_terms: int
    most_gates: int
    most_work: int
    """For one query."""
    work_left: float = np.inf
    deadline: float | None = None
    seeks_proof: bool = True
    """Otherwise it asks only what may give a counterexample that sampling would miss."""
    trusts_reals: bool = False
    """Whether an identity over the reals ends the inquiry."""
    answers: dict[tuple[Node, ...], tuple[Answer, int]] = field(default_factory=dict[Any, Any])
    """Each with the work that it was allowed."""

    @cached_property
    def _solver(self) -> Any:
        return load("passwright.proptest.prove.smt:Solver")()

    @property
    def is_late(self) -> bool:
        return self.deadline is not None and time.monotonic() >= self.deadline

    def ask(self, query: Query) -> Answer:
        allowed = int(min(self.most_work, self.work_left))
        answer, tried = self.answers.get(query.nodes, (Answer(Outcome.UNDECIDED, {}), 0))
        if answer.outcome is Outcome.UNDECIDED and tried < allowed and not self.is_late:
            if query.gates > self.most_gates or (query.is_loose and not self.seeks_proof):
                return answer
            seconds = None if self.deadline is None else self.deadline - time.monotonic()
            answer = self._solver.solve(query.nodes, allowed, seconds)
            self.answers[query.nodes] = answer, allowed
            self.work_left -= answer.work + query.gates
        return answer


def decide(old: Side, new: Side, inputs: Sequence[Array], contract: Contract, effort: Effort) -> Decision:
    """For all inputs of these shapes on which the old side runs."""
    with Table(effort.most_terms).active() as table, np.errstate(all="ignore"):
        try:
            before, after = encode(old, inputs), encode(new, inputs)
            if [x.shape for x in before.results] != [x.shape for x in after.results]:
                return Decision(None, "the results' shapes differ")
            pairs = [
                pair
                for results in zip(before.results, after.results)
                for a, b in zip(*(x.flat for x in results))
                for pair in zip(parts(a), parts(b), strict=a.dtype == b.dtype)
            ]
            if any(a.dtype != b.dtype for a, b in pairs):
                return Decision(None, "the results' types differ")
            pairs += [(constant(True, BOOL), guard) for guard in after.guards if guard not in before.guards]
            is_telling = any(x.op == "variable" for x in ordered(side for pair in pairs for side in pair))
            table.most *= 8  # the questions need some too
            found = _Elements(old, before.guards, inputs, contract, effort).decide(pairs)
        except Unencodable as error:
            return Decision(None, str(error), is_encoded=False)
        except RecursionError:
            return Decision(None, "too large", is_encoded=False)
    return found._replace(is_telling=is_telling)


class _Elements:
    def __init__(
        self, old: Side, guards: Sequence[Term], inputs: Sequence[Array], contract: Contract, effort: Effort
    ) -> None:
        self.old, self.guards, self.inputs, self.contract, self.effort = old, guards, inputs, contract, effort
        self._ring, self._reals = Algebra(), cache(self._over_the_reals)

    def _over_the_reals(self, dtype: DType) -> Algebra:
        narrow = (
            dtype if dtype.itemsize == 2 and dtype.kind not in "iu" and narrow_eps(self.old.module) else None
        )
        return Algebra(Reals(self.old.least_eps, narrow, self.contract == "fast-math"))

    def decide(self, pairs: Sequence[tuple[Term, Term]]) -> Decision:
        whole = Decision(How.EXACTLY)
        for a, b in dict.fromkeys(pairs):
            if a is b:
                continue
            found = Decision(None, TIMED_OUT) if self.effort.is_late else self._element(a, b, whole.how)
            if found.how is None:
                return found if found.suspect else found._replace(suspect=whole.suspect)
            if found.how is How.OVER_THE_REALS and whole.how is How.EXACTLY:
                whole = found
        return whole

    def _element(self, a: Term, b: Term, so_far: How | None) -> Decision:
        if self._ring.equal(a, b):
            return Decision(How.EXACTLY)
        is_real = self.contract != "exact" and self._reals(a.dtype).equal(a, b)
        if is_real and (
            so_far is How.OVER_THE_REALS or self.contract == "fast-math" or self.effort.trusts_reals
        ):
            return Decision(How.OVER_THE_REALS)
        if self.effort.seeks_proof and self._holds_in_part(a, b):
            return Decision(How.EXACTLY)
        behind = ordered([a, b])
        floats = [x for x in behind if x.op == "variable" and x.kind == "f"]
        given = [*self.guards, *map(is_finite, floats if self.contract == "fast-math" else ())]
        rounds = self.contract != "exact" and any(x.kind == "f" and x.op in _ARITHMETIC for x in behind)
        answer = Answer(Outcome.POSSIBLE, {})
        query = Query(reduce(Term.__and__, given, self._differ(a, b)))
        if self.effort.seeks_proof or not rounds:
            answer = self.effort.ask(query)
        if answer.outcome is Outcome.NEVER:
            return Decision(How.EXACTLY)
        doubt = TIMED_OUT if answer.outcome is Outcome.UNDECIDED else "the results may differ"
        if answer.outcome is Outcome.POSSIBLE and rounds:
            doubt = "the results differ, and it is not shown that rounding explains all of that"
            query = Query(reduce(Term.__and__, map(_is_tame, floats), query.goal & _are_far(a, b)))
            answer = self.effort.ask(query)
        if doubt != TIMED_OUT and query.is_loose:
            doubt = "it rests on a function that the solver does not know"
        suspect = self._inputs(query, answer) if answer.outcome is Outcome.POSSIBLE else None
        return Decision(How.OVER_THE_REALS if is_real else None, doubt, suspect)

    def _differ(self, a: Term, b: Term) -> Term:
        if self.contract == "fast-math" and a.kind == "f":
            return is_finite(a) & ~compare("eq", a, b)
        return ~make("same", BOOL, a, b)

    def _holds_in_part(self, a: Term, b: Term) -> bool:
        """A rewrite is small, and the solver is quicker without what comes before and after it."""
        inner = _differences(a, b)
        if inner != [(a, b)] and all(self._never(~make("same", BOOL, *pair), *pair) for pair in inner):
            return True
        return self._never(self._differ(a, b), a, b)

    def _never(self, goal: Term, a: Term, b: Term) -> bool:
        """Even if what the two share is anything. Then without the last op of that, which the rewrite may need."""
        if self._ring.equal(a, b):
            return True
        shared = {x for x in {*ordered([a])} & {*ordered([b])} if x.args}
        for _ in range(2):
            if self.effort.ask(query := Query(goal, shared)).outcome is Outcome.NEVER:
                return True
            shared = shared - {*query.terms}
        return False

    def _inputs(self, query: Query, answer: Answer) -> list[Array]:
        inputs = [np.array(x, order="C") for x in self.inputs]
        for node, bits in answer.bits.items():
            if (x := query.terms[node]).op == "variable":
                detail: Any = x.detail
                (number, at), part = detail
                flat = inputs[int(number)].reshape(-1)
                (getattr(flat, part) if part else flat)[at] = from_bits(
                    bits & 1 if x.kind == "b" else bits, x.dtype
                )
        return inputs


def _differences(a: Term, b: Term) -> list[tuple[Term, Term]]:
    """The innermost pairs in which two terms differ. Where each is the same, so are the two."""
    found: dict[tuple[Term, Term], None] = {}
    pending, seen = [(a, b)], {(a, b)}
    for a, b in pending:
        # A bit cast tells NaNs apart, and an opaque op may.
        if a.args and a.op not in ("bitcast", "opaque") and _head(a) == _head(b):
            is_swapped = a.op in COMMUTATIVE and (a.args[0] is b.args[1] or a.args[1] is b.args[0])
            pairs = zip(a.args, b.args[::-1] if is_swapped else b.args)
            pending += (fresh := [pair for pair in pairs if pair[0] is not pair[1] and pair not in seen])
            seen.update(fresh)
        else:
            found[a, b] = None
    return list(found)


def _head(x: Term) -> tuple[Any, ...]:
    return x.op, x.dtype, x.detail, *(arg.dtype for arg in x.args)


def _is_tame(x: Term) -> Term:
    size, huge = apply("abs", x), float(limits_of(x.dtype).max) ** _TAME
    return ~is_finite(x) | compare("eq", x, 0) | (compare("le", 1 / huge, size) & compare("le", size, huge))


def _are_far(a: Term, b: Term) -> Term:
    """By more than half of their digits, or in sign, or in that only one is a NaN."""
    if a.kind != "f":
        return constant(True, BOOL)
    p, q = (bitcast(x, np.dtype(f"u{a.dtype.itemsize}")) for x in (a, b))
    distance = select(compare("lt", p, q), q - p, p - q)
    return (
        is_nan(a) | is_nan(b) | compare("lt", max(_LEAST_FAR, 1 << limits_of(a.dtype).nmant // 2), distance)
    )
