"""How to draw `gather`, `scatter` and their kin."""

from collections.abc import Sequence

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, region
from ....dialects.core.types import tensor
from ...draw.draft import Draft, generates
from ...draw.shapes import replaced
from .regions import combiner
from .shaping import index_dtype


def _some(d: Draft, axes: Sequence[int], counts: Sequence[int]) -> list[int]:
    """In any order."""
    return [axes[each] for each in d.permutation(len(axes))[: d.pick(counts)]]


def _indices(d: Draft, batch: Sequence[int], length: int, paired: Sequence[int]) -> list[int]:
    """Draws a batch of index vectors, and says where its `paired` axes have gone."""
    axis = d.attribute("index_vector_dim", range(len(batch), -1, -1))
    is_implied = axis == len(batch) and length == 1 and d.flag()
    d.operand(batch if is_implied else (*batch[:axis], length, *batch[axis:]), index_dtype(d))
    return [each + (each >= axis) for each in paired]


@generates(hlo.gather, hlo.dynamic_gather, ranks=range(4), fits=True)
def gather(d: Draft) -> None:
    offsets = d.attribute("offset_dims", [range(1, d.rank), d.axes(d.rank)])
    batch = [size for axis, size in enumerate(d.shape) if axis not in offsets]
    paired = _some(d, range(len(batch)), (0, 0, 1, 2))
    # For each axis of the operand: its role, or the batch's axis that it is paired with, and its size.
    axes: list[tuple[str | int, int]] = [("offset", d.shape[axis]) for axis in offsets]
    for role in [*["collapsed"] * d.pick((1, 1, 2) + (0,) * bool(axes)), *paired]:
        axes.insert(d.between(0, len(axes)), (role, d.size(1) if isinstance(role, str) else batch[role]))
    roles = [role for role, _ in axes]
    d.operand([size + (d.between(0, 2) if role == "offset" else 0) for role, size in axes])
    free = [axis for axis, role in enumerate(roles) if isinstance(role, str)]
    indexed = _some(d, free, (1, 1, 2, 3))
    d.set(start_indices_batching_dims=_indices(d, batch, len(indexed), [r for r in roles if r in paired]))
    d.set(operand_batching_dims=[axis for axis in range(len(axes)) if axis not in free])
    d.set(collapsed_slice_dims=[axis for axis in free if roles[axis] == "collapsed"], start_index_map=indexed)
    sizes = [size if role == "offset" else min(size, 1) for role, size in axes]
    d.set(slice_sizes=sizes) if d.op is hlo.gather else d.constant(sizes)


@generates(hlo.scatter, ranks=range(1, 4), fits=True)
def scatter(d: Draft) -> Sequence[Value]:
    shape = d.lead().shape
    batching = sorted(_some(d, range(1, len(shape)), (0, 0, 1)))
    free = [axis for axis in range(len(shape)) if axis not in batching]
    inserted, indexed = sorted(_some(d, free, (1, 0, 2))), _some(d, free, (1, 1, 2, 3))
    batch = list(d.sizes(d.pick((1, 1, 0, 2))))
    paired = [d.between(0, len(batch)) for _ in batching]
    for axis, place in zip(batching, paired):
        batch.insert(place, shape[axis])
    d.set(scatter_indices_batching_dims=_indices(d, batch, len(indexed), paired))
    window = [
        d.pick((shape[axis], min(shape[axis], 1), shape[axis] // 2)) for axis in free if axis not in inserted
    ]
    rank = len(batch) + len(window)
    within = d.attribute(
        "update_window_dims", [range(len(batch), rank), sorted(d.permutation(rank)[len(batch) :])]
    )
    d.operand([(window if axis in within else batch).pop(0) for axis in range(rank)])
    d.set(inserted_window_dims=inserted, input_batching_dims=batching, scatter_dims_to_operand_dims=indexed)
    # Which of several replacements of one element wins is up to the implementation.
    replaces = not d.moderate and d.pick((False, False, True))
    return d.build(
        regions=[region([tensor((), d.dtype)] * 2, lambda _, new: new) if replaces else combiner(d)[0]]
    )


@generates(hlo.torch_index_select, ranks=range(1, 4), fits=True)
def torch_index_select(d: Draft) -> None:
    axis = d.attribute("dim", range(d.rank))
    batch, size = d.attribute("batch_dims", range(axis + 1)), d.size(1)
    d.operand(replaced(d.shape, axis, size))
    d.operand((*d.shape[:batch], d.shape[axis]), np.int32, within=(0, size))
