"""Drafts a contract from a live Application."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from ..core.document import MalformedError, Node, at, dig
from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.outcomes import Answer
from ..core.threads import each
from ..kube.identity import cluster_uid
from ..kube.resources import Object
from ..manifests.applications import overrides_of
from .contract import (
    VERSION,
    WITHOUT_CONDITIONS,
    ApplicationSource,
    Contract,
    instance_name,
    parse_contract,
    parse_source,
)
from .model import Identity, Manifests
from .observe.argocd import excluded_kinds, read_application, revisions_in, sources_of, without_empty, without_password
from .observe.clusters import Clusters, connected
from .observe.normalise import hook_name, role_of
from .observe.settings import ArgoSettings, read_platform, read_settings
from .observe.workloads import conditions_of
from .options import Connections, DraftOptions
from .render.revisions import current_revision
from .render.sources import RenderedFor, render
from .storage import load_document, save_documents
from .sync.ignored import applies_to

# A saved contract may have been edited, but with other values here it is about something else.
_SUBJECT_KEYS = ("application", "revision", "sources", "resources", "tracking_method")


@dataclass(frozen=True, repr=False)
class Draft:
    contract: Contract
    manifests: Manifests


def draft(
    name: str, options: DraftOptions, connections: Connections, environ: Mapping[str, str], *, check_mode: bool
) -> Answer:
    with connected(connections, environ) as clusters:
        application = read_application(clusters.argocd, options.application_namespace, name)
        settings = read_settings(clusters.argocd, options.argocd_namespace, options.controller_workload)
        contract = draft_contract(application, settings, options, clusters).contract
    is_new = options.dest is not None and save_draft(contract, options.dest, check_mode=check_mode)
    return Answer({"contract": contract.document}, (*clusters.warnings, *relaxed(contract)), changed=is_new)


def save_draft(contract: Contract, path: Path, *, check_mode: bool) -> bool:
    """Returns whether the file is new. One that exists is kept, since it may have been edited."""
    if not path.exists():
        if not check_mode:
            save_documents([(path, contract.document)])
        return True
    saved = load_document(path)
    is_same_cluster = dig(saved, "cluster_uid") in (None, contract.cluster_uid)
    if not is_same_cluster or any(dig(saved, key) != contract.document.get(key) for key in _SUBJECT_KEYS):
        raise KeelsonError(
            f"{path} is about another cluster, commit or set of objects than the Application now is, so its proof "
            "would fail. Delete it to draft it again, or change the Application back."
        )
    return False


def relaxed(contract: Contract) -> tuple[Notice, ...]:
    text = f"The draft relaxes the proof: {', '.join(contract.relaxations)}. Review that."
    return (Code.ADOPTION_RELAXED.notice(text),) if contract.relaxations else ()


def draft_contract(application: Object, settings: ArgoSettings, options: DraftOptions, clusters: Clusters) -> Draft:
    """Pins the commits that a sync would use now, renders them, and describes the result."""
    name, spec = application["metadata"]["name"], application["spec"]
    compared = _compared_sources(application)
    revisions = list(map(current_revision, compared))
    sources = [replace(source, revision=revision or source.revision) for source, revision in zip(compared, revisions)]
    rendered_for = RenderedFor(
        application=name,
        instance=instance_name(name, options.application_namespace, options.argocd_namespace),
        namespace=at(spec, "destination.namespace") or "",
        project=spec.get("project") or "",
        platform=cache(lambda: read_platform(clusters.workload, settings)),
    )
    rendered = render(sources, rendered_for, options.clones)
    objects = _describe_objects(application, rendered.objects, clusters)
    document = {
        "version": VERSION,
        **_describe_place(application, settings, options, cluster_uid(clusters.workload)),
        **(_describe_source(sources[0]) if len(sources) == 1 else {"sources": list(map(_describe_source, sources))}),
        **_describe_demands(application, settings, options, objects),
        **objects,
        "hooks": _hook_names(rendered.objects, lambda: render(sources, rendered_for, options.clones).objects),
    }
    try:
        return Draft(parse_contract(document), rendered.manifests(revisions))
    except MalformedError as error:
        raise KeelsonError(f"No valid contract can be drafted: {error}") from None


def _compared_sources(application: Object) -> list[ApplicationSource]:
    if at(application, "spec.sourceHydrator"):
        raise KeelsonError("The Application uses the source hydrator, which cannot be reproduced here.")
    if "Plugin" in (at(application, "status.sourceType"), *(at(application, "status.sourceTypes") or ())):
        raise KeelsonError("The source uses a config management plugin, which cannot be reproduced here.")
    sources, revisions = sources_of(application), revisions_in(at(application, "status.sync"))
    try:
        if len(sources) == len(revisions) and all(revisions):
            return list(map(_source, sources, revisions))
    except MalformedError as error:
        if error.path != "sources.revision":  # After a failed comparison, the status has the branch's name there.
            raise
    raise KeelsonError("Argo CD has not compared the Application with its sources. See its conditions, or wait.")


def _source(source: Object, revision: str) -> ApplicationSource:
    target = source.get("targetRevision") or "HEAD"
    fields = {
        "repo_url": without_password(source["repoURL"]),
        "source_path": source.get("path"),
        # The status can still be that of an earlier pin.
        "revision": target if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", target) else revision,
        "target_revision": target,
        "chart": source.get("chart"),
        "ref": source.get("ref"),
        "overrides": overrides_of(source),
    }
    return parse_source(Node(fields, ("sources",)))


def _describe_source(source: ApplicationSource) -> Object:
    fields = {
        "repo_url": source.repo_url,
        "source_path": source.path,
        "revision": source.revision,
        "target_revision": source.target_revision != source.revision and source.target_revision,
        "chart": source.chart,
        "ref": source.ref,
        "overrides": source.overrides,
    }
    return without_empty(fields)


def _describe_place(application: Object, settings: ArgoSettings, options: DraftOptions, uid: str) -> Object:
    tracking, is_outside = settings.tracking, options.application_namespace != options.argocd_namespace
    fields = {
        "application": application["metadata"]["name"],
        "application_namespace": is_outside and options.application_namespace,
        "argocd_namespace": options.argocd_namespace,
        "controller_workload": options.controller_workload,
        "controller_version": tracking.controller_version,
        "tracking_method": tracking.method,
        "installation_id": tracking.installation_id,
        "project": at(application, "spec.project"),
        "cluster_uid": uid,
        "destination": without_empty(application["spec"]["destination"]),
    }
    if tracking.method is None:
        raise KeelsonError(
            "Argo CD's tracking method is unknown, since its version is. Check `controller_workload`, or set "
            "application.resourceTrackingMethod in argocd-cm."
        )
    return without_empty(fields)


def _describe_demands(application: Object, settings: ArgoSettings, options: DraftOptions, objects: Object) -> Object:
    identities = [Identity(**entry) for entry in objects["resources"]]
    has_workload = any(identity[:2] in WITHOUT_CONDITIONS for identity in identities)
    needed = {"no_ready_checks": not (objects["ready_checks"] or has_workload), "no_health_url": not options.health_url}
    own_rules = at(application, "spec.ignoreDifferences") or ()
    argo_rules = [rule for rule in settings.ignore_differences if any(map(partial(applies_to, rule), identities))]
    optional = {
        "health_url": options.health_url,
        "allow": sorted({*options.allow, *without_empty(needed)}),
        "accept_unknown": list(options.accept_unknown),
        "ignore_differences": list(map(without_empty, [*own_rules, *argo_rules])),
    }
    return {
        "minimum_proving_seconds": options.proving_seconds,
        "maximum_observation_age_seconds": 300,
        "require_baseline": True,
        **without_empty(optional),
    }


def _describe_objects(application: Object, rendered: Sequence[Object], clusters: Clusters) -> Object:
    """Lists the resources and readiness conditions among the rendered objects. Of a repeated one, the last counts."""
    namespace, excluded = at(application, "spec.destination.namespace") or "", excluded_kinds(application)
    resources = [obj for obj in rendered if role_of(obj) == "resource"]
    resources = [obj for obj in resources if (obj["apiVersion"].rpartition("/")[0], obj["kind"]) not in excluded]
    conditions = dict(each(lambda obj: _ready_condition(clusters, obj, namespace), resources))
    return {
        "resources": [identity._asdict() for identity in conditions],
        "ready_checks": [{**identity._asdict(), "condition": name} for identity, name in conditions.items() if name],
    }


def _ready_condition(clusters: Clusters, obj: Object, destination: str) -> tuple[Identity, str | None]:
    resource, is_namespaced = clusters.discovery.find(obj["apiVersion"], obj["kind"])
    namespace = (obj["metadata"].get("namespace") or destination) if is_namespaced else ""
    identity = Identity(resource.group, resource.kind, namespace, obj["metadata"].get("name", ""))
    live = clusters.workload.get(resource, namespace, identity.name)
    return identity, next((kind for kind in ("Available", "Ready", "Established") if conditions_of(live, kind)), None)


def _hook_names(rendered: Sequence[Object], render_again: Callable[[], Sequence[Object]]) -> list[str]:
    """Lists the hooks. A name that changes from one render to the next is cut after its last steady dash."""
    names = [hook_name(obj) for obj in rendered if role_of(obj) == "hook"]
    again = {hook_name(obj) for obj in render_again() if role_of(obj) == "hook"} if names else set()

    def steady_start(name: str) -> str:
        starts = [name[: separator.end()] for separator in re.finditer("[-/]", name)]
        shared = [start for start in starts if any(other.startswith(start) for other in again.difference(names))]
        return shared[-1] if shared else ""

    return sorted(name if name in again else f"{steady_start(name)}*" for name in names)
