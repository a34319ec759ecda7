"""StableHLO and CHLO against XLA."""

import ml_dtypes

from passwright.proptest.catalog import generators_of
from passwright.proptest.oracles import shared_op
from passwright.proptest.sides import Side

from .engine import Form, Sweep

KNOWN = []


def forms(module, op, random):
    if shared_op("xla", module) is None:
        side = Side(module)
        yield Form("", lambda: module, lambda inputs: side.ask("xla", inputs))


SWEEP = Sweep(
    "stablehlo",
    [each.definition for each in generators_of("stablehlo")],
    [
        *["f4", "f4", "f8", "f2", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?", "c8", "c16"],
        ml_dtypes.bfloat16,
    ],
    forms,
    KNOWN,
)
