"""Random programs, valid by construction: each op is drawn for the type that its user wants."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import NoneType, UnknownLoc
from xdsl.ir import Block, SSAValue

from ...dialects.core.builder import Builder, Value, current_builder, module_of
from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import OpDef
from ...dialects.core.structure import functions_of
from ...dialects.core.types import Array, DType, Ints, Type, kind_of, spellings, tensor
from ...dialects.core.xdsl_private import unchecked
from ...passes.engine.patterns import Capture, Node, Result, Roots, nodes_of
from . import dynamic, values
from .catalog import generator_for
from .choices import (
    FORM,
    HIGHEST_RANK,
    MOST_ELEMENTS,
    PINNED,
    VARIANT,
    Choices,
    Chooser,
    Key,
    Pick,
    Picker,
    Pin,
    admitted,
)
from .draft import COMPUTERS, FREE, GENERATORS, NESTS, Bounds, Draft, Generator, Rejected, usual
from .drawn import Drawn, Input
from .focus import Focus
from .variants import variant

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
_FIRST_ROOT = "root/"
_MOST_CHOICES = 3000
"""Some generators choose for each element, which is too slow for a long axis."""

# Only in wide programs
DYNAMIC = "dynamic"
_HIGH_RANKS = (5, 5, HIGHEST_RANK)
"""Added to twice the usual ones."""
DYNAMIC_AXES = ("none",) * 24 + ("all", "all", "first", "by size", "any")
"""Axes of one size are mostly tied to each other, so `by size` makes all of them dynamic, or none."""
_SHAPE_FORMS = ("constant",) * 14 + ("input", "op")
"""Of an operand that is usually a constant, such as a shape."""
_DYNAMIC_SHAPE_FORMS = ("constant",) * 3 + ("input",) * 3 + ("op",)
_LONGEST_SHAPE, _DEEPEST_SHAPE = 12, 5
"""Entries of one that is computed, and ops on the way to them."""
_MEASURES_PER_REUSE = (2, 4)
"""Where no pattern names the value, and where one gives it a name of its own."""
_KIN = ("first", "in order", "in order", "shuffled")
"""Which results of an op that has several its user takes."""
_PROGRAMS_PER_NEST, _OPERANDS_PER_COUSIN, _OPS_PER_MISFIT = 16, 3, 3
"""One in so many: lies in a branch or a loop; is made as the one before it, and of the same value; may be of
an op that does not promise the shape, if the pass is about that op."""


def draw_program(focus: Focus, chooser: Chooser) -> Drawn | None:
    """None if the parts that were chosen do not fit together."""
    return redraw(focus, {}, lambda key, options: chooser(key, len(options)))


def redraw(focus: Focus, kept: Choices, picker: Picker = lambda *_: 0, loosens: bool = True) -> Drawn | None:
    """`picker` makes the choices that are not `kept`. Unless it `loosens`, dynamic axes keep their drawn sizes."""
    program = _Program(focus, picker, kept)
    try:
        return program.drawn(loosens)
    except (Rejected, PasswrightError):
        return None
    except (ArithmeticError, LookupError, TypeError, ValueError):
        if program.is_stretched or program.misfits:
            return None
        raise


class _Program:
    """Draws one program. All its choices go through `choose` and `pick`."""

    def __init__(self, focus: Focus, picker: Picker, kept: Choices) -> None:
        self.focus, self.picker, self.kept, self.moderate = focus, picker, kept, focus.moderate
        self.is_alone, self.is_wide, self.numbers = focus.is_alone, focus.is_wide, focus.numbers
        self.wanted: Type | None = None
        self.palette = palette = focus.palette
        self.vocabulary, self.testing, self.dtypes = palette.vocabulary, palette.testing, palette.dtypes
        self.block, self.main_dtype = Block(), self.dtypes[0]
        self.inputs: dict[str, Input] = {}
        self.pool: list[Value] = []
        self.used: list[Generator] = []
        self.captured: dict[str, Any] = {}
        self.built: dict[Node, Sequence[Value]] = {}
        self.choices: Choices = {}
        self.picks: dict[Key, Pick] = {}
        self.paths: dict[int, str] = {}
        self.known: dict[Value, Array] = {}
        self.late: list[SSAValue] = []
        """The operands that are usually constants, and here come at run time."""
        self.settled: dict[str, Value] = {}
        """By path, the operands that their kin have decided."""
        self.first_operands: dict[str, Value] = {}
        self.is_stretched = False
        """Whether a generator got more than it offers."""
        self.misfits = 0
        """How many operands may have another shape than was asked for."""
        self._sibling: str | None = None
        """The path of a root that repeats the first one's choices, so that they can share an operand."""
        self._more_roots: list[Value] = []
        self.path, self._counts, self._shape_depth = "", dict[tuple[str, str, int | str], int](), 0
        self.square = _ONE_SIZE[self._chosen(Key("", "size", self._next("size")), _ONE_SIZE)]
        self.reuses = self.pick(_REUSES, "reuse")
        self.is_near_miss = self.pick(_IS_NEAR_MISS, "miss")
        self.looseness = self.pick(DYNAMIC_AXES, DYNAMIC) if self.is_wide else "none"

    def _next(self, label: str, scope: int | str = 0) -> int:
        self._counts[place] = (count := self._counts.get(place := (self.path, label, scope), 0)) + 1
        return count

    def _chosen(self, key: Key, options: Sequence[Any]) -> int:
        if (count := len(options)) == 1:
            return 0
        if key.occurrence > _MOST_CHOICES:
            raise Rejected
        kept = self.kept.get(key)
        if kept is None and key.path == self._sibling:
            kept = self.choices.get(key._replace(path=_FIRST_ROOT))
        self.choices[key] = choice = kept % count if type(kept) is int else self.picker(key, options)
        return choice

    def choose(self, count: int, label: str) -> int:
        return self._chosen(Key(self.path, label, self._next(label)), range(count))

    def _one_in(self, count: int, label: str) -> bool:
        return self.pick((False,) * (count - 1) + (True,), label)

    def _pinned(self, key: Key, options: Sequence[Any]) -> Pin | None:
        if type(pin := self.kept.get(key)) is not Pin or not admitted(pin.value, key.label, options):
            return None
        self.choices[key], self.is_stretched = pin, True
        return pin

    def pick(self, options: Sequence[_T], label: str, scope: int | str = 0, default: Any = None) -> _T:
        """`default` is what an option of None stands for."""
        if not options:
            raise Rejected
        key = Key(self.path, label, self._next(label, scope), scope)
        if label not in PINNED:
            return options[self._chosen(key, options)]
        pin = self._pinned(key, options if default is None else [*options, default])
        value = pin.value if pin else options[self._chosen(key, options)]
        self.picks[key] = Pick(default if value is None else value, options)
        return cast(_T, value)

    def size(self) -> int:
        return self.pick((self.square,) if self.square else _SIZES[:-1] if self.moderate else _SIZES, "size")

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

    def is_present(self, pattern: Any, index: int) -> bool:
        if pattern is FREE or (isinstance(pattern, Capture) and pattern.optional):
            return self.pick((False, True, True), "optional", index)
        return (pattern is not None) != self.strays()

    def bound(self, pattern: Any) -> Value | None:
        if isinstance(pattern, Capture) and pattern.name:
            return self.captured.get(pattern.name)
        return self.settled.get(f"{self.path}{self._counts.get((self.path, 'operand', 0), 0)}/")

    def _capture(self, pattern: Any, made: Value) -> Value:
        is_named = isinstance(pattern, Capture) and pattern.name
        return self.captured.setdefault(pattern.name, made) if is_named else made

    def _wants_constant(self, pattern: Capture) -> bool:
        aim = self.focus.aim
        return aim is not None and pattern.name.partition("*")[0] in aim.constants and not self.strays()

    def constant(self, array: Any, pattern: Any) -> Value:
        if isinstance(pattern, Capture) and pattern.name in self.captured:
            return self.captured[pattern.name]
        if self.is_wide and isinstance(pattern, Capture | Result):
            outer, self.path = self.path, f"{self.path}{self._next('operand')}/"
            made, self.path = self._late(array, pattern), outer
            if made is not None:
                self.late.append(made.ssa)
                return self._capture(pattern, made)
        elif pattern is not None and not isinstance(pattern, Capture | Result):
            array = np.asarray(pattern, array.dtype)
        self.known[made := self.vocabulary.constant(array)] = array
        return self._capture(pattern, made)

    def _late(self, array: Array, pattern: Capture | Result) -> Value | None:
        """Something other than a constant that comes to this array, or as near to it as the pattern allows."""
        is_shape = kind_of(array.dtype) in "iu" and array.ndim <= 1 and array.size <= _LONGEST_SHAPE
        if isinstance(pattern, Result):
            self.is_stretched, node = True, pattern.node
            if node not in self.built and node.definition in COMPUTERS and array.ndim <= 1:
                self.built[node] = [self._computed(node.definition, array, node)]
            return self._result(pattern, array.shape, array.dtype, True)
        if not is_shape or self._wants_constant(pattern):
            return None
        form = self.pick(_SHAPE_FORMS + ("op",) * len(_SHAPE_FORMS) * self.palette.is_about_shapes, FORM)
        if form == "constant" and self.looseness != "none" and not self._shape_depth:
            form = self.pick(_DYNAMIC_SHAPE_FORMS[2 * (self.looseness == "all") :], DYNAMIC)
        if form == "input":
            self.known[made := self._argument(Input(array, None, is_fixed=True))] = array
            return made
        if form == "constant" or not self.palette.computers or self._shape_depth >= _DEEPEST_SHAPE:
            return None
        self.is_stretched, options = True, self.palette.computers
        return self._computed(
            self._named_maker(options, lambda: self.pick(options, "op")).definition, array, None
        )

    def _computed(self, op: OpDef, wanted: Array, node: Node | None) -> Value:
        self._shape_depth += 1
        draft = Draft(self, op, wanted.shape, wanted.dtype, True, node, _USUAL_DEPTH + 1)
        made, array = COMPUTERS[op](draft, wanted)
        self._shape_depth -= 1
        self.known[made] = np.asarray(array, made.dtype)
        self._place(made)
        return made

    def measured(self, shape: Ints, pattern: Any) -> Value:
        """Exporters often measure a value that the program has."""
        is_free = not isinstance(pattern, Result) and self.bound(pattern) is None
        others = [x for x in self.pool if x.dims and x.constant is None] if is_free else []
        if others and self._one_in(_MEASURES_PER_REUSE[pattern is not FREE], "again"):
            alike = [x for x in others if x.dims == shape]
            return self._capture(pattern, self.pick(others + alike * len(others), "again"))
        pattern = FREE if pattern is None else pattern
        return self.value(shape, self.dtype("biuf", pattern), True, None, pattern, _USUAL_DEPTH + 1)

    def value(
        self,
        shape: Ints,
        dtype: DType,
        exact: bool,
        within: Bounds | None,
        pattern: Any,
        depth: int,
        type: Type | None = None,
        is_checked: bool = False,
    ) -> Value:
        if math.prod(shape) > MOST_ELEMENTS:
            raise Rejected
        outer, first = (self.path, self.wanted), self.first_operands.get(self.path)
        self.path, self.wanted = f"{self.path}{self._next('operand')}/", type
        made, misfits = None, self.misfits
        if self.is_wide and first is not None and pattern is FREE and not within:
            made = self._cousin(first, shape, dtype, depth)
        made = self._value(shape, dtype, exact, within, pattern, depth) if made is None else made
        self.path, self.wanted = outer
        if self.misfits > misfits and not is_checked and made.dims != shape:
            raise Rejected  # nothing might notice that the program is invalid
        self.first_operands.setdefault(self.path, made)
        return made

    def _cousin(self, first: Value, shape: Ints, dtype: DType, depth: int) -> Value | None:
        """Another op of the kind that made the first operand, on the same value: two slices of one tensor."""
        if (op := first.op) is None or not op.operands or self.path in self.settled or first.dtype != dtype:
            return None
        maker = GENERATORS.get(op.name)
        if maker not in self.palette.liked or maker is None or not self._one_in(_OPERANDS_PER_COUSIN, "kin"):
            return None
        self.misfits += 1
        self.settled[f"{self.path}0/"] = Value(op.operands[0])
        return self._op(maker, shape, dtype, True, None, depth + 1)[0]

    def _with_kin(self, results: Sequence[Value]) -> Value:
        """One of the results. The others may become the operands after it."""
        if not self.is_wide or len(results) < 2 or (kin := self.pick(_KIN, "kin")) == "first":
            return results[0]
        left, (*above, number, _) = [x for x in results if x.type.is_static], self.path.split("/")
        order = [
            left.pop(self.choose(len(left), "kin") if kin == "shuffled" else 0) for _ in range(len(left))
        ]
        for place, result in enumerate(order[1:], int(number) + 1):
            self.settled["/".join([*above, str(place), ""])] = result
        self.misfits += kin == "shuffled"
        return (order or results)[0]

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
            return self._result(pattern, shape, dtype, exact)
        if not isinstance(pattern, Capture):
            return self._literal(pattern, shape, dtype)
        if pattern.name in self.captured and not self.strays():
            return self.captured[pattern.name]
        made = self.settled.get(self.path)
        if made is not None and not within and made.type.known_dtype == dtype:
            self.misfits += 1
        else:
            made = self._free(shape, dtype, exact, within, depth, self._wants_constant(pattern))
        self._capture(pattern, made)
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
            made = self._with_kin(self._op(maker, shape, dtype, exact, None, depth + 1))
            # A guessed op need not give what it was asked for.
            if made.type.known_dtype != dtype or not made.type.is_static or not self._suits(made):
                raise Rejected
            return made
        array = self._array(shape, dtype, within, is_constant=form == "constant")
        if form == "constant":
            made = self._constant(self._pinned_constant(array, within))
        else:
            made = self._argument(Input(array, within))
        self.pool += [made] * (not within)
        return made

    def _argument(self, input: Input) -> Value:
        self.inputs[self.path] = input
        return Value(self.block.insert_arg(self._type_of(input.array).attribute, len(self.block.args)))

    def _pinned_constant(self, array: Array, within: Bounds | None) -> Array:
        """A pin makes it a splat of any number that it may hold."""
        if not self.is_wide or not array.size or kind_of(array.dtype) not in "iuf":
            return array
        if pin := self._pinned(key := Key(self.path, "constant", 0), ()):
            numbers = [pin.value] * (not within or within[0] <= pin.value < within[1])
            array = next((np.full(array.shape, x) for x in values.held(numbers, array.dtype)), array)
        self.picks[key] = Pick(array.flat[0].item(), ())
        return array

    def _type_of(self, array: Array) -> Type:
        if array.dtype != object:
            return self.wanted or tensor(array.shape, array.dtype)
        with Builder(Block(), self.vocabulary).active():  # each dialect has its own type for strings
            return self.vocabulary.constant(array).type

    def _maker(self, shape: Ints, dtype: DType, exact: bool) -> Generator | None:
        def able(group: Sequence[Generator], exact: bool) -> list[Generator]:
            rank = min(len(shape), 4) if self.is_wide else len(shape)
            found = [m for m in group if m.gives(dtype) and (not exact or (m.fits and rank in m.ranks))]
            return [m for m in found if self._can_make(m, shape, dtype)]

        def chosen() -> Generator | None:
            # A pattern is usually made of the ops that its author names, each about once.
            unused = [maker for maker in favoured if maker not in self.used]
            others = self.is_wide and [maker for maker in liked if maker not in self.used]
            groups = (unused or others or [], unused, favoured, favoured + self.used + named, everything)
            group = self.pick(groups if favoured else groups[-2:] + groups[-1:], "op")
            may_misfit = self.is_wide and group is not everything and self._one_in(_OPS_PER_MISFIT, "op")
            found = able(group, exact and not may_misfit) or able(favoured, exact)
            return self.pick(found, "op") if found else None

        favoured, named, everything = self.palette.favoured, self.palette.named, self.palette.everything
        liked = self.palette.liked
        maker = self._named_maker(able(liked, False) if self.kept else [], chosen)
        self.misfits += maker is not None and exact and not (maker.fits and len(shape) in maker.ranks)
        return maker

    def _named_maker(self, options: Sequence[Generator], otherwise: Callable[[], _T]) -> Generator | _T:
        """A pin says which by its op's name."""
        pin = self._pinned(key := Key(self.path, "maker", 0), ())
        made = (
            next((each for each in options if pin and each.definition.name == pin.value), None) or otherwise()
        )
        if isinstance(made, Generator):
            self.picks[key] = Pick(made.definition.name, ())
        return made

    def _array(self, shape: Ints, dtype: DType, within: Bounds | None, is_constant: bool) -> Array:
        styles = values.MODERATE if self.moderate else values.STYLES[:-1]
        if within is None and self.pick(
            (True, True, False) if is_constant else (True, False, False), "style"
        ):
            options: Any = values.notable(dtype, self.moderate, self.focus.extremes)
            if is_constant:
                more = [self.palette.mentioned(dtype)] * 2
                more += [values.ordinary(dtype)] * (self.is_wide and not self.moderate)
                options = self.pick([options[:3], options, *(each for each in more if each.size)], "number")
            return np.full(shape, options[self.choose(len(options), "number")], dtype)
        if within and self.is_wide and is_constant and self.choose(2, "style"):
            return np.full(shape, self._array((), dtype, within, False))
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

    def _result(self, pattern: Result, shape: Ints, dtype: DType, exact: bool) -> Value:
        if pattern.index >= len(results := self._instance(pattern.node, shape, dtype, exact)):
            raise Rejected
        return results[pattern.index]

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

    def _shape(self, maker: Generator, ranks: Sequence[int]) -> Ints:
        options = [rank for rank in _RANKS if rank in ranks] or list(ranks)
        if self.is_wide:
            options += options + [rank for rank in _HIGH_RANKS if maker.takes(rank) and 2 in ranks]
        if not maker.takes(rank := self.pick(options, "rank")):
            raise Rejected
        return tuple(self.size() for _ in range(rank))

    def _op(
        self, maker: Generator, shape: Ints, dtype: DType, exact: bool, node: Node | None, depth: int
    ) -> Sequence[Value]:
        self.used.append(maker)
        if len(shape) not in maker.ranks and not self.wanted:
            if self.is_wide and len(shape) > 3 and maker.takes(len(shape)):
                self.is_stretched = True
            else:
                shape = self._shape(maker, maker.ranks)
        # An op that needs some rank gets it from its operands.
        draft = Draft(self, maker.definition, shape, dtype, exact or len(maker.ranks) < 5, node, depth)
        results = maker.function(draft)
        results = draft.build() if results is None else results
        if not results:  # a terminator, or an op that has only effects
            raise Rejected
        if self.focus.is_ranked and any(x.type.element is not None and x.dims is None for x in results):
            raise Rejected
        self._place(results[0])
        self.pool += (static := [result for result in results if result.type.is_static])
        if self.is_stretched and any(result.type.size > MOST_ELEMENTS for result in static):
            raise Rejected
        return results

    def _place(self, made: Value) -> None:
        if (op := made.op) is not None:
            op.location = unchecked(UnknownLoc)
            self.paths[id(op.location)] = self.path

    def _root(self) -> Sequence[Value]:
        root = (aim := self.focus.aim) and aim.root
        if aim and aim.has_variants and not isinstance(aim.root, OpDef):
            root = variant(aim.root, lambda count: self.choose(count, VARIANT))
        if isinstance(root, Node | Roots):
            makers = [generator_for(each.definition) for each in nodes_of(root)]
        else:
            favoured = self.palette.favoured
            first = generator_for(root) if root else self.pick(favoured or self.palette.everything, "op")
            makers = [first, *favoured]
        counts = (None, 1, 1) if self.is_wide and self.palette.is_about_shapes else (None, None, 1)
        dtype = self._dtype_for(self.dtypes, makers[: self.pick(counts, "dtype")])
        self.main_dtype = dtype
        ranks = [rank for rank in makers[0].ranks if all(rank in maker.ranks for maker in makers)]
        shape = self._shape(makers[0], ranks or makers[0].ranks)
        if makers[0].makes is not None:
            types = usual([*filter(makers[0].makes, spellings(shape, dtype))])
            # Where an op takes both, the patterns on it are mostly written for scalars.
            type = self.pick([*types, *(each for each in types if each.is_scalar)], "dtype")
            shape, self.wanted = type.shape, None if type.is_plain else type
        if isinstance(root, Roots):
            return self._roots(root, shape, dtype)
        if isinstance(root, Node):
            return self._instance(root, shape, dtype, False)
        return self._op(makers[0], shape, dtype, False, None, _USUAL_DEPTH if root else 0)

    def _roots(self, roots: Roots, shape: Ints, dtype: DType) -> Sequence[Value]:
        outer, self.path = self.path, _FIRST_ROOT
        self._instance(roots.anchor, shape, dtype, False)
        found: list[Value] = []
        for number, root in enumerate(roots.values):
            self.path, wish = f"{outer}other{number}/", shape
            if root.node not in self.built and shape and not self.choose(3, "size"):
                wish = (*shape[:-1], self.size())
            self.path += "op/"
            self._sibling = self.path if root.node.definition is roots.definition else None
            found.append(self._result(root, wish, dtype, False))
        self.path, self._sibling, self._more_roots = outer, None, self._more_roots or found[1:]
        return found[:1]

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
        results = [first, *self._more_roots, *(other for other in others if self.choose(2, "extra"))]
        match self.pick(_EXTRAS, "extra"):
            case "twin":
                results += self._twin()
            case "more" | "dead" as extra:
                self.captured, self.built, self.path, self.wanted = {}, {}, "extra/", None
                results += self._root()[: extra == "more"]
        inner = [x for x in self.pool if x.op is not None and x.op.operands and x not in results]
        if inner and self._one_in(_PROGRAMS_PER_ESCAPE, "escape"):
            results += self.pick([*([x] for x in inner), inner], "escape")
        elif self.palette.is_bold and len(results) == 1 and self._one_in(_PROGRAMS_PER_NEST, "extra"):
            results = [self._nested(first)]
        return results

    def _nested(self, result: Value) -> Value:
        """Moves the last ops into the body of a branch or a loop."""
        ops, nest = [*self.block.ops], NESTS.get(self.vocabulary)
        if nest is None or result.op is None or not result.type.is_static or not result.type.is_plain:
            return result
        for op in (moved := ops[self.pick((0, ops.index(result.op)), "extra") :]):
            op.detach()

        def inside() -> Value:
            current_builder().block.add_ops(moved)
            return result

        self.path, self.pool, self.captured = "nest/", [], {}
        definition = self.used[0].definition
        return nest(Draft(self, definition, result.shape, result.dtype, True, None, _DEEPEST), inside)

    def _dynamic_axes(self) -> list[dynamic.Axes]:
        self.path = ""
        if (how := self.looseness) == "none" or not self.inputs:
            return []
        is_named = bool(self.palette.axis_names) and self.choose(2, DYNAMIC)
        shapes = [() if is_fixed else array.shape for array, _, is_fixed in self.inputs.values()]
        sizes = {*next(filter(None, shapes), ())[:1]}
        if how == "by size":
            sizes = {
                size for size in sorted({n for shape in shapes for n in shape}) if self.choose(2, DYNAMIC)
            }
        found: list[dynamic.Axes] = []
        for path, shape in zip(self.inputs, shapes):
            self.path, axes = path, range(min(len(shape), 1) if how == "first" else len(shape))
            if how != "all":
                axes = [a for a in axes if (self.choose(2, DYNAMIC) if how == "any" else shape[a] in sizes)]
            found.append({axis: f"n{shape[axis]}" if is_named else "" for axis in axes})
        return found

    def drawn(self, loosens: bool) -> Drawn:
        with Builder(self.block, self.vocabulary).active():
            results = self._results()
        if axes := self._dynamic_axes() if loosens else []:
            dynamic.loosen(self.block, axes, self.late, self.focus.is_ranked)
        module, self.path = module_of(self.block, results), ""
        if any(name for own in axes for name in own.values()):
            functions_of(module)["main"].properties["arg_attrs"] = dynamic.labels(
                axes, self.palette.axis_names
            )
        is_guessed = any(maker.definition.name not in GENERATORS for maker in self.used)
        return Drawn(
            module,
            self.inputs,
            self.focus,
            self.choices,
            self.choose(1 << 16, "seed"),
            is_guessed or self.is_stretched or bool(self.misfits or axes),
            self.paths,
            self.picks,
            len(self.used),
            axes,
        )
