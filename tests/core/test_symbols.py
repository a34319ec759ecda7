"""A function is named wherever an attribute has its symbol, and a resource stays the one that it was."""

import pytest

from passwright import formats, passes
from passwright.dialects import InvalidIR
from passwright.dialects.core.structure import functions_of, walk
from passwright.interp import Runner

REFERENCES = [
    "@f",
    "{a = @f}",
    "[{a = [{b = @f}]}]",
    "#tf_type.func<@f, {}>",
    "[#tf_type.func<@main, {inner = {g = @f}}>]",
]
PLACES = ["module", "function", "argument", "op"]
HELPER = "func.func private @f(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"


def naming(reference, place, helper=HELPER):
    at = dict.fromkeys(PLACES, "") | {place: f"my.hook = {reference}"}
    return f"""module attributes {{{at["module"]}}} {{
      func.func @main(%x: tensor<f32> {{{at["argument"]}}}) -> tensor<f32> attributes {{{at["function"]}}} {{
        %y = "stablehlo.negate"(%x) {{{at["op"]}}} : (tensor<f32>) -> tensor<f32>
        return %y : tensor<f32>
      }}
      {helper}
    }}"""


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("reference", REFERENCES)
@pytest.mark.parametrize("pipeline", ["inline", "stablehlo-refine-shapes", "tf-to-stablehlo"])
def test_a_named_function_is_kept(pipeline, reference, place):
    passes.run_pipeline(module := formats.parse(naming(reference, place)), pipeline)
    assert "f" in functions_of(module) or "@f" not in formats.to_text(module)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("reference", REFERENCES)
def test_a_dangling_reference_is_refused(reference, place):
    with pytest.raises(InvalidIR, match="@f is not defined"):
        formats.parse(naming(reference, place, helper=""))


@pytest.mark.parametrize(
    ("body", "is_kept"), [("to = @f", True), ('[@"f"]', True), ('"me@f"', False), ("@f2", False)]
)
def test_the_text_of_an_unknown_attribute_may_name_a_function(body, is_kept):
    module = formats.parse(naming(f"#my.hook<{body}>", "op"), allow_unregistered=True)
    passes.run_pipeline(module, "inline")
    assert ("f" in functions_of(module)) == is_kept


def test_a_function_that_is_named_but_never_called_need_not_be_runnable():
    helper = 'func.func private @f() { "my.op"() : () -> ()\n return }'
    module = formats.parse(naming("@f", "function", helper), allow_unregistered=True)
    assert Runner().compile(module)(2)[0] == -2


def with_table(in_init, in_main, helper=""):
    return f"""!table = tensor<!tf_type.resource>
    !id = tensor<1xi64>
    "tf_saved_model.session_initializer"() {{initializers = [@init]}} : () -> ()
    func.func @init() {{
      %t = {in_init}
      %three = "tf.Const"() {{value = dense<3> : !id}} : () -> !id
      %nine = "tf.Const"() {{value = dense<9> : !id}} : () -> !id
      "tf.LookupTableImportV2"(%t, %three, %nine) : (!table, !id, !id) -> ()
      return
    }}
    func.func @main(%key: !id) -> !id {{
      %t = {in_main}
      %none = "tf.Const"() {{value = dense<0> : tensor<i64>}} : () -> tensor<i64>
      %found = "tf.LookupTableFindV2"(%t, %key, %none) : (!table, !id, tensor<i64>) -> !id
      return %found : !id
    }}
    {helper}"""


def handle(sharing="use_node_name_sharing = true", location=""):
    return f'"tf.MutableHashTableV2"() {{key_dtype = i64, value_dtype = i64, {sharing}}} : () -> !table {location}'


BY_NODE = handle(location='loc("words")')
CALL = "func.call @open() : () -> !table"
OPENER = "func.func private @open() -> !table {{ %t = {}\n return %t : !table }}"
TABLES = {
    "node": with_table(BY_NODE, BY_NODE),
    "fused": with_table(BY_NODE, handle(location='loc(fused["MutableHashTableV2:", "words@main"])')),
    "call site": with_table(BY_NODE, handle(location='loc(callsite("words"("a.py":1:1) at "b.py":2:2))')),
    "node and name": with_table(BY_NODE, handle('shared_name = "words"')),
    "node in a callee": with_table(CALL, BY_NODE, OPENER.format(BY_NODE)),
    "private to its op": with_table(CALL, CALL, OPENER.format(handle('shared_name = ""'))),
}


@pytest.mark.parametrize("generic", [False, True])
@pytest.mark.parametrize("pipeline", ["", "inline", "quant-merge-duplicate-resource-ops,canonicalize"])
@pytest.mark.parametrize("case", TABLES)
def test_a_table_keeps_its_identity(case, pipeline, generic):
    passes.run_pipeline(module := formats.parse(TABLES[case]), pipeline)
    again = formats.parse(formats.to_text(module.clone(), generic=generic))
    assert Runner().compile(again)([3])[0].tolist() == [9]


def test_passes_see_that_a_node_name_is_a_shared_name():
    module = formats.parse(with_table(BY_NODE, BY_NODE + "\n%u = " + handle('shared_name = "words"')))
    passes.run_pipeline(module, "quant-merge-duplicate-resource-ops")
    assert sum("HashTable" in op.name for op in walk(functions_of(module)["main"])) == 1


@pytest.mark.parametrize("place", PLACES)
def test_a_lowered_module_has_the_functions_that_it_names(place):
    lowered = Runner().compile(formats.parse(naming("{a = @f}", place))).lower(2)
    assert "f" in functions_of(formats.parse(formats.to_text(lowered)))
