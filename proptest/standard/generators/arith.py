"""How to draw `arith` and `math`."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import IndexType

from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.ops import OpDef
from ....dialects.core.types import DType, Type, bit_width, scalar
from ....dialects.standard.elementwise import PREDICATES
from ....dialects.standard.ops import OPS, is_elementwise, named
from ....interp.standard.arith import DIVISIONS
from ...draw.draft import Draft, generates

INDEX = scalar(IndexType())
_OVERFLOWS = [None] * 4 + [arith.IntegerOverflowAttr([flag]) for flag in arith.IntegerOverflowFlag]
_FASTMATH = [None] * 6 + ["nnan", "ninf"]
"""The other flags let a pass change a result by any amount."""
_NUMBERS = {
    "i": [*map(np.dtype, ("i4", "i8", "i1", "i2", "?"))],
    "f": [*map(np.dtype, ("f4", "f8", "f2"))],
}


def _flags(d: Draft) -> None:
    for name, options in (("overflowFlags", _OVERFLOWS), ("fastmath", _FASTMATH)):
        if name in d.op.defaults:
            d.attribute(name, options)


def _like(d: Draft, kind: str) -> Type:
    """The result's shape, with other elements."""
    dtype = d.any_dtype("f" if kind == "f" else "bi")
    return d.type.with_element(INDEX.attribute if dtype == np.int64 and d.flag() else dtype)


def _is_on_floats(op: OpDef) -> bool:
    return is_elementwise(op.name) and "fastmath" in op.defaults and op.name not in (*_CASTS, *PREDICATES)


_CASTS = {
    "arith.extsi": ("i", "i", 1),
    "arith.extui": ("i", "i", 1),
    "arith.trunci": ("i", "i", -1),
    "arith.extf": ("f", "f", 1),
    "arith.truncf": ("f", "f", -1),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp"), ("i", "f", None)),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), ("f", "i", None)),
    **dict.fromkeys(("arith.bitcast", "tensor.bitcast"), ("if", "if", 0)),
}
"""The kinds of operand and result, and the sign of the change in width."""


def _sources(name: str, result: DType) -> list[DType]:
    kinds, _, change = _CASTS[name]
    options = (dtype for kind in kinds for dtype in _NUMBERS[kind])
    return [each for each in options if change in (None, np.sign(bit_width(result) - bit_width(each)))]


def cast(d: Draft) -> Sequence[Value]:
    require(d.type.attribute != INDEX.attribute and d.type.element != INDEX.attribute, "it gives no index")
    d.operand_of(d.type.with_element(d.pick(_sources(d.op.name, d.dtype))))
    _flags(d)
    return d.build(result=d.type)


for _name, (_, _kinds, _) in _CASTS.items():
    _dtypes = [dtype for kind in _kinds for dtype in _NUMBERS[kind] if _sources(_name, dtype)]
    generates(OPS[_name], dtypes=_dtypes, fits=True)(cast)


@generates(OPS["arith.index_cast"], OPS["arith.index_castui"], kinds="bi", fits=True)
def index_cast(d: Draft) -> Sequence[Value]:
    gives_index = INDEX.attribute in (d.type.attribute, d.type.element)
    d.operand_of(d.type.with_element(d.any_dtype("bi") if gives_index else INDEX.attribute))
    return d.build(result=d.type)


@generates(*(OPS[name] for name in OPS if _is_on_floats(named(name))), kinds="f", fits=True)
def on_floats(d: Draft) -> None:
    for _ in OPS[d.op.name].get_irdl_definition().operands:
        d.operand(d.shape)
    _flags(d)


@generates(math.FPowIOp, kinds="f", fits=True)
def float_power(d: Draft) -> None:
    d.operand(d.shape)
    d.operand_of(d.type.with_element(d.any_dtype("i")))
    _flags(d)


@generates(*(OPS[f"math.is{what}"] for what in ("nan", "inf", "finite", "normal")), kinds="b", fits=True)
def classification(d: Draft) -> Sequence[Value]:
    d.operand_of(_like(d, "f"))
    return d.build(result=d.type)


@generates(arith.AddiOp, arith.SubiOp, arith.MuliOp, kinds="bi", fits=True)
def wrapping(d: Draft) -> None:
    d.operand(d.shape)
    d.operand(d.shape)
    _flags(d)


@generates(OPS["arith.addui_extended"], kinds="bi", fits=True)
def add_with_carry(d: Draft) -> Sequence[Value]:
    d.operand(d.shape)
    d.operand(d.shape)
    return d.build(result=[d.type, d.type.with_element(np.bool_)])


@generates(*(OPS[name] for name in DIVISIONS), math.IPowIOp, kinds="bi", fits=True)
def division(d: Draft) -> None:
    """A program that is undefined tests nothing, so the second operand is most often positive."""
    d.operand(d.shape)
    d.operand(d.shape, within=d.pick(((1, 2 if d.kind == "b" else 9), None)))


@generates(arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp, kinds="bi", fits=True)
def shift(d: Draft) -> None:
    d.operand(d.shape)
    d.operand(d.shape, within=None if d.flag() else (0, bit_width(d.dtype)))
    _flags(d)


@generates(*(OPS[name] for name in PREDICATES), kinds="b", fits=True)
def comparison(d: Draft) -> Sequence[Value]:
    type = _like(d, d.op.name[-1])
    d.operand_of(type)
    d.operand_of(type)
    d.attribute("predicate", range(len(PREDICATES[d.op.name])))
    _flags(d)
    return d.build(result=d.type)


@generates(OPS["arith.select"], kinds="bif", fits=True)
def select(d: Draft) -> None:
    d.operand_of(d.pick((scalar(np.bool_), d.type.with_element(np.bool_))))
    d.operand(d.shape)
    d.operand(d.shape)
