"""StableHLO programs, with JAX's packages alone."""

import importlib
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# XLA cannot run a module without those of its passes that expand ops and assign layouts.
OPTIMIZERS = [
    *("algsimp", "reshape-mover", "simplify-while-loops", "simplify-conditional", "simplify-sorts"),
    *("transpose-folding", "simplify-fp-conversions", "tree_reduction_rewriter", "cse", "fusion"),
    "constant_folding",
]


def read(content: bytes) -> str:
    return content.decode()


def write(text: str) -> bytes:
    return text.encode()


def check(text: str, original: str) -> None:
    """The parser verifies."""
    ir = importlib.import_module("jax.extend.mlir.ir")
    with importlib.import_module("jax.interpreters.mlir").make_ir_context():
        modules = [ir.Module.parse(each) for each in (text, original)]
        new, old = (ir.SymbolTable(each.operation)["main"].type for each in modules)
        if len(new.results) != len(old.results) or len(new.inputs) > len(old.inputs):
            raise ValueError(f"its type is {new}, not {old}")


def load(
    text: str, optimized: bool = False, off: Sequence[str] = ()
) -> tuple[Callable[[dict[str, Any]], dict[str, Any]], list[str]]:
    jax, backend = map(importlib.import_module, ("jax", "jax.extend.backend"))
    jax.config.update("jax_enable_x64", True)
    [device, *_] = jax.devices("cpu")
    flags: dict[str, Any] = {"xla_disable_hlo_passes": ",".join(off if optimized else OPTIMIZERS)}
    flags |= {} if optimized else {"xla_backend_optimization_level": 0}
    options = backend.get_compile_options(1, 1, np.array([[device.id]]), flags)
    program = device.client.compile_and_load(text, [device], options)

    def run(feed: dict[str, Any]) -> dict[str, Any]:
        results = program.execute([jax.device_put(x, device) for x in feed.values()])
        return {f"result{index}": np.asarray(x) for index, x in enumerate(results)}

    return run, re.findall(r"= \S+ (\w+)\(", program.hlo_modules()[0].to_string().replace("-", "_"))
