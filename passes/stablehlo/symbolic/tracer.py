"""A tracer under which `Value.shape` holds a `Dim` for each dynamic axis."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Builder, Operand, Results, Value, as_values
from ....dialects.core.dim import Size, Undecided, bounds, key_of, symbol, symbols_in
from ....dialects.core.errors import Declined, PassError, check
from ....dialects.core.labels import is_symbol
from ....dialects.core.ops import Op, OpDef, attributes_of
from ....dialects.core.progress import long_work
from ....dialects.core.registry import is_target
from ....dialects.core.size_arithmetic import SizeArithmetic
from ....dialects.core.structure import erase_dead
from ....dialects.core.types import Array, Type, view
from ....dialects.core.xdsl_private import new_op, set_type
from ...engine.constants import Constants
from ...engine.lowering import Lowered, Lowering, Tracer, forget_sizes
from ...engine.session import current_session
from ..arrays import assume_same
from ..refinement import ASSERTION, STATIC_FORMS
from .entries import entries_of
from .forms import FORMS, SIZES, elementwise, has_dim

_TAKE_SIZES = {name for rule in STATIC_FORMS for name in rule.roots}
LATE = "\0late"
"""Begins the name of a size that depends on data."""


class _SymbolicTracer(Tracer):
    def __init__(self, block: Block, rules: Lowering, module: ModuleOp) -> None:
        super().__init__(block, rules, module, Constants({}))
        self.prologues: list[tuple[Operation | None, Builder]] = [(None, Builder(Block(), hlo.VOCABULARY))]
        """The ops that compute sizes, and the op that they follow. The first read only the arguments' shapes."""
        self.symbols: dict[str, Value] = {}
        self._arithmetic = SizeArithmetic(hlo.VOCABULARY, lambda atom: self.symbols[atom.name])
        self._entries: dict[SSAValue, Array] = {}
        self._asserted: dict[object, Operation | None] = {}
        self._is_final = False

    @property
    def prologue(self) -> Builder:
        return self.prologues[-1][1]

    @contextmanager
    def _final(self) -> Generator[None]:
        """The rules that make dynamic ops static must not take those that are written here."""
        outer, self._is_final = self._is_final, True
        try:
            yield
        finally:
            self._is_final = outer

    def _lower(self, op: Operation) -> tuple[list[Any] | None, str]:
        return (None, "") if self._is_final else super()._lower(op)

    def demand(self, value: SSAValue) -> Array | None:
        return self._entries[value] if value in self._entries else super().demand(value)

    def symbolic(self, value: Value) -> Array | None:
        return self._entries.get(value.ssa)

    def sizes(self, sizes: Size | Sequence[Size]) -> Value:
        with self.prologue.active():
            made = self._arithmetic.of(sizes)
        if has_dim(sizes):
            self._entries[made.ssa] = np.array(sizes, object)
        return made

    def assume(self, least: Size, size: Size, most: Size | None, message: str) -> None:
        for margin in (size - least, *([] if most is None else [most - size])):
            low, high = bounds(margin)
            check(high >= 0, message)
            earlier = self._asserted.get(key_of(margin))
            if low < 0 and (earlier is None or earlier.parent is not self.block):
                with self.prologue.active():
                    number = self._arithmetic.of(margin)
                with self._final():
                    self.asserts(number >= 0, message)
                self._asserted[key_of(margin)] = self.block.last_op

    def asserts(self, holds: Value, message: str, *shown: Value) -> None:
        """`{0}` in the message stands for the first of `shown`."""
        with self._final():
            hlo.custom_call.many(holds, *shown, call_target_name=ASSERTION, has_side_effect=True, result=())
        assert self.block.last_op is not None
        self.block.last_op.attributes["error_message"] = StringAttr(message)

    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Region],
    ) -> Sequence[Value]:
        types = [each.type for each in operands if isinstance(each, Value)]
        types += [each for each in as_values(result) if isinstance(each, Type)]
        form = FORMS.get(definition)
        if form and (any(type.sizes for type in types) or has_dim(*attributes.values())):
            given: dict[str, Any] = {"result": result, "regions": regions}
            given = {name: each for name, each in given.items() if each}
            with self._final():
                made = form(*definition.coerce(operands), **attributes, **given)
            if made is not None:
                return as_values(made)
        return super().emit(definition, operands, attributes, result, regions)

    def insert(self, op: Operation) -> Sequence[Value]:
        if not isinstance(op, Op) or op.definition.vocabulary is not hlo.VOCABULARY:
            try:
                return super().insert(op)
            except PassError as error:  # NumPy refuses a `Dim` in ways of its own
                if not isinstance(error.__cause__, TypeError | ValueError):
                    raise
                raise Undecided("it needs numbers for its sizes", op) from error
        if not self._is_final and self.rules.candidates(op.name):
            lowered, reason = self._lower(op)
            if lowered is not None:
                op.drop_all_references()
                return lowered
            if op.name in _TAKE_SIZES:
                op.drop_all_references()
                raise Undecided(reason)
        try:
            _give_sizes(op)
        except Declined:
            op.drop_all_references()
            raise
        with self._final():
            results = super().insert(op)
        if len(results) != 1 or not any(operand in self._entries for operand in op.operands):
            return results
        operands = [array for operand in op.operands if (array := self.demand(operand)) is not None]
        if len(operands) < len(op.operands) or (entries := entries_of(op, operands)) is None:
            return results
        if not has_dim(entries):
            return [hlo.VOCABULARY.constant(entries.astype(results[0].dtype))]
        self._entries[results[0].ssa] = entries
        return results


