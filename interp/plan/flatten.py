"""Turns a region into straight-line steps.

Calls are inlined, repeats are shared, and what does not change in a loop moves out of it.
A broadcast is not carried out: elementwise kernels get the small array, and NumPy broadcasts it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter, methodcaller
from threading import RLock
from typing import Any, NamedTuple, Protocol

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation, Region, SSAValue

from ...dialects.core import limits
from ...dialects.core.builder import constant_of
from ...dialects.core.dim import key_of
from ...dialects.core.errors import PasswrightError, Unsupported
from ...dialects.core.progress import count_op
from ...dialects.core.registry import is_target
from ...dialects.core.structure import captures, is_pure, is_terminator
from ...dialects.core.types import Array, Ints, view
from ..registry import Kernel, Makes, makes
from ..runtime import target_runtime
from .folding import Folder
from .steps import Loop, Shape, Slot, Step, is_static

_DEEPEST_LOOP = 12  # Python allows 20 nested blocks
_MOST_INLINED = 500_000


class Context(Protocol):
    functions: dict[str, func.FuncOp]
    folder: Folder
    lock: RLock

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        """The op's kernel, and whether it is the op's own, of which `makes` tells."""
        ...

    def watched(self, op: Operation, kernel: Kernel, is_own: bool) -> Kernel: ...

    def plan(self, region: Region) -> Callable[..., tuple[Any, ...]]:
        """Takes the region's captured values, then its arguments."""
        ...


class _Spread(NamedTuple):
    """A value that is `slot`, broadcast to `shape`. The slot has that rank, or rank 0."""

    slot: Slot
    shape: Shape | None
    extent: Slot | None = None
    """Holds that shape, if it is symbolic and not the slot's own."""


@dataclass
class _Frame:
    ops: Iterator[Operation]
    values: dict[SSAValue, _Spread]
    call: func.CallOp | None = None


def slot_for(value: SSAValue, depth: int = 0) -> Slot:
    type = view(value.type)
    shape = type.dims if type.is_static else type.sizes and tuple(map(key_of, type.sizes))
    return Slot(shape, type.known_dtype, depth)


def _whole(slot: Slot) -> _Spread:
    return _Spread(slot, slot.shape)


