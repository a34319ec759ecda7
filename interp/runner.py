"""Compiles modules and runs them."""

import itertools
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import Interpreter

from ..dialects.core.attributes import to_python
from ..dialects.core.errors import InvalidInput, PasswrightError, Unsupported
from ..dialects.core.labels import defaults_of, labelled
from ..dialects.core.modules import without_inner_modules
from ..dialects.core.progress import long_work
from ..dialects.core.registry import REGISTRY
from ..dialects.core.structure import reachable, reachable_functions, symbols_of, walk
from ..dialects.core.types import Array, kind_of
from ..dialects.core.xdsl_private import clone
from ..passes.engine.lowering import erase_guards, set_body
from .backends import Buffer, Call, backend_named
from .blame import blame, blamed
from .execution import Execution
from .observe.listeners import NanCheck, Prober, refuse_nan
from .observe.profiler import Profile, TimedProgram
from .program import Program
from .replicas.exchange import Outcome, PerReplica, assignment, connect, outcome, share_of
from .replicas.processes import Grid, NeedsPartitions
from .runtime import runtimes_of
from .signature import accept, caller_inputs, check_fits, disagreements, find_entry, hand_over, home_of
from .stepper import Stepper


class Runner:
    """Owns the tables and variables of everything that it compiles."""

    def __init__(
        self, backend: str = "numpy", assets: str | PathLike[str] | None = None, *, planned: bool = True
    ) -> None:
        """`backend` is `numpy` or `xla`. With `planned=False`, nothing that it compiles is optimised."""
        self._backend = backend_named(backend)
        self.assets = None if assets is None else Path(assets)
        self.planned = planned
        self.resources: dict[Any, Any] = {}
        self._initialized: weakref.WeakSet[ModuleOp] = weakref.WeakSet()
        self._scopes: weakref.WeakKeyDictionary[ModuleOp, int] = weakref.WeakKeyDictionary()
        self._unused_scopes = itertools.count()
        self._initializing = threading.RLock()

    @long_work("compiling")
    def compile(self, module: ModuleOp, entry: str | None = None, *, optimize: bool = True) -> "Executable":
        """Leaves `module` alone, and runs its initializers if this runner has not yet.

        With `optimize=False`, xDSL's interpreter steps through it op by op, or XLA skips its optimisations.
        """
        module, entry = home_of(module, entry)
        scope = self._scopes.setdefault(module, next(self._unused_scopes))
        executable = Executable(
            self, without_inner_modules(clone(module)), entry, str(scope), optimize and self.planned
        )
        with self._initializing:
            if module not in self._initialized:
                executable._initialize()
                self._initialized.add(module)
        return executable

    def to_device(self, array: Any, device: int = 0) -> Buffer:
        """A copy of the array that `Executable.on_buffers` takes as it is."""
        copy = np.array(array, order="C")
        if kind_of(copy.dtype) == "O":
            raise InvalidInput(f"a buffer holds numbers in this machine's byte order, not {copy.dtype}")
        with self._backend.on(device):
            return Buffer(self._backend.place(copy, device), device, self._backend)


