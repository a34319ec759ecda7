"""Draws an IRDL op that has no generator, from what its class says of it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from typing import Any, cast

import numpy as np
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Operation
from xdsl.irdl import OptionalDef, RangeConstraint, VariadicDef

from ...dialects.core.builder import Value
from ...dialects.core.errors import InvalidIR
from ...dialects.core.stock.constructors import Call, stand_in
from ...dialects.core.stock.definition import SEGMENTS, Held, StockOp, bindings, problem_with
from ...dialects.core.types import Ints, Type, scalar, spellings, tensor, view
from ...interp.stock.runtime import authors_of, true_shapes
from ..testing import Testing
from .draft import Draft, Generator, Rejected, makes, usual
from .literals import mentioned

_NUMBERS = (1, 2, 0, -1, 3, 0.5, -2, 4, 2.5)
_MOST_VARIADIC = 3
_FOR_THE_SAME_TYPE = 3
"""To one against, where the constraints also allow others."""


def _is_valid(op: StockOp, operands: Sequence[Type], result: Type) -> bool:
    try:
        op.create([Value(stand_in(type.attribute)) for type in operands], {}, result, ())
    except InvalidIR:
        return False
    return True


def _operand_type(d: Draft, constraint: RangeConstraint[Any], held: Held, count: int) -> Type:
    op = cast(StockOp, d.op)
    # Its verifier can be asked too, as for a cast, when nothing else is left to draw.
    is_last = len(held) == len(op.irdl.operands) and op.declared.keys() == op.defaults.keys()
    earlier = [type for _, types in held[1:] for type in types]

    def allowed(types: Sequence[Type]) -> list[Type]:
        return [type for type in types if bindings([*held, (constraint, [type] * count)])]

    def valid(types: Sequence[Type]) -> list[Type]:
        return [
            type for type in allowed(types) if not is_last or _is_valid(op, earlier + [type] * count, d.type)
        ]

    if not d.pick((*[False] * _FOR_THE_SAME_TYPE, True)) and valid([d.type]):
        return d.type
    shape = d.shape
    other = d.pick((shape, shape, shape[::-1], shape[-1:], d.sizes(len(shape)), (*shape, d.size())))
    element = d.type.element or d.type.attribute
    dtypes = dict.fromkeys(Testing.dtypes)
    groups: list[list[Type]] = [
        [d.type.with_shape(other)] if d.type.element else [d.type],
        [type for dtype in dtypes for type in spellings(shape, dtype) if type.is_scalar == d.type.is_scalar],
        [scalar(element), tensor(other, element)],
        [type for dtype in dtypes for type in spellings(other, dtype)],
    ]
    groups = groups[d.pick((0, 0, 0, 1)) :]
    for options in chain(map(valid, groups), map(allowed, groups)):
        if options:
            return d.pick(usual(options))
    context = bindings(held)
    if context and constraint.can_infer(context.attr_variables, length_known=True):
        return view(constraint.infer(context, length=1)[0])
    raise Rejected


@cache
def _words(op: StockOp) -> list[str]:
    """Those that its class or its implementation has, and so may mean something to it."""
    literals = mentioned([op.kind, *authors_of(op.name)])
    return [*dict.fromkeys(each for each in literals if isinstance(each, str) and each.isidentifier())]


def _values(d: Draft, op: StockOp, name: str, rank: int) -> Iterator[Sequence[Any]]:
    """Groups of values for an attribute. It takes the first group of which it allows any."""
    bases = cast(set[Any], op.declared[name].constr.get_bases() or set())
    yield [
        str(each) for base in bases if issubclass(base, EnumAttribute) for each in cast(Any, base).enum_type
    ]
    yield [*_NUMBERS, *d.mentioned]
    yield [False, True]
    yield [d.permutation(rank), d.axes(rank), d.shape, d.sizes(rank)]
    yield [d.dtype, d.type]
    yield _words(op) or ["a", "b"]


def _attributes(d: Draft, op: StockOp, held: Held, rank: int) -> dict[str, Any]:
    drawn: dict[str, Any] = {}
    for name in (name for name in op.declared if name != SEGMENTS):
        groups = (
            [x for x in group if op.encoded(name, x, held) is not None]
            for group in _values(d, op, name, rank)
        )
        options: list[Any] = next((group for group in groups if group), list[Any]())
        drawn[name] = d.attribute(name, [None] * max(len(options) // 2, 1) * (name in op.defaults) + options)
    return drawn


def _constructed(
    op: StockOp, operands: Sequence[Value], attributes: dict[str, Any], held: Held
) -> Operation | None:
    """By the class's own constructor, which often knows the result type where the constraints do not."""
    given = {name: value for name, value in attributes.items() if name not in op.defaults}
    stored, values = op.encode(given, held), [stand_in(x.ssa.type) for x in operands]
    options = [*([x] for x in values), *([value, stored[name]] for name, value in given.items())]
    made = Call(op.kind, [None] * len(options), {}).tried_with(options)
    return next((each for each, _ in made if list(each.operands) == values and not problem_with(each)), None)


def _shapes_when_run(op: Operation) -> Sequence[Ints] | None:
    """Constraints often allow what the implementation does not, such as an axis that is not there."""
    types, rng = [view(type) for type in op.operand_types], np.random.default_rng(0)
    for draw in (np.ones, np.zeros, partial(rng.uniform, 0, 3)):
        with suppress(Exception), np.errstate(all="ignore"):
            return true_shapes(op, [np.asarray(draw(type.shape)).astype(type.dtype) for type in types])
    raise Rejected


def _results(
    d: Draft, op: StockOp, operands: Sequence[Value], attributes: dict[str, Any], held: Held
) -> list[Type]:
    known = op.implied_results([x.type for x in operands], held, op.encode(attributes, held))
    if known is None and (made := _constructed(op, operands, attributes, held)) is not None:
        known = [view(type) for type in made.result_types]
    results = known or [d.type] * len(op.irdl.results)
    shapes = _shapes_when_run(
        op.create([Value(stand_in(x.ssa.type)) for x in operands], attributes, results, ())
    )
    return results if known or not shapes or d.type.is_scalar else [*map(d.type.with_shape, shapes)]


def _draw(d: Draft) -> Sequence[Value]:
    op = cast(StockOp, d.op)
    held = [(op.irdl.results[0][1].constr, [d.type])]
    operands: list[Value] = []
    sizes: list[int] = []
    for _, slot in op.irdl.operands:
        if isinstance(slot, OptionalDef):
            count = int(d.has_operand())
        else:
            count = d.operand_count(_MOST_VARIADIC) if isinstance(slot, VariadicDef) else 1
        group = [d.operand_of(type) for type in [_operand_type(d, slot.constr, held, count)] * count]
        held.append((slot.constr, [x.type for x in group]))
        operands += group
        sizes.append(count)
    attributes = _attributes(d, op, held, max((x.rank for x in operands if x.dims), default=d.rank))
    if SEGMENTS in op.declared:
        d.set(**{SEGMENTS: sizes})
        attributes[SEGMENTS] = sizes
    try:
        return d.build(result=_results(d, op, operands, attributes, held))
    except InvalidIR:
        raise Rejected from None


@cache
def from_constraints(op: StockOp) -> Generator | None:
    """None for an op with no result, or with regions."""
    if not op.irdl.results or op.irdl.regions or op.irdl.successors:
        return None
    return Generator(op, _draw, "biufc", (), range(5), fits=True, makes=makes(op))
