"""Verifies a whole module in linear time, with errors that name the op and its place."""

from collections.abc import Collection, Hashable
from functools import cache
from itertools import count
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator
from xdsl.utils.exceptions import VerifyException

from .errors import InvalidIR, PasswrightError, check
from .ops import Op
from .progress import count_op, long_work
from .structure import functions_of, is_terminator, walk
from .symbols import references, symbols_defined_by
from .types import view
from .xdsl_private import likeness, operand_values, successor_blocks

_PRIVATE, _PUBLIC = StringAttr("private"), StringAttr("public")


@long_work("verifying")
def verify(module: ModuleOp) -> None:
    """Raise `InvalidIR` at the first op that breaks a constraint, uses an undefined value or names no symbol."""
    _verify(module, set(), {})
    _verify_references(module, set(), {})


def _verify(op: Operation, visible: set[SSAValue] | None, functions: dict[str, func.FuncOp]) -> None:
    """`visible` is None where the order of definitions is another dialect's business."""
    try:
        if visible is not None and not visible.issuperset(operand_values(op)):
            raise InvalidIR("an operand is used before its definition, or outside its region")
        if not op.regions and isinstance(op, Op):
            if op.definition.verifies_locally:
                _verify_if_touched(op)
            else:
                op.verify_()
            return
        if isinstance(op, func.FuncOp):  # its body's verifiers take this for granted
            check(isinstance(op.properties.get("function_type"), FunctionType), "it needs a function_type")
        if isinstance(op, ModuleOp):  # and so does finding its functions
            check([len(region.blocks) for region in op.regions] == [1], "it needs one region of one block")
        if op.regions:
            _verify_regions(op, visible, functions_of(op) if isinstance(op, ModuleOp) else functions)
        if isinstance(op, Op):
            op.verify_()
        elif isinstance(op, func.CallOp):
            _verify_call(op, functions)
        elif not _is_plainly_valid(op):
            op.verify(verify_nested_ops=False)
    except PasswrightError as error:
        raise error.at(op) from None
    except VerifyException as error:
        raise InvalidIR(str(error), op) from None


class _Seal(NamedTuple):
    """How an op was when it was last found valid."""

    own: Hashable
    kept: object
    """What must live for `own` to hold."""
    producers: list[int]
    own_stamp: int
    """New whenever the op has changed."""
    stamp: int
    """New whenever it has had to be verified."""


_STAMPS = count(1)


def _verify_if_touched(op: Op) -> None:
    """Beyond types, such a verifier reads constants, and sizes that any chain of integer ops computes."""
    operands, producers = operand_values(op), list[int]()
    for value in operands:
        if (theirs := vars(owner := value.owner).get("_seal")) is not None:
            producers.append(theirs.own_stamp if view(value.type).kind == "f" else theirs.stamp)
        elif not isinstance(owner, Block) and not owner.regions:
            producers.append(next(_STAMPS))  # nothing says whether that op has changed
    own, seal = (likeness(op), op.parent, *operands), vars(op).get("_seal")
    is_same = seal is not None and seal.own == own
    if seal is None or not is_same or seal.producers != producers:
        op.verify_()
        kept = (*op.properties.values(), *op.attributes.values(), op.operand_types, op.result_types)
        stamp = next(_STAMPS)
        vars(op)["_seal"] = _Seal(own, kept, producers, seal.own_stamp if seal and is_same else stamp, stamp)


def _verify_references(
    op: Operation, defined: set[str], plain: dict[int, Attribute], functions: Collection[str] = ()
) -> None:
    """`plain` has the attributes, by identity, that are known to name nothing."""
    if isinstance(op, ModuleOp):  # it cannot reach the functions of the module around it
        defined, functions = defined.difference(functions), functions_of(op)
    if op.regions and not isinstance(op, Op | func.FuncOp):
        inner = (each for region in op.regions for block in region.blocks for each in block.ops)
        symbols = symbols_defined_by(inner)
        defined = defined | symbols if symbols else defined
    own = (*op.properties.values(), *op.attributes.values())
    if not all(map(plain.__contains__, map(id, own))):
        named = list(references(op, guess=False))
        plain.update(() if named else zip(map(id, own), own))
        for key, name in named:
            if name not in defined:
                raise InvalidIR(f"@{name} is not defined, but the attribute '{key}' names it", op)
    for region in op.regions:
        for block in region.blocks:
            for each in block.ops:
                if each.properties or each.attributes or each.regions:
                    _verify_references(each, defined, plain, functions)