def _give_sizes(op: Op) -> None:
    types = [view(type) for type in op.result_types]
    if all(type.has_shape for type in types) and op.definition not in SIZES:
        return
    if not any(view(type).sizes for type in (*op.operand_types, *op.result_types)) and all(
        t.is_static for t in types
    ):
        return
    if (rule := SIZES.get(op.definition, elementwise if op.definition.is_elementwise else None)) is None:
        raise Undecided(f"the sizes that {op.name} gives are not known")
    found = rule(op, *map(Value, op.operands), **attributes_of(op))
    for result, type, sizes in zip(op.results, types, found if isinstance(found, list) else repeat(found)):
        fixed = (None,) * len(sizes) if type.dims is None else type.dims
        best = [size if static is None else static for static, size in zip(fixed, sizes, strict=True)]
        assume_same(sizes, best, f"{op.name} does not give a {type}")
        set_type(result, type.with_shape(best).attribute)


class _StagedTracer(_SymbolicTracer):
    """For the runner. An op that is kept gives sizes that only a run knows, and each becomes a new symbol."""

    def __init__(self, block: Block, rules: Lowering, module: ModuleOp) -> None:
        super().__init__(block, rules, module)
        self._top, self._open_rules = block, 0

    def _lower(self, op: Operation) -> tuple[list[Any] | None, str]:
        self._open_rules += 1
        try:
            return super()._lower(op)
        finally:
            self._open_rules -= 1

    def _trace_op(self, op: Operation) -> Sequence[Value | None]:
        if self._open_rules or self.block is not self._top or op.regions or is_target(op):
            return super()._trace_op(op)
        last = self.block.last_op
        try:
            results = super()._trace_op(op)
        except Undecided:
            if not any(is_late(size) for size in self._sizes_of(op)):
                raise
            while (built := self.block.last_op) is not last and built is not None:
                self.block.erase_op(built, safe_erase=False)
            with self._final():
                results = super()._trace_op(op)
        for x in results:
            if x is not None and x.op and x.dims is not None and not x.type.has_shape and x.kind != "O":
                self._name_sizes(x)
        return results

    def _sizes_of(self, op: Operation) -> Iterator[Size]:
        for operand in (self._mapped.get(each, each) for each in op.operands):
            yield from view(operand.type).sizes or ()
            yield from self._entries[operand].flat if operand in self._entries else ()

    def _name_sizes(self, x: Value) -> None:
        assert x.dims is not None and self.block.last_op is not None
        self.prologues.append((self.block.last_op, Builder(Block(), hlo.VOCABULARY)))
        names = {axis: f"{LATE}{len(self.symbols)}.{axis}" for axis, n in enumerate(x.dims) if n is None}
        sizes = [symbol(names[axis]) if size is None else size for axis, size in enumerate(x.dims)]
        set_type(x.ssa, x.type.with_shape(sizes).attribute)
        with self.prologue.active():
            self.symbols |= {name: hlo.VOCABULARY.axis_size(x, axis) for axis, name in names.items()}


def is_late(size: Size) -> bool:
    """Whether it depends on data."""
    return any(name.startswith(LATE) for name in symbols_in(size))


@long_work("lowering")
def lower_for_all_sizes(
    rules: Lowering,
    module: ModuleOp,
    region: Region,
    types: Sequence[Type],
    names: Sequence[tuple[str, Mapping[int, str]]],
    keeps_sizes: bool = False,
    is_staged: bool = False,
) -> Lowered:
    """As `rules.lower_region`, on ranked types. `names` has each input's own, and those of its axes."""
    current_session().considers(rules)
    symbols = [
        {
            axis: axes[axis] if is_symbol(axes.get(axis, "")) else f"{name}[{axis}]#{index}"
            for axis, size in enumerate(type.dims or ())
            if size is None and not (is_staged and type.kind == "O")  # StableHLO cannot measure strings
        }
        for index, (type, (name, axes)) in enumerate(zip(types, names))
    ]
    sized = [
        type.with_shape(
            [symbol(own[axis]) if axis in own else size for axis, size in enumerate(type.dims or ())]
        )
        if own
        else type
        for type, own in zip(types, symbols)
    ]
    block = Block(arg_types=[type.attribute for type in sized])
    tracer = (_StagedTracer if is_staged else _SymbolicTracer)(block, rules, module)
    arguments = [*map(Value, block.args)]
    with tracer.active():
        first: dict[str, tuple[str, Value]] = {}
        for x, (name, _), own in zip(arguments, names, symbols):
            for axis, label in own.items():
                with tracer.prologue.active():
                    size = hlo.VOCABULARY.axis_size(x, axis)
                tracer.symbols.setdefault(label, size)
                other, wanted = first.setdefault(label, (name, size))
                if wanted != size:
                    # A model's names must not be taken for placeholders.
                    texts = [text.replace("{", "(").replace("}", ")") for text in (label, other, name)]
                    message = "the axis '{}' has size {{0}} in the input '{}', and {{1}} in '{}'".format(
                        *texts
                    )
                    tracer.asserts(
                        hlo.compare(wanted, size, comparison_direction="EQ"), message, wanted, size
                    )
        try:
            results = tracer.trace(region, arguments, isolated=True)
        except Undecided as error:
            error.message = f"cannot be lowered for all sizes: {error.message}"
            raise
    block.add_op(last := new_op(func.ReturnOp, [result.ssa for result in results]))
    for after, prologue in tracer.prologues[::-1]:
        ops = [prologue.block.detach_op(op) for op in list(prologue.block.ops)]
        block.insert_ops_before(ops, (after.next_op if after else block.first_op) or last)
    erase_dead(body := Region(block))
    if not keeps_sizes:
        forget_sizes(body)
    return Lowered(body, [], {op: reason for op, reason in tracer.kept.items() if op.parent is not None})
