"""What a user's code mentions: its numbers, strings and classes are worth drawing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any


def _functions(author: Any) -> Iterator[FunctionType]:
    for member in vars(author).values() if isinstance(author, type) else [author]:
        if isinstance(member := getattr(member, "__func__", member), FunctionType):
            yield member


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, CodeType):
        yield from _flat(value.co_consts)
    elif isinstance(value, tuple | list | set | frozenset | dict):
        for item in sorted(value, key=repr) if isinstance(value, set | frozenset) else value:
            yield from _flat(item)
    else:
        yield value


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def mentioned(authors: Sequence[Any]) -> list[Any]:
    """The literals in these functions and classes, and in those of their modules that they name."""
    modules, found = {author.__module__ for author in authors}, []
    pending, seen = list(authors), {id(author) for author in authors}
    for author in pending:
        for function in _functions(author):
            names = list(_names(function.__code__))
            named = [function.__globals__.get(name) for name in names]
            spaces = [vars(each) for each in named if isinstance(each, ModuleType)]
            named += [space[name] for space in spaces for name in names if isinstance(space.get(name), type)]
            with suppress(ValueError):  # a cell may be empty
                named += [cell.cell_contents for cell in function.__closure__ or ()]
            for value in _flat([function.__code__, named, [*function.__annotations__.values()]]):
                is_code = isinstance(value, type | FunctionType) and value.__module__ in modules
                if is_code and id(value) not in seen:
                    seen.add(id(value))
                    pending.append(value)
                found.append(value)
    return found
