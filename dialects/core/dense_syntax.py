"""The text of `dense<...>`, to and from NumPy arrays, bit for bit."""

import math
import re
from collections.abc import Iterator

import numpy as np
from xdsl.dialects.builtin import ContainerType, IntegerType, ShapedType, Signedness
from xdsl.ir import Attribute
from xdsl.parser import AttrParser

from .types import Array, DType, Ints, bit_width, element_dtype, kind_of
from .xdsl_private import next_text, resume

_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
BODY = re.compile(rf'\s*<((?:[^>"/]++|{_STRING}|//[^\n]*+)*+)>')
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*")
_ELEMENT = re.compile(rf'{_STRING}|[^\s\[\](),"]+')
_FLOAT = re.compile(r"-?\d+(\.\d*([eE][-+]?\d+)?)?|-?0x[0-9a-fA-F]+")
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_UNPRINTABLE = re.compile(rb'[^ -~]|["\\]')
_ESCAPED = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}
_LONGEST_LIST = 100  # as in MLIR, longer constants are printed in hex


def unquote(literal: str) -> bytes:
    return _ESCAPE.sub(lambda m: _ESCAPED.get(m[1]) or bytes([int(m[1], 16)]), literal[1:-1].encode())


def quote(text: bytes) -> str:
    escaped = _UNPRINTABLE.sub(lambda m: b"\\\\" if m[0] == b"\\" else b"\\%02X" % m[0][0], text)
    return f'"{escaped.decode()}"'


def raw_bits(array: Array) -> Array:
    """A view in which `==` tells -0.0 from 0.0, and one NaN from another."""
    if array.dtype == object:
        return array
    return array.view(f"{'u' if array.itemsize <= 8 else 'V'}{array.itemsize}")


def is_splat(array: Array) -> bool:
    if array.size == 0 or not any(array.strides):
        return array.size > 0
    bits = raw_bits(array)
    first = bits.flat[:1]
    return bool((bits.flat[:16] == first).all() and (bits == first).all())


def parse_dense(parser: AttrParser) -> tuple[Array, Attribute]:
    """The array and type of the literal at the current token. A splat comes back with rank 0."""
    start = parser.pos
    body = BODY.match(parser.lexer.input.content, parser.lexer.pos)
    if next_text(parser) != "dense" or body is None:
        parser.raise_error("expected dense<...>")
    resume(parser, body.end())
    parser.parse_punctuation(":", " after a dense literal")
    type = parser.parse_type()
    if not isinstance(type, ShapedType) or not isinstance(type, ContainerType):
        parser.raise_error(f"a dense literal needs a ranked tensor type, not {type}", start)
    if any(size < 0 for size in type.get_shape()):
        parser.raise_error(f"a dense literal needs a static shape, not {type}", start)
    try:
        return read_elements(body[1], type.get_shape(), type.get_element_type()), type
    except (ValueError, OverflowError) as error:
        parser.raise_error(f"bad dense literal for {type}: {error}", start)


def read_elements(text: str, shape: Ints, element: Attribute) -> Array:
    if (dtype := element_dtype(element)) is None:
        raise ValueError("this element type is not supported")
    np.broadcast_to(np.empty((), dtype), shape)  # refuses a shape that no array can have
    text = (_COMMENT.sub(r"\1", text) if "//" in text else text).strip()
    count = math.prod(shape)
    if not text and count == 0:
        return np.empty(shape, dtype)
    if text.startswith('"0x') and text.endswith('"') and kind_of(dtype) != "O":
        return from_blob(bytes.fromhex(text[3:-1]), shape, dtype)
    shape = shape if text.startswith("[") else ()
    skeleton = "".join(_ELEMENT.sub("e", text).split())
    if math.prod(n or 1 for n in shape) > len(skeleton) or skeleton != _skeleton(shape, dtype):
        raise ValueError("its elements do not form that shape")
    words = (match[0] for match in _ELEMENT.finditer(text))
    return _elements(words, dtype, element).reshape(shape)


def _skeleton(shape: Ints, dtype: DType) -> str:
    text = "(e,e)" if kind_of(dtype) == "c" else "e"
    for size in reversed(shape):
        text = f"[{','.join([text] * size)}]"
    return text


