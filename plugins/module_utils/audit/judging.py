"""Applies a policy's rules and the packs' own checks to the inputs. It does no I/O but to read schemas and sources."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ..core.document import at
from .engine import Verdicts, evaluate
from .gaps import beside_unseen_releases, finding_for, gaps_in, without_filled_in_quantities
from .inputs.documents import Inputs
from .language.makers import made_objects, synced_objects
from .language.policy import Policy
from .language.waivers import waive
from .model.findings import Finding
from .model.joins import Joins
from .model.subjects import Subject
from .packs.catalogue import Scene, checks_of

_INPUT_CODES = {False: "INPUT_UNREADABLE", True: "INPUT_AMBIGUOUS"}


@dataclass(frozen=True)
class Judge:
    policy: Policy
    packs: Sequence[str]
    default_namespace: str
    kubernetes_version: str
    synced: Sequence[Mapping[str, Any]] = ()  # These are entries of the sync of Secrets.

    @property
    def has_rules_for_pods(self) -> bool:
        return any(rule.match.workload for rule in self.policy.rules)

    def verdicts(self, inputs: Inputs, crds: Callable[[], Iterable[Any]]) -> Verdicts:
        subjects = inputs.subjects
        has_variables = any(map(_substitutes, subjects))
        joins = Joins(subjects, self.default_namespace)
        made = [*made_objects(self.policy.makers, subjects), *synced_objects(self.synced, subjects)]
        with_made = Joins([*subjects, *made], self.default_namespace)
        verdicts = evaluate(self.policy.rules, inputs, joins, with_made)
        scene = Scene(
            subjects, joins, with_made, self.kubernetes_version, crds, has_variables, verdicts.counts, verdicts.checked
        )
        for check in checks_of(self.packs):
            verdicts.findings += check(scene)
        unfollowed = list(gaps_in(inputs))
        verdicts.findings = beside_unseen_releases(verdicts.findings, [*inputs.gaps, *unfollowed], joins)
        verdicts.gaps = _merged(finding_for(gap, joins) for gap in (*inputs.gaps, *unfollowed))
        # An encrypted object of Kubernetes' own makes no pod that the rules have not seen.
        for_pods = (gap for gap in unfollowed if self.has_rules_for_pods and "." in gap.subject.group)
        verdicts.findings += [finding_for(gap, joins) for gap in (*inputs.gaps, *for_pods)]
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
