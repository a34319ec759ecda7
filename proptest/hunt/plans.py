"""What to draw when nothing is known of an optimizer: the kinds of programs that optimizers match."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from random import Random
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from ...dialects.core.ops import OpDef
from ...passes.engine.driver import present_rules
from ...passes.engine.patterns import Capture, Node
from ...passes.engine.pipeline import passes_of, run_passes
from ..draw.catalog import generators_of
from ..draw.drawing import redraw
from ..draw.focus import Aim, Focus
from ..judge.observer import Observer
from ..search import hints
from .format import Format

_NUMBERS = (0, 1, -1, 2, 3, 6, 0.5, 1 / 6, -2, 1e-9, -1e-9, 1 + 4e-6, 1 - 4e-6, 1e-4, 255)
"""Rules single these out, or take them for their neighbours."""
_KINDS = {"idiom": 48, "family": 18, "learned": 8, "twice": 4, "inverse": 4, "any": 7, "tree": 5, "fusion": 6}
_LENGTHS = (1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5)
"""Most rules match two ops."""
_MOST_OPERANDS = 9
_CONSTANT_OPERANDS, _FIRST_OPERAND, _MODERATE, _OWN_VERSION = 0.75, 0.8, 0.7, 0.75
"""How often: the other operands of a link are constants; the chain runs through the first; the numbers are
finite and no axis is empty; a variation keeps its parent's version of the format."""


@dataclass(frozen=True)
class Link:
    op: str
    place: int
    """Of the operand that the next link makes."""
    others: str
    """`free`, `constant`, or `shared` with the other links that say so."""
    count: int = _MOST_OPERANDS
    """Of its operands, at most. An op that takes any number gets just so many."""


@dataclass(frozen=True)
class Plan:
    """Plain data, so that it can travel to another machine."""

    ops: tuple[str, ...]
    """Those to favour wherever the plan says nothing."""
    chain: tuple[Link, ...] = ()
    """From the result backwards."""
    fusion: int | None = None
    """The number of one of our own rules' patterns."""
    is_moderate: bool = True


def _aim(chain: Sequence[Link], known: Mapping[str, OpDef]) -> Aim:
    inner, constants = None, set[str]()
    for number, link in reversed([*enumerate(chain)]):
        op, operands = known[link.op], list[Any]()
        for place in range(link.count):
            if place == link.place:
                operands.append(Capture("") if inner is None else inner[0])
                continue
            name = {"free": "", "constant": f"{number}.{place}", "shared": f"shared.{place}"}[link.others]
            constants.update([name] * (link.others == "constant"))
            operands.append(Capture(name, optional=True))
        inner = Node(op, tuple(operands), dict.fromkeys(op.attribute_names, ...))
    assert inner is not None
    return Aim(inner, frozenset(constants))


class Planner:
    """With `wanted`, each plan has one of those ops."""

    def __init__(self, format: Format, wanted: Sequence[str]) -> None:
        self.format, self.wanted = format, wanted
        self.known = {each.definition.name: each.definition for each in generators_of(format.name)}
        self.common = [
            x.definition.name for x in generators_of(format.name) if format.is_common(x.definition)
        ]
        self.families, self.inverses = map(self._named, (format.families, format.inverses))
        self.idioms = [self._named(each.replace("|", " ") for each in x.split()) for x in format.idioms]
        self.focus = lru_cache(maxsize=256)(self._focus)

    def _named(self, groups: Iterable[str]) -> list[list[str]]:
        named = ([f"{self.format.name}.{name}" for name in group.split()] for group in groups)
        return [[name for name in group if name in self.known] for group in named]

    @cached_property
    def _fusions(self) -> list[Aim]:
        drawn = redraw(Focus(self.format.name, [self.known[self.families[0][0]]]), {})
        with (observer := Observer()).active():
            run_passes(drawn.module if drawn else ModuleOp([]), passes_of(self.format.pipeline))
        rules = dict.fromkeys(rule for each in observer.considered.values() for rule in present_rules(each))
        aims = (aim for rule in rules for aim in hints.aims_of(rule))
        return [aim for aim in aims if all(op.name in self.common for op in hints.ops_of(aim))]

    def _focus(self, plan: Plan) -> Focus:
        aim = (
            _aim(plan.chain, self.known)
            if plan.chain
            else None
            if plan.fusion is None
            else self._fusions[plan.fusion]
        )
        return Focus(
            self.format.name,
            [self.known[name] for name in plan.ops],
            aim,
            numbers=_NUMBERS,
            is_ranked=True,
            moderate=plan.is_moderate,
            dtypes=self.format.dtypes,
            is_wide=True,
            is_for_library=True,
        )

    def version(self, random: Random, parents: int | None = None) -> int:
        is_kept = parents is not None and random.random() < _OWN_VERSION
        return parents or 0 if is_kept else random.choice(self.format.versions)

    def new(self, random: Random, learned: Sequence[Sequence[str]]) -> Plan:
        """`learned` are short chains that the optimizer has rewritten, or that the user's model has."""
        [kind], is_moderate = random.choices([*_KINDS], [*_KINDS.values()]), random.random() < _MODERATE
        if kind == "fusion" and not self.wanted and self._fusions:
            number = random.randrange(len(self._fusions))
            ops = tuple(op.name for op in hints.ops_of(self._fusions[number]))
            return Plan(ops, fusion=number, is_moderate=is_moderate)
        family = self.wanted or (self.common if kind == "any" else random.choice(self.families))
        names = random.choices(family, k=random.choice(_LENGTHS))
        if kind == "tree":
            return Plan(tuple(names + random.choices(family, k=2)), is_moderate=is_moderate)
        if kind == "twice":
            names = names[:1] * 2
        elif kind == "idiom" and not self.wanted:
            names = [*map(random.choice, random.choice(self.idioms))]
        elif kind == "inverse" and not self.wanted:
            names = random.sample(pair := random.choice(self.inverses), len(pair))
        elif kind in ("learned", "any"):
            core = [name for name in random.choice(learned or [()]) if name in self.known]
            core = core if core and kind == "learned" and not self.wanted else names[:1]
            near = random.choice([each for each in self.families if core[0] in each] or self.families)
            names = random.choice([core, [random.choice(near), *core], [*core, random.choice(near)]])
        is_shared = kind in ("twice", "inverse") and random.random() < 0.5
        chain = tuple(self._link(name, is_shared, random) for name in names)
        return Plan(tuple(names), chain, is_moderate=is_moderate)

    def _link(self, name: str, is_shared: bool, random: Random) -> Link:
        others = "shared" if is_shared else "constant" if random.random() < _CONSTANT_OPERANDS else "free"
        if name.rpartition(".")[2] not in self.format.binary.split():
            return Link(name, 0, others)
        return Link(name, int(random.random() > _FIRST_OPERAND), others, random.choice((2, 3)))
