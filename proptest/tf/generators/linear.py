"""How to draw matrix products, convolutions and pooling."""

from collections.abc import Sequence

import numpy as np

from ....dialects import tf
from ....dialects.core.types import Ints
from ...draw.draft import Draft, generates
from .operands import REAL, Results, built, switch, typed, without

_EQUATIONS = """ab,bc->ac ab,cb->ca abc,acd->abd abc,cda->dab a,a-> a,b->ba ab,ab->ab ab,bc-> ab,->b abc->ca ab-> ->
    aa->a aa-> aba,bc->ac a->aa ab,b->aba ...ab,...bc->...ac a...b,b...->a... ...a,a->... a...->...a Aa,a->A"""


@generates(tf.MatMul, kinds="ifc", ranks=[2], fits=True)
def matmul(d: Draft) -> Results:
    without(d.dtype, "i1")
    (rows, columns), inner = d.shape, d.size()
    for name, shape in (("transpose_a", (rows, inner)), ("transpose_b", (inner, columns))):
        d.operand(shape[::-1] if switch(d, name) else shape)
    return built(d)


@generates(tf.BatchMatMul, tf.BatchMatMulV2, tf.BatchMatMulV3, kinds="ifc", ranks=range(2, 5), fits=True)
def batch_matmul(d: Draft) -> Results:
    without(d.dtype, "i1 f2" if d.op is tf.BatchMatMulV3 else "i1")
    (rows, columns), inner, batch = d.shape[-2:], d.size(), d.shape[:-2]
    other = batch if d.op is tf.BatchMatMul else d.broadcastable(batch)
    is_mixed = d.op is tf.BatchMatMulV3 and d.dtype == np.int32 and d.flag()
    matrices = {"adj_x": (rows, inner), "adj_y": (inner, columns)}
    for (name, shape), outer in zip(matrices.items(), d.pick([(batch, other), (other, batch)])):
        d.operand(
            outer + (shape[::-1] if switch(d, name) else shape), d.pick(("i1", "u1")) if is_mixed else None
        )
    return built(d)


@generates(tf.Einsum, kinds="ifc", ranks=range(3))
def einsum(d: Draft) -> Results:
    without(d.dtype, "i1 i2")
    left, right = d.attribute("equation", _EQUATIONS.split()).split("->")
    sizes = {label: (d.size(),) for label in "abcdA"}

    def shape(term: str, spread: Ints) -> Ints:
        return sum((sizes.get(label, spread) for label in term.replace("...", ".")), ())

    spreads = d.pick(
        [(d.shape, other := d.broadcastable(d.shape)), (other, d.shape)]
        if left.count("...") > 1
        else [(d.shape, ())]
    )
    for term, spread in zip(left.split(","), spreads):
        d.operand(shape(term, spread))
    return built(d, shape(right, d.shape))


def _laid_out(d: Draft, spatial: int) -> list[int]:
    """Sets the format. Returns the order of its axes among those with the channels last."""
    letters = "DHW"[-spatial:]
    is_first = d.attribute("data_format", (None, None, f"NC{letters}")) == f"NC{letters}"
    return [0, spatial + 1, *range(1, spatial + 1)] if is_first else list(range(spatial + 2))


