"""How to draw Fourier transforms, and the windows and filters around them."""

import numpy as np

from .....dialects import onnx
from .....dialects.onnx.types import code_of
from ....draw.draft import Draft, generates

_INTEGERS = (np.int64, np.int32)
_MADE = ("f4", "f4", "f4", "f8", "f2", "i4", "u1")


@generates(onnx.DFT, kinds="f", ranks=(3, 4, 2))
def dft(d: Draft) -> None:
    inverse, onesided = (d.attribute(name, (None, 1)) for name in ("inverse", "onesided"))
    parts = (2 if inverse else 1) if onesided else d.between(1, 2)
    axis = d.pick((d.rank - 2, *range(d.rank - 1)))
    length = d.size(1) + bool(inverse and onesided) + d.pick((0, 4))
    d.operand((*d.shape[:axis], length, *d.shape[axis + 1 : -1], parts))
    # onnxruntime's inverse of half a spectrum misreads one that is too long or too short.
    lengths = (2 * length - 2, 2 * length - 1) if inverse and onesided and d.moderate else range(1, 10)
    d.constant(d.pick(lengths), d.pick(_INTEGERS)) if d.has_operand() else d.skip()
    if axis != d.rank - 2 or d.has_operand():
        d.constant(axis - d.pick((0, d.rank)))


@generates(onnx.STFT, kinds="f", ranks=[4])
def stft(d: Draft) -> None:
    width, dtype = d.between(1, 5), d.pick(_INTEGERS)
    parts = 1 if d.attribute("onesided", (None, 0)) else d.between(1, 2)
    d.operand((d.shape[0], width + d.size() + d.pick((0, 4)), parts))
    d.constant(d.between(1, 3), dtype)
    has_window = d.optional([width]) is not None
    if d.has_operand() or (d.moderate and not has_window):
        d.constant(width, dtype)


def _result_type(d: Draft) -> None:
    d.attribute("output_datatype", [None if d.dtype == np.float32 else code_of(d.dtype)])


@generates(onnx.MelWeightMatrix, dtypes=_MADE, ranks=[2])
def mel_weight_matrix(d: Draft) -> None:
    rate, dtype = d.pick((8192, 16000, 22050)), d.pick(_INTEGERS)
    for number in (d.between(1, 12), d.pick((16, 32, 15, 200)), rate):
        d.constant(number, dtype)
    for hertz in (d.pick((0, 100, 20.5)), d.pick((rate / 2, 3000))):
        d.constant(hertz, np.float32)
    _result_type(d)


@generates(onnx.HannWindow, onnx.HammingWindow, onnx.BlackmanWindow, dtypes=_MADE, ranks=[1])
def cosine_window(d: Draft) -> None:
    d.constant(d.between(2 * d.moderate, 9), d.pick(_INTEGERS))
    d.attribute("periodic", (None, 0))
    _result_type(d)
    if d.op is onnx.HammingWindow:
        alpha, beta = d.pick(((25 / 46, 21 / 46), (None, None), (2.5, 0.25)))
        d.set(alpha=alpha, beta=beta)
