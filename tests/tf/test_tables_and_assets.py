"""How tables and variables behave when they run."""

import numpy as np
import pytest

from passwright import formats
from passwright.dialects import ExecutionError, InvalidInput, InvalidIR, Unsupported
from passwright.interp import Runner
from tf_support import HANDLE, I64, constant, find, function, saved_model, table

STRING, WORDS, IDS = "tensor<!tf_type.string>", "tensor<?x!tf_type.string>", "tensor<?xi64>"


def vocabulary_model(
    filename="vocab.txt", columns="key_index = -2, value_index = -1", op="InitializeTableFromTextFileV2"
):
    return formats.parse(f"""
    "tf_saved_model.session_initializer"() {{initializers = [@init]}} : () -> ()
    "tf_saved_model.asset"() {{filename = "{filename}", sym_name = "file"}} : () -> ()
    func.func @init(%path: {STRING} {{tf_saved_model.bound_input = @file}}) {{
      {table("t", key="!tf_type.string")}
      "tf.{op}"(%t, %path) {{{columns}}} : ({HANDLE}, {STRING}) -> ()
      return
    }}
    func.func @main(%words: {WORDS}) -> {IDS} {{
      {table("t", key="!tf_type.string")}
      {constant("none", -1)}
      %ids = "tf.LookupTableFindV2"(%t, %words, %none) : ({HANDLE}, {WORDS}, {I64}) -> {IDS}
      return %ids : {IDS}
    }}""")


def ids(folder, content, **options):
    (folder / "vocab.txt").write_bytes(content)
    return Runner(assets=folder).compile(vocabulary_model(**options))(["é", "b", "z"])[0].tolist()


@pytest.mark.parametrize(
    "text", ["é\nb\n", "é\nb", "é\nb\n\n\n", "é\r\nb\r\n", "\ufeffé\nb\n", "\ufeffé\r\nb"]
)
def test_line_ends_and_a_bom_change_nothing(text, tmp_path):
    assert ids(tmp_path, text.encode()) == [0, 1, -1]


