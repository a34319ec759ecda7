"""Random programs, valid by construction: each op is drawn for the type that its user wants."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NoneType, UnknownLoc
from xdsl.ir import Block

from ...dialects.core.builder import Builder, Value, current_builder, module_of
from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY
from ...dialects.core.types import Array, DType, Ints, Type, kind_of, spellings, tensor
from ...dialects.core.xdsl_private import unchecked
from ...passes.engine.patterns import Capture, Node, Result
from ..testing import testing_of
from . import values
from .catalog import dialect_named, generator_for, generators_of
from .draft import FREE, GENERATORS, Bounds, Draft, Generator, Rejected, nodes_of, usual

_T = TypeVar("_T")
# In these, repeats are weights, and the first is what a counterexample shrinks to.
_SIZES = (1, 2, 3, 2, 3, 1, 2, 4, 3, 2, 3, 2, 0)
"""Small, so that runs are quick, and mostly over 1, so that axes can be told apart."""
_RANKS = (0, 1, 2, 2, 1, 2, 3, 2, 3, 4)
_ONE_SIZE = (0, 0, 2, 3)
"""With all sizes equal, most shapes fit together, and a forgotten transpose is not caught by its type."""
_REUSES = (False, False, True)
"""Whether values often have several users, which many rewrites forget."""
_IS_NEAR_MISS, _PLACES_PER_MISS = (False,) * 5 + (True,), 4
"""Now and then a program departs from the pattern, in about one place, to try the rule's guards."""
_EXTRAS = ("none",) * 7 + ("more", "dead", "twin")
"""Besides the one tree: another, an unused one, or a copy of an op. Only some passes care."""
_PROGRAMS_PER_ESCAPE, _CONSTANTS_PER_SPREAD = 4, 6
"""One in so many also returns an inner value, or is a broadcast number. More would keep patterns from matching."""
_USUAL_DEPTH, _DEEPEST = 2, 10
"""Below the first, ops get rare. A plain pattern may still lead the search down to the second."""


class Key(NamedTuple):
    """Names a choice, so that changing one leaves the others in their places."""

    path: str
    """The operand numbers that lead here from the program's result."""
    label: str
    occurrence: int


Choices: TypeAlias = dict[Key, int]
Chooser: TypeAlias = Callable[[Key, int], int]
"""Picks one of so many options. The first is the simplest."""
FORM = "form"
"""Labels the choice of what makes a value. Its last option is an op."""


@dataclass(frozen=True, eq=False)
class Aim:
    """A pattern to make an instance of."""

    root: Node | OpDef
    constants: frozenset[str] = frozenset()
    """The captures that the rule needs to be constants."""


@dataclass(frozen=True)
class Focus:
    dialect: str = REGISTRY.target.name
    ops: Sequence[OpDef] = ()
    aim: Aim | None = None
    named: Sequence[OpDef] = ()
    numbers: Sequence[float] = ()
    """Like `named`, what the pass's own code mentions."""
    is_ranked: bool = False
    """A rule declines a tensor of unknown rank, but few plain patterns are written to expect one."""
    moderate: bool = False
    extremes: bool = False
    dtypes: Sequence[DType] = ()
    """In place of the dialect's usual ones."""
    is_alone: bool = False
    """Whether the program is one op, on inputs and constants, and returns all its results."""


class Input(NamedTuple):
    array: Array
    within: Bounds | None


@dataclass
class Drawn:
    module: ModuleOp
    inputs: dict[str, Input]
    """By the path of their first use."""
    focus: Focus
    choices: Choices
    seed: int
    is_guessed: bool
    """Whether it has an op with no generator, and so may not be valid."""
    paths: dict[int, str]
    """The path of each op, by the `id` of its location, which copies of the module share."""

    def trials(self) -> list[list[Array]]:
        """The drawn inputs, then a set in each style, then sets of mixed styles."""
        inputs, rng = list(self.inputs.values()), np.random.default_rng(self.seed)
        styles = values.MODERATE if self.focus.moderate else values.STYLES
        plans = [[style] * len(inputs) for style in styles]
        plans += [[styles[n] for n in rng.integers(len(styles), size=len(inputs))] for _ in styles[::2]]
        return [[x for x, _ in inputs]] + [
            [
                values.sample_within(x.shape, x.dtype, within, rng)
                if within
                else values.sample(x.shape, x.dtype, style, rng, self.focus.extremes)
                for (x, within), style in zip(inputs, plan)
            ]
            for plan in plans
            if inputs
        ]


def draw_program(focus: Focus, chooser: Chooser) -> Drawn | None:
    """None if the parts that were chosen do not fit together."""
    try:
        return _Program(focus, chooser).drawn()
    except (Rejected, PasswrightError):
        return None


