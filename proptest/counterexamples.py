"""`check_pass`: one call that tests a real pass."""

import importlib
import secrets
import shlex
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from hypothesis.strategies import SearchStrategy
from xdsl.dialects.builtin import ModuleOp

from .. import formats
from ..dialects.core.errors import InvalidInput, PasswrightError
from ..dialects.core.ops import OpDef
from ..dialects.core.registry import REGISTRY
from ..dialects.core.stock.definition import AnyOp
from ..dialects.core.types import Array
from ..passes.engine.driver import name_of
from ..passes.engine.pipeline import Pipeline, RulesPass, passes_of
from ..passes.engine.plugins import LOADING
from .draw.catalog import OR_PROGRAMS, dialect_name, find_ops, is_plumbing, known_op
from .draw.draft import GENERATORS
from .draw.drawing import draw_program
from .draw.focus import Aim, Focus
from .judge.contract import Contract
from .judge.observer import authors_of
from .judge.verdict import Failure, Judge
from .prove.spot_checks import SpotChecks
from .reduce.bisection import Culprit, find_culprit
from .reduce.naming import named
from .reduce.reducer import reduce_module
from .search.jobs import run_jobs
from .search.loop import Search
from .search.report import Report
from .view.page import framed, page_of_failure, page_of_pair
from .view.values import Case

_GUESSES = 300
"""At an op with no generator. One that suits the guess at all is drawn within a few dozen."""


class Counterexample(PasswrightError, AssertionError):
    """A program that the pass treats wrongly. `after` is None if the pass crashed."""

    def __init__(
        self,
        failure: Failure,
        culprit: Culprit | None = None,
        reproducer: Path | None = None,
        judge: Judge | None = None,
    ):
        super().__init__(describe(failure, culprit))
        self.before: ModuleOp = failure.before
        self.after: ModuleOp | None = failure.after
        self.inputs: list[Array] = failure.inputs or []
        self.rule: str | None = culprit.rewrite.rule if culprit and culprit.rewrite else None
        self.reproducer = reproducer
        self._judge = judge

    def page(self) -> str:
        """HTML that shows both programs, their values, and the first op at which those differ."""
        message, inputs = self.message.partition("\n\n")[0], self.inputs if self.after else None
        if self._judge is not None:
            return page_of_failure(self._judge, self.before, inputs, message, "counterexample")
        return page_of_pair(self.before, self.after, "counterexample", self.rule or "", Case(message, inputs))

    def _repr_html_(self) -> str:
        return framed(self.page())

    def _render_traceback_(self) -> list[str]:
        """IPython asks for this when nothing catches the exception."""
        importlib.import_module("IPython.display").display({"text/html": self._repr_html_()}, raw=True)
        return f"{type(self).__name__}: {self}".splitlines()


class NothingTested(PasswrightError, AssertionError):
    """The pass changed none of the programs, or nothing could judge it, so the check shows nothing."""


def describe(failure: Failure, culprit: Culprit | None) -> str:
    parts = [f"{culprit} is wrong: {failure.message}" if culprit else failure.message]
    for title, module in (("before", failure.before), ("after", failure.after)):
        parts += [] if module is None else [f"// {title}\n{formats.to_text(module).rstrip()}"]
    if failure.inputs:
        with np.printoptions(threshold=200):
            lines = (
                f"#{index} = {np.array2string(x, separator=', ')}" for index, x in enumerate(failure.inputs)
            )
            parts.append("\n".join(["// inputs", *lines]))
    return "\n\n".join(parts)


def reduced(judge: Judge, failure: Failure) -> Failure:
    """The smallest module that we can find which fails in the same way."""
    smallest, quick = failure, replace(judge, checks_text=failure.kind == "text")

    def fails(module: ModuleOp, inputs: Sequence[Array] | None) -> bool:
        nonlocal smallest
        found = quick.failure(module, inputs)
        if found is None or found.signature != failure.signature:
            return False
        smallest = found
        return True

    reduce_module(failure.before, failure.inputs and list(failure.inputs), fails, judge.entry, judge.assets)
    return smallest


def replay_command(judge: Judge, path: Path) -> str:
    authors = [author for each in judge.passes for author in authors_of(each)]
    authors = [*(type(each) for dialect in REGISTRY for each in dialect.functions), *authors]
    made = (file for each in judge.passes if Path(file := str(getattr(each, "source", ""))).is_file())
    files = dict.fromkeys([*filter(None, map(_source_file, authors)), *made])
    return shlex.join(["passwright", "replay", str(path), *(word for f in files for word in ("--load", f))])


def _source_file(author: Any) -> str | None:
    codes = [getattr(member, "__code__", None) for member in (author, *vars(author).values())]
    files = [code.co_filename for code in codes if code]
    files.append(getattr(sys.modules.get(author.__module__), "__file__", ""))
    return next(
        (file for file in files if file and "xdsl" not in Path(file).parts and Path(file).is_file()), None
    )


