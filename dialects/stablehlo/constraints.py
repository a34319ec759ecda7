"""What an operand may be, and the checks that many ops share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias

from xdsl.dialects import builtin
from xdsl.dialects.builtin import IntegerType, Signedness, TensorType, TupleType

from ..core.errors import InvalidIR, check
from ..core.types import Dims, Ints, Type, bit_width, tensor, view
from .attributes import Bounds, FutureType, TokenType
from .quant import quantization

_NOT_TENSORS: dict[type, str] = {TokenType: "t", TupleType: "T", builtin.MemRefType: "m", FutureType: "F"}
_KIND_NAMES = {
    "b": "boolean",
    "i": "signed integer",
    "u": "unsigned integer",
    "f": "float",
    "c": "complex",
    "q": "per-tensor quantized",
    "a": "per-axis quantized",
    "x": "index",
    "t": "token",
    "T": "tuple",
    "m": "buffer",
    "F": "future",
}


def element_kind(type: Type) -> str:
    """A key of `_KIND_NAMES`, or `O` for a type that StableHLO does not have."""
    element = type.element
    if element is None:
        return _NOT_TENSORS.get(type.attribute.__class__, "O")
    if (q := quantization(type)) is not None:
        return "O" if type.known_dtype is None else "q" if q.axis is None else "a"
    kind = type.kind
    if kind == "i":
        if not isinstance(element, IntegerType):
            return "x"
        return "O" if element.signedness.data is Signedness.SIGNED else kind
    return "O" if element.__class__ is builtin.tf32.__class__ else kind


def bounds(type: Type) -> Dims | None:
    encoding = getattr(type.attribute, "encoding", None)
    return encoding.data if encoding.__class__ is Bounds else None  # pyright: ignore[reportOptionalMemberAccess]


def bounded(type: Type, limits: Sequence[int | None]) -> Type:
    """`type` with these bounds on those of its dimensions that are dynamic."""
    kept = tuple(limit if size is None else None for size, limit in zip(dims(type), limits))
    if all(limit is None for limit in kept):
        return type.with_shape(type.dims)
    assert isinstance(type.attribute, TensorType)
    return view(TensorType(type.attribute.element_type, type.attribute.shape, Bounds(kept)))


def dims(type: Type) -> Dims:
    if type.dims is None:
        raise InvalidIR(f"expected a ranked tensor, not {type}")
    return type.dims


def members(type: Type) -> list[Type]:
    assert isinstance(type.attribute, TupleType)
    return [view(member) for member in type.attribute.types]


def tuple_of(types: Iterable[Type]) -> Type:
    return view(TupleType(tuple(type.attribute for type in types)))  # pyright: ignore[reportArgumentType]


@dataclass(frozen=True, eq=False)
class Accepts:
    """The types that an operand or a result may have."""

    kinds: str
    """Keys of `_KIND_NAMES`; `O` stands for every other type."""
    rank: int | None = None
    static: bool = False
    """Every dimension must be static, or all but one that is bounded."""
    unranked: bool = False
    reads_value: bool = False
    """Whether the op's function gets a `Vector` in place of the type."""

    def check(self, type: Type, role: str) -> None:
        kind = element_kind(type)
        if kind not in self.kinds:
            names = ", ".join(_KIND_NAMES[kind] for kind in self.kinds)
            raise InvalidIR(f"{role} cannot be {type}: it must be one of {names}")
        if kind == "T":
            for member in members(type):
                self.check(member, role)
        if type.element is None or (type.dims is None and self.unranked):
            return
        shape, limits = dims(type), bounds(type)
        if self.rank not in (None, len(shape)):
            raise InvalidIR(f"{role} must have rank {self.rank}, not be {type}")
        if limits is not None:
            check(len(limits) == len(shape), f"{type} needs one bound for each dimension")
            check(all(None in pair for pair in zip(shape, limits)), f"{type} bounds a static dimension")
        if self.static and not type.is_static:
            one_bounded = limits is not None and shape.count(None) == 1 == len(limits) - limits.count(None)
            check(one_bounded, f"{role} must have a static shape or one bounded dimension, not be {type}")
        if kind in "qa":
            _check_quantized(type)


