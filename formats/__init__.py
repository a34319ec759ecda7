"""Models in and out of files."""

import re
from importlib.util import find_spec
from inspect import signature
from os import PathLike
from pathlib import Path
from types import ModuleType

from xdsl.dialects.builtin import ModuleOp

from ..dialects.core import registry
from ..dialects.core.errors import InvalidInput, Unsupported
from ..dialects.core.modules import modules_of, programs_of, without_inner_modules
from ..dialects.core.progress import long_work
from ..dialects.core.registry import REGISTRY
from ..dialects.core.verifier import verify
from ..dialects.core.xdsl_private import clone
from . import text
from .files import naming
from .text import parse, to_text

__all__ = ["load", "parse", "save", "to_text"]

_HEAD = 1 << 20
"""How many of a file's bytes are searched for the mark of a format."""


def __getattr__(name: str) -> ModuleType:
    """Each dialect's formats are imported on first use."""
    if not name.isidentifier() or find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return registry.load(f"{__name__}.{name}")


def suffixes() -> dict[str, str]:
    """The module that reads each kind of file."""
    return {".mlir": text.__name__} | {
        key: name for each in REGISTRY for key, name in each.model_files.items()
    }


def folder_marks() -> dict[str, str]:
    """The module that reads each kind of folder, by the name of a file in it."""
    return {mark: name for each in REGISTRY for mark, name in each.model_folders.items()}


def suffix_of(path: Path) -> str:
    """In lower case. It has two parts, as `.hlo.txt` does, where a format is known by both."""
    double = "".join(path.suffixes[-2:]).lower()
    return double if double in suffixes() else path.suffix.lower()


def _reader_name(path: Path) -> str | None:
    """By what the file holds, and else by its suffix."""
    name = suffixes().get(suffix_of(path))
    if name == text.__name__ or not path.is_file():
        return name
    with naming(path), path.open("rb") as stream:
        head = stream.read(_HEAD)
    marks = (mark for each in REGISTRY for mark in each.model_marks.items())
    return next((reader for mark, reader in marks if re.match(mark, head, re.DOTALL)), name)


def _reader(path: Path) -> ModuleType:
    if path.is_dir():
        name = next((name for mark, name in folder_marks().items() if (path / mark).is_file()), None)
        problem = f"this folder is no model: it has no {' or '.join(folder_marks())}"
    else:
        name = _reader_name(path)
        problem = f"unknown kind of file: expected one of {', '.join(suffixes())}"
    if name is None:
        raise InvalidInput(problem, place=str(path))
    return registry.load(name)


def is_binary(path: Path) -> bool:
    """Whether the path names a model in some other format than MLIR text."""
    return path.is_dir() or _reader_name(path) not in (None, text.__name__)


def is_writable(suffix: str) -> bool:
    return suffix in suffixes() and hasattr(registry.load(suffixes()[suffix]), "save")


@long_work("reading")
def load(
    path: str | PathLike[str], *, allow_unregistered: bool = False, overridable: bool = False
) -> ModuleOp:
    """A verified module from a file, by its suffix or its content, or from a SavedModel folder.

    With `overridable`, a weight that the file also lists as an input is an input with a default.
    """
    reader = _reader(path := Path(path))
    options = (
        {"overridable": True} if overridable and "overridable" in signature(reader.load).parameters else {}
    )
    module = text.load(path, allow_unregistered) if reader is text else reader.load(path, **options)
    verify(module)
    return module


@long_work("writing")
def save(module: ModuleOp, path: str | PathLike[str]) -> None:
    """Write a module in the format that the suffix names. An existing file is replaced whole or not at all."""
    if not is_writable(suffix := suffix_of(path := Path(path))) or path.is_dir():
        *others, last = filter(is_writable, suffixes())
        raise InvalidInput(f"models can be saved as {', '.join(others)} or {last}", place=str(path))
    if (writer := registry.load(suffixes()[suffix])) is not text and len(modules_of(module)) > 1:
        module, *others = programs_of(module)
        if others:
            raise Unsupported(f"a {path.suffix} file holds one module, and this is a second", others[0])
        module = without_inner_modules(clone(module))
    writer.save(module, path)
