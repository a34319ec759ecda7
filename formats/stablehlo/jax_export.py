"""The bytes of `jax.export`'s `serialize()`, as a module whose `main` takes what `Exported.call` does."""

from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block

from ...dialects import stablehlo as hlo
from ...dialects.core.builder import Builder, constant
from ...dialects.core.errors import InvalidInput, Unsupported, import_extra
from ...dialects.core.structure import functions_of
from ...dialects.core.types import tensor, view
from ..files import read_bytes
from .bytecode import from_bytecode


def load(path: Path) -> ModuleOp:
    export, content = import_extra("jax.export", "xla"), bytearray(read_bytes(path))
    import_extra("flatbuffers", "xla")
    try:
        exported = export.deserialize(content)
    except Exception as error:  # the reader of flatbuffers checks nothing, so damage raises anything
        problem = " ".join(str(error).split())[:300]
        remedy = "; `--load` a file that registers it" if "unregistered type" in problem else ""
        raise InvalidInput(f"JAX cannot read this export: {problem}{remedy}", place=str(path)) from None
    if exported.ordered_effects:
        raise Unsupported("this export has ordered effects, which only JAX can run", place=str(path))
    module = from_bytecode(bytes(exported.mlir_module_serialized), str(path))
    main, kept = functions_of(module).get("main"), list(map(int, exported.module_kept_var_idx))
    if (
        main is None
        or len(main.body.blocks) != 1
        or len(main.args) != len(kept) + (len(exported.platforms) > 1)
        or kept != sorted(set(kept) & set(range(len(exported.in_avals))))
    ):
        raise InvalidInput("this export's module does not take the export's inputs", place=str(path))
    _take_callers_inputs(main, exported, kept)
    return module


def _take_callers_inputs(main: FuncOp, exported: Any, kept: list[int]) -> None:
    """JAX drops the inputs that are not used, and puts the index of the platform first if there are several."""
    block, nothing = main.body.block, DictionaryAttr({})
    notes = list(main.arg_attrs or [nothing] * len(block.args))
    if len(platforms := exported.platforms) > 1:
        with Builder(scratch := Block(), hlo.VOCABULARY, main.location).active():
            chosen = platforms.index("cpu") if "cpu" in platforms else 0
            block.args[0].replace_all_uses_with(constant(chosen, view(block.args[0].type).dtype).ssa)
        assert block.first_op is not None
        block.insert_ops_before(list(map(scratch.detach_op, list(scratch.ops))), block.first_op)
        block.erase_arg(block.args[0])
        del notes[0]
    for index, aval in enumerate(exported.in_avals):
        if index not in kept:
            block.insert_arg(_type(aval), index)
            notes.insert(index, nothing)
    main.properties["arg_attrs"] = ArrayAttr(notes)
    main.properties["function_type"] = FunctionType.from_lists(
        block.arg_types, main.function_type.outputs.data
    )


def _type(aval: Any) -> Any:
    """A random key is passed as its data."""
    if str(aval.dtype).startswith("key<"):
        return tensor(None, np.uint32).attribute
    return tensor([size if isinstance(size, int) else None for size in aval.shape], aval.dtype).attribute
