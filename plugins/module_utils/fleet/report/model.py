"""Holds what a reconcile did on each cluster, and words it for the terminal and for AWX."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from ...core.outcomes import Action
from ..steps import AUDIT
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

    def rows(self, key: str) -> list[Any]:
        return [row for result in self.results for row in result.get(key) or ()]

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
        changes = [row for row in self.rows("outcomes") if Action(row["action"]).is_change]
        return self.status is Status.CHANGED and not all(row.get("status_only") for row in changes)


@dataclass(frozen=True)
class ClusterReport:
    name: str
    steps: tuple[StepReport, ...]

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

    def lines(self) -> list[str]:
        lines = ["A dry run: nothing was changed, and the counts are of what would be."] if self.is_dry else []
        lines += [self.emergency_notice] if self.emergency else []
        for cluster in self.clusters:
            lines.append(f"{cluster.name} - {cluster.status.value if cluster.steps else 'no step ran; check --tags'}")
            lines += [f"  {s.name:12} {s.status.value:8} {s.summary.splitlines()[0][:160]}" for s in cluster.steps]
        return lines

    def problems_by_host(self, hosts: Sequence[str]) -> dict[str, list[str]]:
        """Returns why each host fails the play. The first also fails for the clusters that have no host."""
        problems = {cluster.name: cluster.problems for cluster in self.clusters}
        for name in problems:
            if name not in hosts:
                problems[hosts[0]] += [f"{name}: {problem}" for problem in problems[name]]
        return problems

    def artifact(self) -> dict[str, Any]:
        """Returns a summary that AWX can keep with the job. It holds the receipts, so they outlive the job's disk."""
        return {
            cluster.name: {
                "status": cluster.status.value,
                "dry_run": self.is_dry,
                "emergency": dict(self.emergency) or None,
                "steps": {s.name: {"status": s.status.value, "summary": s.summary[:500]} for s in cluster.steps},
                "receipts": [r["receipt"] for step in cluster.steps for r in step.results if "receipt" in r],
            }
            for cluster in self.clusters
        }
