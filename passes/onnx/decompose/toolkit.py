"""Steps that decompositions share. They keep dynamic axes dynamic, and use only ops of old opsets.

A size is a tensor of one int64, so sizes concatenate into a shape and broadcast against anything.
"""

import math
from collections.abc import Callable, Mapping, Sequence

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import require
from ....dialects.onnx.inference import body_types
from ....dialects.onnx.versions import opsets_of

END = np.iinfo(np.int64).max


def file_opset(op: Operation) -> int:
    """The opset of the file that `op` came from; 0 if there is none, as in a lowering."""
    root = op.get_toplevel_object()
    return opsets_of(root).get("", 0) if isinstance(root, Operation) else 0


def cast(x: Value, dtype: DTypeLike) -> Value:
    return x if x.type.known_dtype is not None and x.dtype == dtype else onnx.Cast(x, to=np.dtype(dtype))


def size(x: Value, axis: int) -> Value:
    known = None if x.dims is None else x.dims[axis]
    return onnx.Gather(onnx.Shape(x), [axis]) if known is None else constant([known], np.int64)


def shape_of(*sizes: Value | int) -> Value:
    known = [[each] if isinstance(each, int) else each.constant for each in sizes]
    if all(each is not None for each in known):
        return constant(np.concatenate(known), np.int64)  # pyright: ignore[reportArgumentType, reportCallIssue]
    if len(sizes) == 1 and isinstance(sizes[0], Value):
        return sizes[0]
    return onnx.Concat(*(each if isinstance(each, Value) else [each] for each in sizes), axis=0)


def reshape(x: Value, *sizes: Value | int) -> Value:
    """0 keeps the size that `x` has on that axis, and -1 takes what is left."""
    if x.type.is_static and not x.type.size and (shape := _empty_shape(x, sizes)) is not None:
        return constant(np.zeros(shape, x.dtype))
    return onnx.Reshape(x, shape_of(*sizes))


def _empty_shape(x: Value, sizes: Sequence[Value | int]) -> list[int] | None:
    """Reshape cannot work out a -1 beside an empty axis, and takes a computed size of 0 for one to keep."""
    shape: list[int] = []
    for each in sizes:
        if isinstance(each, int):
            shape.append(each or x.shape[len(shape)])
        elif each.constant is None:
            return None
        else:
            shape += each.constant.tolist()
    old, new = (math.prod(size for size in each if size > 0) for each in (x.shape, shape))
    return [size if size >= 0 else old // new * (0 in shape) for size in shape]


def product(length: Value, factor: Value | int) -> Value:
    """Of sizes. It is a constant if they are, so that shapes built from it stay known."""
    known = factor if isinstance(factor, int) else factor.constant
    return length * factor if length.constant is None or known is None else constant(length.constant * known)


def arange(length: Value) -> Value:
    return onnx.Range(0, onnx.Squeeze(length, [0]), 1)


def slice_axis(x: Value, axis: int, start: Value | int, stop: Value | int = END, step: int = 1) -> Value:
    return onnx.Slice(x, shape_of(start), shape_of(stop), [axis], None if step == 1 else [step])


def split(x: Value, sizes: Sequence[int], axis: int) -> Sequence[Value]:
    return onnx.Split.many(x, list(sizes), axis=axis)


def plus(x: Value, addend: Value | None) -> Value:
    return x if addend is None else x + addend


def times(x: Value, factor: float) -> Value:
    return x if factor == 1 else x * factor


def lowest(like: Value) -> float:
    return float(ml_dtypes.finfo(like.dtype).min)


def widened(x: Value) -> Value:
    """16-bit floats as 32-bit ones, for sums that would overflow."""
    return cast(x, np.float32) if x.dtype.itemsize < 4 else x


def to_channels_first(x: Value) -> Value:
    return onnx.Transpose(x, perm=[0, x.rank - 1, *range(1, x.rank - 1)])


def to_channels_last(x: Value) -> Value:
    return onnx.Transpose(x, perm=[0, *range(2, x.rank), 1])


def leading(x: Value, dropped: int = 1) -> Value:
    """The shape of `x` without its last axes."""
    return slice_axis(onnx.Shape(x), 0, 0, -dropped)


def reshape_last(x: Value, *sizes: Value | int, dropped: int = 1) -> Value:
    """Give the last axes of `x` other sizes."""
    kept = [leading(x, dropped)] if x.dims is None else [0] * (x.rank - dropped)
    return reshape(x, *kept, *sizes)


def reshape_like(x: Value, like: Value) -> Value:
    return reshape(x, constant(like.shape, np.int64) if like.type.is_static else onnx.Shape(like))


def scalar(x: Value) -> Value:
    """From a tensor of one element."""
    return x if x.dims == () else onnx.Reshape(x, [])


def zeros(dtype: DTypeLike, *sizes: Value | int) -> Value:
    return onnx.ConstantOfShape(shape_of(*sizes), value=np.zeros(1, dtype))


def larger(a: Value, b: Value | int) -> Value:
    """Max takes integers only from opset 12."""
    return onnx.Where(a > b, a, b)


def inverse_root(width: Value, dtype: DTypeLike) -> Value | float:
    if width.constant is not None:
        return float(width.constant[0]) ** -0.5
    return cast(onnx.Reciprocal(onnx.Sqrt(cast(width, np.float32))), dtype)


def silu(x: Value) -> Value:
    return x * onnx.Sigmoid(x)


def has_result(op: Operation, index: int) -> bool:
    return index < len(op.results) and op.results[index].first_use is not None


def refuse_operands(**operands: Value | None) -> None:
    for name, operand in operands.items():
        require(operand is None, f"its operand {name} is not supported")


def scan(
    step: Callable[..., Sequence[Value]],
    states: Sequence[Value],
    sequences: Mapping[str, Value | None],
    axis: int,
) -> Sequence[Value]:
    """The last states, then one stacked output. `step` takes the states, and the present slices by name."""
    given = {name: x for name, x in sequences.items() if x is not None}
    operands = [*states, *given.values()]
    attributes = {"num_scan_inputs": len(given), "scan_input_axes": [axis] * len(given) if axis else None}
    body = onnx.subgraph(
        body_types("Scan", operands, attributes),
        lambda *xs: step(*xs[: len(states)], **dict(zip(given, xs[len(states) :]))),
    )
    return onnx.Scan.many(*operands, regions=[body], scan_output_axes=[axis] if axis else None, **attributes)
