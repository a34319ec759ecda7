"""The operands and result types that TensorFlow's generators share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ....dialects import tf
from ....dialects.core.builder import Value
from ....dialects.core.ops import OpDef
from ....dialects.core.types import Array, DType, Ints, Type, kind_of, tensor
from ...draw.draft import Draft, Rejected

Results: TypeAlias = Sequence[Value]
ANY = "biufcO"
"""The kinds of an op that takes strings too."""
REAL, NUMBERS = "iuf", "iufc"
INDICES = (np.dtype(np.int32), np.dtype(np.int64))
FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
COMPLEX = (np.dtype(np.complex64), np.dtype(np.complex128))

_NOT_UTF8 = "80 bf c3 c080 e282 e080 eda080 f09f f09f98 f4908080 f888 ff"
_PLAIN = [piece.encode() for piece in ("a", "b", "ab", "A", " ", ",", "1", "é")]
_ODD = [each.encode() for each in "\t\n\r\v\f\0\x1f\x7f\x85\xa0ßİΣǆ日😀\ufeff\ufffd\uffff\\\"'"]
_BROKEN = list(map(bytes.fromhex, _NOT_UTF8.split()))


def ops(names: str) -> list[OpDef]:
    return [getattr(tf, name) for name in names.split()]


def typed(dims: Sequence[int | None] | None, dtype: DTypeLike) -> Type:
    return tensor(dims, tf.STRING if kind_of(dtype) == "O" else np.dtype(dtype))


def built(d: Draft, dims: Sequence[int | None] | None = None) -> Results:
    """With one result of the draft's dtype, and by default of its shape."""
    return d.build(result=typed(d.shape if dims is None else dims, d.dtype))


def generator(d: Draft) -> np.random.Generator:
    """For many numbers at the cost of one choice."""
    return np.random.default_rng(d.between(0, 0xFFFF))


def texts(d: Draft, shape: Ints, pieces: Sequence[bytes] = (), longest: int = 6) -> Array:
    """Strings of a few pieces each. By default those are characters, and bytes that are not UTF-8."""
    pieces = pieces or _PLAIN + ([] if d.moderate else d.pick([_ODD, _ODD + _BROKEN, _BROKEN]))
    rng, count = generator(d), math.prod(shape)
    picks = (rng.integers(len(pieces), size=rng.integers(longest + 1)) for _ in range(count))
    return np.fromiter((b"".join(pieces[i] for i in each) for each in picks), object, count).reshape(shape)


def data(d: Draft, shape: Sequence[int], dtype: DTypeLike | None = None) -> Value:
    """The next operand, of numbers or of strings."""
    if kind_of(dtype := d.dtype if dtype is None else dtype) == "O":
        return d.constant(texts(d, tuple(shape)), object)
    return d.operand(shape, dtype)


def among(d: Draft, shape: Ints, options: Array) -> Value:
    """The next operand, a constant of which each element is one of these."""
    return d.constant(options[generator(d).integers(len(options), size=shape), ...], options.dtype)


def integers(d: Draft, values: ArrayLike) -> DType:
    """The next operand, a constant of either index type. Returns that type."""
    return d.constant(values, d.pick(INDICES)).dtype


def signed(d: Draft, axis: int, rank: int) -> int:
    """The axis, counted from either end."""
    return axis - rank * d.flag()


def switch(d: Draft, name: str) -> Any:
    """A boolean attribute, which may be left out."""
    return d.attribute(name, (None, not d.op.defaults[name]))


def without(dtype: DType, lacking: str) -> DType:
    """Rejects a draw of a type that TensorFlow's CPU kernel lacks."""
    if dtype in map(np.dtype, lacking.split()):
        raise Rejected
    return dtype


def axis_attribute(d: Draft, options: Iterable[int], rank: int) -> int:
    """Sets `axis`, or leaves it out. Returns it as counted from the front."""
    axis: Any = d.attribute("axis", (None, *options))
    return axis % rank


def row_splits(d: Draft, rows: int) -> Array:
    return np.cumsum([0, *(d.pick((1, 2, 0, 3, 5)) for _ in range(rows))])
