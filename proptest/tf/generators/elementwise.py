"""How to draw the ops that work on each element."""

from itertools import product

import numpy as np

from ....dialects import tf
from ....dialects.core.types import DType, bit_width, kind_of
from ...draw import values
from ...draw.draft import Draft, generates
from ...draw.shapes import broadcast_pair
from .operands import (
    ANY,
    COMPLEX,
    FLOATS,
    INDICES,
    NUMBERS,
    REAL,
    Results,
    among,
    built,
    data,
    ops,
    switch,
    typed,
    without,
)

_UNARY = {
    "f": "Ceil Digamma Elu Erf Erfc Floor Lgamma Selu Softplus Softsign",
    "fc": "Cos Cosh Exp Expm1 Inv Log Log1p Reciprocal Rsqrt Sigmoid Sin Sinh Sqrt Tan Tanh",
    "if": "Abs",
    "ifc": "Neg Sign",
    REAL: "Relu Relu6",
    NUMBERS: "Square",
    "iu": "Invert",
    "b": "LogicalNot",
    "biufc": "OnesLike Snapshot",
}
_BINARY = {
    "f": "Atan2",
    "fc": "DivNoNan MulNoNan RealDiv Xdivy Xlog1py Xlogy",
    REAL: "Maximum Minimum",
    NUMBERS: "AddV2 Mul Sub",
    "iu": "BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift",
    "b": "LogicalAnd LogicalOr",
}
_GRADIENTS = {"fc": "ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad", REAL: "Relu6Grad ReluGrad"}


def unary(d: Draft) -> None:
    d.lead()


def gradient(d: Draft) -> None:
    d.operand(d.lead().shape)


for table, function in ((_UNARY, unary), (_BINARY, broadcast_pair), (_GRADIENTS, gradient)):
    for kinds, names in table.items():
        generates(*ops(names), kinds=kinds, fits=True)(function)
generates(tf.Rint, dtypes=FLOATS, fits=True)(unary)
generates(tf.Conj, dtypes=COMPLEX, fits=True)(unary)
generates(tf.NextAfter, dtypes=FLOATS, fits=True)(broadcast_pair)


@generates(*ops("Acos Acosh Asin Asinh Atan Atanh"), kinds="fc", fits=True)
def with_branch_cuts(d: Draft) -> None:
    if d.kind == "f" or d.moderate or d.flag():
        return unary(d)
    on_axes = [complex(*pair[::way]) for pair in product((2, -2, 0.5), (0.0, -0.0)) for way in (1, -1)]
    among(d, d.shape, np.array(on_axes, d.dtype))
    return None


@generates(tf.Round, kinds="if", fits=True)
@generates(tf.SquaredDifference, kinds="ifc", fits=True)
def on_wide_integers(d: Draft) -> None:
    without(d.dtype, "i1 i2")
    (unary if d.op is tf.Round else broadcast_pair)(d)


def _pair(d: Draft, dtype: DType) -> None:
    if kind_of(dtype) != "O":
        return broadcast_pair(d, dtype)
    for shape in d.pick([(d.shape, other := d.broadcastable(d.shape)), (other, d.shape)]):
        among(d, shape, np.array([b"a", b"", b"a\0", b"\xff"], object))
    return None


@generates(tf.Add, kinds="ifcO", fits=True)
def add(d: Draft) -> None:
    _pair(d, d.dtype)


@generates(*ops("Identity PreventGradient StopGradient ZerosLike"), kinds=ANY, fits=True)
def copy(d: Draft) -> None:
    data(d, d.shape)


@generates(tf.Div, kinds=NUMBERS, fits=True)
@generates(tf.FloorDiv, tf.FloorMod, tf.TruncateDiv, kinds=REAL, fits=True)
@generates(tf.Mod, tf.TruncateMod, dtypes=FLOATS + INDICES, fits=True)
@generates(tf.Pow, kinds="ifc", fits=True)
def partial_on_integers(d: Draft) -> None:
    if d.kind in "fc":
        return broadcast_pair(d)
    options = values.notable(d.dtype, d.moderate)
    among(d, d.broadcastable(d.lead().shape), options[options >= 0 if d.op is tf.Pow else options != 0])
    return None


@generates(tf.Polygamma, tf.Zeta, dtypes=FLOATS, fits=True)
def of_an_order(d: Draft) -> None:
    orders = (
        [2, 3, 5] + ([0, 1, 4] if d.op is tf.Polygamma else [1.5, 2.5, 20]) + [1, -1, 0.5] * (not d.moderate)
    )
    among(d, d.broadcastable(d.shape), np.array(orders, d.dtype))
    d.operand(d.shape, within=(0.1, 9) if d.moderate else None)


@generates(tf.Less, tf.LessEqual, tf.Greater, tf.GreaterEqual, kinds="b", fits=True)
def comparison(d: Draft) -> None:
    broadcast_pair(d, d.any_dtype(REAL))


