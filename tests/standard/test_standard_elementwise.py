"""Each kernel of `arith` and `math`, against MLIR's folder, C's library or exact fractions."""

import ctypes
import ctypes.util
import itertools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from standard.support import DTYPES, function, in_mlir, same, ways

from passwright import formats
from passwright.dialects.core.errors import ExecutionError
from passwright.dialects.standard.elementwise import PREDICATES
from passwright.dialects.standard.ops import OPS, is_elementwise
from passwright.interp import Runner
from passwright.interp.execution import Execution
from passwright.proptest.judge.poison import PoisonProgram

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
INTEGERS, FLOATS = ("i1", "i8", "i32", "i64", "index"), ("f16", "bf16", "f32", "f64")


def bits(type):
    return 1 if type == "i1" else 8 * DTYPES[type].itemsize


def values(type):
    dtype = DTYPES[type]
    if type == "i1":
        return np.array([False, True])
    if type not in FLOATS:
        info = np.iinfo(dtype)
        return np.array([0, 1, -1, 2, 7, -7, 6, info.bits, info.min, info.max], dtype)
    info = ml_dtypes.finfo(dtype)
    edges = [info.max, info.smallest_subnormal, np.inf, -np.inf, np.nan]
    return np.array([0.0, -0.0, 1, -1, 0.3, 0.5, 2.5, -7.5, 200, *map(float, edges)]).astype(dtype)


def grid(*types):
    return [axis.ravel() for axis in np.meshgrid(*map(values, types))]


def literal(x, type):
    return hex(int(x.view(f"u{x.itemsize}"))) if type in FLOATS else int(x)


class Case:
    """`form` is the op's text, with `{0}`, `{1}` for its types, the operands' first."""

    def __init__(self, form, operands, results):
        self.form, self.operands, self.results = form, operands, results

    def line(self, name, prefix, wrap="{}"):
        names = ", ".join(f"%{prefix}{index}" for index in range(len(self.operands)))
        types = [wrap.format(type) for type in (*self.operands, *self.results)]
        return f"%{name}:{len(self.results)} = " + self.form.format(*types, x=names)

    def text(self, wrap="{}"):
        arguments = ", ".join(f"%x{index}: {wrap.format(type)}" for index, type in enumerate(self.operands))
        return function(arguments, self.line("r", "x", wrap), [wrap.format(type) for type in self.results])

    def run(self, columns):
        """On tensors. Scalars must give the same."""
        results = Runner().compile(formats.parse(self.text("tensor<?x{}>")))(*columns)
        for executable in ways(formats.parse(self.text())):
            for row in {*range(0, len(columns[0]), 13), len(columns[0]) - 1}:
                for got, wanted in zip(executable(*(x[row] for x in columns)), results, strict=True):
                    same(got, wanted[row])
        return results

    def folded(self, columns):
        """By row, the results that MLIR's folder gives."""
        lines, count = [], len(self.results)
        for row, xs in enumerate(zip(*columns)):
            for index, (x, type) in enumerate(zip(xs, self.operands)):
                lines.append(f"%x{row}_{index} = arith.constant {literal(x, type)} : {type}")
            lines.append(self.line(f"r{row}", f"x{row}_"))
        names = ", ".join(f"%r{row}#{index}" for row in range(len(columns[0])) for index in range(count))
        types = ", ".join(self.results * len(columns[0]))
        text = f"func.func @f() -> ({types}) {{ {' '.join(lines)} return {names} : {types} }}"
        module = in_mlir(text, "canonicalize")
        *_, end = module.body.operations[0].regions[0].blocks[0].operations
        owners = [value.owner.operation for value in end.operands]
        found = [op.attributes["value"].value if op.name == "arith.constant" else None for op in owners]
        rows = (found[start : start + count] for start in range(0, len(found), count))
        return {row: numbers for row, numbers in enumerate(rows) if None not in numbers}


def alike(name, count, types, results=1):
    return [Case(name + " {x} : {0}", [type] * count, [type] * results) for type in types]


def casts(name, sources, targets, holds=lambda a, b: True):
    pairs = itertools.product(sources, targets)
    return [Case(name + " {x} : {0} to {1}", [a], [b]) for a, b in pairs if holds(bits(a), bits(b))]


def named(dialect, names):
    return [f"{dialect}.{name}" for name in names.split()]


