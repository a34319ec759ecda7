"""An LSTM with 8-bit weights, which quantizes its input once and its hidden state at every step."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ....dialects.onnx import microsoft
from ...engine.rules import rule
from .activations import ACTIVATIONS, activate
from .quantized import dynamic_quantize_matmul
from .toolkit import END, arange, cast, plus, reshape, scan, size, split, zeros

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


@rule(microsoft.DynamicQuantizeLSTM)
def dynamic_quantize_lstm(
    x: Value,
    weights: Value,
    recurrence: Value,
    bias: Value | None = None,
    lengths: Value | None = None,
    *rest: Value | None,
    hidden_size: int,
    direction: str,
    clip: float | None,
    input_forget: int,
    activations: tuple[str, ...] = (),
    activation_alpha: tuple[float, ...] = (),
    activation_beta: tuple[float, ...] = (),
) -> list[Value]:
    require(direction in _DIRECTIONS, f"direction = {direction!r} is not supported")
    names = activations or ("Sigmoid", "Tanh", "Tanh") * len(_DIRECTIONS[direction])
    require(len(names) == 3 * len(_DIRECTIONS[direction]), "it needs three activations for each direction")
    functions = list(_activations(names, alpha=activation_alpha, beta=activation_beta))
    is_live = was_live = None
    if lengths is not None:
        lengths, times = cast(lengths, np.int64), reshape(arange(size(x, 0)), -1, 1, 1)
        is_live, was_live = times < reshape(lengths, -1, 1), times - 1 < reshape(lengths, -1, 1)
        # Steps that no row reaches, and rows that have ended, have no say in a scale.
        x = onnx.Where(onnx.ReduceSum(cast(is_live, np.int64), [1]) > 0, x, 0.0)

    def reverse(y: Value) -> Value:
        return onnx.Slice(y, [-1], [-END], [0], [-1]) if lengths is None else onnx.ReverseSequence(y, lengths)

    def run(index: int, is_reversed: bool) -> list[Value]:
        own = [
            None if each is None else onnx.Gather(each, np.int64(index))
            for each in (weights, recurrence, bias, *rest)
        ]
        w, r, biases, hidden, cell, peepholes, w_scale, w_zero, r_scale, r_zero = own
        both = None if biases is None else onnx.Add(*split(biases, [4 * hidden_size] * 2, 0))
        inputs = dynamic_quantize_matmul(x, w, w_scale, w_zero, both)
        peeps = None if peepholes is None else split(peepholes, [hidden_size] * 3, 0)

        def step(
            hidden: Value,
            cell: Value,
            gates: Value,
            is_live: Value | None = None,
            was_live: Value | None = None,
        ) -> tuple[Value, ...]:
            seen = hidden if was_live is None else onnx.Where(was_live, hidden, 0.0)
            gates = dynamic_quantize_matmul(seen, r, r_scale, r_zero, gates)
            new = _cell(gates, cell, peeps, functions[3 * index : 3 * index + 3], clip, input_forget)
            if is_live is None:
                return *new, onnx.Identity(new[0])
            return tuple(onnx.Where(is_live, a, b) for a, b in zip((*new, new[0]), (hidden, cell, 0.0)))

        states = [
            zeros(x.dtype, size(x, 1), hidden_size) if each is None else each for each in (hidden, cell)
        ]
        sequences = {
            "gates": reverse(inputs) if is_reversed else inputs,
            "is_live": is_live,
            "was_live": was_live,
        }
        *last, y = scan(step, states, sequences, axis=0)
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