class Executable:
    """Call it with arrays. It is lowered once for all sizes where it can be, and else for each set of shapes."""

    def __init__(
        self, runner: Runner, module: ModuleOp, entry: str | None, scope: str, optimize: bool
    ) -> None:
        self._runtimes = runtimes_of(module)
        for runtime in self._runtimes:
            runtime.prepare(module, entry, scope)
        self.function = find_entry(module, entry)
        self.inputs, self._defaults = caller_inputs(self.function), defaults_of(self.function)
        self._name, self._backend, self._host = self.function.sym_name.data, runner._backend, Program(module)
        used = reachable_functions(self.function, self._host.functions)
        self._host.refuse_unknown_ops(op for function in used for op in walk(function))
        self.program, call = self._backend.program(self._host, optimize)
        self.execution = Execution(call, runner.resources, runner.assets, self.program.functions)

    def _initialize(self) -> None:
        call = self.execution.call if self.program is self._host else self._host.call
        for function in (
            each for runtime in self._runtimes for each in runtime.initializers(self.program.module)
        ):
            with self._running(call), blamed(function):
                call(function.sym_name.data)

    @contextmanager
    def _running(self, call: Call | None = None, *calls: Sequence[Any]) -> Iterator[None]:
        """`calls` are the arguments, once for each process."""
        execution = self.execution if call is None else replace(self.execution, call=call)
        try:
            with execution.active(), blamed(self.function):
                yield
        except PasswrightError as error:
            # Only now: real models give one name to axes that differ, and onnxruntime runs them too.
            found = dict.fromkeys(each for own in calls for each in disagreements(self.function, own))
            error.place = ": ".join(filter(None, ["; ".join(found), error.place]))
            raise

    def _paired(self, values: Sequence[Any]) -> Iterator[tuple[Any, Any, str]]:
        if len(values) < len(self.inputs) or any(value is None for value in values):
            given = enumerate([*values, *[None] * (len(self.inputs) - len(values))])
            filled = [self._defaults.get(index) if value is None else value for index, value in given]
            values = values if any(value is None for value in filled[len(values) :]) else filled
        if len(values) != len(self.inputs):
            raise InvalidInput(f"@{self._name} takes {len(self.inputs)} inputs, not {len(values)}")
        return ((value, type, name) for value, (name, type) in zip(values, self.inputs))

    def _arguments(self, values: Sequence[Any]) -> list[Any]:
        try:
            return list(itertools.starmap(accept, self._paired(values)))
        except Exception as error:
            raise blame(error, self.function)  # noqa: B904 - `blame` sets the cause

    def __call__(self, *inputs: Any) -> tuple[Any, ...]:
        arguments = self._arguments(inputs)
        try:
            with self._running(None, arguments):
                return hand_over(self.execution.call(self._name, *arguments))
        except NeedsPartitions as needed:  # each of them returns whole results
            return self.replicated(*inputs, replicas=1, partitions=needed.count)[0].results

    def on_buffers(self, *buffers: Buffer) -> tuple[Buffer, ...]:
        """Run on the buffers' device, and leave the results there. Nothing is copied in or out."""
        backend = self._backend
        with blamed(self.function):
            for buffer, type, name in self._paired(buffers):
                if not isinstance(buffer, Buffer) or buffer._backend.name != backend.name:
                    raise InvalidInput(f"input '{name}' must be a buffer of the {backend.name} back end")
                if buffer.device != buffers[0].device:
                    raise InvalidInput(
                        f"input '{name}' is on device {buffer.device}, not {buffers[0].device}"
                    )
                check_fits(buffer, type, name)
        with self._running(None, buffers):
            with backend.on(device := buffers[0].device if buffers else 0):
                arguments = [buffer.data for buffer in buffers]
                results = backend.call_on_device(self.program, self.execution, self._name, arguments)
            if not all(kind_of(getattr(result, "dtype", object)) != "O" for result in results):
                raise Unsupported("a buffer holds only a tensor of numbers, and some result is none")
            return tuple(Buffer(backend.place(result, device), device, backend) for result in results)

    def replicated(
        self,
        *inputs: Any,
        replicas: int | None = None,
        partitions: int = 1,
        devices: Sequence[int] | Sequence[Sequence[int]] | None = None,
        infeed: Any = None,
        infeed_steps: int | None = None,
        received: Mapping[int, Any] | None = None,
    ) -> list[Outcome]:
        """Run as a grid of processes. Inputs and feeds are shared, unless they are a `PerReplica`.

        `infeed` is one value or a list of them, gone through once, or round and round for `infeed_steps`.
        `received` has such a list for each channel on which the program receives from the host.
        """
        if replicas is None:
            stated = labelled(self.program.module.attributes, REGISTRY.conventions.replica_counts)
            counts = (len(x) for x in (*inputs, infeed) if isinstance(x, PerReplica))
            replicas = next(counts, 1 if stated is None else int(to_python(stated)))
        grid, backend = Grid(replicas, partitions), self._backend
        places = (
            backend.default_devices(len(grid.processes)) if devices is None else assignment(devices, grid)
        )

        def job(device: int, arguments: Sequence[Any]) -> tuple[Any, ...]:
            with backend.on(device):
                return self.execution.call(self._name, *arguments)

        with blamed(self.function):
            shares = [self._arguments([share_of(x, process) for x in inputs]) for process in grid.processes]
        with self._running(None, *shares):
            for process in grid.processes:
                connect(process, infeed, infeed_steps, received or {})
            results = backend.run_as_one(self.program, self._name, grid, places, shares)
            results = results or dict(
                enumerate(grid.run([partial(job, *each) for each in zip(places, shares)]))
            )
        return [outcome(grid.processes[index], places[index], own) for index, own in results.items()]

    def _on_numpy(self, feature: str) -> Program:
        if self.program is not self._host:
            raise Unsupported(f"XLA fuses ops, so only the numpy back end has {feature}")
        return self._host

    @cached_property
    def _timed(self) -> TimedProgram:
        return TimedProgram(self._on_numpy("a profile").module)

    def profile(self, *inputs: Any) -> Profile:
        """Run once, as planned, and measure each op."""
        with self._running(self._timed.call, arguments := self._arguments(inputs)):
            profile = self._timed.profile(self._name, arguments)
        profile.results = hand_over(profile.results)
        return profile

    def _watched(self, listener: Interpreter.Listener, inputs: Sequence[Any]) -> tuple[Any, ...]:
        call = Stepper(self._on_numpy("intermediate values"), [listener]).call
        with self._running(call, arguments := self._arguments(inputs)):
            return hand_over(call(self._name, *arguments))

    def probe(self, *inputs: Any, match: str = "") -> tuple[tuple[Any, ...], dict[str, Array]]:
        """The results, and the value of each op whose name and place `match`, a regular expression."""
        return self._watched(prober := Prober(match), inputs), prober.values

    def check_nan(self, *inputs: Any) -> tuple[Any, ...]:
        """The results. Raises `ExecutionError` at the first op that makes a NaN."""
        with self._running():
            for value, (name, _) in zip(self._arguments(inputs), self.inputs):
                refuse_nan([value], f"input '{name}' has", self.function)
        results = self._watched(NanCheck(), inputs)
        refuse_nan(results, "a constant gives a result", self.function)
        return results

    def lower(self, *inputs: Any) -> ModuleOp:
        """The module that runs for these inputs. What is not StableHLO in it runs on the host."""
        with self._running(None, arguments := self._arguments(inputs)), self.program.lock:
            lowered = self.program.function(self._name).find(arguments).lowered
            entry = clone(self.function)
            if lowered is not None:
                set_body(entry, lowered.body.clone())
                erase_guards(entry.body)  # other compilers do not know them
            attributes = self.program.module.attributes.items()
            marks = REGISTRY.conventions.unlowered_marks
            kept = {name: value for name, value in attributes if not name.startswith(marks)}
            module, functions = ModuleOp([entry], kept), self.program.functions | {self._name: entry}
            named = (functions[name] for name in symbols_of(module) if name in functions)
            module.body.block.add_ops(map(clone, reachable([entry, *named], functions)[1:]))
        return module
