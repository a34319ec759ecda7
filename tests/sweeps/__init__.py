"""Holds each op, alone, to its own library. A module here has the `SWEEP` of one family of ops."""

import importlib

NAMES = ("stablehlo",)


def sweep_named(name):
    return importlib.import_module(f"{__name__}.{name}").SWEEP
