"""An ONNX model as a module, with its names and notes kept in attributes."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    ValueInfoProto,
    defs,
)
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, StringAttr, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Block, Region

from ...dialects import onnx
from ...dialects.core import limits
from ...dialects.core.attributes import to_attribute
from ...dialects.core.builder import Builder, Value, current_builder
from ...dialects.core.errors import InvalidInput, InvalidIR, PasswrightError, Unsupported
from ...dialects.core.locations import describe, node_location
from ...dialects.core.types import Array, Type, view
from ...dialects.core.xdsl_private import set_type
from ...dialects.onnx import types
from ...dialects.onnx.definitions import (
    GRAPH_PORTS,
    NODE_NAME,
    NOTES,
    RECORDED_TYPES,
    RESULT_DIM_PARAMS,
    RESULT_NAMES,
    UNINFERRED,
    OnnxOp,
    encode_attribute,
)
from ...dialects.onnx.protos import TensorReader, graphs_of, notes_of, read_tensor
from ...dialects.onnx.reader import Reader, Scope, opsets_in
from ...dialects.onnx.versions import OPSETS, Node
from ..files import read_bytes
from .weights import ExternalData

MODEL_FIELDS = ("ir_version", "producer_name", "producer_version", "domain", "model_version")


def load(path: Path, *, overridable: bool = False) -> ModuleOp:
    """Read an `.onnx` file, and any external data in its folder."""
    try:
        model = ModelProto.FromString(read_bytes(path))
    except DecodeError:
        raise InvalidInput("this is not an ONNX model, or it is cut short", place=str(path)) from None
    return from_proto(model, str(path), ExternalData(path.parent).read, overridable=overridable)


def from_proto(
    model: ModelProto, file: str = "<model>", read: TensorReader = read_tensor, *, overridable: bool = False
) -> ModuleOp:
    """The module of a model in memory. `file` is the name that errors give it."""
    try:
        return _Model(model, file, read).module(overridable)
    except PasswrightError as error:
        error.place = error.place or file
        raise


def _text(name: str | bytes) -> str:
    """Protobuf hands over a name that is not UTF-8 as bytes."""
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def _labels(value: ValueInfoProto, default: Array | None = None) -> DictionaryAttr:
    labels = {
        "onnx.name": _text(value.name),
        "onnx.dim_params": types.dim_params(value.type),
        NOTES: notes_of(value),
    }
    stored = {key: to_attribute(label) for key, label in labels.items() if label}
    return DictionaryAttr(stored if default is None else stored | {"onnx.default": encode_attribute(default)})


class _Model:
    def __init__(self, model: ModelProto, file: str, read: TensorReader) -> None:
        self.model, self.file, self.read = model, file, read
        self.opsets = opsets_in(model)
        self.local = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.instances: dict[Any, func.FuncOp] = {}
        self.symbols: dict[str, int] = {"main": 1}
        self.open: list[FunctionProto] = []

    def module(self, overridable: bool) -> ModuleOp:
        model, graph = self.model, self.model.graph
        if not model.HasField("graph") or not self.opsets:
            raise InvalidInput("this is not an ONNX model, or it is cut short: it lacks a graph or an opset")
        if self.opsets.get("", 0) > defs.onnx_opset_version():
            raise Unsupported(f"opset {self.opsets['']} is newer than the installed onnx package knows")
        weights = {t.name for t in graph.initializer} | {s.values.name for s in graph.sparse_initializer}
        inputs = [entry for entry in graph.input if entry.name not in weights]
        listed = {entry.name for entry in graph.input if overridable}
        defaults = {tensor.name: self.read(tensor) for tensor in graph.initializer if tensor.name in listed}
        inputs += (entry for entry in graph.input if entry.name in defaults)
        block = Block(arg_types=[types.from_proto(entry.type).attribute for entry in inputs])
        with Builder(
            block, onnx.VOCABULARY, location := node_location(self.file, _text(graph.name))
        ).active():
            arguments = {entry.name: Value(argument) for entry, argument in zip(inputs, block.args)}
            results = _Importer(self, self.opsets).graph(graph, arguments, {})
            onnx.Return.many(*results, result=())
        given = [types.narrowest(x.type, types.from_proto(out.type)) for x, out in zip(results, graph.output)]
        main = func.FuncOp(
            "main",
            (block.arg_types, [type.attribute for type in given]),
            Region(block),
            arg_attrs=ArrayAttr(_labels(x, defaults.get(x.name)) for x in inputs) if inputs else None,
            res_attrs=ArrayAttr(map(_labels, graph.output)) if graph.output else None,
        )
        main.location = location
        main.attributes[NOTES] = to_attribute(notes_of(graph, "name"))
        entry = onnx.EntryPoint.op_class.create(attributes={"func": SymbolRefAttr("main")})
        attributes = {
            OPSETS: to_attribute(
                {_text(domain) or "ai.onnx": version for domain, version in self.opsets.items()}
            ),
            NOTES: to_attribute(notes_of(model, *MODEL_FIELDS)),
        }
        return ModuleOp([main, *self.instances.values(), entry], attributes)

    def instance(
        self, function: FunctionProto, operands: Sequence[Type], given: Mapping[str, AttributeProto]
    ) -> func.FuncOp:
        """A local function takes any types and attributes, so each combination becomes a function of its own."""
        attributes = tuple((name, attribute.SerializeToString()) for name, attribute in sorted(given.items()))
        key = (function.domain, function.name, function.overload, tuple(operands), attributes)
        if key in self.instances:
            return self.instances[key]
        if any(function is outer for outer in self.open):
            raise InvalidInput(f"the function '{function.name}' calls itself")
        self.open.append(function)
        limits.enforce("nesting", len(self.open))
        block = Block(arg_types=[type.attribute for type in operands])
        with Builder(block, onnx.VOCABULARY, current_builder().location).active():
            defaults = {attribute.name: attribute for attribute in function.attribute_proto}
            reader = _Importer(self, self.opsets | opsets_in(function), defaults | dict(given))
            arguments = [None if types.is_absent(view(a.type)) else Value(a) for a in block.args]
            results = [onnx.VOCABULARY.value(result) for result in reader.function(function, arguments)]
            onnx.Return.many(*results, result=())
        self.open.pop()
        signature = (block.arg_types, [result.ssa.type for result in results])
        made = func.FuncOp(self._symbol(_text(function.name)), signature, Region(block), "private")
        made.attributes[NOTES] = to_attribute(notes_of(function, "domain"))
        self.instances[key] = made
        return made

    def _symbol(self, name: str) -> str:
        symbol = name
        while symbol in self.symbols:
            symbol = f"{name}_{self.symbols[name]}"
            self.symbols[name] += 1
        self.symbols[symbol] = 1
        return symbol


class _Importer(Reader):
    def __init__(
        self, model: _Model, opsets: Mapping[str, int], arguments: Mapping[str, AttributeProto] | None = None
    ) -> None:
        super().__init__(opsets, arguments)
        self.model = model
        self.declared: dict[str, ValueInfoProto] = {}

    def tensor(self, proto: TensorProto) -> Array:
        return self.model.read(proto)

    def initializer(self, name: str, array: Array) -> Value:
        return onnx.Constant(value=array, **{RESULT_NAMES: [_text(name)]})  # pyright: ignore[reportArgumentType]

    def graph(self, graph: GraphProto, arguments: Mapping[str, Value], outer: Scope) -> list[Value]:
        around, self.declared = (
            self.declared,
            {entry.name: entry for entry in (*graph.value_info, *graph.output)},
        )
        results = super().graph(graph, arguments, outer)
        self.declared = around
        return results

    def results(
        self, proto: NodeProto, operands: Sequence[Value | None], scope: Scope
    ) -> Sequence[Value | None]:
        function = self.model.local.get((proto.domain, proto.op_type, proto.overload))
        if function is None:
            return super().results(proto, operands, scope)
        if len(operands) > len(function.input) or len(proto.output) > len(function.output):
            raise InvalidInput(f"the call has more inputs or outputs than the function '{function.name}'")
        values = [onnx.VOCABULARY.value(operand) for operand in operands]
        callee = self.model.instance(function, [value.type for value in values], self.attributes(proto))
        call = func.CallOp(
            callee.sym_name.data, [value.ssa for value in values], callee.function_type.outputs.data
        )
        call.location = current_builder().location
        return current_builder().insert(call)

    def uninferred(self, definition: OnnxOp, opset: int, node: Node, error: InvalidIR) -> Sequence[Value]:
        """Runtimes take some shapes that ONNX's inference does not, so only a run may refuse them."""
        if self.depth:
            return super().uninferred(definition, opset, node, error)
        builder = current_builder()
        with builder.inside(block := Block()):
            results = self.on_any_shapes(definition, opset, node)
        made, count = list(block.ops), sum(x is not None for x in node.operands)
        if sum(bool(op.operands) for op in made[count:]) > 1:  # no run would check a respelled op again
            raise error
        for identity in made[:count]:
            identity.results[0].replace_all_uses_with(identity.operands[0])
            block.erase_op(identity)
        made[-1].attributes[UNINFERRED] = UnitAttr()
        for op in made[count:]:
            builder.insert(block.detach_op(op))
        problem = f"the shapes of {definition.name} are left unknown: {error.message.split(': ', 1)[-1]}"
        warnings.warn(f"{describe(builder.location)}: {problem}", stacklevel=1)
        return results

    def node(self, node: NodeProto, scope: Scope) -> Sequence[Value | None]:
        builder = current_builder()
        place = _text(node.name or next(iter(node.output), "") or node.op_type)
        builder.location = location = node_location(self.model.file, place)
        try:
            results = super().node(node, scope)
        except PasswrightError as error:
            error.place = error.place or describe(location)
            raise
        op = builder.block.last_op
        assert op is not None
        infos = [self.declared.get(name) for name in node.output[: len(op.results)]]
        declared = [types.UNKNOWN if info is None else types.from_proto(info.type) for info in infos]
        if not isinstance(op, func.CallOp):
            for result, name, type in zip(op.results, node.output, declared):
                # Files keep stale shapes, so only the element type is believed.
                known = types.narrowest(view(result.type), types.unshaped(type)) if name else types.ABSENT
                set_type(result, known.attribute)
        recorded = [
            types.narrowest(view(own), type).attribute for own, type in zip(op.result_types, declared)
        ]
        if recorded != list(op.result_types[: len(recorded)]):
            op.attributes[RECORDED_TYPES] = ArrayAttr(recorded)
        op.attributes.update(self._node_labels(node, infos))
        return results

    def _node_labels(self, node: NodeProto, infos: Sequence[ValueInfoProto | None]) -> dict[str, Attribute]:
        labels: dict[str, Any] = {RESULT_NAMES: [_text(name) for name in node.output[: len(infos)]]}
        if node.name or node.op_type == "Constant":  # which tells it from an initializer
            labels[NODE_NAME] = StringAttr(_text(node.name))
        if any(params := ["" if info is None else types.dim_params(info.type) for info in infos]):
            labels[RESULT_DIM_PARAMS] = params
        if notes := notes_of(node):
            labels[NOTES] = notes
        if body := graphs_of(node).get("body"):
            labels["input_names"] = [_text(entry.name) for entry in body.input]
        elif node.domain not in ("", "ai.onnx") and (graphs := graphs_of(node)):
            labels[GRAPH_PORTS] = {
                key: [[_text(port.name) for port in side] for side in (graph.input, graph.output)]
                for key, graph in graphs.items()
            }
        return {key: to_attribute(label) for key, label in labels.items()}
