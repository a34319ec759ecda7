"""How to draw the ops on ragged and sparse tensors, sorted segments and counts."""

import math

import numpy as np

from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.types import Array, DType, Ints
from ...draw.draft import Draft, generates
from ...draw.shapes import replaced, same_size
from .operands import (
    ANY,
    FLOATS,
    INDICES,
    NUMBERS,
    REAL,
    Results,
    among,
    built,
    data,
    generator,
    integers,
    row_splits,
    signed,
    switch,
    typed,
)


def _nested(d: Draft) -> list[Array]:
    """The row splits of each ragged axis."""
    levels = [row_splits(d, d.size())]
    return [*levels, row_splits(d, levels[0][-1])] if d.flag() else levels


def _ragged(d: Draft, dtype: DType) -> tuple[list[Array], Value]:
    """The next operands: splits of this type, and then values whose rows have the draft's shape."""
    for splits in (levels := _nested(d)):
        d.constant(splits, dtype)
    return levels, data(d, (levels[-1][-1], *d.shape), d.any_dtype(ANY))


@generates(tf.RaggedTensorToSparse, dtypes=[np.int64], ranks=range(3))
def ragged_to_sparse(d: Draft) -> Results:
    levels, values = _ragged(d, d.pick(INDICES))
    rank, size = len(levels) + values.rank, values.type.size
    return d.build(
        result=[typed((size, rank), np.int64), typed([size], values.dtype), typed([rank], np.int64)]
    )


@generates(tf.RaggedGather, dtypes=INDICES, ranks=range(2))
def ragged_gather(d: Draft) -> Results:
    levels, values = _ragged(d, d.dtype)
    rows = len(levels[0]) - 1
    indices = d.operand(
        d.sizes(d.pick((1, 2, 3, 0)[: 2 + len(levels)])) if rows else [0], d.pick(INDICES), (0, rows)
    )
    ragged_rank = len(levels) + indices.rank - 1
    return d.build(result=[*[typed([None], d.dtype)] * ragged_rank, typed((None, *d.shape), values.dtype)])


@generates(tf.RaggedTensorToTensor, kinds=ANY, ranks=range(3))
def ragged_to_tensor(d: Draft) -> Results:
    levels, dtype = _nested(d), d.pick(INDICES)
    outer = [d.pick((-1, -1, 2, 1, 6, 0)) for _ in range(len(levels) + 1)]
    integers(d, [*outer, *(d.pick((size, -1)) for size in d.shape)] if d.pick((False, True, True)) else -1)
    data(d, (levels[-1][-1], *d.shape))
    data(d, d.pick([(), d.shape, [d.pick((size, 1)) for size in d.shape]]))
    kinds: list[str] = []
    for splits in levels:
        if d.flag():
            kinds.append("ROW_SPLITS")
            d.constant(splits, dtype)
            continue
        if not kinds:
            kinds.append("FIRST_DIM_SIZE")
            d.constant(len(splits) - 1, dtype)
        kinds.append("VALUE_ROWIDS")
        d.constant(np.repeat(np.arange(len(splits) - 1), np.diff(splits)), dtype)
    d.set(row_partition_types=kinds)
    return built(d, [None] * (len(outer) + d.rank))


