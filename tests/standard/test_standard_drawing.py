"""What is drawn is valid, for MLIR too, and runs."""

from random import Random

import pytest
from standard.support import in_mlir

from passwright import formats
from passwright.dialects.core.errors import ExecutionError
from passwright.dialects.core.structure import is_terminator
from passwright.dialects.standard.ops import OPS
from passwright.interp import Runner
from passwright.proptest.draw.catalog import generators_of
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus

DRAWN = {each.definition.name: each.definition for each in generators_of("standard")}


@pytest.mark.parametrize("name", DRAWN, ids=lambda name: f"drawn {name}")
def test_a_drawn_program_is_valid_and_runs(name):
    random, focus, ran = Random(0), Focus("standard", [DRAWN[name]], Aim(DRAWN[name])), 0
    for _ in range(20):
        if ran < 3 and (drawn := draw_program(focus, lambda _, count: random.randrange(count))):
            in_mlir(formats.to_text(drawn.module, generic=ran == 1))
            module = formats.parse(formats.to_text(drawn.module))
            try:
                Runner().compile(module)(*drawn.trials()[0])
                ran += 1
            except ExecutionError as error:
                assert "undefined" in str(error)
    assert ran == 3


def test_the_ops_that_are_not_drawn():
    left = {name for name, kind in OPS.items() if not is_terminator(kind) and not name.startswith("shape.")}
    assert left - {*DRAWN} == {"arith.constant", "scf.parallel"}
