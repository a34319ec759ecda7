"""How to draw `arith`."""

from collections.abc import Sequence

from xdsl.dialects import arith

from ....dialects.core.builder import Value
from ....dialects.core.types import bit_width, scalar
from ...draw.draft import Draft, generates

_OVERFLOWS = [None] * 4 + [arith.IntegerOverflowAttr([flag]) for flag in arith.IntegerOverflowFlag]


@generates(arith.AddiOp, arith.SubiOp, arith.MuliOp, kinds="bi", fits=True)
def wrapping(d: Draft) -> None:
    d.operand(d.shape)
    d.operand(d.shape)
    d.attribute("overflowFlags", _OVERFLOWS)


@generates(arith.ShLIOp, arith.ShRUIOp, arith.ShRSIOp, kinds="bi", fits=True)
def shift(d: Draft) -> None:
    d.operand(d.shape)
    d.operand(d.shape, within=None if d.flag() else (0, bit_width(d.dtype)))
    if "overflowFlags" in d.op.defaults:
        d.attribute("overflowFlags", _OVERFLOWS)


@generates(arith.CmpiOp, arith.CmpfOp, kinds="b", fits=True)
def comparison(d: Draft) -> Sequence[Value]:
    is_float = d.op.name == arith.CmpfOp.name
    type = scalar(d.any_dtype("f" if is_float else "bi"))
    d.operand_of(type)
    d.operand_of(type)
    predicates = arith.CMPF_COMPARISON_OPERATIONS if is_float else arith.CMPI_COMPARISON_OPERATIONS
    d.attribute("predicate", range(len(predicates)))
    return d.build(result=d.type)
