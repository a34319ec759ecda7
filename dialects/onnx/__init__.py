"""ONNX. `onnx.Gemm` is an op of the default domain, and `onnx.microsoft.FusedGemm` one of onnxruntime's."""

from .definitions import OnnxOp
from .domains import (
    DEFAULT,
    DOMAINS,
    VOCABULARY,
    Constant,
    Custom,
    Domain,
    EntryPoint,
    NoValue,
    Return,
    Yield,
    microsoft,
    ml,
    nchwc,
    preview,
    subgraph,
    training,
)
from .extras import EXTRAS

__all__ = [
    "DIALECTS",
    "VOCABULARY",
    "Constant",
    "Custom",
    "Domain",
    "EntryPoint",
    "NoValue",
    "Return",
    "Yield",
    "microsoft",
    "ml",
    "nchwc",
    "preview",
    "subgraph",
    "training",
]

DIALECTS = {domain.dialect.name: domain.dialect for domain in DOMAINS.values()}


def __getattr__(name: str) -> OnnxOp:
    return EXTRAS.get(name) or DEFAULT[name]
