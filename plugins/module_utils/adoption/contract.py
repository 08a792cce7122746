"""Reads a contract of format 1, which has no `version`, or of format 2, which adds to it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from ..core.document import Node
from ..core.names import is_dns_label, is_dns_name
from ..core.text import listed, quoted
from .digests import sha256_of
from .model import NOT_UNDERSTOOD, Failure, Identity

VERSION = 2
DAY = 86400
METHODS = ("annotation", "annotation+label", "label")
RELAXATIONS = (
    "short_proving_period", "no_ready_checks", "no_health_url", "unknown_version", "automation_disabled",
    "default_sync_strategy", "later_sync", "older_hooks", "zero_replicas", "relabel",
)  # fmt: skip
WITHOUT_CONDITIONS = (("apps", "StatefulSet"), ("apps", "DaemonSet"))


_FORMAT_1_KEYS = {
    *("estate_ip", "application", "project", "destination", "repo_url", "source_path", "revision", "tracking_method"),
    *("controller_version", "minimum_proving_seconds", "maximum_observation_age_seconds", "health_url", "resources"),
    *("hooks", "ready_checks"),
}
_SOURCE_KEYS = {"repo_url", "source_path", "revision", "target_revision", "chart", "ref", "overrides"}
_FORMAT_2_KEYS = (_SOURCE_KEYS - _FORMAT_1_KEYS) | {
    *("version", "sources", "cluster_uid", "argocd_namespace", "application_namespace", "controller_workload"),
    *("installation_id", "ignore_differences", "allow", "require_baseline", "require_signature"),
    *("maximum_reconcile_age_seconds", "accept_unknown"),
}


@dataclass(frozen=True, repr=False)
class ApplicationSource:
    repo_url: str
    path: str
    revision: str
    target_revision: str
    chart: str
    ref: str
    overrides: Mapping[str, Any]  # These are the Application's helm, kustomize and directory settings.

    def as_observed(self) -> dict[str, str]:
        more = {key: value for key, value in (("chart", self.chart), ("ref", self.ref)) if value}
        return {"repoURL": self.repo_url, "path": self.path, "targetRevision": self.target_revision, **more}


@dataclass(frozen=True, repr=False)
class Contract:
    document: Mapping[str, Any]
    application: str
    argocd_namespace: str
    application_namespace: str
    controller_workload: str
    project: str
    destination: Mapping[str, str]
    estate_ip: str
    cluster_uid: str
    sources: tuple[ApplicationSource, ...]
    tracking_method: str
    controller_version: str
    installation_id: str
    proving_seconds: float
    maximum_age: float
    maximum_reconcile_age: float
    health_url: str
    resources: tuple[Identity, ...]
    hooks: tuple[str, ...]  # Each is a Job's name or Kind/name, perhaps ending in *, and they are sorted.
    ready_checks: tuple[tuple[Identity, str], ...]
    ignore_differences: tuple[Mapping[str, Any], ...]
    allow: frozenset[str]
    accept_unknown: frozenset[str]
    require_baseline: bool
    require_signature: bool

    @property
    def is_format_1(self) -> bool:
        return "version" not in self.document

    @property
    def sha256(self) -> str:
        return sha256_of(self.document)

    @property
    def revisions(self) -> list[str]:
        return [source.revision for source in self.sources]

    @property
    def instance(self) -> str:
        return instance_name(self.application, self.application_namespace, self.argocd_namespace)

    @property
    def subject(self) -> str:
        return f"Application {self.application_namespace}/{self.application}"

    @property
    def relaxations(self) -> list[str]:
        implied = {
            "ignore_differences": self.ignore_differences,
            "target_revision": any(source.target_revision != source.revision for source in self.sources),
            f"tracking_method:{self.tracking_method}": self.tracking_method != "annotation",
        }
        accepted = (f"accept_unknown:{name}" for name in self.accept_unknown)
        return sorted({*self.allow, *accepted, *(name for name, is_used in implied.items() if is_used)})

    def accepts(self, failure: Failure) -> bool:
        return failure.code == NOT_UNDERSTOOD and self.accept_unknown.issuperset(failure.fields)


def instance_name(application: str, namespace: str, argocd_namespace: str) -> str:
    """Returns an Application's name in tracking marks and build variables."""
    return application if namespace == argocd_namespace else f"{namespace}_{application}"


