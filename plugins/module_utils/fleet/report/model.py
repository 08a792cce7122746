"""Holds what a reconcile did on each cluster, and words it for the terminal and for AWX."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from .. import summaries
from ..steps import AUDIT, STEPS, ReconcileStep
from ..summaries import Result


class Status(str, Enum):
    OK = "ok"
    CHANGED = "changed"
    DRIFTED = "drifted"
    FAILED = "failed"
    BLOCKED = "blocked"
    BYPASSED = "bypassed"


@dataclass(frozen=True)
class StepReport:
    name: str
    status: Status
    summary: str
    results: tuple[Result, ...] = ()

    @classmethod
    def of(cls, step: ReconcileStep, results: Sequence[Result]) -> StepReport:
        if failures := [str(result.get("msg", "It failed.")) for result in results if result.get("failed")]:
            return cls(step.name, Status.FAILED, "\n".join(failures), tuple(results))
        is_change = step.writes and any(result.get("changed") for result in results)
        return cls(step.name, Status.CHANGED if is_change else Status.OK, step.summarise(results), tuple(results))

    def rows(self, key: str) -> list[Any]:
        return [row for result in self.results for row in result.get(key) or ()]

    def changes(self) -> list[Any]:
        return [row for row in self.rows("outcomes") if row["action"] not in ("unchanged", "failed")]

    def causes(self) -> dict[str, list[str]]:
        """Maps each cause of a failure to the objects that it has hit."""
        causes: dict[str, list[str]] = {}
        for row in self.rows("outcomes"):
            if row["action"] == "failed":
                causes.setdefault(" ".join(row["reasons"]), []).append(object_name(row))
        return causes

    def other_failures(self) -> list[str]:
        """Returns the messages of what failed as a whole, and so has no outcomes."""
        if self.status is not Status.FAILED:
            return []
        failed = [result for result in self.results if result.get("failed")]
        return [str(result.get("msg")) for result in failed if "outcomes" not in result] if failed else [self.summary]

    @property
    def headline(self) -> str:
        if self.status is not Status.FAILED:
            return self.summary
        if self.name == AUDIT.name and self.rows("lines"):
            return str(self.rows("lines")[0])
        return summaries.changes(self.results) if self.rows("outcomes") else ""

    @property
    def problem(self) -> str | None:
        """Returns why this step fails the play, if it does."""
        if self.status is Status.DRIFTED:
            return f"{self.name} has drifted: {self.summary}"
        if self.status not in (Status.FAILED, Status.BLOCKED):
            return None
        has_printed_its_findings = self.name == AUDIT.name
        return f"{self.name}: {self.summary.splitlines()[0] if has_printed_its_findings else self.summary}"

    @property
    def has_drifted(self) -> bool:
        """Returns whether more would change than a resource's status, which only follows the world."""
        return self.status is Status.CHANGED and not all(row.get("status_only") for row in self.changes())


@dataclass(frozen=True)
class ClusterReport:
    name: str
    steps: tuple[StepReport, ...]

    @classmethod
    def of(cls, name: str, steps: Iterable[StepReport]) -> ClusterReport:
        order = [step.name for step in STEPS]
        return cls(name, tuple(sorted(steps, key=lambda step: order.index(step.name))))

    @property
    def status(self) -> Status:
        found = {Status.FAILED if step.status is Status.BLOCKED else step.status for step in self.steps}
        return next((worst for worst in (Status.FAILED, Status.DRIFTED, Status.CHANGED) if worst in found), Status.OK)

    @property
    def problems(self) -> list[str]:
        return [step.problem for step in self.steps if step.problem]


@dataclass(frozen=True)
class RunReport:
    clusters: tuple[ClusterReport, ...]
    is_dry: bool = False
    emergency: Mapping[str, str] = field(default_factory=dict)  # It holds the path and the reason.

    @property
    def emergency_notice(self) -> str:
        verb = "would be" if self.is_dry else "was"
        return f"Emergency: only {self.emergency['path']} {verb} let past the audit. Reason: {self.emergency['reason']}"

    def artifact(self) -> dict[str, Any]:
        """Returns a summary that AWX can keep with the job. It holds the receipts, so they outlive the job's disk."""
        return {
            cluster.name: {
                "status": cluster.status.value,
                "dry_run": self.is_dry,
                "emergency": dict(self.emergency) or None,
                "steps": {s.name: {"status": s.status.value, "summary": s.summary[:500]} for s in cluster.steps},
                "problems": [problem[:1000] for problem in cluster.problems],
                "receipts": [r["receipt"] for step in cluster.steps for r in step.results if "receipt" in r],
            }
            for cluster in self.clusters
        }


def object_name(row: Mapping[str, Any]) -> str:
    return f"{row['kind'] or ''} {'/'.join(filter(None, (row['namespace'], row['name'])))}".strip()
