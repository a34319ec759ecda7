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
_MEASURES = ("tensor.dim", "tensor.rank", "shape.dim", "shape.shape_of")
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


def _folded(op: Operation, inputs: list[Array]) -> list[Value]:
    if (arrays := evaluate(op, inputs)) is None:
        raise Declined("it fails, and will say so if it runs")
    return [_constant(array, type) for array, type in zip(arrays, result_types(op))]


@rule(OPS["arith.constant"])
def tensor_constant(*, op: Operation, **_: Any) -> Value:
    type = view(op.results[0].type)
    if not type.is_plain or (array := constant_of(op.results[0])) is None:
        raise Declined("StableHLO has no such constant")
    return _constant(array, type)


@rule(OPS["shape.const_shape"])
def constant_extents(*, shape: Array, op: Operation) -> Value:
    return _constant(shape, view(op.results[0].type))


@rule(*(OPS[name] for name in _MEASURES))
def known_size(x: Value, *axis: Value, op: Operation, **_: Any) -> list[Value]:
    axes = [each.constant for each in axis]
    require(all(each is not None for each in axes), "its axis is not a constant")
    return _folded(op, [np.broadcast_to(np.zeros((), x.dtype), x.shape), *map(np.asarray, axes)])


@rule(*_FOLDED)
def shape_arithmetic(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    require(operands, "it has no operands")
    arrays: list[Array] = []
    for x in operands:
        is_small = x.type.element is None or (x.type.is_static and x.type.size <= _LARGEST_FOLDED)
        if not is_small or (array := x.constant) is None:
            raise Declined("an operand is not a small constant")
        arrays.append(array)
    return _folded(op, arrays)
