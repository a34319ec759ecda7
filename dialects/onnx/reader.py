"""Builds ops from ONNX nodes: those of a model, and those of the functions that define standard ops."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto
from xdsl.ir import Region

from ..core.builder import Value
from ..core.errors import Declined, InvalidInput, InvalidIR
from ..core.types import Array, Type
from . import inference, types
from .definitions import GRAPHS, OnnxOp
from .domains import DEFAULT, DOMAINS, VOCABULARY, Custom, constant_from, find_op, subgraph
from .protos import graphs_of, read_attribute, read_sparse, read_tensor
from .schemas import Schema, schema_at
from .versions import Node, upgrade

Scope = MutableMapping[str, Value | None]


def opsets_in(proto: Any) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else entry.domain: entry.version for entry in proto.opset_import}


def _needs(node: NodeProto) -> Iterator[str]:
    """The names that a node reads, in its subgraphs too."""
    yield from node.input
    for graph in graphs_of(node).values():
        own = {entry.name for entry in (*graph.input, *graph.initializer)}
        own.update(name for inner in graph.node for name in inner.output)
        read = [
            *(name for inner in graph.node for name in _needs(inner)),
            *(out.name for out in graph.output),
        ]
        yield from (name for name in read if name not in own)


def in_order(nodes: Sequence[NodeProto]) -> Sequence[NodeProto]:
    """The standard wants each node after those that it reads from, but onnxruntime takes any order."""
    makers: dict[str, int] = {}
    for index, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in makers:
                raise InvalidInput(f"two nodes give the value '{name}'")
            makers[name] = index
    after = {
        index: [makers[name] for name in _needs(node) if name in makers] for index, node in enumerate(nodes)
    }
    if all(earlier < index for index, sources in after.items() for earlier in sources):
        return nodes
    try:
        return [nodes[index] for index in TopologicalSorter(after).static_order()]
    except CycleError as error:
        cycle = [nodes[index].name or nodes[index].op_type for index in error.args[1]]
        raise InvalidInput(f"the graph has a cycle: {' -> '.join(map(str, cycle[:10]))}") from None


def _arguments(
    schema: Schema | None, body: GraphProto, operands: Sequence[Value | None], attributes: Mapping[str, Any]
) -> list[tuple[str, Type]]:
    """The names and types of what an op passes to its body. A declared shape may be the first trip's."""
    name = schema.name if schema else ""
    if name == "Scan" and schema and "directions" in schema.attributes:
        attributes = {"directions": None, **attributes}
    passed, inputs = inference.body_types(name, operands, attributes), list(body.input)
    if len(inputs) != len(passed):  # IR version 3 lists each initializer as an input too
        weights = {tensor.name for tensor in body.initializer}
        inputs = [entry for entry in inputs if entry.name not in weights]
    declared = [types.from_proto(entry.type) for entry in inputs]
    if schema:
        # A Loop's counter and condition are passed in the shape that its body declares.
        first = 2 if name == "Loop" else 0
        declared[first:] = map(types.unshaped, declared[first:])
    found = map(types.narrowest, declared, [*passed, *[types.UNKNOWN] * len(inputs)])
    return [(entry.name, type) for entry, type in zip(inputs, found)]