def _drawable(ops: Iterable[str | AnyOp]) -> list[OpDef]:
    found, random = find_ops(ops), Random(0)
    for op in (op for op in found if not is_plumbing(op) and op.name not in GENERATORS):
        focus = Focus(dialect_name(op), [op], Aim(op), moderate=True)
        guesses = (draw_program(focus, lambda _, count: random.randrange(count)) for _ in range(_GUESSES))
        if not any(guesses):
            raise InvalidInput(f"{op.name} cannot be drawn: it has no `@generates`. {OR_PROGRAMS}")
    return found


def _insist_on_tests(hunt: Search) -> None:
    """Raise unless the search has tested what it was asked to."""
    __tracebackhide__ = True
    report, passes = hunt.report, hunt.judge.passes
    # A shipped pass may have a rule that only some other library can judge. The report lists those.
    asked = {name_of(rule) for each in passes if isinstance(each, RulesPass) for rule in each.rules}
    asked |= hunt.users_rules
    asked |= {rule for op, rule in hunt.lacking if op in report.ops}
    is_mostly_unjudged = hunt.lacking.total() > report.tested
    for rule, reason in report.unjudged.items():
        if rule in asked or is_mostly_unjudged:
            raise NothingTested(reason)
    why = "".join(f" ({count} times: {excuse})" for excuse, count in hunt.excuses.most_common(1))
    if missed := hunt.missed_ops():
        raise NothingTested(f"no program with {', '.join(missed)} could be compared{why}")
    if not report.tested:
        raise NothingTested(
            f"the pass changed none of {report.drawn} programs that could be judged{why}: "
            "name the ops that it rewrites with `ops`, or give it `programs`"
            + "".join(f"\n\n{miss}" for miss in [hunt.nearest_miss()] if miss)
        )


def search(
    judge: Judge,
    ops: Iterable[str | AnyOp] | None,
    max_examples: int | None,
    seed: int | None,
    programs: SearchStrategy[Any] | None = None,
    seconds: float | None = None,
    watch: Callable[[Report], Any] = id,
    jobs: int = 1,
) -> Report:
    __tracebackhide__ = True
    if not judge.passes and not judge.oracle:
        raise InvalidInput("there is nothing to check: give a pass, or an oracle to hold the interpreter to")
    if (max_examples is not None and max_examples < 1) or (seconds is not None and not seconds > 0):
        raise InvalidInput("the number of examples and the time must be positive")
    if not isinstance(jobs, int) or jobs < 1:
        raise InvalidInput(f"jobs must be a whole number of at least 1, not {jobs!r}")
    if programs is None:
        favoured = _drawable(ops or ())
    else:  # they need not be ops that we can draw
        names = [ops] if isinstance(ops, str) else ops or ()
        favoured = [found for op in names if (found := known_op(op))]
    if judge.passes and judge.solver is None:
        judge = replace(judge, solver=SpotChecks(judge.contract, max_examples))
    start = partial(Search, judge, favoured, strategy=programs)
    seed = secrets.randbelow(1 << 32) if seed is None else seed
    hunt = run_jobs(start, seed, jobs, max_examples, seconds, watch)
    if hunt.failure is not None:
        failure = reduced(judge, hunt.failure)
        culprit = find_culprit(judge, failure.before, failure.inputs)
        failure = named(judge, failure, culprit.rewrite.rule if culprit and culprit.rewrite else None)
        error = Counterexample(failure, culprit, path := judge.reproducer(failure).save(), judge)
        error.message += (
            f"\n\nfound with seed {hunt.report.seed}; replay it with: {replay_command(judge, path)}"
        )
        raise error
    _insist_on_tests(hunt)
    hunt.report.solver = f"{judge.solver}{' (in the first job)' * (jobs > 1)}" if judge.solver else ""
    return hunt.report


def check_pass(
    pipeline_or_pass: Pipeline,
    ops: Iterable[str | AnyOp] | None = None,
    max_examples: int | None = None,
    seed: int | None = None,
    *,
    contract: Contract = "rounding",
    oracle: str | None = None,
    programs: SearchStrategy[Any] | None = None,
    seconds: float | None = None,
    jobs: int = 1,
) -> Report:
    """Raise `Counterexample` if the pass crashes, never ends, leaves bad IR or changes a program's results.

    `ops` names ops to favour. `max_examples` counts the programs that the pass changes. `programs`
    is a Hypothesis strategy of (module, inputs) to use in place of drawn ones. `jobs` processes share the work.
    """
    __tracebackhide__ = True
    if LOADING.get():  # `--load` wants a script's rules, and may be replaying this very check
        report = Report(seed or 0, skipped="`--load` reads a file's rules, and skips its calls of check_pass")
        warnings.warn(str(report), stacklevel=2)
        return report
    judge = Judge(passes_of(pipeline_or_pass), contract, oracle)
    return search(judge, ops, max_examples, seed, programs, seconds, jobs=jobs)
