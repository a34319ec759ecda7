"""Lowers a function by tracing it: each op is rebuilt on operands whose shapes are now known.

A rule's replacement is lowered as it is written, so `onnx.Softmax(x)` inside a rule gives a
StableHLO value with a static shape. An op that no rule takes is kept, and runs on the host.
"""

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects.core.builder import Builder, Operand, Results, Value, current_builder
from ...dialects.core.errors import Declined, PassError, PasswrightError, Unsupported, require
from ...dialects.core.ops import Op, OpDef
from ...dialects.core.progress import count_op, long_work
from ...dialects.core.registry import REGISTRY
from ...dialects.core.stock.definition import definition_of
from ...dialects.core.structure import erase_dead, functions_of, is_terminator, walk
from ...dialects.core.types import Array, Type, tensor, view
from ...dialects.core.xdsl_private import clone, new_op, operand_values, set_type
from .constants import Constants
from .driver import RuleSet
from .rules import Rule, Withheld
from .session import current_session

_DEEPEST_CALL = 40
GUARD = "passwright.guard"
"""The target of a custom call that fails unless its operand is all true. Its `backend_config` says why."""


@dataclass
class Lowered:
    body: Region
    relied_on: list[int]
    """The arguments whose values, not only their shapes, this body is specialised on."""
    kept: dict[Operation, str]
    """The ops of `body` that a rule declined, and why."""


class Tracer(Builder):
    also_declines = ()
    """After a question about sizes stays open, no other rule is tried: it may be for other cases."""

    def __init__(self, block: Block, rules: "Lowering", module: ModuleOp, constants: Constants) -> None:
        self._target = REGISTRY.target.vocabulary
        super().__init__(block, self._target)
        self.rules, self.module, self.constants = rules, module, constants
        self.functions = functions_of(module)
        self.kept: dict[Operation, str] = {}
        self._mapped: MutableMapping[SSAValue, SSAValue] = {}
        self._calls: list[str] = []
        self._lowering: list[OpDef] = []

    def peek(self, value: SSAValue) -> Array | None:
        return self.constants.peek(value)

    def demand(self, value: SSAValue) -> Array | None:
        return self.constants.demand(value)

    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        from_other_dialect = self._lowering and self._lowering[-1].vocabulary is not self._target
        if from_other_dialect and definition.vocabulary is self._target:
            for type in (operand.type for operand in operands if isinstance(operand, Value)):
                if not type.has_shape or type.kind == "O":
                    raise Declined(f"{definition.name} needs numbers of a static shape here, not {type}")
        return super().emit(definition, operands, attributes, result, regions)

    def insert(self, op: Operation) -> Sequence[Value]:
        results, reason = self._lower(op) if self.rules.candidates(op.name) else (None, "")
        if results is not None:
            op.drop_all_references()
            return results
        if reason:
            self.kept[op] = reason
        return super().insert(op)

    def _lower(self, op: Operation) -> tuple[list[Any] | None, str]:
        reason, session, outer, definition = "", current_session(), self.vocabulary, definition_of(type(op))
        self._lowering.append(definition)
        try:
            for rule in self.rules.candidates(op.name):
                assert isinstance(rule, Rule)
                if not session.allows(rule.name):
                    continue
                is_decomposition = rule in self.rules.decompositions.candidates(op.name)
                self.vocabulary = definition.vocabulary if is_decomposition else self._target
                try:
                    results = rule.expand(op, self)
                except Declined as declined:
                    reason = declined.message
                    continue
                except Withheld as withheld:
                    session.unlowered[definition] = withheld.rule
                    return None, withheld.message
                _check_dtypes(rule, op, results)
                session.rewrote(rule.name, op, [], [op])
                return results, ""
            return None, reason
        finally:
            self.vocabulary = outer
            self._lowering.pop()

    def trace(self, region: Region, arguments: Sequence[Value], isolated: bool = False) -> list[Value]:
        require(region.first_block is not None, "it has no body")
        require(region.first_block is region.last_block, "it has more than one block")
        outer = self._mapped, self.location, self._lowering
        bound: dict[SSAValue, SSAValue] = {
            old: new.ssa for old, new in zip(region.block.args, arguments, strict=True)
        }
        self._mapped, self._lowering = bound if isolated else ChainMap(bound, self._mapped), []
        try:
            for op in region.block.ops:
                if is_terminator(type(op)):
                    return [Value(self._mapped.get(operand, operand)) for operand in op.operands]
                count_op()
                self.location = op.location
                try:
                    results = self._trace_op(op)
                except PasswrightError as error:
                    raise error.at(op) from None
                self._mapped.update(
                    (old, new.ssa) for old, new in zip(op.results, results) if new is not None
                )
            return []
        finally:
            self._mapped, self.location, self._lowering = outer

    def call(self, name: str, arguments: Sequence[Value]) -> list[Value]:
        if name not in self.functions:
            raise Unsupported(f"there is no function @{name}")
        require(name not in self._calls, f"@{name} is recursive")
        require(len(self._calls) < _DEEPEST_CALL, "calls are nested too deeply to inline")
        self._calls.append(name)
        try:
            return self.trace(self.functions[name].body, arguments, isolated=True)
        finally:
            self._calls.pop()

    def _trace_op(self, op: Operation) -> Sequence[Value | None]:
        if isinstance(op, func.CallOp):
            arguments = [Value(self._mapped.get(operand, operand)) for operand in op.operands]
            # Only the checks at the top of `call` decline, so there is nothing to undo.
            with suppress(Declined):
                return self.call(op.callee.string_value(), arguments)
        copy = self._copy(op)
        if isinstance(copy, Op) and (types := copy.definition.refine(copy)) is not None:
            for result, type in zip(copy.results, types):
                set_type(result, type.attribute)
        # A rule may leave out a result that nothing uses, so the copy must look as used as `op`.
        user = new_op(func.ReturnOp, [new for old, new in zip(op.results, copy.results) if old.first_use])
        try:
            return self.insert(copy)
        finally:
            user.drop_all_references()

    def _copy(self, op: Operation) -> Operation:
        mapped = self._mapped
        if op.regions:
            return clone(op, ChainMap({}, mapped))  # pyright: ignore[reportArgumentType]
        operands = [mapped.get(operand, operand) for operand in operand_values(op)]
        return new_op(type(op), operands, op.result_types, op.properties, op.attributes, op.location)


