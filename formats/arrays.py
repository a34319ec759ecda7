"""Arrays in and out of `.npy`, `.npz` and ONNX's `.pb` files. Nothing is ever unpickled."""

import io
import zipfile
from collections.abc import Container, Mapping
from pathlib import Path

import numpy as np

from ..dialects.core.errors import InvalidInput
from ..dialects.core.registry import REGISTRY, load
from ..dialects.core.types import Array, kind_of
from .files import read_bytes, replacing

_READERS = {suffix: reader for each in REGISTRY for suffix, reader in each.array_files.items()}
SUFFIXES = (".npy", ".npz", *_READERS)


def load_arrays(path: Path) -> dict[str, Array]:
    """By name. The array of a `.npy` file has the empty name."""
    content = read_bytes(path)
    try:
        if reader := _READERS.get(path.suffix.lower()):
            return load(reader)(content)
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        # By member: NumPy takes the key `y.npy` for the member that holds `y`.
        return {member.removesuffix(".npy"): loaded[member] for member in loaded.zip.namelist()}
    except Exception as error:  # NumPy, zipfile and protobuf each have several of their own
        raise InvalidInput(f"cannot read arrays from this file: {error}", place=str(path)) from error


def _storable(name: str, array: Array) -> Array:
    """NumPy's format has no type for objects, nor for those of ml_dtypes."""
    if array.dtype == object:
        if any(isinstance(item, bytes) and item.endswith(b"\0") for item in array.flat):
            raise InvalidInput(f"an .npz file cannot hold {name!r}: one of its strings ends in a zero byte")
        return array.astype(np.bytes_)
    if array.dtype.type.__module__ != "numpy":
        return array.astype({"f": np.float32, "i": np.int8, "u": np.uint8}[kind_of(array.dtype)])
    return array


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
