"""Holds the built-in packs. Their rules are policies, kept in Python files because Ansible ships no others."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...manifests.reading import read_text
from ..language.policy import Policy, load_policy
from ..model.findings import Finding
from ..model.joins import Joins
from ..model.subjects import Subject
from ..schema.check import FIXES, SchemaCheck
from ..schema.removed_apis import removed_apis
from .best_practices import BEST_PRACTICES
from .groups import repeated_objects, selected_pods
from .makers import MAKERS
from .pod_security import BASELINE, REPLACED_IN_RESTRICTED, RESTRICTED, for_version
from .references import REFERENCES


@dataclass(frozen=True)
class Scene:
    """What a check that is written in Python looks at."""

    subjects: Sequence[Subject]
    joins: Joins
    with_made: Joins  # These joins also have what controllers will make.
    kubernetes_version: str
    crds: Callable[[], Iterable[Any]]
    has_variables: bool
    counts: dict[str, int]  # A check adds to the summary here.
    checked: dict[str, list[Subject]] = field(default_factory=dict)  # A check notes here what it judged, by code.


Check = Callable[[Scene], Iterable[Finding]]


@dataclass(frozen=True)
class Pack:
    policy: str
    checks: Sequence[Check] = ()
    codes_of_checks: Sequence[str] = ()
    builds_on: str | None = None
    replaces: Sequence[str | Check] = ()  # It does better what these rules and checks of other packs do.


def _schemas(scene: Scene) -> Iterable[Finding]:
    check = SchemaCheck(scene.kubernetes_version, scene.crds(), has_variables=scene.has_variables)
    findings, scene.checked["SCHEMA_INVALID"] = check.run(scene.subjects, scene.joins)
    if check.cel_rules:
        scene.counts["cel_rules_not_run"] = check.cel_rules
    return [*findings, *repeated_objects(scene.subjects, scene.joins)]


def _removed_apis(scene: Scene) -> Iterable[Finding]:
    scene.checked["API_VERSION_REMOVED"] = [subject for subject in scene.subjects if subject.kind]
    return removed_apis(scene.subjects, scene.joins, scene.kubernetes_version)


def _repeats_in_files(scene: Scene) -> Iterable[Finding]:
    in_files = [subject for subject in scene.subjects if subject.source != "definitions"]
    return [finding._replace(severity="warning") for finding in repeated_objects(in_files, scene.joins)]


_REMOVED, _TWICE = "API_VERSION_REMOVED", "OBJECT_DEFINED_TWICE"
PACKS = {
    "pss-baseline": Pack(BASELINE),
    "pss-restricted": Pack(RESTRICTED, builds_on=BASELINE, replaces=REPLACED_IN_RESTRICTED),
    "best-practices": Pack(BEST_PRACTICES, [_removed_apis], [_REMOVED]),
    "references": Pack(
        REFERENCES,
        [lambda scene: selected_pods(scene.subjects, scene.with_made), _repeats_in_files],
        ["SERVICE_TARGET_PORT_MISSING", _TWICE],
    ),
    "schema": Pack("version: 1", [_removed_apis, _schemas], [*FIXES, _REMOVED, _TWICE], replaces=[_repeats_in_files]),
}


def load_packs(names: Sequence[str], kubernetes_version: str) -> Policy:
    packs = [PACKS[name] for name in names]
    texts = filter(None, (text for pack in packs for text in (pack.builds_on, pack.policy)))
    rules = []
    for text in dict.fromkeys(texts):
        replaced = [code for pack in packs if pack.builds_on == text for code in pack.replaces]
        policy = load_policy("pack", read_text(for_version(text, kubernetes_version), "pack"))
        rules += [rule for rule in policy.rules if rule.code not in replaced]
    makers = load_policy("makers", read_text(MAKERS, "makers")).makers if rules else ()
    return Policy([replace(rule, optional=True, is_built_in=True) for rule in rules], makers=makers)


def checks_of(names: Sequence[str]) -> list[Check]:
    replaced = [check for name in names for check in PACKS[name].replaces]
    return list(dict.fromkeys(check for name in names for check in PACKS[name].checks if check not in replaced))
