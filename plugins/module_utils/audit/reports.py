"""Writes the full reports: JSON, SARIF 2.1.0 and JUnit."""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any
from urllib.parse import quote

from .model.findings import Finding

_TOOL = "keelson.cluster.manifest_audit"
_LEVELS = {"error": "error", "warning": "warning", "info": "note"}
_ROW_KEYS = ("code", "severity", "message", "fix", "kind", "namespace", "name", "file", "line", "path", "container")
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
_KNOWN = "It is in the baseline."
_NOT_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"


@dataclass(frozen=True)
class Audit:
    findings: Sequence[Finding]  # These include the waived ones.
    counts: Mapping[str, int]
    extra: Mapping[str, Any]
    input_codes: Collection[str]
    not_judged: Sequence[Mapping[str, Any]]
    fixed: Sequence[Mapping[str, Any]]  # These entries of the baseline match no finding any more.
    cases: Callable[[], Iterable[Sequence[str]]]  # It yields the code, file and subject of all that was judged.

    def dump(self) -> dict[str, Any]:
        return {**vars(self), "input_codes": sorted(self.input_codes), "cases": list(self.cases())}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> Audit:
        findings = [Finding(*fields) for fields in stored["findings"]]
        return cls(**{**stored, "findings": findings, "cases": lambda: stored["cases"]})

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


def as_json(audits: Mapping[str, Audit]) -> str:
    lists: dict[str, list[Any]] = defaultdict(list, findings=[], waived=[])
    counts: Counter[str] = Counter()
    for cluster, audit in audits.items():
        counts.update(audit.counts)
        for key, entry in _entries(audit):
            lists[key].append({**entry, "cluster": cluster} if len(audits) > 1 else entry)
    compatible = all(audit.compatible for audit in audits.values())
    report = {
        "schemaVersion": 1,
        **next(iter(audits.values())).extra,
        **lists,
        "counts": counts,
        "compatible": compatible,
    }
    return json.dumps({**report, "clusters": list(audits)} if len(audits) > 1 else report, indent=1) + "\n"


def _entries(audit: Audit) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for finding in audit.findings:
        yield "waived" if finding.waiver else "known" if finding.is_known else "findings", row(finding)
    yield from (("fixed", entry) for entry in audit.fixed)
    yield from (("not_judged", entry) for entry in audit.not_judged)


def as_sarif(audits: Mapping[str, Audit]) -> str:
    """Keeps one run, which is all that code hosts take, and a finding that several clusters share once.

    Known and waived findings are left out, since GitHub ignores `suppressions` and would open an alert for each.
    """
    fixes, results = {}, {}
    for audit in audits.values():
        seen: Counter[str] = Counter()
        for finding in audit.findings:
            result = _sarif_result(finding, seen)  # Each one counts for the fingerprints of its like.
            if finding.is_open:
                fixes[finding.code] = finding.fix
                results[json.dumps(result)] = result
    rules = [{"id": code, **({"help": {"text": fix}} if fix else {})} for code, fix in fixes.items()]
    run = {"tool": {"driver": {"name": _TOOL, "rules": rules}}, "results": list(results.values())}
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}) + "\n"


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
    }


def as_junit(audits: Mapping[str, Audit]) -> str:
    suites = []
    all_tags: list[str] = []
    for cluster, audit in audits.items():
        cases = _junit_cases(audit)
        tags = [tag for tag, _xml in cases]
        name = _attribute(f"{_TOOL} {cluster}" if len(audits) > 1 else _TOOL)
        suites.append(f"<testsuite name={name} {_totals(tags)}>\n{''.join(xml for _tag, xml in cases)}</testsuite>\n")
        all_tags += tags
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<testsuites {_totals(all_tags)}>\n{"".join(suites)}</testsuites>\n'


def _junit_cases(audit: Audit) -> list[tuple[str, str]]:
    """Returns the tag of each case's verdict, which is empty for a pass, and its XML."""
    cases: dict[tuple[str, ...], list[Finding]] = defaultdict(list, {tuple(case): [] for case in audit.cases()})
    for finding in audit.findings:
        cases[finding.code, finding.file, finding.subject].append(finding)
    written = []
    for (code, file, subject), findings in cases.items():
        tag, text = _junit_verdict(findings, is_input=code in audit.input_codes)
        verdict = f"<{tag} message={_attribute(text)}>{_attribute(text)[1:-1]}</{tag}>" if tag else ""
        name = _attribute(f"{file} {subject}".strip() or code)
        written.append((tag, f"<testcase classname={_attribute(code)} name={name}>{verdict}</testcase>\n"))
    return written


def _junit_verdict(findings: Sequence[Finding], *, is_input: bool) -> tuple[str, str]:
    if still_open := [str(finding) for finding in findings if finding.is_open]:
        return "error" if is_input else "failure", "\n".join(still_open)
    return "skipped" if findings else "", "\n".join(finding.waiver or _KNOWN for finding in findings)


def _totals(tags: Sequence[str]) -> str:
    failures, errors, skipped = map(tags.count, ("failure", "error", "skipped"))
    return f'tests="{len(tags)}" failures="{failures}" errors="{errors}" skipped="{skipped}"'


def _attribute(text: str) -> str:
    return '"' + escape(re.sub(_NOT_XML, "", text)).replace("\n", "&#10;") + '"'


REPORT_FORMATS = {"json": as_json, "sarif": as_sarif, "junit": as_junit}
