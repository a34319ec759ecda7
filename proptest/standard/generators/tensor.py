"""How to draw `tensor`."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from xdsl.dialects import tensor as stock
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Region

from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.core.stock.definition import SEGMENTS
from ....dialects.core.types import Ints, Type, scalar, tensor
from ....dialects.standard.ops import OPS, named
from ....dialects.standard.vocabulary import VOCABULARY
from ...draw.draft import Draft, generates
from ...draw.shapes import parts, replaced, same_size
from .arith import INDEX
from .bodies import body, converted, number

_KINDS, _MOST_ELEMENTS = "bif", 12


def _element(d: Draft) -> Type:
    return scalar(d.type.element or d.type.attribute)


def _tensor(d: Draft, shape: Sequence[int]) -> Value:
    return d.operand_of(tensor(shape, _element(d).attribute))


def _position(d: Draft, shape: Ints) -> None:
    for size in shape:
        d.operand_of(INDEX, within=(0, size))


def _mixed(d: Draft, name: str, numbers: Sequence[int], may_vary: bool = True) -> int:
    """Give each number in the attribute `static_<name>` or as an operand. Returns how many are operands."""
    varies = [may_vary and d.pick((False, False, True)) for _ in numbers]
    for each in (each for each, is_operand in zip(numbers, varies) if is_operand):
        d.operand_of(INDEX, within=(each, each + 1))
    d.set(**{f"static_{name}": [DYNAMIC_INDEX if gap else each for each, gap in zip(numbers, varies)]})
    return sum(varies)


def _slice(d: Draft, tensors: int, offsets: Ints, sizes: Ints, strides: Ints) -> Sequence[Value]:
    counts = [_mixed(d, "offsets", offsets), _mixed(d, "sizes", sizes, False), _mixed(d, "strides", strides)]
    d.set(**{SEGMENTS: [1] * tensors + counts})
    return d.build(result=d.type)


def _groups(counts: Sequence[int]) -> list[list[int]]:
    return [[*range(first, last)] for first, last in pairwise(accumulate(counts, initial=0))]


def _elements_by_position(d: Draft) -> Region:
    # A constant, since no rule follows poison out of such a region.
    element, uses_position = _element(d), d.rank and d.flag()
    fill = number(d.between(0, 1), element)
    return body(
        [INDEX] * d.rank, lambda *at: [converted(at[-1], element) if uses_position else fill], stock.YieldOp
    )


@generates(stock.EmptyOp, kinds=_KINDS, fits=True)
def empty(d: Draft) -> Sequence[Value]:
    return d.build(result=d.type)


@generates(stock.SplatOp, kinds=_KINDS, fits=True)
def splat(d: Draft) -> Sequence[Value]:
    d.operand_of(_element(d))
    return d.build(result=d.type)


@generates(stock.FromElementsOp, kinds=_KINDS, ranks=range(3), fits=True)
def from_elements(d: Draft) -> Sequence[Value]:
    require(0 < d.type.size <= _MOST_ELEMENTS, "it would have too many operands")
    for _ in range(d.type.size):
        d.operand_of(_element(d))
    return d.build(result=d.type)


@generates(OPS["tensor.generate"], kinds=_KINDS, fits=True)
def generate(d: Draft) -> Sequence[Value]:
    return d.build(result=d.type, regions=[_elements_by_position(d)])


@generates(stock.CastOp, kinds=_KINDS, fits=True)
def cast(d: Draft) -> Sequence[Value]:
    """There and back, since drawn values are static."""
    dims = d.pick(([None if d.flag() else size for size in d.shape], [None] * d.rank, None))
    d.give(named("tensor.cast")(d.captured(), result=d.type.with_shape(dims)))
    return d.build(result=d.type)


@generates(stock.DimOp, OPS["tensor.rank"], dtypes=["i8"], ranks=[0], fits=True)
def measure(d: Draft) -> None:
    x = d.operand_of(tensor(d.sizes(d.between(1, 3)), d.any_dtype(_KINDS)))
    _position(d, (x.rank,) * (d.op.name == stock.DimOp.name))


@generates(stock.ExtractOp, kinds=_KINDS, ranks=[0], fits=True)
def extract(d: Draft) -> None:
    _position(d, _tensor(d, d.sizes(d.between(0, 3), least=1)).shape)


@generates(stock.InsertOp, kinds=_KINDS, fits=True)
def insert(d: Draft) -> None:
    require(d.type.size, "it has no position")
    d.operand_of(_element(d))
    _position(d, _tensor(d, d.shape).shape)


@generates(stock.ConcatOp, kinds=_KINDS, ranks=range(1, 5), fits=True)
def concat(d: Draft) -> Sequence[Value]:
    axis = d.attribute("dim", range(d.rank))
    for size in parts(d, d.shape[axis]):
        _tensor(d, replaced(d.shape, axis, size))
    return d.build(result=d.type)


@generates(OPS["tensor.reshape"], kinds=_KINDS, ranks=range(1, 5), fits=True)
def reshape(d: Draft) -> Sequence[Value]:
    _tensor(d, same_size(d, d.shape))
    d.give(VOCABULARY.constant_like(np.array(d.shape, np.int64), tensor([d.rank], INDEX.attribute)))
    return d.build(result=d.type)


@generates(stock.CollapseShapeOp, kinds=_KINDS, fits=True)
def collapse_shape(d: Draft) -> Sequence[Value]:
    split = [d.pick([(size,), *((n, size // n) for n in (1, 2, 3) if size % n == 0)]) for size in d.shape]
    _tensor(d, [size for sizes in split for size in sizes] or [1])
    d.set(reassociation=_groups([*map(len, split)]))
    return d.build(result=d.type)


@generates(OPS["tensor.expand_shape"], kinds=_KINDS, ranks=range(1, 5), fits=True)
def expand_shape(d: Draft) -> Sequence[Value]:
    groups = _groups([*filter(None, parts(d, d.rank))])
    _tensor(d, [math.prod(d.shape[axis] for axis in group) for group in groups])
    d.set(reassociation=groups, static_output_shape=d.shape)
    return d.build(result=d.type)


@generates(stock.ExtractSliceOp, kinds=_KINDS, fits=True)
def extract_slice(d: Draft) -> Sequence[Value]:
    sizes = d.pick((d.shape, d.shape, (1, *d.shape), (*d.shape, 1)))
    offsets, strides = (tuple(d.between(least, 2) for _ in sizes) for least in (0, 1))
    ends = (first + max(size - 1, 0) * step + 1 for first, size, step in zip(offsets, sizes, strides))
    _tensor(d, [end + d.between(0, 1) for end in ends])
    return _slice(d, 1, offsets, sizes, strides)


@generates(stock.InsertSliceOp, kinds=_KINDS, fits=True)
def insert_slice(d: Draft) -> Sequence[Value]:
    require(d.type.size, "it has no position")
    offsets, strides = tuple(d.between(0, n - 1) for n in d.shape), tuple(d.between(1, 2) for _ in d.shape)
    sizes = tuple(d.between(1, len(range(*each))) for each in zip(offsets, d.shape, strides))
    _tensor(d, d.pick((sizes, [size for size in sizes if size != 1])))
    _tensor(d, d.shape)
    return _slice(d, 2, offsets, sizes, strides)


@generates(OPS["tensor.pad"], kinds=_KINDS, ranks=range(1, 5), fits=True)
def pad(d: Draft) -> Sequence[Value]:
    low = [d.between(0, size // 2) for size in d.shape]
    high = [d.between(0, size // 2) for size in d.shape]
    _tensor(d, [size - before - after for size, before, after in zip(d.shape, low, high)])
    d.set(**{SEGMENTS: [1, _mixed(d, "low", low), _mixed(d, "high", high)]})
    return d.build(result=d.type, regions=[_elements_by_position(d)])
