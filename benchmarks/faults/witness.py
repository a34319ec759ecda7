"""A program and inputs on which a faulty rule changes the result."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from passwright.dialects import build_module, onnx, tensor
from passwright.dialects import stablehlo as hlo


@dataclass(frozen=True)
class Witness:
    vocabulary: object
    program: Callable
    inputs: tuple[np.ndarray, ...]
    dims: dict[int, tuple[int | None, ...]]
    """By position, for the inputs that have dynamic axes."""

    def module(self):
        types = [tensor(self.dims.get(at, x.shape), x.dtype) for at, x in enumerate(self.inputs)]
        return build_module(types, self.program, self.vocabulary)


def _witness(vocabulary, program, *inputs, dims=None):
    return Witness(vocabulary, program, tuple(map(np.asarray, inputs)), dims or {})


in_onnx, in_hlo = partial(_witness, onnx.VOCABULARY), partial(_witness, hlo.VOCABULARY)


def ramp(*shape, dtype=np.float32):
    """1, 2, 3 and so on."""
    return np.arange(1, np.prod(shape) + 1).reshape(shape).astype(dtype)
