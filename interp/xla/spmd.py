"""A replicated run as one executable, whose collectives are XLA's own. It may span processes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.errors import ExecutionError, op_name
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import walk
from ..blame import blamed
from ..replicas.processes import Grid
from ..stablehlo.kernels.collectives import process_groups
from . import pjrt
from .program import COLLECTIVES, XlaProgram
from .segments import XlaPlan, standalone

_MEETINGS = COLLECTIVES - {hlo.partition_id.name, hlo.replica_id.name}
_BRANCHING = {op.name for op in (hlo.case, hlo.if_, hlo.while_)}


class WholeProgram:
    def __init__(self, program: XlaProgram, plan: XlaPlan) -> None:
        self.optimize = program.optimize
        with program.lock:
            ops = plan.region.block.ops
            self.host_op = next((op for op in ops if not program.runs_on_device(op, True)), None)
            self.module = standalone(plan.region.clone().detach_block(0), program.functions)
        self.meetings = [op for op in walk(self.module) if op.name in _MEETINGS]
        self.may_diverge = bool(self.meetings) and any(op.name in _BRANCHING for op in walk(self.module))
        self._loaded: dict[tuple[Any, ...], Any] = {}

    def obstacle(self, grid: Grid, devices: Sequence[Any]) -> str:
        """Why the replicas cannot be one executable; empty if they can."""
        if grid.partitions > 1:
            return "it has partitions"
        if len(set(devices)) < len(devices):
            return "two replicas share a device"
        return "" if self.host_op is None else f"{op_name(self.host_op)} runs on the host"

    def run(
        self, grid: Grid, devices: Sequence[Any], inputs: Sequence[Sequence[Any]]
    ) -> list[tuple[Any, ...]]:
        """`inputs` and the results are those of this process's replicas."""
        jax, local = pjrt.jax, [each for each in devices if each in pjrt.jax.local_devices()]
        with pjrt.calling():
            if (key := tuple(devices)) not in self._loaded:
                for op in self.meetings:
                    _check_groups(op, grid)
                self._loaded[key] = pjrt.compile_module(
                    self.module, [[each] for each in devices], self.optimize
                )
            # PJRT takes one shard for each device, and does not mind that these replicas differ.
            sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(local), "replica"), jax.P())
            arguments = [
                jax.make_array_from_single_device_arrays(
                    parts[0].shape, sharding, list(map(pjrt.put, parts, local))
                )
                for parts in zip(*inputs)
            ]
            outputs = self._loaded[key].execute_sharded(arguments).disassemble_into_single_device_arrays()
        by_device = [{shard.device: shard for shard in shards} for shards in outputs]
        return [tuple(pjrt.on_host(shards[device]) for shards in by_device) for device in local]


def _check_groups(op: Operation, grid: Grid) -> None:
    """XLA takes these for granted."""
    is_permute = op.name == hlo.collective_permute.name
    with blamed(op):
        name = "source_target_pairs" if is_permute else "replica_groups"
        members = sum(map(len, process_groups(grid.processes[0], attributes_of(op), name)))
        if members < grid.replicas and not is_permute and op.name != hlo.collective_broadcast.name:
            raise ExecutionError(f"the replica groups hold only {members} of {grid.replicas} replicas")
