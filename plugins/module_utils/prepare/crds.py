"""Plans our CRDs. A narrower schema prunes users' fields, so only a CRD that is exactly as we left it is replaced."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass

from ..core.outcomes import Action, Outcome
from ..kube.resources import CRDS, MANAGED_BY, MANAGER, Object, Resource, annotations_of
from ..kube.steps import Step

# "<revision>:<digest of spec.versions>". Raise REVISION whenever a schema changes.
INSTALLED = "keelson.cluster/installed"
REVISION = 1


@dataclass(frozen=True)
class Definition:
    resource: Resource
    versions: list[Object]


def plan_crd(definition: Definition, live: Object | None) -> Step:
    wanted = _manifest(definition)
    ref = CRDS.ref(wanted)
    if live is None:
        return Step(Outcome(ref, Action.CREATED, ("missing",)), wanted)
    revision, _colon, digest = annotations_of(live).get(INSTALLED, "").partition(":")
    if digest != _digest(live["spec"]["versions"]) or not revision.isdecimal():
        reason = "someone else has edited it" if digest else "someone else installed it"
        served = [version["name"] for version in live["spec"]["versions"] if version["served"]]
        if definition.resource.version not in served:
            cause = f"It does not serve {definition.resource.version}, which we read, and {reason}. Add that version."
            return Step(Outcome.failure(ref, cause))
        return Step(Outcome(ref, Action.UNCHANGED, (f"left alone, since {reason}",)))
    if int(revision) > REVISION:
        return Step(Outcome(ref, Action.UNCHANGED, ("left alone, since a later release installed it",)))
    if digest == _digest(definition.versions):
        return Step(Outcome(ref, Action.UNCHANGED))
    metadata = {**live["metadata"], "annotations": {**annotations_of(live), **annotations_of(wanted)}}
    updated = {**live, "metadata": metadata, "spec": {**live["spec"], "versions": definition.versions}}
    return Step(Outcome(ref, Action.UPDATED, ("an earlier release installed it",)), updated)


def is_established(crd: Object | None) -> bool:
    conditions = ((crd or {}).get("status") or {}).get("conditions") or ()
    return any(item["type"] == "Established" and item["status"] == "True" for item in conditions)


def _manifest(definition: Definition) -> Object:
    resource = definition.resource
    return {
        "metadata": {
            "name": resource.full_name,
            "labels": {MANAGED_BY: MANAGER},
            "annotations": {INSTALLED: f"{REVISION}:{_digest(definition.versions)}"},
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": definition.versions,
        },
    }


def _digest(versions: list[Object]) -> str:
    return hashlib.sha256(json.dumps(versions, sort_keys=True).encode()).hexdigest()
