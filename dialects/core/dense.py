"""The tensor constant: a NumPy buffer that compares by its bits."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from xdsl.ir import Attribute, BuiltinAttribute, Data
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from .dense_syntax import format_dense, is_splat, parse_dense, raw_bits
from .types import Array, Type, tensor, view


class TensorAttr(Data[Any], BuiltinAttribute):
    """`dense<...> : tensor<...>`. `data` is a read-only array; a splat is a view of one element."""

    name = "passwright.dense"
    data: Array
    type: Attribute
    _written: Array | None

    def __init__(self, array: ArrayLike, type: Type | Attribute | None = None) -> None:
        """Shares the array's memory, so the caller must not write to it later."""
        if type is None:
            array = np.asarray(array)
            type = tensor(array.shape, array.dtype)
        typed = type if isinstance(type, Type) else view(type)
        data = np.asarray(array, typed.dtype)
        # MLIR keeps the element of an empty splat.
        written = data if data.size == 1 and not typed.size else None
        data = data.view() if data.shape == typed.shape else np.broadcast_to(data, typed.shape)
        data.flags.writeable = False
        vars(self).update(data=data, type=typed.attribute, _written=written)

    def get_type(self) -> Attribute:
        return self.type

    def get_values(self) -> tuple[Any, ...]:
        """As on xDSL's own dense attribute, for patterns written against that. Prefer `data`."""
        return tuple(self.data.ravel().tolist())

    def is_splat(self) -> bool:
        return is_splat(self.data)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorAttr) or self.type != other.type:
            return False
        return self is other or same_bits(self.data, other.data)

    def __hash__(self) -> int:
        sample = self.data.flat[:16]
        return hash((self.data.shape, tuple(sample) if sample.dtype == object else sample.tobytes()))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.raise_error("write a tensor constant as dense<...>")

    def print_parameter(self, printer: Printer) -> None:
        self.print_builtin(printer)

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(
            f"dense<{format_dense(self.data if self._written is None else self._written)}> : "
        )
        printer.print_attribute(self.type)


def same_bits(a: Array, b: Array) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if a.size and not any(a.strides) and not any(b.strides):
        a, b = a.flat[:1], b.flat[:1]
    return np.array_equal(raw_bits(a), raw_bits(b))


def parse_tensor_attr(parser: AttrParser) -> TensorAttr:
    """Read `dense<...> : type`. Works with any xDSL parser, so stock `xdsl-opt` gets the same bits."""
    array, type = parse_dense(parser)
    return TensorAttr(array, type)
