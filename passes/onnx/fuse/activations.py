"""Gelu, in the spellings of PyTorch, TensorFlow and Hugging Face's own modules."""

import math
from collections.abc import Callable

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ...engine.rules import rule
from .guards import require_same_shape

Spelling = Callable[[Value], Value]
_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715

_ERF_ARGUMENTS: list[Spelling] = [lambda x: onnx.Div(x, math.sqrt(2)), lambda x: onnx.Mul(x, math.sqrt(0.5))]
_TANH_ARGUMENTS: list[Spelling] = [
    lambda x: onnx.Mul(onnx.Add(x, onnx.Mul(onnx.Pow(x, 3.0), _CUBIC)), _SLOPE),
    lambda x: onnx.Mul(onnx.Add(x, onnx.Mul(onnx.Mul(onnx.Mul(x, x), x), _CUBIC)), _SLOPE),
    lambda x: onnx.Mul(onnx.Mul(x, _SLOPE), onnx.Add(onnx.Mul(onnx.Mul(x, _CUBIC), x), 1.0)),
]


def _gated(curve: Spelling, argument: Spelling) -> list[Spelling]:
    """`0.5 * x * (1 + curve(argument(x)))`, multiplied in each order."""

    def gate(x: Value) -> Value:
        return onnx.Add(curve(argument(x)), 1.0)

    return [
        lambda x: onnx.Mul(onnx.Mul(x, gate(x)), 0.5),
        lambda x: onnx.Mul(onnx.Mul(x, 0.5), gate(x)),
        lambda x: onnx.Mul(x, onnx.Mul(gate(x), 0.5)),
    ]


def _gelu(x: Value, op: Operation, approximate: str | None) -> Value:
    require(x.kind == "f", "Gelu takes floats")
    require_same_shape(op, x)
    return onnx.Gelu(x, approximate=approximate)


@rule(*(pattern for argument in _ERF_ARGUMENTS for pattern in _gated(onnx.Erf, argument)))
def fuse_gelu(x: Value, op: Operation) -> Value:
    return _gelu(x, op, None)


@rule(*(pattern for argument in _TANH_ARGUMENTS for pattern in _gated(onnx.Tanh, argument)))
def fuse_tanh_gelu(x: Value, op: Operation) -> Value:
    return _gelu(x, op, "tanh")