def parse_contract(document: object) -> Contract:
    top = Node(document)
    _check_keys(top)
    allow = frozenset(top.get("allow", []).texts())
    if allow - set(RELAXATIONS):
        raise top["allow"].error(f"can hold only {listed(RELAXATIONS, 20)}")
    resources = _resources(top["resources"])
    argocd = _name(top.get("argocd_namespace", "argocd"))
    contract = Contract(
        document=top.require(dict),
        application=_name(top["application"]),
        argocd_namespace=argocd,
        application_namespace=_name(top.get("application_namespace", argocd)),
        controller_workload=_name(top.get("controller_workload", "argocd-application-controller")),
        project=top["project"].text(),
        destination={key: top["destination"][key].text() for key in top["destination"].require(dict)},
        estate_ip=top.get("estate_ip", "").require(str),
        cluster_uid=top.get("cluster_uid", "").require(str),
        sources=tuple(map(parse_source, top["sources"].elements() if "sources" in top.value else [top])),
        tracking_method=top["tracking_method"].text(),
        controller_version=top.get("controller_version", "").require(str),
        installation_id=top.get("installation_id", "").require(str),
        proving_seconds=top["minimum_proving_seconds"].seconds(),
        maximum_age=top["maximum_observation_age_seconds"].seconds(),
        maximum_reconcile_age=top.get("maximum_reconcile_age_seconds", 600).seconds(),
        health_url=top.get("health_url", "").require(str),
        resources=resources,
        hooks=tuple(sorted(top["hooks"].texts())),
        ready_checks=tuple(dict.fromkeys(_ready_check(entry, resources) for entry in top["ready_checks"].elements())),
        ignore_differences=tuple(map(_ignore_rule, top.get("ignore_differences", []).elements())),
        allow=allow,
        accept_unknown=frozenset(top.get("accept_unknown", []).texts()),
        require_baseline=top.get("require_baseline", False).require(bool),
        require_signature=top.get("require_signature", False).require(bool),
    )
    _check_bounds(contract, top)
    return contract


def _check_keys(top: Node) -> None:
    if "version" not in top.require(dict):
        for key in sorted(_FORMAT_2_KEYS & top.value.keys()):
            raise top[key].error(f"needs `version: {VERSION}` in the contract")
    elif top["version"].value != VERSION:
        raise top["version"].error(f"must be {VERSION}, or absent for format 1")
    elif unknown := top.value.keys() - _FORMAT_1_KEYS - _FORMAT_2_KEYS:
        raise top.error(f"has unknown keys: {listed(map(quoted, unknown))}")
    if "sources" in top.value and (_SOURCE_KEYS & top.value.keys() or not top["sources"].require(list)):
        raise top["sources"].error("must list the sources, and the top level then none of their fields")


def _check_bounds(contract: Contract, top: Node) -> None:
    allow = contract.allow
    demands = {
        "minimum_proving_seconds": (
            contract.proving_seconds >= DAY or "short_proving_period" in allow,
            f"must be {DAY} or more, unless `allow` has short_proving_period",
        ),
        "maximum_observation_age_seconds": (0 < contract.maximum_age <= 300, "must be above 0 and at most 300"),
        "maximum_reconcile_age_seconds": (contract.maximum_reconcile_age <= DAY, f"must be at most {DAY}"),
        "tracking_method": (contract.tracking_method in METHODS, f"must be one of {listed(METHODS)}"),
        "estate_ip": (contract.estate_ip or contract.cluster_uid, "or cluster_uid must identify the cluster"),
        "destination": (
            contract.destination.keys() in ({"server", "namespace"}, {"name", "namespace"}, {"server"}, {"name"}),
            "must have server or name, and may have namespace",
        ),
        "controller_version": (
            contract.controller_version or "unknown_version" in allow,
            "is needed, unless `allow` has unknown_version",
        ),
        "ready_checks": (
            contract.ready_checks or "no_ready_checks" in allow or _counts_replicas(contract),
            "is empty, and `allow` lacks no_ready_checks",
        ),
        "health_url": (
            re.fullmatch(r"https?://[^\s@/]+(/\S*)?", contract.health_url)
            or (not contract.health_url and "no_health_url" in allow),
            "must be an http or https URL with no login, or absent if `allow` has no_health_url",
        ),
    }
    for key, (holds, problem) in demands.items():
        if not holds:
            raise top.get(key).error(problem)


