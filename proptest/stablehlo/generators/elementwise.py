"""How to draw the ops that work element by element."""

from collections.abc import Sequence

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.types import DType, Ints, bit_width, kind_of, tensor
from ...draw.draft import Draft, generates
from ...draw.shapes import broadcast_pair

_UNARY = {
    "f": "ceil floor round_nearest_afz round_nearest_even chlo.erf chlo.erfc chlo.erf_inv chlo.lgamma"
    " chlo.digamma chlo.bessel_i1e",
    "fc": "cosine sine tan tanh exponential exponential_minus_one log log_plus_one logistic sqrt rsqrt cbrt exp2"
    " log2 chlo.conj chlo.acos chlo.asin chlo.atan chlo.acosh chlo.asinh chlo.atanh chlo.cosh chlo.sinh"
    " chlo.tan chlo.square",
    "ifc": "sign",
    "iufc": "negate",
    "biu": "not",
    "iu": "popcnt count_leading_zeros",
}
_BINARY = {
    "biufc": "add multiply maximum minimum",
    "iufc": "subtract divide power",
    "iuf": "remainder",
    "fc": "atan2",
    "f": "chlo.next_after",
    "biu": "and or xor",
    "iu": "shift_left shift_right_logical shift_right_arithmetic chlo.mulhi",
}
_DIRECTIONS = ("LT", "EQ", "GT", "LE", "GE", "NE")


def unary(d: Draft) -> None:
    d.lead()


def binary(d: Draft) -> None:
    d.operand(d.lead().shape)


for table, function in ((_UNARY, unary), (_BINARY, binary)):
    for kinds, names in table.items():
        ops = (hlo.OPS[name if "." in name else f"stablehlo.{name}"] for name in names.split())
        generates(*ops, kinds=kinds, fits=True)(function)
generates(hlo.optimization_barrier, fits=True)(unary)


def _complex_of(dtype: DType) -> DType:
    return np.dtype(f"c{2 * dtype.itemsize}")


@generates(hlo.abs, kinds="if", fits=True)
def magnitude(d: Draft) -> None:
    may_be_complex = d.is_free and d.dtype in (np.float32, np.float64)
    d.lead(_complex_of(d.dtype) if may_be_complex and d.pick((False, False, False, True)) else None)


@generates(hlo.is_finite, hlo.chlo.is_inf, hlo.chlo.is_pos_inf, hlo.chlo.is_neg_inf, kinds="b", fits=True)
def classify(d: Draft) -> None:
    d.lead(d.any_dtype("f"))


def orders(d: Draft, kind: str) -> Sequence[str | None]:
    # The sign of a NaN that arithmetic makes is nobody's promise, and a total order would show it.
    total = ("TOTALORDER",) * (kind == "f" and (d.moderate or d.is_alone))
    return (None, None, {"f": "FLOAT", "c": "FLOAT", "i": "SIGNED"}.get(kind, "UNSIGNED"), *total)


@generates(hlo.compare, kinds="b", fits=True)
def compare(d: Draft) -> None:
    x = d.lead(d.any_dtype())
    d.operand(x.shape, x.dtype)
    d.attribute("comparison_direction", _DIRECTIONS)
    d.attribute("compare_type", orders(d, x.kind))


def _whole_or_scalar(d: Draft) -> Ints:
    return d.pick((d.shape, d.shape, d.shape, ()))


@generates(hlo.select, fits=True)
def select(d: Draft) -> None:
    d.operand(_whole_or_scalar(d), bool)
    d.operand(d.shape)
    d.operand(d.shape)


@generates(hlo.clamp, fits=True)
def clamp(d: Draft) -> None:
    for shape in (_whole_or_scalar(d), d.shape, _whole_or_scalar(d)):
        d.operand(shape)


@generates(hlo.fma, kinds="f", fits=True)
def fma(d: Draft) -> None:
    for _ in range(3):
        d.operand(d.shape)


@generates(hlo.convert, fits=True)
def convert(d: Draft) -> Sequence[Value]:
    return d.build(result=d.lead(d.any_dtype()).type.with_element(d.dtype))


