"""How well `check_pass` finds faulty rules with its default settings, and whether it spares their twins."""

import argparse
import statistics
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple
from unittest import mock

from faults import BATCHES

from passwright.proptest import Counterexample, NothingTested, check_pass


class Attempt(NamedTuple):
    outcome: str
    """One of "refuted", "passed" and "nothing tested"."""
    seconds: float
    count: int
    """The ops of the counterexample, or the programs that passed."""
    message: str = ""


def size(module):
    """Every op but the module, its functions, their returns and the wrappers of TensorFlow's graph form."""
    frame = ("builtin", "func.func", "func.return", "tf_saved_model", "tf_executor")
    return sum(not op.name.startswith(frame) for op in module.walk())


def attempt(index, wrong, seed, args):
    case, examples = BATCHES[args.batch][index], None if wrong else args.twin_examples
    # The search reads `time.monotonic` for its deadline.
    with mock.patch("time.monotonic", time.process_time) if args.cpu_time else nullcontext():
        start = time.monotonic()
        try:
            report = check_pass(case.make(wrong), case.ops, examples, seed, seconds=args.seconds)
            return Attempt("passed", time.monotonic() - start, report.tested)
        except Counterexample as found:
            return Attempt("refuted", time.monotonic() - start, size(found.before), str(found))
        except NothingTested as error:
            return Attempt("nothing tested", time.monotonic() - start, 0, str(error))


def faults(chosen, args):
    words = {
        "refuted": "caught, {} ops",
        "passed": "missed in {} programs",
        "nothing tested": "nothing tested",
    }
    runs = []
    for index in chosen:
        case, new = (
            BATCHES[args.batch][index],
            [attempt(index, True, seed, args) for seed in range(args.seeds)],
        )
        outcomes = (f"{run.seconds:.1f} s, {words[run.outcome].format(run.count)}" for run in new)
        print(f"{case.name:32} {case.kind:26}", "; ".join(outcomes), flush=True)
        runs += new
    counts = Counter(run.outcome for run in runs)
    print(f"caught {counts['refuted']} of {len(runs)}; missed {counts['passed']};", end=" ")
    print(f"nothing tested for {counts['nothing tested']}")
    if caught := [(run.seconds, run.count) for run in runs if run.outcome == "refuted"]:
        times, sizes = zip(*caught)
        print(f"caught in a median of {statistics.median(times):.2f} s")
        print(
            f"ops: median {statistics.median(sizes)}, most {max(sizes)}; {sum(n > 6 for n in sizes)} over 6"
        )


def twins(chosen, args):
    words = {"refuted": "false alarm", "nothing tested": "nothing tested"}
    with ProcessPoolExecutor(args.jobs) as pool:
        for seed in range(args.twin_seeds):
            runs = list(pool.map(partial(attempt, wrong=False, seed=seed, args=args), chosen))
            counts, median = (
                Counter(run.outcome for run in runs),
                statistics.median(run.seconds for run in runs),
            )
            print(f"seed {seed}: {counts['refuted']} false alarms;", end=" ")
            print(f"nothing tested for {counts['nothing tested']}; median {median:.1f} s", flush=True)
            for index, run in zip(chosen, runs):
                if run.outcome in words:
                    print(
                        f"{BATCHES[args.batch][index].name}: {words[run.outcome]}: {run.message}", flush=True
                    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", choices=BATCHES, default="tuned")
    parser.add_argument("--seconds", type=float, help="the budget of each check; default: none")
    parser.add_argument("--cpu-time", action="store_true", help="count seconds of the process's CPU time")
    parser.add_argument("--seeds", type=int, default=3, help="for each faulty rule")
    parser.add_argument("--twin-seeds", type=int, default=20)
    parser.add_argument("--twin-examples", type=int, help="default: check_pass's own, which takes hours")
    parser.add_argument("--jobs", type=int, default=2, help="processes for the twins")
    parser.add_argument("--only", default="")
    args = parser.parse_args()
    cases = BATCHES[args.batch]
    chosen = [index for index, case in enumerate(cases) if args.only in case.name]
    print(f"{len(chosen)} rules of {len({cases[index].kind for index in chosen})} kinds")
    if args.seeds:
        faults(chosen, args)
    twins(chosen, args)
