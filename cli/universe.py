"""What stock `xdsl-opt` finds through the `xdsl.universe` entry point."""

from xdsl.universe import XDSL_UNIVERSE, Universe

from ..dialects.core.context import DIALECTS
from ..passes.engine.registry import PASSES

# xDSL refuses to start if two plug-ins share a name, so its own passes keep theirs.
UNIVERSE = Universe(
    all_dialects=DIALECTS,
    all_passes={name: load for name, load in PASSES.items() if name not in XDSL_UNIVERSE.all_passes},
)
