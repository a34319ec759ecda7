"""One job's share of a hunt, a round at a time. All that goes in and out of a round can be pickled."""

import copy
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import PasswrightError
from ...dialects.core.progress import long_work
from ...dialects.core.types import Array
from ..draw.choices import FORM, Choices, Key, Pin
from ..draw.drawing import redraw
from ..draw.drawn import Drawn
from ..draw.trials import trials_of
from ..judge.contract import Contract
from ..search.variation import Parent, varied
from .changes import op_names
from .findings import HANG, Cause, Finding
from .inquiry import investigate, is_known
from .pieces import Piece
from .plans import Plan, Planner
from .referee import SLIPS, Fault, Referee, Ruling, runtime_for
from .target import External

_NEW_PLANS, _PIECES = 0.6, 0.25
"""The shares of programs that have no parent, and that are cut from the user's model."""
_PARENTS_PER_PATTERN, _DRAWS_PER_PLAN, _PLANS_PER_PROGRAM = 6, 3, 10
_COST_OF_KNOWN_FAULT = 6
"""A pattern that meets a known fault is held back as if it had been tried so many times."""
_PLAINNESS = (0, 0, 0.4, 0.7)
"""The share of attributes, of optional operands or of types that are left plain: most rules match only such."""
_PLAIN_OPERANDS = 0.6
"""The share of free operands that are made inputs. A chain on constants is only folded, and more ops are slow."""
_NUDGED, _NUDGES = 0.15, (1e-9, -1e-9, 4e-6, -4e-6, 1e-3)
"""The share of variations that only move a constant, and by how much: many rules match with a tolerance."""
_SECONDS_TO_SHRINK = 30


class _Seed(NamedTuple):
    plan: Plan
    version: int
    choices: Choices
    constants: list[tuple[Key, float]]

    def varied(self, random: Random) -> Choices:
        if self.constants and random.random() < _NUDGED:
            key, number = random.choice(self.constants)
            return self.choices | {key: Pin(number + random.choice(_NUDGES))}
        return varied(Parent(self.choices, {}), None, random, True)


@dataclass
class _Pattern:
    """Ops that the optimizer has rewritten together, and programs in which it did."""

    seeds: list[_Seed] = field(default_factory=list[_Seed])
    tried: int = 0


@dataclass
class Tally:
    programs: int = 0
    compared: int = 0
    """Those that were judged: all but the excused ones."""
    excuses: Counter[str] = field(default_factory=Counter[str])
    ops: Counter[str] = field(default_factory=Counter[str])
    """In how many of the programs compared each op was."""
    rewritten: Counter[str] = field(default_factory=Counter[str])

    def add(self, other: "Tally") -> None:
        self.programs += other.programs
        self.compared += other.compared
        self.excuses += other.excuses
        self.ops += other.ops
        self.rewritten += other.rewritten


@dataclass(frozen=True)
class Round:
    hunt: str
    """Tells apart the hunts that share a process."""
    contract: Contract
    ops: Sequence[str]
    seed: str
    programs: int
    seconds: float
    """Infinite if only the programs count, so that the outcome does not depend on the machine."""
    known: Sequence[Cause]
    pieces: Sequence[Piece]
    patterns: dict[tuple[str, ...], _Pattern] = field(default_factory=dict[tuple[str, ...], _Pattern])
    """What the job has learned."""


@dataclass
class Haul:
    patterns: dict[tuple[str, ...], _Pattern]
    tally: Tally = field(default_factory=Tally)
    findings: list[Finding] = field(default_factory=list[Finding])


class Hunter:
    """It owns the worker processes, and so serves one thread."""

    def __init__(self, target: External, is_over: Callable[[], bool] = lambda: False) -> None:
        self.target, self.is_over = copy.copy(target), is_over
        self.runtime = runtime_for(target)
        self._planner = cache(lambda *ops: Planner(target.format, ops))

    def referee(self, contract: Contract) -> Referee:
        return Referee(contract=contract, target=self.target, runtime=self.runtime, is_over=self.is_over)

    def close(self) -> None:
        self.target.close()
        self.runtime.close()

    def play(self, round: Round) -> Haul:
        with long_work("hunting"), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _Play(self.referee(round.contract), self._planner(*round.ops), round).run()


_HERE = threading.local()


def play_anywhere(target: External, round: Round) -> Haul:
    """For an executor. Each of its threads keeps its workers from one round to the next."""
    if getattr(_HERE, "hunt", None) != round.hunt:
        _HERE.hunt, _HERE.hunter = round.hunt, Hunter(target)
    return _HERE.hunter.play(round)


