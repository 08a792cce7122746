"""Words an audit for the terminal: a headline, and then the findings by code, errors first."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..core.text import listed, printable
from .model.findings import SEVERITIES, Finding, object_label
from .reports import Audit

_MAX_FINDINGS = 25
_MAX_CODES = 40
_PLACES_FOR_EACH_CODE = 5
_LONGEST_LINE = 1000


def lines_of(audit: Audit, findings: Sequence[Finding]) -> list[str]:
    groups: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.severity, finding.code), []).append(finding)
    # A short list is shown whole.
    places = _MAX_FINDINGS if len(findings) <= _MAX_FINDINGS else _PLACES_FOR_EACH_CODE
    lines = [_headline(audit)]
    for group in list(groups.values())[:_MAX_CODES]:
        lines += _group(group, places)
    if len(groups) > _MAX_CODES:
        lines.append(f"{len(groups) - _MAX_CODES} more codes are in the reports.")
    lines += _not_judged(audit, {finding.message for finding in findings})
    if audit.fixed:
        codes = listed({entry["code"] for entry in audit.fixed})
        lines.append(f"Fixed since the baseline: {codes}. Run with `write_baseline`, so that they cannot return.")
    return [printable(line[:_LONGEST_LINE]) for line in lines]


def _headline(audit: Audit) -> str:
    tally = [
        _counted(audit.counts[key], key) for key in (*SEVERITIES, "waived", "known", "fixed") if audit.counts.get(key)
    ]
    unseen = f" {len(audit.not_judged)} not judged." if audit.not_judged else ""
    if cel_rules := audit.counts.get("cel_rules_not_run"):
        unseen += f" CEL rules not run: {cel_rules}."
    return f"Audited {_counted(audit.counts['objects'], 'object')}: {', '.join(tally) or 'no findings'}.{unseen}"


def _group(findings: Sequence[Finding], places: int) -> list[str]:
    first = findings[0]
    if len(findings) == 1:
        return [str(first)]
    has_one_fix = bool(first.fix) and all(finding.fix == first.fix for finding in findings)
    lines = [f"{first.severity} {first.code}, {len(findings)} times." + (f" Fix: {first.fix}" if has_one_fix else "")]
    for finding in findings[:places]:
        lines.append(f"  {finding._replace(severity='', code='', fix='' if has_one_fix else finding.fix)}")
    if len(findings) > places:
        lines.append(f"  {len(findings) - places} more are in the reports.")
    return lines


def _not_judged(audit: Audit, shown: Collection[str]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for entry in (entry for entry in audit.not_judged if entry["reason"] not in shown):
        name = object_label(entry["kind"], entry["namespace"], entry["name"]) or entry["file"]
        by_reason.setdefault(entry["reason"], []).append(name)
    return [f"Not judged: {listed(names, 5)}. {reason}" for reason, names in list(by_reason.items())[:_MAX_CODES]]


def _counted(number: int, word: str) -> str:
    is_plural = number != 1 and word in ("object", "error", "warning")
    return f"{number} {word}s" if is_plural else f"{number} {word}"
