"""What the parser, the printer and the verifier remember must never change an answer."""

import re
from io import StringIO
from random import Random

import pytest
from xdsl.dialects.builtin import IntegerAttr
from xdsl.printer import Printer as XdslPrinter

from passwright import formats
from passwright.dialects.core.dense import TensorAttr
from passwright.dialects.core.errors import PasswrightError
from passwright.dialects.core.locations import origin_of
from passwright.dialects.core.structure import walk
from passwright.dialects.core.types import tensor
from passwright.dialects.core.verifier import verify
from passwright.dialects.core.xdsl_private import set_type
from passwright.formats import repeats, text

T = "tensor<2x2xf32>"
LINES = [
    f"stablehlo.subtract A, B : {T}",
    f'stablehlo.subtract A, B {{note = "WORD", other = "%x"}} : {T}',
    f"mhlo.add A, B : {T} loc(#place)",
    f'stablehlo.add A, B : {T} loc("WORD")',
    f'stablehlo.abs A {{note = "a loc(b"}} : {T}',
    f"stablehlo.negate A : {T} // B loc(here)",
    f"stablehlo.transpose A,\n dims = [1, 0] : ({T}) -> {T}",
    f'stablehlo.tanh A : {T}\n loc("WORD")',
    f"stablehlo.reduce(A init: %zero) applies stablehlo.add across dimensions = [] : ({T}, tensor<f32>) -> {T}",
    f"call @other(A, B) : ({T}, {T}) -> {T}",
    f'"onnx.Sub"(A, B) {{onnx.names = ["WORD"], onnx_node_name = "WORD"}} : ({T}, {T}) -> {T}',
    f'"onnx.Gelu"(A) {{approximate = "WORD", onnx_node_name = "WORD"}} : ({T}) -> {T}',
    f'"onnx.Abs"(A) {{a.b = {{onnx_node_name = "WORD"}}, onnx_node_name = "WORD"}} : ({T}) -> {T}',
    f'onnx.Constant {{value = dense<1.0> : {T}, onnx_node_name = "WORD"}} : {T}',
    f'"tf.Sub"(A, B) {{device = "WORD"}} : ({T}, {T}) -> {T}',
]
WORDS = ["one", "tanh", "", "a\\22b", "%x", "{0}", "é"]


def program(random, count=60):
    names, lines, kinds = ["%x", "%y", "%pair#1"], [], random.sample(LINES, 4)
    for number in range(count):
        choices = {"A": names, "B": names, "WORD": WORDS[: random.choice([2, 7])]}
        line = re.sub(r"\b(A|B|WORD)\b", lambda m, c=choices: random.choice(c[m[0]]), random.choice(kinds))
        names.append(random.choice([f"%{number}", f"%v_{number}", f"%v{number}"]))
        lines.append(f"  {names[-1]} = {line}")
    head = f"func.func @main(%x: {T}, %y: {T}, %zero: tensor<f32>) {{\n"
    head += f"  %pair:2 = stablehlo.optimization_barrier %x, %y : {T}, {T}\n"
    return head + "\n".join(lines) + '\n  return\n}\n#place = loc("model.py":1:2)\n'


def outcome(source):
    try:
        module = text.read_program(source, "model.mlir")
    except PasswrightError as error:
        return str(error)
    XdslPrinter(stream := StringIO(), print_generic_format=True, print_debuginfo=True).print_op(module)
    return stream.getvalue()


def damaged(source, random):
    at = random.randrange(len(source) // 2, len(source))
    return source[:at] + random.choice(["", "%x", "%99", '"', "3", " ", "\n", "#1"]) + source[at + 1 :]


def test_a_remembered_line_reads_as_it_would_the_first_time(monkeypatch):
    random = Random(0)
    sources = [program(random) for _ in range(12)]
    sources += [damaged(program(random, 20), random) for _ in range(80)]
    copies, copy = [], repeats.RememberingParser._copy
    monkeypatch.setattr(repeats.RememberingParser, "_copy", lambda *a: copies.append(copy(*a)) or copies[-1])
    quick = list(map(outcome, sources))
    assert sum(op is not None for op in copies) > 300 and all("func.func" in each for each in quick[:12])
    monkeypatch.setattr(repeats, "_LONGEST", 0)
    assert quick == list(map(outcome, sources))


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("locations", [False, True])
def test_a_remembered_op_prints_as_xdsl_would_print_it(generic, locations):
    for seed in range(6):
        module = text.read_program(program(Random(seed)), "model.mlir")
        for op in walk(module):  # xDSL would also print where the op was read
            op.location = origin_of(op.location)
        XdslPrinter(stream := StringIO(), generic, print_debuginfo=locations).print_op(module)
        assert formats.to_text(module, generic=generic, locations=locations) == stream.getvalue() + "\n"


RESHAPE = """func.func @main(%x: tensor<6xf32>) {
  %a = onnx.Constant dense<[2, 3]> : tensor<2xi64>
  %0 = "onnx.Reshape"(%x, %a) : (tensor<6xf32>, tensor<2xi64>) -> tensor<2x3xf32>
  %1 = "onnx.Softmax"(%0) {axis = 1 : si64} : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %2 = stablehlo.iota dim = 0 : tensor<6xf32>
  %3 = stablehlo.add %x, %2 : tensor<6xf32>
  return
}"""


@pytest.mark.parametrize(
    ("spoil", "blamed"),
    [
        (lambda ops: ops[0].attributes.update(value=TensorAttr([3, 2])), "onnx.Reshape"),
        (lambda ops: ops[2].attributes.update(axis=IntegerAttr(5, 64)), "onnx.Softmax"),
        (lambda ops: ops[2].operands.__setitem__(0, ops[1].operands[0]), "onnx.Softmax"),
        (lambda ops: ops[3].properties.update(iota_dimension=IntegerAttr(5, 64)), "stablehlo.iota"),
        (lambda ops: set_type(ops[3].results[0], tensor([5], "float32").attribute), "stablehlo.add"),
    ],
)
def test_a_verified_op_is_verified_again_once_it_or_what_it_reads_has_changed(spoil, blamed):
    verify(module := formats.parse(RESHAPE))
    spoil(list(walk(module))[1:])
    for _ in range(2):
        with pytest.raises(PasswrightError, match=blamed):
            verify(module)
