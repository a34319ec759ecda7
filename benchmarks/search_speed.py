"""How many changed programs `check_pass` compares in a second of processor time, on the sound rules of `faults/`."""

import argparse
import statistics
import time

from faults import CASES

from passwright.proptest import check_pass

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, help="for each rule; default: check_pass's own")
    parser.add_argument("--every", type=int, default=6, help="take one rule in so many")
    args, rates, times = parser.parse_args(), [], []
    for case in CASES[:: args.every]:
        check_pass(case.make(False), case.ops, 3, seed=1)  # imports are not the search's time
        start = time.process_time()
        report = check_pass(case.make(False), case.ops, args.examples, seed=0)
        seconds = time.process_time() - start
        rates.append(report.tested / seconds)
        times.append(seconds)
        print(
            f"{case.name:32} {report.tested:5} of {report.drawn:5} in {seconds:5.1f} s: {rates[-1]:5.0f} a second"
        )
    print(f"geometric mean: {statistics.geometric_mean(rates):.0f} a second; {sum(times):.1f} s in all")
