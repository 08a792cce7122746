"""Defines what an audit reports."""

from __future__ import annotations

from typing import NamedTuple

SEVERITIES = ("error", "warning", "info")


class Finding(NamedTuple):
    code: str
    severity: str
    message: str
    fix: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    file: str = ""
    line: int | None = None
    path: str = ""
    container: str = ""
    waiver: str = ""  # This is the waiver's reason.
    is_known: bool = False  # The baseline has it.
    stable_path: str = ""  # This has list items' names in place of their positions.
    rendered_from: str = ""  # This is the kustomize folder or the template, if `file` is another.
    scope: str = ""  # This tells apart the renders in which it was found.
    renders: int = 1  # It stands for this many findings that differ only in their render.

    @property
    def is_open(self) -> bool:
        return not (self.waiver or self.is_known)

    @property
    def subject(self) -> str:
        return object_label(self.kind, self.namespace, self.name)

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        head = " ".join(filter(None, (place, self.severity, self.code, self.subject)))
        text = f"{head}: {self.message}" + (f" Fix: {self.fix}" if self.fix else "")
        return "".join(character if character.isprintable() else " " for character in text)


def object_label(kind: str, namespace: str, name: str) -> str:
    """Names an object as in `Deployment shop/web`, without the parts that it lacks."""
    path = "/".join(filter(None, (namespace, name)))
    return " ".join(filter(None, (kind, path)))
