"""What a `Runner` asks of the XLA back end."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakKeyDictionary

from ...dialects.core.errors import ExecutionError, InvalidInput, Unsupported
from ...dialects.core.registry import REGISTRY, load
from ..backends import Backend, Call
from ..execution import Execution
from ..program import Program, lowering_for
from ..replicas.processes import Grid
from . import pjrt
from .program import XlaProgram
from .segments import XlaPlan
from .spmd import WholeProgram


class XlaBackend(Backend):
    name = "xla"

    def __init__(self) -> None:
        self._whole: WeakKeyDictionary[XlaPlan, WholeProgram] = WeakKeyDictionary()

    def program(self, host: Program, optimize: bool) -> tuple[Program, Call]:
        own = (load(dialect.runtime).lowering_to_compile(host.module) for dialect in host.to_lower)
        if (lowering := next(filter(None, own), None)) is not None:
            lowering.members += lowering_for(REGISTRY.target)
        program = XlaProgram(host.module, optimize, lowering)
        return program, program.call

    def default_devices(self, count: int) -> list[int]:
        return [index % pjrt.jax.device_count() for index in range(count)]

    def on(self, device: int) -> AbstractContextManager[Any]:
        if (found := pjrt.device(device)) not in pjrt.jax.local_devices():
            raise InvalidInput(f"device {device} belongs to another process")
        return pjrt.jax.default_device(found)

    def place(self, array: Any, device: int) -> Any:
        with self.on(device), pjrt.calling():
            return pjrt.put(array, pjrt.device())

    def fetch(self, data: Any) -> Any:
        return pjrt.on_host(data)

    def call_on_device(
        self, program: Program, execution: Execution, name: str, arguments: Sequence[Any]
    ) -> Sequence[Any]:
        assert isinstance(program, XlaProgram)
        return program.plan_for(name, arguments).on_device(*arguments)

    def run_as_one(
        self, program: Program, name: str, grid: Grid, devices: Sequence[int], inputs: Sequence[Sequence[Any]]
    ) -> dict[int, tuple[Any, ...]] | None:
        assert isinstance(program, XlaProgram)
        targets = list(map(pjrt.device, devices))
        local = [index for index, each in enumerate(targets) if each in pjrt.jax.local_devices()]
        if not local:
            raise ExecutionError("none of the devices belongs to this process")
        plans = {program.plan_for(name, inputs[index]) for index in local}
        plan, spans_processes = plans.pop(), len(local) < len(targets)
        if plan not in self._whole:
            self._whole[plan] = WholeProgram(program, plan)
        whole = self._whole[plan]
        obstacle = "the replicas' inputs differ in shape" if plans else whole.obstacle(grid, targets)
        if obstacle and spans_processes:
            raise Unsupported(f"this run cannot span processes: {obstacle}")
        # XLA ends the whole process when a replica misses a collective, where threads can say which did.
        if obstacle or (whole.may_diverge and not spans_processes):
            return None
        return dict(zip(local, whole.run(grid, targets, [inputs[index] for index in local])))
