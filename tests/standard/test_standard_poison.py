"""Where results are poison, by the words of MLIR's documentation."""

import numpy as np
import pytest
from standard.support import function, poison_of

from passwright.dialects.core.errors import ExecutionError

V = "tensor<4xi8>"
START = """%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %one = arith.constant 1 : i8
%ones = arith.constant dense<1> : $V  %counts = arith.constant dense<[0, 8, 7, 1]> : $V
%p = arith.shrui %ones, %counts : $V  %bad = tensor.extract %p[%c1] : $V
%flag = arith.trunci %bad : i8 to i1  %at = arith.index_cast %bad : i8 to index  %yes = arith.constant true
"""
"""Only the second element of `%p` is poison."""


def poisoned(body, result=V):
    text = function("%x: $V, %f: tensor<4xf32>", START + body, [result]).replace("$V", V)
    (mask,) = poison_of(text, np.int8([127, -1, 64, -128]), np.float32([np.nan, np.inf, -1, 2]))
    return "".join("x" if each else "." for each in mask.ravel())


F = "tensor<4xf32>"
CASES = [
    ("arith.addi %x, %ones overflow<nsw> : $V", V, "x..."),
    ("arith.addi %x, %ones overflow<nuw> : $V", V, ".x.."),
    ("arith.subi %x, %ones overflow<nsw> : $V", V, "...x"),
    ("arith.muli %x, %x overflow<nsw> : $V", V, "x.xx"),
    ("arith.shli %x, %ones overflow<nsw> : $V", V, "x.xx"),
    ("arith.shli %x, %ones overflow<nuw> : $V", V, ".x.x"),
    ("arith.trunci %x overflow<nsw> : $V to tensor<4xi1>", "tensor<4xi1>", "x.xx"),
    ("arith.trunci %counts overflow<nuw> : $V to tensor<4xi1>", "tensor<4xi1>", ".xx."),
    ("arith.andi %p, %x : $V", V, ".x.."),
    ("arith.select %yes, %x, %p : $V", V, "...."),
    ("arith.select %flag, %x, %x : $V", V, "xxxx"),
    (f"arith.addf %f, %f fastmath<ninf> : {F}", F, ".x.."),
    (f"math.sqrt %f fastmath<nnan> : {F}", F, "x.x."),
    ("math.ctlz %counts : $V", V, "...."),
    ("math.absi %x : $V", V, "...."),
    ("tensor.empty() : $V", V, "xxxx"),
    ("tensor.dim %p, %c0 : $V", "index", "."),
    ("tensor.splat %bad : $V", V, "xxxx"),
    ("tensor.from_elements %bad, %one, %one, %bad : $V", V, "x..x"),
    ("tensor.insert %one into %p[%c1] : $V", V, "...."),
    ("tensor.insert %bad into %p[%c0] : $V", V, "xx.."),
    ("tensor.concat dim(0) %x, %p : ($V, $V) -> tensor<8xi8>", "tensor<8xi8>", ".....x.."),
    ("tensor.extract_slice %p[1] [2] [2] : $V to tensor<2xi8>", "tensor<2xi8>", "x."),
    ("tensor.insert_slice %x into %p[0] [4] [1] : $V into $V", V, "...."),
    ("tensor.expand_shape %p [[0, 1]] : $V into tensor<2x2xi8>", "tensor<2x2xi8>", ".x.."),
    ("tensor.cast %p : $V to tensor<?xi8>", "tensor<?xi8>", ".x.."),
    (
        "tensor.pad %p low[1] high[0] { ^bb(%i: index): tensor.yield %one : i8 } : $V to tensor<5xi8>",
        "tensor<5xi8>",
        "..x..",
    ),
    ("scf.if %yes -> $V { scf.yield %p : $V } else { scf.yield %x : $V }", V, ".x.."),
    (
        "scf.for %i = %c0 to %c1 step %c1 iter_args(%a = %p) -> $V "
        "{ %b = arith.addi %a, %x overflow<nsw> : $V  scf.yield %b : $V }",
        V,
        "xx..",
    ),
]


@pytest.mark.parametrize(("line", "result", "marks"), CASES, ids=[line.split()[0] for line, _, _ in CASES])
def test_poison_is_where_mlir_says(line, result, marks):
    assert poisoned(f"%r = {line}", result) == marks


@pytest.mark.parametrize(
    "line",
    [
        "arith.divui %x, %p : $V",
        "arith.remsi %x, %counts : $V",
        "math.ipowi %counts, %minus : $V",
        "arith.floordivsi %x, %minus : $V",
        "tensor.insert %one into %x[%at] : $V",
        "scf.if %flag -> $V { scf.yield %x : $V } else { scf.yield %x : $V }",
        "scf.for %i = %c0 to %at step %c1 iter_args(%a = %x) -> $V { scf.yield %a : $V }",
        "scf.index_switch %at -> $V default { scf.yield %x : $V }",
    ],
    ids=lambda line: line.split()[0],
)
def test_undefined_behaviour_is_an_error(line):
    with pytest.raises(ExecutionError, match="undefined"):
        poisoned(f"%minus = arith.constant dense<-1> : $V  %r = {line}")
