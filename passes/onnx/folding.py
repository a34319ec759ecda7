"""Constant folding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ...dialects import onnx
from ...dialects.core.builder import Value
from ...dialects.core.errors import Declined, require
from ...dialects.core.regions import inlined
from ...dialects.core.sizes import remembering
from ...dialects.core.structure import is_pure
from ...dialects.core.types import Array
from ...dialects.onnx.domains import DEFAULT
from ...dialects.onnx.entries import known_entries
from ...dialects.onnx.types import is_absent, narrowest
from ..engine.constants import evaluate
from ..engine.driver import RuleSet
from ..engine.rules import rule
from .refinement import Refine, returning_in_parts
from .shapes import infer_shapes

_SMALL = 4096
"""A result of up to this many bytes is folded even if its operands are smaller."""
# Runtimes look for a DequantizeLinear, to keep the weights behind it quantized.
_NEVER = ("Constant", "DequantizeLinear")
_FOLDABLE = [DEFAULT[name] for name in dir(DEFAULT) if name not in _NEVER and not DEFAULT[name].schema.graphs]


@rule(onnx.Identity, onnx.Cast, onnx.CastLike)
def drop_identity(x: Value, like: Value | None = None, *, op: Operation, **rounding: Any) -> Value:
    result = Value(op.results[0]).type
    require(op.name == onnx.Identity.name or x.dtype == result.dtype, "it changes the element type")
    require(narrowest(x.type, result) == x.type, "its result has a better known type")
    return x


@rule(onnx.Shape, onnx.Gather, onnx.Slice)
def fold_known_sizes(*operands: Value | None, op: Operation, **attributes: Any) -> Array:
    result = Value(op.results[0])
    entries = known_entries(result)
    is_static = entries is not None and all(isinstance(entry, int) for entry in entries)
    require(is_static, "it is not a list of static sizes")
    return np.array(entries, result.dtype).reshape(result.shape)


@rule(onnx.Size)
def fold_size(x: Value) -> Array:
    return np.array(x.type.size, np.int64)


@rule(*_FOLDABLE)
def fold_constants(*operands: Array | None, op: Operation, **attributes: Any) -> Sequence[Array]:
    require(is_pure(op), "it draws random numbers")
    types = [Value(result).type for result in op.results]
    require(not any(map(is_absent, types)), "one of its results is left empty")
    allowed = max(_SMALL, sum(operand.nbytes for operand in operands if operand is not None))
    expected = sum(type.size * type.dtype.itemsize for type in types if type.is_static)
    require(expected <= allowed, "its result would make the model larger")
    results = evaluate(op, operands)  # pyright: ignore[reportArgumentType]
    if results is None:
        raise Declined("it cannot be run")
    require(sum(result.nbytes for result in results) <= allowed, "its result would make the model larger")
    return list(results)


@rule(onnx.If)
def take_known_branch(condition: Array, *, op: Operation) -> list[Value]:
    require(condition.size == 1, "its condition is not one value")
    return inlined(op.regions[0 if condition.item() else 1], [])


FOLDING = RuleSet(Refine(), drop_identity, fold_known_sizes, fold_size, fold_constants, take_known_branch)


@dataclass(frozen=True)
class FoldConstantsPass(ModulePass):
    """Fold ONNX ops on constants and on static shapes, unless that makes the model larger."""

    name = "constprop-onnx"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        infer_shapes(op)
        with remembering(), returning_in_parts(op):
            FOLDING.apply(op)
