"""A module as the page draws it: a graph for each function and each region."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import op_name
from ...dialects.core.labels import input_names, output_names
from ...dialects.core.locations import describe, node_name
from ...dialects.core.registry import REGISTRY
from ...dialects.core.structure import captures, functions_of, is_pure, is_terminator, symbols_of, walk
from .identity import Identities, Port
from .spelling import elements, extent, short_attribute, short_type

_MOST_INNER_NAMES = 3


class Node(TypedDict):
    id: str
    kind: str
    """`op`, `constant`, `input` or `output`."""
    name: str
    results: list[str]
    operands: list[Port]
    captures: NotRequired[list[Port]]
    label: NotRequired[str]
    """The name that the model gives it."""
    place: NotRequired[str]
    attributes: NotRequired[list[tuple[str, str]]]
    value: NotRequired[str]
    extent: NotRequired[str]
    opens: NotRequired[list[str]]
    """The keys of its regions and of the functions that it names."""
    inside: NotRequired[str]


class Graph(TypedDict):
    key: str
    title: str
    owner: str | None
    """The id of the op whose region this is."""
    nodes: list[Node]


def graphs_of(module: ModuleOp, ids: Identities) -> list[Graph]:
    drawing = _Drawing(ids)
    drawing.add_module(module)
    return drawing.graphs


def display_name(op: Operation) -> str:
    return str(getattr(op, "display_name", "") or op_name(op))


class _Drawing:
    def __init__(self, ids: Identities) -> None:
        self.ids, self.graphs = ids, list[Graph]()
        self._functions: dict[str, FuncOp] = {}
        self._texts: dict[int, str] = {}

    def add_module(self, module: ModuleOp) -> None:
        outer, self._functions = self._functions, functions_of(module)
        for function in self._functions.values():
            if function.body.blocks:
                self._add(function.body, self.ids.region(function.body), None)
        loose = (op for op in module.ops if not isinstance(op, FuncOp | ModuleOp))
        if any(op.results or op.regions for op in loose):
            self._add(module.body, self.ids.region(module.body), None)
        for inner in module.ops:
            if isinstance(inner, ModuleOp):
                self.add_module(inner)
        self._functions = outer

    def _add(self, region: Region, title: str, owner: str | None) -> str:
        graph = Graph(key=self.ids.region(region), title=title, owner=owner, nodes=[])
        self.graphs.append(graph)
        function = region.parent if isinstance(region.parent, FuncOp) else None
        for block in region.blocks:
            names = input_names(function) if function and block is region.first_block else []
            for index, x in enumerate(block.args):
                name = names[index] if index < len(names) else f"arg{index}"
                name = x.name_hint or name if function and name == f"arg{index}" else name
                id = self.ids.argument(block, index)
                graph["nodes"].append(
                    Node(id=id, kind="input", name=name, results=[short_type(x)], operands=[])
                )
            for op in _flat(block):
                is_end = function and block is region.last_block and op is block.last_op and not op.successors
                if function and is_end and op.operands and is_terminator(type(op)):
                    graph["nodes"] += self._outputs(op, function, graph["key"])
                else:
                    graph["nodes"].append(self._node(op))
        return graph["key"]

    def _outputs(self, end: Operation, function: FuncOp, key: str) -> Iterator[Node]:
        for index, (name, x) in enumerate(zip(output_names(function), end.operands)):
            operands = [self.ids.port(x)]
            yield Node(
                id=f"{key}>{index}", kind="output", name=name, results=[short_type(x)], operands=operands
            )

    def _text(self, attribute: Attribute) -> str:
        if id(attribute) not in self._texts:
            self._texts[id(attribute)] = short_attribute(attribute)
        return self._texts[id(attribute)]

    def _node(self, op: Operation) -> Node:
        name, operands = display_name(op), list(map(self.ids.port, op.operands))
        node = Node(
            id=self.ids.op(op),
            kind="op",
            name=name,
            results=list(map(short_type, op.results)),
            operands=operands,
        )
        node["place"], node["label"] = describe(op.location), node_name(op.location) or ""
        stored = op.properties | op.attributes
        stored.pop("op_name__", None)  # where xDSL keeps the name of an op that it does not know
        node["attributes"] = [(key, self._text(value)) for key, value in stored.items()]
        if len(op.results) == 1 and (array := constant_of(op.results[0])) is not None:
            node["kind"], node["value"], node["extent"] = "constant", elements(array), extent(array)
        elif len(op.results) == 1 and node["results"] == ["none"] and not op.operands and is_pure(op):
            node["kind"], node["value"] = "constant", "absent"
        named = (self._functions.get(symbol) for symbol in dict.fromkeys(symbols_of(op)))
        opens = [self.ids.region(function.body) for function in named if function and function.body.blocks]
        inside = opens[:]
        if op.name not in REGISTRY.conventions.wrappers and op.regions:
            for number, region in enumerate(op.regions):
                title = f"{name}, region {number}" if len(op.regions) > 1 else name
                opens.append(self._add(region, title, node["id"]))
            used = dict.fromkeys(value for region in op.regions for value in captures(region))
            node["captures"] = list(map(self.ids.port, used))
            inner = [display_name(x).rpartition(".")[2] for x in walk(op) if not is_terminator(type(x))]
            inside += inner if len(inner) <= _MOST_INNER_NAMES else [f"{len(inner):,} ops"]
        elif op.regions and (end := op.regions[0].block.last_op) is not None:
            node["captures"] = [(self.ids.op(end), 0)]
        if opens:
            node["opens"], node["inside"] = opens, ", ".join(inside)
        return node


def _flat(block: Block) -> Iterator[Operation]:
    """An op that only wraps a graph is drawn open."""
    for op in block.ops:
        yield from _flat(op.regions[0].block) if op.name in REGISTRY.conventions.wrappers else ()
        yield from () if isinstance(op, FuncOp | ModuleOp) else [op]
