"""Each use of xDSL's private parts does what its public interface does, or would."""

import ast
import inspect
from io import StringIO
from pathlib import Path

import pytest
from xdsl.context import Context
from xdsl.dialects import arith, builtin, cf, func
from xdsl.interpreter import Interpreter, InterpreterFunctions, OpImplResult, register_impls
from xdsl.interpreters.arith import ArithFunctions
from xdsl.ir import Block
from xdsl.parser import Parser
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.printer import Printer
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer

from passwright.dialects.core import xdsl_private as private

ROOT = Path(__file__).parents[2]
TEXT = """func.func @main(%x: i32) -> i32 {
  cf.br ^first
^second:
  return %y : i32
^first:
  %y = arith.addi %x, %x : i32
  cf.br ^second
}"""


@pytest.fixture
def module():
    context = Context()
    for dialect in (builtin.Builtin, func.Func, arith.Arith, cf.Cf):
        context.load_dialect(dialect)
    return Parser(context, TEXT).parse_module()


@pytest.fixture
def add(module):
    return next(op for op in module.walk() if isinstance(op, arith.AddiOp))


def test_walk(module):
    assert list(private.walk(module)) == list(module.walk())[1:]


def test_operand_values(add):
    assert list(private.operand_values(add)) == list(add.operands)


def test_successor_blocks(add):
    assert list(private.successor_blocks(add.next_op)) == list(add.next_op.successors) != []


def test_set_type(add):
    private.set_type(add.result, builtin.i64)
    assert add.result.type == builtin.i64


def test_unchecked():
    assert private.unchecked(builtin.IntAttr, data=3) == builtin.IntAttr(3)


def test_new_op(add):
    made = private.new_op(arith.AddiOp, add.operands, add.result_types, add.properties)
    theirs = arith.AddiOp.create(operands=add.operands, result_types=add.result_types)
    assert vars(made).keys() <= vars(theirs).keys() and str(made) == str(theirs)
    assert [use.operation for use in add.lhs.uses].count(made) == 2


def test_append(add):
    block, ops = Block(), [add.clone(), add.clone()]
    for op in ops:
        private.append(block, op)
    assert list(block.ops) == ops == list(reversed(block.ops))[::-1] and ops[1].parent is block


def test_clone(module):
    copy = private.clone(module)
    assert str(copy) == str(module.clone())
    copy.verify()
    assert not {x for op in copy.walk() for x in op.operands} & {
        x for op in module.walk() for x in op.operands
    }


def test_implementations(module, add):
    functions = ArithFunctions()
    run = dict(private.implementations(functions))[arith.AddiOp]
    two, four = (builtin.IntegerAttr(n, 32) for n in (2, 4))
    assert run(functions, Interpreter(module), add, (two, two)).values == (four,)


def test_set_implementations(module, add):
    @register_impls
    class Functions(InterpreterFunctions):
        pass

    private.set_implementations(Functions, lambda _: [(arith.AddiOp, lambda *_: OpImplResult((7,), None))])
    (interpreter := Interpreter(module)).register_implementations(Functions())
    assert interpreter.run_op(add, (0, 0)) == (7,)


def test_op_on_turn(add):
    (rewriter := PatternRewriter(add)).replace(add, [], [add.lhs])
    assert private.op_on_turn(rewriter) is add


def test_known_op():
    (context := Context(allow_unregistered=True)).register_dialect("arith", lambda: arith.Arith)
    assert [private.known_op(context, name) for name in ("arith.addi", "arith.nothing")] == [
        arith.AddiOp,
        None,
    ]


def test_next_text():
    parser = Parser(Context(), "first second")
    assert private.next_text(parser) == parser.parse_identifier() == "first"


def test_resume():
    private.resume(parser := Parser(Context(), "first second"), 5)
    assert parser.parse_identifier() == "second"


def test_bracketed_text():
    parser = Parser(Context(), "<a<b>> rest")
    assert (private.bracketed_text(parser), parser.parse_identifier()) == ("a<b>", "rest")


def test_set_printed_name(add):
    private.set_printed_name(printer := Printer(stream := StringIO()), add.result, "chosen")
    printer.print_ssa_value(add.result)
    assert stream.getvalue() == "%chosen"


def test_is_named(add):
    (printer := Printer(StringIO())).print_ssa_value(add.result)
    assert private.is_named(printer, add.result) and not private.is_named(printer, add.lhs)


def test_set_exact_name(add):
    private.set_exact_name(add.result, "y_1")
    assert add.result.name_hint == "y_1"


STEPS = [name for name, step in vars(private.OpenParser).items() if getattr(step, "__name__", name) != name]


@pytest.mark.parametrize("step", STEPS)
def test_OpenParser(step):
    seen = []

    def noting(self, *arguments, **settings):
        seen.append((self.token.text, self.open_dialects[-1]))
        return getattr(private.OpenParser, step)(self, *arguments, **settings)

    text = (
        '#a = 1\n%x = "d.op"() {b = #d.c<0>, c = dense<1> : tensor<1x1xi8>} : () -> i1 loc(unknown)\n{-# #-}'
    )
    (context := Context(allow_unregistered=True)).load_dialect(builtin.Builtin)
    parser = type("Noting", (private.OpenParser,), {step: noting})(context, MLIRLexer(Input(text, "")))
    assert len(list(parser.parse_module().ops)) == 1 and seen


def test_each_has_a_test():
    own = (name for name, value in vars(private).items() if inspect.getmodule(value) is private)
    assert [name for name in own if name[0] != "_" and f"test_{name}" not in globals()] == []


def private_names(tree):
    """Those that a file reads or sets on anything, and the methods that it defines."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            yield from (each.name for each in node.body if isinstance(each, ast.FunctionDef))


def test_no_other_file_reaches_into_xdsl_or_numpy():
    xdsl = Path(inspect.getfile(Parser)).parents[1]
    files = [*xdsl.glob("ir/*.py"), *xdsl.glob("parser/*.py")]
    files += [xdsl / f"{name}.py" for name in ("context", "interpreter", "pattern_rewriter", "printer")]
    theirs = {name for path in files for name in private_names(ast.parse(path.read_text()))}
    # Our own classes have members of these names too.
    theirs = {name for name in theirs if name[0] == "_" and name[1] != "_"} - {"_name"}
    for folder in ("dialects", "formats", "passes", "interp", "proptest", "cli"):
        for path in set((ROOT / folder).rglob("*.py")) - {Path(private.__file__)}:
            assert "numpy._core" not in (text := path.read_text()), path
            assert theirs.isdisjoint(private_names(ast.parse(text))), (
                path,
                theirs & {*private_names(ast.parse(text))},
            )
