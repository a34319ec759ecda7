"""StableHLO's portable bytecode, through jaxlib."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.context import make_context
from ...dialects.core.errors import InvalidInput, Unsupported, import_extra, op_name
from ...dialects.core.structure import walk
from ..files import decode, read_bytes, replacing
from ..text import read_module, to_text
from .apart import natively
from .native import bytecode_to_text

_MAGIC = b"ML\xefR"
_PORTABLE = ("func", "stablehlo", "chlo", "sdy")


@contextmanager
def _refusals(action: str, name: str) -> Iterator[None]:
    """Turn what jaxlib raises about a file into one line that names it."""
    jax, ir = import_extra("jax", "xla"), import_extra("jaxlib.mlir.ir", "xla")
    try:
        yield
    except (jax.errors.JaxRuntimeError, ir.MLIRError, ValueError) as error:
        raise InvalidInput(f"cannot {action}: {' '.join(str(error).split())[:500]}", place=name) from None


def from_bytecode(content: bytes, name: str, allow_unregistered: bool = False) -> ModuleOp:
    """Positions in errors are those of the text that jaxlib prints, in generic form."""
    text = decode(natively(bytecode_to_text, content, "read this bytecode", name), name)
    return read_module(make_context(allow_unregistered), text, name)


def _native_context() -> Any:
    return import_extra("jax.interpreters.mlir", "xla").make_ir_context()


def load(path: Path) -> ModuleOp:
    if not (content := read_bytes(path)).startswith(_MAGIC):
        raise InvalidInput("this is not MLIR bytecode", place=str(path))
    return from_bytecode(content, str(path))


def save(module: ModuleOp, path: Path) -> None:
    """For any reader at most four weeks older than jaxlib, as `jax.export` writes it. CHLO is decomposed."""
    for op in walk(module):
        if op_name(op).partition(".")[0] not in _PORTABLE:
            raise Unsupported("portable bytecode holds only StableHLO: lower this op first", op)
    dialect = import_extra("jaxlib.mlir.dialects.stablehlo", "xla")
    version = dialect.get_version_from_compatibility_requirement(
        dialect.StablehloCompatibilityRequirement.WEEK_4
    )
    with _refusals("write bytecode", str(path)), _native_context():
        native = import_extra("jaxlib.mlir.ir", "xla").Module.parse(to_text(module, locations=True))
        content = import_extra("jax.extend.mlir", "xla").serialize_portable_artifact(native, version, True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
