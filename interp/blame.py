"""Errors from kernels, as errors about ops."""

from collections.abc import Iterator
from contextlib import contextmanager

from xdsl.ir import Operation

from ..dialects.core.errors import ExecutionError, LimitExceeded, PasswrightError


def blame(error: Exception, op: Operation | None) -> PasswrightError:
    if isinstance(error, PasswrightError):
        return error.at(op)
    if isinstance(error, RecursionError):
        return LimitExceeded("calls are nested too deeply", op)
    if isinstance(error, MemoryError):
        return LimitExceeded(f"out of memory: {error}", op)
    failure = ExecutionError(f"{type(error).__name__}: {error}", op)
    failure.__cause__ = error
    return failure


@contextmanager
def blamed(op: Operation | None) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise blame(error, op)  # noqa: B904 - `blame` sets the cause
