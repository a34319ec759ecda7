"""What the runner and the planner may know of StableHLO."""

from collections.abc import Iterable

from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.ops import attributes_of
from ...dialects.core.types import Ints
from ...passes.stablehlo.lowering import needs_lowering
from ..plan.steps import Loop, Step
from ..runtime import TargetRuntime
from .kernels.bodies import as_ufunc
from .scans import hoist_products

_CONTROL_FLOW = {op.name for op in (hlo.case, hlo.if_, hlo.while_)}


class _Runtime(TargetRuntime):
    loop, broadcast, reshape = hlo.while_.name, hlo.broadcast_in_dim.name, hlo.reshape.name

    def needs_lowering(self, op: Operation) -> bool:
        return needs_lowering(op)

    def may_rehearse(self, op: Operation) -> bool:
        return op.name.startswith(("stablehlo.", "sdy.")) and op.name != hlo.custom_call.name

    def broadcast_axes(self, op: Operation) -> Ints:
        return attributes_of(op)["broadcast_dimensions"]

    def reduced_axes(self, op: Operation) -> Ints | None:
        is_plain = op.name == hlo.reduce.name and as_ufunc(op.regions[0])
        return tuple(attributes_of(op)["dimensions"]) if is_plain else None

    def hoist(self, loop: Loop, depth: int) -> Iterable[Step]:
        return hoist_products(loop, depth)

    def has_scalar_body(self, op: Operation) -> bool:
        return op.name.startswith("stablehlo.") and op.name not in _CONTROL_FLOW

    def probe_name(self, op: Operation) -> str | None:
        return attributes_of(op)["probe_id"] if op.name == hlo.checks.probe.name else None

    def is_fed(self, op: Operation, channel: int | None) -> bool:
        if op.name != hlo.recv.name:
            return op.name == hlo.infeed.name and channel is None
        attributes = attributes_of(op)
        return attributes["is_host_transfer"] and attributes["channel_handle"].handle == channel


RUNTIME = _Runtime()
