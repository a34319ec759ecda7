"""Turns the tables that a function opens by name into arguments that its callers pass."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ...dialects.core.attributes import to_attribute
from ...dialects.core.structure import functions_of, walk
from ...dialects.core.symbols import references
from ...dialects.tf import saved_model
from ...dialects.tf.handles import LIFTABLE_TABLES, Identity, identity_of
from .functions import BRANCHES, CALLS, LOOPS, drop_attributes, insert_arguments, update_type
from .handles import check_alike, handles_in, one_handle, replace_handle

_CALLEE_ATTRIBUTES = {"f", "callee", "then_branch", "else_branch", "branches", "cond", "body"}


@dataclass(eq=False)
class _Group:
    """Functions that must gain the same arguments, as the branches of an If must. Most are alone."""

    functions: list[FuncOp]
    can_change: bool = False
    tables: dict[Identity, None] = field(default_factory=dict)
    callers: dict["_Group", None] = field(default_factory=dict)


class _Lifter:
    def __init__(self, module: ModuleOp, control_flow: bool, into_entry: bool) -> None:
        self.functions = functions_of(module)
        self.initializers = saved_model.initializers(module)
        self.entries = set(saved_model.entries(module)) if into_entry else set()
        self.has_semantics = saved_model.SEMANTICS in module.attributes
        self.handles = {f: handles_in(f, LIFTABLE_TABLES) for f in self.functions.values()}
        self.prototypes: dict[Identity, Operation] = {}
        """Each table that can be lifted, with the op that first creates it in an initializer."""
        for function in self.initializers:
            for identity, ops in self.handles[function].items():
                self.prototypes.setdefault(identity, ops[0])
        self.groups = {function: _Group([function]) for function in self.functions.values()}
        self.sites: dict[Operation, tuple[FuncOp, FuncOp]] = {}
        """Each op that can pass more operands, with the function that it is in and one that it calls."""
        self.roles: dict[FuncOp, set[str]] = defaultdict(set)
        self._find_calls(module, CALLS | BRANCHES | LOOPS if control_flow else CALLS)
        # Bound inputs must stay last.
        self.positions = {f: min(saved_model.bindings(f), default=None) for f in self.entries}

    def _find_calls(self, module: ModuleOp, kinds: frozenset[str]) -> None:
        for top in module.ops:
            for op in (top, *walk(top)):
                callees: list[FuncOp] = []
                for key, name in references(op):
                    if (callee := self.functions.get(name)) is None:
                        continue
                    if isinstance(top, FuncOp) and op.name in kinds and key in _CALLEE_ATTRIBUTES:
                        callees.append(callee)
                        self.roles[callee].add("body" if key == "body" else "call")
                        self.roles[callee].add("itself" if callee is top else "reached")
                    else:
                        self.roles[callee].add("other")
                if callees and isinstance(top, FuncOp):
                    self.sites[op] = top, callees[0]
                    self._unite(callees)

    def _unite(self, functions: Iterable[FuncOp]) -> None:
        groups = dict.fromkeys(self.groups[function] for function in functions)
        largest, *others = sorted(groups, key=lambda group: -len(group.functions))
        for function in (function for group in others for function in group.functions):
            largest.functions.append(function)
            self.groups[function] = largest

    def _can_change(self, function: FuncOp) -> bool:
        roles = self.roles[function]
        # A loop's body gains results too, which would break any other use of it.
        if len(function.body.blocks) != 1 or "other" in roles or {"body", "call"} <= roles:
            return False
        if function in self.entries:
            return not roles or self.positions[function] is None
        return "reached" in roles and not saved_model.is_visible(function)

    def plan(self) -> None:
        for handles in self.handles.values():
            for identity in filter(self.prototypes.__contains__, handles):
                check_alike(self.prototypes[identity], handles[identity], whole_type=False)
        for caller, callee in self.sites.values():
            self.groups[callee].callers[self.groups[caller]] = None
        groups = [g for g in dict.fromkeys(self.groups.values()) if all(map(self._can_change, g.functions))]
        for group in groups:
            group.can_change = True
        pending = [(group, table) for group in groups for table in self._own_tables(group)]
        while pending:
            group, table = pending.pop()
            if group.can_change and table not in group.tables:
                group.tables[table] = None
                pending += [(caller, table) for caller in group.callers]
        # A function's own tables come first, as it opens them; the rest, as the initializers create them.
        rank = {table: index for index, table in enumerate(self.prototypes)}
        for group in groups:
            own = self._own_tables(group) if len(group.functions) == 1 else []
            group.tables = dict.fromkeys([*own, *sorted(group.tables, key=rank.__getitem__)])

    def _own_tables(self, group: _Group) -> list[Identity]:
        return [table for f in group.functions for table in self.handles[f] if table in self.prototypes]

    def rewrite(self) -> None:
        # A prototype may itself be replaced on the way.
        self.prototypes = {table: op.clone() for table, op in self.prototypes.items()}
        for function in self.functions.values():
            ops = [op for op in walk(function) if op in self.sites or op.name in LIFTABLE_TABLES]
            own = self.groups[function].tables
            values = self._add_arguments(function, list(own)) if own else self._open_tables(function, ops)
            for op in ops:
                if op in self.sites:
                    _pass_tables(op, [values[table] for table in self._passed_by(op)])
                elif (identity := identity_of(op)) and identity in values:
                    replace_handle(op, values[identity])

    def _passed_by(self, site: Operation) -> Mapping[Identity, None]:
        return self.groups[self.sites[site][1]].tables

    def _add_arguments(self, function: FuncOp, tables: Sequence[Identity]) -> dict[Identity, SSAValue]:
        bound = self.positions.get(function)
        position = len(function.args) if bound is None else bound
        names = [f"hash_table_{index}:0" for index in range(position, position + len(tables))]
        exported = self.has_semantics and saved_model.exported_names(function)
        attributes = [{saved_model.INDEX_PATH: to_attribute([name])} if exported else {} for name in names]
        types = [self.prototypes[table].results[0].type for table in tables]
        arguments = insert_arguments(function, position, types, attributes, names)
        if "body" in self.roles[function]:
            last = function.body.block.last_op
            assert last is not None
            last.operands = [*last.operands, *arguments]
            update_type(function, [*function.function_type.outputs, *types])
            _pad(function, "res_attrs", len(types))
        return dict(zip(tables, arguments))

    def _open_tables(self, function: FuncOp, ops: Sequence[Operation]) -> dict[Identity, SSAValue]:
        """In a function that keeps its signature: a handle for each table that it must pass."""
        passed = dict.fromkeys(table for op in ops if op in self.sites for table in self._passed_by(op))
        users: dict[Identity | None, list[Operation]] = defaultdict(list)
        for op in ops:
            for table in self._passed_by(op) if op in self.sites else [identity_of(op)]:
                users[table].append(op)
        return {table: one_handle(function, self.prototypes[table], users[table]) for table in passed}


def _pad(op: Operation, name: str, count: int) -> None:
    for stored in (op.properties, op.attributes):
        if isinstance(listed := stored.get(name), ArrayAttr):
            stored[name] = ArrayAttr([*listed.data, *[DictionaryAttr({})] * count])


def _pass_tables(site: Operation, tables: Sequence[SSAValue]) -> None:
    if not tables:
        return
    site.operands = [*site.operands, *tables]
    _pad(site, "arg_attrs", len(tables))
    drop_attributes(site, "Tin")  # TensorFlow derives these from the types
    if site.name in LOOPS:
        drop_attributes(site, "T", "output_shapes")
        _add_results(site, tables)


def _add_results(loop: Operation, tables: Sequence[SSAValue]) -> None:
    """An island that holds the loop keeps its outputs, since nothing uses the new results."""
    longer = loop.create(
        operands=loop.operands,
        result_types=[*loop.result_types, *(table.type for table in tables)],
        properties=loop.properties,
        attributes=loop.attributes,
        location=loop.location,
    )
    assert loop.parent is not None
    loop.parent.insert_op_before(longer, loop)
    for old, new in zip(loop.results, longer.results):
        old.replace_all_uses_with(new)
    loop.parent.erase_op(loop)


def lift_tables(module: ModuleOp, control_flow: bool = False, into_entry: bool = False) -> None:
    lifter = _Lifter(module, control_flow, into_entry)
    lifter.plan()
    lifter.rewrite()


@dataclass(frozen=True)
class LiftTablesPass(ModulePass):
    """Make each initialised table that a callee opens one of its arguments."""

    name = "quant-lift-hashtable-ops-as-args"

    control_flow: bool = False
    """Also lift out of the functions of If, Case and While."""
    into_entry: bool = False
    """Also lift into the entry functions' own arguments, so that their caller chooses the tables."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lift_tables(op, self.control_flow, self.into_entry)
