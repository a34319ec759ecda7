"""`tensor`, `scf` and `shape`, mixed with dynamic StableHLO."""

from functools import partial

import numpy as np
import pytest
from standard.programs import PROGRAMS
from standard.support import function, in_mlir, same, ways
from xdsl.dialects import arith, scf, tensor

from passwright import formats
from passwright.dialects import PasswrightError
from passwright.dialects.core.errors import ExecutionError, InvalidIR, LimitExceeded
from passwright.dialects.core.registry import is_target
from passwright.dialects.core.structure import is_terminator, walk
from passwright.dialects.standard.ops import OPS, is_elementwise
from passwright.interp import Runner
from passwright.interp.program import Program
from passwright.interp.registry import own_kernel
from passwright.interp.stepper import Stepper

INPUTS = [
    (start + np.arange(np.prod(shape), dtype="f4")).reshape(shape)
    for start, shape in ((-2, (2, 3)), (1, (2, 3)), (3, (1, 2)), (1, (3, 5)))
]


class Unlowered(Program):
    """The lowering would fold many of these ops before their kernels ran."""

    def bind(self, op):
        return super().bind(op) if is_target(op) else (own_kernel(op), True)


@pytest.mark.parametrize("ops", PROGRAMS, ids=list(PROGRAMS))
def test_a_program_is_right_at_each_size(ops):
    text, expected = PROGRAMS[ops]
    module = formats.parse(text)
    for executable in (*ways(module, xla=True), partial(Stepper(Unlowered(module)).call, "main")):
        for x in INPUTS:
            results = executable(x)
            for got, wanted in zip(results, expected(x) if len(results) > 1 else [expected(x)], strict=True):
                same(got, np.asarray(wanted, got.dtype))


@pytest.mark.parametrize("ops", PROGRAMS)
def test_mlir_reads_our_text_and_we_read_its(ops):
    theirs = in_mlir(text := PROGRAMS[ops][0]).operation
    for generic in (False, True):
        module = formats.parse(theirs.get_asm(print_generic_op_form=generic))
        assert str(in_mlir(formats.to_text(module, generic=generic))) == str(theirs)
    lowered = Runner().compile(formats.parse(text)).lower(INPUTS[2])
    in_mlir(formats.to_text(lowered))


def test_no_op_is_left_out():
    left = {name for name, kind in OPS.items() if not is_elementwise(name) and not is_terminator(kind)}
    assert left - {op for ops in PROGRAMS for op in ops.split("+")} == {"scf.parallel"}


def test_shape_arithmetic_leaves_static_stablehlo():
    text = function(
        "%x: tensor<?xf32>",
        """%c0 = arith.constant 0 : index  %n = tensor.dim %x, %c0 : tensor<?xf32>
        %i = arith.index_cast %n : index to i32  %f = arith.sitofp %i : i32 to f32
        %count = tensor.from_elements %f : tensor<f32>  %s = shape.shape_of %x : tensor<?xf32> -> tensor<?xindex>
        %w = shape.cstr_broadcastable %s, %s : tensor<?xindex>, tensor<?xindex>
        %r = shape.assuming %w -> tensor<?xf32> {
          %t = tensor.cast %s : tensor<?xindex> to tensor<1xindex>
          %b = stablehlo.dynamic_broadcast_in_dim %count, %t, dims = [] : (tensor<f32>, tensor<1xindex>) -> tensor<?xf32>
          %y = stablehlo.divide %x, %b : tensor<?xf32>  shape.assuming_yield %y : tensor<?xf32> }""",
        ["tensor<?xf32>"],
    )
    executable, x = Runner().compile(formats.parse(text)), np.float32([2, 6])
    lowered = executable.lower(x)
    assert {op.dialect_name() for op in walk(lowered)} == {"func", "stablehlo"}
    assert "?" not in formats.to_text(lowered)
    same(Runner().compile(lowered)(x)[0], x / 2)


def on_vector(body, result="tensor<?xf32>"):
    """With `%x`, a vector, and `%i`, an index."""
    text = function("%x: $V, %i: index", f"%c1 = arith.constant 1 : index\n{body}", [result])
    return formats.parse(text.replace("$V", "tensor<?xf32>").replace("$E", "tensor<1xindex>"))


