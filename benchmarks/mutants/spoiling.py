"""Spoils a target in this process. Where the spoilt code raises, the right code runs: no mutant dies of a crash."""

import re
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field
from unittest.mock import patch

import numpy as np
from xdsl.dialects.builtin import IntegerAttr, NoneType

from passwright.dialects import PasswrightError
from passwright.dialects.core.builder import Value
from passwright.dialects.core.ops import attributes_of
from passwright.dialects.core.types import kind_of
from passwright.interp import registry

from .targets import Target

# For each kind of element. These take an array or, in a rule, a `Value`.
_ON_RESULTS = {
    "another function": {
        "fc": lambda y: y / (1 + y * y),
        "iu": lambda y: y * y,
        "b": lambda y: ~y,
        "O": lambda y: y + y,
    },
    "off by one": {"iufc": lambda y: y + 1},
    "error of 1e-3": {"fc": lambda y: y * 1.001},
}
KINDS = (*_ON_RESULTS, "swapped operands", "ignored attribute")
_COMMUTES = re.compile(
    r"\.(broadcast_|logical|bitwise)?(add|addn|addv2|and|max|maximum|mean|min|minimum|mul|mulhi|multiply|or|sum|xor"
    r"|(not|approximate)?equal|squareddifference|shapen"
    r"|addf|mulf|(max|min)(imumf|numf|si|ui)|\w+_extended|any|assuming_all|\w+_(eq|broadcastable))$",
    re.IGNORECASE,
)


@dataclass
class Mutant:
    target: Target
    kind: str
    attribute: str = ""
    """The one that is ignored, or off by one."""
    is_reached: bool = False
    has_acted: bool = False
    """False if the kind does not suit the target, as an error of 1e-3 does not suit integers."""
    has_raised: bool = False
    suitable: set = field(default_factory=set)
    """The kinds and the attributes that would have had something to act on."""

    @property
    def name(self):
        return f"{self.target.name}: {self.kind} {self.attribute}".strip()

    @property
    def misreads(self):
        return bool(self.attribute) or self.kind == "swapped operands"

    def active(self):
        if rule := self.target.rule:
            return patch.object(rule, "expand", self._expander(rule.expand))
        name = self.target.op.name
        return patch.dict(registry._BINDERS, {name: self._binder(registry._BINDERS[name])})

    def _expander(self, expand):
        def spoilt(op, *arguments, **settings):
            if op.name != self.target.op.name and not self.target.is_for_any_op:
                return expand(op, *arguments, **settings)
            with suppress(Exception), self._misread(op) as is_changed, self._swapped(op) as is_swapped:
                results = expand(op, *arguments, **settings)
                self.is_reached = True
                self.has_acted |= is_changed or is_swapped
                return self._results(results)
            results = expand(op, *arguments, **settings)
            self.is_reached = self.has_raised = True
            with suppress(PasswrightError):  # its type may be unknown
                self._results(results, is_due=False)
            return results

        return spoilt

    def _binder(self, bind):
        def spoilt_bind(op):
            if (right := bind(op)) is None:
                return None
            wrong, is_changed, pair = right, False, self._pair(op)
            misread = copy(op)  # some kernels read their op as they run
            with suppress(Exception), self._misread(op) as is_misread:
                misread.properties, misread.attributes = dict(op.properties), dict(op.attributes)
                wrong, is_changed = (is_misread and bind(misread)) or right, is_misread

            def spoilt(*operands):
                self.is_reached, given = True, list(operands)
                with suppress(Exception), np.errstate(all="ignore"):
                    if pair:
                        i, j = (len(op.regions) + index for index in pair)
                        given[i], given[j] = given[j], given[i]
                    results = wrong(*given)
                    self.has_acted |= is_changed or bool(pair)
                    return self._results([results])[0] if len(op.results) == 1 else self._results(results)
                results = right(*operands)
                self.has_raised = True
                self._results([results] if len(op.results) == 1 else results or (), is_due=False)
                return results

            return spoilt

        return spoilt_bind

    def _pair(self, op):
        """The first two operands of one type."""
        operands = [(index, x) for index, x in enumerate(op.operands) if not isinstance(x.type, NoneType)]
        pair = next(
            ((i, j) for j, b in operands for i, a in operands if i < j and a.type == b.type and a is not b),
            None,
        )
        self.suitable |= {*op.properties, *op.attributes, pair and "swapped operands"}
        return pair if self.kind == "swapped operands" else None

    @contextmanager
    def _swapped(self, op):
        given = list(op.operands)
        if pair := self._pair(op):
            op.operands = [given[sum(pair) - index] if index in pair else x for index, x in enumerate(given)]
        try:
            yield bool(pair)
        finally:
            op.operands = given

    @contextmanager
    def _misread(self, op):
        holder = next((each for each in (op.properties, op.attributes) if self.attribute in each), None)
        if holder is None:
            yield False
            return
        before, value = attributes_of(op)[self.attribute], holder[self.attribute]
        with patch.dict(holder):
            if self.kind == "ignored attribute":
                del holder[self.attribute]
            elif isinstance(value, IntegerAttr) and type(before) is int:
                holder[self.attribute] = IntegerAttr(before + (-1 if before > 0 else 1), value.type)
            is_edited = holder.get(self.attribute) is not value  # a NaN differs even from itself
            yield is_edited and not np.array_equal(before, attributes_of(op)[self.attribute])

    def _functions_for(self, y):
        """By the kinds that suit this result."""
        if not isinstance(y, np.ndarray | np.generic | Value):
            return {}
        found = {
            kind: f
            for kind, table in _ON_RESULTS.items()
            for key, f in table.items()
            if kind_of(y.dtype) in key
        }
        if y.dtype.itemsize < 4:  # their rounding is about as large
            found.pop("error of 1e-3", None)
        self.suitable.update(found)
        return found

    def _results(self, results, is_due=True):
        """The first result that the kind suits is changed."""
        changed, is_due = list(results), is_due and not self.attribute
        for index, y in enumerate(changed):
            if (function := self._functions_for(y).get(self.kind)) and is_due:
                changed[index] = function(y) if isinstance(y, Value) else np.asarray(function(y), y.dtype)
                self.has_acted, is_due = True, False
        return changed


def mutants_of(target, random):
    """One of each kind, in a random order."""
    attributes, found = sorted(target.op.attribute_names), []
    for kind in random.sample(KINDS, len(KINDS)):
        if kind == "ignored attribute":
            found += [
                Mutant(target, kind, name) for name in random.sample(attributes, min(len(attributes), 2))
            ]
        elif kind == "off by one" and attributes:
            found += [Mutant(target, kind, random.choice(attributes)), Mutant(target, kind)]
        elif kind != "swapped operands" or not (target.op.is_commutative or _COMMUTES.search(target.op.name)):
            found.append(Mutant(target, kind))
    return found
