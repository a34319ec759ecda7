"""Runs a pattern's function on captures to get its trees, and refuses those that could never match."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from inspect import Parameter, signature
from types import ModuleType
from typing import Any, cast

from xdsl.ir import Block

from ...dialects.core.builder import Builder, Operand, Results, Value, Vocabulary, as_values
from ...dialects.core.errors import InvalidInput, PasswrightError, Unsupported
from ...dialects.core.ops import OpDef
from ...dialects.core.registry import REGISTRY
from ...dialects.core.stock.definition import AnyOp, definition_of, is_op
from ...dialects.core.types import Type
from .patterns import (
    REST,
    Body,
    Capture,
    Either,
    Node,
    Result,
    Roots,
    Term,
    Tree,
    everything_in,
    is_run,
    parts_of,
    substituted,
)


def either(*options: Any) -> Any:
    """In a pattern: one of these trees, constants or values of an attribute. They are tried in order."""
    if not options or any(map(is_run, options)):
        raise InvalidInput(
            "`either` takes one or more single values: put it around the op that takes the run"
        )
    return Either(options)


def optional(op: Callable[..., Value], x: Any, *others: Any, **attributes: Any) -> Any:
    """In a pattern: `op(x, *others, **attributes)`, or just `x`."""
    return either(op(x, *others, **attributes), x)


def elementwise(dialect: ModuleType) -> tuple[OpDef, ...]:
    """A class of ops for a pattern's parameter: the elementwise ones of `stablehlo` or `onnx`."""
    kinds = next(iter(dialect.DIALECTS.values())).operations
    if not (ops := tuple(op for op in map(definition_of, kinds) if op.is_elementwise)):
        raise InvalidInput(f"{dialect.__name__} marks no op as elementwise: list the ops")
    return ops


class Recorder(Builder):
    is_recording = True

    def __init__(self, vocabulary: Vocabulary | None) -> None:
        """Without a vocabulary, it only notes that operators were used."""
        super().__init__(Block(), vocabulary or Vocabulary())
        self.seen: list[Vocabulary] = []
        self.lacks_dialect, self._has_dialect, self._bodies = False, vocabulary is not None, 0

    def operator(self, name: str, operands: Sequence[Operand]) -> Value:
        if not self._has_dialect:
            self.lacks_dialect = True
            return cast(Value, Capture(""))
        first, *others = self.vocabulary.spellings(name, operands)
        return either(first, *others) if others else first

    def emit(
        self,
        definition: OpDef,
        operands: Sequence[Operand],
        attributes: Mapping[str, Any],
        result: Results,
        regions: Sequence[Any],
    ) -> Sequence[Value]:
        self.seen.append(definition.vocabulary)
        if any(_has_capture(operand) for operand in operands if isinstance(operand, list | tuple)):
            raise InvalidInput(
                f"a constant operand of {definition.name} is captured whole, or not at all. "
                "For a run of operands, write `*parts`"
            )
        if any(isinstance(operand, Node) for operand in operands):
            raise InvalidInput(
                f"{definition.name} gets all results of an op: write `*op.many(x)` or `op.many(x)[0]`"
            )
        if not _takes(definition, operands):
            counts = definition.operand_counts
            wanted = f"{counts[0]}" + (
                " or more" if len(counts) > 99 else f" to {counts[-1]}" * (len(counts) > 1)
            )
            raise InvalidInput(
                f"{definition.name} takes {wanted} operands, and the pattern gives it {len(operands)}. "
                "`*others` stands for those that do not matter"
            )
        named = {name: _wanted(definition, name, value) for name, value in attributes.items() if name != REST}
        types = (result,) if isinstance(result, Type | Capture) else result
        bodies = tuple(map(self._described, [regions] if isinstance(regions, Capture) else regions))
        rest = attributes[REST].name if REST in attributes else ""
        node = Node(definition, tuple(operands), named, None if types is ... else types, bodies, rest)
        return cast(Sequence[Value], node)

    def _described(self, given: Any) -> Body | Capture:
        if isinstance(given, Capture):
            return given
        if is_op(given):
            given = definition_of(given)
            count = max(given.operand_counts[0], 1)
        elif callable(given):
            count = len(signature(given).parameters)
        else:
            raise InvalidInput("a region in a pattern is a capture, an op, or a function of its arguments")
        self._bodies += 1
        arguments = tuple(Capture(f"{self._bodies}:{index}") for index in range(count))
        return Body(arguments, tuple(as_values(given(*arguments))))


def _takes(definition: OpDef, operands: Sequence[Any]) -> bool:
    sure = [n for n, x in enumerate((x for x in operands if not is_run(x)), 1) if not _may_be_absent(x)]
    counts = definition.operand_counts
    return max(sure, default=0) <= counts[-1] and (len(operands) >= counts[0] or any(map(is_run, operands)))