class Flattener:
    def __init__(self, context: Context) -> None:
        self.context, self.folder = context, context.folder
        """Keys mean something only to the folder that gave them, and the context may get a new one."""
        self.levels: list[list[Step | Loop]] = [[]]
        """The steps of the function, then of each loop that is open."""
        self.constant_steps: list[Step | Loop] = []
        self._seen: list[dict[Any, list[Step]]] = [{}]
        self._inlining: set[str] = set()
        self._inlined, self._target = 0, target_runtime()
        self._most_bytes = limits.limit("tensor_bytes")

    def flatten(self, region: Region, inputs: Mapping[SSAValue, Slot]) -> list[Slot]:
        results = self._region(region, {value: _whole(slot) for value, slot in inputs.items()})
        return [self._full(result, region.block.last_op) for result in results]

    def _region(self, region: Region, values: dict[SSAValue, _Spread]) -> list[_Spread]:
        frames = [_Frame(iter(region.block.ops), values)]
        while True:
            frame = frames[-1]
            op = next(frame.ops)
            operands = [frame.values[operand] for operand in op.operands]
            try:
                if is_terminator(type(op)) and op.next_op is None:
                    if (call := frames.pop().call) is None:
                        return operands
                    self._inlining.remove(call.callee.string_value())
                    frames[-1].values.update(zip(call.results, operands))
                elif isinstance(op, func.CallOp) and (body := self._to_inline(op)):
                    frames.append(_Frame(iter(body.block.ops), dict(zip(body.block.args, operands)), op))
                else:
                    frame.values.update(zip(op.results, self._op(op, operands, frame.values)))
            except PasswrightError as error:
                raise error.at(op) from None

    def _to_inline(self, call: func.CallOp) -> Region | None:
        name = call.callee.string_value()
        body = self.context.functions[name].body
        if len(body.blocks) != 1:
            raise Unsupported(f"@{name} must have a body of one block")
        if name in self._inlining or self._inlined > _MOST_INLINED:
            return None
        self._inlining.add(name)
        return body

    def _op(self, op: Operation, operands: list[_Spread], values: dict[SSAValue, _Spread]) -> list[_Spread]:
        self._inlined += 1
        count_op()
        if not operands and op.results and (array := constant_of(op.results[0])) is not None:
            return [self._constant(array)]
        if op.name == self._target.loop and len(self.levels) < _DEEPEST_LOOP:
            return self._loop(op, operands, values)
        kernel, is_own = self.context.bind(op)
        kernel = self.context.watched(op, kernel, is_own)
        made = makes(op) if is_own else Makes.ANYTHING
        outputs = [slot_for(result) for result in op.results]
        if is_own and all(slot.shape is not None for slot in (*outputs, *(each.slot for each in operands))):
            if op.name == self._target.broadcast:
                return [self._broadcast(op, operands[0], outputs[0].shape or ())]
            if op.name == self._target.dynamic_broadcast:
                extent = self._full(operands[1], op)
                return [self._dynamic_broadcast(op, operands[0], outputs[0].shape or (), extent)]
            if op.name == self._target.reshape:
                return [self._reshape(op, operands[0], outputs[0].shape or ())]
            if made is Makes.ELEMENTWISE:
                return [self._elementwise(op, kernel, operands, outputs[0])]
        inputs = [self._body(op, region, values) for region in op.regions]
        inputs += [self._full(operand, op) for operand in operands]
        if is_own and operands and inputs[-1].key is not None and (pack := self._target.packer(op)):
            packing = Step(op, pack, inputs[-1:], [Slot(None, None)], Makes.ANYTHING)
            inputs[-1:] = self._add(packing, "pack", by_attributes=True)
        step = Step(op, kernel, inputs, outputs, made, is_pure(op))
        return [_whole(slot) for slot in self._add(step, op.name, by_attributes=True)]

    def _constant(self, array: Array) -> _Spread:
        # Stride 0 marks an axis along which the constant is a broadcast.
        small = array[(*(slice(None if stride else 1) for stride in array.strides), ...)]
        return _Spread(self.folder.leaf(small.reshape(()) if small.size == 1 else small), array.shape)

    def _add(self, step: Step, name: Any, by_attributes: bool = False) -> Sequence[Slot]:
        """Place a step, or find its twin. `name` and, if asked, the op's attributes say what it does."""
        op = step.op
        for slot in step.outputs:
            is_large = slot.dtype is not None and slot.size * slot.dtype.itemsize > self._most_bytes
            if is_large and is_static(slot.shape):
                raise limits.exceeded("tensor_bytes").at(op)
        # Other dialects' ops can fail, and loops can last for ever, so those stay where they are.
        moves = step.is_pure and is_target(op) and op.name != self._target.loop
        depth = max((slot.depth for slot in step.inputs), default=0) if moves else len(self.levels) - 1
        for slot in step.outputs:
            slot.depth = depth
        if moves and all(slot.key is not None for slot in step.inputs):
            self.folder.name(step, (name, _meaning(op)) if by_attributes else name)
            self.constant_steps.append(step)
            return step.outputs
        if moves:
            inputs = (slot if slot.key is None else slot.key for slot in step.inputs)
            twins = self._seen[depth].setdefault((name, *inputs), [])
            for twin in twins[:4]:
                if not by_attributes or _meaning(twin.op) == _meaning(op):
                    return twin.outputs
            twins.append(step)
        self.levels[depth].append(step)
        return step.outputs

    def _view(self, op: Operation, slot: Slot, method: str, argument: Ints, shape: Shape) -> Slot:
        step = Step(op, methodcaller(method, argument), [slot], [Slot(shape, slot.dtype)], Makes.REARRANGED)
        return self._add(step, (method, argument))[0]

    def _reshaped(self, op: Operation, slot: Slot, shape: Ints) -> Slot:
        return slot if slot.shape == shape else self._view(op, slot, "reshape", shape, shape)

    def _full(self, spread: _Spread, op: Any) -> Slot:
        slot, shape, extent = spread
        if shape is None or slot.shape == shape:
            return slot
        whole = Slot(shape, slot.dtype)
        if extent is not None:
            return self._add(Step(op, _stretched, [slot, extent], [whole], Makes.VIEW), _stretched)[0]
        if whole.size == slot.size:
            return self._reshaped(op, slot, shape)
        step = Step(op, partial(np.broadcast_to, shape=shape), [slot], [whole], Makes.VIEW)
        return self._add(step, shape)[0]

    def _broadcast(self, op: Operation, operand: _Spread, shape: Ints) -> _Spread:
        slot, dimensions = operand.slot, self._target.broadcast_axes(op)
        if not (sizes := slot.shape):
            return _Spread(slot, shape)
        if (order := tuple(sorted(range(len(sizes)), key=dimensions.__getitem__))) != tuple(
            range(len(order))
        ):
            slot = self._view(op, slot, "transpose", order, tuple(sizes[axis] for axis in order))
        placed = dict(zip(dimensions, sizes))
        return _Spread(
            self._reshaped(op, slot, tuple(placed.get(axis, 1) for axis in range(len(shape)))), shape
        )

    def _dynamic_broadcast(self, op: Operation, operand: _Spread, shape: Shape, extent: Slot) -> _Spread:
        axes = tuple(self._target.broadcast_axes(op))
        is_proven = all(size in (1, shape[axis]) for axis, size in zip(axes, operand.shape or ()))
        slot = operand.slot if is_proven else self._full(operand, op)
        if not slot.shape:
            return _Spread(slot, shape, extent)
        if (order := tuple(sorted(range(len(axes)), key=axes.__getitem__))) != tuple(range(len(axes))):
            slot = self._view(op, slot, "transpose", order, tuple(slot.shape[axis] for axis in order))
        sizes = dict(zip(sorted(axes), slot.shape or ()))
        small = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
        if len(axes) < len(shape):
            index = tuple(slice(None) if axis in sizes else None for axis in range(len(shape)))
            step = Step(op, itemgetter(index), [slot], [Slot(small, slot.dtype)], Makes.REARRANGED)
            slot = self._add(step, (itemgetter, tuple(sizes), len(shape)))[0]
        if not is_proven:  # an axis may turn out to be 1, or not to fit
            grown = tuple(1 if size == 1 else whole for size, whole in zip(small, shape))
            kernel = partial(_grown, moving := tuple(size != 1 for size in small))
            step = Step(op, kernel, [slot, extent], [Slot(grown, slot.dtype)], Makes.VIEW)
            slot = self._add(step, (_grown, moving))[0]
        return _Spread(slot, shape, extent)

    def _reshape(self, op: Operation, operand: _Spread, shape: Ints) -> _Spread:
        if operand.slot.shape == ():
            return _Spread(operand.slot, shape)
        return _Spread(self._reshaped(op, self._full(operand, op), shape), shape)

    def _elementwise(self, op: Operation, kernel: Kernel, operands: list[_Spread], output: Slot) -> _Spread:
        inputs, shape = [operand.slot for operand in operands], output.shape
        if all(not operand.shape or operand.slot.shape != operand.shape for operand in operands):
            entries = zip(shape or (), *(slot.shape for slot in inputs if slot.shape))
            small = tuple(whole if set(sizes) != {1} else 1 for whole, *sizes in entries)
            output.shape = small if any(slot.shape for slot in inputs) else ()
        step = Step(op, kernel, inputs, [output], Makes.ELEMENTWISE)
        extent = next((operand.extent for operand in operands if operand.extent), None)
        return _Spread(self._add(step, op.name, by_attributes=True)[0], shape, extent)

    def _body(self, op: Operation, region: Region, values: dict[SSAValue, _Spread]) -> Slot:
        plan = self.context.plan(region)
        if not (captured := [self._full(values[value], op) for value in captures(region)]):
            return self.folder.unique(plan)
        step = Step(op, partial(partial, plan), captured, [Slot(None, None)], Makes.ANYTHING)
        return self._add(step, plan)[0]

    def _loop(self, op: Operation, operands: list[_Spread], values: dict[SSAValue, _Spread]) -> list[_Spread]:
        test, body = op.regions
        assert body.block.last_op is not None
        changing = [
            i for i, (a, b) in enumerate(zip(body.block.args, body.block.last_op.operands)) if a is not b
        ]
        initial = [self._full(operands[index], op) for index in changing]
        loop = Loop(op, initial, [slot_for(op.results[index], len(self.levels)) for index in changing])
        carried = list(operands)
        for index, slot in zip(changing, loop.outputs):
            carried[index] = _whole(slot)

        def steps_of(region: Region, steps: list[Step | Loop], wanted: Sequence[int]) -> list[Slot]:
            self.levels.append(steps)
            self._seen.append({})
            values.update(zip(region.block.args, carried))
            results = self._region(region, values)
            slots = [self._full(results[index], op) for index in wanted]
            self.levels.pop()
            self._seen.pop()
            return slots

        loop.condition, loop.following = steps_of(test, loop.test, [0]), steps_of(body, loop.body, changing)
        for step in self._target.hoist(loop, len(self.levels) - 1):
            step.kernel = self.context.watched(step.op, step.kernel, True)
            self.levels[-1].append(step)
        for slot in loop.outputs:
            slot.depth -= 1
        self.levels[-1].append(loop)
        return carried


def _stretched(x: Array, extent: Array) -> Array:
    return x if x.shape == (shape := tuple(extent.tolist())) else np.broadcast_to(x, shape)


def _grown(moving: Sequence[bool], x: Array, extent: Array) -> Array:
    shape = tuple([size if moves else 1 for size, moves in zip(extent.tolist(), moving)])
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _meaning(op: Operation) -> tuple[Any, ...]:
    return (*op.properties.items(), *op.attributes.items(), *(view(result.type) for result in op.results))
