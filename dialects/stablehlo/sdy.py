"""Shardy's annotations, as JAX exports them. Meshes and shardings are kept as text."""

from collections.abc import Sequence
from typing import Any

from xdsl.ir import Attribute, Data, OpaqueSyntaxAttribute, Operation
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

from ..core.errors import check
from ..core.types import Type
from . import forms
from .attributes import parse_balanced
from .codecs import I64, Literal, Opaque, Text
from .constraints import Anything, Body
from .definition import EFFECTS, PURE, RECURSIVE, op
from .shaping import constant_value, literal_type
from .syntax import FUNCTION, OPERANDS, SAME, Codecs, Parts, Syntax, print_values


class Verbatim(Data[str]):
    """A bracketed text."""

    def to_python(self) -> "Verbatim":
        return self

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        return parse_balanced(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


def _verbatim(name: str, *bases: type) -> type[Verbatim]:
    return type(name, (Verbatim, *bases), {"name": f"sdy.{name}"})


MESH, SHARDING, SHARDINGS = map(_verbatim, ("mesh", "sharding", "sharding_per_value"))
MANUAL_AXES = _verbatim("manual_axes", OpaqueSyntaxAttribute)
ATTRIBUTES: list[type[Attribute]] = [MESH, SHARDING, SHARDINGS, MANUAL_AXES, _verbatim("op_sharding_rule")]


class _Mesh(Syntax):
    def parse(self, parser: Parser, codecs: Codecs) -> dict[str, Any]:
        name, _, axes = parser.parse_symbol_name(), parser.parse_punctuation("="), parse_balanced(parser)
        return {
            "properties": {"sym_name": name, "mesh": MESH(axes)},
            "attributes": parser.parse_optional_attr_dict(),
        }

    def print(self, op: Operation, printer: Printer, codecs: Codecs) -> None:
        properties: dict[str, Any] = op.properties
        printer.print_string(" ")
        printer.print_symbol_name(properties["sym_name"])
        printer.print_string(f" = {properties['mesh'].data}")
        printer.print_op_attributes(op.attributes)


class _Sharded(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands = [parser.parse_unresolved_operand()]
        parts.properties["sharding"] = SHARDING(parse_balanced(parser))

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands)
        printer.print_string(f" {unprinted.pop('sharding').data}")


class _Group(Syntax):
    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands = [parser.parse_unresolved_operand()]
        self.parse_entry(parser, parts, codecs)

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        print_values(printer, op.operands)
        printer.print_string(f" {self.entries(unprinted, codecs)[0]}")


class _Manual(Syntax):
    NAMES = ("in_shardings", "out_shardings", "manual_axes")

    def parse_head(self, parser: Parser, parts: Parts, codecs: Codecs) -> None:
        parts.operands = parser.parse_op_args_list()
        for name in self.NAMES:
            _, _, text = parser.parse_keyword(name), parser.parse_punctuation("="), parse_balanced(parser)
            parts.properties[name] = MANUAL_AXES(text) if name == "manual_axes" else SHARDINGS(f"<{text}>")
        arguments = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: forms.parse_argument(parser)
        )
        parts.regions = [parser.parse_region(arguments)]

    def print_head(self, op: Operation, printer: Printer, unprinted: dict[str, Any], codecs: Codecs) -> None:
        printer.print_operands(op.operands)
        for name in self.NAMES:
            printer.print_string(f" {name}={unprinted.pop(name).data.removeprefix('<').removesuffix('>')}")
        printer.print_string(" (")
        printer.print_list(op.regions[0].block.args, printer.print_block_argument)
        printer.print_string(") ")
        printer.print_region(op.regions[0], print_entry_block_args=False)


def _check_verbatim(*attributes: Any) -> None:
    check(all(isinstance(attribute, Verbatim) for attribute in attributes), "expected an attribute of sdy")


@op(_Mesh(), "sdy", traits=EFFECTS)
def mesh(*, sym_name: Text, mesh: Opaque) -> list[Type]:
    _check_verbatim(mesh)
    return []


@op(_Sharded(SAME), "sdy")
def sharding_constraint(input: Anything, *, sharding: Opaque) -> Type:
    _check_verbatim(sharding)
    return input


@op(_Sharded(SAME), "sdy")
def reshard(input: Anything, *, sharding: Opaque) -> Type:
    _check_verbatim(sharding)
    return input


@op(_Group(OPERANDS, group_id="group_id"), "sdy", traits=EFFECTS)
def sharding_group(input: Anything, *, group_id: I64) -> list[Type]:
    return []


@op(forms.Constant(), "sdy", view_of=constant_value)
def constant(*, value: Literal) -> Type:
    return literal_type(value)


@op(_Manual(FUNCTION), "sdy", traits=RECURSIVE)
def manual_computation(
    *tensors: Anything,
    body: Body,
    in_shardings: Opaque,
    out_shardings: Opaque,
    manual_axes: Opaque,
    results: Sequence[Anything],
) -> Sequence[Type]:
    """`jax.shard_map`: the body runs once for each device, on its shard."""
    _check_verbatim(in_shardings, out_shardings, manual_axes)
    matches = (len(body.arguments), len(body.results)) == (len(tensors), len(results))
    check(matches, "the body must take a shard of each operand and return one of each result")
    return results


@op(Syntax(OPERANDS), "sdy", traits=(*PURE, IsTerminator()))
def return_(*values: Anything) -> list[Type]:
    return []
