"""What a body of one block yields, and copying it to another place."""

from collections.abc import Sequence

from xdsl.ir import Region, SSAValue

from .builder import Value, current_builder
from .structure import is_terminator


def yielded(region: Region) -> Sequence[SSAValue]:
    assert region.block.last_op is not None
    return region.block.last_op.operands


def inlined(body: Region, arguments: Sequence[Value]) -> list[Value]:
    """Copy a region's ops here, and return what it yields."""
    mapped: dict[SSAValue, SSAValue] = {old: new.ssa for old, new in zip(body.block.args, arguments)}
    for op in body.block.ops:
        if is_terminator(type(op)):
            return [Value(mapped.get(operand, operand)) for operand in op.operands]
        mapped.update(zip(op.results, (new.ssa for new in current_builder().insert(op.clone(mapped)))))
    return []
