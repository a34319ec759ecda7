"""A SavedModel folder, read through TensorFlow."""

import itertools
import os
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
from ...dialects.core.errors import InvalidInput, Unsupported, import_extra
from ...dialects.core.structure import walk
from ...dialects.tf import saved_model
from ...dialects.tf.handles import Identity, identity_of
from ..files import read_bytes
from ..text import read_module
from .graph_def import tensorflows_refusals
from .graphs import GraphReader, is_v1, needed


def load(path: Path) -> ModuleOp:
    """The signatures of the graph tagged `serve`, or of the first. Initializers set the saved state."""
    tensorflow = import_extra("tensorflow", "tf")
    schema = import_extra("tensorflow.core.protobuf.saved_model_pb2", "tf")
    if path.is_file() and path.name != "saved_model.pb":
        raise InvalidInput(
            "this is a SavedModel's graph: name it saved_model.pb, and open its folder", place=str(path)
        )
    with tensorflows_refusals(path := path.parent if path.is_file() else path):
        graphs = schema.SavedModel.FromString(read_bytes(path / "saved_model.pb")).meta_graphs
        if not (tag_sets := [list(graph.meta_info_def.tags) for graph in graphs]):
            raise InvalidInput("this SavedModel has no graph", place=str(path))
        tags = ["serve"] if ["serve"] in tag_sets else tag_sets[0]
        if any(is_v1(node.op) for node in graphs[tag_sets.index(tags)].graph_def.node):
            module = _from_session(tensorflow, path, tags)
        else:
            text = tensorflow.mlir.experimental.convert_saved_model_v1(
                str(path), "", ",".join(tags), lift_variables=False, include_variables_in_initializers=True
            )
            module = read_module(make_context(), text, str(path))
        _restore_tables(module, tensorflow, path, tags)
    for function in saved_model.entries(module):
        _sort_signature(function)
    return module


def _from_session(tensorflow: ModuleType, path: Path, tags: Sequence[str]) -> ModuleOp:
    """TensorFlow's importer fails on a reference variable in V1 control flow, so such graphs are read here."""
    v1 = tensorflow.compat.v1
    with v1.Session(graph=v1.Graph()) as session:
        meta, graph = v1.saved_model.load(session, tags, str(path)), session.graph
        loader = import_extra("tensorflow.python.saved_model.loader_impl", "tf")
        files = loader.get_asset_tensors("", meta).items()
        assets = {name: np.array(os.fsencode(file), object) for name, file in files}
        reader = GraphReader(graph, meta.graph_def.library, str(path))
        start = loader.get_init_op(meta)
        roots = targets = [] if start is None else [getattr(start, "op", start)]
        for name in sorted(name for name in meta.signature_def if not name.startswith("__saved_model")):
            signature = meta.signature_def[name]
            inputs, outputs = (
                _tensors(graph, ports, path) for ports in (signature.inputs, signature.outputs)
            )
            reader.entry(name, inputs, outputs, assets)
            roots = [*roots, *(x.op for x in outputs.values())]
        reader.initializer("__restore_variables", *_assignments(v1, session, needed(roots, assets)))
        reader.initializer("__initialize", targets, assets)
        return reader.module()


def _tensors(graph: Any, ports: Any, path: Path) -> dict[str, Any]:
    for name in (name for name in ports if not ports[name].name):
        raise Unsupported(f"'{name}' of a signature is a sparse or composite tensor", place=str(path))
    return {name: graph.get_tensor_by_name(ports[name].name) for name in sorted(ports)}


def _assignments(v1: ModuleType, session: Any, nodes: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """New nodes that give each variable the value that it has in the session, and what to feed them."""
    ops, checks, steps = v1.raw_ops, list[Any](), list[tuple[Any, Any, Any]]()
    for node in (node for node in nodes if node.type in ("Variable", "VariableV2", "VarHandleOp")):
        variable, dtype = node.outputs[0], node.get_attr("dtype")
        fed = v1.placeholder(dtype)
        if node.type == "VarHandleOp":
            checks.append(ops.VarIsInitializedOp(resource=variable))
            read = ops.ReadVariableOp(resource=variable, dtype=dtype)
            steps.append((read, fed, ops.AssignVariableOp(resource=variable, value=fed)))
        else:
            checks.append(ops.IsVariableInitialized(ref=variable))
            steps.append((variable, fed, ops.Assign(ref=variable, value=fed).op))
    steps = list(itertools.compress(steps, session.run(checks)))
    values = zip(steps, session.run([read for read, _, _ in steps]))
    return [write for _, _, write in steps], {
        fed.name: np.asarray(x, fed.dtype.as_numpy_dtype) for (_, fed, _), x in values
    }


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