class _Program:
    """Draws one program. All its choices go through `choose`."""

    def __init__(self, focus: Focus, chooser: Chooser) -> None:
        self.focus, self.chooser, self.moderate = focus, chooser, focus.moderate
        self.is_alone, self.numbers = focus.is_alone, focus.numbers
        self.wanted: Type | None = None
        self.everything = generators_of(focus.dialect)
        self.favoured = [generator_for(op) for op in focus.ops]
        dialect = dialect_named(focus.dialect)
        self.vocabulary, self.testing = dialect.vocabulary, testing_of(dialect)
        self.named = [generator_for(op) for op in focus.named if op.vocabulary is self.vocabulary]
        self.dtypes = focus.dtypes or self.testing.dtypes
        self.block, self.main_dtype = Block(), self.dtypes[0]
        self.inputs: dict[str, Input] = {}
        self.pool: list[Value] = []
        self.used: list[Generator] = []
        self.captured: dict[str, Any] = {}
        self.built: dict[Node, Sequence[Value]] = {}
        self.choices: Choices = {}
        self.paths: dict[int, str] = {}
        self.path, self._counts = "", Counter[tuple[str, str]]()
        self.square = self.pick(_ONE_SIZE, "size")
        self.reuses = self.pick(_REUSES, "reuse")
        self.is_near_miss = self.pick(_IS_NEAR_MISS, "miss")

    def _next(self, label: str) -> int:
        self._counts[self.path, label] += 1
        return self._counts[self.path, label] - 1

    def choose(self, count: int, label: str) -> int:
        key = Key(self.path, label, self._next(label))
        if count == 1:
            return 0
        self.choices[key] = self.chooser(key, count)
        return self.choices[key]

    def _one_in(self, count: int, label: str) -> bool:
        return self.choose(count, label) == count - 1

    def pick(self, options: Sequence[_T], label: str) -> _T:
        if not options:
            raise Rejected
        return options[self.choose(len(options), label)]

    def size(self) -> int:
        return self.square or self.pick(_SIZES[:-1] if self.moderate else _SIZES, "size")

    def strays(self) -> bool:
        """Whether to depart from the pattern here."""
        return self.is_near_miss and self._one_in(_PLACES_PER_MISS, "miss")

    def dtype(self, kinds: str, pattern: Any) -> DType:
        makers = [generator_for(node.definition) for node in nodes_of(pattern)]
        options = [dtype for dtype in self.dtypes if kind_of(dtype) in kinds]
        # The result's own dtype lets values be shared.
        return self._dtype_for(
            options + [self.main_dtype] * len(options) * (self.main_dtype in options), makers
        )

    def _dtype_for(self, options: Sequence[DType], makers: Sequence[Generator]) -> DType:
        """One that the first maker can give and, as far as that goes, the others too."""
        for index, maker in enumerate(makers):
            if index == 0 and maker.dtypes:
                options = maker.dtypes
            # A comparison makes booleans of any numbers, so it says nothing about the dtype around it.
            if index == 0 or maker.kinds != "b":
                options = [dtype for dtype in options if maker.gives(dtype)] or options
        return self.pick(options, "dtype")

    def is_present(self, pattern: Any) -> bool:
        if pattern is FREE or (isinstance(pattern, Capture) and pattern.optional):
            return self.pick((False, True, True), "optional")
        return (pattern is not None) != self.strays()

    def constant(self, array: Any, pattern: Any) -> Value:
        if isinstance(pattern, Capture) and pattern.name in self.captured:
            return self.captured[pattern.name]
        if pattern is not None and not isinstance(pattern, Capture | Result):
            array = np.asarray(pattern, array.dtype)
        made = self.vocabulary.constant(array)
        return (
            self.captured.setdefault(pattern.name, made)
            if isinstance(pattern, Capture) and pattern.name
            else made
        )

    def value(
        self,
        shape: Ints,
        dtype: DType,
        exact: bool,
        within: Bounds | None,
        pattern: Any,
        depth: int,
        type: Type | None = None,
    ) -> Value:
        outer = self.path, self.wanted
        self.path, self.wanted = f"{self.path}{self._next('operand')}/", type
        made = self._value(shape, dtype, exact, within, pattern, depth)
        self.path, self.wanted = outer
        return made

    def _suits(self, value: Value) -> bool:
        return value.type.is_plain if self.wanted is None else value.type == self.wanted

    def _can_make(self, maker: Generator, shape: Ints, dtype: DType) -> bool:
        if maker.makes is None:
            return self.wanted is None
        return maker.makes(self.wanted or tensor(shape, dtype))

    def _value(
        self, shape: Ints, dtype: DType, exact: bool, within: Bounds | None, pattern: Any, depth: int
    ) -> Value:
        if isinstance(pattern, Result):
            return self._instance(pattern.node, shape, dtype, exact)[pattern.index]
        if not isinstance(pattern, Capture):
            return self._literal(pattern, shape, dtype)
        if pattern.name in self.captured and not self.strays():
            return self.captured[pattern.name]
        aim = self.focus.aim
        wants_constant = aim is not None and pattern.name in aim.constants and not self.strays()
        made = self._free(shape, dtype, exact, within, depth, wants_constant)
        if pattern.name:
            self.captured.setdefault(pattern.name, made)
        return made

    def _free(
        self, shape: Ints, dtype: DType, exact: bool, within: Bounds | None, depth: int, constant: bool
    ) -> Value:
        forms = ("input", "input", "constant", "again") * (1 if depth <= _USUAL_DEPTH else 3)
        forms += ("again",) * 4 * (self.reuses and len(self.pool) > 1)
        if depth < _DEEPEST and not within and not self.focus.is_alone:
            forms += ("op",) * (3 if depth < _USUAL_DEPTH else 1)
        form = "constant" if constant else self.pick(forms, FORM)
        if form == "again" and not within:
            alike = [x for x in self.pool if x.type.known_dtype == dtype and (x.dims == shape or not exact)]
            if alike := [*filter(self._suits, alike)]:
                return self.pick(alike, "again")
        if form == "op" and (maker := self._maker(shape, dtype, exact)):
            made = self._op(maker, shape, dtype, exact, None, depth + 1)[0]
            # A guessed op need not give what it was asked for.
            if made.type.known_dtype != dtype or not made.type.is_static or not self._suits(made):
                raise Rejected
            return made
        array = self._array(shape, dtype, within, is_constant=form == "constant")
        if form == "constant":
            self.pool += [made := self._constant(array)] * (not within)
            return made
        self.inputs[self.path] = Input(array, within)
        argument = Value(self.block.insert_arg(self._type_of(array).attribute, len(self.block.args)))
        if not within:
            self.pool.append(argument)
        return argument

    def _type_of(self, array: Array) -> Type:
        if array.dtype != object:
            return self.wanted or tensor(array.shape, array.dtype)
        with Builder(Block(), self.vocabulary).active():  # each dialect has its own type for strings
            return self.vocabulary.constant(array).type

    def _maker(self, shape: Ints, dtype: DType, exact: bool) -> Generator | None:
        # A pattern is usually made of the ops that its author names, each about once.
        unused = [maker for maker in self.favoured if maker not in self.used]
        groups = (unused, unused, self.favoured, self.favoured + self.used + self.named, self.everything)
        for group in (
            self.pick(groups if self.favoured else groups[-2:] + groups[-1:], "op"),
            self.favoured,
        ):
            able = [m for m in group if m.gives(dtype) and (not exact or (m.fits and len(shape) in m.ranks))]
            if able := [m for m in able if self._can_make(m, shape, dtype)]:
                return self.pick(able, "op")
        return None

    def _array(self, shape: Ints, dtype: DType, within: Bounds | None, is_constant: bool) -> Array:
        styles = values.MODERATE if self.moderate else values.STYLES[:-1]
        if within is None and self.pick(
            (True, True, False) if is_constant else (True, False, False), "style"
        ):
            options: Any = values.notable(dtype, self.moderate, self.focus.extremes)
            if is_constant:
                with np.errstate(all="ignore"):
                    mentioned = np.array(self.focus.numbers if kind_of(dtype) in "fc" else []).astype(dtype)
                options = self.pick(
                    [options[:3], options, *([mentioned] * 2 if mentioned.size else [])], "number"
                )
            return np.full(shape, options[self.choose(len(options), "number")], dtype)
        rng = np.random.default_rng(self.choose(1 << 16, "seed"))
        if within:
            return values.sample_within(shape, dtype, within, rng)
        return values.sample(shape, dtype, self.pick(styles, "style"), rng, self.focus.extremes)

    def _constant(self, array: Array) -> Value:
        if self.wanted is not None:
            return self.vocabulary.constant_like(array, self.wanted)
        may_spread = self.testing.spreads_splats and not self.focus.is_alone
        if may_spread and array.size and array.ndim and self._one_in(_CONSTANTS_PER_SPREAD, "spread"):
            return self.testing.spread(array)
        return self.vocabulary.constant(array)

    def _literal(self, literal: Any, shape: Ints, dtype: DType) -> Value:
        if self.strays():
            literal = np.multiply(literal, -1) if self.choose(2, "miss") else np.add(literal, 1e-4)
        with np.errstate(all="ignore"):
            array = np.asarray(literal).astype(dtype)
        return self._constant(array if array.ndim else np.full(shape, array))

    def _instance(self, node: Node, shape: Ints, dtype: DType, exact: bool) -> Sequence[Value]:
        if node not in self.built:
            maker = generator_for(node.definition)
            if not maker.gives(dtype):
                raise Rejected
            if node.definition.is_commutative and len(node.operands) == 2 and self.choose(3, "order") == 2:
                swapped = replace(node, operands=node.operands[::-1])
                self.built[node] = self._op(maker, shape, dtype, exact, swapped, _USUAL_DEPTH)
            else:
                self.built[node] = self._op(maker, shape, dtype, exact, node, _USUAL_DEPTH)
        return self.built[node]

    def _shape(self, ranks: Sequence[int]) -> Ints:
        rank = self.pick([rank for rank in _RANKS if rank in ranks] or ranks, "rank")
        return tuple(self.size() for _ in range(rank))

    def _op(
        self, maker: Generator, shape: Ints, dtype: DType, exact: bool, node: Node | None, depth: int
    ) -> Sequence[Value]:
        self.used.append(maker)
        shape = shape if len(shape) in maker.ranks or self.wanted else self._shape(maker.ranks)
        # An op that needs some rank gets it from its operands.
        draft = Draft(self, maker.definition, shape, dtype, exact or len(maker.ranks) < 5, node, depth)
        results = maker.function(draft)
        results = draft.build() if results is None else results
        if not results:  # a terminator, or an op that has only effects
            raise Rejected
        if self.focus.is_ranked and any(x.type.element is not None and x.dims is None for x in results):
            raise Rejected
        if (op := results[0].op) is not None:
            op.location = unchecked(UnknownLoc)
            self.paths[id(op.location)] = self.path
        self.pool += (result for result in results if result.type.is_static)
        return results

    def _root(self) -> Sequence[Value]:
        root = self.focus.aim and self.focus.aim.root
        if isinstance(root, Node):
            makers = [generator_for(each.definition) for each in nodes_of(root)]
        else:
            first = generator_for(root) if root else self.pick(self.favoured or self.everything, "op")
            makers = [first, *self.favoured]
        dtype = self._dtype_for(self.dtypes, makers[: self.pick((None, None, 1), "dtype")])
        self.main_dtype = dtype
        ranks = [rank for rank in makers[0].ranks if all(rank in maker.ranks for maker in makers)]
        shape = self._shape(ranks or makers[0].ranks)
        if makers[0].makes is not None:
            types = usual([*filter(makers[0].makes, spellings(shape, dtype))])
            # Where an op takes both, the patterns on it are mostly written for scalars.
            type = self.pick([*types, *(each for each in types if each.is_scalar)], "rank")
            shape, self.wanted = type.shape, None if type.is_plain else type
        if isinstance(root, Node):
            return self._instance(root, shape, dtype, False)
        return self._op(makers[0], shape, dtype, False, None, _USUAL_DEPTH if root else 0)

    def _twin(self) -> Sequence[Value]:
        """A copy of an op, for passes that merge them, perhaps with its operands swapped."""
        original = self.pick([op for op in self.block.ops if op.operands], "extra")
        copy = original.clone()
        if len(set(copy.operand_types)) == 1 and len(copy.operands) == 2 and self.choose(2, "extra"):
            copy.operands = list(copy.operands)[::-1]
        return current_builder().insert(copy)

    def _results(self) -> Sequence[Value]:
        first, *others = self._root()
        if self.focus.is_alone:
            return [x for x in (first, *others) if not isinstance(x.ssa.type, NoneType)]
        results = [first, *(other for other in others if self.choose(2, "extra"))]
        match self.pick(_EXTRAS, "extra"):
            case "twin":
                results += self._twin()
            case "more" | "dead" as extra:
                self.captured, self.built, self.path, self.wanted = {}, {}, "extra/", None
                results += self._root()[: extra == "more"]
        inner = [x for x in self.pool if x.op is not None and x.op.operands and x not in results]
        if inner and self._one_in(_PROGRAMS_PER_ESCAPE, "escape"):
            results += self.pick([*([x] for x in inner), inner], "escape")
        return results

    def drawn(self) -> Drawn:
        with Builder(self.block, self.vocabulary).active():
            results = self._results()
        module = module_of(self.block, results)
        is_guessed = any(maker.definition.name not in GENERATORS for maker in self.used)
        return Drawn(
            module,
            self.inputs,
            self.focus,
            self.choices,
            self.choose(1 << 16, "seed"),
            is_guessed,
            self.paths,
        )
