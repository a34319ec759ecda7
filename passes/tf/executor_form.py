"""Between functional form, where ops run in order, and executor form, where tokens order them."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import tf
from ...dialects.core.errors import Unsupported
from ...dialects.core.structure import functions_of, is_pure, walk
from ...dialects.tf import dataflow
from ...dialects.tf.executor import fetch, graph, island, outputs_of, yield_
from ...dialects.tf.handles import HANDLES
from ...dialects.tf.types import CONTROL
from .structuring import structured


def graphs_in(root: Operation) -> list[Operation]:
    return [op for op in walk(root) if op.name == graph.name]


def body_of(op: Operation) -> list[Operation]:
    """The ops of its one block, without the terminator."""
    return list(op.regions[0].block.ops)[:-1]


def _forward(results: Iterable[SSAValue], values: Iterable[SSAValue], place: Operation) -> None:
    """Replace results by values, through a cast ahead of `place` if their shapes are declared differently."""
    assert place.parent is not None
    for result, value in zip(results, values):
        if value.type != result.type:
            cast = tf.Cast.op_class.create(
                operands=[value], result_types=[result.type], location=place.location
            )
            wrapped = island.wrap(cast) if place.name == island.name else cast
            place.parent.insert_op_before(wrapped, place)
            value = wrapped.results[0]
        result.replace_all_uses_with(value)


def _dissolve(holder: Operation, place: Operation) -> None:
    assert place.parent is not None
    for op in body_of(holder):
        op.detach()
        place.parent.insert_op_before(op, place)


def to_functional(root: Operation) -> None:
    """An island comes after all that it waits for, so running them in order honours every token."""
    graphs, known = graphs_in(root), {op.name for op in (island, *dataflow.OPS)}
    for node in (node for op in graphs for node in body_of(op) if node.name not in known):
        raise Unsupported("passwright does not know this kind of node", node)
    for op in reversed(graphs):
        if all(node.name == island.name for node in body_of(op)):
            for node in body_of(op):
                _dissolve(node, op)
                _forward(node.results, list(outputs_of(node)), op)
            fetched = list(outputs_of(op))
        else:
            ops, fetched = structured(op)
            Rewriter.insert_op(ops, InsertPoint.before(op))
        _forward(op.results, fetched, op)
        op.detach()
        op.erase()


def to_executor(function: FuncOp) -> None:
    """Put the whole body into one island. A function that has a graph or several blocks is left."""
    if len(function.body.blocks) != 1 or graphs_in(function):
        return
    last = function.body.block.last_op
    assert last is not None
    ops = body_of(function)
    for op in ops:
        op.detach()
    whole = island.around(Block([*ops, yield_.of(last.operands)]))
    wrapper = graph.around(Block([whole, fetch.of(whole.results)]))
    whole.location = wrapper.location = function.location
    function.body.block.insert_op_before(wrapper, last)
    last.operands = wrapper.results


def _break_up(big: Operation) -> None:
    block = big.parent
    assert block is not None
    latest: SSAValue | None = None
    """The token of the last op with effects. Each such op waits for the one before it."""
    for op in body_of(big):
        has_effects = not is_pure(op) and op.name not in HANDLES
        uses = [list(result.uses) for result in op.results]
        op.detach()
        small = island.wrap(op, [latest] if latest is not None and has_effects else big.operands)
        block.insert_op_before(small, big)
        for output, users in zip(small.results, uses):
            for use in users:
                use.operation.operands[use.index] = output
        latest = small.results[-1] if has_effects else latest
    outputs, waits = list(outputs_of(big)), list(big.operands) if latest is None else [latest]
    # Whatever uses an output of the big island comes after all of it.
    users = (use.operation for result in big.results[:-1] for use in result.uses)
    for user in dict.fromkeys(block.find_ancestor_op_in_block(user) for user in users):
        assert user is not None
        user.operands = [*user.operands, *(token for token in waits if token not in user.operands)]
    _forward(big.results, outputs, big)
    for user in dict.fromkeys(use.operation for use in big.results[-1].uses):
        data = [operand for operand in user.operands if operand.type != CONTROL]
        tokens = [operand for operand in user.operands if operand.type == CONTROL] + waits
        user.operands = [*data, *(token for token in dict.fromkeys(tokens) if token is not big.results[-1])]
    block.erase_op(big)


def break_up_islands(root: Operation) -> None:
    for op in graphs_in(root):
        for node in body_of(op):
            if node.name == island.name and island.wrapped(node) is None:
                _break_up(node)


@dataclass(frozen=True)
class ToExecutorPass(ModulePass):
    """Put each function's body into a `tf_executor.graph` of one island."""

    name = "tf-functional-to-executor-conversion"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions_of(op).values():
            to_executor(function)


@dataclass(frozen=True)
class BreakUpIslandsPass(ModulePass):
    """Give each op its own island, with control tokens that keep effects in order."""

    name = "tf-executor-break-up-islands"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        break_up_islands(op)


@dataclass(frozen=True)
class ToFunctionalPass(ModulePass):
    """Replace each `tf_executor.graph` by the ops of its islands, and V1 control flow by regions."""

    name = "tf-executor-to-functional-conversion"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        to_functional(op)
