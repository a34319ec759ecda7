"""What the search and the judge may know of StableHLO."""

from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Value
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import load
from ...dialects.core.structure import walk
from ...dialects.core.types import Array, kind_of, tensor, view
from ...dialects.stablehlo.attributes import COMPARISON_DIRECTION
from ...interp import Executable, Runner
from ...interp.execution import current_execution
from ..judge.noise import rounding_of
from ..testing import Rounding, Testing

_ROUNDINGS = {
    name if "." in name else f"stablehlo.{name}": rounding
    for rounding, names in {
        Rounding.SUM: "add subtract",
        Rounding.LONG_SUM: "dot_general convolution fft cholesky triangular_solve custom_call",
        Rounding.PRODUCT: "multiply divide power exponential logistic chlo.erfc chlo.square",
        Rounding.FUNCTION: "sqrt rsqrt cbrt exponential_minus_one log log_plus_one tanh sine cosine tan atan2",
        Rounding.NONE: "chlo.next_after chlo.top_k chlo.conj chlo.constant chlo.constant_like",
    }.items()
    for name in names.split()
}
_FOLDS = {op.name for op in (hlo.reduce, hlo.reduce_window, hlo.scatter, hlo.select_and_scatter)}
_ENUMERATIONS = {"comparison_direction": COMPARISON_DIRECTION.cases, "compare_type": (None, "TOTALORDER")}
"""The other types of comparison read as None."""


class _Testing(Testing):
    dtypes = (*Testing.dtypes, np.dtype(ml_dtypes.bfloat16), np.dtype("u4"), np.dtype("c8"))
    spreads_splats = True  # JAX's do
    hunting = "passwright.proptest.stablehlo.hunting.format:FORMAT"

    def spread(self, splat: Array) -> Value:
        type = tensor(splat.shape, splat.dtype)
        return hlo.broadcast_in_dim(np.asarray(splat.flat[0]), broadcast_dimensions=(), result=type)

    def rounding(self, op: Operation) -> Rounding:
        if op.name in _FOLDS:
            is_exact = all(rounding_of(inner) is Rounding.NONE for inner in walk(op))
            return Rounding.NONE if is_exact else Rounding.LONG_SUM
        is_modulus = op.name == hlo.abs.name and view(op.operand_types[0]).kind == "c"
        is_function = is_modulus or op.name.startswith("chlo.")
        return _ROUNDINGS.get(op.name, Rounding.FUNCTION if is_function else Rounding.NONE)

    def is_left_to_us(self, op: Operation) -> bool:
        is_xla_op = load("passwright.interp.xla.program:is_xla_op")  # it needs JAX
        return op.dialect_name() not in ("func", "builtin") and not is_xla_op(op, with_collectives=False)

    def has_no_finite_result(self, op: Operation, operands: Sequence[Any]) -> bool:
        if op.name not in (hlo.power.name, hlo.chlo.broadcast_power.name):
            return False
        base, exponent = map(np.asarray, operands)
        return kind_of(base.dtype) == "i" and bool((base == 0).any() and (exponent < 0).any())

    def encoding(self, op: Operation) -> Callable[..., Any] | None:
        return load("passwright.proptest.stablehlo.encodings:encoding_of")(op)

    def every_value(self, op: OpDef, name: str) -> Sequence[Any] | None:
        return _ENUMERATIONS.get(name) if op is hlo.compare else None

    def is_cast(self, op: OpDef) -> bool:
        return op is hlo.convert

    def broadcasts(self, op: OpDef) -> bool:
        return False


TESTING = _Testing()


def on_xla(module: ModuleOp, entry: str | None) -> Executable:
    return Runner("xla", current_execution().assets).compile(module, entry)
