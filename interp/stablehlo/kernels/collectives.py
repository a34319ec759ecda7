"""Collectives, feeds, channels and tokens."""

from collections.abc import Hashable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, view
from ...execution import current_execution
from ...registry import Body, kernel
from ...replicas.processes import Grid, Process, ProcessId, current_process
from .bodies import vectorizer, yielded_dtypes
from .control import results_for
from .conversion import cast

TOKEN = None
"""A token carries no data: ops with effects run in the order of the text."""


@kernel("stablehlo.after_all")
def after_all(*tokens: None) -> None:
    return TOKEN


@kernel("stablehlo.replica_id")
def replica_id() -> Any:
    return np.uint32(current_process().id.replica)


@kernel("stablehlo.partition_id")
def partition_id() -> Any:
    return np.uint32(current_process().id.partition)


def _channel(attributes: dict[str, Any]) -> int:
    return attributes["channel_handle"].handle if attributes["channel_handle"] else 0


def process_groups(
    process: Process, attributes: dict[str, Any], name: str = "replica_groups"
) -> list[list[ProcessId]]:
    """The spec's process groups, as far as this process could be in them."""
    grid, (replica, partition) = process.grid, process.id
    if not isinstance(rows := attributes[name], tuple):
        raise Unsupported("replica groups that are given by mesh axes cannot be run")
    replicas, partitions = range(grid.replicas), range(grid.partitions)
    if _channel(attributes) <= 0:
        kind, members = "replica", [[ProcessId(r, partition)] for r in replicas]
    elif "use_global_device_ids" not in attributes:
        kind, members = "partition", [[ProcessId(replica, p)] for p in partitions]
    elif attributes["use_global_device_ids"]:
        kind, members = "process", [[each.id] for each in grid.processes]
    else:
        kind, members = "replica", [[ProcessId(r, p) for p in partitions] for r in replicas]
    if (highest := max(chain(*rows), default=0)) >= len(members):
        raise ExecutionError(f"{name} names {kind} {highest}, but the run has only {len(members)}")
    rows = rows if any(rows) or name != "replica_groups" else [range(len(members))]
    return [list(chain(*zip(*(members[id] for id in row if id >= 0)))) for row in rows]


def _exchange(
    op: Operation, operands: Sequence[Array], optional: bool = False
) -> tuple[int, list[Sequence[Array]]]:
    """This process's place in its group, and for each operand the values of all members."""
    process, attributes = current_process(), attributes_of(op)
    group = next((group for group in process_groups(process, attributes) if process.id in group), None)
    if group is None:
        if optional:
            return -1, []
        raise ExecutionError("this process is in none of the replica groups")
    types = ", ".join(f"{x.dtype}{list(x.shape)}" for x in operands)
    settings = "".join(f", {k} {v}" for k, v in attributes.items() if type(v) is int)
    what = f"{op.name}({types}) on channel {_channel(attributes)}{settings}"
    return group.index(process.id), list(zip(*process.exchange(group, what, operands)))


def _checked(op: Operation, values: Sequence[Any], source: str) -> Any:
    """Values that come from elsewhere, as the op's results. The verifier could not know their types."""
    types = [view(result.type) for result in op.results]
    tensors = [type for type in types if type.element is not None]
    arrays = [np.asarray(value) for value in values]
    if len(arrays) != len(tensors) or not all(
        x.dtype == t.dtype and t.admits(x.shape) for x, t in zip(arrays, tensors)
    ):
        given = ", ".join(f"{x.dtype}{list(x.shape)}" for x in arrays)
        raise ExecutionError(f"{source} gives ({given}) for results of {tensors}")
    return results_for(op, (*arrays, *[TOKEN] * (len(types) - len(tensors))))


def _combined(op: Operation, body: Body, parts: Sequence[Array]) -> Array:
    combine, (dtype,) = vectorizer(op.regions[0])(body), yielded_dtypes(op.regions[0])
    return reduce(lambda a, b: combine(a, b)[0], (cast(part, dtype) for part in parts))


def _share(x: Array, count: int, axis: int, index: int) -> Array:
    if x.shape[axis] % count:
        raise ExecutionError(f"a dimension of {x.shape[axis]} cannot be shared among {count} processes")
    return np.split(x, count, axis)[index]


@kernel("stablehlo.all_gather")
def all_gather(*operands: Array, all_gather_dim: int, op: Operation) -> Any:
    _, gathered = _exchange(op, operands)
    return _checked(op, [np.concatenate(parts, all_gather_dim) for parts in gathered], "the group")


@kernel("stablehlo.all_reduce")
def all_reduce(body: Body, *operands: Array, op: Operation) -> Any:
    return results_for(op, [_combined(op, body, parts) for parts in _exchange(op, operands)[1]])


@kernel("stablehlo.reduce_scatter")
def reduce_scatter(body: Body, operand: Array, *, scatter_dimension: int, op: Operation) -> Any:
    place, (parts,) = _exchange(op, [operand])
    shares = [_share(part, len(parts), scatter_dimension, place) for part in parts]
    return _checked(op, [_combined(op, body, shares)], "the group")


