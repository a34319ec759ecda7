"""The support table in docs/stablehlo.md comes from the registries. Run this file to rewrite it."""

import re
from collections import defaultdict
from pathlib import Path

from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.structure import is_terminator
from passwright.interp.registry import has_kernel
from passwright.interp.stablehlo.custom_calls import TARGETS
from passwright.passes.stablehlo import refinement
from passwright.passes.stablehlo.lowering import LOWERING, REWRITTEN

PAGE = Path(__file__).parents[2] / "docs/stablehlo.md"
TABLE = re.compile(r"(?<=<!-- support table -->\n).*(?=<!-- end of support table -->)", re.S)


def how_it_runs(op):
    if op in (hlo.uniform_quantize, hlo.uniform_dequantize) or (
        op.name in REWRITTEN and op is not hlo.custom_call
    ):
        assert LOWERING.candidates(op.name)
        return "rewritten as other ops"
    if is_terminator(op.op_class) or op is hlo.sdy.mesh:
        return "structure"
    return "kernel" if has_kernel(op.op_class.create()) else "cannot run"


def table():
    rows = defaultdict(list)
    for name, op in hlo.OPS.items():
        dialect, _, short = name.partition(".")
        rows[f"`{dialect}`", how_it_runs(op)].append(short)
    # A test or a plug-in may have registered targets of its own.
    shipped = (name for name, target in TARGETS.items() if target.__module__.startswith("passwright."))
    rows["custom calls", "kernel"] = {re.sub("^lapack_.", "lapack_?", name) for name in shipped}
    rows["custom calls", "rewritten as other ops"] = refinement.TARGETS
    order = ["`stablehlo`", "`chlo`", "`sdy`", "`check`", "`interpreter`", "custom calls"]
    lines = [
        f"| {group} | {how} | {len(names)} | {', '.join(f'`{name}`' for name in sorted(names))} |\n"
        for (group, how), names in sorted(rows.items(), key=lambda row: (order.index(row[0][0]), row[0][1]))
    ]
    return "".join(["| group | runs as | count | names |\n|---|---|---|---|\n", *lines])


def test_every_op_runs():
    assert [name for name, op in hlo.OPS.items() if how_it_runs(op) == "cannot run"] == []


def test_the_table_is_current():
    assert TABLE.search(PAGE.read_text())[0] == table(), f"run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(TABLE.sub(lambda _: table(), PAGE.read_text()))
