"""Finds the schema of each object, and turns what it refuses into findings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache
from typing import Any

from ...core.document import MalformedError, dig
from ...core.text import listed, quoted
from ...manifests.documents import format_path
from ..model.findings import Finding
from ..model.joins import Joins
from ..model.locating import finding_at
from ..model.subjects import Subject, is_encrypted
from .built_in import BuiltInKinds
from .consistency import can_be_checked, inconsistencies
from .custom import count_cel_rules, custom_schemas, repeated_items, strict_schema, with_defaults
from .removed_apis import removal
from .validation import Validator, Violation, nearest

FIXES = {
    "SCHEMA_UNKNOWN_KIND": "Correct `apiVersion` and `kind`.",
    "SCHEMA_UNKNOWN_FIELD": "Correct its name or its indentation, or remove it.",
    "SCHEMA_WRONG_TYPE": "Give it that type.",
    "SCHEMA_MISSING_FIELD": "Set it.",
    "SCHEMA_INVALID": "Correct it, or the API server will refuse the object.",
    "SCHEMA_UNCHECKED": "Add its CRD to the inputs or to `crds`, or set `crds_from_cluster`.",
}
_VARIABLE = re.compile(r"\$\{[^}]+\}")


class SchemaCheck:
    def __init__(self, version: str, crds: Iterable[Any], *, has_variables: bool) -> None:
        """With `has_variables`, Flux replaces each ${NAME} before it applies an object."""
        self._version = version
        self._built_in = BuiltInKinds(version)
        self._custom = custom_schemas(crds)
        self._has_variables = has_variables
        self._validators: dict[tuple[str, str], Validator | None] = {}
        self.cel_rules = 0  # The kinds that were checked have so many.
        self._refusal_of_kind = cache(self._unknown_kind)

    def run(self, subjects: Sequence[Subject], joins: Joins) -> tuple[list[Finding], list[Subject]]:
        """Returns the findings, and the subjects that had a schema."""
        findings, checked = [], []
        unchecked: dict[tuple[str, str], list[Subject]] = {}
        for subject in filter(_is_applied, subjects):
            key = (subject.value["apiVersion"], subject.kind)
            if validator := self._validator(key):
                checked.append(subject)
                refusals = self._refusals(validator, subject)
            elif removal(*key, self._version):
                refusals = []  # It gets API_VERSION_REMOVED.
            elif refusal := self._refusal_of_kind(*key):
                refusals = [refusal]
            else:
                refusals = []
                unchecked.setdefault(key, []).append(subject)
            findings += [_finding(refusal, subject, joins) for refusal in refusals]
        return findings + [_unchecked(key, found, joins) for key, found in unchecked.items()], checked

    def _refusals(self, validator: Validator, subject: Subject) -> list[Violation]:
        key = (subject.value["apiVersion"], subject.kind)
        if key in self._built_in.names:
            refusals = validator.refusals(subject.value)
        else:
            value = with_defaults(subject.value, self._custom[key])
            refusals = [*validator.refusals(value), *repeated_items(value, self._custom[key])]
        is_checkable = can_be_checked(refusals)
        if is_checkable:
            refusals += inconsistencies(subject, self._version)
        if self._has_variables:
            refusals = [one for one in refusals if not is_variable(dig(subject.value, *map(str, one.keys)))]
        if not (is_checkable or refusals):
            return [Violation("SCHEMA_UNCHECKED", (), "has variables, so its parts were not compared with one another")]
        return [_discreet(refusal, subject) for refusal in refusals]

    def _validator(self, key: tuple[str, str]) -> Validator | None:
        if key not in self._validators:
            self._validators[key] = None
            if key in self._built_in.names:
                self._validators[key] = Validator(self._built_in.schema_of(*key))
            elif key in self._custom:
                self.cel_rules += count_cel_rules(self._custom[key])
                with suppress(MalformedError, ValueError):  # Its objects are then refused.
                    self._validators[key] = Validator(self._built_in.completed(strict_schema(self._custom[key])))
        return self._validators[key]

    def _unknown_kind(self, api_version: str, kind: str) -> Violation | None:
        """Returns None for what may be a custom resource whose CRD is not here."""
        group = _group(api_version)
        known = [*self._built_in.names, *self._custom]
        if (api_version, kind) in known:
            return Violation("SCHEMA_INVALID", ("kind",), "has a CRD whose schema is invalid, so it cannot be checked")
        is_built_in = "." not in group or group in {_group(version) for version, _kind in self._built_in.names}
        if versions := _versions_meant(group, kind, known, is_built_in=is_built_in):
            problem = f"does not serve {kind} in Kubernetes {self._version}; use {listed(versions)}"
            return Violation("SCHEMA_UNKNOWN_KIND", ("apiVersion",), problem)
        meant = nearest(kind, [other for version, other in known if _group(version) == group])
        if is_built_in or (meant and _likeness(meant, kind) > 0.9):
            advice = f"; did you mean {meant}?" if meant else f" in {quoted(api_version)}"
            return Violation("SCHEMA_UNKNOWN_KIND", ("kind",), f"is unknown{advice}")
        return None


def is_variable(value: object) -> bool:
    return isinstance(value, str) and bool(_VARIABLE.search(value))


def _discreet(refusal: Violation, subject: Subject) -> Violation:
    """A slip in YAML can turn a part of a value into a key. Where secrets are kept, only a near miss is named."""
    if refusal.code != "SCHEMA_UNKNOWN_FIELD" or not (subject.kind == "Secret" or "env" in refusal.keys[:-1]):
        return refusal
    if refusal.is_near_miss and str(refusal.keys[-1]).isalpha():
        return refusal
    return Violation(
        refusal.code, refusal.keys[:-1], "has an unknown field, which is not named since it may be a value"
    )


def _versions_meant(group: str, kind: str, known: Sequence[tuple[str, str]], *, is_built_in: bool) -> list[str]:
    """Another project may use the same kind in a group of its own, so only a like group counts for a custom one."""
    versions = [version for version, other in known if other == kind]
    similar = [version for version in versions if _likeness(_group(version), group) > 0.95]
    return similar or (versions if is_built_in else [])


def _likeness(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower()[:300], other.lower()[:300]).ratio()


def _group(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def _is_applied(subject: Subject) -> bool:
    """Live objects have passed the server already, and kustomize's own files never reach it."""
    is_object = subject.kind and isinstance(subject.value.get("apiVersion"), str)
    is_sent = subject.source != "live" and subject.group != "kustomize.config.k8s.io"
    return bool(is_object and is_sent and not is_encrypted(subject))


def _finding(refusal: Violation, subject: Subject, joins: Joins) -> Finding:
    ending = "" if refusal.problem.endswith("?") else "."
    message = f"{format_path(refusal.keys) or 'It'} {refusal.problem}{ending}"
    if refusal.code == "SCHEMA_UNCHECKED":
        return finding_at(subject, refusal.keys, joins, Finding(refusal.code, "info", message))
    return finding_at(subject, refusal.keys, joins, Finding(refusal.code, "error", message, FIXES[refusal.code]))


def _unchecked(key: tuple[str, str], subjects: Sequence[Subject], joins: Joins) -> Finding:
    others = f", like {len(subjects) - 1} more of its kind" if len(subjects) > 1 else ""
    message = f"There is no usable schema for {quoted(' '.join(key))}, so it is unchecked{others}."
    return finding_at(
        subjects[0], ("kind",), joins, Finding("SCHEMA_UNCHECKED", "info", message, FIXES["SCHEMA_UNCHECKED"])
    )
