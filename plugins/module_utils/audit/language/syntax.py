"""Walks a policy's document, so that each complaint about it has a file and a line."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from ...core.document import Node, Value
from ...core.errors import KeelsonError
from ...core.text import listed, quoted
from ...manifests.documents import Document, Problem, format_path
from ...manifests.reading import Read
from ..model.findings import Finding


@dataclass(frozen=True, repr=False)
class Part(Node):
    """A value of a policy."""

    document: Document = field(default_factory=lambda: Document(None))
    whole: str = "the policy"

    @property
    def line(self) -> int | None:
        return self.document.line_of(self.keys)

    def error(self, problem: object) -> KeelsonError:
        place = ":".join(str(part) for part in (self.document.file, self.line) if part)
        return KeelsonError(f"{place}: {format_path(self.keys) or self.whole}: {problem}.")

    def finding(self, code: str, severity: str, message: str, fix: str) -> Finding:
        return Finding(code, severity, message, fix, file=self.document.file, line=self.line)

    def missing(self, key: str) -> KeelsonError:
        return self.error(f"needs `{key}`")

    def optional(self, key: str, kind: type[Value], default: Value) -> Value:
        """Returns a member's value, or the default if it is absent. A null is refused, since it is probably a slip."""
        return self[key].require(kind) if key in self else default

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        if key not in self:
            return None
        if self[key].require(str) not in choices:
            raise self[key].error(f"must be one of {listed(choices)}")
        return self[key].require(str)

    def allowing(self, keys: Collection[str]) -> Part:
        """Refuses any other key, and suggests the one that was probably meant."""
        for key in self.require(dict):
            if key not in keys:
                guess = get_close_matches(key, list(keys), 1)
                advice = f"did you mean `{guess[0]}`?" if guess else f"use {listed(keys, 40)}"
                raise self[key].error(f"{quoted(key)} is unknown here ({advice})")
        return self

    def each(self, key: str) -> Iterator[Part]:
        """Yields the elements of a list that may be absent."""
        return self[key].elements() if key in self else iter(())

    def one_or_more(self, key: str) -> tuple[str, ...] | None:
        """Returns a member that is one text or a list of them, or None if it is absent."""
        if key not in self:
            return None
        member = self[key]
        if member.value == []:
            raise member.error("is empty")
        parts = member.elements() if isinstance(member.value, list) else [member]
        return tuple(part.require(str) for part in parts)


def load_part(name: str, read: Sequence[Read], what: str, version: int) -> Part:
    """Returns the one document of a file in one of our formats."""
    for problem in read:
        if isinstance(problem, Problem):
            raise KeelsonError(f"{name}{f':{problem.line}' if problem.line else ''}: the {what} {problem.message}.")
    documents = [document for document in read if isinstance(document, Document)]
    if len(documents) != 1:
        raise KeelsonError(f"{name}: a {what} is one YAML document, and this file has {len(documents)}.")
    part = Part(documents[0].value, document=documents[0], whole=f"the {what}")
    if type(part["version"].value) is not int or part["version"].value != version:
        advice = "; write it without quotes" if part["version"].value == str(version) else ""
        raise part["version"].error(f"this release reads version {version}{advice}")
    return part