def _counts_replicas(contract: Contract) -> bool:
    """Returns whether it has a workload with no readiness condition, which format 2 judges by its replicas."""
    return not contract.is_format_1 and any(identity[:2] in WITHOUT_CONDITIONS for identity in contract.resources)


def _name(field: Node) -> str:
    if not is_dns_name(field.text()):
        raise field.error("must be a Kubernetes name")
    return field.text()


def parse_source(entry: Node) -> ApplicationSource:
    if entry.path and (unknown := entry.require(dict).keys() - _SOURCE_KEYS):
        raise entry.error(f"has unknown keys: {listed(map(quoted, unknown))}")
    chart, revision, path = entry.get("chart", "").require(str), entry["revision"].text(), entry.get("source_path", "")
    if not re.fullmatch(r"v?\d+\.\d+\.\d+[-+.\w]*" if chart else r"[0-9a-f]{40}|[0-9a-f]{64}", revision):
        raise entry["revision"].error(
            "must be an exact version" if chart else "must be a whole commit id, in lower case"
        )
    if path.require(str).startswith("/") or ".." in PurePosixPath(path.require(str)).parts:
        raise path.error("must stay within the repository")
    return ApplicationSource(
        repo_url=entry["repo_url"].text(),
        path=path.require(str),
        revision=revision,
        target_revision=entry.get("target_revision", revision).text(),
        chart=chart and _name(entry["chart"]),
        ref=entry.get("ref", "").require(str),
        overrides=entry.get("overrides", {}).require(dict),
    )


def _resources(field: Node) -> tuple[Identity, ...]:
    found: dict[Identity, None] = {}
    for entry in field.elements():
        identity = Identity.of(entry)
        name = r"[^/%\s]+" if identity.group == "rbac.authorization.k8s.io" else r"[a-z0-9][a-z0-9.:-]*"
        is_valid = re.fullmatch(name, identity.name) and re.fullmatch(r"[A-Z][-A-Za-z0-9]*", identity.kind)
        if not is_valid or not is_dns_label(identity.namespace or "none"):
            raise entry.error("has an invalid kind, namespace or name")
        if identity in found:
            raise entry.error("is listed twice")
        found[identity] = None
    if not found:
        raise field.error("is empty, so there is nothing to prove")
    return tuple(found)


def _ready_check(entry: Node, resources: tuple[Identity, ...]) -> tuple[Identity, str]:
    wanted = Identity.of(entry)
    matches = [
        found for found in resources if found[1:] == wanted[1:] and entry.get("group").value in (None, found.group)
    ]
    if len(matches) != 1:
        raise entry.error("must name exactly one of `resources`")
    return matches[0], entry["condition"].text()


def _ignore_rule(entry: Node) -> Mapping[str, Any]:
    lists = ("jsonPointers", "jqPathExpressions", "managedFieldsManagers")
    if entry.require(dict).keys() - {"group", "kind", "namespace", "name", *lists}:
        raise entry.error("must be as in an Application's ignoreDifferences")
    if not all(pointer.startswith("/") for pointer in entry.get("jsonPointers", []).texts()):
        raise entry["jsonPointers"].error("must each start with /")
    rule: dict[str, Any] = {key: entry.get(key, []).texts() for key in lists}
    rule.update(
        {key: entry.get(key, "").require(str) for key in ("group", "namespace", "name")}, kind=entry["kind"].text()
    )
    return {key: value for key, value in rule.items() if value}
