"""Checks a rule's `path`, a Go regular expression. Python's dialect accepts and refuses other things than Go's."""

from __future__ import annotations

import re
import sys
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from ...core.errors import KeelsonError

MAX_LENGTH = 4096
_MAX_REPEAT = 1000
_MAX_DEPTH = 1000
_CLASSES = re.compile(
    "any|ascii|assigned|common|inherited|han|hangul|yi|braille|(uppercase_|lowercase_)?letter|(decimal_)?number"
    "|mark|punctuation|symbol|separator|other|control|c[cfos]?|l[lmotu]?|m[cen]?|n[dlo]?|p[cdefios]?|s[ckmo]?|z[lps]?"
)
_NUMBER = r"(?:0|[1-9][0-9]*)"
_CHARACTER = r"\\(?:0[0-7]{0,2}|[1-7][0-7]{1,2}|x[0-9a-fA-F]{2}|x\{[0-9a-fA-F]+\}|[afnrtv]|[^0-9A-Za-z\x80-\U0010ffff])"
_SET = r"\\[dDsSwW]|\\[pP](?:[CLMNPSZclmnpsz]|\{\^?[A-Za-z_]+\})"
_POSIX = "alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit"
_FLAGS = r"\(\?[imsU]*(?:-[imsU]+)?"
_TOKEN = re.compile(
    rf"(?P<repeat>(?:[*+?]|\{{(?P<low>{_NUMBER})(?:,(?P<high>{_NUMBER})?)?\}})\??)"
    rf"|(?P<flags>{_FLAGS}\)|\\Q(?:\\E|\Z))"
    rf"|(?P<open>{_FLAGS}:|\(\?P?<[0-9A-Za-z_]+>|\((?!\?))|(?P<close>\))|(?P<either>\|)|(?P<set>\[\^?)"
    rf"|(?P<atom>\\Q.*?(?:\\E|\Z)|\\[AbBz]|{_SET}|{_CHARACTER}|[^\\(])",
    re.DOTALL,
)
_MEMBER = re.compile(
    rf"\[:\^?(?:{_POSIX}):\]|{_SET}"
    rf"|(?!\[:.*?:\])(?P<low>{_CHARACTER}|[^\\])(?:-(?P<high>{_CHARACTER}|[^\\\]])|(?!-[^\]]))",
    re.DOTALL,
)
_LITERAL = re.compile(r"(\^?)((?:(?:[^\\^$.|?*+()\[{]|\\[^0-9A-Za-z])(?![?*{]))*)(.*)", re.DOTALL)
_CONTROLS = dict(zip("afnrtv", "\a\f\n\r\t\v"))


@dataclass
class _Group:
    # The last item's innermost part repeats this often. It is None if there is no item to repeat.
    last: int | None = None
    most: int = 1


def check_pattern(pattern: str) -> None:
    if len(pattern) > MAX_LENGTH:
        raise KeelsonError(f"it is longer than {MAX_LENGTH} characters")
    groups, previous = [_Group()], None
    for token, text in tokens_of(pattern):
        _take(token, groups, after_repeat=previous == "repeat")
        previous = token.lastgroup
        if len(groups) >= _MAX_DEPTH:
            raise KeelsonError(f"its parentheses are nested {_MAX_DEPTH} deep")
        if not text.startswith(r"\Q"):
            _check_escapes(text)
    if len(groups) > 1:
        raise KeelsonError("a ( is never closed")


def tokens_of(pattern: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yields each token with its whole text, which for a set includes its members."""
    position = 0
    while position < len(pattern):
        token = _TOKEN.match(pattern, position)
        if token is None:
            unknown = pattern[position : position + 3]
            raise KeelsonError(f"Go knows no {unknown!r}, and has no lookaround or backreferences")
        position = _end_of_set(pattern, token.end()) if token["set"] else token.end()
        yield token, pattern[token.start() : position]


def _check_escapes(text: str) -> None:
    for code, name in re.findall(r"\\(?:x\{(\w+)\}|[pP]\{\^?(\w+)\}|.)", text):
        if code and int(code, 16) > sys.maxunicode:
            raise KeelsonError("it names a character beyond Unicode")
        if name and not _is_unicode_class(name):
            raise KeelsonError(f"Go knows no Unicode class {name}")


def _is_unicode_class(name: str) -> bool:
    """A script is known by the characters that are named after it."""
    if _CLASSES.fullmatch(name.lower()):
        return True
    script = name.upper().replace("_", " ")
    return any(unicodedata.name(chr(code), "").startswith(f"{script} LETTER") for code in range(0x20000))


def covers(earlier: str | None, later: str | None) -> bool:
    """Returns whether every path that `later` matches is matched by `earlier`. Says no unless their literal
    text proves it.
    """
    if not earlier or earlier == later:
        return True
    is_anchored, literal, rest = _split(earlier)
    if rest not in ("", ".*", ".*$"):
        return False
    if literal in ("", "/"):
        return True
    later_is_anchored, later_literal, later_rest = _split(later or "")
    if "|" in later_rest:
        return False
    return later_is_anchored and later_literal.startswith(literal) if is_anchored else literal in later_literal


def _split(pattern: str) -> tuple[bool, str, str]:
    """Splits a pattern into an anchor, the text that every match starts with, and the rest."""
    anchor, literal, rest = _LITERAL.findall(pattern)[0]
    return bool(anchor), re.sub(r"\\(.)", r"\1", literal), rest


def _take(token: re.Match[str], groups: list[_Group], *, after_repeat: bool) -> None:
    group = groups[-1]
    if token["repeat"]:
        _repeat(group, token, after_repeat=after_repeat)
    elif token["open"]:
        groups.append(_Group())
    elif token["close"]:
        if len(groups) == 1:
            raise KeelsonError("a ) closes nothing")
        _next_item(groups.pop(), None)
        _next_item(groups[-1], group.most)
    elif not token["flags"]:
        _next_item(group, None if token["either"] else 1)


def _repeat(group: _Group, token: re.Match[str], *, after_repeat: bool) -> None:
    if group.last is None or after_repeat:
        raise KeelsonError(f"{token[0]!r} has nothing to repeat; for any text, write .*")
    low, high = int(token["low"] or 1), int(token["high"] or token["low"] or 1)
    group.last = max(1, group.last * high)
    if low > high or group.last > _MAX_REPEAT:
        raise KeelsonError(f"{token[0]!r} must count upwards, to at most {_MAX_REPEAT} in all")


def _next_item(group: _Group, repeats: int | None) -> None:
    group.most, group.last = max(group.most, group.last or 1), repeats


def _end_of_set(pattern: str, start: int) -> int:
    position = start
    while position == start or pattern[position : position + 1] != "]":
        member = _MEMBER.match(pattern, position)
        if member is None or (member["high"] and _code(member["low"]) > _code(member["high"])):
            raise KeelsonError("a [ set is never closed, or has a bad member")
        position = member.end()
    return position + 1


def _code(character: str) -> int:
    if len(character) == 1:
        return ord(character)
    if character[1] in "x01234567":
        return int(character[2:].strip("{}"), 16) if character[1] == "x" else int(character[1:], 8)
    return ord(_CONTROLS.get(character[1], character[1]))
