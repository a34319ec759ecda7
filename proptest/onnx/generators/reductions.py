"""How to draw the standard ops that reduce, accumulate or rank along axes."""

import numpy as np

from ....dialects import onnx
from ...draw.draft import Draft, generates
from ...draw.shapes import before_reduction
from .standard import WIDE, any_axis, index_dtype, named, signed_axis


@generates(*named("Softmax LogSoftmax Hardmax LogCumSumExp"), kinds="f", ranks=range(1, 5), fits=True)
def softmax(d: Draft) -> None:
    any_axis(d, d.lead().rank)


@generates(onnx.CumSum, onnx.CumProd, dtypes=(*WIDE, "uint32", "uint64"), ranks=range(1, 4), fits=True)
def cumsum(d: Draft) -> None:
    rank = d.lead().rank
    d.operand((), index_dtype(d), within=(-rank, rank))
    for name in ("exclusive", "reverse"):
        d.attribute(name, (None, 1))


@generates(onnx.ReduceMax, onnx.ReduceMin, dtypes=(*WIDE, "int8", "uint8", "bool", "uint64"))
@generates(*named("ReduceSum ReduceProd ReduceMean ReduceL1 ReduceL2 ReduceSumSquare"), dtypes=WIDE)
@generates(onnx.ReduceLogSum, onnx.ReduceLogSumExp, kinds="f")
def reduce(d: Draft) -> None:
    if d.attribute("keepdims", (None, 1, 0)):
        rank = d.operand(
            [size if size > 1 else d.size() for size in d.shape] or d.sizes(d.between(0, 1))
        ).rank
        axes = d.axes(rank, min(rank, 1))
    else:
        shape, axes = before_reduction(d, d.shape)
        rank = d.operand(shape).rank
    is_noop = d.attribute("noop_with_empty_axes", (None, None, 1))
    if not d.has_operand():
        return
    # With axes that come at run time, the result's type cannot give a wrong rewrite away.
    if rank and d.pick((False, True) if is_noop else (False,) * 5 + (True,)):
        d.operand([d.between(0, 1)], np.int64, within=(-rank, rank))
    else:
        d.constant([signed_axis(d, axis, rank) for axis in axes])


@generates(onnx.ArgMax, onnx.ArgMin, dtypes=["int64"], ranks=range(1, 4))
def arg_extreme(d: Draft) -> None:
    axis = any_axis(d, d.rank)
    d.operand([size or int(index == axis) for index, size in enumerate(d.shape)], d.any_dtype("iuf"))
    d.attribute("keepdims", (None, 0))
    d.attribute("select_last_index", (None, 1))


@generates(onnx.TopK, kinds="iuf", ranks=range(1, 4))
def top_k(d: Draft) -> None:
    shape = d.lead().shape
    length = shape[any_axis(d, len(shape))]
    [k] = d.constant([d.between(1, length)]).known()
    d.attribute("largest", (None, 0))
    d.attribute("sorted", (None, 0) if k < 2 else [None])  # unsorted results have no defined order
