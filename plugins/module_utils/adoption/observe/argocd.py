"""Reads Argo CD's settings and an Application, and keeps what a proof needs of them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any

from ...core.document import at
from ...core.errors import KeelsonError
from ...kube.client import KubeClient
from ...kube.resources import CONFIG_MAPS, DEPLOYMENTS, STATEFUL_SETS, Object, Resource, annotations_of
from ..contract import Contract
from ..verify.evidence import per_source
from .tracking import DEFAULT_LABEL, Tracking, major_of

APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
_NOT_OVERRIDES = ("repoURL", "path", "targetRevision", "chart", "ref", "name")


def read_application(client: KubeClient, namespace: str, name: str) -> Object:
    application = client.get(APPLICATIONS, namespace, name)
    if application is None:
        raise KeelsonError(f"Application {namespace}/{name} does not exist. Check its name, namespace and cluster.")
    return application


def read_tracking(client: KubeClient, namespace: str, workload: str) -> Tracking:
    config = client.get(CONFIG_MAPS, namespace, "argocd-cm")
    if config is None:
        raise KeelsonError(f"ConfigMap {namespace}/argocd-cm does not exist. Check `argocd_namespace`.")
    data = config.get("data") or {}
    version = _controller_version(client, namespace, workload)
    return Tracking(
        data.get("application.resourceTrackingMethod") or _default_tracking_method(version),
        version,
        data.get("installationID", ""),
        data.get("application.instanceLabelKey") or DEFAULT_LABEL,
    )


def _controller_version(client: KubeClient, namespace: str, workload: str) -> str:
    """Returns the tag of the controller's image, or nothing if it has none."""
    controller = client.get(STATEFUL_SETS, namespace, workload)
    if not at(controller, "spec.replicas"):
        controller = client.get(DEPLOYMENTS, namespace, workload)
    containers = at(controller, "spec.template.spec.containers") or [{"name": "", "image": ""}]
    named = [container for container in containers if container["name"].endswith("application-controller")]
    image = (named or containers)[0]["image"]
    tag = re.search(r":([^:/]+)$", image.partition("@")[0])
    return tag[1] if tag else ""


def _default_tracking_method(version: str) -> str | None:
    major = major_of(version)
    if not major:
        return None
    return "label" if major < 3 else "annotation"


def sources_of(application: Object) -> list[Object]:
    return list(at(application, "spec.sources") or filter(None, [at(application, "spec.source")]))


def overrides_of(source: Object) -> Object:
    return {key: value for key, value in source.items() if key not in _NOT_OVERRIDES and value}


def revisions_in(part: Any) -> list[Any]:
    return list(at(part, "revisions") or [at(part, "revision")])


def without_password(url: str) -> str:
    """Removes a password from a repository's URL. Over HTTP it removes the user's name too, which may be a token."""
    return re.sub(r"(?i)^(https?://)[^/]*@|(?<=://)[^/@]*:[^/@]*@", r"\1", url)


def describe_application(application: Object, contract: Contract, skipped: Collection[tuple[str, str, str]]) -> Object:
    """Returns the `application` of an observation. Its keys are a stored format."""
    return {
        **_describe_spec(application),
        **_describe_status(application),
        **_describe_last_sync(application),
        **_agreement(application, contract),
        "resources": _resources(application, skipped),
    }


def _describe_spec(application: Object) -> Object:
    metadata, spec = application["metadata"], application["spec"]
    automated = at(spec, "syncPolicy.automated")
    skip_reconcile = annotations_of(application).get("argocd.argoproj.io/skip-reconcile", "false")
    return {
        "name": metadata["name"],
        "uid": metadata["uid"],
        "project": spec.get("project"),
        "destination": without_empty(spec.get("destination") or {}),
        **per_source("source", [_identifying(source) for source in sources_of(application)]),
        "automated_present": "automated" in (spec.get("syncPolicy") or {}),
        "automation_enabled": automated is not None and automated.get("enabled") is not False,
        "pending_operation": bool(application.get("operation")),
        "skips_reconcile": skip_reconcile.lower() != "false",
        "deleting": "deletionTimestamp" in metadata,
    }


