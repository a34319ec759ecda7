"""Sums of products, by the labels of axes."""

from collections.abc import Sequence

from ....dialects import stablehlo as hlo
from ....dialects.core.broadcasting import broadcast_shape
from ....dialects.core.builder import Value
from ....dialects.core.equations import Labels
from .axes import assume_same
from .elementwise import compare, where
from .making import iota
from .reducing import reduce
from .shaping import broadcast_to, transpose


def on_diagonal(x: Value, labels: Labels) -> Value:
    """Zero wherever two axes with one label have different indices."""
    for axis, first in enumerate(map(labels.index, labels)):
        if first < axis:
            x = where(compare(iota(x.shape, first), "EQ", iota(x.shape, axis)), x, 0)
    return x


def stretched(operands: Sequence[Value], terms: Sequence[Labels], letters: bool) -> list[Value]:
    """The operands with one size for each label. An ellipsis broadcasts, and with `letters` so do those."""
    sizes: dict[str | int, int] = {}
    for x, labels in zip(operands, terms):
        for label, size in zip(labels, x.shape):
            assume_same([x.shape[labels.index(label)]], [size], f"the axes labelled {label} differ in size")
            may_differ = letters or isinstance(label, int)
            assume_same(
                [size if may_differ else sizes.get(label, size)], [size], f"the label {label} has two sizes"
            )
            [sizes[label]] = broadcast_shape((sizes.get(label, 1),), (size,))
    return [broadcast_to(x, [sizes[label] for label in labels]) for x, labels in zip(operands, terms)]


def _summed(x: Value, labels: Labels, needed: Labels) -> tuple[Value, Labels]:
    """Take the diagonal of each repeated label, and sum over those that are not needed."""
    gone = [axis for axis, label in enumerate(labels) if label not in needed or labels.index(label) < axis]
    kept = [label for axis, label in enumerate(labels) if axis not in gone]
    return reduce(hlo.add, on_diagonal(x, labels), gone), kept


def _contracted(a: Value, left: Labels, b: Value, right: Labels, needed: Labels) -> tuple[Value, Labels]:
    (a, left), (b, right) = _summed(a, left, needed + right), _summed(b, right, needed + left)
    batch = [label for label in left if label in right and label in needed]
    inner = [label for label in left if label in right and label not in needed]
    product = hlo.dot_general(
        a,
        b,
        lhs_batching_dimensions=list(map(left.index, batch)),
        rhs_batching_dimensions=list(map(right.index, batch)),
        lhs_contracting_dimensions=list(map(left.index, inner)),
        rhs_contracting_dimensions=list(map(right.index, inner)),
    )
    return product, batch + [label for label in left + right if label not in batch + inner]


def einsum(operands: Sequence[Value], terms: Sequence[Labels], output: Labels) -> Value:
    """`np.einsum`, from left to right. Each label has one size: see `stretched`."""
    x, labels = operands[0], terms[0]
    for index in range(1, len(operands)):
        later = [label for term in terms[index + 1 :] for label in term]
        x, labels = _contracted(x, labels, operands[index], terms[index], output + later)
    x, labels = _summed(x, labels, output)
    return transpose(x, map(labels.index, output))
