"""A module with its 16-bit floats made 32-bit, as XLA and onnxruntime are free to run it."""

from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, FunctionType, ModuleOp
from xdsl.ir import Attribute

from ...dialects.core.attributes import stock_attribute, to_python
from ...dialects.core.dense import TensorAttr
from ...dialects.core.structure import walk
from ...dialects.core.types import view
from ...dialects.core.xdsl_private import clone, set_type

_NARROW = (np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16))


def widen_array(value: Any) -> Any:
    return value.astype(np.float32) if getattr(value, "dtype", None) in _NARROW else value


def _narrow(types: Any) -> set[Any]:
    return {dtype for type in types if (dtype := view(type).known_dtype) is not None and dtype in _NARROW}


def _wide(attribute: Attribute) -> Attribute:
    if isinstance(attribute, FunctionType):
        return FunctionType.from_lists([*map(_wide, attribute.inputs)], [*map(_wide, attribute.outputs)])
    if isinstance(attribute, TensorAttr):
        return TensorAttr(widen_array(attribute.data), _wide(attribute.type))
    if isinstance(attribute, FloatAttr | DenseIntOrFPElementsAttr) and _narrow([attribute.type]):
        return stock_attribute(np.asarray(to_python(attribute), np.float32), view(_wide(attribute.type)))
    return view(attribute).with_element(np.float32).attribute if _narrow([attribute]) else attribute


def narrow_eps(module: ModuleOp) -> float:
    """That of the module's coarsest 16-bit type; 0 if it has none, or asks for such a rounding by a cast."""
    found: set[Any] = set()
    for op in walk(module):
        if (made := _narrow(op.result_types)) and op.operands and not made <= _narrow(op.operand_types):
            return 0
        found |= made
    return max((float(ml_dtypes.finfo(dtype).eps) for dtype in found), default=0)


def widen(module: ModuleOp) -> ModuleOp:
    values: dict[Any, Any] = {}
    copy = clone(module, values)
    for value in values.values():
        set_type(value, _wide(value.type))
    for stored in (stored for op in walk(copy) for stored in (op.properties, op.attributes)):
        stored.update({name: _wide(attribute) for name, attribute in stored.items()})
    return copy
