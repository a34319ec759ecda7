"""Reads an op's schema from the signature of its function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter, signature
from typing import Any, get_args

from xdsl.ir import Attribute, Region

from ..core.errors import InvalidIR, check
from ..core.types import view
from .codecs import Codec, Record
from .constraints import Accepts, Bodies, Body

REQUIRED = Parameter.empty


def _marks(annotation: Any) -> Iterator[Any]:
    for part in get_args(annotation):
        yield from [part] if isinstance(part, Accepts | Codec) else _marks(part)


def body_of(region: Region) -> Body:
    block = region.first_block
    if block is None or block is not region.last_block or block.last_op is None:
        raise InvalidIR("a region must be one block that ends in a terminator")
    return Body([view(a.type) for a in block.args], [view(v.type) for v in block.last_op.operands])


class Schema:
    """Positional parameters are operands. Keyword-only ones are attributes, regions, `result` or `results`.

    An operand annotated plainly as `Type` is held to `accepts`.
    """

    def __init__(self, function: Callable[..., Any], accepts: Accepts) -> None:
        self.operands: list[tuple[str, Accepts]] = []
        self.variadic: tuple[str, Accepts] | None = None
        self.codecs: dict[str, Codec] = {}
        self.optional: dict[str, Any] = {}
        self.regions: list[str] = []
        self.branches: str | None = None
        self.result: Parameter | None = None
        self.result_accepts = accepts
        for name, p in signature(function).parameters.items():
            mark = next(_marks(p.annotation), accepts)
            if p.kind is Parameter.VAR_POSITIONAL:
                self.variadic = name, mark
            elif p.kind is not Parameter.KEYWORD_ONLY:
                self.operands.append((name, mark))
            elif name in ("result", "results"):
                self.result, self.result_accepts = p, mark
            elif p.annotation is Body:
                self.regions.append(name)
            elif p.annotation == Bodies:
                self.branches = name
            else:
                assert not isinstance(mark, Accepts)
                self.codecs[name] = mark
                self.optional |= {} if p.default is REQUIRED else {name: p.default}
        flat = ((n, c.kind) for n, c in self.codecs.items() if isinstance(c, Record) and c.flat)
        self.flat = next(flat, None)
        """The struct attribute whose fields stand among the other attributes, if there is one."""

    def roles(self, count: int) -> list[tuple[str, Accepts]]:
        """The name and constraint of each of this many operands."""
        extra = count - len(self.operands)
        if extra < 0 or (extra and self.variadic is None):
            least = "at least " if self.variadic else ""
            raise InvalidIR(f"expected {least}{len(self.operands)} operands, not {count}")
        return self.operands + [self.variadic] * extra if self.variadic else self.operands

    def bodies(self, regions: Sequence[Region]) -> dict[str, Any]:
        if self.branches is not None:
            return {self.branches: [body_of(region) for region in regions]}
        check(len(regions) == len(self.regions), f"expected {len(self.regions)} regions, not {len(regions)}")
        return dict(zip(self.regions, map(body_of, regions)))

    def read(self, stored: Mapping[str, Attribute]) -> dict[str, Any]:
        values = self.optional.copy()
        for name, codec in self.codecs.items():
            if (attribute := stored.get(name)) is not None:
                try:
                    values[name] = codec.decode(attribute)
                except InvalidIR as error:
                    raise InvalidIR(f"attribute {name} {error.message}") from None
            elif name not in values:
                raise InvalidIR(f"attribute {name} is missing")
        return values

    def write(self, values: Mapping[str, Any]) -> dict[str, Attribute]:
        given = {name: value for name, value in values.items() if value is not None}
        if self.flat is not None and self.flat[0] not in given:
            name, kind = self.flat
            given[name] = kind({field: given.pop(field) for field in kind.fields() if field in given})
        stored: dict[str, Attribute] = {}
        for name, value in given.items():
            if name not in self.codecs:
                raise InvalidIR(f"it has no attribute {name}, only: {', '.join(self.codecs) or 'none'}")
            attribute = value if isinstance(value, Attribute) else self.codecs[name].encode(value)
            if attribute is not None:
                stored[name] = attribute
        return stored
