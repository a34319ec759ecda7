"""`hunt`: one call that finds the faults of anyone's optimizer."""

import math
import os
import secrets
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from tqdm import tqdm
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import ExecutionError, InvalidInput, PasswrightError, import_extra
from ...dialects.core.progress import SHOWS_PROGRESS
from ...dialects.core.stock.definition import AnyOp
from ...passes.engine.plugins import LOADING
from ..counterexamples import NothingTested
from ..draw.catalog import find_ops, generators_of
from ..judge.contract import Contract
from .findings import Cause, Finding
from .folder import Folder, versions_of
from .jobs import Submit, playing
from .outcome import Findings
from .pieces import Piece, pieces_of
from .referee import REFUSED, UNCHANGED, Referee
from .rounds import Haul, Hunter, Round
from .target import External, Optimizer, external

_USUAL_SECONDS, _BAR = 60, "{bar} {elapsed}{postfix}"
_ROUND_PROGRAMS, _ROUND_SECONDS, _ROUND_PIECES = 200, 2.0, 20
"""Jobs share what they have found only between rounds."""


@dataclass
class _Campaign:
    target: External
    first: Round
    """What all rounds have in common."""
    found: Findings
    folder: Folder | None
    pieces: Sequence[Piece]
    seconds: float
    programs: float
    start: float = field(default_factory=time.monotonic)
    rounds: int = 0
    causes: list[tuple[Cause, Finding]] = field(default_factory=list[tuple[Cause, Finding]])
    """Each with the finding that stands for it. Those of duplicates too, so that none is shrunk twice."""

    def recall(self, referee: Referee) -> None:
        """Judges the findings of earlier hunts again."""
        assert self.folder is not None
        for finding in self.folder.earlier():
            assert finding.folder is not None
            try:
                ruling = referee.verdict(finding.before, [finding.inputs], model=finding.model)
            except PasswrightError as error:
                raise InvalidInput(f"this finding is damaged: {error}", place=str(finding.folder)) from None
            if ruling.failure:
                is_back = finding.folder.name in self.folder.fixed
                (self.found if is_back else self.found.known).append(finding)
                self.folder.fixed.discard(finding.folder.name)
                self.causes.append((finding.cause, finding))
            elif ruling.is_tested or ruling.excuse in (UNCHANGED, REFUSED):
                self.found.fixed.append(finding)
                self.folder.fixed.add(finding.folder.name)
            else:
                self.found.unjudged.append(finding)

    def _keep(self, finding: Finding) -> None:
        twin = next((own for cause, own in self.causes if cause.is_same(finding.cause)), None)
        # Only a finding of this hunt has a size. The folders of earlier ones stay as they are.
        if twin is not None and not (twin.size and finding.is_clearer_than(twin)):
            self.causes.append((finding.cause, twin))
            return
        self.found.append(finding := self.folder.add(finding) if self.folder else finding)
        if twin is not None:
            self.found.remove(twin)
            if self.folder:
                self.folder.remove(twin)
        self.causes = [(cause, finding if own is twin else own) for cause, own in self.causes]
        self.causes.append((finding.cause, finding))
        self.save()

    def save(self) -> None:
        self.found.seconds = time.monotonic() - self.start
        if self.folder:
            self.folder.save(self.found.seconds, self.found.tally.programs, str(self.found))

    def _next(self, patterns: Any, promised: int, jobs: int) -> Round | None:
        seconds = self.start + self.seconds - time.monotonic()
        share = max(self.programs / jobs, 1)
        programs = min(self.programs - self.found.tally.programs - promised, share, _ROUND_PROGRAMS)
        if programs < 1 or (seconds <= 0 and self.rounds):
            return None
        self.rounds += 1
        seed = f"{self.first.seed} {self.rounds}"
        return replace(
            self.first,
            seed=seed,
            programs=int(programs),
            seconds=min(seconds, _ROUND_SECONDS) if seconds < math.inf else seconds,
            known=[cause for cause, _ in self.causes],
            pieces=Random(seed).sample(self.pieces, min(len(self.pieces), _ROUND_PIECES)),
            patterns=patterns,
        )

    def run(self, submit: Submit, jobs: int, show: Callable[[], object]) -> None:
        pending: dict[Future[Haul], Round] = {}
        idle: list[Any] = [{} for _ in range(jobs)]
        try:
            while True:
                while idle and (
                    round := self._next(idle[-1], sum(x.programs for x in pending.values()), jobs)
                ):
                    idle.pop()
                    pending[submit(round)] = round
                if not pending:
                    return
                for future in wait(pending, 1, FIRST_COMPLETED).done:
                    del pending[future]
                    idle.append((haul := future.result()).patterns)
                    self.found.tally.add(haul.tally)
                    for finding in haul.findings:
                        self._keep(finding)
                show()
        except BrokenExecutor as error:
            raise ExecutionError(f"a job of the hunt has died: {error}") from error
        finally:
            for future in pending:
                future.cancel()

    def show(self, bar: Any) -> None:
        done = (time.monotonic() - self.start) / self.seconds, self.found.tally.programs / self.programs
        bar.set_postfix_str(
            f"{self.found.tally.programs} programs, {len(self.found)} findings", refresh=False
        )
        bar.update(min(max(done), 1) - bar.n)


