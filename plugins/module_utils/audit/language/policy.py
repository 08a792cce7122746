"""Reads policy files, at format version 1."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...manifests.documents import Document
from ...manifests.reading import Read
from ..model import wildcards
from ..model.findings import SEVERITIES
from ..model.subjects import Subject, Workload
from .clauses import Clause
from .makers import Maker
from .parser import ClauseParser
from .paths import Path
from .syntax import Part, load_part
from .waivers import Waiver

VERSION = 1
_LISTS = ("paths", "workloads", "makers", "rules", "waivers")
POLICY_KEYS = ("version", "description", "anchors", "input_code", "report", *_LISTS)
RULE_KEYS = ("code", "severity", "message", "fix", "optional", "match", "expect")
MATCH_KEYS = ("kind", "group", "name", "namespace", "labels", "file", "source", "workload", "text", "where")
WORKLOAD_KEYS = ("group", "kind", "template", "labels", "adds_labels")
SOURCES = ("paths", "kustomize", "helm", "definitions", "live")


@dataclass(frozen=True)
class Match:
    kinds: tuple[str, ...] | None
    groups: tuple[str, ...] | None
    sources: tuple[str, ...] | None
    name: re.Pattern[str] | None
    namespace: re.Pattern[str] | None
    file: re.Pattern[str] | None
    labels: Mapping[str, Any]
    workload: bool
    text: bool
    where: Sequence[Clause]

    def admits(self, subject: Subject, namespace: str) -> bool:
        """Tests everything but `where`. A document that is no whole object can be matched only by its file."""
        if not (subject.kind or self.file):
            return False
        if self.workload and not subject.has_pod:
            return False
        if self.labels and not self.labels.items() <= subject.labels.items():
            return False
        return self._admits_its_type(subject) and self._admits_its_names(subject, namespace)

    def _admits_its_type(self, subject: Subject) -> bool:
        return (
            (self.kinds is None or subject.kind in self.kinds)
            and (self.groups is None or subject.group in self.groups)
            and (self.sources is None or subject.source in self.sources)
        )

    def _admits_its_names(self, subject: Subject, namespace: str) -> bool:
        return bool(
            (self.name is None or self.name.fullmatch(subject.name))
            and (self.namespace is None or self.namespace.fullmatch(namespace))
            and (self.file is None or self.file.fullmatch(subject.document.file))
        )


@dataclass(frozen=True, eq=False)
class Rule:
    origin: Part
    code: str
    severity: str
    message: str
    fix: str
    optional: bool
    match: Match
    expect: Sequence[Clause]
    lenient: Sequence[tuple[Part, Path]]
    optional_kinds: Sequence[tuple[Part, str]]
    is_built_in: bool = False


@dataclass(frozen=True)
class Policy:
    rules: Sequence[Rule] = ()
    waivers: Sequence[Waiver] = ()
    paths: Sequence[str] = ()
    input_code: str | None = None
    report: Mapping[str, Any] = field(default_factory=dict)
    workloads: Mapping[tuple[str, str], Workload] = field(default_factory=dict)
    makers: Sequence[Maker] = ()

    def names_file(self, name: str) -> bool:
        return any(rule.match.file and rule.match.file.fullmatch(name) for rule in self.rules)

    def reads_as_text(self, name: str) -> bool:
        return any(rule.match.text and rule.match.file and rule.match.file.fullmatch(name) for rule in self.rules)

    def __or__(self, other: Policy) -> Policy:
        return Policy(
            [*self.rules, *other.rules],
            [*self.waivers, *other.waivers],
            [*self.paths, *other.paths],
            self.input_code or other.input_code,
            {**self.report, **other.report},
            {**self.workloads, **other.workloads},
            [*self.makers, *other.makers],
        )


def load_policy(name: str, read: Sequence[Read]) -> Policy:
    return parse_policy(load_part(name, read, "policy", VERSION).document)


def parse_policy(document: Document) -> Policy:
    part = Part(document.value, document=document)
    part.allowing(POLICY_KEYS)
    return Policy(
        rules=[_rule(rule) for rule in part.each("rules")],
        waivers=[Waiver.parse(waiver) for waiver in part.each("waivers")],
        paths=part.one_or_more("paths") or (),
        input_code=_code(part["input_code"]) if "input_code" in part else None,
        report=part.optional("report", dict, {}),
        workloads=dict(map(_workload, part.each("workloads"))),
        makers=[Maker.parse(maker) for maker in part.each("makers")],
    )


def _rule(part: Part) -> Rule:
    part.allowing(RULE_KEYS)
    parser = ClauseParser()
    return Rule(
        origin=part,
        code=_code(part["code"]),
        severity=part.choice("severity", SEVERITIES) or "error",
        message=part.optional("message", str, "").strip().removesuffix("."),
        fix=part.optional("fix", str, "").strip(),
        optional=part.optional("optional", bool, False),
        match=_match(part["match"].allowing(MATCH_KEYS), parser),
        expect=parser.clauses(part["expect"]),
        lenient=parser.lenient,
        optional_kinds=parser.optional_kinds,
    )


def _code(part: Part) -> str:
    if not re.fullmatch(r"[A-Za-z][-.\w]{0,127}", part.require(str), re.ASCII):
        raise part.error("must be letters, digits, _ . and -")
    return part.require(str)


def _match(part: Part, parser: ClauseParser) -> Match:
    name, namespace, file = (
        wildcards.any_of(texts, are_files=key == "file") if (texts := part.one_or_more(key)) else None
        for key in ("name", "namespace", "file")
    )
    if set(part.one_or_more("source") or ()) - set(SOURCES):
        raise part["source"].error(f"must be among {', '.join(SOURCES)}")
    if part.optional("text", bool, False) and ("file" not in part or part.value.keys() - {"text", "file", "where"}):
        raise part["text"].error("goes with `file`, and with `where` at most")
    return Match(
        kinds=part.one_or_more("kind"),
        groups=part.one_or_more("group"),
        sources=part.one_or_more("source"),
        name=name,
        namespace=namespace,
        file=file,
        labels={key: part["labels"][key].require(str) for key in part.optional("labels", dict, {})},
        workload=part.optional("workload", bool, False),
        text=part.optional("text", bool, False),
        where=parser.clauses(part["where"], is_condition=True) if "where" in part else (),
    )


def _workload(part: Part) -> tuple[tuple[str, str], Workload]:
    part.allowing(WORKLOAD_KEYS)
    template, labels = (
        tuple(part[key].require(str).split(".")) if key in part else None for key in ("template", "labels")
    )
    added = {key: part["adds_labels"][key].require(str) for key in part.optional("adds_labels", dict, {})}
    if not (template or labels or added):
        raise part.error("needs `template`, `labels` or `adds_labels`")
    return (part["group"].require(str), part["kind"].require(str)), Workload(template, labels, added)
