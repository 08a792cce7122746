"""Puts names and untrusted text into messages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def listed(names: Iterable[str], limit: int = 8) -> str:
    """Joins names for a sentence, which stays short however many there are."""
    ordered = sorted(names)
    rest = f" and {len(ordered) - limit} more" if len(ordered) > limit else ""
    return ", ".join(ordered[:limit]) + rest


def counted(names: Sequence[str]) -> str:
    """Names the items that one cause has hit, with their count if they are several."""
    return names[0] if len(names) == 1 else f"{len(names)} items ({listed(names, 3)})"


def quoted(text: object, limit: int = 80) -> str:
    """Shows untrusted text on one line, with control characters escaped."""
    whole = str(text)
    return repr(whole if len(whole) <= limit else whole[:limit] + "...")


def printable(text: str) -> str:
    """Escapes control characters, and the bytes of a file's name that are not UTF-8."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
