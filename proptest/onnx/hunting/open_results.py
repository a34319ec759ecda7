"""Where ONNX's spec does not say what an op gives."""

# A lambda cannot be annotated.
# pyright: reportUnknownLambdaType=false, reportUnknownArgumentType=false, reportUnknownMemberType=false

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array, kind_of, limits_of
from ...hunt.watching import bound_of_sums, by_name, overflows

_IN_FLOATS: dict[str, Callable[..., Any]] = by_name(
    {
        "Add": np.add,
        "Sub": np.subtract,
        "Mul": np.multiply,
        "Div Mod": np.divide,
        "Neg": np.negative,
        "Abs": np.abs,
        "Pow": lambda x, y: np.where(y < 0, np.inf, x**y),
        "PRelu": lambda x, slope: np.minimum(x, 0) * slope,
        "Shrink": lambda x: abs(x) + 1,
        "MatMul Gemm Einsum": bound_of_sums,
        "ReduceSum ReduceL1 CumSum": lambda x, *_: abs(x).sum(),
        "ReduceSumSquare": lambda x, *_: np.square(x).sum(),
        "ReduceProd CumProd": lambda x, *_: np.maximum(abs(x), 1).prod(),
        # How these round integers is not said.
        "ReduceMean ReduceL2 ReduceLogSum ReduceLogSumExp Resize Erf": lambda *_: np.inf,
    },
    "onnx",
)


def _has_repeats(indices: Array, sizes: Any, axis: int | None) -> bool:
    places = np.where(indices < 0, indices + sizes, indices)
    if axis is None:
        rows = places.reshape(-1, places.shape[-1])
        return len(np.unique(rows, axis=0)) < len(rows)
    return bool((np.diff(np.sort(places, axis), axis=axis) == 0).any())


def is_open(op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> bool:
    if not results:  # it gives a sequence, or nothing
        return False
    if overflows(_IN_FLOATS.get(op.name), operands, results):
        return True
    given, kind = attributes_of(op), kind_of(results[0].dtype)
    match name := op.name.removeprefix("onnx."):
        case "Cast" | "CastLike":
            return kind_of(operands[0].dtype) == "f" and overflows(np.trunc, operands[:1], results)
        case "Gemm":
            return kind != "f" and bool(given["alpha"] % 1 or given["beta"] % 1)
        case "ReduceMean":
            return not operands[0].size
        case "TopK":
            return not given["sorted"]
        case "Dropout":  # its mask outside training has changed between opsets, and runtimes differ
            return len(op.results) > 1 and op.results[1].first_use is not None
        case "ScatterND" if given["reduction"] == "none" and operands[1].size:
            return _has_repeats(operands[1], operands[0].shape[: operands[1].shape[-1]], None)
        case "ScatterElements" if given["reduction"] == "none":
            return _has_repeats(operands[1], operands[0].shape[given["axis"]], given["axis"])
        case "MaxPool" | "AveragePool":  # of a window that holds only padding
            least = limits_of(results[0].dtype).min
            return not (results[0] > least).all() and bool((operands[0] > least).all())
        case "Range":  # its length rounds
            return kind == "f" and any(x * 4 % 1 for x in operands)
        case "DynamicQuantizeLinear":  # its scale is 0 over 255
            return not operands[0].any()
        case _:
            return name.startswith(("Random", "Bernoulli", "Multinomial"))
