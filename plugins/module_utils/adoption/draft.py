"""Drafts a contract from a live Application. It warns of every relaxation in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from ..core.document import MalformedError, Node, at, dig
from ..core.errors import KeelsonError, attempt
from ..core.outcomes import Answer
from ..core.threads import each
from ..kube.client import KubeClient
from ..kube.discovery import Discovery
from ..kube.identity import cluster_uid
from ..kube.resources import Object
from ..manifests.applications import Target, overrides_of
from .contract import VERSION, WITHOUT_CONDITIONS, parse_contract, parse_source
from .model import Identity
from .observe.argocd import excluded_kinds, read_application, revisions_in, sources_of, without_empty, without_password
from .observe.cluster import both_clusters
from .observe.normalise import hook_name, role_of
from .observe.settings import ArgoSettings, read_platform, read_settings
from .observe.tracking import Tracking
from .observe.workloads import conditions_of
from .options import Connections, DraftOptions
from .render.sources import render
from .storage import load_document, save_documents


def draft(
    name: str, options: DraftOptions, connections: Connections, environ: Mapping[str, str], *, check_mode: bool
) -> Answer:
    with both_clusters(connections, environ) as (workload, argocd):
        application = read_application(argocd, options.application_namespace, name)
        settings = read_settings(argocd, options.argocd_namespace, options.controller_workload)
        contract, _rendered = draft_contract(application, settings, options, workload)
    is_new = options.dest is not None and not options.dest.exists()  # An existing one may have been edited.
    if options.dest and is_new and not check_mode:
        save_documents([(options.dest, contract)])
    warnings = (*workload.warnings, *argocd.warnings, *_doubts(contract))
    if options.dest and not is_new:
        warnings += _differs_from_saved(contract, options.dest)
    return Answer({"contract": contract}, warnings, changed=is_new)


def draft_contract(
    application: Object, settings: ArgoSettings, options: DraftOptions, workload: KubeClient
) -> tuple[Object, list[Object]]:
    """Returns the contract, and the objects that the Application's sources render to."""
    namespace = application["spec"]["destination"].get("namespace") or ""
    sources = [parse_source(Node(source, ("sources",))) for source in _sources(application)]
    target = Target(application["metadata"]["name"], namespace, cache(lambda: read_platform(workload, settings)))
    rendered = render(sources, target, options.clones).objects
    contract = {
        **_describe_settings(application, settings.tracking, options, cluster_uid(workload)),
        **_describe_objects(application, rendered, workload),
    }
    has_workload = any((entry["group"], entry["kind"]) in WITHOUT_CONDITIONS for entry in contract["resources"])
    if not (contract["ready_checks"] or has_workload):
        contract["allow"] = sorted({*contract.get("allow", ()), "no_ready_checks"})
    return contract, rendered


def _differs_from_saved(contract: Object, path: Path) -> tuple[str, ...]:
    saved = attempt(load_document, path)
    if all(dig(saved, key) == contract.get(key) for key in ("revision", "sources", "resources", "tracking_method")):
        return ()
    return (f"{path} was kept, although the Application has moved on. Delete it to draft it again.",)


def _describe_settings(application: Object, tracking: Tracking, options: DraftOptions, uid: str) -> Object:
    sources, spec = _sources(application), application["spec"]
    optional = {
        "application_namespace": options.application_namespace != options.argocd_namespace
        and options.application_namespace,
        "health_url": options.health_url,
        "allow": list(options.allow),
        "installation_id": tracking.installation_id,
        "controller_version": tracking.controller_version,
        "ignore_differences": list(map(without_empty, spec.get("ignoreDifferences") or ())),
    }
    return {
        "version": VERSION,
        "application": application["metadata"]["name"],
        "argocd_namespace": options.argocd_namespace,
        "controller_workload": options.controller_workload,
        "minimum_proving_seconds": options.proving_seconds,
        "project": spec.get("project"),
        "cluster_uid": uid,
        "destination": without_empty(spec["destination"]),
        **(sources[0] if len(sources) == 1 else {"sources": sources}),
        "tracking_method": tracking.method,
        "maximum_observation_age_seconds": 300,
        **without_empty(optional),
    }


def _describe_objects(application: Object, rendered: Sequence[Object], workload: KubeClient) -> Object:
    """Lists the resources, hooks and readiness conditions among the rendered objects."""
    namespace = application["spec"]["destination"].get("namespace") or ""
    discovery, excluded = Discovery(workload), excluded_kinds(application, rendered)
    resources = [obj for obj in rendered if role_of(obj) == "resource"]
    resources = [obj for obj in resources if (obj["apiVersion"].rpartition("/")[0], obj["kind"]) not in excluded]
    found = each(lambda obj: _resource(workload, discovery, obj, namespace), resources)
    return {
        "resources": [identity._asdict() for identity, _condition in found],
        "hooks": sorted(hook_name(obj) for obj in rendered if role_of(obj) == "hook"),
        "ready_checks": [{**identity._asdict(), "condition": condition} for identity, condition in found if condition],
    }


def _sources(application: Object) -> list[Object]:
    if at(application, "spec.sourceHydrator"):
        raise KeelsonError("The Application uses the source hydrator, which cannot be reproduced here.")
    if "Plugin" in (at(application, "status.sourceType"), *(at(application, "status.sourceTypes") or ())):
        raise KeelsonError("The source uses a config management plugin, which cannot be reproduced here.")
    sources, revisions = sources_of(application), revisions_in(at(application, "status.sync"))
    if len(sources) != len(revisions) or not all(revisions):
        raise KeelsonError("Argo CD has not compared the Application with a source yet. Wait for that, and run again.")
    return [
        without_empty(
            {
                "repo_url": without_password(source["repoURL"]),
                "source_path": source.get("path"),
                "revision": revision,
                "target_revision": source.get("targetRevision") != revision
                and (source.get("targetRevision") or "HEAD"),
                **{key: source.get(key) for key in ("chart", "ref")},
                "overrides": overrides_of(source),
            }
        )
        for source, revision in zip(sources, revisions)
    ]


def _resource(client: KubeClient, discovery: Discovery, obj: Object, destination: str) -> tuple[Identity, str | None]:
    resource, is_namespaced = discovery.find(obj["apiVersion"], obj["kind"])
    namespace = (obj["metadata"].get("namespace") or destination) if is_namespaced else ""
    identity = Identity(resource.group, resource.kind, namespace, obj["metadata"].get("name", ""))
    live = client.get(resource, namespace, identity.name)
    return identity, next((kind for kind in ("Available", "Ready", "Established") if conditions_of(live, kind)), None)


def _doubts(contract: Object) -> tuple[str, ...]:
    try:
        relaxations = parse_contract(contract).relaxations
    except MalformedError as error:
        return (f"The draft needs an edit: {error}",)
    return (f"The draft relaxes the proof: {', '.join(relaxations)}. Review that.",) if relaxations else ()
