"""Writing IR as expressions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, FunctionType, LocationAttr, ModuleOp, StringAttr, UnknownLoc
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue

from .attributes import stock_constant
from .dim import Atom, Dim, Size, Undecided
from .errors import Declined, InvalidIR, PasswrightError, Unsupported, check
from .size_arithmetic import SizeArithmetic
from .sizes import Sizes, sizes_of
from .types import Array, Dims, DType, Ints, Type, kind_of, view
from .xdsl_private import append, new_op, unchecked

if TYPE_CHECKING:
    from .ops import OpDef

Operand: TypeAlias = "Value | ArrayLike | Dim | Sequence[int | Dim] | Operation | SSAValue | None"
Results: TypeAlias = Type | Sequence[Type] | int | None
_MAIN = StringAttr("main")


def _operator(name: str, reflected: bool = False) -> Callable[..., "Value"]:
    def apply(*operands: Any) -> "Value":
        return current_builder().operator(name, operands[::-1] if reflected else operands)

    return apply


class Value:
    """An SSA value in an expression. Operators build ops of the builder's dialect; `==` is identity."""

    __slots__ = ("ssa",)
    __array_ufunc__ = None  # so that `array * value` comes here

    def __init__(self, ssa: SSAValue) -> None:
        self.ssa = ssa

    @property
    def type(self) -> Type:
        return view(self.ssa.type)

    @property
    def shape(self) -> Ints:
        return self.type.shape

    @property
    def dims(self) -> Dims | None:
        return self.type.dims

    @property
    def sizes(self) -> Sizes:
        """An `int` or a `Dim` for each axis. A comparison of them that may go either way declines the rule."""
        return sizes_of(self.ssa)

    @property
    def rank(self) -> int:
        return self.type.rank

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def kind(self) -> str:
        return self.type.kind

    @property
    def op(self) -> Operation | None:
        """The op that defines this value; None for an argument."""
        return self.ssa.op if isinstance(self.ssa, OpResult) else None

    @property
    def constant(self) -> Array | None:
        """The value, if it is the same in every run."""
        builder = _BUILDER.get(None)
        return constant_of(self.ssa) if builder is None else builder.peek(self.ssa)

    def known(self) -> Array:
        """The value. A lowering may specialise on the call's arguments to learn it. Declines if it can't."""
        if (array := current_builder().demand(self.ssa)) is None:
            raise Declined(f"an operand of type {self.type} is not a constant")
        return array

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self.ssa is other.ssa

    def __hash__(self) -> int:
        return hash(self.ssa)

    def __bool__(self) -> bool:
        raise TypeError("an IR value is neither true nor false: test `is None`, or read its `.constant`")

    def __repr__(self) -> str:
        return f"Value({self.type})"

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lt__, __le__, __gt__, __ge__ = _operator("lt"), _operator("le"), _operator("gt"), _operator("ge")
    __neg__, __invert__, __matmul__ = _operator("neg"), _operator("not"), _operator("matmul")


def constant_of(value: SSAValue) -> Array | None:
    if (definition := getattr(owner := value.owner, "definition", None)) is not None:
        return definition.constant(owner)
    return None if isinstance(owner, Block) or owner.operands else stock_constant(value)


class Vocabulary:
    """How a dialect spells constants, absent operands, operators and the end of a region."""

    def constant(self, array: Array) -> Value:
        raise NotImplementedError

    def constant_like(self, array: Array, type: Type) -> Value:
        """Where it matters, a scalar if `type` is one, and with its element type."""
        return self.constant(array)

    def absent(self) -> Value:
        raise InvalidIR("this dialect has no empty operands")

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        """One of add sub mul div pow and or xor lt le gt ge neg not matmul, broadcasting as in NumPy.

        Sizes need more: eq min max where, `vector` to give a scalar an axis, and `concatenate` for vectors.
        """
        raise Unsupported(f"this dialect has no operator for '{name}'")

    def spellings(self, name: str, operands: Sequence[Operand]) -> Sequence[Value]:
        """In a pattern, whose operands have no types: each op that an operator may stand for."""
        return [self.operator(name, operands)]

    def axis_size(self, x: Value, axis: int) -> Value:
        """As a scalar of `i64`."""
        raise Declined("this dialect cannot compute with sizes")

    def result_sizes(self, result: SSAValue) -> Sequence[Size | None]:
        """What the sizes of an op's operands say of those of its result, if anything."""
        return ()

    def terminate(self, results: Sequence[Value]) -> None:
        raise NotImplementedError

    def value(self, operand: Operand, like: Value | None = None) -> Value:
        """NumPy values keep their dtype, and so do lists. A bare number takes the dtype of `like`."""
        if isinstance(operand, Value):
            return operand
        if operand is None:
            return self.absent()
        if isinstance(operand, Operation | SSAValue):
            return _adopted(SSAValue.get(operand))
        if like is not None and type(operand) in (bool, int, float, complex):
            return self.constant_like(self.literal(operand, like.dtype), like.type)
        if (array := np.asarray(operand)).dtype == object and any(isinstance(n, Dim) for n in array.flat):
            return current_builder().sizes(array.tolist())
        return self.constant(array.astype(np.int64) if array.size == 0 and array is not operand else array)

    @staticmethod
    def literal(number: Any, dtype: DType) -> Array:
        with np.errstate(all="ignore"):
            array = np.asarray(number).astype(dtype)
        if kind_of(dtype) in "biu" and array.item() != number:
            raise Declined(f"{number} is not a value of {dtype}")
        return array


