"""Every op against its own library. `benchmarks/sweep.py` runs the same for longer."""

import pytest

from sweeps import NAMES, sweep_named
from sweeps.engine import check

SWEEPS = {name: sweep_named(name) for name in NAMES}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sweep", "op"),
    [pytest.param(sweep, op, id=op.name) for sweep in SWEEPS.values() for op in sweep.ops],
)
def test_an_op_computes_what_its_library_does(sweep, op):
    check(sweep, op)


@pytest.mark.parametrize("name", SWEEPS)
def test_known_cases_name_swept_ops(name):
    swept = {op.name.rpartition(".")[2] for op in SWEEPS[name].ops}
    assert {op for known in SWEEPS[name].known for op in known.ops.split()} <= swept
