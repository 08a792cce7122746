"""Spells a template's values as Go does.

A Go string is `bytes` here, since it need not be UTF-8. The other values are `bool`, `int`, `float`, `list`, `dict`
with `bytes` for keys, and None.
"""

from __future__ import annotations

import json
import re
from decimal import Decimal
from typing import Any

MAX_BYTES = 2 * 1024 * 1024  # A Secret holds half of this, which leaves room for its base64.

_VERB = re.compile(rb"%(?P<flag>[-0]?)(?P<width>[1-9]\d{0,3})?(?:\.(?P<precision>\d{1,3}))?(?P<verb>.?)", re.DOTALL)
_QUOTED_CONTROLS = dict(zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"'))
_HTML_ESCAPES = {ord(character): f"\\u{ord(character):04x}" for character in "<>&"}
_JSON_ESCAPES = {0x2028: "\\u2028", 0x2029: "\\u2029", **dict.fromkeys(range(0xDC80, 0xDD00), "\\ufffd")}


class ActionError(Exception):
    """Its message completes a sentence about an action, and quotes no value."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise ActionError("would exceed the 1 MiB that Kubernetes allows")


def decode(string: bytes) -> str:
    """Makes each byte that is not UTF-8 one character, as Go does, and keeps it for `encode`."""
    return string.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def to_string(value: Any) -> bytes:
    if isinstance(value, bytes):
        return bytes(value)
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, int):
        return b"%d" % value
    if isinstance(value, float):
        return _float_text(value, smallest=-4, largest=5).encode()
    if value is None:
        raise ActionError("meets a null. Give it a `default`")
    raise ActionError("meets a mapping or a list where text belongs. Pick a field, or pipe it into toJson")


def quote(string: bytes) -> bytes:
    text = decode(string)
    return encode('"' + text.translate({ord(character): _quoted(character) for character in set(text)}) + '"')


def to_json(value: Any, *, escapes_html: bool = True) -> bytes:
    escapes = {**_JSON_ESCAPES, **_HTML_ESCAPES} if escapes_html else _JSON_ESCAPES
    return _json_text(value).translate(escapes).encode()


def printf(layout: bytes, *arguments: Any) -> bytes:
    """Refuses a verb that does not fit its argument, where Go would write its complaint into the Secret."""
    waiting = list(reversed(arguments))
    size = len(layout)

    def fill(verb: re.Match[bytes]) -> bytes:
        nonlocal size
        if verb[0] == b"%%":
            return b"%"
        if not waiting:
            raise ActionError("gives printf more verbs than arguments")
        filled = _pad(_format(verb, waiting.pop()), verb)
        size += len(filled)
        check_size(size)
        return filled

    result = _VERB.sub(fill, layout)
    if waiting:
        raise ActionError("gives printf more arguments than verbs")
    return result


def _format_whole(letter: bytes, value: Any) -> bytes | None:
    """Formats for a verb that has no precision. Returns None if the verb does not fit."""
    if letter == b"v":
        return to_string(value)
    if letter in (b"q", b"x") and isinstance(value, bytes):
        return quote(value) if letter == b"q" else value.hex().encode()
    if letter in (b"d", b"x") and type(value) is int:
        return format(value, letter.decode()).encode()
    return None


def _format(verb: re.Match[bytes], value: Any) -> bytes:
    letter, precision = verb["verb"], verb["precision"]
    if letter == b"f" and isinstance(value, float):
        return b"%.*f" % (int(precision or 6), value)
    if letter in (b"s", b"v") and isinstance(value, bytes):
        return encode(decode(value)[: int(precision)]) if precision else value
    if precision is None and (formatted := _format_whole(letter, value)) is not None:
        return formatted
    raise ActionError("gives printf a verb that does not fit. Use %s, %q or %x for text, and %v for anything")


def _pad(string: bytes, verb: re.Match[bytes]) -> bytes:
    missing = max(0, int(verb["width"] or 0) - len(decode(string)))
    if verb["flag"] == b"-":
        return string + b" " * missing
    if verb["flag"] != b"0":
        return b" " * missing + string
    if verb["verb"] in (b"d", b"f"):
        return string.zfill(len(string) + missing)
    if verb["verb"] == b"s":
        return b"0" * missing + string
    raise ActionError("pads with zeros, which works only for %d, %f and %s")


def _quoted(character: str) -> str:
    code = ord(character)
    if character in _QUOTED_CONTROLS:
        return "\\" + _QUOTED_CONTROLS[character]
    if character.isprintable():
        return character
    if code < 0x80 or 0xDC80 <= code <= 0xDCFF:
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _json_text(value: Any) -> str:
    if isinstance(value, bytes):
        return json.dumps(decode(value), ensure_ascii=False)
    if isinstance(value, float):
        return _float_text(value, smallest=-6, largest=20).replace("e-0", "e-")
    if isinstance(value, list):
        return "[" + ",".join([_json_text(item) for item in value]) + "]"
    if isinstance(value, dict):
        return "{" + ",".join([f"{_json_text(key)}:{_json_text(value[key])}" for key in sorted(value)]) + "}"
    return json.dumps(value)


def _float_text(number: float, *, smallest: int, largest: int) -> str:
    """Writes the shortest digits that read back as the number, with an exponent if that is outside the bounds."""
    digits = Decimal(repr(number)).normalize()
    if smallest <= digits.adjusted() <= largest:
        return format(digits, "f")
    mantissa, _e, exponent = format(digits, "e").partition("e")
    return f"{mantissa}e{int(exponent):+03d}"