SHAPES = "%s = shape.shape_of %x : $V -> $E  %t = tensor.from_elements %i : $E"
KEPT = "%r = arith.negf %x : $V"
FAILURES = [
    ("%e = tensor.extract %x[%i] : $V  %r = tensor.splat %e[%c1] : $V", (-1, 3), "outside"),
    ("%e = arith.constant 1.0 : f32  %r = tensor.insert %e into %x[%i] : $V", (-1, 3), "outside"),
    ("%n = tensor.dim %x, %i : $V  %r = tensor.empty(%n) : $V", (-1, 1), "no axis"),
    ("%r = tensor.empty(%i) : $V", (-1,), "cannot have the shape"),
    ("%r = tensor.extract_slice %x[%i] [%c1] [1] : $V to $V", (-1, 3), "leave an axis"),
    ("%r = tensor.extract_slice %x[1] [%i] [1] : $V to $V", (-1, 3), "leave an axis|negative"),
    ("%r = tensor.insert_slice %x into %x[0] [%i] [1] : $V into $V", (2,), "does not fill"),
    (f"{SHAPES} %r = tensor.reshape %x(%t) : ($V, $E) -> $V", (-1, 2), "cannot"),
    ("%y = tensor.cast %x : $V to tensor<2xf32>  %r = tensor.cast %y : tensor<2xf32> to $V", (0,), "cannot"),
    ("%y = tensor.empty(%i) : $V  %r = arith.addf %x, %y : $V", (1,), "one shape"),
    (f"{SHAPES} %w = shape.cstr_eq %s, %t : $E, $E  {KEPT}", (1,), "differ"),
    (f"{SHAPES} %w = shape.cstr_broadcastable %s, %t : $E, $E  {KEPT}", (0, 2), "do not broadcast"),
    (f'%p = arith.cmpi eq, %i, %c1 : index  %w = shape.cstr_require %p, "not one"  {KEPT}', (0,), "not one"),
    (
        "%w = shape.const_witness false  %r = shape.assuming %w -> $V { shape.assuming_yield %x : $V }",
        (0,),
        "false",
    ),
    (
        "%r = scf.for %j = %c1 to %c1 step %i iter_args(%a = %x) -> $V { scf.yield %a : $V }",
        (0, -1),
        "positive",
    ),
]


@pytest.mark.parametrize(("body", "indices", "message"), FAILURES, ids=range(len(FAILURES)))
def test_what_is_out_of_range_is_an_error(body, indices, message):
    for executable in ways(on_vector(body)):
        for index in indices:
            with pytest.raises(ExecutionError, match=message):
                executable(np.float32([1, 2, 3]), index)


@pytest.mark.parametrize(
    "body",
    [
        "%r = tensor.empty(%i) : $V",
        "%r = scf.for %j = %c1 to %i step %c1 iter_args(%a = %x) -> $V { scf.yield %a : $V }",
        """%r = scf.while (%a = %x) : ($V) -> $V { %p = arith.constant true  scf.condition(%p) %a : $V }
        do { ^bb(%a: $V): scf.yield %a : $V }""",
    ],
    ids=["bytes", "for", "while"],
)
def test_limits_hold(body, monkeypatch):
    monkeypatch.setenv("PASSWRIGHT_MAX_LOOP_STEPS", "50")
    monkeypatch.setenv("PASSWRIGHT_MAX_TENSOR_BYTES", "200")
    for executable in ways(on_vector(body)):
        with pytest.raises(LimitExceeded):
            executable(np.float32([1]), 52)


def test_a_parallel_loop_is_refused_by_name():
    loop = """"scf.parallel"(%i, %i, %c1) <{operandSegmentSizes = array<i32: 1, 1, 1, 0>}>
    ({ ^bb(%j: index): scf.reduce }) : (index, index, index) -> ()"""
    with pytest.raises(PasswrightError, match=r"no kernel and no lowering: scf\.parallel"):
        Runner().compile(on_vector(f"{loop} {KEPT}"))


@pytest.mark.parametrize("generic", [False, True])
def test_an_expansion_may_lack_its_output_shape(generic):
    module = on_vector("%r = tensor.expand_shape %x [[0, 1]] : $V into tensor<?x2xf32>", "tensor<?x2xf32>")
    for executable in ways(formats.parse(formats.to_text(module, generic=generic))):
        same(executable(x := np.float32([1, 2, 3, 4, 5, 6]), 0)[0], x.reshape(3, 2))
        with pytest.raises(ExecutionError, match="cannot become"):
            executable(x[1:], 0)


