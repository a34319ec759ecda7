"""One version of a module, and all the ways in which a judge runs it."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import Interpreter
from xdsl.ir import Operation

from ...dialects.core.errors import PasswrightError
from ...dialects.core.registry import REGISTRY, dialect_of, dialects_of
from ...dialects.core.structure import walk
from ...dialects.core.types import Array, kind_of
from ...interp import Executable, Runner
from ...interp.execution import Execution
from ...interp.runtime import Runtime, runtimes_of
from ...interp.signature import accept
from ...interp.stepper import Stepper
from ...passes.engine.session import Session
from ..testing import testing_of
from .contract import Comparison, leaves
from .noise import NoisyProgram
from .oracles import ORACLES, Run
from .poison import PoisonProgram

_NOISY_RUNS, _NOISY_RUNS_IF_LARGE, _LARGE = 18, 4, 2_000
"""`_LARGE` counts ops and result elements."""


class Outcome(NamedTuple):
    results: tuple[Any, ...]
    state: dict[Any, Any]
    """What the tables and variables hold afterwards."""


class Side:
    """It runs without the rules whose functions are `withheld`."""

    def __init__(
        self,
        module: ModuleOp,
        entry: str | None = None,
        assets: Path | None = None,
        withheld: frozenset[Callable[..., Any]] = frozenset(),
    ) -> None:
        self.module, self.entry, self.assets = module, entry, assets
        self.session = Session(withheld=withheld)
        self._compiled: tuple[Runner, Executable] | None = None
        self._oracles: dict[str, Run] = {}
        self._tracking: PoisonProgram | None = None
        self._noisy: dict[Any, NoisyProgram] = {}

    def of(self, module: ModuleOp) -> "Side":
        """Another module, to be run in the same way."""
        return Side(module, self.entry, self.assets, self.session.withheld)

    @contextmanager
    def _fresh(self) -> Iterator[tuple[Runner, Executable]]:
        """Compiled once, unless it has state."""
        with self.session.active():
            if self._compiled is None or self._compiled[0].resources:
                runner = Runner(assets=self.assets)
                self._compiled = runner, runner.compile(self.module, self.entry)
            yield self._compiled

    def run(self, inputs: Sequence[Any]) -> Outcome:
        with self._fresh() as (runner, executable):
            return Outcome(executable(*inputs), self._snapshot(runner))

    def initial_state(self) -> dict[Any, Any]:
        with self._fresh() as (runner, _):
            return self._snapshot(runner)

    def ask(self, oracle: str, inputs: Sequence[Any]) -> Sequence[Any]:
        with Execution(assets=self.assets).active(), self.session.active():
            if oracle not in self._oracles or self._stateful:
                self._oracles[oracle] = ORACLES[oracle](self.module, self.entry)
            return self._oracles[oracle](*inputs)

    def noisy(self, inputs: Sequence[Any], least_eps: float, flips_every_zero: bool) -> NoisyProgram:
        """One for each way in which the inputs have it lowered."""
        with self._fresh() as (_, executable):
            with executable.execution.active():
                function = executable.program.function(executable.function.sym_name.data)
                plan = function.find(_arguments(executable, inputs)).plan
            if (key := (plan, least_eps, flips_every_zero)) not in self._noisy:
                self._noisy[key] = NoisyProgram(executable.lower(*inputs), least_eps, flips_every_zero)
        return self._noisy[key]

    def run_noisy(self, program: NoisyProgram, inputs: Sequence[Any], number: int | None) -> tuple[Any, ...]:
        with self._fresh() as (_, executable):
            return program.run(executable.execution, inputs, number)

    def computes_on_non_finite(self, inputs: Sequence[Any]) -> bool:
        """Whether an op, as the module spells it, gets a NaN or an infinity."""
        with self._fresh() as (_, executable):
            watcher = _NonFinite(executable.function.body.block.last_op)
            watcher.found = not is_finite(arguments := _arguments(executable, inputs))
            call = Stepper(executable.program, [watcher]).call
            with suppress(PasswrightError), replace(executable.execution, call=call).active():
                call(executable.function.sym_name.data, *arguments)
        return watcher.found

    def poison(self, inputs: Sequence[Any]) -> list[Array] | None:
        """Where each result is left open. None if none of its ops can do that."""
        if not self._has_poison:
            return None
        with self._fresh() as (_, executable):
            self._tracking = self._tracking or PoisonProgram(executable.program.module)
            entry = executable.function.sym_name.data
            return self._tracking.masks(executable.execution, entry, _arguments(executable, inputs))

    @cached_property
    def _has_poison(self) -> bool:
        return any(testing_of(dialect_of(op)).may_poison(op) for op in walk(self.module))

    def opens(self, key: Hashable) -> bool:
        return any(runtime.opens(op, key) for runtime in self._stateful for op in walk(self.module))

    def _snapshot(self, runner: Runner) -> dict[Hashable, object]:
        return {
            key: value for each in self._stateful for key, value in each.snapshot(runner.resources).items()
        }

    @cached_property
    def _stateful(self) -> list[Runtime]:
        return [runtime for runtime in runtimes_of(self.module) if runtime.has_state]

    @cached_property
    def least_eps(self) -> float:
        return max((testing_of(dialect).least_eps for dialect in dialects_of(walk(self.module))), default=0)


def _arguments(executable: Executable, inputs: Sequence[Any]) -> list[Any]:
    return [accept(x, type, name) for x, (name, type) in zip(inputs, executable.inputs)]


def _floats(values: Iterable[Any]) -> list[Any]:
    return [x for x in values if isinstance(x, np.ndarray | np.generic) and kind_of(x.dtype) in "fc"]


def is_finite(values: Iterable[Any]) -> bool:
    return all(np.isfinite(array).all() for array in _floats(values))


class _NonFinite(Interpreter.Listener):
    """An infinity that comes from a constant, as in an attention mask, is meant, and does not count."""

    def __init__(self, end: Operation | None) -> None:
        self.end, self.found = end, False
        self._had_finite_operands: dict[Operation, bool] = {}

    def will_interpret_op(self, op: Operation, args: Sequence[Any]) -> None:
        self._had_finite_operands[op] = bool(args) and is_finite(args)
        self.found |= testing_of(REGISTRY.of(op.name)).has_no_finite_result(op, args)

    def did_interpret_op(self, op: Operation, results: Sequence[Any]) -> None:
        is_used = (any(use.operation is not self.end for use in each.uses) for each in op.results)
        used = _floats(compress(results, is_used))
        self.found |= any(np.isnan(x).any() for x in used)
        self.found |= self._had_finite_operands[op] and not is_finite(used)


def stands(found: Comparison, sides: Mapping[int, Side], inputs: Sequence[Any], least_eps: float) -> bool:
    """Whether a difference is more than the rounding of these sides explains: 0 is before, and 1 after."""
    if not found or found.mismatch or found.contract == "exact":
        return bool(found)
    flips_every_zero = found.contract == "fast-math" or found.slack > 0
    noisy = {index: side.noisy(inputs, least_eps, flips_every_zero) for index, side in sides.items()}
    quiet = {i: sides[i].run_noisy(each, inputs, None) for i, each in noisy.items() if each.rounding_ops}
    sizes = (len(noisy[i].rounding_ops) + sum(x.size for _, x in leaves(quiet[i])) for i in quiet)
    for number in range(_NOISY_RUNS if min(sizes, default=0) < _LARGE else _NOISY_RUNS_IF_LARGE):
        for index, results in quiet.items():
            with suppress(PasswrightError):  # noise may make an index or a shape invalid
                found.excuse(index, results, sides[index].run_noisy(noisy[index], inputs, number))
            if not found:
                return False
    return True
