"""How to draw the standard ops that make constants, measure, or only move elements."""

import math

import numpy as np

from ....dialects import onnx
from ....dialects.core.types import Ints
from ...draw.draft import Draft, generates
from ...draw.shapes import before_transpose, parts, replaced, same_size
from .standard import WIDE, Results, any_axis, index_dtype, some_axes


@generates(onnx.ConstantOfShape, kinds="biuf", fits=True)
def constant_of_shape(d: Draft) -> None:
    d.constant(d.shape)
    value = np.full(1, d.between(0, 3)).astype(d.dtype)
    d.attribute("value", [value, value, None] if d.dtype == np.float32 else [value])


@generates(onnx.Range, dtypes=["int64", "float32", "int32", "float64", "int16", "float16"], ranks=[1])
def range_(d: Draft) -> None:
    unit = d.pick((1, 0.25, 0.1, 0.3)) if d.kind == "f" else 1
    far = 2**60 if d.dtype == np.int64 and not d.moderate and d.flag() else 0
    for options in ((0, 1, -2), (3, 0, -3, 7)):
        d.constant(far + d.pick(options) * unit, d.dtype)
    d.constant(d.pick((1, 2, -1, -2)) * unit, d.dtype)
    d.attribute("stash_type", (None, np.float64) if d.dtype == np.float16 else [None])


@generates(onnx.EyeLike, kinds="biuf", ranks=[2], fits=True)
def eye_like(d: Draft) -> None:
    x = d.lead(d.any_dtype("biuf"))
    d.attribute("dtype", [None if x.dtype == d.dtype else d.dtype, d.dtype])
    d.attribute("k", (None, 1, -1, 2, -5))


@generates(onnx.Shape, onnx.Size, dtypes=["int64"])
def measure(d: Draft) -> None:
    if d.is_wide and d.op is onnx.Shape and d.rank == 1 and d.shape[0] < 5 and d.pick((True, True, False)):
        d.operand(d.sizes(d.shape[0]), d.any_dtype())  # so that the result has the wanted shape
    else:
        d.lead(d.any_dtype())
    for name in ("start", "end") if d.op is onnx.Shape and d.flag() else ():
        d.attribute(name, (None, 1, -1, 2, 0, -9, 9))


@generates(onnx.Transpose, fits=True)
def transpose(d: Draft) -> None:
    swap_last = (*range(d.rank - 2), *range(d.rank)[:-3:-1])
    perm = d.attribute("perm", [d.permutation(d.rank) or None] * 3 + [swap_last or None] * 2 + [None])
    d.operand(before_transpose(d.shape, perm) if perm else d.shape[::-1])


