"""How to draw onnxruntime's ops on plain tensors and images, most of which the standard later replaced."""

import numpy as np

from .....dialects import onnx
from .....dialects.onnx import microsoft
from ....draw.draft import Draft, generates
from ..fusions import SINGLE, default_or, filled

_MOVED = ("float32", "int64", "float64")
_ANY = (*_MOVED, "float16", "bool", "uint8")


@generates(microsoft.ExpandDims, dtypes=_ANY)
def expand_dims(d: Draft) -> None:
    d.operand(filled(d))
    d.operand((), np.int32, within=(-d.rank - 1, d.rank + 1))


@generates(microsoft.GatherND, dtypes=_ANY, ranks=range(1, 4))
def gather_nd(d: Draft) -> None:
    shape, depth = d.operand(filled(d, 0)).shape, d.between(1, d.rank)
    bound = min(shape[:depth])
    d.operand((*d.sizes(d.between(0, 2)), depth), d.pick((np.int64, np.int32)), within=(-bound, bound))


@generates(microsoft.Pad, dtypes=SINGLE, ranks=range(1, 4))
def pad(d: Draft) -> None:
    d.operand([size + 5 for size in d.shape])
    default_or(d, "mode", "reflect", "edge")
    d.operand(d.pick(([2 * d.rank], [1, 2 * d.rank])), np.int64, within=(-1, 3))
    d.optional(d.pick(((), [1])))


@generates(microsoft.Range, dtypes=(*_MOVED, "int32", "int16"), ranks=[1])
def range_(d: Draft) -> None:
    shape = d.pick(((), [1]))
    d.operand(shape, within=(-5, 5))
    d.operand(shape, within=(-5, 10))
    d.optional(shape, within=d.pick(((1, 3), (-3, -1))))


@generates(microsoft.Trilu, dtypes=_MOVED, ranks=range(2, 5))
def trilu(d: Draft) -> None:
    d.operand(filled(d))
    d.optional((), np.int64, within=(-2, 3))
    default_or(d, "upper", 0)


@generates(microsoft.UnfoldTensor, dtypes=_MOVED, ranks=range(1, 4))
def unfold_tensor(d: Draft) -> None:
    d.operand([size + 2 for size in filled(d)])
    default_or(d, "dim", d.between(-d.rank, d.rank - 1))
    d.attribute("size", (1, 2, 3))
    default_or(d, "step", 2)


@generates(microsoft.Unique, dtypes=SINGLE, ranks=[1])
def unique(d: Draft) -> None:
    d.operand([d.size() + d.pick((0, 4))])


@generates(microsoft.NGramRepeatBlock, dtypes=SINGLE, ranks=[2])
def ngram_repeat_block(d: Draft) -> None:
    batch = filled(d)[0]
    d.operand((batch, d.size(1) + d.between(0, 5)), np.int64, within=(0, 3))
    d.operand((batch, 4))
    d.attribute("ngram_size", (2, 1, 3))


@generates(microsoft.GridSample, dtypes=SINGLE, ranks=[4])
def grid_sample(d: Draft) -> None:
    batch, channels, *space = filled(d)
    d.operand((batch, channels, *d.sizes(2, 2)))
    d.operand((batch, *space, 2), within=(-1.3, 1.3))
    default_or(d, "mode", "nearest", "bicubic")
    default_or(d, "padding_mode", "border", "reflection")
    default_or(d, "align_corners", 1)


@generates(microsoft.CropAndResize, dtypes=SINGLE, ranks=[4])
def crop_and_resize(d: Draft) -> None:
    batch, boxes = d.operand(filled(d, 0)).shape[0], d.size()
    d.operand((boxes, 4), within=(-0.2, 1.2))
    d.operand([boxes], np.int32, within=(0, batch))
    d.operand([2], np.int32, within=(1, 5))
    default_or(d, "mode", "nearest")
    default_or(d, "extrapolation_value", 7.0)


@generates(onnx.Affine, onnx.ScaledTanh, onnx.ParametricSoftplus, onnx.Scale, dtypes=SINGLE)
def scaled(d: Draft) -> None:
    d.lead()
    for name in ["scale"] if d.op is onnx.Scale else ["alpha", "beta"]:
        d.attribute(name, (0.5, 2.0, -1.5))


@generates(onnx.ImageScaler, dtypes=SINGLE, ranks=[4])
def image_scaler(d: Draft) -> None:
    d.set(bias=[d.pick((0.0, 1.0, -0.5)) for _ in range(d.operand(filled(d)).shape[1])])
    default_or(d, "scale", 0.5)


@generates(onnx.Crop, dtypes=SINGLE, ranks=[4])
def crop(d: Draft) -> None:
    d.operand([size + 4 * (axis > 1) for axis, size in enumerate(filled(d))])
    d.set(border=[d.between(0, 2) for _ in range(4)])
    default_or(d, "scale", [d.between(1, 3), d.between(1, 3)])


@generates(onnx.DynamicSlice, dtypes=_ANY, ranks=range(1, 4))
def dynamic_slice(d: Draft) -> None:
    d.operand(filled(d))
    count, dtype = d.between(1, d.rank), d.pick((np.int64, np.int32))
    d.operand([count], dtype, within=(-4, 2))
    d.operand([count], dtype, within=(-1, 6))
    if d.has_operand():
        d.constant(d.permutation(d.rank)[:count], dtype)


@generates(microsoft.SampleOp, onnx.MemcpyFromHost, onnx.MemcpyToHost, dtypes=SINGLE)
def copy(d: Draft) -> None:
    d.operand(filled(d))


@generates(microsoft.Inverse, dtypes=(*SINGLE, "float64"), ranks=(2, 3, 4))
def inverse(d: Draft) -> None:
    """Far from singular: an input has one element, and a constant has a large one in each row and column."""
    *batch, _, order = filled(d)
    if d.between(0, 2) == 0:
        d.operand((*batch, 1, 1), within=(1, 3))
        return
    noise = np.random.default_rng(d.between(0, 255)).uniform(-1, 1, (*batch, order, order))
    d.constant(np.triu(noise) + 2 * order * np.eye(order)[list(d.permutation(order))], d.dtype)


@generates(microsoft.MaxpoolWithMask, dtypes=SINGLE, ranks=(3, 4, 5))
def max_pool_with_mask(d: Draft) -> None:
    batch, channels, *space = filled(d)
    kernel, image = [d.between(1, 3) for _ in space], [size + 2 for size in space]
    d.operand((batch, channels, *image), within=(-4, 4))
    d.operand((1, 1, *image), np.int32, within=(0, 4))
    d.set(kernel_shape=kernel)
    default_or(d, "strides", [d.between(1, 2) for _ in space])
    default_or(d, "pads", [d.between(0, size - 1) for size in kernel * 2])
    default_or(d, "storage_order", 1)
