"""Sequences, which are lists of arrays."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.errors import ExecutionError
from ....dialects.core.types import Array
from ...registry import Body, kernel
from ...stablehlo.kernels.control import results_for
from .values import expect


@kernel(onnx.SequenceMap)
def sequence_map(body: Body, *operands: Any, op: Operation) -> Any:
    expect(len({len(x) for x in operands if isinstance(x, list)}) == 1, "the sequences differ in length")
    rows = [body(*(x[i] if isinstance(x, list) else x for x in operands)) for i in range(len(operands[0]))]
    return results_for(op, [[row[index] for row in rows] for index in range(len(op.results))])


def _position(sequence: list[Array], position: Array | None, last: int) -> int:
    index = last if position is None else int(np.asarray(position).item())
    if not -len(sequence) <= index <= last:
        raise ExecutionError(f"position {index} is out of range for a sequence of {len(sequence)}")
    return index + len(sequence) if index < 0 else index


@kernel(onnx.SequenceConstruct, onnx.SequenceEmpty)
def sequence_construct(*items: Array) -> list[Array]:
    return list(items)


@kernel(onnx.SequenceAt)
def sequence_at(sequence: list[Array], position: Array) -> Array:
    return sequence[_position(sequence, position, len(sequence) - 1)]


@kernel(onnx.SequenceInsert)
def sequence_insert(sequence: list[Array], item: Array, position: Array | None = None) -> list[Array]:
    index = _position(sequence, position, len(sequence))
    return [*sequence[:index], item, *sequence[index:]]


@kernel(onnx.SequenceErase)
def sequence_erase(sequence: list[Array], position: Array | None = None) -> list[Array]:
    index = _position(sequence, position, len(sequence) - 1)
    return [*sequence[:index], *sequence[index + 1 :]]


@kernel(onnx.SequenceLength)
def sequence_length(sequence: list[Array]) -> Array:
    return np.array(len(sequence), np.int64)


@kernel(onnx.ConcatFromSequence)
def concat_from_sequence(sequence: list[Array], *, axis: int, new_axis: int) -> Array:
    expect(sequence, "the sequence is empty")
    return np.stack(sequence, axis) if new_axis else np.concatenate(sequence, axis)


@kernel(onnx.SplitToSequence)
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    length = x.shape[axis]
    if split is None or split.ndim == 0:
        step = 1 if split is None else int(split)
        expect(step > 0, f"a part cannot have the length {step}")
        ends = range(step, length + step, step)
    else:
        expect((split >= 0).all() and split.sum() == length, f"its parts do not add up to {length}")
        ends = np.cumsum(split).tolist()
    parts = np.split(x, list(ends), axis)[:-1]
    return [part.squeeze(axis) for part in parts] if split is None and not keepdims else parts
