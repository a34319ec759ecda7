"""How to draw onnxruntime's own ops, beyond the simple fusions."""

from . import attention, forerunners, grouped_attention, nchwc, quantized, stateful  # noqa: F401
