"""Weights on disk: external data is mapped, not read, and a model is written without being held twice."""

import filecmp
import math
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto

from ...dialects.core import limits
from ...dialects.core.errors import InvalidInput
from ...dialects.core.types import Array, bit_width
from ...dialects.onnx.protos import read_tensor, write_tensor
from ...dialects.onnx.types import code_of, dtype_of
from ..files import naming, read_bytes, replacing

LARGEST_MESSAGE = (1 << 31) - 1
_SMALL = 1024
"""Tensors of fewer bytes stay in the model, where shape inference can read them."""
_PAGE = 4096


def _stored_bytes(count: int, dtype: np.dtype) -> int:
    return count if dtype == np.bool_ else -(-count * bit_width(dtype) // 8)


class ExternalData:
    """The files beside a model."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._mapped: dict[str, memoryview] = {}

    def read(self, proto: TensorProto) -> Array:
        if proto.data_location != TensorProto.EXTERNAL:
            return read_tensor(proto)
        entries, dtype = {entry.key: entry.value for entry in proto.external_data}, dtype_of(proto.data_type)
        location, offset = str(entries.get("location", "")), str(entries.get("offset", "0"))
        size = _stored_bytes(math.prod(proto.dims), dtype)
        if (
            dtype.kind == "O"
            or min(proto.dims, default=0) < 0
            or not (offset.isascii() and offset.isdecimal())
        ):
            raise InvalidInput(f"tensor '{proto.name}' describes its external data wrongly")
        if entries.get("length", "0") not in ("0", str(size)):
            raise InvalidInput(
                f"tensor '{proto.name}' needs {size} bytes, but its length is {entries['length']}"
            )
        content = self._map(location)[int(offset) : int(offset) + size]
        if len(content) < size:
            raise InvalidInput(f"the external data file '{location}' ends before tensor '{proto.name}' does")
        if dtype != np.bool_ and bit_width(dtype) < 8:
            return read_tensor(
                TensorProto(dims=proto.dims, data_type=proto.data_type, raw_data=bytes(content))
            )
        return np.require(np.frombuffer(content, dtype).reshape(proto.dims), requirements="A")

    def _map(self, location: str) -> memoryview:
        if location not in self._mapped:
            path = self._inside(location)
            with naming(path):
                if (
                    path.stat().st_size < _PAGE
                ):  # an empty file cannot be mapped, and this may be an LFS pointer
                    self._mapped[location] = memoryview(read_bytes(path))
                else:
                    with path.open("rb") as stream:
                        self._mapped[location] = memoryview(
                            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                        )
        return self._mapped[location]

    def _inside(self, location: str) -> Path:
        with naming(self.folder):
            path = (
                None
                if "\0" in location or Path(location).is_absolute()
                else (self.folder / location).resolve()
            )
            if path is None or not path.is_relative_to(self.folder.resolve()):
                raise InvalidInput(f"the external data path {location!r} is outside the model's folder")
            if not path.is_file():
                raise InvalidInput(f"the external data file {location!r} is missing")
        return path


@dataclass(frozen=True)
class Weight:
    """An initializer whose message does not hold its data yet."""

    proto: TensorProto
    array: Array
    is_outermost: bool

    @property
    def size(self) -> int:
        return _stored_bytes(self.array.size, self.array.dtype)

    def content(self) -> memoryview:
        if self.size < self.array.nbytes:
            return memoryview(write_tensor(self.array).raw_data)
        return np.ascontiguousarray(self.array).reshape(-1).view(np.uint8).data


def is_large(array: Array) -> bool:
    return array.nbytes >= _SMALL and array.dtype != object


def add_initializer(graph: GraphProto, name: str, array: Array, is_outermost: bool) -> Weight | None:
    if not is_large(array):
        graph.initializer.append(write_tensor(array, name))
        return None
    limits.enforce("tensor_bytes", array.nbytes)
    header = {"name": name, "dims": array.shape, "data_type": code_of(array.dtype)}
    return Weight(graph.initializer.add(**header), array, is_outermost)


def embed(weights: Sequence[Weight]) -> None:
    for weight in weights:
        weight.proto.raw_data = bytes(weight.content())


def write_model(model: ModelProto, weights: Sequence[Weight], path: Path) -> None:
    """A model too large for one message has its weights in a file beside it."""
    if model.ByteSize() + sum(weight.size + 16 for weight in weights) > LARGEST_MESSAGE:
        with _data_file(weights, path), replacing(path) as scratch:
            scratch.write_bytes(model.SerializeToString())
        return
    embed([weight for weight in weights if not weight.is_outermost])
    with replacing(path) as scratch, scratch.open("wb") as stream:
        stream.writelines(_pieces(model, {w.proto.name: w for w in weights if w.is_outermost}))


@contextmanager
def _data_file(weights: Sequence[Weight], model: Path) -> Iterator[None]:
    """Write the weights, and take them away again if the block fails.

    Any model may read a file that exists, so none is changed. One that has these very bytes is shared.
    """
    taken: list[Path] = []
    with naming(model):
        while True:
            path = model.with_name(f"{model.name}.{len(taken)}.data" if taken else f"{model.name}.data")
            try:
                path.touch(exist_ok=False)
                break
            except FileExistsError:
                taken.append(path)
        try:
            offsets = _write_aligned(weights, path)
            twin = next((old for old in taken if _is_copy(old, path)), None)
            for weight, offset in zip(weights, offsets):
                weight.proto.data_location = TensorProto.EXTERNAL
                for key, value in {
                    "location": (twin or path).name,
                    "offset": offset,
                    "length": weight.size,
                }.items():
                    weight.proto.external_data.add(key=key, value=str(value))
            if twin:
                path.unlink()
            yield
        except BaseException:
            path.unlink(missing_ok=True)
            raise


def _write_aligned(weights: Sequence[Weight], path: Path) -> list[int]:
    offsets: list[int] = []
    with path.open("wb") as stream:
        for weight in weights:
            stream.write(bytes(-stream.tell() % _PAGE))
            offsets.append(stream.tell())
            stream.write(weight.content())
    return offsets


def _is_copy(old: Path, new: Path) -> bool:
    filecmp.clear_cache()  # it goes by names and times, and `new` may have just been another file
    # Runtimes refuse to follow a link to their weights.
    return not old.is_symlink() and os.access(old, os.R_OK) and filecmp.cmp(old, new, shallow=False)


def _field(number: int, length: int) -> bytes:
    """What protobuf writes before a field of this many bytes."""
    digits = [length >> shift & 0x7F for shift in range(0, max(length.bit_length(), 1), 7)]
    return bytes([number << 3 | 2, *(digit | 0x80 for digit in digits[:-1]), digits[-1]])


def _pieces(model: ModelProto, weights: dict[str, Weight]) -> Iterator[bytes | memoryview]:
    """The serialized model. Protobuf would copy every weight three times to make it."""
    tensors: list[tuple[bytes, Weight | None]] = []
    for tensor in model.graph.initializer:
        head, weight = tensor.SerializeToString(), weights.get(tensor.name)
        size = weight.size if weight else 0
        head += _field(TensorProto.RAW_DATA_FIELD_NUMBER, size) if weight else b""
        tensors.append((_field(GraphProto.INITIALIZER_FIELD_NUMBER, len(head) + size) + head, weight))
    model.graph.ClearField("initializer")
    graph = model.graph.SerializeToString()
    model.ClearField("graph")
    yield model.SerializeToString()
    length = len(graph) + sum(len(head) + (weight.size if weight else 0) for head, weight in tensors)
    yield _field(ModelProto.GRAPH_FIELD_NUMBER, length) + graph
    for head, weight in tensors:
        yield head
        if weight:
            yield weight.content()
