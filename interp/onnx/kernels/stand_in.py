"""An op on strings, as the same op on numbers that stand in for them, so that its meaning is written once."""

from typing import Any

from numpy.typing import DTypeLike
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation

from ....dialects.core.builder import Value
from ....dialects.core.types import tensor, view
from ....dialects.core.xdsl_private import new_op
from ....dialects.shipped import ONNX
from ...program import Program
from ...registry import Kernel


def may_be_strings(value: Any) -> bool:
    type = Value(value).type
    return type.element is not None and type.kind == "O"


def on_numbers(op: Operation, dtype: DTypeLike) -> Kernel:
    """The lowered `op`, with `dtype` wherever it has strings."""

    def numeric(value: Any) -> Attribute:
        return tensor(view(value.type).dims, dtype).attribute if may_be_strings(value) else value.type

    block = Block(arg_types=map(numeric, op.operands))
    types = list(map(numeric, op.results))
    block.add_op(copy := new_op(type(op), block.args, types, op.properties, op.attributes, op.location))
    block.add_op(func.ReturnOp(*copy.results))
    program = Program(ModuleOp([]))
    program.to_lower = [ONNX]
    return program.bind(copy)[0]
