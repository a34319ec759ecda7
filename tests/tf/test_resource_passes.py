"""Lifting tables, merging handles, and the steps around them."""

import numpy as np
import pytest

from passwright import formats, passes
from passwright.dialects import InvalidIR, Unsupported
from passwright.dialects.core.structure import functions_of
from passwright.interp import Runner
from passwright.interp.tf import Table
from support import check_pipeline
from tf_support import (
    HANDLE,
    I64,
    LIFT,
    MERGE,
    PIPELINE,
    TO_EXECUTOR,
    call,
    constant,
    find,
    function,
    saved_model,
    table,
)

LEAF = function("leaf", table("a"), find("r", "a"))
MAIN = function("main", call("r", "leaf"))
VIA_MID = function("main", call("r", "mid"))
LESS = f'%p = "tf.Less"(%x, %c) : ({I64}, {I64}) -> tensor<i1>'


def branch(then, otherwise):
    names = f"then_branch = @{then}, else_branch = @{otherwise}, is_stateless = false"
    return constant("c", 3), LESS, f'%r = "tf.If"(%p, %x) {{{names}}} : (tensor<i1>, {I64}) -> {I64}'


IF = [LEAF, function("other", table("b"), find("r", "b")), function("main", *branch("leaf", "other"))]
WHILE = [
    LEAF,
    f"func.func private @test(%x: {I64}) -> tensor<i1> {{ {constant('c', 3)}\n {LESS}\n return %p : tensor<i1> }}",
    function(
        "main", f'%r = "tf.While"(%x) {{cond = @test, body = @leaf, is_stateless = false}} : ({I64}) -> {I64}'
    ),
]
# The functions, and for each how many arguments it gains and how many handle ops it is left with.
GRAPHS = {
    "called twice": ([LEAF, function("main", call("s", "leaf"), call("r", "leaf", "s"))], {"leaf": (1, 0), "main": (0, 1)}),
    "called twice by a callee": ([LEAF, function("mid", call("s", "leaf"), call("r", "leaf", "s")), VIA_MID], {"leaf": (1, 0), "mid": (1, 0), "main": (0, 1)}),
    "caller has the table": ([LEAF, function("mid", call("s", "leaf"), table("a"), find("r", "a", "s")), VIA_MID], {"leaf": (1, 0), "mid": (1, 0), "main": (0, 1)}),
    "main opens it after the call": ([LEAF, function("main", call("s", "leaf"), table("a"), find("r", "a", "s"))], {"leaf": (1, 0), "main": (0, 1)}),
    "diamond": (
        [LEAF, function("left", call("r", "leaf")), function("right", call("r", "leaf")), function("main", call("s", "left"), call("r", "right", "s"))],
        {"leaf": (1, 0), "left": (1, 0), "right": (1, 0), "main": (0, 1)},
    ),
    "duplicates": ([function("leaf", table("a"), table("a", "again", "localhost"), find("s", "a"), find("r", "again", "s")), MAIN], {"leaf": (1, 0), "main": (0, 1)}),
    "two tables": ([function("leaf", table("b"), table("a"), find("s", "a"), find("r", "b", "s")), MAIN], {"leaf": (2, 0), "main": (0, 2)}),
    "func.call": ([LEAF, function("main", f"%r = func.call @leaf(%x) : ({I64}) -> {I64}")], {"leaf": (1, 0), "main": (0, 1)}),
    "another container": ([function("leaf", table("a", container="other", kind="MutableHashTableV2"), find("r", "a")), MAIN], {"leaf": (0, 1), "main": (0, 0)}),
    "uncalled": ([LEAF, function("main", table("a"), find("r", "a"))], {"leaf": (0, 1), "main": (0, 1)}),
    "exported": ([LEAF, function("serve", table("b"), call("s", "leaf"), find("r", "b", "s"), public=True)], {"leaf": (1, 0), "serve": (0, 2)}),
    "if": (IF, {"leaf": (0, 1), "other": (0, 1), "main": (0, 0)}),
    "while": (WHILE, {"leaf": (0, 1), "test": (0, 0), "main": (0, 0)}),
}  # fmt: skip


def after(pipeline, text):
    passes.run_pipeline(module := formats.parse(text), pipeline)
    return formats.to_text(module)


def shape_of(text):
    functions = functions_of(formats.parse(text))
    return {
        name: (len(f.args) - 1, sum("HashTable" in op.name for op in f.walk()))
        for name, f in functions.items()
        if name != "init"
    }


def results(text):
    run = Runner().compile(formats.parse(text))
    return [run(x) for x in (1, 2, 3)]


