"""How to draw the ops that move elements to, or fetch them from, places that are computed."""

import math

import numpy as np

from ....dialects import tf
from ....dialects.core.types import DType, Ints
from ...draw import values
from ...draw.draft import Draft, generates
from .operands import (
    ANY,
    INDICES,
    NUMBERS,
    REAL,
    Results,
    axis_attribute,
    built,
    data,
    generator,
    integers,
    ops,
    signed,
    typed,
    without,
)


def _index_types(d: Draft) -> tuple[DType, ...]:
    return (*INDICES, np.dtype(np.int16)) if d.op in (tf.GatherV2, tf.UnsortedSegmentSum) else INDICES


@generates(tf.Gather, tf.GatherV2, kinds=ANY, fits=True)
def gather(d: Draft) -> Results:
    axis = d.between(0, d.rank) if d.op is tf.GatherV2 else 0
    batch, end, size = d.between(0, axis), d.between(axis, d.rank), d.size(1)
    rank = data(d, (*d.shape[:axis], size, *d.shape[end:])).rank
    indices = d.operand(d.shape[:batch] + d.shape[axis:end], d.pick(_index_types(d)), (0, size))
    if d.op is tf.GatherV2:
        d.set(batch_dims=(signed(d, batch, indices.rank) if batch < indices.rank else batch) or None)
        integers(d, signed(d, axis, rank))
    return built(d)


def _points(d: Draft, outer: Ints, sizes: Ints, are_distinct: bool = False) -> DType:
    """The next operand: indices into axes of these sizes. Some are outside, if the op is to skip those."""
    margin = int(d.attribute("bad_indices_policy", (None, "IGNORE", None, "ERROR", "DEFAULT")) == "IGNORE")
    grid = np.array(list(np.ndindex(*(size + 2 * margin for size in sizes))), int) - margin
    picked = generator(d).choice(len(grid), math.prod(outer), replace=not are_distinct)
    return integers(d, grid[picked].reshape(*outer, len(sizes)))


@generates(tf.GatherNd, kinds=ANY, fits=True)
def gather_nd(d: Draft) -> Results:
    sizes = d.sizes(d.pick((1, 2, 3, 0)[: 3 + (min(d.shape, default=0) > 0)]), 1)
    cut = d.between(0, d.rank - (not sizes))
    data(d, sizes + d.shape[cut:])
    _points(d, d.shape[:cut], sizes)
    return built(d)


@generates(tf.ScatterNd, ranks=range(1, 5), fits=True)
@generates(tf.TensorScatterUpdate, kinds=ANY, ranks=range(1, 5), fits=True)
@generates(tf.TensorScatterAdd, tf.TensorScatterSub, kinds=NUMBERS, ranks=range(1, 5), fits=True)
def scatter(d: Draft) -> Results:
    cut, outer = d.between(1, d.rank), d.sizes(d.pick((1, 1, 2)))
    room, is_update = math.prod(d.shape[:cut]), d.op is tf.TensorScatterUpdate
    if 0 in d.shape or (is_update and math.prod(outer) > room):
        outer = (room * (0 not in d.shape),)
    if d.op is not tf.ScatterNd:
        data(d, d.shape)
    dtype = _points(d, outer, tuple(max(size, 1) for size in d.shape[:cut]), is_update)
    data(d, outer + d.shape[cut:])
    if d.op is tf.ScatterNd:
        d.constant(d.shape, dtype)
    return built(d)


@generates(*ops("UnsortedSegmentProd UnsortedSegmentSum"), kinds=NUMBERS, ranks=range(1, 4), fits=True)
@generates(*ops("UnsortedSegmentMax UnsortedSegmentMin"), kinds=REAL, ranks=range(1, 4), fits=True)
def unsorted_segment(d: Draft) -> Results:
    outer = d.sizes(d.pick((1, 1, 2, 0)))
    d.operand(outer + d.shape[1:])
    d.operand(outer, d.pick(_index_types(d)), (-1, d.shape[0]))
    integers(d, d.shape[0])
    return built(d)


@generates(tf.ReverseSequence, kinds=ANY, ranks=range(2, 5), fits=True)
def reverse_sequence(d: Draft) -> None:
    batch, along, *_ = d.permutation(d.rank)
    d.set(seq_dim=along, batch_dim=batch or None)
    data(d, d.shape)
    d.operand([d.shape[batch]], d.pick(INDICES), (0, d.shape[along] + 1))


@generates(tf.OneHot, kinds=ANY, ranks=range(1, 5), fits=True)
def one_hot(d: Draft) -> Results:
    axis = axis_attribute(d, range(d.rank), d.rank)
    dtype = d.pick((*INDICES, np.int8, np.uint8))
    d.operand(d.shape[:axis] + d.shape[axis + 1 :], dtype, (-2, d.shape[axis] + 1))
    d.constant(d.shape[axis], np.int32)
    data(d, ())
    data(d, ())
    return built(d)


@generates(tf.LowerBound, tf.UpperBound, dtypes=INDICES, ranks=[2], fits=True)
def search_sorted(d: Draft) -> Results:
    dtype, shape = d.any_dtype(REAL), (d.shape[0], d.pick((3, 1, 8, 11, 0)))
    rows = values.sample(shape, dtype, "whole" if d.moderate else "mixed", generator(d))
    rows = np.where(rows == rows, rows, np.zeros((), dtype))
    d.constant(
        np.take_along_axis(rows, np.argsort(rows.astype(np.longdouble if dtype.kind in "iu" else float)), 1),
        dtype,
    )
    d.operand(d.shape, dtype)
    return built(d)


@generates(tf.Where, dtypes=[np.int64], ranks=range(1, 5))
def where(d: Draft) -> Results:
    return built(d, (None, d.lead(without(d.any_dtype(), "f2")).rank))


@generates(tf.Unique, tf.UniqueWithCounts, kinds="biufO")
def unique(d: Draft) -> Results:
    data(d, [size := d.size() * 3])
    dtype = d.pick(INDICES)
    types = [typed([None], d.dtype), typed([size], dtype), typed([None], dtype)]
    return d.build(result=types[: 2 if d.op is tf.Unique else 3])
