"""Control flow, tuples, tokens and calls."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from ..core.attributes import to_python
from ..core.errors import InvalidIR, check
from ..core.structure import functions_of
from ..core.types import Ints, Type, view
from . import forms
from .attributes import TOKEN, FutureType, OutputOperandAlias
from .codecs import (
    I32,
    Aliases,
    Bool,
    Config,
    Dictionary,
    Layouts,
    Natural32,
    Opaque,
    Rows,
    Symbol,
    Symbols,
    Text,
)
from .constraints import (
    Accepts,
    Anything,
    Bodies,
    Body,
    Carried,
    Nested,
    ScalarIndex,
    Token,
    all_compatible,
    check_predicate,
    compatible,
    dims,
    element_kind,
    members,
    tuple_of,
)
from .definition import EFFECTS, I32_SCALAR, PURE, RECURSIVE, op
from .syntax import OPERANDS, PAIRWISE, SAME, TUPLE, Syntax

_TYPED_FFI = 4


@op(Syntax(OPERANDS), traits=(*PURE, IsTerminator()))
def return_(*values: Anything) -> list[Type]:
    return []


def _joined(label: str, branches: Bodies) -> Sequence[Type]:
    """The results of a choice between branches: a size is static only if all agree on it."""
    check(branches, f"{label}: there must be at least one branch")
    for branch in branches:
        check(not branch.arguments, f"{label}: a branch takes no arguments")
        if not all_compatible(branch.results, branches[0].results):
            raise InvalidIR(
                f"{label}: the branches return {list(branches[0].results)} and {list(branch.results)}"
            )

    def join(first: Type, *others: Type) -> Type:
        if first.dims is None or all(other == first for other in others):
            return first
        return first.with_shape(
            [s[0] if len(set(s)) == 1 else None for s in zip(first.dims, *map(dims, others))]
        )

    return [join(*types) for types in zip(*(branch.results for branch in branches))]


@op(traits=RECURSIVE)
def if_(
    pred: Annotated[Type, Accepts("b", rank=0)], *, true_branch: Body, false_branch: Body
) -> Sequence[Type]:
    return _joined("if_c2", [true_branch, false_branch])


@op(traits=RECURSIVE)
def case(index: ScalarIndex, *, branches: Bodies) -> Sequence[Type]:
    check(index == I32_SCALAR, "case_i1: the index must be a tensor<i32>")
    return _joined("case_c3", branches)


@op(forms.While(), traits=RECURSIVE)
def while_(*operands: Carried, cond: Body, body: Body) -> Sequence[Type]:
    check_predicate("while_c1", cond)
    for role, types in (
        ("cond takes", cond.arguments),
        ("body takes", body.arguments),
        ("body returns", body.results),
    ):
        if not all_compatible(types, operands):
            raise InvalidIR(f"while_c2: the loop carries {list(operands)}, but its {role} {list(types)}")
    return body.arguments


@op(Syntax(PAIRWISE))
def optimization_barrier(*operands: Carried) -> Sequence[Type]:
    return operands


@op(Syntax(TUPLE))
def tuple_(*values: Nested) -> Type:
    return tuple_of(values)


@op(forms.TupleIndex())
def get_tuple_element(operand: Nested, *, index: Natural32) -> Type:
    if element_kind(operand) != "T" or index >= len(members(operand)):
        raise InvalidIR(f"get_tuple_element_c1: {operand} has no element {index}")
    return members(operand)[index]


@op(Syntax(SAME))
def after_all(*inputs: Token) -> Type:
    return TOKEN


@op(Syntax(SAME))
def create_token() -> Type:
    return TOKEN


@op(traits=RECURSIVE)
def async_start(*operands: Anything, body: Body) -> Type:
    check(all_compatible(body.arguments, operands), "the region must take the op's operands")
    return view(FutureType(tuple(type.attribute for type in body.results)))


@op()
def async_done(operand: Annotated[Type, Accepts("F")]) -> list[Type]:
    assert isinstance(operand.attribute, FutureType)
    return [view(type) for type in operand.attribute.data]


def find_function(op: Operation, name: str) -> FuncOp | None:
    module = op
    while module is not None and not isinstance(module, ModuleOp):
        module = module.parent_op()
    if module is None:
        return None
    # Searching the module for each composite would be quadratic.
    found = vars(module).get("_functions", {}).get(name)
    if found is None or found.parent_op() is not module or found.sym_name.data != name:
        vars(module)["_functions"] = functions = functions_of(module)
        return functions.get(name)
    return found


def _check_decomposition(op: Operation) -> None:
    name = to_python(op.properties["decomposition"])
    if (function := find_function(op, name)) is None:
        raise InvalidIR(f"composite_c2: there is no function @{name}")
    signature = function.function_type
    if (signature.inputs.data, signature.outputs.data) != (op.operand_types, op.result_types):
        raise InvalidIR(f"composite_c3: @{name} has another type, {signature}")


@op(forms.Composite(), traits=EFFECTS, also_verify=_check_decomposition)
def composite(
    *inputs: Nested,
    name: Text,
    composite_attributes: Dictionary | None = None,
    decomposition: Symbol,
    version: I32 = 0,
    regions: Bodies,
    results: Sequence[Nested],
) -> Sequence[Type]:
    is_namespaced = re.fullmatch(r"[A-Za-z_][\w$]*(\.[\w$]+)+", str(name), re.ASCII)
    check(is_namespaced, f"composite_c1: the name needs a namespace, as in my.op, not {name!r}")
    return results


def _check_layouts(role: str, types: Sequence[Type], layouts: Rows) -> None:
    check(len(types) == len(layouts), f"expected one layout for each {role}")
    for type, layout in zip(types, layouts):
        check(element_kind(type) != "T", "a tuple cannot have a layout")
        rank = len(type.attribute.get_shape()) if element_kind(type) == "m" else len(type.dims or ())  # pyright: ignore[reportAttributeAccessIssue]
        if (type.element is None or type.dims is not None) and sorted(layout) != list(range(rank)):
            raise InvalidIR(f"{list(layout)} is not a layout of {type}")


def _member(type: Type, path: Ints) -> Type:
    for index in path:
        inside = element_kind(type) == "T" and 0 <= index < len(members(type))
        check(inside, "an output_operand_alias has a tuple index out of range")
        type = members(type)[index]
    return type


def _buffers(type: Type, path: Ints = ()) -> Iterator[Ints]:
    if element_kind(type) == "m":
        yield path
    elif element_kind(type) == "T":
        for index, member in enumerate(members(type)):
            yield from _buffers(member, (*path, index))


def _check_aliases(
    target: str, inputs: Sequence[Type], results: Sequence[Type], aliases: Sequence[OutputOperandAlias]
) -> None:
    operands, output = tuple_of(inputs), results[0] if len(results) == 1 else tuple_of(results)
    pairs = [((a.operand_index, *a.operand_tuple_indices), a.output_tuple_indices) for a in aliases]
    if target in ("CreateBuffer", "Pin", "Unpin"):
        kinds = ["".join("m" if element_kind(t) == "m" else "t" for t in side) for side in (inputs, results)]
        wanted = {"CreateBuffer": ["", "m"], "Pin": ["t", "m"], "Unpin": ["m", "t"]}[target]
        check(kinds == wanted, f"{target} has the wrong operands or results")
        contents = {str(type).partition("<")[2] for type in (*inputs, *results)}
        check(len(contents) == 1, f"{target} cannot change the shape or the element type")
        return
    for source, destination in pairs:
        # Not equality: while shapes are refined, the operand is static before the result is.
        is_alike = compatible(_member(operands, source), _member(output, destination))
        check(is_alike, "an alias joins two different types")
    for side, buffers in enumerate((_buffers(operands), _buffers(output))):
        for path in buffers:
            uses = sum(pair[side] == path for pair in pairs)
            check(
                uses == 1 if side else uses <= 1,
                "a buffer result needs one alias, and an operand at most one",
            )


@op(forms.CustomCall(), traits=EFFECTS)
def custom_call(
    *inputs: Anything,
    call_target_name: Text,
    has_side_effect: Bool = False,
    backend_config: Config = None,
    api_version: I32 = 1,
    called_computations: Symbols = (),
    operand_layouts: Layouts | None = None,
    result_layouts: Layouts | None = None,
    output_operand_aliases: Aliases = (),
    result_tilings: Opaque = None,
    results: Sequence[Anything],
) -> Sequence[Type]:
    check(0 <= api_version <= _TYPED_FFI, f"there is no api_version {api_version}")
    if backend_config is not None:
        is_typed = isinstance(backend_config, dict)
        check(
            is_typed == (api_version == _TYPED_FFI), "backend_config is a dictionary just if api_version is 4"
        )
    check((operand_layouts is None) == (result_layouts is None), "give layouts for both operands and results")
    if operand_layouts is not None and result_layouts is not None:
        is_tuple = len(results) == 1 and element_kind(results[0]) == "T"
        _check_layouts("operand", inputs, operand_layouts)
        _check_layouts("result", members(results[0]) if is_tuple else results, result_layouts)
    _check_aliases(call_target_name, inputs, results, output_operand_aliases)
    return results
