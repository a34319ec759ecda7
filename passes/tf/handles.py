"""Finding, placing and replacing handle ops, in functional and in executor form."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ...dialects import tf
from ...dialects.core.errors import InvalidIR
from ...dialects.core.locations import describe
from ...dialects.core.structure import walk
from ...dialects.tf.executor import graph, island
from ...dialects.tf.handles import Identity, identity_of


def handles_in(function: FuncOp, kinds: frozenset[str]) -> dict[Identity, list[Operation]]:
    found: dict[Identity, list[Operation]] = {}
    for op in walk(function):
        if op.name in kinds and (identity := identity_of(op)) is not None:
            found.setdefault(identity, []).append(op)
    return found


def _features(op: Operation, whole_type: bool) -> Mapping[str, object]:
    types = {name: op.get_attr_or_prop(f"{name}_dtype") for name in ("key", "value")}
    return {"op": op.name, **{f"{name} type": type for name, type in types.items()}} | (
        {"type": op.results[0].type} if whole_type else {}
    )


def check_alike(first: Operation, others: Iterable[Operation], whole_type: bool) -> None:
    """Refuse handles that name one resource but disagree on what it is."""
    wanted = _features(first, whole_type)
    for op in others:
        for feature, value in _features(op, whole_type).items():
            if value != wanted[feature]:
                place = describe(first.location) or "its first handle"
                message = f"the resource {identity_of(op)} has the {feature} {value} here"
                raise InvalidIR(f"{message}, but {wanted[feature]} at {place}", op)


def _enclosing(op: Operation, block: Block) -> Operation:
    """The op of `block` that holds `op`. For an op in a later block of the function, its terminator."""
    found = block.find_ancestor_op_in_block(op) or block.last_op
    assert found is not None
    return found


def one_handle(function: FuncOp, prototype: Operation, ops: Sequence[Operation]) -> SSAValue:
    """A handle like `prototype` that all of `ops`, which are in source order, can use.

    That is `ops[0]` itself, if it is such a handle and the others can see it.
    """
    block = function.body.blocks[0]
    first = _enclosing(ops[0], block)
    if in_graph := first.name == graph.name and _enclosing(ops[-1], block) is first:
        block = first.regions[0].block
        first = _enclosing(ops[0], block)
    is_alike = ops[0].name == prototype.name and ops[0].result_types == prototype.result_types
    if is_alike and ops[0] in (first, island.wrapped(first)):
        return first.results[0]
    created = island.wrap(prototype.clone()) if in_graph else prototype.clone()
    block.insert_op_before(created, first)
    return created.results[0]


def _adapted(value: SSAValue, type: Attribute) -> Operation:
    definition = tf.Identity if value.type == type else tf.Cast
    return definition.op_class.create(operands=[value], result_types=[type])


def replace_handle(op: Operation, value: SSAValue) -> None:
    """Let the users of the handle op use `value`, without losing a control dependency."""
    holder = op.parent_op()
    assert holder is not None
    old = holder if island.wrapped(holder) is op else op
    if value.owner is old:
        return
    assert op.parent is not None and old.parent is not None
    if old.operands or value.type != op.results[0].type:
        stand_in = _adapted(value, op.results[0].type)
        stand_in.location = op.location
        op.parent.insert_op_before(stand_in, op)
        old, value = op, stand_in.results[0]
    elif old is holder and holder.results[1].first_use is not None:
        holder.results[1].replace_all_uses_with(_control_for(holder, value))
    old.results[0].replace_all_uses_with(value)
    old.detach()
    old.erase()


def _control_for(old: Operation, value: SSAValue) -> SSAValue:
    assert old.parent is not None
    if not isinstance(owner := value.owner, Operation) or owner.parent is not old.parent:
        old.parent.insert_op_before(owner := island.wrap(tf.NoOp.op_class.create()), old)
    return owner.results[-1]
