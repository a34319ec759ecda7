"""Every rule of `onnx-decompose` fires under `check_pass`, and passes. A new rule is found by itself."""

import importlib
import pkgutil

import numpy as np
import pytest
from hypothesis import strategies as st
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr

from passwright.dialects import build_module, onnx, tensor
from passwright.dialects.onnx import microsoft, nchwc
from passwright.passes import Rule
from passwright.passes.onnx import decompose
from passwright.proptest import check_pass
from sweeps.onnx_custom import UNDRAWN

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*nchwc blocks")]

MODULES = [found.name for found in pkgutil.walk_packages(decompose.__path__, f"{decompose.__name__}.")]
RULES = {
    value.name: value
    for module in map(importlib.import_module, MODULES)
    for value in vars(module).values()
    if isinstance(value, Rule) and value.patterns and ".decompose" in value.function.__module__
    if not {root.partition(".")[2] for root in value.roots} & UNDRAWN
}


def written(shape, body):
    def make(seed):
        module = build_module([tensor(shape, np.float32)], body, onnx.VOCABULARY)
        module.attributes["onnx.opsets"] = DictionaryAttr({"ai.onnx": IntegerAttr(21, 64)})
        return module, [np.random.default_rng(seed).standard_normal(shape, np.float32)]

    return st.integers(0, 99).map(make)


def between_reorders(middle, channels=16):
    return written(
        (1, 16, 2, 3), lambda x: -nchwc.ReorderOutput(middle(nchwc.ReorderInput(x)), channels=channels)
    )


def in_four_bits(x):
    packed, scales = np.arange(32, dtype=np.uint8).reshape(2, 2, 8) * 7, np.float32([1, 0.5, 2, 3])
    return microsoft.MatMulNBits(x, packed, scales, K=32, N=2, bits=4, block_size=16)


# These match what no generator draws: a declared opset, or ops in onnxruntime's blocked layout.
PROGRAMS = {
    "matmul_nbits_in_blocks": written((3, 32), in_four_bits),
    "cancel_reorders": between_reorders(lambda x: x),
    "activate_before_reorder": between_reorders(onnx.Tanh),
    "combine_before_reorder": between_reorders(lambda x: x * x),
    "concatenate_before_reorder": between_reorders(lambda x: onnx.Concat(x, x, axis=1), 32),
}


@pytest.mark.parametrize("name", RULES)
def test_a_decomposition_keeps_results(name):
    report = check_pass(RULES[name], max_examples=2, seed=0, programs=PROGRAMS.get(name))
    assert report.fired[name] and len(RULES) > 70
