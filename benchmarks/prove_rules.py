"""Runs `prove` on every shipped simplification and fusion rule, and writes docs/proofs.md.

With `--faults`, it runs on the faulty rules of `faults/` and their twins instead, and exits 1 if a faulty one is proved
or a twin is refuted.
"""

import argparse
import re
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from faults import BATCHES

from passwright.passes import Rule, RuleSet
from passwright.passes.onnx import folding, fuse
from passwright.passes.stablehlo.simplify import EXACT, FAST_MATH
from passwright.proptest import Counterexample, NothingTested, prove

PAGE = Path(__file__).parents[1] / "docs/proofs.md"
CASES = [case for batch in BATCHES.values() for case in batch]
FAMILIES = ("activations", "attention", "layout", "linear", "microsoft", "microsoft_linear", "normalization")
FAVOURED = {
    "absorb_transposes": ["dot_general", "transpose"],
    "merge_concatenations": ["concatenate"],
    "slice_of_one_part": ["slice", "concatenate"],
}
"""These look at where an operand comes from, which their patterns do not say."""
FOLLOWS = {fuse.microsoft.reuse_normalized: [fuse.microsoft.skip_normalization_with_sum]}
"""These match only what another rule has made."""
HEAD = """# The shipped rules, by proof

`benchmarks/prove_rules.py` writes this page. It calls [`prove`](proving.md) on each rule with `seconds={seconds:g}`,
`max_examples={examples}` and `seed=0`. The contract is `fast-math` for a rule that needs such an option, and else
`rounding`. A query that times out on one machine may be decided on another.

Of {count} rules, {proved} are `proved`, {bounded} `bounded` and {unknown} `unknown`: {share:.0%} are proved or bounded.
"""


class Row(NamedTuple):
    section: str
    rule: Rule
    contract: str


def rows():
    fusions = RuleSet(folding.FOLDING, RuleSet.of(*(getattr(fuse, name) for name in FAMILIES)))
    sections = {
        "stablehlo-simplify": EXACT,
        "stablehlo-simplify{fast_math=true}": [rule for rule in FAST_MATH if rule not in EXACT.members],
        "onnx-fuse": [rule for rule in fusions if isinstance(rule, Rule)],
    }
    return [
        Row(section, rule, "fast-math" if "fast" in section or rule in fuse.attention.FINITE else "rounding")
        for section, rules in sections.items()
        for rule in rules
    ]


def outcome(name, *arguments, **settings):
    start = time.perf_counter()
    try:
        proof = prove(*arguments, seed=0, **settings)
        status, scope = proof.status, proof.scope
    except (Counterexample, NothingTested) as error:
        status, scope = "refuted" if isinstance(error, Counterexample) else "unknown", str(error)
    print(f"{name}: {status} in {time.perf_counter() - start:.1f} s: {scope}", flush=True)
    return status, scope


def of_rule(index, seconds, examples):
    _, rule, contract = rows()[index]
    rules, ops = [*FOLLOWS.get(rule, ()), rule], FAVOURED.get(rule.name)
    status, scope = outcome(rule.name, rules, ops, examples, contract=contract, seconds=seconds)
    return "unknown" if re.search(rf"Nothing is shown of [^.]*\b{rule.name}\b", scope) else status, scope


def write_page(outcomes, seconds, examples):
    counts = {
        status: sum(status == found for found, _ in outcomes) for status in ("proved", "bounded", "unknown")
    }
    share = 1 - counts["unknown"] / len(outcomes)
    lines, section = (
        [HEAD.format(seconds=seconds, examples=examples, count=len(outcomes), share=share, **counts)],
        "",
    )
    for row, (status, scope) in zip(rows(), outcomes):
        if row.section != section:
            lines += [""] * bool(section) + [
                f"## `{row.section}`",
                "",
                "| rule | status | scope |",
                "|---|---|---|",
            ]
        section = row.section
        lines.append(f"| `{row.rule.name}` | {status} | {scope} |")
    PAGE.write_text("\n".join(lines) + "\n", "utf-8")


def of_fault(index, wrong, seconds, examples):
    case = CASES[index]
    name = f"{case.name} ({'faulty' if wrong else 'twin'})"
    return outcome(name, case.make(wrong), case.ops, examples, seconds=seconds)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each rule")
    parser.add_argument("--examples", type=int, default=40, help="programs for each rule")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="of the names; the page is then left alone"
    )
    parser.add_argument("--faults", action="store_true")
    args = parser.parse_args()
    budget = {"seconds": args.seconds, "examples": args.examples}
    with ProcessPoolExecutor(args.jobs) as pool:
        if args.faults:
            chosen = [index for index, case in enumerate(CASES) if re.search(args.only, case.name)]
            faulty, twins = (
                Counter(pool.map(partial(of_fault, wrong=w, **budget), chosen)) for w in (True, False)
            )
            print(f"faulty: {dict(faulty)}\ntwins: {dict(twins)}")
            return int(bool(faulty["proved"] or twins["refuted"]))
        chosen = [index for index, row in enumerate(rows()) if re.search(args.only, row.rule.name)]
        outcomes = list(pool.map(partial(of_rule, **budget), chosen))
    print(dict(statuses := Counter(status for status, _ in outcomes)))
    if not args.only and not statuses["refuted"]:
        write_page(outcomes, **budget)
    return int(bool(statuses["refuted"]))


if __name__ == "__main__":
    sys.exit(main())
