"""Runs one audit, from a task's options to its answer."""

from __future__ import annotations

import gc
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from ..core.errors import KeelsonError
from ..core.files import PUBLIC, locked, write_atomically
from ..core.outcomes import Answer
from ..core.results import within
from ..manifests.documents import Document, Problem
from ..manifests.reading import read_file
from ..manifests.rendering import Chart
from .engine import Verdicts, evaluate
from .findings import SEVERITIES, Finding, object_label
from .inputs.documents import Inputs
from .inputs.files import name_of
from .inputs.subjects import BUILT_IN_WORKLOADS
from .joins import Joins
from .language.policy import VERSION, Policy, Rule, load_policy, parse_policy
from .language.waivers import waive
from .packs.catalogue import load_packs
from .reports import FORMATS, Audit, row

_INPUT_CODES = {False: "INPUT_UNREADABLE", True: "INPUT_AMBIGUOUS"}
_SOURCES = ("paths", "kustomize", "helm", "definitions", "live")
_FINDINGS_IN_MESSAGE = 25
_LONGEST_LINE = 1000
_FINDING_BYTES = 500_000
_MAX_UNRESOLVED = 100


def run_audit(params: Mapping[str, Any], environ: Mapping[str, str]) -> Answer:
    base = Path(params["chdir"] or ".").absolute()
    root = Path(os.path.normpath(base / params["root"]))
    if not root.is_dir():
        raise KeelsonError(f"`root` is {root}, which is no folder. Correct it.")
    own = _own_policy(params, base, root)
    policy = own | load_packs(params["packs"] or ())
    if not policy.rules:
        raise KeelsonError("There is no rule to apply. Give `packs`, `policies` or `rules`.")
    warnings: list[str] = []
    with _without_collection():
        inputs = _gather(params, environ, root, policy, warnings)
        verdicts = evaluate(policy.rules, inputs, params["default_namespace"])
        if not (inputs.problems or verdicts.judged or any(subject.kind for subject in inputs.subjects)):
            inputs.problems.append(Problem("", None, "holds no object"))
        audit = _audit(policy, inputs, verdicts, params["default_namespace"])
        _write_reports(audit, base, params["reports"] or {})
    return _answer(audit, own, inputs, warnings, params)


def _write_reports(audit: Audit, base: Path, paths: Mapping[str, str | None]) -> None:
    for name, path in paths.items():
        if path:
            with locked((base / path).parent):
                write_atomically(base / path, FORMATS[name](audit).encode(), PUBLIC)


def _answer(audit: Audit, own: Policy, inputs: Inputs, warnings: list[str], params: Mapping[str, Any]) -> Answer:
    unresolved = list(_unresolved(own.rules, {subject.kind for subject in inputs.subjects}))[:_MAX_UNRESOLVED]
    shown = within(_FINDING_BYTES, map(row, audit.open[: max(0, params["max_findings"])]))
    values = {
        "compatible": audit.compatible,
        "counts": audit.counts,
        "findings": shown,
        "findings_omitted": len(audit.open) - len(shown),
        "lines": _lines(audit, audit.open),
        "unresolved": [text for text, _is_expected in unresolved],
    }
    warnings += [
        f"{text}, so that clause has checked nothing. Is it misspelt?" for text, expected in unresolved if not expected
    ]
    return Answer(values, tuple(warnings), _failure(audit, params["fail_on"]))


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
    inline = {key: params[key] for key in ("rules", "waivers", "workloads") if params[key] is not None}
    policy = parse_policy(Document({"version": VERSION, **inline}, "(task)"))
    for path in params["policies"] or ():
        name = name_of(base / path, root) if (base / path).is_relative_to(root) else path
        policy |= load_policy(name, read_file(base / path, name)[1])
    return policy


def _gather(
    params: Mapping[str, Any], environ: Mapping[str, str], root: Path, policy: Policy, warnings: list[str]
) -> Inputs:
    if not policy.paths and all(params[source] is None for source in _SOURCES):
        raise KeelsonError(f"There is nothing to audit. Give one of: {', '.join(_SOURCES)}.")
    inputs = Inputs({**BUILT_IN_WORKLOADS, **policy.workloads})
    _add_files(inputs, params, root, policy)
    inputs.add_definitions(params["definitions"] or ())
    inputs.add_rendered(root, params["kustomize"] or (), [_chart(entry, root) for entry in params["helm"] or ()])
    if params["live"]:
        from .inputs.live import read_live

        read, of_connection = read_live(params, environ)
        inputs.add(read, "live", "live")
        warnings += of_connection
    return inputs


