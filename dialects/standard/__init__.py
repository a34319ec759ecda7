"""xDSL's `arith`, `math`, `tensor` and `scf`, which real files mix with the other dialects."""

from xdsl.dialects import arith, math, scf, tensor

from .vocabulary import VOCABULARY

__all__ = ["DIALECTS", "VOCABULARY"]

DIALECTS = {dialect.name: dialect for dialect in (arith.Arith, math.Math, tensor.Tensor, scf.Scf)}
