"""A module whose functions are lowered and planned for the arguments that they turn out to get."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region

from ..dialects.core.errors import ExecutionError, PasswrightError, Unsupported, op_name
from ..dialects.core.registry import REGISTRY, RegisteredDialect, dialects_of, is_target, load
from ..dialects.core.structure import functions_of, is_terminator, walk
from ..dialects.core.types import Type, kind_of, tensor, view
from ..passes.engine.constants import inputs_of
from ..passes.engine.lowering import Lowered, Lowering, forget_sizes
from .all_sizes import AllSizes, lowered_for_all_sizes
from .locking import MadeOnce
from .plan.folding import Folder
from .plan.planner import Plan
from .registry import Kernel, has_kernel, own_kernel
from .runtime import runtime_of

_MOST_PLANS = 32
_CALLS_OF_A_FAVOURITE = 32
"""A shape that has come so often gets a plan of its own, in which all sizes are folded."""
_MOST_FAVOURITES = 8
_LARGEST_RELIED_ON = 64
"""An argument with more elements is data, not a shape: no plan is specialised on its value."""


@cache
def lowering_for(*dialects: RegisteredDialect) -> Lowering:
    return Lowering(*(load(dialect.lowering) for dialect in dialects if dialect.lowering))


def needs_lowering(op: Operation) -> bool:
    return runtime_of(op).needs_lowering(op) or any(map(_is_dynamic, (*op.operands, *op.results)))


def _is_dynamic(value: Any) -> bool:
    return (type := view(value.type)).element is not None and not type.is_static


class Program:
    plans_all_sizes = True
    """If not, each plan is made from the one lowered body, by fixing its sizes."""

    def __init__(self, module: ModuleOp, lowering: Lowering | None = None) -> None:
        self.module = module
        self.functions = functions_of(module)
        self.folder = Folder()
        self.lock = threading.RLock()
        """Planning reads and writes xDSL's use lists, and the folder. Neither is thread-safe."""
        self._specializers: dict[str, Specializer] = {}
        if lowering is not None:
            self.lowering = lowering

    @cached_property
    def to_lower(self) -> list[RegisteredDialect]:
        """The dialects of the ops that must be lowered before they run."""
        return dialects_of(filter(needs_lowering, walk(self.module)))

    @cached_property
    def lowering(self) -> Lowering:
        return lowering_for(*(each for each in REGISTRY if each is REGISTRY.target or each in self.to_lower))

    def function(self, name: str) -> "Specializer":
        if name not in self._specializers:
            if name not in self.functions or len(self.functions[name].body.blocks) != 1:
                raise ExecutionError(f"there is no function @{name} with a body of one block")
            body = self.functions[name].body
            self._specializers.setdefault(name, Specializer(self, body, _LARGEST_RELIED_ON))
        return self._specializers[name]

    def call(self, name: str, *arguments: Any) -> tuple[Any, ...]:
        return self.function(name).run(arguments)

    def plan(self, region: Region) -> Plan:
        return Plan(region, self)

    def bind(self, op: Operation) -> tuple[Kernel, bool]:
        is_late = self.to_lower and needs_lowering(op) and not isinstance(op, func.CallOp)
        if is_late and (self.lowering.candidates(op.name) or is_target(op)):
            return LoweredLate(self, op), False
        if (kernel := own_kernel(op)) is None:
            raise Unsupported("this op cannot be run: it has no kernel and no lowering", op)
        return kernel, True

    def watched(self, op: Operation, kernel: Kernel, is_own: bool) -> Kernel:
        """What a plan calls in the kernel's place. The profiler adds its stopwatch here."""
        return kernel

    def refuse_unknown_ops(self, ops: Iterable[Operation]) -> None:
        """One error for all the ops that could never run."""
        known: dict[type[Operation], bool] = {}
        unknown: dict[str, Operation] = {}
        for op in ops:
            if not known.get(type(op)):
                lowers = bool(self.to_lower and self.lowering.candidates(op.name))
                known[type(op)] = lowers or is_terminator(type(op)) or has_kernel(op)
                if not known[type(op)]:
                    unknown.setdefault(getattr(op, "display_name", None) or op_name(op), op)
        if unknown:
            first = next(iter(unknown.values()))
            raise Unsupported(
                f"these ops have no kernel and no lowering: {', '.join(sorted(unknown))}", first
            )


@dataclass
class Specialized:
    plan: Plan
    lowered: Lowered | None


