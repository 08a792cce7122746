"""Defines what every check is given, and the ways in which checks compare."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from ...core.document import Node, at
from ..contract import Contract
from ..digests import canonical
from ..model import Failure, Identity, per_source


@dataclass(frozen=True, repr=False)
class Case:
    contract: Contract
    seen: Node
    now: datetime

    @property
    def version(self) -> int:
        """Returns the observation's format. It is 1 only if it has no key of format 2, so that none can be cut down."""
        newer_keys = self.seen.require(dict).keys() & {"version", "seal", "objects", "baseline"}
        if not newer_keys:
            return 1
        return next((version for version in (3, 4) if self.seen.get("version").value == version), 2)

    @property
    def has_content_baseline(self) -> bool:
        return self.version >= 3 and at(self.seen["baseline"].value, "version") in (2, 3)

    @cached_property
    def before(self) -> dict[Identity, Node]:
        """Returns the baseline's entries, or none if there is no baseline."""
        if self.version == 1 or self.seen["baseline"].value is None:
            return {}
        return {Identity.of(entry): entry for entry in self.seen["baseline"]["objects"].elements()}

    @cached_property
    def autoscaled(self) -> set[Identity]:
        """Returns the workloads that an autoscaler may have resized since the sync."""
        found = set()
        for identity, entry in live_objects(self) if self.version >= 3 else ():
            earlier = self.before[identity].get("generation", 0).require(int) if identity in self.before else 0
            # The sync's own annotation raises a Deployment's generation by one.
            if entry["autoscaled"].require(bool) and entry.get("generation", 0).require(int) > earlier + 1:
                found.add(identity)
        return found

    @property
    def application(self) -> Node:
        return self.seen["application"]

    @property
    def subject(self) -> str:
        return self.contract.subject

    @property
    def adoption(self) -> Node:
        """Returns the sync from which the proving period runs."""
        is_earlier = "later_sync" in self.contract.allow and self.application["first_sync"].value
        return self.application["first_sync" if is_earlier else "operation"]

    @property
    def started_at(self) -> datetime | None:
        """Returns when that sync began, or None if there has been no sync, which is a failure of its own."""
        return None if self.adoption["startedAt"].value is None else self.adoption["startedAt"].time()

    def is_after_start(self, moment: Node) -> bool:
        return self.started_at is not None and moment.time() > self.started_at


def unless(code: str, subject: str, holding: Mapping[str, object]) -> Iterator[Failure]:
    """Yields one failure that names each field whose condition does not hold, or nothing if all hold."""
    if broken := tuple(path for path, holds in holding.items() if not holds):
        yield Failure(code, subject, broken)


def equal(part: Node, **expected: object) -> dict[str, bool]:
    """Compares fields strictly, so that true is not 1, and 0 is not 0.0."""
    return {part[key].path: canonical(part[key].value) == canonical(value) for key, value in expected.items()}


def equal_per_source(part: Node, name: str, values: Sequence[object]) -> dict[str, bool]:
    ((key, expected),) = per_source(name, values).items()
    return {part.get(key).path: canonical(part.get(key).value) == canonical(expected)}


def pinned(case: Case, part: Node, name: str) -> dict[str, bool]:
    return equal_per_source(part, name, [source.revision for source in case.contract.sources])


def live_objects(case: Case) -> Iterator[tuple[Identity, Node]]:
    return ((Identity.of(entry), entry) for entry in case.seen["objects"].elements() if entry["uid"].value is not None)
