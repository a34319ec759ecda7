"""Products and convolutions."""

from collections.abc import Sequence
from typing import Annotated

from ..core.errors import InvalidIR, check
from ..core.types import Ints, Type
from . import forms
from .attributes import ConvDimensions, DotDimensions, RaggedDotDimensions
from .codecs import Algorithm, Bools, ConvNumbers, Count, DotNumbers, I64s, Pairs, Precisions, Text
from .constraints import Accepts, AxisTensor, Tensor, Vector, agree, check_axes, check_lengths, dims, without
from .definition import op
from .quant import quantization
from .reductions import count_windows
from .syntax import FUNCTION, Syntax


def _check_quantized_product(label: str, lhs: Type, rhs: Type, result: Type) -> None:
    a, b, out = map(quantization, (lhs, rhs, result))
    if not (a or b or out):
        return
    if b is None or (a is None) != (out is None):
        raise InvalidIR(f"{label}: quantize the right operand alone, or both operands and the result")
    if a is None or out is None:
        check(lhs.element == b.expressed == result.element, f"{label}: the expressed types differ")
        return
    check(a.storage == b.storage, f"{label}: the operands' storage types differ")
    check(a.expressed == b.expressed == out.expressed, f"{label}: the expressed types differ")
    check(
        b.axis is not None or out.axis is None, f"{label}: a per-axis result needs a per-axis right operand"
    )


def dot_shapes(
    label: str, lhs: Type, rhs: Type, numbers: DotDimensions | RaggedDotDimensions
) -> tuple[list[int | None], list[int | None]]:
    """The sizes of the batch dimensions and of `lhs`'s free ones."""
    lhs_batch, rhs_batch, lhs_sum, rhs_sum = numbers.data[:4]
    check_lengths(f"{label}_c1", len(lhs_batch), rhs_batching_dimensions=rhs_batch)
    check_lengths(f"{label}_c2", len(lhs_sum), rhs_contracting_dimensions=rhs_sum)
    check_axes(f"{label}_c3", "lhs's batching and contracting dimensions", lhs_batch + lhs_sum, lhs.rank)
    check_axes(f"{label}_c4", "rhs's batching and contracting dimensions", rhs_batch + rhs_sum, rhs.rank)
    pairs = [(dims(lhs)[a], dims(rhs)[b]) for a, b in zip(lhs_batch + lhs_sum, rhs_batch + rhs_sum)]
    if not all(agree(*pair) for pair in pairs):
        raise InvalidIR(f"{label}_c9: {lhs} and {rhs} differ in a batching or contracting dimension")
    batch = [b if a is None else a for a, b in pairs[: len(lhs_batch)]]
    return batch, without(dims(lhs), lhs_batch + lhs_sum)


@op(forms.DotGeneral(precision="precision_config", algorithm="algorithm"))
def dot_general(
    lhs: Tensor,
    rhs: AxisTensor,
    *,
    dot_dimension_numbers: DotNumbers,
    precision_config: Precisions | None = None,
    algorithm: Algorithm | None = None,
    result: AxisTensor | None = None,
) -> Type:
    numbers = dot_dimension_numbers
    batch, free = dot_shapes("dot_general", lhs, rhs, numbers)
    check(
        algorithm is None or precision_config is None, "dot_general_c21: an algorithm needs DEFAULT precision"
    )
    _check_quantized_product("dot_general_c14", lhs, rhs, result or lhs)
    if q := quantization(rhs):
        check(not any(q.zero_points), "dot_general_c15: the right operand's zero points must be 0")
        check(
            q.axis not in numbers.rhs_contracting_dimensions,
            "dot_general_c16: it contracts the quantized axis",
        )
    summed = numbers.rhs_batching_dimensions + numbers.rhs_contracting_dimensions
    return (result or lhs).with_shape(batch + free + without(dims(rhs), summed))


@op(Syntax(precision="precision_config"))
def dot(
    lhs: Tensor,
    rhs: AxisTensor,
    *,
    precision_config: Precisions | None = None,
    result: AxisTensor | None = None,
) -> Type:
    check({lhs.rank, rhs.rank} <= {1, 2}, "the operands must be vectors or matrices")
    check(agree(dims(lhs)[-1], dims(rhs)[0]), "the contracting dimensions differ in size")
    return (result or lhs).with_shape(dims(lhs)[:-1] + dims(rhs)[1:])


@op(Syntax(config="einsum_config"))
def einsum(lhs: Tensor, rhs: Tensor, *, einsum_config: Text, result: Tensor) -> Type:
    return result


@op(Syntax(config="einsum_config"))
def unary_einsum(operand: Tensor, *, einsum_config: Text, result: Tensor) -> Type:
    return result