@pytest.mark.parametrize("op", ["InitializeTableFromTextFile", "InitializeTableFromTextFileV2"])
def test_columns_size_and_offset(op, tmp_path):
    assert ids(tmp_path, b"7,b\r\n9,z\r\n", columns='key_index = 1, value_index = 0, delimiter = ","') == [
        -1,
        7,
        9,
    ]
    assert ids(
        tmp_path, b"b\nz\n", columns="key_index = -2, value_index = -1, vocab_size = 1, offset = 4", op=op
    ) == [-1, 4, -1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a\n\nb\n", "line 2 of the vocabulary is empty"),
        (b"a\rb\r", "CR alone"),
        (b"", "the vocabulary is empty"),
        (b"a\na\n", "has two values"),
        ("a\nb\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_vocabulary_is_an_error(content, message, tmp_path):
    with pytest.raises(ExecutionError, match=message):
        ids(tmp_path, content)


def test_an_asset_must_lie_inside_its_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (outside := tmp_path / "outside.txt").write_text("a\n")
    (folder / "link.txt").symlink_to(outside)
    for name in ("../outside.txt", outside.as_posix(), "link.txt"):
        with pytest.raises(ExecutionError, match="outside the assets folder"):
            Runner(assets=folder).compile(vocabulary_model(name))
    with pytest.raises(ExecutionError, match=r"there is no asset 'vocab\.txt'"):
        Runner(assets=folder).compile(vocabulary_model())
    with pytest.raises(ExecutionError, match="give the Runner an `assets` folder"):
        Runner().compile(vocabulary_model())


def test_a_table_that_is_not_initialised_is_empty_and_cannot_be_searched():
    size = f'%r = "tf.LookupTableSizeV2"(%c) : ({HANDLE}) -> {I64}'
    module = formats.parse(
        saved_model(
            function("main", table("c"), find("r", "c")), function("size", table("c"), size, public=True)
        )
    )
    assert Runner().compile(module, "size")(0) == (0,)
    with pytest.raises(ExecutionError, match=r"tf.LookupTableFindV2.*'c' is not initialised"):
        Runner().compile(module)(0)


@pytest.mark.parametrize(("kind", "wanted"), [("HashTableV2", [2, 8, 8]), ("MutableHashTableV2", [2, 9, 10])])
def test_only_a_mutable_table_has_a_default_for_each_key(kind, wanted):
    keys = "tensor<3xi64>"
    module = formats.parse(saved_model(f"""func.func @main(%k: {keys}, %d: {keys}) -> {keys} {{
      {table("a", kind=kind)}
      %r = "tf.LookupTableFindV2"(%a, %k, %d) : ({HANDLE}, {keys}, {keys}) -> {keys}
      return %r : {keys} }}""", kind=kind))  # fmt: skip
    assert Runner().compile(module)([1, 5, 6], [8, 9, 10])[0].tolist() == wanted


def test_a_dense_table_has_one_default():
    keys = "tensor<2xi64>"
    module = formats.parse(f"""func.func @main(%empty: {I64}, %gone: {I64}, %k: {keys}) -> {keys} {{
      %t = "tf.MutableDenseHashTableV2"(%empty, %gone) {{value_dtype = i64}} : ({I64}, {I64}) -> {HANDLE}
      %r = "tf.LookupTableFindV2"(%t, %k, %k) : ({HANDLE}, {keys}, {keys}) -> {keys}
      return %r : {keys} }}""")
    assert Runner().compile(module)(0, 1, [5, 6])[0].tolist() == [5, 5]


def test_a_v1_table():
    reference = "tensor<2x!tf_type.stringref>"
    text = saved_model(function("main", table("a", kind="HashTable"), find("r", "a")), kind="HashTable")
    text = (
        text.replace(HANDLE, reference)
        .replace("LookupTableImportV2", "InitializeTable")
        .replace("FindV2", "Find")
    )
    assert Runner().compile(formats.parse(text))(2) == (3,)


COUNTER = """
"tf_saved_model.global_tensor"() {is_mutable, sym_name = "n", type = tensor<i64>, value = dense<10> : tensor<i64>} : () -> ()
func.func @add(%x: tensor<i64>, %n: tensor<!tf_type.resource<tensor<i64>>> {tf_saved_model.bound_input = @n}) {
  "tf.AssignAddVariableOp"(%n, %x) : (tensor<!tf_type.resource<tensor<i64>>>, tensor<i64>) -> ()
  return
}
func.func @read(%n: tensor<!tf_type.resource<tensor<i64>>> {tf_saved_model.bound_input = @n}) -> tensor<i64> {
  %r = "tf.ReadVariableOp"(%n) : (tensor<!tf_type.resource<tensor<i64>>>) -> tensor<i64>
  return %r : tensor<i64>
}"""


def test_state_lasts_across_calls_and_entries_of_one_runner():
    module, runner = formats.parse(COUNTER), Runner()
    runner.compile(module, "add")(5)
    read = runner.compile(module, "read")
    read()[0][...] = 0
    assert read() == (15,)
    assert Runner().compile(module, "read")() == (10,)
    assert runner.compile(formats.parse(COUNTER), "read")() == (10,)


def test_an_unknown_op_passes_through_but_does_not_run():
    module = formats.parse(
        function("f", f'%r = "tf.Unheard"(%x) {{shape = #tf_type.shape<>}} : ({I64}) -> {I64}')
    )
    assert '"tf.Unheard"(%x) {shape = #tf_type.shape<>}' in formats.to_text(module)
    with pytest.raises(Unsupported, match=r"tf\.Unheard"):
        Runner().compile(module)(np.int64(1))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f'%r = "tf.AddV2"(%x) : ({I64}) -> {I64}', "takes 2 operands"),
        (f'%r = "tf.PartitionedCall"(%x) {{f = @gone}} : ({I64}) -> {I64}', "@gone is not defined"),
        (f'%r = "tf.PartitionedCall"(%x, %x) {{f = @f}} : ({I64}, {I64}) -> {I64}', "the arguments of @f"),
        (f'%r = "tf.Const"() {{value = dense<1> : tensor<i32>}} : () -> {I64}', "does not have the type"),
    ],
)
def test_the_verifier_names_the_line(line, message):
    with pytest.raises(InvalidIR, match=f":2:.*{message}"):
        formats.parse(function("f", line))


def test_a_folder_that_is_no_saved_model(tmp_path):
    with pytest.raises(InvalidInput, match=r"no saved_model\.pb"):
        formats.load(tmp_path)


