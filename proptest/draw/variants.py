"""One plain tree from a pattern that has alternatives, runs of operands or captured ops."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ...passes.engine.patterns import ALL, Body, Capture, Either, Node, Result, Roots, Tree, everything_in

_RUN_LENGTHS = (0, 1, 1, 2, 1, 2, 3)
_RESULT_COUNTS = (2, 3)


def is_plain(tree: Tree) -> bool:
    def is_open(node: Node) -> bool:
        has_choices = any(isinstance(x, Either) for x in node.attributes.values())
        return bool(node.has_runs or node.rest or node.label or has_choices)

    return not any(isinstance(x, Either) or (isinstance(x, Node) and is_open(x)) for x in everything_in(tree))


class _Variant:
    def __init__(self, choose: Callable[[int], int]) -> None:
        self.choose = choose
        self.made: dict[int, Any] = {}
        self.lengths: dict[str, int] = {}
        self.classes: dict[str, str] = {}

    def of(self, part: Any) -> Any:
        if id(part) not in self.made:
            self.made[id(part)] = self._anew(part)
        return self.made[id(part)]

    def _anew(self, part: Any) -> Any:
        match part:
            case Either():
                name = self.classes.get(part.label)
                options = part.options_for(name) if name else part.options
                return self.of(options[self.choose(len(options))])
            case Result():
                return self.of(part.node)[part.index]
            case Roots():
                return Roots(anchor=self.of(part.anchor), values=tuple(map(self.of, part.values)))
            case Body():
                return Body(part.arguments, tuple(map(self.of, part.results)))
            case Node():
                return self._node(part)
            case _:
                return part

    def _node(self, node: Node) -> Node:
        if node.label:
            self.classes[node.label] = node.definition.name
        shared = node.rest or node.label
        others = {name: Capture(f"{shared}.{name}") for name in node.definition.attribute_names if shared}
        return replace(
            node,
            operands=tuple(each for operand in node.operands for each in self._spread(operand)),
            attributes=others | {name: self.of(wanted) for name, wanted in node.attributes.items()},
            regions=tuple(map(self.of, node.regions)),
            rest="",
            label="",
        )

    def _spread(self, operand: Any) -> list[Any]:
        if isinstance(operand, Capture) and operand.is_run:
            if operand.name not in self.lengths:
                self.lengths[operand.name] = _RUN_LENGTHS[self.choose(len(_RUN_LENGTHS))]
            return [Capture(f"{operand.name}*{index}") for index in range(self.lengths[operand.name])]
        if isinstance(operand, Result) and operand.index == ALL:
            count = _RESULT_COUNTS[self.choose(len(_RESULT_COUNTS))]
            return [self.of(operand.node)[index] for index in range(count)]
        return [self.of(operand)]


def variant(tree: Tree, choose: Callable[[int], int]) -> Tree:
    """`choose(n)` gives a number below `n`."""
    return _Variant(choose).of(tree)


def variants(tree: Tree) -> Iterator[Tree]:
    """Each choice of alternatives."""
    pending: list[list[int]] = [[]]
    while pending:
        given, made = pending.pop(), list[int]()

        def choose(count: int, given: list[int] = given, made: list[int] = made) -> int:
            if len(made) >= len(given):
                pending.extend([*made, other] for other in range(1, count))
            made.append(given[len(made)] if len(made) < len(given) else 0)
            return made[-1]

        yield variant(tree, choose)
