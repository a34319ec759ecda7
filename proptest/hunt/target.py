"""`external`: anyone's optimizer, as a pass."""

import importlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ...dialects.core.errors import InvalidInput, PassError, PasswrightError, Unsupported, import_extra
from ...passes.engine.plugins import offer
from .changes import rewritten
from .format import Format, Preset, format_named, format_of_preset
from .worker import Failed, Reply, Worker

Optimizer: TypeAlias = Callable[[Any], Any] | str | Sequence[str]
TIMEOUT, _LONGEST_TIMEOUT = 10, 24 * 3600
_PATIENCE, _LEAST_SECONDS = 8, 1.0
"""A call is suspected of hanging after so many times the slowest one yet. Only the whole timeout convicts."""
_PATIENCE_AT_FIRST = 3
"""Of timeouts, for an optimizer that has never answered: it may be importing something large."""


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    suffix: str

    def __call__(self, model: bytes) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            source, result = (Path(folder, name + self.suffix) for name in ("in", "out"))
            source.write_bytes(model)
            words = [word.replace("{in}", str(source)).replace("{out}", str(result)) for word in self.words]
            done = subprocess.run(words, capture_output=True, stdin=subprocess.DEVNULL)
            if done.returncode:
                raise Failed((done.stderr or done.stdout).decode(errors="replace"), done.returncode)
            return result.read_bytes() if result.exists() else b""


def _optimized(format: str, optimizer: Callable[..., Any], model: bytes, off: Sequence[str]) -> bytes:
    if isinstance(optimizer, Command):
        return optimizer(model)
    plain = format_named(format).plain
    result = optimizer(given := plain.read(model), *[off] * bool(off))
    return plain.write(result) if isinstance(result, type(given)) else b""


def _calling_file() -> str:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))  # pyright: ignore[reportPrivateUsage]
    others = (x for x in frames if not str(x.f_globals.get("__name__")).startswith("passwright."))
    return next((x.f_code.co_filename for x in others), "")


@dataclass(frozen=True, eq=False)
class External(ModulePass):
    format_name: str
    label: str
    function: Callable[..., Any] | None
    timeout: float
    is_preset: bool = False
    _slowest: dict[bool, float] = field(default_factory=dict[bool, float])
    """By whether the worker was warm."""
    source: str = field(default_factory=_calling_file)
    """The file that makes it, which a replay must load."""

    def __post_init__(self) -> None:
        if not 0 < self.timeout <= _LONGEST_TIMEOUT:
            raise InvalidInput("the timeout must be positive, and at most a day")

    @property
    def name(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return f"{self.format_name}-external-{self.label}"

    def __reduce__(self) -> tuple[Any, ...]:
        return External, (self.format_name, self.label, self.function, self.timeout, self.is_preset)

    def __copy__(self) -> "External":
        """With a worker of its own."""
        return External(*self.__reduce__()[1])

    def spec(self, *, include_default: bool = False) -> Any:
        return self.name

    @cached_property
    def format(self) -> Format:
        return format_named(self.format_name)

    @property
    def preset(self) -> Preset | None:
        return self.format.presets[self.label] if self.is_preset else None

    @cached_property
    def worker(self) -> Worker:
        assert self.function is not None
        if self.preset:
            importlib.import_module(self.preset.package)  # so that a worker starts at once after a crash
        return Worker(partial(_optimized, self.format_name, self.function), forks=True)

    def close(self) -> None:
        """Ends its worker. The next call starts another."""
        if "worker" in vars(self):
            self.worker.close()

    def timed(self, worker: Worker, *arguments: Any, is_patient: bool) -> Reply:
        """Without patience, a hang is only a suspicion."""
        is_warm, start = worker.is_warm, time.monotonic()
        seconds = self.timeout * (_PATIENCE_AT_FIRST if is_patient and not self._slowest else 1)
        if not is_patient and is_warm in self._slowest:
            seconds = min(seconds, max(_LEAST_SECONDS, _PATIENCE * self._slowest[is_warm]))
        reply = worker.call(*arguments, seconds=seconds)
        if reply.status != "hung":
            self._slowest[is_warm] = max(self._slowest.get(is_warm, 0), time.monotonic() - start)
            self._slowest.setdefault(True, 0)
        return reply

    def ask(self, model: bytes, off: Sequence[str] = (), is_patient: bool = True) -> Reply:
        return self.timed(self.worker, model, tuple(off), is_patient=is_patient)

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if self.function is None:
            raise InvalidInput(f"{self.label} returns no program, so only `hunt` can judge it")
        reply = self.ask(before := self.format.exported(op))
        if reply.status != "done":
            raise (Unsupported if reply.status == "refused" else PassError)(f"{self.label}: {reply.message}")
        if reply.value == before:
            return
        is_runtime = self.preset is not None and self.preset.is_runtime  # its files are for itself alone
        if not is_runtime and (problem := self.format.problem(before, reply.value)):
            raise PassError(f"{self.label} returned an invalid model: {problem}")
        try:
            after = self.format.imported(reply.value, before)
        except PasswrightError as error:
            raise Unsupported(f"what {self.label} returned cannot be read: {error}") from error
        if rewritten(self.format.imported(before, before), after):
            op.body.detach_block(op.body.block)
            after.body.move_blocks(op.body)
            op.attributes.update(after.attributes)


def _command(text: str | Sequence[str], format: Format) -> Command:
    try:
        words = tuple(shlex.split(text) if isinstance(text, str) else map(str, text))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"{text!r} is not a function, a preset or a command: {error}") from None
    if not all(any(mark in word for word in words) for mark in ("{in}", "{out}")):
        raise InvalidInput(f"the command {shlex.join(words)!r} needs {{in}} and {{out}} for its two files")
    if shutil.which(words[0]) is None:
        raise InvalidInput(f"there is no program '{words[0]}'")
    return Command(words, format.suffix)


def preset_named(name: str, format: str | None, timeout: float) -> External:
    preset = (own := format_of_preset(name)).presets[name]
    if format not in (None, own.name):
        raise InvalidInput(f"{name} optimizes {own.name}, not {format}")
    import_extra(preset.package, "hunt")
    return External(own.name, name, preset.optimize, timeout, is_preset=True)


def external(function: Optimizer, format: str | None = None, *, timeout: float = TIMEOUT) -> External:
    """An optimizer that is not written with passwright, to stand wherever a pass can. It runs in another process.

    It is a function from a `ModelProto` to one, or with `format="stablehlo"` from text to text; a command with
    `{in}` and `{out}`; or the name of a preset. A call that takes more than `timeout` seconds is a hang.
    """
    if isinstance(function, str) and re.fullmatch(r"[\w.-]*", function):
        return offer(preset_named(function, format, timeout))
    own = format_named(format)
    if callable(function):
        label = getattr(function, "__name__", type(function).__name__)
    else:
        function = _command(function, own)
        label = Path(function.words[0]).name
    made = External(own.name, re.sub(r"\W+", "_", label).strip("_"), function, timeout)
    return offer(made)
