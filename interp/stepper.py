"""The kernels as xDSL `InterpreterFunctions`, for stepping through a module op by op."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.interpreter import (
    Interpreter,
    InterpreterFunctions,
    OpImplResult,
    PythonValues,
    ReturnedValues,
    impl_callable,
    register_impls,
)
from xdsl.ir import Operation, Region

from ..dialects.core.builder import constant_of
from ..dialects.core.structure import captures, is_terminator, walk
from ..dialects.core.xdsl_private import set_implementations
from .blame import blamed
from .program import Program
from .registry import Kernel


@register_impls
class Kernels(InterpreterFunctions):
    """`interpreter.register_implementations(Kernels(module))` lets a stock interpreter run the module."""

    def __init__(self, module: ModuleOp, program: Program | None = None) -> None:
        self.program = program or Program(module)
        self._kinds = {type(op) for op in walk(module)}
        self._bound: dict[Operation, Kernel] = {}

    def _steps(self) -> Iterable[tuple[type[Operation], Any]]:
        return [(kind, Kernels._step) for kind in self._kinds]

    @impl_callable(func.FuncOp)
    def _call(self, interpreter: Interpreter, op: func.FuncOp, arguments: PythonValues) -> PythonValues:
        return interpreter.run_ssacfg_region(op.body, arguments, op.sym_name.data)

    def _step(self, interpreter: Interpreter, op: Operation, operands: PythonValues) -> OpImplResult:
        if is_terminator(type(op)) and op.next_op is None:
            return OpImplResult((), ReturnedValues(operands))
        if isinstance(op, func.CallOp):
            callee = self.program.functions[op.callee.string_value()]
            return OpImplResult(interpreter.call_op(callee, operands), None)
        if not operands and op.results and (array := constant_of(op.results[0])) is not None:
            return OpImplResult((array,), None)
        bodies = [_body(interpreter, region) for region in op.regions]
        with blamed(op), np.errstate(all="ignore"):
            if op not in self._bound:
                self._bound[op] = self.program.bind(op)[0]
            results = self._bound[op](*bodies, *operands)
        return OpImplResult((results,) if len(op.results) == 1 else tuple(results or ()), None)


# Op classes are made on demand, so only the module can say which there are.
set_implementations(Kernels, Kernels._steps)


def _body(interpreter: Interpreter, region: Region) -> Kernel:
    """As the planner passes it: with the captured values as a partial's arguments."""
    captured = interpreter.get_values(captures(region))
    return partial(lambda *values: interpreter.run_ssacfg_region(region, values[len(captured) :]), *captured)


class Stepper:
    """Runs a program's functions on xDSL's interpreter."""

    def __init__(self, program: Program, listeners: Sequence[Interpreter.Listener] = ()) -> None:
        self.program, self.listeners = program, tuple(listeners)
        self._kernels = Kernels(program.module, program)

    def call(self, name: str, *arguments: Any) -> tuple[Any, ...]:
        interpreter = Interpreter(self.program.module, listeners=self.listeners)
        interpreter.register_implementations(self._kernels)
        return interpreter.call_op(self.program.functions[name], arguments)
