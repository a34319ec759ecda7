"""Runs a lowered program on arrays of terms. What needs no input runs on the kernels."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation, Region, SSAValue

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import PasswrightError, op_name
from ...dialects.core.registry import dialect_of
from ...dialects.core.structure import is_pure, is_terminator, walk
from ...dialects.core.types import Array, is_array, kind_of, view
from ...interp import Runner
from ...interp.evaluator import evaluate
from ...interp.program import needs_lowering
from ...interp.registry import Kernel
from ...interp.runtime import runtimes_of
from ...passes.engine.constants import inputs_of
from ...passes.engine.session import Session
from ..judge.sides import Side
from ..testing import testing_of
from .terms import DTYPES, TABLE, Term, Unencodable, filled, leaf, lifted

_DEEPEST_CALL = 20


class Encoded(NamedTuple):
    results: list[Array]
    guards: list[Term]


def variables(inputs: Sequence[Any]) -> list[Array]:
    """One for each element. Its place is the input's number and the index in the flat array."""
    if not all(is_array(x) and kind_of(x.dtype) != "O" for x in inputs):
        raise Unencodable("an input is no tensor of numbers")
    if sum(x.size for x in inputs) > TABLE.get().most:
        raise Unencodable("too large")

    def variable(number: int, at: int) -> Term:
        return leaf("variable", inputs[number].dtype, detail=(number, at))

    return [filled(x.shape, partial(variable, number)) for number, x in enumerate(inputs)]


def encode(side: Side, inputs: Sequence[Any]) -> Encoded:
    """For all inputs of these shapes. The rules that the side withholds do not lower it."""
    arguments, guards = variables(inputs), TABLE.get().guards
    guards.clear()
    with (session := Session(withheld=side.session.withheld)).active(), np.errstate(all="ignore"):
        try:
            executable = Runner(assets=side.assets).compile(side.module, side.entry)
            program, function = executable.program, executable.function
            has_initializers = any(each.initializers(program.module) for each in runtimes_of(program.module))
            if has_initializers or len(executable.inputs) != len(function.args):
                raise Unencodable("it has state")
            body = function.body
            if program.to_lower:  # `Executable.lower` would rely on the values of small inputs
                body = program.function(function.sym_name.data).lower(inputs, relies=False).body
            for op, rule in session.unlowered.items():
                raise Unencodable(f"only rule {rule} itself says what {op.name} means")
            results = _Encoder(program.functions).run(body, {}, *arguments)
        except PasswrightError as error:
            raise Unencodable(error.message) from error
    return Encoded(_flat(lifted(results)), guards[:])


def _flat(value: Any) -> list[Array]:
    return [value] if isinstance(value, np.ndarray) else [x for item in value for x in _flat(item)]


def _is_known(value: Any) -> bool:
    return is_array(value) and not np.isscalar(value) and value.dtype != object


class _Encoder:
    def __init__(self, functions: Mapping[str, func.FuncOp]) -> None:
        self.functions, self._depth = functions, 0
        self._bound: dict[Operation, Kernel] = {}

    def run(self, region: Region, values: dict[SSAValue, Any], *arguments: Any) -> tuple[Any, ...]:
        if len(region.blocks) != 1:
            raise Unencodable("a region does not have one block")
        values.update(zip(region.block.args, arguments, strict=True))
        for op in region.block.ops:
            if is_terminator(type(op)):
                return tuple(values[x] for x in op.operands)
            values.update(zip(op.results, self._results(op, values), strict=True))
        raise Unencodable("a region has no end")

    def _results(self, op: Operation, values: dict[SSAValue, Any]) -> Sequence[Any]:
        if any(type.element is not None and type.kind == "O" for type in map(view, op.result_types)):
            raise Unencodable("it has tensors that are not of numbers")
        if not op.operands and op.results and (array := constant_of(op.results[0])) is not None:
            return [array]
        operands = [values[x] for x in op.operands]
        if isinstance(op, func.CallOp):
            return self._call(op.callee.string_value(), operands)
        if all(map(_is_known, operands)) and _may_fold(op):
            inputs = [values[x] for x in inputs_of(op)]
            if all(map(_is_known, inputs)) and (known := evaluate(op, inputs)) is not None:
                return known
        if op not in self._bound:
            self._bound[op] = _encoding(op)
        bodies = [partial(self._body, region, values) for region in op.regions]
        results = self._bound[op](*bodies, *lifted(operands))
        return [results] if len(op.results) == 1 else results or ()

    def _body(self, region: Region, values: dict[SSAValue, Any], *arguments: Any) -> tuple[Any, ...]:
        return lifted(self.run(region, values, *map(_known_if_constant, arguments)))

    def _call(self, name: str, operands: Sequence[Any]) -> Sequence[Any]:
        if self._depth > _DEEPEST_CALL or name not in self.functions:
            raise Unencodable("its calls cannot be followed")
        self._depth += 1
        results = self.run(self.functions[name].body, {}, *operands)
        self._depth -= 1
        return results


def _may_fold(op: Operation) -> bool:
    """An op that gives poison has no one value."""
    return is_pure(op) and not any(testing_of(dialect_of(x)).may_poison(x) for x in (op, *walk(op)))


def _known_if_constant(value: Any) -> Any:
    """So that a loop's counter stays a number."""
    x: Any = value.item() if getattr(value, "shape", None) == () else None
    return np.asarray(x.number, x.dtype) if x is not None and x.op == "constant" and x.kind in "iu" else value


def _encoding(op: Operation) -> Kernel:
    if needs_lowering(op):
        raise Unencodable(f"{op_name(op)} is not lowered without the values of its operands")
    if any(type.is_static and type.size > TABLE.get().most for type in map(view, op.result_types)):
        raise Unencodable("too large")
    for type in map(view, op.result_types):
        if type.element is not None and type.dtype not in DTYPES:
            raise Unencodable(f"{type.dtype} has no encoding")
    if (found := testing_of(dialect_of(op)).encoding(op)) is None:
        raise Unencodable(f"{op_name(op)} has no encoding")
    return found
