"""Host kernels, for what StableHLO cannot say. Each module has those of one family."""

from . import (  # noqa: F401
    alignment,
    casts,
    control,
    detection,
    encoders,
    generation,
    hashing,
    moved_strings,
    ngrams,
    packed,
    random,
    selection,
    sequences,
    text,
    tokenizer,
)
