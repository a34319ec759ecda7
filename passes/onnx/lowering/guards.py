"""ONNX's runtimes fail where StableHLO clamps an index or picks a value. A guard keeps that failure."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import is_empty
from ...engine.lowering import GUARD

_IS_GUARDED = ContextVar("is_guarded", default=True)


@contextmanager
def without_guards() -> Iterator[None]:
    """For StableHLO that leaves passwright: a guard is a custom call, which XLA does not know."""
    token = _IS_GUARDED.set(False)
    try:
        yield
    finally:
        _IS_GUARDED.reset(token)


def guard(holds: Value, message: str) -> Value | None:
    """Fail when the program runs, unless all of `holds` is true. Returns `holds` if it goes unchecked."""
    if is_empty(holds.shape) or ((known := holds.constant) is not None and known.all()):
        return None
    if not _IS_GUARDED.get():
        return holds
    hlo.custom_call.many(
        holds, call_target_name=GUARD, has_side_effect=True, backend_config=message, result=()
    )
    return None
