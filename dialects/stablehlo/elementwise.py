"""Ops that work element by element."""

import numpy as np

from ..core.errors import check
from ..core.types import Type, bit_width, tensor
from . import forms
from .codecs import Accuracy, Direction, Natural32, Ordering
from .constraints import (
    NUMBERS,
    AxisTensor,
    Float,
    Pred,
    Tensor,
    boolean,
    common_element,
    common_shape,
    common_type,
    dims,
    element_kind,
    shapes_agree,
    with_element,
)
from .definition import HloOp, op
from .quant import expressed, quantization
from .syntax import COMPLEX, SAME, SELECT, Syntax

_SAME = Syntax(SAME)


def _unary(name: str, kinds: str) -> HloOp:
    def infer(operand: Type) -> Type:
        return operand

    return HloOp(name, infer, _SAME, kinds=kinds, elementwise=True)


def _transcendental(name: str) -> HloOp:
    def infer(operand: Type, *, result_accuracy: Accuracy | None = None) -> Type:
        return operand

    return HloOp(name, infer, _SAME, kinds="fcq", elementwise=True)


def _binary(name: str, kinds: str, commutative: bool = False) -> HloOp:
    def infer(lhs: Type, rhs: Type) -> Type:
        return lhs if lhs is rhs else common_type(f"{name}_c1", lhs, rhs)

    return HloOp(name, infer, _SAME, kinds=kinds, elementwise=True, commutative=commutative)


ceil = _unary("ceil", "fq")
count_leading_zeros = _unary("count_leading_zeros", "iu")
floor = _unary("floor", "fq")
negate = _unary("negate", "iufcq")
not_ = _unary("not", "biu")
popcnt = _unary("popcnt", "iu")
round_nearest_afz = _unary("round_nearest_afz", "fq")
round_nearest_even = _unary("round_nearest_even", "fq")
sign = _unary("sign", "ifcq")

cbrt = _transcendental("cbrt")
cosine = _transcendental("cosine")
exp2 = _transcendental("exp2")
exponential = _transcendental("exponential")
exponential_minus_one = _transcendental("exponential_minus_one")
log = _transcendental("log")
log2 = _transcendental("log2")
log_plus_one = _transcendental("log_plus_one")
logistic = _transcendental("logistic")
rsqrt = _transcendental("rsqrt")
sine = _transcendental("sine")
sqrt = _transcendental("sqrt")
tan = _transcendental("tan")
tanh = _transcendental("tanh")

and_ = _binary("and", "biu", commutative=True)
atan2 = _binary("atan2", "fcq")
divide = _binary("divide", "iufcq")
maximum = _binary("maximum", NUMBERS, commutative=True)
minimum = _binary("minimum", NUMBERS, commutative=True)
multiply = _binary("multiply", NUMBERS, commutative=True)
or_ = _binary("or", "biu", commutative=True)
power = _binary("power", "iufcq")
remainder = _binary("remainder", "iufcq")
shift_left = _binary("shift_left", "iu")
shift_right_arithmetic = _binary("shift_right_arithmetic", "iu")
shift_right_logical = _binary("shift_right_logical", "iu")
subtract = _binary("subtract", "iufcq")
xor = _binary("xor", "biu", commutative=True)


@op(_SAME, elementwise=True, commutative=True)
def add(lhs: AxisTensor, rhs: AxisTensor, *, result: AxisTensor | None = None) -> Type:
    a, b, out = map(quantization, (lhs, rhs, result or lhs))
    if a is None and b is None and out is None:
        return lhs if lhs is rhs else common_type("add_c1", lhs, rhs)
    check(a and b and out, "add_c2: the operands and the result must all be quantized, or none")
    assert a and b and out
    check(a.storage == b.storage == out.storage, "add_c3: the storage types differ")
    check(a.expressed == b.expressed == out.expressed, "add_c4: the expressed types differ")
    check({a.axis, b.axis} - {None} == {out.axis} - {None}, "add_c5: the quantized dimensions differ")
    return with_element(common_shape("add_c1", lhs, rhs), result or lhs)


