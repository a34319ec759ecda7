"""Which resources a program may change once its initializers have run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects.core.regions import yielded
from ...dialects.core.structure import functions_of, is_terminator, reachable, walk
from ...dialects.core.symbols import references
from ...dialects.tf import saved_model
from ...dialects.tf.handles import HANDLES, Identity, identity_of
from .functions import BRANCHES, CALLS, LOOPS


def _ops(names: str) -> frozenset[str]:
    return frozenset(f"tf.{name}" for name in names.split())


READS = _ops(
    """LookupTableExport LookupTableExportV2 LookupTableFind LookupTableFindV2 LookupTableSize
    LookupTableSizeV2 ReadVariableOp ResourceGather VarIsInitializedOp VariableShape"""
)
IMPORTS = _ops("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2")
INITIALIZING = IMPORTS | _ops("AssignVariableOp InitializeTableFromTextFile InitializeTableFromTextFileV2")
_FORWARDING = _ops("Cast Identity IdentityN Snapshot StopGradient")
_YIELDING = _ops("CaseRegion IfRegion") | {"tf_executor.graph", "tf_executor.island"}
_REGIONS = _YIELDING | {"tf.WhileRegion"}
STRUCTURE = CALLS | BRANCHES | LOOPS | _REGIONS | _ops("Assert CheckNumerics EnsureShape NoOp")
"""Ops that change no resource themselves."""

_Flow = tuple[Sequence[SSAValue], Sequence[SSAValue]]


def _flows(op: Operation, functions: Mapping[str, FuncOp]) -> Sequence[_Flow] | None:
    """Pairs of sources and targets along which `op` merely hands values on. None if it may do more."""
    if op.name in _FORWARDING:
        return [(op.operands, op.results)]
    if op.name in _YIELDING:
        return [(yielded(region), op.results) for region in op.regions]
    called = {key: functions[name].body for key, name in references(op) if name in functions}
    bodies = [functions[name].body for _, name in references(op) if name in functions] + list(op.regions)
    if not all(len(body.blocks) == 1 for body in bodies):
        return None
    if op.name in CALLS | BRANCHES:
        operands = op.operands[op.name in BRANCHES :]
        results = [(yielded(body), op.results) for body in bodies]
        return [(operands, body.block.args) for body in bodies] + results
    if op.name in LOOPS or (op.name == "tf.WhileRegion" and len(yielded(op.regions[0])) == 1):
        sources = [op.operands, yielded(called["body"] if op.name in LOOPS else op.regions[1])]
        targets = [op.results, *(body.block.args for body in bodies)]
        return [(source, target) for source in sources for target in targets]
    return None


def written_resources(module: ModuleOp) -> set[Identity | None]:
    """Those with a handle that reaches anything but a read, outside the initializers."""
    functions, initializers = functions_of(module), set(saved_model.initializers(module))
    roots = [f for f in functions.values() if saved_model.is_visible(f) and f not in initializers]
    ops = [op for function in reachable(roots, functions) for op in walk(function)]
    sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
    # What these return goes where we cannot follow it.
    open_ended: set[Operation | None] = set(roots)
    pending: list[SSAValue] = []
    for op in ops:
        if op.name in READS or is_terminator(type(op)):
            continue
        if (flows := _flows(op, functions)) is None:
            pending += op.operands
            open_ended.update([op, *(functions.get(name) for _, name in references(op))])
        for source, target in (pair for flow in flows or () for pair in zip(*flow)):
            sources[target].append(source)
    pending += [
        v for op in ops if is_terminator(type(op)) and op.parent_op() in open_ended for v in op.operands
    ]
    reached: set[SSAValue] = set()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += sources[value]
    return {identity_of(op) for op in ops if op.name in HANDLES and op.results[0] in reached}
