"""Picking, filling and scaling features."""

from collections.abc import Sequence

import numpy as np

from .....dialects import stablehlo as hlo
from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check, require
from .....dialects.onnx import ml
from .....dialects.onnx.lists import Floats
from ....engine.rules import rule
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, compare, where
from ..guards import guard
from ..indexing import lower_gather
from ..reduction import norm as p_norm


def _per_feature(numbers: Floats | None, x: Value) -> Value:
    check(x.rank and len(numbers or ()) in (1, x.shape[-1]), "it needs one number, or one for each feature")
    return constant(numbers or (), x.dtype)


@rule(ml.ArrayFeatureExtractor)
def lower_array_feature_extractor(x: Value, indices: Value) -> Value:
    rows = arrays.expand_dims(x, 0) if x.rank == 1 else x
    guard(indices >= 0, "a negative index is out of range")
    return lower_gather(rows, arrays.reshape(indices, [indices.type.size]), axis=-1)


@rule(ml.Binarizer)
def lower_binarizer(x: Value, *, threshold: float) -> Value:
    if x.kind == "f":
        guard(compare(x, "EQ", x), "a feature is NaN")
    return cast(cast(x, x.dtype if x.kind == "f" else np.float64) > threshold, x.dtype)


@rule(ml.Imputer)
def lower_imputer(
    x: Value,
    *,
    imputed_value_floats: Floats | None,
    imputed_value_int64s: Sequence[int] | None,
    replaced_value_float: float,
    replaced_value_int64: int,
) -> Value:
    old = replaced_value_float if x.kind == "f" else replaced_value_int64
    new = _per_feature(imputed_value_floats if x.kind == "f" else imputed_value_int64s, x)
    return where(compare(x, "NE", x) if np.isnan(old) else compare(x, "EQ", old), new, x)


@rule(ml.Scaler)
def lower_scaler(x: Value, *, offset: Floats | None, scale: Floats | None) -> Value:
    x = x if x.kind == "f" else cast(x, np.float32)
    return cast((x - _per_feature(offset, x)) * _per_feature(scale, x), np.float32)


@rule(ml.Normalizer)
def lower_normalizer(x: Value, *, norm: str) -> Value:
    x = cast(x, np.float32)
    check(x.rank in (1, 2), "it takes a row of features, or a batch of rows")
    require(norm in ("MAX", "L1", "L2"), f"norm = {norm!r} is not supported")
    if norm == "MAX":
        lowest = float(np.finfo(np.float32).min)  # a NaN is passed over
        divisor = arrays.reduce(hlo.maximum, where(x > lowest, x, lowest), -1, keepdims=True)
    else:
        divisor = p_norm(x, int(norm[1]), lambda powers: arrays.reduce(hlo.add, powers, -1, keepdims=True))
    return where(compare(divisor, "EQ", 0), x, x / divisor)
