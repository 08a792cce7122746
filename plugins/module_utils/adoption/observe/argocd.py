"""Reads an Application, and keeps what a proof needs of it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...core.document import Node, at, dig
from ...core.errors import KeelsonError
from ...kube.client import KubeClient
from ...kube.resources import Object, Resource, annotations_of
from ...manifests.applications import overrides_of
from ...manifests.overrides import without_defaults
from ..contract import Contract
from ..model import Identity, per_source
from ..sync.pointers import without

APPLICATIONS = Resource("argoproj.io", "v1alpha1", "applications", "Application")
EXCLUDED_WARNING = "ExcludedResourceWarning"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
RESPECT = "RespectIgnoreDifferences=true"


def read_application(client: KubeClient, namespace: str, name: str) -> Object:
    application = client.get(APPLICATIONS, namespace, name)
    if application is None:
        raise KeelsonError(f"Application {namespace}/{name} does not exist. Check its name, namespace and cluster.")
    return application


def sources_of(application: Object) -> list[Object]:
    return list(at(application, "spec.sources") or filter(None, [at(application, "spec.source")]))


def revisions_in(part: Any) -> list[Any]:
    return list(at(part, "revisions") or [at(part, "revision")])


def without_password(url: str) -> str:
    """Removes a password from a repository's URL. Over HTTP it removes the user's name too, which may be a token."""
    return re.sub(r"(?i)^(https?://)[^/]*@|(?<=://)[^/@]*:[^/@]*@", r"\1", url)


def excluded_kinds(application: Object | None) -> set[tuple[str, str]]:
    """Returns the rendered groups and kinds that Argo CD's settings exclude. It warns of each such object."""
    conditions = at(application, "status.conditions") or ()
    messages = (condition.get("message", "") for condition in conditions if condition.get("type") == EXCLUDED_WARNING)
    return {kind for message in messages for kind in re.findall(r"^Resource ([^/ ]*)/(\S+) ", message)}


def condition_types(application: Object | None) -> list[str]:
    return [condition.get("type") for condition in at(application, "status.conditions") or ()]


def resource_states(application: Object) -> dict[Identity, str]:
    """Returns what Argo CD last said of each object that it compares: Synced, OutOfSync or Unknown."""
    entries = at(application, "status.resources") or ()
    return {
        Identity.of(Node(entry)): entry["status"] for entry in entries if entry.get("status") and not entry.get("hook")
    }


def sync_options_of(application: Object | None) -> list[str]:
    return list(at(application, "spec.syncPolicy.syncOptions") or ())


def own_sync_options(obj: Object) -> list[str]:
    return [option.strip() for option in str(annotations_of(obj).get(SYNC_OPTIONS, "")).split(",")]


def managed_namespace(application: Object) -> Object | None:
    """Returns the labels and annotations for the destination. Even an empty mapping makes Argo CD write to it."""
    metadata = at(application, "spec.syncPolicy.managedNamespaceMetadata")
    return None if metadata is None else dict(metadata)


def is_automated(application: Object) -> bool:
    automated = at(application, "spec.syncPolicy.automated")
    return automated is not None and automated.get("enabled") is not False


def has_same_sources(application: Object, contract: Contract) -> bool:
    wanted = [{**source.as_observed(), "repoURL": without_password(source.repo_url)} for source in contract.sources]
    is_same = [_identifying(source) for source in sources_of(application)] == wanted
    return is_same and bool(_agreement(application, contract)["overrides_match"])


def sync_state(application: Object | None) -> Object:
    """Says how far the Application's syncs have come, so that a later one can be told from it with no clock."""
    history = at(application, "status.history") or [{"id": -1}]
    return {
        "uid": at(application, "metadata.uid"),
        "syncs": history[-1].get("id", 0) + 1,
        "started_at": at(application, "status.operationState.startedAt"),
    }


