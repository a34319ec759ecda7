"""Result types that follow from operands, and the constraints that ops share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from xdsl.dialects.builtin import FunctionType, ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation

from ..core.broadcasting import broadcast_dims
from ..core.builder import Value
from ..core.errors import Declined, InvalidIR, check, require
from ..core.ops import attributes_of
from ..core.types import Dims, Type, tensor, view
from .definition import Inference
from .types import OBJECT, STRING, resource, subtypes_of

Operands: TypeAlias = Sequence[Value]
Attributes: TypeAlias = Mapping[str, Any]


def _broadcast(operands: Operands) -> Dims | None:
    try:
        return broadcast_dims(*(operand.dims for operand in operands))
    except InvalidIR:  # the op may be in a branch that is never taken
        raise Declined("the shapes do not broadcast") from None


def same(operands: Operands, _: Attributes) -> list[Type]:
    return [operands[0].type]


def each(operands: Operands, _: Attributes) -> list[Type]:
    return [operand.type for operand in operands]


def broadcast(operands: Operands, _: Attributes) -> list[Type]:
    return [operands[-1].type.with_shape(_broadcast(operands))]


def mapped(element: DTypeLike | Attribute) -> Inference:
    """One element of this type for each of the broadcast operands'."""
    return lambda operands, _: [tensor(_broadcast(operands), element)]


def compared(operands: Operands, attributes: Attributes) -> list[Type]:
    strict = attributes.get("incompatible_shape_error", True)
    return [tensor(_broadcast(operands) if strict else None, np.bool_)]


def scalar(element: DTypeLike | Attribute) -> Inference:
    return lambda *_: [tensor((), element)]


def constant(_: Operands, attributes: Attributes) -> list[Type]:
    value = attributes["value"]
    return [tensor(value.shape, STRING if value.dtype == OBJECT else value.dtype)]


def table(*_: Any) -> list[Type]:
    return [view(resource())]


def found(operands: Operands, _: Attributes) -> list[Type]:
    """A default that is a scalar shows that the table's values are scalars."""
    _handle, keys, default = operands
    return [default.type.with_shape(keys.dims if default.dims == () else None)]


def read(operands: Operands, _: Attributes) -> list[Type]:
    subtypes = subtypes_of(operands[0].ssa.type)
    require(len(subtypes) == 1, "the handle's type does not say what it holds")
    return [view(subtypes[0])]


def gathered(operands: Operands, _: Attributes) -> list[Type]:
    params, indices = operands
    if params.dims is None or indices.dims is None:
        return [params.type.with_shape(None)]
    return [params.type.with_shape(indices.dims + params.dims[1:])]


def split_strings(operands: Operands, _: Attributes) -> list[Type]:
    return [tensor((None, 2), np.int64), tensor((None,), STRING), tensor((2,), np.int64)]


def one_element_type(op: Operation) -> None:
    """For the operands. A reference type may stand for what it refers to."""
    dtypes = {dtype for type in op.operand_types if (dtype := view(type).known_dtype) is not None}
    check(len(dtypes) < 2, "its operands must have one element type")


def holds_its_value(op: Operation) -> None:
    value, declared = attributes_of(op)["value"], view(op.results[0].type)
    if isinstance(value, np.ndarray) and (
        declared.known_dtype != value.dtype or not declared.admits(value.shape)
    ):
        raise InvalidIR(f"its value does not have the type {declared}")


def _symbol_name(op: Operation) -> str | None:
    name = op.get_attr_or_prop("sym_name")
    return name.data if isinstance(name, StringAttr) else None


def find_symbol(user: Operation, name: str) -> Operation | None:
    """What `@name` means to `user`. None if `user` is in no module."""
    module = user.parent_op()
    while module is not None and not isinstance(module, ModuleOp):
        module = module.parent_op()
    if module is None:
        return None
    # The table is kept on the module: a search for each call would be quadratic.
    known = getattr(module, "_symbols", {}).get(name)
    if known is None or known.parent_op() is not module or _symbol_name(known) != name:
        symbols = {_symbol_name(op): op for op in module.ops}
        object.__setattr__(module, "_symbols", symbols)
        check(name in symbols, f"@{name} is not defined")
        return symbols[name]
    return known


def _agree(what: str, ours: Sequence[Attribute], theirs: Sequence[Attribute]) -> None:
    check(len(ours) == len(theirs), f"{what}: there are {len(theirs)}, not {len(ours)}")
    for index, (a, b) in enumerate(zip(map(view, ours), map(view, theirs))):
        unknown = a.known_dtype is None or b.known_dtype is None
        if not unknown and a.known_dtype != b.known_dtype:
            raise InvalidIR(f"{what}: #{index} has type {b}, not {a}")


def _verify_callee(
    op: Operation, name: Any, arguments: Sequence[Attribute], results: Sequence[Attribute] | None
) -> None:
    check(isinstance(name, str), f"{name!r} does not name a function")
    if (callee := find_symbol(op, name)) is None:
        return
    signature = callee.get_attr_or_prop("function_type")
    if not isinstance(signature, FunctionType):
        raise InvalidIR(f"@{name} is not a function")
    _agree(f"the arguments of @{name}", arguments, signature.inputs.data)
    if results is None:
        check(len(signature.outputs) == 1, f"@{name} must return one value")
    else:
        _agree(f"the results of @{name}", results, signature.outputs.data)


def branches_of(op: Operation) -> tuple[str, ...]:
    """The functions of a Case, or the `then` and `else` of an If."""
    attributes = attributes_of(op)
    if op.name.endswith("If"):
        return attributes["then_branch"], attributes["else_branch"]
    return attributes["branches"]


def matches_callee(op: Operation) -> None:
    _verify_callee(op, attributes_of(op)["f"], op.operand_types, op.result_types)


def matches_branches(op: Operation) -> None:
    check(branches_of(op), "it needs a branch")
    for name in branches_of(op):
        _verify_callee(op, name, op.operand_types[1:], op.result_types)


def matches_loop(op: Operation) -> None:
    attributes = attributes_of(op)
    _agree("its results", op.operand_types, op.result_types)
    _verify_callee(op, attributes["cond"], op.operand_types, None)
    _verify_callee(op, attributes["body"], op.operand_types, op.result_types)


def _yielded(op: Operation, index: int) -> Sequence[Attribute]:
    last = op.regions[index].block.last_op
    if last is None or last.name != "tf.Yield":
        raise InvalidIR("each of its regions must end in tf.Yield")
    return last.operand_types


def yields_its_results(op: Operation) -> None:
    check(op.regions, "it needs a branch")
    for index, region in enumerate(op.regions):
        check(not region.block.args, "a branch takes no arguments")
        _agree(f"the results of region #{index}", op.result_types, _yielded(op, index))


def yields_its_state(op: Operation) -> None:
    _agree("its results", op.operand_types, op.result_types)
    for index, region in enumerate(op.regions):
        _agree(f"the arguments of region #{index}", op.operand_types, region.block.arg_types)
    check(len(_yielded(op, 0)) in (1, 1 + len(op.operands)), "its condition must yield one value")
    _agree("the results of its body", op.result_types, _yielded(op, 1))


def names_functions(op: Operation) -> None:
    for name in attributes_of(op)["initializers"]:
        check(isinstance(name, str), f"{name!r} does not name a function")
        function = find_symbol(op, name)
        check(function is None or function.name == "func.func", f"@{name} is not a function")
