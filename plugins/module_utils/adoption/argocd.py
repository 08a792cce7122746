"""Reads Argo CD's settings and an Application, and keeps what a proof needs of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from ..core.errors import KeelsonError
from ..kube.client import KubeClient
from ..kube.resources import CONFIG_MAPS, DEPLOYMENTS, Object, Resource, annotations_of
from .case import per_source
from .contract import Contract
from .patches import value_at
from .tracking import DEFAULT_LABEL, Tracking, major_of

APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
_STATEFUL_SETS = Resource("apps", "v1", "statefulsets", "StatefulSet")
_NOT_OVERRIDES = ("repoURL", "path", "targetRevision", "chart", "ref", "name")


def at(obj: Any, path: str) -> Any:
    return value_at(obj, tuple(path.split(".")))


def read_application(client: KubeClient, namespace: str, name: str) -> Object:
    application = client.get(APPLICATIONS, namespace, name)
    if application is None:
        raise KeelsonError(f"Application {namespace}/{name} does not exist. Check its name, namespace and cluster.")
    return application


def read_tracking(client: KubeClient, namespace: str, workload: str) -> Tracking:
    config = client.get(CONFIG_MAPS, namespace, "argocd-cm")
    if config is None:
        raise KeelsonError(f"ConfigMap {namespace}/argocd-cm does not exist. Check `argocd_namespace`.")
    controller = client.get(_STATEFUL_SETS, namespace, workload)
    if not at(controller, "spec.replicas"):
        controller = client.get(DEPLOYMENTS, namespace, workload)
    containers = at(controller, "spec.template.spec.containers") or [{"name": "", "image": ""}]
    image = next((c for c in containers if c["name"].endswith("application-controller")), containers[0])["image"]
    tag = re.search(r":([^:/@]+)(?:@.*)?$", image.partition("@")[0])
    version, data = tag[1] if tag else "", config.get("data") or {}
    major = major_of(version)
    return Tracking(
        data.get("application.resourceTrackingMethod") or (major and ("label" if major < 3 else "annotation")) or None,
        version,
        data.get("installationID", ""),
        data.get("application.instanceLabelKey") or DEFAULT_LABEL,
    )


def sources_of(application: Object) -> list[Object]:
    return list(at(application, "spec.sources") or filter(None, [at(application, "spec.source")]))


def overrides_of(source: Object) -> Object:
    return {key: value for key, value in source.items() if key not in _NOT_OVERRIDES and value}


def revisions_in(part: Any) -> list[Any]:
    return list(at(part, "revisions") or [at(part, "revision")])


def without_login(url: str) -> str:
    """Over HTTP a token may stand in place of the user's name."""
    return re.sub(r"(?i)^(https?://)[^/]*@|(?<=://)[^/@]*:[^/@]*@", r"\1", url)


def describe_application(application: Object, contract: Contract, skipped: Collection[tuple[str, str, str]]) -> Object:
    """The original's fields, and then ours."""
    spec, state = application["spec"], at(application, "status.operationState") or {}
    sync, automated = at(state, "operation.sync") or {}, at(spec, "syncPolicy.automated")
    strategy = sync.get("syncStrategy") or {}
    options = [*(sync.get("syncOptions") or ()), *(at(spec, "syncPolicy.syncOptions") or ())]
    sources = sources_of(application)
    return {
        **{key: application["metadata"][key] for key in ("name", "uid")},
        "project": spec.get("project"),
        "destination": {key: value for key, value in (spec.get("destination") or {}).items() if value},
        **per_source("source", [_identifying(source) for source in sources]),
        **per_source("revision", revisions_in(at(application, "status.sync"))),
        **per_source("operation_revision", revisions_in(sync)),
        "automated_present": "automated" in (spec.get("syncPolicy") or {}),
        "pending_operation": bool(application.get("operation")),
        "sync": at(application, "status.sync.status"),
        "health": at(application, "status.health.status"),
        "condition_types": [condition.get("type") for condition in at(application, "status.conditions") or ()],
        "operation": {key: state.get(key) for key in ("phase", "startedAt", "finishedAt")},
        "sync_prune": bool(sync.get("prune")),
        "sync_strategy_apply": "apply" in strategy,
        "sync_strategy_force": bool(at(strategy, "apply.force") or at(strategy, "hook.force")),
        "resources": [
            {key: entry.get(key) for key in ("group", "kind", "namespace", "name", "status")}
            for entry in at(application, "status.resources") or ()
            if not entry.get("hook") and (entry.get("group") or "", entry.get("kind"), entry.get("name")) not in skipped
        ],
        "automation_enabled": automated is not None and automated.get("enabled") is not False,
        "sync_dry_run": bool(sync.get("dryRun")),
        "sync_selective": bool(sync.get("resources")),
        "sync_local_manifests": bool(sync.get("manifests")),
        "sync_automated": bool(at(state, "operation.initiatedBy.automated")),
        "sync_replace": is_destructive(options),
        "hooks_ran": any(entry.get("hookType") for entry in at(state, "syncResult.resources") or ()),
        "reconciled_at": at(application, "status.reconciledAt"),
        "skips_reconcile": annotations_of(application).get("argocd.argoproj.io/skip-reconcile", "false").lower()
        != "false",
        "deleting": "deletionTimestamp" in application["metadata"],
        # Settings can hold secrets, so only whether they are the contract's is kept.
        "overrides_match": list(map(overrides_of, sources)) == [source.overrides for source in contract.sources],
        "synced_source_matches": all(
            _origins(part) in ([], _origins(spec))
            for part in (sync, state.get("syncResult"), at(application, "status.sync.comparedTo"))
        ),
        "ignore_rules_declared": all(
            without_empty(rule) in contract.ignore_differences for rule in spec.get("ignoreDifferences") or ()
        ),
        "first_sync": _first_sync(
            at(application, "status.history") or (), [source.revision for source in contract.sources]
        ),
    }


def without_empty(rule: Object) -> Object:
    return {key: value for key, value in rule.items() if value}


def is_destructive(sync_options: Sequence[str]) -> bool:
    return any(option.strip().lower() in ("replace=true", "force=true") for option in sync_options)


def _identifying(source: Object) -> Object:
    more = {key: source[key] for key in ("chart", "ref") if source.get(key)}
    found = {"repoURL": without_login(source.get("repoURL", "")), "path": source.get("path", "")}
    return {**found, "targetRevision": source.get("targetRevision") or "HEAD", **more}


def _origins(part: Object | None) -> list[object]:
    """Where manifests came from. Beside `sources`, Argo CD writes a `source` with an empty URL."""
    sources = [source for source in sources_of({"spec": part}) if source.get("repoURL")]
    return [({**_identifying(source), "targetRevision": None}, overrides_of(source)) for source in sources]


def _first_sync(history: Sequence[Object], pins: Sequence[str]) -> Object | None:
    """The earliest of the unbroken run of manual syncs of the pin with which the history ends."""
    first = None
    for entry in reversed(history):
        if revisions_in(entry) != pins or at(entry, "initiatedBy.automated") or "deployStartedAt" not in entry:
            break
        first = {"startedAt": entry["deployStartedAt"], "finishedAt": entry["deployedAt"]}
    return first
