"""Writes the full reports: JSON, SARIF 2.1.0 and JUnit."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any
from urllib.parse import quote

from .findings import Finding

_TOOL = "keelson.cluster.manifest_audit"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]  # These include the waived ones.
    counts: Mapping[str, int]
    extra: Mapping[str, Any]
    input_codes: frozenset[str]
    cases: Callable[[], Iterator[tuple[str, str, str]]]  # It yields the code, file and subject of all that was judged.

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.waiver]

    @property
    def compatible(self) -> bool:
        return not (self.counts["error"] or self.counts["warning"])


def row(finding: Finding) -> dict[str, Any]:
    return {key: value for key, value in finding._asdict().items() if key != "waiver" or value}


def as_json(audit: Audit) -> str:
    report = {
        "schemaVersion": 1,
        **audit.extra,
        "findings": [{**row(finding), "detail": finding.message} for finding in audit.open],
        "waived": [row(finding) for finding in audit.findings if finding.waiver],
        "counts": audit.counts,
        "compatible": audit.compatible,
    }
    return json.dumps(report, indent=1) + "\n"


def as_sarif(audit: Audit) -> str:
    fixes = {finding.code: finding.fix for finding in audit.findings}
    rules = [{"id": code, **({"help": {"text": fix}} if fix else {})} for code, fix in fixes.items()]
    seen: Counter[str] = Counter()
    results = [_sarif_result(finding, seen) for finding in audit.findings]
    run = {"tool": {"driver": {"name": _TOOL, "rules": rules}}, "results": results}
    return (
        json.dumps({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
        + "\n"
    )


def _sarif_result(finding: Finding, seen: Counter[str]) -> dict[str, Any]:
    location: dict[str, Any] = {"logicalLocations": [{"name": finding.subject}]} if finding.subject else {}
    if finding.file:
        uri = quote(finding.file, errors="replace")
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line or 1}}
    identity = json.dumps(
        [finding.code, finding.file, finding.subject, finding.container, re.sub(r"\[\d+\]", "", finding.path)]
    )
    seen[identity] += 1
    return {
        "ruleId": finding.code,
        "level": _LEVELS[finding.severity],
        "message": {"text": ": ".join(filter(None, (finding.subject, finding.message)))},
        "locations": [location] if location else [],
        "partialFingerprints": {"keelson/v1": f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}:{seen[identity]}"},
        **({"suppressions": [{"kind": "external", "justification": finding.waiver}]} if finding.waiver else {}),
    }


def as_junit(audit: Audit) -> str:
    cases: dict[tuple[str, str, str], list[Finding]] = defaultdict(list, {case: [] for case in audit.cases()})
    for finding in audit.findings:
        cases[finding.code, finding.file, finding.subject].append(finding)
    tags: Counter[str] = Counter()
    lines = []
    for (code, file, subject), findings in cases.items():
        still_open = [finding for finding in findings if not finding.waiver]
        tag = ("error" if code in audit.input_codes else "failure") if still_open else "skipped" if findings else ""
        text = "\n".join(map(str, still_open)) or "\n".join(finding.waiver for finding in findings)
        verdict = f"<{tag} message={_attribute(text)}/>" if tag else ""
        name = _attribute(" ".join(filter(None, (file, subject))) or code)
        lines.append(f"<testcase classname={_attribute(code)} name={name}>{verdict}</testcase>\n")
        tags[tag] += 1
    totals = f'tests="{len(cases)}" failures="{tags["failure"]}" errors="{tags["error"]}" skipped="{tags["skipped"]}"'
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n<testsuite name="{_TOOL}" {totals}>\n'
    return f"{head}{''.join(lines)}</testsuite>\n</testsuites>\n"


def _attribute(text: str) -> str:
    return '"' + escape(re.sub(_NOT_XML, "", text)).replace("\n", "&#10;") + '"'


FORMATS = {"json": as_json, "sarif": as_sarif, "junit": as_junit}
