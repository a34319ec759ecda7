"""From what a pass compared to the choices that would make the comparison come out otherwise."""

import math
from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any, TypeGuard, cast

import numpy as np

from ...dialects.core.types import Array, kind_of
from ..draw.choices import Choices, Key, Pick, Pin, admitted, is_ints
from . import tuning
from .probes import Fact

Picks = Mapping[Key, Pick]


def neighbour(number: float, tolerances: Sequence[float], random: Random) -> float:
    """The number, or one to either side of it."""
    if type(number) is int:
        return number * random.choice(tuning.MULTIPLES) + random.choice(tuning.STEPS)
    if random.random() < tuning.EXACT_NUMBER:
        return number
    step = random.choice((*tuning.NEAR_MISSES, *tolerances, *tolerances)) * random.choice((1, -1))
    return number + step * random.choice((1, number))


def solutions(
    facts: Sequence[Fact], picks: Picks, tolerances: Sequence[float], random: Random
) -> Iterator[Choices]:
    """Changes to try. A comparison that has come out only one way gets most of them, until that seems hopeless."""
    for _ in range(tuning.TRIES_PER_PROBE if facts else 0):
        sites = (fact.site for fact in facts)
        weights = [(1 + tuning.ONE_SIDED * (len(s.outcomes) < 2)) / (1 + s.tries) for s in sites]
        [(site, *sides)] = random.choices(facts, weights)
        site.tries += 1
        if len(site.outcomes) > 1 and random.random() * site.tries > tuning.PATIENCE_WITH_SITE:
            continue
        left, right = map(_plain, sides)
        ways = [(left, right), (right, left)]
        ways = [way for way in ways if _holders(way[0], picks)] or ways[: random.choice((1, 1, 2))]
        if change := _turned(*random.choice(ways), picks, tolerances, random):
            yield change


def _plain(value: Any) -> Any:
    """A number, a string, a tuple of those, or None."""
    if isinstance(value, np.ndarray | np.generic):
        array: Array = np.asarray(cast(Any, value))
        if kind_of(array.dtype) not in "iuf" or not array.size:
            return None
        is_short = array.ndim == 1 and 1 < array.size <= tuning.LONGEST_COMPARED
        return tuple(array.tolist()) if is_short and np.any(array != array[0]) else array.flat[0].item()
    if isinstance(value, list | tuple | set | frozenset | range | dict):
        items = [_plain(item) for item, _ in zip(cast(Any, value), range(tuning.LONGEST_COMPARED))]
        return tuple(sorted(items, key=repr) if isinstance(value, set | frozenset) else items)
    return value if type(value) in (int, str) or (type(value) is float and math.isfinite(value)) else None


def _is_number(value: Any) -> TypeGuard[float]:
    return type(value) in (int, float) and math.isfinite(value)


def _holders(value: Any, picks: Picks) -> list[Key]:
    """The choices that came to this value, perhaps before it was rounded."""

    def holds(own: Any) -> bool:
        if _is_number(own) and _is_number(value):
            return math.isclose(own, value, rel_tol=1e-6)
        return tuple(own) == value if is_ints(own) else isinstance(own, str) and own == value

    return [key for key, pick in picks.items() if holds(pick.value)]


def _turned(had: Any, wanted: Any, picks: Picks, tolerances: Sequence[float], random: Random) -> Choices:
    if isinstance(wanted, tuple) and wanted:
        items = cast(tuple[Any, ...], wanted)
        if isinstance(had, tuple):
            return _turned_list(cast(tuple[Any, ...], had), items, picks, random)
        wanted = random.choice(items)  # it is `had in wanted`, or a splat
    holders = _holders(had, picks)
    if isinstance(wanted, str) and wanted != had:
        holders = [key for key in holders if admitted(wanted, key.label, picks[key].options)]
        return {random.choice(holders): Pin(wanted)} if holders else {}
    if not _is_number(had) or not _is_number(wanted):
        return {}
    goal = neighbour(wanted if type(had) is int else float(wanted), tolerances, random)
    pins = dict.fromkeys(holders, goal)
    if not pins or (type(had) is int and random.random() < tuning.INDIRECT):
        pins = _indirectly(had, goal, picks, random)
    pins = {key: round(x) if key.label in ("size", "rank") else x for key, x in pins.items() if _is_number(x)}
    keys = [
        key for key, x in pins.items() if x != picks[key].value and admitted(x, key.label, picks[key].options)
    ]
    return {key: Pin(pins[key]) for key in random.sample(keys, min(len(keys), 1))}


def _indirectly(had: float, goal: float, picks: Picks, random: Random) -> dict[Key, float]:
    """What was compared may be a sum or a product with a choice in it, as a rank or a number of elements is."""
    labels = ("size", "rank", "attribute") if type(had) is int else ("attribute", "constant")
    own = {key: x for key, (x, _) in picks.items() if key.label in labels and _is_number(x)}
    if had and random.random() < 0.5:
        scaled = {key: x * goal / had for key, x in own.items() if x and (type(had) is float or had % x == 0)}
        return {key: math.ceil(x) if type(had) is int and _is_number(x) else x for key, x in scaled.items()}
    return {key: x + goal - had for key, x in own.items() if type(x) is type(had)}


def _turned_list(had: tuple[Any, ...], wanted: tuple[Any, ...], picks: Picks, random: Random) -> Choices:
    holders, change = _holders(had, picks), Choices()
    if is_ints(wanted) and holders and had != wanted:
        change[random.choice(holders)] = Pin(tuple(wanted))
    if len(had) != len(wanted):
        return change | _turned(len(had), len(wanted), picks, (), random)
    for own, other in () if change else zip(had, wanted):
        free = [key for key in _holders(own, picks) if key not in change and own != other]
        change |= {random.choice(free): Pin(other)} if free and _is_number(other) else {}
    return change
