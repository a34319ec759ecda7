"""When two results count as the same."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import ml_dtypes
import numpy as np

from ...dialects.core.dense_syntax import raw_bits
from ...dialects.core.types import Array, kind_of

Contract: TypeAlias = Literal["exact", "rounding", "fast-math"]
CONTRACTS: tuple[Contract, ...] = get_args(Contract)
_FEW_ROUNDINGS = 4
LIBRARY_SLACK = 2e-5
"""How far another library's approximations may be, relative to 1 or to the value if that is larger."""
_MARGIN = 3
"""How much further than any noisy run a result may move."""


class Tolerance(NamedTuple):
    """A user's own, in place of a contract. Integers must be equal: it would hide an index that is off by one."""

    relative: float
    absolute: float


def leaves(value: Any, name: str = "result") -> Iterator[tuple[str, Array]]:
    if isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from leaves(item, f"{name} #{index}")
    elif isinstance(value, dict):
        for key in sorted(value):
            yield from leaves(value[key], f"{name}[{key!r}]")
    else:
        yield name, np.asarray(value)


def _wide(array: Array) -> Array:
    return array.astype(np.complex128 if kind_of(array.dtype) == "c" else np.float64)


_names = np.frompyfunc(lambda item: getattr(item, "name", item), 1, 1)


def _identical(a: Array, b: Array) -> Array:
    """Element by element. No contract tells one NaN from another."""
    match kind_of(a.dtype):
        case "c":
            return _identical(np.real(a), np.real(b)) & _identical(np.imag(a), np.imag(b))
        case "f":
            a, b = _wide(a), _wide(b)
            return ((a == b) & (np.signbit(a) == np.signbit(b))) | (np.isnan(a) & np.isnan(b))
        case "O":  # each run has resources of its own
            return np.asarray(_names(a) == _names(b))
        case _:
            return np.asarray(a == b)


def _agree(a: Array, b: Array, contract: Contract | Tolerance, slack: float) -> Array:
    same, kind = _identical(a, b), kind_of(a.dtype)
    if contract == "exact" or kind not in "fc":
        return same
    if isinstance(contract, Tolerance):
        return np.isclose(_wide(b), _wide(a), *contract, equal_nan=True)
    eps = float(ml_dtypes.finfo(a.dtype).eps)
    a, b = _wide(a), _wide(b)
    close = np.isfinite(a) & (abs(a - b) <= _FEW_ROUNDINGS * eps * abs(a))
    if slack:  # which also lets a zero have either sign
        same = same | np.isfinite(a) & (abs(a - b) <= max(slack, _FEW_ROUNDINGS * eps) * (1 + abs(a)))
    if contract == "fast-math":
        return same | close | ~np.isfinite(a)
    # Libraries differ on the parts of a complex zero or infinity.
    return same | (close | ~(np.isfinite(a) | np.isfinite(b)) if kind == "c" else close & (a != 0))


@dataclass
class _Suspects:
    """The elements of one result that differ, and how far noise has moved them."""

    leaf: int
    name: str
    shape: tuple[int, ...]
    indices: Array
    sides: tuple[Array, Array]
    moved: Array

    def keep(self, kept: Array) -> None:
        self.indices, self.moved = self.indices[kept], self.moved[:, kept]
        self.sides = self.sides[0][kept], self.sides[1][kept]

    def worst(self) -> tuple[list[int], str, str]:
        """The place of the largest difference, and its two sides."""
        with np.errstate(all="ignore"):
            is_text = kind_of(self.sides[0].dtype) == "O"
            at = 0 if is_text else int(np.argmax(abs(_wide(self.sides[0]) - _wide(self.sides[1]))))
        index = [int(i) for i in np.unravel_index(self.indices[at], self.shape)]
        return index, str(self.sides[0][at]), str(self.sides[1][at])


class Comparison:
    """What differs between two runs' results. `slack` is a tolerance for another library's approximations."""

    def __init__(
        self, before: Sequence[Any], after: Sequence[Any], contract: Contract | Tolerance, slack: float = 0
    ):
        self.contract, self.slack = contract, slack
        self._suspects: list[_Suspects] = []
        self.mismatch = ""
        """A difference in number, shape or type."""
        old, new = list(leaves(before)), list(leaves(after))
        if len(old) != len(new):
            self.mismatch = f"there are {len(new)} results, not {len(old)}"
        for leaf, ((name, a), (other, b)) in enumerate(zip(old, new)):
            if name != other:
                self.mismatch = self.mismatch or f"there is {other} in the place of {name}"
            elif (a.shape, a.dtype) != (b.shape, b.dtype):
                self.mismatch = f"{name} is {b.dtype}{list(b.shape)}, not {a.dtype}{list(a.shape)}"
            elif a.dtype == object or raw_bits(a).tobytes() != raw_bits(b).tobytes():
                with np.errstate(all="ignore"):
                    indices = np.flatnonzero(~_agree(a, b, contract, slack))
                if indices.size:
                    sides = a.ravel()[indices], b.ravel()[indices]
                    moved = np.zeros((2, indices.size))
                    self._suspects.append(_Suspects(leaf, name, a.shape, indices, sides, moved))

    def __bool__(self) -> bool:
        return bool(self.mismatch or self._suspects)

    def excuse(self, side: int, quiet: Sequence[Any], noisy: Sequence[Any]) -> None:
        """Clear the elements that rounding explains, given two runs of one side: 0 before, 1 after.

        Only what the noise itself changes counts: `quiet` may be as far from either side as it likes.
        """
        runs = [[array for _, array in leaves(results)] for results in (quiet, noisy)]
        for each in self._suspects:
            if any(each.leaf >= len(run) or run[each.leaf].shape != each.shape for run in runs):
                continue
            start, end = (run[each.leaf].ravel()[each.indices] for run in runs)
            own, other = each.sides[side], each.sides[1 - side]
            excused = _identical(end, other) | (_identical(start, other) & _identical(end, own))
            excused &= ~_identical(start, end)
            if kind_of(end.dtype) != "O":
                with np.errstate(all="ignore"):
                    step = abs(_wide(end) - _wide(start))
                    each.moved[side] = np.maximum(each.moved[side], np.where(np.isfinite(step), step, 0))
                    gap = abs(_wide(own) - _wide(other))
                excused |= (gap > 0) & (gap <= _MARGIN * each.moved.sum(axis=0))
            each.keep(~excused)
        self._suspects = [each for each in self._suspects if each.indices.size]

    def worst(self) -> tuple[int, list[int]]:
        """The number of the result that `describe` names, and the place in it. There must be no `mismatch`."""
        return self._suspects[0].leaf, self._suspects[0].worst()[0]

    def describe(self, before: str = "before", after: str = "after") -> str:
        if self.mismatch:
            return self.mismatch
        index, old, new = (each := self._suspects[0]).worst()
        count = f" ({each.indices.size} elements differ)" if each.indices.size > 1 else ""
        return f"{each.name}{f' at {index}' if index else ''} is {old} {before} and {new} {after}{count}"

    def differences(self) -> Iterator[str]:
        """A line for each result, where `before` is what was wanted."""
        yield from filter(None, [self.mismatch])
        for each in self._suspects:
            index, old, new = each.worst()
            count = f"{each.indices.size} of {math.prod(each.shape)} elements differ"
            yield f"{each.name}: {count}; the worst, at {index}, is {new}, not {old}"
