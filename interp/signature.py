"""Which function to run, and the values that cross its boundary."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, NameLoc, TupleType
from xdsl.dialects.func import FuncOp

from ..dialects.core.attributes import to_python
from ..dialects.core.errors import InvalidInput
from ..dialects.core.labels import argument_attributes, caller_labels, is_bound, is_symbol, labelled, spelled
from ..dialects.core.modules import modules_of, without_inner_modules
from ..dialects.core.registry import REGISTRY
from ..dialects.core.structure import functions_of, symbols_of
from ..dialects.core.types import Array, Type, kind_of, limits_of, view
from ..dialects.core.xdsl_private import clone


def exported_names(function: FuncOp) -> tuple[str, ...]:
    names = labelled(function.attributes, REGISTRY.conventions.exported_names)
    return () if names is None else to_python(names)


def _is_public(function: FuncOp) -> bool:
    return function.sym_visibility is None or function.sym_visibility.data == "public"


def entries(module: ModuleOp) -> list[FuncOp]:
    """The functions that a user may call: the public ones, if there are any."""
    lists = (op for op in module.ops if op.name in REGISTRY.conventions.initializer_lists)
    internal = {*REGISTRY.conventions.internal_functions, *(name for op in lists for name in symbols_of(op))}
    defined = [f for name, f in functions_of(module).items() if f.body.blocks and name not in internal]
    return list(filter(_is_public, defined)) or defined


def qualified_names(root: ModuleOp) -> dict[FuncOp, str]:
    """For the functions of all modules in a file: `f` at the top, and `first::f` in the module `first`."""
    return {
        function: "::".join((*path, name))
        for module, path in modules_of(root).items()
        for name, function in functions_of(module).items()
    }


def all_entries(root: ModuleOp) -> list[FuncOp]:
    return [function for module in modules_of(root) for function in entries(module)]


def _own_function(module: ModuleOp, name: str | None) -> FuncOp | None:
    """Without a name, the one that the module marks: `main`, or its entry point."""
    functions = functions_of(module)
    named = {alias: each for each in functions.values() for alias in exported_names(each)} | functions
    if name is None and "main" not in named:
        points = (op for op in module.ops if op.name in REGISTRY.conventions.entry_points)
        name = next((symbol for op in points for symbol in symbols_of(op)), None)
    return named.get(name or "main")


def usual_entries(root: ModuleOp) -> list[FuncOp]:
    """Of each module, the function that it marks, or else its entries."""
    marked = {module: _own_function(module, None) for module in modules_of(root)}
    return [each for module, own in marked.items() for each in ([own] if own else entries(module))]


def _meant(root: ModuleOp, name: str | None) -> list[FuncOp]:
    """A whole path counts before the end of one, so that every function has a name that means only it."""
    paths, outermost = modules_of(root), () if root.sym_name is None else (root.sym_name.data,)
    if name is None:
        marked = [own for module in paths if (own := _own_function(module, None))]
        at_top = [own] if (own := _own_function(root, None)) else list(filter(_is_public, entries(root)))
        found, usual = at_top or marked or all_entries(root), set(REGISTRY.conventions.default_entries)
        return [each for each in found if usual & {each.sym_name.data, *exported_names(each)}] or found
    name, whole, partial = name.removeprefix("@").replace("::@", "::"), list[FuncOp](), list[FuncOp]()
    for module, path in paths.items():
        for start in range(len(full := (*outermost, *path)) + 1):
            prefix = "".join(f"{step}::" for step in full[start:])
            if name.startswith(prefix) and (own := _own_function(module, name[len(prefix) :])):
                (whole if start == len(outermost) else partial).append(own)
    defined = ([each for each in found if each.body.blocks] for found in (whole, partial))
    return next(filter(None, defined), whole or partial)


def find_entry(module: ModuleOp, name: str | None = None) -> FuncOp:
    """By symbol or exported name, in any module of the file, whose name may go first: `first::f`.

    By default: `main`, the module's entry point, or the only (public) function.
    """
    if len(found := _meant(module, name)) == 1:
        return found[0]
    if name is None:
        problem, found = "cannot tell which function to run", []
    else:
        problem = f"several modules have a function '{name}'" if found else f"there is no function '{name}'"
    names = qualified_names(module)
    choices = ", ".join(names[function] for function in (found or all_entries(module))[:20]) or "none"
    raise InvalidInput(f"{problem}; the entry points are: {choices}")


def home_of(root: ModuleOp, entry: str | None) -> tuple[ModuleOp, str | None]:
    """The module that has the entry, and the entry's name there."""
    if len(modules_of(root)) == 1:
        return root, entry
    function = find_entry(root, entry)
    home = function.parent_op()
    assert isinstance(home, ModuleOp)
    return home, function.sym_name.data


def alone(root: ModuleOp, entry: str | None) -> tuple[ModuleOp, str | None]:
    """As `home_of`, but a copy, with no other module in it."""
    home, entry = home_of(root, entry)
    return without_inner_modules(clone(home)), entry


def caller_inputs(function: FuncOp) -> list[tuple[str, Type]]:
    """The name and type of each argument that the caller passes: all but the bound ones."""
    types = function.function_type.inputs.data
    return [(name, view(types[index])) for index, (name, _) in caller_labels(function).items()]


