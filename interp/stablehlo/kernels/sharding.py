"""Sharding. One process holds whole arrays, so only a manual computation has anything to do."""

import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.errors import Unsupported
from ....dialects.core.types import Array, Ints, Type, view
from ...registry import Body, kernel
from ...replicas.processes import Grid, NeedsPartitions, Process, ProcessId, current_process
from ..custom_calls import custom_call
from .control import results_for

_SHARDING = re.compile(r"<mesh<\[([^\]]*)\]>, \[([^\]]*)\]>")
_NAME = re.compile(r'"([^"]*)"')


@custom_call("Sharding", "LayoutConstraint", "annotate_device_placement", "xla.sdy.FuncResultSharding")
def annotation(operand: Array) -> Array:
    return operand


def _partition(target: str, tiles: Array) -> Process:
    """Every partition runs the whole program, and has whole arrays except between GSPMD's two calls."""
    process, count = current_process(), len(tiles)
    if count not in (1, process.grid.partitions):
        how = f"`replicated(..., partitions={count})`, or --partitions {count}"
        raise NeedsPartitions(
            f"@{target} is for {count} partitions, not {process.grid.partitions}: use {how}", count
        )
    return process


def _tile(place: Array, shape: Ints) -> tuple[slice, ...]:
    return tuple(slice(index * size, (index + 1) * size) for index, size in zip(place, shape))


@custom_call("SPMDFullToShardShape")
def full_to_shard(whole: Array, *, tiles: Array, result_types: Sequence[Type]) -> Array:
    process, shape = _partition("SPMDFullToShardShape", tiles), result_types[0].shape
    return whole if shape == whole.shape else whole[_tile(tiles[process.id.partition], shape)]


@custom_call("SPMDShardToFullShape")
def shard_to_full(shard: Array, *, tiles: Array, result_types: Sequence[Type]) -> Array:
    process, shape = _partition("SPMDShardToFullShape", tiles), result_types[0].shape
    if shape == shard.shape:
        return shard
    group = [ProcessId(process.id.replica, partition) for partition in range(len(tiles))]
    shards, whole = process.exchange(group, "@SPMDShardToFullShape", shard), np.zeros(shape, shard.dtype)
    for place, each in reversed(list(zip(tiles, shards))):  # the first of replicas wins
        whole[_tile(place, shard.shape)] = each
    return whole


def _shard(dimensions: str, mesh: dict[str, int], place: dict[str, int], shape: Ints) -> tuple[slice, ...]:
    """Where a device's shard of this shape lies in the whole. `place` has only the manual axes."""
    index: list[slice] = []
    for axes, size in zip(re.findall(r"\{([^}]*)\}", dimensions), shape, strict=True):
        names = [name for name in _NAME.findall(axes) if name in place]
        block = int(np.ravel_multi_index([place[n] for n in names], [mesh[n] for n in names])) if names else 0
        index.append(slice(block * size, (block + 1) * size))
    return tuple(index)


@kernel("sdy.manual_computation")
def manual_computation(
    body: Body, *operands: Array, in_shardings: Any, out_shardings: Any, manual_axes: Any, op: Operation
) -> Any:
    ins, outs = _SHARDING.findall(in_shardings.data), _SHARDING.findall(out_shardings.data)
    meshes, manual = {mesh for mesh, _ in ins + outs}, _NAME.findall(manual_axes.data)
    if (len(ins), len(outs), len(meshes)) != (len(operands), len(op.results), 1) or ":" in str(ins + outs):
        raise Unsupported("only tensors sharded by whole axes of one mesh, in device order, can be run")
    mesh = {name: int(size) for name, size in re.findall(r'"([^"]*)"=(\d+)', meshes.pop())}
    if any(parent.name == op.name for parent in _ancestors(op)):
        raise Unsupported("a manual computation inside another cannot be run")
    grid = Grid(1, math.prod(mesh.values()))
    places = [{n: i for n, i in zip(mesh, index) if n in manual} for index in np.ndindex(*mesh.values())]
    shapes = [view(type).shape for type in op.regions[0].block.arg_types]
    jobs = [
        partial(
            body, *(x[_shard(how, mesh, place, shape)] for x, (_, how), shape in zip(operands, ins, shapes))
        )
        for place in places
    ]
    results = [np.zeros(view(type).shape, view(type).dtype) for type in op.result_types]
    for place, shards in reversed(list(zip(places, grid.run(jobs)))):  # the first of replicas wins
        for whole, shard, (_, how) in zip(results, shards, outs):
            whole[_shard(how, mesh, place, shard.shape)] = shard
    return results_for(op, results)


def _ancestors(op: Operation) -> list[Operation]:
    return [] if (parent := op.parent_op()) is None else [parent, *_ancestors(parent)]
