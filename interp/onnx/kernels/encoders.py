"""The ops of `ai.onnx.ml` that turn labels and maps into features, and back."""

from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core import limits
from ....dialects.core.builder import Value
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, Ints
from ....dialects.onnx import ml
from ....dialects.onnx.lists import Strings, either, encoded, integers, strings, translation, with_default
from ...registry import Kernel, binder, kernel
from .casts import read_float, read_integer
from .values import chosen, expect, looked_up, positions


def _translator(keys: Array, results: Array) -> Kernel:
    table = positions(keys)
    nan_at = np.flatnonzero(keys != keys)

    def translate(x: Array) -> Array:
        expect(x.dtype.kind == keys.dtype.kind, f"its keys are {keys.dtype}, and its input is {x.dtype}")
        found = looked_up(table, x, -1)
        found = np.where(x != x, nan_at[-1], found) if nan_at.size else found
        return results[found.ravel()].reshape(x.shape)

    return translate


def _both_ways(texts: Array, numbers: Array, given: Any) -> Kernel:
    to_numbers, to_texts = (
        _translator(*with_default(*each, given)) for each in ((texts, numbers), (numbers, texts))
    )
    return lambda x: to_numbers(x) if x.dtype == object else to_texts(x)


@binder(ml.CategoryMapper)
def category_mapper(op: Operation) -> Kernel:
    given = attributes_of(op)
    return _both_ways(strings(given["cats_strings"]), integers(given["cats_int64s"]), given)


@binder(ml["LabelEncoderV1"])
def label_encoder_1(op: Operation) -> Kernel:
    given = attributes_of(op)
    classes = strings(given["classes_strings"])
    return _both_ways(classes, np.arange(len(classes), dtype=np.int64), given)


@binder(ml.LabelEncoder)
def label_encoder(op: Operation) -> Kernel:
    return _translator(*translation(attributes_of(op)))


@binder(ml.OneHotEncoder)
def one_hot_encoder(op: Operation) -> Kernel:
    given = attributes_of(op)
    categories = either(given["cats_int64s"], given["cats_strings"])
    table = positions(categories)

    def encode(x: Array) -> Array:
        limits.enforce("tensor_bytes", 4 * x.size * len(categories))
        found = looked_up(table, x, -1)
        if not given["zeros"]:
            unknown = np.ravel(x)[found.ravel() < 0]
            expect(not unknown.size, f"{unknown[:1].tolist()} is not among its categories, and zeros is 0")
        return (found[..., None] == np.arange(len(categories))).astype(np.float32)

    return encode


@binder(ml.DictVectorizer)
def dict_vectorizer(op: Operation) -> Kernel:
    given = attributes_of(op)
    vocabulary = either(given["int64_vocabulary"], given["string_vocabulary"])[None]
    dtype = Value(op.results[0]).dtype
    return lambda entries: looked_up(_with_bytes(entries), vocabulary, b"" if dtype.kind == "O" else 0, dtype)


def _with_bytes(entries: dict[Any, Any]) -> dict[Any, Any]:
    def plain(x: Any) -> Any:
        return encoded(x) if isinstance(x, str) else x

    return {plain(key): plain(value) for key, value in entries.items()}


@kernel(ml.ZipMap)
def zip_map(scores: Array, *, classlabels_int64s: Ints | None, classlabels_strings: Strings | None) -> Any:
    labels = either(classlabels_int64s, classlabels_strings).tolist()
    expect(scores.ndim in (1, 2), "it takes a row of scores or a matrix")
    expect(scores.shape[-1] == len(labels), f"it has {len(labels)} labels for {scores.shape[-1]} scores")
    return [dict(zip(labels, row)) for row in np.atleast_2d(scores)]


# For each `cast_to`: its dtype, what fills a gap, and what becomes of a text and of a float.
_MAP_CASTS: dict[str, tuple[Any, ...]] = {
    "TO_FLOAT": (np.float32, 0, read_float, float),
    "TO_INT64": (np.int64, 0, read_integer, int),
    "TO_STRING": (object, b"0.f", bytes, b"%f".__mod__),
}


@kernel(ml.CastMap)
def cast_map(entries: dict[int, Any], *, cast_to: str, map_form: str, max_map: int) -> Array:
    dtype, gap, from_text, from_float = chosen(_MAP_CASTS, "cast_to", cast_to)
    keys = chosen({"DENSE": sorted(entries), "SPARSE": range(max_map)}, "map_form", map_form)
    limits.enforce("tensor_bytes", 8 * len(keys))
    cast = {
        key: from_text(x) if isinstance(x, bytes) else from_float(np.float32(x))
        for key, x in _with_bytes(entries).items()
    }
    return looked_up(cast, np.array([keys], np.int64), gap, dtype)
