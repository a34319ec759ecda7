"""StableHLO and CHLO on NumPy. Importing a module registers its kernels."""

from . import (  # noqa: F401
    checks,
    chlo,
    collectives,
    contraction,
    control,
    conversion,
    convolution,
    dynamic,
    elementwise,
    fma,
    indexing,
    linalg,
    random,
    reduction,
    shapes,
    sharding,
    sorting,
    windows,
)
