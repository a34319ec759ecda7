"""Writes the ops that compute symbolic sizes, each once, with the builder that is active."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from .dim import Atom, Dim, Size, bounds, key_of

if TYPE_CHECKING:
    from .builder import Value, Vocabulary


class SizeArithmetic:
    def __init__(self, vocabulary: "Vocabulary", of_symbol: Callable[[Atom], "Value"]) -> None:
        self._vocabulary, self._of_symbol = vocabulary, of_symbol
        self._made: dict[object, Value] = {}

    def of(self, sizes: Size | Sequence[Size]) -> "Value":
        """A scalar or a vector of `i64`."""
        key = tuple(map(key_of, sizes)) if isinstance(sizes, Sequence) else key_of(sizes)
        if key not in self._made:
            self._made[key] = self._written(sizes)
        return self._made[key]

    def _written(self, sizes: Size | Sequence[Size]) -> "Value":
        if isinstance(sizes, Dim):
            return self._polynomial(sizes) if sizes.atom is None else self._atom(sizes.atom)
        if not isinstance(sizes, Sequence) or not any(isinstance(size, Dim) for size in sizes):
            return self._vocabulary.constant(np.array(sizes, np.int64))
        if len(sizes) == 1:
            return self._apply("vector", self.of(sizes[0]))
        return self._apply("concatenate", *(self.of([size]) for size in sizes))

    def _apply(self, name: str, *operands: "Value | int") -> "Value":
        return self._vocabulary.operator(name, operands)

    def _polynomial(self, size: Dim) -> "Value":
        terms = (
            [*(Dim({(atom,): 1}) for atom in atoms), *[factor] * (factor != 1 or not atoms)]
            for atoms, factor in size.terms.items()
        )
        return reduce(operator.add, (reduce(operator.mul, map(self.of, term)) for term in terms))

    def _atom(self, atom: Atom) -> "Value":
        if atom.kind == "symbol":
            return self._of_symbol(atom)
        (first, *others), apply = map(self.of, atom.parts), self._apply
        if atom.kind == "if_zero":
            return apply("where", apply("eq", first, 0), *others)
        if atom.kind == "broadcast":
            return reduce(lambda a, b: apply("where", apply("eq", a, 1), b, a), others, first)
        if atom.kind != "floordiv":
            return apply(atom.kind, first, *others)
        # StableHLO's refinement does not survive a division by zero. Both dialects round towards zero.
        divisor = others[0] if bounds(atom.parts[1])[0] > 0 else apply("max", others[0], 1)
        is_natural = bounds(atom.parts[0])[0] >= 0
        return (first if is_natural else apply("where", first < 0, first - divisor + 1, first)) / divisor
