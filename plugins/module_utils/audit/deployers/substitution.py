"""Fills in variables as Flux's `postBuild` does, in the syntax of a shell's ${NAME}. It does no I/O."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...core.errors import KeelsonError

_START = re.compile(r"\$\$|\$\{")
_HEAD = re.compile(r"#(?P<counted>\w+)(?=\})|(?P<name>\w+)(?P<operator>:[-=?+]|[,^]{1,2}|/[/#%]?|##?|%%?|[:=]|(?=\}))")
_DEFAULTS = (":-", ":=", ":?", ":+", "=")  # Flux takes them all for the first.
_FIRST_ENDS_AT = {":": ":}", "/": "/", "#": "}", "%": "}"}
_MAX_NESTING = 50


@dataclass
class Variables:
    values: Mapping[str, str | None]  # None stands for a value that cannot be read.
    is_complete: bool = True  # Otherwise any other name may have a value too.
    unknown: set[str] = field(default_factory=set)  # These were used, and are left as they are written.

    def fill_in(self, text: str) -> str:
        pieces, position = [], 0
        while start := _START.search(text, position):
            pieces.append(text[position : start.start()])
            value, position = ("$", start.end()) if start[0] == "$$" else self._reference(text, start.end(), 0)
            pieces.append(value)
        return "".join([*pieces, text[position:]])

    def _reference(self, text: str, start: int, depth: int) -> tuple[str, int]:
        """Returns the value of the reference whose name starts here, and where the text goes on."""
        head = _HEAD.match(text, start)
        if head is None or depth > _MAX_NESTING:
            raise _malformed()
        name, operator = head["counted"] or head["name"], head["operator"]
        arguments, end = self._arguments(text, head.end(), operator or "", depth)
        if text[end : end + 1] != "}":
            raise _malformed()
        value = self.values.get(name, "" if self.is_complete else None)
        if value is None:
            self.unknown.add(name)
            return text[start - 2 : end + 1], end + 1
        return str(len(value.encode())) if head["counted"] else _applied(operator, value, arguments), end + 1

    def _arguments(self, text: str, position: int, operator: str, depth: int) -> tuple[list[str], int]:
        if operator in _DEFAULTS:
            parts = []
            while text[position : position + 1] != "}":
                part, position = self._argument(text, position, "}", depth, has_escapes=False)
                parts.append(part)
            return parts, position
        if not operator.startswith((":", "/", "#", "%")):
            return [], position
        separator, has_escapes = operator[0], operator[0] == "/"
        first, position = self._argument(text, position, _FIRST_ENDS_AT[separator], depth, has_escapes=has_escapes)
        has_second = separator in ":/" and text.startswith(separator, position)
        if has_escapes and not has_second:
            raise _malformed()
        if not has_second:
            return [first], position
        while text.startswith(separator, position):
            position += 1
        if has_escapes and text.startswith("}", position):
            return [first], position
        second, position = self._argument(text, position, "}", depth, has_escapes=has_escapes)
        return [first, second], position

    def _argument(self, text: str, start: int, stop: str, depth: int, *, has_escapes: bool) -> tuple[str, int]:
        if text.startswith("${", start):
            return self._reference(text, start + 2, depth + 1)
        escapes = r"\$\$|\\[\\/]" if has_escapes else "(?!)"
        plain = re.compile(rf"(?:{escapes}|(?!\$\{{)[^{stop}])+").match(text, start)
        if plain is None:
            raise _malformed()
        return re.sub(escapes, lambda pair: pair[0][1], plain[0]), plain.end()


def _malformed() -> KeelsonError:
    return KeelsonError("It has a ${...} that Flux cannot read. Write $${...} for text that is no variable.")


def _applied(operator: str, value: str, arguments: list[str]) -> str:
    if operator in _DEFAULTS:
        return value or "".join(arguments)
    if operator == ":":
        return _substring(value, arguments)
    if operator.startswith("/"):
        return _replaced(operator, value, *arguments)
    if operator.startswith(("#", "%")):
        return _trimmed(operator, value, arguments[0])
    return _CASES.get(operator, str)(value)


_CASES: dict[str, Callable[[str], str]] = {
    ",,": str.lower,
    "^^": str.upper,
    ",": lambda text: text[:1].lower() + text[1:],
    "^": lambda text: text[:1].upper() + text[1:],
}


def _substring(value: str, arguments: list[str]) -> str:
    """Flux counts bytes, and leaves the value whole if a bound is no number."""
    if not all(re.fullmatch(r"[-+]?[0-9]{1,18}", argument) for argument in arguments):
        return value
    offset, *length = map(int, arguments)
    if length and length[0] < 0:
        raise _malformed()
    return value.encode()[offset:][: length[0] if length else None].decode(errors="replace")


def _replaced(operator: str, value: str, old: str, new: str | None = None) -> str:
    if operator in ("/", "//"):
        return value.replace(old, new or "", 1 if operator == "/" else -1)
    if new is not None and operator == "/#" and value.startswith(old):
        return new + value[len(old) :]
    if new is not None and operator == "/%" and value.endswith(old):
        return value[: len(value) - len(old)] + new
    return value


def _trimmed(operator: str, value: str, pattern: str) -> str:
    """Removes the shortest or the longest match at one end. A wildcard takes a slash too."""
    if re.search(r"[\[\\]", pattern) or pattern.count("*") > 3:
        raise KeelsonError("It has a ${...} whose pattern cannot be reproduced here. Use only ? and up to three *.")
    wildcards = {"*": "(?s:.*)", "?": "(?s:.)"}
    matcher = re.compile("".join(wildcards.get(character) or re.escape(character) for character in pattern))
    lengths = range(1, len(value) + 1) if len(operator) == 1 else range(len(value), 0, -1)
    for length in lengths:
        cut, rest = (value[:length], value[length:]) if operator[0] == "#" else (value[-length:], value[:-length])
        if matcher.fullmatch(cut):
            return rest
    return value
