"""jaxlib crashes or hangs on some damaged files, so it reads them in another. That one stays for the next file."""

import atexit
import marshal
import os
import subprocess
import sys
import threading
from collections.abc import Callable

from ...dialects.core.errors import InvalidInput, Unsupported
from . import native

_ONE_AT_A_TIME = threading.Lock()
_READERS: dict[int, "subprocess.Popen[bytes]"] = {}
"""By the process that started each: a fork must not share its parent's."""


@atexit.register
def _stop() -> None:
    if (reader := _READERS.pop(os.getpid(), None)) is not None:
        reader.kill()
        reader.communicate()


def _ask(request: tuple[str, bytes]) -> tuple[str, bytes | str]:
    if (reader := _READERS.get(os.getpid())) is None:
        command, pipe = [sys.executable, "-P", native.__file__], subprocess.PIPE
        reader = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        _READERS[os.getpid()] = reader
    assert reader.stdin is not None and reader.stdout is not None
    try:
        marshal.dump(request, reader.stdin)
        reader.stdin.flush()
        return marshal.load(reader.stdout)
    except (EOFError, BrokenPipeError):
        _stop()
        return "refused", "jaxlib crashed on it, or did not come to an end"
    except BaseException:  # the answer would be taken for the next file's
        _stop()
        raise


def natively(function: Callable[[bytes], bytes], content: bytes, action: str, name: str) -> bytes:
    """Calls a function of `native`. `action` and the file's `name` are for the error."""
    with _ONE_AT_A_TIME:
        outcome, answer = _ask((function.__name__, content))
    if isinstance(answer, bytes):
        return answer
    if outcome == "missing":
        raise Unsupported(f"this needs jax ({answer}): install passwright with its [xla] extra")
    raise InvalidInput(f"cannot {action}: {' '.join(answer.split())[:500]}", place=name)
