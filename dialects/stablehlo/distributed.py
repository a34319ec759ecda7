"""Ops that talk to other processes or to the host."""

from collections.abc import Sequence

import numpy as np

from ..core.errors import InvalidIR, check
from ..core.types import Type
from .attributes import TOKEN, ChannelHandle, MeshAxesGroups
from .codecs import Axis, Bool, Channel, Count, Flag, Groups, Items, Pairs, Rows, Text
from .constraints import (
    Body,
    Carried,
    Tensor,
    Token,
    agree,
    check_axes,
    check_reducer,
    dims,
    element_kind,
    scalar,
    with_element,
)
from .definition import EFFECTS, U32_SCALAR, HloOp, op
from .syntax import SAME, Syntax

_DEVICE_TO_DEVICE, _DEVICE_TO_HOST, _HOST_TO_DEVICE = 1, 2, 3


# These two are not pure: a constant folder must not answer them for every process at once.
@op(Syntax(SAME), traits=EFFECTS)
def replica_id() -> Type:
    return U32_SCALAR


@op(Syntax(SAME), traits=EFFECTS)
def partition_id() -> Type:
    return U32_SCALAR


def _group_size(
    groups: Rows | MeshAxesGroups,
    channel: ChannelHandle | None,
    global_ids: bool = False,
    ragged: bool = False,
) -> int | None:
    """Check the groups, and return their size if they give it. `ragged` ones may be padded with -1."""
    check(
        not global_ids or (channel and channel.handle > 0), "use_global_device_ids needs a positive channel"
    )
    if isinstance(groups, MeshAxesGroups):
        return None
    ids = [member for group in groups for member in group if not (ragged and member == -1)]
    check(ids or not global_ids, "with use_global_device_ids, replica_groups cannot be empty")
    check(sorted(ids) == list(range(len(ids))), "replica_groups must hold each of 0, 1, 2, ... once")
    return len(groups[0]) if ids else None


def _resized(type: Type, axis: int, size: int | None) -> Type:
    return type.with_shape([size if index == axis else old for index, old in enumerate(dims(type))])


@op(traits=EFFECTS)
def all_gather(
    first: Tensor,
    *others: Tensor,
    all_gather_dim: Axis,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
    use_global_device_ids: Flag = False,
    results: Sequence[Tensor],
) -> list[Type]:
    _group_size(replica_groups, None)
    check(
        not use_global_device_ids or (channel_handle and channel_handle.handle >= 0),
        "all_gather_c5: it needs a channel",
    )
    check(replica_groups or not use_global_device_ids, "all_gather_c5: replica_groups cannot be empty")
    check(len(results) == 1 + len(others), "all_gather_c6: expected one result for each operand")
    inferred: list[Type] = []
    for operand, result in zip((first, *others), results):
        check_axes("all_gather_c1", "all_gather_dim", [all_gather_dim], min(operand.rank, result.rank))
        part, whole = dims(operand)[all_gather_dim], dims(result)[all_gather_dim]
        check(
            part != 0 and (whole or 0) % (part or 1) == 0,
            "all_gather_c6: the result is no multiple of the operand",
        )
        inferred.append(_resized(operand, all_gather_dim, whole))
    return inferred


def _reduced(label: str, operands: Sequence[Type], computation: Body) -> list[Type]:
    return [with_element(x, check_reducer(label, computation, [x], [scalar(x)])[0]) for x in operands]


@op(traits=EFFECTS)
def all_reduce(
    first: Tensor,
    *others: Tensor,
    computation: Body,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
    use_global_device_ids: Flag = False,
) -> list[Type]:
    _group_size(replica_groups, channel_handle, use_global_device_ids, ragged=True)
    return _reduced("all_reduce_c5", (first, *others), computation)


@op(traits=EFFECTS)
def reduce_scatter(
    operand: Tensor,
    *,
    computation: Body,
    scatter_dimension: Axis,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
    use_global_device_ids: Flag = False,
    result: Tensor,
) -> Type:
    _group_size(replica_groups, channel_handle, use_global_device_ids)
    check_axes("reduce_scatter_c2", "scatter_dimension", [scatter_dimension], min(operand.rank, result.rank))
    whole, part = dims(operand)[scatter_dimension], dims(result)[scatter_dimension]
    divides = 0 not in (whole, part) and (whole or 0) % (part or 1) == 0
    check(divides, "reduce_scatter_c8: the operand is no multiple of the result")
    return _resized(_reduced("reduce_scatter_c7", [operand], computation)[0], scatter_dimension, part)


