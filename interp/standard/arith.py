"""`arith`. Poison gets some value; undefined behaviour is an error."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from xdsl.ir import Operation

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import ExecutionError, Unsupported
from ...dialects.core.types import Array, DType, bit_width
from ...dialects.standard.elementwise import PREDICATES
from ..registry import Kernel, Makes, binder, kernel
from ..stablehlo.kernels.conversion import convert
from ..stablehlo.kernels.elementwise import arithmetic
from ..stablehlo.kernels.fma import to_odd
from ..stablehlo.kernels.numerics import dtype_of
from .integers import signed, unsigned, wrapped

Binary: TypeAlias = Callable[[Array, Array], Array]
Reading: TypeAlias = Callable[[Array], Array]


def _truncated(a: Array, b: Array) -> Array:
    return (a - np.fmod(a, b)) // b


def _rounded_up(a: Array, b: Array) -> Array:
    return a // b + (a % b != 0)


_ON_INTEGERS: dict[str, tuple[Reading, Binary]] = {
    "arith.addi": (signed, np.add),
    "arith.subi": (signed, np.subtract),
    "arith.muli": (signed, np.multiply),
    "arith.andi": (signed, np.bitwise_and),
    "arith.ori": (signed, np.bitwise_or),
    "arith.xori": (signed, np.bitwise_xor),
    "arith.minsi": (signed, np.minimum),
    "arith.maxsi": (signed, np.maximum),
    "arith.minui": (unsigned, np.minimum),
    "arith.maxui": (unsigned, np.maximum),
    "arith.shli": (unsigned, np.left_shift),
    "arith.shrui": (unsigned, np.right_shift),
    "arith.shrsi": (signed, np.right_shift),
}
DIVISIONS: dict[str, tuple[Reading, Binary]] = {
    "arith.divsi": (signed, _truncated),
    "arith.floordivsi": (signed, np.floor_divide),
    "arith.ceildivsi": (signed, _rounded_up),
    "arith.remsi": (signed, np.fmod),
    "arith.divui": (unsigned, np.floor_divide),
    "arith.ceildivui": (unsigned, _rounded_up),
    "arith.remui": (unsigned, np.remainder),
}


def _on_integers(read: Reading, function: Binary, a: Array, b: Array) -> Array:
    return wrapped(function(read(a), read(b)), a.dtype)


def _divide(read: Reading, function: Binary, a: Array, b: Array) -> Array:
    if not np.all(b):
        raise ExecutionError("it divides by zero, which is undefined")
    return _on_integers(read, function, a, b)


@binder(*_ON_INTEGERS, makes=Makes.ELEMENTWISE)
def bind_on_integers(op: Operation) -> Kernel:
    dtype_of(op.results[0])  # refuses a width that NumPy lacks, which would not wrap
    return partial(_on_integers, *_ON_INTEGERS[op.name])


@binder(*DIVISIONS, makes=Makes.FRESH)
def bind_division(op: Operation) -> Kernel:
    return partial(_divide, *DIVISIONS[op.name])


@kernel("arith.addui_extended", makes=Makes.FRESH)
def add_with_carry(a: Array, b: Array) -> tuple[Array, Array]:
    total = _on_integers(unsigned, np.add, a, b)
    return total, unsigned(total) < unsigned(a)


@kernel("arith.mulsi_extended", "arith.mului_extended", makes=Makes.FRESH)
def whole_product(a: Array, b: Array, *, op: Operation) -> list[Array]:
    read, bits = signed if "mulsi" in op.name else unsigned, bit_width(a.dtype)
    product = np.asarray(read(a)).astype(object) * np.asarray(read(b)).astype(object)
    return [
        wrapped(np.asarray(half % (1 << bits), np.uint64), a.dtype) for half in (product, product >> bits)
    ]


_AS_IN_THE_TARGET = {
    "arith.addf": "add",
    "arith.subf": "subtract",
    "arith.mulf": "multiply",
    "arith.divf": "divide",
    "arith.remf": "remainder",
    "arith.negf": "negate",
    "arith.maximumf": "maximum",
    "arith.minimumf": "minimum",
}


@binder(*_AS_IN_THE_TARGET, makes=Makes.ELEMENTWISE)
def bind_on_floats(op: Operation) -> Kernel:
    dtype = dtype_of(op.results[0])
    return arithmetic(f"stablehlo.{_AS_IN_THE_TARGET[op.name]}", dtype, dtype)


@binder("arith.maxnumf", "arith.minnumf", makes=Makes.ELEMENTWISE)
def bind_extreme_number(op: Operation) -> Kernel:
    return np.fmax if "max" in op.name else np.fmin


_RELATIONS: dict[str, Binary] = {
    "eq": np.equal,
    "ne": lambda a, b: (a < b) | (a > b),
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "rd": lambda a, b: (a == a) & (b == b),
    "no": lambda a, b: (a < b) & (a > b),
}
"""By the last two letters of a predicate. None holds of a NaN."""


@kernel("arith.cmpi", makes=Makes.ELEMENTWISE)
def compare_integers(a: Array, b: Array, *, predicate: int) -> Array:
    name = PREDICATES["arith.cmpi"][predicate]
    read = unsigned if name.startswith("u") else signed
    return _RELATIONS[name[-2:]](read(a), read(b))


@kernel("arith.cmpf", makes=Makes.ELEMENTWISE)
def compare_floats(a: Array, b: Array, *, predicate: int) -> Array:
    name = PREDICATES["arith.cmpf"][predicate]
    name = {"false": "ono", "true": "urd"}.get(name, name)
    holds = _RELATIONS[name[-2:]](a, b)
    return holds | (a != a) | (b != b) if name.startswith("u") else holds


@kernel("arith.select", makes=Makes.ELEMENTWISE)
def select(condition: Array, on_true: Array, on_false: Array) -> Array:
    return np.where(condition, on_true, on_false)


@kernel("arith.extsi", "arith.trunci", "arith.index_cast")
def resize_signed(x: Array, *, result_dtype: DType) -> Array:
    return wrapped(signed(x), result_dtype)


@kernel("arith.extui", "arith.index_castui")
def resize_unsigned(x: Array, *, result_dtype: DType) -> Array:
    return wrapped(unsigned(x), result_dtype)


@kernel("arith.extf", "arith.truncf", makes=Makes.ELEMENTWISE)
def rounded(x: Array, *, result_dtype: DType) -> Array:
    """Once. ml_dtypes would round to a single first."""
    if result_dtype.type.__module__ != "numpy" and x.itemsize >= 4:
        single = x.astype(np.float32)
        low = x.dtype.type(0) if x.dtype.kind == "f" else x & 0xFFFF  # a double may lack room for these bits
        x = to_odd(single, (x - low).astype(np.float64) - single + low)
    return convert(x, result_dtype=result_dtype)


@kernel("arith.sitofp", "arith.uitofp")
def to_float(x: Array, *, result_dtype: DType, op: Operation) -> Array:
    return rounded(signed(x) if "sitofp" in op.name else unsigned(x), result_dtype=result_dtype)


@kernel("arith.fptosi", "arith.fptoui")
def to_integer(x: Array, *, result_dtype: DType, op: Operation) -> Array:
    return wrapped(convert(x, result_dtype=np.dtype("i8" if "fptosi" in op.name else "u8")), result_dtype)


@kernel("arith.bitcast", makes=Makes.VIEW)
def bitcast(x: Array, *, result_dtype: DType) -> Array:
    return x.view(result_dtype)


@binder("arith.constant")
def bind_constant(op: Operation) -> Kernel:
    if (array := constant_of(op.results[0])) is None:
        raise Unsupported("this constant's value is not in the file, or has no NumPy type", op)
    return lambda: array