def _may_be_absent(operand: Any) -> bool:
    if isinstance(operand, Either):
        return any(map(_may_be_absent, operand.options))
    return operand is None or (isinstance(operand, Capture) and operand.optional)


@dataclass(frozen=True)
class _Class:
    """What a parameter becomes whose default is an op, or several."""

    name: str
    ops: Sequence[OpDef]

    def many(self, *operands: Any, **attributes: Any) -> Node:
        if len(self.ops) > 1:
            raise InvalidInput(f"`{self.name}.many` needs one op, not a class: write a pattern for each")
        return replace(cast(Node, self.ops[0].many(*operands, **attributes)), label=self.name)

    def __call__(self, *operands: Any, **attributes: Any) -> Term:
        ops = [op for op in self.ops if _takes(op, operands)] or self.ops
        first, *others = (replace(self, ops=[op]).many(*operands, **attributes)[0] for op in ops)
        return Either((first, *others), self.name) if others else first


def _has_capture(value: Any) -> bool:
    return any(map(_has_capture, value)) if isinstance(value, list | tuple) else isinstance(value, Term)


def check_attribute(definitions: Sequence[OpDef], name: str, is_sure: bool = True) -> None:
    """Refuse a name that none of the ops has. Unless it `is_sure` to be meant as an attribute, only a near one."""
    if any(name in definition.attribute_names for definition in definitions):
        return
    known = sorted({name for definition in definitions for name in definition.attribute_names})
    is_sure &= not any(definition.takes_any_attribute for definition in definitions)
    if is_sure or get_close_matches(name, known, cutoff=0.85):
        only = ", ".join(known) or "none"
        raise InvalidInput(f"{definitions[0].name} has no attribute `{name}`, only: {only}")


def _wanted(definition: OpDef, name: str, value: Any) -> Any:
    """An attribute of a pattern, spelled as a matched op's will be."""
    check_attribute([definition], name)
    if value is ... or isinstance(value, Capture):
        return value
    if isinstance(value, Either):
        return Either(tuple(_wanted(definition, name, option) for option in value.options))
    if _has_capture(value):
        raise InvalidInput(f"`{name}` of {definition.name} is captured whole, or not at all")
    try:
        return definition.defaults.get(name) if value is None else definition.as_decoded(name, value)
    except (PasswrightError, TypeError, ValueError) as error:
        raise InvalidInput(f"no {definition.name} has {name} = {value!r}: {error}") from None


def _stand_in(parameter: Parameter) -> Capture | _Class:
    default: Any = parameter.default
    ops: list[AnyOp] = [*default] if isinstance(default, list | tuple | set | frozenset) else [default]
    if ops and all(map(is_op, ops)):
        return _Class(parameter.name, sorted(map(definition_of, ops), key=lambda op: op.name))
    return Capture(parameter.name, optional=default is None)


def _run(pattern: Callable[..., Any], recorder: Recorder) -> Any:
    positional, named = list[Any](), dict[str, Any]()
    for p in signature(pattern).parameters.values():
        if p.kind is Parameter.KEYWORD_ONLY:
            named[p.name] = _stand_in(p)
        elif p.kind is Parameter.VAR_KEYWORD:
            named[REST] = Capture(p.name)
        else:
            positional.append(Capture(p.name, is_run=True) if p.kind is p.VAR_POSITIONAL else _stand_in(p))
    try:
        with recorder.active():
            return pattern(*positional, **named)
    except (AttributeError, TypeError, ValueError) as error:
        if isinstance(error, PasswrightError):
            raise
        fix = "give `.many` the number of results, as in `result=2`" if "unpack" in str(error) else ""
        fix = fix or "it may only apply ops to its parameters, and the rule's function does the rest"
        raise InvalidInput(f"the pattern raised {type(error).__name__}: {error}: {fix}") from error


def record(pattern: Callable[..., Any]) -> tuple[list[Tree], bool]:
    """The trees that `pattern` describes, and whether it names no op, so that each dialect has its own."""
    root = _run(pattern, first := Recorder(None))
    if not first.lacks_dialect:
        return _trees(root), False
    if first.seen:
        try:
            return _trees(_run(pattern, Recorder(first.seen[0]))), False
        except Unsupported as error:
            raise InvalidInput(f"{error.message}: name the op in the pattern") from None
    trees: list[Tree] = []
    for vocabulary in dict.fromkeys(dialect.vocabulary for dialect in REGISTRY):
        try:
            trees += _trees(_run(pattern, Recorder(vocabulary)))
        except Unsupported:  # it lacks one of the operators
            continue
    if not trees:
        raise InvalidInput("no dialect has all of the pattern's operators: name the ops")
    return trees, True


