"""Works every shape out anew from the entry's input types. Files record shapes that no longer hold."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import onnx
from ...dialects.core import limits
from ...dialects.core.errors import Declined, InvalidIR
from ...dialects.core.ops import operands_of
from ...dialects.core.regions import yielded_types
from ...dialects.core.structure import functions_of, walk
from ...dialects.core.types import Type, view
from ...dialects.core.xdsl_private import set_type
from ...dialects.onnx import inference
from ...dialects.onnx.definitions import OnnxOp, may_not_fit
from ...dialects.onnx.types import is_absent, narrowest, unshaped, unwrapped, widest
from ..engine.driver import RuleSet
from .refinement import try_rules

_DEEPEST_SEARCH = 3
"""Loops nested deeper carry values of unknown shape, since each level multiplies the trials."""


def is_onnx(op: Operation) -> bool:
    return getattr(getattr(op, "definition", None), "vocabulary", None) is onnx.VOCABULARY


def derive_shapes(
    module: ModuleOp, decompositions: RuleSet | None = None, entry: FuncOp | None = None
) -> None:
    """Leave only the shapes that the inputs of the public functions, and of `entry`, imply.

    A custom op has the shapes of its rule in `decompositions`.
    """
    if not any(map(is_onnx, walk(module))):
        return
    derivation = _Derivation(module, decompositions or RuleSet())
    callees = {derivation.callee(op) for op in walk(module)}
    roots = [
        function
        for function in derivation.functions.values()
        if function is entry or function not in callees or function.sym_visibility != StringAttr("private")
    ]
    derivation.taken.update(roots)
    for function in roots:
        derivation.function(function, is_called=function in callees)


class _Derivation:
    def __init__(self, module: ModuleOp, decompositions: RuleSet) -> None:
        self.module, self.decompositions = module, decompositions
        self.functions = functions_of(module)
        self.taken: set[FuncOp] = set()
        self._instances: dict[tuple[FuncOp, tuple[Type, ...]], FuncOp] = {}
        self._retypable = {name for name, function in self.functions.items() if _is_all_onnx(function)}
        self._depth = 0

    def callee(self, op: Operation) -> FuncOp | None:
        name = op.callee.string_value() if isinstance(op, CallOp) else ""
        return self.functions[name] if name in self._retypable else None

    def function(self, function: FuncOp, is_called: bool) -> None:
        for block in function.body.blocks:
            self._block(block)
        if len(function.body.blocks) == 1:
            # `onnx.Return` lets a signature keep the shapes that its file declares, for the file that is written.
            sign(function, is_exact=is_called or isinstance(function.body.block.last_op, ReturnOp))

    def _assign(self, values: Sequence[SSAValue], types: Sequence[Type]) -> None:
        """Element types stay. So does a type that an op of another dialect was verified against."""
        for value, type in zip(values, types):
            old = view(value.type)
            if type != old and not is_absent(old) and all(self._adapts(use.operation) for use in value.uses):
                set_type(value, narrowest(unshaped(old), type).attribute)

    def _adapts(self, user: Operation) -> bool:
        if isinstance(user, ReturnOp):
            return (body := user.parent_region()) is not None and len(body.blocks) == 1
        return is_onnx(user) or self.callee(user) is not None

    def _block(self, block: Block) -> None:
        for op in block.ops:
            definition = getattr(op, "definition", None)
            if isinstance(op, CallOp) and (callee := self.callee(op)):
                instance = self._instance(callee, tuple(map(view, op.operand_types)))
                op.properties["callee"] = SymbolRefAttr(instance.sym_name)
                self._assign(op.results, list(map(view, instance.function_type.outputs)))
            elif op.regions:
                self._bodies(op)
            if is_onnx(op) and definition is not onnx.Constant:
                self._assign(op.results, self._result_types(op, definition))

    def _result_types(self, op: Operation, definition: object) -> Sequence[Type]:
        vague = [unshaped(view(type)) for type in op.result_types]
        if not isinstance(definition, OnnxOp) or definition is onnx.Custom:
            return vague
        self._assign(op.results, vague)
        try:
            found = definition.refine(op)
        except InvalidIR as error:
            if may_not_fit(op) or self._depth:
                return vague
            raise error.at(op) from None
        if self.decompositions.candidates(op.name):
            with suppress(Declined, InvalidIR):  # whatever decomposes or runs it will say why
                return list(map(narrowest, found, try_rules(self.decompositions, op)))
        return found

    def _instance(self, callee: FuncOp, types: tuple[Type, ...]) -> FuncOp:
        """A call's types are its callee's, so calls that now differ get a copy each."""
        if (callee, types) in self._instances:
            return self._instances[callee, types]
        limits.enforce("nesting", self._depth)  # a recursive call may change its shapes without end
        instance = callee
        if callee in self.taken and types != tuple(map(view, callee.function_type.inputs)):
            names = (f"{callee.sym_name.data}_{number}" for number in count(1))
            name = next(name for name in names if name not in self.functions)
            instance = self.functions[name] = callee.clone()
            instance.properties.update(sym_name=StringAttr(name), sym_visibility=StringAttr("private"))
            self.module.body.block.insert_op_after(instance, callee)
            self._retypable.add(name)
        self._instances[callee, types] = self._instances[instance, types] = instance
        self.taken.add(instance)
        for argument, type in zip(instance.args, types):
            set_type(argument, type.attribute)
        self._inside(instance.body.block)
        sign(instance, is_exact=True)
        return instance

    def _inside(self, block: Block) -> None:
        self._depth += 1
        self._block(block)
        self._depth -= 1

    def _bodies(self, op: Operation) -> None:
        definition = getattr(op, "definition", None)
        if isinstance(definition, OnnxOp) and definition.schema.standard and len(op.regions) == 1:
            self._repeated(op, definition)
            return
        for block in (block for region in op.regions for block in region.blocks):
            self._inside(block)

    def _repeated(self, op: Operation, definition: OnnxOp) -> None:
        """Start from the first trip's shapes, and widen them until a trip gives back what it takes."""
        name, block = definition.schema.name, op.regions[0].block
        operands, attributes = operands_of(op), definition.decode(op)
        given = inference.body_types(name, operands, attributes)
        given = [narrowest(unshaped(view(type)), new) for type, new in zip(block.arg_types, given)]
        # A Loop's counter and condition are passed in the shape that its body declares.
        first = 2 if name == "Loop" else 0
        last = first if name == "SequenceMap" else len(given) - attributes.get("num_scan_inputs", 0)
        if name == "Loop":
            starts = zip(given[first:], operands[first:])
            given[first:] = [t if x is None else narrowest(t, unwrapped(x.type, t)) for t, x in starts]
        if self._depth >= _DEEPEST_SEARCH:
            given[first:last] = map(unshaped, given[first:last])
        while True:
            self._assign(block.args[first:], given[first:])
            self._inside(block)
            carried, after = given[first:last], yielded_types(block)[name == "Loop" :]
            wider = [_covering(old, new) for old, new in zip(carried, after)]
            if wider == carried[: len(wider)]:
                return
            given[first : first + len(wider)] = wider


def _covering(old: Type, new: Type) -> Type:
    return widest(old, narrowest(unshaped(old), new))


def _is_all_onnx(function: FuncOp) -> bool:
    return len(function.body.blocks) == 1 and all(
        is_onnx(op) or op.dialect_name() == "func" for op in walk(function)
    )


def sign(function: FuncOp, is_exact: bool) -> None:
    """Give the signature the body's types. Unless `is_exact`, it keeps what else it says of the results."""
    block = function.body.block
    results = yielded_types(block)
    if not is_exact:
        results = map(narrowest, results, map(view, function.function_type.outputs))
    signature = FunctionType.from_lists(block.arg_types, [type.attribute for type in results])
    function.properties["function_type"] = signature