def _check_quantized(type: Type) -> None:
    q = quantization(type)
    assert q is not None
    check(all(q.minimum <= z <= q.maximum for z in q.zero_points), f"{type} has a zero point out of range")
    if q.axis is not None:
        fits = q.axis < type.rank and agree(dims(type)[q.axis], len(q.scales))
        check(fits, f"{type} needs one scale for each index of its quantized dimension")


class Vector(NamedTuple):
    """An operand of integers, with its elements if it is a constant."""

    type: Type
    values: Ints | None

    @property
    def length(self) -> int | None:
        return dims(self.type)[0]


class Body(NamedTuple):
    """The signature of a region."""

    arguments: Sequence[Type]
    results: Sequence[Type]


Bodies: TypeAlias = Sequence[Body]
NUMBERS = "biufcq"
Tensor = Annotated[Type, Accepts(NUMBERS)]
AxisTensor = Annotated[Type, Accepts(NUMBERS + "a")]
StaticTensor = Annotated[Type, Accepts(NUMBERS + "a", static=True)]
Float = Annotated[Type, Accepts("fq")]
Inexact = Annotated[Type, Accepts("fcq")]
Pred = Annotated[Type, Accepts("b")]
Indices = Annotated[Type, Accepts("iu")]
ScalarIndex = Annotated[Type, Accepts("iu", rank=0)]
Extents = Annotated[Vector, Accepts("iux", rank=1, reads_value=True)]
StaticExtents = Annotated[Vector, Accepts("iux", rank=1, static=True, reads_value=True)]
Token = Annotated[Type, Accepts("t")]
Carried = Annotated[Type, Accepts(NUMBERS + "atm")]
Nested = Annotated[Type, Accepts(NUMBERS + "atmT")]
Anything = Annotated[Type, Accepts("".join(_KIND_NAMES) + "O", unranked=True)]


def agree(a: int | None, b: int | None) -> bool:
    return a == b or a is None or b is None


def shapes_agree(a: Sequence[int | None], b: Sequence[int | None]) -> bool:
    return len(a) == len(b) and all(map(agree, a, b))


def same_element(a: Type, b: Type) -> bool:
    return a.element is b.element or a.element == b.element


def compatible_elements(a: Type, b: Type) -> bool:
    """Equal, but for scales and zero points."""
    if same_element(a, b):
        return True
    p, q = quantization(a), quantization(b)
    return p is not None and q is not None and p.baseline == q.baseline


def compatible_shapes(a: Type, b: Type) -> bool:
    if a.is_static and b.is_static:
        return a.dims == b.dims
    return a.admits(b.dims) and all(
        size is None or limit is None or size <= limit
        for one, other in ((a, b), (b, a))
        for size, limit in zip(one.dims or (), bounds(other) or ())
    )


def compatible(a: Type, b: Type) -> bool:
    """Whether one value could have both types."""
    if a is b:
        return True
    if a.element is not None and b.element is not None:
        return compatible_shapes(a, b) and compatible_elements(a, b)
    if element_kind(a) == element_kind(b) == "T":
        return all_compatible(members(a), members(b))
    return a == b


def all_compatible(a: Sequence[Type], b: Sequence[Type]) -> bool:
    return len(a) == len(b) and all(map(compatible, a, b))


def meet(first: Type, *others: Type) -> Type:
    """`first`, with all that the compatible `others` add about its shape."""
    for other in others:
        if first.is_static:
            break
        if element_kind(first) == "T":
            first = tuple_of(map(meet, members(first), members(other)))
        elif first.dims is None:
            first = first if other.dims is None else first.with_shape(other.dims)
        elif other.dims is not None and (first.dims != other.dims or bounds(other)):
            merged = first.with_shape([b if a is None else a for a, b in zip(first.dims, other.dims)])
            pairs = zip(*(bounds(type) or [None] * merged.rank for type in (first, other)))
            first = bounded(merged, [min(set(pair) - {None}, default=None) for pair in pairs])  # pyright: ignore[reportArgumentType]
    return first


