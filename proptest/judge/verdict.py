"""Decides whether a pipeline treats one module rightly."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.errors import InvalidInput, LimitExceeded, PasswrightError, Unsupported
from ...dialects.core.ops import OpDef
from ...dialects.core.types import Array
from ...dialects.core.verifier import verify
from ...dialects.core.xdsl_private import clone
from ...formats.reproducer import Reproducer
from ...passes.engine.pipeline import passes_of, run_passes, spelling, verify_after
from .contract import CONTRACTS, Contract
from .observer import Observer
from .oracles import ORACLES
from .outlines import Change, change_between, outline, spellings, text_problem
from .sides import Side
from .trial import Trials

_UNKNOWN = Change(0, 0, 0)
_GIST = re.compile(r"(?<= )[a-zA-Z_]{4,}\b(?![./:])")
_REFUSALS = (Unsupported, InvalidInput, LimitExceeded)


@dataclass
class Failure:
    kind: str
    """`crash`, `text`, `run` or `results`."""
    message: str
    before: ModuleOp
    after: ModuleOp | None = None
    inputs: list[Array] | None = None

    @property
    def signature(self) -> tuple[str, str]:
        """What a smaller example must share, so that one crash is not reduced to another."""
        return self.kind, "" if self.kind == "results" else "".join(_GIST.findall(self.message)[:4])


@dataclass
class Verdict:
    failure: Failure | None = None
    references: set[str] = field(default_factory=set)
    """What ran the original, if the passes changed it and the results were compared."""
    excuse: str = ""
    """Why some inputs, or all, told nothing."""
    is_blind: bool = False
    """Whether that is for want of anything independent to compare with."""
    lacking: dict[OpDef, str] = field(default_factory=dict)
    """The ops that only a rule on trial could run, each with that rule."""
    change: Change = _UNKNOWN

    @property
    def is_tested(self) -> bool:
        return bool(self.references)


class Solver(Protocol):
    share: float
    """Of the programs that a search tries by default, those whose time goes to the solver."""

    def suspects(
        self, old: Side, new: Side, passed: Sequence[Sequence[Array]], rules: Collection[str]
    ) -> Iterable[Sequence[Array]]:
        """Inputs that may tell apart two sides which these rules made, and which agreed on those `passed`."""
        ...


@dataclass(frozen=True)
class Judge:
    passes: Sequence[ModulePass] = field(default_factory=list)
    contract: Contract = "rounding"
    oracle: str | None = None
    entry: str | None = None
    assets: Path | None = None
    checks_text: bool = True
    solver: Solver | None = None
    disabled: frozenset[str] = frozenset()
    """Rules that the passes may not use."""
    _read_back: set[Any] = field(default_factory=set)

    def __post_init__(self) -> None:
        for what, given, known in (("contract", self.contract, CONTRACTS), ("oracle", self.oracle, ORACLES)):
            if given is not None and given not in known:
                raise InvalidInput(f"there is no {what} '{given}': choose from {', '.join(known)}")

    @classmethod
    def of(cls, reproducer: Reproducer, assets: Path | None = None) -> "Judge":
        settings: dict[str, Any] = {key: reproducer.settings.get(key) for key in ("oracle", "entry")}
        contract: Any = reproducer.settings.get("contract", "rounding")
        return cls(passes_of(reproducer.pipeline), contract, assets=assets, **settings)

    def reproducer(self, failure: Failure) -> Reproducer:
        settings = {"contract": self.contract, "oracle": self.oracle, "entry": self.entry}
        given = {key: value for key, value in settings.items() if value}
        return Reproducer(failure.before, ",".join(map(spelling, self.passes)), failure.inputs, given)

    def runs(self, module: ModuleOp, inputs: Sequence[Array]) -> bool:
        with suppress(PasswrightError):
            return bool(Side(module, self.entry, self.assets).run(inputs))
        return False

    def failure(
        self, module: ModuleOp, inputs: Sequence[Array] | None, insists: bool = False
    ) -> Failure | None:
        """With `insists`, a module that could not be judged is an error, not a success."""
        verdict = self.verdict(module, [] if inputs is None else [inputs], Observer())
        if insists and verdict.excuse:
            raise InvalidInput(verdict.excuse)
        return verdict.failure

    def verdict(
        self,
        module: ModuleOp,
        trials: Iterable[Sequence[Array]],
        observer: Observer,
        is_stale: Callable[[Change], bool] | None = None,
        suits_libraries: bool = True,
    ) -> Verdict:
        """`is_stale` may spare the runs of a change that it has seen before. Only a search gives one, and only then
        is the solver asked: a failure shrinks on inputs of its own.

        Raises `NeedsLibrary` if a library must run the original, unless the module `suits_libraries`.
        """
        after = clone(module)
        untouched, observer.disabled = outline(after), observer.disabled | self.disabled
        try:
            with observer.active():
                run_passes(after, self.passes, verifies=len(self.passes) > 1)
            is_unchanged = outline(after) == untouched
            if not is_unchanged and len(self.passes) == 1:
                verify_after(self.passes[0], after)
        except _REFUSALS as error:
            return Verdict(excuse=str(error))
        except PasswrightError as error:
            try:
                verify(module)
            except PasswrightError as invalid:
                return Verdict(excuse=f"the program was invalid before the pass: {invalid}")
            return Verdict(Failure("crash", str(error), module))
        # With no passes, the interpreter itself is on trial.
        if (self.passes or not self.oracle) and is_unchanged:
            return Verdict()
        change = _UNKNOWN if is_stale is None else change_between(module, after)
        if is_stale and is_stale(change):
            return Verdict()
        if self.checks_text and (spelled := spellings(after) - spellings(module) - self._read_back):
            if problem := text_problem(after):
                return Verdict(Failure("text", problem, module, after))
            self._read_back.update(spelled)
        fired = observer.fired if is_stale else None
        verdict = self.compared(module, after, trials, frozenset(observer.functions), suits_libraries, fired)
        verdict.change = change
        return verdict

    def compared(
        self,
        module: ModuleOp,
        after: ModuleOp,
        trials: Iterable[Sequence[Array]],
        on_trial: frozenset[Callable[..., Any]],
        suits_libraries: bool = True,
        fired: Collection[str] | None = None,
    ) -> Verdict:
        """Runs both. `on_trial` are the functions of the rules that made `after`. With `fired`, it asks the solver."""
        old = Side(module, self.entry, self.assets)
        new = old.of(after) if self.passes else old
        both = Trials(old, new, on_trial, self.contract, self.oracle, suits_libraries)
        verdict, passed = Verdict(), list[Sequence[Array]]()

        def suspects() -> Iterable[Sequence[Array]]:
            if self.solver and fired is not None and self.passes and passed:
                # `both.old` may by now have the rules on trial back.
                without = Side(module, self.entry, self.assets, on_trial)
                yield from self.solver.suspects(without, new, passed[:], fired)

        for inputs in chain(trials, suspects()):
            finding = both.judge(inputs)
            passed += [inputs] * bool(finding.references)
            verdict.references.update(finding.references)
            if finding.problem:
                verdict.failure = Failure(finding.kind, finding.problem, module, after, list(inputs))
                break
            verdict.excuse = finding.excuse or verdict.excuse
            if finding.is_blind:
                verdict.is_blind, verdict.lacking = True, finding.lacking
                break
        return verdict
