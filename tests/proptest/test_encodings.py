"""Each op's encoding, worked out by z3 on given inputs, gives what its kernel gives."""

import re
from dataclasses import replace
from functools import cache, reduce
from random import Random

import ml_dtypes
import numpy as np
import pytest
import z3

from passwright import formats
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import build_module
from passwright.dialects.core.types import kind_of, tensor
from passwright.interp import Runner
from passwright.proptest.draw import values
from passwright.proptest.draw.drawing import draw_program
from passwright.proptest.draw.focus import Aim, Focus
from passwright.proptest.judge.contract import Comparison, Tolerance, leaves
from passwright.proptest.judge.sides import Side
from passwright.proptest.prove import terms
from passwright.proptest.prove.encoder import encode
from passwright.proptest.prove.queries import Node
from passwright.proptest.prove.smt import Translation
from passwright.proptest.stablehlo.encodings.elementwise import UNINTERPRETED
from passwright.proptest.stablehlo.encodings.table import ENCODINGS, full_name

UNORDERED = {"sum": np.add, "product": np.multiply}
WRITTEN = {
    "stablehlo.while": """%zero = stablehlo.constant dense<0> : tensor<i32>
        %w:2 = stablehlo.while(%v = %x, %i = %zero) : tensor<2xf32>, tensor<i32> cond {
          %end = stablehlo.constant dense<3> : tensor<i32>
          %go = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
          stablehlo.return %go : tensor<i1> } do {
          %one = stablehlo.constant dense<1> : tensor<i32>
          %j = stablehlo.add %i, %one : tensor<i32>
          %u = stablehlo.subtract %v, %z : tensor<2xf32>
          stablehlo.return %u, %j : tensor<2xf32>, tensor<i32> }
        %y = stablehlo.negate %w#0 : tensor<2xf32>""",
}


@cache
def function_named(label, dtype, count):
    """The kernel that an uninterpreted function stands for."""
    name, settings = label.removeprefix("complex ").split()[0], re.findall(r" (\w+)=(\d+|[A-Z]{2})\b", label)
    attributes = {key: int(value) if value.isdigit() else value for key, value in settings if "_" in key}
    body = lambda *xs: hlo.OPS[full_name(name)](*xs, **attributes)  # noqa: E731
    return Runner().compile(build_module([tensor((), dtype)] * count, body, hlo.VOCABULARY))


def interpreted(term, operands):
    if term.op in UNORDERED:
        return reduce(UNORDERED[term.op], (x.astype(np.float64) for x in operands)).astype(term.dtype)
    label, part = term.detail
    if label.startswith("complex "):
        operands = [*np.array(operands).view(f"c{2 * operands[0].itemsize}")]
    [result] = function_named(label, operands[0].dtype, len(operands))(*operands)
    return getattr(result, part) if part else result


class Encoding:
    def __init__(self, module, inputs):
        with terms.Table(4000).active():
            self.results = encode(Side(module), inputs).results
        self.terms = terms.ordered(p for array in self.results for x in array.flat for p in terms.parts(x))
        self.ops, self.places = {x.op for x in self.terms}, {x: at for at, x in enumerate(self.terms)}
        nodes = [Node(x.op, x.dtype, tuple(map(self.places.get, x.args)), x.detail) for x in self.terms]
        free = [node._replace(op="variable") if node.op in terms.UNINTERPRETED else node for node in nodes]
        self.translation = Translation(free, z3.main_ctx())

    def _value(self, model, term):
        if term.kind == "c":
            return np.array([self._value(model, x) for x in term.args]).view(term.dtype)[0]
        found = model.eval(self.translation.values[self.places[term]], model_completion=True)
        if term.kind == "f" and found.isNaN():
            return term.dtype.type(np.nan)
        if term.kind == "b":
            return np.bool_(z3.is_true(found))
        bits = z3.simplify(z3.fpToIEEEBV(found)) if term.kind == "f" else found
        return terms.from_bits(bits.as_long(), term.dtype)[()]

    def __call__(self, inputs, dtypes):
        model = z3.Model()
        for at, variable in self.translation.variables.items():
            if (term := self.terms[at]).op == "variable":
                (number, index), part = term.detail
                value = getattr(inputs[number], part or "real").flat[index]
            else:
                value = interpreted(term, [self._value(model, x) for x in term.args])
            bits = int(np.asarray(value).view(terms.unsigned(term.dtype)))
            model.update_value(variable, z3.BitVecVal(bits, variable.size()))
        return [
            np.array([self._value(model, x) for x in array.flat], dtype).reshape(array.shape)
            for array, dtype in zip(self.results, dtypes, strict=True)
        ]


