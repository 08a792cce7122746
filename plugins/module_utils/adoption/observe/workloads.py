"""Extracts what a proof keeps of a live object's metadata and status. It does no I/O."""

from __future__ import annotations

import hmac

from ...core.document import at
from ...kube.resources import Object, annotations_of
from ..digests import canonical, sha256_of
from ..model import Identity
from ..sync.managed_fields import is_autoscaled

# Where each kind keeps how many replicas it wants, has, has updated, and has available.
_REPLICA_SET = ("spec.replicas", "status.replicas", "status.updatedReplicas", "status.availableReplicas")
_COUNTS = {
    ("apps", "Deployment"): _REPLICA_SET,
    ("apps", "StatefulSet"): _REPLICA_SET,
    ("argoproj.io", "Rollout"): _REPLICA_SET,
    ("apps", "DaemonSet"): tuple(
        f"status.{key}"
        for key in ("desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    ),
    ("postgresql.cnpg.io", "Cluster"): (
        "spec.instances",
        "status.instances",
        "status.instances",
        "status.readyInstances",
    ),
}


def has_replicas(identity: Identity) -> bool:
    return identity[:2] in _COUNTS


def has_pod_template(identity: Identity) -> bool:
    """Returns whether a change below `spec.template` replaces running pods."""
    return has_replicas(identity) and identity.kind != "Cluster"


def fingerprint(identity: Identity, live: Object, digest_key: bytes) -> Object:
    """Returns what a baseline holds. A generation will not do: an annotation or an empty list can raise it."""
    marks = {
        "Deployment": annotations_of(live).get("deployment.kubernetes.io/revision"),
        "DaemonSet": annotations_of(live).get("deprecated.daemonset.template.generation"),
        "StatefulSet": at(live, "status.updateRevision"),
        "Rollout": at(live, "status.currentPodHash"),
    }
    if has_replicas(identity) and identity.kind in marks:
        rollout = marks[identity.kind]
    else:
        rollout = _spec_digest(live, digest_key) if "generation" in live["metadata"] else None
    return {**identity._asdict(), "uid": live["metadata"]["uid"], "rollout": rollout}


def _spec_digest(live: Object, key: bytes) -> str:
    """A spec can hold a secret, so its digest is keyed like the content's. A baseline of format 1 has no key."""
    return hmac.new(key, canonical(live.get("spec")), "sha256").hexdigest() if key else sha256_of(live.get("spec"))


def describe_object(identity: Identity, live: Object, digest_key: bytes) -> Object:
    metadata, observed = live["metadata"], at(live, "status.observedGeneration")
    progress = conditions_of(live, "Progressing") if identity[:2] == ("apps", "Deployment") else []
    return {
        **fingerprint(identity, live, digest_key),
        "created_at": metadata["creationTimestamp"],
        "generation": metadata.get("generation"),
        "autoscaled": is_autoscaled(live),
        "deleting": "deletionTimestamp" in metadata,
        "generation_observed": str(observed) == str(metadata.get("generation"))
        if observed is not None
        else identity.group != "apps" or not has_replicas(identity),
        "replica_counts": [at(live, path) or 0 for path in _COUNTS.get(identity[:2], ())],
        "progressed_at": next((condition.get("lastUpdateTime") for condition in progress), None),
    }


def describe_ready_check(identity: Identity, condition: str, live: Object | None, *, is_tracked: bool) -> Object:
    """Returns an entry of an observation's `ready_checks`, whose form is that of format 1."""
    counts = {"replicas": "replicas", "available_replicas": "availableReplicas"}
    counts.update(instances="instances", ready_instances="readyInstances", observed_generation="observedGeneration")
    return {
        "kind": identity.kind,
        "namespace": identity.namespace,
        "name": identity.name,
        "condition": condition,
        "uid": at(live, "metadata.uid"),
        "ready": [
            {key: found.get(key) for key in ("status", "lastTransitionTime")}
            for found in conditions_of(live, condition)
        ],
        "tracking_matches": is_tracked,
        "generation": at(live, "metadata.generation"),
        **{name: count if type(count := at(live, f"status.{key}")) is int else None for name, key in counts.items()},
    }


def conditions_of(live: Object | None, kind: str) -> list[Object]:
    conditions = at(live, "status.conditions")
    return [found for found in conditions if at(found, "type") == kind] if isinstance(conditions, list) else []
