"""Reading an einsum's equation."""

from typing import TypeAlias

Labels: TypeAlias = list[str | int]
"""The axes of one term: letters, and for an ellipsis, numbers counted from its end."""


def terms_of(equation: str) -> tuple[list[str], str | None]:
    """The operands' terms, and the result's if the equation has one."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    return given.split(","), result if arrow else None


def labels_of(term: str, hidden: int) -> Labels:
    """An ellipsis stands for `hidden` axes."""
    before, ellipsis, after = term.partition("...")
    return [*before, *reversed(range(hidden if ellipsis else 0)), *after]


def labels_at_rank(term: str, rank: int) -> Labels:
    """An ellipsis stands for the axes that the letters leave."""
    return labels_of(term, rank - len(term.replace("...", "")))
