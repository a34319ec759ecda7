"""Runs `prove` on every shipped simplification and fusion rule, and writes docs/proofs.md.

With `--faults`, it runs on the faulty rules of `faults/` and their twins instead, and exits 1 if a faulty one is proved
or a twin is refuted. With `--dynamic`, it holds each ONNX rule to onnxruntime on programs with dynamic axes.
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

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from faults import BATCHES
from onnx_rule_checks import check_with_dynamic_axes, settings_of

from passwright.passes import Rule
from passwright.passes.onnx import fuse, simplify
from passwright.passes.stablehlo.simplify import EXACT, FAST_MATH
from passwright.proptest import Counterexample, NothingTested, prove

PAGE = Path(__file__).parents[1] / "docs/proofs.md"
CASES = [case for batch in BATCHES.values() for case in batch]
FAVOURED = {
    "absorb_transposes": ["dot_general", "transpose"],
    "merge_concatenations": ["concatenate"],
}
"""These look at where an operand comes from, which their patterns do not say."""
HEAD = """# The shipped rules, by proof

`benchmarks/prove_rules.py` writes this page. It calls [`prove`](proving.md) on each rule with `seconds={seconds:g}`,
`max_examples={examples}` and `seed=0`. The contract is `fast-math` for a rule that needs such an option, and else
`rounding`. The rules for whole layers get the layers of `tests/onnx_layers.py` as their programs.
A query that times out on one machine may be decided on another.

Of {count} rules, {proved} are `proved`, {bounded} `bounded` and {unknown} `unknown`: {share:.0%} are proved or bounded.
"""


class Row(NamedTuple):
    section: str
    rule: Rule


def rows():
    fusions = fuse.LAYERS + fuse.HEADS + fuse.MICROSOFT + fuse.PACKING
    sections = {
        "stablehlo-simplify": EXACT,
        "stablehlo-simplify{fast_math=true}": [rule for rule in FAST_MATH if rule not in EXACT.members],
        "onnx-simplify": [rule for rule in simplify.RULES if isinstance(rule, Rule)],
        "onnx-fuse": fusions,
    }
    return [Row(section, rule) for section, rules in sections.items() for rule in rules]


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
    section, rule = rows()[index]
    if rule in fuse.BINARY_MASKS:
        return (
            "unknown",
            "it holds only for masks of 0 and 1, which the solver cannot be told. It is sampled on those.",
        )
    is_onnx, contract = section.startswith("onnx"), "fast-math" if "fast" in section else "rounding"
    settings = settings_of(rule) if is_onnx else {"contract": contract}
    status, scope = outcome(rule.name, rule, FAVOURED.get(rule.name), examples, seconds=seconds, **settings)
    return "unknown" if re.search(rf"Nothing is shown of [^.]*\b{rule.name}\b", scope) else status, scope


def on_dynamic_axes(index, examples, seed):
    rule = rows()[index].rule
    try:
        report = check_with_dynamic_axes(rule, examples, seed)
        print(f"{rule.name}: {report.tested} programs, {report.dynamic} with dynamic axes", flush=True)
    except (Counterexample, NothingTested) as error:
        print(f"{rule.name} FAILS: {error}", flush=True)
        return False
    return True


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
    parser.add_argument("--dynamic", action="store_true")
    parser.add_argument("--seed", type=int, default=0, help="for --dynamic")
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
        if args.dynamic:
            chosen = [index for index in chosen if rows()[index].section.startswith("onnx")]
            held = list(pool.map(partial(on_dynamic_axes, examples=args.examples, seed=args.seed), chosen))
            print(f"{sum(held)} of {len(held)} rules hold")
            return int(not all(held))
        outcomes = list(pool.map(partial(of_rule, **budget), chosen))
    print(dict(statuses := Counter(status for status, _ in outcomes)))
    if not args.only and not statuses["refuted"]:
        write_page(outcomes, **budget)
    return int(bool(statuses["refuted"]))


if __name__ == "__main__":
    sys.exit(main())
