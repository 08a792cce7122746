"""Runs one audit, from a task's options to its answer."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.notices import Notice
from ..core.outcomes import Answer
from ..core.results import within
from ..manifests.documents import Document, Problem
from ..manifests.reading import read_file
from .baseline import Baseline, baseline_of, compare, format_baseline, load_baseline, merge_baselines, rows_of
from .engine import Verdicts
from .findings import SEVERITIES, Finding, object_label
from .gaps import folded_sources, not_judged
from .inputs.documents import Inputs
from .inputs.files import name_of
from .inputs.gather import gather, gather_crds, kubernetes_version
from .joins import Joins
from .judging import Judge
from .language.policy import VERSION, Policy, load_policy, parse_policy
from .notices import AuditCode
from .packs.catalogue import load_packs
from .reports import REPORT_FORMATS, Audit, row
from .sharing import write_shared
from .terminal import lines_of
from .unresolved import Unresolved, misspelt_among, unresolved_in

_FINDING_BYTES = 350_000
_MAX_UNRESOLVED = 100
_MAX_LISTED = 200


def run_audit(params: Mapping[str, Any], environ: Mapping[str, str], *, check_mode: bool) -> Answer:
    base = Path(params["chdir"] or ".").absolute()
    root = Path(os.path.normpath(base / params["root"]))
    if not root.is_dir():
        raise KeelsonError(f"`root` is {root}, which is no folder. Correct it.")
    own = _own_policy(params, base, root)
    judge = _judge(own, params)
    baseline = _old_baseline(params, base)
    is_changed = False
    with _without_collection():
        inputs, warnings = gather(params, environ, root, judge.policy)
        crds = gather_crds(inputs, params, environ, root) if "schema" in judge.packs else []
        verdicts = judge.verdicts(inputs, crds)
        unresolved = list(unresolved_in(own.rules, {subject.kind for subject in inputs.subjects}))[:_MAX_UNRESOLVED]
        verdicts.findings += dict.fromkeys(misspelt_among(unresolved, verdicts, judge.kubernetes_version))
        findings = _findings(judge, inputs, verdicts)
        if params["write_baseline"]:
            old, baseline = baseline, baseline_of(findings, judge.input_codes())
            is_changed = old != baseline if check_mode else _write(base / params["baseline"], baseline, params)
        audit = _audit(judge, inputs, verdicts, findings, baseline, root)
        _write_reports(audit, base, params)
    warnings = (*warnings, *_notices(judge, inputs, unresolved))
    return replace(_answer(audit, unresolved, params), warnings=warnings, changed=is_changed)


def _notices(judge: Judge, inputs: Inputs, unresolved: Sequence[Unresolved]) -> Iterator[Notice]:
    if judge.has_rules_for_pods and not any(subject.has_pod for subject in inputs.subjects):
        yield AuditCode.AUDIT_NO_POD.notice("The rules for pods met no pod. Check the inputs if there should be one.")
    for entry in unresolved:
        if not entry.is_expected:
            yield AuditCode.AUDIT_PATH_UNUSED.notice(f"{entry}, so that clause has checked nothing yet.")


def _judge(own: Policy, params: Mapping[str, Any]) -> Judge:
    packs = params["packs"] or ()
    if not (own.rules or packs):
        raise KeelsonError("There is no rule to apply. Give `packs`, `policies` or `rules`.")
    return Judge(own | load_packs(packs), packs, params["default_namespace"], kubernetes_version(params))


def _findings(judge: Judge, inputs: Inputs, verdicts: Verdicts) -> list[Finding]:
    if not (inputs.problems or verdicts.judged or any(subject.kind for subject in inputs.subjects)):
        inputs.problems.append(Problem("", None, "holds no object"))
    return judge.waived([*judge.problems(inputs), *verdicts.findings, *verdicts.idle])


def _old_baseline(params: Mapping[str, Any], base: Path) -> Baseline | None:
    """Reads it even if it is to be written, so that a file which is no baseline is never replaced."""
    if not params["baseline"]:
        if params["write_baseline"]:
            raise KeelsonError("`write_baseline` needs `baseline`, which names the file.")
        return None
    path = base / params["baseline"]
    return None if params["write_baseline"] and not path.exists() else load_baseline(path)


def _write(path: Path, baseline: Baseline, params: Mapping[str, Any]) -> bool:
    return write_shared(path, format_baseline(baseline), params["cluster"], params["clusters"] or (), merge_baselines)


def _write_reports(audit: Audit, base: Path, params: Mapping[str, Any]) -> None:
    for name, path in (params["reports"] or {}).items():
        if path:
            write, merge = REPORT_FORMATS[name]
            write_shared(base / path, write(audit), params["cluster"], params["clusters"] or (), merge)


def _answer(audit: Audit, unresolved: Sequence[Unresolved], params: Mapping[str, Any]) -> Answer:
    shown = within(_FINDING_BYTES, map(row, audit.open[: max(0, params["max_findings"])]))
    values = {
        "compatible": audit.compatible,
        "counts": audit.counts,
        "findings": shown,
        "findings_omitted": len(audit.open) - len(shown),
        "lines": lines_of(audit, audit.open),
        "not_judged": audit.not_judged[:_MAX_LISTED],
        "fixed": audit.fixed[:_MAX_LISTED],
        "unresolved": list(map(str, unresolved)),
    }
    return Answer(values, failure=_failure(audit, params["fail_on"]))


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


def _own_policy(params: Mapping[str, Any], base: Path, root: Path) -> Policy:
    inline = {key: params[key] for key in ("rules", "waivers", "workloads", "makers") if params[key] is not None}
    policy = parse_policy(Document({"version": VERSION, **inline}, "(task)"))
    for path in params["policies"] or ():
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

    return Audit(findings, counts, judge.policy.report, input_codes, not_judged(inputs, joins), rows_of(fixed), cases)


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
    }


def _failure(audit: Audit, fail_on: str) -> str | None:
    fatal = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on in SEVERITIES else ()
    findings = [finding for finding in audit.open if finding.severity in fatal]
    return "\n".join(lines_of(audit, findings)) if findings else None
