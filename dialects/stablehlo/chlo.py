"""CHLO: special functions, broadcasting arithmetic and a few larger ops that decompose into StableHLO."""

from collections.abc import Callable, Sequence

import numpy as np

from ..core.broadcasting import broadcast_dims
from ..core.errors import check
from ..core.types import Dims, Ints, Type, tensor
from . import forms
from .codecs import (
    Axis,
    Bool,
    ChloDirection,
    ChloOrdering,
    ChloPrecisions,
    I64s,
    Literal,
    Number,
    RaggedNumbers,
    Segments,
)
from .constraints import (
    NUMBERS,
    Body,
    Indices,
    Tensor,
    agree,
    all_compatible,
    boolean,
    check_axes,
    check_lengths,
    common_element,
    common_type,
    dims,
    shapes_agree,
    with_element,
    without,
)
from .definition import RECURSIVE, HloOp, op
from .elementwise import complex_of
from .linear import dot_shapes
from .shaping import constant_value, literal_type
from .syntax import ARROW, Syntax

_ARROW = Syntax(ARROW)


def _unary(name: str, kinds: str, result: Callable[[Type], Type] = lambda type: type) -> HloOp:
    def infer(operand: Type) -> Type:
        return result(operand)

    return HloOp(f"chlo.{name}", infer, _ARROW, kinds=kinds, elementwise=True)


def _binary(name: str, kinds: str) -> HloOp:
    def infer(lhs: Type, rhs: Type) -> Type:
        return common_type(name, lhs, rhs)

    return HloOp(f"chlo.{name}", infer, _ARROW, kinds=kinds, elementwise=True)


acos = _unary("acos", "fc")
acosh = _unary("acosh", "fc")
asin = _unary("asin", "fc")
asin_acos_kernel = _unary("_asin_acos_kernel", "c")
asinh = _unary("asinh", "fc")
atan = _unary("atan", "fc")
atanh = _unary("atanh", "fc")
bessel_i1e = _unary("bessel_i1e", "fc")
conj = _unary("conj", "fc")
cosh = _unary("cosh", "fc")
digamma = _unary("digamma", "f")
erf = _unary("erf", "f")
erf_inv = _unary("erf_inv", "f")
erfc = _unary("erfc", "f")
is_inf = _unary("is_inf", "f", boolean)
is_neg_inf = _unary("is_neg_inf", "f", boolean)
is_pos_inf = _unary("is_pos_inf", "f", boolean)
lgamma = _unary("lgamma", "f")
sinh = _unary("sinh", "fc")
square = _unary("square", "iufc")
tan = _unary("tan", "fc")

mulhi = _binary("mulhi", "iu")
next_after = _binary("next_after", "f")
polygamma = _binary("polygamma", "f")
zeta = _binary("zeta", "f")


def _broadcast(lhs: Dims | None, rhs: Dims | None, axes: Ints | None) -> Dims | None:
    """`axes` places the dimensions of the shorter shape among those of the longer. The default is NumPy's."""
    if lhs is None or rhs is None or axes is None or len(lhs) == len(rhs):
        return broadcast_dims(lhs, rhs)
    short, long = sorted((lhs, rhs), key=len)
    check_lengths("broadcast", len(short), broadcast_dimensions=axes)
    check_axes("broadcast", "broadcast_dimensions", axes, len(long))
    placed = dict(zip(axes, short))
    return broadcast_dims(long, tuple(placed.get(axis, 1) for axis in range(len(long))))


def _broadcasting(name: str, kinds: str, result: Callable[[Type], Type] = lambda type: type) -> HloOp:
    def infer(lhs: Type, rhs: Type, *, broadcast_dimensions: I64s | None = None) -> Type:
        common_element(f"broadcast_{name}", lhs, rhs)
        return result(lhs.with_shape(_broadcast(lhs.dims, rhs.dims, broadcast_dimensions)))

    return HloOp(f"chlo.broadcast_{name}", infer, Syntax(), kinds=kinds)


broadcast_add = _broadcasting("add", NUMBERS)
broadcast_and = _broadcasting("and", "biu")
broadcast_atan2 = _broadcasting("atan2", NUMBERS)
broadcast_complex = _broadcasting("complex", "f", complex_of)
broadcast_divide = _broadcasting("divide", NUMBERS)
broadcast_maximum = _broadcasting("maximum", NUMBERS)
broadcast_minimum = _broadcasting("minimum", NUMBERS)
broadcast_multiply = _broadcasting("multiply", NUMBERS)
broadcast_next_after = _broadcasting("next_after", NUMBERS)
broadcast_or = _broadcasting("or", "biu")
broadcast_polygamma = _broadcasting("polygamma", NUMBERS)
broadcast_power = _broadcasting("power", NUMBERS)
broadcast_remainder = _broadcasting("remainder", NUMBERS)
broadcast_shift_left = _broadcasting("shift_left", NUMBERS)
broadcast_shift_right_arithmetic = _broadcasting("shift_right_arithmetic", NUMBERS)
broadcast_shift_right_logical = _broadcasting("shift_right_logical", NUMBERS)
broadcast_subtract = _broadcasting("subtract", NUMBERS)
broadcast_xor = _broadcasting("xor", "biu")
broadcast_zeta = _broadcasting("zeta", "f")


