"""The class that reads and builds each op: xDSL's, unless we have one that takes more."""

from xdsl.dialects import arith, math, scf, tensor
from xdsl.irdl import IRDLOperation

from ..core.ops import OpDef
from ..core.stock.definition import definition_of
from . import control, elementwise, tensors
from .shape import SHAPE

_STOCK = [
    kind for each in (arith.Arith, math.Math, tensor.Tensor, scf.Scf, SHAPE) for kind in each.operations
]
OPS: dict[str, type[IRDLOperation]] = {
    kind.name: kind
    for kind in (*_STOCK, *elementwise.OPS, *tensors.OPS, *control.OPS)
    if issubclass(kind, IRDLOperation)
}


def named(name: str) -> OpDef:
    return definition_of(OPS[name])


def is_elementwise(name: str) -> bool:
    return name.startswith(("arith.", "math.")) and name != arith.ConstantOp.name
