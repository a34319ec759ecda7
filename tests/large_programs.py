"""Random programs on arrays large enough for buffer reuse and the fast kernels, with their exact results.

Each op comes with a plain definition that shares no code with a kernel. Sums are of signs, so none rounds.
"""

import random

import numpy as np

from passwright.dialects import build_module, tensor
from passwright.dialects import stablehlo as hlo
from passwright.dialects.core.builder import region
from passwright.passes.stablehlo import arrays

SHAPES = [(72, 64), (8, 601), (601, 8)]


def highest(a, b):
    return np.where(np.isnan(a) | (a > b) | ((a == b) & np.signbit(b)), a, b)


def lowest(a, b):
    return -highest(-a, -b)


def signs(x):
    return (x > 0).astype(np.int64) - (x < 0)


def folded(combine, x, axis):
    total, *rest = np.moveaxis(x, axis, 0)
    for row in rest:
        total = combine(total, row)
    return np.expand_dims(total, axis)


def traced_signs(x):
    zero = arrays.full(x.shape, 0, x.dtype)
    above, below = (arrays.cast(arrays.compare(x, direction, zero), x.dtype) for direction in ("GT", "LT"))
    return hlo.subtract(above, below)


def binary(pick, x, y, _):
    op, plain = pick([(hlo.add, np.add), (hlo.subtract, np.subtract), (hlo.multiply, np.multiply)])
    return op(x[0], y[0]), plain(x[1], y[1])


def negation(pick, x, *_):
    return hlo.negate(x[0]), -x[1]


def extreme(pick, x, y, _):
    op, plain = pick([(hlo.maximum, highest), (hlo.minimum, lowest)])
    return op(x[0], y[0]), plain(x[1], y[1])


def bound(pick, x, *_):
    limit = x[1].dtype.type(pick([0.0, 0.0, -0.0, 1.0, -np.inf, np.nan]))
    return extreme(
        pick, *pick([list, reversed])([x, (arrays.full(x[0].shape, limit, x[0].dtype), limit)]), None
    )


def selection(pick, x, y, z):
    return hlo.select(arrays.compare(x[0], "LT", y[0]), z[0], x[0]), np.where(x[1] < y[1], z[1], x[1])


def total(pick, x, *_):
    axes = pick([(0,), (1,), (0, 1)])
    return arrays.reduce(hlo.add, traced_signs(x[0]), axes, True), signs(x[1]).sum(axes, keepdims=True)


def peak(pick, x, *_):
    (op, plain), axis = pick([(hlo.maximum, highest), (hlo.minimum, lowest)]), pick([0, 1])
    return arrays.reduce(op, x[0], axis, True), folded(plain, x[1], axis)


def window(pick, x, *_):
    size = pick([3, 20, len(x[1])])
    found = hlo.reduce_window(
        traced_signs(x[0]),
        arrays.full((), 0, x[0].dtype),
        window_dimensions=[size, 1],
        padding=np.array([(size - 1, 0), (0, 0)]),
        regions=[region([x[0].type.with_shape([])] * 2, hlo.add, hlo.VOCABULARY)],
    )
    running = np.pad(signs(x[1]), [(size, 0), (0, 0)]).cumsum(0)
    return found, running[size:] - running[:-size]


def rearrangement(pick, x, *_):
    (value, array), (rows, columns) = x, x[1].shape
    match pick(["reverse", "transpose", "reshape", "row"]):
        case "reverse":
            return hlo.reverse(value, dimensions=[0]), array[::-1]
        case "transpose":
            return arrays.reshape(arrays.transpose(value, [1, 0]), array.shape), array.T.reshape(array.shape)
        case "reshape":
            other = arrays.transpose(arrays.reshape(value, [columns, rows]), [1, 0])
            return other, array.reshape(columns, rows).T
        case _:
            return first_row(value), array[:1]


def first_row(value):
    return hlo.slice(value, start_indices=[0, 0], limit_indices=[1, value.shape[1]], strides=[1, 1])


def update(pick, x, y, _):
    row, changed = pick([0, 5]), x[1].copy()
    changed[row] = y[1][0]
    starts = (arrays.full((), start, np.int32) for start in (row, 0))
    return hlo.dynamic_update_slice(x[0], first_row(y[0]), *starts), changed


STEPS = [binary, binary, negation, extreme, bound, selection, total, peak, window, rearrangement, update]


def draw(seed):
    """A module, its inputs and its results."""
    chance, rng = random.Random(seed), np.random.default_rng(seed)
    pick, expected = chance.choice, []
    shape, dtype = pick(SHAPES), pick([np.float32, np.float32, np.float64, np.float16])
    kinds = [[-0.0, 0.0, -1, -2], [-0.0, 0.0, 1, 3], [0.5, -1, 2], [-0.0, 1, -3, np.inf, -np.inf, np.nan]]
    inputs = [np.array(rng.choice(pick(kinds), shape), dtype, order=pick("CCF")) for _ in range(2)]

    def program(*arguments):
        values = list(zip(arguments, inputs))
        for _ in range(12):
            value, array = pick(STEPS)(pick, *(pick(values[-4:]) for _ in range(3)))
            values.append((arrays.broadcast_to(value, shape), np.broadcast_to(array, shape).astype(dtype)))
        returned = [values[-1], *chance.sample(values[2:], 3)]
        expected.extend(array for _, array in returned)
        return [value for value, _ in returned]

    with np.errstate(all="ignore"):
        module = build_module([tensor(shape, dtype)] * 2, program, hlo.VOCABULARY)
    return module, inputs, expected
