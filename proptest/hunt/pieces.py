"""Cuts small models out of a user's own, with the values that flow into them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ... import formats
from ...dialects.core.builder import Value, constant_of, module_of
from ...dialects.core.errors import InvalidInput, PasswrightError, op_name
from ...dialects.core.registry import REGISTRY
from ...dialects.core.structure import captures
from ...dialects.core.types import Array, is_array, kind_of, view
from ...interp.signature import find_entry
from ..draw import values
from ..model_runs import make_inputs
from .changes import working_ops
from .format import Format
from .watching import Step, watch

_MOST_PIECES, _CUTS_PER_PIECE, _LONGEST = 200, 5, 5
_MOST_ELEMENTS = 1 << 18
"""In one tensor. Ops on larger ones are still drawn anew, on small shapes."""


@dataclass(frozen=True)
class Piece:
    chain: tuple[str, ...]
    """Its ops, from the result backwards."""
    model: bytes = b""
    """Empty if it is too large, or has no known inputs."""
    inputs: Sequence[Array] = ()

    def trials(self, seed: int) -> Iterator[list[Array]]:
        """Integers stay as they are: they may be shapes or indices."""
        rng = np.random.default_rng(seed)
        yield [*self.inputs]
        for style in values.MODERATE:
            yield [
                values.sample(x.shape, x.dtype, style, rng) if kind_of(x.dtype) == "f" else x
                for x in self.inputs
            ]


def _flowing(module: ModuleOp, seed: int) -> tuple[Block, dict[SSAValue, Array]]:
    """The body that ran, and its values."""
    function, found = find_entry(module), dict[SSAValue, Array]()
    types = [view(x.type) for x in function.args]

    def see(step: Step) -> None:
        for value, array in zip(step.op.operands, step.operands):
            if is_array(array) and array.size <= _MOST_ELEMENTS:
                found[value] = np.array(array)

    return watch(module, make_inputs(module, function, types, types, seed, 1), see).body.block, found


def _cut(module: ModuleOp, ops: Sequence[Operation], flowing: dict[SSAValue, Array], format: Format) -> Piece:
    """`ops` are each the maker of an operand of the one before."""
    chain, block, inputs = tuple(map(op_name, ops)), Block(), list[Array]()
    copies: dict[SSAValue, SSAValue] = {}
    for op in reversed(ops):
        for value in (*op.operands, *(x for region in op.regions for x in captures(region))):
            if value in copies:
                continue
            maker = value.owner if isinstance(value.owner, Operation) else None
            is_absent = maker is not None and maker.name in REGISTRY.conventions.placeholders
            if not is_absent and value not in flowing:
                return Piece(chain)
            if maker and not maker.operands and (is_absent or constant_of(value) is not None):
                block.add_op(maker.clone(copies))
            else:
                type, array = view(value.type), flowing[value]
                type = type.with_shape(array.shape) if type.dims is None else type
                copies[value] = block.insert_arg(type.attribute, len(block.args))
                inputs.append(array)
        block.add_op(op.clone(copies))
    used = (x for op in ops for x in op.results if any(use.operation not in ops for use in x.uses))
    piece = module_of(block, [Value(copies[x]) for x in used])
    piece.attributes.update(
        {k: x for k, x in module.attributes.items() if k in REGISTRY.conventions.versions}
    )
    try:
        return Piece(chain, format.exported(piece), inputs)
    except PasswrightError:
        return Piece(chain)


def pieces_of(source: ModuleOp | Path, format: Format, seed: int) -> list[Piece]:
    """One for each chain of ops, however often the model repeats it."""
    module = source if isinstance(source, ModuleOp) else formats.load(source)
    if not any(REGISTRY.of(op.name).name == format.name for op in working_ops(module)):
        place = "" if isinstance(source, ModuleOp) else str(source)
        raise InvalidInput(f"this model has no ops of {format.name} to cut pieces from", place=place)
    block, flowing = _flowing(module, seed)
    own = [op for op in block.ops if op.operands and op.results and REGISTRY.of(op.name).name == format.name]
    random, found, usable = Random(seed), dict[object, Piece](), set(own)
    for _ in range(min(_MOST_PIECES, _LONGEST * len(own)) * _CUTS_PER_PIECE):
        ops, length = [random.choice(own)], random.randint(2, _LONGEST)
        while len(ops) < length and (makers := [x.owner for x in ops[-1].operands if x.owner in usable]):
            ops.append(random.choice(makers))  # pyright: ignore[reportArgumentType]
        if len(found) < _MOST_PIECES and not found.get(key := tuple(map(op_name, ops)), Piece(())).model:
            found[key] = _cut(module, ops, flowing, format)
    return [*found.values()]
