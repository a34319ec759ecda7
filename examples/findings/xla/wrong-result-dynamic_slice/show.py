"""Shows a fault of an optimizer: see report.md. The exit code is 0 only if the fault is gone."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
import importlib
import re
import sys
import numpy as np


# XLA cannot run a module without those of its passes that expand ops and assign layouts.
OPTIMIZERS = [
    *("algsimp", "reshape-mover", "simplify-while-loops", "simplify-conditional", "simplify-sorts"),
    *("transpose-folding", "simplify-fp-conversions", "tree_reduction_rewriter", "cse", "fusion"),
    "constant_folding",
]


def read(content: bytes) -> str:
    return content.decode()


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


HERE = Path(__file__).parent
content = (HERE / 'model.mlir').read_bytes()
with np.load(HERE / "inputs.npz") as saved:
    feed = {name: saved[f"arr_{n}"] for n, name in enumerate(['arg0', 'arg1', 'arg2', 'arg3', 'arg4', 'arg5', 'arg6'])}

expected = load(read(content))[0](feed)['result0']
got = load(read(content), optimized=True)[0](feed)['result0']
print("expected", repr(expected), "got", repr(got), sep="\n")
if (got.shape, got.dtype) != (expected.shape, expected.dtype):
    sys.exit("FAULT: the result has another shape or type")
a, b = expected[(0, 0, 0, 0, 0)].item(), got[(0, 0, 0, 0, 0)].item()
if repr(a) != repr(b) and not abs(a - b) < 0.5:
    sys.exit(f"FAULT: an element is {b}, not {a}")
print("the fault is gone")