SIZED = INTEGERS[:-1]
FOLDED = {
    **{
        name: alike(name, 2, INTEGERS)
        for name in named("arith", "addi subi muli andi ori xori minsi maxsi minui maxui shli shrui shrsi")
        + named("arith", "divsi divui floordivsi ceildivsi ceildivui remsi remui")
    },
    "math.ipowi": alike("math.ipowi", 2, SIZED[1:]),
    **{name: alike(name, 1, INTEGERS) for name in named("math", "absi ctlz cttz ctpop")},
    **{name: alike(name, 2, INTEGERS, 2) for name in named("arith", "mulsi_extended mului_extended")},
    "arith.addui_extended": [
        Case("arith.addui_extended {x} : {0}, {3}", [t, t], [t, "i1"]) for t in INTEGERS
    ],
    **{name: alike(name, 2, FLOATS) for name in named("arith", "addf subf mulf divf remf maximumf minimumf")},
    **{name: alike(name, 2, FLOATS) for name in ("arith.maxnumf", "arith.minnumf", "math.copysign")},
    **{name: alike(name, 1, FLOATS) for name in ("arith.negf", "math.absf", "math.ceil", "math.floor")},
    **{
        name: [Case(f"{name} {word}, {{x}} : {{0}}", [t, t], ["i1"]) for word in words for t in types]
        for (name, words), types in zip(PREDICATES.items(), (("i1", "i8", "index"), ("bf16", "f32")))
    },
    **{
        name: [Case(name + " {x} : {0}", [t], ["i1"]) for t in FLOATS]
        for name in named("math", "isnan isinf isfinite isnormal")
    },
    "arith.select": [Case("arith.select {x} : {0}, {1}", ["i1", t, t], [t]) for t in ("i1", "index", "bf16")],
    **{name: casts(name, SIZED, SIZED, int.__lt__) for name in named("arith", "extsi extui")},
    "arith.trunci": casts("arith.trunci", SIZED, SIZED, int.__gt__),
    "arith.extf": casts("arith.extf", FLOATS, FLOATS, int.__lt__),
    **{name: casts(name, SIZED, FLOATS) for name in named("arith", "sitofp uitofp")},
    **{name: casts(name, FLOATS, SIZED) for name in named("arith", "fptosi fptoui")},
    **{
        name: casts(name, SIZED, ["index"]) + casts(name, ["index"], SIZED)
        for name in named("arith", "index_cast index_castui")
    },
    "arith.bitcast": casts("arith.bitcast", ("i16", *SIZED, *FLOATS), ("i16", *SIZED, *FLOATS), int.__eq__),
}


def definedness(text):
    """Whether, by our own rules, the program has a value for some inputs."""
    program = PoisonProgram(formats.parse(text))

    def is_defined(*inputs):
        try:
            return not any(mask.any() for mask in program.masks(Execution(), "main", inputs))
        except ExecutionError:
            return False

    return is_defined


