"""Host kernels, for what StableHLO cannot say. Each module has those of one family."""

from . import (  # noqa: F401
    casts,
    control,
    detection,
    encoders,
    moved_strings,
    ngrams,
    random,
    selection,
    sequences,
    text,
    tokenizer,
)