@op(_SAME, kinds="fq", elementwise=True)
def fma(a: Type, b: Type, c: Type) -> Type:
    return common_type("fma_c1", a, b, c)


def real_part(type: Type) -> Type:
    return with_element(type, tensor((), np.finfo(type.dtype).dtype)) if type.kind == "c" else type


def complex_of(type: Type) -> Type:
    check(type.dtype in (np.float32, np.float64), f"a complex number has parts of f32 or f64, not {type}")
    return with_element(type, tensor((), np.result_type(type.dtype, np.complex64)))


@op(_SAME, kinds="ifcq", elementwise=True)
def abs(operand: Type) -> Type:
    return real_part(operand)


@op(_SAME, kinds="fc", elementwise=True)
def real(operand: Type) -> Type:
    return real_part(operand)


@op(_SAME, kinds="fc", elementwise=True)
def imag(operand: Type) -> Type:
    return real_part(operand)


@op(Syntax(COMPLEX), kinds="f", elementwise=True)
def complex(lhs: Type, rhs: Type) -> Type:
    return complex_of(common_type("complex_c1", lhs, rhs))


@op(Syntax(), elementwise=True)
def is_finite(x: Float) -> Type:
    return boolean(x)


@op(forms.Compare(), elementwise=True)
def compare(
    lhs: Tensor, rhs: Tensor, *, comparison_direction: Direction, compare_type: Ordering | None = None
) -> Type:
    return boolean(common_type("compare_c1", lhs, rhs))


@op(Syntax(SELECT), elementwise=True)
def select(pred: Pred, on_true: Tensor, on_false: Tensor) -> Type:
    chosen = common_type("select_c2", on_true, on_false)
    return common_shape("select_c1", chosen, pred) if pred.rank else chosen


@op(_SAME, elementwise=True)
def clamp(min: Tensor, operand: Tensor, max: Tensor) -> Type:
    common_element("clamp_c3", operand, min, max)
    return common_shape("clamp_c1", operand, *(bound for bound in (min, max) if bound.rank))


@op(_SAME, elementwise=True)
def convert(operand: Tensor, *, result: Tensor) -> Type:
    return with_element(operand, result)


@op(Syntax())
def bitcast_convert(operand: AxisTensor, *, result: AxisTensor) -> Type:
    check((operand.kind == "c") == (result.kind == "c"), "bitcast_convert_c2: only one side is complex")
    source, target = bit_width(operand.dtype), bit_width(result.dtype)
    if source == target:
        return with_element(operand, result)
    count, rest = divmod(max(source, target), min(source, target))
    check(rest == 0, f"bitcast_convert_c1: {source} and {target} bits do not divide")
    if source > target:
        return result.with_shape([*dims(operand), count])
    check(
        shapes_agree(dims(operand)[-1:], [count]), f"bitcast_convert_c1: the last dimension must be {count}"
    )
    return result.with_shape(dims(operand)[:-1])


@op(forms.FloatFormat(SAME), elementwise=True)
def reduce_precision(operand: Float, *, exponent_bits: Natural32, mantissa_bits: Natural32) -> Type:
    check(exponent_bits >= 1, "reduce_precision_c2: there must be at least one exponent bit")
    return operand


@op(_SAME, kinds="fqa", elementwise=True)
def uniform_quantize(operand: Type, *, result: Type) -> Type:
    check(element_kind(result) in "qa", "uniform_quantize: the result must be quantized")
    common_element("uniform_quantize_c2", expressed(operand), expressed(result))
    return with_element(operand, result)


@op(_SAME, kinds="qa", elementwise=True)
def uniform_dequantize(operand: Type) -> Type:
    return with_element(operand, expressed(operand))
