"""The ops that compute sizes. They stand first in a function, and read nothing but its arguments' shapes."""

import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.ir import Block

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Builder, Value, constant
from ....dialects.core.dim import Atom, Dim, Size, bounds, key_of, symbol
from ..arrays import cast, compare, concatenate, reshape, where


class SizeArithmetic:
    def __init__(self) -> None:
        self.block = Block()
        self._builder = Builder(self.block, hlo.VOCABULARY)
        self._made: dict[object, Value] = {}

    def of_axis(self, x: Value, axis: int, name: str) -> Value:
        """The first axis of a name gives the size."""
        with self._builder.active():
            size = cast(hlo.get_dimension_size(x, dimension=axis), np.int64)
        self._made.setdefault(key_of(symbol(name)), size)
        return size

    def scalar(self, size: Size) -> Value:
        if (key := key_of(size)) not in self._made:
            with self._builder.active():
                self._made[key] = (
                    self._polynomial(size) if isinstance(size, Dim) else constant(size, np.int64)
                )
        return self._made[key]

    def vector(self, sizes: Sequence[Size]) -> Value:
        if (key := tuple(map(key_of, sizes))) not in self._made:
            with self._builder.active():
                if not any(isinstance(size, Dim) for size in sizes):
                    self._made[key] = constant(np.array(sizes, np.int64))
                elif len(sizes) == 1:
                    self._made[key] = reshape(self.scalar(sizes[0]), [1])
                else:
                    self._made[key] = concatenate([self.vector([size]) for size in sizes], 0)
        return self._made[key]

    def _polynomial(self, size: Dim) -> Value:
        if size.atom is not None:
            return self._atom(size.atom)
        terms = (
            [*(Dim({(atom,): 1}) for atom in atoms), *[factor] * (factor != 1 or not atoms)]
            for atoms, factor in size.terms.items()
        )
        return reduce(operator.add, (reduce(operator.mul, map(self.scalar, term)) for term in terms))

    def _atom(self, atom: Atom) -> Value:
        first, *others = map(self.scalar, atom.parts)
        if atom.kind == "if_zero":
            return where(compare(first, "EQ", 0), *others)
        if atom.kind == "broadcast":
            return reduce(lambda a, b: where(compare(a, "EQ", 1), b, a), others, first)
        if atom.kind != "floordiv":
            return (hlo.minimum if atom.kind == "min" else hlo.maximum)(first, *others)
        # StableHLO's refinement does not survive a division by zero, and rounds towards zero.
        divisor = others[0] if bounds(atom.parts[1])[0] > 0 else hlo.maximum(others[0], 1)
        return (
            first if bounds(atom.parts[0])[0] >= 0 else where(first < 0, first - divisor + 1, first)
        ) / divisor
