"""Defines the functions that a template may call, with the meaning that they have in Helm and External
Secrets.

Where those would write an error's text or an empty string into the Secret, these fail.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import quote_plus

from .formatting import ActionError, check_size, decode, encode, printf, quote, to_json, to_string

_GO_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_KINDS = {bytes: "text", int: "a whole number", list: "a list"}


@dataclass(frozen=True)
class Function:
    work: Callable[..., Any]
    parameters: tuple[type, ...]
    is_variadic: bool = False  # The last parameter may be repeated.
    takes_missing: bool = False  # It gets None for a name that does not exist, where others fail.

    def call(self, name: str, arguments: list[Any]) -> Any:
        spare = len(arguments) - len(self.parameters)
        if spare < 0 or (spare and not self.is_variadic):
            raise ActionError(f"gives {name} {len(arguments)} arguments, and it takes {len(self.parameters)}")
        for argument, kind in zip(arguments, self.parameters):
            if not isinstance(argument, kind) or (kind is int and isinstance(argument, bool)):
                raise ActionError(f"gives {name} something other than {_KINDS[kind]}")
        return self.work(*arguments)


def _print(*values: Any) -> bytes:
    """Joins values as Go's Sprint does, with a space only between two that are both no text."""
    parts = []
    for previous, value in zip((b"", *values), values):
        if not isinstance(previous, bytes) and not isinstance(value, bytes):
            parts.append(b" ")
        parts.append(to_string(value))
    return b"".join(parts)


def _base64_decode(string: bytes) -> bytes:
    compact = string.translate(None, b"\r\n")
    try:
        if len(compact) % 4:
            raise ValueError
        return base64.b64decode(compact, validate=True)
    except ValueError:
        raise ActionError("gives b64dec text that is not base64") from None


def _from_json(string: bytes) -> Any:
    try:
        return _go_value(json.loads(string.decode(), parse_int=float))
    except ValueError:
        raise ActionError("gives fromJson text that is not JSON") from None


def _go_value(parsed: Any) -> Any:
    if isinstance(parsed, str):
        return parsed.encode()
    if isinstance(parsed, list):
        return [_go_value(item) for item in parsed]
    if isinstance(parsed, dict):
        return {key.encode(): _go_value(item) for key, item in parsed.items()}
    if isinstance(parsed, float) and not math.isfinite(parsed):
        raise ValueError
    return parsed


def _replace(old: bytes, new: bytes, string: bytes) -> bytes:
    check_size(len(string) + string.count(old) * (len(new) - len(old)))
    if old:
        return string.replace(old, new)
    return encode(decode(string).replace("", decode(new)))


def _indent(width: int, string: bytes) -> bytes:
    if width < 0:
        raise ActionError("gives indent a negative width")
    check_size(len(string) + width * (string.count(b"\n") + 1))
    return b" " * width + string.replace(b"\n", b"\n" + b" " * width)


def _map_letters(convert: Callable[[str], str], string: bytes) -> bytes:
    """Changes letter case as Go does: one letter at a time, and never to two letters, so that ß stays."""
    text = decode(string)
    table = {ord(letter): convert(letter) for letter in set(text)}
    table.update(dict.fromkeys(range(0xDC80, 0xDD00), "\ufffd"))
    return text.translate(table).encode()


def _upper(letter: str) -> str:
    return next(changed for changed in (letter.upper(), letter.title(), letter) if len(changed) == 1)


def _join(separator: bytes, items: list[Any]) -> bytes:
    check_size(len(separator) * len(items))
    return separator.join(to_string(item) for item in items if item is not None)


def _dict(*pairs: Any) -> dict[bytes, Any]:
    if len(pairs) % 2:
        raise ActionError("gives dict a key with no value")
    return {to_string(key): value for key, value in zip(pairs[::2], pairs[1::2])}


def _equals(first: Any, *others: Any) -> bool:
    kinds = {bytes if isinstance(value, bytes) else type(value) for value in (first, *others) if value is not None}
    if len(kinds) > 1 or kinds & {list, dict}:
        raise ActionError("compares values of different kinds. A value from the store is text, so quote the other")
    return first in others


# `index`, `and` and `or` are in the evaluator, since they decide what else is looked at.
FUNCTIONS = {
    "b64dec": Function(_base64_decode, (bytes,)),
    "b64enc": Function(base64.b64encode, (bytes,)),
    "contains": Function(lambda part, string: part in string, (bytes, bytes)),
    "default": Function(lambda fallback, value: value or fallback, (object, object), takes_missing=True),
    "dict": Function(_dict, (), is_variadic=True),
    "empty": Function(lambda value: not value, (object,), takes_missing=True),
    "eq": Function(_equals, (object, object), is_variadic=True),
    "fromJson": Function(_from_json, (bytes,)),
    "hasPrefix": Function(lambda prefix, string: string.startswith(prefix), (bytes, bytes)),
    "hasSuffix": Function(lambda suffix, string: string.endswith(suffix), (bytes, bytes)),
    "indent": Function(_indent, (int, bytes)),
    "join": Function(_join, (bytes, list)),
    "list": Function(lambda *items: list(items), (), is_variadic=True),
    "lower": Function(partial(_map_letters, lambda letter: letter.lower()[0]), (bytes,)),
    "ne": Function(lambda first, second: not _equals(first, second), (object, object)),
    "nindent": Function(lambda width, string: b"\n" + _indent(width, string), (int, bytes)),
    "not": Function(lambda value: not value, (object,), takes_missing=True),
    "print": Function(_print, (), is_variadic=True),
    "printf": Function(printf, (bytes,), is_variadic=True),
    "quote": Function(lambda *values: b" ".join(quote(to_string(value)) for value in values), (object,), True),
    "replace": Function(_replace, (bytes, bytes, bytes)),
    "sha256sum": Function(lambda string: hashlib.sha256(string).hexdigest().encode(), (bytes,)),
    "squote": Function(lambda *values: b" ".join(b"'%s'" % to_string(value) for value in values), (object,), True),
    "toJson": Function(to_json, (object,)),
    "toRawJson": Function(partial(to_json, escapes_html=False), (object,)),
    "toString": Function(to_string, (object,)),
    "trim": Function(lambda string: encode(decode(string).strip(_GO_SPACES)), (bytes,)),
    "trimPrefix": Function(lambda prefix, string: string.removeprefix(prefix), (bytes, bytes)),
    "trimSuffix": Function(lambda suffix, string: string.removesuffix(suffix), (bytes, bytes)),
    "upper": Function(partial(_map_letters, _upper), (bytes,)),
    "urlquery": Function(lambda *values: quote_plus(_print(*values), safe="").encode(), (object,), is_variadic=True),
}
