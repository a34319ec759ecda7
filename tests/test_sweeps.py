"""Every op against its own library. `benchmarks/sweep.py` runs the same for longer."""

import pytest

from passwright.dialects import stablehlo as hlo
from sweeps import NAMES, sweep_named
from sweeps.engine import check

SWEEPS = {name: sweep_named(name) for name in NAMES}
CASES = [
    pytest.param(sweep, op, id=op.name, marks=[pytest.mark.tensorflow] * (sweep.dialect == "tf"))
    for sweep in SWEEPS.values()
    for op in sweep.ops
]


@pytest.mark.slow
@pytest.mark.parametrize(("sweep", "op"), CASES)
def test_an_op_computes_what_its_library_does(sweep, op):
    check(sweep, op)


@pytest.mark.parametrize("name", SWEEPS)
def test_known_cases_name_swept_ops(name):
    swept = {op.name.rpartition(".")[2] for op in SWEEPS[name].ops}
    assert {op for known in SWEEPS[name].known for op in known.ops.split()} <= swept


def test_every_op_of_stablehlo_is_swept_or_held_by_another_test():
    sweep = SWEEPS["stablehlo"]
    assert sorted([*(op.name for op in sweep.ops), *sweep.unswept]) == sorted(hlo.OPS)
