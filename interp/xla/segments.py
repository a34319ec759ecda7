"""Splits a region into stretches that XLA compiles, and the ops between them, which run on the host."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, Protocol

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import constant_of
from ...dialects.core.dense_syntax import is_splat
from ...dialects.core.structure import captures, reachable_functions, walk
from ...dialects.core.types import Array
from ...passes.engine.constants import inputs_of
from ..blame import blamed
from ..locking import MadeOnce
from ..plan.flatten import Context
from ..plan.planner import Plan
from . import pjrt
from .safeguards import SAFEGUARDS

_LARGEST_PRINTED = 1 << 20
"""A constant of more bytes is passed as an argument, which is far quicker than through text."""


class XlaContext(Context, Protocol):
    optimize: bool

    def runs_on_device(self, op: Operation) -> bool: ...

    def weight(self, array: Array, device: Any) -> Any:
        """The array on the device, where it is kept."""
        ...


def _literal(value: SSAValue) -> Array | None:
    owner = value.owner
    return constant_of(value) if isinstance(owner, Operation) and owner.name == hlo.constant.name else None


def standalone(body: Block, functions: Mapping[str, func.FuncOp]) -> ModuleOp:
    """A module whose `main` has this body, with copies of what that calls and no dialect's annotations."""
    assert body.last_op is not None
    main = func.FuncOp("", (body.arg_types, body.last_op.operand_types), Region(body))
    callees = [
        func.FuncOp(callee.sym_name.data, callee.function_type, callee.body.clone(), "private")
        for callee in reachable_functions(main, functions)[1:]
    ]
    main.properties["sym_name"] = StringAttr("main")
    module = ModuleOp([main, *callees])
    for op in walk(module):
        if op.name != hlo.custom_call.name:
            op.attributes = {}
    SAFEGUARDS.apply(module)
    return module


class _Segment:
    """Consecutive ops, as one executable for each device that they turn out to run on."""

    def __init__(self, ops: Sequence[Operation], context: XlaContext) -> None:
        self.ops, self.context, inside = ops, context, {each for op in ops for each in (op, *walk(op))}
        used = dict.fromkeys(value for op in ops for value in inputs_of(op) if value.owner not in inside)
        known = {value: array for value in used if (array := _literal(value)) is not None}
        self.weights = {v: x for v, x in known.items() if x.nbytes > _LARGEST_PRINTED and not is_splat(x)}
        self.printed = [value.owner for value in known if value not in self.weights]
        self.inputs = [value for value in used if value not in known]
        results = (result for op in ops for result in op.results)
        self.outputs = [value for value in results if any(use.operation not in inside for use in value.uses)]
        self.module, self._loaded = self._outlined(), {}

    def _outlined(self) -> ModuleOp:
        arguments = [*self.inputs, *self.weights]
        block = Block(arg_types=[value.type for value in arguments])
        mapped: dict[SSAValue, SSAValue] = dict(zip(arguments, block.args))
        block.add_ops([op.clone(mapped) for op in (*self.printed, *self.ops) if isinstance(op, Operation)])
        block.add_op(func.ReturnOp(*(mapped[value] for value in self.outputs)))
        return standalone(block, self.context.functions)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        if not self.outputs:
            return ()
        device = pjrt.device()
        with pjrt.calling():
            if device not in self._loaded:
                self._loaded[device] = pjrt.compile_module(self.module, [[device]], self.context.optimize)
            weights = (self.context.weight(array, device) for array in self.weights.values())
            return self._loaded[device].execute([*(pjrt.put(x, device) for x in inputs), *weights])


class _HostOp:
    def __init__(self, op: Operation, context: XlaContext) -> None:
        self.ops, self.inputs, self.outputs = [op], inputs_of(op), op.results
        with blamed(op):
            self.kernel = context.bind(op)[0]
        self.bodies = [(context.plan(region), len(captures(region))) for region in op.regions]

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        values = map(pjrt.on_host, inputs)
        operands = [next(values) for _ in self.ops[0].operands]
        bodies = [partial(plan, *(next(values) for _ in range(count))) for plan, count in self.bodies]
        results = self.kernel(*bodies, *operands)
        return [results] if len(self.outputs) == 1 else results or ()


class XlaPlan(Plan):
    def __init__(self, region: Region, context: XlaContext) -> None:
        super().__init__(region, context)
        *ops, end = region.block.ops
        self.inputs, self.results = [*captures(region), *region.block.args], list(end.operands)
        computing = [op for op in ops if not op.results or _literal(op.results[0]) is None]
        self.steps: list[_Segment | _HostOp] = []
        for on_device, run in groupby(computing, context.runs_on_device):
            stretch = list(run)
            self.steps += (
                [_Segment(stretch, context)] if on_device else [_HostOp(op, context) for op in stretch]
            )
        needed = [*(value for step in self.steps for value in step.inputs), *self.results]
        self.constants = {value: array for value in needed if (array := _literal(value)) is not None}
        self.last_use = {value: step for step in self.steps for value in (*step.outputs, *step.inputs)}
        self.last_use = {value: step for value, step in self.last_use.items() if value not in self.results}

    def on_device(self, *arguments: Any) -> tuple[Any, ...]:
        """Arguments and results may be JAX's arrays or NumPy's."""
        values = self.constants | dict(zip(self.inputs, arguments))
        for step in self.steps:
            with blamed(step.ops[0] if len(step.ops) == 1 else self.region.parent):
                values.update(zip(step.outputs, step(*map(values.__getitem__, step.inputs))))
            for value in (*step.inputs, *step.outputs):
                if self.last_use.get(value) is step:
                    values.pop(value, None)
        return tuple(map(values.__getitem__, self.results))

    @MadeOnce
    def function(self) -> Callable[..., tuple[Any, ...]]:
        return lambda *arguments: tuple(map(pjrt.on_host, self.on_device(*arguments)))
