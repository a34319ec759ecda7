"""How to draw the standard layers of networks. Importing a module registers its generators."""

from . import attention, losses, normalization, quantization, recurrent, signal, windows  # noqa: F401
