"""Writes steps as one Python function, which frees each value after its last use and reuses dead buffers.

The source holds only numbered names: kernels and constants reach it through its globals.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ...dialects.core import limits
from ..blame import blame
from ..registry import Makes, takes_out
from .steps import Loop, Slot, Step

_SMALLEST_REUSED = 1024
_FRESH = (Makes.FRESH, Makes.ELEMENTWISE, Makes.UPDATE)


class _Buffers:
    """Which slots of a sequence of steps are the only way to a buffer that the sequence owns."""

    def __init__(self, steps: Sequence[Step | Loop], owned: Sequence[Slot], results: Sequence[Slot]) -> None:
        self.last_use = {slot: index for index, step in enumerate(steps) for slot in step.inputs}
        self.last_use.update(dict.fromkeys(results, len(steps)))
        self.root = {slot: slot for slot in owned}
        self.whole = set(owned)
        """The slots that have each element of their buffer once."""
        self.escaped: set[Slot | None] = set()
        for step in steps:
            made = step.makes if isinstance(step, Step) else Makes.ANYTHING
            if made in _FRESH:
                # A rank-0 result may be a NumPy scalar, or the operand itself.
                fresh = [slot for slot in step.outputs if slot.shape]
                self.root.update(zip(fresh, fresh))
                self.whole.update(fresh)
                if len(fresh) < len(step.outputs):
                    self.escaped.update(self.root.get(slot) for slot in step.inputs if not slot.shape)
            elif made is Makes.ANYTHING:
                self.escaped.update(map(self.root.get, step.inputs))
            elif (source := step.inputs[0]) in self.root:
                self.root[step.outputs[0]] = self.root[source]
                if made is Makes.REARRANGED and source in self.whole:
                    self.whole.add(step.outputs[0])
        self.end: dict[Slot, int] = {}
        for slot, root in self.root.items():
            self.end[root] = max(self.end.get(root, -1), self.last_use.get(slot, -1))

    def is_sole(self, slot: Slot, others: Sequence[Slot]) -> bool:
        if slot not in self.whole or (root := self.root[slot]) in self.escaped:
            return False
        return all(self.root.get(other) is not root for other in others)

    def donor(self, step: Step, index: int) -> Slot | None:
        """An input that the step may overwrite with its result."""
        if len(step.outputs) != 1:
            return None
        (output,), inputs = step.outputs, step.inputs
        if step.makes is Makes.UPDATE:
            first = len(step.op.regions)
            options = [(inputs[first], inputs[first + 1 :])]
        elif step.makes is Makes.ELEMENTWISE and output.size >= _SMALLEST_REUSED and takes_out(step.kernel):
            options = [(slot, [other for other in inputs if other is not slot]) for slot in inputs]
        else:
            return None
        for slot, others in options:
            fits = slot.shape == output.shape and slot.dtype == output.dtype
            if fits and self.is_sole(slot, others) and self.end[self.root[slot]] == index:
                return slot
        return None


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.ops: list[Operation | None] = []
        self.globals: dict[str, Any] = {"own": _own, "too_long": _too_long}
        self._names: dict[Slot, str] = {}
        self._spare: list[str] = []

    def line(self, indent: int, text: str, op: Operation | None) -> None:
        self.lines.append(" " * indent + text)
        self.ops.append(op)

    def bind(self, value: Any) -> str:
        self.globals[name := f"g{len(self.globals)}"] = value
        return name

    def name(self, slot: Slot) -> str:
        if slot not in self._names:
            local = self._spare.pop() if self._spare and slot.key is None else f"v{len(self._names)}"
            self._names[slot] = local if slot.key is None else self.bind(slot.value)
        return self._names[slot]

    def names(self, slots: Sequence[Slot]) -> str:
        return "".join(f"{self.name(slot)}," for slot in slots)

    def _operands(self, step: Step) -> str:
        if not isinstance(step.kernel, np.ufunc):
            return self.names(step.inputs)
        # A ufunc would make an array of a constant scalar at each call.
        names = (
            self.bind(np.asarray(x.value)) if isinstance(x.value, np.generic) else self.name(x)
            for x in step.inputs
        )
        return "".join(f"{name}," for name in names)

    def steps(self, steps: Sequence[Step | Loop], buffers: _Buffers, indent: int) -> None:
        defined = {slot for step in steps for slot in step.outputs}
        for index, step in enumerate(steps):
            if isinstance(step, Loop):
                self._loop(step, indent)
            else:
                donor = buffers.donor(step, index)
                out = "" if donor is None else f"out={self.name(donor)}"
                call = f"{self.bind(step.kernel)}({self._operands(step)}{out})"
                targets = self.name(step.outputs[0]) if len(step.outputs) == 1 else self.names(step.outputs)
                self.line(indent, f"{targets} = {call}" if targets else call, step.op)
            used = dict.fromkeys((*step.inputs, *step.outputs))
            dead = [slot for slot in used if slot in defined and buffers.last_use.get(slot, index) == index]
            if any(slot.shape is None or slot.size >= _SMALLEST_REUSED for slot in dead):
                self.line(indent, f"del {self.names(dead)}", step.op)
            self._spare += [self._names[slot] for slot in dead]

    def _loop(self, loop: Loop, indent: int) -> None:
        # A buffer that the body updates is copied once, and is the loop's own from then on.
        updated = {
            step.inputs[len(step.op.regions)]
            for step in loop.body
            if isinstance(step, Step) and step.makes is Makes.UPDATE
        }
        owned = [slot for slot in loop.outputs if slot in updated and slot.shape]
        self._assign(loop, [(slot, slot in owned) for slot in loop.outputs], loop.initial, indent)
        self.line(indent, f"for _ in range({limits.limit('loop_steps') + 1}):", loop.op)
        self.steps(loop.test, _Buffers(loop.test, [], loop.condition), indent + 1)
        self.line(indent + 1, f"if not {self.name(loop.condition[0])}: break", loop.op)
        self.steps(loop.body, buffers := _Buffers(loop.body, owned, loop.following), indent + 1)
        following = list(loop.following)
        targets = [
            (slot, slot in owned and not buffers.is_sole(following[i], following[:i] + following[i + 1 :]))
            for i, slot in enumerate(loop.outputs)
        ]
        self._assign(loop, targets, following, indent + 1)
        self.line(indent, "else: too_long()", loop.op)

    def _assign(
        self, loop: Loop, targets: list[tuple[Slot, bool]], values: Sequence[Slot], indent: int
    ) -> None:
        sources = (
            f"own({self.name(v)})," if copy else f"{self.name(v)}," for (_, copy), v in zip(targets, values)
        )
        self.line(indent, f"({self.names([slot for slot, _ in targets])}) = ({''.join(sources)})", loop.op)


def _own(array: Any) -> Any:
    return np.array(array, order="C")


def _too_long() -> None:
    raise limits.exceeded("loop_steps")


def generate(
    steps: Sequence[Step | Loop], inputs: Sequence[Slot], results: Sequence[Slot], owned: Sequence[Slot] = ()
) -> Callable[..., tuple[Any, ...]]:
    """The function from `inputs` to `results`. It may overwrite the inputs that it is told it owns."""
    writer = _Writer()
    writer.line(0, f"def run({writer.names(inputs)}):", None)
    writer.line(1, "try:", None)
    writer.steps(steps, _Buffers(steps, owned, results), 2)
    writer.line(2, f"return ({writer.names(results)})", None)
    writer.line(
        1, "except Exception as error: raise blame(error, ops[error.__traceback__.tb_lineno - 1])", None
    )
    scope = writer.globals | {"blame": blame, "ops": writer.ops}
    exec(compile("\n".join(writer.lines), "<plan>", "exec"), scope)
    return scope.pop("run")
