"""A SavedModel folder, read through TensorFlow's own importer."""

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from ...dialects import tf
from ...dialects.core.attributes import to_attribute, to_python
from ...dialects.core.builder import Builder, Value
from ...dialects.core.context import make_context
from ...dialects.core.errors import InvalidInput, import_extra
from ...dialects.core.structure import walk
from ...dialects.tf import saved_model
from ...dialects.tf.handles import Identity, identity_of
from ..files import read_bytes
from ..text import read_module


def load(path: Path) -> ModuleOp:
    """The signatures of the graph tagged `serve`, or of the first. Initializers set the saved state."""
    tensorflow = import_extra("tensorflow", "tf")
    schema = import_extra("tensorflow.core.protobuf.saved_model_pb2", "tf")
    malformed = import_extra("google.protobuf.message", "tf").DecodeError
    try:
        graphs = schema.SavedModel.FromString(read_bytes(path / "saved_model.pb")).meta_graphs
        if not (tag_sets := [list(graph.meta_info_def.tags) for graph in graphs]):
            raise InvalidInput("this SavedModel has no graph", place=str(path))
        tags = ["serve"] if ["serve"] in tag_sets else tag_sets[0]
        text = tensorflow.mlir.experimental.convert_saved_model_v1(
            str(path), "", ",".join(tags), lift_variables=False, include_variables_in_initializers=True
        )
        module = read_module(make_context(), text, str(path))
        _restore_tables(module, tensorflow, path, tags)
    except (malformed, tensorflow.errors.OpError) as error:
        raise InvalidInput(f"TensorFlow cannot import it: {error}", place=str(path)) from None
    for function in saved_model.entries(module):
        _sort_signature(function)
    return module


def _restore_tables(module: ModuleOp, tensorflow: ModuleType, path: Path, tags: Sequence[str]) -> None:
    """The importer leaves mutable tables empty, whatever the checkpoint holds."""
    handles = {identity_of(op): op for op in walk(module) if op.name.startswith("tf.Mutable")}
    if not handles:
        return
    v1, block = tensorflow.compat.v1, Block()
    with v1.Session(graph=v1.Graph()) as session, Builder(block, tf.VOCABULARY).active():
        v1.saved_model.load(session, tags, str(path))
        nodes = {
            Identity.of(node.get_attr("container"), node.get_attr("shared_name") or node.name): node
            for node in session.graph.get_operations()
            if node.type.startswith("Mutable") and node.type.endswith("V2")
        }
        for identity, op in handles.items():
            if identity is None or (node := nodes.get(identity)) is None:
                continue  # a function's own table, which is not saved
            dtypes = {"Tkeys": node.get_attr("key_dtype"), "Tvalues": node.get_attr("value_dtype")}
            exported = v1.raw_ops.LookupTableExportV2(table_handle=node.outputs[0], **dtypes)
            fetched = [*exported, *node.inputs]
            arrays = [np.asarray(x, t.dtype.as_numpy_dtype) for x, t in zip(session.run(fetched), fetched)]
            if arrays[0].size:
                keys, values, *marks = (tf.Const(value=array) for array in arrays)
                block.add_op(handle := op.clone(dict(zip(op.operands, (mark.ssa for mark in marks)))))
                tf.LookupTableImportV2.many(Value(handle.results[0]), keys, values)
    if block.ops:
        saved_model.add_restorer(module, "__restore_tables", block)


def _by_name(attributes: ArrayAttr[Any] | None) -> list[int]:
    """Bound inputs, which have no name, stay last."""
    paths = [own.get(saved_model.INDEX_PATH) for own in (to_python(attributes) if attributes else ())]
    return sorted(range(len(paths)), key=lambda index: (paths[index] is None, paths[index] or ()))


def _sort_signature(function: FuncOp) -> None:
    """Order inputs and results by name, as `tf.nest.flatten` does. The importer has an odd order."""
    block, last = function.body.block, function.body.block.last_op
    assert last is not None
    entry, old = to_python(function.attributes[saved_model.ENTRY_FUNCTION]), block.args
    orders = {"inputs": _by_name(function.arg_attrs), "outputs": _by_name(function.res_attrs)}
    for index in orders["inputs"]:
        old[index].replace_all_uses_with(block.insert_arg(old[index].type, len(block.args)))
        block.erase_arg(old[index])
    last.operands = [last.operands[index] for index in orders["outputs"]]
    for (key, order), stored in zip(orders.items(), ("arg_attrs", "res_attrs")):
        if order:
            names = entry[key].split(",")
            entry[key] = ",".join(filter(None, (names[index] for index in order if index < len(names))))
            function.properties[stored] = ArrayAttr(getattr(function, stored).data[index] for index in order)
    function.attributes[saved_model.ENTRY_FUNCTION] = to_attribute(entry)
    function.properties["function_type"] = FunctionType.from_lists(block.arg_types, last.operand_types)
