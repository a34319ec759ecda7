"""How to draw RNN, GRU and LSTM."""

import numpy as np

from .....dialects import onnx
from ....draw.draft import Draft, generates
from ..standard import Results

_CELLS = {onnx.RNN.name: (1, 1), onnx.GRU.name: (3, 2), onnx.LSTM.name: (4, 3)}
"""The numbers of gates, and of activations."""
_PARAMETERS = {
    **dict.fromkeys(["Tanh", "Sigmoid", "Relu", "Softsign", "Softplus"], 0),
    **dict.fromkeys(["LeakyRelu", "ThresholdedRelu", "Elu"], 1),
    **dict.fromkeys(["Affine", "ScaledTanh", "HardSigmoid"], 2),
}
"""How many of an alpha and a beta each function takes from the op's lists."""


def activations(d: Draft, count: int) -> bool:
    """Draws them and their clip. Returns whether they are not the usual ones, and so may be unbounded."""
    is_clipped = d.attribute("clip", (None, None, 0.5))
    usable = [name for name in _PARAMETERS if is_clipped or name != "Softplus"]  # onnxruntime's overflows
    names = d.attribute("activations", [None, [d.pick(usable) for _ in range(count)]])
    if names and (d.flag() or {"Affine", "ScaledTanh", "ThresholdedRelu"} & set(names)):
        for index, key in enumerate(("activation_alpha", "activation_beta")):
            numbers = [d.pick((0.3, 0.6, 0.1)) for name in names if _PARAMETERS.get(name, 0) > index]
            d.attribute(key, [numbers or None])
    return bool(names)


@generates(onnx.RNN, onnx.GRU, onnx.LSTM, dtypes=("f4", "f4", "f4", "f2", "f8"), ranks=[4])
def recurrent(d: Draft) -> Results:
    (steps, batch), (width, hidden), (gates, functions) = d.sizes(2), d.sizes(2, 1), _CELLS[d.op.name]
    ways = 2 if d.attribute("direction", (None, "reverse", "bidirectional")) == "bidirectional" else 1
    # onnxruntime does not take the batch first.
    order = -1 if d.attribute("layout", [None] if d.moderate else (None, 1)) else 1
    rows, states = gates * hidden, 2 if d.op is onnx.LSTM else 1
    within = (-0.7, 0.7) if activations(d, ways * functions) else None
    for shape in ((*(steps, batch)[::order], width), (ways, rows, width), (ways, rows, hidden)):
        d.operand(shape, within=within)
    d.optional((ways, 2 * rows), within=within)
    d.optional([batch], np.int32, within=(d.moderate, steps + 1))
    for _ in range(states):
        d.optional((*(ways, batch)[::order], hidden), within=within)
    d.set(hidden_size=hidden)
    if d.op is onnx.LSTM:
        d.optional((ways, 3 * hidden), within=within)
        d.attribute("input_forget", (None, 1))
    if d.op is onnx.GRU:
        d.attribute("linear_before_reset", (None, 1))
    return d.build(result=d.pick((1 + states, 1 + states, 1)))
