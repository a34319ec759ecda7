"""Ops, types and attributes. The dialects are subpackages: `stablehlo`, `onnx` and `tf`."""

from . import shipped as shipped
from .core.attributes import to_python
from .core.builder import Value, build_module, constant, region
from .core.context import make_context
from .core.dim import Dim, is_same
from .core.errors import (
    ExecutionError,
    InvalidInput,
    InvalidIR,
    LimitExceeded,
    PassError,
    PasswrightError,
    Unsupported,
)
from .core.ops import attributes_of
from .core.stock.registering import register_dialect
from .core.types import Array, Ints, tensor
from .core.verifier import verify

__all__ = [
    "Array",
    "Dim",
    "ExecutionError",
    "Ints",
    "InvalidIR",
    "InvalidInput",
    "LimitExceeded",
    "PassError",
    "PasswrightError",
    "Unsupported",
    "Value",
    "attributes_of",
    "build_module",
    "constant",
    "is_same",
    "make_context",
    "region",
    "register_dialect",
    "tensor",
    "to_python",
    "verify",
]
