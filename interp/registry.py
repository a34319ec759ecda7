"""One kernel per op. The planner and the op-by-op interpreter both bind these.

A kernel takes the op's regions, as callables that return tuples, and then its operands. It returns
an array, or a sequence if the op does not have exactly one result. It may return a view, and never
writes to an operand. A rank-0 operand may be a NumPy scalar.
"""

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache, lru_cache, partial
from inspect import Parameter, signature
from typing import Any, TypeAlias, TypeVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from ..dialects.core.errors import op_name
from ..dialects.core.ops import attributes_of
from ..dialects.core.stock.definition import AnyOp
from ..dialects.core.types import view
from ..passes.engine.session import current_session
from .runtime import runtime_of

Kernel: TypeAlias = Callable[..., Any]
Binder: TypeAlias = Callable[[Operation], Kernel | None]
Body: TypeAlias = Callable[..., tuple[Any, ...]]
"""A region, ready to run."""
_F = TypeVar("_F", bound=Callable[..., Any])


class Makes(Enum):
    """What the planner may assume of a kernel's results."""

    ANYTHING = auto()
    FRESH = auto()
    """New, writable arrays. The kernel keeps no reference to an operand."""
    ELEMENTWISE = auto()
    """As FRESH, and each element follows from the same element of the operands, which may broadcast."""
    UPDATE = auto()
    """As FRESH. Given its first operand as `out=`, the kernel changes that in place."""
    VIEW = auto()
    """Perhaps a view of the first operand."""
    REARRANGED = auto()
    """As VIEW, with each element exactly once."""


_REMEMBERED_SHAPES = 4
_MAKES: dict[str, Makes] = {}
_BINDERS: dict[str, Binder] = {}
_ABOUT_THE_OP: dict[str, Callable[[Operation], Any]] = {
    "op": lambda op: op,
    "result_shape": lambda op: view(op.results[0].type).shape,
    "result_dtype": lambda op: view(op.results[0].type).dtype,
}


def binder(*ops: AnyOp | str, makes: Makes = Makes.ANYTHING) -> Callable[[_F], _F]:
    """Register a function that makes the kernel for one op, doing once what every run would repeat."""

    def register(function: _F) -> _F:
        for name in (op if isinstance(op, str) else op.name for op in ops):
            _BINDERS[name], _MAKES[name] = function, makes
        return function

    return register


def kernel(*ops: AnyOp | str, makes: Makes = Makes.ANYTHING) -> Callable[[_F], _F]:
    """Register a kernel. Its keyword-only parameters are attributes, `result_shape`, `result_dtype` or `op`."""

    def register(function: _F) -> _F:
        binder(*ops, makes=makes)(partial(_bind_keywords, function))
        return function

    return register


@cache
def _keywords(function: Kernel) -> list[Parameter]:
    return [p for p in signature(function).parameters.values() if p.kind is Parameter.KEYWORD_ONLY]


def _bind_keywords(function: Kernel, op: Operation) -> Kernel:
    if not (parameters := _keywords(function)):
        return function
    attributes = attributes_of(op)
    keywords: dict[str, Any] = {}
    for p in parameters:
        value = _ABOUT_THE_OP[p.name](op) if p.name in _ABOUT_THE_OP else attributes.get(p.name)
        if value is not None or p.default is Parameter.empty:
            keywords[p.name] = value
    return partial(function, **keywords)


def for_shapes(operands: Sequence[SSAValue], make: Callable[..., Kernel]) -> Kernel:
    """The kernel that `make` gives for the shapes of these, its first operands. Dynamic ones wait for a call."""
    types = [view(operand.type) for operand in operands]
    if all(type.is_static for type in types):
        return make(*(type.shape for type in types))
    made = lru_cache(_REMEMBERED_SHAPES)(make)
    if len(types) == 1:
        return lambda x, *others: made(x.shape)(x, *others)
    return lambda a, b, *others, **out: made(a.shape, b.shape)(a, b, *others, **out)


def makes(op: Operation) -> Makes:
    runtime_of(op)  # registers the kernels
    return _MAKES.get(op.name, Makes.ANYTHING)


def takes_out(function: Kernel) -> bool:
    """Whether an elementwise kernel can write to `out=`, which may be one of its operands."""
    code = getattr(function.func if isinstance(function, partial) else function, "__code__", None)
    if code is None:
        return isinstance(function, np.ufunc)
    return "out" in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def has_kernel(op: Operation) -> bool:
    runtime_of(op)  # registers the kernels
    return op_name(op) in _BINDERS or own_kernel(op) is not None


def own_kernel(op: Operation) -> Kernel | None:
    runtime = runtime_of(op)
    if own := _BINDERS.get(op_name(op)):
        return own(op)
    # That is somebody else's code, with faults of its own. No lowering is judged by it.
    return None if getattr(op, "definition", None) in current_session().unlowered else runtime.bind(op)