@generates(hlo.bitcast_convert, kinds="iuf", ranks=range(4), fits=True)
def bitcast_convert(d: Draft) -> Sequence[Value]:
    width, source = bit_width(d.dtype), d.any_dtype("iuf")
    ratio, shape = bit_width(source) / width, d.shape
    if ratio > 1 and shape[-1:] != (ratio,):
        source, ratio = np.dtype(f"{d.pick('iu')}{width // 8}"), 1
    d.given(shape[:-1] if ratio > 1 else (*shape, round(1 / ratio)) if ratio < 1 else shape, source)
    return d.build(result=tensor(shape, d.dtype))


@generates(hlo.reduce_precision, kinds="f", fits=True)
def reduce_precision(d: Draft) -> None:
    d.lead()
    d.attribute("exponent_bits", (8, 5, 11, 2, 4))
    d.attribute("mantissa_bits", (7, 10, 23, 2, 1))


@generates(hlo.complex, kinds="c", fits=True)
def complex_(d: Draft) -> None:
    d.operand(d.lead(part := np.finfo(d.dtype).dtype).shape, part)


@generates(hlo.real, hlo.imag, dtypes=["float32", "float32", "float64"], fits=True)
def part(d: Draft) -> None:
    d.lead(d.pick((_complex_of(d.dtype), _complex_of(d.dtype), d.dtype)))


@generates(hlo.chlo.asin_acos_kernel, kinds="c", fits=True)
def arcsine_kernel(d: Draft) -> None:
    d.lead()


def _place(d: Draft) -> None:
    """The second operand of a series. It stays clear of the poles where other ops would magnify them."""
    is_spread = "broadcast" in d.op.name and d.rank > 0 and d.flag()
    d.operand(d.shape[is_spread:], within=None if d.is_alone and d.flag() else (0.25, 9.0))
    if is_spread:
        d.set(broadcast_dimensions=range(1, d.rank))


@generates(hlo.chlo.zeta, hlo.chlo.broadcast_zeta, kinds="f", fits=True)
def zeta(d: Draft) -> None:
    d.operand(d.shape, within=None if d.is_alone and d.flag() else (1.5, 6.0))
    _place(d)


@generates(hlo.chlo.polygamma, hlo.chlo.broadcast_polygamma, kinds="f", fits=True)
def polygamma(d: Draft) -> None:
    d.constant(np.full(d.shape, d.between(0, 3)), d.dtype)
    _place(d)


def broadcasting(d: Draft, dtype: DType | None = None) -> None:
    if not d.rank or not d.flag():
        return broadcast_pair(d, dtype)
    axes = d.attribute(
        "broadcast_dimensions", [range(1, d.rank), range(1, d.rank), sorted(d.permutation(d.rank)[1:])]
    )
    for shape in d.pick((list, reversed))([d.shape, [d.shape[axis] for axis in axes]]):
        d.operand(shape, dtype)
    return None


for kinds, names in _BINARY.items():
    spellings = (f"chlo.broadcast_{name.removeprefix('chlo.')}" for name in names.split())
    generates(*(hlo.OPS[name] for name in spellings if name in hlo.OPS), kinds=kinds, fits=True)(broadcasting)


@generates(hlo.chlo.broadcast_complex, kinds="c", fits=True)
def broadcast_complex(d: Draft) -> None:
    broadcasting(d, np.finfo(d.dtype).dtype)


@generates(hlo.chlo.broadcast_compare, kinds="b", fits=True)
def broadcast_compare(d: Draft) -> None:
    broadcasting(d, dtype := d.any_dtype("biuf"))
    d.attribute("comparison_direction", _DIRECTIONS)
    d.attribute("compare_type", orders(d, kind_of(dtype)))


@generates(hlo.chlo.broadcast_select, fits=True)
def broadcast_select(d: Draft) -> None:
    d.operand(d.broadcastable(d.shape), bool)
    broadcast_pair(d)


@generates(hlo.chlo.constant, fits=True)
def chlo_constant(d: Draft) -> None:
    d.set(value=np.full(d.shape, d.between(0, 2), d.dtype))


@generates(hlo.chlo.constant_like, kinds="iuf", fits=True)
def constant_like(d: Draft) -> None:
    d.lead()
    d.set(value=d.dtype.type(d.between(0, 2)))
