"""The symbolic sizes of an op's result, from those of its operands and from the shapes that a model computes."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from xdsl.ir import Operation, OpResult

from ..core import dim
from ..core.broadcasting import aligned
from ..core.builder import Value
from ..core.dim import Dim, Size, bounds, if_zero, is_multiple, is_same, minimum
from ..core.errors import Declined
from ..core.ops import attributes_of, operands_of
from ..core.sizes import Sizes
from .inference import partial_value
from .shape_rules import KEEP_SHAPE, LIKE, matmul_operand

_Entries: TypeAlias = Sequence[Size | None]
_Rule: TypeAlias = Callable[..., _Entries]
_ARITHMETIC = {"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "Div": operator.floordiv}


def _broadcast(*shapes: Sizes) -> Sizes:
    return tuple(map(dim.broadcast, aligned(*shapes)))


def _is_natural(size: Size | None) -> bool:
    return size is not None and bounds(size)[0] >= 0


def _is(size: Size | None, number: int) -> bool:
    return isinstance(size, int) and size == number


def result_sizes(value: Value) -> _Entries:
    op = value.op
    assert op is not None and isinstance(value.ssa, OpResult)
    operands, index = operands_of(op), value.ssa.index
    if getattr(getattr(op, "definition", None), "is_elementwise", False):
        return _broadcast(*(x.sizes for x in operands if x is not None))
    is_covered = (
        index == 0 or op.name == "onnx.Split" or (index == 3 and op.name.startswith("microsoft.Skip"))
    )
    return _RULES[op.name](*operands, **attributes_of(op)) if is_covered and op.name in _RULES else ()


def _entries_of(value: Value) -> _Entries:
    """The entries of a computed shape."""
    if (entries := partial_value(value, _symbolic_entries)) is None:
        raise Declined("it is not a shape")
    return entries


def _symbolic_entries(op: Operation, read: Callable[[Value], Any]) -> _Entries | None:
    if op.name == "onnx.Shape" and (x := Value(op.operands[0])).dims is not None:
        return x.sizes[attributes_of(op)["start"] : attributes_of(op)["end"]]
    if (shape := _without_placeholders(op)) is not None:
        return [1 if _is(entry, -1) else entry if _is_natural(entry) else None for entry in read(shape)]
    function, type = _ARITHMETIC.get(op.name.removeprefix("onnx.")), Value(op.results[0]).type
    if function and type.size == 1 and type.dtype.itemsize == 8:
        (a,), (b,) = (read(Value(operand)) or [None] for operand in op.operands)
        if _is_natural(a) and _is_natural(b) and not (op.name == "onnx.Div" and is_same(b, 0)):
            found = function(a, b)
            return [found if isinstance(found, Dim) or found < 2**63 else None]
    return None


def _without_placeholders(op: Operation) -> Value | None:
    """PyTorch writes the shape of an `expand` as `Where(Equal(shape, -1), 1, shape)`."""
    if op.name != "onnx.Where":
        return None
    test, ones, shape = map(Value, op.operands)
    if test.op is None or test.op.name != "onnx.Equal" or test.op.operands[0] is not shape.ssa:
        return None
    wanted = [(ones, 1), (Value(test.op.operands[1]), -1)]
    is_plain = all(x.constant is not None and (x.constant == number).all() for x, number in wanted)
    return shape if is_plain and shape.type == Value(op.results[0]).type else None


def _as_sizes(shape: Value) -> list[Size | None]:
    return [entry if _is_natural(entry) else None for entry in _entries_of(shape)]


def _size_or_copy(old: Sizes, target: _Entries, axis: int) -> Size | None:
    """An entry that turns out 0 copies the axis. If the operand is empty then, the Reshape fails instead."""
    if (size := target[axis]) is None or not _is_natural(size) or axis >= len(old):
        return size
    others = [*target[:axis], *target[axis + 1 :]]
    if isinstance(size, Dim) and is_multiple(math.prod(old), size):
        own = set(_atoms(size))
        if all(
            _is_natural(other) and not _is(other, 0) and own.isdisjoint(_atoms(other)) for other in others
        ):
            return size
    return if_zero(size, old[axis], size)


def _atoms(size: Size | None) -> list[dim.Atom]:
    return [atom for atoms in size.terms for atom in atoms] if isinstance(size, Dim) else []


def _reshaped(x: Value, shape: Value, allowzero: int) -> _Entries:
    new = [entry if _is(entry, -1) or _is_natural(entry) else None for entry in _entries_of(shape)]
    if not allowzero:
        new = [_size_or_copy(x.sizes, new, axis) for axis in range(len(new))]
    rest = [size for size in new if size is not None and not _is(size, -1)]
    is_known = len(rest) == len(new) - 1 and not dim.is_empty(rest)
    return [(math.prod(x.sizes) // math.prod(rest) if is_known else None) if _is(n, -1) else n for n in new]


def _product(a: Value, b: Value, *_: Value | None, **flags: int) -> Sizes:
    left, right = matmul_operand(a.sizes, "A", flags), matmul_operand(b.sizes, "B", flags)
    if min(a.rank, b.rank) < 2:
        return ()
    return (*_broadcast(tuple(left[:-2]), tuple(right[:-2])), left[-2], right[-1])


def _axes(axes: Value | None, rank: int) -> list[int]:
    if axes is None or axes.constant is None or not rank:
        raise Declined("its axes are not constant")
    return [axis % rank for axis in axes.constant.ravel().tolist()]


def _except(x: Value, axes: Sequence[int]) -> list[Size | None]:
    return [None if d in axes or d - x.rank in axes else size for d, size in enumerate(x.sizes)]


def _unsqueezed(x: Value, axes: Value) -> Sizes:
    rank, old = x.rank + axes.type.size, list(x.sizes)
    return tuple(1 if axis in _axes(axes, rank) else old.pop(0) for axis in range(rank))


def _sliced(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> list[Size | None]:
    chosen = range(starts.type.size) if axes is None else _axes(axes, x.rank)
    new, strides = _except(x, chosen), [1] * len(chosen) if steps is None else _entries_of(steps)
    for axis, start, end, step in zip(chosen, _entries_of(starts), _entries_of(ends), strides):
        if _is(start, 0) and _is(step, 1) and end is not None and _is_natural(end):
            new[axis] = minimum(end, x.sizes[axis])
    return new


def _gathered(x: Value, indices: Value, axis: int) -> Sizes:
    return (*x.sizes[:axis], *indices.sizes, *x.sizes[axis:][1:])


def _expanded(x: Value, shape: Value) -> _Entries:
    pairs: Any = aligned(x.sizes, _as_sizes(shape))
    return [None if wanted is None else dim.broadcast([own, wanted]) for own, wanted in pairs]


def _counted(start: Value, limit: Value, step: Value, **_: Any) -> _Entries:
    (first,), (last,), (stride,) = map(_entries_of, (start, limit, step))
    return () if first is None or last is None or not _is(stride, 1) else [dim.maximum(last - first, 0)]


def _joined(*parts: Value, axis: int) -> _Entries:
    sizes = list(parts[0].sizes)
    sizes[axis] = sum(x.sizes[axis] for x in parts)
    return sizes


def _same(x: Value, *_: Any, **__: Any) -> Sizes:
    return x.sizes


def _leading(x: Value, *_: Any, **__: Any) -> list[Size | None]:
    return _except(x, [-1])


def _batch(x: Value, *_: Any, **__: Any) -> list[Size | None]:
    return _except(x, range(1, x.rank))


def _reduced(x: Value, axes: Value | None = None, **_: Any) -> list[Size | None]:
    return _except(x, _axes(axes, x.rank) or range(x.rank))


def _pointed_at(x: Value, points: Value, batch_dims: int) -> Sizes:
    *outer, depth = points.sizes
    return (*outer, *x.sizes[batch_dims + depth :]) if isinstance(depth, int) else ()


def _all(rule: _Rule, names: str) -> dict[str, _Rule]:
    return {f"onnx.{name}": rule for name in names.split()}


_RULES: dict[str, _Rule] = {
    **{f"{dialect}.{name}": _same for dialect in ("onnx", "microsoft") for name in KEEP_SHAPE},
    **_all(_same, "BatchNormalization CastLike Clip CumSum Dropout LayerNormalization LogSoftmax"),
    **_all(_same, "RMSNormalization Softmax Trilu"),
    **_all(_product, "Gemm MatMul"),
    **_all(_reduced, "ReduceMax ReduceMean ReduceSum"),
    "microsoft.FusedMatMul": _product,
    "microsoft.MultiHeadAttention": _leading,
    "onnx.Attention": _leading,
    "onnx.Concat": _joined,
    "onnx.ConstantOfShape": lambda shape, **_: _as_sizes(shape),
    "onnx.Conv": _batch,
    "onnx.Expand": _expanded,
    "onnx.Flatten": lambda x, axis: [math.prod(x.sizes[:axis]), math.prod(x.sizes[axis:])],
    "onnx.Gather": _gathered,
    "onnx.GatherElements": lambda x, indices, axis: indices.sizes,
    "onnx.GatherND": _pointed_at,
    "onnx.Range": _counted,
    "onnx.Reshape": _reshaped,
    "onnx.Slice": _sliced,
    "onnx.Split": lambda x, *_, axis, **__: _except(x, [axis]),
    "onnx.Squeeze": lambda x, axes=None: [
        size for size in _except(x, _axes(axes, x.rank)) if size is not None
    ],
    "onnx.Transpose": lambda x, perm: [x.sizes[axis] for axis in perm or reversed(range(x.rank))],
    "onnx.Unsqueeze": _unsqueezed,
}
_RULES |= {f"microsoft.{custom}": _RULES[f"onnx.{standard}"] for custom, standard in LIKE.items()}