def _describe_status(application: Object) -> Object:
    return {
        **per_source("revision", revisions_in(at(application, "status.sync"))),
        "sync": at(application, "status.sync.status"),
        "health": at(application, "status.health.status"),
        "condition_types": [condition.get("type") for condition in at(application, "status.conditions") or ()],
        "reconciled_at": at(application, "status.reconciledAt"),
    }


def _describe_last_sync(application: Object) -> Object:
    state = at(application, "status.operationState") or {}
    sync = at(state, "operation.sync") or {}
    strategy = sync.get("syncStrategy") or {}
    options = [*(sync.get("syncOptions") or ()), *(at(application, "spec.syncPolicy.syncOptions") or ())]
    return {
        **per_source("operation_revision", revisions_in(sync)),
        "operation": {key: state.get(key) for key in ("phase", "startedAt", "finishedAt")},
        "sync_prune": bool(sync.get("prune")),
        "sync_strategy_apply": "apply" in strategy,
        "sync_strategy_force": bool(at(strategy, "apply.force") or at(strategy, "hook.force")),
        "sync_dry_run": bool(sync.get("dryRun")),
        "sync_selective": bool(sync.get("resources")),
        "sync_local_manifests": bool(sync.get("manifests")),
        "sync_automated": bool(at(state, "operation.initiatedBy.automated")),
        "sync_replace": is_destructive(options),
        "hooks_ran": any(entry.get("hookType") for entry in at(state, "syncResult.resources") or ()),
    }


def _agreement(application: Object, contract: Contract) -> Object:
    """Says whether the Application's settings are the contract's. They can hold secrets, so they are not kept."""
    spec = application["spec"]
    overrides = [overrides_of(source) for source in sources_of(application)]
    synced = ("operationState.operation.sync", "operationState.syncResult", "sync.comparedTo")
    synced_origins = [_origins(at(application, f"status.{path}")) for path in synced]
    ignore_rules = [without_empty(rule) for rule in spec.get("ignoreDifferences") or ()]
    pins = [source.revision for source in contract.sources]
    return {
        "overrides_match": overrides == [source.overrides for source in contract.sources],
        "synced_source_matches": all(origins in ([], _origins(spec)) for origins in synced_origins),
        "ignore_rules_declared": all(rule in contract.ignore_differences for rule in ignore_rules),
        "first_sync": _first_sync(at(application, "status.history") or (), pins),
    }


def _resources(application: Object, skipped: Collection[tuple[str, str, str]]) -> list[Object]:
    rows = []
    for entry in at(application, "status.resources") or ():
        is_skipped = (entry.get("group") or "", entry.get("kind"), entry.get("name")) in skipped
        if not entry.get("hook") and not is_skipped:
            rows.append({key: entry.get(key) for key in ("group", "kind", "namespace", "name", "status")})
    return rows


def without_empty(rule: Object) -> Object:
    return {key: value for key, value in rule.items() if value}


def is_destructive(sync_options: Sequence[str]) -> bool:
    return any(option.strip().lower() in ("replace=true", "force=true") for option in sync_options)


def _identifying(source: Object) -> Object:
    more = {key: source[key] for key in ("chart", "ref") if source.get(key)}
    found = {"repoURL": without_password(source.get("repoURL", "")), "path": source.get("path", "")}
    return {**found, "targetRevision": source.get("targetRevision") or "HEAD", **more}


def _origins(part: Object | None) -> list[object]:
    """Lists where the manifests came from. Beside `sources`, Argo CD writes a `source` with an empty URL."""
    sources = [source for source in sources_of({"spec": part}) if source.get("repoURL")]
    return [({**_identifying(source), "targetRevision": None}, overrides_of(source)) for source in sources]


def _first_sync(history: Sequence[Object], pins: Sequence[str]) -> Object | None:
    """Returns the earliest of the unbroken run of manual syncs of the pin with which the history ends."""
    first = None
    for entry in reversed(history):
        if revisions_in(entry) != pins or at(entry, "initiatedBy.automated") or "deployStartedAt" not in entry:
            break
        first = {"startedAt": entry["deployStartedAt"], "finishedAt": entry["deployedAt"]}
    return first
