"""Turns tables and variables that never change into constants."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import tf
from ...dialects.core.builder import Value
from ...dialects.core.errors import Declined, require
from ...dialects.core.structure import is_pure, is_terminator, walk
from ...dialects.core.symbols import references
from ...dialects.core.types import Array, kind_of, tensor, view
from ...dialects.tf.handles import HANDLES, MERGEABLE_HANDLES, Identity, identity_of
from ...dialects.tf.saved_model import initializers
from ..engine.constants import Constants
from ..engine.driver import RuleSet
from ..engine.rules import rule
from .effects import IMPORTS, READS, written_resources
from .lowering import LOWERING

_Key: TypeAlias = tuple[bool, Identity]
"""Whether it is a variable, which may share its name with a table; and that name."""
Contents: TypeAlias = Mapping[_Key, Sequence[Array]]
"""A variable's value, or a table's sorted keys and their values."""


def _key(handle: SSAValue) -> _Key | None:
    op = handle.owner
    if not isinstance(op, Operation) or op.name not in MERGEABLE_HANDLES or not (identity := identity_of(op)):
        return None
    return op.name == tf.VarHandleOp.name, identity


def _as_table(keys: Array, values: Array) -> tuple[Array, Array] | None:
    if kind_of(keys.dtype) not in "iu" or keys.shape != values.shape or not keys.size:
        return None
    ordered, first, inverse = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    kept = values.ravel()[first]
    # Two values for one key are an error, which running the initializer reports.
    return (ordered, kept) if np.array_equal(kept[inverse], values.ravel()) else None


def _written_by(op: Operation, constants: Constants) -> Sequence[Array] | None:
    arrays = [array for operand in op.operands[1:] if (array := constants.peek(operand)) is not None]
    if len(arrays) < len(op.operands) - 1 or any(kind_of(array.dtype) == "O" for array in arrays):
        return None
    return (
        _as_table(*arrays) if op.name in IMPORTS else arrays if op.name == tf.AssignVariableOp.name else None
    )


def initial_contents(module: ModuleOp) -> tuple[Contents, bool]:
    """What each read-only resource of numbers holds, and whether the initializers only set those."""
    contents: dict[_Key, Sequence[Array] | None] = {}
    is_all = True
    for function in initializers(module):
        body, constants = LOWERING.lower_region(module, function.body, [], {}).body, Constants({})
        for op in walk(body):
            if op.name in HANDLES | READS or is_pure(op) or is_terminator(type(op)):
                continue
            key = _key(op.operands[0]) if op.operands else None
            if key is None and (any(references(op)) or any(map(_key, op.operands)) or op.regions):
                return {}, False  # it may write to anything
            if key is None:
                is_all = False
            else:
                is_repeat = key in contents and op.name in IMPORTS
                contents[key] = None if is_repeat or any(references(op)) else _written_by(op, constants)
    written = written_resources(module)
    frozen = {key: arrays for key, arrays in contents.items() if arrays is not None and key[1] not in written}
    return frozen, is_all and len(frozen) == len(contents)


def _search(known: Array, values: Array, keys: Value, default: Value) -> Value:
    """In `tf` ops, which lower at once if the keys have a static shape, and otherwise when they have one."""
    shape = tf.Shape(keys, result=tensor([None if keys.dims is None else keys.rank], np.int32))
    row = tf.Reshape(keys, np.array([1, -1]), result=keys.type.with_shape([1, None]))
    places = tf.Minimum(tf.LowerBound(known[None], row, result=tensor([1, None], np.int32)), known.size - 1)
    places = tf.Reshape(places, shape, result=tensor(keys.dims, np.int32))
    is_found = tf.Equal(tf.Gather(known, places), keys)
    return tf.SelectV2(
        is_found, tf.Gather(values, places), default, result=default.type.with_shape(keys.dims)
    )


def freezing_rules(contents: Contents) -> RuleSet:
    def held(handle: Value) -> Sequence[Array]:
        if (key := _key(handle.ssa)) is None or key not in contents:
            raise Declined("the resource may change, or holds more than numbers")
        return contents[key]

    @rule(tf.LookupTableFind, tf.LookupTableFindV2)
    def find_in_frozen_table(handle: Value, keys: Value, default: Value) -> Value:
        known, values = held(handle)
        require((keys.dtype, default.dtype) == (known.dtype, values.dtype), "the table has other types")
        assert handle.op is not None
        if default.rank and handle.op.name != tf.MutableHashTableV2.name:
            require(default.type.size, "it has no default")
            flat = tf.Reshape(default, np.array([-1]), result=default.type.with_shape([None]))
            default = tf.Gather(flat, np.int32(0))
        return _search(known, values, keys, default)

    @rule(tf.LookupTableSize, tf.LookupTableSizeV2)
    def size_of_frozen_table(handle: Value) -> Array:
        return np.array(held(handle)[0].size, np.int64)

    @rule(tf.LookupTableExport, tf.LookupTableExportV2, tf.ReadVariableOp)
    def read_frozen(handle: Value) -> Sequence[Array]:
        return held(handle)

    @rule(tf.ResourceGather)
    def gather_from_frozen_variable(handle: Value, indices: Value) -> Value:
        return tf.Gather(held(handle)[0], indices)

    @rule(tf.VariableShape)
    def shape_of_frozen_variable(handle: Value, *, op: Operation) -> Array:
        return np.array(held(handle)[0].shape, view(op.results[0].type).dtype)

    @rule(tf.VarIsInitializedOp)
    def frozen_variable_is_initialized(handle: Value) -> Array:
        return np.array(bool(held(handle)))

    return RuleSet(
        find_in_frozen_table,
        size_of_frozen_table,
        read_frozen,
        gather_from_frozen_variable,
        shape_of_frozen_variable,
        frozen_variable_is_initialized,
    )
