"""Models in and out of files."""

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
from .text import parse, to_text

__all__ = ["load", "parse", "save", "to_text"]


def suffixes() -> dict[str, str]:
    """The module that reads each kind of file."""
    return {".mlir": text.__name__} | {
        key: name for each in REGISTRY for key, name in each.model_files.items()
    }


def folder_marks() -> dict[str, str]:
    """The module that reads each kind of folder, by the name of a file in it."""
    return {mark: name for each in REGISTRY for mark, name in each.model_folders.items()}


def _format(path: Path) -> ModuleType:
    if path.is_dir():
        name = next((name for mark, name in folder_marks().items() if (path / mark).is_file()), None)
        problem = f"this folder is no model: it has no {' or '.join(folder_marks())}"
    else:
        name = suffixes().get(path.suffix.lower())
        problem = f"unknown kind of file: expected one of {', '.join(suffixes())}"
    if name is None:
        raise InvalidInput(problem, place=str(path))
    return registry.load(name)


def is_binary(path: Path) -> bool:
    """Whether the path names a model in some other format than MLIR text."""
    return path.is_dir() or suffixes().get(path.suffix.lower(), text.__name__) != text.__name__


def is_writable(suffix: str) -> bool:
    return suffix in suffixes() and hasattr(registry.load(suffixes()[suffix]), "save")


@long_work("reading")
def load(path: str | PathLike[str], *, allow_unregistered: bool = False) -> ModuleOp:
    """A verified module from a file, by its suffix, or from a SavedModel folder."""
    reader = _format(path := Path(path))
    module = text.load(path, allow_unregistered) if reader is text else reader.load(path)
    verify(module)
    return module


@long_work("writing")
def save(module: ModuleOp, path: str | PathLike[str]) -> None:
    """Write a module in the format that the suffix names. An existing file is replaced whole or not at all."""
    if not is_writable((path := Path(path)).suffix.lower()) or path.is_dir():
        *others, last = filter(is_writable, suffixes())
        raise InvalidInput(f"models can be saved as {', '.join(others)} or {last}", place=str(path))
    if (writer := _format(path)) is not text and len(modules_of(module)) > 1:
        module, *others = programs_of(module)
        if others:
            raise Unsupported(f"a {path.suffix} file holds one module, and this is a second", others[0])
        module = without_inner_modules(clone(module))
    writer.save(module, path)
