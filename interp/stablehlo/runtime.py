"""What the runner and the planner may know of StableHLO."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, Region

from ...dialects import stablehlo as hlo
from ...dialects.core.errors import ExecutionError
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import is_pure
from ...dialects.core.types import Array, Ints, Type, view
from ...passes.engine.lowering import GUARD, Lowering
from ...passes.stablehlo.lowering import needs_lowering
from ...passes.stablehlo.quantized import computes_on_quantized
from ...passes.stablehlo.refinement import ASSERTION, TARGETS
from ...passes.stablehlo.symbolic.tracer import lower_for_all_sizes
from ..plan.steps import Loop, Step
from ..registry import Kernel, Makes, makes, own_kernel
from ..runtime import TargetRuntime
from .custom_calls import target_of
from .kernels.bodies import as_ufunc
from .kernels.contraction import IntegerWeights
from .scans import hoist_products

_CONTROL_FLOW = {op.name for op in (hlo.case, hlo.if_, hlo.while_)}

_FOR_ALL_SIZES = {
    op.name
    for op in (
        *(hlo.case, hlo.concatenate, hlo.convolution, hlo.dot_general, hlo.dynamic_broadcast_in_dim),
        *(hlo.dynamic_gather, hlo.dynamic_iota, hlo.dynamic_pad, hlo.dynamic_reshape),
        *(hlo.dynamic_slice, hlo.dynamic_update_slice),
        *(hlo.get_dimension_size, hlo.if_, hlo.real_dynamic_slice, hlo.reverse, hlo.transpose, hlo.while_),
    )
}
"""As elementwise ones, their kernels need no static shapes."""


def _target(op: Operation) -> str | None:
    return target_of(op) if op.name == hlo.custom_call.name else None


def _assertion(holds: Array, *_: Array) -> None:
    if not holds:
        raise ExecutionError("the sizes are not as the lowering assumed")


class _Runtime(TargetRuntime):
    loop, broadcast, reshape = hlo.while_.name, hlo.broadcast_in_dim.name, hlo.reshape.name
    dynamic_broadcast, size = hlo.dynamic_broadcast_in_dim.name, hlo.get_dimension_size.name

    def lower_for_all_sizes(
        self,
        rules: Lowering,
        module: ModuleOp,
        body: Region,
        types: Sequence[Type],
        labels: Sequence[tuple[str, Mapping[int, str]]],
        is_staged: bool,
    ) -> Region:
        return lower_for_all_sizes(
            rules, module, body, types, labels, keeps_sizes=True, is_staged=is_staged
        ).body

    def kernel_for_all_sizes(self, op: Operation) -> Kernel | None:
        if _target(op) == ASSERTION:
            return _assertion
        is_plain = op.name in _FOR_ALL_SIZES or makes(op) is Makes.ELEMENTWISE or _target(op) == GUARD
        is_plain |= (
            op.name == hlo.scatter.name
            and len(op.results) == 1
            and not attributes_of(op)["input_batching_dims"]
        )
        is_free = is_plain or self.reduced_axes(op) is not None
        return own_kernel(op) if is_free and not computes_on_quantized(op) else None

    def may_repeat(self, op: Operation) -> bool:
        is_structure = op.name in _CONTROL_FLOW  # each op in it is asked too
        return is_structure or is_pure(op) or _target(op) == GUARD or _target(op) in TARGETS

    def needs_lowering(self, op: Operation) -> bool:
        return needs_lowering(op)

    def may_rehearse(self, op: Operation) -> bool:
        return op.name.startswith(("stablehlo.", "sdy.")) and op.name != hlo.custom_call.name

    def broadcast_axes(self, op: Operation) -> Ints:
        return attributes_of(op)["broadcast_dimensions"]

    def reduced_axes(self, op: Operation) -> Ints | None:
        is_plain = op.name == hlo.reduce.name and as_ufunc(op.regions[0])
        return tuple(attributes_of(op)["dimensions"]) if is_plain else None

    def packer(self, op: Operation) -> Kernel | None:
        if op.name not in (hlo.dot_general.name, hlo.convolution.name):
            return None
        types, given = [view(type) for type in (*op.operand_types, *op.result_types)], attributes_of(op)
        if any(type.kind not in "iu" for type in types):
            return None
        if op.name == hlo.dot_general.name:
            return partial(IntegerWeights.of, given["rhs_contracting_dimensions"] or ())
        others = set(range(types[1].rank)) - {given["kernel_output_feature_dimension"]}
        return partial(IntegerWeights.of, others)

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
