"""NumPy's vocabulary over StableHLO values of static shape, for writing lowerings.

Axes may be negative. A step that would change nothing builds no op.
"""

# ruff: noqa: F403
from ....dialects.stablehlo.definition import matmul as matmul
from .axes import *
from .elementwise import *
from .indexing import *
from .looping import *
from .making import *
from .products import *
from .reducing import *
from .shaping import *
