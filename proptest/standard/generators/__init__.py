"""Where the constraints of a standard op do not say enough to draw it. Importing a module registers its generators."""

from . import arith as arith
from . import scf as scf
from . import tensor as tensor
