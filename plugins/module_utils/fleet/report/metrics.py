"""Writes a run as Prometheus text, so that a schedule which has stopped can raise an alarm."""

from __future__ import annotations

import re
from datetime import datetime

from ...core.document import Node
from ...core.metrics import gauge, label_set
from ..steps import BY_NAME, CONNECTION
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
        labels = label_set({"cluster": cluster.name, "mode": _mode(run, cluster)})
        samples.setdefault(("last_success_timestamp_seconds", labels), 0)
        samples.update(((metric, labels), value) for metric, value in _values(cluster, int(now.timestamp())).items())
    gauges = []
    for metric, meaning in _HELP.items():
        own = {labels: value for (name, labels), value in sorted(samples.items()) if name == metric}
        gauges.append(gauge(_PREFIX + metric, meaning, own))
    return "".join(gauges)


def _mode(run: RunReport, cluster: ClusterReport) -> str:
    """Keeps a run that only reads, or that syncs one path, from clearing the alarm of a schedule that has stopped."""
    if run.is_dry:
        return "dry"
    if run.emergency:
        return "emergency"
    steps = [BY_NAME[step.name] for step in cluster.steps]
    is_refused = steps == [CONNECTION]
    return "run" if is_refused or any(step.writes for step in steps) else "read"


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
