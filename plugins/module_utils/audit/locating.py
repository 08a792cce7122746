"""Works out where in its document a failure is."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from ..core.document import dig
from ..manifests.documents import Key, children, format_path
from .findings import Finding
from .inputs.subjects import CONTAINER_LISTS, Subject
from .joins import Joins
from .language.clauses import Focus
from .language.values import EvaluationError

Keys = tuple[Key, ...]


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


def finding_at(subject: Subject, keys: Keys, joins: Joins, finding: Finding) -> Finding:
    """Gives a finding its object, and the file and line in which that part of the object is written."""
    own = subject.document.file
    file, line = subject.origin(subject, keys) if subject.origin else (own, subject.document.line_of(keys))
    return finding._replace(
        kind=subject.kind,
        namespace=joins.namespace_of(subject) if subject.kind else "",
        name=subject.name,
        file=file,
        line=line,
        path=format_path(keys),
        container=container_at(subject, keys),
        stable_path=_stable_path(subject.value, keys),
        rendered_from=own if own != file else "",
        scope=subject.scope,
    )


def _stable_path(value: Any, keys: Keys) -> str:
    steps = []
    for key in keys:
        value = dig(value, str(key))
        name = dig(value, "name")
        steps.append(f".{key}" if isinstance(key, str) else f"[{name if isinstance(name, str) else ''}]")
    return "".join(steps).removeprefix(".")


def container_at(subject: Subject, keys: Keys) -> str:
    value, name = subject.value, None
    for previous, key in zip((None, *keys), keys):
        value = dict(children(value)).get(key)
        name = dig(value, "name") if previous in CONTAINER_LISTS else name
    return name if isinstance(name, str) and subject.workload else ""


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
