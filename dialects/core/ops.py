"""The description of an op, from which its xDSL class, its builder and its pattern all come."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NoReturn

from xdsl.dialects.builtin import NoneType
from xdsl.ir import Attribute, Operation, OpTraits, Region
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import OpTrait, Pure

from .attributes import to_attribute, to_python
from .builder import Operand, Results, Value, Vocabulary, current_builder
from .errors import Declined, InvalidIR, PasswrightError
from .types import Array, Type
from .xdsl_private import new_op, operand_values

MANY_OPERANDS = 1 << 30


class Op(Operation):
    """The base of the op classes that an `OpDef` makes."""

    definition: ClassVar["OpDef"]
    create = classmethod(new_op)  # pyright: ignore[reportAssignmentType]

    def verify_(self) -> None:
        try:
            self.definition.verify(self)
        except Declined as error:
            raise InvalidIR(error.message, self) from None

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        # xDSL would print the whole module, weights and all.
        if isinstance(underlying_error, PasswrightError):
            underlying_error.at(self)
        raise underlying_error


class OpDef:
    """One kind of op. Calling it builds the op or, inside a rule's pattern, describes a match.

    A dialect subclasses this to say how attributes are stored and how results are inferred.
    """

    defaults: Mapping[str, Any] = {}
    """The optional attributes, each with the value that it has when absent."""
    has_syntax = False
    """Whether `parse` and `print` give the op a custom form."""
    uses_properties = True
    """Whether new ops keep their attributes in `<{...}>`."""
    takes_any_attribute = False
    """Whether real ops have attributes beyond `attribute_names`."""
    verifies_locally = False
    """Whether `verify` reads only the op and what computes its operands. It is then spared while those stay."""
    is_commutative = False
    is_elementwise = False

    def __init__(self, name: str, vocabulary: Vocabulary, traits: Sequence[OpTrait] = (Pure(),)) -> None:
        self.name = name
        self.vocabulary = vocabulary
        self.traits = tuple(traits)

    def __repr__(self) -> str:
        return self.name

    def __call__(
        self, *operands: Operand, result: Results = None, regions: Sequence[Any] = (), **attributes: Any
    ) -> Value:
        """Build the op and return its first result. `result` gives types that cannot be inferred."""
        return current_builder().emit(self, operands, attributes, result, regions)[0]

    def many(
        self, *operands: Operand, result: Results = None, regions: Sequence[Any] = (), **attributes: Any
    ) -> Sequence[Value]:
        """Build the op and return all its results. `result` may also be their number."""
        return current_builder().emit(self, operands, attributes, result, regions)

    @cached_property
    def op_class(self) -> type[Op]:
        members: dict[str, Any] = {
            "name": self.name,
            "definition": self,
            "traits": OpTraits(lambda: self.traits),
        }
        if self.has_syntax:
            members["parse"] = classmethod(lambda _, parser: self.parse(parser))
            members["print"] = lambda op, printer: self.print(op, printer)
        return type(self.name, (Op,), members)

    def decode(self, op: Operation) -> dict[str, Any]:
        """The attributes that give `op` its meaning, as plain values, with defaults filled in."""
        stored = op.attributes | op.properties
        return {**self.defaults, **{name: to_python(value) for name, value in stored.items()}}

    def encode(self, attributes: Mapping[str, Any]) -> dict[str, Attribute]:
        return {name: to_attribute(value) for name, value in attributes.items() if value is not None}

    @property
    def attribute_names(self) -> Collection[str]:
        """Those that `decode` gives."""
        return self.defaults.keys()

    @property
    def operand_counts(self) -> range:
        return range(MANY_OPERANDS)

    def body_types(self, operands: Sequence[Value]) -> Sequence[Type]:
        """What the op passes to its regions."""
        raise InvalidIR("the arguments of its body are not implied: build it with `region(types, function)`")

    def as_decoded(self, name: str, value: Any) -> Any:
        """What `decode` gives for an op that was built with this value, which may be one of many spellings."""
        return to_python(self.encode({name: value})[name])

    def coerce(self, operands: Sequence[Operand]) -> list[Value]:
        """Turn literals into constants. A bare number takes the dtype of the op's first value."""
        like = next((operand for operand in operands if isinstance(operand, Value)), None)
        return [self.vocabulary.value(operand, like) for operand in operands]

    def infer(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Attribute],
        regions: Sequence[Region],
        count: int | None,
    ) -> Sequence[Type]:
        """The result types, from encoded attributes. `count` is their number, if the caller chose one."""
        raise InvalidIR(f"the result type of {self.name} cannot be inferred: pass result=")

    def create(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Operation:
        encoded = self.encode(attributes)
        if result is None or isinstance(result, int):
            result = self.infer(operands, encoded, regions, result)
        return self.op_class.create(
            operands=[operand.ssa for operand in operands],
            result_types=[type.attribute for type in ([result] if isinstance(result, Type) else result)],
            properties=encoded if self.uses_properties else {},
            attributes={} if self.uses_properties else encoded,
            regions=regions,
        )

    def refine(self, op: Operation) -> Sequence[Type] | None:
        """Result types that follow from the operands' present types; None to keep the op's own."""
        return None

    def accepts(self, old: Type, new: Type) -> bool:
        """Whether a rule may put a value of type `new` in the place of this op's result."""
        return old == new

    def verify(self, op: Operation) -> None:
        """Raise `InvalidIR` if `op` breaks a constraint."""

    def constant(self, op: Operation) -> Array | None:
        """The value of a constant op, or of a mere view of one, such as a broadcast."""
        return None

    def owns_resource(self, op: Operation) -> bool:
        """Whether a copy of the op would have other state than the op."""
        return False

    def needs_location(self, op: Operation) -> bool:
        """Whether the op would mean something else without it."""
        return False

    def parse(self, parser: Parser) -> Operation:
        raise NotImplementedError

    def print(self, op: Operation, printer: Printer) -> None:
        raise NotImplementedError


def attributes_of(op: Operation) -> dict[str, Any]:
    """An op's attributes as plain values, with defaults filled in."""
    if isinstance(op, Op):
        return op.definition.decode(op)
    return {name: to_python(value) for name, value in (op.attributes | op.properties).items()}


def operands_of(op: Operation) -> list[Value | None]:
    """An op's operands. An optional one that is left empty (of type `none`) is None."""
    return [None if isinstance(operand.type, NoneType) else Value(operand) for operand in operand_values(op)]
