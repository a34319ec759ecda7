"""Which dynamic axes have the same size. A fusion needs that to know that nothing broadcasts."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue

from ...dialects.core.broadcasting import aligned
from ...dialects.core.builder import Value
from ...dialects.core.errors import Declined
from ...dialects.core.labels import is_symbol
from ...dialects.core.ops import attributes_of, operands_of
from ...dialects.onnx.inference import partial_value
from ...dialects.onnx.shape_rules import KEEP_SHAPE, LIKE, as_sizes, matmul_operand, with_zeros_copied
from .shapes import argument_labels

Size: TypeAlias = int | frozenset[Any]
"""A number, or the size that some unknown sizes give when they broadcast together."""
Sizes: TypeAlias = tuple[Size, ...]
_Rule: TypeAlias = Callable[..., Sequence[Size | None]]
_MOST_UNKNOWNS = 8
_KNOWN: ContextVar[dict[SSAValue, Sizes | None]] = ContextVar("sizes")


class _Product(NamedTuple):
    number: int
    unknowns: frozenset[tuple[Size, int]]


class _AtMost(NamedTuple):
    """The length of `table[:size]`, as for position embeddings. Broadcasting with `size` gives `size`."""

    size: frozenset[Any]
    rows: int


@contextmanager
def remembering() -> Iterator[None]:
    """Work out each value's sizes once. Rewrites in between must keep the sizes that values have."""
    token = _KNOWN.set({})
    try:
        yield
    finally:
        _KNOWN.reset(token)


def sizes_of(value: Value) -> Sizes:
    """Declines if the rank is not known."""
    if value.type.is_static:
        return value.shape
    if (known := _KNOWN.get(None)) is None:
        with remembering():
            return sizes_of(value)
    stack = [value.ssa]
    while stack:
        top = stack[-1]
        operands = top.op.operands if isinstance(top, OpResult) and top not in known else ()
        if missing := [operand for operand in operands if operand not in known]:
            stack += missing
        elif stack.pop() not in known:
            known[top] = _work_out(Value(top))
    if (found := known[value.ssa]) is None:
        raise Declined(f"the rank of {value.type} is not known")
    return found


def _joined(a: Size, b: Size) -> Size:
    if a == 1 or b == 1:
        return b if a == 1 else a
    if isinstance(a, int) or isinstance(b, int):
        return a if isinstance(a, int) else b
    both = a | b
    return frozenset(each for each in both if not (isinstance(each, _AtMost) and each.size <= both))


def broadcast(*shapes: Sizes) -> Sizes:
    return tuple(reduce(_joined, sizes) for sizes in aligned(*shapes))


def fits(small: Sizes, large: Sizes) -> bool:
    """Whether broadcasting against `small` leaves `large` as it is."""
    return broadcast(small, large) == large


def _work_out(value: Value) -> Sizes | None:
    if value.dims is None or value.type.is_static:
        return value.dims  # pyright: ignore[reportReturnType]
    try:
        found = _named(value.ssa) if isinstance(value.ssa, BlockArgument) else _from_operands(value)
    except (Declined, IndexError):  # an op in a branch that is never taken may not suit its operands
        found = ()
    padded = found if len(found) == value.rank else [None] * value.rank
    return tuple(_best(static, size) for static, size in zip(value.dims, padded))


def _best(static: int | None, size: Size | None) -> Size:
    if static is not None:
        return static
    if size is None or (isinstance(size, frozenset) and len(size) > _MOST_UNKNOWNS):
        return frozenset([object()])
    return size


def _named(argument: BlockArgument) -> Sequence[Size | None]:
    if not isinstance(function := argument.block.parent_op(), FuncOp):
        return ()
    _, symbols = argument_labels(function)[argument.index]
    names = (symbols.get(axis, "") for axis in range(Value(argument).rank))
    return [frozenset([name]) if is_symbol(name) else None for name in names]


