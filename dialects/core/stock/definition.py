"""An IRDL class as an `OpDef`, so that rules, builders and generators take it like any other op."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias, TypeGuard, cast

import numpy as np
from xdsl.dialects.builtin import DenseArrayBase, i32
from xdsl.ir import Attribute, Operation, Region
from xdsl.irdl import (
    AttrOrPropDef,
    IRDLOperation,
    OptionalDef,
    RangeConstraint,
    VariadicDef,
    VerificationContext,
)
from xdsl.traits import Commutative, SameOperandsAndResultType
from xdsl.utils.exceptions import VerifyException

from ..attributes import to_python
from ..builder import Operand, Results, Value, Vocabulary
from ..errors import InvalidInput, InvalidIR
from ..ops import MANY_OPERANDS, Op, OpDef
from ..registry import REGISTRY
from ..structure import is_terminator
from ..types import Array, Type, view
from .encoding import encodings

SEGMENTS = "operandSegmentSizes"
AnyOp: TypeAlias = OpDef | type[Operation]
Held: TypeAlias = Sequence[tuple[RangeConstraint[Any], Sequence[Type]]]
"""Constraints of one op, each with the types that it is held to."""


def bindings(held: Held) -> VerificationContext | None:
    """What the constraints' variables then stand for. None if they are not met."""
    context = VerificationContext()
    try:
        for constraint, types in held:
            constraint.verify([type.attribute for type in types], context)
    except VerifyException:
        return None
    return context


