"""A dialect is one registered object. The parser, the passes, the runner and the search ask it, and name none."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import cache, cached_property, partial
from importlib.metadata import entry_points
from pkgutil import resolve_name
from types import ModuleType
from typing import TYPE_CHECKING, Any

from xdsl.ir import Dialect, Operation

from .errors import InvalidInput

if TYPE_CHECKING:
    from xdsl.interpreter import InterpreterFunctions

    from .builder import Vocabulary

load: Callable[[str], Any] = cache(resolve_name)
"""What a reference names: a module, or with `module:name` something in it."""


@dataclass(frozen=True)
class Conventions:
    """How a dialect's files say what a module offers. These outlive its ops, as when a model is lowered."""

    names: tuple[str, ...] = ()
    """Attributes that name an argument or a result."""
    axis_names: tuple[str, ...] = ()
    bound_inputs: tuple[str, ...] = ()
    """Attributes that mark an argument which the caller does not pass."""
    defaults: tuple[str, ...] = ()
    """Attributes with the value of an argument that the caller may leave out."""
    exported_names: tuple[str, ...] = ()
    default_entries: tuple[str, ...] = ()
    """The names of the function to run, where there are several and none is marked."""
    entry_points: tuple[str, ...] = ()
    """Ops that name the function to run."""
    initializer_lists: tuple[str, ...] = ()
    """Ops that name functions to run first."""
    internal_functions: tuple[str, ...] = ()
    """Public functions that are no entries."""
    versions: tuple[str, ...] = ()
    """Attributes of the module with the version of each domain."""
    replica_counts: tuple[str, ...] = ()
    unlowered_marks: tuple[str, ...] = ()
    """Prefixes of the module's attributes that are untrue of a lowered module."""
    placeholders: tuple[str, ...] = ()
    """Ops that stand for no node of the model."""
    wrappers: tuple[str, ...] = ()
    """Ops whose one region is the function's real body."""


@dataclass(frozen=True, eq=False)
class RegisteredDialect:
    """A dialect, with those that always come with it. Its parts are references, for `load` on first use."""

    name: str
    prefixes: tuple[str, ...]
    """Of its ops in MLIR text."""
    ops: str | Mapping[str, Dialect]
    """A module with `DIALECTS`, by prefix, and `VOCABULARY`. Or only the dialects."""
    runtime: str
    """An `interp.runtime.Runtime`. Loading it registers the kernels."""
    testing: str
    """A `proptest.testing.Testing`."""
    generators: str = ""
    """A module that registers them."""
    lowering: str = ""
    evaluator: str = "passwright.interp.evaluator:evaluate"
    """Runs one op for a pass, which may not import the kernels."""
    library: str = ""
    """The name of the oracle that its ops come from."""
    oracle: str = ""
    passes: Mapping[str, str] = field(default_factory=dict[str, str])
    pipelines: Mapping[str, str] = field(default_factory=dict[str, str])
    model_files: Mapping[str, str] = field(default_factory=dict[str, str])
    """By suffix, a module with `load(path)` and perhaps `save(module, path)`."""
    model_folders: Mapping[str, str] = field(default_factory=dict[str, str])
    """The same, by the name of a file that such a folder has."""
    model_marks: Mapping[bytes, str] = field(default_factory=dict[bytes, str])
    """The same, by a pattern of a file's first bytes, for formats that have no suffix of their own."""
    array_files: Mapping[str, str] = field(default_factory=dict[str, str])
    """By suffix, a function from a file's bytes to its arrays by name."""
    conventions: Conventions = Conventions()
    is_stock: bool = False
    """Whether its ops are xDSL's IRDL classes, not `OpDef`s."""
    functions: tuple["InterpreterFunctions", ...] = ()
    """What its ops compute, if it has no kernels."""
    pure_ops: tuple[str, ...] = ()
    """Those that have no effect, though their classes do not say so."""
    implied_prefixes: tuple[str, ...] = ()
    """Those that a user may leave out when naming an op."""
    closed_prefixes: tuple[str, ...] = ()
    """As in MLIR, an unknown attribute of these is an error even where unregistered dialects are allowed."""
    respellings: tuple[tuple[str, str, str], ...] = ()
    """Another dialect's op, a pattern of the text after its name, and the op of ours that it then means."""
    plugins: str = ""
    """A group of entry points. Each is named after a prefix that it adds when it is loaded."""

    @cached_property
    def dialects(self) -> Mapping[str, Dialect]:
        return load(self.ops).DIALECTS if isinstance(self.ops, str) else self.ops

    @cached_property
    def vocabulary(self) -> "Vocabulary":
        return load(self.ops if isinstance(self.ops, str) else f"{__package__}.stock.definition").VOCABULARY


