"""What is asked in onnxruntime's place, for a type, version or form of an op that it has no kernel for."""

import warnings

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from passwright.dialects import PasswrightError
from passwright.dialects.core.errors import ExecutionError

from .onnx_files import form_of

_NO_KERNEL = ("NOT_IMPLEMENTED", "official support", "is not a registered function", "support double")
_OTHER_FLOATS = {
    code: helper.tensor_dtype_to_np_dtype(code)
    for code in (TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
}


def copied(proto):
    return onnx.ModelProto.FromString(proto.SerializeToString())


def _narrowed(array):
    if array.dtype not in _OTHER_FLOATS.values():
        return array
    sizes = abs((wide := array.astype(float))[np.isfinite(wide) & (wide != 0)])
    if array.dtype == np.float64 and ((sizes > 1e15) | (sizes < 1e-15)).any():
        raise ExecutionError("32 bits cannot stand in for these numbers")
    return array.astype(np.float32)


def by_onnxruntime(proto):
    return form_of(copied(proto), 0).ask


def in_single_precision(proto, library):
    """Its kernel for 32-bit floats, with casts around it. onnxruntime does this itself for 16 bits."""
    copy, asks = copied(proto), []
    wanted = [_OTHER_FLOATS.get(port.type.tensor_type.elem_type) for port in proto.graph.output]

    def ask(inputs):
        if not asks:
            for type in (port.type.tensor_type for port in (*copy.graph.input, *copy.graph.output)):
                type.elem_type = TensorProto.FLOAT if type.elem_type in _OTHER_FLOATS else type.elem_type
            for each in copy.graph.initializer:
                if each.data_type in _OTHER_FLOATS:
                    each.CopyFrom(numpy_helper.from_array(_narrowed(numpy_helper.to_array(each)), each.name))
            asks.append(library(copy))
        results = asks[0]([_narrowed(x) for x in inputs])
        with np.errstate(over="ignore"):
            return [x if dtype is None else x.astype(dtype) for x, dtype in zip(results, wanted)]

    return ask


def by_reference(proto):
    def ask(inputs):
        feed = {port.name: x.copy() for port, x in zip(proto.graph.input, inputs)}
        try:
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                return [np.asarray(x) for x in ReferenceEvaluator(proto).run(None, feed)]
        except Exception as error:
            raise ExecutionError(f"onnx.reference says: {error!r}") from error

    return ask


def with_time_first(proto):
    """A recurrent op whose `layout` is 1, as one whose is 0 between transposes."""
    graph = (copy := copied(proto)).graph
    [node] = (each for each in graph.node if each.op_type != "Constant")
    if not (layout := next((each for each in node.attribute if each.name == "layout" and each.i), None)):
        return copy
    layout.i, before, after = 0, [], []
    for index in (index for index in (0, 5, 6) if index < len(node.input) and node.input[index]):
        before.append(helper.make_node("Transpose", [node.input[index]], [f"in_{index}"], perm=[1, 0, 2]))
        node.input[index] = f"in_{index}"
    for index, name in enumerate(node.output):
        order = [1, 0, 2] if index else [2, 0, 1, 3]
        after.append(helper.make_node("Transpose", [f"out_{index}"], [name], perm=order))
        node.output[index] = f"out_{index}"
    graph.node.extend(before + after)  # onnxruntime sorts them
    return copy


def first_with_a_kernel(*asks, lacks=()):
    def ask(inputs):
        for each in asks[:-1]:
            try:
                return each(inputs)
            except PasswrightError as error:
                if not any(words in error.message for words in (*_NO_KERNEL, *lacks)):
                    raise
        return asks[-1](inputs)

    return ask
