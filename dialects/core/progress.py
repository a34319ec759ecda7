"""Long work on a large module: showing its progress, and keeping Python's collector out of its way."""

import gc
import importlib
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

_ALLOCATIONS_PER_COLLECTION = 200_000
_QUIET_SECONDS = 1
SHOWS_PROGRESS = ContextVar("shows_progress", default=False)
"""The commands set this. A library stays silent."""


@dataclass
class _Progress:
    title: str
    start: float = field(default_factory=time.monotonic)
    done: int = 0
    line: Any = None


_PROGRESS: ContextVar[_Progress | None] = ContextVar("progress", default=None)


@contextmanager
def long_work(title: str) -> Iterator[None]:
    """IR is many small objects that all stay alive, so the usual frequent collections only cost time."""
    is_shown = SHOWS_PROGRESS.get() and _PROGRESS.get() is None and sys.stderr.isatty()
    progress, threshold = _Progress(title) if is_shown else None, gc.get_threshold()[0]
    token = _PROGRESS.set(progress or _PROGRESS.get())
    if raises := 0 < threshold < _ALLOCATIONS_PER_COLLECTION:
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
    try:
        yield
    finally:
        if raises:
            gc.set_threshold(threshold)
        _PROGRESS.reset(token)
        if progress and progress.line is not None:
            progress.line.close()


def count_op() -> None:
    """One more op is done. A terminal shows the count once the work has taken a second."""
    if (progress := _PROGRESS.get()) is None:
        return
    progress.done += 1
    if progress.line is not None:
        progress.line.update()
    elif time.monotonic() - progress.start > _QUIET_SECONDS:
        tqdm = importlib.import_module("tqdm").tqdm
        progress.line = tqdm(desc=progress.title, initial=progress.done, unit=" ops", leave=False)
