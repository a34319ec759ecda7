"""Kernels for the `tf` ops that StableHLO cannot express. Importing this package registers them."""

from . import control, formatting, lists, ragged, sparse, strings, tables, unicode, variables  # noqa: F401
