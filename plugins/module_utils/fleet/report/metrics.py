"""Writes a run as Prometheus text, so that a schedule which has stopped can raise an alarm."""

from __future__ import annotations

import re
from datetime import datetime

from ...core.document import Node
from .model import ClusterReport, RunReport, Status, StepReport

_HELP = {
    "last_run_timestamp_seconds": "When the cluster was last reconciled.",
    "last_success_timestamp_seconds": "When a run last ended with no failure on the cluster, or 0.",
    "failures": "How many items or steps failed in the last run.",
    "drift": "How many objects the last run changed, or in a dry run would change.",
    "certificate_expiry_timestamp_seconds": "When the first of the certificates that the run saw expires.",
}
_PREFIX = "keelson_reconcile_"
_SAMPLE = re.compile(rf"^{_PREFIX}(\w+)(\{{.*\}}) (\d+)\r?$", re.MULTILINE)


def render_metrics(run: RunReport, now: datetime, old: str) -> str:
    """Keeps the old samples that this run has no news of: other clusters', the other mode's, and the last success."""
    samples = {(name, labels): int(value) for name, labels, value in _SAMPLE.findall(old) if name in _HELP}
    for cluster in run.clusters:
        if not cluster.steps:
            continue
        name = cluster.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        labels = f'{{cluster="{name}",mode="{"dry" if run.is_dry else "run"}"}}'
        samples.setdefault(("last_success_timestamp_seconds", labels), 0)
        samples.update(((metric, labels), value) for metric, value in _values(cluster, int(now.timestamp())).items())
    lines = []
    for metric, text in _HELP.items():
        lines += [f"# HELP {_PREFIX}{metric} {text}", f"# TYPE {_PREFIX}{metric} gauge"]
        lines += [
            f"{_PREFIX}{metric}{labels} {value}" for (own, labels), value in sorted(samples.items()) if own == metric
        ]
    return "\n".join(lines) + "\n"


def _values(cluster: ClusterReport, now: int) -> dict[str, int]:
    failures = sum(
        _count(step, "failed") or 1 for step in cluster.steps if step.status in (Status.FAILED, Status.BLOCKED)
    )
    values = {"last_run_timestamp_seconds": now, "failures": failures, "drift": sum(map(_drift, cluster.steps))}
    if not failures:
        values["last_success_timestamp_seconds"] = now
    if dates := [
        row["not_after"] for step in cluster.steps for row in step.rows("certificates") if row.get("not_after")
    ]:
        values["certificate_expiry_timestamp_seconds"] = int(min(Node(date).time() for date in dates).timestamp())
    return values


def _drift(step: StepReport) -> int:
    changes = sum(_count(step, action) for action in ("created", "updated", "deleted"))
    return changes - sum(bool(row.get("status_only")) for row in step.changes())


def _count(step: StepReport, action: str) -> int:
    return sum(result.get("summary", {}).get(action, 0) for result in step.results)
