"""Reads the clusters for an observation. It runs on the task's host, and returns no value of any object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from datetime import datetime, timezone
from functools import partial
from itertools import chain
from typing import Any

from ...core.document import Node, at
from ...core.errors import KeelsonError
from ...core.threads import each
from ...kube.client import KubeClient, connect
from ...kube.identity import cluster_uid
from ...kube.resources import Object, Resource
from ..contract import Contract, parse_contract
from ..model import ClusterEvidence, Identity
from ..options import Connections
from .argocd import APPLICATIONS, describe_application, excluded_kinds, read_application, sync_state
from .normalise import hook_name, normalise
from .reader import Reader, reader_for
from .rehearsal import rehearse
from .settings import ArgoSettings, read_platform, read_settings
from .workloads import describe_ready_check

_NODES = Resource("", "v1", "nodes", "Node")


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


@contextmanager
def both_clusters(connections: Connections, environ: Mapping[str, str]) -> Iterator[tuple[KubeClient, KubeClient]]:
    """Connects to the workload's cluster and to Argo CD's, which can be the same."""
    with ExitStack() as stack:
        argocd = workload = stack.enter_context(connect(connections.workload, environ, read_only=True))
        if connections.argocd:
            argocd = stack.enter_context(connect(connections.argocd, environ, read_only=True))
        yield workload, argocd


def read_cluster(request: Mapping[str, Any], connections: Connections, environ: Mapping[str, str]) -> Object:
    """Answers a request for the `platform` that a render needs, for a `baseline`, or for an `observation`."""
    contract = parse_contract(request["contract"])
    with both_clusters(connections, environ) as (workload, argocd):
        settings = read_settings(argocd, contract.argocd_namespace, contract.controller_workload)
        if request["for"] == "platform":
            found = asdict(read_platform(workload, settings))
        else:
            with reader_for(workload, contract, settings.tracking, bytes.fromhex(request["digest_key"])) as reader:
                if request["for"] == "baseline":
                    found = _baseline(reader, argocd, settings, request)
                else:
                    found = dict(_observe(reader, argocd, request))
        return {**found, "warnings": [*workload.warnings, *argocd.warnings]}


def _baseline(reader: Reader, argocd: KubeClient, settings: ArgoSettings, request: Mapping[str, Any]) -> Object:
    contract = reader.contract
    if contract.cluster_uid not in ("", uid := cluster_uid(reader.client)):
        raise KeelsonError("This is not the contract's cluster. Check the connection.")
    read = partial(argocd.get, APPLICATIONS, contract.application_namespace, contract.application)
    application = read()
    rehearsal = rehearse(reader, settings, application, request["objects"])
    is_syncing = at(application, "operation") or at(application, "status.operationState.phase") == "Running"
    if is_syncing or sync_state(read()) != sync_state(application):
        raise KeelsonError("Argo CD is syncing the Application, so no baseline can be taken. Wait, and run again.")
    return {
        "cluster_uid": uid,
        "application": sync_state(application),
        "objects": rehearsal.objects,
        "captured_at": now(),
        "failures": [failure.stored() for failure in rehearsal.failures],
        "notes": rehearsal.notes,
    }


def _observe(reader: Reader, argocd: KubeClient, request: Mapping[str, Any]) -> ClusterEvidence:
    workload, contract, tracking = reader.client, reader.contract, reader.tracking
    rendered, baseline = request["objects"], request["baseline"]
    excluded = excluded_kinds(read_application(argocd, contract.application_namespace, contract.application), rendered)
    desired = normalise(rendered, contract, tracking, excluded)
    before = {Identity.of(Node(entry)): entry for entry in at(baseline, "objects") or ()}
    observed = each(lambda pair: reader.observe(*pair, before.get(pair[0])), desired.objects.items())
    found = dict(zip(desired.objects, observed))
    hooks = {hook_name(hook): reader.live_hook_times(hook) for hook in desired.hooks}
    has_estate_ip = contract.estate_ip and contract.estate_ip in _node_addresses(workload)
    # The Application is read again last, so that a sync which began meanwhile shows.
    application = read_application(argocd, contract.application_namespace, contract.application)
    return {
        "metadata_captured_at": now(),
        "estate_ip": contract.estate_ip if has_estate_ip else None,
        "cluster_uid": cluster_uid(workload),
        "tracking_settings": {**asdict(tracking), "installation_id_absent": not tracking.installation_id},
        "application": describe_application(application, contract, desired.skipped, baseline),
        "excluded": desired.excluded,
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


def _node_addresses(client: KubeClient) -> set[str]:
    return {entry.get("address") for node in client.list_all(_NODES) for entry in at(node, "status.addresses") or ()}


def _ready_checks(contract: Contract, found: Mapping[Identity, tuple[Object | None, Object]]) -> Iterator[Object]:
    for identity, condition in contract.ready_checks:
        if identity in found:
            live, row = found[identity]
            yield describe_ready_check(identity, condition, live, is_tracked=row.get("tracked", False))
