"""How to draw the ops with which exporters compute a shape."""

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.types import Array
from ...draw.draft import Draft, Rejected, computes
from ...draw.shapes import containing, pieces, place_of, product, total

Computed = tuple[Value, Array]
computes(onnx.Mul)(product)
computes(onnx.Add)(total)


def _built(d: Draft, array: Array) -> Computed:
    if (made := d.build()[0]).type.known_dtype != d.dtype:
        raise Rejected
    return made, array


@computes(onnx.Shape)
def shape(d: Draft, wanted: Array) -> Computed:
    if wanted.ndim != 1:
        raise Rejected
    sizes = d.measured(containing(d, wanted) if (is_cut := d.flag()) else abs(wanted).tolist())
    first = place_of(d, int(wanted.sum()) if wanted.size == 1 else sizes[0], sizes) if is_cut and sizes else 0
    last = first + wanted.size
    start = d.attribute("start", [first, first - len(sizes)] if is_cut else [None])
    end = d.attribute("end", [last, last - len(sizes) or None] if is_cut else [None])
    return _built(d, np.array(sizes[start:end]))


@computes(onnx.Gather)
def gather(d: Draft, wanted: Array) -> Computed:
    entries = d.computed(containing(d, wanted))
    places = np.array([place_of(d, size, entries.tolist()) for size in wanted.flat], np.int64)
    indices = d.computed(places.reshape(wanted.shape) - entries.size * d.pick((0, 0, 1)), np.int64)
    d.attribute("axis", [None])
    return _built(d, entries[indices])


@computes(onnx.Slice)
def slice_(d: Draft, wanted: Array) -> Computed:
    if wanted.ndim != 1 or not wanted.size:
        raise Rejected
    entries = d.computed(containing(d, wanted))
    first = place_of(d, wanted[0], entries.tolist())
    [start] = d.computed([first - entries.size * d.flag()], np.int64)
    last = first + wanted.size
    [end] = d.computed([d.pick((last, last - entries.size or np.iinfo(np.int64).max))], np.int64)
    d.computed([0], np.int64) if d.has_operand() else d.skip()
    [step] = d.computed([d.pick((1, 1, 1, 2))], np.int64) if d.has_operand() else [1]
    return _built(d, entries[start:end:step])


@computes(onnx.Concat)
def concat(d: Draft, wanted: Array) -> Computed:
    d.attribute("axis", (0, 0, -1))
    return _built(d, pieces(d, wanted))


@computes(onnx.Unsqueeze, onnx.Squeeze, onnx.Reshape)
def one_entry(d: Draft, wanted: Array) -> Computed:
    """From a number to a list of one, or back."""
    if not wanted.size or (d.op is onnx.Squeeze) == bool(wanted.ndim):
        raise Rejected
    entry = d.computed(wanted.ravel()[: None if d.op is onnx.Squeeze else 1].reshape([1] * (1 - wanted.ndim)))
    if d.op is not onnx.Squeeze or d.has_operand():
        d.computed([d.pick((1 if d.op is onnx.Reshape else 0, -1))], np.int64)
    return _built(d, entry.reshape([1] * wanted.ndim))


@computes(onnx.Cast)
def cast(d: Draft, wanted: Array) -> Computed:
    entries = d.computed(wanted, d.pick((np.int64, np.int32)))
    d.set(to=d.dtype)
    return _built(d, entries)
