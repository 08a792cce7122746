"""Carries a cluster's reports from the task that reconciles it to the summary, within AWX's cap on one event."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...core.results import within
from ..steps import CONNECTION
from ..summaries import Result
from .model import ClusterReport, RunReport, Status, StepReport

_REPORT_BYTES = 200_000
_DIFF_BYTES = 200_000
_LOOPED = "adoption_results"


def task_result(
    clusters: Sequence[ClusterReport],
    registered: Mapping[str, Sequence[Result]],
    diffs: Sequence[dict[str, Any]],
    emergency: Mapping[str, str],
    *,
    is_dry: bool,
) -> dict[str, Any]:
    """Each result is in it twice: in its report, and in the variable that the manual names."""
    steps = [step for cluster in clusters for step in cluster.steps]
    results = [result for step in steps for result in step.results]
    _fit(results, _REPORT_BYTES)
    artifact = RunReport(tuple(clusters), is_dry, emergency).artifact()
    # A workflow keeps only the last slice's value of each name, so each cluster also has a name of its own.
    own_names = {f"keelson_{re.sub(r'[^A-Za-z0-9_]', '_', name)}_result": value for name, value in artifact.items()}
    return {
        "changed": any(result.get("changed") for result in results),
        "diff": _shown(diffs),
        "warnings": [warning for step in steps for warning in step.rows("warnings")],
        "ansible_facts": {name: _as_registered(name, some) for name, some in registered.items()},
        "ansible_stats": {"data": {"keelson": artifact, **own_names}, "per_host": False, "aggregate": True},
        # As one text, since Ansible walks every value of a result several times, and in one process for all hosts.
        "clusters": json.dumps({cluster.name: list(map(_row, cluster.steps)) for cluster in clusters}),
        "emergency": dict(emergency),
    }


def clusters_in(host: str, result: Mapping[str, Any]) -> list[ClusterReport]:
    if "clusters" not in result:
        failure = {"failed": True, "msg": result.get("msg") or "Its reconcile gave no result."}
        return [ClusterReport(host, (StepReport.of(CONNECTION, [failure]),))]
    return [ClusterReport(name, tuple(map(_step, rows))) for name, rows in json.loads(result["clusters"]).items()]


def run_report(results: Mapping[str, Mapping[str, Any]], *, is_dry: bool) -> RunReport:
    """`results` has the task's result for each host."""
    clusters = [cluster for host, result in results.items() for cluster in clusters_in(host, result)]
    emergency: Mapping[str, str] = next(filter(None, (result.get("emergency") for result in results.values())), {})
    return RunReport(tuple(clusters), is_dry, emergency)


def _row(step: StepReport) -> dict[str, Any]:
    return {"name": step.name, "status": step.status.value, "summary": step.summary, "results": list(step.results)}


def _step(row: Mapping[str, Any]) -> StepReport:
    return StepReport(row["name"], Status(row["status"]), row["summary"], tuple(row["results"]))


def _as_registered(name: str, results: Sequence[Result]) -> Result:
    whole = {key: any(result.get(key) for result in results) for key in ("changed", "failed")}
    return {**whole, "results": list(results)} if name == _LOOPED else {**results[0], **whole}


def _shown(diffs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    shown = within(_DIFF_BYTES, diffs)
    rest = len(diffs) - len(shown)
    return [*shown, {"prepared": f"{rest} more changes were left out of this diff.\n"}] if rest else shown


def _fit(results: Sequence[Any], budget: int) -> None:
    """Halves the longest list in these results until they fit, and counts what goes. What matters most comes first."""
    lists = [(result, key) for result in results for key, value in result.items() if isinstance(value, list)]
    sizes = [len(json.dumps(result[key])) for result, key in lists]
    while sum(sizes) > budget:
        longest = sizes.index(max(sizes))
        result, key = lists[longest]
        kept = len(result[key]) // 2
        result[f"{key}_omitted"] = result.get(f"{key}_omitted", 0) + len(result[key]) - kept
        result[key] = result[key][:kept]
        sizes[longest] = len(json.dumps(result[key])) if kept else 0
