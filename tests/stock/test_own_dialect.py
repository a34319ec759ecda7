"""A user's IRDL dialect in rules, in the runner, in the search and in the commands."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IntegerAttr, i32, i64
from xdsl.interpreter import InterpreterFunctions, impl, register_impls
from xdsl.interpreters.memref import MemRefFunctions
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.ir import Block, Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from passwright import formats
from passwright.dialects import ExecutionError, InvalidInput, Unsupported, register_dialect
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.registry import REGISTRY
from passwright.dialects.core.structure import walk
from passwright.interp import Runner
from passwright.passes import require, rule
from passwright.proptest import Counterexample, check_pass
from stock import toy
from stock.toy import AverageOp, DivideOp, MatmulOp, PermuteOp, PickOp, TimesOp
from support import check_pipeline


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    """Other tests draw from every dialect that there is."""
    for table in ("_named", "_owners", "factories"):
        monkeypatch.setattr(REGISTRY, table, dict(getattr(REGISTRY, table)))
    register_dialect(toy.TOY, toy.ToyFunctions)


def run(text, *inputs, **options):
    return [x.tolist() for x in Runner().compile(formats.parse(text), **options)(*inputs)]


MIXED = """func.func @main(%x: tensor<?x2xf32>, %n: i32) -> (tensor<2x?xf32>, tensor<?x2xf32>, i32) {
  %a = stablehlo.negate %x : tensor<?x2xf32>
  %b = "toy.divide"(%a) <{inverse = 0.5 : f32}> : (tensor<?x2xf32>) -> tensor<?x2xf32>
  %c = "toy.permute"(%b) <{order = array<i64: 1, 0>}> : (tensor<?x2xf32>) -> tensor<2x?xf32>
  %d = stablehlo.abs %c : tensor<2x?xf32>
  %m = "toy.times"(%n) <{factor = 3 : i32}> : (i32) -> i32
  return %d, %a, %m : tensor<2x?xf32>, tensor<?x2xf32>, i32
}"""


@pytest.mark.parametrize("optimize", [True, False])
def test_it_runs_among_stablehlo_on_tensors_and_scalars(optimize):
    assert run(MIXED, [[2, 4]], 2**30, optimize=optimize) == [[[1], [2]], [[-2, -4]], -(2**30)]


def test_it_runs_between_stretches_of_xla():
    results = Runner("xla").compile(formats.parse(MIXED))([[2, 4], [6, 8]], 5)
    assert [x.tolist() for x in results] == [[[1, 3], [2, 4]], [[-2, -4], [-6, -8]], 15]


@pytest.mark.parametrize("optimize", [True, False])
def test_regions_terminators_and_types_of_its_own(optimize):
    text = """func.func @main(%n: i32, %k: i32) -> i32 {
      %b = "toy.box"(%n) : (i32) -> !toy.box
      %y = "toy.twice"(%b) ({ ^bb0(%x: i32):
        %p = arith.muli %x, %k : i32
        "toy.give"(%p) : (i32) -> ()
      }) : (!toy.box) -> i32
      return %y : i32
    }"""
    assert run(text, 2, 10, optimize=optimize) == [(2 * 10 + 1) * 10 + 1]


def test_functions_written_for_shaped_arrays_get_them():
    @irdl_op_definition
    class FlipOp(IRDLOperation):
        name = "shaped.flip"
        input, result = operand_def(), result_def()

    @register_impls
    class Functions(InterpreterFunctions):
        @impl(FlipOp)
        def flip(self, interpreter, op, args):
            assert isinstance(args[0], ShapedArray)
            return (args[0].transposed(0, 1),)

    register_dialect(Dialect("shaped", [FlipOp]), Functions())
    text = """func.func @main(%x: tensor<1x2xf64>) -> tensor<2x1xf64> {
      %y = "shaped.flip"(%x) : (tensor<1x2xf64>) -> tensor<2x1xf64>
      return %y : tensor<2x1xf64> }"""
    assert run(text, [[1, 2]]) == [[[1], [2]]]


def test_xdsls_own_functions_run_one_of_its_own_dialects():
    register_dialect(memref.MemRef, MemRefFunctions)
    text = """func.func @main(%x: f32, %i: index) -> f32 {
      %m = memref.alloc() : memref<4xf32>
      memref.store %x, %m[%i] : memref<4xf32>
      %y = memref.load %m[%i] : memref<4xf32>
      %z = arith.addf %y, %y : f32
      return %z : f32 }"""
    assert run(text, 1.5, 2) == [3]


def test_a_wrong_or_missing_implementation_is_named():
    with pytest.raises(
        ExecutionError, match=r":4:.*'toy.permute'.* gives float32\[1, 2\] for a tensor<2x\?xf32>"
    ):
        run(MIXED.replace("1, 0", "0, 1"), [[2, 4]], 0)
    with pytest.raises(Unsupported, match=r"no kernel and no lowering: toy\.mystery"):
        run('func.func @main() -> i32 { %y = "toy.mystery"() : () -> i32\n return %y : i32 }')


@pytest.mark.parametrize("name", ["stablehlo", "arith", "func"])
def test_a_name_that_is_taken_is_refused(name):
    with pytest.raises(InvalidInput, match=f"already a dialect named '{name}'"):
        register_dialect(Dialect(name))


@rule(lambda x, a, b: TimesOp(a, TimesOp(b, x)))
def merge_times(x, a, b):
    return TimesOp(a * b, x)


@rule(lambda x: AverageOp(x, 0))
def halve(x):
    return arith.ShRSIOp(x, 1)


@rule(lambda x, y: arith.SubiOp(arith.AddiOp(x, y), y))
def cancel(x, y):
    return AverageOp(x, x)


@rule(lambda x, y: arith.CmpiOp(x, y, "sgt"))
def turn_round(x, y):
    return y < x


@rule(lambda x, type: arith.ExtUIOp(x, type))
def extend_in_steps(x, type):
    require(x.dtype == np.int8 and type.dtype == np.int64, "it is short")
    return arith.ExtSIOp(arith.ExtUIOp(x, i32), type)


@rule(lambda x: arith.MuliOp(x, arith.ConstantOp(IntegerAttr(0, i64))))
def by_hand(x):
    return arith.ConstantOp(IntegerAttr(0, x.ssa.type))


def test_op_classes_in_patterns_and_replacements():
    check_pipeline(
        [merge_times, halve, cancel, turn_round, extend_in_steps, by_hand],
        """func.func @main(%x: i32, %y: i32, %b: i8) -> (i32, i1, i1, i64, i32) {
          %zero = arith.constant 0 : i32
          %0 = "toy.times"(%x) <{factor = 3 : i32}> : (i32) -> i32
          %1 = "toy.times"(%0) <{factor = 5 : i32}> : (i32) -> i32
          %2 = toy.average %zero, %1 : i32
          %3 = arith.addi %y, %2 : i32
          %4 = arith.subi %3, %y : i32
          %5 = arith.cmpi sgt, %x, %y : i32
          %6 = arith.cmpi ugt, %x, %y : i32
          %7 = arith.extui %b : i8 to i64
          %8 = arith.muli %x, %zero : i32
          return %4, %5, %6, %7, %8 : i32, i1, i1, i64, i32
        }
        // CHECK: func.func
        // CHECK-NEXT: %[[T:.*]] = "toy.times"(%x) <{factor = 15 : i32}>
        // CHECK-NEXT: %[[ONE:.*]] = arith.constant 1 : i32
        // CHECK-NEXT: %[[H:.*]] = arith.shrsi %[[T]], %[[ONE]] : i32
        // CHECK-NEXT: toy.average %[[H]], %[[H]] : i32
        // CHECK-NEXT: arith.cmpi slt, %y, %x
        // CHECK-NEXT: arith.cmpi ugt, %x, %y
        // CHECK-NEXT: arith.extui %b : i8 to i32
        // CHECK-NEXT: arith.extsi %{{.*}} : i32 to i64
        // CHECK-NEXT: arith.constant 0 : i32
        // CHECK-NEXT: func.return
        """,
    )


def test_outside_a_rule_a_class_builds_as_it_always_did():
    x = Block(arg_types=[i32]).args[0]
    assert type(op := arith.AddiOp(x, x)) is arith.AddiOp and op.parent is None


def test_a_pattern_that_cannot_work_is_refused():
    with pytest.raises(InvalidInput, match=r"hides what becomes of its arguments.* inverse"):
        rule(lambda x, d: DivideOp(x, d))(lambda x, d: x)
    with pytest.raises(InvalidInput, match="no attribute `invers`"):
        rule(lambda x, d: DivideOp(x, invers=d))(lambda x, d: x)


def sound_and_faulty():
    """Each function is sound unless `faulty`."""

    def average(x, y, faulty):
        return arith.ShRSIOp(x + y, 1) if faulty else (x & y) + arith.ShRSIOp(x ^ y, 1)

    def matmul(a, b, faulty):
        return b @ a if faulty and a.shape == b.shape else a @ b

    def permute(x, order, faulty):
        return hlo.transpose(x, permutation=np.argsort(order) if faulty else order)

    def pick(first, *others, mode, faulty):
        require(first.kind == "i", "NumPy does not order zeros")
        for x in others:
            first = (hlo.minimum if mode == "lowest" and not faulty else hlo.maximum)(first, x)
        return first

    def times(x, a, b, faulty):
        return TimesOp(a + b if faulty else a * b, x)

    def activate(x, function, faulty):
        return arith.MaxSIOp(x, 0) if function == "relu" else x if faulty else -x

    def fuse(x, k, faulty):
        return DivideOp(x, inverse=k if faulty else -k)

    return {
        "average": (AverageOp, lambda f: lambda x, y: (require(x.kind == "i", "i1"), average(x, y, f))[1]),
        "activate": (toy.ActivateOp, lambda f: lambda x, *, function: activate(x, function, f)),
        "matmul": (MatmulOp, lambda f: lambda a, b: matmul(a, b, f)),
        "permute": (PermuteOp, lambda f: lambda x, *, order: permute(x, order, f)),
        "pick": (PickOp, lambda f: lambda *xs, mode: pick(*xs, mode=mode, faulty=f)),
        "times": (lambda x, a, b: TimesOp(a, TimesOp(b, x)), lambda f: lambda x, a, b: times(x, a, b, f)),
        "fuse": (lambda x, k: hlo.negate(DivideOp(x, inverse=k)), lambda f: lambda x, k: fuse(x, k, f)),
    }


@pytest.mark.parametrize("name", sound_and_faulty())
def test_programs_are_drawn_from_the_constraints(name):
    pattern, make = sound_and_faulty()[name]
    assert check_pass(rule(pattern)(make(False)), max_examples=15, seed=0).tested == 15
    with pytest.raises(Counterexample) as found:
        check_pass(rule(pattern)(make(True)), seed=0)
    assert "raised" not in str(found.value)
    assert sum(op.dialect_name() != "func" for op in walk(found.value.before)) <= 3


class DropZero(RewritePattern):
    def __init__(self, sides):
        self.sides = sides

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.SubiOp, rewriter: PatternRewriter):
        for side in self.sides:
            maker = op.operands[side].owner
            if (
                isinstance(maker, arith.ConstantOp)
                and isinstance(maker.value, IntegerAttr)
                and not maker.value
            ):
                return rewriter.replace(op, [], [op.operands[1 - side]])
        return None


def test_a_plain_pattern_on_arith_needs_only_ops():
    assert check_pass(DropZero([1]), ops=["arith.subi"], max_examples=20, seed=0).fired["DropZero"] >= 20
    with pytest.raises(
        Counterexample, match=r"DropZero on arith\.subi is wrong: result #0 is -1 before and 1 after"
    ):
        check_pass(DropZero([0, 1]), ops=["arith.subi"], seed=0)


def test_an_op_that_cannot_be_drawn_is_named():
    with pytest.raises(InvalidInput, match=r"toy\.twice cannot be drawn"):
        check_pass("cse", ops=[toy.TwiceOp])


WRONG = """
from stock.toy import TOY, TimesOp, ToyFunctions
from passwright.passes import rule

