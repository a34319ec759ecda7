"""How to draw the ops that have regions."""

from collections.abc import Callable, Sequence

import numpy as np
from xdsl.ir import Region

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant, region
from ....dialects.core.ops import OpDef
from ....dialects.core.types import DType, kind_of, tensor
from ....passes.stablehlo import arrays
from ...draw.draft import NESTS, Draft, generates
from ...draw.shapes import before_reduction, replaced
from .elementwise import orders
from .linear import padding


def combiner(d: Draft) -> tuple[Region, np.ndarray]:
    """A body that is associative, and its identity."""
    by_kind = {"b": (hlo.or_, hlo.and_, hlo.xor), "c": (hlo.add, hlo.multiply)}
    usual = (hlo.add, hlo.maximum, hlo.minimum, hlo.multiply)
    combine = d.pick(by_kind.get(d.kind, usual if d.kind == "f" else (*usual, hlo.or_, hlo.xor)))
    combine = next((op for op in (*usual, *by_kind["b"]) if op is d.body_op), combine)
    is_extreme = combine in (hlo.maximum, hlo.minimum)
    start = (
        arrays.extreme(d.dtype, combine is hlo.minimum) if is_extreme else combine in (hlo.multiply, hlo.and_)
    )
    is_padded = d.pick((False,) * 5 + (True,))  # so that a kernel does not recognise it
    body = (lambda a, b: hlo.convert(combine(b, a), result=a.type)) if is_padded else combine
    return region([tensor((), d.dtype)] * 2, body), np.asarray(start).astype(d.dtype)


def _extreme_and_its_index(d: Draft) -> Sequence[Value]:
    """As JAX writes `argmax` and `argmin`."""
    axis, direction = d.between(0, d.rank), d.pick(("GT", "LT"))
    shape = d.operand((*d.shape[:axis], d.size(), *d.shape[axis:])).shape
    d.give(hlo.iota(iota_dimension=axis, result=tensor(shape, np.int32)))
    d.constant(arrays.extreme(d.dtype, direction == "LT"), d.dtype)
    d.constant(0, np.int32)
    d.set(dimensions=[axis])

    def better(a: Value, i: Value, b: Value, j: Value) -> tuple[Value, Value]:
        wins = arrays.compare(a, direction, b) | arrays.compare(a, "NE", a)
        return hlo.select(wins, a, b), hlo.select(wins | (arrays.compare(a, "EQ", b) & (i < j)), i, j)

    return d.build(regions=[region([tensor((), d.dtype), tensor((), np.int32)] * 2, better)])


@generates(hlo.reduce, ranks=range(4), fits=True)
def reduce(d: Draft) -> Sequence[Value]:
    if d.kind in "iuf" and d.is_free and d.pick((False,) * 5 + (True,)):
        return _extreme_and_its_index(d)
    shape, axes = before_reduction(d, d.shape) if d.pick((True,) * 7 + (False,)) else (d.shape, ())
    body, start = combiner(d)
    d.operand(shape)
    # How often a start that is no identity counts is up to the implementation.
    d.constant(start, d.dtype) if d.moderate or d.pick((True, True, False)) else d.operand(())
    d.set(dimensions=axes)
    return d.build(regions=[body])


def _window(d: Draft, shape: Sequence[int]) -> None:
    d.set(window_dimensions=[d.between(1, max(size, 1)) for size in shape])
    d.attribute("window_strides", [None, [d.between(1, 2) for _ in shape]])


@generates(hlo.reduce_window, ranks=range(1, 4))
def reduce_window(d: Draft) -> Sequence[Value]:
    shape, (body, start) = d.lead().shape, combiner(d)
    d.constant(start, d.dtype)
    _window(d, shape)
    for name in ("base_dilations", "window_dilations"):
        d.attribute(name, [None, None, [d.between(1, 2) for _ in shape]])
    d.attribute("padding", [None, padding(d, len(shape))])
    return d.build(regions=[body])


def _comparator(dtypes: Sequence[DType], direction: str, order: str | None = None) -> Region:
    types = [tensor((), dtype) for dtype in dtypes for _ in range(2)]
    return region(
        types, lambda a, b, *_: hlo.compare(a, b, comparison_direction=direction, compare_type=order)
    )