def disagreements(function: FuncOp, arguments: Sequence[Any]) -> Iterator[str]:
    """A phrase for each axis name that has several sizes among the caller's arguments."""
    uses = defaultdict[str, list[tuple[str, int]]](list)
    for (name, symbols), argument in zip(caller_labels(function).values(), arguments):
        for axis, size in enumerate(getattr(argument, "shape", ())):
            if is_symbol(symbol := symbols.get(axis, "")):
                uses[symbol].append((name, size))
    for symbol, own in uses.items():
        if len({size for _, size in own}) > 1:
            sizes = ", ".join(f"{size} in '{name}'" for name, size in own)
            yield f"the inputs disagree on the axis '{symbol}' ({sizes})"


def input_aliases(function: FuncOp) -> dict[str, int]:
    """Each name that the IR has for one of the caller's inputs, with that input's position.

    A model's own names come first, then `%a` in the text, a location's name, and `arg0` by number.
    """
    names = [
        [
            *(spelled(own.get(key) or "") for key in REGISTRY.conventions.names),
            argument.name_hint,
            argument.location.desc.data if isinstance(argument.location, NameLoc) else None,
            f"arg{argument.index}",
        ]
        for argument, own in zip(function.args, argument_attributes(function))
        if not is_bound(own)
    ]
    aliases: dict[str, int] = {}
    for of_one_kind in reversed(list(zip(*names))):
        counts = Counter(of_one_kind)
        aliases = {name: index for name, index in aliases.items() if name not in counts}
        aliases |= {name: index for index, name in enumerate(of_one_kind) if name and counts[name] == 1}
    return aliases


def accept(value: Any, type: Type, name: str) -> Any:
    """A caller's value as kernels take it. An array must have the very dtype; Python numbers must fit it."""
    if isinstance(type.attribute, TupleType):
        parts = type.attribute.types.data
        if not isinstance(value, tuple | list) or len(value) != len(parts):
            raise InvalidInput(f"input '{name}' must be a tuple of {len(parts)}")
        return tuple(accept(item, view(part), name) for item, part in zip(value, parts))
    if type.known_dtype is None:
        return _accept_container(value)
    check_fits(array := _as_array(value, type, name), type, name)
    return array


def check_fits(array: Any, type: Type, name: str) -> None:
    if (
        type.known_dtype is None
        or array.dtype != type.dtype
        or (array.shape != type.dims and not type.admits(array.shape))
    ):
        given = "x".join(map(str, (*array.shape, array.dtype)))
        raise InvalidInput(f"input '{name}' must be {type}, not {given}")


def _accept_container(value: Any) -> Any:
    if isinstance(value, list):
        return [_accept_container(item) for item in value]
    return _strings(value) if isinstance(value, np.ndarray) and value.dtype.kind in "OSUT" else value


def _as_array(value: Any, type: Type, name: str) -> Array:
    try:
        if type.dtype == object:
            return _strings(value)
        array = np.asarray(value)
        if isinstance(value, np.ndarray | np.generic) or hasattr(value, "dtype"):
            return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
        return _fitted(array, value, type, name)
    except (ValueError, TypeError) as error:
        raise InvalidInput(f"input '{name}' is not an array: {error}") from None
    except OverflowError:
        raise InvalidInput(f"input '{name}' has a number that does not fit {type}") from None


def _fitted(array: Array, numbers: Any, type: Type, name: str) -> Array:
    """Python's numbers in the type's elements. A float may be rounded, but nothing may overflow."""
    kind = kind_of(array.dtype)
    if kind == "O" and array.dtype == object and all(isinstance(x, int | float) for x in array.flat):
        array, kind = array.astype(float), "f"  # some have more than 64 bits
    if kind not in "biuf" + type.kind:
        return array
    with np.errstate(all="ignore"):
        if type.kind in "fc":
            cast, limits = array.astype(type.dtype), limits_of(type.dtype)
            back, most = cast.astype(complex), float(limits.max) * (1 + float(limits.eps) / 2)
            # Some types saturate, and some have no infinity or NaN.
            is_rounded = np.isfinite(back) & (
                np.maximum(abs(np.real(array) + 0.0), abs(np.imag(array) + 0.0)) <= most
            )
            fits = np.where(
                np.isfinite(array), is_rounded, (back == array) | np.isnan(back) & np.isnan(array)
            )
        else:  # NumPy makes floats of a list that has both a small and a very large integer
            array = np.asarray(numbers, object) if kind == "f" and np.isfinite(array).all() else array
            cast = array.astype(np.uint64 if type.dtype == np.uint64 else np.int64).astype(type.dtype)
            fits = np.asarray(cast.astype(object) == array)
    if not fits.all():
        raise InvalidInput(f"input '{name}' must be {type}, which cannot hold {array[~fits][0]}")
    return cast


def _strings(value: Any) -> Array:
    array = np.array(value, object)
    if any(isinstance(item, int | float) for item in array.flat[:1]):
        return np.asarray(value)
    encoded = (item.encode() if isinstance(item, str) else item for item in array.flat)
    return np.fromiter(encoded, object, array.size).reshape(array.shape)


def hand_over(value: Any) -> Any:
    """A result that the caller owns."""
    if isinstance(value, list | tuple):
        return type(value)(map(hand_over, value))
    return np.array(value, order="C") if isinstance(value, np.ndarray | np.generic) else value
