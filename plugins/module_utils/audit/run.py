"""Runs one audit, from a task's options to its answer."""

from __future__ import annotations

import gc
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.outcomes import Answer
from ..core.results import within
from ..manifests.documents import Document, Problem
from ..manifests.reading import read_file
from .baseline import Baseline, baseline_of, compare, load_baseline, rows_of
from .engine import Verdicts
from .gaps import folded_sources
from .gather import gather, gather_crds
from .inputs.documents import Inputs
from .inputs.files import name_of
from .judging import Judge
from .language.policy import VERSION, Policy, load_policy, parse_policy
from .model.findings import SEVERITIES, Finding, object_label
from .model.joins import Joins
from .options import AuditOptions
from .packs.catalogue import load_packs
from .reports import Audit, row
from .sharing import write_baseline, write_reports
from .terminal import lines_of
from .unresolved import Unresolved, misspelt_among, unresolved_in

_FINDING_BYTES = 350_000
_MAX_UNRESOLVED = 100
_MAX_LISTED = 200
_PLACE_KEYS = ("kind", "namespace", "name", "file", "line")


def run_audit(options: AuditOptions, *, check_mode: bool) -> Answer:
    sources, own = options.sources, _own_policy(options)
    if not (own.rules or options.packs):
        raise KeelsonError("There is no rule to apply. Give `packs`, `policies` or `rules`.")
    policy = own | load_packs(options.packs, sources.kubernetes_version)
    judge = Judge(policy, options.packs, options.default_namespace, sources.kubernetes_version, options.synced)
    baseline = _old_baseline(options)
    is_changed = False
    with _without_collection():
        inputs = gather(sources, policy)
        verdicts = judge.verdicts(inputs, lambda: gather_crds(inputs, sources))
        unresolved = list(unresolved_in(own.rules, {subject.kind for subject in inputs.subjects}))[:_MAX_UNRESOLVED]
        verdicts.findings += dict.fromkeys(misspelt_among(unresolved, verdicts, judge.kubernetes_version))
        findings = _findings(judge, inputs, verdicts)
        if options.baseline and options.write_baseline:
            old, baseline = baseline, baseline_of(findings, judge.input_codes())
            is_changed = old != baseline if check_mode else write_baseline(options.baseline, baseline, options)
        audit = _audit(judge, inputs, verdicts, findings, baseline, sources.root)
        write_reports(audit, options)
    warnings = (*inputs.warnings, *_notices(judge, inputs, unresolved))
    values = _values(audit, unresolved, options.max_findings)
    return Answer(values, warnings, _failure(audit, options.fail_on), is_changed)


def _notices(judge: Judge, inputs: Inputs, unresolved: Sequence[Unresolved]) -> Iterator[Notice]:
    if judge.has_rules_for_pods and not any(subject.has_pod for subject in inputs.subjects):
        yield Code.AUDIT_NO_POD.notice("The rules for pods met no pod. Check the inputs if there should be one.")
    for entry in unresolved:
        if not entry.is_expected:
            yield Code.AUDIT_PATH_UNUSED.notice(f"{entry}, so that clause has checked nothing yet.")


def _findings(judge: Judge, inputs: Inputs, verdicts: Verdicts) -> list[Finding]:
    if not (inputs.problems or inputs.gaps or verdicts.judged or any(subject.kind for subject in inputs.subjects)):
        inputs.problems.append(Problem("", None, "holds no object"))
    return judge.waived([*judge.problems(inputs), *verdicts.findings, *verdicts.idle])


def _old_baseline(options: AuditOptions) -> Baseline | None:
    """Reads it even if it is to be written, so that a file which is no baseline is never replaced."""
    path = options.baseline
    return None if path is None or (options.write_baseline and not path.exists()) else load_baseline(path)


def _values(audit: Audit, unresolved: Sequence[Unresolved], max_findings: int) -> dict[str, Any]:
    shown = within(_FINDING_BYTES, map(row, audit.open[:max_findings]))
    return {
        "compatible": audit.compatible,
        "counts": audit.counts,
        "findings": shown,
        "findings_omitted": len(audit.open) - len(shown),
        "lines": lines_of(audit, audit.open),
        "not_judged": audit.not_judged[:_MAX_LISTED],
        "fixed": audit.fixed[:_MAX_LISTED],
        "unresolved": list(map(str, unresolved)),
    }


@contextmanager
def _without_collection() -> Iterator[None]:
    """Pauses Python's garbage collector. Manifests hold no cycles, and searching them for some again and
    again takes a third of the time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Otherwise the first collection would go through them all.
        gc.enable()


def _own_policy(options: AuditOptions) -> Policy:
    base, root = options.base, options.sources.root
    policy = parse_policy(Document({"version": VERSION, **options.inline_policy}, "(task)"))
    for path in options.policies:
        name = name_of(base / path, root) if (base / path).is_relative_to(root) else path
        policy |= load_policy(name, read_file(base / path, name)[1])
    return policy


def _audit(
    judge: Judge, inputs: Inputs, verdicts: Verdicts, findings: list[Finding], baseline: Baseline | None, root: Path
) -> Audit:
    input_codes = judge.input_codes()
    findings, fixed = compare(findings, baseline or Counter(), input_codes)
    own_codes = {rule.code for rule in judge.policy.rules if not rule.is_built_in}
    findings = folded_sources(findings, inputs, root, own_codes | input_codes)
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.file, finding.line or 0))
    counts = _counts(judge.policy, inputs, verdicts, findings)
    if baseline is not None:
        counts.update(known=sum(finding.is_known for finding in findings), fixed=sum(fixed.values()))
    joins = Joins((), judge.default_namespace)

    def cases() -> Iterator[tuple[str, str, str]]:
        for code, subjects in verdicts.by_code():
            for subject in subjects:
                namespace = joins.namespace_of(subject) if subject.kind else ""
                yield code, subject.document.file, object_label(subject.kind, namespace, subject.name)

    gaps = [{**{key: getattr(gap, key) for key in _PLACE_KEYS}, "reason": gap.message} for gap in verdicts.gaps]
    return Audit(findings, counts, judge.policy.report, input_codes, gaps, rows_of(fixed), cases)


def _counts(policy: Policy, inputs: Inputs, verdicts: Verdicts, findings: Sequence[Finding]) -> dict[str, int]:
    tally = Counter("waived" if finding.waiver else finding.severity for finding in findings if not finding.is_known)
    objects = [subject for subject in inputs.subjects if subject.kind]
    judged = {subject for _code, subjects in verdicts.by_code() for subject in subjects}
    return {
        "files": inputs.files,
        "objects": len(objects),
        "rules": len(policy.rules),
        "unmatched": sum(subject not in judged for subject in objects),
        **{key: tally[key] for key in (*SEVERITIES, "waived")},
        **verdicts.counts,
    }


def _failure(audit: Audit, fail_on: str) -> str | None:
    fatal = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on in SEVERITIES else ()
    findings = [finding for finding in audit.open if finding.severity in fatal]
    return "\n".join(lines_of(audit, findings)) if findings else None
