"""The ops that call functions, and changing a function's arguments."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.core.attributes import to_attribute, to_python
from ...dialects.core.types import view
from ...dialects.tf.saved_model import ENTRY_FUNCTION, argument_attributes
from ...dialects.tf.types import ShapeAttr

CALLS = frozenset({"func.call", "tf.LegacyCall", "tf.PartitionedCall", "tf.StatefulPartitionedCall"})
BRANCHES = frozenset({"tf.Case", "tf.If", "tf.StatelessCase", "tf.StatelessIf"})
LOOPS = frozenset({"tf.StatelessWhile", "tf.While"})
_INPUT_SHAPES = "tf._input_shapes"


def entry_names(function: FuncOp, key: str) -> list[str] | None:
    """The `inputs` or `outputs` of `tf.entry_function`."""
    entry = function.attributes.get(ENTRY_FUNCTION)
    names = None if entry is None else to_python(entry).get(key)
    return None if names is None else [name for name in names.split(",") if name]


def _set_entry_inputs(function: FuncOp, names: Sequence[str]) -> None:
    entry = function.attributes[ENTRY_FUNCTION]
    assert isinstance(entry, DictionaryAttr)
    function.attributes[ENTRY_FUNCTION] = DictionaryAttr(
        {**entry.data, "inputs": StringAttr(",".join(names))}
    )


def _set_argument_attributes(function: FuncOp, attributes: Sequence[Mapping[str, Attribute]]) -> None:
    function.properties.pop("arg_attrs", None)
    if any(attributes):
        function.properties["arg_attrs"] = to_attribute(attributes)


def update_type(function: FuncOp, results: Sequence[Attribute] | None = None) -> None:
    outputs = function.function_type.outputs.data if results is None else results
    function.properties["function_type"] = FunctionType.from_lists(function.body.blocks[0].arg_types, outputs)


def insert_arguments(
    function: FuncOp,
    position: int,
    types: Sequence[Attribute],
    attributes: Sequence[Mapping[str, Attribute]],
    names: Sequence[str] = (),
) -> list[SSAValue]:
    """Add arguments, and keep in step all that lists them. `names` go into `tf.entry_function`."""
    listed = argument_attributes(function)
    _set_argument_attributes(function, [*listed[:position], *attributes, *listed[position:]])
    if isinstance(shapes := function.attributes.get(_INPUT_SHAPES), ArrayAttr):
        added = [ShapeAttr(view(type).dims) for type in types]
        function.attributes[_INPUT_SHAPES] = ArrayAttr(
            [*shapes.data[:position], *added, *shapes.data[position:]]
        )
    if names and (inputs := entry_names(function, "inputs")) is not None:
        _set_entry_inputs(function, [*inputs[:position], *names, *inputs[position:]])
    block = function.body.blocks[0]
    arguments: list[SSAValue] = [block.insert_arg(type, index) for index, type in enumerate(types, position)]
    update_type(function)
    return arguments


def erase_arguments(function: FuncOp, indices: Iterable[int]) -> None:
    gone, block = set(indices), function.body.blocks[0]
    _set_argument_attributes(
        function, [a for i, a in enumerate(argument_attributes(function)) if i not in gone]
    )
    if isinstance(shapes := function.attributes.get(_INPUT_SHAPES), ArrayAttr):
        function.attributes[_INPUT_SHAPES] = ArrayAttr(s for i, s in enumerate(shapes.data) if i not in gone)
    if (inputs := entry_names(function, "inputs")) is not None:
        _set_entry_inputs(function, [name for i, name in enumerate(inputs) if i not in gone])
    for index in sorted(gone, reverse=True):
        block.erase_arg(block.args[index])
    update_type(function)


def set_attribute(op: Operation, name: str, value: Attribute) -> None:
    """Set it where the op keeps it, which is among the properties or the plain attributes."""
    (op.properties if name in op.properties else op.attributes)[name] = value


def drop_attributes(op: Operation, *names: str) -> None:
    for name in names:
        op.properties.pop(name, None)
        op.attributes.pop(name, None)


def call_attributes(callee: str) -> dict[str, Any]:
    """Those of a partitioned call."""
    return {"config": "", "config_proto": "", "executor_type": "", "f": SymbolRefAttr(callee)}
