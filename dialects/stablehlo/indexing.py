"""Gather and scatter."""

from collections.abc import Sequence

from ..core.errors import InvalidIR, check
from ..core.types import Dims, Ints, Type
from .attributes import GatherDimensions, ScatterDimensions
from .codecs import I64, Bool, GatherNumbers, I64s, ScatterNumbers
from .constraints import (
    Body,
    Indices,
    StaticExtents,
    Tensor,
    agree,
    check_axes,
    check_lengths,
    check_reducer,
    common_shape,
    dims,
    element_kind,
    scalar,
    with_element,
    without,
)
from .definition import RECURSIVE, op


def _batch_shape(
    label: str, operand: Type, indices: Type, numbers: GatherDimensions | ScatterDimensions
) -> Dims:
    """Check what gather and scatter ask alike of their dimension numbers. Returns the shape of the batch."""
    window, dropped, batching, index_batching, index_map, vector_axis = numbers.data
    names = list(numbers.fields())
    check(0 <= vector_axis <= indices.rank, f"{label}: index_vector_dim must lie in [0, {indices.rank}]")
    if len(window) + len(dropped) + len(batching) != operand.rank:
        raise InvalidIR(f"{label}: {', '.join(names[:3])} must have {operand.rank} entries in all")
    batch = tuple(without(dims(indices), [vector_axis]))
    check_axes(label, names[0], window, len(batch) + len(window), ordered=True)
    check_axes(label, names[1], dropped, operand.rank, ordered=True)
    check_axes(label, names[2], batching, operand.rank, ordered=True)
    check_axes(label, f"{names[1]} and {names[2]}", dropped + batching, operand.rank)
    check_axes(label, f"{names[4]} and {names[2]}", index_map + batching, operand.rank)
    check_axes(label, names[3], index_batching, indices.rank)
    check(vector_axis not in index_batching, f"{label}: {names[3]} cannot include index_vector_dim")
    check_lengths(label, len(batching), **{names[3]: index_batching})
    for ours, theirs in zip(batching, index_batching):
        check(
            agree(dims(operand)[ours], dims(indices)[theirs]), f"{label}: batching dimensions differ in size"
        )
    if not agree((*dims(indices), 1)[vector_axis], len(index_map)):
        raise InvalidIR(f"{label}: {names[4]} needs one entry for each component of an index in {indices}")
    return batch


def _gathered(operand: Type, indices: Type, numbers: GatherDimensions, sizes: Sequence[int | None]) -> Type:
    batch = iter(_batch_shape("gather", operand, indices, numbers))
    check_lengths("gather_c20", operand.rank, slice_sizes=sizes)
    dropped: Ints = numbers.collapsed_slice_dims + numbers.operand_batching_dims
    for axis, (size, whole) in enumerate(zip(sizes, dims(operand))):
        if size is not None and not 0 <= size <= (size if whole is None else whole):
            raise InvalidIR(f"gather_c21: a slice of {list(sizes)} does not fit in {operand}")
        check(axis not in dropped or (size or 0) <= 1, "gather_c9: a collapsed slice size must be at most 1")
    window = iter(without(sizes, dropped))
    rank = len(numbers.offset_dims) + indices.rank - (numbers.index_vector_dim < indices.rank)
    return operand.with_shape(
        [next(window if axis in numbers.offset_dims else batch) for axis in range(rank)]
    )


@op()
def gather(
    operand: Tensor,
    start_indices: Indices,
    *,
    dimension_numbers: GatherNumbers,
    slice_sizes: I64s,
    indices_are_sorted: Bool = False,
) -> Type:
    return _gathered(operand, start_indices, dimension_numbers, slice_sizes)


@op()
def dynamic_gather(
    operand: Tensor,
    start_indices: Indices,
    slice_sizes: StaticExtents,
    *,
    dimension_numbers: GatherNumbers,
    indices_are_sorted: Bool = False,
) -> Type:
    check(slice_sizes.length == operand.rank, f"dynamic_gather_c11: expected {operand.rank} slice sizes")
    return _gathered(operand, start_indices, dimension_numbers, slice_sizes.values or [None] * operand.rank)


@op(traits=RECURSIVE, kinds="biufcqx")
def scatter(
    *operands: Type,
    update_computation: Body,
    scatter_dimension_numbers: ScatterNumbers,
    indices_are_sorted: Bool = False,
    unique_indices: Bool = False,
) -> list[Type]:
    """The operands are the inputs, the indices and one update for each input."""
    count, numbers = len(operands) // 2, scatter_dimension_numbers
    check(count and len(operands) % 2, "scatter_c5: expected inputs, indices and one update for each input")
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    check(element_kind(indices) in "iux", "scatter_i2: the indices must be integers")
    input, update = common_shape("scatter_c1", *inputs), common_shape("scatter_c3", *updates)
    batch, window = _batch_shape("scatter", input, indices, numbers), numbers.update_window_dims
    room = without(dims(input), numbers.inserted_window_dims + numbers.input_batching_dims)
    if not (
        update.rank == len(batch) + len(window)
        and all(map(agree, without(dims(update), window), batch))
        and all(most is None or (dims(update)[axis] or 0) <= most for axis, most in zip(window, room))
    ):
        raise InvalidIR(
            f"scatter_c4: updates of {update} do not fit indices of {indices} and inputs of {input}"
        )
    elements = check_reducer("scatter_c23", update_computation, inputs, [scalar(u) for u in updates])
    return [with_element(input, element) for element in elements]


@op()
def torch_index_select(operand: Tensor, index: Tensor, *, dim: I64, batch_dims: I64) -> Type:
    axis, batch = dim + operand.rank * (dim < 0), batch_dims + index.rank * (batch_dims < 0)
    check(0 <= batch <= axis < operand.rank and batch <= index.rank, "dim or batch_dims is out of range")
    return operand.with_shape(dims(operand)[:axis] + dims(index)[batch:] + dims(operand)[axis + 1 :])
