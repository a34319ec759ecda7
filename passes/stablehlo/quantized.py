"""Quantized arithmetic as the spec defines it: dequantize, compute in floats, quantize."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, Region

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Value, constant, current_builder, region
from ...dialects.core.errors import require
from ...dialects.core.types import Type, view
from ...dialects.stablehlo.quant import Quantization, expressed, quantization
from ..engine.driver import RuleSet
from ..engine.lowering import trace
from . import arrays
from .rebuilding import Guarded, rebuilt, result_types

# These never look at what the stored integers stand for.
_PASS_THROUGH = (
    *(hlo.bitcast_convert, hlo.broadcast_in_dim, hlo.case, hlo.composite, hlo.constant, hlo.custom_call),
    *(hlo.dynamic_broadcast_in_dim, hlo.dynamic_reshape, hlo.get_dimension_size, hlo.get_tuple_element),
    *(hlo.if_, hlo.infeed, hlo.optimization_barrier, hlo.outfeed, hlo.recv, hlo.reshape, hlo.return_),
    *(hlo.send, hlo.transpose, hlo.tuple_, hlo.while_),
)
# Nor do these, if operands and results are quantized alike.
_MOVES = (
    *(hlo.all_gather, hlo.all_to_all, hlo.broadcast, hlo.concatenate, hlo.dynamic_gather, hlo.dynamic_pad),
    *(hlo.dynamic_slice, hlo.dynamic_update_slice, hlo.gather, hlo.pad, hlo.real_dynamic_slice, hlo.reverse),
    *(hlo.select, hlo.set_dimension_size, hlo.slice),
)
_COMPUTING = {
    name: definition
    for name, definition in hlo.OPS.items()
    if name.startswith(("stablehlo.", "chlo.")) and definition not in _PASS_THROUGH
}


def computes_on_quantized(op: Operation) -> bool:
    found = [q for value in (*op.operands, *op.results) if (q := quantization(view(value.type)))]
    if not found or op.name not in _COMPUTING:
        return False
    return _COMPUTING[op.name] not in _MOVES or len(set(found)) > 1


def _parameter(numbers: Sequence[float], q: Quantization, like: Type) -> Value:
    with np.errstate(over="ignore"):
        array = np.asarray(numbers).astype(like.dtype)
    if q.axis is None:
        return arrays.full(like.shape, array[0], like.dtype)
    return arrays.broadcast_to(constant(array), like.shape, [q.axis])


def dequantize(x: Value) -> Value:
    if (q := quantization(x.type)) is None:
        return x
    real = expressed(x.type)
    stored = hlo.convert(hlo.bitcast_convert(x, result=x.type.with_element(x.dtype)), result=real)
    return (stored - _parameter(q.zero_points, q, real)) * _parameter(q.scales, q, real)


def quantize(x: Value, like: Type) -> Value:
    if (q := quantization(like)) is None:
        return x
    scaled = x / _parameter(q.scales, q, x.type) + _parameter(q.zero_points, q, x.type)
    rounded = hlo.round_nearest_even(hlo.clamp(q.minimum, scaled, q.maximum))
    stored = hlo.convert(rounded, result=x.type.with_element(like.dtype))
    return hlo.bitcast_convert(stored, result=like.with_shape(x.shape))


def _in_floats(body: Region) -> Region:
    types = [view(type) for type in body.block.arg_types]

    def run(*arguments: Value) -> list[Value]:
        return [dequantize(result) for result in trace(body, list(map(quantize, arguments, types)))]

    return region([expressed(type) for type in types], run, hlo.VOCABULARY)


def dequantize_op_quantize(*operands: Value, op: Operation, **_: Any) -> list[Value]:
    require(all(x.type.is_static for x in operands), "a quantized operand's shape is not static")
    types, results = result_types(op), [dequantize(operand) for operand in operands]
    if op.name not in (hlo.uniform_quantize.name, hlo.uniform_dequantize.name):
        bodies = [_in_floats(body) for body in op.regions]
        results = current_builder().insert(rebuilt(op, results, list(map(expressed, types)), bodies))
    return [quantize(result, type) for result, type in zip(results, types)]


RULES = RuleSet(Guarded(dequantize_op_quantize, _COMPUTING.values(), computes_on_quantized))
