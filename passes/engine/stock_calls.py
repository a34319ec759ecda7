"""In a rule, `arith.AddiOp(x, 1)` is a part of the pattern or of the replacement.

An IRDL class takes only xDSL's values, and leaves its op in no block. So a call of one that is given
ours, which could only have failed, is taken over here. Every other call is left as it was.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, cast

from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation

from ...dialects.core.attributes import to_python
from ...dialects.core.builder import Builder, Value, active_builder, constant_of
from ...dialects.core.errors import InvalidInput, InvalidIR
from ...dialects.core.stock.constructors import Call, stand_in
from ...dialects.core.stock.definition import SEGMENTS, StockOp, problem_with, splat, stock_op
from ...dialects.core.stock.encoding import encodings
from ...dialects.core.types import Type, scalar, view
from ...dialects.core.xdsl_private import new_op
from .patterns import Capture, Either, Node, Result, Term
from .recording import Recorder

_TYPES = [
    type
    for element in (builtin.f32, builtin.i32, builtin.f64, builtin.i1, builtin.IndexType())
    for type in (element, builtin.TensorType(element, (2, 2)))
]
"""A pattern has no types, but a constructor may look at them."""
_ODD = 101
"""From here on, numbers mark where a constructor puts an argument."""


@cache
def take_over_calls() -> None:
    IRDLOperation.__new__ = staticmethod(_new)  # pyright: ignore[reportAttributeAccessIssue]


def _new(kind: type[IRDLOperation], /, *positional: Any, **named: Any) -> Any:
    builder = active_builder() if positional or named else None
    call = Call(kind, positional, named)
    if builder is None or not any(isinstance(x, Value | Type | Term) for x in call.leaves()):
        return object.__new__(kind)
    definition = stock_op(kind)
    if not call.binds():
        results = _by_definition(definition, call, builder)
    elif isinstance(builder, Recorder):
        results = _recorded(definition, call)
    else:
        results = _built(definition, call, builder)
    return results[0] if len(definition.irdl.results) == 1 else results


def _by_definition(definition: StockOp, call: Call, builder: Builder) -> Sequence[Value]:
    """As our own ops are called: operands by position, and attributes by name."""
    try:
        return definition.many(*call.positional, **call.named)
    except InvalidIR:
        first = next((x for x in call.positional if isinstance(x, Value)), None)
        if first is None or "result" in call.named:
            raise
    return definition.many(*call.positional, **call.named, result=first.type)


def _is_number(leaf: object) -> bool:
    return type(leaf) in (bool, int, float)


def _built(definition: StockOp, call: Call, builder: Builder) -> Sequence[Value]:
    leaves: list[Any] = [
        definition.vocabulary.value(cast(Any, x)) if isinstance(x, Operation | SSAValue) else x
        for x in call.leaves()
    ]
    types = [x.type for x in leaves if isinstance(x, Value)]
    elements = [scalar(type.element) for type in types if type.element is not None]

    def options(leaf: Any) -> list[Any]:
        if isinstance(leaf, Value | Type):
            return [stand_in(leaf.ssa.type) if isinstance(leaf, Value) else leaf.attribute]
        like = dict.fromkeys([*types, *elements, scalar(builtin.IndexType())]) if _is_number(leaf) else ()
        fitting = (definition.encoded(name, leaf) for name in definition.declared if leaf is not None)
        spelled = [*filter(None, fitting), *(encodings(leaf, types) if _is_number(leaf) else ())]
        return [leaf, *(stand_in(type.attribute) for type in like), *spelled]

    problem = "its constructor does not take these arguments"
    for op, chosen in call.tried_with([*map(options, leaves)]):
        if not (problem := problem_with(op)):
            given = {id(made): leaf for made, leaf in zip(chosen, leaves)}
            values = [
                leaf
                if isinstance(leaf := given[id(x)], Value)
                else splat(definition.vocabulary, leaf, view(x.type))
                for x in op.operands
            ]
            parts = op.result_types, op.properties, op.attributes, builder.location
            regions = [op.detach_region(region) for region in op.regions]
            return builder.insert(new_op(call.kind, [x.ssa for x in values], *parts, regions=regions))
    raise InvalidIR(f"cannot build {definition.name}: {problem}")


def _marks(leaf: Any, index: int, type: Attribute) -> list[Any]:
    """What may take an argument's place, so that it is known again in the op."""
    if isinstance(leaf, Result | Either | Operation):
        return [stand_in(type)]
    if isinstance(leaf, Capture) or leaf is ...:
        odd = _ODD + index
        return [stand_in(type), builtin.IntegerType(odd), odd, float(odd), [odd], f"mark{odd}"]
    return [leaf.attribute] if isinstance(leaf, Type) else [leaf, *[stand_in(type)] * _is_number(leaf)]


def _recorded(definition: StockOp, call: Call) -> Sequence[Value]:
    leaves = call.leaves()
    for type in _TYPES:
        for op, chosen in call.tried_with([_marks(leaf, index, type) for index, leaf in enumerate(leaves)]):
            if (node := _node(definition, op, list(zip(leaves, chosen)))) is not None:
                return cast(Sequence[Value], node)
    raise InvalidInput(
        f"the constructor of {definition.name} hides what becomes of its arguments: in a pattern, give the "
        f"operands by position, and by name any of: {', '.join(definition.declared) or 'no attributes'}"
    )


def _node(definition: StockOp, op: Operation, marked: Sequence[tuple[Any, Any]]) -> Node | None:
    """None unless each capture has come through unchanged, and alone."""
    stored = {name: each for name, each in (op.attributes | op.properties).items() if name != SEGMENTS}
    attributes = {name: to_python(each) for name, each in stored.items()}
    operands: dict[SSAValue, Any] = {}
    results: list[Any] = [...] * len(op.results)
    for leaf, mark in marked:
        if isinstance(mark, SSAValue):
            operands[mark] = _literal(leaf) if isinstance(leaf, Operation) else leaf
        elif isinstance(mark, Attribute) and any(mark is type for type in op.result_types):
            wanted = view(leaf) if isinstance(leaf, Attribute) else leaf
            results = [wanted if mark is type else old for type, old in zip(op.result_types, results)]
        elif isinstance(leaf, Capture) or leaf is ...:
            plain = tuple(cast(list[int], mark)) if isinstance(mark, list) else mark
            names = [name for name, each in stored.items() if each is mark or to_python(each) == plain]
            if len(names) != 1:
                return None
            attributes[names[0]] = leaf
    if operands.keys() != set(op.operands) or op.regions:
        return None
    wanted = None if all(each is ... for each in results) else results
    return Node(definition, tuple(operands[operand] for operand in op.operands), attributes, wanted)


def _literal(op: Operation) -> Any:
    if not op.results or (array := constant_of(op.results[0])) is None:
        raise InvalidInput(f"in a pattern, {op.name} must have a capture among its arguments")
    return array
