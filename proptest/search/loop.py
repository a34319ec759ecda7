"""Looks for a program that the passes treat wrongly."""

import gc
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from random import Random
from types import FunctionType
from typing import Any

import hypothesis
from hypothesis.errors import NoSuchExample, Unsatisfiable
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern

from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import OpDef
from ...dialects.core.progress import long_work
from ...dialects.core.registry import REGISTRY, RegisteredDialect
from ...dialects.core.structure import functions_of, walk
from ...dialects.core.types import Array, view
from ...passes.engine.driver import RuleSet, name_of, present_rules
from ...passes.engine.pipeline import RulesPass, run_passes
from ...passes.engine.rules import Rule
from ..draw.catalog import dialect_name, dialect_named, is_plumbing
from ..draw.choices import Choices
from ..draw.drawing import redraw
from ..draw.drawn import Drawn
from ..draw.focus import Aim, Focus
from ..draw.literals import mentioned
from ..draw.strategies import Example
from ..draw.trials import trials_of
from ..judge.observer import Observer, authors_of
from ..judge.outlines import Change
from ..judge.trial import NeedsLibrary
from ..judge.verdict import Failure, Judge, Verdict
from ..testing import testing_of
from . import hints, tuning
from .long_axes import is_affordable, is_only_rounding
from .misses import Misses
from .odds import Made, Odds
from .probes import Probe
from .report import Report
from .shrinker import is_valid, shrink
from .solving import solutions
from .variation import MOVES, Lead, Parent, Parents, longest, tightened, varied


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
    new_matches: float = tuning.NEW_IF_COMMON
    """Of the latest programs that had no parent, the share that were tested."""
    smallest: int = 1 << 16
    """The fewest ops of a tested program."""
    parents: Parents = field(default_factory=Parents)
    odds: Odds = field(default_factory=Odds)
    waiting: list[tuple[Choices, Lead | None]] = field(default_factory=list)
    """Programs that may turn a comparison, with the lead that each comes from."""
    dynamic: int = 0
    """Of those tested, how many had dynamic axes."""

    @property
    def stays_dynamic(self) -> float:
        """How often a variation keeps its parent's dynamic axes. The pass may take no other programs."""
        is_needed = self.tested and self.dynamic == self.tested
        return tuning.STAYS_DYNAMIC_IF_NEEDED if is_needed else tuning.STAYS_DYNAMIC


