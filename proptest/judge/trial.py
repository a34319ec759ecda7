"""Holds a rewritten module to the original on one set of inputs, by a way that does not use the rewrite."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...dialects.core.errors import PasswrightError, op_name
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY
from ...dialects.core.types import Array
from .contract import LIBRARY_SLACK, Comparison, Contract
from .oracles import shared_op
from .poison import Untracked
from .sides import Outcome, Side, is_finite, stands
from .widening import narrow_eps, widen, widen_array

INTERPRETER, OWN_KERNELS = "the interpreter", "the ops' own kernels"


class NeedsLibrary(Exception):
    """Only a library can run the original, and this program was not drawn to be fit for one."""


@dataclass
class Finding:
    problem: str = ""
    kind: str = "results"
    references: list[str] = field(default_factory=list)
    """What ran the original. Empty if nothing is known from these inputs."""
    excuse: str = ""
    """Why not."""
    is_blind: bool = False
    """Whether nothing can judge this module, on any inputs."""
    lacking: dict[OpDef, str] = field(default_factory=dict)
    """The ops that only a rule on trial can run, each with that rule."""


class _Unjudged(Exception):
    """The results differ, but on values about which nothing is promised."""


class Trials:
    """Of one module, before and after the rules with these functions rewrote it."""

    def __init__(
        self,
        old: Side,
        new: Side,
        on_trial: frozenset[Callable[..., Any]],
        contract: Contract,
        oracle: str | None,
        suits_libraries: bool,
    ) -> None:
        self.usual, self.new = old, new
        self.old = Side(old.module, old.entry, old.assets, on_trial) if on_trial else old
        self.contract: Contract = contract
        self.oracle, self.suits_libraries = oracle, suits_libraries
        self._without_rules, self._stand_in = self.old, ""
        self._open: list[Array] | None = None
        """Where the original's results are poison, on the present inputs."""

    def judge(self, inputs: Sequence[Array]) -> Finding:
        try:
            wanted = self._run_original(inputs)
            self._open = self.old.poison(inputs)
            theirs = {self.oracle: self.usual.ask(self.oracle, inputs)} if self.oracle else {}
        except PasswrightError as error:
            return Finding(excuse=str(error))
        if self._open and all(mask.all() for mask in self._open) and any(mask.size for mask in self._open):
            return Finding(excuse="all its results are poison")
        gap = self._ask_stand_in(inputs, theirs) if self._stand_in else self._blind_spot()
        try:
            problem = self._difference(inputs, wanted, theirs)
        except _Unjudged as reason:
            return Finding(excuse=f"the results differ, but {reason}, which excuses that")
        except PasswrightError as error:
            return Finding(f"the program ran before, and now it fails: {error}", "run")
        if gap and not problem:
            return gap
        is_own = bool(self._without_rules.session.unlowered)
        ours = [] if self._stand_in or self.new is self.usual else [OWN_KERNELS if is_own else INTERPRETER]
        return Finding(problem, references=[*ours, *theirs])

    def _run_original(self, inputs: Sequence[Array]) -> Outcome:
        """Without the rules on trial if it can. If not, a library must stand in: our own run then proves little."""
        try:
            return self.old.run(inputs)
        except PasswrightError:
            if self._stand_in or not (unlowered := self.old.session.unlowered):
                raise
        outcome = self.usual.run(inputs)
        if not self.suits_libraries:
            raise NeedsLibrary
        self.old, self._stand_in = self.usual, REGISTRY.of(next(iter(unlowered)).name).library
        return outcome

    def _ask_stand_in(self, inputs: Sequence[Array], theirs: dict[str, Sequence[Any]]) -> Finding | None:
        if self._stand_in in theirs and not shared_op(self._stand_in, self.usual.module):
            return None
        try:
            theirs[self._stand_in] = self._without_rules.ask(self._stand_in, inputs)
        except PasswrightError as error:
            op, rule = next(iter((lacking := self._without_rules.session.unlowered).items()))
            return Finding(
                excuse=f"only rule {rule} itself can run {op.name}, so nothing can judge it: give the op "
                f"a `@kernel`, or have {self._stand_in} run it ({error.message})",
                is_blind=True,
                lacking=dict(lacking),
            )
        return None

    def _blind_spot(self) -> Finding | None:
        """With no passes, the oracle is all that there is to compare with."""
        if self.new is self.usual and self.oracle and (op := shared_op(self.oracle, self.usual.module)):
            reason = f"{self.oracle} leaves {op_name(op)} to passwright, so it cannot judge it"
            return Finding(excuse=reason, is_blind=True)
        return None

    def _difference(self, inputs: Sequence[Array], wanted: Outcome, theirs: dict[str, Sequence[Any]]) -> str:
        got = wanted if self.new is self.usual else self.new.run(inputs)
        if problem := self._new_poison(inputs):
            return problem
        found = self._compared(wanted.results, got.results, self.contract)
        if self._stands(found, inputs) and self._stands_in_32_bits(inputs):
            return found.describe()
        for key in dict.fromkeys([*wanted.state, *got.state]):
            before, after = wanted.state.get(key), got.state.get(key)
            if before != after and not self._is_own_business(key, before):
                return f"the state of {key} is {before} before and {after} after"
        contract: Contract = "fast-math" if self.contract == "fast-math" else "rounding"
        for library, results in theirs.items():
            if self._stands(found := self._compared(results, got.results, contract, LIBRARY_SLACK), inputs):
                is_narrow = self._stand_in and narrow_eps(self.usual.module)
                if is_narrow and is_finite(got.results) and not is_finite(results):
                    raise _Unjudged(f"{library} may have overflowed in 16 bits")
                return found.describe(f"before, by {library},", "after")
        if self.oracle and self.new is not self.usual:
            theirs_after = None
            with suppress(PasswrightError):  # it need not know the ops that the passes made
                theirs_after = self.new.ask(self.oracle, inputs)
            if theirs_after is not None:
                found = self._compared(theirs[self.oracle], theirs_after, contract, LIBRARY_SLACK)
                if self._stands(found, inputs):
                    return found.describe("before", f"after, both by {self.oracle}")
        return ""

    def _compared(
        self, before: Sequence[Any], after: Sequence[Any], contract: Contract, slack: float = 0
    ) -> Comparison:
        if self._open is not None and len(before) == len(after):
            after = [*map(_where_defined, after, before, self._open)]
        return Comparison(before, after, contract, slack)

    def _new_poison(self, inputs: Sequence[Array]) -> str:
        try:
            masks = self.new.poison(inputs) or []
        except Untracked:
            return ""
        for index, (new, old) in enumerate(zip(masks, self._open or [np.False_] * len(masks))):
            if old.shape in ((), new.shape) and np.any(added := new & ~old):
                place = f" at {np.argwhere(added)[0].tolist()}" if added.ndim else ""
                return f"result #{index}{place} is defined before, and poison after"
        return ""

    def _stands(self, found: Comparison, inputs: Sequence[Array]) -> bool:
        sides = {1: self.new} if self.new is self.old else {0: self.old, 1: self.new}
        if not stands(found, sides, inputs, self.old.least_eps):
            return False
        # Fast math promises nothing of such operands, and each library makes its own choices about them.
        is_lenient = found.slack or found.contract == "fast-math"
        if is_lenient and not found.mismatch and self.old.computes_on_non_finite(inputs):
            raise _Unjudged("an op gets a NaN or an infinity")
        return True

    def _stands_in_32_bits(self, inputs: Sequence[Array]) -> bool:
        """A compiler may keep 16-bit intermediates in 32 bits, so their overflow is nobody's promise."""
        if self.contract == "exact" or not (eps := narrow_eps(self.old.module)):
            return True
        old, new = (side.of(widen(side.module)) for side in (self.old, self.new))
        inputs = [widen_array(array) for array in inputs]
        try:
            found = self._compared(old.run(inputs).results, new.run(inputs).results, self.contract)
        except PasswrightError:
            return True
        return stands(found, {0: old, 1: new}, inputs, eps)

    def _is_own_business(self, key: Hashable, contents: Any) -> bool:
        """A pass may add a resource of its own, or turn one that the call only reads into constants."""
        if contents is None and not self.old.opens(key):
            return True
        return not self.new.opens(key) and self.old.initial_state().get(key) == contents


def _where_defined(new: Any, old: Any, mask: Array) -> Any:
    """The new result, with the old one's elements where those are poison."""
    is_alike = mask.any() and isinstance(new, np.ndarray) and (new.shape, new.dtype) == (old.shape, old.dtype)
    return np.where(mask, old, new) if is_alike else new
