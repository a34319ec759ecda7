"""`prove`: one call that says for what a pass is right."""

import time
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import InvalidInput, Unsupported
from ...dialects.core.stock.definition import AnyOp
from ...dialects.core.structure import functions_of
from ...dialects.core.types import Array, is_array, kind_of, view
from ...passes.engine.driver import RuleSet
from ...passes.engine.pipeline import Pipeline, RulesPass, passes_of
from ...passes.engine.plugins import LOADING
from ...passes.engine.rules import Rule
from ..counterexamples import NothingTested, search
from ..draw import values
from ..judge.contract import Contract
from ..judge.observer import Observer
from ..judge.sides import Side
from ..judge.verdict import Judge
from .equality import TIMED_OUT, Decision, Effort, How, decide, has_solver
from .instances import Instance, NotGeneral, instances_of
from .scope import Proof, Tried, bounded, left_out, over_the_reals, type_names

_MOST_TERMS = 20_000
_QUICK, _PATIENT = (12_000, 500_000), (2_000_000, 1 << 30)
"""Gates and work for one query. Every program gets the first, and what timed out then shares the time that is left."""
_FOR_INSTANCES, _FOR_THE_SEARCH = 0.8, 0.6
"""Shares of the time that is left."""
_PROGRAMS, _PROGRAMS_IF_PROVED = 500, 60
"""A proof is sampled too, since it may be over the reals, and says nothing of crashes."""
_MOST_DOUBTED = 6
"""After so many identities over the reals that the solver could not make exact, it is spared the others."""
_MOST_SHAPES, _LEAST_SLICE = 3, 2.0


def require_solver(seconds: float) -> None:
    if not has_solver():
        raise Unsupported("a proof needs z3: pip install 'passwright[smt]'")
    if not seconds > 0:
        raise InvalidInput("the time must be positive")


def patient_effort(seconds: float, most_terms: int = _MOST_TERMS) -> Effort:
    return Effort(most_terms, *_PATIENT, deadline=time.monotonic() + seconds)


def tried(decision: Decision, inputs: Sequence[Any], rules: Collection[str] = ()) -> Tried:
    arrays = [x for x in inputs if is_array(x)]
    return Tried(decision, [x.shape for x in arrays], {x.dtype for x in arrays}, {*rules})


