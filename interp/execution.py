"""What a kernel can reach while a program runs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from ..dialects.core.errors import ExecutionError


def _no_functions(name: str, *arguments: Any) -> tuple[Any, ...]:
    raise ExecutionError(f"there is no function @{name}")


@dataclass(frozen=True)
class Execution:
    call: Callable[..., tuple[Any, ...]] = _no_functions
    """Runs a function of the module: `call(name, *arguments)`."""
    resources: dict[Any, Any] = field(default_factory=dict)
    """Tables and variables. They belong to the `Runner`, and outlive a call."""
    assets: Path | None = None
    functions: Mapping[str, FuncOp] = field(default_factory=dict)
    replica: Any = None
    """This thread's place in a replicated run."""

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _EXECUTION.set(self)
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            _EXECUTION.reset(token)


_EXECUTION: ContextVar[Execution] = ContextVar("execution")


def current_execution() -> Execution:
    return _EXECUTION.get(None) or Execution()