_BUILDER: ContextVar["Builder"] = ContextVar("builder")


def _adopted(value: SSAValue) -> Value:
    """A value that was made with xDSL's own calls. Its ops join the block, if they are in none."""
    if not isinstance(op := value.owner, Operation) or op.parent is not None:
        return Value(value)
    for operand in op.operands:
        _adopted(operand)
    current_builder().insert(op)
    return Value(value)


def active_builder() -> "Builder | None":
    return _BUILDER.get(None)


def current_builder() -> "Builder":
    if (builder := _BUILDER.get(None)) is None:
        raise InvalidIR("ops can be built only inside a rule or `build_module`")
    return builder


class Builder:
    """Appends the ops of an expression to a block, while it is `active`."""

    also_declines: tuple[type[PasswrightError], ...] = (Undecided,)

    def __init__(self, block: Block, vocabulary: Vocabulary, location: LocationAttr | None = None) -> None:
        self.block = block
        self.vocabulary = vocabulary
        self.location: LocationAttr = location or UnknownLoc()

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _BUILDER.set(self)
        try:
            yield
        finally:
            _BUILDER.reset(token)

    def emit(
        self,
        definition: "OpDef",
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        try:
            values = definition.coerce(operands)
            bodies = regions and [self._body(definition, values, each) for each in regions]
            op = definition.create(values, attributes, result, bodies)
        except InvalidIR as error:
            raise InvalidIR(f"cannot build {definition.name}: {error.message}") from error
        op.location = self.location
        return self.insert(op)

    def _body(self, definition: "OpDef", operands: Sequence[Value], given: Any) -> Region:
        """Another op's region is copied, and a function or an op becomes one."""
        if isinstance(given, Region):
            return given if given.parent is None else given.clone()
        return region(definition.body_types(operands), given, definition.vocabulary)

    def insert(self, op: Operation) -> Sequence[Value]:
        append(self.block, op)
        return [Value(result) for result in op.results]

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        return self.vocabulary.operator(name, operands)

    def sizes(self, sizes: Size | Sequence[Size]) -> Value:
        """A scalar or a vector of `i64` that holds them."""
        return SizeArithmetic(self.vocabulary, self._read_symbol).of(sizes)

    def _read_symbol(self, atom: Atom) -> Value:
        if atom.origin is None or (source := atom.origin[0]).owner.parent is None:
            raise Declined(f"the size {atom} cannot be read here")
        return self.vocabulary.axis_size(Value(source), atom.origin[1])

    def assume(self, least: Size, size: Size, most: Size | None, message: str) -> None:
        """A constraint of an op. What a symbolic size leaves open, the lowered function asserts."""
        check(least <= size and (most is None or size <= most), message)

    def symbolic(self, value: Value) -> Array | None:
        """Its entries, if they follow from symbolic sizes."""
        return None

    def peek(self, value: SSAValue) -> Array | None:
        return constant_of(value)

    def demand(self, value: SSAValue) -> Array | None:
        return self.peek(value)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Build in another block. If that fails, nothing keeps using the values around it."""
        outer, self.block = self.block, block
        try:
            yield
        except PasswrightError:
            block.drop_all_references()
            raise
        finally:
            self.block = outer


def as_values(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def constant(value: ArrayLike, dtype: DTypeLike | None = None) -> Value:
    """A constant in the builder's dialect."""
    return current_builder().vocabulary.constant(np.asarray(value, dtype))


def region(types: Sequence[Type], body: Callable[..., Any], vocabulary: Vocabulary | None = None) -> Region:
    """A region with arguments of these types, which yields what `body` returns for them."""
    builder, block = current_builder(), Block(arg_types=[type.attribute for type in types])
    vocabulary = vocabulary or builder.vocabulary
    with builder.inside(block):
        results = as_values(body(*map(Value, block.args)))
        vocabulary.terminate([vocabulary.value(result) for result in results])
    return Region(block)


def build_module(types: Sequence[Type], body: Callable[..., Any], vocabulary: Vocabulary) -> ModuleOp:
    """A module whose `main` takes arguments of these types and returns what `body` returns for them."""
    block = Block(arg_types=[type.attribute for type in types])
    with Builder(block, vocabulary).active():
        results = [vocabulary.value(result) for result in as_values(body(*map(Value, block.args)))]
    return module_of(block, results)


def module_of(block: Block, results: Sequence[Value]) -> ModuleOp:
    """A module whose `main` is this block, returning these values."""
    append(block, last := new_op(func.ReturnOp, [result.ssa for result in results]))
    inputs, outputs = (unchecked(ArrayAttr, data=types) for types in (block.arg_types, last.operand_types))
    properties = {"sym_name": _MAIN, "function_type": unchecked(FunctionType, inputs=inputs, outputs=outputs)}
    return new_op(
        ModuleOp, regions=[Region(Block([new_op(func.FuncOp, (), (), properties, regions=[Region(block)])]))]
    )
