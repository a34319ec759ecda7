"""Every op against its own library. `benchmarks/sweep.py` runs the same for longer."""

from dataclasses import replace

import pytest

from passwright.dialects import onnx
from passwright.dialects import stablehlo as hlo
from passwright.dialects.onnx.schemas import words
from passwright.passes.onnx.lowering import LOWERING
from sweeps import NAMES, onnx_files, sweep_named
from sweeps.engine import Sweep, check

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


@pytest.mark.slow
@pytest.mark.parametrize(
    "op",
    [
        getattr(onnx, name)
        for name in sorted(words("Dropout Identity If Loop OptionalGetElement OptionalHasElement Scan"))
    ],
    ids=lambda op: op.name,
)
def test_a_host_kernel_beside_a_lowering_computes_what_its_library_does(op):
    """Such a kernel runs on sequences, and where shapes depend on data."""
    withheld = frozenset(rule.function for rule in LOWERING.candidates(op.name))
    sweep = replace(SWEEPS["onnx_basic"], withheld=withheld, forms=onnx_files.forms, unset={op.name: "seed"})
    tally = Sweep.run(sweep, op)
    assert not tally.faults, tally.faults[0]
    assert tally.compared >= sweep.programs, tally.refusals


@pytest.mark.parametrize("name", SWEEPS)
def test_known_cases_name_swept_ops(name):
    swept = {op.name.rpartition(".")[2] for op in SWEEPS[name].ops}
    assert {op for known in SWEEPS[name].known for op in known.ops.split()} <= swept


def test_every_op_of_stablehlo_is_swept_or_held_by_another_test():
    sweep = SWEEPS["stablehlo"]
    assert sorted([*(op.name for op in sweep.ops), *sweep.unswept]) == sorted(hlo.OPS)
