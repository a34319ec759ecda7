"""Reads a pipeline and runs it."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import RewritePattern
from xdsl.rewriter import Rewriter
from xdsl.utils.arg_spec import ArgSpec, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError, ShrinkException

from ...dialects.core.context import make_context, multiverse
from ...dialects.core.errors import InvalidInput, PassError, PasswrightError
from ...dialects.core.modules import taken_apart
from ...dialects.core.progress import long_work
from ...dialects.core.structure import functions_of, referenced_from
from ...dialects.core.verifier import verify
from .driver import RuleSet, name_of
from .plugins import plugins
from .registry import NAMED_PIPELINES, PASSES
from .session import current_session

Pipeline: TypeAlias = (
    "str | ModulePass | RewritePattern | type[ModulePass | RewritePattern] | Iterable[Pipeline]"
)

# A pass with its options, a nesting's opening, or a separator.
_PIECE = re.compile(
    r'\s*(?:(?P<scope>[\w.]+)\s*\(|(?P<end>\))|,|(?P<spec>(?:\{(?:"[^"]*"|[^"}])*\}|[^,(){}])+))'
)
_BARE_VALUE = re.compile(r'"(?:[^"\\]|\\.)*"|(?<=[=,])([^\s"{},=]+)')


class PartlyDone(UserWarning):
    """A pass succeeded, but left some of its work."""


def _quoted(value: re.Match[str]) -> str:
    """xDSL wants quotes around `com.microsoft` and `x:1x3`. MLIR does not."""
    is_plain = value[1] is None or re.fullmatch(r"[-+]?\d+(\.\d*([eE][-+]?\d+)?)?|[a-zA-Z_][\w-]*", value[1])
    return value[0] if is_plain else f'"{value[1]}"'


@dataclass(frozen=True)
class RulesPass(ModulePass):
    rules: RuleSet
    label: str = ""

    @property
    def name(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.label or "+".join(map(name_of, self.rules))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        self.rules.apply(op)


@dataclass(frozen=True)
class _OnFunctions(ModulePass):
    """`func.func(...)`: the pass sees one function at a time, and of those that it names only declarations."""

    inner: ModulePass

    @property
    def name(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return f"func.func({spelling(self.inner)})"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = functions_of(op)
        for name, function in functions.items():
            named = {symbol for symbol in referenced_from(function) if symbol in functions}
            types = {symbol: functions[symbol].function_type for symbol in sorted(named - {name})}
            others = [FuncOp.external(symbol, t.inputs.data, t.outputs.data) for symbol, t in types.items()]
            self.inner.apply(ctx, alone := ModuleOp([function.clone(), *others], dict(op.attributes)))
            if (rewritten := functions_of(alone).get(name)) is not None:
                rewritten.detach()
                Rewriter.replace_op(function, rewritten)


def available_passes() -> Mapping[str, Callable[[], type[ModulePass]]]:
    return multiverse().all_passes | PASSES


def spelling(each: ModulePass) -> str:
    """The pass as a pipeline names it."""
    if isinstance(each, RulesPass | _OnFunctions):
        return each.name
    try:
        return str(each.spec())
    except Exception:  # its fields are not ones that a command line could give
        return each.name


def passes_of(pipeline: Pipeline) -> list[ModulePass]:
    match pipeline:
        case str():
            return _parse(pipeline)
        case ModulePass():
            return [pipeline]
        case type():
            return passes_of(pipeline())
        case RewritePattern():
            return [RulesPass(RuleSet(pipeline))]
        case Iterable():
            parts = list(pipeline)
            if parts and all(isinstance(part, RewritePattern) for part in parts):
                return passes_of(RuleSet(parts))  # pyright: ignore[reportArgumentType]
            return [each for part in parts for each in passes_of(part)]
        case _:
            raise InvalidInput(f"{pipeline!r} is not a pipeline, a pass or a pattern")


def _parse(text: str) -> list[ModulePass]:
    passes: list[ModulePass] = []
    scopes: list[str] = []
    position, text = 0, text.strip()
    while position < len(text):
        piece = _PIECE.match(text, position)
        if piece is None or (piece["end"] and not scopes):
            raise InvalidInput(f"cannot read the pipeline from '{text[position:]}'")
        position = piece.end()
        if piece["scope"] not in (None, "builtin.module", "func.func"):
            raise InvalidInput(f"a pipeline nests on builtin.module or func.func, not on {piece['scope']}")
        if piece["scope"]:
            scopes.append(piece["scope"])
        elif piece["end"]:
            scopes.pop()
        elif piece["spec"]:
            named = _named(piece["spec"].strip())
            passes += map(_OnFunctions, named) if "func.func" in scopes else named
    if scopes:
        raise InvalidInput(f"the pipeline does not close '{scopes[-1]}('")
    return passes


def _spec(text: str) -> ArgSpec:
    return next(parse_pipeline(_BARE_VALUE.sub(_quoted, text)))


def _with_options(members: Sequence[ModulePass], spec: ArgSpec) -> list[ModulePass]:
    """The passes of a named pipeline. Each gets those of the options that it has."""
    options, known = spec.normalize_parameter_names().parameters, set[str]()

    def configured(each: ModulePass) -> ModulePass:
        if isinstance(each, _OnFunctions):
            return _OnFunctions(configured(each.inner))
        if isinstance(each, RulesPass):
            return each
        known.update(own := {field.name for field in fields(each) if field.init} - {"name"})
        given = {name: value for name, value in options.items() if name in own}
        return each.from_spec(ArgSpec(each.name, each.spec().parameters | given)) if given else each

    passes = list(map(configured, members))
    if unknown := [name for name in options if name not in known]:
        choices = f"its options are {', '.join(sorted(known))}" if known else "it takes none"
        raise InvalidInput(f"the pipeline '{spec.name}' has no option '{unknown[0]}': {choices}")
    return passes


def _named(text: str) -> Iterator[ModulePass]:
    name, available, own = text.partition("{")[0].strip(), available_passes(), plugins()
    members = [own.get(part) or own.get(part.replace("-", "_")) for part in name.split("+")]
    try:
        if isinstance(members[0], ModulePass) and text == name and len(members) == 1:
            yield members[0]
        elif any(isinstance(m, ModulePass) for m in members):
            raise ValueError("it takes no options, and is no rule")
        elif all(isinstance(m, RewritePattern) or (m and issubclass(m, RewritePattern)) for m in members):
            yield RulesPass(RuleSet(*(m() if isinstance(m, type) else m for m in members)), name)  # pyright: ignore[reportArgumentType]
        elif name in own or name in available:
            yield (own.get(name) or available[name]()).from_spec(_spec(text))
        elif name in NAMED_PIPELINES:
            yield from _with_options(_parse(NAMED_PIPELINES[name]), _spec(text))
        else:
            close = difflib.get_close_matches(name, [*available, *own, *NAMED_PIPELINES], 1)
            raise InvalidInput(f"there is no pass named '{name}'" + "".join(f": try '{c}'" for c in close))
    except (ArgSpecParseError, ValueError, TypeError) as error:
        raise InvalidInput(f"cannot make the pass '{text}': {error}") from None


def _apply(each: ModulePass, context: Context, root: ModuleOp) -> None:
    """Our passes take one program at a time. Any other gets the whole file, as it would from xDSL."""
    if not any(kind.__module__.startswith("passwright.") for kind in type(each).__mro__):
        each.apply(context, root)
        return
    with taken_apart(root) as programs:
        for program in programs:
            each.apply(context, program)


def run_passes(module: ModuleOp, passes: Sequence[ModulePass], verifies: bool = True) -> None:
    context = make_context(allow_unregistered=True)
    for each in passes:
        with current_session().running(each, module), long_work(each.name):
            try:
                _apply(each, context, module)
            except (PasswrightError, ShrinkException):
                raise
            except Exception as error:
                raise PassError(f"pass {each.name} raised {type(error).__name__}: {error}") from error
            if verifies:
                verify_after(each, module)


def verify_after(each: ModulePass, module: ModuleOp) -> None:
    try:
        verify(module)
    except Exception as error:  # a pass can leave what no parser would make
        raise PassError(f"pass {each.name} left invalid IR: {error}") from error


def run_pipeline(module: ModuleOp, pipeline: Pipeline) -> None:
    """Run passes in place, verifying after each. A string has `xdsl-opt`'s syntax, or MLIR's nested one."""
    run_passes(module, passes_of(pipeline))
