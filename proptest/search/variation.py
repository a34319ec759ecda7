"""Varies the choices of programs that did well: those that a pass changed, or that got furthest into its code."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, NamedTuple, TypeVar

from ..draw.choices import FORM, HIGHEST_RANK, Choices, Key, Pick, Pin, admitted
from ..draw.drawing import DYNAMIC, DYNAMIC_AXES
from ..judge.observer import Miss
from ..judge.outlines import Change
from . import tuning
from .hints import Numbers
from .solving import neighbour

_SHAPES = ("size", "rank", "attribute", "seed")
_LOOSE = [index for index, how in enumerate(DYNAMIC_AXES) if how != "none"] + [DYNAMIC_AXES.index("all")] * 2
_LOOSENESS = Key("", DYNAMIC, 0)
_T = TypeVar("_T")
_ASPECTS = ("size", "rank", "dtype", "number", "style", "extra", "escape", "optional", "attribute", "miss")


class Parent(NamedTuple):
    choices: Choices
    picks: dict[Key, Pick]
    paths: Sequence[str] = ()
    """Of its ops."""

    def keys(self, label: str) -> list[Key]:
        return [key for key in self.picks if key.label == label]


@dataclass
class Lead:
    """A place in a pass's code, and a program that reaches it."""

    place: Any
    parent: Parent
    paths: list[str]
    """Of the ops that the pass holds there. It took the last one last."""

    def follow(self, parent: Parent, paths: list[str]) -> None:
        """Move on to another such program, so that changes which help only together can add up."""
        old, new = self.parent.choices, parent.choices
        most_forms = max(_forms(old), tuning.OPERANDS_PER_HELD_OP * (len(set(paths)) + 1))
        is_small = len(new) <= len(old) + tuning.GROWTH_OF_LEAD and _forms(new) <= most_forms
        if is_small and longest(new) <= max(longest(old), tuning.LONGEST_SHORT):
            self.parent, self.paths = parent, paths


def _forms(choices: Choices) -> int:
    return sum(key.label == FORM for key in choices)


def longest(choices: Choices) -> int:
    """Of the axes that have a pin."""
    return max((x.value for key, x in choices.items() if type(x) is Pin and key.label == "size"), default=0)


@dataclass
class Parents:
    furthest: list[Lead] = field(default_factory=list)
    changed: dict[Change, list[Parent]] = field(default_factory=dict)
    """By the form of the change, so that an easy, degenerate match does not crowd out the others."""
    declined: dict[tuple[int, int], deque[Parent]] = field(default_factory=dict)
    """The latest that got so far into a pattern, and to that line of the pass."""
    _weighted: list[list[Parent]] = field(default_factory=list)
    _pairs: set[Any] = field(default_factory=set)

    def add(self, change: Change, parent: Parent) -> None:
        if (form := change._replace(detail=0)) not in self.changed:
            weight = tuning.WEIGHT_BY_LONG_AXES[: change.long_axes + 1][-1]
            self._weighted += [self.changed.setdefault(form, [])] * weight
        self.changed[form].append(parent)

    def decline(self, miss: Miss, parent: Parent) -> None:
        self.declined.setdefault((miss.progress, miss.line), deque(maxlen=tuning.MOST_DECLINED)).append(
            parent
        )

    def near_miss(self, random: Random) -> Parent:
        return random.choice(self.declined[_recent(sorted(self.declined), random, tuning.RECENT_LEAD)])

    def one(self, random: Random) -> tuple[Parent | None, Lead | None]:
        if self.changed and (not self.furthest or random.random() < tuning.CHANGED_PARENT):
            return random.choice(random.choice(self._weighted)), None
        if not self.furthest:
            return None, None
        is_any = self.changed and random.random() < tuning.ANY_LEAD
        lead = random.choice(self.furthest) if is_any else _recent(self.furthest, random, tuning.RECENT_LEAD)
        return lead.parent, lead

    def paired(self, parent: Parent, random: Random) -> Choices:
        """Two options of one op that have not been tried together, such as a mode and an optional operand."""
        listed = (key for key, (_, options) in parent.picks.items() if _is_enumerated(key, options))
        keys = [key for key in listed if key in parent.choices]
        for _ in range(tuning.TRIES_FOR_PAIR if keys else 0):
            first = random.choice(keys)
            second = random.choice([key for key in keys if key.path == first.path])
            change = {key: random.randrange(len(parent.picks[key].options)) for key in (first, second)}
            pair = frozenset((key, repr(parent.picks[key].options[index])) for key, index in change.items())
            if pair not in self._pairs:
                self._pairs.add(pair)
                return parent.choices | change
        return {}


def _is_enumerated(key: Key, options: Sequence[Any]) -> bool:
    is_listed = key.label == "attribute" and not isinstance(options, range)
    return key.label == "optional" or (is_listed and all(isinstance(x, str | int | None) for x in options))


