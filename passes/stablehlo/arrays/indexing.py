"""Reading and writing at places that are computed."""

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from .axes import axis_of
from .making import full


def take(x: Value, indices: Value, axis: int = 0) -> Value:
    """`np.take` for indices from 0. As everywhere in StableHLO, those out of range are clamped."""
    axis = axis_of(axis, x.rank)
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if 0 in shape:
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
