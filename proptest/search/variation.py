"""Varies the choices of programs that did well: those that a pass changed, or that got furthest into its code."""

from dataclasses import dataclass, field
from random import Random
from typing import Any, TypeVar

from ..draw.drawing import FORM, Choices, Chooser, Key
from ..judge.outlines import Change
from . import tuning

_SHAPES = ("size", "rank", "attribute", "seed")
_T = TypeVar("_T")
_ASPECTS = ("size", "rank", "dtype", "number", "style", "extra", "escape", "optional", "attribute", "miss")


@dataclass
class Lead:
    """A place in a pass's code, and a program that reaches it."""

    place: Any
    choices: Choices
    paths: list[str]
    """Of the ops that the pass holds there. It took the last one last."""

    def follow(self, choices: Choices, paths: list[str]) -> None:
        """Move on to another such program, so that changes which help only together can add up."""
        most_forms = max(_forms(self.choices), tuning.OPERANDS_PER_HELD_OP * (len(set(paths)) + 1))
        if len(choices) <= len(self.choices) + tuning.GROWTH_OF_LEAD and _forms(choices) <= most_forms:
            self.choices, self.paths = choices, paths


def _forms(choices: Choices) -> int:
    return sum(key.label == FORM for key in choices)


@dataclass
class Parents:
    furthest: list[Lead] = field(default_factory=list)
    changed: dict[Change, list[Choices]] = field(default_factory=dict)
    """By the form of the change, so that an easy, degenerate match does not crowd out the others."""

    def variation(self, random: Random) -> tuple[Choices, Lead | None]:
        """Some of a parent's choices. What is left out is drawn anew."""
        if self.changed and (not self.furthest or random.random() < tuning.CHANGED_PARENT):
            weights = [tuning.WEIGHT_BY_LONG_AXES[: change.long_axes + 1][-1] for change in self.changed]
            parent = random.choice(*random.choices([*self.changed.values()], weights))
            if random.random() < tuning.ONE_CHANGE:
                return _one_changed(parent, [*parent], random), None
            if random.random() < tuning.NEW_SHAPES:  # the same ops and numbers, on all new shapes
                return {key: value for key, value in parent.items() if key.label not in _SHAPES}, None
            aspects = [label for label in _ASPECTS if random.random() < tuning.ASPECT] or [
                random.choice(_ASPECTS)
            ]
            dropped = {
                key
                for key in parent
                if key.label == "seed" or (key.label in aspects and random.random() < tuning.CHOICE_OF_ASPECT)
            }
            return {key: value for key, value in parent.items() if key not in dropped}, None
        if not self.furthest:
            return {}, None
        lead = _recent(self.furthest, random, tuning.RECENT_LEAD)
        keys = [*lead.choices]
        if lead.paths and random.random() < tuning.NEAR_HELD_OP:
            path = _recent(lead.paths, random, tuning.RECENT_OP)
            below = (
                key for key in keys if key.path.startswith(path) and (key.path, key.label) != (path, FORM)
            )
            keys = [key for key in below if key.path.count("/") <= path.count("/") + 1] or keys
        return _one_changed(lead.choices, keys, random), lead


def chooser(kept: Choices, random: Random) -> Chooser:
    plainness = random.choice(tuning.PLAINNESS)

    def choose(key: Key, count: int) -> int:
        if key in kept:
            return kept[key] % count
        return (
            0
            if key.label in ("attribute", "rank") and random.random() < plainness
            else random.randrange(count)
        )

    return choose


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
