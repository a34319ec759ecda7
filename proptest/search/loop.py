"""Looks for a program that the passes treat wrongly."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

import hypothesis
from hypothesis.errors import NoSuchExample, Unsatisfiable
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.ops import OpDef
from ...dialects.core.progress import long_work
from ...dialects.core.registry import REGISTRY, RegisteredDialect
from ...dialects.core.structure import walk
from ...dialects.core.types import Array
from ...passes.engine.driver import RuleSet, name_of, present_rules
from ...passes.engine.pipeline import RulesPass
from ..draw.catalog import dialect_name, dialect_named, is_plumbing
from ..draw.drawing import Aim, Drawn, Focus, draw_program
from ..draw.literals import mentioned
from ..draw.strategies import Example
from ..judge.observer import Observer, authors_of
from ..judge.outlines import Change
from ..judge.trial import NeedsLibrary
from ..judge.verdict import Failure, Judge, Verdict
from ..testing import testing_of
from . import hints, tuning
from .report import Report
from .shrinker import shrink
from .variation import Lead, Parents, chooser


@dataclass(eq=False)
class _Source:
    """One way to get programs, and how it has done."""

    focus: Focus | None = None
    strategy: SearchStrategy[Any] | None = None
    rule: str = ""
    share: float = 1
    drawn: int = 0
    tested: int = 0
    blind: int = 0
    """Of those drawn, how many had nothing independent to be compared with."""
    fresh: int = 0
    """Of those drawn, how many had no parent."""
    fresh_matches: int = 0
    parents: Parents = field(default_factory=Parents)


class Search:
    def __init__(self, judge: Judge, ops: Sequence[OpDef], seed: int, strategy: Any = None) -> None:
        self.judge, self.report, self.random = judge, Report(seed), Random(seed)
        self.report.ops.update({op.name: 0 for op in ops})
        self.excuses = Counter[str]()
        self.lacking = Counter[tuple[str, str]]()
        """Programs that nothing could judge, by the op and the rule that alone could run it."""
        self.users_rules: set[str] = set()
        self.failure: Failure | None = None
        self._covered: set[Any] = set()
        self._changes = Counter[Change]()
        self._known: set[RewritePattern] = set()
        self._sets: dict[int, Any] = {}
        self._follows_rules = strategy is None
        authors = [author for each in judge.passes for author in authors_of(each)]
        literals = mentioned(authors)
        self._base = Focus(
            is_ranked=any(isinstance(author, type) for author in authors),
            named=[op for op in hints.ops_in(literals) if not is_plumbing(op)],
            numbers=hints.numbers_in(literals),
            moderate=judge.contract == "fast-math" or judge.oracle is not None,
            extremes=judge.contract == "exact",
        )
        self._sources = [] if strategy is None else [_Source(strategy=strategy)]
        for each in judge.passes:
            self._learn(each.rules if isinstance(each, RulesPass) else ())
        if strategy is None:
            self._add_sources(ops or ([] if self._sources else hints.ops_in(literals)))

    def _add_sources(self, ops: Sequence[OpDef]) -> None:
        dialects = [*map(dialect_name, ops)] or [s.focus.dialect for s in self._sources if s.focus]
        by_name = [each.name for each in map(_dialect_of_pass, self.judge.passes) if each][:1]
        native = [each.name for each in REGISTRY if each.library == self.judge.oracle]
        # The target's library runs any dialect, through our lowering.
        implied = (by_name or native) if native == [REGISTRY.target.name] else (native or by_name)
        dialects = dialects or implied or [each.name for each in REGISTRY]
        for dialect in dict.fromkeys(dialects):
            own = [op for op in ops if dialect_name(op) == dialect and not is_plumbing(op)]
            # An IRDL dialect is made to be mixed with others.
            mixed = [op for op in ops if not is_plumbing(op)] if dialect_named(dialect).is_stock else own
            focus = replace(self._base, dialect=dialect, ops=mixed)
            # With no passes, each op that was asked for is itself on trial.
            aimed = [] if self.judge.passes else [replace(focus, aim=Aim(op)) for op in own]
            self._sources += map(_Source, aimed or [focus])
        whole = (testing_of(dialect_named(dialect)).whole_programs() for dialect in dict.fromkeys(dialects))
        self._sources += (_Source(strategy=strategy) for strategy in whole if strategy is not None)

    def _learn(self, patterns: Iterable[RewritePattern]) -> None:
        """Aim at each rule that the passes turn out to use."""
        for pattern in present_rules(patterns):
            if pattern in self._known:
                continue
            self._known.add(pattern)
            self.users_rules.update(author.__name__ for author in authors_of(RulesPass(RuleSet(pattern))))
            self.report.fired[name := name_of(pattern)] += 0
            for aim in (aims := hints.aims_of(pattern) if self._follows_rules else []):
                ops = hints.ops_of(aim)
                focus = replace(self._base, dialect=dialect_name(ops[0]), ops=ops, aim=aim)
                self._sources.append(_Source(focus, rule=name, share=len(aims) ** tuning.SHARE_BY_PATTERNS))

    @long_work("searching")
    def run(self, max_examples: int | None, seconds: float | None, watch: Callable[[Report], Any]) -> None:
        """Until there is a failure, or enough programs have been tested, or the time is up."""
        deadline, report, solver = (
            time.monotonic() + (seconds or float("inf")),
            self.report,
            self.judge.solver,
        )
        while self.failure is None and time.monotonic() < deadline:
            wanted = max_examples or round(self._usual_count() * (1 - (solver.share if solver else 0)))
            effort = sum(
                source.drawn * (1 if source.focus else tuning.COST_OF_WHOLE_PROGRAM)
                for source in self._sources
            )
            leads = max((len(each.parents.furthest) for each in self._sources), default=0)
            patience = (
                tuning.PATIENCE_WITH_LEADS if not report.tested and leads > tuning.LEADS_THAT_PROMISE else 1
            )
            most = max(tuning.LEAST_DRAWS, tuning.DRAWS_PER_TEST * wanted) * patience
            is_enough = (report.tested >= wanted and not self.missed_ops()) or effort >= most
            hopeful = [each for each in self._sources if each.blind <= tuning.MOST_BLIND + each.tested]
            is_hopeless = not hopeful or self.lacking.total() > tuning.MOST_BLIND + report.tested
            if is_hopeless or (is_enough and (max_examples or not seconds)):
                return
            source = min(hopeful, key=self._attention)
            if source.strategy is None:
                self._attempt(source)
            else:
                self._ask_hypothesis(
                    source, min(tuning.HYPOTHESIS_ROUND, max(wanted - report.tested, tuning.SHORTEST_ROUND))
                )
            watch(report)

    def missed_ops(self) -> list[str]:
        """The ops that are on trial themselves, and have been in no tested program."""
        return [] if self.judge.passes else [op for op, count in self.report.ops.items() if not count]

    def _usual_count(self) -> int:
        if aimed := sum(source.share for source in self._sources if source.rule):
            return tuning.TESTS_FOR_RULES + round(tuning.TESTS_PER_PATTERN * aimed)
        is_whole = any(source.strategy is not None and source.tested for source in self._sources)
        return tuning.TESTS_OF_WHOLE_PROGRAMS if is_whole else tuning.TESTS_WITHOUT_PATTERNS

    def _attention(self, source: _Source) -> float:
        """Each source gets its share of tests, but a barren one gets no endless tries for them."""
        is_hinted = not source.rule and source.focus is not None and source.focus.ops
        share = max(len(self._known) / tuning.RULES_PER_HINT, 1) if is_hinted else source.share
        record = "fruitful" if source.tested else "aimed" if source.rule or is_hinted else "blind"
        return (source.tested + source.drawn / tuning.DRAWS_LIKE_A_TEST[record]) / share

    def _attempt(self, source: _Source) -> None:
        assert source.focus is not None
        random = self.random
        is_rare = tuning.RARE_MATCH * source.fresh_matches <= source.fresh
        is_new = random.random() < (tuning.NEW_IF_RARE if is_rare else tuning.NEW_IF_COMMON)
        kept, lead = ({}, None) if is_new else source.parents.variation(random)
        drawn = draw_program(source.focus, chooser(kept, random))
        source.drawn += 1
        source.fresh += not kept
        self.report.drawn += 1
        if drawn is None:
            return
        observer = Observer(covered=self._covered, awaited=lead and lead.place)
        try:
            verdict = self._judged(source, drawn.module, _lazily(drawn), observer, drawn.focus.moderate)
        except NeedsLibrary:
            moderate = replace(source.focus, moderate=True, extremes=False)
            if observer.fired[source.rule]:
                source.focus = moderate
            if (drawn := draw_program(moderate, chooser(drawn.choices, random))) is None:
                return
            verdict = self._judged(source, drawn.module, _lazily(drawn), observer := Observer(), True)
        if observer.reached is not None:
            locations = dict.fromkeys(id(op.location) for op in observer.held)
            paths = [drawn.paths[location] for location in locations if location in drawn.paths]
            if lead and observer.reached == lead.place:
                lead.follow(drawn.choices, paths)
            else:
                source.parents.furthest.append(Lead(observer.reached, drawn.choices, paths))
        if verdict.is_tested and (not source.rule or observer.fired[source.rule]):
            source.fresh_matches += not kept
            if self._changes[verdict.change] == 1:
                source.parents.changed.setdefault(verdict.change._replace(detail=0), []).append(drawn.choices)
        if verdict.failure and (not drawn.is_guessed or self.judge.runs(drawn.module, drawn.trials()[0])):
            self.failure = shrink(self.judge, drawn, verdict.failure)

    def _judged(
        self,
        source: _Source,
        module: ModuleOp,
        trials: Iterable[Sequence[Array]],
        observer: Observer,
        suits_libraries: bool,
    ) -> Verdict:
        def is_stale(change: Change) -> bool:
            self._changes[change] += 1
            return source.focus is not None and self._changes[change] > tuning.MOST_REPEATS

        verdict, report = self.judge.verdict(module, trials, observer, is_stale, suits_libraries), self.report
        for key, patterns in observer.considered.items():
            if key not in self._sets:
                self._learn(self._sets.setdefault(key, patterns))
        if verdict.is_tested:
            source.tested += 1
            report.tested += 1
            report.fired.update(observer.fired)
            report.compared_with.update(verdict.references)
            report.ops.update(report.ops.keys() & {op.name for op in walk(module)})
            report.unjudged = {rule: why for rule, why in report.unjudged.items() if not report.fired[rule]}
        elif verdict.excuse:
            source.blind += verdict.is_blind
            self.excuses[verdict.excuse] += 1
            self.lacking.update((op.name, rule) for op, rule in verdict.lacking.items())
            rules = verdict.lacking.values()
            report.unjudged |= {rule: verdict.excuse for rule in rules if not report.fired[rule]}
        return verdict

    def _ask_hypothesis(self, source: _Source, count: int) -> None:
        def fails(example: Example) -> bool:
            source.drawn += 1
            self.report.drawn += 1
            failure = self._judged(source, example.module, [example.inputs], Observer(), True).failure
            self.failure = failure or self.failure
            return failure is not None

        assert source.strategy is not None
        # The reducer is quicker than Hypothesis's shrinker, and knows what a module is.
        phases, drawn = [hypothesis.Phase.generate], source.drawn
        settings = hypothesis.settings(
            max_examples=count, database=None, phases=phases, derandomize=False, deadline=None
        )
        with suppress(NoSuchExample, Unsatisfiable):
            examples = source.strategy.map(lambda pair: Example(*pair))
            hypothesis.find(examples, fails, settings=settings, random=self.random)
        self.report.drawn += source.drawn == drawn


def _dialect_of_pass(each: ModulePass) -> RegisteredDialect | None:
    name = each.name.removeprefix("func.func(").removesuffix(")").partition("{")[0]
    owners = (dialect for dialect in REGISTRY if name in dialect.passes)
    return next(owners, None) or REGISTRY.find(name.partition("-")[0])


def _lazily(drawn: Drawn) -> Iterable[Sequence[Array]]:
    yield from drawn.trials()