def _from_operands(value: Value) -> Sequence[Size | None]:
    op = value.op
    assert op is not None and isinstance(value.ssa, OpResult)
    operands, index = operands_of(op), value.ssa.index
    if getattr(getattr(op, "definition", None), "is_elementwise", False):
        return broadcast(*(sizes_of(x) for x in operands if x is not None))
    is_covered = (
        index == 0 or op.name == "onnx.Split" or (index == 3 and op.name.startswith("microsoft.Skip"))
    )
    return _RULES[op.name](*operands, **attributes_of(op)) if is_covered and op.name in _RULES else ()


def entries_of(value: Value) -> Sequence[Size | None]:
    """The entries of a computed shape."""
    if (entries := partial_value(value, _symbolic_entries)) is None:
        raise Declined("it is not a shape")
    return entries


def _symbolic_entries(op: Operation, read: Callable[[Value], Any]) -> Sequence[Size | None] | None:
    if op.name == "onnx.Shape" and (x := Value(op.operands[0])).dims is not None:
        return sizes_of(x)[attributes_of(op)["start"] : attributes_of(op)["end"]]
    if (shape := _without_placeholders(op)) is not None:
        return [1 if entry == -1 else entry for entry in read(shape)]
    if op.name in ("onnx.Mul", "onnx.Div") and Value(op.results[0]).type.size == 1:
        a, b = (read(Value(operand)) or [0] for operand in op.operands)
        if all(isinstance(size, frozenset) or (size or 0) > 0 for size in (*a, *b)):
            return [_quotient([*a, *b], ()) if op.name == "onnx.Mul" else _quotient(a, b)]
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


def _factors(sizes: Sequence[Size]) -> tuple[int, Counter[Size]]:
    number, unknowns = 1, Counter[Size]()
    for size in sizes:
        if isinstance(size, int):
            number *= size
        elif len(size) == 1 and isinstance(product := next(iter(size)), _Product):
            number *= product.number
            unknowns.update(dict(product.unknowns))
        else:
            unknowns[size] += 1
    return number, unknowns


def _quotient(whole: Sequence[Size], part: Sequence[Size]) -> Size | None:
    (number, unknowns), (divisor, divided) = _factors(whole), _factors(part)
    if not divisor or number % divisor or divided - unknowns:
        return None
    number, left = number // divisor, unknowns - divided
    if not left:
        return number
    if number == left.total() == 1:
        return next(iter(left))
    return frozenset([_Product(number, frozenset(left.items()))])


def _holds_at_zero(old: Sizes, target: Sequence[Size | None], axis: int) -> bool:
    """An entry that turns out 0 copies the axis. That is harmless if it is 0 too, or if the Reshape fails."""
    if not isinstance(size := target[axis], frozenset):
        return True
    risks = _factors([size])[1].keys() - _factors(old[axis : axis + 1])[1].keys()
    if not risks:
        return True
    others = [*target[:axis], *target[axis + 1 :]]
    known = [other for other in others if other is not None and other not in (0, -1)]
    is_x_empty = risks <= _factors(old)[1].keys()
    return is_x_empty and len(known) == len(others) and risks.isdisjoint(_factors(known)[1])


def _reshaped(x: Value, shape: Value, allowzero: int) -> Sequence[Size | None]:
    old, new = sizes_of(x), list(entries_of(shape))
    if not allowzero:
        target = with_zeros_copied(new, old)
        new = [size if _holds_at_zero(old, target, axis) else None for axis, size in enumerate(target)]
    if -1 in new:
        rest = [size for size in new if size != -1 and size is not None]
        new[new.index(-1)] = _quotient(old, rest) if len(rest) == len(new) - 1 else None
    return new


def _product(a: Value, b: Value, *_: Value | None, **flags: int) -> Sizes:
    left, right = matmul_operand(sizes_of(a), "A", flags), matmul_operand(sizes_of(b), "B", flags)
    if min(a.rank, b.rank) < 2:
        return ()
    return (*broadcast(tuple(left[:-2]), tuple(right[:-2])), left[-2], right[-1])


def _axes(axes: Value | None, rank: int) -> list[int]:
    if axes is None or axes.constant is None or not rank:
        raise Declined("its axes are not constant")
    return [axis % rank for axis in axes.constant.ravel().tolist()]


def _except(x: Value, axes: Sequence[int]) -> list[Size | None]:
    return [None if d in axes or d - x.rank in axes else size for d, size in enumerate(sizes_of(x))]


