"""How to draw the standard ops that work element by element."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.types import bit_width
from ...draw.draft import Draft, generates
from ...draw.shapes import broadcast_pair
from .standard import EPSILONS, WIDE, Results, named

_UNARY = {
    "f": "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish Log Mish Reciprocal Round"
    " Sigmoid Sin Sinh Softplus Softsign Sqrt Tan Tanh Expm1 Log1p",
    "if": "Neg Relu",
    "iuf": "Abs Sign",
    "iu": "BitwiseNot",
    "b": "Not",
    "biuf": "Identity",
}
_BINARY = {"iuf": "Sub Mul", "b": "And Or Xor", "iu": "BitwiseAnd BitwiseOr BitwiseXor"}
_APPROXIMATE = {"approximate": (None, "tanh", "none", "tanh")}
_ACTIVATIONS = {
    "LeakyRelu": {"alpha": (None, 0.2, 2.0, -0.5, 0.0)},
    "Elu": {"alpha": (None, 0.5, -2.0)},
    "Celu": {"alpha": (None, 0.5, -2.0)},
    "Selu": {"alpha": (None, 1.5, -0.5), "gamma": (None, 2.0, -1.0)},
    "HardSigmoid": {"alpha": (None, 1 / 6, 0.5, -1.0), "beta": (None, 0.25)},
    "ThresholdedRelu": {"alpha": (None, 0.0, -1.0, 2.0)},
    "Shrink": {"bias": (None, 1.0, -0.5), "lambd": (None, 1.5, 1.0)},
    "Gelu": _APPROXIMATE,
    "GeGLU": _APPROXIMATE,
    "Swish": {"alpha": (None, 2.0, -0.5)},
    "SwiGLU": {"alpha": (None, 2.0, -0.5)},
}


def unary(d: Draft) -> None:
    d.lead()


for table, function in ((_UNARY, unary), (_BINARY, broadcast_pair)):
    for kinds, names in table.items():
        generates(*named(names), kinds=kinds, fits=True)(function)


@generates(onnx.Max, onnx.Min, kinds="iuf", fits=True)
@generates(onnx.Sum, onnx.Mean, kinds="f", fits=True)
def variadic(d: Draft) -> None:
    count = d.pick((2, 2, 2, 3, 1))
    broadcast_pair(d) if count > 1 else d.lead()
    for _ in range(count - 2):
        d.operand(d.broadcastable(d.shape))


@generates(onnx.Add, kinds="iuf", fits=True)
def add(d: Draft) -> Results | None:
    """Now and then a residual sum, which is used both as it is and normalized."""
    if d.dtype != np.float32 or d.rank not in (2, 3) or d.pick((True,) * 5 + (False,)):
        broadcast_pair(d)
        return None
    d.operand(d.shape)
    d.operand(d.shape)
    scale = np.linspace(1, 2, d.shape[-1], dtype=np.float32)
    [total], epsilon = d.build(), d.pick(EPSILONS)
    return [total, onnx.LayerNormalization(total, scale, d.pick((None, -scale)), epsilon=epsilon)]


@generates(*named(" ".join(_ACTIVATIONS).replace("Shrink", "")), kinds="f", fits=True)
@generates(onnx.Shrink, kinds="iuf", fits=True)
def activation(d: Draft) -> None:
    name, x = d.op.name.removeprefix("onnx."), d.lead()
    if name.endswith("GLU"):
        d.operand(x.shape)
    for attribute, options in _ACTIVATIONS[name].items():
        d.attribute(attribute, options)


@generates(onnx.Div, onnx.Mod, kinds="iuf", fits=True)
def divide(d: Draft) -> None:
    if d.kind == "f":
        broadcast_pair(d)
    else:  # 0 is an error, and the lowest integer over -1 is undefined
        is_negative = d.kind == "i" and d.flag()
        most = d.pick((5, 20, min(1 << bit_width(d.dtype) - 1, 1 << 16))) if d.is_wide else 5
        d.operand(d.broadcastable(d.lead().shape), within=(-most, -1) if is_negative else (1, most))
    if d.op is onnx.Mod:
        d.attribute("fmod", (1, 1, None) if d.kind == "f" else (None, 1))


@generates(onnx.Pow, dtypes=(*WIDE, "float32"), fits=True)
def power(d: Draft) -> None:
    if d.kind != "f":  # so that the result fits
        is_whole = d.flag()
        d.operand(d.shape, within=(-4 * is_whole, 5))
        d.operand(d.broadcastable(d.shape), d.any_dtype("iu" if is_whole else "f"), within=(0, 7))
    elif (form := d.pick(("same", "same", "mixed", "whole"))) == "same":
        broadcast_pair(d)
    elif form == "mixed":
        d.operand(d.broadcastable(d.lead().shape), d.any_dtype("iuf"))
    else:
        d.lead()
        d.constant(d.pick((2, 3, 4, -1, 0.5)), d.dtype)


@generates(onnx.PRelu, dtypes=(*WIDE, "uint32"), fits=True)
def parametric_relu(d: Draft) -> None:
    d.operand(d.broadcastable(d.lead().shape))


@generates(*named("Equal Less LessOrEqual Greater GreaterOrEqual"), kinds="b", fits=True)
def comparison(d: Draft) -> None:
    broadcast_pair(d, d.any_dtype("iufb" if d.op is onnx.Equal else "iuf"))


@generates(onnx.IsNaN, onnx.IsInf, kinds="b", fits=True)
def classify(d: Draft) -> None:
    d.lead(d.any_dtype("f"))
    for name in ("detect_negative", "detect_positive") if d.op is onnx.IsInf else ():
        d.attribute(name, (None, 0))


@generates(onnx.Where, kinds="biuf", fits=True)
def where(d: Draft) -> None:
    whole = d.pick((1, 1, 2, 0))
    for index, dtype in enumerate((bool, None, None)):
        d.operand(d.shape if index == whole else d.broadcastable(d.shape), dtype)


@generates(onnx.Clip, kinds="iuf", fits=True)
def clip(d: Draft) -> None:
    d.lead()
    d.optional(())
    d.optional(())


@generates(onnx.Cast, onnx.CastLike, kinds="biuf", fits=True)
def cast(d: Draft) -> None:
    source = d.any_dtype(d.pick(("biuf", "f", "iu")))
    if d.kind == "u" and source.kind not in "biu":  # a negative float has no defined unsigned value
        d.operand(d.shape, source, within=(0, min(1 << bit_width(d.dtype), 100) - 1))
    else:
        d.lead(source)
    d.set(to=d.dtype) if d.op is onnx.Cast else d.operand(())
    if d.kind == "f" and bit_width(d.dtype) == 8:
        d.attribute("saturate", (None, 0))
        if d.dtype.name == "float8_e8m0fnu":
            d.attribute("round_mode", (None, "down", "nearest"))


@generates(onnx.BitCast, kinds="iuf", fits=True)
def bit_cast(d: Draft) -> None:
    size = d.dtype.itemsize
    d.lead(d.pick([f"u{size}", f"i{size}", f"f{size}" if size > 1 else "?"]))
    d.set(to=d.dtype)


@generates(onnx.BitShift, kinds="ui", fits=True)
def bit_shift(d: Draft) -> None:
    bits = bit_width(d.dtype)
    counts = d.pick([(0, 8), (0, bits), *[(-2 * (d.kind == "i"), bits + 3)] * (not d.moderate)])
    d.operand(d.broadcastable(d.lead().shape), within=counts)
    d.attribute("direction", ("LEFT", "RIGHT"))


@generates(onnx.Dropout, kinds="f", fits=True)
def dropout(d: Draft) -> Results:
    """It drops nothing: it is not training, or its ratio is 0."""
    d.lead()
    if (training := d.pick((None, None, False, True))) is None:
        d.optional((), np.float32, within=(0, 1))
    else:
        d.constant(0 if training else 0.5, np.float32)
        d.constant(training, bool)
        d.attribute("seed", (None, 3))
    return d.build(result=d.pick((1, 1, 2)))
