"""Kernels for the `tf` ops that StableHLO cannot express. Importing this package registers them."""

from . import (  # noqa: F401
    control,
    crosses,
    examples,
    formatting,
    lists,
    partitions,
    ragged,
    sparse,
    strings,
    tables,
    tensor_arrays,
    unicode,
    variables,
)