@op(Syntax(), "chlo")
def broadcast_compare(
    lhs: Type,
    rhs: Type,
    *,
    broadcast_dimensions: I64s | None = None,
    comparison_direction: ChloDirection,
    compare_type: ChloOrdering | None = None,
) -> Type:
    common_element("broadcast_compare", lhs, rhs)
    return tensor(_broadcast(lhs.dims, rhs.dims, broadcast_dimensions), bool)


@op(Syntax(), "chlo")
def broadcast_select(pred: Type, on_true: Type, on_false: Type) -> Type:
    check(pred.kind == "b", "the predicate must be boolean")
    common_element("broadcast_select", on_true, on_false)
    return on_true.with_shape(broadcast_dims(pred.dims, on_true.dims, on_false.dims))


@op(forms.Constant(), "chlo", view_of=constant_value)
def constant(*, value: Literal) -> Type:
    return literal_type(value)


@op(None, "chlo")
def constant_like(operand: Type, *, value: Number) -> Type:
    return with_element(operand, tensor((), value.dtype))


@op(forms.TopK(ARROW, k="k"), "chlo")
def top_k(operand: Type, *, k: Axis, is_stable: Bool = True) -> list[Type]:
    shape = operand.dims
    if shape is not None:
        check(
            shape and (shape[-1] is None or k <= shape[-1]),
            f"the last dimension must have at least {k} elements",
        )
        shape = (*shape[:-1], k)
    return [operand.with_shape(shape), tensor(shape, np.int32)]


@op(None, "chlo")
def ragged_dot(
    lhs: Tensor,
    rhs: Tensor,
    group_sizes: Indices,
    *,
    ragged_dot_dimension_numbers: RaggedNumbers,
    precision_config: ChloPrecisions | None = None,
    result: Tensor | None = None,
) -> Type:
    lhs_batch, rhs_batch, lhs_sum, rhs_sum, ragged, group = ragged_dot_dimension_numbers.data
    batch, free = dot_shapes("ragged_dot", lhs, rhs, ragged_dot_dimension_numbers)
    check_lengths("ragged_dot", 1, lhs_ragged_dimensions=ragged)
    check_axes("ragged_dot", "lhs_ragged_dimensions", ragged, lhs.rank)
    check_axes("ragged_dot", "rhs's dimension numbers", rhs_batch + rhs_sum + group, rhs.rank)
    check_lengths("ragged_dot", int(ragged[0] not in lhs_batch + lhs_sum), rhs_group_dimensions=group)
    check(group_sizes.rank >= 1, "group_sizes must have rank 1 or more")
    *leading, groups = dims(group_sizes)
    outer = [dims(lhs)[axis] for axis in axes_before_ragged(lhs.rank, lhs_batch, lhs_sum, ragged[0])]
    check(not leading or shapes_agree(leading, outer), f"group_sizes must have shape [g] or {[*outer, 'g']}")
    check(all(agree(dims(rhs)[axis], groups) for axis in group), "rhs must have one matrix for each group")
    shape = batch + free + without(dims(rhs), rhs_batch + rhs_sum + group)
    return (result or lhs).with_shape([groups, *shape] if ragged[0] in lhs_sum else shape)


def axes_before_ragged(rank: int, batching: Ints, contracting: Ints, ragged: int) -> Ints:
    """The dimensions of `lhs` along which `group_sizes` may vary."""
    free = tuple(axis for axis in range(rank) if axis not in batching + contracting)
    order = batching + (contracting if ragged in contracting else free)
    return order[: order.index(ragged)]


@op(forms.Scan(dimension="dimension"), "chlo", traits=RECURSIVE)
def scan(
    *operands: Tensor,
    body: Body,
    dimension: Axis,
    operandSegmentSizes: Segments,
    resultSegmentSizes: Segments | None = None,
    scan_dim_size: Axis | None = None,
    is_reverse: Bool = False,
    is_associative: Bool | None = None,
) -> Sequence[Type]:
    """The operands are the inputs and the initial carries; the results, the outputs and the last carries."""
    segments = operandSegmentSizes
    check(
        len(segments) == 2 and min(segments) >= 0 and sum(segments) == len(operands),
        "bad operandSegmentSizes",
    )
    inputs, inits = operands[: segments[0]], operands[segments[0] :]
    check(all(dimension < input.rank for input in inputs), f"an input has no dimension {dimension}")
    lengths = {scan_dim_size, *(dims(input)[dimension] for input in inputs)} - {None}
    check(len(lengths) <= 1, "the inputs differ in length along the scanned dimension")
    slices = [input.with_shape(without(dims(input), [dimension])) for input in inputs]
    count = len(body.results) - len(inits)
    check(inputs or count > 0, "it needs an input or an output")
    check(
        all_compatible(body.arguments, [*slices, *inits]),
        "the body must take slices of the inputs, then the carries",
    )
    check(
        count >= 0 and all_compatible(body.results[count:], inits),
        "the body must return outputs, then the carries",
    )
    check(
        all(dimension <= output.rank for output in body.results[:count]),
        f"an output has no dimension {dimension}",
    )
    length = min(lengths, default=None)  # pyright: ignore[reportArgumentType]
    stacked = [
        t.with_shape([*dims(t)[:dimension], length, *dims(t)[dimension:]]) for t in body.results[:count]
    ]
    return [*stacked, *inits]