def describe_application(
    application: Object, contract: Contract, skipped: Collection[tuple[str, str, str]], baseline: Object | None
) -> Object:
    """Returns the `application` of an observation. Its keys are a stored format."""
    is_same = at(baseline, "application.uid") == application["metadata"]["uid"]
    earlier_syncs = at(baseline, "application.syncs") if is_same else 0
    history = [entry for entry in at(application, "status.history") or () if entry.get("id", 0) >= earlier_syncs]
    pins = [source.revision for source in contract.sources]
    return {
        **_describe_spec(application),
        **_describe_status(application),
        **_describe_last_sync(application, pins),
        **_agreement(application, contract),
        "first_sync": _first_sync(history, pins),
        "syncs_since_baseline": len(history),
        "writes_namespace": _has_written_namespace(application, contract),
        "resources": _resources(application, skipped),
    }


def _has_written_namespace(application: Object, contract: Contract) -> bool:
    """Returns whether the last sync wrote to a Namespace that git lacks."""
    state = at(application, "status.operationState")
    is_managed = (
        at(state, "syncResult.managedNamespaceMetadata") is not None or managed_namespace(application) is not None
    )
    is_in_git = Identity("", "Namespace", "", contract.destination.get("namespace", "")) in contract.resources
    return is_managed and not is_in_git and "CreateNamespace=true" in (at(state, "operation.sync.syncOptions") or ())


def _describe_spec(application: Object) -> Object:
    metadata, spec = application["metadata"], application["spec"]
    skip_reconcile = annotations_of(application).get("argocd.argoproj.io/skip-reconcile", "false")
    return {
        "name": metadata["name"],
        "uid": metadata["uid"],
        "project": spec.get("project"),
        "destination": without_empty(spec.get("destination") or {}),
        **per_source("source", [_identifying(source) for source in sources_of(application)]),
        "automated_present": "automated" in (spec.get("syncPolicy") or {}),
        "automation_enabled": is_automated(application),
        "pending_operation": bool(application.get("operation")),
        "skips_reconcile": skip_reconcile.lower() != "false",
        "deleting": "deletionTimestamp" in metadata,
    }


def _describe_status(application: Object) -> Object:
    return {
        **per_source("revision", revisions_in(at(application, "status.sync"))),
        "sync": at(application, "status.sync.status"),
        "health": at(application, "status.health.status"),
        "condition_types": condition_types(application),
        "reconciled_at": at(application, "status.reconciledAt"),
    }


def _describe_last_sync(application: Object, pins: Sequence[str]) -> Object:
    state = at(application, "status.operationState") or {}
    sync = at(state, "operation.sync") or {}
    strategy = sync.get("syncStrategy") or {}
    options = [*(sync.get("syncOptions") or ()), *sync_options_of(application)]
    # An operation may ask for a branch or for no revision. Then only its result says what was synced.
    names_the_pins = revisions_in(sync) == pins or "syncResult" not in state
    return {
        **per_source("operation_revision", revisions_in(sync if names_the_pins else state["syncResult"])),
        "operation": {key: state.get(key) for key in ("phase", "startedAt", "finishedAt")},
        "sync_prune": bool(sync.get("prune")),
        "sync_strategy_apply": "apply" in strategy,
        "sync_strategy_force": bool(at(strategy, "apply.force") or at(strategy, "hook.force")),
        "sync_dry_run": bool(sync.get("dryRun")),
        "sync_selective": bool(sync.get("resources")),
        "sync_local_manifests": bool(sync.get("manifests")),
        "sync_automated": bool(at(state, "operation.initiatedBy.automated")),
        "sync_respects_ignored": RESPECT in (sync.get("syncOptions") or ()),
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
    wanted = [source.overrides for source in contract.sources]
    return {
        "overrides_match": len(overrides) == len(wanted) and all(map(_is_same_render, overrides, wanted)),
        "synced_source_matches": all(origins in ([], _origins(spec)) for origins in synced_origins),
        "ignore_rules_declared": all(rule in contract.ignore_differences for rule in ignore_rules),
    }


def _is_same_render(own: Object, wanted: Mapping[str, Any]) -> bool:
    """A contract may spell out the version and the APIs that the Application takes from its cluster."""
    unset = [("helm", key) for key in ("kubeVersion", "apiVersions") if dig(own, "helm", key) is None]
    return bool(own == without_defaults(without(dict(wanted), unset)))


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
