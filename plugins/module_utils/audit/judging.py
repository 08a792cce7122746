"""Applies a policy's rules and the packs' own checks to the inputs. It does no I/O but to read schemas and sources."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ..core.document import at
from .engine import Verdicts, evaluate
from .findings import Finding
from .gaps import beside_unseen_releases, unjudged, without_filled_in_quantities
from .inputs.documents import Inputs
from .inputs.subjects import Subject
from .joins import Joins
from .language.makers import made_objects
from .language.policy import Policy
from .language.waivers import waive
from .packs.groups import repeated_objects, selected_pods
from .packs.removed_apis import removed_apis
from .schema.check import SchemaCheck

_INPUT_CODES = {False: "INPUT_UNREADABLE", True: "INPUT_AMBIGUOUS"}


@dataclass(frozen=True)
class Judge:
    policy: Policy
    packs: Collection[str]
    default_namespace: str
    kubernetes_version: str

    @property
    def has_rules_for_pods(self) -> bool:
        return any(rule.match.workload for rule in self.policy.rules)

    def verdicts(self, inputs: Inputs, crds: Iterable[Any]) -> Verdicts:
        subjects = inputs.subjects
        has_variables = any(map(_substitutes, subjects))
        joins = Joins(subjects, self.default_namespace)
        with_made = Joins([*subjects, *made_objects(self.policy.makers, subjects)], self.default_namespace)
        verdicts = evaluate(self.policy.rules, inputs, joins, with_made)
        if "references" in self.packs:
            verdicts.findings += selected_pods(subjects, with_made)
            verdicts.findings = beside_unseen_releases(verdicts.findings, inputs, joins)
        if "schema" in self.packs or "best-practices" in self.packs:
            verdicts.findings += removed_apis(subjects, joins, self.kubernetes_version)
        if "best-practices" in self.packs:
            verdicts.checked["API_VERSION_REMOVED"] = [subject for subject in subjects if subject.kind]
        if "schema" in self.packs:
            check = SchemaCheck(self.kubernetes_version, crds, has_variables=has_variables)
            findings, verdicts.checked["SCHEMA_INVALID"] = check.run(subjects, joins)
            verdicts.findings += [*findings, *repeated_objects(subjects, joins)]
        elif "references" in self.packs:
            in_files = [subject for subject in subjects if subject.source != "definitions"]
            verdicts.findings += [found._replace(severity="warning") for found in repeated_objects(in_files, joins)]
        verdicts.findings += unjudged(inputs, joins, judges_pods=self.has_rules_for_pods)
        if has_variables:
            verdicts.findings = without_filled_in_quantities(verdicts.findings, subjects)
        verdicts.findings = _merged(verdicts.findings)
        return verdicts

    def waived(self, findings: Sequence[Finding]) -> list[Finding]:
        return waive(findings, self.policy.waivers, datetime.now(timezone.utc).date())

    def input_codes(self) -> frozenset[str]:
        return frozenset(filter(None, (self.policy.input_code, *_INPUT_CODES.values())))

    def problems(self, inputs: Inputs) -> list[Finding]:
        return [
            Finding(
                self.policy.input_code or _INPUT_CODES[problem.is_ambiguity],
                "error",
                f"{problem.file or 'The input'} {problem.message}.",
                "Correct it, or leave it out with `exclude`.",
                file=problem.file,
                line=problem.line,
            )
            for problem in dict.fromkeys(inputs.problems)
        ]


def _merged(findings: Iterable[Finding]) -> list[Finding]:
    """Several subjects can lead to one related object, and several overlays to one line of their base.

    The renders are counted, so that a baseline tells when a known finding spreads to another.
    """
    alike: dict[Finding, dict[str, Finding]] = {}
    for finding in findings:
        alike.setdefault(finding._replace(rendered_from="", scope=""), {})[finding.scope] = finding
    return [by_scope[max(by_scope)]._replace(renders=len(by_scope)) for by_scope in alike.values()]


def _substitutes(subject: Subject) -> bool:
    return subject.group == "kustomize.toolkit.fluxcd.io" and at(subject.value, "spec.postBuild") is not None
