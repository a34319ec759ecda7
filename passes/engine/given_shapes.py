"""The option `shapes`: `input:2x3` gives an input's shape, and `axis:2` the size of the axes of that name."""

import re
from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.func import FuncOp

from ...dialects.core.errors import InvalidInput
from ...dialects.core.labels import caller_labels, is_symbol
from ...dialects.core.types import Ints, Type, view


def parse_shapes(shapes: str | Sequence[str]) -> dict[str, Ints]:
    texts, given = [shapes] if isinstance(shapes, str) else shapes, dict[str, Ints]()
    for entry in (entry for text in texts for entry in re.split(r"(?<=[\d:])[, ]+(?=.*[:=])", text)):
        if (found := re.fullmatch(r"(.+)[:=]((?:\d{1,18}x)*\d{1,18})?", entry)) is None:
            raise InvalidInput(f"shapes: expected input:2x3 or axis:2, not '{entry}'")
        given[found[1]] = tuple(map(int, found[2].split("x"))) if found[2] else ()
    return given


def spell_shapes(shapes: Iterable[tuple[str, Iterable[int]]]) -> str:
    return ",".join(f"{name}:{'x'.join(map(str, dims))}" for name, dims in shapes)


def filled(type: Type, sizes: Mapping[int, int | None]) -> Type:
    """The type with these sizes for its dynamic axes."""
    if type.dims is None or type.is_static:
        return type
    return type.with_shape([sizes.get(axis) if size is None else size for axis, size in enumerate(type.dims)])


def _types(function: FuncOp, given: Mapping[str, Ints], misfits: dict[str, str | None]) -> list[Type]:
    """Notes in `misfits` why an entry of `given` does not suit this function, or None if it does."""
    labels, types = caller_labels(function), [view(type) for type in function.function_type.inputs]
    inputs, sizes = {name for name, _ in labels.values()}, dict[str, int]()
    for index, (name, symbols) in labels.items():
        type, dims = types[index], given.get(name)
        if dims is not None and type.element is not None and type.admits(dims):
            types[index], misfits[name] = type.with_shape(dims), None
            sizes = {
                symbols[axis]: n for axis, n in enumerate(dims) if is_symbol(symbols.get(axis, ""))
            } | sizes
        elif dims is not None:
            misfits.setdefault(name, f"the input '{name}' has type {type}, not the shape {list(dims)}")
    axes = {symbol for _, symbols in labels.values() for symbol in symbols.values()}
    for name in (axes - inputs) & given.keys():
        if len(given[name]) == 1:
            sizes[name], misfits[name] = given[name][0], None
        else:
            misfits.setdefault(name, f"the axis '{name}' takes one size")
    for index, (_, symbols) in labels.items():
        types[index] = filled(types[index], {axis: sizes.get(symbol) for axis, symbol in symbols.items()})
    return types


def given_types(functions: Sequence[FuncOp], shapes: str | Sequence[str]) -> dict[FuncOp, list[Type]]:
    """Each function's argument types. An entry of `shapes` applies wherever it fits, and must fit somewhere."""
    given, misfits = parse_shapes(shapes), dict[str, str | None]()
    types = {function: _types(function, given, misfits) for function in functions}
    for name in given:
        if name not in misfits:
            labels = [each for function in functions for each in caller_labels(function).values()]
            known = [own for own, _ in labels] + [s for _, symbols in labels for s in symbols.values()]
            raise InvalidInput(
                f"shapes: '{name}' is none of {', '.join(dict.fromkeys(known)) or 'the inputs'}"
            )
        if misfits[name]:
            raise InvalidInput(f"shapes: {misfits[name]}")
    return types
