"""IRDL classes in few words, and classes that stand before xDSL's own to read what those refuse."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation, irdl_op_definition, traits_def
from xdsl.parser import Parser
from xdsl.traits import Pure

from ..core.stock.definition import problem_with

Kind: TypeAlias = type[IRDLOperation]


def define(name: str, syntax: str | None, /, **fields: Any) -> Kind:
    """`fields` are what the class's body would hold. It is pure unless they say otherwise."""
    members = {"name": name, "assembly_format": syntax, "traits": traits_def(Pure()), **fields}
    return irdl_op_definition(type(name, (IRDLOperation,), members))


def _moved(op: Operation, create: Callable[..., Operation]) -> Operation:
    regions, operands = [*map(op.detach_region, op.regions)], [*op.operands]
    op.drop_all_references()
    # MLIR's generic form spells out a set of no flags, where xDSL's class may have no such property.
    properties = {name: x for name, x in op.properties.items() if getattr(x, "data", None) != frozenset()}
    return create(
        operands=operands,
        result_types=op.result_types,
        properties=properties,
        attributes=op.attributes,
        regions=regions,
        location=op.location,
    )


def wider(stock: Kind, wide: Kind, unless: Callable[[Any], bool] = lambda _: False) -> Kind:
    """Make `wide` give an op of xDSL's class wherever that takes it, so that xDSL's patterns see it."""
    create, parse = wide.create, wide.parse

    def narrowed(op: Operation) -> Operation:
        if type(op) is not wide or problem_with(op) or unless(op):
            return op
        return _moved(op, create) if problem_with(op := _moved(op, stock.create)) else op

    def narrowing(make: Callable[..., Operation], /, *positional: Any, **named: Any) -> Operation:
        return narrowed(make(*positional, **named))

    members: Any = wide
    members.create, members.parse = (staticmethod(partial(narrowing, make)) for make in (create, parse))
    return wide


def reader(stock: Kind, parse: Callable[[Parser], Operation]) -> Kind:
    """Another parser for xDSL's class. No op is ever of the class that this returns."""
    return type(stock.__name__, (stock,), {"parse": staticmethod(parse), "create": stock.create})
