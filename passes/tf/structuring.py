"""V1 control flow as `IfRegion`, `CaseRegion` and `WhileRegion`.

In a V1 graph a `Switch` makes one output live and the others dead, and all that reads a dead value is dead, up to a
`Merge`. So each node has a guard: the outcomes under which it runs. A loop is the nodes of one frame.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialects import tf
from ...dialects.core import limits
from ...dialects.core.attributes import to_attribute
from ...dialects.core.errors import InvalidIR, Unsupported
from ...dialects.core.ops import OpDef, attributes_of
from ...dialects.core.structure import captures, is_pure
from ...dialects.core.types import view
from ...dialects.core.xdsl_private import clone
from ...dialects.tf import dataflow as v1
from ...dialects.tf.executor import island, outputs_of
from ...dialects.tf.types import CONTROL, dereferenced

_Frame: TypeAlias = tuple[str, ...]
_Guard: TypeAlias = frozenset[tuple[SSAValue, int]]
"""Pairs of a predicate and its outcome."""
_ALWAYS: _Guard = frozenset()
_SWITCHES = (v1.switch.name, v1.switch_n.name)


@dataclass(eq=False)
class _Node:
    """An op of the graph, or a whole loop, for which `op` is its first."""

    op: Operation
    inputs: list[SSAValue]
    outputs: Sequence[SSAValue]
    members: list["_Node"] = field(default_factory=list["_Node"])
    """A loop's."""
    guard: _Guard = _ALWAYS
    predicate: SSAValue | None = None
    choices: list[int] = field(default_factory=list[int])
    """For a Merge: the operand that is live for each outcome of its predicate."""

    def is_a(self, *kinds: OpDef) -> bool:
        return not self.members and any(self.op.name == kind.name for kind in kinds)

    @property
    def has_effects(self) -> bool:
        if self.members:
            return any(member.has_effects for member in self.members)
        return self.is_a(island) and not all(op.name == tf.NoOp.name or is_pure(op) for op in _body(self.op))


def _body(op: Operation) -> list[Operation]:
    return list(op.regions[0].block.ops)[:-1]


def _made_by(value: SSAValue, kind: OpDef) -> bool:
    return isinstance(value.owner, Operation) and value.owner.name == kind.name


def _framed(ops: Iterable[Operation]) -> Iterator[tuple[_Frame, _Node]]:
    frames: dict[SSAValue, _Frame] = {}
    for op in (op for op in ops if op.name != v1.source.name):
        used = [*op.operands, *(value for region in op.regions for value in captures(region))]
        inputs = [value for value in used if not _made_by(value, v1.source)]
        if op.name not in (v1.merge.name, v1.sink.name) and len(inputs) < len(used):
            raise InvalidIR("only a Merge may read the next iteration's value", op)
        frame, *others = {frames.get(value, ()) for value in inputs} or {()}
        if others:
            raise InvalidIR("its operands are in different loops", op)
        if op.name == v1.enter.name:
            limits.enforce("nesting", len(frame := (*frame, attributes_of(op)["frame_name"])))
        is_back_edge = len(inputs) < len(used)
        if not frame and (is_back_edge or op.name in (v1.exit_.name, v1.loop_condition.name)):
            raise InvalidIR("it is in no loop", op)
        frames |= dict.fromkeys(op.results, frame[:-1] if op.name == v1.exit_.name else frame)
        yield frame, _Node(op, inputs, op.results)


def _level(framed: Iterable[tuple[_Frame, _Node]]) -> list[_Node]:
    """With each loop as one node, and each node after its inputs."""
    loops, places = defaultdict[str, list[tuple[_Frame, _Node]]](list), dict[str | _Node, None]()
    for frame, node in framed:
        if frame:
            loops[frame[0]].append((frame[1:], node))
        places[frame[0] if frame else node] = None
    nodes: list[_Node] = []
    for place in places:
        if isinstance(place, str):
            members = _level(loops[place])
            inputs = [value for node in members if node.is_a(v1.enter) for value in node.inputs]
            outputs = [value for node in members if node.is_a(v1.exit_) for value in node.outputs]
            place = _Node(members[0].op, inputs, outputs, members)
        nodes.append(place)
    makers = _makers(nodes)
    return [node for [node] in _scheduled({n: {makers[x] for x in n.inputs if x in makers} for n in nodes})]


def _makers(nodes: Iterable[_Node]) -> dict[SSAValue, _Node]:
    return {value: node for node in nodes for value in node.outputs}