@kernel("stablehlo.all_to_all")
def all_to_all(*operands: Array, split_dimension: int, concat_dimension: int, op: Operation) -> Any:
    place, gathered = _exchange(op, operands)
    shares = ([_share(part, len(parts), split_dimension, place) for part in parts] for parts in gathered)
    return _checked(op, [np.concatenate(each, concat_dimension) for each in shares], "the group")


def _roots(gathered: list[Sequence[Array]], has_dynamic_root: bool) -> list[int]:
    """For each data operand, the place in the group of its root."""
    if not has_dynamic_root:
        return [0] * len(gathered)
    roots, *others = (each.tolist() for each in gathered[-1])
    if any(other != roots for other in others) or not all(0 <= root <= len(others) for root in roots):
        raise ExecutionError(
            f"the processes must agree on roots within their group, not on {[roots, *others]}"
        )
    return roots


@kernel("stablehlo.collective_broadcast")
def collective_broadcast(*operands: Array, has_dynamic_root: bool, op: Operation) -> Any:
    place, gathered = _exchange(op, operands, optional=True)
    if place < 0:
        return results_for(op, [np.zeros_like(x) for x in operands[: len(op.results)]])
    return results_for(op, [parts[root] for parts, root in zip(gathered, _roots(gathered, has_dynamic_root))])


@kernel("stablehlo.collective_reduce")
def collective_reduce(body: Body, *operands: Array, has_dynamic_root: bool, op: Operation) -> Any:
    place, gathered = _exchange(op, operands)
    totals = [
        (_combined(op, body, parts), root)
        for parts, root in zip(gathered, _roots(gathered, has_dynamic_root))
    ]
    return results_for(op, [total if root == place else np.zeros_like(total) for total, root in totals])


def _links(process: Process, op: Operation, side: int) -> list[Hashable]:
    """The channels on which this process is the source (side 0) or the target (side 1)."""
    attributes = attributes_of(op)
    handle = _channel(attributes)
    if attributes["source_target_pairs"] is None:
        return [process.host_channel(handle) if attributes["is_host_transfer"] else ("device", handle)]
    pairs = process_groups(process, attributes, "source_target_pairs")
    return [("permute" in op.name, handle, *pair) for pair in pairs if pair[side] == process.id]


@kernel("stablehlo.send")
def send(*operands: Any, channel_handle: Any, is_host_transfer: bool, op: Operation) -> None:
    process = _fed_process()
    if is_host_transfer and not process.grid.shares_host_channels:
        process.sent.setdefault(channel_handle.handle, []).append(operands[:-1])
        return TOKEN
    for link in _links(process, op, 0):
        process.send(link, operands[:-1])
    return TOKEN


def _receive(process: Process, op: Operation) -> Any:
    for link in _links(process, op, 1):
        what = f"{op.name} on channel {_channel(attributes_of(op))}"
        return _checked(op, process.receive(link, what), "the sender")
    types = (view(result.type) for result in op.results)
    return _checked(op, [np.zeros(t.shape, t.dtype) for t in types if t.element is not None], "nobody")


@kernel("stablehlo.recv")
def recv(token: None, *, op: Operation) -> Any:
    return _receive(_fed_process(), op)


@kernel("stablehlo.collective_permute")
def collective_permute(operand: Array, *, op: Operation) -> Any:
    process = current_process()
    for link in _links(process, op, 0):
        process.send(link, [operand])
    return _receive(process, op)


def _fed_process() -> Process:
    if (process := current_execution().replica) is None:
        raise ExecutionError("only a replicated run has feeds and channels: use `Executable.replicated`")
    return process


@kernel("stablehlo.infeed")
def infeed(token: None, *, op: Operation) -> Any:
    process = _fed_process()
    with process.grid.changed:  # processes may share one queue
        values = next(process.infeed, None)
    if values is None:
        raise ExecutionError("the infeed is starved: it has no value left")
    return _checked(op, values, "the infeed")


@kernel("stablehlo.outfeed")
def outfeed(*operands: Any) -> None:
    _fed_process().outfeed.append(operands[:-1])
    return TOKEN


@kernel("interpreter.run_parallel")
def run_parallel(
    *inputs: Any, programs: Sequence[Sequence[str]], infeed: Sequence[str], op: Operation
) -> Any:
    execution, grid = current_execution(), Grid(len(programs), len(programs[0]), shares_host_channels=True)
    queue, names = iter([execution.call(name) for name in infeed]), list(chain(*programs))
    if missing := [name for name in names if name not in execution.functions]:
        raise ExecutionError(f"there is no function @{missing[0]}")
    counts = [len(execution.functions[name].function_type.inputs) for name in names]
    if sum(counts) != len(inputs):
        raise ExecutionError(f"the programs take {sum(counts)} inputs in all, not {len(inputs)}")
    for process in grid.processes:
        process.infeed = queue
    remaining = iter(inputs)
    jobs = [
        partial(execution.call, name, *(next(remaining) for _ in range(n))) for name, n in zip(names, counts)
    ]
    results = list(chain(*grid.run(jobs)))
    if len(results) != len(op.results):
        raise ExecutionError(f"the programs return {len(results)} results in all, not {len(op.results)}")
    return results_for(op, results)
