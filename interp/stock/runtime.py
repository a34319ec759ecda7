"""Finds the implementation of an op, and calls it as xDSL's interpreter would."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.interpreter import Interpreter, InterpreterFunctions, PythonValues, ReturnedValues
from xdsl.interpreters.builtin import BuiltinFunctions
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.ir import Operation, Region, SSAValue

from ...dialects.core.errors import ExecutionError, Unsupported
from ...dialects.core.registry import REGISTRY, RegisteredDialect, dialect_of
from ...dialects.core.types import view
from ...dialects.core.xdsl_private import Implementation, implementations
from ..execution import current_execution
from ..registry import Body, Kernel
from ..runtime import Runtime
from .values import as_array, given, taken


class _Functions:
    """Those of one dialect, by the name of their op."""

    def __init__(self, dialect: RegisteredDialect) -> None:
        self.given = dialect.functions
        self.by_op: dict[str, tuple[InterpreterFunctions, Implementation]] = {
            kind.name: (each, function) for each in self.given for kind, function in implementations(each)
        }
        spaces = [
            getattr(inner, "__globals__", {}) for _, outer in self.by_op.values() for inner in _wrapped(outer)
        ]
        self.takes_shaped_arrays = any(ShapedArray.__name__ in space for space in spaces)


def _wrapped(function: Implementation) -> list[object]:
    return [cell.cell_contents for cell in getattr(function, "__closure__", None) or ()]


_functions_of = cache(_Functions)


class _Interpreter(Interpreter):
    """What an implementation gets. Its op's regions, and the module's functions, run as the runner plans them."""

    def __init__(self, functions: _Functions, bodies: dict[Region, Body]) -> None:
        super().__init__(ModuleOp([]), index_bitwidth=64)
        self.functions, self.bodies = functions, bodies
        for each in (BuiltinFunctions(), *functions.given):
            self.register_implementations(each, override=True)

    def given(self, values: Sequence[Any], like: Sequence[SSAValue]) -> PythonValues:
        shaped = self.functions.takes_shaped_arrays
        return tuple(given(value, view(each.type), shaped) for value, each in zip(values, like))

    def run_ssacfg_region(self, region: Region, args: PythonValues, name: str = "unknown") -> PythonValues:
        end = region.block.last_op
        assert end is not None
        values = self.given(self.bodies[region](*taken(args, region.block.args)), end.operands)
        if end.name not in self.functions.by_op:
            return values
        owner, function = self.functions.by_op[end.name]
        if not isinstance(ending := function(owner, self, end, values).terminator_value, ReturnedValues):
            raise Unsupported("a branch to another block cannot be run", end)
        return ending.values

    def call_op(self, op: Operation | str | SymbolRefAttr, inputs: PythonValues = ()) -> PythonValues:
        symbol = op.get_attr_or_prop("sym_name") if isinstance(op, Operation) else op
        name = symbol.string_value() if isinstance(symbol, SymbolRefAttr) else getattr(symbol, "data", symbol)
        execution = current_execution()
        if not isinstance(name, str) or (function := execution.functions.get(name)) is None:
            raise ExecutionError(f"there is no function @{name}")
        end = function.get_return_op()
        return self.given(execution.call(name, *taken(inputs, function.args)), end.operands if end else ())


@cache
def _without_regions(functions: _Functions) -> _Interpreter:
    return _Interpreter(functions, {})


def _returned(op: Operation, *bodies_and_operands: Any) -> PythonValues:
    functions, bodies = _functions_of(dialect_of(op)), dict(zip(op.regions, bodies_and_operands))
    interpreter = _Interpreter(functions, bodies) if bodies else _without_regions(functions)
    owner, function = functions.by_op[op.name]
    return function(
        owner, interpreter, op, interpreter.given(bodies_and_operands[len(bodies) :], op.operands)
    ).values


def _run(op: Operation, *bodies_and_operands: Any) -> Any:
    results = taken(_returned(op, *bodies_and_operands), op.results)
    return results[0] if len(results) == 1 else results


def authors_of(op_name: str) -> list[object]:
    """The user's own function that computes the op, if there is one."""
    found = _functions_of(REGISTRY.of(op_name)).by_op.get(op_name)
    return [] if found is None else [*filter(callable, _wrapped(found[1]))]


def true_shapes(op: Operation, operands: Sequence[Any]) -> list[tuple[int, ...]] | None:
    """Of what the op computes, whatever its result types say. None if it has no implementation."""
    if op.name not in _functions_of(dialect_of(op)).by_op:
        return None
    return [as_array(value).shape for value in _returned(op, *operands)]


class _Runtime(Runtime):
    def needs_lowering(self, op: Operation) -> bool:
        return False

    def bind(self, op: Operation) -> Kernel | None:
        return partial(_run, op) if op.name in _functions_of(dialect_of(op)).by_op else None


RUNTIME = _Runtime()
