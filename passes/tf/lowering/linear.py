"""Matrix products, convolutions and pooling."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import ml_dtypes
from xdsl.ir import Operation

from ....dialects import stablehlo as hlo
from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty, is_same, maximum
from ....dialects.core.equations import labels_at_rank, labels_of, terms_of
from ....dialects.core.errors import check, require
from ....dialects.core.types import Array, Ints
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, conjugate, reshape, widened
from .guards import guard
from .shapes import result_dtype, vector


@rule(tf.MatMul)
def tf_matmul(a: Value, b: Value, *, transpose_a: bool, transpose_b: bool) -> Value:
    check(a.rank == b.rank == 2, "it multiplies matrices")
    return arrays.matmul(
        *(arrays.moveaxis(x, 0, 1) if flip else x for x, flip in ((a, transpose_a), (b, transpose_b)))
    )


@rule(tf.BatchMatMul, tf.BatchMatMulV2, tf.BatchMatMulV3)
def tf_batch_matmul(a: Value, b: Value, *, adj_x: bool, adj_y: bool, op: Operation) -> Value:
    check(min(a.rank, b.rank) >= 2, "it multiplies matrices")
    if op.name == tf.BatchMatMul.name:
        arrays.assume_same(a.shape[:-2], b.shape[:-2], "only V2 and V3 broadcast")
    a, b = (
        conjugate(arrays.moveaxis(x, -1, -2)) if adjoint else x for x, adjoint in ((a, adj_x), (b, adj_y))
    )
    return arrays.matmul(cast(a, result_dtype(op)), cast(b, result_dtype(op)))


@rule(tf.Einsum)
def tf_einsum(*operands: Value, equation: str) -> Value:
    terms, right = terms_of(equation)
    check(right is not None and len(terms) == len(operands) < 3, f"'{equation}' does not fit its operands")
    inputs = [labels_at_rank(term, x.rank) for term, x in zip(terms, operands)]
    check(list(map(len, inputs)) == [x.rank for x in operands], f"'{equation}' does not fit the ranks")
    known = {label for labels in inputs for label in labels}
    output = labels_of(right or "", hidden=sum(isinstance(label, int) for label in known))
    check(known.issuperset(output), f"'{equation}' has an unknown output label")
    distinct = list(dict.fromkeys(output))
    result = arrays.einsum(arrays.stretched(operands, inputs, letters=False), inputs, distinct)
    shape = [result.shape[distinct.index(label)] for label in output]
    return arrays.on_diagonal(arrays.broadcast_to(result, shape, map(output.index, distinct)), output)


def _window_padding(
    sizes: Sequence[int], spans: Sequence[int], strides: Ints, padding: str, explicit: Ints
) -> list[Ints]:
    """Before and after each axis, for windows that reach over `spans` elements."""
    check(len(sizes) == len(spans) == len(strides), "its window does not have the input's rank")
    for size in (*spans, *strides):
        arrays.assume_between(1, size, None, "its window sizes and strides must be positive")
    if padding == "EXPLICIT":
        check(
            len(explicit) == 2 * len(sizes) and min(explicit) >= 0, "it needs two sizes from 0 for each axis"
        )
        return list(zip(explicit[::2], explicit[1::2]))
    check(padding in ("SAME", "VALID"), f"{padding} is not a kind of padding")
    for size, span, stride in zip(sizes, spans, strides) if padding == "VALID" else ():
        arrays.assume_between(span - 2 * stride + 1, size, None, "its window is larger than the input")
    totals: list[Any] = [
        maximum(span - ((size - 1) % stride + 1), 0) for size, span, stride in zip(sizes, spans, strides)
    ]
    return [(total // 2, total - total // 2) if padding == "SAME" else (0, 0) for total in totals]


@rule(tf.Conv2D, tf.Conv3D, tf.DepthwiseConv2dNative)
def tf_convolution(
    x: Value,
    kernel: Value,
    *,
    strides: Ints,
    dilations: Ints,
    padding: str,
    data_format: str,
    explicit_paddings: Ints = (),
    op: Operation,
) -> Value:
    check(x.rank == kernel.rank == len(data_format) == len(dilations), f"its operands are not {data_format}")
    channel = 1 if data_format.startswith("NC") else x.rank - 1
    arrays.assume_between(1, kernel.type.size, None, "its filter is empty")
    depth = x.shape[channel]
    if op.name == tf.DepthwiseConv2dNative.name:
        arrays.assume_same([kernel.shape[2]], [depth], "the input and the filter differ in depth")
        depth = kernel.shape[2]
        kernel = reshape(kernel, [*kernel.shape[:2], 1, depth * kernel.shape[3]])
    spatial = [axis for axis in range(1, x.rank) if axis != channel]
    spans = [1] * x.rank
    for axis, size in zip(spatial, kernel.shape):
        spans[axis] = (size - 1) * dilations[axis] + 1
    pads = _window_padding(x.shape, spans, strides, padding, explicit_paddings)
    steps = {each[axis] for each in (strides, dilations) for axis in (0, channel)}
    require(steps == {1}, "it strides or dilates over the batch or the channels")
    shape = [
        maximum((n + sum(pad) - span) // step + 1, 0)
        for n, pad, span, step in zip(x.shape, pads, spans, strides)
    ]
    shape[channel] = kernel.shape[-1]
    layout = {"batch_dimension": 0, "feature_dimension": channel, "spatial_dimensions": spatial}
    return hlo.convolution(
        x,
        kernel,
        window_strides=[strides[axis] for axis in spatial],
        padding=[pads[axis] for axis in spatial],
        rhs_dilation=[dilations[axis] for axis in spatial],
        kernel_spatial_dimensions=list(range(x.rank - 2)),
        kernel_input_feature_dimension=x.rank - 2,
        kernel_output_feature_dimension=x.rank - 1,
        feature_group_count=int(depth // kernel.shape[-2]),
        batch_group_count=1,
        result=x.type.with_shape(shape),
        **{f"{side}_{name}": value for side in ("input", "output") for name, value in layout.items()},
    )


@rule(tf.Conv2DBackpropInput)
def tf_transposed_convolution(
    sizes: Array,
    kernel: Value,
    y: Value,
    *,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
    dilations: Ints,
) -> Value:
    require(data_format in ("NHWC", "NCHW"), f"the format {data_format} is not supported")
    check(y.rank == kernel.rank == len(strides) == len(dilations) == 4, "it needs tensors of rank 4")
    spatial, channel, shape = (
        [data_format.index(axis) for axis in "HW"],
        data_format.index("C"),
        vector(sizes),
    )
    if len(shape) == 2:  # only the height and the width
        shape = [dict(zip("NHWC", (y.shape[0], *shape, kernel.shape[2])))[axis] for axis in data_format]
    check(len(shape) == 4, "it needs two or four sizes")
    require(is_same(shape[channel], kernel.shape[2]), "groups are not supported")
    require(
        {each[axis] for each in (strides, dilations) for axis in (0, channel)} == {1},
        "it strides over the batch or the channels",
    )
    spans, wanted = [1] * 4, [shape[0], *y.shape[1:]]
    for axis, size in zip(spatial, kernel.shape):
        spans[axis] = (size - 1) * dilations[axis] + 1
    pads, wanted[channel] = (
        _window_padding(shape, spans, strides, padding, explicit_paddings),
        kernel.shape[3],
    )
    for axis in spatial:
        wanted[axis] = (shape[axis] + sum(pads[axis]) - spans[axis]) // strides[axis] + 1
    arrays.assume_same(y.shape, wanted, "its input is not what a convolution of these sizes gives")
    if is_empty(y.shape):
        return arrays.full(shape, 0, y.dtype)
    if kernel.kind == "f":  # the convolution would multiply it by the zeros between the pixels
        guard(hlo.is_finite(kernel), "Conv2DBackpropInput with a weight that is not finite is not supported")
    layout = {"batch_dimension": 0, "feature_dimension": channel, "spatial_dimensions": spatial}
    return hlo.convolution(
        y,
        hlo.reverse(kernel, dimensions=[0, 1]),
        padding=[
            (spans[a] - 1 - pads[a][0], shape[a] + pads[a][0] - (y.shape[a] - 1) * strides[a] - 1)
            for a in spatial
        ],
        lhs_dilation=[strides[axis] for axis in spatial],
        rhs_dilation=[dilations[axis] for axis in spatial],
        kernel_spatial_dimensions=[0, 1],
        kernel_input_feature_dimension=3,
        kernel_output_feature_dimension=2,
        feature_group_count=1,
        batch_group_count=1,
        result=y.type.with_shape(shape),
        **{f"{side}_{name}": value for side in ("input", "output") for name, value in layout.items()},
    )


@rule(tf.AvgPool, tf.MaxPool)
def tf_pool(
    x: Value,
    *,
    ksize: Ints,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
    op: Operation,
) -> Value:
    require(data_format in ("NHWC", "NCHW"), f"the format {data_format} is not supported")
    pads = _window_padding(x.shape, ksize, strides, padding, explicit_paddings)
    windows, channel = list(zip(ksize, strides)), data_format.index("C")
    over_channels = windows.pop(channel)
    check(windows[0] == (1, 1), "it pools over the batch")
    if over_channels != (1, 1):
        is_whole = ksize[channel] == strides[channel] and x.shape[channel] % ksize[channel] == 0
        is_alone = op.name == tf.MaxPool.name and set(windows) == {(1, 1)}
        check(
            is_whole and is_alone, "only MaxPool pools the channels, in whole groups and with no other axis"
        )

    pooled = partial(arrays.reduce_window, window_dimensions=ksize, window_strides=strides, padding=pads)
    if op.name == tf.MaxPool.name:
        # Over an image TensorFlow starts from the least finite number, and skips a NaN.
        if x.kind == "f" and over_channels == (1, 1):
            x = arrays.where(x > (least := float(ml_dtypes.finfo(x.dtype).min)), x, least)
        return pooled(hlo.maximum, x)
    wide = widened(x)
    return cast(pooled(hlo.add, wide) / pooled(hlo.add, arrays.full(x.shape, 1, wide.dtype)), x.dtype)


@rule(tf.FusedBatchNorm, tf.FusedBatchNormV2, tf.FusedBatchNormV3)
def tf_batch_norm(
    x: Value,
    scale: Value,
    offset: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> tuple[Value, Value, Value]:
    require(not is_training, "training is not supported")
    check(x.rank in (4, 5), "its input must have rank 4 or 5")
    channel = 1 if data_format.startswith("NC") else x.rank - 1
    for each in (scale, offset, mean, variance):
        arrays.assume_same(
            each.shape, [x.shape[channel]], "each vector must have one element for each channel"
        )

    def spread(each: Value) -> Value:
        return arrays.broadcast_to(each, x.shape, [channel])

    factor = scale * hlo.rsqrt(variance + epsilon)
    return (
        cast((cast(x, mean.dtype) - spread(mean)) * spread(factor) + spread(offset), x.dtype),
        mean,
        variance,
    )