def _regrouped(d: Draft) -> list[Ints]:
    """The draft's shape with its first or last two axes merged, or one of them split, as for heads."""
    shape = d.shape
    merged = [(math.prod(shape[:2]), *shape[2:]), (*shape[:-2], math.prod(shape[-2:]))]
    if not 0 < d.rank < 4:
        return merged + merged[1:] * 2
    first, last = (2 if size % 2 == 0 else 1 for size in (shape[0], shape[-1]))
    heads = (*shape[:-1], last, shape[-1] // last)
    return [*merged, (first, shape[0] // first, *shape[1:]), *[heads] * (4 if d.rank == 3 else 1)]


@generates(onnx.Reshape, fits=True)
def reshape(d: Draft) -> Results | None:
    target = d.shape
    if d.is_alone and not d.moderate and d.pick((False, False, True)):  # a 0 that must not copy a size
        x, target = d.operand((d.size(1), 0)), (0, d.between(0, 2))
    else:
        x = d.operand(d.pick([same_size(d, d.shape), *_regrouped(d)]))
    if 0 in target:
        d.set(allowzero=1)
    elif target and not d.is_wide and d.pick((False,) * 7 + (True,)):  # computed, as exporters write it
        return onnx.Reshape.many(x, onnx.Shape(d.captured()))
    elif target:
        if not d.attribute("allowzero", (None, None, None, 1)) and d.flag():  # a 0 copies the operand's size
            target = [0 if (size,) == x.shape[axis : axis + 1] else size for axis, size in enumerate(target)]
        target = replaced(target, d.between(0, d.rank - 1), -1) if d.flag() else target
    d.constant(target)
    return None


@generates(onnx.Flatten)
def flatten(d: Draft) -> None:
    rank = d.lead().rank
    d.attribute("axis", [*range(rank + 1), *range(-rank, 0), *[None] * (rank > 0)])


@generates(onnx.Squeeze, ranks=range(4), fits=True)
def squeeze(d: Draft) -> None:
    rank = d.rank + d.pick((1, 1, 2))
    axes, sizes = d.permutation(rank)[d.rank :], iter(d.shape)
    d.operand([1 if axis in axes else next(sizes) for axis in range(rank)])
    if 1 in d.shape or d.pick((True, True, False)):
        d.constant([axis - rank * d.flag() for axis in axes])
    elif d.flag():
        d.constant([])


@generates(onnx.Unsqueeze, ranks=range(4))
def unsqueeze(d: Draft) -> None:
    old = d.lead().rank
    rank = old + d.pick((1, 1, 2))
    d.constant([axis - rank * d.flag() for axis in d.permutation(rank)[old:]])


@generates(onnx.Expand, fits=True)
def expand(d: Draft) -> None:
    is_partial = d.pick((False, False, True))
    own = d.operand(d.broadcastable(d.shape)).shape
    pairs = zip(d.shape, (None,) * (d.rank - len(own)) + own)
    target = [1 if is_partial and size == given else size for size, given in pairs]
    d.constant(target[1:] if is_partial and len(own) == d.rank and target[:1] == [1] else target)


@generates(onnx.Tile, ranks=range(1, 4))
def tile(d: Draft) -> None:
    d.constant([d.pick((1, 2, 3, 2, 1 if d.moderate else 0)) for _ in d.lead().shape])


@generates(onnx.Concat, ranks=range(1, 5), fits=True)
def concat(d: Draft) -> None:
    axis = any_axis(d, d.rank)
    for size in parts(d, d.shape[axis], are_operands=True):
        d.piece(replaced(d.shape, axis, size))


@generates(onnx.Split, ranks=range(1, 5), fits=True)
def split(d: Draft) -> None:
    axis, more = any_axis(d, d.rank), d.between(1, 2)
    first = d.shape[axis]
    if first and (not d.has_operand(1) if d.is_wide else d.flag()):  # the last part may be shorter
        d.operand(replaced(d.shape, axis, first * (more + 1) - d.between(0, min(more, first - 1))))
        d.set(num_outputs=more + 1)
    else:
        sizes = [first, *d.sizes(more)]
        d.operand(replaced(d.shape, axis, sum(sizes)))
        d.constant(sizes)


@generates(onnx.Slice, ranks=range(1, 5))
def slice_(d: Draft) -> None:
    rank, dtype = d.lead().rank, index_dtype(d)
    is_leading = not d.has_operand(2) if d.is_wide else d.pick((False, False, False, True))
    axes = range(d.between(1, rank)) if is_leading else some_axes(d, rank)
    far = () if d.moderate else (np.iinfo(dtype).max, np.iinfo(dtype).min)
    if d.is_wide and d.pick((False, False, True)):  # from one end of the axes to the other, or nearly
        steps = [d.pick((1, -1, -1, 2, -2)) for _ in axes]
        d.constant([d.pick((0, 0, 1) if step > 0 else (-1, -1, -2)) for step in steps], dtype)
        d.constant([d.pick((9, *far[:1], -1) if step > 0 else (-9, *far[1:], 0)) for step in steps], dtype)
        d.skip() if is_leading else d.constant(axes, dtype)
        d.constant(steps, dtype)
        return
    d.constant([d.pick((0, 1, -1, 9, -2, -9, *far)) for _ in axes], dtype)
    d.constant([d.pick((9, 2, -1, -9, 0, *far)) for _ in axes], dtype)
    d.skip() if is_leading else d.constant(axes, dtype)
    if d.has_operand():
        d.constant([d.pick((1, 2, -1, -2, -1, 1, *far)) for _ in axes], dtype)


@generates(onnx.Pad, kinds="biuf", ranks=range(1, 5))
def pad(d: Draft) -> None:
    shape = d.lead().shape
    is_roomy = min(shape) > (0 if d.is_wide else 1)
    mode = d.attribute("mode", (None, None, "edge", "reflect", "wrap") if is_roomy else [None])
    has_axes = d.has_operand(2) if d.is_wide else d.pick((False, False, True))
    axes = some_axes(d, len(shape)) if has_axes else None
    pairs = []
    for size in shape if axes is None else [shape[axis] for axis in axes]:
        pair = [d.pick((0, 1, 1, 0, 2, 5)) for _ in range(2)]
        if size > 2 - (mode == "constant") and d.pick((False, False, False, True)):
            pair[d.between(0, 1)], size = -1, size - 1
        pairs.append(np.minimum(pair, size - 1) if mode == "reflect" else pair)
    d.constant(np.transpose(pairs).ravel())
    d.optional(()) if mode == "constant" or d.is_wide else d.skip()
    if axes is not None:
        d.constant(axes, index_dtype(d))


@generates(onnx.CenterCropPad, kinds="biuf", ranks=range(1, 4))
def center_crop_pad(d: Draft) -> None:
    rank = d.lead().rank
    axes = d.attribute("axes", (None, some_axes(d, rank)))
    d.constant([d.between(1, 6) for _ in axes or range(rank)], index_dtype(d))


@generates(onnx.Trilu, dtypes=(*WIDE, "bool"), ranks=range(2, 5), fits=True)
def trilu(d: Draft) -> None:
    d.lead()
    d.optional((), np.int64, within=(-4, 5))
    d.attribute("upper", (None, 0))


@generates(onnx.DepthToSpace, onnx.SpaceToDepth, kinds="uf", ranks=[4])
def move_blocks(d: Draft) -> None:
    block = d.attribute("blocksize", (2, 3, 2, 1))
    factors = (1, block**2, 1, 1) if d.op is onnx.DepthToSpace else (1, 1, block, block)
    d.operand([size * factor for size, factor in zip(d.sizes(4), factors)])
    d.attribute("mode", (None, "CRD"))


@generates(onnx.Pack, dtypes=["uint8", "uint32"], ranks=range(1, 4))
@generates(onnx.Unpack, dtypes=["uint8"], ranks=range(1, 4))
def pack(d: Draft) -> None:
    axis, count = any_axis(d, d.rank), d.between(0 if not d.moderate else 1, 11)
    if d.flag():
        radix, group = d.attribute("radix", (3, 2, 5, 256)), d.attribute("group_size", (5, 1, 3))
    else:
        radix, group = 1 << d.attribute("bits", range(1, 9)), 1
    if d.op is onnx.Pack:
        d.operand(replaced(d.shape, axis, count), np.uint8, within=(0, radix))
        d.attribute("output_type", [None if d.dtype == np.uint8 else d.dtype])
        return
    storage = d.pick((np.uint8, np.uint32))
    bits, words = -(-count // group) * (radix**group - 1).bit_length(), np.iinfo(storage)
    # Other words may hold a group that is out of range.
    most = words.max + 1 if radix & (radix - 1) == 0 else 2
    d.operand(replaced(d.shape, axis, -(-bits // words.bits)), storage, within=(0, most))
    d.constant(count)
