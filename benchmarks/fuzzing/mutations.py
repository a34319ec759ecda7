"""Ways to damage a file. Each takes its content, another file of its format and a random generator."""

import re
from contextlib import suppress
from pkgutil import resolve_name

TOKEN = re.compile(rb'"[^"\n]*"|[\w.]+|\s+|.', re.S)
ODD = [
    b"-1",
    b"0",
    b"?",
    b"*",
    b"99999999999999999999",
    b"1e999",
    b"0x",
    b"\xff",
    b"\0",
    b"<",
    b"[",
    b'""',
    b"i0",
]


def mutate_pieces(pieces, spare, rng):
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at = rng.randrange(len(pieces) or 1)
        alike = [
            piece for piece in spare if at < len(pieces) and piece[:1].isalnum() == pieces[at][:1].isalnum()
        ]
        options = (
            [],
            [rng.choice(alike or ODD)],
            [rng.choice(alike or ODD)],
            [rng.choice(ODD)],
            pieces[at : at + 3] * 2,
        )
        pieces[at : at + 1] = rng.choice(options)
    return b"".join(pieces[: rng.randrange(len(pieces) or 1)] if rng.random() < 0.03 else pieces)


def mutate_message(message, rng):
    """Change one field, so that the file is still a protocol buffer."""
    field, value = rng.choice(message.ListFields())
    if field.message_type and field.message_type.GetOptions().map_entry:
        key = rng.choice(sorted(value))
        if getattr(value[key], "ListFields", list)() and rng.random() < 0.9:
            return mutate_message(value[key], rng)
        del value[key]
        return None
    items = value if field.is_repeated else [value]
    if field.message_type and (inner := rng.choice(items)).ListFields() and rng.random() < 0.9:
        return mutate_message(inner, rng)
    if field.message_type or rng.random() < 0.2:
        return items.pop(rng.randrange(len(items))) if field.is_repeated else message.ClearField(field.name)
    old = rng.choice(items)
    if isinstance(old, str | bytes):
        new = rng.choice((old[:0], old[:-1], old * 2, old[::-1]))
    else:
        new = rng.choice((0, 1, 2, 7) if field.enum_type else (0, 1, 2, 7, old + 1, 2**31 - 1, -1))
    if field.is_repeated:
        items[rng.randrange(len(items))] = new
    else:
        setattr(message, field.name, new)
    return None


def of_text(content, other, rng):
    if rng.random() < 0.15:
        return mutate_pieces(content.splitlines(keepends=True), other.splitlines(keepends=True), rng)
    return mutate_pieces(TOKEN.findall(content), TOKEN.findall(other[:2000]), rng)


def of_bytes(content, _, rng):
    """Mostly in place, since a binary file seldom survives a shift."""
    damaged = bytearray(content)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at = rng.randrange(len(damaged) or 1)
        old = damaged[at] if damaged else 0
        new = rng.choice((0, 1, 127, 255, old ^ 1 << rng.randrange(8), (old + 1) % 256, rng.randrange(256)))
        damaged[at : at + 1] = bytes([new]) * rng.choice((1, 1, 1, 1, 1, 1, 0, 2))
    return bytes(damaged[: rng.randrange(len(damaged) or 1)] if rng.random() < 0.03 else damaged)


def of_proto(schema):
    def mutated(content, other, rng):
        if rng.random() < 0.3:
            return of_bytes(content, other, rng)
        message = resolve_name(schema).FromString(content)
        for _ in range(rng.choice((1, 2, 3))):
            with suppress(ValueError, TypeError, IndexError):  # the field cannot hold it, or none is left
                mutate_message(
                    message.graph if hasattr(message, "graph") and rng.random() < 0.85 else message, rng
                )
        return message.SerializeToString()

    return mutated
