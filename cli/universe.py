"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point."""

from xdsl.universe import XDSL_UNIVERSE, Universe

from ..dialects.core.registry import REGISTRY
from ..passes.engine.registry import PASSES

# xDSL refuses to start if two plug-ins share a name, so its own dialects and passes keep theirs.
UNIVERSE = Universe(
    all_dialects={
        name: load for name, load in REGISTRY.factories.items() if name not in XDSL_UNIVERSE.all_dialects
    },
    all_passes={name: load for name, load in PASSES.items() if name not in XDSL_UNIVERSE.all_passes},
)