ARGUMENTS = "%p: i1, %i: i32, %f: f32, %n: index, %t: tensor<4xf32>, %s: tensor<1xindex>"
STOCK = {
    "arith.cmpi slt, %i, %i : i32": arith.CmpiOp,
    "arith.cmpf olt, %f, %f fastmath<nnan> : f32": arith.CmpfOp,
    "arith.select %p, %t, %t : tensor<4xf32>": arith.SelectOp,
    "arith.trunci %i : i32 to i8": arith.TruncIOp,
    "arith.extf %t : tensor<4xf32> to tensor<4xf64>": arith.ExtFOp,
    "arith.index_cast %i : i32 to index": arith.IndexCastOp,
    "tensor.reshape %t(%s) : (tensor<4xf32>, tensor<1xindex>) -> tensor<4xf32>": tensor.ReshapeOp,
    "tensor.expand_shape %t [[0, 1]] : tensor<4xf32> into tensor<2x2xf32>": tensor.ExpandShapeOp,
    "scf.if %p -> i32 { scf.yield %i : i32 } else { scf.yield %i : i32 }": scf.IfOp,
    "scf.for %j = %n to %n step %n iter_args(%a = %f) -> f32 { scf.yield %a : f32 }": scf.ForOp,
}


def holding(line):
    return f"func.func @main({ARGUMENTS}) {{ %r = {line}\n return }}"


@pytest.mark.parametrize("line", STOCK, ids=lambda line: line.split()[0])
def test_what_xdsl_takes_is_of_its_class(line):
    ours = formats.to_text(module := formats.parse(holding(line)))
    for each in (module, formats.parse(in_mlir(ours).operation.get_asm(print_generic_op_form=True))):
        assert type(next(walk(each)).body.block.first_op) is STOCK[line]


@pytest.mark.parametrize(
    "line",
    [
        '"arith.cmpf"(%t, %t) <{predicate = 1}> : (tensor<4xf32>, tensor<4xf32>) -> i1',
        '"arith.cmpi"(%i, %i) <{predicate = 10}> : (i32, i32) -> i1',
        '"arith.select"(%p, %i, %f) : (i1, i32, f32) -> f32',
        "arith.fptosi %t : tensor<4xf32> to tensor<2xi32>",
        "arith.extf %f : f32 to f16",
        "arith.index_castui %i : i32 to i64",
        "tensor.bitcast %t : tensor<4xf32> to tensor<4xi8>",
        "tensor.reshape %t(%s) : (tensor<4xf32>, tensor<1xindex>) -> tensor<?x?xf32>",
        "tensor.generate { ^bb(%j: index): tensor.yield %j : index } : tensor<2xf32>",
        "shape.const_shape [1, 2] : tensor<3xindex>",
    ],
    ids=lambda line: line.split()[0],
)
def test_what_mlir_refuses_is_invalid(line):
    with pytest.raises(InvalidIR):
        formats.parse(holding(line))
    with pytest.raises(Exception, match="error"):
        in_mlir(holding(line))


def test_the_shape_of_a_static_tensor_is_a_constant_too():
    body = """%s = shape.shape_of %x : tensor<99xf32> -> tensor<1xindex>
    %r = stablehlo.dynamic_iota %s, dim = 0 : (tensor<1xindex>) -> tensor<?xf32>"""
    executable = Runner().compile(formats.parse(function("%x: tensor<99xf32>", body, ["tensor<?xf32>"])))
    names = [op.name for op in walk(executable.lower(np.zeros(99, "f4")))]
    assert names == ["func.func", "stablehlo.iota", "func.return"]


def test_shapes_and_sizes_may_be_arguments():
    body = """%t = shape.broadcast %s, %s : !shape.shape, !shape.shape -> tensor<?xindex>
    %r = shape.get_extent %t, %i : tensor<?xindex>, !shape.size -> !shape.size"""
    module = formats.parse(function("%s: !shape.shape, %i: !shape.size", body, ["!shape.size"]))
    for executable in ways(module, xla=True):
        assert executable([4, 5], 1) == executable(np.array([5]), np.int64(0)) == (5,)


@pytest.mark.parametrize("type", ["i5", "vector<2xi8>"])
def test_a_type_that_numpy_lacks_is_refused(type):
    module = formats.parse(function(f"%x: {type}", f"%r = arith.addi %x, %x : {type}", [type]))
    with pytest.raises(PasswrightError, match=f"'arith.addi': {type}"):
        Runner().compile(module)(np.int8([15, 1]))
