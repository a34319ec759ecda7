"""A program whose StableHLO runs on XLA."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region, SSAValue

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import constant_of
from ...dialects.core.structure import walk
from ...dialects.core.types import Array, view
from ...dialects.stablehlo.constraints import element_kind
from ...passes.engine.lowering import Lowering
from ...passes.engine.session import current_session
from ...passes.stablehlo.quantized import computes_on_quantized
from ..plan.planner import Plan
from ..program import Program, needs_lowering
from . import pjrt
from .segments import XlaPlan

COLLECTIVES = {
    op.name
    for op in (
        *(hlo.all_gather, hlo.all_reduce, hlo.all_to_all, hlo.collective_broadcast, hlo.collective_permute),
        *(hlo.partition_id, hlo.reduce_scatter, hlo.replica_id),
    )
}
_ON_HOST = COLLECTIVES | {
    op.name
    for op in (
        *(hlo.async_done, hlo.async_start, hlo.collective_reduce, hlo.composite, hlo.cross_replica_sum),
        hlo.custom_call,
        *(hlo.exp2, hlo.fma, hlo.log2),  # newer than jaxlib
    )
}
# We expand these before they run on NumPy, but XLA has its own way, and is a better oracle for it.
_XLA_EXPANDS = ("chlo.", "stablehlo.batch_norm", "stablehlo.dot")
_WE_EXPAND = ("chlo.mulhi", "chlo.ragged_dot", "chlo.scan")  # XLA on a CPU refuses some uses of these
# With operands or results of these kinds, XLA refuses the op or does not do what the spec says.
_NOT_ON_XLA = {
    **dict.fromkeys(("add", "bitcast_convert", "dot", "dot_general"), "b"),
    **dict.fromkeys(("cbrt", "clamp", "maximum", "minimum"), "c"),
}
_CONTROL_FLOW = {op.name for op in (hlo.case, hlo.if_, hlo.while_, hlo.sdy.manual_computation)}


def _holds_numbers(value: SSAValue) -> bool:
    type = view(value.type)
    return type.is_static and element_kind(type) in "biufcqa"


def _is_wrong_on_xla(op: Operation) -> bool:
    kind = _NOT_ON_XLA.get(op.name.partition(".")[2].removeprefix("broadcast_"))
    return kind is not None and any(view(x.type).kind == kind for x in (*op.operands, *op.results))


def _xla_expands(op: Operation) -> bool:
    is_plain = all(map(_holds_numbers, (*op.operands, *op.results))) and not computes_on_quantized(op)
    return (
        is_plain
        and op.name.startswith(_XLA_EXPANDS)
        and op.name not in _WE_EXPAND
        and not _is_wrong_on_xla(op)
    )


def is_xla_op(op: Operation, with_collectives: bool) -> bool:
    if not all(map(_holds_numbers, (*op.operands, *op.results))):
        return False
    if isinstance(op, func.CallOp | func.ReturnOp) or (with_collectives and op.name in COLLECTIVES):
        return True
    if op.name == hlo.constant.name:
        return constant_of(op.results[0]) is not None
    if _is_wrong_on_xla(op):
        return False
    is_known = op.name.startswith(("stablehlo.", "chlo.")) and op.name not in _ON_HOST
    is_on_trial = getattr(op, "definition", None) in current_session().unlowered
    return is_known and (not needs_lowering(op) or _xla_expands(op) or is_on_trial)


def _callees(ops: Iterable[Operation]) -> set[str]:
    return {op.callee.string_value() for op in ops if isinstance(op, func.CallOp)}


class XlaProgram(Program):
    plans_all_sizes = False

    def __init__(self, module: ModuleOp, optimize: bool, lowering: Lowering | None = None) -> None:
        super().__init__(module, lowering)
        self.optimize = optimize
        self._weights: dict[Any, tuple[Array, Any]] = {}
        self._compilable: dict[bool, set[str]] = {}
        if all(_xla_expands(op) for op in walk(module) if needs_lowering(op)):
            self.to_lower = []

    def plan(self, region: Region) -> Plan:
        owner = region.parent
        if owner is None or isinstance(owner, func.FuncOp) or owner.name in _CONTROL_FLOW:
            with self.lock:
                return XlaPlan(region, self)
        return Plan(region, self)  # a scalar body of an op that runs on the host

    def runs_on_device(self, op: Operation, with_collectives: bool = False) -> bool:
        """Whether XLA can compile the op, its regions and all that they call."""
        if with_collectives not in self._compilable:
            self._compilable[with_collectives] = self._compilable_functions(with_collectives)
        ops = [op, *walk(op)]
        is_plain = all(is_xla_op(each, with_collectives) for each in ops)
        return is_plain and self._compilable[with_collectives] >= _callees(ops)

    def _compilable_functions(self, with_collectives: bool) -> set[str]:
        callees = {name: _callees(walk(function)) for name, function in self.functions.items()}
        order, found = TopologicalSorter(callees), set()
        with suppress(CycleError):  # XLA has no recursion, and a function on a cycle never gets ready
            order.prepare()
        while ready := order.get_ready():
            for name in ready:
                body = self.functions[name].body
                if name != "main" and len(body.blocks) == 1 and found >= callees[name]:
                    found |= {name} if all(is_xla_op(op, with_collectives) for op in walk(body)) else set()
            order.done(*ready)
        return found

    def weight(self, array: Array, device: Any) -> Any:
        key = array.ctypes.data, array.shape, array.strides, array.dtype, device
        if key not in self._weights:
            self._weights[key] = array, pjrt.put(array, device)  # holding the array keeps its address
        return self._weights[key][1]

    def plan_for(self, name: str, arguments: Sequence[Any]) -> XlaPlan:
        """An array on a device stays there, unless it is small enough for a lowering to rely on."""
        specializer = self.function(name)

        def as_seen(x: Any) -> Any:
            is_data = isinstance(x, pjrt.jax.Array) and x.size > specializer.largest_relied_on
            return np.broadcast_to(np.zeros((), x.dtype), x.shape) if is_data else pjrt.on_host(x)

        plan = specializer.find(list(map(as_seen, arguments)) if self.to_lower else arguments).plan
        assert isinstance(plan, XlaPlan)
        return plan
