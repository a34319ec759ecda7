"""The ops whose custom syntax is not the usual one."""

import re
from typing import Any

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..core.dense import parse_tensor_attr
from ..core.errors import check
from ..core.types import view
from ..core.xdsl_private import set_printed_name
from .attributes import ConvDimensions, DotDimensions, parse_int, parse_ints, spell
from .codecs import INTS
from .definition import OPS
from .syntax import FUNCTION, PAIRWISE, Codecs, Parts, Syntax, at, parse_signature, print_values


def _expect(parser: Parser, *words: str) -> None:
    for word in words:
        parser.parse_characters(word)


def _parse_literal(parser: Parser) -> tuple[Attribute, Attribute]:
    """A tensor constant and its type."""
    value = parse_tensor_attr(parser) if at(parser, "dense") else parser.parse_attribute()
    if (type := getattr(value, "type", None)) is None:
        parser.raise_error("expected dense<...> or dense_resource<...>")
    return value, type


class Constant(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        if parser.parse_optional_punctuation("("):  # the value has another type than the result
            parser.parse_punctuation(")")
            properties, attributes = (
                parser.parse_optional_properties_dict(),
                parser.parse_optional_attr_dict(),
            )
            return Parts([], properties, attributes).finish(parser, FUNCTION.parse(parser, 0))
        attributes = parser.parse_optional_attr_dict() if at(parser, "{") else {}
        value, type = _parse_literal(parser)
        return {"properties": {"value": value}, "attributes": attributes, "result_types": [type]}

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        value = op.properties["value"]
        if getattr(value, "type", None) != op.results[0].type:
            printer.print_string("()")
            super().print(op, printer, codecs)
            return
        printer.print_op_attributes(op.attributes)
        printer.print_string(" ")
        printer.print_attribute(value)


class AgainstConstant(Syntax):
    """`%x, dense<...> : type {attributes}`"""

    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        parts = Parts([parser.parse_unresolved_operand()])
        parser.parse_punctuation(",")
        parts.properties["value"], type = _parse_literal(parser)
        if parser.parse_optional_punctuation(","):
            self.parse_entry(parser, parts, codecs)
        parts.attributes = parser.parse_optional_attr_dict()
        return parts.finish(parser, ([type], ()))

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        print_values(printer, op.operands)
        printer.print_string(", ")
        printer.print_attribute(op.properties["value"])
        printer.print_op_attributes(op.properties | op.attributes, reserved_attr_names=["value"])


class Compare(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.properties["comparison_direction"] = codecs["comparison_direction"].parse(parser)
        for _ in range(2):
            parser.parse_punctuation(",")
            parts.operands.append(parser.parse_unresolved_operand())
        if parser.parse_optional_punctuation(","):
            parts.properties["compare_type"] = codecs["compare_type"].parse(parser)

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands, f" {unprinted.pop('comparison_direction').data}, ")
        if "compare_type" in unprinted:
            printer.print_string(f", {unprinted.pop('compare_type').data}")


class Slice(Syntax):
    NAMES = ("start_indices", "limit_indices", "strides")

    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        def span() -> tuple[int, int, int]:
            start, _, limit = parse_int(parser), parser.parse_punctuation(":"), parse_int(parser)
            return start, limit, parse_int(parser) if parser.parse_optional_punctuation(":") else 1

        parts.operands.append(parser.parse_unresolved_operand())
        spans = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, span)
        parts.properties = {name: INTS.encode(span[i] for span in spans) for i, name in enumerate(self.NAMES)}

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        spans = zip(*(INTS.decode(unprinted.pop(name)) for name in self.NAMES))
        print_values(printer, op.operands)
        printer.print_string(
            f" {spell([f'{a}:{b}' if step == 1 else f'{a}:{b}:{step}' for a, b, step in spans])}"
        )


class TupleIndex(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands.append(parser.parse_unresolved_operand())
        with parser.in_square_brackets():
            parts.properties["index"] = codecs["index"].parse(parser)

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands)
        printer.print_string(f"[{codecs['index'].spell(unprinted.pop('index'))}]")


class FloatFormat(Syntax):
    NAMES = ("exponent_bits", "mantissa_bits")

    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands.append(parser.parse_unresolved_operand())
        _expect(parser, ",", "format", "=")
        if (bits := re.fullmatch(r"e(\d{1,9})m(\d{1,9})", parser.parse_identifier())) is None:
            parser.raise_error("expected a format such as e5m10")
        parts.properties = {name: codecs[name].encode(text) for name, text in zip(self.NAMES, bits.groups())}

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands)
        printer.print_string(", format = e{}m{}".format(*(unprinted.pop(n).value.data for n in self.NAMES)))


