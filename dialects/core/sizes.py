"""What is known of each value's dynamic axes: which have the same size, and how one follows from others."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, OpResult, SSAValue

from .dim import Size, Undecided, symbol
from .errors import Declined, InvalidIR
from .labels import argument_labels, is_symbol
from .types import view

Sizes: TypeAlias = tuple[Size, ...]
_T = TypeVar("_T")
_MEMORY: ContextVar[dict[object, Any]] = ContextVar("sizes")


@contextmanager
def remembering() -> Generator[None]:
    """Work out each value's sizes once. Rewrites in between must keep the sizes that values have."""
    token = _MEMORY.set({})
    try:
        yield
    finally:
        _MEMORY.reset(token)


def remembered(key: object, make: Callable[[], _T]) -> _T | None:
    """A store that lasts as long as `remembering` does. None outside it."""
    if (memory := _MEMORY.get(None)) is None:
        return None
    return memory[key] if key in memory else memory.setdefault(key, make())


def sizes_of(value: SSAValue) -> Sizes:
    """Declines if the rank is not known."""
    if (type := view(value.type)).has_shape:
        return type.shape
    if (known := remembered(sizes_of, dict[SSAValue, Sizes | None])) is None:
        with remembering():
            return sizes_of(value)
    stack = [value]
    while stack:
        top = stack[-1]
        operands = top.op.operands if isinstance(top, OpResult) and top not in known else ()
        if missing := [operand for operand in operands if operand not in known]:
            stack += missing
        elif stack.pop() not in known:
            known[top] = _work_out(top)
    if (found := known[value]) is None:
        raise Declined(f"the rank of {type} is not known")
    return found


def _work_out(value: SSAValue) -> Sizes | None:
    if (type := view(value.type)).dims is None or type.has_shape:
        return None if type.dims is None else type.shape
    found: Sequence[Size | None] = ()
    try:
        if isinstance(value, BlockArgument):
            found = _named(value)
        elif (definition := getattr(value.owner, "definition", None)) is not None:
            found = definition.vocabulary.result_sizes(value)
    except (
        Declined,
        Undecided,
        InvalidIR,
        IndexError,
    ):  # a branch that is never taken may not suit its operands
        pass
    padded = found if len(found) == type.rank else [None] * type.rank
    return tuple(
        static if static is not None else symbol("?", (value, axis)) if size is None else size
        for axis, (static, size) in enumerate(zip(type.dims, padded))
    )


def _named(argument: BlockArgument) -> list[Size | None]:
    """Axes of one name have the size of the first."""
    if not isinstance(function := argument.block.parent_op(), FuncOp):
        return []
    first: dict[str, Size] = {}
    labels = argument_labels(function)
    for x, (_, names) in zip(argument.block.args[: argument.index + 1], labels):
        for axis, size in enumerate(view(x.type).dims or ()):
            if size is None and is_symbol(name := names.get(axis, "")) and name not in first:
                first[name] = symbol(name, (x, axis))
    return [first.get(labels[argument.index][1].get(axis, "")) for axis in range(view(argument.type).rank)]
