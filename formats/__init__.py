"""Models in and out of files."""

import importlib
from os import PathLike
from pathlib import Path
from types import ModuleType

from xdsl.dialects.builtin import ModuleOp

from ..dialects.core.errors import InvalidInput
from ..dialects.core.progress import long_work
from ..dialects.core.verifier import verify
from . import text
from .text import parse, to_text

__all__ = ["load", "parse", "save", "to_text"]

# Each module has `load(path)` and, if it can write, `save(module, path)`. It is imported on first use.
_MODULES = {
    ".mlir": "text",
    ".mlirbc": "stablehlo.bytecode",
    ".onnx": "onnx",
    ".hlo": "hlo",
    ".pb": "hlo",
    ".pbtxt": "hlo",
}


def _format(path: Path) -> ModuleType:
    name = "tf.saved_model" if path.is_dir() else _MODULES.get(path.suffix.lower())
    if name is None:
        raise InvalidInput(f"unknown kind of file: expected one of {', '.join(_MODULES)}", place=str(path))
    return importlib.import_module(f".{name}", __package__)


def is_binary(path: Path) -> bool:
    """Whether the path names a model in some other format than MLIR text."""
    return path.is_dir() or _MODULES.get(path.suffix.lower(), "text") != "text"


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
    writer = _format(path := Path(path))
    if not hasattr(writer, "save"):
        raise InvalidInput("models can be saved as .mlir, .mlirbc or .onnx", place=str(path))
    writer.save(module, path)
