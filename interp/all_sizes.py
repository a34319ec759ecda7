"""One plan of a function for all sizes of its dynamic axes. A call computes only the sizes anew."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region

from ..dialects.core import limits
from ..dialects.core.dim import LARGEST, Dim, evaluate
from ..dialects.core.errors import PasswrightError
from ..dialects.core.labels import argument_labels
from ..dialects.core.registry import is_target
from ..dialects.core.structure import is_terminator, walk
from ..dialects.core.types import Ints, Type, view
from .plan.codegen import generate
from .plan.planner import Plan
from .plan.steps import Loop, Slot, Step
from .registry import Kernel
from .runtime import runtime_of, target_runtime

if TYPE_CHECKING:
    from .program import Program

_REMEMBERED_SHAPES = 4


def lowered_for_all_sizes(program: "Program", function: FuncOp) -> Region | None:
    """None if a size depends on data, or if a run that fails could not be tried again."""
    types = [view(type) for type in function.body.block.arg_types]
    if all(map(_is_sized, types)) or any(type.element is not None and type.dims is None for type in types):
        return None
    try:
        lower, labels = target_runtime().lower_for_all_sizes, argument_labels(function)
        body = lower(program.lowering, program.module, function.body, types, labels)
    except PasswrightError:
        return None
    is_whole = all(map(_is_sized, _types_in(body)))
    is_harmless = all(is_terminator(type(op)) or runtime_of(op).may_repeat(op) for op in walk(body))
    return body if is_whole and is_harmless else None


def _is_sized(type: Type) -> bool:
    return type.element is None or type.has_shape


def _types_in(body: Region) -> list[Type]:
    return [*map(view, (*body.block.arg_types, *(type for op in walk(body) for type in op.result_types)))]


class _SplitPlan(Plan):
    """What follows from the sizes alone, such as a causal mask, is a function of its own: `prologue`."""

    prologue: Callable[..., tuple[Any, ...]]

    def _generate(
        self, steps: Sequence[Step | Loop], inputs: Sequence[Slot], results: Sequence[Slot]
    ) -> Callable[..., tuple[Any, ...]]:
        early: list[Step] = []
        late: list[Step | Loop] = []
        known: set[Slot] = set()
        for step in steps:
            reads_size = step.op.name == target_runtime().size and step.inputs[0] in inputs
            is_known = all(slot.key is not None or slot in known for slot in step.inputs)
            if (
                isinstance(step, Step)
                and is_target(step.op)
                and not step.op.regions
                and (reads_size or is_known)
            ):
                early.append(step)
                known.update(step.outputs)
            else:
                late.append(step)
        used = dict.fromkeys((*results, *(slot for step in late for slot in step.inputs)))
        handed = [slot for slot in used if slot in known]
        self.prologue = generate(early, inputs, handed)
        return generate(late, [*inputs, *handed], results)


class AllSizes:
    """A planner's `Context`. Where it cannot run, the lowering for those very sizes can, or says why not."""

    def __init__(self, program: "Program", body: Region) -> None:
        self.program, self.functions, self.watched = program, program.functions, program.watched
        self.folder, self.lock = program.folder, program.lock
        self._plan = _SplitPlan(body, self)
        self._symbols = {
            size.atom.name: (index, axis)
            for index, type in enumerate(body.block.arg_types)
            for axis, size in enumerate(view(type).sizes or ())
            if isinstance(size, Dim) and size.atom
        }
        types = {id(type): type for type in _types_in(body) if type.sizes and type.known_dtype is not None}
        axes = (size for type in types.values() for size in type.shape)
        self._axes = list({size.key: size for size in axes if isinstance(size, Dim)}.values())
        weights = (type.size * type.dtype.itemsize for type in types.values())
        self._bytes = list({size.key: size for size in weights if isinstance(size, Dim)}.values())
        self._recent: dict[tuple[Ints | None, ...], tuple[Any, ...]] = {}

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        kernel = target_runtime().kernel_for_all_sizes(op) if is_target(op) else None
        return self.program.bind(op) if kernel is None else (kernel, True)

    def plan(self, region: Region) -> Plan:
        return Plan(region, self)

    def _is_within_limits(self, arguments: Sequence[Any]) -> bool:
        sizes = {name: arguments[index].shape[axis] for name, (index, axis) in self._symbols.items()}
        found = evaluate([*self._axes, *self._bytes], sizes)
        axes, weights = found[: len(self._axes)], found[len(self._axes) :]
        return all(0 <= n <= LARGEST for n in axes) and max(weights, default=0) <= limits.limit(
            "tensor_bytes"
        )

    def run(self, arguments: Sequence[Any]) -> tuple[Any, ...] | None:
        shapes = tuple([getattr(x, "shape", None) for x in arguments])
        try:
            function = self._plan.function
            if (sizes := self._recent.get(shapes)) is None:
                if not self._is_within_limits(arguments):
                    return None
                sizes = self._plan.prologue(*arguments)
                self._recent = dict([*self._recent.items(), (shapes, sizes)][-_REMEMBERED_SHAPES:])
            return function(*arguments, *sizes)
        except PasswrightError:
            return None
