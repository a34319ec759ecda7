"""How to draw the ops with which JAX and others compute a shape."""

import numpy as np

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.types import Array, tensor
from ...draw.draft import Draft, Rejected, computes
from ...draw.shapes import containing, pieces, place_of, product, total

Computed = tuple[Value, Array]
computes(hlo.multiply)(product)
computes(hlo.add)(total)


@computes(hlo.get_dimension_size)
def get_dimension_size(d: Draft, wanted: Array) -> Computed:
    if wanted.ndim:
        raise Rejected
    sizes = d.measured(containing(d, wanted))
    size = sizes[d.attribute("dimension", [place_of(d, int(wanted), sizes)])]
    return d.build()[0], np.array(size)


@computes(hlo.concatenate)
def concatenate(d: Draft, wanted: Array) -> Computed:
    entries = pieces(d, wanted)
    d.set(dimension=0)
    return d.build()[0], entries


@computes(hlo.reshape, hlo.broadcast_in_dim)
def list_of_one(d: Draft, wanted: Array) -> Computed:
    if wanted.ndim != 1 or not wanted.size:
        raise Rejected
    if d.op is hlo.broadcast_in_dim:
        d.set(broadcast_dimensions=())
    entry = d.computed(wanted[0])
    return d.build(result=tensor([1], entry.dtype))[0], entry.reshape(1)


@computes(hlo.convert)
def convert(d: Draft, wanted: Array) -> Computed:
    entries = d.computed(wanted, np.int32)
    return d.build(result=tensor(entries.shape, d.dtype))[0], entries
