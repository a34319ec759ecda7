"""Shape arithmetic, as constants."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Builder, Value, constant_of, current_builder
from ...dialects.core.errors import Declined, require
from ...dialects.core.structure import is_terminator
from ...dialects.core.types import Array, Type, view
from ...dialects.standard.ops import OPS, named
from ...dialects.standard.shape import ShapeType, SizeType, WitnessType, extents_attribute
from ...dialects.standard.vocabulary import VOCABULARY
from ..engine.constants import evaluate
from ..engine.rules import rule
from ..stablehlo.rebuilding import result_types

_LARGEST_FOLDED = 64
"""A tensor of more elements is data, not a shape."""
_FOLDED = [
    kind
    for name, kind in OPS.items()
    if not (is_terminator(kind) or kind.get_irdl_definition().regions or ".const" in name)
    and name not in ("tensor.empty", "tensor.splat")
]


def _constant(array: Array, type: Type) -> Value:
    if type.is_plain:
        return hlo.VOCABULARY.constant(array)
    # A builder of its own, since the rules would take these ops again.
    outer = current_builder()
    with Builder(outer.block, VOCABULARY, outer.location).active():
        match type.attribute:
            case ShapeType():
                return named("shape.const_shape")(shape=extents_attribute(array), result=type)
            case SizeType():
                return named("shape.const_size")(value=int(array), result=type)
            case WitnessType():
                return named("shape.const_witness")(passing=bool(array), result=type)
            case _:
                return VOCABULARY.constant_like(array, type)


@rule(OPS["arith.constant"])
def tensor_constant(*, op: Operation, **_: Any) -> Value:
    type = view(op.results[0].type)
    if not type.is_plain or (array := constant_of(op.results[0])) is None:
        raise Declined("StableHLO has no such constant")
    return _constant(array, type)


@rule(OPS["shape.const_shape"])
def constant_extents(*, shape: Array, op: Operation) -> Value:
    return _constant(shape, view(op.results[0].type))


@rule(OPS["shape.shape_of"], OPS["tensor.rank"])
def known_shape(x: Value, *, op: Operation) -> Value:
    measure, type = np.array(x.rank if op.name == "tensor.rank" else x.shape, np.int64), *result_types(op)
    require(type.admits(measure.shape), "it fails, and will say so if it runs")
    return _constant(measure, type)


@rule(OPS["tensor.dim"], OPS["shape.dim"])
def known_size(x: Value, axis: Value, *, op: Operation) -> Value:
    sizes, index = dict(enumerate(x.dims or ())), axis.constant
    if index is None or (size := sizes.get(int(index))) is None:
        raise Declined("the size is not static")
    return _constant(np.array(size, np.int64), *result_types(op))


@rule(*_FOLDED)
def shape_arithmetic(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    require(operands, "it has no operands")
    arrays: list[Array] = []
    for x in operands:
        is_small = x.type.element is None or (x.type.is_static and x.type.size <= _LARGEST_FOLDED)
        if not is_small or (array := x.constant) is None:
            raise Declined("an operand is not a small constant")
        arrays.append(array)
    if (results := evaluate(op, arrays)) is None:
        raise Declined("it fails, and will say so if it runs")
    return [*map(_constant, results, result_types(op))]