def from_blob(blob: bytes, shape: Ints, dtype: DType) -> Array:
    """Little-endian elements, a whole byte or more each; booleans may be packed."""
    count = math.prod(shape)
    if dtype == np.bool_ and len(blob) != count and len(blob) == (count + 7) // 8:
        blob = np.unpackbits(np.frombuffer(blob, np.uint8), count=count, bitorder="little").tobytes()
    if len(blob) not in (count * dtype.itemsize, dtype.itemsize):
        raise ValueError(f"it holds {len(blob)} bytes, not {count * dtype.itemsize}")
    array = np.frombuffer(blob, dtype)
    if bit_width(dtype) < 8:
        array = (array.view(np.uint8) & ((1 << bit_width(dtype)) - 1)).view(dtype)
    return array.reshape(shape if array.size == count else ())


def _elements(words: Iterator[str], dtype: DType, element: Attribute) -> Array:
    match kind_of(dtype):
        case "O":
            return np.fromiter(map(_string, words), object)
        case "c":
            return _floats(words, np.finfo(dtype).dtype).view(dtype)
        case "f":
            return _floats(words, dtype)
        case _:
            return _integers(words, dtype, element)


def _string(word: str) -> bytes:
    if not word.startswith('"'):
        raise ValueError(f"{word} is not a string")
    return unquote(word)


def _floats(words: Iterator[str], dtype: DType) -> Array:
    patterns: dict[int, int] = {}

    def number(index: int, word: str) -> float:
        if not _FLOAT.fullmatch(word):
            raise ValueError(f"{word} is not a floating-point number")
        if "x" not in word:
            return float(word)
        patterns[index] = int(word, 16)
        if word.startswith("-") or patterns[index] >> bit_width(dtype):
            raise ValueError(f"{word} is not a {bit_width(dtype)}-bit pattern")
        return 0.0

    with np.errstate(all="ignore"):
        array = np.fromiter((number(*item) for item in enumerate(words)), np.float64).astype(dtype)
    for index, bits in patterns.items():
        raw_bits(array)[index] = bits
    return array


def _integers(words: Iterator[str], dtype: DType, element: Attribute) -> Array:
    bits = bit_width(dtype)
    # A signless integer may be written with either sign.
    signed = isinstance(element, IntegerType) and element.signedness.data == Signedness.SIGNED
    allowed = range(0 if kind_of(dtype) == "u" else -(1 << bits - 1), 1 << bits - signed)

    def number(word: str) -> int:
        if bits == 1 and word in ("true", "false"):
            return word == "true"
        if (value := int(word, 16 if "x" in word else 10)) not in allowed:
            raise ValueError(f"{word} is out of range")
        return value % (1 << bits)

    return np.fromiter(map(number, words), f"u{dtype.itemsize}").view(dtype)


def format_dense(array: Array) -> str:
    if array.size == 0:
        return ""
    if is_splat(array):
        return _words(array.flat[:1])[0]
    if array.size > _LONGEST_LIST and kind_of(array.dtype) not in "bO":
        return f'"0x{array.tobytes().hex().upper()}"'
    words = _words(array.ravel())
    for size in reversed(array.shape):
        words = [f"[{', '.join(words[start : start + size])}]" for start in range(0, len(words), size)]
    return words[0]


def _words(flat: Array) -> list[str]:
    match kind_of(flat.dtype):
        case "O":
            return [quote(text if isinstance(text, bytes) else text.encode()) for text in flat]
        case "b":
            return ["true" if flag else "false" for flag in flat]
        case "c":
            return [f"({real},{imag})" for real, imag in zip(_words(np.real(flat)), _words(np.imag(flat)))]
        case "f":
            with np.errstate(all="ignore"):
                return [_float_word(value, int(bits)) for value, bits in zip(flat, raw_bits(flat))]
        case _:
            return [str(int(number)) for number in flat]


def _float_word(value: np.generic, bits: int) -> str:
    number = float(value)  # pyright: ignore[reportArgumentType]
    if not math.isfinite(number):
        return f"0x{bits:0{2 * value.itemsize}X}"
    texts = (f"{number:.{digits}e}" for digits in (6, 7, 8, 15, 16))
    return next(text for text in texts if type(value)(float(text)) == value)  # pyright: ignore[reportCallIssue]
