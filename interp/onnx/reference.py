"""The few standard ops that ONNX's reference implementation runs. onnxruntime has none to compare with."""

from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator
from xdsl.ir import Operation

from ...dialects.core.builder import Value
from ...dialects.core.errors import ExecutionError
from ...dialects.core.types import Array, Type
from ...dialects.onnx.definitions import OnnxOp
from ...dialects.onnx.protos import write_attribute
from ...dialects.onnx.schemas import words
from ...dialects.onnx.types import is_absent
from ..registry import Kernel
from ..stablehlo.kernels.control import results_for

DELEGATED = words("Adagrad Adam DequantizePacked ImageDecoder Momentum QLinearMatMul")
"""QLinearMatMul comes here only with 8-bit floats."""
_OLDEST_RESPELLED = 7


def _is_delegated(definition: OnnxOp, op: Operation) -> bool:
    if (standard := definition.schema.standard) is None or op.regions:
        return False
    if definition.is_legacy and standard.domain == "" and standard.since_version < _OLDEST_RESPELLED:
        # The reference aligns operands at their last axes, where these old forms name another.
        return standard.name != "PRelu" and not {"axis", "broadcast"} <= set(definition.given(op))
    return standard.name in DELEGATED


def _from_reference(value: Any, type: Type) -> Array:
    array = np.asarray(value, type.known_dtype)
    if type.element is not None and not type.admits(array.shape):
        if not type.is_static or type.size != array.size:
            raise ExecutionError(
                f"ONNX's reference gives the shape {list(array.shape)} for a result of type {type}"
            )
        return array.reshape(type.shape)
    return array


def reference_kernel(op: Operation) -> Kernel | None:
    definition = getattr(op, "definition", None)
    if not isinstance(definition, OnnxOp) or not _is_delegated(definition, op):
        return None
    standard = definition.schema.standard
    assert standard is not None
    schema, types = definition.schema, [Value(result).type for result in op.results]
    inputs = ["" if is_absent(Value(x).type) else f"operand{index}" for index, x in enumerate(op.operands)]
    node = helper.make_node(
        schema.name, inputs, [f"result{i}" for i in range(len(types))], domain=schema.domain
    )
    given = definition.given(op).items()
    node.attribute.extend(write_attribute(name, value, schema.attributes[name].kind) for name, value in given)
    try:
        evaluator = ReferenceEvaluator(node, opsets={schema.domain: standard.since_version})
    except (NotImplementedError, RuntimeError):
        return None

    def run(*operands: Any) -> Any:
        # Copies, because some of its ops write to their operands.
        results: Any = evaluator.run(None, {name: np.array(x) for name, x in zip(inputs, operands) if name})
        return results_for(op, list(map(_from_reference, results, types)))

    return run