def _scheduled(
    needs: dict[_Node, set[_Node]], grouped: Callable[[list[_Node]], list[_Node]] | None = None
) -> Iterator[list[_Node]]:
    """Each node after those that it needs. Merges wait as long as they can, so that they can be `grouped`."""
    nodes, users = list(needs), defaultdict[_Node, list[int]](list)
    for index, node in enumerate(nodes):
        for needed in needs[node]:
            users[needed].append(index)
    ready, merges = [index for index, node in enumerate(nodes) if not needs[node]], list[_Node]()
    while ready or merges:
        group = [nodes[heapq.heappop(ready)]] if ready else []
        if grouped and group and group[0].predicate:
            merges += group
            continue
        if grouped and not group:
            group = grouped(merges)
            merges = [node for node in merges if node not in group]
        yield group
        for node in group:
            for index in users[node]:
                needs[nodes[index]].remove(node)
                if not needs[nodes[index]]:
                    heapq.heappush(ready, index)
    for node in (node for node in nodes if needs[node]):
        raise Unsupported("it needs a result of a loop or a branch that needs it in turn", node.op)


def _ancestors(values: Iterable[SSAValue], makers: dict[SSAValue, _Node]) -> set[_Node]:
    found, pending = set[_Node](), list(values)
    while pending:
        if (node := makers.get(pending.pop())) is not None and node not in found:
            found.add(node)
            pending += node.inputs
    return found


def _root(predicate: SSAValue) -> SSAValue:
    """The first value that is this very predicate."""
    while isinstance(op := predicate.owner, Operation):
        inner = island.wrapped(op)
        if inner is not None and inner.name == tf.Identity.name:
            op = inner
        elif op.name not in _SWITCHES:
            break
        if dereferenced(op.operands[0].type) != op.operands[0].type:  # a variable may change
            break
        predicate = op.operands[0]
    return predicate


def _is_dead(guard: _Guard) -> bool:
    return len(dict(guard)) < len(guard)


def _set_guards(nodes: Iterable[_Node]) -> dict[SSAValue, _Guard]:
    guards, outcomes = defaultdict[SSAValue, _Guard](frozenset), dict[SSAValue, int]()
    dead: dict[SSAValue, _Node] = {}
    for node in nodes:
        node.guard = _ALWAYS.union(*(guards[value] for value in node.inputs))
        if node.is_a(v1.merge):
            skipped = _ancestors(node.inputs, dead)
            _resolve_merge(node, guards, outcomes)
            # What only a dead branch reads still runs.
            node.inputs += [x for other in skipped for x in other.inputs if guards[x] <= node.guard]
        elif node.is_a(v1.trigger) and node.guard:
            raise Unsupported("it waits for an op in a branch", node.op)
        guards |= dict.fromkeys(node.outputs, node.guard)
        if node.is_a(v1.switch, v1.switch_n):
            outcomes[root := _root(node.op.operands[1])] = len(node.outputs) - 1
            guards |= {value: node.guard | {(root, n)} for n, value in enumerate(node.outputs[:-1])}
        dead |= {value: node for value in node.outputs if _is_dead(guards[value])}
    return guards


def _resolve_merge(node: _Node, guards: dict[SSAValue, _Guard], outcomes: dict[SSAValue, int]) -> None:
    data = v1.data_of(node.op)
    live = {index: guards[value] for index, value in enumerate(data) if not _is_dead(guards[value])}
    if not live:
        return
    node.guard, node.choices = next(iter(live.values())).intersection(*live.values()), list(live)
    node.inputs = [*(data[index] for index in live), *(controls := node.op.operands[len(data) :])]
    if len(live) > 1:
        chosen = {guard - node.guard: index for index, guard in live.items()}
        node.predicate = predicate = next((root for rest in chosen for root, _ in rest), None)
        wanted = [frozenset({(predicate, n)}) for n in range(outcomes[predicate])] if predicate else []
        if len(wanted) != len(live) or set(wanted) != chosen.keys():
            raise Unsupported(
                "its operands do not come from the branches of one predicate, one from each", node.op
            )
        node.choices = [chosen[rest] for rest in wanted]
    if not all(guards[control] <= node.guard for control in controls):
        raise Unsupported("it waits for an op in a branch", node.op)


