"""Source locations: where an op was read, and where its file says that it came from."""

from functools import lru_cache

from xdsl.dialects.builtin import (
    ArrayAttr,
    CallSiteLoc,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    NameLoc,
    NoneAttr,
    StringAttr,
)
from xdsl.ir import Attribute

from .xdsl_private import unchecked

_READ_AT = StringAttr("passwright.read_at")


def file_location(file: StringAttr, line: int, column: int) -> FileLineColLoc:
    return unchecked(
        FileLineColLoc, filename=file, line=unchecked(IntAttr, data=line), column=_column(column)
    )


@lru_cache
def _column(number: int) -> IntAttr:
    return IntAttr(number)


def node_location(file: str, node: str) -> NameLoc:
    """The place of a node in a binary file, which has no lines."""
    return NameLoc(StringAttr(node), NameLoc(StringAttr(file), NoneAttr()))


def with_origin(read_at: FileLineColLoc, origin: Attribute) -> FusedLoc:
    return unchecked(FusedLoc, locations=unchecked(ArrayAttr, data=(read_at, origin)), metadata=_READ_AT)


def _parts(location: FusedLoc) -> tuple[Attribute, ...]:
    assert isinstance(location.locations, ArrayAttr)
    return location.locations.data


def origin_of(location: Attribute) -> Attribute:
    """The location to print: the one that the file gave, if it gave one."""
    if isinstance(location, FusedLoc) and location.metadata is _READ_AT:
        return _parts(location)[1]
    return location


def node_name(location: Attribute) -> str | None:
    """The name of the graph node that an op was imported from. `HashTableV2:` names its kind instead."""
    if isinstance(location, NameLoc) and not location.desc.data.endswith(":"):
        return location.desc.data.partition("@")[0]
    if isinstance(location, CallSiteLoc):
        return node_name(location.callee)
    parts = _parts(location) if isinstance(location, FusedLoc) else ()
    return next(filter(None, map(node_name, parts)), None)


def describe(location: Attribute) -> str:
    """A location as an error message shows it; empty if it is unknown."""
    match location:
        case FileLineColLoc():
            return f"{location.filename.data}:{location.line.data}:{location.column.data}"
        case NameLoc():
            inner = describe(location.location)
            return f"{inner} ({location.desc.data})" if inner else location.desc.data
        case CallSiteLoc():
            return describe(location.callee)
        case FusedLoc():
            known = [text for text in map(describe, _parts(location)) if text]
            return f"{known[0]} (from {known[1]})" if len(known) > 1 else "".join(known)
        case _:
            return ""
