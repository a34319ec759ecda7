"""How to draw the standard layers of networks. Importing a module registers its generators."""

from . import attention, losses, normalization, quantization, recurrent, signal, windows

__all__ = ["attention", "losses", "normalization", "quantization", "recurrent", "signal", "windows"]
