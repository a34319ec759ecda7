"""TensorFlow's graphs as functions in executor form. TensorFlow checks each graph, and infers its shapes."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialects import tf
from ...dialects.core import limits
from ...dialects.core.attributes import to_attribute
from ...dialects.core.dense import TensorAttr
from ...dialects.core.errors import InvalidInput, Unsupported, import_extra
from ...dialects.core.locations import node_location
from ...dialects.core.types import Array, element_type, tensor
from ...dialects.core.xdsl_private import set_type
from ...dialects.tf import dataflow, saved_model
from ...dialects.tf.executor import fetch, graph, island
from ...dialects.tf.ops import OPS, unknown_op
from ...dialects.tf.types import (
    CONTROL,
    OPAQUE_TYPES,
    ResourceType,
    ShapeAttr,
    VariantType,
    dereferenced,
    reference_to,
)

_FLOW = {op.name.partition(".")[2]: op for op in dataflow.OPS}
_OPAQUE = {kind.name.partition(".")[2]: kind for kind in OPAQUE_TYPES}
_RENAMED = {("StringFormat", "template"): "strtemplate"}
"""From a node's attributes to MLIR's."""


def kind_of_node(node: Any) -> str:
    """Control flow is the same for a reference and for a value."""
    plain = node.type.removeprefix("Ref")
    return plain if plain in _FLOW or plain == "NextIteration" else node.type


def is_v1(kind: str) -> bool:
    return kind in _FLOW or kind in ("Variable", "VariableV2")


def needed(roots: Iterable[Any], fed: Mapping[str, object]) -> list[Any]:
    """These nodes and all that they need, each after its inputs. Only a loop's back edges lead forward."""
    found, seen = list[Any](), set[Any]()
    later, pending = list(roots)[::-1], list[tuple[Any, bool]]()
    while pending or later:
        node, is_done = pending.pop() if pending else (later.pop(), False)
        if is_done:
            found.append(node)
        elif node not in seen:
            seen.add(node)
            pending.append((node, True))
            before = [x.op for x in node.inputs if x.name not in fed]
            before += [op for op in node.control_inputs if not (op.outputs and op.outputs[0].name in fed)]
            for other in reversed(before):
                if kind_of_node(other) == "NextIteration":
                    later.append(other)
                else:
                    pending.append((other, False))
    return found


