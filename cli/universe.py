"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point."""

from collections.abc import Callable
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import XDSL_UNIVERSE, Universe

from ..dialects.core.modules import taken_apart
from ..dialects.core.registry import REGISTRY
from ..passes.engine.registry import PASSES


def _for_each_module(load: Callable[[], type[ModulePass]]) -> type[ModulePass]:
    """xDSL's driver hands a pass the whole file."""
    kind = load()

    def apply(self: ModulePass, ctx: Context, op: ModuleOp) -> None:
        with taken_apart(op) as programs:
            for program in programs:
                kind.apply(self, ctx, program)

    return type(kind.__name__, (kind,), {"apply": apply, "__doc__": kind.__doc__})


# xDSL refuses to start if two plug-ins share a name, so its own dialects and passes keep theirs.
UNIVERSE = Universe(
    all_dialects={
        name: load for name, load in REGISTRY.factories.items() if name not in XDSL_UNIVERSE.all_dialects
    },
    all_passes={
        name: partial(_for_each_module, load)
        for name, load in PASSES.items()
        if name not in XDSL_UNIVERSE.all_passes
    },
)
