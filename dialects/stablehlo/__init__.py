"""StableHLO, and the dialects that come with it. Import it as `hlo`, and write `hlo.add(a, b)`."""

from xdsl.ir import Dialect

from . import (
    checks,
    chlo,
    control,
    distributed,
    dynamic,
    elementwise,
    indexing,
    linear,
    numerics,
    reductions,
    sdy,
    shaping,
)
from .attributes import ATTRIBUTES, TOKEN
from .definition import OPS, VOCABULARY, HloOp
from .mhlo import MHLO
from .quant import UniformQuantized

_BY_NAME = {
    name: op
    for family in (
        control,
        distributed,
        dynamic,
        elementwise,
        indexing,
        linear,
        numerics,
        reductions,
        shaping,
    )
    for name, op in vars(family).items()
    if isinstance(op, HloOp) and op.name.startswith("stablehlo.") and not name.startswith("_")
}
globals().update(_BY_NAME)  # `__init__.pyi` tells editors of them
__all__ = ["DIALECTS", "OPS", "TOKEN", "VOCABULARY", "checks", "chlo", "sdy"]
__all__ += _BY_NAME  # pyright: ignore[reportUnsupportedDunderAll]


def _dialect(name: str) -> Dialect:
    ops = [definition.op_class for definition in OPS.values() if definition.name.startswith(f"{name}.")]
    attributes = [*ATTRIBUTES, *sdy.ATTRIBUTES, UniformQuantized]
    return Dialect(name, [*ops], [kind for kind in attributes if kind.name.startswith(f"{name}.")])


DIALECTS = {name: _dialect(name) for name in ("stablehlo", "chlo", "check", "interpreter", "quant", "sdy")}
DIALECTS["mhlo"] = MHLO