class _Play:
    def __init__(self, referee: Referee, planner: Planner, round: Round) -> None:
        self.referee, self.planner, self.round = referee, planner, round
        self.random, self.haul, self.known = Random(round.seed), Haul(round.patterns), [*round.known]
        self.chains = [piece.chain for piece in round.pieces]

    def run(self) -> Haul:
        """A finding ends the round, so that it is saved, and the other jobs learn of it."""
        end, haul, pieces = (
            time.monotonic() + self.round.seconds,
            self.haul,
            (x for x in self.round.pieces if x.model),
        )
        while haul.tally.programs < self.round.programs and not haul.findings:
            if time.monotonic() > end or self.referee.is_over():
                break
            haul.tally.programs += 1
            if self.random.random() < _PIECES and (piece := next(pieces, None)):
                self._try_piece(piece)
            elif haul.patterns and self.random.random() > _NEW_PLANS:
                self._try_variation()
            else:
                self._try_new()
        return haul

    def _drawn(self, plan: Plan, kept: Callable[[], Choices]) -> Drawn | None:
        random, plainness = self.random.random, {FORM: _PLAIN_OPERANDS, "extra": _PLAIN_OPERANDS}
        plainness |= {label: self.random.choice(_PLAINNESS) for label in ("attribute", "optional", "dtype")}

        def pick(key: Key, options: Sequence[object]) -> int:
            return 0 if random() < plainness.get(key.label, 0) else int(random() * len(options))

        for _ in range(_DRAWS_PER_PLAN):
            with suppress(*SLIPS):  # a chain may give a generator an operand that it does not expect
                if drawn := redraw(self.planner.focus(plan), kept(), pick):
                    return drawn
        return None

    def _try_new(self) -> None:
        for _ in range(_PLANS_PER_PROGRAM):
            learned = self.chains if self.chains and self.random.random() < 0.5 else [*self.haul.patterns]
            if drawn := self._drawn(plan := self.planner.new(self.random, learned), dict):
                self._try_drawn(plan, self.planner.version(self.random), drawn)
                return
        self.haul.tally.excuses["not drawn"] += 1

    def _try_variation(self) -> None:
        patterns = [*self.haul.patterns.values()]
        [pattern] = self.random.choices(patterns, [1 / (1 + each.tried) for each in patterns])
        seed = self.random.choice(pattern.seeds)
        pattern.tried += 1
        if drawn := self._drawn(seed.plan, lambda: seed.varied(self.random)):
            is_faulty = self._try_drawn(seed.plan, self.planner.version(self.random, seed.version), drawn)
            pattern.tried += _COST_OF_KNOWN_FAULT * is_faulty
        else:
            self._try_new()

    def _try_drawn(self, plan: Plan, version: int, drawn: Drawn) -> bool:
        """Whether the optimizer failed."""
        ruling = self._judged(replace(self.referee, version=version), drawn.module, trials_of(drawn), drawn)
        is_parent = not ruling.failure and drawn.choices
        floats = [
            (key, x) for key, (x, _) in drawn.picks.items() if key.label == "constant" and type(x) is float
        ]
        for key in sorted(ruling.rewritten.patterns) if is_parent else ():
            pattern = self.haul.patterns.setdefault(key, _Pattern())
            pattern.seeds.append(_Seed(plan, version, drawn.choices, floats))
            if len(pattern.seeds) > _PARENTS_PER_PATTERN:  # the larger of two goes
                pair = self.random.sample(range(len(pattern.seeds)), 2)
                del pattern.seeds[max(pair, key=lambda n: len(pattern.seeds[n].choices))]
        return ruling.failure is not None

    def _try_piece(self, piece: Piece) -> None:
        try:
            module = self.referee.target.format.imported(piece.model, piece.model)
        except PasswrightError:
            self.haul.tally.excuses["not valid beyond doubt"] += 1
            return
        self._judged(self.referee, module, piece.trials(self.random.getrandbits(32)), None)

    def _judged(
        self, referee: Referee, module: ModuleOp, trials: Iterable[Sequence[Array]], drawn: Drawn | None
    ) -> Ruling:
        tally, ops = self.haul.tally, op_names(module)
        if any(each.kind == HANG and each.ops and each.ops <= ops for each in self.known):
            tally.excuses["skipped for a known hang"] += 1
            return Ruling()
        ruling = referee.verdict(module, trials)
        if ruling.is_tested:
            tally.compared += 1
            tally.ops.update(ops)
            tally.rewritten.update(ruling.rewritten.ops)
        else:
            tally.excuses[ruling.excuse] += 1
        if isinstance(fault := ruling.failure, Fault) and not is_known(referee, fault, self.known):
            seconds = _SECONDS_TO_SHRINK if self.round.seconds < np.inf else np.inf
            if finding := investigate(referee, fault, drawn, seconds):
                self.haul.findings.append(finding)
            else:
                tally.excuses["with a fault that did not show again"] += 1
        return ruling