def _add_files(inputs: Inputs, params: Mapping[str, Any], root: Path, policy: Policy) -> None:
    """Reads the files that the task and the policy name, except for the policies themselves."""
    read_as_text = [rule.match.file for rule in policy.rules if rule.match.text and rule.match.file]
    paths = [*(params["paths"] or ()), *policy.paths]
    base = Path(params["chdir"] or ".")
    policies = [name_of(base / path, root) for path in params["policies"] or ()]
    exclude = [*(params["exclude"] or ()), *policies]
    inputs.add_files(root, paths, exclude, lambda name: any(pattern.fullmatch(name) for pattern in read_as_text))


def _chart(entry: Mapping[str, Any], root: Path) -> Chart:
    files = [root / path for path in entry["values_files"] or ()]
    flags = ["--include-crds"]
    if entry["kube_version"]:
        flags.append(f"--kube-version={entry['kube_version']}")
    folder = (root / entry["chart"]).resolve()
    return Chart(folder, entry["release"], entry["namespace"], files, entry["values"] or {}, flags)


def _audit(policy: Policy, inputs: Inputs, verdicts: Verdicts, default_namespace: str) -> Audit:
    problems = [
        Finding(
            policy.input_code or _INPUT_CODES[problem.is_ambiguity],
            "error",
            f"{problem.file or 'The input'} {problem.message}.",
            "Correct it, or leave it out with `exclude`.",
            file=problem.file,
            line=problem.line,
        )
        for problem in inputs.problems
    ]
    findings = waive([*problems, *verdicts.findings], policy.waivers, datetime.now(timezone.utc).date())
    findings.sort(key=lambda finding: (SEVERITIES.index(finding.severity), finding.file, finding.line or 0))
    tally = Counter("waived" if finding.waiver else finding.severity for finding in findings)
    objects = [subject for subject in inputs.subjects if subject.kind]
    judged = {subject for subjects in verdicts.judged.values() for subject in subjects}
    counts = {
        "files": inputs.files,
        "objects": len(objects),
        "rules": len(policy.rules),
        "unmatched": sum(subject not in judged for subject in objects),
        **{key: tally[key] for key in (*SEVERITIES, "waived")},
    }
    namespace_of = Joins((), default_namespace).namespace_of

    def cases() -> Iterator[tuple[str, str, str]]:
        for rule, subjects in verdicts.judged.items():
            for subject in subjects:
                namespace = namespace_of(subject) if subject.kind else ""
                yield rule.code, subject.document.file, object_label(subject.kind, namespace, subject.name)

    return Audit(findings, counts, policy.report, frozenset(problem.code for problem in problems), cases)


def _unresolved(rules: Sequence[Rule], kinds: set[str]) -> Iterator[tuple[str, bool]]:
    """Yields each path that no object had, and whether the rule expected it to be absent."""
    missed = [(part, kind) for rule in rules for part, kind in rule.optional_kinds if kind not in kinds]
    for part, path in (entry for rule in rules for entry in rule.lenient):
        is_never_found = path.was_tried and not path.was_found and not path.unknown_fields
        missed += [(part, name) for name in ([path.text] if is_never_found else path.unknown_fields)]
    for part, name in missed:
        place = ":".join(str(piece) for piece in (part.document.file, part.line) if piece)
        yield f"{place}: {name} was found in no object", "absent" in part or "unset" in part


def _failure(audit: Audit, fail_on: str) -> str | None:
    fatal = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on in SEVERITIES else ()
    findings = [finding for finding in audit.open if finding.severity in fatal]
    return "\n".join(_lines(audit, findings)) if findings else None


def _lines(audit: Audit, findings: Sequence[Finding]) -> list[str]:
    tally = [_counted(audit.counts[key], key) for key in (*SEVERITIES, "waived") if audit.counts[key]]
    lines = [f"Audited {_counted(audit.counts['objects'], 'object')}: {', '.join(tally) or 'no findings'}."]
    lines += [str(finding)[:_LONGEST_LINE] for finding in findings[:_FINDINGS_IN_MESSAGE]]
    if len(findings) > _FINDINGS_IN_MESSAGE:
        lines.append(f"{len(findings) - _FINDINGS_IN_MESSAGE} more are in the reports.")
    return lines


def _counted(number: int, word: str) -> str:
    is_plural = number != 1 and word in ("object", "error", "warning")
    return f"{number} {word}s" if is_plural else f"{number} {word}"
