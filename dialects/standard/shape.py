"""The ops of MLIR's `shape` that exporters write."""

from typing import Any, cast

import numpy as np
from xdsl.dialects.builtin import (
    BoolAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    StringAttr,
    TensorType,
    i1,
)
from xdsl.ir import Attribute, Dialect, Operation, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    AtLeast,
    ParsePropInAttrDict,
    RangeOf,
    base,
    irdl_attr_definition,
    irdl_to_attr_constraint,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure, RecursiveMemoryEffect

from ..core.attributes import stock_attribute, to_python
from ..core.errors import check
from ..core.types import Array, tensor, view
from .control import arrow_types, terminated
from .defining import Kind, define
from .tensors import ANY_TENSOR


@irdl_attr_definition
class ShapeType(ParametrizedAttribute, TypeAttribute):
    name = "shape.shape"


@irdl_attr_definition
class SizeType(ParametrizedAttribute, TypeAttribute):
    name = "shape.size"


@irdl_attr_definition
class WitnessType(ParametrizedAttribute, TypeAttribute):
    name = "shape.witness"


_EXTENTS = irdl_to_attr_constraint(TensorType[IndexType])
_SHAPE, _SIZE, _WITNESS = base(ShapeType) | _EXTENTS, base(SizeType) | base(IndexType), WitnessType()


def _verify_extents(op: Operation) -> None:
    is_measured = op.name in ("shape.shape_of", "shape.dim")
    for type in map(view, (*op.operand_types[is_measured:], *op.result_types)):
        check(type.element is None or type.rank == 1, f"extents must have rank 1, unlike {type}")


def _plain(name: str, operands: list[Any], result: Any, typed: bool = True, **fields: Any) -> Kind:
    """`%a, %b : A, B -> R`, with no `R` unless `typed`. An operand in a list stands for one or more."""
    slots = {
        f"input{index}": var_operand_def(RangeOf(cast(Any, each[0])).of_length(AtLeast(1)))
        if isinstance(each, list)
        else operand_def(each)
        for index, each in enumerate(operands)
    }
    values, types = (" `,` ".join(form.format(slot) for slot in slots) for form in ("${}", "type(${})"))
    syntax = f"{values} attr-dict `:` {types}{' `->` type($result)' * typed}"
    return define(
        f"shape.{name}", syntax, **slots, result=result_def(result), verify_=_verify_extents, **fields
    )


def extents_attribute(sizes: Array) -> Attribute:
    return stock_attribute(sizes, tensor(sizes.shape, IndexType()))


def _parse_const_shape(cls: Kind, parser: Parser) -> Operation:
    attributes = parser.parse_optional_attr_dict()
    sizes = np.array(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer), "i8")
    parser.parse_punctuation(":")
    properties = {"shape": extents_attribute(sizes)}
    return cls.create(result_types=[parser.parse_type()], properties=properties, attributes=attributes)


def _print_const_shape(op: Any, printer: Printer) -> None:
    printer.print_op_attributes(op.attributes)
    printer.print_string(f" {to_python(op.shape).tolist()} : {op.result.type}")


def _verify_const_shape(op: Any) -> None:
    sizes = view(op.shape.type)
    is_list = sizes.element == IndexType() and sizes.rank == 1
    check(is_list and view(op.result.type).admits(sizes.dims), f"{sizes} is no value of {op.result.type}")


def _parse_assuming(cls: Kind, parser: Parser) -> Operation:
    witness = parser.resolve_operand(parser.parse_unresolved_operand(), _WITNESS)
    types, body = arrow_types(parser), terminated(parser.parse_region(), _YIELD)
    attributes = parser.parse_optional_attr_dict()
    return cls.create(operands=[witness], result_types=types, regions=[body], attributes=attributes)


def _print_assuming(op: Operation, printer: Printer) -> None:
    printer.print_string(" ")
    printer.print_operand(op.operands[0])
    printer.print_string(f" -> ({', '.join(map(str, op.result_types))}) " if op.results else " ")
    printer.print_region(op.regions[0], print_block_terminators=bool(op.results))
    printer.print_op_attributes(op.attributes)


