"""Lowers and binds a function as a run would, on stand-ins for its inputs, and computes nothing of it."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
from xdsl.dialects.builtin import DenseResourceAttr, NoneType, TupleType
from xdsl.dialects.func import FuncOp
from xdsl.ir import BuiltinAttribute, Operation, Region

from ..dialects.core import limits
from ..dialects.core.builder import constant_of
from ..dialects.core.errors import Declined, ExecutionError, PasswrightError, Unsupported
from ..dialects.core.registry import is_target
from ..dialects.core.structure import is_pure, is_terminator, reachable_functions, referenced_from, walk
from ..dialects.core.types import Type, view
from ..passes.engine.constants import inputs_of
from .blame import blamed
from .plan.flatten import Flattener, slot_for
from .program import LoweredLate, Program, Specializer
from .registry import Kernel
from .replicas.processes import NeedsPartitions
from .runner import Executable
from .runtime import runtime_of, runtimes_of

_SIZES = (1, 64)
"""Tried in turn for the dynamic sizes: a batch may be 1, but an image may not."""


def _is_array(type: Type) -> bool:
    is_plain = type.kind != "O" or "string" in str(type.element).lower()
    return type.known_dtype is not None and type.dims is not None and is_plain


def _stand_in(type: Type, size: int) -> Any:
    """It takes no memory. A lowering takes the declared type for what is not an array."""
    if not _is_array(type):
        return None
    shape = [size if each is None else each for each in type.dims or ()]
    return np.broadcast_to(np.array(b"a" if type.kind == "O" else 1).astype(type.dtype), shape)


class _Computes(BaseException):
    """Not an `Exception`, so that a kernel does not catch it."""


class _Hollow:
    """An operand or a body that stops a kernel as soon as it wants more than a shape or a dtype."""

    def __init__(self, like: Any = None) -> None:
        if like is not None:
            vars(self).update(
                {name: getattr(like, name) for name in ("shape", "dtype", "ndim", "size", "nbytes")}
            )

    def _stop(self, *_: object, **__: object) -> NoReturn:
        raise _Computes

    __getattr__ = __array__ = __call__ = __bool__ = __eq__ = _stop  # pyright: ignore[reportAssignmentType]


@dataclass
class Rehearsal:
    program: Program
    size: int
    """What stands for each dynamic size."""
    refusals: list[PasswrightError] = field(default_factory=list[PasswrightError])
    doubts: list[PasswrightError] = field(default_factory=list[PasswrightError])
    """Failures that may be the fault of the stand-ins."""
    _visited: set[str] = field(default_factory=set[str])

    @contextmanager
    def _noting(self, op: Operation, is_sure: bool) -> Generator[None]:
        try:
            with blamed(op):
                yield
        except PasswrightError as error:
            (self.refusals if is_sure else self.doubts).append(error)

    def function(self, name: str) -> None:
        self._visited.add(name)
        function = self.program.functions[name]
        with self._noting(function, is_sure=True):
            self._function(function, self.program.function(name))

    def _function(self, function: FuncOp, specializer: Specializer) -> None:
        types = [view(type) for type in function.function_type.inputs]
        is_static = all(type.is_static for type in types) or not self.program.to_lower
        with self._noting(function, is_static):
            body, before = function.body, len(self.refusals) + len(self.doubts)
            if self.program.to_lower:
                body = specializer.lower([_stand_in(type, self.size) for type in types], relies=False).body
            self._region(body)
            if len(self.refusals) + len(self.doubts) == before:  # the planner has limits of its own
                Flattener(self.program).flatten(body, {x: slot_for(x) for x in body.block.args})

    def _region(self, region: Region) -> None:
        for op in walk(region):
            is_constant = not op.operands and op.results and constant_of(op.results[0]) is not None
            if not is_constant and not is_terminator(type(op)):
                with self._noting(op, is_sure=True):
                    if isinstance(kernel := self.program.bind(op)[0], LoweredLate):
                        self._late(kernel, op)
                    else:
                        self._start(kernel, op)
        for name in referenced_from(region):
            if name in self.program.functions and name not in self._visited:
                self.function(name)

    def _start(self, kernel: Kernel, op: Operation) -> None:
        """Some kernels refuse a form only when they are called."""
        is_elided = any(
            isinstance(each, DenseResourceAttr) for each in (op.attributes | op.properties).values()
        )
        # With no operand to stop it, a pure op would compute all of its result.
        if not runtime_of(op).may_rehearse(op) or (not op.operands and is_pure(op) and not is_elided):
            return
        operands = (_Hollow(_stand_in(view(type), self.size)) for type in op.operand_types)
        try:
            with suppress(_Computes, Declined, NeedsPartitions):
                kernel(*(_Hollow() for _ in op.regions), *operands)
        except Unsupported as error:
            self.refusals.append(error.at(op))
        except Exception as error:  # most are about the operands, but an effect may need feeds or replicas
            self.doubts += [error.at(op)] if isinstance(error, ExecutionError) and not is_pure(op) else []

    def _late(self, kernel: LoweredLate, op: Operation) -> None:
        if not is_target(op) and kernel.host is not None:
            self._start(kernel.host, op)
            return
        inputs = inputs_of(op)
        known = [constant_of(value) for value in inputs]
        types = [view(value.type) for value in inputs]
        types = [
            each.with_shape([None]) if each.element is not None and each.dims is None else each
            for each in types
        ]
        arguments = [_stand_in(type, self.size) if x is None else x for x, type in zip(known, types)]
        with self._noting(op, is_sure=False):
            lowered = kernel.specializer.lower(arguments)
            is_real = all(known[index] is not None for index in lowered.relied_on)
            with self._noting(op, is_real and all(type.is_static for type in types)):
                if (host := kernel.host_for(lowered)) is None:
                    self._region(lowered.body)
                else:
                    self._start(host, op)


def _check_inputs(rehearsal: Rehearsal, inputs: Sequence[tuple[str, Type]], function: Operation) -> None:
    for name, type in inputs:
        held = type.attribute if type.element is None else type.element
        if (
            type.known_dtype is None
            and isinstance(held, BuiltinAttribute)
            and not isinstance(held, TupleType | NoneType)
        ):
            rehearsal.refusals.append(
                Unsupported(f"no array has the type of input '{name}', {type}", function)
            )
        elif not _is_array(type):
            rehearsal.doubts.append(Unsupported(f"input '{name}', a {type}, cannot be drawn", function))
        elif type.is_static and type.size * type.dtype.itemsize > limits.limit("tensor_bytes"):
            rehearsal.refusals.append(limits.exceeded("tensor_bytes").at(function))


def _unfilled(executable: Executable) -> Iterator[PasswrightError]:
    functions = reachable_functions(executable.function, executable.program.functions)
    for runtime in (each for each in runtimes_of(executable.program.module) if each.has_state):
        state = runtime.snapshot(executable.execution.resources)
        ops = (op for function in functions for op in walk(function) if runtime.finds_nothing(op, state))
        yield from (ExecutionError("no initializer fills what it opens", op) for op in ops)


def rehearse(executable: Executable) -> Rehearsal:
    """The attempt that leaves the fewest doubts."""
    attempts: list[Rehearsal] = []
    with executable.execution.active():
        for size in _SIZES:
            attempts.append(attempt := Rehearsal(executable.program, size))
            attempt.function(executable.function.sym_name.data)
            if not attempt.doubts:
                break
    best = min(attempts, key=lambda each: len(each.doubts))
    _check_inputs(best, executable.inputs, executable.function)
    best.doubts += _unfilled(executable)
    return best
