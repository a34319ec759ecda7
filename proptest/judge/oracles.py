"""Other ways to run a module, to compare with. Each compiles it, with fresh state.

Assets are looked for in `current_execution().assets`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.registry import REGISTRY, load
from ...dialects.core.structure import walk
from ...dialects.core.types import Array
from ...interp import Runner
from ...interp.execution import current_execution
from ..testing import testing_of

Run: TypeAlias = Callable[..., Sequence[Array]]


def _unoptimized(module: ModuleOp, entry: str | None) -> Run:
    return Runner(assets=current_execution().assets, planned=False).compile(module, entry)


def _loaded(reference: str, module: ModuleOp, entry: str | None) -> Run:
    return load(reference)(module, entry)


ORACLES: dict[str, Callable[[ModuleOp, str | None], Run]] = {
    **{dialect.library: partial(_loaded, dialect.oracle) for dialect in REGISTRY if dialect.library},
    "unoptimized": _unoptimized,
}


def shared_op(oracle: str, module: ModuleOp) -> Operation | None:
    """An op that this oracle leaves to our own kernels or lowering, and so says nothing about."""
    owners = [testing_of(dialect) for dialect in REGISTRY if dialect.library == oracle]
    return next((op for owner in owners for op in walk(module) if owner.is_left_to_us(op)), None)