@generates(tf.RaggedRange, dtypes=INDICES)
def ragged_range(d: Draft) -> Results:
    dtype, rows = d.pick(FLOATS + INDICES), d.size()
    options = [(0, 1, 5, -3), (4, 0, 9, -7), (1, 2, 3, -1, -4)]
    if dtype.kind == "f":
        options = [(0, 1, -0.7, 0.1), (0.3, 0.9, 2, -1, 1.1), (0.1, 0.3, 1, -0.2, 1 / 3)]
    elif not d.moderate and d.flag():
        far = int(np.iinfo(dtype.name).max)
        options = [(0, -far, far, 1), (far, -far, far - 1), (far // 2, -far // 3, far)]
    for numbers in options:
        among(d, d.pick([(rows,), (rows,), ()]), np.array(numbers, dtype))
    return d.build(result=[typed([None], d.dtype), typed([None], dtype)])


@generates(tf.Bincount, tf.DenseBincount, tf.RaggedBincount, dtypes=FLOATS + INDICES, ranks=range(3))
def bincount(d: Draft) -> Results:
    dtype, size, shape, rows = np.int32 if d.op is tf.Bincount else d.pick(INDICES), d.size(), d.shape, ()
    if d.op is tf.RaggedBincount:
        d.constant(splits := row_splits(d, d.size(1)))
        shape, rows = (splits[-1],), (len(splits) - 1,)
    elif d.op is tf.DenseBincount:
        shape = shape or (5,)
        rows = shape[:-1]
    is_binary = d.op is not tf.Bincount and switch(d, "binary_output")
    d.operand(shape, dtype, (0, size + 2))
    d.constant(size, dtype)
    d.operand((0,) if is_binary or d.flag() else shape)
    return built(d, (*rows, size))


def _sorted_segments(d: Draft, count: int) -> int:
    """The next operand. Returns the number of segments."""
    integers(d, segments := np.cumsum([d.pick((0, 1, 0, 2)) for _ in range(count)], dtype=int))
    return int(segments.max(initial=-1)) + 1


@generates(tf.SegmentSum, kinds=NUMBERS, ranks=range(3))
def segment_sum(d: Draft) -> Results:
    d.operand((count := d.size() * 2, *d.shape))
    return built(d, (_sorted_segments(d, count), *d.shape))


@generates(tf.SparseSegmentSum, kinds=REAL, ranks=range(3))
@generates(tf.SparseSegmentMean, tf.SparseSegmentSqrtN, kinds="f", ranks=range(3))
def sparse_segment(d: Draft) -> Results:
    d.operand((rows := d.size(1), *d.shape))
    d.operand([count := d.size() * 3], d.pick(INDICES), (0, rows))
    return built(d, (_sorted_segments(d, count), *d.shape))


def _points(d: Draft, shape: Ints, is_sorted: bool) -> Array:
    """Distinct indices into a tensor of this shape, one in each row."""
    grid = np.array(list(np.ndindex(shape)), int).reshape(math.prod(shape), len(shape))
    picked = generator(d).permutation(len(grid))[: d.pick((3, 1, 6, 0))]
    return grid[np.sort(picked) if is_sorted else picked]


@generates(tf.DynamicPartition, kinds=ANY, ranks=range(3))
def partition(d: Draft) -> Results:
    lead, count = d.sizes(d.pick((1, 2, 0))), d.between(1, 3)
    data(d, (*lead, *d.shape))
    d.operand(lead, np.int32, (0, count))
    return d.build(result=[typed((None, *d.shape), d.dtype)] * count)


@generates(tf.DynamicStitch, tf.ParallelDynamicStitch, kinds=ANY, ranks=range(3))
def stitch(d: Draft) -> Results:
    """TensorFlow may leave a place with no row uninitialised, so each has one."""
    leads = [d.sizes(d.pick((1, 2, 0))) for _ in range(d.between(1, 3))]
    places = generator(d).permutation(sum(counts := list(map(math.prod, leads))))
    places //= d.pick((1, 2)) if d.op is tf.DynamicStitch else 1
    for lead, own in zip(leads, np.split(places, np.cumsum(counts))):
        d.constant(own.reshape(lead), np.int32)
    for lead in leads:
        data(d, (*lead, *d.shape))
    return built(d, (None, *d.shape))


@generates(tf.SparseToDense, kinds=ANY, ranks=range(1, 4), fits=True)
def sparse_to_dense(d: Draft) -> Results:
    count = len(points := _points(d, d.shape, switch(d, "validate_indices")))
    forms = [points.shape, *[(count,)] * (d.rank == 1), *[()] * (points.shape == (1, 1))]
    d.constant(d.shape, integers(d, points.reshape(d.pick(forms))))
    data(d, d.pick([(count,), ()]))
    data(d, ())
    return built(d)


@generates(tf.SparseReshape, dtypes=[np.int64], ranks=range(1, 4))
def sparse_reshape(d: Draft) -> Results:
    count = d.constant(_points(d, d.shape, is_sorted=False)).shape[0]
    d.constant(d.shape)
    new = same_size(d, d.shape) or (1,)
    d.constant(replaced(new, d.between(0, len(new) - 1), -1) if 0 not in new and d.flag() else new)
    return d.build(result=[typed((count, len(new)), np.int64), typed([len(new)], np.int64)])


@generates(tf.SparseFillEmptyRows, dtypes=[np.int64], ranks=range(1, 4))
def fill_empty_rows(d: Draft) -> Results:
    count, dtype = d.constant(_points(d, d.shape, d.flag())).shape[0], d.any_dtype(ANY)
    data(d, [count], dtype)
    d.constant(d.shape)
    data(d, (), dtype)
    shapes = (None, d.rank), [None], d.shape[:1], [count]
    return d.build(result=list(map(typed, shapes, (np.int64, dtype, bool, np.int64))))


def _sparse(d: Draft, shape: Ints, is_sorted: bool = False) -> None:
    """The next three operands, with values of the draft's type."""
    data(d, d.constant(_points(d, shape, is_sorted)).shape[:1])
    d.constant(shape)


@generates(tf.SparseReorder, tf.SparseSlice, tf.SparseConcat, dtypes=[np.int64], ranks=range(1, 4))
def sparse_rearranged(d: Draft) -> Results:
    shapes, dtype = [d.shape], d.pick([np.dtype(each) for each in ("f4", "i8", "O")])
    if d.op is tf.SparseConcat:
        axis = d.attribute("concat_dim", range(-d.rank, d.rank))
        shapes += [replaced(d.shape, axis % d.rank, d.size()) for _ in range(d.between(1, 2))]
    counts = [d.constant(_points(d, shape, d.op is not tf.SparseReorder)).shape[0] for shape in shapes]
    for count in counts:
        data(d, [count], dtype)
    for shape in shapes:
        d.constant(shape)
    for options in ((0, 1, 3), (9, 1, 2, 0)) if d.op is tf.SparseSlice else ():
        d.constant([d.pick(options) for _ in d.shape])
    types = [typed((None, d.rank), np.int64), typed([None], dtype), typed([d.rank], np.int64)]
    return d.build(result=types[: 2 + (d.op is not tf.SparseReorder)])


@generates(tf.SparseReduceSum, kinds=NUMBERS, ranks=range(1, 4))
def sparse_sum(d: Draft) -> Results:
    _sparse(d, d.shape)
    d.constant([signed(d, axis, d.rank) for axis in d.axes(d.rank, 1)], np.int32)
    switch(d, "keep_dims")
    return d.build(result=typed(None, d.dtype))


@generates(tf.SparseTensorDenseMatMul, kinds="fc", ranks=[2], fits=True)
def sparse_product(d: Draft) -> Results:
    (rows, columns), inner = d.shape, d.size(1)
    _sparse(d, (inner, rows) if switch(d, "adjoint_a") else (rows, inner))
    d.operand((columns, inner) if switch(d, "adjoint_b") else (inner, columns))
    return built(d)


@generates(tf.DecodeRaw, dtypes=[np.uint8, np.int16, *INDICES], ranks=range(1, 3))
def decode_raw(d: Draft) -> Results:
    rng, length = generator(d), d.shape[-1] * d.dtype.itemsize
    d.constant(
        np.array([rng.bytes(length) for _ in range(math.prod(d.shape[:-1]))], object).reshape(d.shape[:-1]),
        object,
    )
    switch(d, "little_endian")
    return built(d, (*d.shape[:-1], None))