@pytest.mark.parametrize("form", ["", TO_EXECUTOR])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", GRAPHS)
def test_lifting(name, order, form):
    functions, wanted = GRAPHS[name]
    lifted = after(LIFT, before := after(form, saved_model(*functions[::order])))
    assert shape_of(lifted) == wanted
    assert results(lifted) == results(before)
    assert after(LIFT, lifted) == lifted


@pytest.mark.parametrize(
    ("functions", "wanted"),
    [
        (IF, {"leaf": (2, 0), "other": (2, 0), "main": (0, 2)}),
        (WHILE, {"leaf": (1, 0), "test": (1, 0), "main": (0, 1)}),
    ],
)
def test_lifting_through_control_flow(functions, wanted):
    lifted = after(f"{LIFT}{{control_flow=true}}", before := saved_model(*functions))
    assert shape_of(lifted) == wanted
    assert results(lifted) == results(before)


def test_recursion():
    itself = function("leaf", table("a"), find("s", "a"), call("r", "leaf", "s"))
    assert shape_of(after(LIFT, saved_model(itself, MAIN))) == {"leaf": (1, 0), "main": (0, 1)}
    mutual = (
        function("leaf", table("a"), find("s", "a"), call("r", "mid", "s")),
        function("mid", table("b"), find("s", "b"), call("r", "leaf", "s")),
    )
    assert shape_of(after(LIFT, saved_model(*mutual, MAIN))) == {
        "leaf": (2, 0),
        "mid": (2, 0),
        "main": (0, 2),
    }


def test_a_deep_call_graph():
    chain = [function(f"f{n}", call("r", f"f{n - 1}" if n else "leaf")) for n in range(1100)]
    lifted = after(LIFT, saved_model(LEAF, *chain, function("main", call("r", "f1099"))))
    assert lifted.count("tf.HashTableV2") == 3
    assert Runner().compile(formats.parse(lifted))(1) == (2,)


def test_a_lifted_table_is_named_in_the_entry_function_attribute():
    leaf = LEAF.replace(
        f"-> {I64} {{", f'-> {I64} attributes {{tf.entry_function = {{inputs = "x:0", outputs = "r:0"}}}} {{'
    )
    check_pipeline(LIFT, saved_model(leaf, MAIN) + """
    // CHECK: func.func private @leaf(%x: tensor<i64>, [[T:%.*]]: tensor<!tf_type.resource>)
    // CHECK-SAME: inputs = "x:0,hash_table_1:0"
    // CHECK-NEXT: "tf.LookupTableFindV2"([[T]], %x, %x)
    // CHECK: func.func @main
    // CHECK-NEXT: [[A:%.*]] = "tf.HashTableV2"() {{.*}}shared_name = "a"
    // CHECK-NEXT: "tf.StatefulPartitionedCall"(%x, [[A]])
    """)  # fmt: skip


def test_the_caller_can_swap_the_vocabulary():
    run = Runner().compile(formats.parse(after(f"{LIFT}{{into_entry=true}}", saved_model(LEAF, MAIN))))
    assert [run(1, Table.of({1: 70})), run(1, {1: 80}), run(2, {1: 80})] == [(70,), (80,), (2,)]


@pytest.mark.parametrize("other", [{"key": "i32"}, {"kind": "MutableHashTableV2"}])
@pytest.mark.parametrize("pipeline", [LIFT, MERGE, f"{TO_EXECUTOR},{MERGE}"])
def test_handles_that_disagree_are_an_error_with_both_places(pipeline, other):
    text = saved_model(function("leaf", table("a"), table("a", "again", **other), find("r", "a")), MAIN)
    with pytest.raises(
        InvalidIR, match=r":16:\d+: .*the resource 'a' has the (key type|op) .* at .*:(4|15):\d+"
    ):
        after(pipeline, text)


@pytest.mark.parametrize("form", ["", TO_EXECUTOR])
def test_merging_keeps_containers_and_private_tables_apart(form):
    handles = [
        table("a"),
        table("a", "same", "localhost"),
        table("a", "apart", "other"),
        table("", "p"),
        table("", "q"),
    ]
    before = after(form, saved_model(function("main", *handles, find("s", "a"), find("r", "same", "s"))))
    merged = after(MERGE, before)
    assert shape_of(merged) == {"main": (0, 4)}
    assert results(merged) == results(before)
    assert after(MERGE, merged) == merged


