"""An ONNX op, described by its schema. In the IR, every op has the meaning of the newest opset."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from onnx import AttributeProto
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Operation, Region
from xdsl.traits import Pure, RecursiveMemoryEffect

from ..core.attributes import to_attribute, to_python
from ..core.builder import Operand, Value, Vocabulary
from ..core.dense import TensorAttr
from ..core.errors import InvalidIR, check
from ..core.ops import MANY_OPERANDS, OpDef, operands_of
from ..core.packed_list import packed
from ..core.types import Type, view
from . import inference, types
from .protos import as_bytes
from .schemas import Schema, parameter_at, words

NODE_NAME = "onnx_node_name"
RESULT_NAMES = "onnx.names"
RESULT_DIM_PARAMS = "onnx.dim_params"
RECORDED_TYPES = "onnx.recorded"
"""What the file says of the results, beyond what their operands imply. It is written back, and never used."""
NOTES = "onnx.notes"
UNINFERRED = "onnx.uninferred"
"""Marks a node of a file whose shape inference failed."""
GRAPH_PORTS = "onnx.graph_ports"
"""The names of the inputs and of the outputs of each of a custom op's graphs. Its kernel may know them by those."""
GRAPHS = "onnx.graphs"
"""The attribute that each region stands for, unless those are all of the schema's, in order."""
# With onnx-mlir's own, these say nothing about what an op computes.
_LABELS = {NODE_NAME, "input_names", "output_names", "input_dim_params", "output_dim_params", "device"}

_SI64 = builtin.IntegerType(64, builtin.Signedness.SIGNED)
RANDOM = words(
    "Bernoulli Dropout Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"
) | {"BiasDropout", "BitmaskBiasDropout", "BitmaskDropout", "Sampling"}
_COMMUTATIVE = words("Add And BitwiseAnd BitwiseOr BitwiseXor Equal Max Mean Min Mul Or Sum Xor")
_ELEMENTWISE = _COMMUTATIVE | words(
    """Abs Acos Acosh Asin Asinh Atan Atanh BitShift BitwiseNot Cast Ceil Celu Cos Cosh Div Elu Erf Exp Expm1
    Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual Log
    Log1p Mish Mod Neg Not Pow QuickGelu Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus
    Softsign Sqrt Sub Swish Tan Tanh ThresholdedRelu Where"""
)
_SCALARS: dict[int, Any] = {
    AttributeProto.INT: int,
    AttributeProto.FLOAT: float,
    AttributeProto.STRING: str | bytes,
}
_LISTS: dict[int, int] = {
    AttributeProto.INTS: AttributeProto.INT,
    AttributeProto.FLOATS: AttributeProto.FLOAT,
    AttributeProto.STRINGS: AttributeProto.STRING,
}


def is_label(name: str) -> bool:
    return name in _LABELS or "." in name


def encode_attribute(value: Any, kind: int | None = None) -> Attribute:
    """In onnx-mlir's spelling: an integer is `si64`, but those in a list are `i64`."""
    if isinstance(value, np.dtype | type):
        value = types.code_of(value)
    if kind in _LISTS and not isinstance(value, Attribute):
        number = {AttributeProto.FLOATS: float, AttributeProto.INTS: int}.get(kind)  # pyright: ignore[reportArgumentType]
        items = list(map(number, value) if number else value)
        return packed(items) or to_attribute(items)
    match value:
        case np.ndarray():
            array = as_bytes(value) if value.dtype.kind in "SUT" else value
            return TensorAttr(array, types.tensor_of(array.shape, array.dtype))
        case bool() | int() | np.integer() | np.bool_():
            return (
                to_attribute(float(value))
                if kind == AttributeProto.FLOAT
                else builtin.IntegerAttr(int(value), _SI64)
            )
        case _:
            return to_attribute(value)


def _decode(attribute: Attribute) -> Any:
    return np.dtype(object) if isinstance(attribute, types.StringType) else to_python(attribute)


