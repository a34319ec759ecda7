"""The `inline` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ..dialects.core.builder import Value
from ..dialects.core.ops import Op
from ..dialects.core.regions import inlined
from ..dialects.core.structure import functions_of, symbols_of, walk


def inline(module: ModuleOp) -> None:
    functions = functions_of(module)
    uncopied = _recursive(functions) | {f for f in functions.values() if any(map(_owns_resource, walk(f)))}
    # Callers first: a private function that no caller is left for is then never expanded.
    pending = [op for op in module.ops if not _is_private(op)]
    pending += [functions[name] for name in symbols_of(module) if name in functions]
    pending = list(dict.fromkeys(pending))
    kept = set(pending)
    for root in pending:
        ops = [root, *walk(root)][::-1]
        while ops:
            op = ops.pop()
            callee = functions[op.callee.string_value()] if isinstance(op, func.CallOp) else None
            if (
                callee
                and len(callee.body.blocks) == 1
                and callee not in uncopied
                and not _is_pinned(op, callee)
            ):
                ops += [inner for new in _expand(op, callee) for inner in (new, *walk(new))][::-1]
                continue
            named = {functions[name]: None for name in symbols_of(op) if name in functions}
            pending += [function for function in named if function not in kept]
            kept.update(named)
    for function in functions.values():
        if function not in kept:
            Rewriter.erase_op(function)


def _is_private(op: Operation) -> bool:
    if not isinstance(op, func.FuncOp) or op.sym_name.data == "main":
        return False
    return op.sym_visibility is not None and op.sym_visibility.data == "private"


def _owns_resource(op: Operation) -> bool:
    return isinstance(op, Op) and op.definition.owns_resource(op)


def _is_pinned(call: Operation, callee: Operation) -> bool:
    return "no_inline" in call.attributes or "no_inline" in callee.attributes


def _recursive(functions: dict[str, func.FuncOp]) -> set[func.FuncOp]:
    """The functions on a cycle of calls, or between two: what is left when ends are peeled off."""
    callees = {
        function: {
            functions[op.callee.string_value()] for op in walk(function) if isinstance(op, func.CallOp)
        }
        for function in functions.values()
    }
    callers: dict[func.FuncOp, set[func.FuncOp]] = {function: set() for function in callees}
    for caller, called in callees.items():
        for callee in called:
            callers[callee].add(caller)
    left, ends = set(callees), list(callees)
    for function in ends:
        if function in left and not (callees[function] and callers[function]):
            left.remove(function)
            for neighbours, back in ((callees, callers), (callers, callees)):
                for other in neighbours[function] - {function}:
                    back[other].discard(function)
                    ends.append(other)
    return left


def _expand(call: Operation, callee: func.FuncOp) -> list[Operation]:
    copies: list[Operation] = []
    results = inlined(callee.body, map(Value, call.operands), copies.append)
    Rewriter.replace_op(call, copies, [result.ssa for result in results])
    return copies


@dataclass(frozen=True)
class InlinePass(ModulePass):
    """Inline calls that are not recursive, and drop private functions that nothing names any more."""

    name = "inline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        inline(op)