class Search:
    def __init__(self, judge: Judge, ops: Sequence[OpDef], seed: int, strategy: Any = None) -> None:
        self.judge, self.report, self.random = judge, Report(seed), Random(seed)
        self.report.ops.update({op.name: 0 for op in ops})
        self.excuses = Counter[str]()
        self.lacking = Counter[tuple[str, str]]()
        """Programs that nothing could judge, by the op and the rule that alone could run it. Each counts once."""
        self.users_rules: set[str] = set()
        self.failure: Failure | None = None
        self._misses = Misses()
        self._covered: set[Any] = set()
        self._changes = Counter[tuple[Change, Any]]()
        self._known: set[RewritePattern] = set()
        self._sets: dict[int, Any] = {}
        self._follows_rules = strategy is None
        authors = [author for each in judge.passes for author in authors_of(each)]
        literals = mentioned(authors)
        self._numbers = hints.Numbers(literals)
        modules = {author.__module__ for author in authors}
        self._functions = [x for x in literals if isinstance(x, FunctionType) and x.__module__ in modules]
        self._base = Focus(
            is_wide=True,
            is_for_library=judge.oracle is not None,
            more_dtypes=hints.dtypes_in(literals) * tuning.WEIGHT_OF_MENTIONED_DTYPE,
            is_ranked=any(isinstance(author, type) for author in authors),
            named=[op for op in hints.ops_in(literals) if not is_plumbing(op)],
            numbers=self._numbers.constants,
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
        is_all_aimed = bool(self._sources) and all(map(_has_only_rules, self.judge.passes))
        for dialect in dict.fromkeys(dialects):
            own = [op for op in ops if dialect_name(op) == dialect and not is_plumbing(op)]
            # An IRDL dialect is made to be mixed with others.
            mixed = [op for op in ops if not is_plumbing(op)] if dialect_named(dialect).is_stock else own
            focus = replace(self._base, dialect=dialect, ops=mixed)
            # With no passes, each op that was asked for is itself on trial.
            aimed = [] if self.judge.passes else [replace(focus, aim=Aim(op)) for op in own]
            self._sources += map(_Source, aimed or [focus] * (bool(ops) or not is_all_aimed))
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
    def run(
        self,
        max_examples: int | None,
        seconds: float | None,
        watch: Callable[[Report], Any],
        share: float = 1,
    ) -> None:
        """Until there is a failure, or enough programs have been tested, or the time is up.

        `share` is this search's part of the usual number of programs.
        """
        deadline, report = time.monotonic() + (seconds or float("inf")), self.report
        solver = self.judge.solver
        while self.failure is None and time.monotonic() < deadline:
            usual = round(self._usual_count() * (1 - (solver.share if solver else 0)))
            wanted = max_examples or math.ceil(usual * share)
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

    def nearest_miss(self) -> str:
        """Where the passes gave up on the program that got furthest."""
        return self._misses.describe(self._probe.sites)

    @cached_property
    def _probe(self) -> Probe:
        return Probe(self._functions)

    def _next(self, source: _Source) -> tuple[Choices, Lead | None]:
        """The choices to keep: none for a new program."""
        random, parents = self.random, source.parents
        if source.waiting:
            return source.waiting.pop()
        if random.random() < min(max(source.new_matches, tuning.NEW_IF_RARE), tuning.NEW_IF_COMMON):
            return {}, None
        if parents.declined and random.random() < tuning.DECLINED_PARENT:
            parent, lead, moves = parents.near_miss(random), None, tuning.MOVES_OF_DECLINED
        else:
            (parent, lead), moves = (
                parents.one(random),
                tuning.MOVES if parents.changed else tuning.MOVES_OF_LEAD,
            )
        if parent is None:
            return {}, None
        if random.random() > source.stays_dynamic:
            parent = parent._replace(choices=tightened(parent.choices))
        match random.choices([*moves], [*moves.values()])[0]:
            case "solve":
                source.waiting += (
                    (parent.choices | change, lead) for change in self._solutions(source, parent)
                )
                kept = source.waiting.pop()[0] if source.waiting else {}
            case "pair":
                kept = parents.paired(parent, random)
            case "vary":
                kept = {}
            case move:
                kept = MOVES[move](parent, self._numbers, random)
        return kept or varied(parent, lead, random, bool(parents.changed)), lead

    def _solutions(self, source: _Source, parent: Parent) -> Iterable[Choices]:
        assert source.focus is not None
        drawn = redraw(source.focus, parent.choices) if self._probe else None
        if drawn is None:
            return ()
        with self._probe.active() as facts, Observer().active(), suppress(PasswrightError):
            run_passes(drawn.module, self.judge.passes, verifies=False)
        found = solutions(facts, drawn.picks, self._numbers.tolerances, self.random)
        return islice(found, tuning.SOLUTIONS_PER_PROBE)

    def _attempt(self, source: _Source) -> None:
        (kept, lead), made = self._next(source), Made()
        source.drawn += 1
        self.report.drawn += 1
        gain = self._gain(source, kept, lead, made)
        source.odds.learn(made, not kept, gain)
        if not kept:
            source.new_matches += ((gain > 0) - source.new_matches) * (1 - tuning.MEMORY)
        if self.report.drawn % tuning.DRAWS_PER_COLLECTION == 0 and gc.isenabled():
            gc.collect(1)

    def _gain(self, source: _Source, kept: Choices, lead: Lead | None, made: Made) -> float:
        """Draws a program and judges it. 1 if that tested what the source aims at, with no op to spare."""
        assert source.focus is not None
        is_early = self.report.tested < tuning.TESTS_FOR_RULES
        is_guided = self.random.random() < (tuning.GUIDED if is_early else tuning.GUIDED_LATER)
        picker = source.odds.picker(self.random, made, is_guided)
        drawn = redraw(source.focus, kept, picker)
        if drawn is None or not is_affordable(self.judge, source.focus, drawn.choices):
            return 0
        observer = Observer(covered=self._covered, awaited=lead and lead.place)
        try:
            verdict = self._judged_drawn(source, drawn, observer)
        except NeedsLibrary:
            moderate = replace(source.focus, moderate=True, extremes=False, is_for_library=True)
            if observer.fired[source.rule]:
                source.focus = moderate
            if (drawn := redraw(moderate, drawn.choices, picker)) is None:
                return 0
            verdict = self._judged_drawn(source, drawn, observer := Observer())
        parent, size = Parent(drawn.choices, drawn.picks, [*drawn.paths.values()]), longest(drawn.choices)
        if observer.reached is not None:
            locations = dict.fromkeys(id(op.location) for op in observer.held)
            paths = [drawn.paths[location] for location in locations if location in drawn.paths]
            if lead and observer.reached == lead.place:
                lead.follow(parent, paths)
            else:
                source.parents.furthest.append(Lead(observer.reached, parent, paths))
        misses = [miss for rule, miss in observer.misses.items() if miss.line and source.rule in ("", rule)]
        if misses and not observer.fired and size <= tuning.LONGEST_SHORT and not any(drawn.dynamic):
            source.parents.decline(max(misses, key=lambda miss: (miss.progress, miss.line)), parent)
        if not self.report.tested:
            self._misses.note(observer.misses, drawn.module, len(drawn.choices))
        failure = verdict.failure
        if failure and is_valid(self.judge, drawn, failure):
            is_excused = is_only_rounding(self.judge, failure, observer, size)
            self.failure = None if is_excused else shrink(self.judge, drawn, failure)
        source.dynamic += verdict.is_tested and any(drawn.dynamic)
        if not verdict.is_tested or (source.rule and not observer.fired[source.rule]):
            return 0
        source.smallest = min(source.smallest, drawn.size)
        worth = tuning.WORTH_WITH_SPARE_OP if source.rule else tuning.WORTH_WITH_FURTHER_OP
        is_new_branch = not source.rule and observer.reached not in (None, lead and lead.place)
        gain = 1 if is_new_branch else worth ** (drawn.size - source.smallest)
        gain *= 1 if drawn.inputs else tuning.WORTH_WITHOUT_INPUTS
        is_first = size <= tuning.LONGEST_SHORT and self._changes[verdict.change, _sizes(drawn)] == 1
        if is_first and (not source.parents.changed or self.random.random() < gain):
            source.parents.add(verdict.change, parent)
        return gain

    def _judged_drawn(self, source: _Source, drawn: Drawn, observer: Observer) -> Verdict:
        trials, suits_libraries = trials_of(drawn), drawn.focus.is_for_library
        return self._judged(source, drawn.module, trials, observer, suits_libraries, _sizes(drawn))

    def _judged(
        self,
        source: _Source,
        module: ModuleOp,
        trials: Iterable[Sequence[Array]],
        observer: Observer,
        suits_libraries: bool,
        sizes: Any = None,
    ) -> Verdict:
        def is_stale(change: Change) -> bool:
            self._changes[change, sizes] += 1
            return source.focus is not None and self._changes[change, sizes] > tuning.MOST_REPEATS

        verdict, report = self.judge.verdict(module, trials, observer, is_stale, suits_libraries), self.report
        for key, patterns in observer.considered.items():
            if key not in self._sets:
                self._learn(self._sets.setdefault(key, patterns))
        if verdict.is_tested:
            source.tested += 1
            report.tested += 1
            report.dynamic += _has_dynamic_input(module)
            report.fired.update(observer.fired)
            report.compared_with.update(verdict.references)
            report.ops.update(report.ops.keys() & {op.name for op in walk(module)})
            report.unjudged = {rule: why for rule, why in report.unjudged.items() if not report.fired[rule]}
        elif verdict.excuse:
            source.blind += verdict.is_blind
            self.excuses[verdict.excuse] += 1
            pairs = ((op.name, rule) for op, rule in verdict.lacking.items())
            self.lacking.update({pair: int(number == 0) for number, pair in enumerate(pairs)})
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


def _has_dynamic_input(module: ModuleOp) -> bool:
    types = (view(type) for each in functions_of(module).values() for type in each.function_type.inputs)
    return any(type.dims is not None and None in type.dims for type in types)


def _has_only_rules(each: ModulePass) -> bool:
    return isinstance(each, RulesPass) and all(isinstance(x, Rule) for x in present_rules(each.rules))


def _dialect_of_pass(each: ModulePass) -> RegisteredDialect | None:
    name = each.name.removeprefix("func.func(").removesuffix(")").partition("{")[0]
    owners = (dialect for dialect in REGISTRY if name in dialect.passes)
    return next(owners, None) or REGISTRY.find(name.partition("-")[0])


def _sizes(drawn: Drawn) -> Any:
    """What tells two programs apart whose types do not."""
    return tuple(each.array.shape for each in drawn.inputs.values()) if drawn.dynamic else None