def test_merging_keeps_control_dependencies():
    variable = '"tf.VarHandleOp"() {shared_name = "v"} : () -> tensor<!tf_type.resource<tensor<i64>>>'
    check_pipeline(MERGE, f"""
    func.func @f(%x: {I64}) -> {I64} {{
      %g = tf_executor.graph {{
        %v, %c0 = tf_executor.island wraps {variable}
        %c1 = tf_executor.island wraps "tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<{I64}>>, {I64}) -> ()
        %w, %c2 = tf_executor.island(%c1) wraps {variable}
        %r, %c3 = tf_executor.island wraps "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<{I64}>>) -> {I64}
        tf_executor.fetch %r : {I64}
      }}
      return %g : {I64}
    }}
    // CHECK: "tf.AssignVariableOp"(%v, %x)
    // CHECK-NEXT: %w, %c2 = tf_executor.island(%c1) wraps "tf.Identity"(%v)
    // CHECK-NEXT: "tf.ReadVariableOp"(%w)
    """)  # fmt: skip


def test_merging_leaves_a_function_without_handles():
    text = after("", function("f", f'%r = "tf.Identity"(%x) : ({I64}) -> {I64}'))
    assert after(MERGE, text) == text


def test_the_whole_pipeline_orders_initialisation_before_use():
    entries = (
        function("first", call("r", "leaf"), public=True),
        function("second", table("b"), find("r", "b"), public=True),
    )
    module = check_pipeline(PIPELINE, saved_model(LEAF, *entries) + """
    // CHECK: "tf_saved_model.session_initializer"() {initializers = []}
    // CHECK: func.func @main
    // CHECK-SAME: inputs = "first_x:0,second_x:0"
    // CHECK: [[A:%[a-z_0-9]+]] = tf_executor.island wraps "tf.LookupTableImportV2"
    // CHECK: [[B:%[a-z_0-9]+]] = tf_executor.island([[A]]) wraps "tf.LookupTableImportV2"
    // CHECK-NOT: tf.HashTableV2
    // CHECK: tf_executor.island([[B]]) wraps "tf.StatefulPartitionedCall"
    """)  # fmt: skip
    assert Runner().compile(module)(1, 3) == (2, 30)


def test_merged_initializers_do_not_reset_a_mutable_table():
    insert = f'"tf.LookupTableInsertV2"(%a, %x, %x) : ({HANDLE}, {I64}, {I64}) -> ()'
    main = function("main", table("a", kind="MutableHashTableV2"), find("r", "a"), insert)
    run = Runner().compile(formats.parse(after(PIPELINE, saved_model(main, kind="MutableHashTableV2"))))
    assert [run(1), run(1), run(2)] == [(2,), (1,), (3,)]


def test_initializers_are_merged_only_into_a_sole_main():
    with pytest.raises(Unsupported, match="run quant-insert-main-function"):
        after(
            "quant-merge-initializer-function-ops-to-main",
            saved_model(function("serve", call("r", "leaf"), public=True), LEAF),
        )


def test_read_only_tables_and_variables_become_stablehlo_that_xla_runs():
    import jax
    from jax.extend.backend import get_backend
    from jaxlib import xla_client

    held = f"tensor<!tf_type.resource<{I64}>>"
    variable = f'%v = "tf.VarHandleOp"() {{shared_name = "v"}} : () -> {held}'
    read = (
        variable,
        f'%w = "tf.ReadVariableOp"(%v) : ({held}) -> {I64}',
        f'%r = "tf.Mul"(%t, %w) : ({I64}, {I64}) -> {I64}',
    )
    text = saved_model(LEAF, function("main", call("s", "leaf"), table("b"), find("t", "b", "s"), *read))
    text = text.replace(
        "return\n",
        f'{variable}\n{constant("w", 5)}\n"tf.AssignVariableOp"(%v, %w) : ({held}, {I64}) -> ()\nreturn\n',
        1,
    )
    lowered = after("tf-to-stablehlo", text)
    assert {op.dialect_name() for op in formats.parse(lowered).walk()} == {"builtin", "func", "stablehlo"}
    backend = get_backend("cpu")
    xla = backend.compile_and_load(
        lowered, xla_client.DeviceList(tuple(backend.devices()[:1])), xla_client.CompileOptions()
    )
    with jax.enable_x64():
        assert [int(xla.execute([jax.device_put(np.int64(x))])[0]) for x in range(5)] == [
            0,
            100,
            150,
            150,
            20,
        ]


def test_a_table_that_is_written_is_not_frozen():
    insert = f'"tf.LookupTableInsertV2"(%a, %x, %x) : ({HANDLE}, {I64}, {I64}) -> ()'
    writer = function("write", table("a", kind="MutableHashTableV2"), insert, find("r", "a"), public=True)
    reader = function("main", table("a", kind="MutableHashTableV2"), find("r", "a"))
    module, runner = (
        formats.parse(after("tf-to-stablehlo", saved_model(writer, reader, kind="MutableHashTableV2"))),
        Runner(),
    )
    read, write = runner.compile(module), runner.compile(module, "write")
    assert [read(1), write(1), read(1)] == [(2,), (1,), (1,)]
