"""Between strings and their code points."""

import codecs
import re

import numpy as np

from ....dialects import tf
from ....dialects.core.errors import ExecutionError, Unsupported
from ....dialects.core.types import Array, DType
from ...registry import kernel
from ..resources import expect
from .strings import flatten, listed, rows_of

_CODECS = {
    "utf8": "utf-8", "utf16be": "utf-16-be", "utf16le": "utf-16-le", "utf32be": "utf-32-be",
    "utf32le": "utf-32-le", "latin1": "latin-1", "iso88591": "latin-1", "ascii": "ascii", "usascii": "ascii",
}  # fmt: skip
_SURROGATES = range(0xD800, 0xE000)
_MALFORMED, _MARK = chr(_SURROGATES[0]), "passwright.mark"
"""No codec decodes anything to a surrogate, so one can mark the place of an error."""
codecs.register_error(_MARK, lambda error: (_MALFORMED, error.end))  # pyright: ignore[reportAttributeAccessIssue]


def _substitute(errors: str, code: int) -> str:
    expect(errors in ("strict", "replace", "ignore"), f"{errors!r} is not a way to handle errors")
    expect(0 <= code <= 0x10FFFF, f"the replacement {code} is not a code point")
    return "" if errors == "ignore" else chr(code)


@kernel(tf.UnicodeDecode)
def decode(
    strings: Array,
    *,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    result_dtype: DType,
) -> tuple[Array, Array]:
    if (codec := _CODECS.get(re.sub("[-_ ]", "", input_encoding.lower()))) is None:
        raise Unsupported(f"the encoding {input_encoding} is not supported")
    replaced = [ord(_MALFORMED), *range(0x20 * replace_control_characters)]
    table = dict.fromkeys(replaced, _substitute(errors, replacement_char))
    try:
        texts = [text.decode(codec, "strict" if errors == "strict" else _MARK) for text in listed(strings)]
    except UnicodeDecodeError as error:
        raise ExecutionError(f"{error.object!r} is not {input_encoding}") from None
    codes, splits = flatten([list(map(ord, text.translate(table))) for text in texts], np.int32)
    return splits.astype(result_dtype), codes


@kernel(tf.UnicodeEncode)
def encode(codes: Array, splits: Array, *, output_encoding: str, errors: str, replacement_char: int) -> Array:
    expect(output_encoding in ("UTF-8", "UTF-16-BE", "UTF-32-BE"), f"{output_encoding!r} is not an encoding")
    expect(codes.ndim == 1, "the code points must be a vector")
    if replacement_char in _SURROGATES:
        raise Unsupported("a surrogate is not supported as the replacement")
    substitute = _substitute(errors, replacement_char)

    def character(code: int) -> str:
        if 0 <= code <= 0x10FFFF and code not in _SURROGATES:
            return chr(code)
        expect(errors != "strict", f"{code} is not a code point")
        return substitute

    rows = rows_of(list(map(character, codes.tolist())), splits)
    return np.fromiter(("".join(row).encode(output_encoding) for row in rows), object)
