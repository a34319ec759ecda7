"""How to draw convolutions and pools."""

import math

import numpy as np

from .....dialects import onnx
from .....dialects.core.types import Ints
from ....draw.draft import Draft, generates
from ..standard import Results

IMAGE_RANKS = (4, 3, 5)


def some(d: Draft, name: str, count: int, low: int, high: int) -> list[int]:
    """An attribute with a number for each axis. When it is left out, they are all `low`."""
    return d.attribute(name, [None, [d.between(low, high) for _ in range(count)]]) or [low] * count


def window(d: Draft, space: int, dilates: bool = True, pools: bool = False) -> tuple[Ints, Ints]:
    """Draws a window's attributes. Returns an image's extent that it fits in, and its own."""
    sizes = tuple(d.between(1, 3) for _ in range(space))
    padding = d.attribute("auto_pad", (None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID"))
    # Runtimes disagree on how SAME pads a window that is dilated, or shorter than its stride.
    is_same = padding in ("SAME_UPPER", "SAME_LOWER")
    is_plain = d.moderate and is_same
    steps = d.attribute("strides", [None, [d.between(1, size if is_plain else 4) for size in sizes]])
    pads = [0] * 2 * space
    if padding == "NOTSET":
        wanted = [d.between(0, size - 1 if pools else 2) for size in sizes * 2]
        pads = d.attribute("pads", [None, wanted]) or pads
    gaps = some(d, "dilations", space, 1, 2) if dilates and not is_plain else [1] * space
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, gaps)]
    if pools:
        # Before opset 22, ONNX's inference counts a last window that starts after the image.
        may_skip = any(step + pad > span for step, pad, span in zip(steps or (), pads[space:], spans))
        d.attribute("ceil_mode", [None] if d.moderate and may_skip else (None, 1))
    if d.between(0, 4) == 4:  # an image that it fits in only with the padding
        if is_same:
            return d.sizes(space, 1), sizes
        lacking = pools and not d.moderate and d.flag()
        least = (span - sum(pads[axis::space]) - lacking for axis, span in enumerate(spans))
        return tuple(map(max, least, gaps)), sizes  # so that no window reads only padding
    return tuple(span - 1 + d.size(1) + d.pick((0, 0, 3)) for span in spans), sizes


@generates(onnx.Conv, kinds="f", ranks=IMAGE_RANKS)
def conv(d: Draft) -> None:
    groups, channels = d.attribute("group", (None, None, 2, 3)) or 1, d.size(1)
    extent, sizes = window(d, d.rank - 2)
    features = groups * d.pick((max(d.shape[1] // groups, 1), d.size(1)))
    d.operand((d.shape[0], groups * channels, *extent))
    d.operand((features, channels, *sizes))
    d.optional([features])
    d.attribute("kernel_shape", [None, sizes])


@generates(onnx.ConvTranspose, kinds="f", ranks=IMAGE_RANKS)
def conv_transpose(d: Draft) -> None:
    groups, space = d.attribute("group", (None, None, 2)) or 1, d.rank - 2
    sizes, extent = [d.between(1, 3) for _ in range(space)], d.sizes(space, 1)
    channels, features = groups * d.size(1), d.size(1)
    d.operand((d.shape[0], channels, *extent))
    d.operand((channels, features, *sizes))
    d.optional([groups * features])
    d.attribute("kernel_shape", [None, sizes])
    padding = d.attribute("auto_pad", (None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID"))
    longest = [size if d.moderate and padding != "NOTSET" else 3 for size in sizes]
    strides = d.attribute("strides", [None, [d.between(1, each) for each in longest]]) or [1] * space
    spans = (np.array(sizes) - 1) * some(d, "dilations", space, 1, 2) + 1
    extra = d.attribute("output_padding", [None, [d.between(0, stride - 1) for stride in strides]])
    whole = ((np.array(extent) - 1) * strides + spans + (extra or 0)).tolist()
    if d.between(0, 3) == 3:
        room = [0] * space if extra else [stride - 1 for stride in strides]
        d.set(output_shape=[d.between(max(size - 3, 1), size + more) for size, more in zip(whole, room)])
    elif padding == "NOTSET":
        d.attribute("pads", [None, [d.between(0, min((size - 1) // 2, 3)) for size in whole * 2]])


@generates(onnx.MaxPool, dtypes=("f4", "f4", "f4", "f8", "f2", "u1", "i1"), ranks=IMAGE_RANKS)
@generates(onnx.AveragePool, onnx.LpPool, kinds="f", ranks=IMAGE_RANKS)
def pool(d: Draft) -> Results:
    extent, sizes = window(d, d.rank - 2, pools=True)
    d.operand((d.shape[0], d.size(1), *extent))
    d.set(kernel_shape=sizes)
    if d.op is onnx.MaxPool:
        d.attribute("storage_order", (None, 1))
        return d.build(result=d.pick((1, 1, 2)))
    d.attribute(*(("count_include_pad", (None, 1)) if d.op is onnx.AveragePool else ("p", (None, 1, 3))))
    return d.build()


@generates(onnx.GlobalAveragePool, onnx.GlobalMaxPool, onnx.GlobalLpPool, kinds="f", ranks=IMAGE_RANKS)
def global_pool(d: Draft) -> None:
    d.operand([d.shape[0], *(max(size, 1) for size in d.shape[1:])])
    if d.op is onnx.GlobalLpPool:
        d.attribute("p", (None, 1, 3))


@generates(onnx.MaxUnpool, kinds="f", ranks=IMAGE_RANKS)
def max_unpool(d: Draft) -> None:
    shape, space = d.operand((d.shape[0], *d.sizes(d.rank - 1, 1))).shape, d.rank - 2
    d.set(kernel_shape=(sizes := [d.between(1, 3) for _ in range(space)]))
    pads = d.attribute("pads", [None, [d.between(0, (size - 1) // 2) for size in sizes * 2]]) or [0, 0]
    extent = (np.array(shape[2:]) - 1) * some(d, "strides", space, 1, 3) + sizes
    extent -= np.reshape(pads, (2, -1)).sum(0)
    count, rng = math.prod((*shape[:2], *extent)), np.random.default_rng(d.between(0, 255))
    d.constant(rng.permutation(count)[: math.prod(shape)].reshape(shape))
    if d.has_operand():
        d.constant([*shape[:2], *(size + d.between(0, 1) for size in extent)])


@generates(onnx.Col2Im, kinds="f", ranks=IMAGE_RANKS)
def col2im(d: Draft) -> None:
    space = d.rank - 2
    block, counts = np.array([d.between(1, 3) for _ in range(space)]), np.array(d.sizes(space, 1))
    # onnxruntime misplaces the blocks of a dilated signal.
    strides, dilations = (
        some(d, "strides", space, 1, 2),
        some(d, "dilations", space, 1, 2 - (d.moderate and space == 1)),
    )
    padded = (counts - 1) * strides + (block - 1) * dilations + 1 + [d.between(0, s - 1) for s in strides]
    wanted = [d.between(0, min((size - 1) // 2, 2)) for size in padded.tolist() * 2]
    pads = d.attribute("pads", [None, wanted]) or [0, 0]
    d.operand((d.shape[0], d.size(1) * int(block.prod()), int(counts.prod())))
    d.constant(padded - np.reshape(pads, (2, -1)).sum(0))
    d.constant(block)
