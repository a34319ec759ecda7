"""What the generators of ONNX's default domain share, and how to draw its products."""

from collections.abc import Sequence

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.ops import OpDef
from ....dialects.core.types import DType, Ints
from ...draw.draft import Draft, generates

Results = Sequence[Value]
WIDE = ("float32", "float32", "float64", "float16", "int32", "int64")
"""The numbers that products and reductions take."""
EPSILONS = (None, 0.1, 1e-12)


def named(names: str) -> list[OpDef]:
    return [getattr(onnx, name) for name in names.split()]


def signed_axis(d: Draft, axis: int, rank: int) -> int:
    return axis - rank if d.flag() else axis


def any_axis(d: Draft, rank: int, name: str = "axis") -> int:
    """The last most often. The result is not negative."""
    default = d.op.defaults.get(name)
    left_out = [None] * (d.is_free and default is not None and -rank <= default < rank)
    return d.attribute(name, [-1, -1, *range(rank), *range(-rank, 0), *left_out]) % max(rank, 1)  # pyright: ignore[reportOptionalOperand]


def some_axes(d: Draft, rank: int) -> list[int]:
    """One or more, in any order, and counted from either end."""
    return [signed_axis(d, axis, rank) for axis in d.permutation(rank)[: d.between(1, rank)]]


def index_dtype(d: Draft) -> DType:
    return np.dtype(d.pick((np.int64, np.int64, np.int32)))


def matmul_shapes(d: Draft) -> tuple[Ints, Ints]:
    inner, batch = (d.size(),), d.shape[:-2]
    if d.rank < 2:
        return d.pick((((*d.shape, *inner), inner), (inner, (*inner, *d.shape))))
    batches = d.pick([(batch, batch)] * 3 + [(batch, ()), (batch, d.broadcastable(batch)), ((), batch)])
    return (*batches[0], d.shape[-2], *inner), (*batches[1], *inner, d.shape[-1])


@generates(onnx.MatMul, dtypes=(*WIDE, "float32", "uint32", "uint64"), fits=True)
def matmul(d: Draft) -> None:
    shapes = matmul_shapes(d)
    if d.rank > 1 and d.pick((False,) * 7 + (True,)):  # a batch of matrices, and a vector
        inner = shapes[0][-1:]
        shapes = d.pick([((*d.shape, *inner), inner), (inner, (*d.shape[:-1], *inner, d.shape[-1]))])
    for shape in shapes:
        d.operand(shape)


@generates(onnx.Gemm, dtypes=(*WIDE, "float32"), ranks=[2], fits=True)
def gemm(d: Draft) -> None:
    (rows, columns), inner = d.shape, d.size()
    # From opset 29, A may be a batch of matrices.
    batch = d.sizes(1) if d.op is onnx.Gemm and d.is_alone and d.pick((False,) * 4 + (True,)) else ()
    for name, outer, shape in (("transA", batch, (rows, inner)), ("transB", (), (inner, columns))):
        d.operand(outer + (shape[::-1] if d.attribute(name, (None, 1)) else shape))
    d.optional(d.broadcastable(d.shape))
    for name in ("alpha", "beta"):
        d.attribute(name, (None, 2.0, 0.5 if d.kind == "f" else -1.0, None, 0.0))


@generates(onnx.GroupedMatMul, kinds="f", ranks=[3], fits=True)
def grouped_matmul(d: Draft) -> None:
    (rows, picks, columns), inner, groups = d.shape, d.size(), d.size(1)
    d.operand((rows, inner))
    d.operand((groups, columns, inner) if d.attribute("transB", (None, 1)) else (groups, inner, columns))
    d.operand((rows, picks), index_dtype(d), within=(0, groups))
    d.optional((groups, columns))


_EQUATIONS = (
    *("ij,jk->ik", "ij->ji", "ii->i", "ij,ij", "bij,bkj->bik", "i,j", "ij->", "ij,jk,kl->il", "ii", "ji"),
    *(
        "...i,...i->...",
        "...ij,jk",
        "...ii->...i",
        "i...j,j->...i",
        "iji,j->ij",
        "jB,ja",
        " i j , k j -> k i",
    ),
    *(",i->i", "ij,kl->li", "i,i,i->i", "...j,...k->k...j", "bi,ijk,bk->bj"),
)


@generates(onnx.Einsum, dtypes=WIDE)
def einsum(d: Draft) -> None:
    sizes: dict[str, Ints] = {label: (size,) for label, size in zip("abijklB", d.sizes(7))}
    hidden = d.sizes(d.pick((1, 2, 0)))
    for term in d.attribute("equation", _EQUATIONS).replace(" ", "").partition("->")[0].split(","):
        sizes["."] = tuple(d.pick((size, size, 1)) for size in hidden)
        d.operand([size for label in term.replace("...", ".") for size in sizes[label]])


@generates(onnx.Det, dtypes=["float32", "float32", "float64", "float16"], ranks=range(3), fits=True)
def det(d: Draft) -> None:
    shape = (*d.shape, *[d.size(1)] * 2)
    d.operand(shape, within=d.pick([(-2, 2), None]))
