"""Scalar regions, such as a reduction's body: recognising simple ones, and running any on whole arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import BlockArgument, Operation, Region, SSAValue

from ....dialects.core.builder import constant_of
from ....dialects.core.ops import attributes_of
from ....dialects.core.regions import yielded
from ....dialects.core.types import Array, DType, view
from ...registry import Body, Makes, makes
from .numerics import dtype_of, has_negative_zero

_UFUNCS = {
    "stablehlo.add": np.add,
    "stablehlo.multiply": np.multiply,
    "stablehlo.maximum": np.maximum,
    "stablehlo.minimum": np.minimum,
    "stablehlo.and": np.bitwise_and,
    "stablehlo.or": np.bitwise_or,
    "stablehlo.xor": np.bitwise_xor,
}


def yielded_dtypes(region: Region) -> list[DType]:
    return [dtype_of(value) for value in yielded(region)]


def as_ufunc(region: Region) -> np.ufunc | None:
    """The ufunc that a body of one commutative op on its two arguments amounts to."""
    arguments, op = region.block.args, yielded(region)[0].owner
    if len(arguments) != 2 or not isinstance(op, Operation) or set(op.operands) != set(arguments):
        return None
    return _UFUNCS.get(op.name)


def with_ordered_zeros(reduce: Callable[..., Array], ufunc: np.ufunc, *operands: Array) -> Array:
    """`reduce(*operands)`, a reduction by `ufunc`. NumPy's maximum and minimum let either zero win a tie."""
    result = reduce(*operands)
    if result.dtype.kind != "f" or ufunc not in (np.maximum, np.minimum):
        return result
    if result.ndim == 0 and result != 0:
        return result
    if not any(map(has_negative_zero, [result] if ufunc is np.maximum else operands)):
        return result
    signs = reduce(*(np.copysign(x.dtype.type(1), x) for x in operands))
    return np.where(result == 0, np.copysign(result, signs), result)


def is_elementwise(region: Region) -> bool:
    *ops, _ = region.block.ops
    fits = (makes(op) is Makes.ELEMENTWISE or op.name == "stablehlo.constant" for op in ops)
    return all(fits) and all(view(op.results[0].type).dims == () for op in ops)


def vectorizer(region: Region) -> Callable[[Body], Body]:
    """Makes the region's body take arrays that broadcast, and return arrays of their common shape."""
    if is_elementwise(region):
        return _broadcasting
    dtypes = yielded_dtypes(region)
    return lambda body: _one_by_one(body, dtypes)


def _broadcasting(body: Body) -> Body:
    def run(*arrays: Array) -> tuple[Array, ...]:
        shape = np.broadcast(*arrays).shape if arrays else ()
        return tuple(x if x.shape == shape else np.broadcast_to(x, shape) for x in body(*arrays))

    return run


def _one_by_one(body: Body, dtypes: Sequence[DType]) -> Body:
    """For the rare body with a call, a loop or a tensor in it."""

    def run(*operands: Array) -> tuple[Array, ...]:
        arrays = np.broadcast_arrays(*operands)
        results = tuple(np.empty(arrays[0].shape, dtype) for dtype in dtypes)
        for index in np.ndindex(arrays[0].shape):
            for result, value in zip(results, body(*(x[index] for x in arrays))):
                result[index] = value
        return results

    return run


def formulas(region: Region) -> dict[SSAValue, str]:
    """Each value of a small body as text, such as `select(GT(%0,%1),%0,%1)`, to recognise it by."""
    texts: dict[SSAValue, str] = {argument: f"%{argument.index}" for argument in region.block.args}

    def text(value: SSAValue) -> str:
        if value in texts:
            return texts[value]
        constant = None if isinstance(value, BlockArgument) else constant_of(value)
        return f"?{id(value)}" if constant is None or constant.ndim else constant.tobytes().hex()

    for op in list(region.block.ops)[:_MOST_OPS]:
        if op.operands and len(op.results) == 1 and makes(op) is Makes.ELEMENTWISE:
            texts[op.results[0]] = f"{_head(op)}({','.join(map(text, op.operands))})"
            if len(texts[op.results[0]]) > _LONGEST_FORMULA:
                del texts[op.results[0]]
    return {value: text(value) for op in region.block.ops for value in op.operands}


_MOST_OPS, _LONGEST_FORMULA = 64, 2000


def _head(op: Operation) -> str:
    attributes: dict[str, Any] = attributes_of(op)
    if op.name == "stablehlo.compare":
        return attributes["comparison_direction"] + "!" * (attributes.get("compare_type") == "TOTALORDER")
    details = [dtype_of(op.results[0])] if op.name == "stablehlo.convert" else attributes.values()
    return op.name.partition(".")[2] + "".join(f":{detail}" for detail in details if detail is not None)
