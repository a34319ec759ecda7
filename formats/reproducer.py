"""A failure in one file: MLIR text whose module also says which pipeline fails, and on which inputs."""

import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.dialects.builtin import DictionaryAttr, ModuleOp, StringAttr

from ..dialects.core.attributes import to_attribute, to_python
from ..dialects.core.context import make_context
from ..dialects.core.dense import TensorAttr
from ..dialects.core.errors import InvalidInput
from ..dialects.core.types import Array, tensor
from ..dialects.core.verifier import verify
from . import text
from .files import naming

VERSION = 1
_KEY = "passwright.reproducer"
_FOLDER_VARIABLE = "PASSWRIGHT_REPRODUCERS"


@dataclass
class Reproducer:
    module: ModuleOp
    pipeline: str
    inputs: list[Array] | None = None
    """None if the pipeline fails without the module being run."""
    settings: dict[str, str] = field(default_factory=dict)
    """Any of `contract`, `oracle` and `entry`."""

    def save(self, path: Path | None = None) -> Path:
        """By default under a new name in $PASSWRIGHT_REPRODUCERS, or else in the temporary folder."""
        if path is None:
            with naming(folder := Path(os.environ.get(_FOLDER_VARIABLE) or tempfile.gettempdir())):
                folder.mkdir(parents=True, exist_ok=True)
                handle, name = tempfile.mkstemp(".mlir", "reproducer-", folder)
            os.close(handle)
            path = Path(name)
        record = {"version": VERSION, "pipeline": self.pipeline, **self.settings}
        inputs = {} if self.inputs is None else {"inputs": [_constant(array) for array in self.inputs]}
        copy = self.module.clone()
        copy.attributes[_KEY] = to_attribute(record | inputs)
        text.save(copy, path)
        return path

    @classmethod
    def load(cls, path: Path) -> "Reproducer":
        verify(module := text.load(path, allow_unregistered=True))
        stored = module.attributes.pop(_KEY, None)
        if not isinstance(stored, DictionaryAttr) or not isinstance(stored.data.get("pipeline"), StringAttr):
            raise InvalidInput(f"this is not a reproducer: its module has no {_KEY}", place=str(path))
        record = to_python(stored)
        if (version := record.pop("version", None)) != VERSION:
            raise InvalidInput(
                f"a newer passwright wrote this reproducer (format {version})", place=str(path)
            )
        pipeline, inputs = record.pop("pipeline"), record.pop("inputs", None)
        return cls(module, pipeline, None if inputs is None else list(inputs), record)


def is_reproducer(module: ModuleOp) -> bool:
    return _KEY in module.attributes


def _constant(array: Array) -> TensorAttr:
    if array.dtype != object:
        return TensorAttr(array)
    string = text.Parser(make_context(), "!tf_type.string", "").parse_type()
    return TensorAttr(array, tensor(array.shape, string))
