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
from xml.etree import ElementTree

from .findings import Finding

_TOOL = "keelson.cluster.manifest_audit"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_ROW_KEYS = ("code", "severity", "message", "fix", "kind", "namespace", "name", "file", "line", "path", "container")
_KNOWN = "It is in the baseline."
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]  # These include the waived ones.
    counts: Mapping[str, int]
    extra: Mapping[str, Any]
    input_codes: frozenset[str]
    not_judged: Sequence[Mapping[str, Any]]
    fixed: Sequence[Mapping[str, Any]]  # These entries of the baseline match no finding any more.
    cases: Callable[[], Iterator[tuple[str, str, str]]]  # It yields the code, file and subject of all that was judged.

    @property
    def open(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open]

    @property
    def compatible(self) -> bool:
        return not (self.counts["error"] or self.counts["warning"])


def row(finding: Finding) -> dict[str, Any]:
    return {
        **{key: getattr(finding, key) for key in _ROW_KEYS},
        **({"waiver": finding.waiver} if finding.waiver else {}),
    }


def as_json(audit: Audit) -> str:
    report = {
        "schemaVersion": 1,
        **audit.extra,
        "findings": [{**row(finding), "detail": finding.message} for finding in audit.open],
        "waived": [row(finding) for finding in audit.findings if finding.waiver],
        "counts": audit.counts,
        "compatible": audit.compatible,
    }
    known = [row(finding) for finding in audit.findings if finding.is_known]
    optional = {"known": known, "fixed": audit.fixed, "not_judged": audit.not_judged}
    return json.dumps({**report, **{key: rows for key, rows in optional.items() if rows}}, indent=1) + "\n"


def merge_json(texts: Mapping[str, str]) -> str:
    reports = {cluster: json.loads(text) for cluster, text in texts.items()}
    merged = dict(next(iter(reports.values())))
    for key in ("findings", "waived", "known", "fixed", "not_judged"):
        rows = [{**found, "cluster": cluster} for cluster, report in reports.items() for found in report.get(key, ())]
        merged.update({key: rows} if rows else {})
    counts: Counter[str] = Counter()
    for report in reports.values():
        counts.update(report["counts"])
    merged.update(
        counts=counts, compatible=all(report["compatible"] for report in reports.values()), clusters=list(reports)
    )
    return json.dumps(merged, indent=1) + "\n"


def merge_sarif(texts: Mapping[str, str]) -> str:
    """Keeps one run, which is all that code hosts take, and a finding that several clusters share once."""
    reports = [json.loads(text) for text in texts.values()]
    runs = [report["runs"][0] for report in reports]
    rules = {rule["id"]: rule for run in runs for rule in run["tool"]["driver"]["rules"]}
    results = {json.dumps(result): result for run in runs for result in run["results"]}
    run = {"tool": {"driver": {"name": _TOOL, "rules": list(rules.values())}}, "results": list(results.values())}
    return json.dumps({**reports[0], "runs": [run]}) + "\n"


def merge_junit(texts: Mapping[str, str]) -> str:
    merged = ElementTree.Element("testsuites")
    for cluster, text in texts.items():
        suite = ElementTree.fromstring(text)[0]
        suite.set("name", f"{_TOOL} {cluster}")
        merged.append(suite)
    for total in ("tests", "failures", "errors", "skipped"):
        merged.set(total, str(sum(int(suite.attrib[total]) for suite in merged)))
    return ElementTree.tostring(merged, encoding="unicode", xml_declaration=True) + "\n"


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
        **(
            {}
            if finding.is_open
            else {"suppressions": [{"kind": "external", "justification": finding.waiver or _KNOWN}]}
        ),
    }


def as_junit(audit: Audit) -> str:
    cases: dict[tuple[str, str, str], list[Finding]] = defaultdict(list, {case: [] for case in audit.cases()})
    for finding in audit.findings:
        cases[finding.code, finding.file, finding.subject].append(finding)
    tags: Counter[str] = Counter()
    lines = []
    for (code, file, subject), findings in cases.items():
        still_open = [finding for finding in findings if finding.is_open]
        tag = ("error" if code in audit.input_codes else "failure") if still_open else "skipped" if findings else ""
        text = "\n".join(map(str, still_open)) or "\n".join(finding.waiver or _KNOWN for finding in findings)
        verdict = f"<{tag} message={_attribute(text)}/>" if tag else ""
        name = _attribute(" ".join(filter(None, (file, subject))) or code)
        lines.append(f"<testcase classname={_attribute(code)} name={name}>{verdict}</testcase>\n")
        tags[tag] += 1
    totals = f'tests="{len(cases)}" failures="{tags["failure"]}" errors="{tags["error"]}" skipped="{tags["skipped"]}"'
    head = f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {totals}>\n<testsuite name="{_TOOL}" {totals}>\n'
    return f"{head}{''.join(lines)}</testsuite>\n</testsuites>\n"


def _attribute(text: str) -> str:
    return '"' + escape(re.sub(_NOT_XML, "", text)).replace("\n", "&#10;") + '"'


# Each format has a function that writes it, and one that merges the reports of several clusters.
REPORT_FORMATS = {"json": (as_json, merge_json), "sarif": (as_sarif, merge_sarif), "junit": (as_junit, merge_junit)}
