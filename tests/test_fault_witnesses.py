"""Each fault that the search is measured on is real: a program shows it, with no search at all."""

import sys
from pathlib import Path

import numpy as np
import pytest

from passwright import passes
from passwright.dialects import verify
from passwright.interp import Runner

sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
from faults import BATCHES


def results(witness, rewrite=None):
    module = witness.module()
    if rewrite is not None:
        passes.run_pipeline(module, rewrite)
    verify(module)
    return Runner().compile(module)(*witness.inputs)


def agree(a, b, tolerance):
    if (a.shape, a.dtype) != (b.shape, b.dtype):
        return False
    return np.allclose(a, b, tolerance if a.dtype.kind == "f" else 0, 0, equal_nan=True)


@pytest.mark.parametrize("case", BATCHES["first"] + BATCHES["second"], ids=lambda case: case.name)
def test_the_faulty_rule_changes_its_witness_and_the_twin_does_not(case):
    before, wrong, right = (results(case.witness, each) for each in (None, case.make(True), case.make(False)))
    assert all(agree(a, b, 1e-6) for a, b in zip(before, right, strict=True))
    assert not all(agree(a, b, 1e-3) for a, b in zip(before, wrong, strict=True))


def test_no_two_cases_share_a_name():
    names = [case.name for batch in BATCHES.values() for case in batch]
    assert len(names) == len(set(names))
