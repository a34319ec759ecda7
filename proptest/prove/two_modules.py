"""Whether two small modules give the same results for all inputs."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.errors import InvalidInput
from ...dialects.core.types import Array, Ints, Type
from ...interp.signature import caller_inputs, find_entry
from ..counterexamples import Counterexample, NothingTested
from ..draw import values
from ..judge.contract import Contract
from ..judge.sides import Side
from ..judge.trial import Trials
from ..judge.verdict import Failure
from .equality import How, decide
from .proof import patient_effort, require_solver, tried
from .scope import Proof, Tried, bounded, left_out, over_the_reals

_SIZES, _MOST_SHAPES = (2, 3, 1), 27
"""For dynamic axes."""
_MOST_TERMS, _MOST_SHRINKS = 200_000, 200


def _shapes(types: Sequence[Type]) -> Iterator[list[Ints]]:
    """With all dynamic axes alike, and then not."""
    count = sum((type.dims or ()).count(None) for type in types)
    mixed = itertools.islice(itertools.product(_SIZES, repeat=count), _MOST_SHAPES)
    for sizes in map(iter, dict.fromkeys([*((size,) * count for size in _SIZES), *mixed])):
        yield [tuple(next(sizes) if n is None else n for n in type.dims or ()) for type in types]


def _shrunk(both: Trials, inputs: Sequence[Array]) -> list[Array]:
    """With zeros wherever they do."""
    smallest = list(inputs)
    numeric = [n for n, x in enumerate(inputs) if x.dtype != object]
    elements = ((n, at) for n in numeric for at in np.ndindex(inputs[n].shape))
    for number, at in itertools.islice(itertools.chain(((n, ...) for n in numeric), elements), _MOST_SHRINKS):
        simpler = [np.array(x) for x in smallest]
        simpler[number][at] = 0
        smallest = simpler if both.judge(simpler).problem else smallest
    return smallest


def _types(before: ModuleOp, after: ModuleOp, entry: str | None) -> list[Type]:
    old, new = (caller_inputs(find_entry(module, entry)) for module in (before, after))
    if len(old) != len(new) or not all(
        a.element == b.element and a.admits(b.dims) for (_, a), (_, b) in zip(old, new)
    ):
        raise InvalidInput(
            f"the modules take different inputs: {[t for _, t in old]} and {[t for _, t in new]}"
        )
    for name, type in old:
        if type.dims is None or type.known_dtype is None:
            raise InvalidInput(f"input '{name}' must be a tensor of known rank, not {type}")
    return [type for _, type in old]


def prove_equal(
    before: ModuleOp,
    after: ModuleOp,
    contract: Contract,
    seconds: float,
    seed: int = 0,
    entry: str | None = None,
    assets: Sequence[Path | None] = (None, None),
) -> Proof:
    """Raises `Counterexample` with inputs on which the two were seen to differ."""
    require_solver(seconds)
    types, rng = _types(before, after, entry), np.random.default_rng(seed)
    old, new = Side(before, entry, assets[0]), Side(after, entry, assets[1])
    both, excuse, running = Trials(old, new, frozenset(), contract, None, True), "", list[list[Array]]()

    def passes(inputs: Sequence[Array]) -> bool:
        nonlocal excuse
        if (finding := both.judge(inputs)).problem:
            finding = both.judge(inputs := _shrunk(both, inputs))
            raise Counterexample(Failure(finding.kind, finding.problem, before, after, inputs))
        excuse = finding.excuse or excuse
        return bool(finding.references)

    for shapes in _shapes(types):
        styles = values.MODERATE if contract == "fast-math" else values.STYLES
        trials = [
            [values.sample(s, t.dtype, style, rng) for s, t in zip(shapes, types)] for style in styles * 2
        ]
        trials.append([np.zeros_like(x) if x.dtype != object else x for x in trials[0]])  # valid as indices
        running += [*filter(passes, trials)][:1]
    if not running:
        raise NothingTested(f"the modules could not be compared on any input: {excuse}")
    effort, found = patient_effort(seconds, _MOST_TERMS), list[Tried]()
    for inputs in running:
        found.append(tried(decision := decide(old, new, inputs, contract, effort), inputs))
        if decision.suspect is not None:
            passes(decision.suspect)
    if not all(type.is_static for type in types):
        return bounded(found, contract, limit="an input has a dynamic axis")
    how, scope = found[0].decision.how, f"every value of the inputs ({', '.join(map(str, types))})"
    if how is None:
        return Proof("unknown", f"sampling found no difference, but {found[0].decision.doubt}.")
    scope += f", as {over_the_reals(contract)}" * (how is How.OVER_THE_REALS)
    is_whole = how is How.EXACTLY or contract == "fast-math"
    return Proof("proved" if is_whole else "bounded", f"{scope}.{left_out(contract)}")
