"""How to draw the arithmetic ops of `ai.onnx.ml`."""

import numpy as np

from ....dialects.onnx import ml
from ...draw.draft import Draft, generates

_FEATURES = ("float32", "float32", "float64", "int64")


def numbers(d: Draft, count: int) -> list[float]:
    return [d.pick((1.0, 0.5, -2.0, 0.0)) for _ in range(count)]


@generates(ml.ArrayFeatureExtractor, dtypes=_FEATURES, ranks=range(1, 4))
def array_feature_extractor(d: Draft) -> None:
    d.operand([d.size(1)], np.int64, within=(0, d.lead().shape[-1]))


@generates(ml.Binarizer, dtypes=_FEATURES, fits=True)
def binarizer(d: Draft) -> None:
    d.operand(d.shape, within=d.pick([(-2, 3), None] if d.moderate else [(-2, 3)]))  # NaN is an error
    d.attribute("threshold", (None, 0.5, -1.0))


@generates(ml.Imputer, dtypes=["float32", "int64"], ranks=(2, 1), fits=True)
def imputer(d: Draft) -> None:
    values = numbers(d, d.pick((1, d.lead().shape[-1] or 1)))
    if d.kind == "f":
        d.set(imputed_value_floats=values)
        d.attribute("replaced_value_float", (None, 1.0, np.nan))
    else:
        d.set(imputed_value_int64s=[int(4 * number) for number in values])
        d.attribute("replaced_value_int64", (None, 1, -2))


@generates(ml.Scaler, ml.Normalizer, dtypes=["float32"], ranks=(2, 1), fits=True)
def rescale(d: Draft) -> None:
    count = d.pick((1, d.lead(d.pick(_FEATURES)).shape[-1] or 1))
    if d.op is ml.Scaler:
        d.set(offset=numbers(d, count), scale=numbers(d, count))
    else:
        d.attribute("norm", (None, "L1", "L2"))


@generates(ml.LinearRegressor, dtypes=["float32"], ranks=[2])
def linear_regressor(d: Draft) -> None:
    features, targets = d.operand(d.sizes(2, 1), d.pick(_FEATURES)).shape[1], d.size(1)
    d.set(coefficients=numbers(d, targets * features), targets=targets)
    d.attribute("intercepts", (None, numbers(d, targets)))
    d.attribute("post_transform", (None, None, "NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"))
