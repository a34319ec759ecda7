"""One plan of a function for all sizes of its dynamic axes. A call computes only the sizes anew."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, Region

from ..dialects.core import limits
from ..dialects.core.dim import LARGEST, Dim, evaluate, symbols_in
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
    """None if a size stays unknown, or if a run that fails could not be tried again."""
    types = [view(type) for type in function.body.block.arg_types]
    if all(map(_is_sized, types)) or any(type.element is not None and type.dims is None for type in types):
        return None
    try:
        lower, labels = target_runtime().lower_for_all_sizes, argument_labels(function)
        body = lower(program.lowering, program.module, function.body, types, labels, program.plans_all_sizes)
    except PasswrightError:
        return None
    is_whole = not any(_would_gain_from_shapes(op, program) for op in body.block.ops)
    is_harmless = all(is_terminator(type(op)) or runtime_of(op).may_repeat(op) for op in walk(body))
    return body if is_whole and is_harmless else None


def _would_gain_from_shapes(op: Operation, program: "Program") -> bool:
    """Whether the op is where sizes are lost, and a lowering for the call's shapes might keep them."""
    lowers = is_target(op) or bool(program.lowering.candidates(op.name)) or not program.plans_all_sizes
    inner = (each for region in op.regions for each in region.ops)
    if lowers and any(_would_gain_from_shapes(each, program) for each in inner):
        return True
    if all(_is_sized(view(type)) for type in op.result_types):
        return False
    given = [view(type) for type in op.operand_types]
    is_the_first = all(_is_sized(type) and (type.element is None or type.kind != "O") for type in given)
    return not program.plans_all_sizes or (is_the_first and lowers)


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


_SIZES: ContextVar[dict[str, int]] = ContextVar("sizes")
"""The values of the symbols so far in this run."""


@dataclass
class _Stage:
    """The symbols that the arguments or one op's results give, and the sizes that are known from then on."""

    symbols: dict[str, tuple[int, int]]
    axes: list[Dim] = field(default_factory=list[Dim])
    bytes: list[Dim] = field(default_factory=list[Dim])

    def read(self, arrays: Sequence[Any]) -> dict[str, int]:
        given = ((name, arrays[index], axis) for name, (index, axis) in self.symbols.items())
        return {name: 0 if x is None else x.shape[axis] for name, x, axis in given}

    def enter(self, arrays: Sequence[Any]) -> None:
        _SIZES.get().update(self.read(arrays))
        found = evaluate([*self.axes, *self.bytes], _SIZES.get())
        axes, weights = found[: len(self.axes)], found[len(self.axes) :]
        if not all(0 <= n <= LARGEST for n in axes) or max(weights, default=0) > limits.limit("tensor_bytes"):
            raise limits.exceeded("tensor_bytes")


def _symbols_of(types: Iterable[Attribute]) -> dict[str, tuple[int, int]]:
    return {
        size.atom.name: (index, axis)
        for index, type in enumerate(types)
        for axis, size in enumerate(view(type).sizes or ())
        if isinstance(size, Dim) and size.atom and size.atom.name
    }


def _late_stages(body: Region, seen: set[str]) -> dict[Operation | None, _Stage]:
    stages: dict[Operation | None, _Stage] = {}
    for op in body.block.ops:
        if new := {name: place for name, place in _symbols_of(op.result_types).items() if name not in seen}:
            stages[op] = _Stage(new)
            seen.update(new)
    return stages


class AllSizes:
    """A planner's `Context`. Where it cannot run, the lowering for those very sizes can, or says why not."""

    def __init__(self, program: "Program", body: Region) -> None:
        self.program, self.functions, self.watched = program, program.functions, program.watched
        self.folder, self.lock = program.folder, program.lock
        self._plan = _SplitPlan(body, self)
        symbols = _symbols_of(body.block.arg_types)
        types = {id(type): type for type in _types_in(body) if type.sizes and type.known_dtype is not None}
        axes = (size for type in types.values() for size in type.shape)
        weights = (type.size * type.dtype.itemsize for type in types.values())
        self._stages = {None: _Stage(symbols)} | _late_stages(body, set(symbols))
        numbered = list(self._stages.values())
        numbers = {name: number for number, stage in enumerate(numbered) for name in stage.symbols}
        for sizes, are_bytes in ((axes, False), (weights, True)):
            for size in {size.key: size for size in sizes if isinstance(size, Dim)}.values():
                stage = numbered[max(numbers[name] for name in symbols_in(size))]
                (stage.bytes if are_bytes else stage.axes).append(size)
        self.depends_on_data = len(numbered) > 1
        self._recent: dict[tuple[Ints | None, ...], tuple[Any, ...]] = {}

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        kernel = target_runtime().kernel_for_all_sizes(op) if is_target(op) else None
        bound, is_own = self.program.bind(op) if kernel is None else (kernel, True)
        if (stage := self._stages.get(op)) is None:
            return bound, is_own

        def measured(*operands: Any) -> Any:
            results = bound(*operands)
            stage.enter([results] if len(op.results) == 1 else results)
            return results

        return measured, False

    def plan(self, region: Region) -> Plan:
        return Plan(region, self)

    def run(self, arguments: Sequence[Any]) -> tuple[Any, ...] | None:
        shapes = tuple([getattr(x, "shape", None) for x in arguments])
        token = _SIZES.set(self._stages[None].read(arguments) if self.depends_on_data else {})
        try:
            function = self._plan.function
            if (sizes := self._recent.get(shapes)) is None:
                self._stages[None].enter(arguments)
                sizes = self._plan.prologue(*arguments)
                self._recent = dict([*self._recent.items(), (shapes, sizes)][-_REMEMBERED_SHAPES:])
            return function(*arguments, *sizes)
        except PasswrightError:
            return None
        finally:
            _SIZES.reset(token)
