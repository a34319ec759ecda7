"""What a `tf` op is made of: its signature, its verifier and its result types."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Attribute, Operation, Region
from xdsl.traits import OpTrait, Pure

from ..core.attributes import to_python
from ..core.builder import Value, Vocabulary
from ..core.dense import TensorAttr
from ..core.errors import Declined, InvalidIR, check
from ..core.locations import node_name
from ..core.ops import MANY_OPERANDS, OpDef
from ..core.types import Array, Dims, Type, tensor, view
from .types import OBJECT, STRING

MANY = -1
"""As a number of results: any."""
REFERENCE_VARIABLES = ("tf.Variable", "tf.VariableV2")
Inference: TypeAlias = Callable[[Sequence[Value], Mapping[str, Any]], Sequence[Type]]


@dataclass(frozen=True)
class Signature:
    operands: int
    results: int = 1
    variadic: bool = False
    """Whether `operands` is only the least number."""
    regions: int = 0
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Each with its default or, if it is required, its Python type."""
    infer: Inference | None = None
    verify: Callable[[Operation], None] | None = None
    traits: Sequence[OpTrait] = (Pure(),)
    """Without a trait, every pass assumes that the op has effects."""


def as_bytes(text: str | bytes) -> bytes:
    """A string attribute as TensorFlow has it. xDSL gives `str` for some and `bytes` for others."""
    return text.encode() if isinstance(text, str) else text


def _fits(value: Any, kind: type) -> bool:
    if kind is str:
        return isinstance(value, str | bytes)
    return isinstance(value, kind)


def _narrower(old: Dims | None, new: Dims | None) -> Dims | None:
    if old is None or new is None:
        return new if old is None else old
    return tuple(a if b is None else b for a, b in zip(old, new)) if len(old) == len(new) else new


def sharing_name(op: Operation) -> str | None:
    """The name that its location gives to an op's resource, if it gives one."""
    shares = op.get_attr_or_prop("use_node_name_sharing")
    if op.name not in REFERENCE_VARIABLES and not (isinstance(shares, IntegerAttr) and shares.value.data):
        return None
    return None if getattr(op.get_attr_or_prop("shared_name"), "data", "") else node_name(op.location)


class AnyTfOp(OpDef):
    """What holds of TensorFlow's ops, also of those that have no signature here."""

    def needs_location(self, op: Operation) -> bool:
        return sharing_name(op) is not None

    def owns_resource(self, op: Operation) -> bool:
        """A table or variable with no name belongs to its op, so a copy of the op would be another one."""
        return sharing_name(op) is None and self.decode(op).get("shared_name") in ("", b"")


class TfOp(AnyTfOp):
    # TensorFlow moves the attributes that it knows into properties, but drops properties that it doesn't.
    uses_properties = False
    takes_any_attribute = True

    def __init__(self, name: str, vocabulary: Vocabulary, signature: Signature) -> None:
        super().__init__(name, vocabulary, signature.traits)
        self.signature = signature
        self.defaults = {n: value for n, value in signature.attributes.items() if not isinstance(value, type)}

    @property
    def attribute_names(self) -> Collection[str]:
        return self.signature.attributes.keys()

    @property
    def operand_counts(self) -> range:
        return range(
            least := self.signature.operands, MANY_OPERANDS if self.signature.variadic else least + 1
        )

    def encode(self, attributes: Mapping[str, Any]) -> dict[str, Attribute]:
        def spelled(value: Any) -> Any:
            if isinstance(value, np.ndarray) and value.dtype == OBJECT:
                return TensorAttr(value, tensor(value.shape, STRING))
            return STRING if value is OBJECT else value

        return super().encode({name: spelled(value) for name, value in attributes.items()})

    def infer(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region],
        count: int | None,
    ) -> Sequence[Type]:
        if self.signature.results == 0:
            return []
        if self.signature.infer is None:
            return super().infer(operands, attributes, regions, count)
        return self.signature.infer(operands, {name: to_python(value) for name, value in attributes.items()})

    def refine(self, op: Operation) -> Sequence[Type] | None:
        if self.signature.infer is None:
            return None
        with suppress(Declined):
            inferred = self.signature.infer([Value(operand) for operand in op.operands], self.decode(op))
            declared = map(view, op.result_types)
            return [old.with_shape(_narrower(old.dims, new.dims)) for old, new in zip(declared, inferred)]
        return None

    def constant(self, op: Operation) -> Array | None:
        return self.decode(op)["value"] if self.name == "tf.Const" else None

    def verify(self, op: Operation) -> None:
        signature, count = self.signature, len(op.operands)
        if count < signature.operands or (count > signature.operands and not signature.variadic):
            least = "at least " if signature.variadic else ""
            raise InvalidIR(f"it takes {least}{signature.operands} operands, not {count}")
        for what, wanted, found in (
            ("results", signature.results, len(op.results)),
            ("regions", signature.regions, len(op.regions)),
        ):
            check(wanted in (MANY, found), f"it has {wanted} {what}, not {found}")
        for region in op.regions:
            check(len(region.blocks) == 1, "each of its regions must have one block")
        if self.name.startswith("tf."):
            for type_ in (*op.operand_types, *op.result_types):
                if view(type_).element is None:
                    raise InvalidIR(f"it works on tensors, not on {type_}")
        self._verify_attributes(op)
        if signature.verify is not None:
            signature.verify(op)

    def _verify_attributes(self, op: Operation) -> None:
        attributes = self.decode(op) if self.signature.attributes else {}
        for name, declared in self.signature.attributes.items():
            kind = declared if isinstance(declared, type) else type(declared)
            check(name in attributes, f"it needs the attribute '{name}'")
            if not _fits(attributes[name], kind):
                raise InvalidIR(f"'{name}' must be of type {kind.__name__}, not {attributes[name]!r}")
