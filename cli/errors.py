"""What surrounds every command, and how one ends when it cannot go on."""

import os
import sys
from collections.abc import Callable

from xdsl.utils.exceptions import DiagnosticException

from ..dialects.core.progress import SHOWS_PROGRESS


def report(error: Exception) -> None:
    print(f"error: {error}", file=sys.stderr)


def exit_code(command: Callable[[], int]) -> int:
    """Run a command. A refusal is one line on standard error, and no traceback."""
    SHOWS_PROGRESS.set(True)
    try:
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
