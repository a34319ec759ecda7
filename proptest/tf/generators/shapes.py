"""How to draw the ops that read a shape, or rearrange elements in a way that is known before they run."""

import math
from typing import Any

import numpy as np

from ....dialects import tf
from ...draw.draft import Draft, generates
from ...draw.shapes import before_transpose, parts, replaced, same_size
from .operands import ANY, INDICES, REAL, Results, axis_attribute, built, data, integers, signed, typed

_WITH_AXES = range(1, 5)


@generates(tf.Shape, tf.ShapeN, tf.Size, dtypes=INDICES)
@generates(tf.Rank, dtypes=[np.int32])
def measure(d: Draft) -> Results:
    shapes, dtype = [d.shape, d.sizes(d.between(0, 2))][: 1 + (d.op is tf.ShapeN)], d.any_dtype(ANY)
    for shape in shapes:
        data(d, shape, dtype)
    return d.build(result=[typed([len(shape)] * ("Shape" in d.op.name), d.dtype) for shape in shapes])


@generates(tf.IdentityN, kinds=ANY, fits=True)
def identities(d: Draft) -> None:
    data(d, d.shape)
    data(d, d.sizes(1), d.any_dtype(ANY))


@generates(tf.EnsureShape, kinds=ANY, fits=True)
def ensure_shape(d: Draft) -> None:
    d.set(shape=tf.ShapeAttr(d.pick([tuple(d.pick((size, None)) for size in d.shape), d.shape, None])))
    data(d, d.shape)


@generates(tf.BroadcastArgs, dtypes=INDICES)
def broadcast_arguments(d: Draft) -> Results:
    return built(d, [max(d.constant(d.broadcastable(d.shape), d.dtype).type.size for _ in range(2))])


@generates(tf.InvertPermutation, dtypes=INDICES)
def invert_permutation(d: Draft) -> Results:
    return built(d, d.constant(d.permutation(d.size() * 2), d.dtype).shape)


