"""The judge of an external optimizer. It convicts only where an independent runtime and our own agree."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import PasswrightError
from ...dialects.core.types import Array, is_array, kind_of, limits_of
from ..judge.contract import LIBRARY_SLACK, Comparison
from ..judge.observer import Observer
from ..judge.sides import Side, stands
from ..judge.trial import Trials
from ..judge.verdict import Failure, Judge, Verdict
from ..judge.widening import narrow_eps, widen, widen_array
from .changes import Rewritten, op_names, rewritten
from .findings import CRASH, HANG, INVALID, WRONG, Witness
from .format import format_named
from .target import External
from .watching import Step, floats_in, is_near_limits, watch
from .worker import Reply, Worker, gist

UNCHANGED, REFUSED = "left as they were", "refused as not supported"
_IN_DOUBT = "different, but only by rounding or where nothing is promised"
SLIPPED = "not judged, for an error in passwright"
SLIPS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError)
_MOST_TRIALS, _MOST_HEARINGS = 12, 3
"""Sets of inputs for one program, and how many of those that differ are looked into."""
_RUNTIME_SECONDS = 30
_DOUBT = 4
"""An element is wrong only if it is this much further from the runtime's than ours is."""
Results = dict[str, Array]


class Ran(NamedTuple):
    results: list[Results | str]
    """For each set of inputs, or else the error."""
    compiled: list[str]
    """The ops that the runtime made of the model, if it tells."""


def _run(format: str, model: bytes, feeds: Sequence[Results], optimized: bool, off: Sequence[str]) -> Ran:
    plain = format_named(format).plain
    run, compiled = plain.load(plain.read(model), optimized, off)

    def attempt(feed: Results) -> Results | str:
        try:
            return run(feed)
        except Exception as error:  # they share no base class
            return " ".join(str(error).split())

    return Ran([*map(attempt, feeds)], compiled)


def runtime_for(target: External) -> Worker:
    return Worker(partial(_run, target.format_name), forks=target.format.is_light)


@dataclass
class Fault(Failure):
    mark: str = ""
    """How it crashed, or why it is invalid, in words that do not depend on the model."""
    is_located: bool = False
    """Whether the mark is a place in the optimizer's code."""
    change: Rewritten = field(default_factory=Rewritten)
    model: bytes = b""
    returned: bytes = b""
    witness: Witness | None = None
    expected: Results = field(default_factory=Results)
    got: Results = field(default_factory=Results)

    @property
    def signature(self) -> tuple[str, str]:
        return self.kind, self.mark if self.kind == CRASH else ""


@dataclass
class Ruling(Verdict):
    rewritten: Rewritten = field(default_factory=Rewritten)


@dataclass(frozen=True, kw_only=True)
class Referee(Judge):
    target: External
    runtime: Worker
    version: int = 0
    """For a program that has none."""
    off: tuple[str, ...] = ()
    is_patient: bool = False
    deadline: float = float("inf")
    """After it, no program fails, so that shrinking ends."""
    is_over: Callable[[], bool] = bool

    def runs(self, module: ModuleOp, inputs: Sequence[Array]) -> bool:
        return True  # no program is convicted without having run

    def verdict(
        self,
        module: ModuleOp,
        trials: Iterable[Sequence[Array]],
        observer: Observer | None = None,
        is_stale: Callable[..., bool] | None = None,
        suits_libraries: bool = True,
        model: bytes = b"",
    ) -> Ruling:
        """`model` is the module's file, if it has one already."""
        if time.monotonic() > self.deadline or self.is_over():
            return Ruling(excuse="out of time")
        self.target.format.set_version(module, self.version)
        try:
            model = model or self.target.format.exported(module)
        except PasswrightError:
            return Ruling(excuse="not valid beyond doubt")
        try:
            return _Hearing(self, module, model, trials).ruling()
        except SLIPS as error:  # an optimizer may return what none of our readers has ever met
            return Ruling(excuse=f"{SLIPPED} ({type(error).__name__})")

    def fault(self, module: ModuleOp, inputs: Sequence[Array] | None) -> Fault | None:
        found = self.verdict(module, [inputs or []]).failure
        return found if isinstance(found, Fault) else None


