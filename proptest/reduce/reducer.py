"""Shrinks any module, and its inputs, for as long as a test of it still fails."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects.core.builder import constant_of
from ...dialects.core.errors import PasswrightError
from ...dialects.core.labels import is_bound
from ...dialects.core.modules import modules_of
from ...dialects.core.progress import long_work
from ...dialects.core.registry import REGISTRY
from ...dialects.core.structure import erase_dead, is_terminator, referenced_from, walk
from ...dialects.core.types import Array, kind_of, view
from ...dialects.core.verifier import verify
from ...dialects.core.xdsl_private import clone
from ...interp import Runner
from ...interp.signature import find_entry, qualified_names

Inputs = list[Array] | None
_MOST_ELEMENTS = 16
"""Larger inputs are simplified only as a whole."""


class _Edit:
    """A copy of a module to change. Values and ops of the original name their counterparts."""

    def __init__(self, module: ModuleOp, inputs: Inputs, entry: str | None) -> None:
        self.values: dict[SSAValue, SSAValue] = {}
        self.module = clone(module, self.values)
        self.ops = dict(zip(walk(module), walk(self.module)))
        self.function = find_entry(self.module, entry)
        self.block = self.function.body.block
        stored = self.function.arg_attrs or [DictionaryAttr({})] * len(self.block.args)
        self.labels = dict(zip(self.block.args, stored))
        passed = [argument for argument, own in self.labels.items() if not is_bound(own.data)]
        self.inputs = None if inputs is None else dict(zip(passed, inputs))

    @property
    def results(self) -> Sequence[SSAValue]:
        assert self.block.last_op is not None
        return self.block.last_op.operands

    def set_results(self, results: Sequence[SSAValue]) -> None:
        assert self.block.last_op is not None
        self.block.last_op.operands = list(results)
        self.function.properties.pop("res_attrs", None)

    def cut(self, ops: Sequence[Operation], known: dict[SSAValue, Array] | None) -> bool:
        """Take ops out. What they made becomes an input, and what only they used becomes a result."""
        gone = [self.ops[op] for op in ops]
        made = {result for op in gone for result in op.results}
        used = dict.fromkeys(x for op in gone for inner in (op, *walk(op)) for x in inner.operands)
        self.set_results([result for result in self.results if result not in made])
        for op in gone:
            op.detach()
            op.drop_all_references()
        for old in (result for op in ops for result in op.results):
            if (value := self.values[old]).first_use is None:
                continue
            if known is not None and old not in known:
                return False
            value.replace_all_uses_with(argument := self.block.insert_arg(value.type, len(self.block.args)))
            if known is not None and self.inputs is not None:
                self.inputs[argument] = known[old]
        loose = (x for x in used if x.first_use is None and x not in made and constant_of(x) is None)
        loose = (x for x in loose if isinstance(x.owner, Operation) and x.owner.parent is self.block)
        self.set_results([*self.results, *(x for x in loose if _is_data(x))])
        return True

    def bypass(self, original: Operation) -> bool:
        """Erase an op, and give its users an earlier value of the same type."""
        op = self.ops[original]
        assert op.parent is not None
        for result in (result for result in op.results if result.first_use is not None):
            stand_ins = (*op.operands, *(x for inner in walk(op) for x in inner.operands), *op.parent.args)
            outside = (x for x in stand_ins if x.type == result.type and not op.is_ancestor(x.owner))
            if (stand_in := next(outside, None)) is None:
                return False
            result.replace_all_uses_with(stand_in)
        op.parent.erase_op(op)
        return True

    def share(self, original: Operation) -> bool:
        """Give a constant's users the nearest earlier constant of its type."""
        op = earlier = self.ops[original]
        while (earlier := earlier.prev_op) is not None:
            if earlier.name == op.name and earlier.result_types == op.result_types:
                op.results[0].replace_all_uses_with(earlier.results[0])
                op.detach()
                return True
        return False

    def finish(self) -> tuple[ModuleOp, Inputs]:
        for argument in [argument for argument in self.block.args if argument.first_use is None]:
            self.block.erase_arg(argument)
        function, arguments = self.function, self.block.args
        types = [result.type for result in self.results]
        function.properties["function_type"] = FunctionType.from_lists(self.block.arg_types, types)
        if function.arg_attrs is not None:
            labels = [self.labels.get(argument, DictionaryAttr({})) for argument in arguments]
            function.properties["arg_attrs"] = ArrayAttr(labels)
        given = self.inputs
        return self.module, None if given is None else [given[x] for x in arguments if x in given]


