"""Gelu, in the spellings of PyTorch, TensorFlow and Hugging Face's own modules."""

import math
from typing import Any

from xdsl.ir import Operation

from ....dialects import onnx
from ....dialects.core.builder import Value
from ....dialects.core.errors import require
from ...engine.recording import either
from ...engine.rules import rule
from ..guards import require_same_shape

_SLOPE, _CUBIC = math.sqrt(2 / math.pi), 0.044715


def _gated(x: Any, curve: Value) -> Value:
    """Multiplied in each order."""
    gate = curve + 1.0
    return either(x * gate * 0.5, x * 0.5 * gate, x * (gate * 0.5))


def _cubic(x: Any) -> Value:
    return either((x + either(x**3.0, x * x * x) * _CUBIC) * _SLOPE, x * _SLOPE * (x * _CUBIC * x + 1.0))


def _gelu(x: Value, op: Operation, approximate: str | None) -> Value:
    require(x.kind == "f", "Gelu takes floats")
    require_same_shape(op, x)
    return onnx.Gelu(x, approximate=approximate)


@rule(lambda x: _gated(x, onnx.Erf(either(x / math.sqrt(2), x * math.sqrt(0.5)))))
def fuse_gelu(x: Value, op: Operation) -> Value:
    return _gelu(x, op, None)


@rule(lambda x: _gated(x, onnx.Tanh(_cubic(x))))
def fuse_tanh_gelu(x: Value, op: Operation) -> Value:
    return _gelu(x, op, "tanh")
