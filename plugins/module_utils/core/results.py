"""Turns a report into a task's result, which stays under AWX's cap of 700,000 bytes an event."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .notices import Code
from .outcomes import Action, Answer, Outcome, Report
from .text import counted, listed, printable

MAX_OUTCOMES = 1000
MAX_WARNINGS = 20
_FAILURES_IN_MESSAGE = 5
_OUTCOME_BYTES = 350_000
_DIFF_BYTES = 200_000
_NAME_CHARACTERS = 320
_TEXT_CHARACTERS = 3000
_MESSAGE_CHARACTERS = 40_000


def render(report: Report | Answer, *, with_diff: bool) -> dict[str, Any]:
    if isinstance(report, Answer):
        failure = {"failed": True, "msg": as_text(report.failure, _MESSAGE_CHARACTERS)} if report.failure else {}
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
        result.update(failed=True, msg=as_text(_failure_message(ordered), _MESSAGE_CHARACTERS))
    return result


def warnings_of(report: Report | Answer) -> list[str]:
    distinct = list(dict.fromkeys(map(as_text, report.warnings)))
    rest = len(distinct) - MAX_WARNINGS
    return distinct[:MAX_WARNINGS] + ([Code.MORE_NOTICES.notice(f"{rest} more were left out.")] if rest > 0 else [])


def as_text(text: str, limit: int = _TEXT_CHARACTERS) -> str:
    """Escapes what a terminal would obey, and cuts out the middle of a text that is too long."""
    if len(text) > limit:
        text = f"{text[: limit // 2]} ... {text[-limit // 2 :]}"
    return text if text.isprintable() else "\n".join(map(printable, text.split("\n")))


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
    row: dict[str, Any] = {field: _name(text) for field, text in vars(outcome.ref).items()}
    row.update(action=outcome.action.value, reasons=list(map(as_text, outcome.reasons)))
    if outcome.is_status_only:
        row["status_only"] = True
    return row


def _name(name: object) -> str:
    return printable(as_text(str(name), _NAME_CHARACTERS))


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{printable(as_text(line))}\n" for line in lines)


def _diffs(changes: Sequence[Outcome]) -> list[dict[str, Any]]:
    shown = within(_DIFF_BYTES, map(_diff, changes))
    if len(shown) < len(changes):
        shown.append({"prepared": f"{len(changes) - len(shown)} more changes were left out of this diff.\n"})
    return shown


def _diff(outcome: Outcome) -> dict[str, Any]:
    if outcome.diff is None:
        return {"prepared": _lines([f"{_name(outcome.ref)}: {outcome.action.value} ({'; '.join(outcome.reasons)})"])}
    return {
        "before_header": _name(outcome.ref),
        "after_header": _name(outcome.ref),
        "before": _lines(outcome.diff.before),
        "after": _lines(outcome.diff.after),
    }


def _failure_message(outcomes: Sequence[Outcome]) -> str:
    """Says each cause once. Ansible shows no diff of a failed task, so this names the changes too."""
    causes: dict[str, list[str]] = {}
    for failure in (outcome for outcome in outcomes if outcome.action is Action.FAILED):
        causes.setdefault(as_text(" ".join(failure.reasons)), []).append(_name(failure.ref))
    lines = [f"{counted(names)}: {cause}" for cause, names in list(causes.items())[:_FAILURES_IN_MESSAGE]]
    if rest := sum(map(len, list(causes.values())[_FAILURES_IN_MESSAGE:])):
        lines.append(f"{rest} more failed; see `outcomes`.")
    if changes := [f"{outcome.ref} ({outcome.action.value})" for outcome in outcomes if outcome.action.is_change]:
        lines.append(f"The other changes go ahead: {listed(changes, 10)}.")
    return "\n".join(lines)
