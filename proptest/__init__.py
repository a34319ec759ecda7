"""Property tests for passes, and the compile-and-run harness."""

from .counterexamples import Counterexample, NothingTested, check_pass
from .draw.draft import Draft, generates
from .draw.strategies import Example, programs
from .hunt.campaign import hunt
from .hunt.target import external
from .model_runs import CheckFailed, Harness, check
from .prove.proof import prove
from .tf.call_graphs import tf_programs

__all__ = [
    "CheckFailed",
    "Counterexample",
    "Draft",
    "Example",
    "Harness",
    "NothingTested",
    "check",
    "check_pass",
    "external",
    "generates",
    "hunt",
    "programs",
    "prove",
    "tf_programs",
]
