"""Makes axes of a drawn program dynamic. The inputs that it was drawn for still suit it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, NoneType, StringAttr
from xdsl.ir import Block, Operation, SSAValue

from ...dialects.core.errors import PasswrightError
from ...dialects.core.ops import Op
from ...dialects.core.structure import is_terminator
from ...dialects.core.types import Type, view
from ...dialects.core.xdsl_private import set_type
from .draft import GENERATORS, Rejected

Axes = Mapping[int, str]
"""The dynamic axes of an input, each with its name or with none."""


def loosen(block: Block, axes: Sequence[Axes], late: Collection[SSAValue], is_ranked: bool) -> None:
    """`late` are shapes and the like that come at run time."""
    before = {argument: view(argument.type) for argument in block.args}
    for argument, own in zip(block.args, axes):
        if own:
            dims = [None if axis in own else size for axis, size in enumerate(before[argument].shape)]
            set_type(argument, before[argument].with_shape(dims).attribute)
    changed = {x: type for x, type in before.items() if x.type is not type.attribute}
    _follow(block, {**{x: view(x.type) for x in late}, **changed}, is_ranked)


def labels(axes: Sequence[Axes], attribute: str) -> ArrayAttr[DictionaryAttr]:
    """The attributes of the function's arguments."""
    texts = (",".join(f"{axis}:{name}" for axis, name in own.items() if name) for own in axes)
    return ArrayAttr(DictionaryAttr({attribute: StringAttr(text)} if text else {}) for text in texts)


def _follow(block: Block, before: dict[SSAValue, Type], is_ranked: bool) -> bool:
    """Retype the ops that use the values in `before`, and add their results to it. Returns whether any does."""
    found = False
    for op in block.ops:
        inside = [_follow(each, before, is_ranked) for region in op.regions for each in region.blocks]
        if not any(inside) and before.keys().isdisjoint(op.operands):
            continue
        found = True
        if is_terminator(type(op)):
            continue
        if not isinstance(op, Op):
            raise Rejected
        old = [view(result.type) for result in op.results]
        if not any(_retyped(op, types) for types in _guesses(op, old, is_ranked)):
            raise Rejected
        before.update((x, own) for x, own in zip(op.results, old) if view(x.type) != own)
        _refuse_mixed_operands(op, before)
    return found


def _guesses(op: Operation, old: Sequence[Type], is_ranked: bool) -> Iterator[Sequence[Type]]:
    """From the vaguest types to the static ones."""
    maker = GENERATORS.get(op.name)
    if all(type.element is not None or isinstance(type.attribute, NoneType) for type in old):
        for is_vague in () if maker and maker.is_static else (False,) if is_ranked else (True, False):
            yield [
                type if type.dims is None else type.with_shape(None if is_vague else [None] * len(type.dims))
                for type in old
            ]
    yield old


def _retyped(op: Op, types: Sequence[Type]) -> bool:
    with suppress(PasswrightError):
        _set_types(op, types)
        _set_types(op, op.definition.refine(op) or types)
        op.verify_()
        return True
    return False


def _set_types(op: Operation, types: Sequence[Type]) -> None:
    for result, type in zip(op.results, types):
        set_type(result, type.attribute)


def _refuse_mixed_operands(op: Op, before: Mapping[SSAValue, Type]) -> None:
    """Where one type may not stand for another, files do not add a `?` to a `3`, though verifiers allow it."""
    now: dict[object, Type] = {}
    for operand in op.operands if op.definition.is_elementwise else ():
        type = view(operand.type)
        first = now.setdefault(before.get(operand, type).dims, type)
        if first.dims != type.dims and not op.definition.accepts(first.with_element(type.dtype), type):
            raise Rejected
