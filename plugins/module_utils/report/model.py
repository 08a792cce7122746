"""What a reconcile did on each cluster, worked out from its steps' results. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

Result = Mapping[str, Any]

STEPS = ("connection", "audit", "secrets", "tunnels", "certificates", "adoption")
_WRITERS = ("secrets", "tunnels")
_CHANGES = ("created", "updated", "deleted")


class Status(str, Enum):
    OK = "ok"
    CHANGED = "changed"
    DRIFTED = "drifted"
    FAILED = "failed"
    BLOCKED = "blocked"
    BYPASSED = "bypassed"


@dataclass(frozen=True)
class Step:
    name: str
    status: Status
    summary: str
    results: tuple[Result, ...] = ()

    def rows(self, key: str) -> list[Any]:
        return [row for result in self.results for row in result.get(key) or ()]

    @property
    def gist(self) -> str:
        """An audit has printed its findings already."""
        return self.summary.splitlines()[0] if self.name == "audit" else self.summary

    @property
    def has_drifted(self) -> bool:
        """A resource's status follows the world, so a change to it alone is no drift."""
        changes = [row for row in self.rows("outcomes") if row["action"] in _CHANGES]
        return any(not all(reason.startswith("its status") for reason in row["reasons"] or [""]) for row in changes)


@dataclass(frozen=True)
class Cluster:
    name: str
    steps: tuple[Step, ...]

    @property
    def status(self) -> Status:
        found = {Status.FAILED if step.status is Status.BLOCKED else step.status for step in self.steps}
        return next((worst for worst in (Status.FAILED, Status.DRIFTED, Status.CHANGED) if worst in found), Status.OK)

    @property
    def problems(self) -> list[str]:
        bad = [step for step in self.steps if step.status in (Status.FAILED, Status.BLOCKED, Status.DRIFTED)]
        return [f"{step.name}{' has drifted' * (step.status is Status.DRIFTED)}: {step.gist}" for step in bad]


@dataclass(frozen=True)
class Run:
    clusters: tuple[Cluster, ...]
    is_dry: bool = False
    emergency: Mapping[str, str] = field(default_factory=dict)  # its path and reason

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

    def artifact(self) -> dict[str, Any]:
        """Small enough for AWX to keep with the job. It holds the receipts, so that they outlive the job's disk."""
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


def step_of(name: str, results: Iterable[Result | None], error: str | None) -> Step | None:
    """None for a step that did not run. `error` is the message of the task that ended it."""
    ran = tuple(result for result in results if result and not result.get("skipped"))
    failures = [
        str(result.get("msg", "It failed.")) for result in ran if result.get("failed") or result.get("unreachable")
    ]
    if failures or error:
        return Step(name, Status.FAILED, "\n".join(failures or [str(error)]), ran)
    if not ran:
        return None
    is_change = name in _WRITERS and any(result.get("changed") for result in ran)
    return Step(name, Status.CHANGED if is_change else Status.OK, _summary(name, ran), ran)


def _summary(name: str, results: Sequence[Result]) -> str:
    if name == "connection":
        return f"kube-system is {results[0]['uid']}"
    if name == "audit":
        return str(results[0]["lines"][0])
    if name == "certificates":
        days = [row["days_left"] for result in results for row in result["certificates"]]
        return f"{len(days)} certificates, and the first expires in {min(days)} days"
    if name == "adoption":
        return ", ".join(
            f"{r['receipt']['application']} is verified"
            if r.get("verified")
            else "not verified"
            if "receipt" in r
            else "baseline kept"
            for r in results
        )
    return _counts(results) + _first_expiry(results)


def _first_expiry(results: Sequence[Result]) -> str:
    rows = [row for result in results for row in result.get("certificates") or () if row["days_left"] is not None]
    if not rows:
        return ""
    first = min(rows, key=lambda row: row["days_left"])
    when = "has expired" if first["days_left"] < 0 else f"expires first, in {first['days_left']} days"
    return f"; the certificate of {first['namespace']}/{first['name']} {when}"


def _counts(results: Sequence[Result]) -> str:
    counts = sum((Counter(result.get("summary")) for result in results), Counter[str]())
    return ", ".join(f"{count} {action}" for action, count in counts.items()) or "nothing to do"
