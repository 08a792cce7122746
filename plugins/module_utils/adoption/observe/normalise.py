"""Turns rendered objects into what Argo CD would apply. It does no I/O."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ...kube.resources import Object, annotations_of, labels_of
from ..contract import Contract
from ..digests import sha256_of
from ..model import Failure, Identity
from .tracking import INSTALLATION_ID, TRACKING_ID, Tracking

_HOOK_TYPES = {"PreSync", "Sync", "PostSync", "SyncFail", "PostDelete", "PreDelete"}
_HELM_HOOK_TYPES = {f"{when}-{what}" for when in ("pre", "post") for what in ("install", "upgrade", "delete")}


@dataclass(repr=False)
class Normalised:
    objects: dict[Identity, Object] = field(default_factory=dict)
    hooks: list[tuple[str, Object]] = field(default_factory=list)  # Each has its name in the contract.
    skipped: set[tuple[str, str, str]] = field(default_factory=set)  # Each is a group, a kind and a name.
    excluded: list[str] = field(default_factory=list)  # Argo CD's settings hide these objects from it.
    repeated: list[str] = field(default_factory=list)  # These are rendered more than once, and the last counts.
    failures: list[Failure] = field(default_factory=list)

    @property
    def hook_names(self) -> list[str]:
        return sorted(name for name, _hook in self.hooks)

    @property
    def sha256(self) -> str:
        return sha256_of({"apiVersion": "v1", "kind": "List", "items": list(self.objects.values())})


def hook_name(hook: Object) -> str:
    name = hook["metadata"].get("name") or hook["metadata"].get("generateName")
    return str(name) if hook["kind"] == "Job" else f"{hook['kind']}/{name}"


def role_of(obj: Object) -> str:
    """Returns one of hook, skipped and resource. Argo CD skips a hook that it never runs, such as a Helm test."""
    annotations = annotations_of(obj)
    own, helm = (annotations.get(name) for name in ("argocd.argoproj.io/hook", "helm.sh/hook"))
    if own is None and helm in (None, "crd-install"):
        return "resource"
    own_types, helm_types = ({part.strip() for part in str(text).split(",")} for text in (own, helm))
    runs = own_types & _HOOK_TYPES or ("Skip" not in own_types and helm_types & _HELM_HOOK_TYPES)
    return "hook" if runs else "skipped"


def _declared_name(hook: Object, contract: Contract) -> str:
    """Returns a hook's own name or, if that changes with each render, the contract's closest pattern for it."""
    name = hook_name(hook)
    patterns = [entry for entry in contract.hooks if entry.endswith("*") and name.startswith(entry[:-1])]
    return name if name in contract.hooks else max(patterns, key=len, default=name)


def _not_rendered(result: Normalised, contract: Contract) -> Iterator[Failure]:
    for identity in contract.resources:
        if identity not in result.objects:
            cause = "Argo CD excludes its kind." if str(identity) in result.excluded else "It is not rendered."
            yield Failure("RENDER_MISMATCH", str(identity), detail=cause)
    if tuple(result.hook_names) != contract.hooks:
        yield Failure("RENDER_MISMATCH", fields=("hooks",))


def normalise(
    rendered: Sequence[Object], contract: Contract, tracking: Tracking, excluded: Collection[tuple[str, str]] = ()
) -> Normalised:
    result, admitted = Normalised(), set(contract.resources)
    for obj in rendered:
        identity, role = _identity(obj, contract, admitted), role_of(obj)
        # Earlier releases drafted Helm's tests as hooks.
        if role == "hook" or (role == "skipped" and hook_name(obj) in contract.hooks):
            result.hooks.append((_declared_name(obj, contract), obj))
        elif role == "skipped":
            result.skipped.add((identity.group, identity.kind, identity.name))
        elif identity[:2] in excluded:
            result.excluded.append(str(identity))
        elif identity not in admitted:
            detail = "It is rendered, but not in `resources`."
            result.failures.append(Failure("RENDER_MISMATCH", str(identity), detail=detail))
        else:
            _add(result, identity, obj, contract, tracking)
    result.failures.extend(_not_rendered(result, contract))
    return result


def _add(result: Normalised, identity: Identity, obj: Object, contract: Contract, tracking: Tracking) -> None:
    if identity in result.objects:
        result.repeated.append(str(identity))
        if contract.is_format_1:
            result.failures.append(Failure("RENDER_MISMATCH", str(identity), detail="It is rendered twice."))
    result.objects[identity] = marked = _tracked(obj, identity, contract, tracking)
    if annotations_of(obj).get(TRACKING_ID) not in (None, annotations_of(marked).get(TRACKING_ID)):
        result.failures.append(Failure("RENDER_MISMATCH", str(identity), detail="Git gives it another tracking id."))


def _identity(obj: Object, contract: Contract, admitted: Collection[Identity]) -> Identity:
    namespace = obj["metadata"].get("namespace") or contract.destination.get("namespace", "")
    identity = Identity(obj["apiVersion"].rpartition("/")[0], obj["kind"], namespace, obj["metadata"].get("name") or "")
    cluster_scoped = identity._replace(namespace="")
    return cluster_scoped if identity not in admitted and cluster_scoped in admitted else identity


def _tracked(obj: Object, identity: Identity, contract: Contract, tracking: Tracking) -> Object:
    written = obj["metadata"].get("namespace") if tracking.keeps_written_namespace else ""
    id_namespace = identity.namespace or written or contract.destination.get("namespace", "")
    return _marked(obj, identity, *tracking.marks(contract.instance, identity, id_namespace))


def _marked(obj: Object, identity: Identity, labels: dict[str, str], annotations: dict[str, str]) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key != "namespace"}
    metadata.update({"namespace": identity.namespace} if identity.namespace else {})
    metadata.update({"labels": {**labels_of(obj), **labels}} if labels else {})
    own = {key: value for key, value in annotations_of(obj).items() if key != INSTALLATION_ID}
    metadata.update({"annotations": {**own, **annotations}} if annotations else {})
    return {**obj, "metadata": metadata}