def _unsqueezed(x: Value, axes: Value) -> Sizes:
    rank, old = x.rank + axes.type.size, list(sizes_of(x))
    return tuple(1 if axis in _axes(axes, rank) else old.pop(0) for axis in range(rank))


def _sliced(
    x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> list[Size | None]:
    chosen = range(starts.type.size) if axes is None else _axes(axes, x.rank)
    new, strides = _except(x, chosen), [1] * len(chosen) if steps is None else entries_of(steps)
    for axis, start, end, step in zip(chosen, entries_of(starts), entries_of(ends), strides):
        if (start, step) == (0, 1) and isinstance(end, frozenset) and (rows := (x.dims or ())[axis]):
            new[axis] = frozenset([_AtMost(end, rows)])
    return new


def _gathered(x: Value, indices: Value, axis: int) -> Sizes:
    return (*sizes_of(x)[:axis], *sizes_of(indices), *sizes_of(x)[axis:][1:])


def _expanded(x: Value, shape: Value) -> Sizes:
    return broadcast(sizes_of(x), tuple(_best(None, size) for size in as_sizes(entries_of(shape))))


def _counted(start: Value, limit: Value, step: Value, **_: Any) -> Sequence[Size | None]:
    is_plain = [*entries_of(start), *entries_of(step)] == [0, 1]
    return [size if isinstance(size, frozenset) else None for size in entries_of(limit)] if is_plain else ()


def _same(x: Value, *_: Any, **__: Any) -> Sizes:
    return sizes_of(x)


def _leading(x: Value, *_: Any, **__: Any) -> list[Size | None]:
    return _except(x, [-1])


def _batch(x: Value, *_: Any, **__: Any) -> list[Size | None]:
    return _except(x, range(1, x.rank))


def _reduced(x: Value, axes: Value | None = None, **_: Any) -> list[Size | None]:
    return _except(x, _axes(axes, x.rank) or range(x.rank))


def _pointed_at(x: Value, points: Value, batch_dims: int) -> Sizes:
    *outer, depth = sizes_of(points)
    return (*outer, *sizes_of(x)[batch_dims + depth :]) if isinstance(depth, int) else ()


def _all(rule: _Rule, names: str) -> dict[str, _Rule]:
    return {f"onnx.{name}": rule for name in names.split()}


_RULES: dict[str, _Rule] = {
    **{f"{dialect}.{name}": _same for dialect in ("onnx", "microsoft") for name in KEEP_SHAPE},
    **_all(_same, "BatchNormalization CastLike Clip CumSum Dropout LayerNormalization LogSoftmax"),
    **_all(_same, "RMSNormalization Softmax Trilu"),
    **_all(_product, "Gemm MatMul"),
    **_all(_reduced, "ReduceMax ReduceMean ReduceSum"),
    **_all(lambda x, *_, axis, **__: _except(x, [axis]), "Concat Split"),
    "microsoft.FusedMatMul": _product,
    "microsoft.MultiHeadAttention": _leading,
    "onnx.Attention": _leading,
    "onnx.ConstantOfShape": lambda shape, **_: as_sizes(entries_of(shape)),
    "onnx.Conv": _batch,
    "onnx.Expand": _expanded,
    "onnx.Flatten": lambda x, axis: [
        _quotient(part, ()) for part in (sizes_of(x)[:axis], sizes_of(x)[axis:])
    ],
    "onnx.Gather": _gathered,
    "onnx.GatherElements": lambda x, indices, axis: sizes_of(indices),
    "onnx.GatherND": _pointed_at,
    "onnx.Range": _counted,
    "onnx.Reshape": _reshaped,
    "onnx.Slice": _sliced,
    "onnx.Squeeze": lambda x, axes=None: [
        size for size in _except(x, _axes(axes, x.rank)) if size is not None
    ],
    "onnx.Transpose": lambda x, perm: [sizes_of(x)[axis] for axis in perm or reversed(range(x.rank))],
    "onnx.Unsqueeze": _unsqueezed,
}
_RULES |= {f"microsoft.{custom}": _RULES[f"onnx.{standard}"] for custom, standard in LIKE.items()}
