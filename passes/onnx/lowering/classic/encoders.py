"""Encoders from numbers to numbers. Those with strings run on the host."""

import math
from typing import Any

import numpy as np

from .....dialects import stablehlo as hlo
from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check, require
from .....dialects.core.types import Array, Ints
from .....dialects.onnx import ml
from .....dialects.onnx.lists import Strings, integers, translation
from ....engine.rules import rule
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, compare, where
from ..guards import guard


def _position(keys: Array, x: Value) -> Value:
    """Where each element is last among the keys, by bisection; their number if it is not there."""
    known, from_the_end = np.unique(keys[::-1], return_index=True)  # NaNs count as one, and come last
    if not known.size:
        return arrays.full(x.shape, 0, np.int64)
    places, table, at = len(keys) - 1 - from_the_end, constant(known), arrays.full(x.shape, 0, np.int64)
    for bit in reversed(range((len(known) - 1).bit_length())):
        further = hlo.minimum(at + (1 << bit), len(known) - 1)
        at = where(arrays.take(table, further) <= x, further, at)
    found = where(compare(arrays.take(table, at), "EQ", x), arrays.take(constant(places), at), len(keys))
    return where(compare(x, "NE", x), int(places[-1]), found) if np.isnan(known[-1]) else found


@rule(ml.LabelEncoder)
def lower_label_encoder(x: Value, **given: Any) -> Value:
    keys, values = translation(given)
    require(object not in (keys.dtype, values.dtype), "it has strings")
    check(x.kind == keys.dtype.kind, f"its keys are {keys.dtype}, and its input is {x.dtype}")
    common = np.result_type(x.dtype, keys.dtype)
    return arrays.take(constant(values), _position(keys.astype(common), cast(x, common)))


@rule(ml.OneHotEncoder)
def lower_one_hot_encoder(
    x: Value, *, cats_int64s: Ints | None, cats_strings: Strings | None, zeros: int
) -> Value:
    require(not cats_strings and x.kind != "O", "it has strings")
    categories = integers(cats_int64s)
    found = _position(categories, cast(x, np.int64))
    if x.kind == "f":
        found = where(hlo.abs(x) < 2.0**63, found, len(categories))
    if not zeros:
        guard(found < len(categories), "a feature is not among its categories, and zeros is 0")
    return cast(
        compare(arrays.expand_dims(found, -1), "EQ", constant(np.arange(len(categories)))), np.float32
    )


@rule(ml.FeatureVectorizer)
def lower_feature_vectorizer(*parts: Value, inputdimensions: Ints | None) -> Value:
    """Each operand is cut, or padded with zeros, to its width."""
    widths, columns = inputdimensions or (), list[Value]()
    check(len(widths) == len(parts), f"it has {len(widths)} inputdimensions for {len(parts)} operands")
    check(min(widths) >= 0, "a width is negative")
    for part, width in zip(parts, widths):
        count, *others = part.shape if part.rank > 1 else (1, *part.shape)
        rows = arrays.reshape(cast(part, np.float32), [count, math.prod(others)])
        columns.append(arrays.pad(rows, [0, 0], [0, width - rows.shape[1]]))
        arrays.assume_same([count], columns[0].shape[:1], "its operands differ in their number of rows")
    return arrays.concatenate(columns, 1)