class Reader:
    """Reads nodes into the active builder."""

    def __init__(
        self, opsets: Mapping[str, int], arguments: Mapping[str, AttributeProto] | None = None
    ) -> None:
        """`arguments` are the attributes of the call, if these nodes are a function's."""
        self.opsets = opsets
        self.arguments = arguments or {}
        self.depth = 0

    def tensor(self, proto: TensorProto) -> Array:
        return read_tensor(proto)

    def initializer(self, name: str, array: Array) -> Value:
        return VOCABULARY.constant(array)

    def lookup(self, name: str, scope: Scope) -> Value | None:
        if name and name not in scope:
            raise InvalidInput(f"nothing gives the value '{name}'")
        return scope[name] if name else None

    def function(
        self, function: FunctionProto, operands: Sequence[Value | None], wanted: Sequence[bool] | None = None
    ) -> list[Value | None]:
        """A standard op's body may leave out the results that are not `wanted`."""
        scope: Scope = dict.fromkeys(function.input) | dict(zip(function.input, operands))
        for node in in_order(function.node):
            self.node(node, scope)
        pairs = zip(function.output, wanted or [True] * len(function.output))
        return [self.lookup(name, scope) if is_wanted else None for name, is_wanted in pairs]

    def graph(self, graph: GraphProto, arguments: Mapping[str, Value], outer: Scope) -> list[Value]:
        scope: Scope = ChainMap(dict(arguments), outer) if outer else dict(arguments)
        for tensor in graph.initializer:
            if tensor.name not in arguments:
                scope[tensor.name] = self.initializer(tensor.name, self.tensor(tensor))
        for sparse in graph.sparse_initializer:
            scope[sparse.values.name] = self.initializer(sparse.values.name, read_sparse(sparse, self.tensor))
        for node in in_order(graph.node):
            self.node(node, scope)
        return [VOCABULARY.value(self.lookup(output.name, scope)) for output in graph.output]

    def attributes(self, node: NodeProto) -> dict[str, AttributeProto]:
        given = (
            (a.name, self.arguments.get(a.ref_attr_name) if a.ref_attr_name else a) for a in node.attribute
        )
        return {name: attribute for name, attribute in given if attribute is not None}

    def node(self, node: NodeProto, scope: Scope) -> Sequence[Value | None]:
        names = node.op_type, node.domain, *(attribute.name for attribute in node.attribute)
        if not all(isinstance(name, str) for name in names):  # protobuf hands those over as bytes
            raise InvalidInput("the name of an op, a domain or an attribute is not UTF-8")
        results = self.results(node, [self.lookup(name, scope) for name in node.input], scope)
        scope.update((name, result) for name, result in zip(node.output, results) if name)
        return results

    def results(
        self, proto: NodeProto, operands: Sequence[Value | None], scope: Scope
    ) -> Sequence[Value | None]:
        domain, name = "" if proto.domain == "ai.onnx" else proto.domain, proto.op_type
        given = self.attributes(proto)
        graphs = {key: entry.g for key, entry in given.items() if entry.type == AttributeProto.GRAPH}
        attributes = {
            key: read_attribute(entry, self.tensor) for key, entry in given.items() if key not in graphs
        }
        if (domain, name) == ("", "Constant") and (array := constant_from(attributes)) is not None:
            return [VOCABULARY.constant(array)]
        definition, opset = find_op(domain, name), self.opsets.get(domain, 1)
        old = schema_at(domain, name, opset)
        schema = definition and (old or definition.schema)
        if schema is not None and not all(key in (*schema.attributes, *schema.graphs) for key in given):
            # A custom op that is newer than its schema here, or onnxruntime's own op of a standard name.
            schema = schema if old else None
        order = [key for key in schema.graphs if key in graphs] if schema else list(graphs)
        if order != list(schema.graphs if schema else ()):
            attributes[GRAPHS] = order
        regions = [
            self.subgraph(graphs[key], _arguments(old, graphs[key], operands, attributes), scope)
            for key in order
        ]
        count = len(proto.output)
        while schema and count > 1 and not proto.output[count - 1] and not schema.outputs[-1].is_variadic:
            count -= 1
        node = Node(operands, attributes, count, regions)
        if definition is None or schema is None:
            return node.having(domain_name=domain, function_name=name).build(Custom)
        try:
            return self._build(definition, opset, node)
        except Declined:
            if old is None or old.standard is None:
                raise
            return node.build(DOMAINS[domain][f"{name}V{old.standard.since_version}"])

    def _build(self, definition: OnnxOp, opset: int, node: Node) -> Sequence[Value]:
        try:
            return upgrade(definition, opset, node)
        except InvalidIR as error:
            if node.regions:
                raise
            return self.uninferred(definition, opset, node, error)

    def uninferred(self, definition: OnnxOp, opset: int, node: Node, error: InvalidIR) -> Sequence[Value]:
        """Exporters guard a branch with a test of shapes, and fill it with ops that suit only those."""
        if not self.depth:
            raise error
        return self.on_any_shapes(definition, opset, node)

    def on_any_shapes(self, definition: OnnxOp, opset: int, node: Node) -> Sequence[Value]:
        vague = [
            x if x is None else DEFAULT.Identity(x, result=types.unshaped(x.type)) for x in node.operands
        ]
        return upgrade(definition, opset, replace(node, operands=vague))

    def subgraph(self, graph: GraphProto, arguments: Sequence[tuple[str, Type]], scope: Scope) -> Region:
        names, given = [name for name, _ in arguments], [type for _, type in arguments]
        self.depth += 1
        try:
            return subgraph(given, lambda *values: self.graph(graph, dict(zip(names, values)), scope))
        finally:
            self.depth -= 1