class _Hearing:
    """Of one program."""

    def __init__(
        self, referee: Referee, module: ModuleOp, model: bytes, trials: Iterable[Sequence[Array]]
    ) -> None:
        self.referee, self.target, self.format = referee, referee.target, referee.target.format
        self.module, self.model, self._trials = module, model, trials
        self.old, self.after, self.returned = Side(module), None, b""
        self.change, self._watched = Rewritten(), dict[int, list[Step]]()
        self._has_differed = False
        self.is_runtime = bool(self.target.preset and self.target.preset.is_runtime)

    @cached_property
    def trials(self) -> list[list[Array]]:
        return [[*map(np.asarray, inputs)] for inputs in islice(self._trials, _MOST_TRIALS)]

    @cached_property
    def feeds(self) -> list[Results]:
        names = self.format.input_names(self.model, len(self.trials[0]))
        return [dict(zip(names, inputs)) for inputs in self.trials]

    def _plainly(self, model: bytes) -> Reply:
        return self.referee.runtime.call(model, self.feeds, False, (), seconds=_RUNTIME_SECONDS)

    @cached_property
    def original(self) -> Ran:
        return self._plainly(self.model).value or Ran([], [])

    @cached_property
    def expected(self) -> dict[int, Results]:
        """By the number of the trial. A result that is no array of numbers cannot be saved."""
        ran = ((n, each) for n, each in enumerate(self.original.results) if not isinstance(each, str))
        return {n: each for n, each in ran if all(map(_is_plain, (*each.values(), *self.trials[n])))}

    def ruling(self) -> Ruling:
        return self._of_runtime() if self.is_runtime else self._of_model()

    def _ruled(self, fault: Fault | None = None, excuse: str = "") -> Ruling:
        excuse = excuse or (_IN_DOUBT if self._has_differed and fault is None else "")
        references = set[str]() if excuse else {self.format.runtime}
        return Ruling(fault, references, excuse, rewritten=self.change)

    def _fault(self, kind: str, message: str, number: int, **more: Any) -> Fault:
        both = self.module, self.after, self.trials[number]
        more |= {"change": self.change, "model": self.model, "returned": self.returned}
        return Fault(kind, message, *both, expected=self.expected[number], **more)

    def _convicted(self, kind: str, message: str, among: Iterable[int] | None = None, **more: Any) -> Ruling:
        """An optimizer owes nothing to a program that does not run, or whose meaning is in doubt."""
        for number in islice(self.expected if among is None else among, _MOST_HEARINGS):
            if self._vouched(number, is_strict=False) is not None:
                return self._ruled(self._fault(kind, message, number, **more))
        return self._ruled(excuse="with no result beyond doubt")

    def _failed(self, reply: Reply) -> Ruling:
        kind = HANG if reply.status == "hung" else CRASH
        return self._convicted(kind, reply.message, mark=reply.mark, is_located=reply.status == "raised")

    def _read(self, returned: bytes) -> None:
        self.returned = returned
        try:
            self.after = self.format.imported(returned, self.model)
            self.change = rewritten(self.format.imported(self.model, self.model), self.after)
        except PasswrightError:
            self.change = Rewritten(op_names(self.module))

    def _of_model(self) -> Ruling:
        reply = self.target.ask(self.model, self.referee.off, self.referee.is_patient)
        if reply.status != "done":
            return self._ruled(excuse=REFUSED) if reply.status == "refused" else self._failed(reply)
        if reply.value == self.model:
            return self._ruled(excuse=UNCHANGED)
        problem = self.format.problem(self.model, reply.value)
        if problem or not self.format.is_untouched(self.model, reply.value):
            self._read(reply.value)
        if not problem and not self.change:
            return self._ruled(excuse=UNCHANGED)
        if not problem and not self.format.is_light and self._is_same_to_us():
            return self._ruled()
        if not self.expected:
            return self._ruled(excuse=f"not run by {self.format.runtime}")
        reply = self._plainly(self.format.runnable(self.returned, self.model))
        got: list[Results | str] = reply.value.results if reply.value else [reply.message] * len(self.trials)
        if fault := self._wrong_result(got):
            return self._ruled(fault)
        if problem:
            return self._convicted(INVALID, problem, mark=gist(problem))
        if not (errors := {n: each for n in self.expected if isinstance(each := got[n], str)}):
            return self._ruled()
        # The runtime may lack a kernel for a model that is right.
        broken = (n for n in islice(errors, _MOST_HEARINGS) if self.after and self._problem_to_us(n))
        message = f"it passes the checker, but does not run: {next(iter(errors.values()))}"
        return self._convicted(INVALID, message, broken, mark=gist(message.partition(": ")[2]))

    def _of_runtime(self) -> Ruling:
        if not self.expected:
            return self._ruled(excuse=f"not run by {self.format.runtime}")
        referee = self.referee
        arguments = self.model, [self.feeds[n] for n in self.expected], True, referee.off
        reply = self.target.timed(referee.runtime, *arguments, is_patient=referee.is_patient)
        if reply.status != "done":  # it ran this very model, so "not supported" is its optimizer's fault too
            return self._failed(reply)
        if self.target.function is None:
            old, new = self.original.compiled, reply.value.compiled
            self.after = self.module
            gone = tuple(op for op in old if new.count(op) < old.count(op))
            self.change = Rewritten.of(
                *(x for x in op_names(self.module) if x.rpartition(".")[2].startswith(gone))
            )
        elif saved := self.target.ask(self.model, referee.off).value:
            self._read(saved)
        got: dict[int, Results | str] = dict(zip(self.expected, reply.value.results))
        if errors := {n: each for n, each in got.items() if isinstance(each, str)}:
            return self._convicted(CRASH, message := next(iter(errors.values())), errors, mark=gist(message))
        return self._ruled(self._wrong_result([got.get(n, "") for n in range(len(self.trials))]))

    @cached_property
    def _both(self) -> Trials:
        assert self.after is not None
        return Trials(self.old, Side(self.after), frozenset(), self.referee.contract, None, True)

    def _problem_to_us(self, number: int) -> str:
        return self._both.judge(self.trials[number]).problem

    def _is_same_to_us(self) -> bool:
        return self.after is not None and not any(map(self._problem_to_us, range(len(self.trials))))

    def _steps(self, number: int) -> list[Step]:
        if number not in self._watched:
            steps: list[Step] = []
            watch(self.module, self.trials[number], steps.append)
            self._watched[number] = steps
        return self._watched[number]

    def _vouched(self, number: int, is_strict: bool) -> list[Array] | None:
        """Our results, if the runtime agrees with them and the spec defines them."""
        inputs, theirs = self.trials[number], [*self.expected[number].values()]
        with suppress(PasswrightError), np.errstate(all="ignore"):
            ours = [*map(np.asarray, self.old.run(inputs).results)]
            if stands(
                Comparison(ours, theirs, "fast-math", LIBRARY_SLACK),
                {0: self.old},
                inputs,
                self.old.least_eps,
            ):
                return None
            for op, operands, results in self._steps(number):
                is_on_arrays = all(
                    isinstance(x, np.ndarray | np.generic | None) for x in (*operands, *results)
                )
                arrays = ([np.asarray(x) for x in side if x is not None] for side in (operands, results))
                if is_on_arrays and self.format.is_open(op, *arrays):
                    return None
                if is_strict and not all(map(self._is_promised, floats_in(operands))):
                    return None
            return ours
        return None

    def _is_promised(self, array: Array) -> bool:
        """Runtimes flush what is subnormal, and fast math promises nothing of NaN and infinities."""
        size = abs(array.astype(np.complex128))
        is_normal = not ((size > 0) & (size < float(limits_of(array.dtype).tiny))).any()
        return is_normal and (self.referee.contract != "fast-math" or bool(np.isfinite(size).all()))

    def _wrong_result(self, got: Sequence[Results | str]) -> Fault | None:
        # Where we cannot run what the optimizer made, its approximations are not known.
        slack = LIBRARY_SLACK if self.is_runtime or self.after is None else 0
        heard = 0
        for number, expected in self.expected.items():
            if isinstance(own := got[number], str) or not expected.keys() <= own.keys():
                continue
            results = [own[name] for name in expected]
            if not Comparison([*expected.values()], results, self.referee.contract, slack):
                continue
            self._has_differed = True
            with suppress(PasswrightError), np.errstate(all="ignore"):
                if found := self._error(number, results, slack):
                    message, witness = _shown(found, expected, own)
                    return self._fault(WRONG, message, number, got=own, witness=witness)
            if (heard := heard + 1) == _MOST_HEARINGS:
                break
        return None

    def _error(self, number: int, got: Sequence[Array], slack: float) -> Comparison | None:
        """The elements that nothing excuses."""
        inputs, theirs = self.trials[number], [*self.expected[number].values()]
        if (ours := self._vouched(number, is_strict=True)) is None:
            return None
        if not slack and not self._problem_to_us(number):  # the runtime is at fault, on the new model
            return None
        if (found := Comparison(ours, got, "exact")).mismatch:
            return found
        got, contract = [*map(_beyond_doubt, got, theirs, ours)], self.referee.contract
        is_extreme = any(not np.all(np.isfinite(x) & (x != 0)) for x in floats_in(got))
        values = (x for step in self._steps(number) for x in floats_in([*step.operands, *step.results]))
        if contract == "fast-math" and is_extreme and any(map(is_near_limits, values)):
            return None
        if not stands(
            found := Comparison(ours, got, contract, slack), {0: self.old}, inputs, self.old.least_eps
        ):
            return None
        if contract == "exact" or not narrow_eps(self.module):
            return found
        try:  # 16-bit floats may be kept in 32 bits, even across a cast
            wide = Side(widen(self.module)).run([*map(widen_array, inputs)]).results
        except PasswrightError:
            return None if self.is_runtime else found
        narrowed = [np.asarray(x).astype(like.dtype) for x, like in zip(wide, ours)]
        wider = Comparison(narrowed, got, contract, slack)
        return found if stands(wider, {0: self.old}, inputs, self.old.least_eps) else None


