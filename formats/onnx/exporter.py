"""A module as an ONNX model, in the opset of the file it came from unless an op needs a later one."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, ValueInfoProto, defs, helper
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from ...dialects import onnx
from ...dialects.core.attributes import to_python
from ...dialects.core.builder import Value, constant_of
from ...dialects.core.errors import Declined, PasswrightError, Unsupported
from ...dialects.core.labels import symbols_of
from ...dialects.core.ops import operands_of
from ...dialects.core.regions import yielded
from ...dialects.core.structure import captures, functions_of, is_terminator, walk
from ...dialects.core.types import Array, Type, view
from ...dialects.onnx import types
from ...dialects.onnx.definitions import (
    GRAPH_PORTS,
    NODE_NAME,
    NOTES,
    RECORDED_TYPES,
    RESULT_DIM_PARAMS,
    RESULT_NAMES,
    OnnxOp,
)
from ...dialects.onnx.domains import DOMAINS, entry_function, identity_of
from ...dialects.onnx.protos import add_notes, write_attribute
from ...dialects.onnx.retired import REMOVED_IN
from ...dialects.onnx.schemas import schema_at
from ...dialects.onnx.versions import Node, is_stranded, opsets_of, spell, without_legacy_ops
from .portable import with_guarded_attention, with_wide_pad_axes, without_extra_ops, without_retired_ops
from .weights import Weight, add_initializer, embed, is_large, write_model

_LOCAL_DOMAIN = "local"
_FUNCTIONS_IR_VERSION = 8


def save(module: ModuleOp, path: Path) -> None:
    """Write an `.onnx` file. Weights that it cannot hold go in a file beside it."""
    exporter = _Exporter(module)
    write_model(exporter.model, exporter.weights, path)


def to_proto(module: ModuleOp) -> ModelProto:
    """The model, with all its weights inside."""
    exporter = _Exporter(module)
    embed(exporter.weights)
    return exporter.model


def _label(op: Operation, name: str, default: Any = ()) -> Any:
    return to_python(op.attributes[name]) if name in op.attributes else default


def _signature_labels(function: func.FuncOp, side: str, count: int) -> Sequence[Mapping[str, Any]]:
    stored = function.properties.get(side)
    return [{}] * count if stored is None else to_python(stored)


def _is_standard(op: Operation) -> bool:
    definition = getattr(op, "definition", None)
    return isinstance(definition, OnnxOp) and definition.schema.standard is not None


def _describe(info: ValueInfoProto, name: str, type: Type, labels: Mapping[str, Any]) -> None:
    info.name = name
    if not types.is_unknown(type):
        info.type.CopyFrom(types.to_proto(type))
    for axis, symbol in symbols_of(labels.get("onnx.dim_params", "")).items():
        if type.dims is not None and axis < type.rank and type.dims[axis] is None:
            info.type.tensor_type.shape.dim[axis].dim_param = symbol
    add_notes(info, labels.get(NOTES, {}))


class _Names:
    """Gives each value the name that it had, or else a new one."""

    def __init__(self, function: func.FuncOp) -> None:
        self.of: dict[SSAValue, str] = {}
        self._taken: set[str] = set()
        self._reserved = {name for op in walk(function) for name in _label(op, RESULT_NAMES)}
        self._counts: Counter[str] = Counter()

    def claim(self, wanted: str | None, stem: str = "value") -> str:
        name = wanted
        while not name or name in self._taken or (name != wanted and name in self._reserved):
            name = f"{wanted or stem}_{self._counts[wanted or stem]}"
            self._counts[wanted or stem] += 1
        self._taken.add(name)
        return name

    def release(self, names: set[str]) -> None:
        """For a subgraph that is about to claim them, and so hides the outer values of those names."""
        self._taken -= names


def _declared_opsets(module: ModuleOp) -> dict[str, int]:
    """A module that no file gave an opset gets the last one that has its retired ops."""
    declared = opsets_of(module)
    if "" not in declared and any(is_stranded(op, REMOVED_IN - 1, REMOVED_IN) for op in walk(module)):
        declared[""] = REMOVED_IN - 1
    return declared


class _Exporter:
    def __init__(self, module: ModuleOp) -> None:
        module = with_guarded_attention(with_wide_pad_axes(without_legacy_ops(without_extra_ops(module))))
        self._plan(module)
        if _declared_opsets(module).get("", REMOVED_IN) < REMOVED_IN <= self.opsets[""]:
            self._plan(module := without_retired_ops(module))
        self._refuse_stranded(opsets_of(module).get("", self.opsets[""]))
        self.weights: list[Weight] = []
        self.model = ModelProto(producer_name="passwright")
        main, called = self.main, self.called
        imports = [helper.make_opsetid(domain, version) for domain, version in self.opsets.items()]

        add_notes(self.model, _label(module, NOTES, {}))
        self.model.opset_import.extend(imports)
        needed = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        self.model.ir_version = max(self.model.ir_version or needed, _FUNCTIONS_IR_VERSION if called else 4)
        if any(version > opsets_of(module).get(domain, 0) for domain, version in self.opsets.items()):
            self.model.ir_version = max(self.model.ir_version, needed)
        self.model.graph.name = main.sym_name.data
        _Body(self, main).main(self.model.graph)
        for function in reversed(called):
            proto = self.model.functions.add(
                name=function.sym_name.data, domain=_LOCAL_DOMAIN, opset_import=imports
            )
            _Body(self, function).function(proto)

    def _plan(self, module: ModuleOp) -> None:
        self.functions, self.main = functions_of(module), entry_function(module)
        self.called = self._called_from(self.main)
        self.ops = [op for function in (self.main, *self.called) for op in walk(function)]
        self.opsets = self._opsets(_declared_opsets(module), self.ops, self.called)

    def _refuse_stranded(self, declared: int) -> None:
        raised = self.opsets[""]
        if stranded := next((op for op in self.ops if is_stranded(op, declared, raised)), None):
            name = identity_of(stranded)[1]
            raise Unsupported(f"other ops need opset {raised}, which lacks this form of {name}", stranded)

    def _called_from(self, main: func.FuncOp) -> list[func.FuncOp]:
        found, seen = [main], {main}
        for function in found:
            if len(function.body.blocks) != 1:
                raise Unsupported("an ONNX graph is a function of one block", function)
            calls = (self.callee(op) for op in walk(function) if isinstance(op, func.CallOp))
            found += (new := [callee for callee in dict.fromkeys(calls) if callee not in seen])
            seen.update(new)
        return found[1:]

    def callee(self, call: func.CallOp) -> func.FuncOp:
        return self.functions[call.callee.string_value()]

    def _opsets(
        self, declared: Mapping[str, int], ops: Sequence[Operation], called: Sequence[func.FuncOp]
    ) -> dict[str, int]:
        domains = [identity_of(op)[0] for op in ops if isinstance(getattr(op, "definition", None), OnnxOp)]
        domains += [_label(function, NOTES, {}).get("domain", _LOCAL_DOMAIN) for function in called]
        opsets = {
            domain: declared.get(domain, DOMAINS[domain].version if domain in DOMAINS else 1)
            for domain in ("", *domains)
        }
        nodes = [
            op
            for op in filter(_is_standard, ops)
            if op.name != onnx.Constant.name or NODE_NAME in op.attributes or called  # else an initializer
        ]
        tried = None
        while tried != opsets:  # an opset that one op needs may lack an earlier op's form
            tried = dict(opsets)
            for op in nodes:
                domain = identity_of(op)[0]
                opsets[domain] = _least_opset(op, opsets[domain])
        return opsets


def _least_opset(op: Operation, least: int) -> int:
    for opset in range(least, defs.onnx_opset_version() + 1):
        try:
            spell(op, opset)
        except Declined:
            continue
        return opset
    return least


class _Body:
    """Writes one function's ops."""

    def __init__(self, exporter: _Exporter, function: func.FuncOp) -> None:
        self.exporter, self.source = exporter, function
        self.names = _Names(function)
        self.graphs: dict[Block, GraphProto | FunctionProto] = {}
        self.node_names: set[str] = set()

    def main(self, graph: GraphProto) -> None:
        function, block = self.source, self.source.body.block
        add_notes(graph, _label(function, NOTES, {}))
        inputs = _signature_labels(function, "arg_attrs", len(block.args))
        outputs = _signature_labels(function, "res_attrs", len(function.function_type.outputs))
        names = self._block(
            block, graph, *([labels.get("onnx.name") for labels in side] for side in (inputs, outputs))
        )
        for argument, labels in zip(block.args, inputs):
            _describe(graph.input.add(), self.names.of[argument], view(argument.type), labels)
            default = labels.get("onnx.default")
            if default is not None and (
                weight := add_initializer(graph, self.names.of[argument], default, True)
            ):
                self.exporter.weights.append(weight)
        for name, value, declared, labels in zip(
            names, yielded(block), function.function_type.outputs, outputs
        ):
            _describe(graph.output.add(), name, types.narrowest(view(value.type), view(declared)), labels)

    def function(self, proto: FunctionProto) -> None:
        block = self.source.body.block
        add_notes(proto, _label(self.source, NOTES, {}))
        proto.output.extend(self._block(block, proto))
        proto.input.extend(self.names.of[argument] for argument in block.args)

    def _subgraph(
        self, block: Block, graph: GraphProto, inputs: Sequence[str], outputs: Sequence[str] = ()
    ) -> None:
        # onnxruntime holds a branch to its declared shapes, and needs none for what a Loop carries.
        owner = getattr(block.parent_op(), "name", "")
        plain = {onnx.If.name: len(yielded(block)), onnx.Loop.name: len(block.args) - 1}.get(owner, 0)
        for index, (name, value) in enumerate(
            zip(self._block(block, graph, inputs, outputs), yielded(block))
        ):
            _describe(
                graph.output.add(), name, view(value.type) if index < plain else _recorded_type(value), {}
            )
        for argument in block.args:
            _describe(graph.input.add(), self.names.of[argument], view(argument.type), {})

    def _block(
        self,
        block: Block,
        graph: GraphProto | FunctionProto,
        inputs: Sequence[str | None] = (),
        outputs: Sequence[str | None] = (),
    ) -> list[str]:
        """Write the nodes, and return the names of the block's results."""
        self.graphs[block] = graph
        names, given = self.names, yielded(block)
        for argument, wanted in zip(block.args, [*inputs, *[None] * len(block.args)]):
            names.of[argument] = names.claim(wanted, "input")
        results: list[str] = []
        for value, wanted in zip(given, [*outputs, *[None] * len(given)]):
            is_own = (
                isinstance(value.owner, Operation) and value.owner.parent is block and value not in names.of
            )
            if wanted and names.of.get(value) == wanted:
                results.append(wanted)
            else:
                results.append(names.claim(wanted or (_own_name(value) if is_own else None), "output"))
            if is_own:
                names.of[value] = results[-1]
        for op in block.ops:
            try:
                self._op(op, graph)
            except PasswrightError as error:
                raise error.at(op) from None
        for value, name in zip(given, results):
            if (source := self._name(value)) != name and source:
                graph.node.add(op_type="Identity", input=[source], output=[name])
        return results

    def _name(self, value: SSAValue) -> str:
        if types.is_absent(view(value.type)):
            return ""
        if value not in self.names.of:
            op = value.owner
            assert isinstance(op, Operation) and op.parent is not None
            self.names.of[value] = self.names.claim(_own_name(value), op.name.rpartition(".")[2])
            if op.name == onnx.Constant.name:
                self._constant(op, self.graphs[op.parent])
        return self.names.of[value]

    def _constant(self, op: Operation, graph: GraphProto | FunctionProto) -> None:
        if (array := constant_of(op.results[0])) is None:
            raise Unsupported("its value was left out of the file that it came from", op)
        name = self.names.of[op.results[0]]
        if isinstance(graph, FunctionProto) or (NODE_NAME in op.attributes and not is_large(array)):
            value = write_attribute("value", array, None)
            self._label_node(graph.node.add(op_type="Constant", output=[name], attribute=[value]), op)
        elif weight := add_initializer(graph, name, array, graph is self.exporter.model.graph):
            self.exporter.weights.append(weight)

    def _operand(self, operand: Value | Array | None, graph: GraphProto | FunctionProto) -> str:
        if not isinstance(operand, np.ndarray):
            return "" if operand is None else self._name(operand.ssa)
        value = write_attribute("value", operand, None)
        return graph.node.add(op_type="Constant", output=[self.names.claim(None)], attribute=[value]).output[
            0
        ]

    def _op(self, op: Operation, graph: GraphProto | FunctionProto) -> None:
        definition = getattr(op, "definition", None)
        if definition is onnx.Constant:
            # One that an upgrade made may turn back into an attribute, so it waits until a node names it.
            if op.results[0] in self.names.of:
                self._constant(op, graph)
            elif (
                RESULT_NAMES in op.attributes
                or NODE_NAME in op.attributes
                or isinstance(graph, FunctionProto)
            ):
                self._name(op.results[0])
        elif isinstance(op, func.CallOp):
            callee = self.exporter.callee(op)
            domain = _label(callee, NOTES, {}).get("domain", _LOCAL_DOMAIN)
            self._node(op, graph, domain, callee.sym_name.data, Node(operands_of(op), {}, len(op.results)))
        elif isinstance(definition, OnnxOp):
            domain, name = identity_of(op)
            given = Node(operands_of(op), definition.given(op), len(op.results))
            self._node(
                op,
                graph,
                domain,
                name,
                spell(op, self.exporter.opsets[domain]) if _is_standard(op) else given,
            )
        elif definition is not onnx.NoValue and not is_terminator(type(op)):
            raise Unsupported("only ONNX ops can be saved in an ONNX file", op)

    def _node(
        self, op: Operation, graph: GraphProto | FunctionProto, domain: str, name: str, node: Node
    ) -> None:
        inputs = [self._operand(operand, graph) for operand in node.operands]
        outputs = [self._name(result) for result in op.results]
        while _is_standard(op) and outputs and not outputs[-1]:
            outputs.pop()
        proto = graph.node.add(op_type=name, domain=domain or None, input=inputs, output=outputs)
        self._label_node(proto, op)
        if not isinstance(definition := getattr(op, "definition", None), OnnxOp):
            return
        specs = (
            (_is_standard(op) and schema_at(domain, name, self.exporter.opsets[domain])) or definition.schema
        ).attributes
        for key, value in node.attributes.items():
            proto.attribute.append(write_attribute(key, value, specs[key].kind if key in specs else None))
        for key, region in zip(definition.graph_names(op), op.regions):
            body = proto.attribute.add(name=key, type=AttributeProto.GRAPH).g
            body.name = key
            if ports := _label(op, GRAPH_PORTS, {}).get(key):
                captured = {self._name(value) for value in captures(region)}
                self.names.release({name for side in ports for name in side} - captured)
            self._subgraph(region.block, body, *(ports or [_label(op, "input_names")]))
        if isinstance(graph, GraphProto):
            self._value_info(op, graph, outputs)

    def _value_info(self, op: Operation, graph: GraphProto, outputs: Sequence[str]) -> None:
        """Only what inference could not find again: symbolic dimensions, and the types of custom ops."""
        params = _label(op, RESULT_DIM_PARAMS, [""] * len(outputs))
        for result, name, symbols in zip(op.results, outputs, params):
            is_news = symbols or not (_is_standard(op) or types.is_unknown(view(result.type)))
            if name and is_news and not any(is_terminator(type(use.operation)) for use in result.uses):
                _describe(graph.value_info.add(), name, _recorded_type(result), {"onnx.dim_params": symbols})

    def _label_node(self, proto: Any, op: Operation) -> None:
        if (
            name := _label(op, NODE_NAME)
        ) and name not in self.node_names:  # onnxruntime refuses a name twice
            self.node_names.add(name)
            proto.name = name
        add_notes(proto, _label(op, NOTES, {}))


def _own_name(value: SSAValue) -> str | None:
    assert isinstance(value, OpResult)
    return dict(enumerate(_label(value.op, RESULT_NAMES))).get(value.index)


def _recorded_type(value: SSAValue) -> Type:
    """With the shape that its file gave it: onnxruntime needs one for a Scan's results, and a Loop's of no trips."""
    own = view(value.type)
    if isinstance(value, OpResult) and isinstance(
        stored := value.op.attributes.get(RECORDED_TYPES), ArrayAttr
    ):
        return types.narrowest(own, view(dict(enumerate(stored.data)).get(value.index, value.type)))
    return own
