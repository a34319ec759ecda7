"""Tensor types as shapes and NumPy dtypes."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, TypeAlias, TypeGuard

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray
from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    ComplexType,
    IntAttr,
    IntegerType,
    NoneAttr,
    Signedness,
    TensorType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute

from .dim import Dim, Size
from .errors import Declined, Unsupported
from .xdsl_private import unchecked

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Ints: TypeAlias = tuple[int, ...]
Dims: TypeAlias = tuple[int | None, ...]
"""A ranked shape. None is a dynamic dimension."""

_NO_ENCODING = NoneAttr()
_INTEGERS = {2: (ml_dtypes.int2, ml_dtypes.uint2), 4: (ml_dtypes.int4, ml_dtypes.uint4)} | {
    bits: (f"int{bits}", f"uint{bits}") for bits in (8, 16, 32, 64)
}
_FLOATS: dict[DTypeLike, Attribute] = {
    np.float16: builtin.f16,
    np.float32: builtin.f32,
    np.float64: builtin.f64,
    ml_dtypes.bfloat16: builtin.bf16,
    ml_dtypes.float4_e2m1fn: builtin.f4E2M1FN,
    ml_dtypes.float6_e2m3fn: builtin.f6E2M3FN,
    ml_dtypes.float6_e3m2fn: builtin.f6E3M2FN,
    ml_dtypes.float8_e3m4: builtin.f8E3M4,
    ml_dtypes.float8_e4m3: builtin.f8E4M3,
    ml_dtypes.float8_e4m3b11fnuz: builtin.f8E4M3B11FNUZ,
    ml_dtypes.float8_e4m3fn: builtin.f8E4M3FN,
    ml_dtypes.float8_e4m3fnuz: builtin.f8E4M3FNUZ,
    ml_dtypes.float8_e5m2: builtin.f8E5M2,
    ml_dtypes.float8_e5m2fnuz: builtin.f8E5M2FNUZ,
    ml_dtypes.float8_e8m0fnu: builtin.f8E8M0FNU,
}
_KINDS: dict[str, dict[DTypeLike, Attribute]] = {
    "b": {np.bool_: builtin.i1},
    "i": {signed: IntegerType(bits) for bits, (signed, _) in _INTEGERS.items()},
    "u": {unsigned: IntegerType(bits, Signedness.UNSIGNED) for bits, (_, unsigned) in _INTEGERS.items()},
    "f": _FLOATS,
    "c": {np.complex64: ComplexType(builtin.f32), np.complex128: ComplexType(builtin.f64)},
}
_KIND_OF = {np.dtype(dtype): kind for kind, table in _KINDS.items() for dtype in table}
_ELEMENTS = {np.dtype(dtype): element for table in _KINDS.values() for dtype, element in table.items()}
_DTYPES: dict[Attribute, DType] = (
    {element: dtype for dtype, element in _ELEMENTS.items()}
    | {IntegerType(bits, Signedness.SIGNED): np.dtype(signed) for bits, (signed, _) in _INTEGERS.items()}
    | {builtin.IndexType(): np.dtype(np.int64), builtin.tf32: np.dtype(np.float32)}
)
_SCALARS = (IntegerType, builtin.IndexType, ComplexType, *map(type, _FLOATS.values()))


def limits_of(dtype: DType) -> Any:
    """Its `finfo` or `iinfo`."""
    info: Any = ml_dtypes.iinfo if kind_of(dtype) in "iu" else ml_dtypes.finfo
    return info(dtype)


def is_array(value: object) -> TypeGuard[Array]:
    """A NumPy scalar serves as one."""
    return isinstance(value, np.ndarray | np.generic)


def kind_of(dtype: DTypeLike) -> str:
    """One of `biufc`, or `O` for what is not a number. `dtype.kind` misreads ml_dtypes' types."""
    return _KIND_OF.get(np.dtype(dtype), "O")


@cache
def bit_width(dtype: DType) -> int:
    if kind_of(dtype) in "iu":
        return ml_dtypes.iinfo(dtype).bits
    if kind_of(dtype) == "f":
        return ml_dtypes.finfo(dtype).bits
    return 1 if dtype == np.bool_ else 8 * dtype.itemsize


def element_type(element: DTypeLike | Attribute) -> Attribute:
    if isinstance(element, Attribute):
        return element
    if (found := _ELEMENTS.get(np.dtype(element))) is None:
        raise Unsupported(f"no element type holds NumPy's {np.dtype(element)}")
    return found


def element_dtype(element: Attribute) -> DType | None:
    """How NumPy stores the element. A dialect's own element type says so in `numpy_dtype`."""
    own = getattr(element, "numpy_dtype", None)
    return _DTYPES.get(element) if own is None else own