def _slide(d: Draft, order: Sequence[int], spans: Sequence[int], strides: Sequence[int]) -> tuple[Ints, Ints]:
    """Sets the strides and the padding. Returns the spatial sizes of an input and of its result."""
    is_explicit = d.op in (tf.Conv2D, tf.Conv2DBackpropInput, tf.DepthwiseConv2dNative, tf.MaxPool)
    padding = d.attribute("padding", ("VALID", "SAME", "EXPLICIT")[: 2 + is_explicit])
    pads = [
        (d.between(0, span - 1), d.between(0, span - 1)) if padding == "EXPLICIT" else (0, 0)
        for span in spans
    ]
    if padding == "EXPLICIT":
        d.set(explicit_paddings=[size for axis in order for size in [(0, 0), *pads, (0, 0)][axis]])
    d.set(strides=[[1, *strides, 1][axis] for axis in order])
    reach = [0 if padding == "SAME" else span - 1 - sum(pad) for span, pad in zip(spans, pads)]
    sizes = tuple(max(lost, 0) + d.between(1, 5) for lost in reach)
    return sizes, tuple(-((lost - size) // stride) for size, lost, stride in zip(sizes, reach, strides))


@generates(tf.Conv2DBackpropInput, kinds="f", ranks=[4])
def transposed_convolution(d: Draft) -> Results:
    order, window = _laid_out(d, 2), [d.between(1, 3) for _ in "HW"]
    strides, dilations = [d.between(1, 3) for _ in window], [d.pick((1, 1, 2)) for _ in window]
    d.set(dilations=[[1, *dilations, 1][axis] for axis in order] if max(dilations) > 1 else None)
    before, after = _slide(
        d, order, [(size - 1) * step + 1 for size, step in zip(window, dilations)], strides
    )
    inputs, outputs = d.size(1), d.size(1)
    shape = [(d.shape[0], *before, inputs)[axis] for axis in order]
    d.constant(d.pick((shape, before)), np.int32)
    d.operand((*window, inputs, outputs))
    d.operand([(d.shape[0], *after, outputs)[axis] for axis in order])
    return built(d, shape)


@generates(tf.Conv2D, tf.Conv3D, tf.DepthwiseConv2dNative, kinds="f", ranks=[4])
def convolution(d: Draft) -> Results:
    count, is_depthwise = 3 if d.op is tf.Conv3D else 2, d.op is tf.DepthwiseConv2dNative
    order, window = _laid_out(d, count), [d.between(1, 3) for _ in range(count)]
    strides = [d.between(1, 3)] * 2 if is_depthwise else [d.between(1, 3) for _ in window]
    dilations = [d.pick((1, 1, 2)) for _ in window] if d.flag() else [1] * count
    if (
        d.moderate and d.op is not tf.Conv2D
    ):  # on a CPU these do not dilate, and Conv3D misplaces long strides
        dilations, strides = [1] * count, [min(stride, 2) for stride in strides]
    d.set(dilations=[[1, *dilations, 1][axis] for axis in order] if max(dilations) > 1 else None)
    before, after = _slide(
        d, order, [(size - 1) * step + 1 for size, step in zip(window, dilations)], strides
    )
    inputs, outputs, groups = d.size(1), d.size(1), d.pick((1, 1, 2)) if d.op is tf.Conv2D else 1
    d.operand([(d.shape[0], *before, inputs * groups)[axis] for axis in order])
    d.operand((*window, inputs, outputs * groups))
    return built(
        d, [(d.shape[0], *after, outputs * (inputs if is_depthwise else groups))[axis] for axis in order]
    )


@generates(tf.AvgPool, kinds="f", ranks=[4])
@generates(tf.MaxPool, kinds=REAL, ranks=[4])
def pool(d: Draft) -> Results:
    order, (count, *_, depth) = _laid_out(d, 2), d.shape
    if d.op is tf.MaxPool and d.pick((False,) * 5 + (True,)):  # over the channels, and then over nothing else
        window = [(1, 1, 1, 2)[axis] for axis in order]
        d.set(ksize=window, strides=window, padding=d.pick(("VALID", "SAME")))
        d.operand(np.multiply(shape := [d.shape[axis] for axis in order], window).tolist())
        return built(d, shape)
    window = [d.between(1, 3), d.between(1, 3)]
    d.set(ksize=[[1, *window, 1][axis] for axis in order])
    before, after = _slide(d, order, window, [d.between(1, 3), d.between(1, 3)])
    d.operand([(count, *before, depth)[axis] for axis in order])
    return built(d, [(count, *after, depth)[axis] for axis in order])


@generates(tf.FusedBatchNorm, dtypes=[np.float32], ranks=[4], fits=True)
@generates(tf.FusedBatchNormV2, tf.FusedBatchNormV3, dtypes=[np.float32, np.float16], ranks=[4, 5], fits=True)
def batch_norm(d: Draft) -> Results:
    letters = "DHW"[5 - d.rank :]
    layout = d.attribute("data_format", (None if d.rank == 4 else "NDHWC", f"NC{letters}"))
    d.attribute("epsilon", (None, 0.5, 0.01))
    d.set(is_training=False)
    channels = [d.operand(d.shape).shape[layout.index("C")]]  # pyright: ignore[reportOptionalMemberAccess]
    for bounds in (None, None, None, (0, 4)):
        d.operand(channels, np.float32, bounds)
    types = [typed(d.shape, d.dtype), *[typed(channels, np.float32)] * 2, *[typed(None, np.float32)] * 3]
    return d.build(result=types[: 5 + (d.op is tf.FusedBatchNormV3)])[
        :3
    ]  # the rest are scratch space for the gradient
