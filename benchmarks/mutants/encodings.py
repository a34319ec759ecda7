"""Spoils the solver's encoding of an op, as `spoiling.py` spoils its kernel."""

from dataclasses import dataclass
from unittest.mock import patch

import numpy as np

from passwright.proptest.prove.terms import Term, each
from passwright.proptest.stablehlo.encodings.elementwise import scalar
from passwright.proptest.stablehlo.encodings.table import ENCODINGS

from . import spoiling

_ON_TERMS = {
    "another function": {"iufc": lambda y: scalar("negate", y.dtype)(y), "b": lambda y: ~y},
    "off by one": {"iuf": lambda y: y + 1},
}


@dataclass
class Mutant(spoiling.Mutant):
    def active(self):
        name = self.target.op.name
        return patch.dict(ENCODINGS, {name: self._binder(ENCODINGS[name])})

    def _results(self, results, is_due=True):
        changed, is_due = list(results), is_due and not self.attribute
        for index, y in enumerate(changed):
            if not (isinstance(y, np.ndarray) and y.size and isinstance(y.flat[0], Term)):
                continue
            suited = {
                kind: f
                for kind, table in _ON_TERMS.items()
                for key, f in table.items()
                if y.flat[0].kind in key
            }
            self.suitable.update(suited)
            if is_due and self.kind in suited:
                changed[index], self.has_acted, is_due = each(suited[self.kind], y), True, False
        return changed


def mutants_of(target, random):
    return [Mutant(target, each.kind, each.attribute) for each in spoiling.mutants_of(target, random)]


def guards(target, items):
    return [item for item in items if item.name.endswith(f"[encoded:{target.op.name}]")]
