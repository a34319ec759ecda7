"""Makes and copies ops in a third of the time that xDSL takes, by setting the fields that it would."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from xdsl.dialects.builtin import LocationAttr, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use

if TYPE_CHECKING:
    from xdsl.interpreter import Interpreter, InterpreterFunctions, OpImplResult, PythonValues

_Op = TypeVar("_Op", bound=Operation)
_NOWHERE = UnknownLoc()


def new_op(
    kind: type[_Op],
    operands: Iterable[SSAValue] = (),
    result_types: Iterable[Attribute] = (),
    properties: Mapping[str, Attribute] = {},
    attributes: Mapping[str, Attribute] = {},
    location: LocationAttr | None = None,
    successors: Sequence[Block] = (),
    regions: Iterable[Region] = (),
) -> _Op:
    """As `kind.create`."""
    op = kind.__new__(kind)
    op._operands = values = SSAValues(operands)
    op._operand_uses = uses = tuple([Use(op, index) for index in range(len(values))])
    for value, use in zip(values, uses):
        value.add_use(use)
    op.results = SSAValues([OpResult(type, op, index) for index, type in enumerate(result_types)])
    op.properties, op.attributes = dict(properties), dict(attributes)
    op.location = _NOWHERE if location is None else location
    if successors:
        op.successors = successors
    for region in regions:
        op.add_region(region)
    return op


def append(block: Block, op: Operation) -> None:
    """As `block.add_op`, for a new op."""
    op.parent, op._prev_op = block, block._last_op
    if block._last_op is None:
        block._first_op = op
    else:
        block._last_op._next_op = op
    block._last_op = op


def clone(op: _Op, mapped: dict[SSAValue, SSAValue] | None = None) -> _Op:
    """As `op.clone`. `mapped` gives stand-ins for outer values, and gains the copy of each inner one."""
    mapped = {} if mapped is None else mapped
    early: list[tuple[Operation, Operation]] = []
    copy = _clone(op, mapped, {}, early)
    for old, new in early:  # in a graph or after a branch, a use may come before its definition
        new.operands = [mapped.get(operand, operand) for operand in old._operands]
    return copy


def _clone(
    op: _Op,
    mapped: dict[SSAValue, SSAValue],
    blocks: dict[Block, Block],
    early: list[tuple[Operation, Operation]],
) -> _Op:
    try:
        operands = [mapped[operand] for operand in op._operands]
    except KeyError:
        operands = None
    types = [result._type for result in op.results]
    successors = [blocks.get(block, block) for block in op._successors]
    copy = new_op(type(op), operands or (), types, op.properties, op.attributes, op.location, successors)
    if operands is None:
        early.append((op, copy))
    _pair(op.results, copy.results, mapped)
    for region in op.regions:
        for block in region.blocks:
            blocks[block] = Block(arg_types=block.arg_types)
            _pair(block.args, blocks[block].args, mapped)
            for old, new in zip(block.args, blocks[block].args):
                new.location = old.location
        for block in region.blocks:
            inner = block._first_op
            while inner is not None:
                append(blocks[block], _clone(inner, mapped, blocks, early))
                inner = inner._next_op
        copy.add_region(Region([blocks[block] for block in region.blocks]))
    return copy


def _pair(olds: Sequence[SSAValue], news: Sequence[SSAValue], mapped: dict[SSAValue, SSAValue]) -> None:
    for old, new in zip(olds, news):
        mapped[old], new._name = new, old._name


Implementation: TypeAlias = (
    "Callable[[InterpreterFunctions, Interpreter, Operation, PythonValues], OpImplResult]"
)


def implementations(functions: "InterpreterFunctions") -> Iterable[tuple[type[Operation], Implementation]]:
    return functions._impls()
