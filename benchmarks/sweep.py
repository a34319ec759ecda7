"""Holds every op to its own library, for longer than the tests do and on any seed. Exits 1 on a fault."""

import argparse
import faulthandler
import os
import re
import sys
from collections import Counter
from pathlib import Path

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", ORT_USE_MLAS_Q4_GEMM_MOE="0")  # as in the tests
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from sweeps import NAMES, sweep_named


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="*", default=NAMES, help=", ".join(NAMES))
    parser.add_argument("--only", default="", metavar="REGEX", help="of ops' names")
    parser.add_argument("--programs", type=int, default=200, help="for each op")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=1, help="how many to show for each op")
    parser.add_argument("--verbose", action="store_true", help="say what was compared for each op")
    args = parser.parse_args()
    faulthandler.enable()
    total = Counter()
    for name in args.sweeps:
        sweep, counts = sweep_named(name), Counter()
        for op in (op for op in sweep.ops if re.search(args.only, op.name)):
            tally = sweep.run(op, args.programs, args.seed, args.faults)
            counts.update(ops=1, programs=tally.compared, faulty=bool(tally.faults))
            for fault in tally.faults:
                print(f"FAULT {fault}\n", flush=True)
            if args.verbose or (tally.compared < args.programs and not tally.faults):
                print(
                    f"{op.name}: {tally.compared} programs of {sorted(tally.dtypes)} {sorted(tally.forms)};",
                    f"never set: {sorted(set(op.attribute_names) - tally.attributes)};",
                    f"known: {dict(tally.known)}; refused: {tally.refusals.most_common(2)}",
                    flush=True,
                )
        print(
            f"{name}: {counts['ops']} ops, {counts['programs']} programs, {counts['faulty']} ops with a fault"
        )
        total += counts
    return int(total["faulty"] > 0)


if __name__ == "__main__":
    sys.exit(main())
