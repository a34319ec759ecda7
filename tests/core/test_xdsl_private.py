"""Each use of xDSL's private parts does what its public interface does, or would."""

import ast
import inspect
from functools import cache
from importlib import import_module
from io import StringIO
from pathlib import Path

import pytest
from xdsl.context import Context
from xdsl.dialects import arith, builtin, cf, func
from xdsl.interpreter import Interpreter, InterpreterFunctions, OpImplResult, register_impls
from xdsl.interpreters.arith import ArithFunctions
from xdsl.ir import Block, Operation
from xdsl.parser import Parser
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.printer import Printer
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer

from passwright.dialects.core import xdsl_private

ROOT = Path(__file__).parents[2]
FOLDERS = ("dialects", "formats", "passes", "interp", "proptest", "cli")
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
    assert list(xdsl_private.walk(module)) == list(module.walk())[1:]


def test_operand_values(add):
    assert list(xdsl_private.operand_values(add)) == list(add.operands)


def test_successor_blocks(add):
    assert list(xdsl_private.successor_blocks(add.next_op)) == list(add.next_op.successors) != []


def test_set_type(add):
    xdsl_private.set_type(add.result, builtin.i64)
    assert add.result.type == builtin.i64


def test_unchecked():
    assert xdsl_private.unchecked(builtin.IntAttr, data=3) == builtin.IntAttr(3)


def test_new_op(add):
    made = xdsl_private.new_op(arith.AddiOp, add.operands, add.result_types, add.properties)
    theirs = arith.AddiOp.create(operands=add.operands, result_types=add.result_types)
    assert vars(made).keys() <= vars(theirs).keys() and str(made) == str(theirs)
    assert [use.operation for use in add.lhs.uses].count(made) == 2


def test_append(add):
    block, ops = Block(), [add.clone(), add.clone()]
    for op in ops:
        xdsl_private.append(block, op)
    assert list(block.ops) == ops == list(reversed(block.ops))[::-1] and ops[1].parent is block


def test_clone(module):
    copy = xdsl_private.clone(module)
    assert str(copy) == str(module.clone())
    copy.verify()
    assert not {x for op in copy.walk() for x in op.operands} & {
        x for op in module.walk() for x in op.operands
    }


def test_implementations(module, add):
    functions = ArithFunctions()
    run = dict(xdsl_private.implementations(functions))[arith.AddiOp]
    two, four = (builtin.IntegerAttr(n, 32) for n in (2, 4))
    assert run(functions, Interpreter(module), add, (two, two)).values == (four,)


def test_set_implementations(module, add):
    @register_impls
    class Functions(InterpreterFunctions):
        pass

    xdsl_private.set_implementations(
        Functions, lambda _: [(arith.AddiOp, lambda *_: OpImplResult((7,), None))]
    )
    (interpreter := Interpreter(module)).register_implementations(Functions())
    assert interpreter.run_op(add, (0, 0)) == (7,)


def test_op_on_turn(add):
    (rewriter := PatternRewriter(add)).replace(add, [], [add.lhs])
    assert xdsl_private.op_on_turn(rewriter) is add


def test_known_op():
    (context := Context(allow_unregistered=True)).register_dialect("arith", lambda: arith.Arith)
    assert [xdsl_private.known_op(context, name) for name in ("arith.addi", "arith.nothing")] == [
        arith.AddiOp,
        None,
    ]


def test_next_text():
    parser = Parser(Context(), "first second")
    assert xdsl_private.next_text(parser) == parser.parse_identifier() == "first"


def test_resume():
    xdsl_private.resume(parser := Parser(Context(), "first second"), 5)
    assert parser.parse_identifier() == "second"


def test_bracketed_text():
    parser = Parser(Context(), "<a<b>> rest")
    assert (xdsl_private.bracketed_text(parser), parser.parse_identifier()) == ("a<b>", "rest")


def test_set_printed_name(add):
    xdsl_private.set_printed_name(printer := Printer(stream := StringIO()), add.result, "chosen")
    printer.print_ssa_value(add.result)
    assert stream.getvalue() == "%chosen"


def test_OpenPrinter(add):
    (printer := xdsl_private.OpenPrinter(StringIO())).print_ssa_value(add.result)
    assert add.result in printer.value_names and add.lhs not in printer.value_names
    assert int(printer.next_number()) + 1 == int(printer.next_number())


def test_likeness(add):
    twin = xdsl_private.clone(add)
    assert xdsl_private.likeness(twin) == xdsl_private.likeness(add)
    twin.attributes["note"] = twin.result.type
    assert xdsl_private.likeness(twin) != xdsl_private.likeness(add)


def test_set_exact_name(add):
    xdsl_private.set_exact_name(add.result, "y_1")
    assert add.result.name_hint == "y_1"


STEPS = [
    name for name, step in vars(xdsl_private.OpenParser).items() if getattr(step, "__name__", name) != name
]


@pytest.mark.parametrize("step", STEPS)
def test_OpenParser(step):
    seen = []

    def noting(self, *arguments, **settings):
        seen.append((self.token.text, self.open_dialects[-1]))
        return getattr(xdsl_private.OpenParser, step)(self, *arguments, **settings)

    text = '#a = 1\n%x = "d.op"() ({^a:}) {b = #d.c<0>, c = dense<1> : tensor<1x1xi8>} : () -> i1 loc(unknown)\n{-# #-}'
    (context := Context(allow_unregistered=True)).load_dialect(builtin.Builtin)
    parser = type("Noting", (xdsl_private.OpenParser,), {step: noting})(context, MLIRLexer(Input(text, "")))
    assert len(list(parser.parse_module().ops)) == 1 and seen


def test_each_has_a_test():
    own = (name for name, value in vars(xdsl_private).items() if inspect.getmodule(value) is xdsl_private)
    assert [name for name in own if name[0] != "_" and f"test_{name}" not in globals()] == []


def private(name):
    return name[0] == "_" and name[1] != "_"


def members(tree):
    """The private names that it reads or sets on anything, and its private methods."""
    for node in ast.walk(tree):
        methods = node.body if isinstance(node, ast.ClassDef) else ()
        yield from filter(private, (each.name for each in methods if isinstance(each, ast.FunctionDef)))
        yield from filter(private, [node.attr] if isinstance(node, ast.Attribute) else ())


@cache
def members_of(kind):
    return set(members(ast.parse(inspect.getsource(inspect.getmodule(kind)))))


def trespasses(module):
    """Private names of xDSL's that a module uses on another object, or in a class that inherits them."""
    theirs = set().union(
        *map(members_of, (Operation, Parser, *Parser.__mro__[1:3], Printer, Context, Interpreter))
    )
    tree = ast.parse(inspect.getsource(module))
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Attribute)
            and node.attr in theirs
            and getattr(node.value, "id", "") != "self"
        ):
            yield node.attr
        if isinstance(node, ast.ClassDef) and (kind := vars(module).get(node.name)):
            bases = [base for base in kind.__mro__ if base.__module__.startswith("xdsl.")]
            yield from set(members(node)) & set().union(*map(members_of, bases))


def test_no_other_file_reaches_into_xdsl_or_numpy():
    paths = (path.relative_to(ROOT) for folder in FOLDERS for path in (ROOT / folder).rglob("*.py"))
    modules = [
        import_module(".".join(["passwright", *path.with_suffix("").parts]).removesuffix(".__init__"))
        for path in paths
    ]
    assert not [module for module in modules if "numpy._core" in inspect.getsource(module)]
    found = {module: names for module in modules if (names := set(trespasses(module)))}
    assert list(found) == [xdsl_private], found
