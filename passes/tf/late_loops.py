"""Lets a recurrent layer lower although it follows a host op, as it does after `TextVectorization`.

Until that op has run, its result has no shape, so the loop's lists would be made on the host and keep the loop there.
The rest of the function therefore becomes a call, which is lowered when it is made.
"""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue

from ...dialects import tf
from ...dialects.core.attributes import to_attribute
from ...dialects.core.structure import captures, functions_of
from ...dialects.core.xdsl_private import clone
from .functions import LOOPS, call_attributes

LATE = "_passwright_late"
"""Marks such a call."""
_DENSIFIERS = (tf.RaggedTensorToTensor.name, tf.SparseToDense.name)
_COPIED = (tf.Const.name, tf.TensorListReserve.name)
"""What the lowering of a list must see for itself."""


def _tail(block: Block) -> list[Operation]:
    """What follows the last op that makes a dense tensor before a loop, without the terminator."""
    ops = list(block.ops)[:-1]
    loop = next((index for index, op in enumerate(ops) if op.name in LOOPS), 0)
    dense = [index for index in range(loop) if ops[index].name in _DENSIFIERS]
    return ops[dense[-1] + 1 :] if dense else []


def _outlined(block: Block, tail: list[Operation], name: str) -> FuncOp:
    end, body, arguments = block.last_op, Block(), list[SSAValue]()
    assert end is not None
    inner: dict[SSAValue, SSAValue] = {}

    def bring(value: SSAValue) -> None:
        if value in inner:
            return
        if isinstance(op := value.owner, Operation) and op.name in _COPIED:
            copy(op)
        else:
            inner[value] = body.insert_arg(value.type, len(arguments))
            arguments.append(value)

    def copy(op: Operation) -> None:
        for value in (*op.operands, *(x for region in op.regions for x in captures(region))):
            bring(value)
        body.add_op(clone(op, inner))

    for op in tail:
        copy(op)
    for value in end.operands:
        bring(value)
    body.add_op(ReturnOp(*(inner[value] for value in end.operands)))
    attributes = {key: to_attribute(value) for key, value in (call_attributes(name) | {LATE: True}).items()}
    call = tf.StatefulPartitionedCall.op_class.create(
        operands=arguments, result_types=end.operand_types, attributes=attributes, location=tail[0].location
    )
    block.insert_op_before(call, end)
    end.operands = call.results
    for op in reversed(tail):
        block.erase_op(op)
    return FuncOp(name, (body.arg_types, call.result_types), Region(body), "private")


def outline_late_loops(module: ModuleOp) -> None:
    for name, function in (functions := functions_of(module)).items():
        is_plain = len(function.body.blocks) == 1 and f"{name}.rest" not in functions
        if is_plain and (tail := _tail(function.body.block)):
            module.body.block.add_op(rest := _outlined(function.body.block, tail, f"{name}.rest"))
            rest.location = function.location
