"""Reads `scf` as MLIR does, where parentheses around one type, or around nothing, may be left out."""

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, i1
from xdsl.dialects.utils import parse_assignment
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.parser import Parser
from xdsl.traits import IsTerminator

from ..core.errors import check
from .defining import Kind, reader


def arrow_types(parser: Parser) -> list[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return []
    types = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return [parser.parse_type()] if types is None else [*types]


def terminated(region: Region, end: Kind = scf.YieldOp) -> Region:
    """A terminator with no operands may be left out."""
    if (block := region.last_block) is None:
        region.add_block(block := Block())
    if block.last_op is None or not block.last_op.has_trait(IsTerminator, value_if_unregistered=False):
        block.add_op(end.create())
    return region


def _parse_if(parser: Parser) -> Operation:
    condition = parser.resolve_operand(parser.parse_unresolved_operand(), i1)
    types, then = arrow_types(parser), terminated(parser.parse_region())
    otherwise = terminated(parser.parse_region()) if parser.parse_optional_keyword("else") else None
    return scf.IfOp(condition, types, then, otherwise, parser.parse_optional_attr_dict())


def _parse_for(parser: Parser) -> Operation:
    check(not parser.parse_optional_keyword("unsigned"), "an unsigned loop is not supported")
    counter, start = parse_assignment(parser)
    bounds = [start]
    for word in ("to", "step"):
        parser.parse_keyword(word)
        bounds.append(parser.parse_unresolved_operand())
    pairs = []
    if parser.parse_optional_keyword("iter_args"):
        pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_assignment(parser))
    types = arrow_types(parser)
    counts = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
    first, last, step = parser.resolve_operands(bounds, [counts] * 3, parser.pos)
    carried = parser.resolve_operands([value for _, value in pairs], types, parser.pos)
    arguments = [counter.resolve(counts), *(name.resolve(type) for (name, _), type in zip(pairs, types))]
    loop = scf.ForOp(first, last, step, carried, terminated(parser.parse_region(arguments)))
    loop.attributes |= parser.parse_optional_attr_dict()
    return loop


def _parse_while(parser: Parser) -> Operation:
    if not parser.parse_optional_punctuation(":"):
        return scf.WhileOp.parse(parser)
    types, test = parser.parse_function_type().outputs.data, parser.parse_region()
    parser.parse_keyword("do")
    loop = scf.WhileOp([], types, test, parser.parse_region())
    if attributes := parser.parse_optional_attr_dict_with_keyword():
        loop.attributes |= attributes.data
    return loop


OPS = [reader(scf.IfOp, _parse_if), reader(scf.ForOp, _parse_for), reader(scf.WhileOp, _parse_while)]
