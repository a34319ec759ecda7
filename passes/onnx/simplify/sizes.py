"""Exporters measure every tensor anew. Each size is read once, from the first tensor that has it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ....dialects import onnx
from ....dialects.core.builder import Value, constant, current_builder
from ....dialects.core.dim import Dim, Size, key_of
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import attributes_of
from ....dialects.core.sizes import remembered
from ....dialects.core.types import Ints
from ....dialects.onnx.entries import COMPUTE_SIZES, known_entries
from ...engine.rules import rule

_Key: TypeAlias = tuple[object, ...]


def _key(shape: Ints, entries: Iterable[Size], dtype: object = np.dtype(np.int64)) -> _Key:
    return shape, dtype, *map(key_of, entries)


def _is_alive(value: SSAValue) -> bool:
    return value.owner.parent is not None


class _Earlier:
    """What the ops before some op of a block offer. It is kept from one op to the next."""

    def __init__(self) -> None:
        self.seen: dict[Operation, None] = {}
        self.holders = defaultdict[_Key, list[SSAValue]](list)
        """The values that have these entries."""
        self.carriers = defaultdict[object, list[tuple[SSAValue, int]]](list)
        """The axes that have this size."""

    def advance(self, block: Block, op: Operation) -> None:
        fresh, last = list[Operation](), op.prev_op
        while last is not None and last not in self.seen:
            fresh.append(last)
            last = last.prev_op
        if op in self.seen or last is not next(
            (x for x in reversed(self.seen) if x.parent is not None), None
        ):
            self.__init__()  # the driver has started over
            return self.advance(block, op)
        for value in () if self.seen else block.args:
            self._note(Value(value))
        for each in reversed(fresh):
            self.seen[each] = None
            for result in each.results if each.operands else ():
                self._note(Value(result))
        return None

    def _note(self, value: Value) -> None:
        if value.dims is not None and not value.type.is_static:
            for axis, size in enumerate(value.sizes):
                self.carriers[key_of(size)].append((value.ssa, axis))
        elif value.op is not None and (entries := known_entries(value)) is not None:
            self.holders[_key(value.shape, entries, value.dtype)].append(value.ssa)

    def holder(self, key: _Key) -> Value | None:
        return next(map(Value, filter(_is_alive, self.holders.get(key, ()))), None)

    def carrier(self, size: Size) -> tuple[Value, int] | None:
        found = self.carriers.get(key_of(size), ()) if isinstance(size, Dim) else ()
        return next(((Value(value), axis) for value, axis in found if _is_alive(value)), None)

    def written(self, shape: Ints, entries: Sequence[Size]) -> Value:
        if not any(isinstance(entry, Dim) for entry in entries):
            return constant(np.reshape(np.array(entries, np.int64), shape))
        if (found := self.holder(_key(shape, entries))) is not None:
            return found
        require(len(shape) <= 1, "it is a matrix of sizes")
        runs = [(source, [*run]) for source, run in groupby(entries, self._source)]
        if len(runs) > 1:
            return onnx.Concat(*(self.written((len(run),), run) for _, run in runs), axis=0)
        if isinstance(source := runs[0][0], Value):
            axes = [place[1] for place in map(self.carrier, entries) if place is not None]
            whole = self.holder(_key((source.rank,), source.sizes))
            whole = onnx.Shape(source) if whole is None else whole
            is_whole = shape and axes == list(range(source.rank))
            return whole if is_whole else onnx.Gather(whole, np.reshape(np.array(axes, np.int64), shape))
        if len(entries) > 1:
            return onnx.Concat(*[self.written((1,), entries[:1])] * len(entries), axis=0)
        if (other := self.holder(_key((1,) * (1 - len(shape)), entries))) is None:
            raise Declined(f"nothing earlier has the size {entries[0]}")
        return (onnx.Unsqueeze if shape else onnx.Squeeze)(other, [0])

    def _source(self, entry: Size) -> object:
        """Neighbours with the same one are written together."""
        if not isinstance(entry, Dim):
            return None
        return entry.key if (place := self.carrier(entry)) is None else place[0]


def _dying_with(op: Operation) -> set[Operation]:
    """It, and the ops on sizes that only it needs."""
    found, pending = {op}, [op]
    while pending:
        for x in pending.pop().operands:
            if (
                not isinstance(owner := x.owner, Operation)
                or owner in found
                or owner.name not in COMPUTE_SIZES
            ):
                continue
            if all(use.operation in found for use in x.uses):
                found.add(owner)
                pending.append(owner)
    return found


def _is_same(new: Value, old: Value) -> bool:
    if new == old or new.op is None or old.op is None:
        return new == old
    if new.constant is not None and old.constant is not None:
        return np.array_equal(new.constant, old.constant)
    if (new.op.name, len(new.op.operands)) != (
        old.op.name,
        len(old.op.operands),
    ) or new.op.name not in COMPUTE_SIZES:
        return False
    pairs = zip(map(Value, new.op.operands), map(Value, old.op.operands))
    return attributes_of(new.op) == attributes_of(old.op) and all(_is_same(*pair) for pair in pairs)


def _cost(ops: Iterable[Operation]) -> int:
    return sum(bool(op.operands) for op in ops)


@rule(*(getattr(onnx, name.removeprefix("onnx.")) for name in COMPUTE_SIZES))
def share_sizes(*operands: Value | None, op: Operation, **attributes: Any) -> Value:
    entries = known_entries(old := Value(op.results[0]))
    if entries is None or (block := op.parent) is None:
        raise Declined("it does not follow from sizes")
    if not any(isinstance(entry, Dim) for entry in entries):
        return constant(np.reshape(np.array(entries, old.dtype), old.shape))
    earlier = remembered((_Earlier, block), _Earlier) or _Earlier()
    earlier.advance(block, op)
    if (holder := earlier.holder(_key(old.shape, entries, old.dtype))) is not None:
        return holder
    require(old.dtype == np.int64, "it has another type than a shape")
    new = earlier.written(old.shape, entries)
    require(not _is_same(new, old), "it reads its sizes from the first place that has them")
    built = list(current_builder().block.ops)
    kept = {x.owner for each in built for x in each.operands}
    require(_cost(built) <= _cost(_dying_with(op) - kept), "that would take more ops")
    return new