class _Attempt:
    """The solver of a `Judge`, which puts every program to it."""

    share = 0.0

    def __init__(self, judge: Judge, seconds: float, seed: int | None) -> None:
        self.judge, self.seed, self.end = judge, seed, time.monotonic() + seconds
        self.effort, self.tried = Effort(_MOST_TERMS, *_QUICK, deadline=self.end), list[Tried]()
        self._timed_out: list[tuple[int, Side, Side, Sequence[Array]]] = []
        self._over_the_reals = 0

    def seconds(self, share: float) -> float:
        return max(self.end - time.monotonic(), 0.01) * share

    def suspects(
        self, old: Side, new: Side, passed: Sequence[Sequence[Array]], rules: Collection[str]
    ) -> Iterable[Sequence[Array]]:
        by_shapes = {tuple(getattr(x, "shape", None) for x in inputs): inputs for inputs in passed[::-1]}
        for inputs in list(by_shapes.values())[-_MOST_SHAPES:]:
            if (suspect := self._decided(old, new, inputs, rules).suspect) is not None:
                yield suspect

    def _decided(self, old: Side, new: Side, inputs: Sequence[Array], rules: Collection[str]) -> Decision:
        found = decide(old, new, inputs, self.judge.contract, self.effort)
        if found.doubt == TIMED_OUT:
            self._timed_out.append((len(self.tried), old, new, inputs))
        self.tried.append(tried(found, inputs, rules))
        self._over_the_reals += found.how is How.OVER_THE_REALS and bool(found.doubt)
        self.effort.trusts_reals = self._over_the_reals >= _MOST_DOUBTED
        return found

    def replay(self, module: ModuleOp, trials: Iterable[Sequence[Array]]) -> None:
        """Raises `Counterexample` if the pass fails on one of these."""
        if failure := self.judge.verdict(module, trials, Observer()).failure:
            search(self.judge, None, 1, self.seed, st.just((module, failure.inputs or [])))

    def again(self, share: float, is_done_over_the_reals: bool) -> None:
        """More time for what timed out. Each has a slice of it, so that a hard query starves no other."""
        effort, end, count = self.effort, time.monotonic() + self.seconds(share), np.inf
        pending = [
            x for x in self._timed_out if not (is_done_over_the_reals and self.tried[x[0]].decision.how)
        ]
        effort.most_gates, effort.most_work = _PATIENT
        while 0 < len(pending) < count:
            count, turns, pending = len(pending), pending, pending[:0]
            effort.most_work += 1  # so that what timed out in the last round is asked again
            for turn, (number, old, new, inputs) in enumerate(turns):
                left = end - time.monotonic()
                effort.deadline = min(end, time.monotonic() + max(left / (count - turn), _LEAST_SLICE))
                found = decide(old, new, inputs, self.judge.contract, effort) if left > 0 else None
                if found and found.suspect is not None:
                    self.replay(old.module, [found.suspect])
                if found and found.doubt == TIMED_OUT:
                    pending.append(turns[turn])
                elif found:
                    self.tried[number] = self.tried[number]._replace(decision=found)
        self._timed_out = []
        effort.most_gates, effort.most_work, effort.deadline = *_QUICK, self.end

    def instance(self, rule: Rule, each: Instance) -> None:
        [function] = functions_of(each.before).values()
        dtypes, rng = [view(x.type).dtype for x in function.args], np.random.default_rng(0)
        styles = values.MODERATE if self.judge.contract == "fast-math" else values.STYLES
        trials = ([values.sample((), dtype, style, rng) for dtype in dtypes] for style in styles * 4)
        old = Side(each.before, withheld=frozenset([rule.function]))
        found = self._decided(old, Side(each.after), next(trials), [rule.name])
        self.tried[-1] = self.tried[-1]._replace(dtypes=each.dtypes)
        # Even a right rewrite is replayed, since rules that are each right may undo one another for ever.
        count = 1 if found.how is How.EXACTLY else None
        self.replay(each.before, [*filter(None, [found.suspect]), *islice(trials, count)])

    def in_general(self) -> str:
        """Decide all that the rules can do. Says why that is not all, if it is not."""
        passes, reasons, end = self.judge.passes, list[str](), time.monotonic() + self.seconds(_FOR_INSTANCES)
        sets = [each.rules for each in passes if type(each) is RulesPass and type(each.rules) is RuleSet]
        rules = [rule for each in sets for rule in each if isinstance(rule, Rule)]
        if len(sets) < len(passes) or len(rules) < sum(len(each.members) for each in sets):
            return "only a `@rule` shows all that it can match"
        for rule in rules:
            try:
                for each in instances_of(rule, end - time.monotonic()):
                    self.instance(rule, each)
            except NotGeneral as reason:
                end = min(end, time.monotonic() + self.seconds(_FOR_INSTANCES) / len(rules))
                reasons.append(f"in {rule.name} {reason}" if len(rules) > 1 else str(reason))
        if not reasons:
            self.again(_FOR_INSTANCES, is_done_over_the_reals=False)
        return reasons[0] if reasons else self._gap({rule.name for rule in rules})

    def _gap(self, rules: set[str]) -> str:
        # Nearly every op on complex numbers is uninterpreted, so they are left out of the claim, not held against it.
        real = [each for each in self.tried if not each.is_complex]
        needed = real or self.tried
        if undecided := [each for each in needed if not each.decision.how]:
            return (
                f"it was not decided for {type_names(dtype for each in undecided for dtype in each.dtypes)}"
            )
        if self.judge.contract == "rounding" and any(each.decision.how is not How.EXACTLY for each in needed):
            return "the contract also keeps NaN, infinities and signed zeros"
        return (
            "a rule fired on none of the usual types" if rules - {r for x in needed for r in x.rules} else ""
        )

    def proved(self) -> Proof:
        good = {How.EXACTLY, *[How.OVER_THE_REALS] * (self.judge.contract == "fast-math")}
        left = {t for x in self.tried if x.decision.how not in good for t in x.dtypes if kind_of(t) == "c"}
        shown = [each for each in self.tried if left.isdisjoint(each.dtypes)]
        scope = f"every shape and value, for {type_names(dtype for each in shown for dtype in each.dtypes)}."
        scope += left_out(self.judge.contract)
        if any(each.decision.how is How.OVER_THE_REALS for each in shown):
            scope += f" For floats it is {over_the_reals(self.judge.contract)}."
        return Proof("proved", scope + (f" Only sampled for {type_names(left)}." if left else ""))


def prove(
    pipeline_or_pass: Pipeline,
    ops: Iterable[str | AnyOp] | None = None,
    max_examples: int | None = None,
    seed: int | None = None,
    *,
    contract: Contract = "rounding",
    oracle: str | None = None,
    programs: st.SearchStrategy[Any] | None = None,
    seconds: float = 30,
) -> Proof:
    """Decide a pass for all inputs. It takes what `check_pass` takes, and raises what that raises.

    The status is `proved` for every shape and value, `bounded` for all inputs of the programs tried, or else `unknown`.
    """
    __tracebackhide__ = True
    if LOADING.get():
        warnings.warn(skipped := "`--load` reads a file's rules, and skips its calls of prove", stacklevel=2)
        return Proof("unknown", skipped)
    judge = Judge(passes_of(pipeline_or_pass), contract, oracle)
    require_solver(seconds)
    if not judge.passes:
        raise InvalidInput("there is nothing to prove: give a pass")
    attempt = _Attempt(judge, seconds, seed)
    limit = attempt.in_general()
    rules: Iterable[str] = ()
    # Instances are programs too, though of types that may never be drawn.
    with suppress(*[NothingTested] * (programs is None and bool(attempt.tried))):
        count = (_PROGRAMS if limit else _PROGRAMS_IF_PROVED) if max_examples is None else max_examples
        searcher = replace(judge, solver=attempt if limit else None)
        rules = search(searcher, ops, count, seed, programs, attempt.seconds(_FOR_THE_SEARCH)).fired
    if not limit:
        return attempt.proved()
    attempt.again(1, is_done_over_the_reals=True)
    return bounded(attempt.tried, contract, rules, limit)