def _check_dtypes(rule: Rule, op: Operation, results: Sequence[Value | None]) -> None:
    for old, new in zip(map(Value, op.results), results):
        if new is not None and "O" not in (old.kind, new.kind) and old.dtype != new.dtype:
            raise PassError(f"rule {rule.name} gives {new.type} for a result of type {old.type}", op)


class Lowering(RuleSet):
    """Rules for a `Tracer`. Operators build StableHLO, except in `decompositions`."""

    def __init__(self, *lowerings: RuleSet, decompositions: RuleSet | None = None) -> None:
        inherited = (each.decompositions for each in lowerings if isinstance(each, Lowering))
        self.decompositions: RuleSet = RuleSet(decompositions or (), *inherited)
        super().__init__(*lowerings, decompositions or ())

    @long_work("lowering")
    def lower_region(
        self, module: ModuleOp, region: Region, types: Sequence[Type], values: Mapping[int, Array]
    ) -> Lowered:
        """A new function body for arguments of these types. `values` are those that it may rely on."""
        current_session().considers(self)
        block = Block(arg_types=[type.attribute for type in types])
        constants = Constants({block.args[index]: array for index, array in values.items()})
        tracer = Tracer(block, self, module, constants)
        with tracer.active():
            results = tracer.trace(region, [Value(argument) for argument in block.args], isolated=True)
        block.add_op(new_op(func.ReturnOp, [result.ssa for result in results]))
        erase_dead(body := Region(block))
        kept = {op: reason for op, reason in tracer.kept.items() if op.parent is not None}
        return Lowered(body, [a.index for a in block.args if a in constants.relied_on], kept)

    def lower_function(
        self, module: ModuleOp, function: func.FuncOp, types: Sequence[Type] | None = None
    ) -> dict[Operation, str]:
        """Lower in place, giving the function the types that result. Returns the ops that were declined."""
        types = [view(type) for type in function.function_type.inputs] if types is None else types
        lowered = self.lower_region(module, function.body, types, {})
        set_body(function, lowered.body)
        return lowered.kept


def set_body(function: func.FuncOp, body: Region) -> None:
    function.detach_region(0).erase()
    function.add_region(body)
    assert body.block.last_op is not None
    signature = FunctionType.from_lists(body.block.arg_types, body.block.last_op.operand_types)
    function.properties["function_type"] = signature


def forget_sizes(body: Region) -> None:
    ops = list(walk(body))
    blocks = [body.block, *(block for op in ops for region in op.regions for block in region.blocks)]
    for value in (*(x for block in blocks for x in block.args), *(x for op in ops for x in op.results)):
        if (type := view(value.type)).sizes and type.element is not None:
            set_type(value, tensor(type.dims, type.element).attribute)


def erase_guards(body: Region) -> None:
    targets = ((op, op.properties.get("call_target_name")) for op in walk(body))
    if guards := [op for op, target in targets if target == StringAttr(GUARD)]:
        for op in guards:
            op.detach()
            op.erase()
        erase_dead(body)


def _tracer() -> Tracer:
    builder = current_builder()
    if not isinstance(builder, Tracer):
        raise Declined("this rule applies only while lowering")
    return builder


def trace(region: Region, arguments: Sequence[Value]) -> list[Value]:
    """Lower a region's ops here, on these arguments, and return what it yields."""
    return _tracer().trace(region, arguments)


def call(name: str, arguments: Sequence[Value]) -> list[Value]:
    """Lower a function's body here, on these arguments, and return its results."""
    return _tracer().call(name, arguments)


def traced_module() -> ModuleOp:
    return _tracer().module
