"""Where ONNX's inference gives a size that our kernel or onnxruntime does not. Such a size is unknown."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.builder import Value
from ..core.equations import labels_at_rank, terms_of
from ..core.types import Array, Dims, Type
from .types import unshaped

_ENDLESS = (np.iinfo(np.int32).max, np.iinfo(np.int64).max)


def range_length(start: Array, limit: Array, delta: Array) -> int | None:
    """None if it is not finite. Floats are divided in 64 bits, where ONNX's inference keeps their own type."""
    first, last, step = (number.item() for number in (start, limit, delta))
    if step == 0 or not math.isfinite((last - first) / step):
        return None
    return max(-((first - last) // step) if isinstance(step, int) else math.ceil((last - first) / step), 0)


def _constant(operand: Value | None) -> Array | None:
    return None if operand is None else operand.constant


def _range(found: Dims, *operands: Value, **_: Any) -> Iterable[int]:
    bounds = [array for x in operands if (array := x.constant) is not None and array.size == 1]
    return [] if len(bounds) == 3 and found == (range_length(*bounds),) else [0]


def _resize(
    found: Dims, x: Value, roi: Any = None, scales: Value | None = None, *_: Any, axes: Any = None, **__: Any
) -> Iterator[int]:
    """Runtimes multiply in 32 bits."""
    if (factors := _constant(scales)) is not None and x.dims:
        for axis, factor in zip(axes or range(x.rank), factors.ravel()):
            if (size := x.dims[axis]) is not None and np.floor(factor * np.float32(size)) != found[axis]:
                yield axis % x.rank


def _slice(found: Dims, /, *operands: Value | None, **_: Any) -> Iterable[int]:
    """Going backwards, onnxruntime takes the largest integer for the start of the axis."""
    last, strides = (_constant(dict(enumerate(operands)).get(index)) for index in (2, 4))
    if last is None or strides is None or last.shape != strides.shape:
        return []
    is_endless = (np.isin(last, _ENDLESS) & (strides < 0)).any()
    return [axis for axis, size in enumerate(found) if size == 0 and is_endless]


def _windows(found: Dims, x: Value, weights: Value | None = None, *_: Any, **given: Any) -> Iterator[int]:
    """A window may be longer than the padded image, and onnxruntime pads a dilated pool as a plain one."""
    image = (x.dims or ())[2:]
    kernel = given.get("kernel_shape") or (() if weights is None else (weights.dims or ())[2:])
    pads, gaps = given.get("pads") or [0] * 2 * len(image), given.get("dilations") or [1] * len(image)
    for axis, (size, width, gap) in enumerate(zip(image, kernel, gaps)):
        if given.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER"):
            if gap > 1 and weights is None:
                yield axis + 2
        elif size is not None and width and (width - 1) * gap >= size + sum(pads[axis :: len(image)]):
            yield axis + 2


def _quantized_windows(
    found: Dims, x: Value, scale: Any, zero: Any, *rest: Any, **given: Any
) -> Iterator[int]:
    return _windows(found, x, *rest, **given)


def _transposed_windows(found: Dims, x: Value, *_: Any, **given: Any) -> Iterator[int]:
    if given.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER") and not given.get("output_shape"):
        image = (x.dims or ())[2:]
        for axis, (size, stride) in enumerate(zip(image, given.get("strides") or [1] * len(image)), 2):
            if size is not None and found[axis] != size * stride:
                yield axis


def _einsum(found: Dims, *operands: Value, equation: str) -> Iterable[int]:
    """Inference takes a label's first size, although a 1 broadcasts."""
    terms, result = terms_of(equation)
    sizes = (zip(labels_at_rank(term, len(x.dims or ())), x.dims or ()) for term, x in zip(terms, operands))
    wide = {label for pairs in sizes for label, size in pairs if size != 1}
    labels = labels_at_rank(result or "", len(found))
    axes = [
        axis for axis in range(len(found)) if result is None or wide.intersection(labels[axis : axis + 1])
    ]
    return [axis for axis in axes if found[axis] == 1 and len(operands) > 1]


def _prelu(found: Dims, x: Value, slope: Value, **_: Any) -> Iterable[int]:
    """Runtimes let the slope broadcast the data too."""
    pairs = zip(reversed(range(len(found))), reversed(slope.dims or ()))
    return [axis for axis, size in pairs if found[axis] == 1 and size != 1]


_DOUBTFUL_AXES: dict[str, Callable[..., Iterable[int]]] = {
    **dict.fromkeys(["AveragePool", "Conv", "ConvInteger", "LpPool", "MaxPool"], _windows),
    "ConvTranspose": _transposed_windows,
    "Einsum": _einsum,
    "PRelu": _prelu,
    "QLinearConv": _quantized_windows,
    "Range": _range,
    "Resize": _resize,
    "Slice": _slice,
}


def _is_rank_doubtful(name: str, operands: Sequence[Value | None], attributes: Mapping[str, Any]) -> bool:
    match name, operands:
        case "Squeeze", [_, Value() as axes]:
            return axes.dims == (0,)  # onnxruntime takes an empty list for all axes
        case "SplitToSequence", [_, Value() as lengths]:
            return not attributes.get("keepdims", 1) and not lengths.dims  # it may drop the axis even so
        case "ConvTranspose", [Value() as x, *_]:  # it stops at a result that is shorter than the image
            sizes = zip((attributes.get("output_shape") or ())[::-1], (x.dims or ())[::-1])
            return any(size is not None and wanted < size for wanted, size in sizes)
        case "PRelu", [Value() as x, Value() as slope]:
            return slope.dims is None or len(slope.dims) > len(x.dims or ())
        case _:
            return False


def without_doubts(
    name: str, found: Type, operands: Sequence[Value | None], attributes: Mapping[str, Any]
) -> Type:
    if _is_rank_doubtful(name, operands, attributes):
        return unshaped(found)
    if not found.dims or name not in _DOUBTFUL_AXES:
        return found
    doubtful = set(_DOUBTFUL_AXES[name](found.dims, *operands, **attributes))
    return found.with_shape([None if axis in doubtful else size for axis, size in enumerate(found.dims)])
