"""A fault of an optimizer, and when two of them have one cause."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import PasswrightError
from ...dialects.core.types import Array
from ..view.page import framed, page_of_pair
from ..view.values import Case
from .format import format_named

WRONG, INVALID, CRASH, HANG = KINDS = "wrong-result", "invalid", "crash", "hang"


@dataclass(frozen=True)
class Cause:
    kind: str
    ops: frozenset[str]
    """Those that the optimizer rewrote or, if it returned nothing, that the model has."""
    mark: str = ""
    """How it crashed, or why its model is invalid, in words that do not depend on the model."""
    is_located: bool = False
    """Whether the mark is a place in the optimizer's code."""
    guilty: str = ""
    """The optimizer's own name for the pass without which the fault is gone."""
    is_narrow: bool = False
    """Whether that pass does one thing, and so is taken to have one fault."""

    def is_same(self, other: "Cause") -> bool:
        # One bad rewrite gives wrong numbers on some shapes, and an invalid model on others.
        is_alike = self.kind == other.kind or {self.kind, other.kind} == {WRONG, INVALID}
        if is_alike and self.is_located and self.mark == other.mark:
            return True
        if self.guilty != other.guilty or (not is_alike and not self.is_narrow):
            return False
        if self.is_narrow or (self.kind == other.kind == INVALID and self.mark == other.mark):
            return True
        if self.kind in (CRASH, HANG):
            return self.mark == other.mark and (bool(self.ops & other.ops) or not (self.ops and other.ops))
        return self.ops <= other.ops or other.ops <= self.ops

    def may_explain(self, other: "Cause") -> bool:
        """Of a fault that is not shrunk yet, and whose guilty pass is not known."""
        if self.is_narrow or (other.kind == WRONG) > (self.kind == WRONG):
            return False
        is_by_mark = self.is_located or self.kind == other.kind == INVALID
        if is_by_mark and self.mark == other.mark and (self.is_located or not self.guilty):
            return True
        return self.ops <= other.ops and self.is_same(replace(other, guilty=self.guilty))


@dataclass(frozen=True)
class Witness:
    """One element that is wrong."""

    result: str
    index: tuple[int, ...] | None
    """None if the result's shape or type is."""
    tolerance: float = 0
    """Half of its error."""


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A fault of an optimizer, on the smallest model found."""

    cause: Cause
    message: str
    format: str
    model: bytes
    inputs: list[Array]
    size: int = 0
    """In ops."""
    returned: bytes = b""
    witness: Witness | None = None
    expected: Mapping[str, Array] = field(default_factory=dict[str, Array])
    got: Mapping[str, Array] = field(default_factory=dict[str, Array])
    folder: Path | None = None

    @property
    def kind(self) -> str:
        return self.cause.kind

    @property
    def before(self) -> ModuleOp:
        return format_named(self.format).imported(self.model, self.model)

    @property
    def after(self) -> ModuleOp | None:
        """None if the optimizer returned nothing that can be read."""
        try:
            return format_named(self.format).imported(self.returned, self.model) if self.returned else None
        except PasswrightError:
            return None

    @property
    def op_names(self) -> list[str]:
        return sorted(name.rpartition(".")[2] for name in self.cause.ops)

    def is_clearer_than(self, other: "Finding") -> bool:
        """Of two that have one cause."""
        return (self.kind != WRONG, len(self.cause.ops)) < (other.kind != WRONG, len(other.cause.ops))

    def page(self) -> str:
        """HTML that shows both models, with their values on the inputs."""
        title = self.folder.resolve().name if self.folder else self.kind
        maker = self.cause.guilty or "the optimizer"
        return page_of_pair(self.before, self.after, title, maker, Case(repr(self), self.inputs))

    def _repr_html_(self) -> str:
        return framed(self.page())

    def __repr__(self) -> str:
        ops = f" on {', '.join(self.op_names)}" if self.cause.ops else ""
        guilty = f" in {self.cause.guilty}" if self.cause.guilty else ""
        return f"{self.kind}{guilty}{ops}: {self.message}"
