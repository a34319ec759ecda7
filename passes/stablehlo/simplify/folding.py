"""Ops whose results are known before the program runs."""

from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant_of
from ....dialects.core.dense_syntax import is_splat
from ....dialects.core.errors import require
from ....dialects.core.structure import is_pure, walk
from ....dialects.core.types import Array, view
from ....dialects.core.xdsl_private import operand_values
from ...engine.constants import evaluate, inputs_of
from ...engine.driver import RuleSet
from ..rebuilding import Guarded, rebuilt, result_types

_FREE_ELEMENTS = 4096
"""A fold may always make this many elements. It makes more only if its operands hold as many."""
# A barrier is there to stop this, a loop may never end, and each device has its own random bits.
_NEVER = {op.name for op in (hlo.optimization_barrier, hlo.while_, hlo.rng_bit_generator)}
_CONSTANTS = (hlo.constant, hlo.chlo.constant)
_NO_TENSORS = (hlo.after_all, hlo.async_start, hlo.create_token, hlo.return_, hlo.tuple_)
_OPS = [
    op
    for name, op in hlo.OPS.items()
    if name.startswith(("stablehlo.", "chlo.")) and name not in _NEVER
    if op.traits and op not in _CONSTANTS + _NO_TENSORS
]
_REARRANGING = {op.name for op in (hlo.broadcast_in_dim, hlo.reshape, hlo.reverse, hlo.slice, hlo.transpose)}


def _is_small_iota(value: SSAValue) -> bool:
    if getattr(value.owner, "name", None) != hlo.iota.name:
        return False
    type = view(value.type)
    return type.is_static and type.size <= _FREE_ELEMENTS and type.element is not None


def _value(value: SSAValue) -> Array:
    if (array := constant_of(value)) is not None:
        return array
    assert isinstance(value.owner, Operation)
    return _evaluate(value.owner, [])[0]


def _evaluate(op: Operation, inputs: list[Array]) -> list[Array]:
    results = evaluate(op, inputs)
    require(results is not None, "it cannot be evaluated")
    return list(results or ())


def _gives_numbers(op: Operation) -> bool:
    return bool(op.results) and all(type.is_static and type.kind != "O" for type in result_types(op))


def _is_known(value: SSAValue) -> bool:
    return constant_of(value) is not None or _is_small_iota(value)


def _has_known_inputs(op: Operation) -> bool:
    operands = operand_values(op)
    if not (operands and all(map(_is_known, operands)) and _gives_numbers(op) and is_pure(op)):
        return False
    return all(map(_is_known, inputs_of(op))) and not any(inner.name in _NEVER for inner in walk(op))


def _stored(array: Array) -> int:
    """How many elements an array holds, not counting those that a broadcast repeats."""
    return int(np.prod([size for size, stride in zip(array.shape, array.strides) if stride]))


def _on_one_element(op: Operation, inputs: list[Array]) -> Array:
    block = Block(arg_types=[view(type).with_shape(()).attribute for type in op.operand_types])
    scalar = rebuilt(op, list(map(Value, block.args)), [result_types(op)[0].with_shape(())])
    return _evaluate(scalar, [x.flat[:1].reshape(()) for x in inputs])[0]


def fold_constants(*_operands: Value, op: Operation, **_: Any) -> list[Array]:
    inputs, types = list(map(_value, inputs_of(op))), result_types(op)
    if all(map(is_splat, inputs)):
        if op.name in _REARRANGING:
            return [np.broadcast_to(inputs[0].flat[:1].reshape(()), types[0].shape)]
        if hlo.OPS[op.name].is_elementwise:
            return [np.broadcast_to(_on_one_element(op, inputs), types[0].shape)]
    require(op.name != hlo.broadcast_in_dim.name, "a broadcast is smaller than its result")
    allowed = max(_FREE_ELEMENTS, sum(map(_stored, inputs)))
    require(max(type.size for type in types) <= allowed, "the constant would be larger than its operands")
    require(
        max(x.size for x in inputs) <= allowed * _FREE_ELEMENTS, "an operand is too large to work through"
    )
    return _evaluate(op, inputs)


def _is_empty(op: Operation) -> bool:
    for result in op.results:
        if 0 not in (view(result.type).dims or ()):
            return False
    return _gives_numbers(op) and is_pure(op)


def fold_empty(*_operands: Value, op: Operation, **_: Any) -> list[Array]:
    return [np.empty(type.shape, type.dtype) for type in result_types(op)]


RULES = RuleSet(Guarded(fold_empty, _OPS, _is_empty), Guarded(fold_constants, _OPS, _has_known_inputs))