def compare(module, trials, is_moderate):
    """False if the program tells nothing."""
    try:
        encoding = Encoding(module, trials[0])
    except terms.Unencodable:
        return False
    # Some of NumPy's loops for a complex product fuse a multiplication with an addition, and some do not.
    is_unordered = any(x.op in UNORDERED or x.detail == ("complex multiply", "real") for x in encoding.terms)
    if "opaque" in encoding.ops or (is_unordered and not is_moderate):
        return False
    executable = Runner().compile(module)
    for inputs in trials:
        wanted, contract = [x for _, x in leaves(executable(*inputs))], "exact"
        for array, result in zip(encoding.results, wanted):
            assert all(x.dtype == result.dtype for x in array.flat)
        if is_unordered:
            floats = (x.dtype for x in (*inputs, *wanted, *encoding.terms) if kind_of(x.dtype) == "f")
            slack = 16 * max(float(ml_dtypes.finfo(dtype).eps) for dtype in floats)
            contract = Tolerance(slack, 4 * slack)
        with np.errstate(all="ignore"):
            found = Comparison(wanted, encoding(inputs, [x.dtype for x in wanted]), contract)
        assert not found, f"{found.describe('by the kernel', 'by z3')}\n{formats.to_text(module)}{inputs}"
    return "variable" in encoding.ops


def any_bits(like, rng):
    """Drawn values are mostly small or notable."""
    if like.dtype == bool or kind_of(like.dtype) == "c":
        return like
    return np.frombuffer(rng.bytes(like.nbytes), like.dtype).reshape(like.shape)


def check(name, programs, seed=0):
    random, rng, compared = Random(f"{name} {seed}"), np.random.default_rng(seed), 0
    if name in WRITTEN:
        text = f"func.func @main(%x: T, %z: T) -> T {{ {WRITTEN[name]}\n return %y : T }}"
        trials = [[values.sample((2,), np.dtype("f4"), style, rng) for _ in "xz"] for style in values.STYLES]
        assert compare(formats.parse(re.sub(r"\bT\b", "tensor<2xf32>", text)), trials, False)
    focus = Focus(aim=Aim(hlo.OPS[name]), extremes=True, dtypes=terms.DTYPES, is_alone=True)
    for number in range(programs * 30):
        is_moderate = number % 3 == 0
        drawn = draw_program(replace(focus, moderate=is_moderate), lambda _, count: random.randrange(count))
        if drawn is not None and sum(x.array.size for x in drawn.inputs.values()) <= 100:
            trials = drawn.trials()
            trials = random.sample(trials, min(len(trials), 4))
            if not is_moderate and name not in ("chlo.polygamma", "chlo.zeta"):  # SciPy counts up from -1e12
                trials.append([any_bits(x, rng) for x in trials[0]])
            compared += compare(drawn.module, trials, is_moderate)
        if compared == programs:
            return
    assert name in WRITTEN, f"only {compared} programs were compared"


# The encodings of these give no values. `test_prove.py` holds them.
NAMES = sorted(ENCODINGS.keys() - {"stablehlo.custom_call", "stablehlo.select_and_scatter"})

# These differ most by type, and those are only given a name.
PROGRAMS = dict.fromkeys(map(full_name, ("convert", "compare", "power")), 100)
PROGRAMS |= dict.fromkeys(map(full_name, UNINTERPRETED), 5)


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES, ids="encoded:{}".format)
def test_an_encoding_agrees_with_its_kernel(name):
    check(name, PROGRAMS.get(name, 30))


@pytest.mark.parametrize("name", ["divide", "convert", "gather", "scatter", "sort", "convolution"])
def test_the_hardest_encodings_on_a_few_programs(name):
    check(full_name(name), 4, seed=1)
