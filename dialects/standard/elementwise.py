"""What MLIR's `arith` and `math` have, and xDSL's lack: casts, comparisons and choices on tensors, and a few ops."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerAttr,
    IntegerType,
    container_of,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation
from xdsl.irdl import AnyAttr, IRDLOperation, VarConstraint, operand_def, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.type import get_element_type_or_self as element_of

from ..core.errors import check
from .defining import Kind, define, wider

_FLOATS, _INTEGERS = container_of(AnyFloat), container_of(IntegerType)
_NO_FLAGS = arith.FastMathFlagsAttr("none")
_FASTMATH = "(`fastmath` `` $fastmath^)? attr-dict"
_CAST_FLAGS = {
    "arith.trunci": ("overflow", "overflowFlags", arith.IntegerOverflowAttr),
    **dict.fromkeys(("arith.extf", "arith.truncf"), ("fastmath", "fastmath", arith.FastMathFlagsAttr)),
}
PREDICATES = {"arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS, "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS}


def _fastmath() -> Any:
    return prop_def(arith.FastMathFlagsAttr, default_value=_NO_FLAGS)


def _booleans(like: Any) -> Attribute:
    """With the shape of this type."""
    if (element := element_of(like)) is like:
        return i1
    return like.new([i1 if part is element else part for part in like.parameters])


def _same_shape(a: Attribute, b: Attribute) -> bool:
    return _booleans(a) == _booleans(b)


def _verify_booleans(op: Operation) -> None:
    wanted = _booleans(op.operands[0].type)
    check(op.results[-1].type == wanted, f"it must give {wanted}")


def _cast(name: str, source: Any, target: Any, demand: str) -> Kind:
    def verify_(op: Operation) -> None:
        old, new = op.operands[0].type, op.results[0].type
        check(_same_shape(old, new), f"{old} and {new} must have one shape")
        check(_DEMANDS[demand](element_of(old), element_of(new)), demand)

    word, field, attribute = _CAST_FLAGS.get(name, ("", "", None))
    flags = word and f"(`{word}` `` ${field}^)?"
    return define(
        name,
        f"$input {flags} attr-dict `:` type($input) `to` type($result)",
        input=operand_def(source),
        result=result_def(target),
        verify_=verify_,
        **({field: opt_prop_def(attribute)} if attribute else {}),
    )


_ANY, _INDICES = "", arith.signlessIntegerLike
_WIDENS, _NARROWS, _ONE_INDEX = (
    "it must widen",
    "it must narrow",
    "exactly one of its types must be of indices",
)
_DEMANDS: dict[str, Callable[[Any, Any], bool]] = {
    _ANY: lambda a, b: True,
    _WIDENS: lambda a, b: a.bitwidth < b.bitwidth,
    _NARROWS: lambda a, b: a.bitwidth > b.bitwidth,
    _ONE_INDEX: lambda a, b: isinstance(a, IndexType) != isinstance(b, IndexType),
}
_CASTS: dict[tuple[Kind, ...], tuple[Any, Any, str]] = {
    (arith.IndexCastOp,): (_INDICES, _INDICES, _ONE_INDEX),
    (arith.SIToFPOp, arith.UIToFPOp): (_INTEGERS, _FLOATS, _ANY),
    (arith.FPToSIOp, arith.FPToUIOp): (_FLOATS, _INTEGERS, _ANY),
    (arith.ExtSIOp, arith.ExtUIOp): (_INTEGERS, _INTEGERS, _WIDENS),
    (arith.TruncIOp,): (_INTEGERS, _INTEGERS, _NARROWS),
    (arith.ExtFOp,): (_FLOATS, _FLOATS, _WIDENS),
    (arith.TruncFOp,): (_FLOATS, _FLOATS, _NARROWS),
}


def _test(name: str, operands: Sequence[str], taken: Any) -> Kind:
    """An op that gives a boolean for each element. Its text has only the operands' type."""
    predicates, has_flags, same = PREDICATES.get(name), name != "arith.cmpi", VarConstraint("T", taken)

    def parse(cls: Kind, parser: Parser) -> Operation:
        properties: dict[str, Attribute] = {}
        if predicates:
            word = parser.expect(parser.parse_optional_identifier_or_str_literal, "expected a predicate")
            check(word in predicates, f"there is no predicate '{word}'")
            properties["predicate"] = IntegerAttr(predicates.index(word), i64)
            parser.parse_punctuation(",")
        values = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        if parser.parse_optional_keyword("fastmath"):
            properties["fastmath"] = arith.FastMathFlagsAttr(arith.FastMathFlagsAttr.parse_parameter(parser))
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        return cls.create(
            operands=[parser.resolve_operand(value, type) for value in values],
            result_types=[_booleans(type)],
            properties=properties,
            attributes=attributes,
        )

    def print(op: Any, printer: Printer) -> None:
        printer.print_string(f" {predicates[op.predicate.value.data]}, " if predicates else " ")
        printer.print_list(op.operands, printer.print_operand)
        if has_flags and op.fastmath != _NO_FLAGS:
            printer.print_string(" fastmath")
            op.fastmath.print_parameter(printer)
        _print_end(op, printer, op.operand_types[:1])

    def verify_(op: Any) -> None:
        _verify_booleans(op)
        check(not predicates or 0 <= op.predicate.value.data < len(predicates), "it has no such predicate")

    def __post_init__(op: IRDLOperation) -> None:
        IRDLOperation.__post_init__(op)
        if isinstance(number := op.properties.get("predicate"), IntegerAttr):  # MLIR takes no other width
            op.properties["predicate"] = IntegerAttr(number.value.data, i64)

    fields: dict[str, Any] = {operand: operand_def(same) for operand in operands}
    fields |= {"predicate": prop_def(IntegerAttr)} if predicates else {}
    fields |= {"fastmath": _fastmath()} if has_flags else {}
    methods = {
        "parse": classmethod(parse),
        "print": print,
        "verify_": verify_,
        "__post_init__": __post_init__,
    }
    return define(name, None, result=result_def(arith.boolLike), **fields, **methods)