def _is_of_kind(value: Any, kind: int) -> bool:
    if kind in _LISTS:
        wanted = _SCALARS[_LISTS[kind]]
        return isinstance(value, tuple) and all(issubclass(each, wanted) for each in set(map(type, value)))
    if kind == AttributeProto.TENSOR:
        return isinstance(value, np.ndarray)
    return isinstance(value, _SCALARS.get(kind, object)) or (
        kind == AttributeProto.INT and isinstance(value, np.dtype)
    )


def may_not_fit(op: Operation) -> bool:
    """Whether shapes that do not suit `op` are an error only once it runs.

    Exporters guard a branch with a test of shapes, and fill it with ops that suit only those.
    """
    return UNINFERRED in op.attributes or isinstance(getattr(op.parent_op(), "definition", None), OnnxOp)


class OnnxOp(OpDef):
    """Operands are positional, with None for an empty slot. `result=n` asks for optional results."""

    uses_properties = False
    is_label = staticmethod(is_label)
    verifies_locally = True

    def __init__(self, name: str, schema: Schema, vocabulary: Vocabulary, is_legacy: bool = False) -> None:
        effects = () if schema.name in RANDOM else (RecursiveMemoryEffect(),) if schema.graphs else (Pure(),)
        super().__init__(name, vocabulary, effects)
        self.schema = schema
        self.is_legacy = is_legacy
        """Whether this is an old version of an op, such as `onnx.SoftmaxV11`."""
        self.defaults = {
            name: spec.default for name, spec in schema.attributes.items() if not spec.is_required
        }
        self.is_commutative = schema.standard is not None and schema.name in _COMMUTATIVE
        self.is_elementwise = schema.domain in ("", "com.microsoft") and schema.name in _ELEMENTWISE

    @cached_property
    def _least_results(self) -> int:
        outputs = self.schema.outputs
        return max(min(1, len(outputs)), sum(not output.is_optional for output in outputs))

    def given(self, op: Operation) -> dict[str, Any]:
        """The attributes that `op` spells out."""
        stored = op.attributes | op.properties if op.properties else op.attributes
        return {name: _decode(value) for name, value in stored.items() if not is_label(name)}

    def decode(self, op: Operation) -> dict[str, Any]:
        return {**self.defaults, **self.given(op)}

    @property
    def attribute_names(self) -> Collection[str]:
        return self.schema.attributes.keys()

    @cached_property
    def operand_counts(self) -> range:  # pyright: ignore[reportIncompatibleMethodOverride]
        inputs = self.schema.inputs
        needed = [n for n, each in enumerate(inputs, 1) if not each.is_optional and not each.is_variadic]
        return range(
            max(needed, default=0), MANY_OPERANDS if any(x.is_variadic for x in inputs) else len(inputs) + 1
        )

    def as_decoded(self, name: str, value: Any) -> Any:
        decoded = _decode(self.encode({name: value})[name])
        self._check_kind(name, decoded)
        return decoded

    def graph_names(self, op: Operation) -> Sequence[str]:
        return to_python(op.attributes[GRAPHS]) if GRAPHS in op.attributes else self.schema.graphs

    def encode(self, attributes: Mapping[str, Any]) -> dict[str, Attribute]:
        encoded: dict[str, Attribute] = {}
        for name, value in attributes.items():
            spec = self.schema.attributes.get(name)
            if value is None:
                continue
            try:
                if (
                    name == "to"
                    and self.schema.name in ("Cast", "BitCast")
                    and not isinstance(value, Attribute)
                ):
                    value = types.element_of(types.dtype_of(value) if isinstance(value, int) else value)
                encoded[name] = encode_attribute(value, spec.kind if spec else None)
            except (TypeError, ValueError):
                raise InvalidIR(f"{value!r} is the wrong kind of value for '{name}'") from None
        return encoded

    def coerce(self, operands: Sequence[Operand]) -> list[Value]:
        """A bare number takes the dtype of an operand that the schema gives the same type variable."""
        operands = list(operands)
        while operands and operands[-1] is None and not self.schema.graphs:
            operands.pop()
        if all(isinstance(operand, Value) for operand in operands):
            return operands  # pyright: ignore[reportReturnType]
        variables = [getattr(parameter_at(self.schema.inputs, i), "type", "") for i in range(len(operands))]
        bound = {name: x for name, x in zip(variables[::-1], operands[::-1]) if isinstance(x, Value)}
        if self.schema.name == "Pow" and "T" in bound:
            bound.setdefault("T1", bound["T"])
        return [self.vocabulary.value(operand, bound.get(name)) for operand, name in zip(operands, variables)]

    def infer(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region],
        count: int | None,
    ) -> Sequence[Type]:
        present = [None if types.is_absent(operand.type) else operand for operand in operands]
        given = {name: _decode(value) for name, value in attributes.items() if not is_label(name)}
        if count is None:
            count = self._usual_count(present, given, regions)
        self._check(present, given, count)
        return self.result_types(present, {**self.defaults, **given}, regions, count)

    def result_types(
        self,
        operands: inference.Operands,
        attributes: Mapping[str, Any],
        regions: Sequence[Region],
        count: int,
    ) -> Sequence[Type]:
        return inference.infer(self.schema, operands, attributes, regions, count)

    def _usual_count(
        self, operands: inference.Operands, given: Mapping[str, Any], regions: Sequence[Region]
    ) -> int:
        if self.schema.name == "Split":
            sizes = operands[1] if len(operands) > 1 else None
            return given.get("num_outputs", 1) if sizes is None else sizes.type.size
        if regions and self.schema.outputs[-1].is_variadic and (end := regions[0].block.last_op) is not None:
            return len(end.operands) - (self.schema.name == "Loop")
        return self._least_results

    def _infer_again(self, op: Operation) -> Sequence[Type]:
        return self.result_types(operands_of(op), self.decode(op), op.regions, len(op.results))

    def refine(self, op: Operation) -> Sequence[Type]:
        own = [view(type) for type in op.result_types]
        return [
            old if types.is_absent(old) else types.narrowest(new, old)
            for old, new in zip(own, self._infer_again(op))
        ]

    def accepts(self, old: Type, new: Type) -> bool:
        return types.is_absent(old) or types.compatible(old, new)

    def _check_kind(self, name: str, value: Any) -> None:
        if not _is_of_kind(value, kind := self.schema.attributes[name].kind):
            raise InvalidIR(f"'{name}' must be of kind {AttributeProto.AttributeType.Name(kind)}")

    def _check(self, operands: inference.Operands, given: Mapping[str, Any], count: int) -> None:
        schema = self.schema
        if operands and parameter_at(schema.inputs, len(operands) - 1) is None:
            raise InvalidIR(f"it takes at most {len(schema.inputs)} operands, not {len(operands)}")
        if parameter_at(schema.outputs, count - 1) is None if count else schema.outputs:
            raise InvalidIR(f"it cannot have {count} results")
        for index, parameter in enumerate(schema.inputs):
            needed = not parameter.is_optional and not parameter.is_variadic
            if needed and (index >= len(operands) or operands[index] is None):
                raise InvalidIR(f"its operand {parameter.name} is missing")
        for name, value in given.items():
            if name not in schema.attributes:
                raise InvalidIR(f"it has no attribute '{name}'")
            self._check_kind(name, value)
        for name, spec in schema.attributes.items():
            if spec.is_required and name not in given:
                raise InvalidIR(f"its attribute '{name}' is missing")

    def verify(self, op: Operation) -> None:
        self._check(operands_of(op), self.given(op), len(op.results))
        check(
            not op.regions or len(op.regions) == len(self.graph_names(op)),
            "it has the wrong number of regions",
        )
        try:
            inferred = self._infer_again(op)
        except InvalidIR:
            if may_not_fit(op) and not op.regions:
                return
            raise
        for index, (own, found) in enumerate(zip(map(view, op.result_types), inferred)):
            if not self.accepts(own, found):
                raise InvalidIR(f"result #{index} has type {own}, but its operands give {found}")
