"""What each op does to arrays of terms. Importing a module registers its encodings."""

from . import control, elementwise, folds, movement
from .table import encoding_of

__all__ = ["control", "elementwise", "encoding_of", "folds", "movement"]
