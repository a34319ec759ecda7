"""`arith`, `math`, `tensor`, `scf` and `shape`, which real files mix with the other dialects."""

from xdsl.dialects import arith, math, scf, tensor
from xdsl.ir import Dialect

from .ops import OPS
from .shape import SHAPE
from .vocabulary import VOCABULARY

__all__ = ["DIALECTS", "VOCABULARY"]


def _completed(stock: Dialect) -> Dialect:
    kinds = [kind for kind in OPS.values() if kind.dialect_name() == stock.name]
    interfaces = [arith.ArithConstantMaterializationInterface()] * (stock is arith.Arith)
    return Dialect(stock.name, [*kinds], [*stock.attributes], [*interfaces])


DIALECTS = {each.name: _completed(each) for each in (arith.Arith, math.Math, tensor.Tensor, scf.Scf, SHAPE)}
