"""What can be told of an attention's mask from the ops that make it."""

from collections.abc import Callable
from itertools import islice
from typing import Any

import ml_dtypes
import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.dense_syntax import is_splat
from ....dialects.core.dim import are_same, is_same
from ....dialects.core.errors import Declined, require
from ....dialects.core.ops import attributes_of
from ....dialects.core.types import Array
from ...engine.matching import Matcher
from ...engine.recording import record

_MOST_SOURCES = 32
_VIEWS = {onnx.Expand.name, onnx.Reshape.name, onnx.Slice.name, onnx.Transpose.name, onnx.Unsqueeze.name}
[_KEEPING_NANS], _ = record(lambda mask: onnx.Add(mask, onnx.Sub(peak := onnx.ReduceMax(mask, [-1]), peak)))


def _parts(x: Value) -> tuple[str, list[Value]]:
    return ("", []) if x.op is None else (x.op.name, list(map(Value, x.op.operands)))


def _number(x: Value) -> float | None:
    """If it holds one throughout."""
    name, operands = _parts(x)
    if name == onnx.ConstantOfShape.name and x.op is not None:
        return 0 if (value := attributes_of(x.op)["value"]) is None else value.item()
    if x.constant is not None and x.constant.size and is_splat(x.constant):
        return x.constant.flat[0].item()
    return _number(operands[0]) if name == onnx.Expand.name else None


def _may_hold(mask: Value, number: float) -> bool:
    """False only for a mask that is put together from constants, none of which has this number."""
    sources = [mask]
    for x in islice(sources, _MOST_SOURCES):
        name, operands = _parts(x)
        if (held := x.constant if _number(x) is None else _number(x)) is not None:
            if np.any(held == number):
                return True
        elif name in _VIEWS or name == onnx.Trilu.name:
            sources.append(operands[0])
        elif name == onnx.Where.name:
            sources += operands[1:]
        else:
            return True
    return len(sources) > _MOST_SOURCES


def _is_triangle(x: Value, below: float, above: float) -> bool:
    """Whether each matrix has `above` strictly above its diagonal, and `below` elsewhere."""
    if x.rank < 2:
        return False
    if (array := x.constant) is not None:
        return bool((array == np.where(np.tri(*array.shape[-2:], dtype=bool), below, above)).all())
    name, operands = _parts(x)
    if name in (onnx.Expand.name, onnx.Unsqueeze.name):
        return (
            are_same(operands[0].sizes[-2:], x.sizes[-2:])
            and _keeps_matrices(x)
            and _is_triangle(operands[0], below, above)
        )
    if name == onnx.Trilu.name and x.op is not None:
        found = (
            bool(attributes_of(x.op)["upper"]),
            _number(operands[0]),
            _number(operands[1]) if operands[1:] else 0,
        )
        return (found, below) == ((True, above, 1), 0) or (found, above) == ((False, below, 0), 0)
    if name == onnx.Where.name and are_same(operands[0].sizes[-2:], x.sizes[-2:]):
        sides = _number(operands[1]), _number(operands[2])
        return sides in ((below, above), (above, below)) and _is_triangle(
            operands[0], sides[0] == below, sides[0] == above
        )
    return False


def _keeps_matrices(view: Value) -> bool:
    name, operands = _parts(view)
    axes = operands[1].constant
    return name == onnx.Expand.name or (axes is not None and bool((axes % view.rank < view.rank - 2).all()))


def is_causal(mask: Value) -> bool:
    """Whether it hides from each query the keys after its own place, and does nothing else."""
    return mask.kind == "f" and _is_triangle(mask, 0, -np.inf)


def above_lowest(mask: Value) -> Value:
    """onnxruntime's Attention takes the lowest float for -inf. The next one absorbs a score just as well."""
    lowest = np.asarray(ml_dtypes.finfo(mask.dtype).min, mask.dtype)
    if not _may_hold(mask, float(lowest)):
        return mask
    return onnx.Where(onnx.Equal(mask, lowest), np.nextafter(lowest, np.zeros_like(lowest)), mask)


def keeping_nans(mask: Value) -> Value:
    """For a row that is all -inf, Attention gives zeros, and a plain softmax NaN."""
    if has_no_blank_row(mask):
        return mask
    require(mask.rank, "its mask is one number")
    peak = onnx.ReduceMax(mask, [-1])
    return mask + (peak - peak)


def _without_kept_nans(mask: Value) -> Value | None:
    is_sum = mask.op is not None and mask.op.name == onnx.Add.name
    found = next(Matcher().tree(_KEEPING_NANS, mask.op), None) if is_sum and mask.op is not None else None
    return None if found is None else found.captured["mask"]


def has_no_blank_row(mask: Value) -> bool:
    name, operands = _parts(mask)
    mask = operands[0] if name == onnx.Expand.name else mask
    return _without_kept_nans(mask) is not None or not _may_hold(mask, -np.inf) or is_causal(mask)


_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    onnx.Add.name: np.add,
    onnx.Sub.name: np.subtract,
    onnx.Mul.name: np.multiply,
    onnx.Equal.name: np.equal,
    onnx.Not.name: np.logical_not,
    onnx.Where.name: np.where,
    onnx.Cast.name: np.asarray,
}


def of_key_mask(bias: Value, depth: int = _MOST_SOURCES // 2) -> tuple[Value, Array]:
    """The matrix of (batch, keys) that each element of `bias` follows from, and what a 0 and a 1 there become."""
    name, operands = _parts(bias)
    require(depth, "its mask is computed in too many steps")
    if bias.rank == 2 and (bias.kind == "b" or name not in _ON_NUMBERS):
        return bias, np.array([0, 1], bias.dtype)
    if (inner := _without_kept_nans(bias)) is not None:
        require(
            np.isfinite((found := of_key_mask(inner, depth - 1))[1]).all(), "a row of its mask may be blank"
        )
        return found
    if name in (onnx.Unsqueeze.name, onnx.Expand.name):
        (batch, *_, keys), old = bias.sizes, operands[0]
        is_spread = old.rank == bias.rank if name == onnx.Expand.name else _adds_inner_axes(bias, operands[1])
        require(
            is_spread and is_same(batch, old.sizes[0]) and is_same(keys, old.sizes[-1]), "it moves the mask"
        )
        return of_key_mask(old, depth - 1)
    if name not in _ON_NUMBERS:
        raise Declined("its mask does not follow from one flag for each key")
    varying = {x: of_key_mask(x, depth - 1) for x in dict.fromkeys(operands) if x.constant is None}
    require(len({source for source, _ in varying.values()}) == 1, "its mask has several sources")
    require(
        all(x.rank == bias.rank if x in varying else x.type.size == 1 for x in operands), "a part broadcasts"
    )
    with np.errstate(all="ignore"):
        numbers = _ON_NUMBERS[name](*(varying[x][1] if x in varying else x.known().ravel() for x in operands))
        require(name != onnx.Cast.name or bias.kind in "bf" or np.isin(numbers, (0, 1)).all(), "it may wrap")
        return next(iter(varying.values()))[0], numbers.astype(bias.dtype)


def _adds_inner_axes(result: Value, axes: Value) -> bool:
    return not {0, result.rank - 1} & {*(axes.known().ravel() % result.rank).tolist()}
