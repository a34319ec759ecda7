"""Shares a search among processes. Each runs a search of its own, with a seed of its own.

They are forked, because a user's rule is often a closure, which no other process could import.
"""

import multiprocessing
import time
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import NamedTuple, NoReturn

from ... import formats
from ...dialects.core.types import Array
from ..judge.oracles import ORACLES
from ..judge.verdict import Failure
from . import tuning
from .loop import Search
from .report import Report


class _Fault(NamedTuple):
    kind: str
    message: str
    text: str
    inputs: list[Array] | None


class _Tally(NamedTuple):
    """What a search has done, in a form that can be sent."""

    report: Report
    excuses: Counter[str]
    lacking: Counter[tuple[str, str]]
    users_rules: set[str]
    fault: _Fault | None


class _Stop(BaseException):
    """Not an `Exception`, so that neither a pass nor the judge catches it."""


@dataclass
class _Job:
    start: Callable[[int], Search]
    seed: int
    examples: int | None
    share: float
    pipe: Connection | None = None
    tally: _Tally | None = None
    is_lost: bool = False
    """Whether its process has died or hangs, perhaps on a program that shows a fault."""

    def run(self, seconds: float | None) -> _Tally:
        (search := self.start(self.seed)).run(self.examples, seconds, id, self.share)
        fault = None
        if failure := search.failure:
            text = formats.to_text(failure.before, generic=True, locations=True)
            fault = _Fault(failure.kind, failure.message, text, failure.inputs)
        return _Tally(search.report, search.excuses, search.lacking, search.users_rules, fault)

    def fork(self, seconds: float | None, cleanup: ExitStack) -> None:
        context = multiprocessing.get_context("fork")
        self.pipe, writer = context.Pipe(duplex=False)
        process = context.Process(target=self._serve, args=(seconds, writer), daemon=True)
        with writer, warnings.catch_warnings(action="ignore"):  # of threads, which the child does not need
            process.start()
        for step in (self.pipe.close, process.join, process.kill):
            cleanup.callback(step)

    def _serve(self, seconds: float | None, writer: Connection) -> None:
        def give_up(*_: object) -> NoReturn:
            raise _Stop

        ORACLES.update(dict.fromkeys(ORACLES, give_up))  # a library's threads do not survive a fork
        with suppress(Exception, KeyboardInterrupt):  # the first process runs into the same, and reports it
            try:
                writer.send(self.run(seconds))
            except _Stop:
                writer.send(None)

    def collect(self, patience: float | None) -> None:
        """With `patience`, it is lost unless it ends within so many seconds."""
        if self.pipe is None:
            return
        if self.pipe.poll(patience or 0):
            try:
                self.tally = self.pipe.recv()
            except EOFError:
                self.is_lost = True
            self.pipe = None
        elif patience is not None:
            self.pipe, self.is_lost = None, True


def run_jobs(
    start: Callable[[int], Search],
    seed: int,
    count: int,
    max_examples: int | None,
    seconds: float | None,
    watch: Callable[[Report], object],
) -> Search:
    """The first search, with what all have done. What no other process could do is done in this one."""
    count, began = min(count, max_examples or count), time.monotonic()
    shares = [max_examples and len(range(index, max_examples, count)) for index in range(count)]
    others = [_Job(start, seed + index, shares[index], 1 / count) for index in range(1, count)]

    def look_around(report: Report) -> None:
        watch(report)
        for job in others:
            job.collect(None)
            if job.tally and job.tally.fault:
                raise _Stop

    first = start(seed)
    with ExitStack() as cleanup:
        for job in others if _can_fork() else ():
            job.fork(seconds, cleanup)
        with suppress(_Stop):
            first.run(shares[0], seconds, look_around, 1 / count)
        patience = (time.monotonic() - began) * tuning.PATIENCE_WITH_JOB + tuning.SECONDS_FOR_JOB
        for job in sorted(others, key=lambda job: not (job.tally and job.tally.fault)):
            if first.failure is not None:
                break
            job.collect(patience)
            left = seconds and (seconds if job.is_lost else began + seconds - time.monotonic())
            if job.tally or left is None or left > 0:
                _add(first, job.tally or job.run(left))
    return first


def _can_fork() -> bool:
    return "fork" in multiprocessing.get_all_start_methods() and not multiprocessing.current_process().daemon


def _add(search: Search, tally: _Tally) -> None:
    search.report.add(tally.report)
    search.excuses.update(tally.excuses)
    search.lacking.update(tally.lacking)
    search.users_rules |= tally.users_rules
    if fault := tally.fault:
        module = formats.parse(fault.text, allow_unregistered=True)
        found = search.judge.failure(module, fault.inputs)
        search.failure = found or Failure(fault.kind, fault.message, module, None, fault.inputs)
        search.report.seed = tally.report.seed