class GraphReader:
    """Collects the functions of a module, from one `tf.Graph` and its library."""

    def __init__(self, source: Any, library: Any, file: str) -> None:
        self._tf, self._source, self._file = import_extra("tensorflow", "tf"), source, file
        self._library = {each.signature.name: each for each in library.function}
        self._called: list[str] = []
        self._functions: list[FuncOp] = []
        self._initializers: list[str] = []

    def entry(
        self, name: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any], assets: Mapping[str, Array]
    ) -> None:
        """`assets` are the values of tensors, by their names."""
        function = self._exported(
            name, self._function(list(inputs.values()), list(outputs.values()), [], assets)
        )
        for key, ports in (("arg_attrs", inputs), ("res_attrs", outputs)):
            function.properties[key] = to_attribute([{saved_model.INDEX_PATH: [port]} for port in ports])
        names = {"inputs": inputs, "outputs": outputs}
        listed = {key: ",".join(x.name for x in ports.values()) for key, ports in names.items()}
        function.attributes[saved_model.ENTRY_FUNCTION] = to_attribute(listed)

    def initializer(self, name: str, targets: Sequence[Any], given: Mapping[str, Array]) -> None:
        self._exported(name, self._function([], [], targets, given))
        self._initializers.append(name)

    def module(self) -> ModuleOp:
        to_graph = import_extra(
            "tensorflow.python.framework.function_def_to_graph", "tf"
        ).function_def_to_graph
        for name in self._called:  # it grows
            with self._source.as_default():
                inner = to_graph(self._library[name])
            body = self._function(inner.inputs, inner.outputs, inner.control_outputs, {})
            self._functions.append(_func(name, body, "private"))
        session = saved_model.session_initializer(self._initializers)
        return ModuleOp([session, *self._functions], {saved_model.SEMANTICS: UnitAttr()})

    def _exported(self, name: str, body: Block) -> FuncOp:
        self._functions.append(function := _func(name, body, None))
        function.attributes[saved_model.EXPORTED_NAMES] = to_attribute([name])
        function.location = node_location(self._file, name)
        return function

    def _function(
        self,
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        targets: Sequence[Any],
        given: Mapping[str, Array],
    ) -> Block:
        outer, block = Block(arg_types=list(map(self._type, inputs))), Block()
        values: dict[str, SSAValue] = dict(zip((x.name for x in inputs), outer.args))
        fed = {**given, **values}
        nodes = needed([*(x.op for x in outputs if x.name not in fed), *targets], fed)
        for name in sorted({x.name for node in nodes for x in node.inputs} & given.keys() - values.keys()):
            attribute = _tensor_attribute(given[name])
            constant = tf.Const.op_class.create(
                result_types=[attribute.type], attributes={"value": attribute}
            )
            block.add_op(wrapped := island.wrap(constant))
            values[name] = wrapped.results[0]
        tokens: dict[Any, SSAValue] = {}
        for node in (node for node in nodes if kind_of_node(node) == "NextIteration"):
            types = [self._type(node.outputs[0]), dataflow.TOKEN, CONTROL]
            block.add_op(source := dataflow.source.op_class.create(result_types=types))
            values[node.outputs[0].name], tokens[node], _ = source.results
        for node in nodes:
            operands = [values[x.name] for x in node.inputs]
            op = self._op(
                node, operands, [tokens[x] for x in node.control_inputs if x in tokens], tokens.get(node)
            )
            block.add_op(op)
            if op.results:
                values |= {x.name: result for x, result in zip(node.outputs, op.results) if x.name not in fed}
                tokens[node] = op.results[-1]
        block.add_op(fetch.of([*(values[x.name] for x in outputs), *(tokens[node] for node in targets)]))
        outer.add_op(whole := graph.around(block))
        for result in whole.results:
            set_type(result, dereferenced(result.type))
        outer.add_op(ReturnOp(*whole.results))
        return outer

    def _op(
        self, node: Any, operands: list[SSAValue], controls: list[SSAValue], token: SSAValue | None
    ) -> Operation:
        kind, location = kind_of_node(node), node_location(self._file, node.name)
        if kind in ("Placeholder", "PlaceholderV2"):
            raise InvalidInput(f"the placeholder '{node.name}' is needed, but is no input", place=self._file)
        if token is not None:
            return dataflow.sink.op_class.create(operands=[token, *operands, *controls], location=location)
        attributes, types = self._attributes(node), list(map(self._type, node.outputs))
        if kind in _FLOW:
            return _FLOW[kind].op_class.create(
                operands=[*operands, *controls],
                result_types=[*types, CONTROL],
                attributes=attributes,
                location=location,
            )
        if kind in self._library:
            kind, attributes = "LegacyCall", {"f": self._symbol(kind)}
        elif kind.removeprefix("Stateless") in ("If", "Case", "While"):  # MLIR has a flag for it
            attributes["is_stateless"], kind = (
                to_attribute(kind.startswith("Stateless")),
                kind.removeprefix("Stateless"),
            )
        op_class = OPS[kind].op_class if kind in OPS else unknown_op(f"tf.{kind}")
        op = op_class.create(operands=operands, result_types=types, attributes=attributes, location=location)
        return island.wrap(op, controls)

    def _attributes(self, node: Any) -> dict[str, Attribute]:
        stored = node.node_def.attr
        found = {
            str(_RENAMED.get((node.type, key), key)): to_attribute(self._value(stored[key]))
            for key in sorted(stored)
            if not key.startswith("_")
        }
        # A node's own resource is one for all signatures and initializers.
        if "shared_name" in stored and not stored["shared_name"].s and node.graph is self._source:
            found["shared_name"] = to_attribute(node.name)
        return found

    def _value(self, stored: Any) -> Any:
        if (kind := stored.WhichOneof("value")) == "list":
            return [
                self._item(field.name, item) for field, items in stored.list.ListFields() for item in items
            ]
        return () if kind is None else self._item(kind, getattr(stored, kind))

    def _item(self, kind: str, item: Any) -> Any:
        match kind:
            case "s":
                return item.decode() if item.isascii() else item
            case "type":
                return self._element(self._tf.as_dtype(item))
            case "shape":
                return ShapeAttr(_dims(self._tf.TensorShape(item)))
            case "func":
                return self._symbol(item.name)
            case "tensor":
                limits.enforce("tensor_bytes", 8 * math.prod(axis.size for axis in item.tensor_shape.dim))
                return _tensor_attribute(self._tf.make_ndarray(item))
            case _:
                return item

    def _symbol(self, name: str) -> SymbolRefAttr:
        if name not in self._library:
            raise InvalidInput(f"the function '{name}' is not in the graph's library", place=self._file)
        self._called += [name] * (name not in self._called)
        return SymbolRefAttr(name)

    def _element(self, dtype: Any, *held: Attribute) -> Attribute:
        name = dtype.base_dtype.name
        if name in ("resource", "variant"):
            return (ResourceType if name == "resource" else VariantType)(ArrayAttr(held))
        if name in _OPAQUE:
            return _OPAQUE[name]()
        return tf.STRING if name == "string" else element_type(dtype.base_dtype.as_numpy_dtype)

    def _type(self, value: Any) -> Attribute:
        node, held = value.op, list[Attribute]()
        if node.type == "VarHandleOp":
            dims = _dims(self._tf.TensorShape(node.get_attr("shape")))
            held.append(tensor(dims, self._element(node.get_attr("dtype"))).attribute)
        elif node.type in ("EmptyTensorList", "TensorListReserve"):
            held.append(tensor(None, self._element(node.get_attr("element_dtype"))).attribute)
        element = self._element(value.dtype, *held)
        return tensor(
            _dims(value.shape), element if value.dtype == value.dtype.base_dtype else reference_to(element)
        ).attribute


def _dims(shape: Any) -> tuple[int | None, ...] | None:
    return None if shape.rank is None else tuple(shape.as_list())


def _tensor_attribute(array: Array) -> TensorAttr:
    if array.dtype.names:
        raise Unsupported(f"a constant of type {array.dtype.names[0]} cannot be read")
    return TensorAttr(array, tensor(array.shape, tf.STRING if array.dtype == np.object_ else array.dtype))


def _func(name: str, body: Block, visibility: str | None) -> FuncOp:
    assert body.last_op is not None
    return FuncOp(name, (body.arg_types, body.last_op.operand_types), Region(body), visibility)
