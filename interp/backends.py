"""Where a program runs, and the arrays that live there."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..dialects.core.errors import InvalidInput
from ..dialects.core.registry import load
from ..dialects.core.types import Array, DType, Ints
from .execution import Execution
from .program import Program
from .replicas.processes import Grid
from .stepper import Stepper

BACKENDS = {"numpy": f"{__name__}:Backend", "xla": "passwright.interp.xla.backend:XlaBackend"}
Call: TypeAlias = Callable[..., tuple[Any, ...]]


class Backend:
    """NumPy. Its devices are only numbers: all are this process's memory."""

    name = "numpy"

    def program(self, host: Program, optimize: bool) -> tuple[Program, Call]:
        """The program to run in the place of `host`, and how to call its functions."""
        return host, host.call if optimize else Stepper(host).call

    def default_devices(self, count: int) -> list[int]:
        return list(range(count))

    def on(self, device: int) -> AbstractContextManager[Any]:
        """Inside this, the present thread computes on that device."""
        if device < 0:
            raise InvalidInput(f"there is no device {device}")
        return nullcontext()

    def place(self, array: Any, device: int) -> Any:
        """A buffer's data. It shares the array's memory if it can, so nothing may write to that later."""
        data = np.asarray(array).view()
        data.flags.writeable = False
        return data

    def fetch(self, data: Any) -> Any:
        return data

    def call_on_device(
        self, program: Program, execution: Execution, name: str, arguments: Sequence[Any]
    ) -> Sequence[Any]:
        return execution.call(name, *arguments)

    def run_as_one(
        self, program: Program, name: str, grid: Grid, devices: Sequence[int], inputs: Sequence[Sequence[Any]]
    ) -> dict[int, tuple[Any, ...]] | None:
        """The results of this process's replicas, by position. None if each needs a thread of its own."""
        return None


def backend_named(name: str) -> Backend:
    if name not in BACKENDS:
        raise InvalidInput(f"there is no back end '{name}': expected {' or '.join(BACKENDS)}")
    return load(BACKENDS[name])()


@dataclass(frozen=True, eq=False)
class Buffer:
    """An array on a device. It never changes."""

    data: Any = field(repr=False)
    """A read-only NumPy array, or a `jax.Array`."""
    device: int
    _backend: Backend = field(repr=False)

    @property
    def shape(self) -> Ints:
        return self.data.shape

    @property
    def dtype(self) -> DType:
        return self.data.dtype

    def to_host(self) -> Array:
        """A copy that the caller owns."""
        return np.array(self._backend.fetch(self.data), order="C")