class Specializer:
    """The plans of one region: one for each set of argument types, and of the values that were relied on."""

    def __init__(self, program: Program, region: Region, largest_relied_on: float) -> None:
        self.program, self.region, self.largest_relied_on = program, region, largest_relied_on
        self.lock = program.lock
        self._relied_on: dict[Any, list[int]] = {}
        self._found: dict[Any, Specialized] = {}
        self._calls: dict[Any, int] = {}
        self._favourites: set[Any] = set()

    @MadeOnce
    def _as_it_is(self) -> Specialized | None:
        return None if self.program.to_lower else Specialized(self.program.plan(self.region), None)

    def _lowered_once(self) -> Region | None:
        if self._as_it_is is not None or not isinstance(function := self.region.parent, func.FuncOp):
            return None
        return lowered_for_all_sizes(self.program, function)

    @MadeOnce
    def _for_all_sizes(self) -> AllSizes | None:
        body = self._lowered_once() if self.program.plans_all_sizes else None
        return None if body is None else AllSizes(self.program, body)

    @MadeOnce
    def _to_refine(self) -> Region | None:
        is_wanted = not self.program.plans_all_sizes and self.program.to_lower != [REGISTRY.target]
        if (body := self._lowered_once() if is_wanted else None) is not None:
            forget_sizes(body)
        return body

    def run(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        results, plan = None, self._for_all_sizes
        if plan is not None and (plan.depends_on_data or not self._deserves_its_own(_types_of(arguments))):
            results = plan.run(arguments)
        return self.find(arguments).plan.function(*arguments) if results is None else results

    def _deserves_its_own(self, types: Any) -> bool:
        """Only so many ever do, so that shapes which take turns are not planned again and again."""
        with self.lock:
            if types not in self._favourites and len(self._favourites) < _MOST_FAVOURITES:
                self._calls[types] = calls = self._calls.pop(types, 0) + 1
                if calls > _CALLS_OF_A_FAVOURITE:
                    self._favourites.add(types)
                if len(self._calls) > _MOST_PLANS:
                    del self._calls[next(iter(self._calls))]
            return types in self._favourites

    def find(self, arguments: Sequence[Any]) -> Specialized:
        if self._as_it_is is not None:
            return self._as_it_is
        types = _types_of(arguments)
        with self.lock:
            key = (types, *((i, arguments[i].tobytes()) for i in self._relied_on.get(types, ())))
            if (found := self._found.pop(key, None)) is None:
                lowered = self.lower(arguments)
                found = Specialized(self.program.plan(lowered.body), lowered)
                # Another value may lead the lowering to rely on other arguments, so the list only grows.
                self._relied_on[types] = sorted({*self._relied_on.get(types, ()), *lowered.relied_on})
                key = (types, *((i, arguments[i].tobytes()) for i in self._relied_on[types]))
                if len(self._found) >= _MOST_PLANS:
                    del self._found[next(iter(self._found))]
                    self.program.folder = Folder()
                    present = {key[0] for key in self._found} | {types}
                    self._relied_on = {each: self._relied_on[each] for each in present}
            self._found[key] = found
        return found

    def lower(self, arguments: Sequence[Any], relies: bool = True) -> Lowered:
        """For the types of these arguments and, if it `relies` on them, for their values."""
        types = [_type_of(x, view(declared)) for x, declared in zip(arguments, self.region.block.arg_types)]
        values = {
            index: np.array(x) if type.size <= _LARGEST_RELIED_ON else np.asarray(x)
            for index, (x, type) in enumerate(zip(arguments, types))
            if relies and type.is_static and type.kind != "O" and type.size <= self.largest_relied_on
        }
        lower = partial(self.program.lowering.lower_region, self.program.module)
        if self._to_refine is not None:
            with suppress(PasswrightError):  # the original may suit these sizes, or says better why not
                return lower(self._to_refine, types, values)
        return lower(self.region, types, values)


def _types_of(arguments: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([(x.shape, x.dtype) if isinstance(x, np.ndarray | np.generic) else None for x in arguments])


def _type_of(argument: Any, declared: Type) -> Type:
    if not isinstance(argument, np.ndarray | np.generic):
        return declared
    if declared.is_scalar:
        return declared
    if declared.element is None:  # a value whose type was never inferred
        return declared if kind_of(argument.dtype) == "O" else tensor(argument.shape, argument.dtype)
    return declared if declared.dims == argument.shape else declared.with_shape(argument.shape)


class LoweredLate:
    """The kernel of an op that could not be lowered ahead: it is lowered for the operands that it gets."""

    def __init__(self, program: Program, op: Operation) -> None:
        self.program, self.op, self.lock = program, op, program.lock

    @MadeOnce
    def specializer(self) -> Specializer:
        op, inputs = self.op, inputs_of(self.op)
        block = Block(arg_types=[value.type for value in inputs])
        block.add_op(copy := op.clone(dict(zip(inputs, block.args))))
        block.add_op(func.ReturnOp(*(new for old, new in zip(op.results, copy.results) if old.uses)))
        forget_sizes(body := Region(block))
        return Specializer(self.program, body, np.inf)

    @cached_property
    def host(self) -> Kernel | None:
        return own_kernel(self.op)

    def __call__(self, *bodies_and_operands: Any) -> Any:
        op, count = self.op, len(self.op.regions)
        if count and not is_target(op) and self.host is not None:
            return self.host(*bodies_and_operands)
        captured = (value for body in bodies_and_operands[:count] for value in getattr(body, "args", ()))
        arguments = (*bodies_and_operands[count:], *captured)
        found = self.specializer.find(arguments)
        assert found.lowered is not None
        if (host := self.host_for(found.lowered)) is not None:
            return host(*bodies_and_operands)
        values = iter(found.plan.function(*arguments))
        results = [next(values) if result.uses else None for result in op.results]
        return results[0] if len(results) == 1 else results

    def host_for(self, lowered: Lowered) -> Kernel | None:
        """The op's own kernel, if the lowering left it as it was."""
        if (kept := self._still_there(lowered.body)) is None:
            return None
        if (host := self.host if not is_target(self.op) or self.op.regions else own_kernel(kept)) is None:
            raise Unsupported(lowered.kept.get(kept, "this op has no kernel"), self.op)
        return host

    def _still_there(self, body: Region) -> Operation | None:
        alike = (op for op in body.block.ops if op.name == self.op.name and needs_lowering(op))
        return next((op for op in alike if all(operand.owner is body.block for operand in op.operands)), None)
