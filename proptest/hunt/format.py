"""What a hunt asks of a dialect: how its models travel, what runs them, and what its optimizers look for."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.errors import InvalidInput
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY, load
from ...dialects.core.types import Array, DType
from ..testing import testing_of


@dataclass(frozen=True)
class Preset:
    package: str
    optimize: Callable[..., Any] | None
    """From a model, and the names of passes to leave out, to a model."""
    switches: Callable[[], Sequence[str]]
    """Those names, with commas between any that go together. The ones that prepare the way for others come last."""
    call: str
    """How a finding's script optimizes `model`."""
    broad: Sequence[str] = ()
    """The passes that do many unrelated things, and so may have many faults."""
    is_runtime: bool = False
    """Whether it is judged by what it computes, and not by the model that it returns."""


class Format:
    name: str
    suffix: str
    plain: ModuleType
    """It has `read`, `write`, `check` and `load`, and does not import passwright: each script has a copy."""
    runtime: str
    """The package whose runtime `load` uses."""
    packages: Sequence[str]
    """Those whose versions a report gives."""
    is_light: bool
    """Whether that runtime starts a small model sooner than our interpreter does, and survives a fork."""
    presets: Mapping[str, Preset]
    dtypes: Sequence[DType]
    families: Sequence[str]
    """Of ops that optimizers rewrite together."""
    inverses: Sequence[str]
    """Pairs of ops of which one may undo the other."""
    idioms: Sequence[str]
    """Chains that are commonly fused or cancelled, from the result backwards. `|` separates alternatives."""
    binary: str
    """The ops of two or three operands, through whose second a chain may run too."""
    pipeline: str
    """Our own passes, whose patterns other optimizers have too."""
    versions: Sequence[int] = (0,)
    """Those to write a model in. Repeats are weights."""

    def set_version(self, module: ModuleOp, version: int) -> None:
        """Unless it has one."""

    def is_common(self, op: OpDef) -> bool:
        """Whether any optimizer of the format should know it."""
        raise NotImplementedError

    def exported(self, module: ModuleOp) -> bytes:
        """Raises `Unsupported` unless the model is valid beyond doubt."""
        raise NotImplementedError

    def shown(self, model: bytes) -> str:
        """For a report."""
        return model.decode(errors="replace")

    def input_names(self, model: bytes, count: int) -> list[str]:
        return [f"arg{index}" for index in range(count)]

    def is_untouched(self, before: bytes, after: bytes) -> bool:
        """A quick look, which may miss that it is."""
        return before == after

    def problem(self, before: bytes, after: bytes) -> str:
        """What the format's own checker has against `after`, or which input or result it has lost."""
        raise NotImplementedError

    def imported(self, after: bytes, before: bytes) -> ModuleOp:
        """With the inputs and results of `before`, in their order."""
        raise NotImplementedError

    def runnable(self, after: bytes, before: bytes) -> bytes:
        """A model that takes the inputs of `before`."""
        return after

    def is_open(self, op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> bool:
        """Whether the spec leaves the op's result open on these operands."""
        raise NotImplementedError


def all_formats() -> Iterator[Format]:
    references = (testing_of(dialect).hunting for dialect in REGISTRY if dialect.library)
    return map(load, filter(None, references))


def format_named(name: str | None) -> Format:
    """By default, the one that most optimizers are for."""
    if name is None:
        return max(all_formats(), key=lambda each: len(each.presets))
    if (found := next((each for each in all_formats() if each.name == name), None)) is None:
        known = ", ".join(each.name for each in all_formats())
        raise InvalidInput(f"there is no format '{name}': choose from {known}")
    return found


def format_of_preset(name: str) -> Format:
    if (found := next((each for each in all_formats() if name in each.presets), None)) is None:
        known = ", ".join(preset for each in all_formats() for preset in each.presets)
        raise InvalidInput(
            f"there is no preset '{name}': choose from {known}, or give a command with {{in}} and {{out}}"
        )
    return found