@generates(hlo.select_and_scatter, kinds="iuf", ranks=range(1, 4), fits=True)
def select_and_scatter(d: Draft) -> Sequence[Value]:
    shape = d.lead().shape
    sizes, strides = [d.between(1, max(size, 1)) for size in shape], [d.between(1, 2) for _ in shape]
    pairs = [(d.between(0, size - 1), d.between(0, size - 1)) for size in sizes]
    added = np.sum(d.attribute("padding", [None, pairs]) or [(0, 0)] * len(shape), 1)
    d.operand(np.maximum((shape + added - sizes) // strides + 1, 0).tolist())
    d.constant(0, d.dtype)
    d.set(window_dimensions=sizes, window_strides=strides)
    return d.build(
        regions=[_comparator([d.dtype], d.pick(("GE", "LE"))), region([tensor((), d.dtype)] * 2, hlo.add)]
    )


@generates(hlo.sort, kinds="biuf", ranks=range(1, 4), fits=True)
def sort(d: Draft) -> Sequence[Value]:
    shape, dtypes = d.lead().shape, [d.dtype, *[np.dtype(np.int32)] * d.flag()]
    for dtype in dtypes[1:]:
        d.operand(shape, dtype)
    d.attribute("dimension", [*range(len(shape)), *range(-len(shape), 0)])
    d.set(is_stable=True)
    return d.build(regions=[_comparator(dtypes, d.pick(("LT", "GT")), d.pick(orders(d, d.kind)))])


@generates(hlo.chlo.top_k, kinds="iuf", ranks=range(1, 4), fits=True)
def top_k(d: Draft) -> None:
    d.given(replaced(d.shape, -1, d.attribute("k", d.shape[-1:]) + d.between(0, 2)))


def _step(d: Draft, dtype: DType) -> OpDef:
    return d.pick((hlo.or_, hlo.xor) if kind_of(dtype) == "b" else (hlo.add, hlo.multiply, hlo.subtract))


@generates(hlo.map, ranks=range(1, 4), fits=True)
def map_(d: Draft) -> Sequence[Value]:
    d.set(dimensions=range(d.operand(d.lead().shape).rank))
    return d.build(regions=[region([tensor((), d.dtype)] * 2, _step(d, d.dtype))])


def _branches(d: Draft, count: int) -> list[Region]:
    x, y = d.captured(), d.captured()
    return [region([], lambda: _step(d, d.dtype)(*d.pick(((x, y), (y, x), (x, x))))) for _ in range(count)]


@generates(hlo.if_, fits=True)
def if_(d: Draft) -> Sequence[Value]:
    d.operand((), bool)
    return d.build(regions=_branches(d, 2))


@generates(hlo.case, fits=True)
def case(d: Draft) -> Sequence[Value]:
    d.operand((), np.int32)
    return d.build(regions=_branches(d, d.between(1, 3)))


@generates(hlo.while_, fits=True)
def while_(d: Draft) -> Sequence[Value]:
    types = [d.operand(d.shape).type, d.constant(0, np.int32).type, d.operand(d.shape).type]
    trips, step, outer = d.between(0, 3), _step(d, d.dtype), d.captured()
    is_dead = not trips and d.flag()
    cond = region(types, lambda x, i, y: constant(False, bool) if is_dead else i < constant(trips, np.int32))
    body = region(types, lambda x, i, y: (step(x, d.pick((y, outer, x))), i + 1, d.pick((y, x))))
    return d.build(regions=[cond, body])


def _nest(d: Draft, inside: Callable[[], Value]) -> Value:
    other = d.captured()
    if d.flag():
        trips = d.operand((), np.int32, within=(0, 3))
        cond = region(types := [other.type, trips.type], lambda _, left: left > 0)
        return hlo.while_(other, trips, regions=[cond, region(types, lambda _, left: (inside(), left - 1))])
    return hlo.if_(d.operand((), bool), regions=[region([], inside), region([], lambda: other)])


NESTS[hlo.if_.vocabulary] = _nest


@generates(hlo.chlo.scan, ranks=range(1, 4), fits=True)
def scan(d: Draft) -> Sequence[Value]:
    axis, step = d.attribute("dimension", range(d.operand(d.shape).rank)), _step(d, d.dtype)
    carry = d.operand(d.shape[:axis] + d.shape[axis + 1 :])
    d.attribute("is_reverse", (False, True))
    d.set(operandSegmentSizes=(1, 1), resultSegmentSizes=(1, 1))
    return d.build(regions=[region([carry.type] * 2, lambda row, total: (total, step(total, row)))])
