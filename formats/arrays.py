"""Arrays in and out of `.npy`, `.npz` and ONNX's `.pb` files. Nothing is ever unpickled."""

import io
import zipfile
from collections.abc import Container, Mapping
from pathlib import Path

import ml_dtypes
import numpy as np

from ..dialects.core.errors import InvalidInput
from ..dialects.core.registry import REGISTRY, load
from ..dialects.core.types import Array, DType, bit_width, kind_of
from .files import read_bytes, replacing

_READERS = {suffix: reader for each in REGISTRY for suffix, reader in each.array_files.items()}
SUFFIXES = (".npy", ".npz", *_READERS)


def _read_npy(content: bytes) -> Array:
    """`np.save` writes f8E5M2 as a float of one byte, which `np.load` does not know."""
    is_e5m2 = b"{'descr': '<f1'" in content[:32]
    content = content.replace(b"<f1", b"|u1", 1) if is_e5m2 else content
    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    return array.view(ml_dtypes.float8_e5m2) if is_e5m2 else array


def load_arrays(path: Path) -> dict[str, Array]:
    """By name. The array of a `.npy` file has the empty name."""
    content = read_bytes(path)
    try:
        if reader := _READERS.get(path.suffix.lower()):
            return load(reader)(content)
        if not content.startswith(b"PK"):
            return {"": _read_npy(content)}
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name.removesuffix(".npy"): _read_npy(archive.read(name)) for name in archive.namelist()}
    except Exception as error:  # NumPy, zipfile and protobuf each have several of their own
        raise InvalidInput(f"cannot read arrays from this file: {error}", place=str(path)) from error


def _storable(name: str, array: Array) -> Array:
    """NumPy's format has no type for objects, nor for those of ml_dtypes."""
    if array.dtype == object:
        if any(isinstance(item, bytes) and item.endswith(b"\0") for item in array.flat):
            raise InvalidInput(f"an .npz file cannot hold {name!r}: one of its strings ends in a zero byte")
        return array.astype(np.bytes_)
    return array.astype(_stored_type(array.dtype), copy=False)


def _stored_type(dtype: DType) -> DType:
    if dtype.type.__module__ == "numpy":
        return dtype
    return np.dtype({"f": np.float32, "i": np.int8, "u": np.uint8}[kind_of(dtype)])


def restored(array: Array, dtype: DType, name: str) -> Array:
    """An array of a type that NumPy lacks, from the bare bytes that `np.save` writes or from our wider type."""
    if (stored := _stored_type(dtype)) == dtype:
        return array
    if array.dtype == np.dtype((np.void, dtype.itemsize)):
        # ml_dtypes fills the spare bits with zeros, or with an integer's sign.
        spare = array.view(f"i{dtype.itemsize}") >> bit_width(dtype)
        if ((spare != 0) & ((spare != -1) | (kind_of(dtype) != "i" and bit_width(dtype) < 8))).any():
            raise InvalidInput(
                f"input '{name}' must be {dtype}, and the bytes in its file are of another type"
            )
        return array.view(dtype)
    if array.dtype != stored:
        return array
    with np.errstate(all="ignore"):
        back = (narrow := array.astype(dtype)).astype(stored)
    if (changed := array[(back != array) & ((back == back) | (array == array))]).size:
        raise InvalidInput(f"input '{name}' must be {dtype}, which cannot hold {changed[0]} exactly")
    return narrow


def _member(name: str, names: Container[str]) -> str:
    """The entry that `np.load` finds under this name. It is only a key: nothing here extracts an archive."""
    member = name if f"{name}.npy" in names else f"{name}.npy"
    is_intact = zipfile.ZipInfo(member).filename == member and len(member.encode()) < 1 << 16
    if not is_intact or member.removesuffix(".npy") != name:
        raise InvalidInput(f"an .npz file cannot hold an array named {name!r}")
    return member


def save_arrays(arrays: Mapping[str, Array], path: Path) -> None:
    if path.suffix.lower() != ".npz":
        raise InvalidInput("results are saved as .npz", place=str(path))
    # `np.savez` takes names as keywords, and a model's names may be its own parameters'.
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in arrays.items():
            with archive.open(_member(name, arrays), "w", force_zip64=True) as member:
                np.save(member, _storable(name, array), allow_pickle=False)