class Registry:
    target: RegisteredDialect
    """The dialect that others lower to, and that the planner knows."""
    scalars: RegisteredDialect
    """The one that spells constants and operators for dialects that have no vocabulary of their own."""

    def __init__(self) -> None:
        self._named: dict[str, RegisteredDialect] = {}
        self._owners: dict[str, RegisteredDialect] = {}
        self.factories: dict[str, Callable[[], Dialect]] = {}
        """As xDSL's contexts take them."""
        self.conventions = Conventions()
        """Those of all dialects together."""

    def add(self, dialect: RegisteredDialect) -> RegisteredDialect:
        """One of the same name is replaced, so that a file or a notebook's cell can run again."""
        for prefix in dialect.prefixes:
            self.add_prefix(dialect, prefix, lambda prefix=prefix: dialect.dialects[prefix])
        self._named[dialect.name] = dialect
        pairs = zip(astuple(dialect.conventions), astuple(self.conventions))
        self.conventions = Conventions(*(new + old for new, old in pairs))
        return dialect

    def add_prefix(self, owner: RegisteredDialect, prefix: str, factory: Callable[[], Dialect]) -> None:
        if self._owners.get(prefix, owner).name != owner.name:
            raise InvalidInput(f"there is already a dialect named '{prefix}'")
        self._owners[prefix], self.factories[prefix] = owner, factory

    def __iter__(self) -> Iterator[RegisteredDialect]:
        return iter(self._named.values())

    def owner(self, prefix: str) -> RegisteredDialect | None:
        return self._owners.get(prefix)

    def find(self, prefix: str) -> RegisteredDialect | None:
        """By a prefix or its name. One that a package offers is loaded."""
        if prefix not in self._owners and (factory := installed().get(prefix)):
            factory()
        return self._owners.get(prefix) or self._named.get(prefix)

    def of(self, op_name: str) -> RegisteredDialect:
        """Functions, and ops that nobody registered, go with the target."""
        prefix = op_name.partition(".")[0]
        return self._owners.get(prefix) or self.find(prefix) or self.target


REGISTRY = Registry()


def dialect_of(op: Operation) -> RegisteredDialect:
    return REGISTRY.of(op.name)


def is_target(op: Operation) -> bool:
    return REGISTRY.of(op.name) is REGISTRY.target


def dialects_of(ops: Iterator[Operation] | Sequence[Operation]) -> list[RegisteredDialect]:
    return list(dict.fromkeys(map(REGISTRY.of, dict.fromkeys(op.name for op in ops))))


def _installed_dialect(prefix: str, reference: str) -> Dialect:
    if isinstance(found := load(reference), ModuleType):
        load(f"{__package__}.stock.registering").register_found(vars(found))
    if prefix not in REGISTRY.factories:
        raise InvalidInput(f"the entry point '{prefix} = {reference}' registers no dialect of that name")
    return REGISTRY.factories[prefix]()


@cache
def installed() -> dict[str, Callable[[], Dialect]]:
    """The dialects that other packages offer, by prefix."""
    groups, points = (
        ["passwright.dialects", *(each.plugins for each in REGISTRY if each.plugins)],
        entry_points(),
    )
    found = (point for group in groups for point in points.select(group=group))
    return {point.name: partial(_installed_dialect, point.name, point.value) for point in found}
