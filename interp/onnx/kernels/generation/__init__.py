"""onnxruntime's ops that generate text with a model that is their subgraph."""

from . import ops as ops
