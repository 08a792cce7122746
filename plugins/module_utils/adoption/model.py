"""Defines what the parts of the job hand to one another: an object's identity, a failure, and an observation.

An observation is a stored format. `observe` builds it with these types. `verify` reads it as a document that could
hold anything, since it may come from a file or from an earlier release.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

from ..core.document import Node

NOT_UNDERSTOOD = "NOT_UNDERSTOOD"


class Identity(NamedTuple):
    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, entry: Node) -> Identity:
        return cls(
            entry.get("group", "").require(str),
            entry["kind"].text(),
            entry.get("namespace", "").require(str),
            entry["name"].text(),
        )

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, (self.namespace, self.name)))}"


class Failure(NamedTuple):
    """Names an object and fields, never a value."""

    code: str
    object: str = ""
    fields: tuple[str, ...] = ()
    detail: str = ""

    @classmethod
    def of(cls, entry: Node) -> Failure:
        """Reads a failure that has been through JSON."""
        fields = tuple(entry["fields"].texts())
        return cls(entry["code"].text(), entry["object"].require(str), fields, entry["detail"].require(str))

    def stored(self) -> dict[str, Any]:
        return {**self._asdict(), "fields": list(self.fields)}


class Manifests(NamedTuple):
    """What a rehearsal is given of git."""

    objects: list[dict[str, Any]]
    current_revisions: list[str | None]  # A sync would now use these, one for each source. None is unknown.
    has_submodules: bool


class ClusterEvidence(TypedDict):
    """The part of an observation that is read from the clusters. It holds no value of any object."""

    metadata_captured_at: str
    estate_ip: str | None
    cluster_uid: str
    tracking_settings: dict[str, Any]
    application: dict[str, Any]
    objects: list[dict[str, Any]]
    namespace: dict[str, Any] | None
    excluded: list[str]
    repeated: list[str]
    ready_checks: list[dict[str, Any]]
    live_hooks: list[str]
    live_hooks_created_at: str | None
    render_failures: list[dict[str, Any]]
    pinned_render_diff: dict[str, Any]


class Observation(ClusterEvidence):
    """A whole observation, but for its seal."""

    version: int
    contract_sha256: str
    baseline: dict[str, Any] | None
    public_health: dict[str, Any] | None
    captured_at: str


def per_source(name: str, values: Sequence[object]) -> dict[str, object]:
    """Names a field in the singular for one source, as format 1 does, and in the plural for several."""
    return {name: values[0]} if len(values) == 1 else {f"{name}s": list(values)}
