"""The ops of `tf` and `tf_saved_model`, and how `tf` spells constants and operators."""

from collections.abc import Sequence
from functools import cache

from xdsl.ir import Operation
from xdsl.parser import Parser
from xdsl.traits import NoTerminator

from ..core.builder import Operand, Value, Vocabulary
from ..core.dense import parse_tensor_attr
from ..core.misread_tensors import new_op_with_exact_value
from ..core.types import Array
from .definition import AnyTfOp, TfOp
from .signatures import SAVED_MODEL, SIGNATURES

_OPERATORS = {
    "add": "AddV2", "sub": "Sub", "mul": "Mul", "div": "RealDiv", "pow": "Pow", "neg": "Neg",
    "and": "LogicalAnd", "or": "LogicalOr", "not": "LogicalNot",
    "lt": "Less", "le": "LessEqual", "gt": "Greater", "ge": "GreaterEqual",
}  # fmt: skip


class _Vocabulary(Vocabulary):
    def constant(self, array: Array) -> Value:
        return OPS["Const"](value=array)

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        return OPS[_OPERATORS[name]](*operands) if name in _OPERATORS else super().operator(name, operands)

    def terminate(self, results: Sequence[Value]) -> None:
        OPS["Yield"].many(*results)


VOCABULARY = _Vocabulary()
OPS = {name: TfOp(f"tf.{name}", VOCABULARY, signature) for name, signature in SIGNATURES.items()}
SAVED_MODEL_OPS = {
    name: TfOp(f"tf_saved_model.{name}", VOCABULARY, signature) for name, signature in SAVED_MODEL.items()
}


def _parse_constant(kind: type[Operation], parser: Parser) -> Operation:
    """TensorFlow's `arith.constant` of strings, which xDSL's op refuses, reads as `tf.Const`."""
    attributes, value = parser.parse_optional_attr_dict(), parse_tensor_attr(parser)
    return kind.create(result_types=[value.type], properties={"value": value}, attributes=attributes)


OPS["Const"].op_class.parse = classmethod(_parse_constant)  # pyright: ignore[reportAttributeAccessIssue]
OPS["Const"].op_class.create = classmethod(new_op_with_exact_value)  # pyright: ignore[reportAttributeAccessIssue]


@cache
def unknown_op(name: str) -> type[Operation]:
    """An op that is read and printed as it is. With no trait that says otherwise, it may have any effect."""
    return AnyTfOp(name, VOCABULARY, traits=(NoTerminator(),)).op_class