def _wanted(ops: Iterable[str | AnyOp], target: External) -> list[str]:
    drawable = {each.definition.name for each in generators_of(target.format_name)}
    names = [op.name for op in find_ops(ops)]
    if strangers := [name for name in names if name not in drawable]:
        raise InvalidInput(f"a hunt for {target.format_name} cannot draw {strangers[0]}")
    return names


def _insist_on_tests(found: Findings) -> None:
    tally = found.tally
    if not (found or found.known or tally.compared or tally.excuses[UNCHANGED] or found.is_interrupted):
        why = "".join(f": {count} were {excuse}" for excuse, count in tally.excuses.most_common(1))
        raise NothingTested(f"none of {tally.programs} programs could be judged{why}")


def hunt(
    target: External | Optimizer,
    seconds: float | None = None,
    seed: int | None = None,
    ops: Iterable[str | AnyOp] | None = None,
    *,
    max_programs: int | None = None,
    contract: Contract = "fast-math",
    pieces_from: ModuleOp | str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
) -> Findings:
    """The distinct faults of an optimizer: an `external`, or what that takes, such as the name of a preset.

    It ends after `seconds` or `max_programs`, by default after a minute, or at Ctrl-C. With `output`, each finding
    becomes a folder there, and only those that were not there already are returned. `jobs` rounds are played at
    a time: in local processes, or else on the `executor`.
    """
    if LOADING.get():
        warnings.warn(skipped := "`--load` reads a file's rules, and skips its calls of hunt", stacklevel=2)
        return Findings(skipped, seed or 0)
    target = target if isinstance(target, External) else external(target)
    if not all(number is None or number > 0 for number in (seconds, max_programs, jobs)):
        raise InvalidInput("the time, and the numbers of programs and of jobs, must be positive")
    if (seed := secrets.randbelow(1 << 32) if seed is None else seed) < 0:
        raise InvalidInput("a seed cannot be negative")
    import_extra(target.format.runtime, "hunt")
    with closing(hunter := Hunter(target)):
        referee, wanted = replace(hunter.referee(contract), is_patient=True), _wanted(ops or (), target)
        source = (
            pieces_from if pieces_from is None or isinstance(pieces_from, ModuleOp) else Path(pieces_from)
        )
        pieces = [] if source is None else pieces_of(source, target.format, seed)
        folder = None if output is None else Folder(Path(output), target)
        found = Findings(f"{target.label}, with {versions_of(target)}", seed)
        # A hunt that resumes draws other programs.
        first = Round(
            secrets.token_hex(8), contract, wanted, f"{seed} {(folder and folder.hunts) or 0}", 0, 0, (), ()
        )
        limits = seconds or (math.inf if max_programs else _USUAL_SECONDS), max_programs or math.inf
        campaign = _Campaign(target, first, found, folder, pieces, *limits)
        is_shown, token = SHOWS_PROGRESS.get(), SHOWS_PROGRESS.set(False)
        try:
            if folder:
                campaign.recall(referee)
            with (
                playing(hunter, jobs, executor) as submit,
                tqdm(total=1, bar_format=_BAR, leave=False, disable=None if is_shown else True) as bar,
            ):
                campaign.run(submit, jobs, lambda: campaign.show(bar))
        except KeyboardInterrupt:
            found.is_interrupted = True
        finally:
            SHOWS_PROGRESS.reset(token)
        campaign.save()
    _insist_on_tests(found)
    return found
