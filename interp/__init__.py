"""Running modules."""

from .backends import Buffer
from .observe.profiler import Profile
from .replicas.exchange import Outcome, PerReplica
from .runner import Executable, Runner
from .stablehlo.custom_calls import custom_call
from .stepper import Kernels

__all__ = ["Buffer", "Executable", "Kernels", "Outcome", "PerReplica", "Profile", "Runner", "custom_call"]