def _alternatives(root: Any) -> list[Result]:
    if isinstance(root, Either):
        return [each for option in root.options for each in _alternatives(option)]
    if not isinstance(root, Result | Node):
        shown = f"`{root.name}`" if isinstance(root, Capture) else repr(root)
        raise InvalidInput(
            f"a pattern must be an op, as in `lambda x: some_op(x)`, not {shown}. Its last op cannot be optional"
        )
    return [root if isinstance(root, Result) else root[0]]


def _trees(root: Any) -> list[Tree]:
    if not isinstance(root, tuple | list) or not root:
        trees: list[Tree] = [each.node for each in _alternatives(root)]
    elif any(isinstance(each, Node) or is_run(each) for each in root):
        raise InvalidInput("each root is one value: give `.many` the number of results, and unpack them")
    else:
        rows: list[tuple[Result, ...]] = [()]
        for each in root:
            rows = [(*row, option) for row in rows for option in _alternatives(each)]
        trees = [_roots(_settled(root, row)) for row in rows if _agree(row)]
    for tree in trees:
        _check_roles(tree)
    return trees


def _agree(roots: Sequence[Result]) -> bool:
    """A class stands for one op throughout."""
    labelled = {(root.node.label, root.node.definition) for root in roots if root.node.label}
    return len(labelled) == len(dict(labelled))


def _settled(roots: Sequence[Any], chosen: Sequence[Result]) -> tuple[Result, ...]:
    """A root with alternatives may lie inside another. It is then the same choice there."""
    made: dict[int, Any] = {}
    for root, option in sorted(zip(roots, chosen), key=lambda pair: len(everything_in(pair[0]))):
        made[id(root)] = substituted(option, made)
    return tuple(made[id(root)] for root in roots)


def _roots(values: tuple[Result, ...]) -> Roots:
    """Each root must be found from those before it."""
    if len({(value.node, value.index) for value in values}) < len(values):
        raise InvalidInput("a pattern names one root twice")
    inner = {id(part) for value in values for part in everything_in(value.node)[1:]}
    anchor = next(value.node for value in values if id(value.node) not in inner)
    known = links_of(anchor)
    for value in values:
        if known.isdisjoint(own := links_of(value.node)):
            raise InvalidInput(
                f"the root {value.node.definition.name} shares no value with those before it: "
                "give them an operand in common, or write a rule for each"
            )
        known |= own
    return Roots(values, anchor)


def links_of(node: Node) -> set[object]:
    """The ops and the single operands in a tree, by which another may be joined to it."""
    found: set[object] = {node}
    for operand in node.operands:
        if isinstance(operand, Result):
            found |= links_of(operand.node)
        elif isinstance(operand, Either):
            found.add(id(operand))
        elif isinstance(operand, Capture) and not operand.optional and not operand.is_run:
            found.add(operand.name)
    return found


def _own_roles(part: Any) -> Iterable[tuple[str, str]]:
    if not isinstance(part, Node):
        return [(x.name, "an operand") for x in parts_of(part) if isinstance(x, Capture)]
    results = () if isinstance(part.result, int | None) else part.result
    groups = {"an operand": part.operands, "an attribute": part.attributes.values()}
    groups |= {"a type": results, "a region": part.regions}
    roles = [
        (x.name, "a run of operands" if x.is_run else role)
        for role, group in groups.items()
        for x in group
        if isinstance(x, Capture)
    ]
    return [
        *roles,
        *[(part.rest, "other attributes")] * bool(part.rest),
        *[(part.label, "an op")] * bool(part.label),
    ]


def _check_roles(tree: Tree) -> None:
    roles: dict[str, str] = {}
    for name, role in (each for part in everything_in(tree) for each in _own_roles(part)):
        if roles.setdefault(name, role) != role:
            raise InvalidInput(f"`{name}` is both {roles[name]} and {role}: give each a name of its own")


def always_captured(pattern: Any, known: dict[int, set[str]] | None = None) -> set[str]:
    """The names that every match binds."""
    known = {} if known is None else known
    if isinstance(pattern, Capture):
        return {pattern.name}
    if id(pattern) not in known:
        inner = [always_captured(part, known) for part in parts_of(pattern)]
        if isinstance(pattern, Either):
            known[id(pattern)] = inner[0].intersection(*inner)
        else:
            known[id(pattern)] = {name for name, _ in _own_roles(pattern)}.union(*inner)
    return known[id(pattern)]


def ever_captured(tree: Tree) -> set[str]:
    return {name for part in everything_in(tree) for name, _ in _own_roles(part)}
