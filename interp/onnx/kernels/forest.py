"""Decision trees as flat arrays, walked by all rows and trees at once."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ....dialects.core import limits
from ....dialects.core.types import Array
from .values import expect

COMPARISONS = {
    "BRANCH_LEQ": np.less_equal,
    "BRANCH_LT": np.less,
    "BRANCH_GTE": np.greater_equal,
    "BRANCH_GT": np.greater,
    "BRANCH_EQ": np.equal,
    "BRANCH_NEQ": np.not_equal,
}
"""In the order of TreeEnsemble's codes."""
MEMBER = len(COMPARISONS)
AGGREGATES = {
    "AVERAGE": (np.add, 0.0),
    "SUM": (np.add, 0.0),
    "MIN": (np.fmin, np.nan),
    "MAX": (np.fmax, np.nan),
}
"""In the order of TreeEnsemble's codes, each with what it starts from."""
_WALKS_AT_ONCE = 1 << 16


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
    members: dict[int, Array] = field(default_factory=dict)
    """The set of each branch whose mode is `MEMBER`."""

    @cached_property
    def _used_modes(self) -> list[int]:
        return np.unique(self.modes).tolist()

    @cached_property
    def _pairs(self) -> Array:
        """Each branch with each of its members, as one complex number so that they can be searched."""
        pairs = [complex(branch, member) for branch, members in self.members.items() for member in members]
        return np.sort(np.array([*pairs, np.inf], complex))

    def _holds(self, mode: int, at: Array, x: Array) -> Array:
        if mode != MEMBER:
            return [*COMPARISONS.values()][mode](x, self.thresholds[at])
        pairs = at.astype(complex)
        pairs.imag = x
        return self._pairs.take(np.searchsorted(self._pairs, pairs), mode="clip") == pairs

    def _walk(self, rows: Array) -> Array:
        reached = np.repeat(self.roots, len(rows))
        row_of, walking = np.tile(np.arange(len(rows)), len(self.roots)), np.flatnonzero(reached >= 0)
        for _ in self.modes:
            if not walking.size:
                break
            at = reached[walking]
            x = rows[row_of[walking], self.features[at]]
            is_true, modes = self.nan_is_true[at] & np.isnan(x), self.modes[at]
            for mode in self._used_modes:
                is_true |= (modes == mode) & self._holds(mode, at, x)
            reached[walking] = at = self.children[is_true.view(np.uint8), at]
            walking = walking[at >= 0]
        expect(not walking.size, "a tree has a cycle")
        return ~reached.reshape(len(self.roots), len(rows))

    def leaves(self, rows: Array) -> Array:
        """For each tree, the leaf that each row ends in."""
        wrong = self.features[(self.features < 0) | (self.features >= rows.shape[1])]
        expect(not wrong.size, f"a tree reads the feature {wrong[:1].tolist()}, of {rows.shape[1]}")
        step = max(_WALKS_AT_ONCE // max(len(self.roots), 1), 1)
        return np.hstack([self._walk(rows[start : start + step]) for start in range(0, len(rows) or 1, step)])


class Votes:
    """What each leaf gives each target."""

    def __init__(
        self, shape: tuple[int, int], leaves: Array, targets: Array, weights: Array, how: str
    ) -> None:
        expect(
            len(leaves) == len(targets) == len(weights), "the lists that describe its leaves differ in length"
        )
        expect(((targets >= 0) & (targets < shape[1])).all(), f"a leaf's target is not among the {shape[1]}")
        limits.enforce("tensor_bytes", shape[0] * shape[1] * weights.itemsize)
        self.how, (self.combine, self.start) = how, AGGREGATES[how]
        self.weights, self.is_cast = np.full(shape, self.start, weights.dtype), np.zeros(shape, bool)
        self.combine.at(self.weights, (leaves, targets), weights)
        self.is_cast[leaves, targets] = True

    def total(self, leaves: Array, dtype: np.dtype) -> Array:
        """Tree by tree, because a tie between classes may hang on how the sums are rounded."""
        total = np.full((leaves.shape[1], self.weights.shape[1]), self.start, dtype)
        for reached in leaves:
            self.combine(total, self.weights[reached], out=total)
        if self.how == "AVERAGE":
            return total / len(leaves)
        return total if self.how == "SUM" else np.where(np.isnan(total), 0, total)

    def any_for(self, leaves: Array) -> Array:
        """Whether each row got a vote for each target."""
        found = np.zeros((leaves.shape[1], self.weights.shape[1]), bool)
        for reached in leaves:
            found |= self.is_cast[reached]
        return found
