"""What a `Runner` asks of a dialect, besides its kernels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region

from ..dialects.core.errors import op_name
from ..dialects.core.registry import REGISTRY, dialect_of, dialects_of, load
from ..dialects.core.structure import is_pure, walk
from ..dialects.core.types import Ints, Type
from ..passes.engine.lowering import Lowering

if TYPE_CHECKING:
    from .plan.steps import Loop, Step


class Runtime:
    has_state = False
    """Whether its ops keep things in a runner's `resources`."""

    def prepare(self, module: ModuleOp, entry: str | None, scope: str) -> None:
        """Change the runner's own copy of a module. `scope` tells its private resources from another's."""

    def initializers(self, module: ModuleOp) -> Sequence[FuncOp]:
        """What must run, in order, before any entry."""
        return ()

    def needs_lowering(self, op: Operation) -> bool:
        """Whether the op goes through the lowering even if its shapes are static."""
        return True

    def bind(self, op: Operation) -> Callable[..., Any] | None:
        """A kernel for an op that has none registered."""
        return None

    def lowering_to_compile(self, module: ModuleOp) -> Lowering | None:
        """In place of the usual one, for a back end that gains from having fewer ops on the host."""
        return None

    def snapshot(self, resources: Mapping[Hashable, object]) -> Mapping[Hashable, object]:
        """Its state as plain values that compare with `==`."""
        return {}

    def opens(self, op: Operation, key: Hashable) -> bool:
        """Whether the op may reach that part of the state."""
        return False

    def finds_nothing(self, op: Operation, state: Mapping[Hashable, object]) -> bool:
        """Whether the op opens something that must be filled before it is read, and is not in this snapshot."""
        return False

    def identity(self, op: Operation) -> tuple[str, str]:
        """The op's domain and its name there, as its users know them."""
        prefix, _, name = op_name(op).partition(".")
        return prefix, name

    def may_rehearse(self, op: Operation) -> bool:
        """Whether its kernel can do no harm when it is started on operands that have no data."""
        return is_pure(op)

    def may_repeat(self, op: Operation) -> bool:
        """Whether a run that fails after this op may be started again."""
        return is_pure(op)

    def refusals(self, module: ModuleOp) -> Iterable[str]:
        """A reason for each op whose kind can run, but not in this form. It may change the module."""
        return ()


class TargetRuntime(Runtime, ABC):
    """The planner and the listeners know some ops of the dialect that the others lower to."""

    loop: str
    """With a test and a body, which both take all that it carries."""
    broadcast: str
    dynamic_broadcast: str
    """Its second operand is the result's shape."""
    reshape: str
    size: str
    """Gives the size of an axis."""

    @abstractmethod
    def lower_for_all_sizes(
        self,
        rules: Lowering,
        module: ModuleOp,
        body: Region,
        types: Sequence[Type],
        labels: Sequence[tuple[str, Mapping[int, str]]],
        is_staged: bool,
    ) -> Region:
        """The types in it have `sizes`. `labels` are each input's name, and those of its axes.

        If it `is_staged`, a size that depends on data is a new symbol, in the type of the op that finds it.
        """

    @abstractmethod
    def kernel_for_all_sizes(self, op: Operation) -> Callable[..., Any] | None:
        """For an op of such a body. None if it must be lowered for the operands that it gets."""

    @abstractmethod
    def broadcast_axes(self, op: Operation) -> Ints:
        """Where each axis of a `broadcast`'s operand goes."""

    @abstractmethod
    def reduced_axes(self, op: Operation) -> Ints | None:
        """If the op reduces with one of NumPy's ufuncs."""

    @abstractmethod
    def packer(self, op: Operation) -> Callable[..., Any] | None:
        """Turns a constant last operand into something that the op's kernel takes too, and is quicker with."""

    @abstractmethod
    def hoist(self, loop: "Loop", depth: int) -> Iterable["Step"]:
        """Change a loop so that these steps, run before it, do some of its work."""

    @abstractmethod
    def has_scalar_body(self, op: Operation) -> bool:
        """Its kernel runs such a body on arrays of its own choosing, or not at all."""

    @abstractmethod
    def probe_name(self, op: Operation) -> str | None:
        """If the op only marks a value that is to be kept."""

    @abstractmethod
    def is_fed(self, op: Operation, channel: int | None) -> bool:
        """Whether the op takes what the host sends on this channel or, with None, through the infeed."""


def runtime_of(op: Operation) -> Runtime:
    return load(dialect_of(op).runtime)


def runtimes_of(module: ModuleOp) -> list[Runtime]:
    return [load(dialect.runtime) for dialect in dialects_of(walk(module))]


def target_runtime() -> TargetRuntime:
    return load(REGISTRY.target.runtime)