def _verify_assuming(op: Operation) -> None:
    block = op.regions[0].block
    yields = isinstance(end := block.last_op, _YIELD) and end.operand_types == op.result_types
    check(yields and not block.args, "its region must take nothing, and yield values of its result types")


_YIELD = define(
    "shape.assuming_yield",
    "attr-dict ($values^ `:` type($values))?",
    values=var_operand_def(),
    traits=traits_def(IsTerminator(), Pure()),
)
# A constraint is not pure: it fails the program even if nothing uses its witness.
_OPS = [
    _plain("shape_of", [ANY_TENSOR], _SHAPE),
    _plain("dim", [ANY_TENSOR, _SIZE], _SIZE),
    _plain("get_extent", [_SHAPE, _SIZE], _SIZE),
    *(_plain(name, [_SHAPE], _SIZE) for name in ("rank", "num_elements")),
    *(_plain(name, [_SIZE, _SIZE], _SIZE) for name in ("add", "mul")),
    _plain(
        "broadcast", [[_SHAPE]], _SHAPE, error=opt_prop_def(StringAttr), irdl_options=(ParsePropInAttrDict(),)
    ),
    _plain("any", [[_SHAPE]], _SHAPE),
    _plain("concat", [_SHAPE, _SHAPE], _SHAPE),
    _plain("to_extent_tensor", [_SHAPE], _EXTENTS),
    _plain("from_extent_tensor", [_EXTENTS], ShapeType(), typed=False),
    _plain("size_to_index", [_SIZE], IndexType(), typed=False),
    *(_plain(name, [[_SHAPE]], i1, typed=False) for name in ("shape_eq", "is_broadcastable")),
    *(
        _plain(name, [[_SHAPE]], _WITNESS, typed=False, traits=traits_def())
        for name in ("cstr_eq", "cstr_broadcastable")
    ),
    define(
        "shape.from_extents",
        "$extents attr-dict `:` type($extents)",
        extents=var_operand_def(_SIZE),
        result=result_def(ShapeType()),
    ),
    define(
        "shape.index_to_size", "$arg attr-dict", arg=operand_def(IndexType()), result=result_def(SizeType())
    ),
    define(
        "shape.split_at",
        None,
        operand=operand_def(_SHAPE),
        index=operand_def(_SIZE),
        head=result_def(_SHAPE),
        tail=result_def(_SHAPE),
        verify_=_verify_extents,
    ),
    define(
        "shape.const_shape",
        None,
        shape=prop_def(DenseIntOrFPElementsAttr),
        result=result_def(_SHAPE),
        parse=classmethod(_parse_const_shape),
        print=_print_const_shape,
        verify_=_verify_const_shape,
    ),
    define(
        "shape.const_size",
        "$value attr-dict",
        value=prop_def(IntegerAttr.constr(IndexType())),
        result=result_def(SizeType()),
    ),
    define(
        "shape.const_witness", "$passing attr-dict", passing=prop_def(BoolAttr), result=result_def(_WITNESS)
    ),
    define(
        "shape.cstr_require",
        "$pred `,` $msg attr-dict",
        pred=operand_def(i1),
        msg=prop_def(StringAttr),
        result=result_def(_WITNESS),
        traits=traits_def(),
    ),
    define(
        "shape.assuming_all",
        "$inputs attr-dict",
        inputs=var_operand_def(_WITNESS),
        result=result_def(_WITNESS),
    ),
    define(
        "shape.assuming",
        None,
        witness=operand_def(_WITNESS),
        body=region_def("single_block"),
        values=var_result_def(),
        traits=traits_def(RecursiveMemoryEffect()),
        parse=classmethod(_parse_assuming),
        print=_print_assuming,
        verify_=_verify_assuming,
    ),
    _YIELD,
]
SHAPE = Dialect("shape", [*_OPS], [ShapeType, SizeType, WitnessType])