@op(traits=EFFECTS)
def all_to_all(
    first: Tensor,
    *others: Tensor,
    split_dimension: Axis,
    concat_dimension: Axis,
    split_count: Count,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
) -> list[Type]:
    check(
        agree(_group_size(replica_groups, None), split_count),
        "all_to_all_c8: a group has split_count members",
    )
    check(replica_groups, "all_to_all_c8: replica_groups cannot be empty")
    inferred: list[Type] = []
    for operand in (first, *others):
        check(
            max(split_dimension, concat_dimension) < operand.rank,
            "all_to_all_c1: a dimension is out of range",
        )
        size = dims(operand)[split_dimension]
        check((size or 0) % split_count == 0, "all_to_all_c2: split_count must divide the split dimension")
        part = _resized(operand, split_dimension, size and size // split_count)
        size = dims(part)[concat_dimension]
        inferred.append(_resized(part, concat_dimension, size and size * split_count))
    return inferred


def _data_operands(operands: Sequence[Type], has_dynamic_root: bool) -> Sequence[Type]:
    data = operands[:-1] if has_dynamic_root else operands
    check(data, "expected at least one data operand")
    if has_dynamic_root and not (operands[-1].dtype == np.int32 and operands[-1].admits([len(data)])):
        raise InvalidIR(f"the last operand must be a tensor<{len(data)}xi32> of roots")
    return data


@op(traits=EFFECTS)
def collective_broadcast(
    *operands: Tensor,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
    has_dynamic_root: Flag = False,
) -> Sequence[Type]:
    if not isinstance(replica_groups, MeshAxesGroups):
        ids = [member for group in replica_groups for member in group]
        check(
            len(set(ids)) == len(ids) and min(ids, default=0) >= 0,
            "collective_broadcast_c1: ids must be distinct and not negative",
        )
    return _data_operands(operands, has_dynamic_root)


@op(traits=EFFECTS)
def collective_reduce(
    *operands: Tensor,
    computation: Body,
    replica_groups: Groups,
    channel_handle: Channel | None = None,
    use_global_device_ids: Flag = False,
    has_dynamic_root: Flag = False,
) -> list[Type]:
    _group_size(replica_groups, channel_handle, use_global_device_ids, ragged=True)
    return _reduced("collective_reduce", _data_operands(operands, has_dynamic_root), computation)


def _check_pairs(pairs: Rows) -> None:
    for role, ids in zip(("source", "target"), zip(*pairs)):
        check(len(set(ids)) == len(ids) and min(ids) >= 0, f"each {role} must be distinct and not negative")


@op(traits=EFFECTS)
def collective_permute(
    operand: Tensor, *, source_target_pairs: Pairs, channel_handle: Channel | None = None
) -> Type:
    _check_pairs(source_target_pairs)
    return operand


def _cross_replica_sum(operand: Tensor, *, replica_groups: Groups) -> Type:
    return operand


cross_replica_sum = HloOp("cross-replica-sum", _cross_replica_sum, traits=EFFECTS)


def _check_payload(role: str, types: Sequence[Type]) -> None:
    kinds = [element_kind(type) for type in types]
    check(
        kinds[-1:] == ["t"] and not {"t", "m"} & set(kinds[:-1]),
        f"the {role} must be tensors and then a token",
    )


def _check_channel(channel: ChannelHandle, is_host_transfer: bool, host_type: int) -> None:
    wanted = host_type if is_host_transfer else _DEVICE_TO_DEVICE
    check(channel.type == wanted, f"the channel must have type {wanted} for this kind of transfer")


@op(traits=EFFECTS)
def infeed(
    token: Token, *, infeed_config: Text = "", layout: Items | None = None, results: Sequence[Carried]
) -> Sequence[Type]:
    _check_payload("results", results)
    if layout is not None:
        check(len(layout) == len(results) - 1, "expected one layout for each tensor")
        are_lists = all(
            isinstance(row, tuple) and all(isinstance(axis, int) for axis in row) for row in layout
        )
        check(are_lists, "a layout is a list of integers")
    return results


@op(traits=EFFECTS)
def outfeed(*operands: Carried, outfeed_config: Text = "") -> Type:
    _check_payload("operands", operands)
    return TOKEN


@op(traits=EFFECTS)
def send(
    *operands: Carried,
    channel_handle: Channel,
    is_host_transfer: Bool = False,
    source_target_pairs: Pairs | None = None,
) -> Type:
    _check_payload("operands", operands)
    _check_channel(channel_handle, is_host_transfer, _DEVICE_TO_HOST)
    _check_pairs(source_target_pairs or ())
    return TOKEN


@op(traits=EFFECTS)
def recv(
    token: Token,
    *,
    channel_handle: Channel,
    is_host_transfer: Bool = False,
    source_target_pairs: Pairs | None = None,
    results: Sequence[Carried],
) -> Sequence[Type]:
    _check_payload("results", results)
    _check_channel(channel_handle, is_host_transfer, _HOST_TO_DEVICE)
    _check_pairs(source_target_pairs or ())
    return results
