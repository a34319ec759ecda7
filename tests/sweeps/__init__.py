"""Holds each op, alone, to its own library. A module here has the `SWEEP` of one family of ops."""

import importlib

NAMES = ("stablehlo", "onnx_basic", "onnx_layers", "onnx_custom", "tf")


def sweep_named(name):
    return importlib.import_module(f"{__name__}.{name}").SWEEP
