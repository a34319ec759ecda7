"""Text as other tools write it: several modules, foreign attributes, older spellings, split files."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from xdsl.context import Context

from passwright import formats
from passwright.cli.main import main
from passwright.cli.universe import UNIVERSE
from passwright.dialects import PasswrightError
from passwright.interp import Runner
from passwright.passes import run_pipeline

T = "tensor<2xf32>"
X = np.array([1, -2], np.float32)
WRONG_RULE = """
from passwright.dialects import stablehlo as hlo
from passwright.passes import rule

@rule(hlo.abs)
def drop_abs(x):
    return x
"""


def function(body, name="main", given=T, gives=T):
    return f"func.func @{name}(%x: {given}) -> {gives} {{\n{body}\nreturn %y : {gives}\n}}\n"


def module(op, name="", entry="f"):
    """Each has a function `@helper` of its own."""
    helper = function(f"%y = stablehlo.{op} %x : {T}", "helper").replace("func @", "func private @")
    return f"module {name} {{\n{function(f'%y = call @helper(%x) : ({T}) -> {T}', entry)}{helper}}}\n"


SIBLINGS = module("negate", "@first") + module("abs") + f"module @outer {{ {module('sign', '@inner', 'g')} }}"


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command, text=None, code=0):
        if text is not None:
            Path("m.mlir").write_text(text)
        returned, streams = main(shlex.split(command)), capsys.readouterr()
        assert returned == code, streams
        return streams.out + streams.err

    return run


@pytest.mark.parametrize(
    ("entry", "wanted"),
    [("first::f", -X), ("@first::@f", -X), ("1::f", abs(X))]
    + [(name, np.sign(X)) for name in ("g", "inner::g", "outer::inner::g")],
)
def test_an_entry_is_found_in_its_module_and_calls_its_own_helper(entry, wanted):
    np.testing.assert_array_equal(Runner().compile(formats.parse(SIBLINGS), entry)(X)[0], wanted)


@pytest.mark.parametrize("entry", [None, "f", "first::g"])
def test_an_unclear_entry_lists_the_choices(entry):
    with pytest.raises(PasswrightError, match="the entry points are: first::f, 1::f"):
        Runner().compile(formats.parse(SIBLINGS), entry)


def test_a_lone_nested_module_needs_no_entry(cli):
    assert "[-1.  2.]" in cli("run m.mlir [1,-2]", f"module {{ {module('negate')} }}")


@pytest.mark.parametrize(
    "use",
    [f"call @g(%x) : ({T}) -> {T}", f'stablehlo.composite "a.b" %x {{decomposition = @g}} : ({T}) -> {T}'],
)
def test_a_symbol_does_not_reach_out_of_its_module(use):
    with pytest.raises(PasswrightError, match="@g"):
        formats.parse(
            function(f"%y = stablehlo.abs %x : {T}", "g") + f"module {{ {function('%y = ' + use)} }}"
        )


def test_passes_reach_every_module_and_keep_their_order():
    text = SIBLINGS + function(f"%y = stablehlo.abs %x : {T}")
    run_pipeline(ours := formats.parse(text), "inline")
    UNIVERSE.all_passes["inline"]()().apply(Context(), under_xdsl := formats.parse(text))
    for each in (ours, under_xdsl):
        assert "call" not in (printed := formats.to_text(each))
        assert re.findall(r"stablehlo\.(\w+)", printed) == ["negate", "abs", "sign", "abs"]


def test_the_commands_take_several_modules(cli):
    Path("rules.py").write_text(WRONG_RULE)
    wrong = "--load rules.py -p drop_abs"
    assert re.findall(r"(?m)^@(.*)", cli("inspect m.mlir", SIBLINGS)) == [
        "first::f",
        "1::f",
        "outer::inner::g",
    ]
    checked = cli(f"check m.mlir {wrong} --compare-with unoptimized", code=1)
    assert re.findall(r"(?m)^(ok|FAIL)", checked) == ["ok", "FAIL", "ok"]
    assert "rule drop_abs" in cli(f"bisect m.mlir [1,-2] --entry 1::f {wrong}", code=1)
    assert "no rewrite" in cli(f"bisect m.mlir [1,-2] --entry g {wrong} --oracle unoptimized")
    cli(f"reduce m.mlir [1,-2] --entry 1::f {wrong} -o small.mlir")
    assert re.findall(r"stablehlo\.(\w+)", Path("small.mlir").read_text()) == ["abs"]
    cli("replay small.mlir --load rules.py", code=1)
    cli("view m.mlir")
    assert json.dumps("@outer::inner::g") in Path("m.html").read_text()
    for suffix in ("onnx", "mlirbc"):
        assert "holds one module" in cli(f"opt m.mlir -o out.{suffix}", code=1)


def test_a_command_reduces_several_modules(cli):
    smallest = cli("reduce m.mlir --command 'grep sign' --match stablehlo", SIBLINGS)
    assert re.findall(r"stablehlo\.(\w+)", smallest) == ["sign"]


NOTES = [
    "#acme<checked YES>",
    '#acme<"any text">',
    "#acme<1, 2>",
    "#acme<>",
    "#acme.flag",
    "#acme.at<[1]> : i32",
]


@pytest.mark.parametrize("note", NOTES)
@pytest.mark.parametrize("op", ["stablehlo.negate", "onnx.Neg", "tf.Neg"])
def test_a_foreign_note_is_carried_along(op, note):
    n = f"{{acme.note = {note}}}"
    text = f"""module attributes {n} {{ func.func @main(%x: {T} {n}) -> ({T} {n}) attributes {n} {{
      %y = "{op}"(%x) {n} : ({T}) -> {T}
      return %y : {T} }} }}"""
    printed = formats.to_text(formats.parse(text))
    assert printed.count(n) == 5
    np.testing.assert_array_equal(Runner().compile(formats.parse(printed))(X)[0], -X)


def test_a_foreign_attribute_is_refused_as_an_ops_own():
    with pytest.raises(PasswrightError, match=r"#acme\.a is not registered, and in its 'alpha'"):
        formats.parse(function(f'%y = "onnx.LeakyRelu"(%x) {{alpha = #acme.a}} : ({T}) -> {T}'))


def test_aliases_in_a_note_are_written_out_within_bounds():
    text = '#a = #acme.a<1>\nmodule attributes {acme.b = #acme.b<#a, "#a">} {}'
    assert '#acme.b<#acme.a<1>, "#a">' in formats.to_text(formats.parse(text))
    doubling = "".join(f"#a{n + 1} = #acme.a<#a{n}, #a{n}>\n" for n in range(60))
    with pytest.raises(PasswrightError, match="too much text"):
        formats.parse(f"#a0 = 1\n{doubling}module {{}}")


def test_quoted_attributes_are_read():
    def compare(direction):
        op = (
            f'%y = "mhlo.compare"(%x, %x) {{comparison_direction = {direction}}} : ({T}, {T}) -> tensor<2xi1>'
        )
        return formats.to_text(formats.parse(function(op, gives="tensor<2xi1>")))

    assert compare('#mhlo<"comparison_direction LE">') == compare("#mhlo<comparison_direction LE>")
    with pytest.raises(PasswrightError, match=r"<text>:2:.*mhlo\.compare"):
        compare('#mhlo<"comparison_direction LE> junk <">')


@pytest.mark.parametrize("flag", ["", "--allow-unregistered-dialect"])
def test_an_unknown_op_in_custom_form_says_what_would_work(cli, flag):
    error = cli(f"opt m.mlir {flag}", function(f"%y = ttir.add %x, %x : {T}"), code=1)
    assert re.fullmatch(r"error: m.mlir:2:6: 'ttir.add': .*dialect 'ttir'.*generic form.*--load.*\n", error)


@pytest.mark.parametrize("unknown", ["!acme.t", "#acme.a<1>", '!acme<"t">'])
def test_an_unknown_type_or_attribute_says_what_would_work(cli, unknown):
    error = cli("opt m.mlir", f"\nmodule attributes {{a.b = {unknown}}} {{}}", code=1)
    assert re.fullmatch(r"error: m.mlir:2:.*dialect 'acme'.*--allow-unregistered-dialect.*--load.*\n", error)


def test_split_input_goes_on_past_a_failure(cli):
    parts = [function(f"%y = stablehlo.{op} %x : {T}") for op in ("abs", "nope", "sign", "popcnt")]
    for command in ("opt", "inspect"):
        shown = cli(f"{command} m.mlir --split-input-file", "// -----\n".join(parts), code=1)
        assert "abs" in shown and "sign" in shown
        assert re.findall(r"error: m.mlir:(\d+)", shown) == ["7", "17"]
    Path("out.mlir").write_text("as it was")
    assert "2 of 4 parts failed" in cli("opt m.mlir --split-input-file -o out.mlir", code=1)
    assert Path("out.mlir").read_text() == "as it was"


def returned(type):
    return f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}"


CALL = function(f"%y = call @g(%x) : ({T}) -> {T}")
RESOURCE = f"tensor<!tf_type.resource<{T}>>"
REFUSED = {
    "in a type it may change": returned("tensor<2xf32, #acme.layout>"),
    "type !acme.t": returned(T) + "func.func private @g(!acme.t)",
    "no target @nobody": function(f"%y = stablehlo.custom_call @nobody(%x) : ({T}) -> {T}"),
    "no target @dynamic": function(
        f"%y = stablehlo.custom_call @dynamic(%x) : (tensor<?xf32>) -> {T}", given="tensor<?xf32>"
    ),
    "were elided": function(f"%y = stablehlo.constant dense_resource<__elided__> : {T}"),
    "left out of the file": function(
        f'%y = "onnx.Constant"() {{value = opaque<"_", "0xDEADBEEF"> : {T}}} : () -> {T}'
    ).replace("func.func", "func"),
    "@g": CALL + f"func.func private @g({T}) -> {T}",
    "one block": f"func.func @main(%x: {T}) -> {T} {{ return %x : {T} ^other: return %x : {T} }}",
    "memref": returned("memref<2xf32>"),
    "cannot be drawn": returned("!stablehlo.token"),
    "tensor bytes": function(
        "%y = stablehlo.iota dim = 0 : tensor<99999999999xf32>", gives="tensor<99999999999xf32>"
    ),
    "64-bit words": function(
        f"%s, %y = stablehlo.rng_bit_generator %x, algorithm = PHILOX : (tensor<1xui64>) -> (tensor<1xui64>, {T})",
        given="tensor<1xui64>",
    ),
    "no initializer": function(
        f"""%v = "tf.VarHandleOp"() {{container = "", shared_name = "v"}} : () -> {RESOURCE}
        %y = "tf.ReadVariableOp"(%v) : ({RESOURCE}) -> {T}"""
    ),
    "no function to run": "module {}",
}


@pytest.mark.parametrize("reason", REFUSED)
def test_inspect_foresees_what_run_refuses(cli, reason):
    cli("run m.mlir --seed 0", REFUSED[reason], code=1)
    verdict = cli("inspect m.mlir").partition("unsupported: ")[2]
    assert reason in verdict and not verdict.startswith("nothing")


def test_inspect_says_which_dynamic_size_it_tried(cli):
    assert "nothing\n@main was tried only with each dynamic size at 1" in cli(
        "inspect m.mlir", returned("tensor<?xf32>")
    )