class DotGeneral(Syntax):
    def parse_entry(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        if not at(parser, "batching_dims") and not at(parser, "contracting_dims"):
            return super().parse_entry(parser, parts, codecs)
        role = parser.parse_identifier().removesuffix("_dims")
        parser.parse_punctuation("=")
        lhs, _, rhs = parse_ints(parser), parser.parse_keyword("x"), parse_ints(parser)
        earlier = parts.properties.get("dot_dimension_numbers")
        fields = {f"lhs_{role}_dimensions": lhs, f"rhs_{role}_dimensions": rhs}
        parts.properties["dot_dimension_numbers"] = DotDimensions(earlier and earlier.items(), **fields)
        return None

    def entries(self, unprinted: dict[str, Any], codecs: Codecs) -> list[str]:
        numbers = unprinted.pop("dot_dimension_numbers").data
        batching = ["batching_dims = {} x {}".format(*map(spell, numbers[:2]))] if any(numbers[:2]) else []
        contracting = "contracting_dims = {} x {}".format(*map(spell, numbers[2:]))
        return [*batching, contracting, *super().entries(unprinted, codecs)]


class Convolution(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands = parser.parse_op_args_list()
        _expect(parser, "dim_numbers", "=")
        parts.properties["dimension_numbers"] = ConvDimensions(ConvDimensions.parse_layouts(parser))
        _expect(parser, ",", "window", "=", "{")
        while not parser.parse_optional_punctuation("}"):
            self.parse_entry(parser, parts, codecs)
            parser.parse_optional_punctuation(",")

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        printer.print_operands(op.operands)
        layouts, window = unprinted.pop("dimension_numbers").spell_layouts(), self.entries(unprinted, codecs)
        printer.print_string(f" dim_numbers = {layouts}, window = {{{', '.join(window)}}}")


class CustomCall(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.properties["call_target_name"] = parser.parse_symbol_name()
        parts.operands = parser.parse_op_args_list()

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(unprinted.pop("call_target_name"))
        printer.print_operands(op.operands)


class Composite(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        parts = Parts(properties={"name": StringAttr(parser.parse_str_literal())})
        self.parse_head(parser, parts, codecs)
        parts.regions = parser.parse_region_list()
        parts.attributes = parser.parse_optional_attr_dict()
        return parts.finish(parser, FUNCTION.parse(parser, 0))

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        printer.print_string(f" {unprinted.pop('name')}")
        print_values(printer, op.operands)
        printer.print_regions(op.regions)


class TopK(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        with parser.in_parens():
            super().parse_head(parser, parts, codecs)

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands, "(")
        printer.print_string(f", {', '.join(self.entries(unprinted, codecs))})")


def applied_op(op: Operation) -> Operation | None:
    """The body's one op, if that is commutative and takes the body's arguments as they come."""
    block = op.regions[0].block
    inner, last = block.first_op, block.last_op
    if inner is None or last is None or inner.next_op is not last or len(op.operands) != 2:
        return None
    definition, element = OPS.get(inner.name), view(op.operands[0].type).with_shape(()).attribute
    simple = (
        definition is not None
        and definition.is_commutative
        and inner.name.startswith("stablehlo.")
        and not (inner.attributes or inner.properties or last.attributes)
        and (tuple(inner.operands), tuple(last.operands)) == (block.args, inner.results)
        and all(value.type == element for value in (*block.args, *inner.results))
    )
    return inner if simple else None


class Reduce(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        parts, inits = Parts(), []
        while parser.parse_optional_punctuation("("):
            parts.operands.append(parser.parse_unresolved_operand())
            _expect(parser, "init", ":")
            inits.append(parser.parse_unresolved_operand())
            parser.parse_punctuation(")")
            parser.parse_optional_punctuation(",")
        parts.operands += inits
        applied = parser.parse_identifier() if parser.parse_optional_keyword("applies") else None
        _expect(parser, "across", "dimensions", "=")
        parts.properties["dimensions"] = INTS.parse(parser)
        parts.attributes = parser.parse_optional_attr_dict()
        signature = FUNCTION.parse(parser, 0)
        check(signature[0], "expected at least one input")
        parts.regions = [self._applying(applied, signature[0][0]) if applied else self._reducer(parser)]
        return parts.finish(parser, signature)

    @staticmethod
    def _applying(name: str, input: Attribute) -> Region:
        name = re.sub(r"^mhlo\.", "stablehlo.", name)
        known = name.startswith("stablehlo.") and name in OPS and OPS[name].is_commutative
        check(known, f"`applies` needs a commutative binary op of StableHLO, not {name}")
        element = view(input).with_shape(()).attribute
        block = Block(arg_types=[element, element])
        inner = OPS[name].op_class.create(operands=block.args, result_types=[element])
        block.add_ops([inner, OPS["stablehlo.return"].op_class.create(operands=inner.results)])
        return Region(block)

    @staticmethod
    def _reducer(parser: Parser) -> Region:
        parser.parse_keyword("reducer")
        pairs: list[list[Parser.Argument]] = []
        while at(parser, "("):
            pairs.append(
                parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_argument(parser))
            )
            check(len(pairs[-1]) == 2, "the reducer's arguments come in pairs")
        return parser.parse_region([pair[side] for side in (0, 1) for pair in pairs])

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        count, applied = len(op.operands) // 2, applied_op(op)
        for index in range(count):
            print_values(printer, [op.operands[index]], ", (" if index else "(")
            print_values(printer, [op.operands[count + index]], " init: ")
            printer.print_string(")")
        printer.print_string(f" applies {applied.name}" if applied else "")
        printer.print_string(f" across dimensions = {INTS.spell(op.properties['dimensions'])}")
        printer.print_op_attributes(op.attributes)
        FUNCTION.print(op, printer)
        if applied is None:
            printer.print_string("\n reducer")
            for index in range(count):
                with printer.in_parens():
                    printer.print_list(op.regions[0].block.args[index::count], printer.print_block_argument)
                printer.print_string(" ")
            printer.print_region(op.regions[0], print_entry_block_args=False)


def parse_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    parser.parse_optional_location()
    return argument


def _parse_keyworded_attributes(parser: Parser) -> dict[str, Attribute]:
    return parser.parse_optional_attr_dict() if parser.parse_optional_keyword("attributes") else {}


class While(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        def binding() -> Parser.UnresolvedArgument:
            argument = parser.parse_argument(expect_type=False)
            parser.parse_punctuation("=")
            parts.operands.append(parser.parse_unresolved_operand())
            return argument

        parts = Parts()
        names = parser.parse_comma_separated_list(parser.Delimiter.PAREN, binding)
        signature = PAIRWISE.parse(parser, len(names))
        parts.attributes = _parse_keyworded_attributes(parser)
        for keyword in ("cond", "do"):
            parser.parse_keyword(keyword)
            parts.regions.append(parser.parse_region([n.resolve(t) for n, t in zip(names, signature[0])]))
        return parts.finish(parser, signature)

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        cond, body = op.regions
        printer.print_string("(")
        for index, (ours, theirs) in enumerate(zip(cond.block.args, body.block.args)):
            printer.print_string(", " if index else "")
            set_printed_name(printer, theirs, printer.print_ssa_value(ours))  # both regions use one name
            print_values(printer, [op.operands[index]], " = ")
        printer.print_string(")")
        PAIRWISE.print(op, printer)
        printer.print_op_attributes(op.attributes, print_keyword=True)
        for keyword, region in (("\ncond ", cond), (" do ", body)):
            printer.print_string(keyword)
            printer.print_region(region, print_entry_block_args=False)


class Scan(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        inputs, _, inits = (
            parser.parse_op_args_list(),
            parser.parse_keyword("inits"),
            parser.parse_op_args_list(),
        )
        parts = Parts(
            inputs + inits,
            {"operandSegmentSizes": codecs["operandSegmentSizes"].encode([len(inputs), len(inits)])},
        )
        self.parse_entry(parser, parts, codecs)
        parts.attributes = _parse_keyworded_attributes(parser)
        parts.regions = [parser.parse_region()]
        parser.parse_punctuation(":")
        signature = parse_signature(parser)
        parts.properties["resultSegmentSizes"] = codecs["resultSegmentSizes"].encode(
            [len(signature[1]) - len(inits), len(inits)]
        )
        return parts.finish(parser, signature)

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        unprinted = dict(op.properties)
        count, _ = codecs["operandSegmentSizes"].decode(unprinted.pop("operandSegmentSizes"))
        unprinted.pop("resultSegmentSizes", None)
        printer.print_operands(op.operands[:count])
        printer.print_string(" inits")
        printer.print_operands(op.operands[count:])
        printer.print_string(f" dimension={codecs['dimension'].spell(unprinted.pop('dimension'))}")
        printer.print_op_attributes(unprinted | op.attributes, print_keyword=True)
        printer.print_string(" ")
        printer.print_region(op.regions[0])
        FUNCTION.print(op, printer)