@dataclass(frozen=True, slots=True, eq=False)
class Type:
    """A view of an MLIR type. Asking for something that it does not know declines the rule that asks."""

    attribute: Attribute
    element: Attribute | None
    """None if this is not a tensor."""
    dims: Dims | None
    """None if this is unranked, or neither a tensor nor a scalar."""
    known_dtype: DType | None
    is_static: bool
    sizes: tuple[Size, ...] | None = None
    """Only while a function is lowered for all sizes: `dims`, with a `Dim` for each dynamic one."""

    @property
    def shape(self) -> Ints:
        """Its `sizes` if it has those: they compute as numbers do."""
        if not self.is_static and not self.sizes:
            raise Declined(f"the shape of {self} is not static")
        return self.sizes or self.dims  # pyright: ignore[reportReturnType]

    @property
    def rank(self) -> int:
        if self.dims is None:
            raise Declined(f"the rank of {self} is not known")
        return len(self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        if self.known_dtype is None:
            raise Declined(f"{self} has no NumPy dtype")
        return self.known_dtype

    @property
    def kind(self) -> str:
        return "O" if self.known_dtype is None else _KIND_OF.get(self.known_dtype, "O")

    @property
    def has_shape(self) -> bool:
        return self.is_static or bool(self.sizes)

    @property
    def is_scalar(self) -> bool:
        """A bare number, such as `i32`. It runs as a tensor of rank 0 does."""
        return self.element is None and self.known_dtype is not None

    @property
    def is_plain(self) -> bool:
        """Whether it is the tensor type that its dtype stands for."""
        return self.element is not None and not isinstance(self.element, builtin.IndexType)

    def with_shape(self, dims: Sequence[Size | None] | None) -> "Type":
        if self.element is None:
            raise Declined(f"{self} is not a tensor")
        return tensor(dims, self.element)

    def with_element(self, element: DTypeLike | Attribute) -> "Type":
        return scalar(element) if self.is_scalar else tensor(self.sizes or self.dims, element)

    def admits(self, dims: Sequence[int | None] | None) -> bool:
        """Whether one tensor could have both this type's shape and `dims`."""
        if self.dims is None or dims is None:
            return True
        return len(dims) == len(self.dims) and all(
            a == b or a is None or b is None for a, b in zip(self.dims, dims)
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Type) and self.attribute == other.attribute)

    def __hash__(self) -> int:
        return hash((self.dims, self.known_dtype))

    def __repr__(self) -> str:
        # Rules spell types in the reasons that they may never give.
        if (text := self.attribute.__dict__.get("_text")) is None:
            text = vars(self.attribute)["_text"] = str(self.attribute)
        return text


def view(attribute: Attribute) -> Type:
    # Kept on the attribute, because hashing an xDSL type costs more than making the view.
    found = attribute.__dict__.get("_view")
    if found is None:
        element, dims = None, None
        if isinstance(attribute, TensorType | UnrankedTensorType):
            element = attribute.element_type
        if isinstance(attribute, TensorType):
            dims = tuple(None if size == DYNAMIC_INDEX else size for size in attribute.get_shape())
        dtype = None if element is None else element_dtype(element)
        if isinstance(attribute, _SCALARS) and (dtype := _DTYPES.get(attribute)) is not None:
            dims = ()
        found = Type(attribute, element, dims, dtype, dims is not None and None not in dims)
        vars(attribute)["_view"] = found
    return found


def scalar(element: DTypeLike | Attribute) -> Type:
    return view(element_type(element))


def spellings(shape: Ints, dtype: DType) -> list[Type]:
    """The scalars of this dtype, and its tensors of this shape."""
    elements = [element_type(dtype), *[builtin.IndexType()] * (dtype == np.int64)]
    return [*map(scalar, elements), *(tensor(shape, element) for element in elements)]


def tensor(dims: Sequence[Size | None] | None, element: DTypeLike | Attribute) -> Type:
    """The type `tensor<dims x element>`; unranked if `dims` is None."""
    return _tensor(None if dims is None else tuple(dims), element)  # pyright: ignore[reportArgumentType]


@lru_cache(maxsize=1 << 14)
def _tensor(dims: Dims | None, element: Any) -> Type:
    if dims is None:
        return view(UnrankedTensorType(element_type(element)))
    if any(isinstance(size, Dim) for size in dims):
        return _with_sizes(dims, element)
    if any(size is not None and size < 0 for size in dims):
        raise Unsupported(f"the shape {list(dims)} has a negative dimension")
    sizes = tuple(unchecked(IntAttr, data=DYNAMIC_INDEX if size is None else int(size)) for size in dims)
    shape = unchecked(ArrayAttr, data=sizes)
    return view(unchecked(TensorType, shape=shape, element_type=element_type(element), encoding=_NO_ENCODING))


def _with_sizes(sizes: Any, element: Any) -> Type:
    plain = tensor([None if isinstance(size, Dim) else size for size in sizes], element)
    if any(size is None for size in sizes):
        return plain
    own = copy(plain.attribute)  # equal to the plain one, with a view of its own
    vars(own)["_view"] = found = replace(plain, attribute=own, sizes=sizes)
    return found