class StockOp(OpDef):
    def __init__(self, kind: type[IRDLOperation]) -> None:
        dialect = REGISTRY.of(kind.name)
        super().__init__(kind.name, dialect.vocabulary if dialect.is_stock else VOCABULARY)
        self.kind, self.irdl = kind, kind.get_irdl_definition()
        self.declared: dict[str, AttrOrPropDef] = {**self.irdl.attributes, **self.irdl.properties}
        self.is_commutative = kind.has_trait(Commutative)
        self.defaults = {
            name: None if each.default_value is None else to_python(each.default_value)
            for name, each in self.declared.items()
            if each.default_value is not None or isinstance(each, OptionalDef)
        }

    @cached_property
    def op_class(self) -> type[Op]:
        return cast(type[Op], self.kind)

    @property
    def attribute_names(self) -> Collection[str]:
        return self.declared.keys()

    @property
    def operand_counts(self) -> range:
        least = sum(not isinstance(slot, VariadicDef) for _, slot in self.irdl.operands)
        return range(least, MANY_OPERANDS if least < len(self.irdl.operands) else least + 1)

    def constraints(
        self, operands: Sequence[Type], results: Sequence[Type], sizes: Sequence[int] = ()
    ) -> Held:
        """`sizes` says how many operands go to each of its kinds, if more than one may vary."""
        held: list[tuple[RangeConstraint[Any], Sequence[Type]]] = []
        for slots, types, counts in ((self.irdl.operands, operands, sizes), (self.irdl.results, results, ())):
            varies = [isinstance(slot, VariadicDef) for _, slot in slots]
            share = (len(types) - varies.count(False)) // max(varies.count(True), 1)
            left = iter(types)
            for (_, slot), count in zip(slots, counts or [share if each else 1 for each in varies]):
                held += [(slot.constr, [*(type for _, type in zip(range(count), left))])] if types else []
        return held

    def encoded(self, name: str, value: Any, held: Held = ()) -> Attribute | None:
        """As the op's constraint wants it. None if it cannot have that value."""
        constraint, near = self.declared[name].constr, [type for _, types in held for type in types]
        if name == SEGMENTS and not isinstance(value, Attribute):  # its constraint does not tell the width
            value = DenseArrayBase.from_list(i32, value)
        for attribute in encodings(value, near[::-1], [*(constraint.get_bases() or ())]):
            try:
                constraint.verify(attribute, bindings(held) or VerificationContext())
            except VerifyException:
                continue
            return attribute
        return None

    def encode(self, attributes: Mapping[str, Any], held: Held = ()) -> dict[str, Attribute]:
        stored: dict[str, Attribute] = {}
        for name, value in attributes.items():
            if name not in self.declared:
                raise InvalidIR(f"it has no attribute `{name}`, only: {', '.join(self.declared) or 'none'}")
            if value is not None:
                if (attribute := self.encoded(name, value, held)) is None:
                    raise InvalidIR(f"`{name}` cannot be {value!r}")
                stored[name] = attribute
        return stored

    def coerce(self, operands: Sequence[Operand]) -> list[Value]:
        """A bare number takes the whole type of the op's first value."""
        like = next((operand for operand in operands if isinstance(operand, Value)), None)
        return [
            splat(self.vocabulary, each, like.type)
            if like is not None and type(each) in (bool, int, float)
            else self.vocabulary.value(each)
            for each in operands
        ]

    def implied_results(
        self, operands: Sequence[Type], held: Held, stored: Mapping[str, Attribute]
    ) -> list[Type] | None:
        """Those that its constraints leave no choice about."""
        if self.kind.has_trait(SameOperandsAndResultType) and operands:
            return [operands[0]] * len(self.irdl.results)
        if (context := bindings(held)) is None:
            raise InvalidIR(f"it does not take operands of the types {list(operands)}")
        for name, attribute in stored.items():
            self.declared[name].constr.verify(attribute, context)
        known = {*context.attr_variables, *context.range_variables, *context.int_variables}
        slots = [slot.constr for _, slot in self.irdl.results]
        if not all(slot.can_infer(known, length_known=False) for slot in slots):
            return None
        return [view(type) for slot in slots for type in slot.infer(context, length=None)]

    def create(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Operation:
        types = [operand.type for operand in operands]
        results = (
            None
            if result is None or isinstance(result, int)
            else [result]
            if isinstance(result, Type)
            else result
        )
        held = self.constraints(types, results or (), attributes.get(SEGMENTS) or ())
        stored = self.encode(attributes, held)
        if results is None and (results := self.implied_results(types, held, stored)) is None:
            raise InvalidIR("its result type cannot be inferred: pass result=")
        op = self.kind.create(
            operands=[operand.ssa for operand in operands],
            result_types=[type.attribute for type in results],
            properties={name: each for name, each in stored.items() if name in self.irdl.properties},
            attributes={name: each for name, each in stored.items() if name not in self.irdl.properties},
            regions=regions,
        )
        if problem := problem_with(op):
            op.drop_all_references()
            raise InvalidIR(problem)
        return op


def problem_with(op: Operation) -> str:
    """Why an op that is not yet in a block is invalid."""
    try:
        if not is_terminator(type(op)):  # it would miss its parent
            cast(IRDLOperation, op).get_irdl_definition().verify(op)
            op.verify_()
    except Exception as error:  # a verifier may take anything for granted
        return str(error).strip() or type(error).__name__
    return ""


def splat(vocabulary: Vocabulary, number: Any, type: Type) -> Value:
    return vocabulary.constant_like(np.broadcast_to(vocabulary.literal(number, type.dtype), type.shape), type)


class _Borrowed(Vocabulary):
    """For a dialect with none of its own: tensors are spelled in the target, and scalars in their dialect."""

    def constant(self, array: Array) -> Value:
        return REGISTRY.target.vocabulary.constant(array)

    def constant_like(self, array: Array, type: Type) -> Value:
        return self._for([type]).constant_like(array, type)

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        return self._for(each.type for each in operands if isinstance(each, Value)).operator(name, operands)

    def _for(self, types: Iterable[Type]) -> Vocabulary:
        return (REGISTRY.target if all(type.is_plain for type in types) else REGISTRY.scalars).vocabulary


VOCABULARY = _Borrowed()
stock_op = cache(StockOp)


def definition_of(op: AnyOp) -> OpDef:
    """Of an op's class, or the definition itself."""
    if isinstance(op, OpDef):
        return op
    if issubclass(op, Op):
        return op.definition
    if not issubclass(op, IRDLOperation):
        raise InvalidInput(f"{op.__name__} is neither an op of ours nor an IRDL op")
    return stock_op(op)


def is_op(value: object) -> TypeGuard[AnyOp]:
    """Whether it is a definition, or the class of one kind of op."""
    is_class = isinstance(value, type) and issubclass(value, Op | IRDLOperation)
    return isinstance(value, OpDef) or (
        is_class and isinstance(getattr(cast(object, value), "name", None), str)
    )
