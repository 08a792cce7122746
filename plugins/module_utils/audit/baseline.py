"""Reads and writes a baseline: the findings that a team knows of, and that no longer fail its audit.

An entry holds no line, no position in a list and no message, so it survives edits around it.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..manifests.reading import read_file
from .language.syntax import load_part
from .model.findings import Finding

VERSION = 1
_KEYS = ("code", "file", "kind", "namespace", "name", "path")
Entry = tuple[str, ...]
Baseline = Counter[Entry]


def entry_of(finding: Finding) -> Entry:
    return (finding.code, finding.file, finding.kind, finding.namespace, finding.name, finding.stable_path)


def baseline_of(findings: Sequence[Finding], never_known: Collection[str]) -> Baseline:
    """What could not be read is never known, or all that is added to such a file would pass."""
    baseline: Baseline = Counter()
    for finding in findings:
        if finding.is_open and finding.code not in never_known:
            baseline[entry_of(finding)] += finding.renders
    return baseline


def load_baseline(path: Path) -> Baseline:
    if not path.exists():
        raise KeelsonError(f"The baseline {path} does not exist. Write it once with `write_baseline`.")
    top = load_part(str(path), read_file(path, str(path))[1], "baseline", VERSION).allowing(("version", "findings"))
    baseline: Baseline = Counter()
    for entry in top["findings"].elements():
        entry.allowing((*_KEYS, "count"))
        count = entry.optional("count", int, 1)
        if count < 1 or not entry["code"].require(str):
            raise entry.error("needs a code, and a count of 1 or more")
        baseline[tuple(entry.optional(key, str, "") for key in _KEYS)] += count
    return baseline


def format_baseline(baseline: Baseline) -> str:
    """Writes one entry a line, sorted, so that a change to it reads well in a pull request."""
    rows = [json.dumps(row) for row in rows_of(baseline)]
    return f'{{"version": {VERSION}, "findings": [\n' + ",\n".join(rows) + "\n]}\n"


def rows_of(baseline: Baseline) -> list[dict[str, Any]]:
    return [
        {**{key: value for key, value in zip(_KEYS, entry) if value}, **({"count": count} if count > 1 else {})}
        for entry, count in sorted(baseline.items())
    ]


def compare(
    findings: Sequence[Finding], baseline: Baseline, never_known: Collection[str]
) -> tuple[list[Finding], Baseline]:
    """Marks the known findings, and returns the entries that no finding matches any more."""
    left = Counter(baseline)
    marked = []
    for finding in findings:
        is_known = False
        if finding.is_open and finding.code not in never_known:
            left[entry_of(finding)] -= finding.renders
            is_known = left[entry_of(finding)] >= 0
        marked.append(finding._replace(is_known=True) if is_known else finding)
    return marked, +left
