"""What a user's code mentions: its numbers, strings and classes are worth drawing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any

from xdsl.ir import Attribute

from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import OpDef


def _functions(author: Any) -> Iterator[FunctionType]:
    for member in vars(author).values() if isinstance(author, type) else [author]:
        if isinstance(member := getattr(member, "__func__", member), FunctionType):
            yield member


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, CodeType):
        yield from _flat(value.co_consts)
    elif isinstance(value, tuple | list | set | frozenset | dict):
        for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
            yield from _flat([item, value[item]] if isinstance(value, dict) else item)
    else:
        yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _named(function: FunctionType) -> Iterator[Any]:
    names = list(_names(function.__code__))
    named = [function.__globals__.get(name) for name in names]
    for module in [each for each in named if isinstance(each, ModuleType)]:
        # Our dialects make their ops on demand. Another module might import or warn.
        is_ours = module.__name__.startswith("passwright.dialects.")
        for name in names:
            with suppress(AttributeError, LookupError, PasswrightError):
                value = getattr(module, name) if is_ours else vars(module)[name]
                named += [value] * isinstance(value, type | OpDef | Attribute | float)
    with suppress(ValueError):  # a cell may be empty
        named += [cell.cell_contents for cell in function.__closure__ or ()]
    defaults = function.__defaults__ or (), [*(function.__kwdefaults__ or {}).values()]
    return _flat([function.__code__, named, defaults, [*function.__annotations__.values()]])


def mentioned(authors: Sequence[Any]) -> list[Any]:
    """The literals in these functions and classes, and in those of their modules that they name. And all those."""
    modules, found = {author.__module__ for author in authors}, []
    pending, seen = list(authors), {id(author) for author in authors}
    for author in pending:
        functions = list(_functions(author))
        fields = [x for name, x in vars(author).items() if isinstance(author, type) and name[:2] != "__"]
        found += [*functions, *_flat(fields)]
        for value in (value for function in functions for value in _named(function)):
            is_code = isinstance(value, type | FunctionType) and value.__module__ in modules
            if is_code and id(value) not in seen:
                seen.add(id(value))
                pending.append(value)
            found.append(value)
    return found
