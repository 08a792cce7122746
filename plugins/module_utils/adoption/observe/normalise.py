"""Turns rendered objects into what Argo CD would apply. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ...kube.resources import Object, annotations_of, labels_of
from ..contract import Contract, Identity
from ..digests import sha256_of
from ..verify.codes import Failure
from .tracking import INSTALLATION_ID, TRACKING_ID, Tracking

_HOOK_TYPES = {"PreSync", "Sync", "PostSync", "SyncFail", "PostDelete", "PreDelete"}


@dataclass(repr=False)
class Normalised:
    objects: dict[Identity, Object] = field(default_factory=dict)
    hooks: list[Object] = field(default_factory=list)
    skipped: set[tuple[str, str, str]] = field(default_factory=set)  # Each is a group, a kind and a name.
    failures: list[Failure] = field(default_factory=list)

    @property
    def hook_names(self) -> list[str]:
        return sorted(map(hook_name, self.hooks))

    @property
    def sha256(self) -> str:
        return sha256_of({"apiVersion": "v1", "kind": "List", "items": list(self.objects.values())})


def hook_name(hook: Object) -> str:
    name = hook["metadata"].get("name") or hook["metadata"].get("generateName")
    return str(name) if hook["kind"] == "Job" else f"{hook['kind']}/{name}"


def role_of(obj: Object) -> str:
    """Returns one of hook, skipped and resource."""
    annotations = annotations_of(obj)
    if "argocd.argoproj.io/hook" in annotations:
        types = {part.strip() for part in str(annotations["argocd.argoproj.io/hook"]).split(",")}
        return "hook" if types & _HOOK_TYPES else "skipped"
    return "resource" if annotations.get("helm.sh/hook", "crd-install") == "crd-install" else "hook"


def _not_rendered(result: Normalised, contract: Contract) -> Iterator[Failure]:
    for identity in contract.resources:
        if identity not in result.objects:
            yield Failure("RENDER_MISMATCH", str(identity), detail="It is not rendered.")
    if tuple(result.hook_names) != contract.hooks:
        yield Failure("RENDER_MISMATCH", fields=("hooks",))


def normalise(rendered: Sequence[Object], contract: Contract, tracking: Tracking) -> Normalised:
    result, admitted, destination = Normalised(), set(contract.resources), contract.destination.get("namespace", "")
    for obj in rendered:
        metadata, role = obj["metadata"], role_of(obj)
        written = metadata.get("namespace") or destination
        identity = Identity(obj["apiVersion"].rpartition("/")[0], obj["kind"], written, metadata.get("name") or "")
        if identity not in admitted and identity._replace(namespace="") in admitted:
            identity = identity._replace(namespace="")
        if role == "hook":
            result.hooks.append(obj)
        elif role == "skipped":
            result.skipped.add((identity.group, identity.kind, identity.name))
        elif identity not in admitted or identity in result.objects:
            problem = "It is rendered twice." if identity in admitted else "It is rendered, but not in `resources`."
            result.failures.append(Failure("RENDER_MISMATCH", str(identity), detail=problem))
        else:
            id_namespace = identity.namespace or (written if tracking.keeps_written_namespace else destination)
            result.objects[identity] = marked = _marked(
                obj, identity, *tracking.marks(contract.instance, identity, id_namespace)
            )
            if annotations_of(obj).get(TRACKING_ID) not in (None, annotations_of(marked).get(TRACKING_ID)):
                result.failures.append(
                    Failure("RENDER_MISMATCH", str(identity), detail="Git gives it another tracking id.")
                )
    result.failures.extend(_not_rendered(result, contract))
    return result


def _marked(obj: Object, identity: Identity, labels: dict[str, str], annotations: dict[str, str]) -> Object:
    metadata = {key: value for key, value in obj["metadata"].items() if key != "namespace"}
    metadata.update({"namespace": identity.namespace} if identity.namespace else {})
    metadata.update({"labels": {**labels_of(obj), **labels}} if labels else {})
    own = {key: value for key, value in annotations_of(obj).items() if key != INSTALLATION_ID}
    metadata.update({"annotations": {**own, **annotations}} if annotations else {})
    return {**obj, "metadata": metadata}
