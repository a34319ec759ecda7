"""The patterns of ONNX and TensorFlow, which are RE2's and match in linear time."""

from functools import lru_cache
from typing import Any

import re2

from ..dialects.core.errors import ExecutionError


@lru_cache(maxsize=256)
def compiled(pattern: bytes, longest: bool = False) -> Any:
    """An RE2 expression that matches `bytes` as UTF-8. Of its alternatives the first wins, or else the `longest`."""
    options = re2.Options()
    options.log_errors, options.longest_match = False, longest
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        [reason] = error.args
        reason = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        raise ExecutionError(
            f"the pattern '{pattern.decode(errors='replace')}' is invalid: {reason}"
        ) from None
