"""Compiles StableHLO for JAX's devices, and moves arrays to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import StringIO
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from ...dialects.core.errors import ExecutionError, InvalidInput, import_extra
from ...dialects.stablehlo.quant import UniformQuantized
from ...formats.text import Printer

jax = import_extra("jax", "xla")
_backend = import_extra("jax.extend.backend", "xla")
# XLA cannot run a module without those of its passes that expand ops and assign layouts.
_UNOPTIMIZED = {
    "xla_disable_hlo_passes": "algsimp,constant_folding,cse,fusion,reshape-mover,simplify-while-loops",
    "xla_backend_optimization_level": 0,
}


def device(index: int | None = None) -> Any:
    """The device at this place in `jax.devices()`, or this thread's default."""
    if index is None:
        default = jax.config.jax_default_device
        return default if isinstance(default, jax.Device) else jax.local_devices(backend=default)[0]
    if not 0 <= index < jax.device_count():
        raise InvalidInput(f"there is no device {index}: JAX has {jax.device_count()}")
    return jax.devices()[index]


@contextmanager
def calling() -> Iterator[None]:
    """Keeps 64-bit values whole, and makes XLA's errors ours."""
    try:
        with jax.enable_x64(True):
            yield
    except jax.errors.JaxRuntimeError as error:
        raise ExecutionError(f"XLA says: {' '.join(str(error).split())[:500]}") from error


def put(value: Any, target: Any) -> Any:
    """Call this inside `calling`."""
    if isinstance(value, jax.Array) and value.devices() == {target}:
        return value
    return jax.device_put(value if isinstance(value, jax.Array) else np.asarray(value), target)


def on_host(value: Any) -> Any:
    if not isinstance(value, jax.Array):
        return value
    with calling():
        return np.asarray(value)


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        # Once lowered, a quantized tensor is only moved, and XLA can move its stored integers.
        super().print_attribute(
            attribute.data.storage if isinstance(attribute, UniformQuantized) else attribute
        )


def compile_module(module: ModuleOp, devices: Sequence[Sequence[Any]], optimize: bool) -> Any:
    """A PJRT executable for a grid of devices, one row for each replica. Call this inside `calling`."""
    _Printer(text := StringIO(), print_generic_format=True).print_op(module)
    ids = np.array([[each.id for each in row] for row in devices])
    options = _backend.get_compile_options(*ids.shape, ids, None if optimize else _UNOPTIMIZED)
    flat = [each for row in devices for each in row]
    return flat[0].client.compile_and_load(text.getvalue(), flat, options)