def _is_plain(value: object) -> bool:
    return is_array(value) and issubclass(value.dtype.type, np.number | np.bool_)


def _shown(found: Comparison, expected: Results, got: Results) -> tuple[str, Witness]:
    for name, old in expected.items():
        if (old.shape, old.dtype) != ((new := np.asarray(got[name])).shape, new.dtype):
            types = f"{new.dtype}{list(new.shape)}, not {old.dtype}{list(old.shape)}"
            return f"{name} is {types}", Witness(name, None)
    number, index = found.worst()
    name = [*expected][number]
    old, new = expected[name][tuple(index)], got[name][tuple(index)]
    error = abs(new.item() - old.item())
    # Of a NaN or an infinity, anything near the right value is a cure.
    tolerance = error / 2 if np.isfinite(float(error)) else np.nan_to_num(abs(old.item()) + 1, posinf=0) / 2
    return f"{name}{index or ''} is {new!s}, not {old!s}", Witness(name, tuple(index), float(tolerance))


def _beyond_doubt(got: Array, theirs: Array, ours: Array) -> Array:
    """With our own elements wherever the two references are too far apart to convict."""
    if kind_of(got.dtype) not in "fc":
        return np.where(ours == theirs, got, ours)
    new, old, own = (x.astype(np.complex128) for x in (got, theirs, ours))
    is_near = (own != old) & (abs(new - old) <= _DOUBT * abs(own - old))
    return np.where(is_near | (np.isfinite(own) != np.isfinite(old)), ours, got)
