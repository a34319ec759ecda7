"""Sequences whose lengths and positions are constants.

An op that makes a sequence has no rule. An op that reads one looks back through those for the tensors,
which leaves them unused. So a sequence that something else needs is still made on the host.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import TypeAlias

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import attributes_of, operands_of
from ....dialects.core.types import Array
from ....dialects.onnx.types import SequenceType
from ...engine.lowering import trace
from ...engine.rules import rule
from ...stablehlo import arrays

Item: TypeAlias = Value | Callable[[], Value]
"""A part of a split is cut only when it is read."""
_MOST_PARTS = 1024
_EDITS = {onnx.SequenceInsert.name, onnx.SequenceErase.name}
_LITERALS = {onnx.SequenceConstruct.name, onnx.SequenceEmpty.name}
MAKERS = {*_EDITS, *_LITERALS, onnx.SplitToSequence.name}


def is_sequence(x: Value) -> bool:
    return isinstance(x.type.attribute, SequenceType)


def _constant(x: Value, what: str) -> Array:
    if (array := x.constant) is None:
        raise Declined(f"{what} is known only at run time")
    return array


def _index(position: Value | None, length: int, last: int) -> int:
    require(position is None or position.type.size == 1, "a position in a sequence must be one number")
    index = last if position is None else int(_constant(position, "a position in its sequence").item())
    require(-length <= index <= last, f"position {index} is out of range for a sequence of {length}")
    return index + length if index < 0 else index


def _parts(x: Value, split: Value | None = None, *, axis: int, keepdims: int) -> list[Item]:
    axis = arrays.axis_of(axis, x.rank)
    length = int(x.shape[axis])
    sizes = None if split is None else _constant(split, "the split of its sequence")
    if sizes is None or sizes.ndim == 0:
        step = 1 if sizes is None else int(sizes)
        require(step > 0, f"a part cannot have the length {step}")
        bounds: Sequence[int] = range(0, length + step, step)
    else:
        require(sizes.ndim == 1 and (sizes >= 0).all(), "a split must be a list of lengths")
        bounds = list(accumulate(sizes.tolist(), initial=0))
        require(bounds[-1] == length, f"its parts do not add up to {length}")
    require(len(bounds) - 1 <= _MOST_PARTS, f"its sequence is split into more than {_MOST_PARTS} parts")
    if sizes is None and not keepdims:
        return [partial(arrays.pick, x, axis, index) for index in range(length)]
    return [partial(arrays.slice_axis, x, axis, start, stop) for start, stop in pairwise(bounds)]


def _items(sequence: Value) -> list[Item]:
    edits: list[Operation] = []
    while (op := sequence.op) is not None and op.name in _EDITS:
        edits.append(op)
        sequence = Value(op.operands[0])
    if op is None or op.name not in MAKERS:
        raise Declined("its sequence is known only at run time")
    given = [x for x in operands_of(op) if x is not None]
    items: list[Item] = [*given] if op.name in _LITERALS else _parts(*given, **_split_attributes(op))
    for edit in reversed(edits):
        _, first, second, *_ = (*operands_of(edit), None, None)
        if edit.name == onnx.SequenceErase.name:
            del items[_index(first, len(items), len(items) - 1)]
        else:
            assert first is not None
            items.insert(_index(second, len(items), len(items)), first)
    return items


def _split_attributes(op: Operation) -> dict[str, int]:
    return {name: attributes_of(op)[name] for name in ("axis", "keepdims")}


def _read(item: Item) -> Value:
    return item if isinstance(item, Value) else item()


def is_known(sequence: Value) -> bool:
    try:
        _items(sequence)
    except Declined:
        return False
    return True


def tensors_of(sequence: Value) -> list[Value]:
    require(items := _items(sequence), "its sequence is empty")
    return [_read(item) for item in items]


@rule(onnx.SequenceAt)
def lower_sequence_at(sequence: Value, position: Value) -> Value:
    items = _items(sequence)
    return _read(items[_index(position, len(items), len(items) - 1)])


@rule(onnx.SequenceLength)
def lower_sequence_length(sequence: Value) -> Value:
    return constant(len(_items(sequence)), "int64")


@rule(onnx.ConcatFromSequence)
def lower_concat_from_sequence(sequence: Value, *, axis: int, new_axis: int) -> Value:
    return (arrays.stack if new_axis else arrays.concatenate)(tensors_of(sequence), axis)


@rule(onnx.SequenceMap)
def lower_sequence_map(first: Value, *others: Value, op: Operation) -> list[Value]:
    length = len(leading := tensors_of(first))
    columns = [leading, *([x] * length if x.type.element is not None else tensors_of(x) for x in others)]
    require(all(len(column) == length for column in columns), "the sequences differ in length")
    rows = [trace(op.regions[0], arguments) for arguments in zip(*columns)]
    return [onnx.SequenceConstruct.many(*column)[0] for column in zip(*rows)]
