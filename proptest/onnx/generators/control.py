"""How to draw If, Loop, Scan and the ops on optionals. Each body reads a value from around it."""

from collections.abc import Callable

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.types import tensor
from ...draw.draft import NESTS, Draft, generates
from .standard import WIDE, Results, signed_axis


@generates(onnx.If, dtypes=WIDE, fits=True)
def if_(d: Draft) -> Results:
    d.operand(d.pick([(), (), (1,)]), bool)
    a, b, count = d.captured(), d.captured(), d.between(1, 2)
    branches = (lambda: [a + b, a - b][:count], lambda: [a * b, b - a][:count])
    return d.build(regions=[onnx.subgraph([], each) for each in branches])


def _nest(d: Draft, inside: Callable[[], Value]) -> Value:
    other = d.captured()
    if d.flag():
        trips, types = (
            d.operand((), np.int64, within=(0, 3)),
            [tensor((), np.int64), tensor((), bool), other.type],
        )
        body = onnx.subgraph(types, lambda _, going, __: [onnx.Identity(going), onnx.Identity(inside())])
        return onnx.Loop(trips, np.True_, other, regions=[body])
    condition, branches = d.operand((), bool), (inside, lambda: other)
    return onnx.If(condition, regions=[onnx.subgraph([], lambda f=f: onnx.Identity(f())) for f in branches])


NESTS[onnx.VOCABULARY] = _nest


@generates(onnx.Loop, dtypes=WIDE, ranks=range(1, 4))
def loop(d: Draft) -> Results:
    form = d.pick(("counted", "stops", "stacks", "grows"))
    stops = form == "stops" or d.pick((False, False, True))
    if not (is_counted := not stops or d.pick((True, True, False))):
        d.skip()
    elif form in ("stacks", "grows") and d.pick((True, True, False)):
        d.constant(d.between(1, 3))
    else:
        d.operand((), np.int64, within=(-1 + d.moderate, 4))
    match d.pick(("true", "true", "given", "absent")):
        case "given":
            d.operand((), bool)
        case "absent" if is_counted:
            d.skip()
        case _:
            d.constant(True, bool)
    state, step, last = d.operand(d.shape), d.captured(), d.between(0, 2)

    def body(index: Value, going: Value, x: Value) -> list[Value]:
        further = index < last if stops else onnx.Identity(going)
        moved = step + onnx.Cast(index, to=d.dtype)
        following = onnx.Concat(x, moved, axis=0) if form == "grows" else x + moved
        return [further, following, *([x * step] if form == "stacks" else [])]

    carried = state.type.with_shape([None, *d.shape[1:]]) if form == "grows" else state.type
    return d.build(regions=[onnx.subgraph([tensor((), np.int64), tensor((), bool), carried], body)])


@generates(onnx.Scan, dtypes=WIDE, ranks=range(3), fits=True)
def scan(d: Draft) -> Results:
    state, factor, length = d.operand(d.shape), d.captured(), d.size(1)
    inputs, outputs = d.attribute("num_scan_inputs", (1, 2)), d.between(1, 2)

    def settings(side: str, count: int) -> list[int]:
        d.attribute(f"scan_{side}_directions", (None, [d.between(0, 1) for _ in range(count)], [1] * count))
        axes = [signed_axis(d, d.between(0, d.rank), d.rank + 1) for _ in range(count)]
        return d.attribute(f"scan_{side}_axes", (None, axes, axes)) or [0] * count

    settings("output", outputs)
    for axis in (axis % (d.rank + 1) for axis in settings("input", inputs)):
        d.operand((*d.shape[:axis], length, *d.shape[axis:]))

    def body(total: Value, *slices: Value) -> list[Value]:
        return [total + slices[0], total * factor - slices[-1], slices[0] * factor][: 1 + outputs]

    return d.build(regions=[onnx.subgraph([state.type] * (1 + inputs), body)])


@generates(onnx.OptionalGetElement, fits=True)
@generates(onnx.OptionalHasElement, kinds="b", ranks=[0], fits=True)
def optional(d: Draft) -> None:
    d.lead()
