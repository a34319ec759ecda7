"""A `Dim` computes as an `int` does, and answers a question only if every run agrees."""

import operator
from contextlib import suppress
from itertools import product
from random import Random

import pytest

from passwright.dialects.core.dim import (
    Undecided,
    at_least,
    bounds,
    evaluate,
    if_zero,
    is_same,
    maximum,
    minimum,
    symbol,
)

N, M = symbol("n"), symbol("m")
RUNS = [{"n": n, "m": m} for n, m in product((0, 1, 2, 3, 7, 100), repeat=2)]
STEPS = [
    *((step, step) for step in (operator.add, operator.sub, operator.mul)),
    (maximum, max),
    (minimum, min),
    (at_least, lambda a, b: int(a >= b)),
    (lambda a, b: a // maximum(b, 1), lambda a, b: a // max(b, 1)),
    (lambda a, b: a % maximum(b, 1), lambda a, b: a % max(b, 1)),
    (lambda a, b: (a + b) // 3, lambda a, b: (a + b) // 3),
    (lambda a, b: if_zero(a, b, a + 1), lambda a, b: a + 1 if a else b),
    (lambda a, b: if_zero(minimum(a - b, 0), a, b), lambda a, b: b if a < b else a),
]


def expression(random, depth):
    """A size, and its value in each run by Python's own arithmetic."""
    if not depth or random.random() < 0.2:
        leaf = random.choice(["n", "m", "n", "m", -2, 0, 1, 2, 4])
        return symbol(leaf) if leaf in RUNS[0] else leaf, [run.get(leaf, leaf) for run in RUNS]
    (a, xs), (b, ys) = expression(random, depth - 1), expression(random, depth - 1)
    ours, plain = random.choice(STEPS)
    return ours(a, b), list(map(plain, xs, ys))


def test_it_agrees_with_integers():
    random, decided = Random(0), 0
    for _ in range(1500):
        (a, xs), (b, ys) = expression(random, 3), expression(random, 2)
        assert [evaluate([a], run)[0] for run in RUNS] == xs, a
        assert bounds(a)[0] <= min(xs) and max(xs) <= bounds(a)[1], a
        assert xs == ys or not is_same(a, b), (a, b)
        for compare in (operator.eq, operator.lt, operator.ge):
            with suppress(Undecided):
                assert {compare(a, b)} == set(map(compare, xs, ys)), (a, compare, b)
                decided += 1
    assert decided > 1000


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((N + 1) * (N - 1), N * N - 1),
        (N * M * 6 // (M * 2), 3 * N),
        ((2 * N + 1) // 2, N),
        (maximum(N, -1), N),
    ],
)
def test_equal_sizes_have_one_form(a, b):
    assert is_same(a, b) and a == b


@pytest.mark.parametrize("ask", [lambda: N == M, lambda: N > 0, lambda: bool(N), lambda: range(N)])
def test_an_open_question_gets_no_guess(ask):
    with pytest.raises(Undecided):
        ask()
