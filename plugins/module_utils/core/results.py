"""Turns a report into a task's result, which stays under AWX's cap of 700,000 bytes an event."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .outcomes import Action, Answer, Outcome, Report
from .text import counted, listed

MAX_OUTCOMES = 1000
MAX_WARNINGS = 20
_FAILURES_IN_MESSAGE = 5
_OUTCOME_BYTES = 350_000
_DIFF_BYTES = 200_000


def render(report: Report | Answer, *, with_diff: bool) -> dict[str, Any]:
    if isinstance(report, Answer):
        failure = {"failed": True, "msg": report.failure} if report.failure else {}
        return {"changed": report.changed, **report.values, **failure}
    counts = Counter(outcome.action for outcome in report.outcomes)
    ordered = sorted(report.outcomes, key=_urgency)
    shown = within(_OUTCOME_BYTES, map(_row, ordered[:MAX_OUTCOMES]))
    result = {
        "changed": any(action.is_change for action in counts),
        "outcomes": shown,
        "outcomes_omitted": len(ordered) - len(shown),
        "summary": {action.value: counts[action] for action in Action},
        **report.values,
    }
    if with_diff:
        result["diff"] = _diffs([outcome for outcome in ordered if outcome.action.is_change])
    if counts[Action.FAILED]:
        result.update(failed=True, msg=_failure_message(ordered))
    return result


def warnings_of(report: Report | Answer) -> list[str]:
    distinct = list(dict.fromkeys(report.warnings))
    rest = len(distinct) - MAX_WARNINGS
    return distinct[:MAX_WARNINGS] + ([f"{rest} more warnings were left out."] if rest > 0 else [])


def within(budget: int, rows: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    """Returns the leading rows that fit in so many bytes of JSON."""
    kept = []
    for row in rows:
        budget -= len(json.dumps(row)) + 2
        if budget < 0:
            break
        kept.append(row)
    return kept


def _urgency(outcome: Outcome) -> int:
    return {Action.FAILED: 0, Action.UNCHANGED: 2}.get(outcome.action, 1)


def _row(outcome: Outcome) -> dict[str, Any]:
    row = {**vars(outcome.ref), "action": outcome.action.value, "reasons": list(outcome.reasons)}
    if outcome.is_status_only:
        row["status_only"] = True
    return row


def _diffs(changes: Sequence[Outcome]) -> list[dict[str, Any]]:
    shown = within(_DIFF_BYTES, map(_diff, changes))
    if len(shown) < len(changes):
        shown.append({"prepared": f"{len(changes) - len(shown)} more changes were left out of this diff.\n"})
    return shown


def _diff(outcome: Outcome) -> dict[str, Any]:
    if outcome.diff is None:
        return {"prepared": f"{outcome.ref}: {outcome.action.value} ({'; '.join(outcome.reasons)})\n"}
    return {
        "before_header": str(outcome.ref),
        "after_header": str(outcome.ref),
        "before": "".join(f"{line}\n" for line in outcome.diff.before),
        "after": "".join(f"{line}\n" for line in outcome.diff.after),
    }


def _failure_message(outcomes: Sequence[Outcome]) -> str:
    """Says each cause once. Ansible shows no diff of a failed task, so this names the changes too."""
    causes: dict[str, list[str]] = {}
    for failure in (outcome for outcome in outcomes if outcome.action is Action.FAILED):
        causes.setdefault(" ".join(failure.reasons), []).append(str(failure.ref))
    lines = [f"{counted(names)}: {cause}" for cause, names in list(causes.items())[:_FAILURES_IN_MESSAGE]]
    if rest := sum(map(len, list(causes.values())[_FAILURES_IN_MESSAGE:])):
        lines.append(f"{rest} more failed; see `outcomes`.")
    if changes := [f"{outcome.ref} ({outcome.action.value})" for outcome in outcomes if outcome.action.is_change]:
        lines.append(f"The other changes go ahead: {listed(changes, 10)}.")
    return "\n".join(lines)
