"""Spoils each kernel, encoding, lowering, decomposition and rule in turn, and runs the tests that guard it.

Exits 1 if a mutant survives that `mutants/survivors.py` does not explain.
"""

import argparse
import os
import re
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from random import Random
from unittest.mock import patch

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", ORT_USE_MLAS_Q4_GEMM_MOE="0")  # as in the tests
sys.path.append(str(Path(__file__).parents[1] / "tests"))
import pytest
from _pytest.runner import runtestprotocol
from mutants import encodings
from mutants.guards import guards
from mutants.spoiling import mutants_of
from mutants.survivors import EQUIVALENT
from mutants.targets import targets

TESTS = Path(__file__).parents[1] / "tests"


def passes(item):
    return not any(report.failed for report in runtestprotocol(item, log=False))


passes_unspoilt = cache(passes)


def sampled(chosen, count, random):
    """One from each family in turn."""
    taken, turns = Counter(), {}
    for target in random.sample(chosen, len(chosen)):
        turns[target] = taken[target.family]
        taken[target.family] += 1
    return sorted(turns, key=turns.get)[:count]


class Mutation:
    """A pytest plugin, so that the tests are collected once."""

    def __init__(self, chosen, seed):
        self.chosen, self.seed, self.tally, self.unexplained = chosen, seed, Counter(), []
        self.last_objector = None

    def pytest_configure(self, config):
        config.option.tbstyle = "native"  # the quickest to make

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        assert not session.testsfailed, "the tests cannot be collected"
        for target in self.chosen:
            tests = (encodings.guards if target.is_encoding else guards)(target, session.items)
            name, kind, outcome = self.outcome(target, tests)
            self.tally.update((key, outcome) for key in ("all", target.role, kind, target.family))
            print(f"{outcome}: {name}", flush=True)
        return True

    def outcome(self, target, tests):
        """Of the first mutant whose kind suits the target."""
        spoil = encodings.mutants_of if target.is_encoding else mutants_of
        mutants = spoil(target, Random(f"{target.name} {self.seed}"))
        tests.sort(key=lambda test: test is not self.last_objector)  # it often guards a whole family
        while mutants:
            with (mutant := mutants.pop(0)).active():
                objector = next((test for test in tests if not passes(test)), None)
            self.last_objector = objector or self.last_objector
            mutants = [each for each in mutants if (each.attribute or each.kind) in mutant.suitable]
            if objector and not passes_unspoilt(objector):
                self.unexplained.append(f"{objector.nodeid} fails without a mutant")
                return mutant.name, "", "not judged"
            if objector and mutant.has_acted:
                return mutant.name, mutant.kind, "died"
            # One that raises wherever it matters would die of that, which shows nothing about a comparison.
            if not mutant.is_reached or (mutant.has_acted and not (mutant.has_raised and mutant.misreads)):
                is_explained = any(re.fullmatch(pattern, mutant.name) for pattern in EQUIVALENT)
                self.unexplained += [mutant.name] * (not is_explained)
                return mutant.name + " (never reached)" * (not mutant.is_reached), mutant.kind, "survived"
        return target.name, "", "no kind suits"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="REGEX", help="of 'family name(op)'")
    parser.add_argument("--sample", type=int, help="how many targets; by default all")
    parser.add_argument("--part", default="1/1", metavar="K/N", help="to share the work among processes")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    chosen = [each for each in targets() if re.search(args.only, f"{each.family} {each.name}")]
    chosen = sampled(chosen, args.sample, Random(args.seed)) if args.sample else chosen
    part, parts = map(int, args.part.split("/"))
    mutation = Mutation(chosen[part - 1 :: parts], args.seed)
    options = ["-m", "", "-s", "-p", "no:terminal", "-p", "no:cacheprovider", "-W", "ignore"]
    # Only whether there is a counterexample matters here, and shrinking one takes longer than finding it.
    with (
        patch("passwright.proptest.search.loop.shrink", lambda judge, drawn, failure: failure),
        patch("passwright.proptest.counterexamples.reduced", lambda _, failure: failure),
    ):
        status = pytest.main([str(TESTS), *options], [mutation])
    for key in sorted({key for key, _ in mutation.tally if key}):
        died = mutation.tally[key, "died"]
        print(f"{died:5} of {died + mutation.tally[key, 'survived']:4} died: {key}")
    print(*(f"not explained: {name}" for name in mutation.unexplained), sep="\n")
    return int(bool(status or mutation.unexplained))


if __name__ == "__main__":
    sys.exit(main())
