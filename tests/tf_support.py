"""Shared by the TensorFlow tests: short ways to write modules."""

import numpy as np

from passwright.dialects import build_module, tf
from passwright.dialects.tf.ops import OPS
from passwright.proptest.tf.generators.operands import typed

LIFT, MERGE = "quant-lift-hashtable-ops-as-args", "quant-merge-duplicate-resource-ops"
TO_EXECUTOR = "tf-functional-to-executor-conversion,tf-executor-break-up-islands"
PIPELINE = (
    f"quant-insert-main-function,{LIFT},{TO_EXECUTOR},quant-merge-initializer-function-ops-to-main,{MERGE}"
)

HANDLE, I64 = "tensor<!tf_type.resource>", "tensor<i64>"
CALL = 'config = "", config_proto = "", executor_type = ""'


def f32(*values):
    return np.array(values, np.float32)


def i32(*values):
    return np.array(values, np.int32)


def i64(*values):
    return np.array(values, np.int64)


def text(*values):
    return np.array([value.encode() if isinstance(value, str) else value for value in values], object)


def one_op(name, operands, attributes, dtypes):
    """No shape is declared, so all of them come from the operands."""
    results = [typed(None, dtype) for dtype in dtypes]
    types = [typed(None, x.dtype) for x in operands]
    return build_module(types, lambda *xs: OPS[name].many(*xs, result=results, **attributes), tf.VOCABULARY)


def table(name, value=None, container="", kind="HashTableV2", key="i64"):
    attributes = f'container = "{container}", shared_name = "{name}", key_dtype = {key}, value_dtype = i64'
    return f'%{value or name} = "tf.{kind}"() {{{attributes}}} : () -> {HANDLE}'


def constant(name, value, type=I64):
    return f'%{name} = "tf.Const"() {{value = dense<{value}> : {type}}} : () -> {type}'


def find(result, handle, key="x"):
    return f'%{result} = "tf.LookupTableFindV2"(%{handle}, %{key}, %x) : ({HANDLE}, {I64}, {I64}) -> {I64}'


def call(result, callee, argument="x"):
    return (
        f'%{result} = "tf.StatefulPartitionedCall"(%{argument}) {{{CALL}, f = @{callee}}} : ({I64}) -> {I64}'
    )


def function(name, *lines, public=False):
    """From `%x` to `%r`."""
    head = f"private @{name}(%x: {I64}) -> {I64}"
    if public or name == "main":
        x, r = (f'{I64} {{tf_saved_model.index_path = ["{path}"]}}' for path in "xr")
        entry = 'tf.entry_function = {inputs = "x:0", outputs = "r:0"}'
        head = f'@{name}(%x: {x}) -> ({r}) attributes {{{entry}, tf_saved_model.exported_names = ["{name}"]}}'
    return "\n".join([f"func.func {head} {{", *lines, f"return %r : {I64}", "}"])


def saved_model(*functions, kind="HashTableV2"):
    """With two tables: `a` maps 1 and 2 to 2 and 3, and `b` maps 2 and 3 to 20 and 30."""
    pair, lines = "tensor<2xi64>", []
    for name, keys, values in (("a", [1, 2], [2, 3]), ("b", [2, 3], [20, 30])):
        lines += [
            table(name, kind=kind),
            constant(f"{name}k", keys, pair),
            constant(f"{name}v", values, pair),
        ]
        lines.append(
            f'"tf.LookupTableImportV2"(%{name}, %{name}k, %{name}v) : ({HANDLE}, {pair}, {pair}) -> ()'
        )
    names = 'tf_saved_model.exported_names = ["init"], tf_saved_model.initializer_type = "init_op"'
    session = '"tf_saved_model.session_initializer"() {initializers = [@init]} : () -> ()'
    ops = [session, f"func.func @init() attributes {{{names}}} {{", *lines, "return", "}", *functions]
    return "\n".join(["module attributes {tf_saved_model.semantics} {", *ops, "}"])


def _program(*lines):
    """`@up` adds 3, `@down` negates, and `@small` and `%small` ask whether a number is below 10."""
    small = [constant("ten", 10), f'%small = "tf.Less"(%x, %ten) : ({I64}, {I64}) -> tensor<i1>']
    return "\n".join([
        function("up", constant("c", 3), f'%r = "tf.AddV2"(%x, %c) : ({I64}, {I64}) -> {I64}'),
        function("down", f'%r = "tf.Neg"(%x) : ({I64}) -> {I64}'),
        f"func.func private @small(%x: {I64}) -> tensor<i1> {{", *small, "return %small : tensor<i1>", "}",
        f"func.func @main(%x: {I64}) -> {I64} {{", *small, f'%i = "tf.Cast"(%x) : ({I64}) -> tensor<i32>', *lines,
        f"return %r : {I64}", "}",
    ])  # fmt: skip


def _region(callee, argument="x", type=I64):
    label = f"^bb0(%y: {I64}):" if argument == "y" else ""
    return f'{{ {label} %v = func.call @{callee}(%{argument}) : ({I64}) -> {type}\n "tf.Yield"(%v) : ({type}) -> () }}'


_FLAG, _BRANCHES = "is_stateless = true", f"({_region('up')}, {_region('down')}) {{is_stateless = true}}"
_SAME = f'%r = "tf.Identity"(%x) : ({I64}) -> {I64}'
_LINES = {
    "Const": [constant("r", 7)],
    "NoOp": ['"tf.NoOp"() : () -> ()', _SAME],
    "Assert": [constant("t", "true", "tensor<i1>"), f'"tf.Assert"(%t, %x) : (tensor<i1>, {I64}) -> ()', _SAME],
    "LegacyCall PartitionedCall StatefulPartitionedCall": [f'%r = "tf.OP"(%x) {{f = @up}} : ({I64}) -> {I64}'],
    "If StatelessIf": [f'%r = "tf.OP"(%small, %x) {{then_branch = @up, else_branch = @down, {_FLAG}}} : (tensor<i1>, {I64}) -> {I64}'],
    "Case StatelessCase": [f'%r = "tf.OP"(%i, %x) {{branches = [@up, @down], {_FLAG}}} : (tensor<i32>, {I64}) -> {I64}'],
    "While StatelessWhile": [f'%r = "tf.OP"(%x) {{cond = @small, body = @up, {_FLAG}}} : ({I64}) -> {I64}'],
    "IfRegion": [f'%r = "tf.OP"(%small) {_BRANCHES} : (tensor<i1>) -> {I64}'],
    "CaseRegion": [f'%r = "tf.OP"(%i) {_BRANCHES} : (tensor<i32>) -> {I64}'],
    "WhileRegion": [f'%r = "tf.OP"(%x) ({_region("small", "y", "tensor<i1>")}, {_region("up", "y")}) {{{_FLAG}}} : ({I64}) -> {I64}'],
}  # fmt: skip
STRUCTURE = {
    op: _program(*lines).replace("tf.OP", f"tf.{op}") for ops, lines in _LINES.items() for op in ops.split()
}
"""A program for each op that is no kernel."""
