"""Standard ops by their own definitions: a function's body, or the present form of an old version."""

from collections.abc import Sequence
from typing import Any

from onnx import FunctionProto, defs, helper
from xdsl.ir import Operation

from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, InvalidIR, require
from ....dialects.core.ops import operands_of
from ....dialects.onnx import types
from ....dialects.onnx.definitions import OnnxOp
from ....dialects.onnx.domains import DOMAINS
from ....dialects.onnx.protos import write_attribute
from ....dialects.onnx.reader import Reader, opsets_in
from ....dialects.onnx.versions import respelled_ops, upgrade_legacy
from ...engine.rules import rule

# Every runtime has these, and their bodies are slower or less exact than a kernel.
_BASIC = {"Clip", "Gemm", "LogSoftmax", "Range", "Relu", "Softmax"}


def _has_body(schema: Any) -> bool:
    return schema.has_function or schema.has_context_dependent_function


FUNCTION_OPS = [
    DOMAINS[schema.domain][schema.name]
    for schema in defs.get_all_schemas()
    if schema.domain == "" and schema.name not in _BASIC and not schema.deprecated
    if _has_body(schema) and "body" not in schema.attributes
]


@rule(*respelled_ops())
def upgrade_old_version(*operands: Value | None, op: Operation, **attributes: Any) -> Sequence[Value]:
    if op.name.startswith("onnx.ClipV"):
        sizes = {size for bound in operands[1:] if bound is not None for size in bound.dims or ()}
        require(sizes <= {1, None}, "its bounds are not scalars")
    try:
        return list(upgrade_legacy(op))
    except InvalidIR as error:  # newer opsets have dropped some types
        raise Declined(error.message) from None


@rule(*FUNCTION_OPS)
def expand_function(*operands: Value | None, op: Operation, **attributes: Any) -> Sequence[Value | None]:
    definition: OnnxOp = op.definition  # pyright: ignore[reportAttributeAccessIssue]
    specs = definition.schema.attributes
    given = {
        k: write_attribute(k, value, specs[k].kind) for k, value in attributes.items() if value is not None
    }
    body = _body(op, definition, list(given.values()))
    wanted = [not types.is_absent(Value(result).type) for result in op.results]
    return Reader(opsets_in(body), given).function(body, operands, wanted)


def _body(op: Operation, definition: OnnxOp, attributes: Sequence[Any]) -> FunctionProto:
    schema: Any = definition.schema.standard
    if not schema.has_context_dependent_function:
        return FunctionProto.FromString(
            schema.get_function_with_opset_version(max(schema.function_opset_versions))
        )
    operands = operands_of(op)
    require(
        not any(x is not None and types.is_unknown(x.type) for x in operands),
        "an operand's type is not known",
    )
    inputs = ["" if operand is None else f"operand{index}" for index, operand in enumerate(operands)]
    outputs = [
        "" if types.is_absent(Value(result).type) else f"result{result.index}" for result in op.results
    ]
    node = helper.make_node(schema.name, inputs, outputs)
    node.attribute.extend(attributes)
    protos = [types.to_proto(types.UNKNOWN if x is None else x.type).SerializeToString() for x in operands]
    version = max(schema.context_dependent_function_opset_versions)
    try:
        made = schema.get_context_dependent_function_with_opset_version(
            version, node.SerializeToString(), protos
        )
    except (RuntimeError, ValueError) as error:
        raise Declined(f"ONNX gives it no body: {error}") from None
    body = FunctionProto.FromString(made)
    require(body.node, "ONNX gives no body for this form of it")
    return body
