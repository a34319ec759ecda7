"""What a body of one block yields, and copying it to another place."""

from collections.abc import Callable, Iterable, Sequence

from xdsl.ir import Block, Operation, Region, SSAValue

from .builder import Value, current_builder
from .errors import InvalidIR
from .types import Type, view
from .xdsl_private import clone


def yielded(body: Region | Block) -> Sequence[SSAValue]:
    """The operands of the body's last op."""
    block = body.first_block if isinstance(body, Region) else body
    if block is None or block.last_op is None or (block is not body and block.next_block is not None):
        raise InvalidIR("a body must be one block")
    return block.last_op.operands


def yielded_types(body: Region | Block) -> list[Type]:
    return [view(value.type) for value in yielded(body)]


def inlined(
    body: Region,
    arguments: Iterable[Value],
    insert: Callable[[Operation], Sequence[Value] | None] | None = None,
) -> list[Value]:
    """Copy a body's ops, and return what the copy yields.

    Each goes to `insert`, by default the active builder's, which may return values to use for its results.
    """
    insert = insert or current_builder().insert
    mapped: dict[SSAValue, SSAValue] = {old: new.ssa for old, new in zip(body.block.args, arguments)}
    for op in list(body.block.ops)[:-1]:
        mapped.update(zip(op.results, (new.ssa for new in insert(clone(op, mapped)) or ())))
    return [Value(mapped.get(value, value)) for value in yielded(body)]
