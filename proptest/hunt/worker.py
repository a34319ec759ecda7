"""Calls a function in another process, which may crash, hang or exit without harm to this one."""

import faulthandler
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import IO, Any, Literal, NoReturn

from ...dialects.core.errors import ExecutionError, Unsupported

_IDLE_SECONDS, _SECONDS_TO_START = 60, 120
"""A worker that nobody calls ends by itself: an executor's processes are never told that a hunt is over."""
_LONGEST_MESSAGE = 600
_REFUSAL = re.compile(
    r"not[ _](yet |currently )?(supported|implemented)|un(supported|implemented)|(not|n't) (yet )?support",
    re.I,
)
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\([^()]*\)|\[[^\]]*\]|\S*[\d_/]\S*""")
_STARTING = threading.Lock()
"""A child that is forked meanwhile would hold the other's end of the pipe, and hide its death."""


@dataclass(frozen=True)
class Reply:
    status: Literal["done", "refused", "raised", "died", "hung"]
    value: Any = None
    message: str = ""
    mark: str = ""
    """Equal for two failures that happened in one way, on whatever model."""


def gist(message: str) -> str:
    """Without names, numbers and shapes."""
    return " ".join(re.findall(r"\b[A-Za-z]?[a-z]{2,}\b", _PARTICULARS.sub(" ", message))[:8])


class Failed(Exception):
    """The function has its own account of what went wrong."""

    def __init__(self, output: str, code: int) -> None:
        super().__init__(output)
        self.reply = _ended(output, code)


def _ended(output: str, code: int) -> Reply:
    how = f"it exited with code {code}" if code >= 0 else f"it died of {signal.strsignal(-code)}"
    last = output.strip().rpartition("\n")[2][:_LONGEST_MESSAGE]
    is_refusal = code > 0 and _REFUSAL.search(last)
    return Reply(
        "refused" if is_refusal else "died", None, f"{how}: {last}" if last else how, how + gist(last)
    )


def _raised(error: BaseException) -> Reply:
    while error.__cause__ is not None and not isinstance(error, NotImplementedError):
        error = error.__cause__
    message = f"{type(error).__name__}: {' '.join(str(error).split())}"[:_LONGEST_MESSAGE]
    # Python's own "unsupported operand type" is no refusal.
    if isinstance(error, NotImplementedError) or (_REFUSAL.search(message) and "operand type" not in message):
        return Reply("refused", None, message)
    frames = traceback.extract_tb(error.__traceback__)
    place = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    # One call of a library may fail in many ways.
    is_own = bool(frames) and (frames[-1].line or "").startswith(("raise", "assert"))
    return Reply("raised", None, f"{message} (at {place})", place + ("" if is_own else gist(message)))


def _serve(function: Callable[..., Any], line: Connection) -> NoReturn:
    try:
        os.setsid()  # Ctrl-C is not for it, and what it starts ends with it
        faulthandler.disable()
        sys.settrace(None)
        warnings.simplefilter("ignore")
        for number in (signal.SIGALRM, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        line.send(None)
        while line.poll(_IDLE_SECONDS):
            arguments, seconds = line.recv()
            signal.alarm(int(seconds) + _IDLE_SECONDS)  # in case the caller is killed
            try:
                reply = Reply("done", function(*arguments))
            except Failed as failed:
                reply = failed.reply
            except SystemExit as stop:
                is_code = isinstance(stop.code, int | None)
                reply = _ended("", int(stop.code or 0)) if is_code else _ended(str(stop.code), 1)
            except BaseException as error:
                reply = _raised(error)
            signal.alarm(0)
            line.send(reply)
    finally:
        os._exit(0)


def serve_pickled(descriptor: int) -> NoReturn:
    line = Connection(descriptor)
    _serve(pickle.loads(line.recv_bytes()), line)


def _end(
    owner: int, child: int, reap: Callable[[], int], line: Connection, output: IO[bytes]
) -> tuple[str, int]:
    """Its last output, and its exit code."""
    if os.getpid() != owner:
        return "", 0
    for kill in (os.killpg, os.kill):
        with suppress(OSError):
            kill(child, signal.SIGKILL)
    code = reap()
    with line, output:
        output.seek(0)
        return output.read()[-4 * _LONGEST_MESSAGE :].decode(errors="replace"), code


class Worker:
    """With `forks`, any function will do. Without, it starts a new interpreter, and must be importable."""

    def __init__(self, function: Callable[..., Any], forks: bool) -> None:
        if not hasattr(os, "fork"):
            raise Unsupported("an external optimizer runs in a forked process, and this system has no fork")
        self._function, self._forks = function, forks
        self._end: Callable[[], tuple[str, int] | None] = lambda: None
        self._owner, self._used = 0, 0.0

    @property
    def is_warm(self) -> bool:
        return self._owner == os.getpid() and time.monotonic() - self._used < _IDLE_SECONDS / 2

    def close(self) -> tuple[str, int]:
        self._owner = 0
        return self._end() or ("", 0)

    def _forked(self, theirs: Connection) -> int:
        with warnings.catch_warnings(action="ignore"):  # of threads, which the child does not use
            child = os.fork()
        if child:
            return child
        try:
            self._line.close()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            for descriptor in (1, 2):
                os.dup2(self._output.fileno(), descriptor)
            sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
            _serve(self._function, theirs)
        finally:
            os._exit(1)

    def _start(self) -> None:
        self.close()
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        with _STARTING:
            self._line, theirs = Pipe()
            if self._forks:
                child = self._forked(theirs)
                reap = lambda: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])  # noqa: E731
            else:
                code = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve_pickled; "
                process = subprocess.Popen(
                    [sys.executable, "-c", f"{code}serve_pickled({theirs.fileno()})"],
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                )
                child, reap = process.pid, process.wait
                self._line.send_bytes(pickle.dumps(self._function))
            theirs.close()
        self._owner = os.getpid()
        self._end = weakref.finalize(self, _end, self._owner, child, reap, self._line, self._output)
        with suppress(EOFError, OSError):
            if self._line.poll(_SECONDS_TO_START):
                return self._line.recv()
        raise ExecutionError(f"a worker process did not start: {_ended(*self.close()).message}")

    def call(self, *arguments: Any, seconds: float) -> Reply:
        if not self.is_warm:
            self._start()
        self._output.truncate(0)
        try:
            self._line.send((arguments, seconds))
            reply = self._line.recv() if self._line.poll(seconds) else None
        except (EOFError, OSError):
            return _ended(*self.close())
        except BaseException:  # its answer would be taken for that of the next call
            self.close()
            raise
        if reply is None:
            self.close()
            return Reply("hung", None, f"it had not ended after {seconds:.3g} s")
        self._used = time.monotonic()
        return reply


def _forget_lock() -> None:
    global _STARTING
    _STARTING = threading.Lock()  # pyright: ignore[reportConstantRedefinition]


if hasattr(os, "fork"):
    os.register_at_fork(after_in_child=_forget_lock)