def varied(parent: Parent, lead: Lead | None, random: Random, is_matched: bool) -> Choices:
    """Some of a parent's choices. What is left out is drawn anew."""
    choices, keys = parent.choices, [*parent.choices]
    if lead is not None and not (is_matched and random.random() < tuning.LEAD_AS_PARENT):
        if lead.paths and random.random() < tuning.NEAR_HELD_OP:
            path = _recent(lead.paths, random, tuning.RECENT_OP)
            below = (k for k in keys if k.path.startswith(path) and (k.path, k.label) != (path, FORM))
            keys = [key for key in below if key.path.count("/") <= path.count("/") + 1] or keys
        return _one_changed(choices, keys, random)
    if random.random() < tuning.ONE_CHANGE:
        return _one_changed(choices, keys, random)
    # A pin is what got the parent past a guard, so it is the last to go.
    pins = {key: x for key, x in choices.items() if type(x) is Pin and random.random() < tuning.PIN_STAYS}
    if random.random() < tuning.NEW_SHAPES:  # the same ops and numbers, on all new shapes
        return {key: value for key, value in choices.items() if key.label not in _SHAPES} | pins
    aspects = [label for label in _ASPECTS if random.random() < tuning.ASPECT] or [random.choice(_ASPECTS)]
    dropped = {
        key
        for key in choices
        if key.label == "seed" or (key.label in aspects and random.random() < tuning.CHOICE_OF_ASPECT)
    }
    return {key: value for key, value in choices.items() if key not in dropped} | pins


def stretched(parent: Parent, numbers: Numbers, random: Random) -> Choices:
    """One axis is long, and the others are short."""
    if not (keys := parent.keys("size")):
        return {}
    if numbers.sizes and random.random() < tuning.MENTIONED_NUMBER:
        size = neighbour(random.choice(numbers.sizes), (), random)
    else:
        size = random.choice(tuning.LONG_SIZES)
    others = {key: x for key, x in parent.choices.items() if key.label != "size" or type(x) is not Pin}
    short = (key for key in keys if not parent.picks[key].value or size > tuning.LONGEST_UNTRIED)
    return others | {key: Pin(random.choice((1, 1, 2))) for key in short} | {random.choice(keys): Pin(size)}


def raised(parent: Parent, numbers: Numbers, random: Random) -> Choices:
    """A high rank, with attributes drawn for it."""
    if not (keys := parent.keys("rank")):
        return {}
    others = {
        key: x for key, x in parent.choices.items() if key.label not in _SHAPES or random.random() < 0.3
    }
    return others | {_recent(keys[::-1], random, 1): Pin(random.randint(4, HIGHEST_RANK))}


def renumbered(parent: Parent, numbers: Numbers, random: Random) -> Choices:
    """A constant or an attribute is at or beside a number of the pass's source, or its own."""
    keys = [*parent.keys("constant"), *(k for k in parent.keys("attribute") if _is_number(parent.picks[k]))]
    for _ in range(tuning.TRIES_FOR_NUMBER if keys else 0):
        own, options = parent.picks[key := random.choice(keys)]
        mentioned = numbers.sizes if type(own) is int else numbers.floats
        is_mentioned = mentioned and random.random() < tuning.MENTIONED_NUMBER
        number = neighbour(random.choice(mentioned) if is_mentioned else own, numbers.tolerances, random)
        if number != own and admitted(number, key.label, options):
            return parent.choices | {key: Pin(number)}
    return {}


def _is_number(pick: Pick) -> bool:
    return type(pick.value) is float or (type(pick.value) is int and len(pick.options) > 2)


def loosened(parent: Parent, numbers: Numbers, random: Random) -> Choices:
    """Other axes are dynamic. That hides sizes from the pass, so it may now take shapes that it declined."""
    dropped = (DYNAMIC, *_SHAPES[2:]) if random.random() < tuning.NEW_SHAPES else (DYNAMIC,)
    others = {key: x for key, x in parent.choices.items() if key.label not in dropped}
    return others | {_LOOSENESS: random.choice(_LOOSE)}


def trimmed(parent: Parent, numbers: Numbers, random: Random) -> Choices:
    """An input takes the place of an op. The first match of a plain pattern mostly has ops to spare."""
    keys = [key for key in parent.choices if key.label == FORM and key.path in parent.paths]
    extras = {key: 0 for key in parent.choices if key.label == "extra"}
    return parent.choices | extras | {random.choice(keys): 0} if keys else {}


def tightened(choices: Choices) -> Choices:
    """No axis is dynamic."""
    return choices | {_LOOSENESS: 0}


def _recent(items: list[_T], random: Random, rate: float) -> _T:
    return items[max(-1 - int(random.expovariate(rate)), -len(items))]


def _one_changed(parent: Choices, keys: list[Key], random: Random) -> Choices:
    forms = [key for key in keys if key.label == FORM]
    if forms and random.random() < tuning.NEW_OPERAND:
        form = random.choice(forms)
        kept = {key: value for key, value in parent.items() if not key.path.startswith(form.path)}
        return kept | {form: -1} if random.random() < tuning.OPERAND_IS_OP else kept
    changed = random.choices(
        [key for key in keys if key.label != "seed"] or keys, k=random.choice(tuning.CHOICES_CHANGED)
    )
    return parent | {key: random.randrange(1 << 16) for key in changed}


MOVES = {"stretch": stretched, "raise": raised, "renumber": renumbered, "loosen": loosened, "trim": trimmed}
