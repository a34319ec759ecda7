"""Tells the user which numeric ops `tf-to-stablehlo` left, and why."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ...dialects.core.errors import op_name
from ...dialects.core.labels import caller_labels
from ...dialects.core.structure import functions_of, reachable, walk
from ...dialects.core.types import view
from ...dialects.tf.ops import OPS
from ..engine.given_shapes import spell_shapes
from ..engine.pipeline import PartlyDone
from .lowering import LOWERING


def _is_unknown(op: Operation) -> bool:
    return op_name(op).removeprefix("tf.") not in OPS


def _is_numeric(op: Operation) -> bool:
    """A known op with no lowering, such as `Unique`, is meant for the host."""
    return (
        op_name(op).startswith("tf.")
        and (_is_unknown(op) or bool(LOWERING.candidates(op.name)))
        and bool(op.results)
        and all(view(type).kind != "O" for type in (*op.operand_types, *op.result_types))
    )


def _example(entries: Sequence[FuncOp]) -> str:
    """A value for `shapes` that names each dynamic input."""
    inputs = (
        (name, view(function.args[index].type))
        for function in entries
        for index, (name, _) in caller_labels(function).items()
    )
    dynamic = {name: type for name, type in inputs if type.element is not None and not type.is_static}
    return spell_shapes(
        (name, [1 if size is None else size for size in type.dims or [None]])
        for name, type in dynamic.items()
    )


def warn_of_leftovers(module: ModuleOp, entries: Sequence[FuncOp], reasons: Mapping[Operation, str]) -> None:
    counts, why = Counter[str](), dict[str, str]()
    for op in (op for function in reachable(entries, functions_of(module)) for op in walk(function)):
        if _is_numeric(op):
            counts[name := op_name(op)] += 1
            if op in reasons or _is_unknown(op):
                why.setdefault(name, reasons.get(op, "passwright does not know it"))
    if not counts:
        return
    lines = [
        f"{name}{f' ({count} times)' if count > 1 else ''}: "
        + why.get(name, "it is inside a call or control flow that was not lowered")
        for name, count in counts.items()
    ]
    if example := _example(entries):
        lines.append(f'Give the shapes of the inputs, as in tf-to-stablehlo{{shapes="{example}"}}')
    warnings.warn(
        "\n  ".join(["tf-to-stablehlo left numeric ops unlowered:", *lines]), PartlyDone, stacklevel=1
    )