@pytest.mark.parametrize("name", FOLDED)
def test_a_kernel_agrees_with_mlirs_folder(name):
    for case in FOLDED[name]:
        columns = grid(*case.operands)
        folded, is_defined = case.folded(columns), definedness(case.text())
        rows = [row for row, xs in enumerate(zip(*columns)) if is_defined(*xs)]
        if name == "arith.ceildivsi":  # its folder gives up on the least number
            a, b = (x.tolist() for x in columns)
            folded = {row: [-(-a[row] // b[row])] for row in rows} | folded
        assert {*rows} <= {*folded}, case.text()
        for xs in ([x[row] for x in columns] for row in {*folded} - {*rows}):
            assert name in OPEN and OPEN[name](*xs), (case.text(), xs)
        results = case.run([x[rows] for x in columns])
        for index, (got, type) in enumerate(zip(results, case.results)):
            same(got, np.array([folded[row][index] for row in rows]).astype(DTYPES[type]))


OPEN = {
    **dict.fromkeys(named("arith", "divsi floordivsi ceildivsi"), lambda a, b: a is b is np.True_),  # -1 / -1
    **dict.fromkeys(named("arith", "maxnumf minnumf"), lambda a, b: a == b == 0),
    **dict.fromkeys(("arith.bitcast", "math.copysign"), lambda *xs: np.isnan(xs[-1])),
}
"""MLIR's folder picks a value for some results that are poison, undefined or left open."""


def nearest(number, dtype):
    """A fraction, rounded once."""
    info, size = ml_dtypes.finfo(dtype), abs(number)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= size < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(size / unit) * unit
    return (math.inf if size > Fraction(float(info.max)) else float(size)) * (-1 if number < 0 else 1)


@pytest.mark.parametrize("name", named("arith", "truncf sitofp uitofp"))
def test_a_cast_rounds_once(name):
    for case in (
        casts(name, FLOATS, FLOATS, int.__gt__) if "trunc" in name else casts(name, SIZED[2:], FLOATS)
    ):
        source, target = DTYPES[case.operands[0]], DTYPES[case.results[0]]
        tie, top = 1 + Fraction(float(ml_dtypes.finfo(target).eps)) / 2, 8 * source.itemsize - 2
        if "trunc" in name:
            near = np.array([tie, -tie, 0.3, 1e-7, 1e30], source)
            x = np.concatenate([near, np.nextafter(near, 2 * near), np.nextafter(near, 0 * near)])
        else:
            x = np.array([sign * int(tie * 2**top) + off for sign in (1, -1) for off in (-1, 0, 1)], source)
        exact = x.view(f"u{x.itemsize}") if "uitofp" in name else x
        same(case.run([x])[0], np.array([nearest(Fraction(each), target) for each in exact.tolist()], target))


@pytest.mark.parametrize("name", ["math.fma"])
def test_a_product_and_a_sum_round_once(name):
    for case in alike(name, 3, FLOATS):
        a, b = np.random.default_rng(0).standard_normal((2, 20)).astype(dtype := DTYPES[case.results[0]])
        columns = a, b, -(a * b)
        exact = (
            Fraction(x) * Fraction(y) + Fraction(z) for x, y, z in zip(*(each.tolist() for each in columns))
        )
        same(case.run(columns)[0], np.array([nearest(each, dtype) for each in exact], dtype))


def in_c(name, count):
    found = getattr(ctypes.CDLL(ctypes.util.find_library("m")), name)
    found.restype, found.argtypes = ctypes.c_double, [ctypes.c_double] * count
    return found


IN_C = named("math", "acos acosh asin asinh atan atanh atan2 cbrt cos cosh erf erfc exp exp2 expm1 log log10")
IN_C += named("math", "log1p log2 powf fpowi round roundeven rsqrt sin sinh sqrt tan tanh trunc")
FORMULAS = {
    "math.rsqrt": lambda x: 1 / np.float64(in_c("sqrt", 1)(x)),
    "math.fpowi": lambda x, n: in_c("pow", 2)(x, n if abs(n) < 2**50 else math.copysign(2**50 + n % 2, n)),
}


@pytest.mark.parametrize("name", IN_C)
def test_a_function_agrees_with_c(name):
    count, short = 1 + (name in named("math", "atan2 powf fpowi")), name.removeprefix("math.")
    formula = FORMULAS.get(name) or in_c({"powf": "pow", "roundeven": "rint"}.get(short, short), count)
    powers = [Case(name + " {x} : {0}, {1}", [t, n], [t]) for t in FLOATS for n in ("i8", "i64")]
    for case in powers if name == "math.fpowi" else alike(name, count, FLOATS):
        columns = grid(*case.operands)
        (got,) = case.run(columns)
        wanted = np.array([*map(formula, *(x.tolist() for x in columns))]).astype(got.dtype)
        is_exact = ~np.isfinite(wanted) | (wanted == 0) | (short in ("round", "roundeven", "trunc", "sqrt"))
        same(got[is_exact], wanted[is_exact])
        eps = float(ml_dtypes.finfo(got.dtype).eps)
        np.testing.assert_allclose(got.astype("f8"), wanted.astype("f8"), rtol=eps * min(got.itemsize - 1, 4))


def test_no_op_is_left_out():
    assert {*filter(is_elementwise, OPS)} == {*FOLDED, *IN_C, "arith.truncf", "math.fma"}


@pytest.mark.parametrize("name", ["arith.divsi", "arith.extsi"])
def test_an_unsigned_type_is_read_as_the_op_says(name):
    body = "arith.divsi %x, %x : ui32" if name == "arith.divsi" else "arith.extsi %x : ui32 to i64"
    text = function("%x: ui32", f"%r = {body}", [body.split()[-1]])
    assert Runner().compile(formats.parse(text))(2**32 - 256)[0] == (1 if name == "arith.divsi" else -256)
