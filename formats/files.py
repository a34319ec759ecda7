"""Reading and writing files, with errors that name them."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..dialects.core.errors import InvalidInput

_LFS_POINTER = b"version https://git-lfs"


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Turn the system's errors about `path` into ours."""
    try:
        yield
    except OSError as error:
        raise InvalidInput(error.strerror or str(error), place=str(path)) from error


def read_bytes(path: Path) -> bytes:
    with naming(path):
        content = path.read_bytes()
    if content.startswith(_LFS_POINTER):
        raise InvalidInput("this is a Git LFS pointer, not the file: run `git lfs pull`", place=str(path))
    return content


def decode(content: bytes, name: str) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidInput("this is not UTF-8 text", place=f"{name}:{line}") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` only if the block succeeds."""
    with naming(path):
        if path.exists() and not path.is_file():  # a device or a pipe cannot be swapped
            yield path
            return
        target = path.resolve()
        scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
        try:
            yield scratch
            if target.exists():
                shutil.copymode(target, scratch)
            os.replace(scratch, target)
        finally:
            scratch.unlink(missing_ok=True)
