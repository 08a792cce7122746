"""Answers the controller's requests from the clusters. It runs on the task's host, and returns no object's value."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import datetime, timezone
from functools import partial
from itertools import chain
from typing import Any

from ...core.document import Node, at
from ...core.errors import KeelsonError
from ...core.threads import each
from ...kube.client import KubeClient
from ...kube.identity import cluster_uid
from ...kube.resources import Object, Resource
from ..contract import Contract, parse_contract
from ..model import ClusterEvidence, Identity, Manifests
from ..options import Connections
from .argocd import (
    APPLICATIONS,
    RESPECT,
    describe_application,
    excluded_kinds,
    read_application,
    sync_options_of,
    sync_state,
)
from .clusters import Clusters, connected
from .normalise import normalise
from .reader import Reader
from .rehearsal import rehearse
from .settings import ArgoSettings, read_platform, read_settings
from .workloads import describe_ready_check

_NODES = Resource("", "v1", "nodes", "Node")


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


def read_cluster(request: Mapping[str, Any], connections: Connections, environ: Mapping[str, str]) -> Object:
    with connected(connections, environ) as clusters:
        return {**answer_request(request, clusters), "warnings": list(clusters.warnings)}


def answer_request(request: Mapping[str, Any], clusters: Clusters) -> Object:
    """Answers a request for the `platform` that a render needs, for a `baseline`, or for an `observation`."""
    contract = parse_contract(request["contract"])
    settings = read_settings(clusters.argocd, contract.argocd_namespace, contract.controller_workload)
    if request["for"] == "platform":
        return asdict(read_platform(clusters.workload, settings))
    reader = Reader(clusters, contract, settings.tracking, bytes.fromhex(request["digest_key"]))
    if request["for"] == "baseline":
        return _baseline(reader, settings, Manifests(**request["manifests"]))
    return dict(_observe(reader, request["objects"], request["baseline"]))


def _baseline(reader: Reader, settings: ArgoSettings, manifests: Manifests) -> Object:
    contract = reader.contract
    if contract.cluster_uid not in ("", uid := cluster_uid(reader.clusters.workload)):
        raise KeelsonError("This is not the contract's cluster. Check the connection.")
    read = partial(reader.clusters.argocd.get, APPLICATIONS, contract.application_namespace, contract.application)
    application = read()
    rehearsal = rehearse(reader, settings, application, manifests)
    is_syncing = at(application, "operation") or at(application, "status.operationState.phase") == "Running"
    if is_syncing or sync_state(read()) != sync_state(application):
        raise KeelsonError("Argo CD is syncing the Application, so no baseline can be taken. Wait, and run again.")
    return {
        "cluster_uid": uid,
        "application": sync_state(application),
        "respects_ignored": RESPECT in sync_options_of(application),
        "objects": rehearsal.objects,
        "namespace": rehearsal.namespace,
        "captured_at": now(),
        "failures": [failure.stored() for failure in rehearsal.failures],
        "notices": rehearsal.notices,
    }


def _observe(reader: Reader, rendered: list[Object], baseline: Object | None) -> ClusterEvidence:
    workload, contract, tracking = reader.clusters.workload, reader.contract, reader.tracking
    read = partial(read_application, reader.clusters.argocd, contract.application_namespace, contract.application)
    desired = normalise(rendered, contract, tracking, excluded_kinds(read()))
    before = {Identity.of(Node(entry)): entry for entry in at(baseline, "objects") or ()}
    observed = each(lambda pair: reader.observe(*pair, before.get(pair[0])), desired.objects.items())
    found = dict(zip(desired.objects, observed))
    namespace = at(baseline, "namespace") and reader.observe_namespace(at(baseline, "namespace"))
    hooks = {name: reader.live_hook_times(name, hook) for name, hook in desired.hooks}
    application = read()  # It is read again last, so that a sync which began meanwhile shows.
    return {
        "metadata_captured_at": now(),
        "estate_ip": _estate_ip(workload, contract),
        "cluster_uid": cluster_uid(workload),
        "tracking_settings": {**asdict(tracking), "installation_id_absent": not tracking.installation_id},
        "application": describe_application(application, contract, desired.skipped, baseline),
        "excluded": desired.excluded,
        "repeated": desired.repeated,
        "namespace": namespace,
        "objects": [row for _live, row in found.values()],
        "ready_checks": list(_ready_checks(contract, found)),
        "live_hooks": sorted(name for name, times in hooks.items() if times),
        "live_hooks_created_at": max(chain.from_iterable(hooks.values()), default=None),
        "render_failures": [failure.stored() for failure in desired.failures],
        "pinned_render_diff": {
            "client_side_exit_code": int(any(row.get("drift", True) for _live, row in found.values())),
            "normalized_render_sha256": desired.sha256,
            "render_resource_count": len(desired.objects),
            "skipped_hooks": desired.hook_names,
            "output_suppressed": True,
        },
    }


def _estate_ip(client: KubeClient, contract: Contract) -> str | None:
    """Returns the contract's address if a node has it."""
    nodes = client.list_all(_NODES) if contract.estate_ip else ()
    addresses = {entry.get("address") for node in nodes for entry in at(node, "status.addresses") or ()}
    return contract.estate_ip if contract.estate_ip in addresses else None


def _ready_checks(contract: Contract, found: Mapping[Identity, tuple[Object | None, Object]]) -> Iterator[Object]:
    for identity, condition in contract.ready_checks:
        if identity in found:
            live, row = found[identity]
            yield describe_ready_check(identity, condition, live, is_tracked=row.get("tracked", False))