def _print_end(op: Operation, printer: Printer, types: Sequence[Attribute]) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    printer.print_list(types, printer.print_attribute)


def _parse_select(cls: Kind, parser: Parser) -> Operation:
    values = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    *conditions, type = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    operands = parser.resolve_operands(values, [*(conditions or [i1]), type, type], parser.pos)
    return cls.create(operands=operands, result_types=[type], attributes=attributes)


def _print_select(op: Operation, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_list(op.operands, printer.print_operand)
    _print_end(op, printer, op.operand_types[op.operand_types[0] == i1 : 2])


def _verify_select(op: Operation) -> None:
    condition, chosen = op.operand_types[:2]
    check(condition in (i1, _booleans(chosen)), f"its condition must be i1, or have the shape of {chosen}")


def _on_floats(name: str, *operands: str) -> Kind:
    same = VarConstraint("T", _FLOATS)
    syntax = f"{' `,` '.join(f'${each}' for each in operands)} {_FASTMATH} `:` type($result)"
    fields = {operand: operand_def(same) for operand in operands}
    return define(name, syntax, **fields, result=result_def(same), fastmath=_fastmath())


_CHOSEN = VarConstraint("T", AnyAttr())
_SELECT = define(
    "arith.select",
    None,
    cond=operand_def(arith.boolLike),
    lhs=operand_def(_CHOSEN),
    rhs=operand_def(_CHOSEN),
    result=result_def(_CHOSEN),
    parse=classmethod(_parse_select),
    print=_print_select,
    verify_=_verify_select,
)
_ADDED = VarConstraint("T", arith.signlessIntegerLike)
_ADD_WITH_CARRY = define(  # xDSL's crashes on `index`
    "arith.addui_extended",
    arith.AddUIExtendedOp.assembly_format,
    lhs=operand_def(_ADDED),
    rhs=operand_def(_ADDED),
    sum=result_def(_ADDED),
    overflow=result_def(arith.boolLike),
    verify_=_verify_booleans,
)
OPS = [
    wider(arith.AddUIExtendedOp, _ADD_WITH_CARRY),
    *(wider(stock, _cast(stock.name, *how)) for stocks, how in _CASTS.items() for stock in stocks),
    _cast("arith.index_castui", *_CASTS[arith.IndexCastOp,]),
    wider(arith.CmpiOp, _test("arith.cmpi", ("lhs", "rhs"), arith.signlessIntegerLike)),
    wider(arith.CmpfOp, _test("arith.cmpf", ("lhs", "rhs"), _FLOATS)),
    wider(arith.SelectOp, _SELECT),
    _on_floats("arith.remf", "lhs", "rhs"),
    _on_floats("math.erfc", "operand"),
    *(_test(f"math.is{what}", ("operand",), _FLOATS) for what in ("nan", "inf", "finite", "normal")),
]
