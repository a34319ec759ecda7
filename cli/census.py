"""How many ops of each kind a module has, and how large its constants are."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ..dialects.core.dense import TensorAttr
from ..dialects.core.errors import op_name
from ..dialects.core.registry import REGISTRY
from ..dialects.core.structure import is_terminator, walk
from ..dialects.core.types import bit_width


class Census(NamedTuple):
    ops: Counter[str]
    bytes: int


def nodes_of(module: ModuleOp) -> list[Operation]:
    scaffolding = (ModuleOp.name, FuncOp.name, *REGISTRY.conventions.placeholders)
    return [op for op in walk(module) if op.name not in scaffolding and not is_terminator(type(op))]


def weights_of(ops: Sequence[Operation]) -> tuple[int, int]:
    """The numbers in their constants, and the bytes that those take."""
    attributes = (attribute for op in ops for attribute in (op.attributes | op.properties).values())
    arrays = [each.data for each in attributes if isinstance(each, TensorAttr) and each.data.dtype != object]
    bits = sum(array.size * (8 if array.dtype == bool else bit_width(array.dtype)) for array in arrays)
    return sum(array.size for array in arrays), bits // 8


def census(module: ModuleOp) -> Census:
    ops = nodes_of(module)
    return Census(Counter(map(op_name, ops)), weights_of(ops)[1])


def compared(before: Census, after: Census) -> Iterator[str]:
    yield f"{'before':>13} {'after':>13}"
    for name in sorted(before.ops | after.ops):
        yield f"{before.ops[name]:13,} {after.ops[name]:13,} {name}"
    yield f"{before.ops.total():13,} {after.ops.total():13,} ops"
    yield f"{before.bytes:13,} {after.bytes:13,} bytes of constants"
