"""Spells out what a module leaves implicit, so that ops can be copied and lowered one by one."""

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation
from xdsl.rewriter import Rewriter

from ...dialects import tf
from ...dialects.core.builder import Builder, Value
from ...dialects.core.errors import Unsupported
from ...dialects.core.ops import attributes_of
from ...dialects.core.structure import functions_of, referenced_from, walk
from ...dialects.core.types import Type, view
from ...dialects.tf import saved_model
from ...dialects.tf.definition import as_bytes, sharing_name
from ...dialects.tf.handles import HANDLES
from .executor_form import to_functional
from .functions import erase_arguments, set_attribute
from .random_streams import STATELESS, make_stateless
from .references import use_resource_variables


def normalize(module: ModuleOp, scope: str = "") -> None:
    """Leave executor form and references, name private resources and random streams, and open bound inputs.

    Constants become `tf.Const`. Modules that are normalised with different `scope`s share no private resource
    or global tensor.
    """
    container = f"private{scope}"
    to_functional(module)
    for name, function in functions_of(module).items():
        use_resource_variables(function)
        for index, op in enumerate(list(walk(function))):
            if op.name in HANDLES and not attributes_of(op)["shared_name"]:
                _name_resource(op, container, f"{name}/{index}")
            elif op.name in STATELESS:
                make_stateless(op, container, f"{name}/{index}")
            elif op.name == "arith.constant" and view(op.results[0].type).element is not None:
                _replace_constant(op)
    _open_bound_inputs(module, container)


def _name_resource(op: Operation, container: str, name: str) -> None:
    node = sharing_name(op)
    set_attribute(op, "shared_name", StringAttr(node or name))
    if node is None:
        set_attribute(op, "container", StringAttr(container))


def _replace_constant(op: Operation) -> None:
    new = tf.Const.op_class.create(
        result_types=op.result_types, properties=op.properties, location=op.location
    )
    Rewriter.replace_op(op, new)


def _open(target: Operation, type: Type, container: str) -> Value:
    attributes = attributes_of(target)
    if target.name == saved_model.ASSET:
        return tf.Const(value=np.array(as_bytes(attributes["filename"]), object), result=type)
    return tf.VarHandleOp(container=container, shared_name=attributes["sym_name"], result=type)


def _open_bound_inputs(module: ModuleOp, container: str) -> None:
    """An asset becomes its path. A global tensor becomes a variable, which a new initializer sets."""
    restore, used = Block(), set(referenced_from(module.body))
    variables: dict[Operation, Type] = {}
    for name, function in functions_of(module).items():
        if not function.body.blocks or not (bindings := saved_model.bindings(function)):
            continue
        if name in used and function not in saved_model.initializers(module):
            raise Unsupported("a function with bound inputs cannot be called from the module", function)
        for index, target in bindings.items():
            block, type = function.body.blocks[0], view(function.args[index].type)
            with Builder(Block(), tf.VOCABULARY, target.location).active():
                opened = _open(target, type, container)
            assert opened.op is not None and block.first_op is not None
            opened.op.detach()
            block.insert_op_before(opened.op, block.first_op)
            function.args[index].replace_all_uses_with(opened.ssa)
            if target.name == saved_model.GLOBAL_TENSOR and "value" in attributes_of(target):
                variables[target] = type
        erase_arguments(function, bindings)
    for target, type in variables.items():
        with Builder(restore, tf.VOCABULARY, target.location).active():
            tf.AssignVariableOp.many(_open(target, type, container), attributes_of(target)["value"])
    for op in [op for op in module.ops if op.name in (saved_model.ASSET, saved_model.GLOBAL_TENSOR)]:
        module.body.block.erase_op(op)
    if variables:
        saved_model.add_restorer(module, "__restore_global_tensors", restore)
