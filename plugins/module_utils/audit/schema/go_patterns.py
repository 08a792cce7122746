"""Rewrites a CRD's pattern from Go's syntax into the one that the validator takes, which is JavaScript's."""

from __future__ import annotations

import re

_POSIX = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "word": r"\w",
    "ascii": r"\x00-\x7f",
    "blank": r"\t ",
    "cntrl": r"\x00-\x1f\x7f",
    "graph": "!-~",
    "print": " -~",
    "punct": r"!-/:-@\x5b-`\x7b-~",
    "space": r"\t-\r ",
    "xdigit": "0-9A-Fa-f",
}
_SPACE = r"\t\n\f\r "
_CLASS = r"\\[dDwWsS]|\\[pP](?:\w|\{\w+\})"
_CHARACTER = r"\\x\{\w+\}|\\x\w\w|\\0[0-7]{0,2}|\\[1-7][0-7]{1,2}|\\.|."
_TOKEN = re.compile(
    r"\(\?(?P<flags>[-imsU]+)\)|(?P<open>\(\?[-imsU]*:|\(\?P?<\w+>|\()|\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|\[(?P<negated>\^?)(?P<members>\]?(?:\[:\w+:\]|\\.|[^\]\\])*)\]"
    rf"|(?P<syntax>\{{\d+(?:,\d*)?\}}|[)|*+?.^$]|\\[bBAz])|(?P<set>{_CLASS})|(?P<character>{_CHARACTER})",
    re.DOTALL,
)
_MEMBER = re.compile(rf"\[:(\w+):\]|({_CLASS})|({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)


def translated(pattern: str) -> str:
    """A flag such as (?i) holds to the end of its group, so it becomes a group of its own in each alternative."""
    pieces: list[str] = []
    flags_by_depth: list[list[str]] = [[]]
    for token in _TOKEN.finditer(pattern):
        flags = flags_by_depth[-1]
        if token["flags"]:
            flags.append(f"(?{token['flags'].replace('U', '').rstrip('-')}:")
            pieces.append(flags[-1])
        elif token["open"]:
            flags_by_depth.append([])
            pieces.append(token[0].replace("U", "") if token[0].endswith(":") else "(?:")
        elif token[0] == ")" and len(flags_by_depth) > 1:
            pieces.append(")" * (len(flags_by_depth.pop()) + 1))
        elif token[0] == "|":
            pieces += [")" * len(flags), "|", *flags]
        else:
            pieces.append(_atom(token))
    return "".join(pieces) + ")" * len(flags_by_depth[0])


def _atom(token: re.Match[str]) -> str:
    if token["quoted"] is not None:
        return "".join(map(_literal, token["quoted"]))
    if token["members"] is not None:
        return f"[{token['negated']}{_MEMBER.sub(_member, token['members'])}]"
    if token["set"]:
        return f"[^{_SPACE}]" if token[0] == r"\S" else f"[{_set(token[0])}]"
    return _literal(token[0]) if token["character"] else {r"\A": "^", r"\z": "$"}.get(token[0], token[0])


def _member(member: re.Match[str]) -> str:
    posix, named, low, high = member.groups()
    if posix or named:
        return _POSIX.get(posix, member[0]) if posix else _set(named)
    return _literal(low) + (f"-{_literal(high)}" if high else "")


def _set(text: str) -> str:
    if text[1] not in "pP":
        return _SPACE if text == r"\s" else text
    name = text[2:].strip("{}")
    return f"{text[:2]}{{{name if len(name) <= 2 else f'Script={name}'}}}"


def _literal(text: str) -> str:
    """The two dialects differ in which punctuation needs a backslash, and both take a character's number."""
    if re.fullmatch(r"\\x.+|\\[0-7]+", text):
        text = chr(min(int(text[2:].strip("{}"), 16) if text[1] == "x" else int(text[1:], 8), 0x10FFFF))
    elif re.fullmatch(r"\\[A-Za-z]", text):
        return r"\x07" if text == r"\a" else text
    character = text[-1]
    return character if character.isalnum() or not character.isascii() else f"\\x{ord(character):02x}"
