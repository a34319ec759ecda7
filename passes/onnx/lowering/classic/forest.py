"""Decision trees as tables. All rows go down many trees at once, one level at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from .....dialects import stablehlo as hlo
from .....dialects.core import limits
from .....dialects.core.builder import Value, constant
from .....dialects.core.errors import check
from .....dialects.core.types import Array
from ....stablehlo import arrays
from ....stablehlo.arrays import cast, compare, where

COMPARISONS = {
    "BRANCH_LEQ": "LE",
    "BRANCH_LT": "LT",
    "BRANCH_GTE": "GE",
    "BRANCH_GT": "GT",
    "BRANCH_EQ": "EQ",
    "BRANCH_NEQ": "NE",
}
"""In the order of TreeEnsemble's codes."""
_Combine = Callable[[Value, Value], Value]
AGGREGATES: dict[str, tuple[np.ufunc, _Combine, float]] = {
    "AVERAGE": (np.add, hlo.add, 0.0),
    "SUM": (np.add, hlo.add, 0.0),
    "MIN": (np.fmin, lambda a, b: where((b < a) | compare(a, "NE", a), b, a), np.nan),
    "MAX": (np.fmax, lambda a, b: where((b > a) | compare(a, "NE", a), b, a), np.nan),
}
"""In the order of TreeEnsemble's codes, each with what it starts from."""
_TREES_AT_ONCE = 128


@dataclass
class Branches:
    """The inner nodes. A root or a child `i` is a branch if it is 0 or more, and otherwise the leaf `~i`."""

    roots: Array
    modes: Array
    features: Array
    thresholds: Array
    nan_is_true: Array
    children: Array
    """The false ones, then the true ones."""

    def check(self, rows: Value) -> None:
        check(self.features.min(initial=0) >= 0, f"a tree reads the feature {self.features.min(initial=0)}")
        last = int(self.features.max(initial=-1))
        arrays.assume_between(
            last + 1, rows.shape[1], None, f"a tree reads the feature {last}, of {rows.shape[1]}"
        )
        level = self.roots[self.roots >= 0]
        for _ in self.modes:
            if not level.size:
                break
            level = np.unique((below := self.children[:, level])[below >= 0])
        check(not level.size, "a tree has a cycle")

    def leaves(self, roots: Value, rows: Value, count: int) -> Value:
        """For each root, which of `count` leaves each row ends in."""
        inner = len(self.modes)

        def placed(nodes: Array) -> Array:
            """The leaves follow the branches, and each is its own child."""
            return np.where(nodes < 0, inner + ~nodes, nodes)

        def column(values: Array, at: Value) -> Value:
            return arrays.take(constant(values), at)  # a leaf reads the last branch's, to no effect

        shape = (roots.shape[0], rows.shape[0])
        start = arrays.broadcast_to(arrays.expand_dims(where(roots < 0, inner - 1 - roots, roots), 1), shape)
        if not inner:
            return start
        children = np.concatenate(
            [placed(self.children.T).ravel(), np.arange(inner, inner + count).repeat(2)]
        )
        dtype = np.result_type(rows.dtype, self.thresholds.dtype)
        cells = arrays.reshape(cast(rows, dtype), [rows.type.size])
        firsts = arrays.iota(shape[1:], 0) * arrays.sizes(rows.shape[1])
        modes: list[int] = np.unique(self.modes).tolist()
        directions = list(COMPARISONS.values())

        def descend(at: Value) -> list[Value]:
            x = arrays.take(cells, column(self.features, at) + firsts)
            threshold = column(self.thresholds.astype(dtype), at)
            tests = [compare(x, directions[mode], threshold) for mode in modes]
            if len(modes) > 1:
                own = column(self.modes.astype(np.int8), at)
                tests = [test & compare(own, "EQ", mode) for test, mode in zip(tests, modes)]
            if self.nan_is_true.any():
                tests.append(column(self.nan_is_true, at) & compare(x, "NE", x))
            return [column(children, at + at + cast(reduce(hlo.or_, tests), np.int64))]

        def goes_on(at: Value) -> Value:
            return arrays.reduce(hlo.minimum, at) < inner

        [end] = arrays.while_loop(goes_on, descend, [start])
        return end - inner


class Votes:
    """What each leaf gives each target. One more leaf, which gives nothing, fills up a group of trees."""

    def __init__(
        self, shape: tuple[int, int], leaves: Array, targets: Array, weights: Array, how: str
    ) -> None:
        check(
            len(leaves) == len(targets) == len(weights), "the lists that describe its leaves differ in length"
        )
        check(((targets >= 0) & (targets < shape[1])).all(), f"a leaf's target is not among the {shape[1]}")
        limits.enforce("tensor_bytes", shape[0] * shape[1] * weights.itemsize)
        self.how, (ufunc, self.combine, self.start), shape = how, AGGREGATES[how], (shape[0] + 1, shape[1])
        self.weights, self.is_cast = np.full(shape, self.start, weights.dtype), np.zeros(shape, bool)
        ufunc.at(self.weights, (leaves, targets), weights)
        self.is_cast[leaves, targets] = True

    def count(self, branches: Branches, rows: Value, marks: bool = False) -> list[Value]:
        """Each row's total for each target and, if it `marks` them, which targets got a vote."""
        branches.check(rows)
        trees, (leaves, targets) = len(branches.roots), self.weights.shape
        groups = max(-(-trees // _TREES_AT_ONCE), 1)
        width = max(-(-trees // groups), 1)
        roots = np.pad(branches.roots, (0, groups * width - trees), constant_values=~(leaves - 1))
        tables = [(self.combine, constant(self.weights, rows.dtype))]
        totals = [arrays.full((rows.shape[0], targets), self.start, rows.dtype)]
        if marks:
            tables.append((hlo.or_, constant(self.is_cast)))
            totals.append(arrays.full(totals[0].shape, False, bool))

        def add_group(group: Value, *totals: Value) -> list[Value]:
            reached = branches.leaves(arrays.row(constant(roots.reshape(groups, -1)), 0, group), rows, leaves)

            # Tree by tree, because a tie between classes may hang on how the sums are rounded.
            def add_tree(tree: Value, *totals: Value) -> list[Value]:
                leaf = arrays.row(reached, 0, tree)
                return [add(total, arrays.take(table, leaf)) for total, (add, table) in zip(totals, tables)]

            return arrays.repeat(width, add_tree, totals)

        total, *others = arrays.repeat(groups, add_group, totals)
        if self.how == "AVERAGE":
            return [total / trees, *others]
        return [total if self.how == "SUM" else where(compare(total, "NE", total), 0, total), *others]
