"""Reference variables as resource variables.

A reference is read by each op that takes it. So is an `Identity` of one, as in TensorFlow it shares the variable's
memory: that is how a V1 graph sees an assignment through `v/read`.
"""

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import tf
from ...dialects.core.builder import Builder, Value
from ...dialects.core.errors import Unsupported
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import walk
from ...dialects.core.types import view
from ...dialects.tf.definition import REFERENCE_VARIABLES, sharing_name
from ...dialects.tf.ops import OPS
from ...dialects.tf.types import dereferenced

_WRITERS = {
    **{f"tf.{name}": OPS[f"{name}VariableOp"] for name in ("Assign", "AssignAdd", "AssignSub")},
    **{
        f"tf.Scatter{name}": OPS[f"ResourceScatter{name}"]
        for name in ("Add", "Sub", "Update", "NdAdd", "NdSub", "NdUpdate")
    },
}
REFERENCE_OPS = frozenset({*REFERENCE_VARIABLES, *_WRITERS, "tf.IsVariableInitialized", "tf.RefIdentity"})


def _handle(op: Operation) -> Value:
    attributes, held = attributes_of(op), dereferenced(op.results[0].type)
    name = attributes["shared_name"] or sharing_name(op) or ""
    return tf.VarHandleOp(container=attributes["container"], shared_name=name, result=view(tf.resource(held)))


def _replace(op: Operation, handles: dict[SSAValue, Value], may_share: bool) -> bool:
    """Build what must come before the op, and say whether that takes its place."""
    handle = handles.get(op.operands[0]) if op.operands else None
    if op.name in REFERENCE_VARIABLES:
        handles[op.results[0]] = _handle(op)
        return True
    if handle is not None and (op.name == tf.RefIdentity.name or (op.name == tf.Identity.name and may_share)):
        handles[op.results[0]] = handle
        return True
    operands = [
        tf.ReadVariableOp(handles[x]).ssa if x in handles else x
        for x in op.operands[op.name in REFERENCE_OPS :]
    ]
    if op.name not in REFERENCE_OPS:
        op.operands = operands
        return False
    if handle is None:
        raise Unsupported("its reference comes through a call, a branch or a loop's state", op)
    if op.name == tf.IsVariableInitialized.name:
        op.results[0].replace_all_uses_with(tf.VarIsInitializedOp(handle).ssa)
    else:
        writer = _WRITERS[op.name]
        kept = {name: value for name, value in attributes_of(op).items() if name in writer.attribute_names}
        writer.many(handle, *map(Value, operands), **kept)
        handles[op.results[0]] = handle
    return True


def use_resource_variables(function: FuncOp) -> None:
    """For a function that is not in executor form."""
    ops, handles, replaced = list(walk(function)), dict[SSAValue, Value](), list[Operation]()
    # An assignment of another shape gives the variable new memory.
    may_share = all(attributes_of(op)["validate_shape"] for op in ops if op.name == tf.Assign.name)
    for op in ops:
        if op.parent is not None and (op.name in REFERENCE_OPS or any(x in handles for x in op.operands)):
            with Builder(block := Block(), tf.VOCABULARY, op.location).active():
                replaced += [op] * _replace(op, handles, may_share)
            op.parent.insert_ops_before(list(map(block.detach_op, list(block.ops))), op)
    for op in reversed(replaced):
        op.detach()
        op.erase()
