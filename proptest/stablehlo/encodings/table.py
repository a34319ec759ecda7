"""An encoding is a kernel for arrays of terms, and is bound to an op as a kernel is."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from xdsl.ir import Operation

from ....dialects.core.structure import is_pure
from ....dialects.core.types import Array, view
from ....interp.registry import Binder, Kernel
from ....interp.stablehlo.kernels.control import results_for
from ...prove.terms import BOOL, Term, filled, leaf

_F = TypeVar("_F", bound=Callable[..., Any])
ENCODINGS: dict[str, Binder] = {}


def full_name(name: str) -> str:
    return name if "." in name else f"stablehlo.{name}"


def binds(*names: str) -> Callable[[_F], _F]:
    """Register a function that makes the encoding of an op, or None if this one has none."""

    def register(function: _F) -> _F:
        ENCODINGS.update(dict.fromkeys(map(full_name, names), function))
        return function

    return register


def encodes(*names: str) -> Callable[[_F], _F]:
    """Register a function of the op, its regions and its operands."""

    def register(function: _F) -> _F:
        def bind(op: Operation) -> Kernel:
            return partial(function, op)

        binds(*names)(bind)
        return function

    return register


def opaque(op: Operation, *operands: Array) -> Any:
    """Each element is some function of all the operands."""
    name = op.name, frozenset(op.properties.items()), tuple(op.operand_types), tuple(op.result_types)
    whole = leaf("opaque", BOOL, *(x for array in operands for x in array.flat), detail=name)

    def element(number: int, at: int) -> Term:
        return leaf("opaque", view(op.result_types[number]).dtype, whole, detail=(number, at))

    shapes = (view(type).shape for type in op.result_types)
    return results_for(op, [filled(shape, partial(element, n)) for n, shape in enumerate(shapes)])


def encoding_of(op: Operation) -> Kernel | None:
    if op.name in ENCODINGS and (found := ENCODINGS[op.name](op)) is not None:
        return found
    types = map(view, (*op.operand_types, *op.result_types))
    is_function = is_pure(op) and not op.regions and all(t.is_static and t.kind != "O" for t in types)
    return partial(opaque, op) if is_function and op.name in _OPAQUE | ENCODINGS.keys() else None


_OPAQUE = {*map(full_name, ("cholesky", "fft", "rng_bit_generator", "triangular_solve"))}
"""Functions of their operands alone, which never fail."""
