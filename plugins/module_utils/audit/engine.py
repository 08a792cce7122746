"""Applies rules to subjects. It does no I/O."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from ..core.document import dig
from .inputs.documents import Inputs, is_kustomization
from .language.clauses import VALUE_KEYS, ClauseFailure, all_hold, check_all
from .language.focus import Focus, locate
from .language.patterns import pattern_deadlines
from .language.policy import Rule
from .language.values import EvaluationError
from .model.findings import Finding
from .model.joins import Joins
from .model.locating import container_at, finding_at
from .model.subjects import BUILT_IN_WORKLOADS, Subject

_WORKLOAD_KINDS = {kind.lower() for group, kind in BUILT_IN_WORKLOADS if "." not in group}


@dataclass
class Verdicts:
    findings: list[Finding] = field(default_factory=list)
    idle: list[Finding] = field(default_factory=list)  # Each stands for a rule that matched nothing.
    gaps: list[Finding] = field(default_factory=list)  # Each stands for an object that was not wholly judged.
    counts: dict[str, int] = field(default_factory=dict)
    checked: dict[str, list[Subject]] = field(default_factory=dict)  # Checks that are no rules judged these, by code.
    judged: dict[Rule, list[Subject]] = field(default_factory=lambda: defaultdict(list))

    def by_code(self) -> list[tuple[str, list[Subject]]]:
        return [*((rule.code, subjects) for rule, subjects in self.judged.items()), *self.checked.items()]


def evaluate(rules: Sequence[Rule], inputs: Inputs, joins: Joins, with_made: Joins) -> Verdicts:
    """Built-in rules also see what controllers will make. A policy's own rules see only what is there."""
    verdicts = Verdicts()
    on_texts = [rule for rule in rules if rule.match.text]
    by_kind: dict[str, list[Rule]] = {}
    with pattern_deadlines():
        for text in inputs.texts:
            _judge(text, on_texts, (joins, with_made), verdicts)
        for subject in inputs.subjects:
            if subject.kind not in by_kind:
                by_kind[subject.kind] = _rules_for(subject.kind, rules)
            _judge(subject, by_kind[subject.kind], (joins, with_made), verdicts)
    judged = set(chain.from_iterable(verdicts.judged.values()))
    for subject in inputs.subjects:
        verdicts.findings += _overlooked(subject, is_judged=subject in judged, inputs=inputs)
    verdicts.idle = list(_idle_rules(rules, verdicts, inputs))
    return verdicts


def _rules_for(kind: str, rules: Sequence[Rule]) -> list[Rule]:
    return [rule for rule in rules if not rule.match.text and (not rule.match.kinds or kind in rule.match.kinds)]


def _idle_rules(rules: Sequence[Rule], verdicts: Verdicts, inputs: Inputs) -> Iterator[Finding]:
    """Reports each rule that judged nothing, unless an unreadable file already explains that."""
    unread = [problem.file for problem in inputs.problems if not problem.is_ambiguity]
    for rule in rules:
        is_explained = rule.match.file is not None and any(map(rule.match.file.fullmatch, unread))
        if not (verdicts.judged.get(rule) or rule.optional or is_explained):
            yield _matched_nothing(rule)


def _judge(subject: Subject, rules: Sequence[Rule], views: tuple[Joins, Joins], verdicts: Verdicts) -> None:
    focus, namespace = Focus(subject.value, subject), views[0].namespace_of(subject)
    for rule in rules:
        joins = views[1] if rule.is_built_in else views[0]
        if not rule.match.admits(subject, namespace):
            continue
        try:
            if rule.match.where and not all_hold(rule.match.where, focus, joins):
                continue
            failures = check_all(rule.expect, focus, joins)
        except EvaluationError as error:
            failures = [ClauseFailure(focus, str(error))]
        verdicts.judged[rule].append(subject)
        for failure in failures:
            verdicts.findings.append(_finding(rule, failure, joins))


def _finding(rule: Rule, failure: ClauseFailure, joins: Joins) -> Finding:
    subject = failure.focus.subject
    keys, is_exact = locate(failure.focus)
    container, detail = container_at(subject, keys), failure.text
    # Text is never shown. A number or boolean is, unless it stands where secrets are kept.
    is_harmless = is_exact and subject.kind not in ("", "Secret") and not VALUE_KEYS.intersection(keys)
    if is_harmless and isinstance(failure.value, (bool, int, float)):
        detail += f", but is {json.dumps(failure.value)}"
    detail = f"in container {container}, {detail}" if container else detail
    message = f"{rule.message}: {detail}." if rule.message else f"{detail}."
    finding = finding_at(subject, keys, joins, Finding(rule.code, rule.severity, message, rule.fix))
    return finding._replace(line=_line_of_match(subject.value, failure)) if rule.match.text else finding


def _line_of_match(text: str, failure: ClauseFailure) -> int:
    found = failure.pattern.search(text) if failure.pattern else None
    return text.count("\n", 0, found.start()) + 1 if found else 1


def _matched_nothing(rule: Rule) -> Finding:
    match = {key: value for key, value in rule.origin["match"].value.items() if key != "where"}
    message = f"Nothing matches {json.dumps(match)}{' and its `where`' if rule.match.where else ''}."
    fix = "Add what is missing, correct `match`, or mark the rule `optional`."
    return rule.origin.finding(rule.code, rule.severity, message, fix)


def _overlooked(subject: Subject, *, is_judged: bool, inputs: Inputs) -> Iterator[Finding]:
    """Returns what rules would pass over without a word."""
    file, fix = subject.document.file, "Correct it, or leave the file out with `exclude`."
    is_named = bool(subject.kind) and isinstance(dig(subject.value, "apiVersion"), str)
    if (is_named and not _is_misspelt(subject)) or (is_judged and not subject.kind) or is_kustomization(file):
        return
    if file in inputs.patches:
        severity, problem = "info", "It is a kustomization's patch"
        fix = "Audit the folder with `discover` or `kustomize`."
    elif is_named:
        severity, problem = "error", "Kubernetes has no such kind in that API group"
    else:
        keys = {key.lower() for key in subject.value} if isinstance(subject.value, dict) else set()
        severity, problem = "error" if keys & {"apiversion", "kind"} else "warning", "It lacks `apiVersion` or `kind`"
    yield Finding(
        "NOT_AN_OBJECT", severity, f"{problem}, so rules pass it by.", fix, file=file, line=subject.document.line_of()
    )


def _is_misspelt(subject: Subject) -> bool:
    """Returns whether an object seems meant as a built-in workload, but is none."""
    if subject.workload or ("." in subject.group and not subject.group.endswith(".k8s.io")):
        return False
    return subject.kind.lower() in _WORKLOAD_KINDS or (
        subject.group in ("apps", "batch") and subject.kind != "ControllerRevision"
    )
