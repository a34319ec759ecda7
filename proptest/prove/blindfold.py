"""Runs a rule on values that show only their element types. If it asks for no more, it does the same for any shape.

A value's shape, constant, users and identity are all reached through its `ssa`, so that is the one thing to withhold.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import wraps
from typing import Any, NoReturn

from xdsl.ir import Region

from ...dialects.core.builder import Builder, Operand, Results, Value, as_values, current_builder
from ...dialects.core.ops import OpDef
from ...dialects.core.types import DType, is_array, kind_of, tensor
from ...passes.engine.rules import Rule

_SHAPE = "it reads a shape, a constant or the IR around it"


class Peeked(BaseException):
    """Says what the rule did that may depend on more. Not an `Exception`, so that a rule does not catch it."""


class _Builder(Builder):
    """Builds with `inner`, on the values behind the masks."""

    def __init__(self, inner: Builder) -> None:
        self.vocabulary, self._inner, self._peeks = inner.vocabulary, inner, list[str]()
        self._behind: dict[int, tuple[Value, Value]] = {}

    def peeked(self, reason: str = _SHAPE) -> NoReturn:
        self._peeks.append(reason)
        raise Peeked(reason)

    def __getattr__(self, name: str) -> NoReturn:
        self.peeked()  # its block, or its location

    def masked(self, value: Any) -> Any:
        if not isinstance(value, Value):
            return value
        mask = _Mask(self, value.dtype)
        self._behind[id(mask)] = mask, value
        return mask

    def bare(self, value: Any) -> Any:
        if id(value) in self._behind:
            return self._behind[id(value)][1]
        if not (isinstance(value, int | float | complex | None) or (is_array(value) and value.ndim == 0)):
            self.peeked("it writes an operand that is not one number")
        return value

    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        if regions or (operands and not definition.is_elementwise):
            self.peeked(f"it writes {definition.name}, which is not elementwise")
        if isinstance(result, _MaskType):
            result = tensor((), result.dtype)
        elif result is not None:
            self.peeked("it spells out a result's type")
        operands = [*map(self.bare, operands)]
        with self._inner.active():
            made = self._inner.emit(definition, operands, attributes, result, regions)
        if not operands and any(x.constant is None or x.dims != () for x in made):
            self.peeked("it writes an operand that is not one number")
        return [*map(self.masked, made)]

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        if name == "matmul":
            self.peeked("it writes a matrix product")
        operands = [*map(self.bare, operands)]
        with self._inner.active():
            return self.masked(self._inner.operator(name, operands))

    def run(self, function: Callable[..., Any], positional: Sequence[Any], named: Mapping[str, Any]) -> Any:
        try:
            with self.active():
                masked = {name: self.masked(value) for name, value in named.items()}
                return [*map(self.bare, as_values(function(*map(self.masked, positional), **masked)))]
        finally:
            if self._peeks:  # even if the rule caught that
                raise Peeked(self._peeks[0])


class _MaskType:
    def __init__(self, builder: _Builder, dtype: DType) -> None:
        self._builder, self.dtype, self.kind = builder, dtype, kind_of(dtype)

    def with_element(self, element: Any) -> "_MaskType":
        return _MaskType(self._builder, tensor((), element).dtype)

    def _peek(self, *_: object) -> NoReturn:
        self._builder.peeked()

    __getattr__ = __eq__ = __hash__ = __repr__ = _peek


class _Mask(Value):
    __slots__ = ("_builder", "_dtype")

    def __init__(self, builder: _Builder, dtype: DType) -> None:
        self._builder, self._dtype = builder, dtype

    def __getattr__(self, name: str) -> NoReturn:
        self._builder.peeked()  # `ssa`, which was never set

    @property
    def type(self) -> Any:
        return _MaskType(self._builder, self._dtype)


def blindfolded(rule: Rule) -> Rule:
    """It raises `Peeked` where `rule` would learn more than element types, or write more than elementwise ops."""

    @wraps(rule.function)
    def function(*positional: Any, **named: Any) -> Any:
        return _Builder(current_builder()).run(rule.function, positional, named)

    twin = copy(rule)
    twin.function = function
    return twin
