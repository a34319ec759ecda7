"""How to draw the standard ops that pick or place elements by index."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.types import Array, Ints
from ...draw.draft import Draft, generates
from ...draw.shapes import replaced
from .standard import WIDE, any_axis, index_dtype


@generates(onnx.Gather, fits=True)
def gather(d: Draft) -> None:
    count = d.pick([count for count in (1, 1, 0, 2) if count <= d.rank])
    axis, size = any_axis(d, d.rank - count + 1), d.size(1)
    d.operand((*d.shape[:axis], size, *d.shape[axis + count :]))
    d.operand(d.shape[axis : axis + count], index_dtype(d), within=(-size, size))


def _no_smaller(d: Draft, shape: Ints) -> Ints:
    return tuple(size + d.pick((0, 0, 1)) for size in shape)


@generates(onnx.GatherElements, ranks=range(1, 4), fits=True)
def gather_elements(d: Draft) -> None:
    axis, size = any_axis(d, d.rank), d.size(1)
    d.operand(replaced(_no_smaller(d, d.shape), axis, size))
    d.operand(d.shape, index_dtype(d), within=(-size, size))


@generates(onnx.GatherND, ranks=range(4), fits=True)
def gather_nd(d: Draft) -> None:
    outer, indexed = d.between(0, d.rank), d.sizes(d.between(1, 2), 1)
    batch = d.attribute("batch_dims", (None, *range(1, outer + 1)))
    d.operand((*d.shape[:batch], *indexed, *d.shape[outer:]))
    dtype = np.int64 if d.moderate else d.pick((np.int64,) * 5 + (np.int32,))
    d.operand((*d.shape[:outer], len(indexed)), dtype, within=(-min(indexed), min(indexed)))


@generates(onnx.OneHot, dtypes=WIDE, ranks=range(2, 4), fits=True)
def one_hot(d: Draft) -> None:
    axis, dtype = any_axis(d, d.rank), d.pick(("int64", "int64", "float32", "int32"))
    depth = d.pick([d.shape[axis]] if d.shape[axis] else [])
    d.operand(d.shape[:axis] + d.shape[axis + 1 :], dtype, within=(-depth - 1, depth + 1))
    d.constant(d.pick((depth, [depth])), d.pick((dtype, "int64", "float32")))
    d.operand([2])


def _targets(d: Draft, size: int) -> list[int]:
    """Two writes to one place have no defined order, unless they are combined."""
    reductions = (None, None, "add", "mul", "max", "min", *["mean"] * (d.kind != "b"))
    is_combined = d.attribute("reduction", reductions) != "none"
    places = [d.between(0, size - 1) for _ in range(size + 1)] if is_combined else d.permutation(size)
    return list(places[: d.between(1, len(places))])


def _signed(d: Draft, places: Array, size: int | Ints) -> Array:
    return np.where(np.reshape([d.flag() for _ in places.flat], places.shape), places - size, places)


@generates(onnx.ScatterElements, kinds="biuf", ranks=range(1, 4), fits=True)
def scatter_elements(d: Draft) -> None:
    shape = d.lead().shape
    axis = any_axis(d, len(shape))
    places = np.reshape(_targets(d, shape[axis]), [-1] + [1] * (len(shape) - axis - 1))
    written = replaced([size - d.pick((0, 0, size > 1)) for size in shape], axis, len(places))
    shifts = np.indices(replaced(written, axis, 1)).sum(axis=0)  # so that each line has other places
    places = (places + shifts) % shape[axis] - shape[axis] * d.flag()
    d.operand(d.constant(places, index_dtype(d)).shape)


@generates(onnx.ScatterND, kinds="biuf", ranks=range(1, 4), fits=True)
def scatter_nd(d: Draft) -> None:
    shape = d.lead().shape
    indexed = shape[: d.between(1, min(len(shape), 2))]
    points = np.transpose(np.unravel_index(_targets(d, int(np.prod(indexed))), indexed))
    points = _signed(d, points, indexed)
    outer = d.constant(d.pick((points, points, points[None], points[0]))).shape[:-1]
    d.operand((*outer, *shape[len(indexed) :]))


@generates(onnx.TensorScatter, dtypes=WIDE, ranks=range(3, 5), fits=True)
def tensor_scatter(d: Draft) -> None:
    shape = d.lead().shape
    axis = d.attribute("axis", (-2, 1, -1, 2))
    count = d.operand(replaced(shape, axis, d.between(1, shape[axis]))).shape[axis]
    wraps = d.attribute("mode", (None, "circular")) == "circular"
    d.optional(shape[:1], np.int64, within=(0, 9 if wraps else shape[axis] - count + 1))


@generates(onnx.ReverseSequence, kinds="biuf", ranks=range(2, 4), fits=True)
def reverse_sequence(d: Draft) -> None:
    shape, time = d.lead().shape, int(bool(d.attribute("time_axis", (None, 1))))
    d.attribute("batch_axis", [0 if time else None])
    d.operand([shape[1 - time]], np.int64, within=(int(d.moderate), shape[time] + 1))