@generates(tf.Equal, tf.NotEqual, kinds="b", fits=True)
def equality(d: Draft) -> Results:
    dtype = d.any_dtype(ANY)
    if switch(d, "incompatible_shape_error") or d.rank:
        _pair(d, dtype)
        return built(d)
    data(d, (2,), dtype)
    data(d, (3,), dtype)
    return built(d)


@generates(tf.ApproximateEqual, kinds="b", fits=True)
def approximate_equality(d: Draft) -> None:
    d.attribute("tolerance", (None, 1.0, 0.3, 0.0))
    d.operand(d.shape, d.operand(d.shape, d.pick(FLOATS)).dtype)


@generates(tf.IsFinite, tf.IsInf, tf.IsNan, kinds="b", fits=True)
def classification(d: Draft) -> None:
    d.lead(d.any_dtype("f"))


@generates(tf.PopulationCount, dtypes=[np.uint8], fits=True)
def population_count(d: Draft) -> None:
    d.lead(d.any_dtype("iu"))


@generates(tf.Angle, tf.ComplexAbs, tf.Imag, tf.Real, dtypes=FLOATS, fits=True)
def part(d: Draft) -> Results:
    d.operand(d.shape, COMPLEX[FLOATS.index(d.dtype)])
    return built(d)


@generates(tf.Complex, dtypes=COMPLEX, fits=True)
def from_parts(d: Draft) -> Results:
    for shape in (d.shape, d.broadcastable(d.shape)):
        d.operand(shape, FLOATS[COMPLEX.index(d.dtype)])
    return built(d)


@generates(tf.AddN, kinds=NUMBERS, fits=True)
def add_many(d: Draft) -> None:
    for _ in range(d.between(1, 4)):
        d.operand(d.shape)


@generates(tf.ClipByValue, kinds=NUMBERS, fits=True)
def clip(d: Draft) -> None:
    shape = d.lead().shape
    for _ in range(2):
        d.operand(d.pick(((), shape)))


@generates(tf.LeakyRelu, kinds="f", fits=True)
def leaky_relu(d: Draft) -> None:
    d.attribute("alpha", (None, 0.01, 2.5, 0.0, 1.0, -1.5))
    d.lead()


@generates(tf.BiasAdd, kinds=NUMBERS, ranks=range(2, 6), fits=True)
def bias_add(d: Draft) -> None:
    axis = 1 if d.attribute("data_format", (None, "NCHW")) == "NCHW" else -1
    d.operand([d.lead().shape[axis]])


@generates(tf.Bucketize, dtypes=[np.int32], fits=True)
def bucketize(d: Draft) -> None:
    edges = (0.0, 1.0, -1.5, 0.1, 2.0, 2.5, -1.0, 1.0001, 100.0, 2.0**31, 2.0**63)
    d.set(boundaries=sorted(d.pick(edges) for _ in range(d.pick((3, 1, 5, 0)))))
    d.lead(d.pick(FLOATS + INDICES))


@generates(tf.Select, tf.SelectV2, kinds=ANY, fits=True)
def select(d: Draft) -> Results:
    if d.op is tf.Select:
        shapes = [d.pick((d.shape, d.shape[:1], ())), d.shape, d.shape]
    else:
        shapes = [d.broadcastable(d.shape), d.broadcastable(d.shape)]
        shapes.insert(d.pick((1, 2, 0)), d.shape)
    for shape, dtype in zip(shapes, (bool, None, None)):
        data(d, shape, dtype)
    return built(d)


@generates(tf.Cast, fits=True)
def cast(d: Draft) -> Results:
    source = d.any_dtype()
    switch(d, "Truncate")
    # A float that the integer type cannot hold has no defined result.
    is_partial = kind_of(source) in "fc" and d.kind in "iu"
    d.operand(d.shape, source, (-100 * (d.kind == "i"), 100) if is_partial else None)
    return built(d)


@generates(tf.Bitcast, kinds=NUMBERS)
def bitcast(d: Draft) -> Results:
    source = d.any_dtype(NUMBERS)
    old, new = bit_width(source), bit_width(d.dtype)
    d.operand((*d.shape, new // old) if new > old else d.shape, source)
    return built(d, (*d.shape, old // new) if old > new else d.shape)


@generates(tf.CheckNumerics, kinds="f", fits=True)
def check_numerics(d: Draft) -> None:
    d.set(message="drawn")
    d.operand(d.shape, within=(-9, 9) if d.moderate else None)


@generates(tf.ToBool, kinds="b")
def to_bool(d: Draft) -> Results:
    data(d, d.pick(((), d.shape)), without(d.any_dtype("biufO"), "f2 u2 u4 u8"))
    return d.build(result=typed((), bool))
