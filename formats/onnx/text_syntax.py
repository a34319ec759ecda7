"""ONNX's own text syntax, through the parser and the printer of the `onnx` package."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import Any

from google.protobuf.message import Message
from onnx import ModelProto, TensorProto, parser, printer
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import InvalidInput, Unsupported
from ...dialects.onnx.protos import read_tensor
from ..files import read_text, replacing
from .exporter import to_proto
from .importer import from_proto
from .weights import ExternalData

_COMPLAINT = re.compile(r".*?line: (\d+) column: (\d+).*\n(.+)", re.DOTALL)
_NOTES = ("doc_string", "metadata_props", "denotation")
"""They change no result, and the syntax has room for only some."""
_UNPRINTED = {
    code for name, code in TensorProto.DataType.items() if re.match("COMPLEX|U?INT[24]$|FLOAT4", name)
}


def _parsed(text: str, name: str) -> ModelProto:
    if "\0" in text:  # the parser would stop there
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InvalidInput("ONNX text cannot hold a zero byte", place=f"{name}:{line}")
    try:
        return parser.parse_model(text)
    except (parser.ParseError, ValueError, IndexError, RuntimeError) as error:
        said = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        found = _COMPLAINT.fullmatch(said.strip())
        problem, place = (found[3], f"{name}:{found[1]}:{found[2]}") if found else (said, name)
        raise InvalidInput(f"this is not ONNX text: {' '.join(problem.split())[:200]}", place=place) from None


def load(path: Path, *, overridable: bool = False) -> ModuleOp:
    return from_proto(
        _parsed(read_text(path), str(path)),
        str(path),
        ExternalData(path.parent).read,
        overridable=overridable,
    )


def _parts(message: Message, path: str = "model") -> Iterator[tuple[str, Any]]:
    """Each tensor and each scalar field that is set, however deep."""
    for field, held in message.ListFields():
        if field.name in _NOTES:
            continue
        for value in [held] if isinstance(held, Message | str | bytes | int | float) else held:
            own = f"{path}.{field.name}"
            if isinstance(value, Message) and not isinstance(value, TensorProto):
                yield from [(own, None)] if field.name == "shape" else ()  # a scalar's is empty
                yield from _parts(value, own)
            elif value is not held or repr(value) not in ("''", "b''", "0", "0.0"):
                yield own, value


def _facts(model: ModelProto) -> Iterator[tuple[str, object]]:
    for path, value in _parts(model):
        if isinstance(value, TensorProto):
            array = read_tensor(value)
            plain = array.tolist() if array.dtype == object else array[array == array].tobytes()
            yield f"{path} '{value.name}'", (array.dtype, array.shape, plain, (array != array).tobytes())
        else:
            yield path, repr(value)


def save(module: ModuleOp, path: Path) -> None:
    """The text is read back first, as the printer leaves out what it has no syntax for."""
    model = to_proto(module)
    wanted = list(_facts(model))
    for _, tensor in _parts(model):
        if isinstance(tensor, TensorProto) and tensor.data_type in _UNPRINTED:
            kind = TensorProto.DataType.Name(tensor.data_type).lower()
            problem = f"onnx cannot print the {kind} tensor '{tensor.name}' as text: save the model as .onnx"
            raise Unsupported(problem, place=str(path))
    try:
        text = printer.to_text(model)
        pairs = zip_longest(wanted, _facts(_parsed(text, str(path))))
        lost = next(((ours or read)[0] for ours, read in pairs if ours != read), None)
    except (InvalidInput, UnicodeDecodeError):
        text, lost = "", "one of this model's strings or tensors"
    if lost:
        raise Unsupported(f"ONNX's text syntax cannot hold {lost}: save it as .onnx", place=str(path))
    with replacing(path) as scratch:
        scratch.write_bytes(f"{text}\n".encode())
