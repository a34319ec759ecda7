"""RNN, GRU and LSTM, as one loop with three kinds of cell."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects import stablehlo as hlo
from ....dialects.core.builder import Value
from ....dialects.core.dim import bounds
from ....dialects.core.errors import check
from ...engine.rules import rule
from ...stablehlo import arrays
from ...stablehlo.arrays import stack, where, widened
from ..decompose.activations import ACTIVATIONS, activate
from .control import scan
from .guards import guard
from .indexing import reverse_prefixes

Activation = Callable[[Value], Value]
_PARAMETERS = {name.lower(): (name, keys) for name, keys in ACTIVATIONS.items()} | {
    "affine": ("Affine", ("alpha", "beta")),
    "scaledtanh": ("ScaledTanh", ("alpha", "beta")),
}


def _activation(name: str, alphas: Iterator[float], betas: Iterator[float]) -> Activation:
    """Each activation takes from the lists only the parameters that it has."""
    name, keys = _PARAMETERS.get(name.lower(), (name, ()))
    given = {key: next(numbers, None) for key, numbers in (("alpha", alphas), ("beta", betas)) if key in keys}
    if name == "Affine":
        return lambda x: x * (1.0 if given["alpha"] is None else given["alpha"]) + (given["beta"] or 0.0)
    return lambda x: activate(x, name, **given)


def _parts(x: Value, count: int, axis: int = -1) -> list[Value]:
    return arrays.split(x, [x.shape[axis] // count] * count, axis)


def _times_transposed(x: Value, weights: Value) -> Value:
    return hlo.dot_general(
        x, weights, lhs_contracting_dimensions=[x.rank - 1], rhs_contracting_dimensions=[1]
    )


@dataclass(frozen=True)
class _Cell:
    """One direction's weights. Each method takes the projected input and the states, and gives the next states."""

    recurrence: Value
    bias: Value
    peepholes: Value | None
    activations: Sequence[Activation]
    clip: float | None
    linear_before_reset: int = 0
    input_forget: int = 0

    def gate(self, index: int, x: Value) -> Value:
        return self.activations[index](x if self.clip is None else hlo.clamp(-self.clip, x, self.clip))

    def rnn(self, x: Value, hidden: Value) -> list[Value]:
        return [self.gate(0, x + _times_transposed(hidden, self.recurrence) + self.bias)]

    def gru(self, x: Value, hidden: Value) -> list[Value]:
        inputs, weights, biases = _parts(x, 3), _parts(self.recurrence, 3, 0), _parts(self.bias, 3)

        def recur(index: int, state: Value) -> Value:
            return _times_transposed(state, weights[index]) + biases[index]

        update, reset = (self.gate(0, inputs[index] + recur(index, hidden)) for index in (0, 1))
        remembered = reset * recur(2, hidden) if self.linear_before_reset else recur(2, reset * hidden)
        return [(1 - update) * self.gate(1, inputs[2] + remembered) + update * hidden]

    def lstm(self, x: Value, hidden: Value, cell: Value) -> list[Value]:
        *gates, candidate = _parts(x + _times_transposed(hidden, self.recurrence) + self.bias, 4)

        def peeping(index: int, state: Value) -> Value:
            looks = (
                gates[index]
                if self.peepholes is None
                else gates[index] + _parts(self.peepholes, 3)[index] * state
            )
            return self.gate(0, looks)

        admit = peeping(0, cell)
        cell = (1 - admit if self.input_forget else peeping(2, cell)) * cell + admit * self.gate(1, candidate)
        return [peeping(1, cell) * self.activations[2](cell), cell]


_KINDS: dict[str, tuple[Callable[..., list[Value]], int, list[str]]] = {
    "onnx.RNN": (_Cell.rnn, 1, ["Tanh"]),
    "onnx.GRU": (_Cell.gru, 1, ["Sigmoid", "Tanh"]),
    "onnx.LSTM": (_Cell.lstm, 2, ["Sigmoid", "Tanh", "Tanh"]),
}
"""Each op's step, number of states, and default activations."""


def _run(
    step: Callable[..., list[Value]],
    x: Value,
    states: Sequence[Value],
    lengths: Value | None,
    backwards: bool,
) -> list[Value]:
    """Every hidden state, then the last states. A row that has ended keeps its states, and gives zeros.

    As in onnxruntime, a row with no steps has last states of 0.
    """

    def turned(values: Value) -> Value:
        if not backwards:
            return values
        return hlo.reverse(values, dimensions=[0]) if lengths is None else reverse_prefixes(values, lengths)

    def advance(*arguments: Value) -> list[Value]:
        *old, projected, time = arguments
        new = step(projected, *old)
        if lengths is None:
            return [*new, new[0]]
        running = arrays.expand_dims(time < lengths, 1)
        return [*(where(running, *pair) for pair in zip(new, old)), where(running, new[0], 0)]

    *last, every = scan(advance, states, [turned(x), arrays.iota(x.shape[:1], 0, np.int32)])
    if lengths is not None:
        last = [where(arrays.expand_dims(lengths > 0, 1), state, 0) for state in last]
    elif bounds(x.shape[0])[0] == 0:
        last = [where(arrays.sizes(x.shape[0]) > 0, state, 0) for state in last]
    return [turned(every), *last]


@rule(onnx.RNN, onnx.GRU, onnx.LSTM)
def lower_recurrent(
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    hidden: Value | None = None,
    cell: Value | None = None,
    peepholes: Value | None = None,
    *,
    activations: Sequence[str] | None,
    activation_alpha: Sequence[float] | None,
    activation_beta: Sequence[float] | None,
    direction: str,
    hidden_size: int | None,
    layout: int,
    op: Operation,
    **options: Any,
) -> list[Value]:
    step, count, usual = _KINDS[op.name]
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}.get(direction, [])
    alphas, betas = iter(activation_alpha or ()), iter(activation_beta or ())
    functions = [_activation(name, alphas, betas) for name in activations or usual * 2]
    arrays.assume_same(
        [len(backwards)], weights.shape[:1], f"its weights do not suit the direction {direction!r}"
    )
    check(len(functions) >= len(usual) * len(backwards), "it has too few activations")
    width = hidden_size or recurrence.shape[2]
    arrays.assume_same([width], recurrence.shape[2:], f"its weights do not suit hidden_size = {hidden_size}")
    dtype, x, runs = x.dtype, widened(arrays.moveaxis(x, layout, 0)), []
    if lengths is not None:
        arrays.assume_same(lengths.shape, x.shape[1:2], "it needs a length for each sequence")
        guard((lengths >= 0) & (lengths <= x.shape[0]), "a length is out of range")
    for index, is_backwards in enumerate(backwards):

        def own(each: Value, axis: int = 0, index: int = index) -> Value:
            return widened(arrays.pick(each, axis, index))

        biases = _parts(arrays.full([2 * weights.shape[1]], 0, x.dtype) if bias is None else own(bias), 2)
        peeps = None if peepholes is None else own(peepholes)
        unit = _Cell(own(recurrence), biases[1], peeps, functions[index * len(usual) :], **options)
        zeros = arrays.full((x.shape[1], recurrence.shape[2]), 0, x.dtype)
        states = [zeros if state is None else own(state, layout) for state in (hidden, cell)[:count]]
        projected = _times_transposed(x, own(weights)) + biases[0]
        runs.append(_run(partial(step, unit), projected, states, lengths, is_backwards))
    every, *last = zip(*runs)
    y = arrays.moveaxis(stack(every, 1), 2, 0 if layout else 2)
    return [arrays.cast(each, dtype) for each in (y, *(stack(states, layout) for states in last))]
