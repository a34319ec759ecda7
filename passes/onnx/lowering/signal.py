"""Fourier transforms. ONNX holds a complex number as a last axis of two."""

import numpy as np

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value, constant
from ....dialects.core.errors import check
from ....dialects.core.types import Array
from ....dialects.onnx.types import dtype_of
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import cast, stack, widened


def _complex(x: Value) -> Value:
    check(x.shape[-1] in (1, 2), "the last axis of a signal must have size 1 or 2")
    real, *imaginary = (arrays.pick(widened(x), -1, i) for i in range(x.shape[-1]))
    return hlo.complex(real, imaginary[0] if imaginary else arrays.full(real.shape, 0, real.dtype))


def _resized(x: Value, length: int) -> Value:
    return arrays.pad(x, [0] * x.rank, [0] * (x.rank - 1) + [length - x.shape[-1]])


def _transform(signal: Value, length: int, inverse: int, onesided: int) -> Value:
    """Along the last axis of a complex tensor."""
    if inverse and onesided:
        return stack([hlo.fft(_resized(signal, length // 2 + 1), fft_type="IRFFT", fft_length=[length])])
    spectrum = hlo.fft(_resized(signal, length), fft_type="IFFT" if inverse else "FFT", fft_length=[length])
    spectrum = _resized(spectrum, length // 2 + 1) if onesided else spectrum
    return stack([hlo.real(spectrum), hlo.imag(spectrum)])


@rule(onnx.DFT)
def lower_dft(
    x: Value, length: Array | None = None, axis: Array | None = None, *, inverse: int, onesided: int
) -> Value:
    along = arrays.axis_of(-2 if axis is None else int(axis.item()), x.rank)
    natural = 2 * (x.shape[along] - 1) if inverse and onesided else x.shape[along]
    signal = arrays.moveaxis(_complex(x), along, -1)
    y = _transform(signal, natural if length is None else int(length.item()), inverse, onesided)
    return cast(arrays.moveaxis(y, -2, along), x.dtype)


@rule(onnx.STFT)
def lower_stft(
    x: Value, step: Array, window: Value | None = None, length: Array | None = None, *, onesided: int
) -> Value:
    x = arrays.expand_dims(x, 2) if x.rank == 2 else x
    width = int(length.item()) if length is not None else x.shape[1] if window is None else window.shape[0]
    check(step.item() > 0, "its frame_step must be positive")
    check(0 < width <= x.shape[1], f"a frame of {width} does not fit in a signal of {x.shape[1]}")
    check(window is None or window.shape == (width,), f"its window must have the length {width}")
    starts = np.arange(0, x.shape[1] - width + 1, step.item())
    frames = arrays.take(widened(x), constant(starts[:, None] + np.arange(width)), 1)
    frames = frames if window is None else frames * arrays.expand_dims(widened(window), 1)
    return cast(_transform(_complex(frames), width, 0, onesided), x.dtype)


@rule(onnx.MelWeightMatrix)
def lower_mel_weight_matrix(
    bands: Array, length: Array, rate: Array, low: Array, high: Array, *, output_datatype: int
) -> Value:
    """Triangles whose corners are evenly spaced in mels, and rounded down to whole bins."""
    top = (length.item() // 2 + 1) * rate.item() / (length.item() + 1)
    check(all(0 <= hertz.item() < top for hertz in (low, high)), "an edge is outside the spectrum")
    first, last = (2595 * np.log10(1 + float(hertz.item()) / 700) for hertz in (low, high))
    mels = np.linspace(first, last, bands.item() + 2, endpoint=False)
    corners = (length.item() + 1) * 700 * (10 ** (mels / 2595) - 1) // rate.item()
    left, peak, right, bins = (
        corners[:-2],
        corners[1:-1],
        corners[2:],
        np.arange(length.item() // 2 + 1)[:, None],
    )
    rising, falling = (bins - left) / np.maximum(peak - left, 1), (right - bins) / np.maximum(right - peak, 1)
    weights = np.where(bins == peak, 1, np.maximum(np.where(bins < peak, rising, falling), 0))
    return constant(weights, dtype_of(output_datatype))