def _convolved(
    lhs: Type,
    rhs: Type,
    result: Type,
    numbers: ConvDimensions,
    groups: tuple[int, int],
    window: Sequence[tuple | None],
    reversal: Sequence[bool] | None,
) -> list[int | None]:
    """The batch, feature and spatial sizes of the result. `window` is as `count_windows` takes it."""
    check(lhs.rank == rhs.rank >= 2, "convolution_c1: the operands must have one rank, of at least 2")
    for name, layout in zip(("input", "kernel", "output"), layouts := numbers.layouts()):
        check_lengths("convolution_c12", lhs.rank, **{f"the {name} dimensions": layout})
        check_axes("convolution_c13", f"the {name} dimensions", layout, lhs.rank)
    batch, features, *spatial = (dims(lhs)[axis] for axis in layouts[0])
    inputs, outputs, *kernel = (dims(rhs)[axis] for axis in layouts[1])
    feature_groups, batch_groups = groups
    check(1 in groups, "convolution_c23: only one of the group counts may exceed 1")
    check((batch or 0) % batch_groups == 0, "convolution_c10: batch_group_count must divide the batch")
    check(
        (features or 0) % feature_groups == 0, "convolution_c11: feature_group_count must divide the features"
    )
    check(
        agree(features and features // feature_groups, inputs),
        "convolution_c14: the kernel's input features must be those of one group",
    )
    check(
        (outputs or 0) % max(groups) == 0, "convolution_c15: the group count must divide the output features"
    )
    check_lengths("convolution_c9", len(spatial), window_reversal=reversal or None)
    _check_quantized_product("convolution_c28", lhs, rhs, result)
    for type, layout in ((rhs, layouts[1]), (result, layouts[2])):
        on_features = (q := quantization(type)) is None or q.axis in (None, layout[1])
        check(on_features, "convolution_c29: only the output features can be quantized per axis")
    if quantization(rhs) is None:
        check(
            lhs.kind == rhs.kind == "f" or lhs.element == rhs.element,
            "convolution_c27: the element types differ",
        )
    return [batch and batch // batch_groups, outputs, *count_windows("convolution", spatial, kernel, *window)]


def _laid_out(like: Type, sizes: Sequence[int | None], layout: Ints) -> Type:
    return like.with_shape([sizes[layout.index(axis)] for axis in range(len(layout))])


@op(
    forms.Convolution(
        FUNCTION,
        stride="window_strides",
        pad="padding",
        lhs_dilate="lhs_dilation",
        rhs_dilate="rhs_dilation",
        reverse="window_reversal",
    )
)
def convolution(
    lhs: Tensor,
    rhs: AxisTensor,
    *,
    window_strides: I64s | None = None,
    padding: Pairs | None = None,
    lhs_dilation: I64s | None = None,
    rhs_dilation: I64s | None = None,
    window_reversal: Bools | None = None,
    dimension_numbers: ConvNumbers,
    feature_group_count: Count,
    batch_group_count: Count,
    precision_config: Precisions | None = None,
    result: AxisTensor | None = None,
) -> Type:
    groups, window = (
        (feature_group_count, batch_group_count),
        (window_strides, padding, lhs_dilation, rhs_dilation),
    )
    sizes = _convolved(lhs, rhs, result or lhs, dimension_numbers, groups, window, window_reversal)
    return _laid_out(result or lhs, sizes, dimension_numbers.layouts()[2])


@op()
def dynamic_conv(
    lhs: Tensor,
    rhs: AxisTensor,
    padding: Annotated[Vector, Accepts("iu", rank=2, reads_value=True)],
    *,
    window_strides: I64s | None = None,
    lhs_dilation: I64s | None = None,
    rhs_dilation: I64s | None = None,
    window_reversal: Bools | None = None,
    dimension_numbers: ConvNumbers,
    feature_group_count: Count,
    batch_group_count: Count,
    precision_config: Precisions | None = None,
    result: AxisTensor | None = None,
) -> Type:
    # MLIR checks the window only once the padding is a constant, and exports rely on that.
    groups = feature_group_count, batch_group_count
    spatial = max(lhs.rank - 2, 0)
    strides, *dilations = (each and each[:spatial] for each in (window_strides, lhs_dilation, rhs_dilation))
    check(padding.type.dims == (spatial, 2), f"dynamic_conv_c4: the padding must have shape [{spatial}, 2]")
    pairs = padding.values and tuple(zip(padding.values[::2], padding.values[1::2]))
    window = (
        (window_strides, pairs, lhs_dilation, rhs_dilation) if padding.values else (strides, None, *dilations)
    )
    sizes = _convolved(lhs, rhs, result or lhs, dimension_numbers, groups, window, window_reversal)
    known = sizes if padding.values else sizes[:2] + [None] * spatial
    return _laid_out(result or lhs, known, dimension_numbers.layouts()[2])