class _Writer:
    def __init__(self) -> None:
        self.values: dict[SSAValue, SSAValue] = {}

    def get(self, value: SSAValue) -> SSAValue:
        return self.values.get(value, value)

    def level(
        self, nodes: Sequence[_Node], results: Iterable[SSAValue], block: Block, user: Operation
    ) -> None:
        """Each op with effects must run just when the graph would run it."""
        guards, written = _set_guards(nodes), list[tuple[_Node, _Guard]]()
        if any(guards[value] for value in results):
            raise Unsupported("one of its operands exists only in a branch", user)
        self._scope(nodes, _ALWAYS, block, written)
        counts = Counter(node for node, _ in written)
        exact = {node for node, assumed in written if node.guard == assumed and counts[node] == 1}
        for node in (n for n in nodes if n not in exact and n.has_effects and not _is_dead(n.guard)):
            raise Unsupported("it has effects, and belongs to no one branch of a conditional", node.op)

    def _scope(
        self, nodes: Sequence[_Node], assumed: _Guard, block: Block, written: list[tuple[_Node, _Guard]]
    ) -> None:
        limits.enforce("nesting", len(assumed))
        free = [node for node in nodes if node.guard <= assumed]
        makers, guarded = _makers(free), _makers(node for node in nodes if not node.guard <= assumed)
        arms = {node: _ancestors(node.inputs, guarded) for node in free}
        effects = {node: {n for n in arm if n.has_effects} for node, arm in arms.items() if node.predicate}

        def grouped(ready: list[_Node]) -> list[_Node]:
            """Merges of one predicate, without those that share effects with a merge that must come later."""
            for first in ready:
                group, before = [node for node in ready if node.predicate is first.predicate], None
                while group != before:
                    later = set[_Node]().union(*(own for node, own in effects.items() if node not in group))
                    group, before = [node for node in group if effects[node].isdisjoint(later)], group
                if group:
                    return group
            return ready[:1]

        needs = {n: {makers[x] for each in (n, *arms[n]) for x in each.inputs if x in makers} for n in free}
        order = {node: index for index, node in enumerate(nodes)}
        for group in _scheduled(needs, grouped):
            written += [(node, assumed) for node in group]
            if (predicate := group[0].predicate) is None:
                self._single(group[0], block)
                continue
            branches: list[Block] = []
            for outcome in range(len(group[0].choices)):
                taken = [node.op.operands[node.choices[outcome]] for node in group]
                arm = sorted(_ancestors(taken, guarded), key=order.__getitem__)
                self._scope(arm, assumed | {(predicate, outcome)}, branch := Block(), written)
                given = [x for node in group for x in self._merged(node, outcome, branch)]
                _add(branch, tf.Yield, group[0].op, given)
                branches.append(branch)
            self._branch(group, self.get(predicate), branches, block)
            for node in group:
                del effects[node]

    def _merged(self, node: _Node, outcome: int, block: Block) -> list[SSAValue]:
        """The value, and its operand's position if that is used."""
        given, position = [self.get(node.op.operands[index := node.choices[outcome]])], node.outputs[1]
        if position.first_use is not None:
            given += _add(block, tf.Const, node.op, [], [position.type], value=np.array(index, np.int32))
        return given

    def _branch(
        self, group: Sequence[_Node], selector: SSAValue, branches: list[Block], block: Block
    ) -> None:
        results = [x for node in group for x in node.outputs[: 1 + (node.outputs[1].first_use is not None)]]
        is_if = view(dereferenced(selector.type)).known_dtype == np.bool_
        kind, branches = (tf.IfRegion, branches[::-1]) if is_if else (tf.CaseRegion, branches)
        types = [dereferenced(value.type) for value in results]
        self.values |= zip(
            results, _add(block, kind, group[0].op, [selector], types, branches, is_stateless=False)
        )

    def _single(self, node: _Node, block: Block) -> None:
        if node.members:
            self._loop(node, block)
        elif node.is_a(island):
            block.add_ops([clone(op, self.values) for op in _body(node.op)])
            self.values |= zip(node.outputs, map(self.get, outputs_of(node.op)))
        elif node.is_a(v1.merge):
            self.values |= zip(node.outputs, self._merged(node, 0, block))
        elif node.is_a(v1.switch, v1.switch_n):
            self.values |= dict.fromkeys(node.outputs[:-1], self.get(node.op.operands[0]))

    def _loop(self, node: _Node, block: Block) -> None:
        loop = _Loop(node)
        for enter in loop.enters:
            self.values[enter.results[0]] = self.get(enter.operands[0])
        types = [dereferenced(merge.results[0].type) for merge in loop.carried]
        starts, regions = [self.get(start) for start, _ in loop.carried.values()], list[Block]()
        nexts = [sink.operands[1] for _, sink in loop.carried.values()]
        for nodes, results in ((loop.test, loop.condition.operands[:1]), (loop.body, nexts)):
            regions.append(inner := Block(arg_types=types))
            self.values |= zip((merge.results[0] for merge in loop.carried), inner.args)
            self.values |= {switch.results[1]: self.get(switch.operands[0]) for switch in loop.switches}
            self.level(nodes, results, inner, loop.condition)
            _add(inner, tf.Yield, node.op, list(map(self.get, results)))
        ends = _add(block, tf.WhileRegion, node.op, starts, types, regions, is_stateless=False)
        self.values |= zip((merge.results[0] for merge in loop.carried), ends)
        self.values |= {result: self.get(held) for result, held in loop.exits.items()}


