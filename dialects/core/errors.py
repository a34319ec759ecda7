"""Every refusal that passwright raises, and how it names its place."""

import importlib
from types import ModuleType
from typing import Self

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, VerifyException

from .locations import describe


def op_name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


class PasswrightError(DiagnosticException):
    """Reads `file:line:column: 'op': message`, as far as those are known."""

    def __init__(self, message: str, op: Operation | None = None, *, place: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.op_name = ""
        self.at(op)

    def at(self, op: Operation | None) -> Self:
        """Blame `op`, unless an inner op has been blamed already."""
        if op is not None and not self.op_name:
            self.op_name = op_name(op)
            self.place = self.place or describe(op.location)
        return self

    def __str__(self) -> str:
        return ": ".join(filter(None, (self.place, self.op_name and f"'{self.op_name}'", self.message)))


class InvalidInput(PasswrightError):
    """A file, an argument or an option cannot be used."""


class InvalidIR(PasswrightError, VerifyException):
    """An op breaks a constraint of its dialect."""


class Unsupported(PasswrightError):
    """Valid input that passwright cannot handle."""


class Declined(Unsupported):
    """A rule does not apply here. The message is the reason."""


class PassError(PasswrightError):
    """A pass crashed, left invalid IR or did not converge."""


class ExecutionError(PasswrightError):
    """A running program failed."""


class LimitExceeded(PasswrightError):
    """The input needs more than `limits` allows."""


def check(condition: object, message: str) -> None:
    """A verifier's constraint."""
    if not condition:
        raise InvalidIR(message)


def require(condition: object, reason: str) -> None:
    """A rule's guard: the rule does not apply, for this reason, unless `condition` holds."""
    if not condition:
        raise Declined(reason)


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Unsupported(f"this needs {module}: install passwright with its [{extra}] extra") from error
