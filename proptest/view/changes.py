"""What a pass did to a module. Rules say so themselves; for any other pass it is read off the module."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypedDict

from xdsl.dialects.builtin import ArrayAttr, FusedLoc, ModuleOp, NoneAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, ErasedSSAValue, Operation, SSAValue

from ...dialects.core.locations import describe
from ...dialects.core.structure import is_terminator, walk
from ...dialects.core.xdsl_private import operand_values, unchecked
from .graphs import display_name
from .identity import Identities, Port
from .spelling import short_types


class Change(TypedDict):
    rule: str
    op: str
    place: str
    gone: list[str]
    made: list[str]
    """An op that was changed in place is in both."""
    heirs: list[str]
    """What now gives the values that the ops which are gone gave."""


class _State(NamedTuple):
    attributes: dict[str, Attribute]
    types: Sequence[Attribute]
    operands: Sequence[SSAValue]
    parent: Operation | None

    @classmethod
    def of(cls, op: Operation) -> "_State":
        return cls(op.properties | op.attributes, op.result_types, operand_values(op), op.parent_op())


class Ledger:
    """What the passes of one pipeline share."""

    def __init__(self) -> None:
        self.ids = Identities()
        self.summaries: dict[str, tuple[str, str]] = {}
        """The name and types of each op in a change. Many are neither in the first module nor in the last."""
        self.successors: dict[Port, Port] = {}
        """For a value that is gone, the one that should be equal to it."""
        self.guessed: set[str] = set()
        """The ops whose identity across a pass is a guess among equals."""


class Watch:
    """One pass, from when this is made until `finish`."""

    def __init__(self, module: ModuleOp, ledger: Ledger) -> None:
        self.changes: list[Change] = []
        self._ledger, self._ids = ledger, ledger.ids
        self._states: dict[Operation, _State] = {}
        self._users: defaultdict[SSAValue, list[tuple[Operation, int]]] = defaultdict(list)
        self._sources: dict[int, tuple[Operation, Attribute]] = {}
        self._rules: dict[Operation, str] = {}
        self._inferred: dict[SSAValue, SSAValue] = {}
        """Heirs that are told by the operands of a copied op."""
        for op in walk(module):
            self._track(op)
            # Passes keep locations, so a location of its own for each op says where later ops came from.
            op.location = unchecked(
                FusedLoc, locations=unchecked(ArrayAttr, data=(op.location,)), metadata=_NONE
            )
            self._sources[id(op.location)] = op, op.location

    def _track(self, op: Operation) -> None:
        self._ids.op(op)
        self._states[op] = _State.of(op)
        for index, value in enumerate(operand_values(op)):
            self._users[value].append((op, index))

    def _source(self, op: Operation) -> Operation | None:
        return self._sources.get(id(op.location), (None,))[0]

    def rewrote(self, rule: str, op: Operation, created: list[Operation], erased: list[Operation]) -> None:
        if op not in self._states or not (created or erased):  # a lowering, or a pattern of xDSL's
            self._rules[op if op in self._states else self._source(op) or op] = rule
            return
        made = [x for new in created if new.parent is not None for x in (new, *walk(new))]
        roots = sorted(erased, key=lambda old: old is not op)
        gone = [x for old in roots for x in (old, *walk(old)) if x in self._states and x not in made]
        for new in made:
            self._track(new)
        kept = [op] if op.parent is not None and not gone else []
        self._record(rule, op, gone + kept, made + kept)
        for old in gone:
            self._states.pop(old, None)

    def _heirs(self, op: Operation) -> dict[SSAValue, SSAValue]:
        """Its users now use those. Even a user that is gone still holds its last operands."""
        heirs: dict[SSAValue, SSAValue] = {x: self._inferred[x] for x in op.results if x in self._inferred}
        for result in op.results:
            for user, index in sorted(self._users.get(result, ()), key=lambda use: use[0].parent is not None):
                for value in operand_values(user)[index : index + 1]:
                    if value is not result and not isinstance(value, ErasedSSAValue):
                        heirs[result] = value
        return heirs

    def _record(
        self, rule: str, root: Operation, gone: Sequence[Operation], made: Sequence[Operation]
    ) -> None:
        ids, staying = self._ids, set(made)
        heirs = {old: new for op in gone if op not in staying for old, new in self._heirs(op).items()}
        for old, new in (heirs or _only_export(root, made)).items():
            self._users[new] += self._users.pop(old, ())
            self._ledger.successors[ids.port(old)] = ids.port(new)
        for op in (*gone, *made):
            self._ledger.summaries[ids.op(op)] = display_name(op), short_types(op.results)
        name = f"@{root.sym_name.data}" if isinstance(root, FuncOp) else display_name(root)
        gone_ids, made_ids = (list(dict.fromkeys(map(ids.op, ops))) for ops in (gone, made))
        heir_ids = list(dict.fromkeys(ids.port(value)[0] for value in heirs.values()))
        self.changes.append(
            Change(
                rule=rule,
                op=name,
                place=describe(root.location),
                gone=gone_ids,
                made=made_ids,
                heirs=heir_ids,
            )
        )

    def finish(self, module: ModuleOp) -> list[Change]:
        now = dict.fromkeys(walk(module))
        gone = dict.fromkeys(op for op in self._states if op not in now)
        made = dict.fromkeys(op for op in now if op not in self._states)
        self._changed_in_place(op for op in now if op in self._states)
        replacements = self._by_heirs(gone, made)
        self._equate_copies(gone, made)
        for new in list(made):
            if (old := self._source(new)) is not None and (old in gone or old in replacements):
                replacements.setdefault(old, []).append(new)
                gone.pop(old, None)
                del made[new]
        replacements |= self._by_heirs(gone, made)
        self._record_all(replacements, gone, made)
        return self.changes

    def _changed_in_place(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            old, new = self._states[op], _State.of(op)
            is_rewired = len(old.operands) != len(new.operands) or any(
                a is not b and a.owner.parent is not None and isinstance(a.owner, Operation)
                for a, b in zip(old.operands, new.operands)
            )
            is_drawn = not isinstance(op, FuncOp | ModuleOp) and not is_terminator(type(op))
            if is_drawn and (is_rewired or old[:2] != new[:2]):
                what = "attributes" if old[0] != new[0] else "operands" if is_rewired else "type"
                self._record(self._rules.get(op, f"new {what}"), op, [op], [op])

    def _by_heirs(
        self, gone: dict[Operation, None], made: dict[Operation, None]
    ) -> dict[Operation, list[Operation]]:
        """Each op whose values new ops now give, with those. They leave `gone` and `made`."""
        found: dict[Operation, list[Operation]] = {}
        for old in list(gone):
            pending = [value.owner for value in self._heirs(old).values()]
            while pending:
                if isinstance(new := pending.pop(), Operation) and new in made:
                    for op in (new, *walk(new)):
                        made.pop(op, None)
                        found.setdefault(old, []).append(op)
                        pending += [value.owner for value in operand_values(op)]
                    gone.pop(old, None)
        return {old: ops[::-1] for old, ops in found.items()}

    def _equate_copies(self, gone: dict[Operation, None], made: dict[Operation, None]) -> None:
        """A pass may build the whole function anew. An op that it only copied keeps its identity."""
        candidates: defaultdict[Hashable, list[Operation]] = defaultdict(list)
        for old in reversed(gone):
            candidates[_look(old, self._states[old])].append(old)
        alike = Counter({look: len(ops) for look, ops in candidates.items()})
        offspring = Counter(map(self._source, made))
        for new in list(made):
            look, source = _look(new, _State.of(new)), self._source(new)
            if source is None:  # an outside optimizer keeps no location
                while candidates[look] and candidates[look][-1] not in gone:
                    candidates[look].pop()
                source = candidates[look].pop() if candidates[look] else None
                self._ledger.guessed.update([self._ids.op(source)] if source and alike[look] > 1 else [])
            elif offspring[source] > 1 and not isinstance(new, FuncOp):
                continue
            if source is not None and source in gone and look == _look(source, self._states[source]):
                self._ids.equate(new, source)
                del gone[source], made[new]
                if is_terminator(type(new)) or self._ids.op(source) not in self._ledger.guessed:
                    self._inferred.update(zip(self._states[source].operands, operand_values(new)))

    def _record_all(
        self,
        replacements: dict[Operation, list[Operation]],
        gone: dict[Operation, None],
        made: dict[Operation, None],
    ) -> None:
        groups = {old: [old] for old in replacements}
        roots = {old: old for old in replacements}
        for old in reversed(gone):  # what only served a replaced op goes with it
            served = {roots.get(user) for result in old.results for user, _ in self._users.get(result, ())}
            if len(served) == 1 and (root := served.pop()) is not None and not self._heirs(old):
                roots[old] = root
        for old in gone:  # and so does what was inside an op
            parent = self._states[old].parent
            roots.setdefault(old, roots.get(parent, old) if parent else old)
            groups.setdefault(roots[old], []).append(old)
        for old, ops in groups.items():
            new = replacements.get(old, [])
            if new or not is_terminator(type(old)):
                kind = "replaced" if new else "merged" if self._heirs(old) else "removed"
                self._record(self._rules.get(old, kind), old, ops, new)
        for new in made:
            if new.parent_op() not in made and not is_terminator(type(new)):
                self._record("added", new, [], [new, *(op for op in walk(new) if op in made)])


_NONE = NoneAttr()


def _look(op: Operation, state: _State) -> Hashable:
    if isinstance(op, FuncOp):
        return op.sym_name.data
    within = state.parent.sym_name.data if isinstance(state.parent, FuncOp) else None
    return op.name, within, frozenset(state.attributes.items()), state.types, len(state.operands)


def _only_export(old: Operation, made: Sequence[Operation]) -> dict[SSAValue, SSAValue]:
    """Where no user tells: the heir of a single result is the one new value that other ops use."""
    inside = set(made)
    used = [x for op in made for x in op.results if any(use.operation not in inside for use in x.uses)]
    return {old.results[0]: used[0]} if len(old.results) == len(used) == 1 and old not in inside else {}