@pytest.mark.parametrize(
    "kind",
    ["HashTable", "HashTableV2", "MutableHashTable", "MutableHashTableV2", "MutableHashTableOfTensorsV2"],
)
@pytest.mark.parametrize(("name", "container", "size"), [("a", "", 1), ("b", "", 0), ("a", "other", 0)])
def test_a_shared_name_opens_one_table(kind, name, container, size):
    one = "tensor<1xi64>"
    lines = [
        table("a", "first", kind=kind),
        constant("k", 5, one),
        f'"tf.LookupTableImportV2"(%first, %k, %k) : ({HANDLE}, {one}, {one}) -> ()',
        table(name, "second", container, kind),
        f'%r = "tf.LookupTableSizeV2"(%second) : ({HANDLE}) -> {I64}',
    ]
    assert Runner().compile(formats.parse(function("main", *lines)))(0)[0] == size


@pytest.mark.parametrize(("name", "container", "size"), [("a", "", 1), ("b", "", 0), ("a", "other", 0)])
@pytest.mark.parametrize("kind", ["MutableDenseHashTableV2"])
def test_a_shared_name_opens_one_dense_table(kind, name, container, size):
    one, type = "tensor<1xi64>", f"({I64}, {I64}) -> {HANDLE}"
    lines = [
        constant("gone", -1),
        constant("k", 5, one),
        f'%first = "tf.{kind}"(%x, %gone) {{shared_name = "a", value_dtype = i64}} : {type}',
        f'"tf.LookupTableInsertV2"(%first, %k, %k) : ({HANDLE}, {one}, {one}) -> ()',
        f'%second = "tf.{kind}"(%x, %gone) {{container = "{container}", shared_name = "{name}", value_dtype = i64}} : {type}',
        f'%r = "tf.LookupTableSizeV2"(%second) : ({HANDLE}) -> {I64}',
    ]
    assert Runner().compile(formats.parse(function("main", *lines)))(0)[0] == size


PAIR = "tensor<2xi64>"
VARIABLE = f"tensor<!tf_type.resource<{PAIR}>>"


def variable_after(*lines):
    """`%v` and `%w` are variables of one name in two containers, and start as [10, 20] and [1, 0]."""
    start = [constant("a", [10, 20], PAIR), constant("b", [1, 0], PAIR)]
    for name, container, value in (("v", "", "a"), ("w", "other", "b")):
        start += [
            f'%{name} = "tf.VarHandleOp"() {{container = "{container}", shared_name = "v"}} : () -> {VARIABLE}',
            f'"tf.AssignVariableOp"(%{name}, %{value}) : ({VARIABLE}, {PAIR}) -> ()',
        ]
    end = [f'%r = "tf.ReadVariableOp"(%v) : ({VARIABLE}) -> {PAIR}', f"return %r : {PAIR}", "}"]
    module = formats.parse("\n".join([f"func.func @main() -> {PAIR} {{", *start, *lines, *end]))
    return Runner().compile(module)()[0].tolist()


def test_containers_keep_variables_apart():
    assert variable_after() == [10, 20]


@pytest.mark.parametrize(("name", "want"), [("v", [1, 0]), ("u", [10, 20])])
def test_a_shared_name_opens_one_variable(name, want):
    opened = f'%again = "tf.VarHandleOp"() {{shared_name = "{name}"}} : () -> {VARIABLE}'
    assert variable_after(opened, f'"tf.AssignVariableOp"(%again, %b) : ({VARIABLE}, {PAIR}) -> ()') == want


@pytest.mark.parametrize(
    ("op", "want"),
    [
        ("ResourceScatterNdAdd", [11, 20]),
        ("ResourceScatterNdSub", [9, 20]),
        ("ResourceScatterNdUpdate", [1, 20]),
    ],
)
def test_a_scatter_may_skip_what_is_outside(op, want):
    one, column = "tensor<1xi64>", "tensor<2x1xi64>"
    skipping = (
        f'"tf.{op}"(%v, %at, %b) {{bad_indices_policy = "IGNORE"}} : ({VARIABLE}, {column}, {PAIR}) -> ()'
    )
    assert variable_after(constant("at", [[0], [5]], column), skipping) == want
    single = f'"tf.{op}"(%v, %zero, %one) : ({VARIABLE}, {one}, {one}) -> ()'
    assert variable_after(constant("zero", 0, one), constant("one", 1, one), single) == want
