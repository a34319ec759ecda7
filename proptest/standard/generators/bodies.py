"""The parts of drawn regions."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region

from ....dialects.core.builder import Value, current_builder
from ....dialects.core.stock.definition import definition_of, splat
from ....dialects.core.types import Type, scalar
from ....dialects.standard.ops import named
from ....dialects.standard.vocabulary import VOCABULARY
from ...draw.draft import Draft
from .arith import INDEX

_ON_FLOATS = ("addf", "mulf", "subf", "maximumf")
_ON_INTEGERS = ("addi", "muli", "subi", "xori", "maxsi", "divsi", "remsi", "floordivsi", "divui")


def number(value: int, type: Type) -> Value:
    return splat(VOCABULARY, value, type)


def body(
    types: Sequence[Type], compute: Callable[..., Sequence[Value]], end: type[Operation] = scf.YieldOp
) -> Region:
    block = Block(arg_types=[type.attribute for type in types])
    with current_builder().inside(block):
        definition_of(end).many(*compute(*map(Value, block.args)), result=())
    return Region(block)


def combined(d: Draft, a: Value, b: Value, may_divide: bool = False) -> Value:
    names = _ON_FLOATS if a.kind == "f" else _ON_INTEGERS[: None if may_divide else 5]
    return named(f"arith.{d.pick(names)}")(a, b)


def converted(counter: Value, type: Type) -> Value:
    """An integer, as a value of any type."""
    element = scalar(type.element or type.attribute)
    if counter.type not in (element, INDEX):
        counter = named("arith.index_cast")(counter, result=INDEX)
    if counter.type != element:
        counter = named("arith.index_cast")(counter, result=scalar(np.int32) if type.kind == "f" else element)
    if type.kind == "f":
        counter = named("arith.sitofp")(counter, result=element)
    return counter if type.is_scalar else named("tensor.splat")(counter, result=type)
