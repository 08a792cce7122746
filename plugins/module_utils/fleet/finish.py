"""Ends a run of `reconcile`: it saves the report and the metrics, and finds what fails the run as a whole."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import datetime

from ..core.errors import KeelsonError
from .calls import Variables
from .durable import check_durable
from .report.metrics import render_metrics
from .report.model import RunReport
from .report.page import render_page
from .report.saving import save
from .report.terminal import summary_lines


@dataclass
class Ending:
    lines: list[str]
    problems: list[str] = field(default_factory=list)

    def fail(self, problem: str) -> None:
        self.lines.append(problem)
        self.problems.append(problem)


def finish(
    run: RunReport, variables: Variables, now: datetime, codes: Collection[str], *, expects_work: bool
) -> Ending:
    """`codes` are those that an adoption's proof checks."""
    ending = Ending(summary_lines(run))
    files: dict[str, tuple[str, Callable[[str], str]]] = {
        "reconcile_report": ("The report is", lambda _old: render_page(run, now, list(codes))),
        "reconcile_metrics": ("The metrics are", lambda old: render_metrics(run, now, old)),
    }
    for variable, (subject, render) in files.items():
        try:
            if name := variables.get(variable):
                if "awx_job_id" in variables:
                    check_durable([name], variables.get("keelson_volume"))
                ending.lines.append(f"{subject} in {save(variable, str(name), render)}")
        except KeelsonError as error:
            ending.fail(str(error))
    if expects_work and run.clusters and not any(cluster.steps for cluster in run.clusters):
        ending.fail("No step ran on any cluster. Check --tags, and that the variables configure those steps.")
    return ending
