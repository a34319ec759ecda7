"""The symbolic sizes of an op's result, from those of its operands and from the shapes that a model computes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeGuard

from xdsl.ir import OpResult

from ..core import dim
from ..core.broadcasting import aligned
from ..core.builder import Value
from ..core.dim import Dim, Size, bounds, if_zero, is_multiple, is_same, minimum
from ..core.errors import Declined
from ..core.ops import attributes_of, operands_of
from ..core.sizes import Sizes
from .entries import entries_of
from .schemas import words
from .shape_rules import KEEP_SHAPE, LIKE, matmul_operand

_Entries: TypeAlias = Sequence[Size | None]
_Rule: TypeAlias = Callable[..., _Entries]
_LIKE_THE_FIRST = {
    ("microsoft.SkipLayerNormalization", 3),
    ("microsoft.SkipSimplifiedLayerNormalization", 3),
    ("microsoft.EmbedLayerNormalization", 2),
}
REDUCTIONS = words(
    """ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum ReduceSumSquare"""
)


def _broadcast(*shapes: Sizes) -> Sizes:
    return tuple(map(dim.broadcast, aligned(*shapes)))


def _is_natural(size: Size | None) -> TypeGuard[Size]:
    return size is not None and bounds(size)[0] >= 0


def _is(size: Size | None, number: int) -> bool:
    return isinstance(size, int) and size == number


def result_sizes(value: Value) -> _Entries:
    op = value.op
    assert op is not None and isinstance(value.ssa, OpResult)
    operands, index = operands_of(op), value.ssa.index
    if getattr(getattr(op, "definition", None), "is_elementwise", False):
        return _broadcast(*(x.sizes for x in operands if x is not None))
    is_covered = index == 0 or op.name == "onnx.Split" or (op.name, index) in _LIKE_THE_FIRST
    return _RULES[op.name](*operands, **attributes_of(op)) if is_covered and op.name in _RULES else ()


def _entries_of(value: Value) -> _Entries:
    return entries_of(value).ravel().tolist()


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
        first, last = (clamped(bound, x.sizes[axis]) for bound in (start, end))
        if _is(step, 1) and first is not None and last is not None:
            new[axis] = dim.maximum(last - first, 0)
    return new


def clamped(bound: Size | None, size: Size) -> Size | None:
    """Where a bound of a forward Slice lies. None if its sign is open."""
    if bound is not None and is_same(bound + size, 0):
        return 0
    if _is_natural(bound):
        return minimum(bound, size)
    return dim.maximum(bound + size, 0) if bound is not None and bounds(bound)[1] < 0 else None


def _padded(x: Value, pads: Value, _: Value | None = None, axes: Value | None = None, **__: Any) -> _Entries:
    chosen, widths = range(x.rank) if axes is None else _axes(axes, x.rank), _entries_of(pads)
    new = _except(x, chosen)
    for axis, before, after in zip(chosen, widths, widths[len(chosen) :]):
        if _is_natural(before) and _is_natural(after):
            new[axis] = before + x.sizes[axis] + after
    return new


def _convolved(x: Value, weights: Value, *_: Any, auto_pad: str, **window: Any) -> _Entries:
    """Runtimes agree where the padding keeps the size."""
    new, count = _batch(x), x.rank - 2
    pads, ones = window["pads"] or [0] * 2 * count, [1] * count
    for axis, (stride, dilation) in enumerate(zip(window["strides"] or ones, window["dilations"] or ones)):
        reach = (weights.sizes[2 + axis] - 1) * dilation
        if auto_pad == "NOTSET" and stride == 1 and is_same(reach, pads[axis] + pads[count + axis]):
            new[2 + axis] = x.sizes[2 + axis]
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


def _reduced(x: Value, axes: Value | None = None, *, keepdims: int, **_: Any) -> list[Size | None]:
    left = _except(x, _axes(axes, x.rank) or range(x.rank))
    return [size for size in left if keepdims or size is not None]


def _pointed_at(x: Value, points: Value, batch_dims: int) -> Sizes:
    *outer, depth = points.sizes
    return (*outer, *x.sizes[batch_dims + depth :]) if isinstance(depth, int) else ()


def _all(rule: _Rule, names: str) -> dict[str, _Rule]:
    return {f"onnx.{name}": rule for name in names.split()}


_RULES: dict[str, _Rule] = {
    **{f"{dialect}.{name}": _same for dialect in ("onnx", "microsoft") for name in KEEP_SHAPE},
    **_all(_same, "BatchNormalization CastLike Clip CumSum Dropout LayerNormalization LogSoftmax"),
    **_all(_same, "GroupNormalization InstanceNormalization RMSNormalization ScatterElements ScatterND"),
    **_all(_same, "Softmax Trilu"),
    **_all(_batch, "AveragePool ConvTranspose GlobalAveragePool GlobalMaxPool MaxPool"),
    **_all(_product, "Gemm MatMul"),
    **_all(_reduced, " ".join(REDUCTIONS)),
    "microsoft.FusedMatMul": _product,
    "microsoft.MultiHeadAttention": _leading,
    "microsoft.Attention": _leading,
    "microsoft.EmbedLayerNormalization": lambda ids, *_, **__: [*ids.sizes, None],
    "onnx.Attention": _leading,
    "onnx.Concat": _joined,
    "onnx.ConstantOfShape": lambda shape, **_: _as_sizes(shape),
    "onnx.Conv": _convolved,
    "onnx.Pad": _padded,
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
