"""Bounds on what a model may ask for. `PASSWRIGHT_MAX_<NAME>` in the environment changes one."""

import os

from .errors import InvalidInput, LimitExceeded

DEFAULTS = {"nesting": 64, "tensor_bytes": 16 << 30, "loop_steps": 10_000_000}


def _variable(name: str) -> str:
    return f"PASSWRIGHT_MAX_{name.upper()}"


def limit(name: str) -> int:
    text = os.environ.get(_variable(name))
    if text is None:
        return DEFAULTS[name]
    if not text.isdecimal():
        raise InvalidInput(f"{_variable(name)} must be a whole number, not {text!r}")
    return int(text)


def exceeded(name: str) -> LimitExceeded:
    what = name.replace("_", " ")
    return LimitExceeded(f"over the limit on {what} ({limit(name):,}); set {_variable(name)} to raise it")


def enforce(name: str, amount: int) -> None:
    if amount > limit(name):
        raise exceeded(name)
