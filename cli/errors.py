"""What surrounds every command, and how one ends when it cannot go on."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from xdsl.utils.exceptions import DiagnosticException

from ..dialects.core.progress import SHOWS_PROGRESS
from ..passes.engine.pipeline import PartlyDone


def report(error: Exception) -> None:
    print(f"error: {error}", file=sys.stderr)


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """A pass's warning is shown once, and without Python's source line."""
    usual, shown = warnings.showwarning, set[str]()

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        if not isinstance(message, PartlyDone):
            usual(message, *details, **named)
        elif str(message) not in shown:
            shown.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield


def exit_code(command: Callable[[], int]) -> int:
    """Run a command. A refusal is one line on standard error, and no traceback."""
    SHOWS_PROGRESS.set(True)
    try:
        with _plain_warnings():
            code = command()
        sys.stdout.flush()
        return code
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return 141
    except (DiagnosticException, OSError) as error:
        report(error)
    except MemoryError:
        print("error: out of memory", file=sys.stderr)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 1
