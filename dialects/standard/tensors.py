"""What MLIR's `tensor` has, and xDSL's lacks."""

from typing import Any, Self

from xdsl.dialects import tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    IndexType,
    TensorType,
    UnrankedTensorType,
    i64,
)
from xdsl.dialects.utils import parse_dynamic_index_list_without_types
from xdsl.ir import Attribute, Operation
from xdsl.irdl import base, operand_def, region_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect, SingleBlockImplicitTerminator

from ..core.attributes import to_python
from ..core.errors import check
from ..core.types import bit_width, view
from .defining import define, wider

ANY_TENSOR = base(TensorType[Attribute]) | base(UnrankedTensorType[Attribute])


def _verify_bitcast(op: Operation) -> None:
    old, new = view(op.operands[0].type), view(op.results[0].type)
    is_sized = old.kind in "biuf" and new.kind in "biuf" and old.is_plain and new.is_plain
    check(is_sized and bit_width(old.dtype) == bit_width(new.dtype), "its elements must have one width")
    check(old.admits(new.dims), f"{old} and {new} must have one shape")


def _verify_reshape(op: Operation) -> None:
    old, shape, new = map(view, (*op.operand_types, *op.result_types))
    check(old.element == new.element, "it must keep the element type")
    check(shape.kind == "i" and shape.rank == 1, "its shape must be a list of integers")
    check(new.dims is None or shape.dims == (new.rank,), f"its shape must have a size for each axis of {new}")
    check(
        not (old.is_static and new.is_static) or old.size == new.size, "it must keep the number of elements"
    )


def _verify_elements(op: Operation) -> None:
    """Of an op whose region makes the element at a position."""
    type, block = view(op.results[0].type), op.regions[0].block
    check(block.arg_types == (IndexType(),) * type.rank, "its region must take an index for each axis")
    yielded = block.last_op.operand_types if isinstance(block.last_op, tensor.YieldOp) else None
    check(yielded == (type.element,), f"its region must yield one {type.element}")


def _verify_generate(op: Operation) -> None:
    count = (view(op.results[0].type).dims or ()).count(None)
    check(len(op.operands) == count, "it needs an operand for each dynamic size")
    _verify_elements(op)


class _Pad(tensor.PadOp):
    """Its result may be static where the padding is not."""

    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        old, new = view(self.source.type), view(self.result.type)
        low, high = to_python(self.static_low), to_python(self.static_high)
        check(len(low) == len(high) == old.rank, "it needs a low and a high padding for each axis")
        counts = [low.count(DYNAMIC_INDEX), high.count(DYNAMIC_INDEX)]
        check(counts == [len(self.low), len(self.high)], "it needs an operand for each dynamic padding")
        sizes = [
            None if size is None or DYNAMIC_INDEX in ends else size + int(sum(ends))
            for size, *ends in zip(old.dims or (), low, high)
        ]
        check(old.element == new.element and new.admits(sizes), f"{old}, padded, cannot be {new}")
        _verify_elements(self)


class _ExpandShape(tensor.ExpandShapeOp):
    """It may start from rank 0. Before 2024 it had no `output_shape`, and so one dynamic size in a group at most."""

    def __post_init__(self) -> None:
        if len(self.results) == 1 and isinstance(type := self.results[0].type, TensorType):
            self.properties.setdefault("static_output_shape", DenseArrayBase.from_list(i64, type.get_shape()))

    def is_old(self) -> bool:
        return not self.dynamic_output_shape and DYNAMIC_INDEX in to_python(self.static_output_shape)

    def verify_(self) -> None:
        self.get_irdl_definition().verify(self)
        old, new, groups = view(self.src.type), view(self.result.type), to_python(self.reassociation)
        check(old.element == new.element, "it must keep the element type")
        sizes = to_python(self.static_output_shape)
        fits = self.is_old() or sizes.count(DYNAMIC_INDEX) == len(self.dynamic_output_shape)
        check(fits, "it needs an operand for each dynamic size")
        if old.rank or groups:
            tensor.ExpandShapeOp.verify_(self)
        else:
            check(new.dims == sizes == (1,) * new.rank, f"one element cannot fill {new}")
        if self.is_old():
            is_clear = all([sizes[axis] for axis in group].count(DYNAMIC_INDEX) < 2 for group in groups)
            check(is_clear, "with two dynamic sizes in a group, it needs an output_shape")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, sizes = parser.parse_unresolved_operand(), ()
        properties: dict[str, Any] = {"reassociation": parser.parse_attribute()}
        if parser.parse_optional_keyword("output_shape"):
            sizes, static = parse_dynamic_index_list_without_types(parser, dynamic_index=DYNAMIC_INDEX)
            properties["static_output_shape"] = DenseArrayBase.from_list(i64, static)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = [parser.parse_type(), *[IndexType()] * len(sizes)]
        parser.parse_keyword("into")
        return cls.create(
            operands=parser.resolve_operands([source, *sizes], types, parser.pos),
            result_types=[parser.parse_type()],
            properties=properties,
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        if not self.is_old():
            super().print(printer)
            return
        printer.print_string(" ")
        printer.print_operand(self.src)
        printer.print_string(f" {self.reassociation}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.src.type} into {self.result.type}")


OPS = [
    define(
        "tensor.rank",
        "$tensor attr-dict `:` type($tensor)",
        tensor=operand_def(ANY_TENSOR),
        result=result_def(IndexType()),
    ),
    define(
        "tensor.bitcast",
        "$source attr-dict `:` type($source) `to` type($dest)",
        source=operand_def(ANY_TENSOR),
        dest=result_def(ANY_TENSOR),
        verify_=_verify_bitcast,
    ),
    define(
        "tensor.generate",
        "$extents $body attr-dict `:` type($result)",
        extents=var_operand_def(IndexType()),
        body=region_def("single_block"),
        result=result_def(TensorType),
        traits=traits_def(RecursiveMemoryEffect(), SingleBlockImplicitTerminator(tensor.YieldOp)),
        verify_=_verify_generate,
    ),
    wider(
        tensor.ReshapeOp,
        define(
            "tensor.reshape",
            "$source `(` $shape `)` attr-dict `:` functional-type(operands, results)",
            source=operand_def(ANY_TENSOR),
            shape=operand_def(TensorType),
            result=result_def(ANY_TENSOR),
            verify_=_verify_reshape,
        ),
    ),
    wider(tensor.PadOp, _Pad),
    wider(tensor.ExpandShapeOp, _ExpandShape, unless=_ExpandShape.is_old),
]
