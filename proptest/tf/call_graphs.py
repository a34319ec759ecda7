"""Random TensorFlow call graphs over tables and variables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

from ... import formats
from ...dialects.core.structure import functions_of
from ...dialects.core.types import Array
from ...passes.tf.executor_form import break_up_islands, to_executor

_VECTOR, _SCALAR, _FLAG = "tensor<3xi64>", "tensor<i64>", "tensor<i1>"
_CALL = 'config = "", config_proto = "", executor_type = ""'
_STATIC, _MUTABLE, _VARIABLE = "HashTableV2", "MutableHashTableV2", "VarHandleOp"
_ACTIONS = {
    _STATIC: ["find"],
    _MUTABLE: ["find", "insert", "remove", "size"],
    _VARIABLE: ["read", "add", "assign"],
}
_NAMES = """AssignAddVariableOp AssignVariableOp HashTableV2 If LookupTableFindV2 LookupTableImportV2
    LookupTableInsertV2 LookupTableRemoveV2 LookupTableSizeV2 MutableHashTableV2 PartitionedCall ReadVariableOp
    StatefulPartitionedCall VarHandleOp While"""
CALL_GRAPH_OPS = {
    *(f"tf.{name}" for name in _NAMES.split()),
    *(f"tf_executor.{name}" for name in ("fetch", "graph", "island", "yield")),
    "tf_saved_model.session_initializer",
}
"""What these programs have, besides constants and arithmetic."""


@dataclass(frozen=True)
class _Resource:
    kind: str
    container: str
    name: str

    @property
    def type(self) -> str:
        return f"tensor<!tf_type.resource{f'<{_VECTOR}>' if self.kind == _VARIABLE else ''}>"


class _Body:
    """The lines of a function of `%x`. Every step feeds `total`, in a way that depends on their order."""

    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw
        self.lines: list[str] = []
        self.types = {"%x": _VECTOR, "%i": _SCALAR, "%total": _VECTOR}
        self.handles: dict[_Resource, str] = {}
        self.total = "%x"

    def op(self, name: str, operands: Sequence[str], result: str = "", attributes: str = "") -> str:
        value, types = f"%v{len(self.lines)}", ", ".join(self.types[operand] for operand in operands)
        self.types[value] = result
        text = f'"{name}"({", ".join(operands)}) {{{attributes}}} : ({types}) -> ({result})'
        self.lines.append(f"{value} = {text}" if result else text)
        return value

    def constant(self, value: object, type: str = _VECTOR) -> str:
        return self.op("tf.Const", [], type, f"value = dense<{value}> : {type}")

    def open(self, resource: _Resource) -> str:
        if resource not in self.handles or self.draw(st.booleans()):
            container = resource.container or self.draw(st.sampled_from(["", "localhost"]))
            dtypes = "" if resource.kind == _VARIABLE else ", key_dtype = i64, value_dtype = i64"
            names = f'container = "{container}", shared_name = "{resource.name}"'
            self.handles[resource] = self.op(f"tf.{resource.kind}", [], resource.type, names + dtypes)
        return self.handles[resource]

    def feed(self, value: str) -> None:
        self.total = value if self.total == "%x" else self.op("tf.Sub", [value, self.total], _VECTOR)

    def use(self, resource: _Resource) -> None:
        handle, action = self.open(resource), self.draw(st.sampled_from(_ACTIONS[resource.kind]))
        # Passes look for what is repeated, and for what is never used.
        total, form = (
            self.total,
            self.draw(st.sampled_from(("once", "once", "once", "twice", "twice", "dead"))),
        )
        for _ in range(1 + (form == "twice")):
            self.act(handle, action)
        if form == "dead":
            self.total = total

    def act(self, handle: str, action: str) -> None:
        match action:
            case "find":
                self.feed(
                    self.op("tf.LookupTableFindV2", [handle, "%x", self.constant(-1, _SCALAR)], _VECTOR)
                )
            case "size":
                size = self.op("tf.LookupTableSizeV2", [handle], _SCALAR)
                self.total = self.op("tf.Sub", [size, self.total], _VECTOR)
            case "read":
                self.feed(self.op("tf.ReadVariableOp", [handle], _VECTOR))
            case "insert":
                self.op("tf.LookupTableInsertV2", [handle, "%x", self.total])
            case "remove":
                self.op("tf.LookupTableRemoveV2", [handle, "%x"])
            case _:
                self.op(
                    "tf.AssignAddVariableOp" if action == "add" else "tf.AssignVariableOp",
                    [handle, self.total],
                )

    def call(self, callees: Sequence[str]) -> None:
        callee = self.draw(st.sampled_from(callees))
        match self.draw(
            st.sampled_from(["tf.StatefulPartitionedCall", "tf.PartitionedCall", "func.call", "tf.If"])
        ):
            case "func.call":
                self.feed(self.op("func.call", ["%x"], _VECTOR, f"callee = @{callee}"))
            case "tf.If":
                total = self.op("tf.Sum", ["%x", self.constant(0, _SCALAR)], _SCALAR)
                flag = self.op("tf.Less", [total, self.constant(5, _SCALAR)], _FLAG)
                branches = f"then_branch = @{callee}, else_branch = @{self.draw(st.sampled_from(callees))}"
                self.feed(self.op("tf.If", [flag, "%x"], _VECTOR, f"{branches}, is_stateless = false"))
            case name:
                self.feed(self.op(name, ["%x"], _VECTOR, f"{_CALL}, f = @{callee}"))

    def loop(self, name: str) -> None:
        start, types = self.constant(0, _SCALAR), f"({_SCALAR}, {_VECTOR}, {_VECTOR})"
        value, functions = (
            f"%v{len(self.lines)}",
            f"cond = @{name}_cond, body = @{name}, is_stateless = false",
        )
        self.lines.append(
            f'{value}:3 = "tf.While"({start}, %x, {self.total}) {{{functions}}} : {types} -> {types}'
        )
        self.total = f"{value}#2"
        self.types[self.total] = _VECTOR

    def fill(self, resources: Sequence[_Resource], callees: Sequence[str], least: int = 1) -> None:
        for step in self.draw(
            st.lists(st.sampled_from([*resources, *[None] * 2 * bool(callees)]), min_size=least, max_size=4)
        ):
            self.call(callees) if step is None else self.use(step)

    def text(self, head: str, *results: str) -> str:
        types = ", ".join(self.types[result] for result in results)
        end = f"return {', '.join(results)} : {types}" if results else "return"
        return "\n".join([f"func.func {head} {{", *self.lines, end, "}"])


def _initializer(draw: st.DrawFn, resources: Sequence[_Resource]) -> str:
    body = _Body(draw)
    for number, resource in enumerate(resources, 1):
        if resource.kind == _MUTABLE and draw(st.booleans()):
            continue  # it starts empty, and no pass may lift it
        handle, values = body.open(resource), body.constant([number * 10**power for power in (1, 2, 3)])
        if resource.kind == _VARIABLE:
            body.op("tf.AssignVariableOp", [handle, values])
        else:
            body.op("tf.LookupTableImportV2", [handle, body.constant([0, 1, 2]), values])
    names = 'tf_saved_model.exported_names = ["init"], tf_saved_model.initializer_type = "init_op"'
    return body.text(f"@init() attributes {{{names}}}")


def _loop_functions(draw: st.DrawFn, resources: Sequence[_Resource], callees: Sequence[str]) -> list[str]:
    arguments = f"(%i: {_SCALAR}, %x: {_VECTOR}, %total: {_VECTOR})"
    test, body = _Body(draw), _Body(draw)
    proceed = test.op("tf.Less", ["%i", test.constant(2, _SCALAR)], _FLAG)
    body.total = "%total"
    body.fill(resources, callees)
    following = body.op("tf.AddV2", ["%i", body.constant(1, _SCALAR)], _SCALAR)
    return [
        test.text(f"private @loop_cond{arguments} -> {_FLAG}", proceed),
        body.text(
            f"private @loop{arguments} -> ({_SCALAR}, {_VECTOR}, {_VECTOR})", following, "%x", body.total
        ),
    ]


@st.composite
def tf_programs(draw: st.DrawFn) -> tuple[ModuleOp, list[Array]]:
    """A SavedModel whose `main` runs without error, any number of times, and inputs for it.

    Shrinks towards a `main` that looks its argument up in one static table.
    """
    places = st.tuples(st.sampled_from(["", "other"]), st.sampled_from(["a", "b"]))
    resources = [
        _Resource(draw(st.sampled_from([_STATIC, _STATIC, _MUTABLE, _VARIABLE])), *place)
        for place in draw(st.lists(places, min_size=1, max_size=4, unique=True))
    ]
    functions, callees = [_initializer(draw, resources)], []
    for index in range(draw(st.integers(0, 3))):
        (body := _Body(draw)).fill(resources, callees)
        functions.append(body.text(f"private @f{index}(%x: {_VECTOR}) -> {_VECTOR}", body.total))
        callees.insert(0, f"f{index}")
    main = _Body(draw)
    if callees:
        main.call(callees)
    main.fill(resources, callees, least=not callees)
    if draw(st.integers(0, 3)) == 3:
        functions += _loop_functions(draw, resources, callees)
        main.loop("loop")
    ports = [f'{_VECTOR} {{tf_saved_model.index_path = ["{name}"]}}' for name in "xy"]
    head = f'@main(%x: {ports[0]}) -> ({ports[1]}) attributes {{tf_saved_model.exported_names = ["main"]}}'
    session = '"tf_saved_model.session_initializer"() {initializers = [@init]} : () -> ()'
    ops = "\n".join([session, *draw(st.permutations([*functions, main.text(head, main.total)]))])
    module = formats.parse(f"module attributes {{tf_saved_model.semantics}} {{\n{ops}\n}}")
    if draw(st.booleans()):
        for function in functions_of(module).values():
            to_executor(function)
        break_up_islands(module)
    return module, [np.array(draw(st.lists(st.integers(0, 3), min_size=3, max_size=3)), np.int64)]
