"""What xDSL 0.75's own passes get wrong. `docs/standard.md` has the same list."""

import numpy as np
import pytest
from hypothesis.strategies import just
from standard.support import function, in_mlir

from passwright import formats
from passwright.proptest import Counterexample, check_pass

START = "%c0 = arith.constant 0 : i8  %c1 = arith.constant 1 : i8  %minus = arith.constant -1 : i8\n"


def loop(end, body, name="r", start="%x"):
    return (
        f"%{name} = scf.for %{name}i = %c0 to {end} step %c1 iter_args(%{name}a = {start}) -> i8 : i8 "
        f"{{ {body}  scf.yield %y : i8 }}"
    )


DIVISIONS = ("floordivsi", "ceildivsi", "remsi")
FINDINGS = {
    **{
        f"licm hoists {op} out of a loop of no trips": (
            loop("%x", f"%y = arith.{op} %c1, %x : i8"),
            0,
            "divides by zero",
        )
        for op in DIVISIONS
    },
    **{
        f"control-flow-hoist hoists {op} past its guard": (
            "%p = arith.cmpi ne, %x, %c0 : i8  %r = scf.if %p -> i8 "
            f"{{ %y = arith.{op} %c1, %x : i8  scf.yield %y : i8 }} else {{ scf.yield %x : i8 }}",
            0,
            "divides by zero",
        )
        for op in DIVISIONS
    },
    "scf-for-loop-range-folding lets the bounds wrap": (
        loop("%c1", "%y = arith.addi %ri, %x : i8", start="%c0"),
        127,
        "is 127 before and 0 after",
    ),
    "scf-for-loop-flatten multiplies any bound by an index": (
        loop("%c1", loop("%c1", "%z = arith.addi %ya, %x : i8", "y", "%ra").replace("yield %y", "yield %z")),
        1,
        "left invalid IR",
    ),
    **{
        f"constant-fold-interp crashes on {op}": (
            f"%r = arith.{op} %c1, {by} : i8",
            0,
            "raised AssertionError",
        )
        for op, by in {
            "shli": "%minus",
            "shrsi": "%minus",
            "remsi": "%c0",
            "floordivsi": "%c0",
        }.items()
    },
}


@pytest.mark.parametrize("finding", FINDINGS)
def test_xdsl_gets_it_wrong(finding):
    body, x, message = FINDINGS[finding]
    module = formats.parse(text := function("%x: i8", START + body, ["i8"]))
    with pytest.raises(Counterexample, match=message):
        check_pass(finding.split()[0], programs=just((module, [np.asarray(x, np.int8)])), seed=0)
    in_mlir(text)


def test_drawn_programs_find_one():
    with pytest.raises(Counterexample, match="undefined"):
        check_pass("control-flow-hoist", ops=["scf.if"], seed=0)


@pytest.mark.parametrize("op", ["arith.shli", "arith.select", "scf.for", "tensor.insert"], ids=str.upper)
def test_poison_raises_no_false_alarm(op):
    check_pass("canonicalize", ops=[op], seed=0, max_examples=15)