def _is_plainly_valid(op: Operation) -> bool:
    """xDSL's check of a module, a function and its return would cost more than the rest of a small program."""
    if op.results or successor_blocks(op):
        return False
    if isinstance(op, func.ReturnOp) and isinstance(parent := op.parent_op(), func.FuncOp):
        signature = parent.properties.get("function_type")
        if isinstance(signature, FunctionType) and not op.regions and not op.properties:
            return signature.outputs.data == tuple(operand.type for operand in operand_values(op))
    if operand_values(op) or len(op.regions) != 1 or (block := op.regions[0].first_block) is None:
        return False
    if isinstance(op, func.FuncOp):
        return _is_plain_function(op, block)
    is_single = block is op.regions[0].last_block and block.first_op is block.last_op
    return isinstance(op, ModuleOp) and is_single and not op.properties and not block.args


def _is_plain_function(op: func.FuncOp, block: Block) -> bool:
    """Where all regions are ours and of one block, `_verify` has seen that no value comes from outside."""
    rest = dict(op.properties)
    signature, name = rest.pop("function_type"), rest.pop("sym_name", None)
    assert isinstance(signature, FunctionType)
    for key, types in (("arg_attrs", signature.inputs), ("res_attrs", signature.outputs)):
        notes = rest.get(key)
        if isinstance(notes, ArrayAttr) and [*map(type, notes)] == [DictionaryAttr] * len(types):
            del rest[key]
    if rest.pop("sym_visibility", _PRIVATE) not in (_PRIVATE, _PUBLIC) or rest or block.next_block:
        return False
    nested = ((inner, region) for inner in walk(op) for region in inner.regions)
    if not all(isinstance(inner, Op) and region.first_block is region.last_block for inner, region in nested):
        return False
    return isinstance(name, StringAttr) and signature.inputs.data == tuple(block.arg_types)


def _verify_regions(op: Operation, visible: set[SSAValue] | None, functions: dict[str, func.FuncOp]) -> None:
    is_isolated, needs_terminator = _traits(type(op))
    if is_isolated:
        visible = set()
    for region in op.regions:
        ordered = isinstance(op, Op | func.FuncOp) and region.first_block is region.last_block
        for block in region.blocks:
            _verify_block(block, visible if ordered else None, functions)
            if ordered and needs_terminator:
                last = block.last_op
                ends = last is not None and (is_terminator(type(last)) or last.has_trait(IsTerminator))
                check(ends, "a region must end in a terminator")


@cache
def _traits(kind: type[Operation]) -> tuple[bool, bool]:
    return kind.has_trait(IsolatedFromAbove, value_if_unregistered=False), not kind.has_trait(NoTerminator)


def _verify_block(block: Block, visible: set[SSAValue] | None, functions: dict[str, func.FuncOp]) -> None:
    defined: list[SSAValue] = list(block.args)
    if visible is not None:
        visible.update(defined)
    for op in block.ops:
        count_op()
        _verify(op, visible, functions)
        if op.next_op is not None and is_terminator(type(op)):
            raise InvalidIR("a terminator must be the last op of its block", op)
        if visible is not None:
            visible.update(op.results)
            defined += op.results
    if visible is not None:
        visible.difference_update(defined)


def _verify_call(call: func.CallOp, functions: dict[str, func.FuncOp]) -> None:
    # xDSL searches the module for each call.
    symbol = call.properties.get("callee")
    if isinstance(symbol, SymbolRefAttr) and symbol.nested_references.data:
        raise InvalidIR(f"{symbol} is in another module, and a call stays within its own")
    if not isinstance(symbol, SymbolRefAttr) or (callee := functions.get(symbol.string_value())) is None:
        raise InvalidIR(f"there is no function {symbol}")
    declared, given = callee.properties.get("function_type"), (call.operand_types, call.result_types)
    if not isinstance(declared, FunctionType) or (declared.inputs.data, declared.outputs.data) != given:
        raise InvalidIR(f"{symbol} has type {declared}, not {FunctionType.from_lists(*given)}")
