"""StableHLO, as a hunt sees it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from .... import formats
from ....dialects.core.errors import PasswrightError, Unsupported
from ....dialects.core.ops import OpDef, attributes_of
from ....dialects.core.structure import walk
from ....dialects.core.types import Array, kind_of, view
from ....interp.signature import find_entry
from ...hunt.format import Format, Preset
from ...hunt.watching import bound_of_sums, by_name, overflows
from . import plain

_IN_FLOATS: dict[str, Callable[..., Any]] = by_name(
    {
        "add": np.add,
        "subtract": np.subtract,
        "multiply": np.multiply,
        "divide remainder": np.divide,
        "negate": np.negative,
        "abs": np.abs,
        "power": np.power,
        "convert": np.trunc,
        "dot dot_general convolution": bound_of_sums,
    },
    "stablehlo",
)
_FOLDS = ("reduce", "reduce_window", "select_and_scatter")


def _is_neutral(op: Operation, start: Array) -> bool:
    """A fold may use its initial value any number of times."""
    *body, _ = op.regions[-1].block.ops
    match [each.name.removeprefix("stablehlo.") for each in body]:
        case ["maximum" | "minimum" | "and" | "or"]:
            return True
        case ["add" | "xor"]:
            return not start.any()
        case ["multiply"]:
            return bool((start == 1).all())
        case _:
            return False


def _with_all_inputs(after: bytes, before: bytes) -> ModuleOp:
    """Inputs have no names, so the only ones that may be missing are all those that had no use."""
    module = formats.parse(after.decode(errors="replace"))
    new, old = find_entry(module), find_entry(formats.parse(plain.read(before)))
    unused = [x for x in old.args if x.first_use is None]
    if unused and len(new.args) == len(old.args) - len(unused):
        for argument in unused:
            new.body.block.insert_arg(argument.type, argument.index)
        new.properties.pop("arg_attrs", None)
        new.update_function_type()
    if len(new.args) != len(old.args):
        raise Unsupported("it has dropped inputs, and nothing says which")
    return module


class _StableHlo(Format):
    name, suffix, plain = "stablehlo", ".mlir", plain
    runtime, packages, is_light = "jax", ("jax", "jaxlib"), False
    presets = {"xla": Preset("jax", None, lambda: plain.OPTIMIZERS, "", plain.OPTIMIZERS, is_runtime=True)}  # noqa: RUF012
    pipeline = "stablehlo-simplify"
    dtypes = tuple(
        map(np.dtype, ["f4"] * 5 + ["i4", "i4", "i4", "?", "?", "i8", "i1", "u1", "u4", "f8", "f2"])
    )
    families = (
        "add subtract multiply divide negate remainder abs power sign",
        "exponential log power sqrt rsqrt multiply divide abs",
        "maximum minimum clamp compare select abs negate",
        "and or xor not compare select convert shift_left shift_right_logical shift_right_arithmetic",
        "convert bitcast_convert convert floor compare iota",
        "reshape transpose broadcast_in_dim reverse iota add",
        "slice concatenate pad reverse dynamic_slice dynamic_update_slice broadcast_in_dim iota",
        "dot_general transpose reshape multiply concatenate broadcast_in_dim",
        "convolution pad reduce_window reverse transpose slice",
        "reduce transpose reshape broadcast_in_dim concatenate pad dot_general",
        "gather scatter iota pad reshape sort",
        "if case while select add",
    )
    binary = "add subtract multiply divide remainder power maximum minimum compare select clamp dot_general concatenate"
    idioms = (
        *(
            "add|subtract|multiply|divide|remainder|power",
            "divide|multiply|power divide|power|exponential|sqrt",
        ),
        *(
            "log power|sqrt|exponential",
            "compare add|subtract|maximum|minimum|convert|abs|iota",
            "convert convert",
        ),
        *("maximum|minimum|clamp maximum|minimum|clamp", "select compare|not", "and|or compare"),
        *("remainder|divide iota|add|remainder", "slice|dynamic_slice slice|pad|reverse|concatenate|reshape"),
        *("pad pad|broadcast_in_dim", "convolution|reduce_window pad|reverse", "gather pad|reshape|iota"),
        *(
            "dot_general transpose|concatenate|reshape",
            "reduce reduce|transpose|reshape|broadcast_in_dim|pad",
        ),
        *(
            "transpose|reshape|reverse transpose|reshape|broadcast_in_dim|iota",
            "dynamic_update_slice broadcast_in_dim",
        ),
    )
    inverses = (
        *(
            "add subtract",
            "multiply divide",
            "exponential log",
            "power sqrt",
            "slice concatenate",
            "pad slice",
        ),
        *("shift_left shift_right_logical", "minimum maximum", "dynamic_slice dynamic_update_slice"),
        *("broadcast_in_dim reduce", "real complex"),
    )

    def is_common(self, op: OpDef) -> bool:
        return op.name.startswith("stablehlo.")

    def exported(self, module: ModuleOp) -> bytes:
        if not all(
            view(x.type).dims is None or view(x.type).is_static for op in walk(module) for x in op.results
        ):
            raise Unsupported("XLA compiles only static shapes")
        return plain.write(formats.to_text(module))

    def problem(self, before: bytes, after: bytes) -> str:
        """Both parsers must refuse it: each lacks something that the other has."""
        try:
            module, original = (
                find_entry(formats.parse(x.decode(errors="replace"))) for x in (after, before)
            )
            if len(module.function_type.outputs) == len(original.function_type.outputs):
                return ""
        except PasswrightError:
            pass
        try:
            plain.check(plain.read(after), plain.read(before))
        except Exception as error:  # they share no base class
            return " ".join(str(error).split()) if after else "it returned no program"
        return ""

    def imported(self, after: bytes, before: bytes) -> ModuleOp:
        return _with_all_inputs(after, before)

    def runnable(self, after: bytes, before: bytes) -> bytes:
        try:
            return plain.write(formats.to_text(_with_all_inputs(after, before)))
        except PasswrightError:
            return after

    def is_open(self, op: Operation, operands: Sequence[Array], results: Sequence[Array]) -> bool:
        if results and overflows(_IN_FLOATS.get(op.name), operands, results):
            return True
        match name := op.name.removeprefix("stablehlo."):
            case "convert":
                return kind_of(operands[0].dtype) == "c"
            case "sort":
                return len(operands) > 1 and not attributes_of(op)["is_stable"]
            case "scatter":  # the order of updates to one place
                return not _is_commutative(op)
            case "bitcast_convert":  # of a zero, whose sign fast math does not keep
                return kind_of(operands[0].dtype) == "f" and not operands[0].all()
            case _ if name in _FOLDS:
                return not _is_neutral(op, operands[-1])
            case _:
                return name.startswith("rng")


def _is_commutative(op: Operation) -> bool:
    *body, _ = op.regions[0].block.ops
    return len(body) == 1 and getattr(getattr(body[0], "definition", None), "is_commutative", False)


FORMAT = _StableHlo()
