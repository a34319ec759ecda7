"""The inputs on which the search runs a drawn program."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ...dialects.core.structure import functions_of, walk
from ...dialects.core.types import Array, view
from . import values
from .choices import Choices, Key, Pin
from .drawing import redraw
from .drawn import Drawn

_LARGE = 4000
"""With more elements in its inputs, a program gets fewer sets of them: each is slow, and has many values."""
_DECADES = 8
_OTHER_SIZES = 2
"""For each program. It is lowered anew for each."""
_TRIES_FOR_OTHER_SHAPE = 2
_ALWAYS, _IN_TURN = ("normal", "special", "scaled", "near"), ("whole", "mixed", "tiny", "large", "splat")
"""Styles of input. A program gets one of the second: more programs find more than more inputs do."""


def trials_of(drawn: Drawn) -> Iterator[list[Array]]:
    """The drawn inputs, then sets in several styles, then other sizes for the dynamic axes."""
    yield (first := [each.array for each in drawn.inputs.values()])
    if not first:
        return
    rng, is_large = np.random.default_rng(drawn.seed), sum(array.size for array in first) > _LARGE
    if drawn.focus.moderate:
        styles = [*values.MODERATE, *["scaled"] * (not drawn.focus.is_for_library)]
    else:
        styles = [*_ALWAYS, _IN_TURN[drawn.seed % len(_IN_TURN)]]
    for style in styles[:: 1 + is_large]:
        yield _sampled(drawn, [style] * len(first), rng)
    every = styles if drawn.focus.moderate else (*_ALWAYS, *_IN_TURN)
    for _ in range(0 if is_large else min(len(first) - 1, 2)):
        yield _sampled(drawn, [every[int(n)] for n in rng.integers(len(every), size=len(first))], rng)
    for other in islice(_resized(drawn, rng), _OTHER_SIZES) if any(drawn.dynamic) else ():
        yield _sampled(other, ["normal"] * len(first), rng)


def _sampled(drawn: Drawn, styles: Sequence[str], rng: np.random.Generator) -> list[Array]:
    # Fast math may overflow sooner than the original, so it gets no large numbers.
    scale = 10.0 ** rng.uniform(-_DECADES, 0 if drawn.focus.moderate else _DECADES)

    def one(x: Array, style: str) -> Array:
        if style == "scaled":
            return values.scaled(x.shape, x.dtype, scale, rng, drawn.focus.moderate)
        if style == "near":
            return values.near(x.shape, x.dtype, [*drawn.focus.numbers, *drawn.numbers], rng)
        return values.sample(x.shape, x.dtype, style, rng, drawn.focus.extremes)

    return [
        x if is_fixed else values.sample_within(x.shape, x.dtype, within, rng) if within else one(x, style)
        for (x, within, is_fixed), style in zip(drawn.inputs.values(), styles)
    ]


def _resized(drawn: Drawn, rng: np.random.Generator) -> Iterator[Drawn]:
    """The same ops, drawn for other sizes. Unlike inputs that are merely cut or stretched, theirs are valid."""
    shapes = [each.array.shape for each in drawn.inputs.values()]
    free = {shape[axis] for shape, axes in zip(shapes, drawn.dynamic) for axis in axes}
    sizes = {key: x for key, (x, _) in drawn.picks.items() if key.label == "size" and x in free}
    if not sizes:
        return
    seen = [_sizes_and_shapes(drawn)]

    def anew(_: Key, options: Sequence[Any]) -> int:
        return int(rng.integers(len(options)))

    for kept in _changes(drawn, sizes, rng):
        other = redraw(drawn.focus, kept, anew, loosens=False)
        if other is not None and (own := _sizes_and_shapes(other)) not in seen and _suits(other, drawn):
            seen.append(own)
            yield other


def _changes(drawn: Drawn, sizes: dict[Key, int], rng: np.random.Generator) -> Iterator[Choices]:
    # A shape that comes at run time may stand in another relation to the sizes, as 3x2 does to 2x3.
    if any(each.is_fixed for each in drawn.inputs.values()):
        kept = {k: x for k, x in drawn.choices.items() if k.label != "attribute" or isinstance(k.scope, str)}
        for _ in range(_TRIES_FOR_OTHER_SHAPE):
            yield kept | {key: Pin(int(rng.integers(2, 4))) for key in sizes}
    one = [*sizes][rng.integers(len(sizes))]
    alike = [key for key, size in sizes.items() if size == sizes[one]]
    changes = [([*sizes], 2), ([one], max(sizes.values()) + 1), (alike, 1)]
    changes += [(alike, 0)] * (not drawn.focus.moderate)
    for keys, size in (changes[int(n)] for n in rng.permutation(len(changes))):
        yield {**drawn.choices, **dict.fromkeys(keys, Pin(size))}


def _sizes_and_shapes(drawn: Drawn) -> list[Any]:
    return [x.tolist() if is_fixed else x.shape for x, _, is_fixed in drawn.inputs.values()]


def _suits(other: Drawn, drawn: Drawn) -> bool:
    """Whether `other` is what `drawn` comes to for its inputs."""
    if _wiring(other.module) != _wiring(drawn.module):
        return False
    named: dict[str, int] = {}
    for each, axes in zip(other.inputs.values(), drawn.dynamic):
        sizes = ((name, size) for axis, size in enumerate(each.array.shape) if (name := axes.get(axis)))
        if any(named.setdefault(name, size) != size for name, size in sizes):
            return False
    pairs = zip(_values(drawn.module), _values(other.module))
    return all(view(loose.type).admits(view(tight.type).dims) for loose, tight in pairs)


def _values(module: ModuleOp) -> list[Any]:
    def made(op: Operation) -> list[Any]:
        return [*op.results, *(x for region in op.regions for block in region.blocks for x in block.args)]

    return [value for op in walk(module) for value in made(op)]


def _wiring(module: ModuleOp) -> list[Any]:
    """All but the shapes."""
    numbers = {value: number for number, value in enumerate(_values(module))}
    ops = walk(functions_of(module)["main"])
    rows = [(op.name, [numbers[x] for x in op.operands], op.properties, op.attributes) for op in ops]
    return [*rows, *(view(value.type).element for value in numbers)]