@dataclass
class _Reducer:
    module: ModuleOp
    inputs: Inputs
    fails: Callable[[ModuleOp, Inputs], bool]
    entry: str | None = None
    assets: Path | None = None

    def run(self) -> tuple[ModuleOp, Inputs]:
        steps = (
            self._drop_symbols,
            self._drop_results,
            self._cut_ops,
            self._bypass_ops,
            self._share_constants,
        )
        while sum(step() for step in steps):
            pass
        self._simplify_inputs()
        return self.module, self.inputs

    def _try(self, change: Callable[..., Any], *arguments: Any, sweeps: bool = True) -> bool:
        edit = _Edit(self.module, self.inputs, self.entry)
        if change(edit, *arguments) is False:
            return False
        if sweeps:
            erase_dead(edit.module)
        module, inputs = edit.finish()
        try:
            verify(module)
            is_same = find_entry(module, self.entry) is edit.function  # a module's number may have moved
        except PasswrightError:
            return False
        if not is_same or not self.fails(module, inputs):
            return False
        self.module, self.inputs = module, inputs
        return True

    def _in_chunks(self, items: Callable[[], Sequence[Any]], remove: Callable[[Sequence[Any]], bool]) -> bool:
        """Try to remove halves of the items, then quarters, and so on. The last go first."""
        size, removed = max(len(items()) // 2, 1), False
        while size:
            end = len(items())
            while end > 0:
                removed |= remove(items()[max(end - size, 0) : end])
                end = min(end - size, len(items()))
            size //= 2
        return removed

    def _drop_symbols(self) -> bool:
        def unused() -> list[Operation]:
            named = set(referenced_from(self.module))
            entry = find_entry(self.module, self.entry)
            points = REGISTRY.conventions.entry_points
            ops = (op for module in modules_of(self.module) for op in module.ops)
            spare = (op for op in ops if not op.is_ancestor(entry) and op.name not in points)
            return [op for op in spare if not isinstance(op, func.FuncOp) or op.sym_name.data not in named]

        return self._in_chunks(unused, lambda ops: self._try(lambda edit: all(map(edit.bypass, ops[::-1]))))

    def _drop_results(self) -> bool:
        def drop(edit: _Edit, indices: Sequence[int]) -> None:
            edit.set_results([result for index, result in enumerate(edit.results) if index not in indices])

        def positions() -> range:
            return range(len(find_entry(self.module, self.entry).function_type.outputs))

        return self._in_chunks(positions, lambda chunk: len(positions()) > 1 and self._try(drop, chunk))

    def _cut_ops(self) -> bool:
        values: dict[ModuleOp, dict[SSAValue, Array] | None] = {}

        def cut(ops: Sequence[Operation]) -> bool:
            if self.module not in values:
                values.clear()
                values[self.module] = None if self.inputs is None else self._intermediates()
            return self._try(_Edit.cut, ops, values[self.module])

        return self._in_chunks(lambda: _working(find_entry(self.module, self.entry).body.block.ops), cut)

    def _intermediates(self) -> dict[SSAValue, Array]:
        edit, ops = _Edit(self.module, self.inputs, self.entry), find_entry(self.module, self.entry).body.ops
        wanted = [x for op in _working(ops) for x in op.results if _is_data(x) and x.first_use]
        edit.set_results([edit.values[value] for value in wanted])
        module, inputs = edit.finish()
        try:
            results = Runner(assets=self.assets).compile(module, self.entry)(*inputs or ())
        except PasswrightError:
            return {}
        return dict(zip(wanted, results))

    def _bypass_ops(self) -> bool:
        def inner() -> list[Operation]:
            entry = find_entry(self.module, self.entry)
            return _working(
                op
                for op in walk(self.module)
                if not isinstance(op.parent_op(), ModuleOp) and not op.is_ancestor(entry)
            )

        def bypass(edit: _Edit, ops: Sequence[Operation]) -> bool:
            return all(map(edit.bypass, reversed(ops)))

        # A pass may fail on account of dead code.
        return self._in_chunks(
            inner, lambda ops: self._try(bypass, ops) or self._try(bypass, ops, sweeps=False)
        )

    def _share_constants(self) -> bool:
        def constants() -> list[Operation]:
            return [op for op in walk(self.module) if op.results and constant_of(op.results[0]) is not None]

        return self._in_chunks(constants, lambda ops: self._try(lambda edit: all(map(edit.share, ops))))

    def _simplify_inputs(self) -> None:
        inputs = self.inputs or []
        for index in range(len(inputs)):
            array = inputs[index]
            places = [...] + ([*np.ndindex(array.shape)] if 1 < array.size <= _MOST_ELEMENTS else [])
            for place in places if kind_of(array.dtype) != "O" else ():
                for simpler in _simpler(inputs[index], place):
                    if self.fails(self.module, [*inputs[:index], simpler, *inputs[index + 1 :]]):
                        inputs[index] = simpler
                        break


@long_work("reducing")
def reduce_module(
    module: ModuleOp,
    inputs: Inputs,
    fails: Callable[[ModuleOp, Inputs], bool],
    entry: str | None = None,
    assets: Path | None = None,
) -> tuple[ModuleOp, Inputs]:
    """`fails` sees only modules that verify. Inputs are None if the failure needs none."""
    if inputs is not None:
        return _Reducer(module, inputs, fails, entry, assets).run()
    # Where nothing runs, any function may be the one that matters.
    for name in [entry] if entry else list(qualified_names(module).values()):
        left = {own: function for function, own in qualified_names(module).items()}
        function = find_entry(module, entry) if entry else left.get(name)
        if function is not None and len(function.body.blocks) == 1:
            module, _ = _Reducer(module, None, fails, name, assets).run()
    return module, None


def _is_data(value: SSAValue) -> bool:
    return view(value.type).known_dtype is not None and "resource" not in str(value.type)


def _working(ops: Any) -> list[Operation]:
    """All but terminators and constants, which go when nothing uses them."""
    spared = lambda op: is_terminator(type(op)) or (op.results and constant_of(op.results[0]) is not None)  # noqa: E731
    return [op for op in ops if not spared(op)]


def _simpler(array: Array, place: Any) -> Iterator[Array]:
    """The array with plainer numbers at `place`, the plainest first."""
    rounded = np.round(array[place].astype(np.float64)) if kind_of(array.dtype) == "f" else array[place]
    for number in (0, 1, rounded):
        candidate = np.array(array)
        candidate[place] = number
        if candidate.tobytes() == array.tobytes():
            return
        yield candidate
