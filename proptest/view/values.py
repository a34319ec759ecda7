"""Runs both sides of a failure, and finds the first op at which they part."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

import numpy as np
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import PasswrightError
from ...dialects.core.structure import walk
from ...dialects.core.types import Array, is_array, view
from ...dialects.core.xdsl_private import clone
from ...interp import Runner
from ..judge.contract import Comparison, Contract
from .changes import Ledger
from .identity import Identities, Port
from .spelling import elements, extent


@dataclass(frozen=True)
class Case:
    """How a module fails."""

    message: str
    inputs: Sequence[Array] | None
    contract: Contract = "rounding"
    entry: str | None = None
    assets: Path | None = None


class Shown(TypedDict):
    port: Port
    text: str
    differs: NotRequired[str]
    counterpart: NotRequired[Port]


class Run:
    """The values of one side's entry function. Those inside regions and other functions are not kept."""

    def __init__(self, module: ModuleOp, ids: Identities, case: Case) -> None:
        self.values: dict[Port, Array] = {}
        """In the order of definition, and then the results."""
        self.operands: dict[str, list[str]] = {}
        self.problem = ""
        try:
            if case.inputs is not None:
                self._run(module, ids, case, case.inputs)
        except PasswrightError as error:
            self.problem = str(error)

    def _run(self, module: ModuleOp, ids: Identities, case: Case, inputs: Sequence[Array]) -> None:
        executable = Runner(assets=case.assets).compile(module, case.entry)
        named = (op for op in walk(module) if isinstance(op, FuncOp))
        function = next(op for op in named if op.sym_name == executable.function.sym_name)
        block, key = function.body.blocks[0], ids.region(function.body)
        if len(inputs) == len(block.args):
            self.values |= {ids.port(x): np.asarray(given) for x, given in zip(block.args, inputs)}
        results = executable(*inputs)
        inner = [x for op in block.ops for x in op.results if view(x.type).known_dtype is not None]
        with suppress(PasswrightError):  # an op whose value nothing needs may not run
            found = zip(inner, _values_of(inner, module, function, case, inputs))
            self.values |= {ids.port(x): np.asarray(value) for x, value in found if is_array(value)}
        self.values |= {(f"{key}>{n}", 0): np.asarray(x) for n, x in enumerate(results) if is_array(x)}
        self.operands = {ids.op(op): [ids.port(x)[0] for x in op.operands] for op in block.ops}
        for index, x in enumerate(block.last_op.operands if block.last_op else ()):
            self.operands[f"{key}>{index}"] = [ids.port(x)[0]]


def _values_of(
    wanted: Sequence[SSAValue], module: ModuleOp, function: FuncOp, case: Case, inputs: Sequence[Array]
) -> list[object]:
    """By a copy of the function that returns them all."""
    computed = [x for x in wanted if constant_of(x) is None]
    copy = clone(module, mapped := dict[SSAValue, SSAValue]())
    twin = next(new for old, new in zip(walk(module), walk(copy)) if old is function)
    assert isinstance(twin, FuncOp)
    *_, end = twin.body.blocks[0].ops
    end.operands = [mapped[x] for x in computed]
    twin.properties["function_type"] = FunctionType.from_lists(
        twin.function_type.inputs.data, end.operand_types
    )
    twin.properties.pop("res_attrs", None)
    found = dict(zip(computed, Runner(assets=case.assets).compile(copy, case.entry)(*inputs)))
    return [found[x] if x in found else constant_of(x) for x in wanted]


def _shown(run: Run) -> dict[Port, Shown]:
    def text(array: Array) -> str:
        return "\n".join(filter(None, [elements(array), extent(array)]))

    return {port: Shown(port=port, text=text(array)) for port, array in run.values.items()}


def _successor(port: Port, successors: Mapping[Port, Port], present: Mapping[Port, Array]) -> Port | None:
    for _ in range(len(successors) + 1):
        if port in present:
            return port
        port = successors.get(port, port)
    return None


def compare(
    old: Run, new: Run, ledger: Ledger, contract: Contract
) -> tuple[list[Shown], list[Shown], Port | None]:
    """The values of each side, and the first value from before that differs and leads to a result that does."""
    before, after = _shown(old), _shown(new)
    for port in (port for port in before if port[0] not in ledger.guessed):
        if (other := _successor(port, ledger.successors, new.values)) is not None:
            before[port]["counterpart"] = other
            if found := Comparison([old.values[port]], [new.values[other]], contract):
                words = found.describe().replace("result #0", "it", 1)
                before[port]["differs"] = after[other]["differs"] = words
                after[other]["counterpart"] = port
            after[other].setdefault("counterpart", port)
    differing = [port for port, shown in before.items() if "differs" in shown]
    leading = {id for id, _ in differing if ">" in id}
    for id in reversed(old.operands):
        leading.update(old.operands[id] if id in leading else ())
    return [*before.values()], [*after.values()], next((p for p in differing if p[0] in leading), None)
