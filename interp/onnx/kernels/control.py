"""Constants, optionals, and control flow whose shapes depend on data."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core import limits
from ....dialects.core.builder import constant_of
from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.regions import yielded_types
from ....dialects.core.types import Array, Ints, view
from ...registry import Body, kernel
from ...stablehlo.kernels.control import results_for


@kernel(onnx.NoValue)
def no_value() -> None:
    return None


@kernel(onnx.Constant)
def constant(*, op: Operation) -> Array:
    if (array := constant_of(op.results[0])) is None:
        raise Unsupported("its value was left out of the file")
    return array


@kernel(onnx.Identity, onnx.Optional)
def identity(x: Any = None) -> Any:
    return x


@kernel(onnx.OptionalHasElement)
def optional_has_element(x: Any = None) -> Array:
    return np.array(x is not None)


@kernel(onnx.OptionalGetElement)
def optional_get_element(x: Any) -> Any:
    if x is None:
        raise ExecutionError("the optional is empty")
    return x


@kernel(onnx.If)
def if_(then_branch: Body, else_branch: Body, condition: Array, *, op: Operation) -> Any:
    return results_for(op, then_branch() if np.asarray(condition).item() else else_branch())


def _stacked(slices: Sequence[Sequence[Array]], op: Operation, first: int) -> list[Array]:
    if slices:
        return [np.stack(parts) for parts in zip(*slices)]
    every = yielded_types(op.regions[0])
    types = every[len(every) - len(op.results) + first :]
    return [np.zeros((0, *(size or 0 for size in type.dims or ())), type.dtype) for type in types]


@kernel(onnx.Loop)
def loop(
    body: Body, trips: Array | None = None, going: Array | None = None, *states: Any, op: Operation
) -> Any:
    shapes = [[1] * len(view(type).dims or ()) for type in op.regions[0].block.arg_types[:2]]
    most, slices = limits.limit("loop_steps"), []
    for index in count() if trips is None else range(np.asarray(trips).item()):
        if going is not None and not np.asarray(going).item():
            break
        if index >= most:
            raise limits.exceeded("loop_steps")
        going, *results = body(np.full(shapes[0], index, np.int64), np.full(shapes[1], True), *states)
        slices.append(results[len(states) :])
        states = tuple(results[: len(states)])
    return results_for(op, [*states, *_stacked(slices, op, len(states))])


@kernel(onnx.Scan)
def scan(
    body: Body,
    *operands: Array,
    num_scan_inputs: int,
    scan_input_axes: Ints | None,
    scan_input_directions: Ints | None,
    scan_output_axes: Ints | None,
    scan_output_directions: Ints | None,
    op: Operation,
) -> Any:
    kept, zeros = len(operands) - num_scan_inputs, (0,) * (len(operands) + len(op.results))
    inputs = zip(operands[kept:], scan_input_axes or zeros, scan_input_directions or zeros)
    scanned = [np.moveaxis(x, axis, 0)[:: -1 if backwards else 1] for x, axis, backwards in inputs]
    if len({len(x) for x in scanned}) > 1:
        raise ExecutionError("the scanned operands differ in length")
    states, slices = operands[:kept], []
    for index in range(len(scanned[0])):
        results = body(*states, *(x[index, ...] for x in scanned))
        states = results[:kept]
        slices.append(results[kept:])
    outputs = zip(_stacked(slices, op, kept), scan_output_axes or zeros, scan_output_directions or zeros)
    return results_for(
        op, [*states, *(np.moveaxis(y[:: -1 if back else 1], 0, axis) for y, axis, back in outputs)]
    )
