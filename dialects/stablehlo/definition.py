"""An op is one function: its signature is the schema, and its body checks and infers.

    @op(Syntax(dims="permutation"))
    def transpose(operand: Tensor, *, permutation: I64s) -> Type:
        check(sorted(permutation) == list(range(operand.rank)), "transpose_c2: ...")
        return operand.with_shape([operand.dims[axis] for axis in permutation])

The builder takes the result type from it, and the verifier holds the declared type to it.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import OpTrait, Pure, RecursiveMemoryEffect

from ..core.broadcasting import broadcast_shape
from ..core.builder import Operand, Results, Value, Vocabulary, constant_of, current_builder
from ..core.dense import TensorAttr
from ..core.dim import Dim, Size, are_same
from ..core.errors import Declined, InvalidIR, Unsupported, check
from ..core.ops import MANY_OPERANDS, Op, OpDef, attributes_of
from ..core.types import Array, Ints, Type, tensor, view
from ..core.xdsl_private import likeness, new_op, successor_blocks
from .constraints import NUMBERS, Accepts, Body, Vector, agree, compatible, meet
from .schema import REQUIRED, Schema, body_of
from .syntax import Syntax

Inference: TypeAlias = Callable[..., Type | Sequence[Type]]
PURE, RECURSIVE, EFFECTS = (Pure(),), (RecursiveMemoryEffect(),), ()
OPS: dict[str, "HloOp"] = {}
"""Every op of these dialects, by its full name."""

_MOST_REMEMBERED = 1024
_OPERATORS = {"sub": "subtract", "mul": "multiply", "div": "divide", "pow": "power", "neg": "negate"}
_OPERATORS |= {"min": "minimum", "max": "maximum", "where": "select"}


def _build(mnemonic: str, *operands: Operand, **attributes: Any) -> Value:
    return OPS[f"stablehlo.{mnemonic}"](*operands, **attributes)


def as_sizes(shape: Iterable[Any]) -> Ints:
    """NumPy's integers become Python's."""
    return tuple(size if type(size) in (int, Dim) else int(size) for size in shape)


def broadcast_to(x: Value, shape: Iterable[Size], axes: Iterable[int] | None = None) -> Value:
    """`axes` says where each axis of `x` goes; by default they go last."""
    sizes = as_sizes(shape)
    placed = list(range(len(sizes) - x.rank, len(sizes)) if axes is None else axes)
    if are_same(sizes, x.shape) and placed == list(range(x.rank)):
        return x
    return _build("broadcast_in_dim", x, broadcast_dimensions=placed, result=x.type.with_shape(sizes))


def splat(number: Array, shape: Sequence[Any]) -> Value:
    if any(isinstance(size, Dim) for size in shape):
        return broadcast_to(VOCABULARY.constant(number), shape)
    return VOCABULARY.constant(np.broadcast_to(number, shape))


def splat_like(number: Array, like: Value) -> Value:
    """A tensor of one number, with a shape that may be known only at run time."""
    if like.type.is_static:
        return splat(number, like.shape)
    sizes = (_build("get_dimension_size", like, dimension=axis) for axis in range(like.rank))
    shape = _build(
        "concatenate", *(_build("reshape", n, result=n.type.with_shape([1])) for n in sizes), dimension=0
    )
    type = like.type.with_element(number.dtype)
    return _build("dynamic_broadcast_in_dim", number, shape, broadcast_dimensions=(), result=type)


def matmul(lhs: Value, rhs: Value) -> Value:
    """`np.matmul`."""
    check(lhs.rank and rhs.rank, "a matrix product needs operands of rank 1 or more")
    left, right = list(lhs.dims or ()), list(rhs.dims or ())
    check(agree(left[-1], right[max(rhs.rank - 2, 0)]), f"cannot multiply {left} by {right}")
    batch: Ints = ()
    if lhs.rank > 1 and rhs.rank > 2:
        batch = broadcast_shape(lhs.shape[:-2], rhs.shape[:-2])
        lhs, rhs = (broadcast_to(side, batch + side.shape[-2:]) for side in (lhs, rhs))
    return _build(
        "dot_general",
        lhs,
        rhs,
        lhs_batching_dimensions=range(len(batch)),
        rhs_batching_dimensions=range(len(batch)),
        lhs_contracting_dimensions=[lhs.rank - 1],
        rhs_contracting_dimensions=[max(rhs.rank - 2, 0)],
    )


class HloVocabulary(Vocabulary):
    def constant(self, array: Array) -> Value:
        return _build("constant", value=array)

    def value(self, operand: Operand, like: Value | None = None) -> Value:
        if not isinstance(operand, Dim):
            return super().value(operand, like)
        size = current_builder().sizes(operand)
        return size if like is None else _build("convert", size, result=size.type.with_element(like.dtype))

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        if name == "matmul":
            return matmul(*map(self.value, operands))
        if name == "vector":
            return _build("reshape", x := self.value(operands[0]), result=x.type.with_shape([1]))
        if name == "concatenate":
            return _build(name, *operands, dimension=0)
        if name in ("eq", "lt", "le", "gt", "ge"):
            return _build("compare", *operands, comparison_direction=name.upper())
        return _build(_OPERATORS.get(name, name), *operands)

    def spellings(self, name: str, operands: Sequence[Operand]) -> Sequence[Value]:
        if name == "matmul":
            raise Unsupported("what `@` is in StableHLO depends on the ranks")
        if name not in ("lt", "le", "gt", "ge"):
            return super().spellings(name, operands)
        orders = (None, "FLOAT", "SIGNED", "UNSIGNED")
        return [
            _build("compare", *operands, comparison_direction=name.upper(), compare_type=x) for x in orders
        ]

    def axis_size(self, x: Value, axis: int) -> Value:
        return _build("convert", _build("get_dimension_size", x, dimension=axis), result=tensor((), np.int64))

    def result_sizes(self, result: SSAValue) -> Sequence[Size | None]:
        op = result.owner
        assert isinstance(op, Op)
        shapes = [sizes for x in op.operands if (sizes := Value(x).sizes)]
        if op.name == "stablehlo.transpose":
            return [shapes[0][axis] for axis in attributes_of(op)["permutation"]]
        return shapes[0] if op.definition.is_elementwise else ()

    def terminate(self, results: Sequence[Value]) -> None:
        current_builder().emit(OPS["stablehlo.return"], results, {}, None, ())


VOCABULARY = HloVocabulary()


class HloOp(OpDef):
    def __init__(
        self,
        name: str,
        function: Inference,
        syntax: Syntax | None = None,
        *,
        kinds: str = NUMBERS,
        traits: Sequence[OpTrait] = PURE,
        elementwise: bool = False,
        commutative: bool = False,
        view_of: Callable[[Operation], Array | None] | None = None,
        also_verify: Callable[[Operation], None] | None = None,
    ) -> None:
        """`view_of` gives the op's value if it is a constant. `also_verify` may look beyond the op."""
        super().__init__(name if "." in name else f"stablehlo.{name}", VOCABULARY, traits)
        self.function, self.syntax, self.kinds = function, syntax, kinds
        self.has_syntax = syntax is not None
        self.is_elementwise, self.is_commutative = elementwise, commutative
        self._view_of, self._also_verify = view_of, also_verify
        self._needs_ranks = self.name.startswith("stablehlo.")
        self._valid: dict[Hashable, object] = {}
        """The likenesses of valid ops, each with what must live for it to hold."""
        OPS[self.name] = self

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.function, Accepts(self.kinds, unranked=not self._needs_ranks))

    @cached_property
    def defaults(self) -> Mapping[str, Any]:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.schema.optional | (self.schema.flat[1].defaults() if self.schema.flat else {})

    @cached_property
    def op_class(self) -> type[Op]:
        made = super().op_class

        def create(*, attributes: Mapping[str, Attribute] = {}, **parts: Any) -> Op:
            # Text may give an op's own attributes among the discardable ones.
            if attributes and (own := {n: a for n, a in attributes.items() if n in self.schema.codecs}):
                parts["properties"] = {**own, **parts.get("properties", {})}
                attributes = {name: value for name, value in attributes.items() if name not in own}
            op = new_op(made, attributes=attributes, **parts)
            for name, attribute in op.properties.items():
                if (codec := self.schema.codecs.get(name)) is not None:
                    op.properties[name] = codec.modernize(attribute)
            return op

        made.create = staticmethod(create)  # pyright: ignore[reportAttributeAccessIssue]
        return made

    def decode(self, op: Operation) -> dict[str, Any]:
        values = self.schema.read(op.properties)
        if self.schema.flat is not None:
            values.update(values.pop(self.schema.flat[0]).items())
        return values

    def encode(self, attributes: Mapping[str, Any]) -> dict[str, Attribute]:
        return self.schema.write(attributes)

    @cached_property
    def attribute_names(self) -> Collection[str]:  # pyright: ignore[reportIncompatibleMethodOverride]
        codecs, flat = self.schema.codecs, self.schema.flat
        return codecs.keys() if flat is None else {*codecs, *flat[1].fields()} - {flat[0]}

    @property
    def operand_counts(self) -> range:
        return range(least := len(self.schema.operands), MANY_OPERANDS if self.schema.variadic else least + 1)

    def body_types(self, operands: Sequence[Value]) -> Sequence[Type]:
        elements = [x.type.with_shape(()) for x in operands]
        match self.name.removeprefix("stablehlo."):
            case "reduce" | "reduce_window" | "scatter":
                return elements[: len(elements) // 2] * 2
            case "all_reduce" | "reduce_scatter" | "select_and_scatter":
                return elements[:1] * 2
            case "sort":
                return [each for each in elements for _ in range(2)]
            case "map":
                return elements
            case "while":
                return [x.type for x in operands]
            case "if" | "case":
                return []
            case _:
                return super().body_types(operands)

    def as_decoded(self, name: str, value: Any) -> Any:
        codecs, flat = self.schema.codecs, self.schema.flat
        if name not in codecs and flat is not None:
            return dict(flat[1]({name: value}).items())[name]
        stored = value if isinstance(value, Attribute) else codecs[name].encode(value)
        return self.defaults.get(name) if stored is None else codecs[name].decode(stored)

    def coerce(self, operands: Sequence[Operand]) -> list[Value]:
        """A bare number takes the dtype of an operand of the same kind. Elementwise operands broadcast."""
        roles = [accepts for _, accepts in self.schema.roles(len(operands))]
        likes = {role: o for role, o in zip(roles[::-1], operands[::-1]) if isinstance(o, Value)}
        if not self.is_elementwise:
            return [VOCABULARY.value(operand, likes.get(role)) for operand, role in zip(operands, roles)]
        operands = [
            VOCABULARY.value(o, likes.get(role)) if isinstance(o, Dim) else o
            for o, role in zip(operands, roles)
        ]
        unsized = (o for o in operands if isinstance(o, Value) and not o.type.has_shape)
        dynamic = next(unsized, None)
        shapes = (o.shape if isinstance(o, Value) else np.asarray(o).shape for o in operands)
        shape = broadcast_shape(*shapes) if dynamic is None else ()
        values: list[Value] = []
        for operand, role in zip(operands, roles):
            if role in likes and type(operand) in (bool, int, float, complex):
                number = VOCABULARY.literal(operand, likes[role].dtype)
                operand = splat(number, shape) if dynamic is None else splat_like(number, dynamic)
            value = VOCABULARY.value(operand)
            values.append(broadcast_to(value, shape) if dynamic is None else value)
        return values

    def create(
        self,
        operands: Sequence[Value],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Operation:
        stored, values = self.encode(attributes), [operand.ssa for operand in operands]
        declared = None if result is None or isinstance(result, int) else _as_list(result)
        inferred = self._infer(values, stored, regions, declared)
        types = [type.attribute for type in (inferred if declared is None else declared)]
        return self.op_class.create(operands=values, result_types=types, properties=stored, regions=regions)

    def _infer(
        self,
        operands: Sequence[SSAValue],
        stored: Mapping[str, Attribute],
        regions: Sequence[Region],
        declared: Sequence[Type] | None,
    ) -> Sequence[Type]:
        schema = self.schema
        arguments: list[Any] = []
        for operand, (name, accepts) in zip(operands, schema.roles(len(operands))):
            accepts.check(type := view(operand.type), name)
            arguments.append(Vector(type, _integers(operand)) if accepts.reads_value else type)
        keywords = schema.read(stored)
        if regions or schema.regions or schema.branches:
            keywords |= schema.bodies(regions)
        if schema.result is not None and declared is not None:
            for type in declared:
                schema.result_accepts.check(type, "the result")
            check(schema.result.name == "results" or len(declared) == 1, "expected one result")
            keywords[schema.result.name] = declared if schema.result.name == "results" else declared[0]
        elif schema.result is not None and schema.result.default is REQUIRED:
            raise InvalidIR("its result type cannot be inferred: pass result=")
        inferred = _as_list(self.function(*arguments, **keywords))
        if declared is not None and not (
            len(declared) == len(inferred) and all(map(self._fits, declared, inferred))
        ):
            raise InvalidIR(f"the results must have types {list(inferred)}, not {list(declared)}")
        return inferred

    def _fits(self, declared: Type, inferred: Type) -> bool:
        if declared is inferred:
            return True
        if declared.element is not None:
            Accepts(NUMBERS + "axO", unranked=not self._needs_ranks).check(declared, "the result")
        return compatible(declared, inferred)

    def verify(self, op: Operation) -> None:
        """After a pass most ops are as they were, and in a model most are like another. Those pass at once."""
        if successor_blocks(op) or not self._is_judged_alone:
            self._verify(op)
            return
        bodies = [body_of(region) for region in op.regions]
        if (key := (likeness(op), *map(_identities, bodies))) not in self._valid:
            self._verify(op)
            if len(self._valid) >= _MOST_REMEMBERED:
                self._valid.clear()
            if not any(map(_is_large, attributes := (*op.properties.values(), *op.attributes.values()))):
                self._valid[key] = attributes, op.operand_types, op.result_types, bodies

    @cached_property
    def _is_judged_alone(self) -> bool:
        """Whether its attributes, its types and those of its bodies are all that its verifier reads."""
        roles = [*self.schema.operands, *filter(None, [self.schema.variadic])]
        return self._also_verify is None and not any(accepts.reads_value for _, accepts in roles)

    def _verify(self, op: Operation) -> None:
        if unknown := op.properties.keys() - self.schema.codecs.keys():
            raise InvalidIR(f"it has no attribute {min(unknown)}")
        check(not op.successors, "it takes no successors")
        self._infer(op.operands, op.properties, op.regions, [view(result.type) for result in op.results])
        if self._also_verify is not None:
            self._also_verify(op)

    def refine(self, op: Operation) -> Sequence[Type] | None:
        declared = [view(result.type) for result in op.results]
        if all(type.is_static for type in declared):
            return None
        try:
            inferred = self._infer(op.operands, op.properties, op.regions, declared)
        except Declined:
            return None
        refined = list(map(meet, declared, inferred))
        return None if refined == declared else refined

    def constant(self, op: Operation) -> Array | None:
        return None if self._view_of is None else self._view_of(op)

    def parse(self, parser: Parser) -> Operation:
        assert self.syntax is not None
        return self.op_class.create(**self.syntax.parse(parser, self.schema.codecs))

    def print(self, op: Operation, printer: Printer) -> None:
        assert self.syntax is not None
        self.syntax.print(op, printer, self.schema.codecs)


def _identities(body: Body) -> Hashable:
    return tuple(map(id, body.arguments)), tuple(map(id, body.results))


def _is_large(attribute: Attribute) -> bool:
    return isinstance(attribute, TensorAttr) and attribute.data.size > _MOST_REMEMBERED


def _as_list(types: Type | Sequence[Type]) -> Sequence[Type]:
    return [types] if isinstance(types, Type) else types


def _integers(operand: SSAValue) -> Ints | None:
    array = constant_of(operand)
    return None if array is None or array.size > 1 << 16 else tuple(map(int, array.flat))


def op(
    syntax: Syntax | None = None, prefix: str = "stablehlo", **options: Any
) -> Callable[[Inference], HloOp]:
    """Declare the op that has the function's name. The options are `HloOp`'s."""
    return lambda function: HloOp(f"{prefix}.{function.__name__.rstrip('_')}", function, syntax, **options)


I32_SCALAR, U32_SCALAR = tensor((), np.int32), tensor((), np.uint32)
