"""A plan's own small IR: kernels applied to slots."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from xdsl.ir import Operation

from ...dialects.core.types import DType
from ..registry import Kernel, Makes

Shape: TypeAlias = tuple[Any, ...]
"""Numbers and, in a plan for all sizes, the keys of `Dim`s. Equal entries are equal in every run."""
_USUAL_SIZE = 64
"""What a symbolic size counts as, where only speed depends on it."""


def is_static(shape: Shape | None) -> bool:
    return shape is not None and frozenset not in map(type, shape)


@dataclass(eq=False, slots=True)
class Slot:
    """A value at run time. Its shape is None unless it is a tensor of a known shape."""

    shape: Shape | None
    dtype: DType | None
    depth: int = 0
    """How many loops it changes in."""
    key: int | None = None
    """Set if it is the same in every run. Equal keys mean equal values."""
    value: Any = None
    """That value, once it is worked out."""

    @property
    def size(self) -> int:
        if self.shape is None:
            return 0
        return math.prod([_USUAL_SIZE if isinstance(size, frozenset) else size for size in self.shape])


@dataclass(eq=False, slots=True)
class Step:
    op: Operation
    """The op to blame."""
    kernel: Kernel
    inputs: Sequence[Slot]
    outputs: Sequence[Slot]
    makes: Makes
    is_pure: bool = True


@dataclass(eq=False, slots=True)
class Loop:
    """`carried = initial; while (test; condition): body; carried = following`."""

    op: Operation
    initial: Sequence[Slot]
    outputs: Sequence[Slot]
    """The carried values, in the loop and after it."""
    test: list["Step | Loop"] = field(default_factory=list)
    condition: Sequence[Slot] = ()
    body: list["Step | Loop"] = field(default_factory=list)
    following: Sequence[Slot] = ()
    is_pure: bool = False
    inputs: Sequence[Slot] = ()
    """Everything from outside that it uses. `prune` works this out."""


def prune(steps: Sequence[Step | Loop], live: set[Slot]) -> list[Step | Loop]:
    """The steps that `live` slots or effects need. `live` gains what those steps use."""
    kept: list[Step | Loop] = []
    for step in reversed(steps):
        if step.is_pure and live.isdisjoint(step.outputs):
            continue
        if isinstance(step, Loop):
            inside = {*step.condition, *step.following, *step.initial}
            step.body = prune(step.body, inside)
            step.test = prune(step.test, inside)
            own = {*step.outputs, *(slot for inner in (*step.test, *step.body) for slot in inner.outputs)}
            step.inputs = list(inside - own)
        live.update(step.inputs)
        kept.append(step)
    return kept[::-1]


def every_step(steps: Sequence[Step | Loop]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Loop):
            yield from every_step([*step.test, *step.body])
        else:
            yield step
