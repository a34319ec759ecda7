"""The shapes that `tensor`'s ops give. A kernel asks with its arrays, and a lowering with its values."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation

from ..core.attributes import to_python
from ..core.builder import Value
from ..core.errors import ExecutionError
from ..core.types import Ints, view

Operands: TypeAlias = Sequence[Any]
"""Arrays, or `Value`s, which decline when asked for what is not known."""


def ensure(condition: object, message: str) -> None:
    if not condition:
        raise ExecutionError(message)


def _known(x: Any) -> Any:
    return x.known() if isinstance(x, Value) else x


def _filled(static: Sequence[int | None], given: Iterator[Any]) -> list[Any]:
    return [next(given, None) if each in (None, DYNAMIC_INDEX) else each for each in static]


def mixed_lists(op: Operation, operands: Operands, *names: str) -> list[list[Any]]:
    """The attributes `static_<name>`, with these operands in their gaps."""
    left = iter(operands)
    return [_filled(to_python(op.properties[f"static_{name}"]), left) for name in names]


def numbers(values: Operands) -> list[int]:
    ensure(all(x is not None for x in values), "it needs an operand for each dynamic size")
    return [int(_known(x)) for x in values]


def without_ones(sizes: Sequence[int], dims: Sequence[int | None]) -> list[int]:
    """The sizes of a slice whose type, with these `dims`, leaves out some axes of size 1."""
    if len(sizes) == len(dims):
        return [*sizes]
    spare, kept = len(sizes) - len(dims), list[int]()
    for size in sizes:
        if spare > 0 and size == 1 and (len(kept) == len(dims) or dims[len(kept)] != 1):
            spare -= 1
        else:
            kept.append(size)
    return kept


def _sliced(op: Operation, operands: Operands) -> Sequence[int]:
    sizes = numbers(mixed_lists(op, operands[1:], "offsets", "sizes")[1])
    # Only a static 1 may be left out.
    static = to_python(op.properties["static_sizes"])
    marked = [size if fixed != DYNAMIC_INDEX else ~size for size, fixed in zip(sizes, static)]
    ensure(min(sizes, default=0) >= 0, f"the sizes {sizes} must not be negative")
    return [max(size, ~size) for size in without_ones(marked, view(op.results[0].type).dims or ())]


def _from_type(op: Operation, operands: Operands) -> Sequence[int]:
    given = operands[op.name == "tensor.splat" :]
    return numbers(_filled(view(op.results[0].type).dims or (), iter(given)))


def _collapsed(op: Operation, operands: Operands) -> Sequence[int]:
    shape, groups = operands[0].shape, to_python(op.properties["reassociation"])
    is_whole = [axis for group in groups for axis in group] == [*range(len(shape))]
    ensure(is_whole or not groups, f"its groups must have each axis of the shape {list(shape)}")
    return [math.prod(shape[axis] for axis in group) for group in groups]


def _expanded(op: Operation, operands: Operands) -> Sequence[int]:
    (sizes,) = mixed_lists(op, operands[1:], "output_shape")
    for whole, group in zip(operands[0].shape, to_python(op.properties["reassociation"])):
        rest = math.prod(numbers([sizes[axis] for axis in group if sizes[axis] is not None]))
        for axis in (axis for axis in group if sizes[axis] is None):
            sizes[axis] = whole // max(rest, 1)
        parts = numbers([sizes[axis] for axis in group])
        ensure(math.prod(parts) == whole, f"an axis of size {whole} cannot become {parts}")
    return numbers(sizes)


def _joined(op: Operation, operands: Operands) -> Sequence[int]:
    axis, shapes = to_python(op.properties["dim"]), [x.shape for x in operands]
    others = {(*shape[:axis], *shape[axis + 1 :]) for shape in shapes}
    ensure(axis >= 0 and len(others) == 1, f"the shapes {shapes} cannot be joined along axis {axis}")
    return [*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :]]


def _padded(op: Operation, operands: Operands) -> Sequence[int]:
    low, high = map(numbers, mixed_lists(op, operands[1:], "low", "high"))
    ensure(min([0, *low, *high]) >= 0, f"the paddings {low} and {high} must not be negative")
    return [*map(sum, zip(low, operands[0].shape, high))]


MEASURES = ("tensor.dim", "tensor.rank", "shape.dim", "shape.shape_of")
RESHAPES = ("tensor.collapse_shape", "tensor.expand_shape", "tensor.reshape")
SHAPES: dict[str, Callable[[Operation, Operands], Sequence[int]]] = {
    **dict.fromkeys(("tensor.empty", "tensor.generate", "tensor.splat"), _from_type),
    **dict.fromkeys(("tensor.bitcast", "tensor.cast"), lambda _, operands: operands[0].shape),
    **dict.fromkeys(("tensor.insert", "tensor.insert_slice"), lambda _, operands: operands[1].shape),
    "tensor.collapse_shape": _collapsed,
    "tensor.concat": _joined,
    "tensor.expand_shape": _expanded,
    "tensor.extract_slice": _sliced,
    "tensor.pad": _padded,
    "tensor.reshape": lambda _, operands: numbers(_known(operands[1])),
}


def shape_of_result(op: Operation, operands: Operands) -> Ints:
    """Raises `ExecutionError` if the operands allow none."""
    shape, declared = tuple(SHAPES[op.name](op, operands)), view(op.results[0].type)
    ensure(
        min(shape, default=0) >= 0 and declared.admits(shape),
        f"{declared} cannot have the shape {list(shape)}",
    )
    if op.name in RESHAPES:
        old = operands[0].shape
        ensure(math.prod(old) == math.prod(shape), f"cannot reshape {list(old)} to {list(shape)}")
    return shape
