"""The text of `sparse<indices, values>`, which is read as the dense tensor that it stands for."""

import math
import re

import numpy as np
from xdsl.dialects.builtin import i64
from xdsl.parser import AttrParser

from . import limits
from .dense import TensorAttr
from .dense_syntax import BODY, read_elements
from .types import Array, Type, view

# The indices are one number, a blob, a list, or a list of lists.
_PARTS = re.compile(r"\s*([^\[,]++|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\])\s*,(.*)", re.DOTALL)
_HEX_DIGITS = 16
"""Of one index in a blob."""


def parse_sparse(parser: AttrParser) -> TensorAttr:
    """The literal at the current token. Works with any xDSL parser."""
    start = parser.pos
    if (body := BODY.match(parser.lexer.input.content, parser.lexer.pos)) is None:
        parser.raise_error("expected sparse<...>")
    parser.lexer.pos = body.end()
    parser.parse_keyword("sparse")
    parser.parse_punctuation(":", " after a sparse literal")
    type = view(parser.parse_type())
    if not type.is_static or type.known_dtype is None:
        parser.raise_error(f"a sparse literal needs a tensor type with a static shape, not {type}", start)
    limits.enforce("tensor_bytes", type.size * type.dtype.itemsize)
    try:
        return TensorAttr(_filled(body[1], type), type)
    except (ValueError, OverflowError) as error:
        parser.raise_error(f"bad sparse literal for {type}: {error}", start)


def _indices(text: str, rank: int) -> Array:
    """One row for each value."""
    if text.startswith('"'):
        shape = (len(text) // _HEX_DIGITS // max(rank, 1), rank)
    elif text.count("[") > 1:
        shape = (text.count("[") - 1, rank)
    elif text.startswith("["):
        if rank != 1:
            raise ValueError(f"each index needs {rank} coordinates")
        shape = (text.count(",") + 1 if text[1:-1].strip() else 0,)
    else:
        shape = (1, rank)
    return np.broadcast_to(read_elements(text, shape, i64), shape).reshape(shape[0], rank)


def _filled(text: str, type: Type) -> Array:
    dense = np.zeros(type.size, type.dtype)
    if type.dtype == object:
        dense.fill(b"")
    if text.strip():
        if (parts := _PARTS.fullmatch(text)) is None or type.element is None:
            raise ValueError("it needs indices and values")
        indices = _indices(parts[1].strip(), type.rank)
        if ((indices < 0) | (indices >= type.shape)).any():
            raise ValueError("an index is out of range")
        flat = indices @ np.array([math.prod(type.shape[axis + 1 :]) for axis in range(type.rank)], np.int64)
        if len(set(flat.tolist())) < len(flat):
            raise ValueError("an index is given twice")
        dense[flat] = read_elements(parts[2], flat.shape, type.element)
    return dense.reshape(type.shape)
