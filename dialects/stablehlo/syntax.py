"""Custom syntax: `%operands, key = value, ... {attributes} : types`, and its ways to write the types."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from xdsl.dialects.builtin import ComplexType, TensorType, TupleType
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ..core.errors import check
from ..core.xdsl_private import next_text
from .codecs import Codec

Types: TypeAlias = Sequence[Attribute]
Signature: TypeAlias = tuple[Types, Types]
Codecs: TypeAlias = Mapping[str, Codec]


def at(parser: Parser, text: str) -> bool:
    return next_text(parser) == text


def parse_types(parser: Parser) -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def parse_signature(parser: Parser) -> Signature:
    """`(a, b) -> c`, with or without the brackets."""

    def side(parse_bare: Callable[[], Types]) -> Types:
        bracketed = at(parser, "(")
        return (
            parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
            if bracketed
            else parse_bare()
        )

    inputs = side(lambda: parse_types(parser))
    parser.parse_punctuation("->")
    return inputs, side(lambda: [parser.parse_type()])


def print_values(printer: Printer, values: Sequence[SSAValue], before: str = " ") -> None:
    if values:
        printer.print_string(before)
        printer.print_list(values, printer.print_operand)


@dataclass(frozen=True)
class TypeForm:
    """A short way to write an op's types, for when the rest follow. Otherwise they are a function type."""

    shorten: Callable[[Types, Types], Types]
    expand: Callable[[Types, int], Signature]
    """From the written types and the number of operands."""
    length: int | None = 1
    """How many types are written; None for one per operand, and then no colon if there are none."""

    def parse(self, parser: Parser, count: int) -> Signature:
        if self.length is None and count == 0 and not at(parser, ":"):
            return (), ()
        parser.parse_punctuation(":")
        if at(parser, "(") or self.length == 0:
            return parse_signature(parser)
        types = parse_types(parser)
        check(self.length in (None, len(types)), f"expected {self.length} types, or a function type")
        return self.expand(types, count)

    def print(self, op: Operation, printer: Printer) -> None:
        inputs, outputs = op.operand_types, op.result_types
        short = self.shorten(inputs, outputs)
        fits = self.length in (None, len(short)) and self.length != 0
        if fits and tuple(map(tuple, self.expand(short, len(inputs)))) == (inputs, outputs):
            printer.print_string(" : " if short else "")
            printer.print_list(short, printer.print_attribute)
        else:
            printer.print_string(" : ")
            printer.print_function_type(inputs, outputs)


class _Arrow(TypeForm):
    """CHLO's `a, b -> c`."""

    def print(self, op: Operation, printer: Printer) -> None:
        printer.print_string(" : ")
        printer.print_list(op.operand_types, printer.print_attribute)
        results = ", ".join(map(str, op.result_types))
        printer.print_string(f" -> {results}" if len(op.results) == 1 else f" -> ({results})")


def _parts_of_complex(types: Types, _: int) -> Signature:
    whole = types[0]
    if isinstance(whole, TensorType) and isinstance(whole.element_type, ComplexType):
        return [TensorType(whole.element_type.element_type, whole.shape, whole.encoding)] * 2, types
    return (), types


def _members(types: Types, _: int) -> Signature:
    return types[0].types.data if isinstance(types[0], TupleType) else (), types


FUNCTION = TypeForm(lambda ins, outs: (), lambda types, count: ((), ()), 0)
ARROW = _Arrow(FUNCTION.shorten, FUNCTION.expand, 0)
SAME = TypeForm(lambda ins, outs: outs, lambda types, count: ([*types] * count, types))
COMPLEX = TypeForm(lambda ins, outs: outs, _parts_of_complex)
TUPLE = TypeForm(lambda ins, outs: outs, _members)
SELECT = TypeForm(lambda ins, outs: ins[:2], lambda types, count: ([*types, types[1]], types[1:]), 2)
PAIRWISE = TypeForm(lambda ins, outs: ins, lambda types, count: (types, types), None)
OPERANDS = TypeForm(lambda ins, outs: ins, lambda types, count: (types, ()), None)
ONE_OPERAND_TYPE = TypeForm(lambda ins, outs: ins[:1], lambda types, count: ([*types] * count, ()))


@dataclass
class Parts:
    """What has been read of an op."""

    operands: list[UnresolvedOperand] = field(default_factory=list)
    properties: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Attribute] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)

    def finish(self, parser: Parser, signature: Signature) -> dict[str, Any]:
        """The arguments of `Operation.create`."""
        operands = parser.resolve_operands(self.operands, signature[0], parser.pos)
        return vars(self) | {"operands": operands, "result_types": signature[1]}


class Syntax:
    """The usual form. An op with another head, the part before its attributes, overrides that."""

    def __init__(self, types: TypeForm = FUNCTION, /, **keys: str) -> None:
        """`keys` maps a word of the text to the attribute that it gives."""
        self.types, self.keys = types, keys

    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        parts = Parts()
        self.parse_head(parser, parts, codecs)
        parts.attributes = parser.parse_optional_attr_dict() if at(parser, "{") else {}
        return parts.finish(parser, self.types.parse(parser, len(parts.operands)))

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        unprinted = dict(op.properties)
        self.print_head(op, printer, unprinted, codecs)
        printer.print_op_attributes(unprinted | op.attributes)
        self.types.print(op, printer)

    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        if at(parser, "("):  # as releases of 2022 wrote `convert(%x)`
            parts.operands += parser.parse_op_args_list()
            return
        more = True
        while more and (operand := parser.parse_optional_unresolved_operand()) is not None:
            parts.operands.append(operand)
            more = parser.parse_optional_punctuation(",")
        while more and self.keys:
            self.parse_entry(parser, parts, codecs)
            more = parser.parse_optional_punctuation(",")

    def parse_entry(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        name = self.keys.get(parser.parse_identifier())
        if name is None or name in parts.properties:
            parser.raise_error(f"expected each of {', '.join(self.keys)} at most once")
        parser.parse_punctuation("=")
        parts.properties[name] = codecs[name].parse(parser)

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        """Print, and take from `unprinted` what has been printed."""
        print_values(printer, op.operands)
        if entries := self.entries(unprinted, codecs):
            printer.print_string(f"{', ' if op.operands else ' '}{', '.join(entries)}")

    def entries(self, unprinted: dict[str, Any], codecs: Codecs) -> list[str]:
        present = [(key, name) for key, name in self.keys.items() if name in unprinted]
        return [f"{key} = {codecs[name].spell(unprinted.pop(name))}" for key, name in present]
