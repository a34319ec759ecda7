"""Ops that take shapes as operands. Where those are constants, the result type follows from them."""

from ..core.errors import InvalidIR, check
from ..core.types import Type
from .codecs import Axis, I64s
from .constraints import (
    AxisTensor,
    Extents,
    ScalarIndex,
    StaticExtents,
    Tensor,
    Vector,
    agree,
    bounded,
    bounds,
    check_axes,
    common_element,
    compatible_shapes,
    dims,
    meet,
)
from .definition import I32_SCALAR, op
from .shaping import check_broadcast, check_reshape, padded, sliced
from .syntax import Syntax


def _shaped(label: str, result: Type, shape: Vector) -> Type:
    check(agree(shape.length, result.rank), f"{label}: the shape operand must have {result.rank} entries")
    if shape.values is None:
        return result
    if min(shape.values, default=0) < 0 or not compatible_shapes(result, result.with_shape(shape.values)):
        raise InvalidIR(f"{label}: the shape {list(shape.values)} does not fit {result}")
    return meet(result, result.with_shape(shape.values))


def _check_vectors(label: str, operand: Type, *vectors: Vector) -> None:
    check(len({vector.type for vector in vectors}) == 1, f"{label}: the index operands must have one type")
    check(agree(vectors[0].length, operand.rank), f"{label}: the index operands need {operand.rank} entries")


@op(Syntax(dim="iota_dimension"))
def dynamic_iota(output_shape: StaticExtents, *, iota_dimension: Axis, result: Tensor) -> Type:
    check_axes("dynamic_iota_c1", "iota_dimension", [iota_dimension], result.rank)
    return _shaped("dynamic_iota_c2", result, output_shape)


@op(Syntax())
def dynamic_reshape(operand: AxisTensor, output_shape: StaticExtents, *, result: AxisTensor) -> Type:
    result = _shaped("dynamic_reshape_c4", result, output_shape)
    check_reshape("dynamic_reshape", operand, result)
    return result


@op(Syntax(dims="broadcast_dimensions"))
def dynamic_broadcast_in_dim(
    operand: AxisTensor,
    output_dimensions: StaticExtents,
    *,
    broadcast_dimensions: I64s,
    known_expanding_dimensions: I64s | None = None,
    known_nonexpanding_dimensions: I64s | None = None,
    result: AxisTensor,
) -> Type:
    result = _shaped("dynamic_broadcast_in_dim_c7", result, output_dimensions)
    check_broadcast("dynamic_broadcast_in_dim", operand, result, broadcast_dimensions)
    hints = (known_expanding_dimensions or ()) + (known_nonexpanding_dimensions or ())
    check_axes("dynamic_broadcast_in_dim_c8", "the known dimensions", hints, operand.rank)
    return result


@op(Syntax())
def dynamic_pad(
    operand: Tensor,
    padding_value: Tensor,
    edge_padding_low: StaticExtents,
    edge_padding_high: StaticExtents,
    interior_padding: StaticExtents,
) -> Type:
    check(padding_value.rank == 0, "dynamic_pad_i2: the padding value must have rank 0")
    common_element("dynamic_pad_c1", operand, padding_value)
    _check_vectors("dynamic_pad_c2", operand, edge_padding_low, edge_padding_high, interior_padding)
    low, high, interior = edge_padding_low.values, edge_padding_high.values, interior_padding.values
    check(min(interior or [0]) >= 0, "dynamic_pad_c3: interior padding cannot be negative")
    if low is None or high is None or interior is None:
        return operand.with_shape([None] * operand.rank)
    return padded(operand, low, high, interior)


@op(Syntax())
def real_dynamic_slice(
    operand: Tensor, start_indices: Extents, limit_indices: Extents, strides: Extents
) -> Type:
    _check_vectors("real_dynamic_slice", operand, start_indices, limit_indices, strides)
    if start_indices.values is None or limit_indices.values is None or strides.values is None:
        return operand.with_shape([None] * operand.rank)
    return sliced(operand, start_indices.values, limit_indices.values, strides.values)


@op(Syntax(dim="dimension"))
def set_dimension_size(operand: Tensor, size: ScalarIndex, *, dimension: Axis) -> Type:
    check(size == I32_SCALAR, "the size must be a tensor<i32>")
    check_axes("set_dimension_size", "dimension", [dimension], operand.rank)
    shape, limits = list(dims(operand)), list(bounds(operand) or [None] * operand.rank)
    if shape[dimension] is not None:
        shape[dimension], limits[dimension] = None, shape[dimension]
    return bounded(operand.with_shape(shape), limits)
