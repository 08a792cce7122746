"""Words a run for the terminal. It is the plan of a dry run, so it names each change and each failure in full."""

from __future__ import annotations

from collections.abc import Iterator

from ...core.text import counted, printable
from ..steps import AUDIT, CONNECTION
from .model import RunReport, Status, StepReport, object_name

_CHANGES_FOR_EACH_STEP = 50
_CAUSES_FOR_EACH_STEP = 20


def summary_lines(run: RunReport) -> list[str]:
    lines = ["A dry run: nothing was changed, and the counts are of what would be."] if run.is_dry else []
    lines += [run.emergency_notice] if run.emergency else []
    said: dict[tuple[str, ...], str] = {}
    for cluster in run.clusters:
        lines.append(f"{cluster.name} - {cluster.status.value if cluster.steps else 'no step was asked for'}")
        for step in cluster.steps:
            if step.name == CONNECTION.name and step.status is Status.OK and not step.changes():
                continue
            details = tuple(_details(step))
            first = said.setdefault(details, cluster.name)
            is_repeat = len(details) > 1 and first != cluster.name
            lines.append(f"  {step.name:12} {step.status.value:8} {step.headline}".rstrip())
            lines += [f"    The same as on {first}."] if is_repeat else [f"    {line}" for line in details]
    return list(map(printable, lines))


def _details(step: StepReport) -> Iterator[str]:
    if step.name == AUDIT.name and step.rows("lines"):
        yield from step.rows("lines")[1:]
        return
    causes = step.causes()
    for cause, names in list(causes.items())[:_CAUSES_FOR_EACH_STEP]:
        yield from f"failed {counted(names)}: {cause}".splitlines()
    if len(causes) > _CAUSES_FOR_EACH_STEP:
        yield f"{len(causes) - _CAUSES_FOR_EACH_STEP} more causes are in the report."
    yield from (line for message in step.other_failures() for line in message.splitlines())
    yield from _changes(step)
    for row in step.rows("not_restarted")[:_CHANGES_FOR_EACH_STEP]:
        yield f"not restarted {object_name(row)}: {row['reason']}"
    yield from (f"{object_name(row)} is {row['reason']}" for row in step.rows("pinned")[:_CHANGES_FOR_EACH_STEP])
    # Ansible prints a warning only once, and does not say which cluster it is about.
    yield from (f"warning: {warning}" for warning in step.rows("warnings")[:_CAUSES_FOR_EACH_STEP])


def _changes(step: StepReport) -> Iterator[str]:
    changes = step.changes()
    for row in changes[:_CHANGES_FOR_EACH_STEP]:
        yield f"{row['action']} {object_name(row)}: {'; '.join(row['reasons'])}".removesuffix(": ")
    if len(changes) > _CHANGES_FOR_EACH_STEP:
        yield f"{len(changes) - _CHANGES_FOR_EACH_STEP} more changes are in the report, and in the diff."
