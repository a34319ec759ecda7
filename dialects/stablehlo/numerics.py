"""Factorisations, Fourier transforms, batch normalisation and random numbers."""

from collections.abc import Sequence
from typing import Annotated

from ..core.errors import check
from ..core.types import Type
from .codecs import F32, Axis, Bool, Distribution, FftType, I64s, RngAlgorithm, Transposition
from .constraints import (
    Accepts,
    Float,
    Inexact,
    StaticExtents,
    agree,
    check_axes,
    common_element,
    common_shape,
    common_type,
    dims,
    shapes_agree,
)
from .definition import EFFECTS, op
from .elementwise import complex_of, real_part
from .syntax import SAME, Syntax


def _check_square(label: str, a: Type) -> None:
    check(a.rank >= 2 and agree(*dims(a)[-2:]), f"{label}: {a} is not a batch of square matrices")


@op(Syntax(SAME, lower="lower"))
def cholesky(a: Inexact, *, lower: Bool = False) -> Type:
    _check_square("cholesky_c3", a)
    return a


@op()
def triangular_solve(
    a: Inexact, b: Inexact, *, left_side: Bool, lower: Bool, unit_diagonal: Bool, transpose_a: Transposition
) -> Type:
    common_element("triangular_solve_c1", a, b)
    _check_square("triangular_solve_c3", a)
    check(transpose_a != "TRANSPOSE_INVALID", "transpose_a cannot be TRANSPOSE_INVALID")
    check(a.rank == b.rank, "triangular_solve_c2: the operands differ in rank")
    shared = (*dims(b)[:-2], dims(b)[-2 if left_side else -1])
    check(
        shapes_agree(dims(a)[:-1], shared), "triangular_solve_c3: the batch or the shared dimension differs"
    )
    return b


@op(Syntax(type="fft_type", length="fft_length"), kinds="fc")
def fft(operand: Type, *, fft_type: FftType, fft_length: I64s) -> Type:
    count = len(fft_length)
    check(1 <= count <= min(3, operand.rank), "fft_c3: it transforms 1 to 3 of the operand's dimensions")
    check(min(fft_length) >= 0, "fft_c3: a length cannot be negative")
    check((operand.kind == "f") == (fft_type == "RFFT"), f"fft_c2: {fft_type} cannot take {operand}")
    if fft_type in ("FFT", "IFFT"):
        return operand
    halved = (*fft_length[:-1], fft_length[-1] and fft_length[-1] // 2 + 1)
    takes, gives = (fft_length, halved) if fft_type == "RFFT" else (halved, fft_length)
    check(shapes_agree(dims(operand)[-count:], takes), f"fft_c4: the last dimensions must be {list(takes)}")
    like = complex_of(operand) if fft_type == "RFFT" else real_part(operand)
    return like.with_shape(dims(operand)[:-count] + gives)


def _per_feature(label: str, tensors: Sequence[Type], vectors: Sequence[Type], feature_index: int) -> Type:
    operand = common_shape(label, *tensors)
    check_axes(label, "feature_index", [feature_index], operand.rank)
    common_element(label, *tensors, *vectors)
    return common_shape(label, operand.with_shape([dims(operand)[feature_index]]), *vectors)


@op()
def batch_norm_inference(
    operand: Float,
    scale: Float,
    offset: Float,
    mean: Float,
    variance: Float,
    *,
    epsilon: F32,
    feature_index: Axis,
) -> Type:
    _per_feature("batch_norm_inference", [operand], [scale, offset, mean, variance], feature_index)
    return operand


@op()
def batch_norm_training(
    operand: Float, scale: Float, offset: Float, *, epsilon: F32, feature_index: Axis
) -> list[Type]:
    vector = _per_feature("batch_norm_training", [operand], [scale, offset], feature_index)
    return [operand, vector, vector]


@op()
def batch_norm_grad(
    operand: Float,
    scale: Float,
    mean: Float,
    variance: Float,
    grad_output: Float,
    *,
    epsilon: F32,
    feature_index: Axis,
) -> list[Type]:
    vector = _per_feature("batch_norm_grad", [operand, grad_output], [scale, mean, variance], feature_index)
    return [operand, vector, vector]


_Bound = Annotated[Type, Accepts("biuf", rank=0)]


@op(Syntax(distribution="rng_distribution"), traits=EFFECTS)
def rng(a: _Bound, b: _Bound, shape: StaticExtents, *, rng_distribution: Distribution) -> Type:
    common_type("rng_c1", a, b)
    check(rng_distribution == "UNIFORM" or a.kind == "f", "rng_c2: a normal distribution needs floats")
    check(min(shape.values or [0]) >= 0, "rng_c3: a size cannot be negative")
    return a.with_shape(shape.values or [None] * (shape.length or 0))


@op(Syntax(algorithm="rng_algorithm"), kinds="iuf")
def rng_bit_generator(
    initial_state: Type, *, rng_algorithm: RngAlgorithm, results: Sequence[Type]
) -> list[Type]:
    check(len(results) == 2 and results[1].is_static, "expected the new state and an output of static shape")
    return [common_shape("rng_bit_generator_c1", results[0], initial_state), results[1]]