@rule(lambda x: TimesOp(3, x))
def thrice(x):
    return x + x
"""


def passwright(*words, path=""):
    env = os.environ | {"PYTHONPATH": os.pathsep.join([path, str(Path(__file__).parents[1]), *sys.path])}
    command = [Path(sys.executable).with_name("passwright"), *words]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    return done.stdout + done.stderr


@pytest.mark.slow
def test_the_commands_take_a_dialect_from_a_loaded_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("wrong.py").write_text(WRONG)
    Path("model.mlir").write_text(MIXED)
    common = ["model.mlir", "--load", "wrong.py", "-p", "thrice"]
    assert "arith.addi %n, %n" in passwright("opt", *common)
    assert "rule thrice on toy.times" in passwright("bisect", *common, "[[1, 2]]", "7")
    smallest = passwright("reduce", *common, "[[1, 2]]", "7", "-o", "small.mlir")
    assert "toy.times" in smallest and "toy.divide" not in smallest
    assert "result #0 is 3 before and 2 after" in passwright("replay", "small.mlir", "--load", "wrong.py")
    assert "wrote" in passwright("view", *common) and "thrice" in Path("model.html").read_text()
    assert "unsupported: nothing" in passwright("inspect", *common)


def test_an_installed_package_offers_a_dialect(tmp_path):
    (info := tmp_path / "toy-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[passwright.dialects]\ntoy = stock.toy\n")
    (model := tmp_path / "model.mlir").write_text(MIXED)
    assert "result2: int32\n21" in passwright("run", model, "[[1, 2]]", "7", path=str(tmp_path))
