"""MLIR itself, as jaxlib ships it, and every way that we have to run a program."""

from functools import cache

import ml_dtypes
import numpy as np
import pytest

from passwright import formats
from passwright.interp import Runner
from passwright.interp.execution import Execution
from passwright.proptest.judge.poison import PoisonProgram

DTYPES = {"i1": "?", "i8": "i1", "i16": "i2", "i32": "i4", "i64": "i8", "index": "i8"}
DTYPES |= {"f16": "f2", "bf16": ml_dtypes.bfloat16, "f32": "f4", "f64": "f8"}
DTYPES = {name: np.dtype(dtype) for name, dtype in DTYPES.items()}


@cache
def _context():
    return pytest.importorskip("jax._src.interpreters.mlir").make_ir_context()


def in_mlir(text, passes=""):
    """Parsed and verified by MLIR."""
    context = _context()
    from jaxlib.mlir import ir, passmanager

    module = ir.Module.parse(text, context)
    passmanager.PassManager.parse(f"builtin.module({passes})", context).run(module.operation)
    return module


def function(arguments, body, results):
    """`body` defines `%r`, with as many results as there are types."""
    names = [f"%r#{index}" for index in range(len(results))] if len(results) > 1 else ["%r"]
    types = ", ".join(results)
    return f"func.func @main({arguments}) -> ({types}) {{\n{body}\nreturn {', '.join(names)} : {types}\n}}"


def same(got, wanted):
    """To the sign of a zero."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    assert [repr(x) for x in got.ravel().tolist()] == [repr(x) for x in wanted.ravel().tolist()]


def ways(module, xla=False):
    runners = [Runner(), Runner(planned=False), *([Runner("xla")] if xla and _context() else [])]
    return [runner.compile(module) for runner in runners]


def poison_of(text, *inputs):
    return PoisonProgram(formats.parse(text)).masks(Execution(), "main", inputs)
