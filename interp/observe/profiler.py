"""Time and bytes for each op of a planned run."""

import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.errors import op_name
from ...dialects.core.locations import describe
from ...dialects.core.registry import REGISTRY, is_target
from ...formats.files import replacing
from ..program import Program
from ..registry import Kernel, takes_out

_MOST_EVENTS = 200_000


@dataclass
class Row:
    """The calls of one kind of op at one place in the source."""

    op: str
    place: str
    on_host: bool
    """Whether it was not lowered to StableHLO ahead of the run."""
    calls: int = 0
    seconds: float = 0
    """Without the time of the ops inside its regions."""
    bytes_in: int = 0
    bytes_out: int = 0


@dataclass
class Profile:
    """The results of one run, and the time and bytes of each of its ops."""

    results: tuple[Any, ...] = ()
    rows: list[Row] = field(default_factory=list)
    """The slowest first."""
    _events: list[tuple[Row, int, float, float, int, int]] = field(default_factory=list, repr=False)

    def table(self, most_rows: int | None = 30) -> str:
        total = sum(row.seconds for row in self.rows)
        names = [row.op + " (host)" * row.on_host for row in self.rows[:most_rows]]
        width = max(map(len, names), default=2)
        lines = [f"{'ms':>9} {'%':>5} {'calls':>7} {'bytes in':>14} {'bytes out':>14}  {'op':{width}}  place"]
        for name, row in zip(names, self.rows):
            times = f"{1e3 * row.seconds:9.3f} {100 * row.seconds / (total or 1):5.1f} {row.calls:7}"
            lines.append(f"{times} {row.bytes_in:14,} {row.bytes_out:14,}  {name:{width}}  {row.place}")
        hidden = len(self.rows) - len(names)
        return "\n".join([*lines, f"{1e3 * total:9.3f} in all" + f", with {hidden} more rows" * (hidden > 0)])

    def save_trace(self, path: str | PathLike[str]) -> None:
        """The first 200,000 calls, as JSON that Perfetto and chrome://tracing open."""
        origin = min((start for _, _, start, *_ in self._events), default=0)
        events = [
            {
                "name": row.op,
                "cat": "host" if row.on_host else REGISTRY.target.name,
                "ph": "X",
                "pid": 0,
                "tid": thread,
            }
            | {"ts": 1e6 * (start - origin), "dur": 1e6 * seconds}
            | {"args": {"place": row.place, "bytes_in": bytes_in, "bytes_out": bytes_out}}
            for row, thread, start, seconds, bytes_in, bytes_out in self._events
        ]
        with replacing(Path(path)) as scratch:
            scratch.write_text(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}))


def _bytes(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray | np.generic) else 0


class TimedProgram(Program):
    """Planned as usual, with a stopwatch around each kernel."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__(module)
        self._profile: Profile | None = None
        self._rows: dict[tuple[str, str, bool], Row] = {}
        self._inside: dict[int, float] = {}
        self._one_at_a_time = threading.Lock()

    def watched(self, op: Operation, kernel: Kernel, is_own: bool) -> Kernel:
        key = op_name(op), describe(op.location), not is_target(op) or not is_own

        def plain(*operands: Any) -> Any:
            return self._timed(key, kernel, operands)

        def in_place(*operands: Any, out: Any = None) -> Any:
            return self._timed(key, kernel if out is None else lambda *xs: kernel(*xs, out=out), operands)

        return in_place if takes_out(kernel) else plain

    def _timed(self, key: tuple[str, str, bool], kernel: Kernel, operands: Sequence[Any]) -> Any:
        if (profile := self._profile) is None:
            return kernel(*operands)
        thread = threading.get_ident()
        before, self._inside[thread] = self._inside.get(thread, 0), 0
        start = perf_counter()
        results = kernel(*operands)
        seconds = perf_counter() - start
        row = self._rows.get(key) or self._rows.setdefault(key, Row(*key))
        sizes = _bytes(operands), _bytes(results)
        row.calls, row.seconds = row.calls + 1, row.seconds + seconds - self._inside[thread]
        row.bytes_in, row.bytes_out = row.bytes_in + sizes[0], row.bytes_out + sizes[1]
        if len(profile._events) < _MOST_EVENTS:
            profile._events.append((row, thread, start, seconds, *sizes))
        self._inside[thread] = before + perf_counter() - start
        return results

    def profile(self, name: str, arguments: Sequence[Any]) -> Profile:
        with self._one_at_a_time:
            function = self.function(name).find(arguments).plan.function  # planning and folding are not timed
            self._profile = profile = Profile()
            self._rows, self._inside = {}, {}
            try:
                profile.results = function(*arguments)
            finally:
                self._profile = None
            profile.rows = sorted(self._rows.values(), key=lambda row: -row.seconds)
        return profile
