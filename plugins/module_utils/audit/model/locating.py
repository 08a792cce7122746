"""Gives a finding its place."""

from __future__ import annotations

from typing import Any

from ...core.document import dig
from ...manifests.documents import Key, children, format_path
from .findings import Finding
from .joins import Joins
from .subjects import CONTAINER_LISTS, Subject

Keys = tuple[Key, ...]


def finding_at(subject: Subject, keys: Keys, joins: Joins, finding: Finding) -> Finding:
    """Gives a finding its object, and the file and line in which that part of the object is written."""
    own = subject.document.file
    file, line = subject.place_of(keys)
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
        scope=subject.render,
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
