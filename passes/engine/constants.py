"""Works out the values that a lowering needs, by running the ops that make them."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation, SSAValue

from ...dialects.core.builder import constant_of
from ...dialects.core.registry import dialect_of, load
from ...dialects.core.structure import captures, is_pure
from ...dialects.core.types import Array


def evaluate(op: Operation, inputs: Sequence[Array]) -> Sequence[Array] | None:
    """Runs one pure op on the values of `inputs_of(op)`. None if it can't."""
    return load(dialect_of(op).evaluator)(op, inputs)


def inputs_of(op: Operation) -> list[SSAValue]:
    """An op's operands, then the values that each of its regions captures."""
    return [*op.operands, *(value for region in op.regions for value in captures(region))]


class Constants:
    def __init__(self, arguments: Mapping[SSAValue, Array]) -> None:
        """`arguments` are values of this call that may be relied on, at the price of `relied_on`."""
        self.relied_on: set[SSAValue] = set()
        self._values: dict[SSAValue, Array | None] = dict(arguments)
        # The arguments that a value follows from; None if it follows from more than arguments.
        self._sources: dict[SSAValue, frozenset[SSAValue] | None] = {a: frozenset([a]) for a in arguments}

    def peek(self, value: SSAValue) -> Array | None:
        return self._value(value) if self._sources_of(value) == frozenset() else None

    def demand(self, value: SSAValue) -> Array | None:
        if (sources := self._sources_of(value)) is None:
            return None
        self.relied_on |= sources
        return self._value(value)

    def _sources_of(self, root: SSAValue) -> frozenset[SSAValue] | None:
        for value, op, inputs in _unknown(root, self._sources):
            found = [self._sources[input] for input in inputs]
            known = op is not None and None not in found
            self._sources[value] = frozenset().union(*filter(None, found)) if known else None
        return self._sources[root]

    def _value(self, root: SSAValue) -> Array | None:
        for value, op, inputs in _unknown(root, self._values):
            if op is not None and (array := constant_of(value)) is not None:
                self._values[value] = array
                continue
            arrays = [array for input in inputs if (array := self._values[input]) is not None]
            results = evaluate(op, arrays) if op is not None and len(arrays) == len(inputs) else None
            self._values[value] = None
            if op is not None and results is not None:
                self._values.update(zip(op.results, results))
        return self._values[root]


def _unknown(
    root: SSAValue, known: Mapping[SSAValue, object]
) -> Iterator[tuple[SSAValue, Operation | None, list[SSAValue]]]:
    """Each value behind `root` that is not yet in `known`, inputs first, with its op if that is pure."""
    stack = [root]
    while stack:
        if (value := stack[-1]) in known:
            stack.pop()
            continue
        op = value.owner if isinstance(value.owner, Operation) and is_pure(value.owner) else None
        inputs = [] if op is None else inputs_of(op)
        if missing := [input for input in inputs if input not in known]:
            stack += missing
        else:
            yield value, op, inputs
