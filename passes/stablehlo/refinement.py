"""From ops that take shapes as operands to ops that have them as attributes."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation, Region

from ...dialects import stablehlo as hlo
from ...dialects.core.attributes import to_python
from ...dialects.core.builder import Value, constant, current_builder, region
from ...dialects.core.dim import Dim
from ...dialects.core.errors import ExecutionError, check, require
from ...dialects.core.types import Array, Ints, Type, view
from ...dialects.stablehlo.constraints import bounds
from ..engine.lowering import call
from ..engine.rules import rule
from . import arrays
from .arrays import ints
from .rebuilding import keep, rebuilt, result_types

ASSERTION = "shape_assertion"


def _shaped(op: Operation, shape: Array, index: int = 0) -> Type:
    declared, sizes = view(op.results[index].type), ints(shape)
    problem = f"the shape {sizes} does not fit {declared}"
    check(declared.dims is None or declared.rank == len(sizes), problem)
    for size, fixed in zip(sizes, declared.dims or [None] * len(sizes)):
        arrays.assume_between(fixed or 0, size, fixed, problem)
    return declared.with_shape(sizes)


@rule(hlo.get_dimension_size)
def known_dimension_size(x: Value, *, dimension: int) -> Value:
    if x.type.sizes:
        return arrays.cast(current_builder().sizes(x.shape[dimension]), np.int32)
    size = (x.dims or ())[dimension]
    require(size is not None, "the size is not static")
    return constant(size or 0, np.int32)


@rule(hlo.set_dimension_size)
def known_bounded_size(x: Value, size: Array, *, dimension: int, op: Operation) -> Value:
    """At run time, a bounded tensor is just an array of its present size."""
    limits, present = bounds(view(op.results[0].type)), x.shape[dimension]
    most = present if limits is None else limits[dimension] or 0
    check(0 <= size <= most, f"the size must lie in [0, {most}], not be {size}")
    more = [max(int(size) - present, 0) * (axis == dimension) for axis in range(x.rank)]
    return arrays.pad(arrays.slice_axis(x, dimension, 0, int(size)), [0] * x.rank, more)


@rule(hlo.dynamic_iota)
def static_iota(shape: Array, *, iota_dimension: int, op: Operation) -> Value:
    return hlo.iota(iota_dimension=iota_dimension, result=_shaped(op, shape))


@rule(hlo.dynamic_reshape)
def static_reshape(x: Value, shape: Array, *, op: Operation) -> Value:
    require(x.type.has_shape, "the operand's shape is not static")
    return hlo.reshape(x, result=_shaped(op, shape))


@rule(hlo.dynamic_broadcast_in_dim)
def static_broadcast(x: Value, shape: Array, *, broadcast_dimensions: Ints, op: Operation, **_: Any) -> Value:
    require(x.type.has_shape, "the operand's shape is not static")
    return hlo.broadcast_in_dim(x, broadcast_dimensions=broadcast_dimensions, result=_shaped(op, shape))


@rule(hlo.dynamic_pad)
def static_pad(x: Value, value: Value, low: Array, high: Array, interior: Array) -> Value:
    return hlo.pad(
        x, value, edge_padding_low=ints(low), edge_padding_high=ints(high), interior_padding=ints(interior)
    )


@rule(
    lambda x, start, sizes, strides: hlo.real_dynamic_slice(x, start, hlo.add(start, sizes), strides),
    shared=True,
)
def slice_of_static_size(x: Value, start: Value, sizes: Array, strides: Array) -> Value:
    """This is how JAX spells `dynamic_slice` with symbolic sizes."""
    require((strides == 1).all(), "it has strides")
    starts = [arrays.pick(start, 0, axis) for axis in range(x.rank)]
    return hlo.dynamic_slice(x, *starts, slice_sizes=ints(sizes))


@rule(hlo.real_dynamic_slice)
def static_slice(x: Value, starts: Array, limits: Array, strides: Array) -> Value:
    return hlo.slice(x, start_indices=ints(starts), limit_indices=ints(limits), strides=ints(strides))


@rule(hlo.dynamic_gather)
def static_gather(x: Value, indices: Value, sizes: Array, **attributes: Any) -> Value:
    return hlo.gather(x, indices, slice_sizes=ints(sizes), **attributes)


@rule(hlo.dynamic_conv)
def static_convolution(lhs: Value, rhs: Value, padding: Array, *, op: Operation, **attributes: Any) -> Value:
    # As in MLIR, dynamic_conv's lists may be longer than it has spatial dimensions.
    for name in ("window_strides", "lhs_dilation", "rhs_dilation", "window_reversal"):
        attributes[name] = attributes[name] and attributes[name][: len(padding)]
    stored: dict[str, Any] = hlo.convolution.encode(attributes | {"padding": padding})
    static = hlo.convolution.op_class.create(
        operands=[lhs.ssa, rhs.ssa], result_types=op.result_types, properties=stored
    )
    (type,) = hlo.convolution.refine(static) or result_types(op)
    static.drop_all_references()
    return hlo.convolution(lhs, rhs, result=type, **stored)


STATIC_FORMS = (
    *(known_dimension_size, static_broadcast, static_gather, static_iota),
    *(static_pad, static_reshape, static_slice),
)
"""These need nothing but constants, so they also serve outside a lowering."""


def _calling(name: str, types: Sequence[Type]) -> Region:
    return region([type.with_shape([]) for type in types], lambda *xs: call(name, xs), hlo.VOCABULARY)


def _shape_assertion(op: Operation, holds: Value, *inputs: Value) -> Sequence[Value]:
    if isinstance(truth := holds.known().item(), Dim):
        arrays.assume_between(1, truth, None, "a shape assertion fails")
    elif not truth:
        texts = {f"{{{index}}}": str(input.known()) for index, input in enumerate(inputs)}
        message = str(_attribute(op, "error_message"))
        raise ExecutionError(re.sub(r"\{\d+\}", lambda found: texts.get(found[0], found[0]), message))
    return []


def _attribute(op: Operation, name: str) -> Any:
    """A custom call's attribute, wherever its producer keeps it."""
    values = {key: to_python(value) for key, value in (op.attributes | op.properties).items()}
    for config in (values.get("mhlo.backend_config"), values.get("backend_config"), values):
        if isinstance(config, dict) and name in config:
            return config[name]
    check(False, f"attribute {name} is missing")
    return None