class _Loop:
    """A frame in the form that `tf.while_loop` gives it."""

    def __init__(self, whole: _Node) -> None:
        def ops(kind: OpDef) -> list[Operation]:
            return [node.op for node in whole.members if node.is_a(kind)]

        def expect(condition: object, problem: str, op: Operation) -> None:
            if not condition:
                raise Unsupported(f"this loop has no structured form: {problem}", op)

        expect(len(conditions := ops(v1.loop_condition)) == 1, "it needs one LoopCond", whole.op)
        self.condition, self.enters = conditions[0], ops(v1.enter)
        self.switches = [op for op in ops(v1.switch) if op.operands[1] is self.condition.results[0]]
        sinks, once = {op.operands[0].owner: op for op in ops(v1.sink)}, set[SSAValue]()
        once.update(x for op in self.enters if not attributes_of(op)["is_constant"] for x in op.results)
        self.carried: dict[Operation, tuple[SSAValue, Operation]] = {}
        """For each Merge, its first value and the sink of its next."""
        for op in ops(v1.merge):
            start, *rest = sorted(v1.data_of(op), key=lambda value: _made_by(value, v1.source))
            if rest and _made_by(rest[-1], v1.source):
                fits = (
                    len(rest) == 1
                    and start in once
                    and rest[0].owner in sinks
                    and not op.results[1].first_use
                )
                expect(fits, "it must merge just an Enter and a NextIteration", op)
                self.carried[op] = start, sinks[rest[0].owner]
        for op in self.switches:
            expect(op.operands[0].owner in self.carried, "it must switch a variable of the loop", op)
        ended: dict[SSAValue, SSAValue] = {op.results[0]: op.operands[0] for op in self.switches}
        for op in ops(v1.exit_):
            expect(op.operands[0] in ended, "it must follow the loop's Switch", op)
        self.exits = {op.results[0]: ended[op.operands[0]] for op in ops(v1.exit_)}
        skeleton = {self.condition, *self.enters, *self.switches, *self.carried, *ops(v1.exit_)}
        inner = [node for node in whole.members if node.members or node.op not in skeleton]
        makers, in_body = _makers(inner), set[SSAValue](op.results[1] for op in self.switches)
        test, barred = _ancestors(self.condition.operands, makers), {*once, *ended, *self.condition.results}
        for node in inner:
            expect(
                barred.isdisjoint(node.inputs),
                "it reads a value that is not there in each iteration",
                node.op,
            )
            if not in_body.isdisjoint(node.inputs):
                in_body.update(node.outputs)
            elif node not in test:
                expect(not node.has_effects, "it has effects outside the condition and the body", node.op)
        body = {node for node in inner if node not in test}
        shared = _ancestors((x for node in body for x in node.inputs), makers) & test
        for node in shared:
            expect(not node.has_effects, "both the condition and the body need its effects", node.op)
        self.test = [node for node in inner if node in test]
        self.body = [node for node in inner if node in body or node in shared]


def _add(
    block: Block,
    kind: OpDef,
    origin: Operation,
    operands: Sequence[SSAValue],
    types: Sequence[Attribute] = (),
    bodies: Sequence[Block] = (),
    **attributes: object,
) -> Sequence[SSAValue]:
    op = kind.op_class.create(
        operands=operands,
        result_types=types,
        regions=[Region(body) for body in bodies],
        attributes={name: to_attribute(value) for name, value in attributes.items()},
        location=origin.location,
    )
    block.add_op(op)
    return op.results


def structured(graph: Operation) -> tuple[list[Operation], list[SSAValue]]:
    """New ops that do what the graph does, and the values that it fetches."""
    fetched = [value for value in outputs_of(graph) if value.type != CONTROL]
    nodes, writer = _level(_framed(_body(graph))), _Writer()
    at_top = {*(x for node in nodes for x in node.outputs), *captures(graph.regions[0])}
    if not at_top.issuperset(fetched):
        raise InvalidIR("it fetches a value from inside a loop", graph)
    writer.level(nodes, fetched, block := Block(), graph)
    return list(map(block.detach_op, list(block.ops))), list(map(writer.get, fetched))
