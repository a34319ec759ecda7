"""`tf_executor`: a graph of islands, ordered by their operands and by control tokens."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ..core.errors import InvalidIR, check
from ..core.types import view
from .definition import MANY, Signature, TfOp
from .ops import VOCABULARY
from .types import CONTROL, dereferenced

_HOLDER = Signature(0, MANY, variadic=True, regions=1, traits=())


class _ExecutorOp(TfOp):
    has_syntax = True


class _Terminator(_ExecutorOp):
    def __init__(self, name: str) -> None:
        super().__init__(name, VOCABULARY, Signature(0, 0, variadic=True, traits=(IsTerminator(),)))

    def of(self, operands: Sequence[SSAValue]) -> Operation:
        return self.op_class.create(operands=operands)

    def parse(self, parser: Parser) -> Operation:
        start, types = parser.pos, []
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if names:
            parser.parse_punctuation(":")
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        operands = parser.resolve_operands(names or [], types, start)
        return self.op_class.create(operands=operands, attributes=parser.parse_optional_attr_dict())

    def print(self, op: Operation, printer: Printer) -> None:
        if op.operands:
            printer.print_string(" ")
            printer.print_list(op.operands, printer.print_operand)
            printer.print_string(" : ")
            printer.print_list(op.operand_types, printer.print_attribute)
        printer.print_op_attributes(op.attributes)


fetch = _Terminator("tf_executor.fetch")
yield_ = _Terminator("tf_executor.yield")


def _parse_body(parser: Parser, terminator: _Terminator) -> Block:
    """The terminator may be left out if it has no operands."""
    region = parser.parse_region()
    if len(region.blocks) > 1:
        parser.raise_error("expected a region with one block")
    block = region.detach_block(0) if region.blocks else Block()
    if block.last_op is None or block.last_op.name != terminator.name:
        block.add_op(terminator.of([]))
    return block


def _print_body(op: Operation, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_region(op.regions[0])
    printer.print_op_attributes(op.attributes)


def outputs_of(op: Operation) -> Sequence[SSAValue]:
    """What an island yields, or what a graph fetches."""
    last = op.regions[0].block.last_op
    return () if last is None else last.operands


def _verify_outputs(op: Operation, terminator: _Terminator, results: Sequence[Attribute]) -> None:
    block = op.regions[0].block
    check(not block.args, "its region takes no arguments")
    check(block.last_op and block.last_op.name == terminator.name, f"it must end in {terminator.name}")
    outputs = [value.type for value in outputs_of(op)]
    while terminator is fetch and len(outputs) > len(results) and outputs[-1] == CONTROL:
        outputs.pop()
    check(len(outputs) == len(results), f"it has {len(results)} outputs, but its region gives {len(outputs)}")
    for result, output in (map(view, map(dereferenced, pair)) for pair in zip(results, outputs)):
        if (
            result.element is None
            or result.known_dtype != output.known_dtype
            or not result.admits(output.dims)
        ):
            raise InvalidIR(f"its region gives {output} for a result of type {result}")


class _Graph(_ExecutorOp):
    def around(self, block: Block) -> Operation:
        assert block.last_op is not None
        types = [type for type in block.last_op.operand_types if type != CONTROL]
        return self.op_class.create(result_types=types, regions=[Region(block)])

    def parse(self, parser: Parser) -> Operation:
        op = self.around(_parse_body(parser, fetch))
        op.attributes.update(parser.parse_optional_attr_dict())
        return op

    def print(self, op: Operation, printer: Printer) -> None:
        _print_body(op, printer)

    def verify(self, op: Operation) -> None:
        super().verify(op)
        _verify_outputs(op, fetch, op.result_types)
        for inner in op.regions[0].block.ops:
            if inner.dialect_name() != "tf_executor" or inner.name == self.name:
                raise InvalidIR("in a graph, this op must be inside an island", inner)


class _Island(_ExecutorOp):
    def around(self, block: Block, controls: Sequence[SSAValue] = ()) -> Operation:
        assert block.last_op is not None
        types = [*block.last_op.operand_types, CONTROL]
        return self.op_class.create(operands=controls, result_types=types, regions=[Region(block)])

    def wrap(self, op: Operation, controls: Sequence[SSAValue] = ()) -> Operation:
        island = self.around(Block([op, yield_.of(op.results)]), controls)
        island.location = op.location
        return island

    def wrapped(self, island: Operation | None) -> Operation | None:
        """The op of an island that holds one op, and yields just its results."""
        if island is None or island.name != self.name:
            return None
        block = island.regions[0].block
        first = block.first_op
        alone = first is not None and first.next_op is block.last_op
        return first if first and alone and tuple(outputs_of(island)) == tuple(first.results) else None

    def parse(self, parser: Parser) -> Operation:
        controls = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parser.parse_operand(CONTROL)
        )
        if parser.parse_optional_keyword("wraps"):
            op = self.wrap(parser.parse_operation(), controls or ())
        else:
            op = self.around(_parse_body(parser, yield_), controls or ())
        op.attributes.update(parser.parse_optional_attr_dict())
        return op

    def print(self, op: Operation, printer: Printer) -> None:
        if op.operands:
            printer.print_operands(op.operands)
        inner = self.wrapped(op)
        # The short form has room for only one set of attributes and one location.
        if inner is None or op.attributes or printer.print_debuginfo or isinstance(inner, UnregisteredOp):
            _print_body(op, printer)
        else:
            printer.print_string(f' wraps "{inner.name}"')
            printer.print_op_with_default_format(inner)

    def verify(self, op: Operation) -> None:
        super().verify(op)
        parent = op.parent_op()
        check(parent is not None and parent.name == graph.name, "an island must be directly in a graph")
        check(all(type == CONTROL for type in op.operand_types), "its operands must be control tokens")
        check(op.results and op.results[-1].type == CONTROL, "its last result must be a control token")
        _verify_outputs(op, yield_, op.result_types[:-1])


graph = _Graph("tf_executor.graph", VOCABULARY, replace(_HOLDER, variadic=False))
island = _Island("tf_executor.island", VOCABULARY, _HOLDER)
OPS = (graph, island, fetch, yield_)