def _dynamic_top_k(op: Operation, x: Value, k: Value) -> Sequence[Value]:
    return hlo.chlo.top_k.many(x, k=int(k.known()))


def _dynamic_reduce_window(op: Operation, *operands: Value) -> Sequence[Value]:
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations", "padding")
    window = {name: operand.known().tolist() for name, operand in zip(names, operands[-5:])}
    inits = [init.type for init in operands[len(op.results) : -5]]
    body = _calling(_attribute(op, "called_computations")[0], inits * 2)
    return hlo.reduce_window.many(*operands[:-5], regions=[body], **window)


def _dynamic_rng_bit_generator(op: Operation, state: Value, shape: Value) -> Sequence[Value]:
    types = [state.type, _shaped(op, shape.known(), 1)]
    return hlo.rng_bit_generator.many(state, rng_algorithm=_attribute(op, "rng_algorithm"), result=types)


def _approx_top_k(op: Operation, *operands: Value, k: int | None = None) -> Sequence[Value]:
    """The exact answer is one of those allowed, and the one that XLA gives off a TPU."""
    inputs, axis = operands[: len(op.results)], _attribute(op, "reduction_dim")
    types = [input.type for input in inputs for _ in range(2)]
    comparator = _calling(_attribute(op, "called_computations")[0], types)
    if k is None:
        size = (result_types(op)[0].dims or ())[int(axis)]
        k = _attribute(op, "top_k") if size is None else size
    ordered = hlo.sort.many(*inputs, dimension=axis, is_stable=True, regions=[comparator])
    return [arrays.slice_axis(each, axis, 0, k) for each in ordered]


def _dynamic_approx_top_k(op: Operation, *operands: Value) -> Sequence[Value]:
    return _approx_top_k(op, *operands[:-1], k=int(operands[-1].known()))


TARGETS: dict[str, Callable[..., Sequence[Value]]] = {
    "ApproxTopK": _approx_top_k,
    ASSERTION: _shape_assertion,
    "stablehlo.dynamic_approx_top_k": _dynamic_approx_top_k,
    "stablehlo.dynamic_reduce_window": _dynamic_reduce_window,
    "stablehlo.dynamic_rng_bit_generator": _dynamic_rng_bit_generator,
    "stablehlo.dynamic_top_k": _dynamic_top_k,
}
"""The custom calls that stand for StableHLO which JAX could not write, mostly for want of a static size."""


@rule(hlo.custom_call)
def static_custom_call(*operands: Value, call_target_name: str, op: Operation, **_: Any) -> list[Value]:
    if call_target_name in TARGETS:
        return list(TARGETS[call_target_name](op, *operands))
    require("indices_of_shape_operands" in op.attributes, "its result shapes are not operands")
    indices = ints(_attribute(op, "indices_of_shape_operands"))
    fits = len(indices) == len(op.results) and all(0 <= index < len(operands) for index in indices)
    check(fits, "indices_of_shape_operands must name one operand for each result")
    types = [_shaped(op, operands[index].known(), result) for result, index in enumerate(indices)]
    static = rebuilt(op, [x for index, x in enumerate(operands) if index not in indices], types)
    del static.attributes["indices_of_shape_operands"]
    if (layouts := static.properties.get("operand_layouts")) is not None:
        kept = [layout for index, layout in enumerate(to_python(layouts)) if index not in indices]
        static.properties |= hlo.custom_call.encode({"operand_layouts": kept})
    return keep(static)