def common_shape(label: str, first: Type, *others: Type) -> Type:
    """`first`, after checking that all have one shape."""
    for other in others:
        if not compatible_shapes(first, other):
            raise InvalidIR(f"{label}: the shapes of {first} and {other} differ")
        first = meet(first, other)
    return first


def common_element(label: str, first: Type, *others: Type) -> None:
    for other in others:
        if not compatible_elements(first, other):
            raise InvalidIR(f"{label}: the element types of {first} and {other} differ")


def common_type(label: str, first: Type, *others: Type) -> Type:
    common_element(label, first, *others)
    return common_shape(label, first, *others)


def check_axes(label: str, name: str, axes: Sequence[int], rank: int, ordered: bool = False) -> None:
    """The axes are distinct dimensions of a tensor of this rank."""
    if axes and not 0 <= min(axes) <= max(axes) < rank:
        raise InvalidIR(f"{label}: {name} must lie in [0, {rank}), not be {list(axes)}")
    if len(set(axes)) != len(axes):
        raise InvalidIR(f"{label}: {name} repeat a dimension: {list(axes)}")
    if ordered and sorted(axes) != list(axes):
        raise InvalidIR(f"{label}: {name} must be sorted, not be {list(axes)}")


def check_lengths(label: str, length: int, **lists: Sequence[object] | None) -> None:
    for name, items in lists.items():
        if items is not None and len(items) != length:
            raise InvalidIR(f"{label}: {name} must have {length} entries, not {len(items)}")


def without(shape: Sequence[int | None], axes: Sequence[int]) -> list[int | None]:
    return [size for axis, size in enumerate(shape) if axis not in axes]


def scalar(type: Type) -> Type:
    return type.with_shape(())


def boolean(type: Type) -> Type:
    return with_element(type, tensor((), bool))


def with_element(type: Type, like: Type) -> Type:
    """`type`'s shape and bounds, with the element type of `like`."""
    changed = like.with_shape(type.dims)
    return changed if (limits := bounds(type)) is None else bounded(changed, limits)


def promotable(narrow: Type, wide: Type) -> bool:
    """The spec's `is_promotable`, of element types."""
    if narrow.element is None or wide.element is None:
        return False
    families = [next((f for f in ("biu", "qa") if element_kind(t) in f), t.kind) for t in (narrow, wide)]
    p, q = quantization(narrow), quantization(wide)
    if families[0] != families[1] or "O" in families or (p and q and p.expressed != q.expressed):
        return False
    return bit_width(narrow.dtype) <= bit_width(wide.dtype)


def check_reducer(
    label: str, body: Body, inputs: Sequence[Type], inits: Sequence[Type], kept: Sequence[int | None] = ()
) -> Sequence[Type]:
    """Check a region that combines two values of each input into one, and return its result types."""
    count = len(inputs)
    check(len(body.arguments) == 2 * count, f"{label}: the body must take {2 * count} arguments")
    check(len(body.results) == count, f"{label}: the body must return {count} values")
    for index, (input, init, result) in enumerate(zip(inputs, inits, body.results)):
        left, right = body.arguments[index], body.arguments[count + index]
        if result.dims is None or not (compatible(left, result) and compatible(right, result)):
            raise InvalidIR(f"{label}: the body must combine two tensors of the type it returns, {result}")
        if not (compatible_shapes(init, result) and promotable(init, result) and promotable(input, right)):
            raise InvalidIR(f"{label}: a body on {result} cannot reduce {input} starting from {init}")
        remaining = iter(kept)
        if not all(any(agree(size, other) for other in remaining) for size in result.dims):
            raise InvalidIR(f"{label}: the body's shape {result} is not part of the result's")
    return body.results


def check_predicate(label: str, body: Body) -> None:
    is_flag = len(body.results) == 1 and body.results[0] == tensor((), bool)
    check(is_flag, f"{label}: the region must return one tensor<i1>")
