"""Every use of what xDSL keeps private. A new release of it may break these, and a test holds each.

Ops are made, copied and walked here in a third of the time that xDSL takes, by using the fields that it would.
"""

# pyright: reportPrivateUsage=false

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from operator import attrgetter
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from xdsl.context import Context
from xdsl.dialects.builtin import LocationAttr, ModuleOp, UnknownLoc
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue, SSAValues, Use
from xdsl.parser import AttrParser, Parser, ParserState
from xdsl.printer import Printer
from xdsl.utils.lexer import Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRTokenKind

from .progress import long_work

if TYPE_CHECKING:
    from xdsl.interpreter import Interpreter, InterpreterFunctions, OpImplResult, PythonValues
    from xdsl.pattern_rewriter import PatternRewriter

_Op = TypeVar("_Op", bound=Operation)
_A = TypeVar("_A", bound=Attribute)
_NOWHERE = UnknownLoc()

operand_values: Callable[[Operation], Sequence[SSAValue]] = attrgetter("_operands")
"""As `op.operands`, which makes a new view each time."""
successor_blocks: Callable[[Operation], Sequence[Block]] = attrgetter("_successors")


def likeness(op: Operation) -> Hashable:
    """Equal for ops of one kind with the very same attributes and types. It holds only while those live."""
    properties, attributes = op.properties, op.attributes
    key: list[Hashable] = [type(op), *properties, *map(id, properties.values()), None]
    if attributes:
        key += [*attributes, *map(id, attributes.values())]
    key.append(len(op.results))
    for value in (*op._operands, *op.results):
        key.append(id(value._type))
    return tuple(key)


def set_type(value: SSAValue, type: Attribute) -> None:
    """xDSL would make a new value."""
    value._type = type


def unchecked(kind: type[_A], **fields: Any) -> _A:
    """An attribute that is known to be valid. xDSL's check would cost more than parsing the op."""
    attribute = kind.__new__(kind)
    vars(attribute).update(fields)
    return attribute


def walk(root: Operation | Region) -> Iterator[Operation]:
    """The ops inside `root`, each before its regions. Much quicker than xDSL's nested generators."""
    for region in (root,) if type(root) is Region else cast(Operation, root).regions:
        block = region._first_block
        while block is not None:
            op = block._first_op
            while op is not None:
                following = op._next_op
                yield op
                if op.regions:
                    yield from walk(op)
                op = following
            block = block._next_block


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
    uses: list[Use] = []
    for value in values:
        following = value.first_use
        value.first_use = use = Use(op, len(uses), None, following)
        if following is not None:
            following._prev_use = use
        uses.append(use)
    op._operand_uses = tuple(uses)
    results: list[OpResult] = []
    for type in result_types:
        results.append(OpResult(type, op, len(results)))
    op.results = SSAValues(results)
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
    with long_work("copying") if isinstance(op, ModuleOp) else nullcontext():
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
    successors = op._successors and [blocks.get(block, block) for block in op._successors]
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


def set_implementations(
    kind: type["InterpreterFunctions"],
    listed: Callable[[Any], Iterable[tuple[type[Operation], Implementation]]],
) -> None:
    """For functions whose ops are known only to an instance."""
    setattr(kind, "_impls", listed)  # noqa: B010


def op_on_turn(rewriter: "PatternRewriter") -> Operation:
    """The op that a pattern was given, even if it has erased that."""
    return cast(Operation, rewriter._current_operation)


def known_op(context: Context, name: str) -> type[Operation] | None:
    """Never a stand-in for an unregistered one."""
    return context._get_known_op(name)


def next_text(parser: AttrParser) -> str:
    """Of the token that the parser has not yet taken."""
    return parser._current_token.text


def resume(parser: AttrParser, position: int) -> None:
    parser._resume_from(position)


def bracketed_text(parser: AttrParser) -> str:
    """Takes a `<...>`, and gives what is in it."""
    return parser._parse_dialect_symbol_body()


def set_printed_name(printer: Printer, value: SSAValue, name: str) -> None:
    printer._ssa_values[value] = name


class OpenPrinter(Printer):
    next_number = Printer._get_new_valid_name_id

    @cached_property
    def value_names(self) -> dict[SSAValue, str]:
        return self._ssa_values


def set_exact_name(value: SSAValue, name: str | None) -> None:
    """As `name_hint`, which drops a numeric suffix."""
    value._name = name


class OpenParser(Parser):
    """xDSL's parser, with public names for its private steps. Override one, and xDSL calls yours."""

    parse_result_names = Parser._parse_op_result_list
    op_named = Parser._get_op_by_name
    parse_named_attribute = Parser._parse_extended_type_or_attribute
    parse_attribute_body = Parser._parse_dialect_type_or_attribute_body
    define_value = Parser._register_ssa_definition
    parse_file_metadata = Parser._parse_file_metadata_dictionary
    parse_bracketed_text = Parser._parse_dialect_symbol_body
    parse_location_body = Parser._parse_location
    parse_alias_definition = Parser._parse_alias_def
    parse_entry = Parser._parse_attribute_entry
    parse_block_body = Parser._parse_block_body
    take_token = Parser._consume_token
    resume_from = Parser._resume_from

    def __init_subclass__(cls) -> None:
        for name, step in vars(OpenParser).items():
            if isinstance(step, FunctionType) and step.__name__ != name:
                setattr(cls, step.__name__, getattr(cls, name))

    def __init__(self, context: Context, lexer: MLIRLexer) -> None:
        super().__init__(context, "", lexer.input.name)
        self._parser_state = ParserState(lexer)

    @property
    def token(self) -> Token[MLIRTokenKind, str]:
        """The one that is not yet taken."""
        return self._parser_state.current_token

    @property
    def open_dialects(self) -> Sequence[str]:
        """Of the ops being read, outermost first."""
        return self._parser_state.dialect_stack
