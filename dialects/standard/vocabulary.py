"""Constants and Python's operators, spelled in `arith`. As there, integers are signed unless they are bits."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects import arith, math, scf
from xdsl.ir import Operation

from ..core.attributes import stock_attribute
from ..core.builder import Operand, Value, Vocabulary
from ..core.stock.definition import definition_of
from ..core.types import Array, Type, scalar, tensor
from .elementwise import PREDICATES
from .ops import named

_ON_INTEGERS_AND_FLOATS: dict[str, tuple[type[Operation] | None, type[Operation] | None]] = {
    "add": (arith.AddiOp, arith.AddfOp),
    "sub": (arith.SubiOp, arith.SubfOp),
    "mul": (arith.MuliOp, arith.MulfOp),
    "div": (arith.DivSIOp, arith.DivfOp),
    "pow": (math.IPowIOp, math.PowFOp),
    "and": (arith.AndIOp, None),
    "or": (arith.OrIOp, None),
    "xor": (arith.XOrIOp, None),
    "neg": (None, arith.NegfOp),
}


class _Vocabulary(Vocabulary):
    def constant(self, array: Array) -> Value:
        return self.constant_like(array, tensor(array.shape, array.dtype))

    def constant_like(self, array: Array, type: Type) -> Value:
        element = (type.element or type.attribute) if type.known_dtype == array.dtype else array.dtype
        type = scalar(element) if type.is_scalar and not array.ndim else tensor(array.shape, element)
        return definition_of(arith.ConstantOp)(value=stock_attribute(array, type), result=type)

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        first = next(operand for operand in operands if isinstance(operand, Value))
        is_float = first.kind == "f"
        if name in ("lt", "le", "gt", "ge"):
            return _compare(name, operands, first)
        if name == "neg" and not is_float:
            return self.operator("sub", [0, first])
        if name == "not" and not is_float:
            return self.operator("xor", [first, True if first.kind == "b" else -1])
        kind = _ON_INTEGERS_AND_FLOATS.get(name, (None, None))[is_float]
        return definition_of(kind)(*operands, result=first.type) if kind else super().operator(name, operands)

    def spellings(self, name: str, operands: Sequence[Operand]) -> Sequence[Value]:
        if name in ("lt", "le", "gt", "ge"):
            readings = {"arith.cmpf": "o", "arith.cmpi": "s"}
            return [
                named(op)(*operands, predicate=PREDICATES[op].index(x + name)) for op, x in readings.items()
            ]
        kinds = filter(None, _ON_INTEGERS_AND_FLOATS.get(name, ()))
        return [definition_of(kind)(*operands) for kind in kinds] or [super().operator(name, operands)]

    def terminate(self, results: Sequence[Value]) -> None:
        definition_of(scf.YieldOp).many(*results, result=())


def _compare(name: str, operands: Sequence[Operand], first: Value) -> Value:
    op, reading = (
        ("arith.cmpf", "o") if first.kind == "f" else ("arith.cmpi", "s" if first.kind == "i" else "u")
    )
    predicate = PREDICATES[op].index(reading + name)
    return named(op)(*operands, predicate=predicate, result=first.type.with_element(np.bool_))


VOCABULARY = _Vocabulary()
