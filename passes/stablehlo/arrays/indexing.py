"""Reading and writing at places that are computed."""

from collections.abc import Callable

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty
from .axes import axis_of
from .making import full
from .reducing import combiner
from .shaping import expand_dims, squeeze


def take(x: Value, indices: Value, axis: int = 0) -> Value:
    """`np.take` for indices from 0. As everywhere in StableHLO, those out of range are clamped."""
    axis = axis_of(axis, x.rank)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if is_empty(shape):
        return full(shape, 0, x.dtype)
    return hlo.gather(
        x,
        indices,
        offset_dims=[d for d in range(len(shape)) if not axis <= d < axis + indices.rank],
        collapsed_slice_dims=[axis],
        start_index_map=[axis],
        index_vector_dim=indices.rank,
        slice_sizes=[1 if d == axis else size for d, size in enumerate(x.shape)],
    )


def scatter(
    x: Value, indices: Value, updates: Value, combine: Callable[[Value, Value], Value], are_points: bool
) -> Value:
    """Combine `updates` into `x[indices]`, skipping what is out of range. Points lie along the last axis."""
    depth, count = (indices.shape[-1], indices.rank - 1) if are_points else (1, indices.rank)
    return hlo.scatter(
        x,
        indices,
        updates,
        update_window_dims=list(range(count, updates.rank)),
        inserted_window_dims=list(range(depth)),
        scatter_dims_to_operand_dims=list(range(depth)),
        index_vector_dim=count,
        regions=[combiner(combine, x)],
    )


def _corner(x: Value, axis: int, index: Value) -> list[Value]:
    zero = full((), 0, index.dtype)
    return [index if each == axis else zero for each in range(x.rank)]


def row(x: Value, axis: int, index: Value) -> Value:
    """`pick` for a scalar index that is computed."""
    sizes = [1 if each == axis else size for each, size in enumerate(x.shape)]
    return squeeze(hlo.dynamic_slice(x, *_corner(x, axis, index), slice_sizes=sizes), axis)


def with_row(x: Value, axis: int, index: Value, new: Value) -> Value:
    return hlo.dynamic_update_slice(x, expand_dims(new, axis), *_corner(x, axis, index))
