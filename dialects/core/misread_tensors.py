"""Tensors that xDSL's own parser has read, as it does for a generic op under `xdsl-opt`."""

from collections.abc import Mapping
from typing import Any, cast

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr
from xdsl.ir import Attribute, Operation

from .attributes import to_python
from .dense import TensorAttr
from .dense_syntax import raw_bits
from .errors import check
from .types import Array
from .xdsl_private import new_op

_WITH_INFINITY = [np.dtype(each) for each in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)]


def _exact(attribute: Attribute) -> Attribute:
    """xDSL reads `0xFF800000` as the number 4286578688, and prints `[-0.0, 0.0]` as a splat."""
    if not isinstance(attribute, DenseIntOrFPElementsAttr):
        return attribute
    array: Array = to_python(cast(Attribute, attribute))
    if array.dtype in _WITH_INFINITY:
        special = np.array([np.inf, -np.inf, np.nan, -np.nan], array.dtype)
        misread = raw_bits(special).astype(np.float64).astype(array.dtype)
        check(
            not np.isin(array, misread).any(),
            "xDSL's parser may have read an infinity or a NaN in its value as a number: use passwright-opt",
        )
    return TensorAttr(array, attribute.get_type())


def new_op_with_exact_value(kind: type[Operation], **parts: Any) -> Operation:
    """As `kind.create`, for an op whose attribute `value` is a tensor."""
    for side in ("attributes", "properties"):
        stored: Mapping[str, Attribute] = parts.get(side, {})
        if "value" in stored:
            parts[side] = {**stored, "value": _exact(stored["value"])}
    return new_op(kind, **parts)
