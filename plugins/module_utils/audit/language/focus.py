"""Defines the value that a clause looks at, and works out where in its document that is."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ...manifests.documents import children
from ..model.locating import Keys
from ..model.subjects import Subject
from .paths import Path
from .values import EvaluationError


class Focus:
    """The value that paths start from, and how it was reached."""

    __slots__ = ("parent", "path", "position", "subject", "value", "variable")

    def __init__(
        self,
        value: Any,
        subject: Subject,
        parent: Focus | None = None,
        path: Path | None = None,
        position: int | None = None,
        variable: str | None = None,
    ) -> None:
        self.value, self.subject, self.variable = value, subject, variable
        self.parent, self.path, self.position = parent, path, position

    @property
    def has_seen_a_secret(self) -> bool:
        values = self.value if isinstance(self.value, list) else ()
        is_here = any(map(is_secret, (self.subject.value, *values)))
        return is_here or (self.parent is not None and self.parent.has_seen_a_secret)

    def lookup(self, name: str) -> Any:
        if self.variable == name:
            return self.value
        if self.parent is not None:
            return self.parent.lookup(name)
        return self.value if name == "object" else getattr(self.subject, name)  # The others are `pod` and `containers`.


def is_secret(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") == "Secret"


def locate(focus: Focus) -> tuple[Keys, bool]:
    """Returns the keys that lead to the value or to where it is missing, and True; or those of what encloses
    it, and False.
    """
    places = _places(focus.subject)
    if id(focus.value) in places:
        return places[id(focus.value)], True
    parent, path = focus.parent, focus.path
    if parent is None or parent.subject is not focus.subject:
        return (), False
    outer, is_exact = locate(parent)
    if path is None:
        return outer, False
    try:
        start = path.start(parent.value, parent.lookup)
    except EvaluationError:
        return outer, False
    mapping = path.mapping_of_entries(parent.value, parent.lookup) if focus.position is not None else None
    if id(mapping) in places:
        return (*places[id(mapping)], focus.value["key"]), False
    below = (*path.keys, *([] if focus.position is None else [focus.position]))
    if id(start) in places:
        return _forward(start, places[id(start)], below), True
    return ((*outer, *below), True) if is_exact and start is parent.value else (outer, False)


def _forward(start: Any, keys: Keys, below: Keys) -> Keys:
    """Returns the keys with each negative index counted from the front."""
    for key in below:
        own = key + len(start) if isinstance(key, int) and key < 0 and isinstance(start, list) else key
        keys, start = (*keys, own), dict(children(start)).get(own)
    return keys


@lru_cache(maxsize=4)
def _places(subject: Subject) -> dict[int, Keys]:
    """Returns the keys of each list and mapping, by its identity."""
    places: dict[int, Keys] = {}
    pending: list[tuple[Any, Keys]] = [(subject.value, ())] if isinstance(subject.value, (dict, list)) else []
    while pending:
        value, keys = pending.pop()
        places[id(value)] = keys
        pending += [(child, (*keys, key)) for key, child in children(value) if type(child) in (dict, list)]
    return places
