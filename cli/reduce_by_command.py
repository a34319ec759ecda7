"""Reduces a module for as long as a user's command fails on it."""

import re
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

from xdsl.dialects.builtin import ModuleOp

from .. import formats
from ..dialects.core.errors import InvalidInput, PasswrightError
from ..proptest.reduce.reducer import reduce_module

_PATIENCE, _SPARE_SECONDS = 5, 10
"""A smaller module that takes this much longer than the first has found a hang, not the same failure."""


def reduce_for_command(
    module: ModuleOp, command: str, match: str, suffix: str, entry: str | None
) -> ModuleOp:
    """The command must keep its exit code, and its output must keep `match`. No shell runs it."""
    try:
        words, wanted = shlex.split(command), re.compile(match)
    except (ValueError, re.error) as error:
        raise InvalidInput(f"cannot read the command or its pattern: {error}") from None
    words += [] if any("{}" in word for word in words) else ["{}"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"module{suffix}")

        def outcome(candidate: ModuleOp, timeout: float | None) -> tuple[int, bool]:
            formats.save(candidate, path)
            arguments = [word.replace("{}", str(path)) for word in words]
            done = subprocess.run(arguments, capture_output=True, timeout=timeout, stdin=subprocess.DEVNULL)
            return done.returncode, bool(wanted.search((done.stdout + done.stderr).decode(errors="replace")))

        start = time.monotonic()
        code, matches = first = outcome(module, None)
        if not matches or not (code or match):
            raise InvalidInput(
                f"the command {'does not print ' + match if match else 'succeeds'} on this module"
            )
        timeout = _PATIENCE * (time.monotonic() - start) + _SPARE_SECONDS

        def fails(candidate: ModuleOp, _: object) -> bool:
            try:
                return outcome(candidate, timeout) == first
            except (PasswrightError, subprocess.TimeoutExpired):  # the format may not hold every module
                return False

        return reduce_module(module, None, fails, entry)[0]
