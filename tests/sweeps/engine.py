"""Draws one op at a time with `check_pass`'s generators, and compares it with a library as the judge does.

Unlike `check_pass`, it also compares NaNs and infinities, and tries every element type.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.dialects.core.builder import constant_of
from passwright.dialects.core.ops import OpDef, attributes_of
from passwright.dialects.core.structure import functions_of
from passwright.dialects.core.types import kind_of, view
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from passwright.proptest.judge.contract import LIBRARY_SLACK, Comparison, leaves
from passwright.proptest.judge.sides import Side, stands

SLACK_IN_64_BITS = 1e-10
DRAWS_PER_PROGRAM = 20
"""Most draws of some ops have a type that the library lacks."""


@dataclass
class Form:
    """One way to put a drawn module to the library, such as a file of one opset."""

    label: str
    load: Callable[[], ModuleOp]
    """What passwright runs."""
    ask: Callable[[Sequence], Sequence]
    """The library's results for these inputs. It raises `PasswrightError` if the library refuses."""
    opset: int = 0


@dataclass
class Case:
    """What a `Known` may look at."""

    drawn: ModuleOp
    definition: OpDef
    inputs: Sequence
    opset: int
    label: str = ""
    """Of the form."""

    @cached_property
    def op(self):
        return [op for op in self.drawn.walk() if op.name == self.definition.name][-1]

    @cached_property
    def attributes(self):
        return attributes_of(self.op)

    @cached_property
    def operands(self):
        """Their values; None for one that is absent, or that another op computes."""
        given = dict(zip(functions_of(self.drawn)["main"].body.block.args, self.inputs))
        return [given[x] if x in given else constant_of(x) for x in self.op.operands]

    @property
    def dtype(self):
        """Of the first operand, or else of the first result."""
        return view((*self.op.operand_types, *self.op.result_types)[0]).known_dtype

    @property
    def kind(self):
        return kind_of(self.dtype)

    def has(self, test):
        """Whether any element of a float or complex operand passes the test, such as `np.isnan`."""
        floats = (x for x in self.operands if x is not None and kind_of(x.dtype) in "fc")
        return any(test(x.astype(complex if kind_of(x.dtype) == "c" else float)).any() for x in floats)


@dataclass(frozen=True)
class Known:
    """Cases that are not compared. The library is never given them, since some would end the process."""

    name: str
    ops: str
    """Their names without the dialect, between spaces."""
    when: Callable[[Case], bool]
    reason: str
    """What the spec says, and who departs from it; or that it leaves the result open."""


@dataclass
class Tally:
    compared: int = 0
    """Programs, each on several sets of inputs."""
    dtypes: set = field(default_factory=set)
    attributes: set = field(default_factory=set)
    """Those that some compared program spelled out."""
    forms: set = field(default_factory=set)
    known: Counter = field(default_factory=Counter)
    refusals: Counter = field(default_factory=Counter)
    """The library's."""
    faults: list = field(default_factory=list)


@dataclass
class Sweep:
    dialect: str
    ops: Sequence[OpDef]
    dtypes: Sequence
    forms: Callable[[ModuleOp, OpDef, Random], Iterable[Form]]
    known: Sequence[Known] = ()
    programs: int = 24
    """For each op, in the tests."""
    shares: dict = field(default_factory=dict)
    """For a pattern of ops' names, a factor for that: some ops are costly, and some have many forms."""
    unswept: dict = field(default_factory=dict)
    """The family's other ops, each with the reason and the test that holds it instead."""
    unset: dict = field(default_factory=dict)
    """For an op's name, the attributes that no compared program spells out, between spaces."""
    withheld: frozenset = frozenset()
    """The functions of rules to do without, so that a host kernel runs."""
    difference: Callable | None = None
    """A further comparison: of a case, the library's results and ours."""

    def programs_for(self, op):
        return round(
            self.programs * next((n for key, n in self.shares.items() if re.search(key, op.name)), 1)
        )

    def run(self, op, programs=None, seed=0, most_faults=1):
        """Half of the programs have moderate values. The rest have empty tensors and special values too."""
        tally, random, programs = Tally(), Random(f"{op.name} {seed}"), programs or self.programs_for(op)
        dtypes = tuple(map(np.dtype, self.dtypes))
        for _ in range(programs * DRAWS_PER_PROGRAM):
            focus = Focus(
                self.dialect, aim=Aim(op), moderate=not tally.compared % 2, dtypes=dtypes, is_alone=True
            )
            if drawn := draw_program(focus, lambda _, count: random.randrange(count)):
                forms = list(self.forms(drawn.module, op, random))
                tally.compared += sum(self._compare(op, drawn, form, tally) for form in forms) > 0
            if len(tally.faults) >= most_faults or (
                tally.compared >= programs and not self.never_set(op, tally)
            ):
                break
        return tally

    def never_set(self, op, tally):
        return set(op.attribute_names) - tally.attributes - set(self.unset.get(op.name, "").split())

    def _compare(self, op, drawn, form, tally):
        side, is_compared, short = None, False, op.name.rpartition(".")[2]
        for inputs in drawn.trials():
            case = Case(drawn.module, op, inputs, form.opset, form.label)
            if known := next((k for k in self.known if short in k.ops.split() and k.when(case)), None):
                tally.known[known.name] += 1
                continue
            try:
                theirs = form.ask(inputs)
            except PasswrightError as error:
                tally.refusals[error.message[:200]] += 1
                continue
            try:
                side = side or Side(form.load(), withheld=self.withheld)
                problem = self._problem(case, side, theirs)
            except PasswrightError as error:
                problem = f"the library runs it, and we do not: {error}"
            if problem:
                text = formats.to_text(side.module if side else drawn.module)
                tally.faults.append(f"{op.name} {form.label}: {problem}\n{text}inputs = {inputs}")
                return True
            is_compared = True
            tally.dtypes.add(str(case.dtype))
            tally.attributes |= {name for name, value in case.attributes.items() if _is_set(op, name, value)}
            tally.forms.add(form.label)
        return is_compared

    def _problem(self, case, side, theirs):
        ours = side.run(case.inputs).results
        floats = {x.dtype for _, x in leaves([*case.inputs, *theirs]) if kind_of(x.dtype) in "fc"}
        is_wide = floats <= {np.dtype("f8"), np.dtype("c16")} and not side.least_eps
        found = Comparison(theirs, ours, "rounding", SLACK_IN_64_BITS if is_wide else LIBRARY_SLACK)
        if stands(found, {1: side}, case.inputs, side.least_eps):
            return found.describe("by the library", "by passwright")
        return self.difference(case, theirs, ours) if self.difference else ""


def _is_set(op, name, value):
    return name not in op.defaults or not np.array_equal(value, op.defaults[name])


def check(sweep, op):
    """The test of one op."""
    tally = sweep.run(op)
    assert not tally.faults, tally.faults[0]
    assert tally.compared >= sweep.programs_for(op), (
        f"only {tally.compared} compared: {tally.refusals.most_common(3)}"
    )
    assert not sweep.never_set(op, tally)
