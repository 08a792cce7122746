"""Reads the clusters for an observation. It runs on the task's host, and returns no value of any object."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from itertools import chain
from typing import Any

from ...core.document import at
from ...core.errors import ConflictError, KeelsonError
from ...core.threads import each
from ...kube.client import KubeClient, connect
from ...kube.discovery import Discovery
from ...kube.errors import NotServedError
from ...kube.identity import cluster_uid
from ...kube.resources import Object, Resource, annotations_of
from ..contract import Contract, Identity, parse_contract
from ..drift.compare import Comparer
from .argocd import describe_application, is_destructive, read_application, read_tracking
from .normalise import hook_name, normalise
from .tracking import Tracking
from .workloads import describe_object, describe_ready_check, fingerprint

_NODES = Resource("", "v1", "nodes", "Node")
_READS = 4


def now() -> str:
    return datetime.now(timezone.utc).isoformat()


@contextmanager
def both_clusters(params: Mapping[str, Any], environ: Mapping[str, str]) -> Iterator[tuple[KubeClient, KubeClient]]:
    """Connects to the workload's cluster and to Argo CD's, which can be the same."""
    own = {key: params[f"argocd_{key}"] for key in ("kubeconfig", "kubeconfig_content", "context")}
    if own["context"] and not (own["kubeconfig"] or own["kubeconfig_content"]):
        own.update(kubeconfig=params["kubeconfig"], kubeconfig_content=params["kubeconfig_content"])
    with ExitStack() as stack:
        workload = stack.enter_context(connect(params, environ, read_only=True))
        yield workload, stack.enter_context(connect(own, environ, read_only=True)) if any(own.values()) else workload


def read_cluster(request: Mapping[str, Any], params: Mapping[str, Any], environ: Mapping[str, str]) -> Object:
    """Returns the cluster's part of an observation if the request has `objects`, and otherwise that of a baseline."""
    contract = parse_contract(request["contract"])
    with both_clusters(params, environ) as (workload, argocd):
        if "objects" in request:
            found = _observe(workload, argocd, contract, request["objects"])
        else:
            found = _baseline(workload, contract)
        return {**found, "warnings": [*workload.warnings, *argocd.warnings]}


def _baseline(client: KubeClient, contract: Contract) -> Object:
    discovery = Discovery(client)

    def read(identity: Identity) -> Object:
        live = client.get(discovery.find_in_group(identity.group, identity.kind)[0], identity.namespace, identity.name)
        if live is None:
            raise KeelsonError(f"{identity} does not exist, so it cannot be adopted. Correct the contract.")
        return fingerprint(identity, live)

    if contract.cluster_uid not in ("", uid := cluster_uid(client)):
        raise KeelsonError("This is not the contract's cluster. Check the connection.")
    return {"cluster_uid": uid, "objects": each(read, contract.resources), "captured_at": now()}


def _observe(workload: KubeClient, argocd: KubeClient, contract: Contract, rendered: Sequence[Object]) -> Object:
    tracking = read_tracking(argocd, contract.argocd_namespace, contract.controller_workload)
    desired = normalise(rendered, contract, tracking)
    reader = _Reader(workload, Discovery(workload), Comparer(workload, contract.ignore_differences), contract, tracking)
    found = dict(zip(desired.objects, each(lambda pair: reader.read(*pair), desired.objects.items())))
    hooks = {hook_name(hook): reader.live_hook_times(hook) for hook in desired.hooks}
    has_estate_ip = contract.estate_ip and contract.estate_ip in _node_addresses(workload)
    # The Application is read last, so that a sync which began meanwhile shows.
    application = read_application(argocd, contract.application_namespace, contract.application)
    return {
        "metadata_captured_at": now(),
        "estate_ip": contract.estate_ip if has_estate_ip else None,
        "cluster_uid": cluster_uid(workload),
        "tracking_settings": {**asdict(tracking), "installation_id_absent": not tracking.installation_id},
        "application": describe_application(application, contract, desired.skipped),
        "objects": [row for _live, row in found.values()],
        "ready_checks": list(_ready_checks(contract, found)),
        **_live_hooks(hooks),
        "render_failures": [failure._asdict() for failure in desired.failures],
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


def _live_hooks(created_at: Mapping[str, Sequence[str]]) -> Object:
    return {
        "live_hooks": sorted(name for name, times in created_at.items() if times),
        "live_hooks_created_at": max(chain.from_iterable(created_at.values()), default=None),
    }


@dataclass(frozen=True)
class _Reader:
    client: KubeClient
    discovery: Discovery
    comparer: Comparer
    contract: Contract
    tracking: Tracking

    def read(self, identity: Identity, desired: Object, tries_left: int = _READS) -> tuple[Object | None, Object]:
        resource, is_namespaced = self.discovery.find(desired["apiVersion"], identity.kind)
        if is_namespaced != bool(identity.namespace):
            raise KeelsonError(f"{identity} must have {'a' if is_namespaced else 'no'} namespace in the contract.")
        live = self.client.get(resource, identity.namespace, identity.name)
        if live is None:
            return None, {**identity._asdict(), "uid": None}
        try:
            verdict = self.comparer.compare(resource, identity, desired, live)
        except ConflictError:
            if tries_left == 1:
                raise
            return self.read(identity, desired, tries_left - 1)
        options = [str(annotations_of(obj).get("argocd.argoproj.io/sync-options", "")) for obj in (desired, live)]
        return live, {
            **describe_object(identity, live),
            **asdict(verdict),
            "tracked": self.tracking.owns(self.contract.instance, identity, live),
            "replaced_on_sync": is_destructive(",".join(options).split(",")),
        }

    def live_hook_times(self, hook: Object) -> list[str]:
        try:
            resource, is_namespaced = self.discovery.find(hook["apiVersion"], hook["kind"])
        except NotServedError:
            return []
        metadata = hook["metadata"]
        namespace = ""
        if is_namespaced:
            namespace = metadata.get("namespace") or self.contract.destination.get("namespace", "")
        if metadata.get("name"):
            found = list(filter(None, [self.client.get(resource, namespace, metadata["name"])]))
        else:
            everything = self.client.list_all(resource, namespace)
            found = [obj for obj in everything if obj["metadata"]["name"].startswith(metadata["generateName"].lower())]
        return [obj["metadata"]["creationTimestamp"] for obj in found]
