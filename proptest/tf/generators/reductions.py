"""How to draw the ops that combine or rank the elements along axes."""

import numpy as np

from ....dialects import tf
from ...draw.draft import Draft, generates
from ...draw.shapes import before_reduction, replaced
from .operands import INDICES, NUMBERS, REAL, Results, built, integers, signed, switch, typed


@generates(tf.Mean, tf.Prod, tf.Sum, kinds=NUMBERS, ranks=range(3), fits=True)
@generates(tf.Max, tf.Min, kinds=REAL, ranks=range(3), fits=True)
@generates(tf.All, tf.Any, kinds="b", ranks=range(3), fits=True)
def reduce(d: Draft) -> Results:
    if d.attribute("keep_dims", (None, True, True) if 1 in d.shape else (None, None, None, True)):
        axes = [axis for axis, size in enumerate(d.shape) if size == 1]
        shape = [d.size() if size == 1 else size for size in d.shape]
    else:
        shape, axes = before_reduction(d, d.shape)
    d.operand(shape)
    listed = [signed(d, axes[index], len(shape)) for index in d.permutation(len(axes))]
    integers(d, listed[0] if len(listed) == 1 and d.flag() else listed)
    return built(d)


@generates(tf.ArgMax, tf.ArgMin, dtypes=INDICES, ranks=range(4), fits=True)
def arg_extreme(d: Draft) -> Results:
    axis = d.between(0, d.rank)
    d.operand((*d.shape[:axis], d.pick((3, 1, 2, 19)), *d.shape[axis:]), d.any_dtype("biuf"))
    integers(d, signed(d, axis, d.rank + 1))
    return built(d)


@generates(tf.Cumprod, tf.Cumsum, kinds=NUMBERS, ranks=range(1, 5), fits=True)
def scan(d: Draft) -> None:
    switch(d, "exclusive")
    switch(d, "reverse")
    d.operand(d.shape)
    integers(d, d.between(-d.rank, d.rank - 1))


@generates(tf.Softmax, tf.LogSoftmax, kinds="f", ranks=range(1, 4), fits=True)
def softmax(d: Draft) -> None:
    d.lead()


@generates(tf.L2Loss, kinds="f")
def l2_loss(d: Draft) -> Results:
    d.operand(d.shape)
    return built(d, ())


@generates(tf.TopKV2, kinds=REAL, ranks=range(1, 4))
def top_k(d: Draft) -> Results:
    if (count := d.pick((1, d.shape[-1]))) < 2:  # for more, the order of unsorted results is open
        switch(d, "sorted")
    d.operand(replaced(d.shape, -1, count + d.pick((2, 0, 5, 17))))
    integers(d, count)
    dtypes = d.dtype, d.pick((*INDICES, np.int16))
    return d.build(result=[typed(replaced(d.shape, -1, count), dtype) for dtype in dtypes])
