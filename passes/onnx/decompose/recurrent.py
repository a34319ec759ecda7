"""LSTMs with 8-bit weights, or with attention."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import Declined, require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .activations import ACTIVATIONS, activate
from .quantized import dynamic_quantize_matmul
from .toolkit import END, arange, cast, plus, reshape, scan, size, slice_axis, split, zeros

_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_Activation = Callable[[Value], Value]


def _activations(names: Sequence[str], **parameters: Sequence[float]) -> Iterator[_Activation]:
    """Each function takes the next alpha or beta only if it has one. Any case of a name will do."""
    left = {key: iter(values) for key, values in parameters.items()}
    spellings = {name.lower(): name for name in (*ACTIVATIONS, "ScaledTanh")}
    for name in (spellings.get(name.lower(), name) for name in names):
        own = {key: next(left[key], None) for key in ACTIVATIONS.get(name, left) if key in left}
        yield partial(activate, name=name, **own)


def _cell(
    gates: Value,
    cell: Value,
    peepholes: Sequence[Value] | None,
    functions: Sequence[_Activation],
    clip: float | None,
    input_forget: int,
) -> tuple[Value, Value]:
    parts, (gate, candidate, output) = onnx.Split.many(gates, axis=1, num_outputs=4), functions

    def clipped(x: Value) -> Value:
        return x if clip is None else onnx.Clip(x, -clip, clip)

    def opened(index: int, seen: Value) -> Value:
        return gate(clipped(plus(parts[index], None if peepholes is None else peepholes[index] * seen)))

    admitted = opened(0, cell)
    cell = (1.0 - admitted if input_forget else opened(2, cell)) * cell + admitted * candidate(
        clipped(parts[3])
    )
    return opened(1, cell) * output(cell), cell


class _Gates(NamedTuple):
    """How the gates of one direction follow from its input, and from its states."""

    of_inputs: Value
    with_states: Callable[..., Value]
    """Takes one step of `of_inputs`, the hidden state, and the other states."""
    states: Sequence[Value] = ()
    advance: Callable[[Value], Sequence[Value]] = lambda hidden: ()
    """Gives the other states from the new hidden one."""


def _lstm(
    gates_of: Callable[..., _Gates],
    x: Value,
    lengths: Value | None,
    parameters: Sequence[Value | None],
    *,
    hidden_size: int,
    direction: str,
    clip: float | None,
    input_forget: int,
    activations: tuple[str, ...] | None,
    activation_alpha: tuple[float, ...] | None,
    activation_beta: tuple[float, ...] | None,
) -> list[Value]:
    """`parameters` have an axis of directions: the bias, both first states, the peepholes, and those of `gates_of`."""
    require(direction in _DIRECTIONS, f"direction = {direction!r} is not supported")
    names = activations or ("Sigmoid", "Tanh", "Tanh") * len(_DIRECTIONS[direction])
    require(len(names) == 3 * len(_DIRECTIONS[direction]), "it needs three activations for each direction")
    functions = list(_activations(names, alpha=activation_alpha or (), beta=activation_beta or ()))
    is_live = was_live = None
    if lengths is not None:
        lengths, times = cast(lengths, np.int64), reshape(arange(size(x, 0)), -1, 1, 1)
        is_live, was_live = times < reshape(lengths, -1, 1), times - 1 < reshape(lengths, -1, 1)
        # Steps that no row reaches, and rows that have ended, have no say in a scale.
        x = onnx.Where(onnx.ReduceSum(cast(is_live, np.int64), [1]) > 0, x, 0.0)

    def reverse(y: Value) -> Value:
        return onnx.Slice(y, [-1], [-END], [0], [-1]) if lengths is None else onnx.ReverseSequence(y, lengths)

    def run(index: int, is_reversed: bool) -> list[Value]:
        own = [None if each is None else onnx.Gather(each, np.int64(index)) for each in parameters]
        biases, hidden, cell, peepholes, *others = own
        both = None if biases is None else onnx.Add(*split(biases, [4 * hidden_size] * 2, 0))
        layer = gates_of(x, both, *others)
        peeps = None if peepholes is None else split(peepholes, [hidden_size] * 3, 0)

        def step(
            hidden: Value,
            cell: Value,
            *others: Value,
            gates: Value,
            is_live: Value | None = None,
            was_live: Value | None = None,
        ) -> tuple[Value, ...]:
            seen = hidden if was_live is None else onnx.Where(was_live, hidden, 0.0)
            gates = layer.with_states(gates, seen, *others)
            new = _cell(gates, cell, peeps, functions[3 * index : 3 * index + 3], clip, input_forget)
            if is_live is None:
                return *new, *layer.advance(new[0]), onnx.Identity(new[0])
            *kept, y = (onnx.Where(is_live, a, b) for a, b in zip((*new, new[0]), (hidden, cell, 0.0)))
            return *kept, *layer.advance(new[0]), y

        states = [
            zeros(x.dtype, size(x, 1), hidden_size) if each is None else each for each in (hidden, cell)
        ]
        sequences = {
            "gates": reverse(layer.of_inputs) if is_reversed else layer.of_inputs,
            "is_live": is_live,
            "was_live": was_live,
        }
        *last, y = scan(step, [*states, *layer.states], sequences, axis=0)
        del last[2:]
        if lengths is not None:
            last = [onnx.Where(reshape(lengths, -1, 1) > 0, each, 0.0) for each in last]
        elif x.dims and x.dims[0] == 0:
            last = [zeros(x.dtype, size(x, 1), hidden_size)] * 2
        return [reverse(y) if is_reversed else y, *last]

    results = zip(*(run(*each) for each in enumerate(_DIRECTIONS[direction])))
    return [
        onnx.Concat(*(onnx.Unsqueeze(part, [axis]) for part in parts), axis=axis)
        for parts, axis in zip(results, (1, 0, 0))
    ]


@rule(microsoft.DynamicQuantizeLSTM)
def dynamic_quantize_lstm(
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    *rest: Value | None,
    **attributes: Any,
) -> list[Value]:
    """It quantizes its input once, and its hidden state at every step."""

    def gates_of(x: Value, bias: Value | None, w: Value, r: Value, *codes: Value) -> _Gates:
        def with_states(gates: Value, hidden: Value) -> Value:
            return dynamic_quantize_matmul(hidden, r, *codes[2:], gates)

        return _Gates(dynamic_quantize_matmul(x, w, *codes[:2], bias), with_states)

    return _lstm(gates_of, x, lengths, [bias, *rest[:3], weights, recurrence, *rest[3:]], **attributes)


@rule(microsoft.AttnLSTM)
def attention_lstm(
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    *rest: Value | None,
    **attributes: Any,
) -> list[Value]:
    """After each step it reads a memory with Bahdanau's attention, and the next step takes that beside its input."""
    *states, query_weights, key_weights, judge, memory, memory_lengths, mixer = (*rest, *[None] * 9)[:9]
    if query_weights is None or key_weights is None or judge is None or memory is None:
        raise Declined("it needs QW, MW, V and M")

    def gates_of(
        x: Value,
        bias: Value | None,
        w: Value,
        r: Value,
        query: Value,
        key: Value,
        judge: Value,
        mixer: Value | None,
    ) -> _Gates:
        keys, width = memory @ key, size(x, 2)

        def attend(hidden: Value) -> list[Value]:
            scores = onnx.Tanh(keys + onnx.Unsqueeze(hidden @ query, [1])) @ judge
            if memory_lengths is not None:
                is_held = arange(size(memory, 1)) < reshape(cast(memory_lengths, np.int64), -1, 1)
                scores = onnx.Where(is_held, scores, -np.inf)
            context = onnx.Squeeze(onnx.Unsqueeze(onnx.Softmax(scores, axis=1), [1]) @ memory, [1])
            return [context if mixer is None else onnx.Concat(hidden, context, axis=1) @ mixer]

        def with_states(gates: Value, hidden: Value, read: Value) -> Value:
            return onnx.Gemm(read, slice_axis(w, 1, width), onnx.Gemm(hidden, r, gates, transB=1), transB=1)

        unread = zeros(x.dtype, size(x, 1), size(memory, 2) if mixer is None else size(mixer, 1))
        return _Gates(
            plus(x @ onnx.Transpose(slice_axis(w, 1, 0, width)), bias), with_states, [unread], attend
        )

    parameters = [bias, *states, weights, recurrence, query_weights, key_weights, judge, mixer]
    return _lstm(gates_of, x, lengths, parameters, **attributes)
