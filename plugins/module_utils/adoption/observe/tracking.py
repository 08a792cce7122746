"""Computes the marks by which Argo CD knows its objects."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...kube.resources import Object, annotations_of, labels_of
from ..model import Identity
from ..sync.pointers import Pointer

TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
DEFAULT_LABEL = "app.kubernetes.io/instance"
ANNOTATION_FIELDS = (("metadata", "annotations", TRACKING_ID), ("metadata", "annotations", INSTALLATION_ID))


@dataclass(frozen=True)
class Tracking:
    method: str | None  # None if it is unset and the version, which decides the default, is unknown
    controller_version: str
    installation_id: str = ""
    label_key: str = DEFAULT_LABEL

    def marks(self, instance: str, identity: Identity, id_namespace: str) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the labels and annotations that a sync adds."""
        if is_untracked(identity):
            return {}, {}
        if self.method == "label":
            return {self.label_key: instance}, {}
        annotations = {TRACKING_ID: f"{instance}:{identity.group}/{identity.kind}:{id_namespace}/{identity.name}"}
        annotations.update({INSTALLATION_ID: self.installation_id} if self.installation_id else {})
        label = re.sub(r"[^0-9A-Za-z]+$", "", instance[:63])
        return {self.label_key: label} if self.method == "annotation+label" else {}, annotations

    @property
    def label_fields(self) -> list[Pointer]:
        """Lists the label that a sync sets, if this method uses one."""
        return [("metadata", "labels", self.label_key)] if self.method in ("label", "annotation+label") else []

    def disregarded_label(self, identity: Identity, manifest: Object) -> list[Pointer]:
        """Lists the tracking label if Argo CD ignores it, for the sake of those who have moved from label tracking."""
        is_ignored = self.method != "label" and self.label_key not in labels_of(manifest) and not is_untracked(identity)
        return [("metadata", "labels", self.label_key)] if is_ignored else []

    def other_owner(self, instance: str, identity: Identity, live: Object) -> str | None:
        """Returns the other Application that the object's mark names. A copy of an object carries a foreign name."""
        if self.method == "label":
            owner = labels_of(live).get(self.label_key)
            return None if owner == instance or is_untracked(identity) else owner
        annotations = annotations_of(live)
        owner, _colon, rest = annotations.get(TRACKING_ID, "").partition(":")
        if not (rest.startswith(f"{identity.group}/{identity.kind}:") and rest.endswith(f"/{identity.name}")):
            return None
        if annotations.get(INSTALLATION_ID, self.installation_id) != self.installation_id:
            return f"{owner} of another Argo CD"
        return None if owner == instance else owner

    def owns(self, instance: str, identity: Identity, live: Object) -> bool:
        if is_untracked(identity):
            return True
        if self.method == "label":
            return labels_of(live).get(self.label_key) == instance
        annotations = annotations_of(live)
        namespace = re.escape(identity.namespace) or "[^/]*"  # It does not count on a cluster-scoped object.
        expected = f"{re.escape(f'{instance}:{identity.group}/{identity.kind}')}:{namespace}/{re.escape(identity.name)}"
        is_this_installation = self.installation_id in ("", annotations.get(INSTALLATION_ID))
        return is_this_installation and re.fullmatch(expected, annotations.get(TRACKING_ID, "")) is not None

    @property
    def is_modelled(self) -> bool:
        """Returns whether this is the release whose server-side and respecting syncs we have compared ours with."""
        return re.match(r"v?3\.5\.", self.controller_version) is not None

    @property
    def keeps_written_namespace(self) -> bool:
        """Returns whether a cluster-scoped manifest's namespace goes into its id, as it did before Argo CD 3.0."""
        return major_of(self.controller_version) == 2


def is_untracked(identity: Identity) -> bool:
    return identity[:2] == ("apiextensions.k8s.io", "CustomResourceDefinition")


def major_of(version: str) -> int | None:
    found = re.match(r"v?(\d+)\.\d+", version)
    return int(found[1]) if found else None