@generates(tf.Range, kinds="if")
def arange(d: Draft) -> Results:
    if d.kind == "f":
        start, step = d.pick((0, 1, -0.7, 0.1, 100)), d.pick((1, 0.1, -0.3, 0.25, 1 / 3, -2))
    else:
        far = int(np.iinfo(d.dtype).max)
        start, step = d.pick([(0, 1), (3, 4), (5, -3), (-2, -1), (far - 99, 2), (-far, far // 8)])
    span = d.pick((3, 1, 0, 7, 12)) * step + d.pick((0, step / 2 if d.kind == "f" else int(step / 2)))
    for bound in (start, start + span, step):
        d.constant(bound, d.dtype)
    return built(d, [None])


@generates(tf.Reshape, kinds=ANY, fits=True)
def reshape(d: Draft) -> Results:
    data(d, same_size(d, d.shape))
    is_open = d.rank and 0 not in d.shape and d.flag()
    integers(d, replaced(d.shape, d.between(0, d.rank - 1), -1) if is_open else d.shape)
    return built(d)


@generates(tf.BroadcastTo, kinds=ANY, fits=True)
def broadcast_to(d: Draft) -> Results:
    data(d, d.broadcastable(d.shape))
    integers(d, d.shape)
    return built(d)


@generates(tf.Fill, kinds=ANY, fits=True)
def fill(d: Draft) -> Results:
    integers(d, d.shape)
    data(d, ())
    return built(d)


@generates(tf.ExpandDims, kinds=ANY)
def expand_dims(d: Draft) -> Results:
    data(d, d.shape)
    integers(d, np.reshape(signed(d, axis := d.between(0, d.rank), d.rank + 1), d.pick([(), (1,)])))
    return built(d, (*d.shape[:axis], 1, *d.shape[axis:]))


@generates(tf.Squeeze, kinds=ANY)
def squeeze(d: Draft) -> Results:
    shape = data(d, [d.pick((1, size)) for size in d.shape]).shape
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = [axis for axis in ones if d.flag()]
    d.set(squeeze_dims=[signed(d, axis, d.rank) for axis in axes] or None)
    return built(d, [size for axis, size in enumerate(shape) if axis not in (axes or ones)])


@generates(tf.Transpose, kinds=ANY, fits=True)
def transpose(d: Draft) -> Results:
    data(d, before_transpose(d.shape, permutation := d.permutation(d.rank)))
    integers(d, permutation)
    return built(d)


@generates(tf.Tile, kinds=ANY)
def tile(d: Draft) -> Results:
    data(d, d.shape)
    integers(d, multiples := [d.pick((1, 2, 1, 3, *[0] * (not d.moderate))) for _ in d.shape])
    return built(d, np.multiply(d.shape, multiples).tolist())


@generates(tf.ReverseV2, kinds=ANY, fits=True)
def reverse(d: Draft) -> Results:
    data(d, d.shape)
    integers(d, [signed(d, axis, d.rank) for axis in d.axes(d.rank)])
    return built(d)


@generates(tf.Roll, kinds=ANY, ranks=_WITH_AXES, fits=True)
def roll(d: Draft) -> None:
    data(d, d.shape)
    shape = d.pick([(), (1,), (2,), (3,)])
    for low, high in ((-7, 7), (-d.rank, d.rank - 1)):
        integers(d, np.reshape([d.between(low, high) for _ in range(math.prod(shape))], shape))


@generates(tf.ConcatV2, kinds=ANY, ranks=_WITH_AXES, fits=True)
def concat(d: Draft) -> Results:
    axis = d.between(0, d.rank - 1)
    for size in [*parts(d, d.shape[axis]), 0]:
        data(d, replaced(d.shape, axis, size))
    integers(d, signed(d, axis, d.rank))
    return built(d)


@generates(tf.Pack, kinds=ANY, ranks=range(4))
def pack(d: Draft) -> Results:
    axis = axis_attribute(d, range(-d.rank - 1, d.rank + 1), d.rank + 1)
    for _ in range(count := d.between(1, 3)):
        data(d, d.shape)
    return built(d, (*d.shape[:axis], count, *d.shape[axis:]))


@generates(tf.Unpack, kinds=ANY, ranks=range(4), fits=True)
def unpack(d: Draft) -> Results:
    axis = axis_attribute(d, range(-d.rank - 1, d.rank + 1), d.rank + 1)
    data(d, (*d.shape[:axis], count := d.between(1, 3), *d.shape[axis:]))
    return d.build(result=[typed(d.shape, d.dtype)] * count)


@generates(tf.Split, kinds=ANY, ranks=_WITH_AXES, fits=True)
def split(d: Draft) -> Results:
    axis, count = d.between(-d.rank, d.rank - 1), d.pick((2, 3, 1))
    d.constant(axis, np.int32)
    data(d, replaced(d.shape, axis, d.shape[axis] * count))
    return d.build(result=[typed(d.shape, d.dtype)] * count)


@generates(tf.SplitV, kinds=ANY, ranks=_WITH_AXES, fits=True)
def split_by_sizes(d: Draft) -> Results:
    axis = d.between(-d.rank, d.rank - 1)
    sizes = (d.shape[axis], *d.sizes(d.pick((1, 2, 0))))
    data(d, replaced(d.shape, axis, sum(sizes)))
    integers(d, replaced(sizes, d.between(0, len(sizes) - 1), -1) if sizes[1:] and d.flag() else sizes)
    d.constant(axis, np.int32)
    return d.build(result=[typed(replaced(d.shape, axis, size), d.dtype) for size in sizes])


def _margins(d: Draft, rank: int) -> list[tuple[int, int]]:
    return [(d.between(0, 2), d.between(0, 2)) for _ in range(rank)]


@generates(tf.Slice, kinds=ANY, fits=True)
def slice_(d: Draft) -> Results:
    margins = _margins(d, d.rank)
    data(d, [size + sum(pair) for size, pair in zip(d.shape, margins)])
    dtype = integers(d, [low for low, _ in margins])
    d.constant([size if high or d.flag() else -1 for size, (_, high) in zip(d.shape, margins)], dtype)
    return built(d)


def _strided_index(d: Draft, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The masks and the three operands that index a tensor of this shape. Returns the shape of the part."""

    def bound() -> int | None:
        return d.pick((None, 1, 0, -1, 2, -2, 3, 9, -9))

    index: list[Any] = [
        d.between(-size, size - 1)
        if size and d.pick((False, False, True))
        else slice(bound(), bound(), d.pick((1, 1, -1, 2, -2, 3)))
        for size in shape
    ]
    if d.flag():
        start = d.between(0, len(shape))
        index[start : d.between(start, len(shape))] = [...]
    else:
        del index[len(shape) - d.between(0, min(len(shape), 1)) :]
    for _ in range(d.pick((0, 0, 1, 2))):
        index.insert(d.between(0, len(index)), None)
    slices = [
        item if isinstance(item, slice) else slice(item if isinstance(item, int) else 1, 1, 1)
        for item in index
    ]
    masks = {
        "begin": [part.start is None for part in slices],
        "end": [part.stop is None for part in slices],
        "ellipsis": [item is ... for item in index],
        "new_axis": [item is None for item in index],
        "shrink_axis": [isinstance(item, int) for item in index],
    }
    d.set(
        **{
            f"{name}_mask": sum(bit << i for i, bit in enumerate(bits)) or None
            for name, bits in masks.items()
        }
    )
    dtype = integers(d, [1 if part.start is None else part.start for part in slices])
    d.constant([1 if part.stop is None else part.stop for part in slices], dtype)
    d.constant([part.step for part in slices], dtype)
    return np.empty(shape)[tuple(index)].shape


@generates(tf.StridedSlice, kinds=ANY, ranks=range(4))
def strided_slice(d: Draft) -> Results:
    return built(d, _strided_index(d, data(d, [size and size + 2 for size in d.shape]).shape))


@generates(tf.MirrorPad, tf.Pad, tf.PadV2, kinds=ANY)
def pad(d: Draft) -> Results:
    data(d, d.shape)
    margins = np.array(_margins(d, d.rank), int).reshape(-1, 2)
    if d.op is tf.MirrorPad:
        skip = d.attribute("mode", ("REFLECT", "SYMMETRIC")) == "REFLECT"
        margins = np.minimum(margins, np.maximum(np.array(d.shape, int) - skip, 0)[:, None])
    integers(d, margins)
    if d.op is tf.PadV2:
        data(d, ())
    return built(d, (margins.sum(1) + np.array(d.shape, int)).tolist())


@generates(tf.DepthToSpace, tf.SpaceToDepth, kinds=ANY, ranks=[4])
def move_depth(d: Draft) -> Results:
    block, (count, height, width, depth) = d.attribute("block_size", (2, 3)), d.shape
    shapes = [(count, height, width, depth * block**2), (count, height * block, width * block, depth)]
    if d.attribute("data_format", (None, "NCHW")) == "NCHW":
        shapes = [(n, c, h, w) for n, h, w, c in shapes]
    before, after = shapes if d.op is tf.DepthToSpace else shapes[::-1]
    data(d, before)
    return built(d, after)


@generates(tf.BatchToSpaceND, tf.SpaceToBatchND, kinds=REAL, ranks=range(2, 5))
def move_batch(d: Draft) -> Results:
    block = [d.pick((2, 3, 1)) for _ in range(d.between(1, min(d.rank - 1, 2)))]
    batched, spatial, margins = replaced(d.shape, 0, d.shape[0] * math.prod(block)), list(d.shape), []
    for axis, size in enumerate(block, 1):
        low = d.between(0, min(whole := d.shape[axis] * size, 2))
        margins.append((low, d.between(0, min(whole - low, 2))))
        spatial[axis] = whole - sum(margins[-1])
    before, after = (batched, spatial) if d.op is tf.BatchToSpaceND else (spatial, batched)
    d.operand(before)
    integers(d, block)
    integers(d, margins)
    return built(d, after)


@generates(tf.MatrixBandPart, ranks=range(2, 5), fits=True)
def band_part(d: Draft) -> Results:
    d.operand(d.shape)
    dtype = d.pick(INDICES)
    for size in d.shape[-2:]:
        d.operand((), dtype, (-2, size + 1))
    return built(d)
