"""Knows when Kubernetes stopped serving each API. A test holds the table to the published definitions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..model.findings import Finding
from ..model.joins import Joins
from ..model.locating import finding_at
from ..model.subjects import Subject

_POLICIES = "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
# Each row has the first minor version without the API, its version, its kinds or none for all, and its successor.
_REMOVALS = (
    (16, "extensions/v1beta1", "Deployment DaemonSet ReplicaSet", "apps/v1"),
    (16, "extensions/v1beta1", "NetworkPolicy", "networking.k8s.io/v1"),
    (16, "extensions/v1beta1", "PodSecurityPolicy", ""),
    (22, "extensions/v1beta1", "", "networking.k8s.io/v1"),
    (16, "apps/v1beta1", "", "apps/v1"),
    (16, "apps/v1beta2", "", "apps/v1"),
    (21, "batch/v2alpha1", "", "batch/v1"),
    (22, "admissionregistration.k8s.io/v1beta1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", "v1"),
    (22, "apiextensions.k8s.io/v1beta1", "", "v1"),
    (22, "apiregistration.k8s.io/v1beta1", "", "v1"),
    (22, "certificates.k8s.io/v1beta1", "CertificateSigningRequest", "v1"),
    (22, "coordination.k8s.io/v1beta1", "Lease", "v1"),
    (22, "networking.k8s.io/v1beta1", "Ingress IngressClass", "v1"),
    (22, "rbac.authorization.k8s.io/v1beta1", "", "v1"),
    (23, "rbac.authorization.k8s.io/v1alpha1", "", "v1"),
    (22, "scheduling.k8s.io/v1beta1", "PriorityClass", "v1"),
    (23, "scheduling.k8s.io/v1alpha1", "PriorityClass", "v1"),
    (22, "storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", "v1"),
    (25, "autoscaling/v2beta1", "", "v2"),
    (25, "batch/v1beta1", "", "v1"),
    (25, "discovery.k8s.io/v1beta1", "", "v1"),
    (25, "events.k8s.io/v1beta1", "", "v1"),
    (25, "node.k8s.io/v1beta1", "", "v1"),
    (25, "policy/v1beta1", "PodSecurityPolicy", ""),
    (25, "policy/v1beta1", "", "v1"),
    (26, "autoscaling/v2beta2", "", "v2"),
    (26, "flowcontrol.apiserver.k8s.io/v1beta1", "", "v1"),
    (27, "resource.k8s.io/v1alpha1", "", "v1"),
    (27, "storage.k8s.io/v1beta1", "CSIStorageCapacity", "v1"),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2", "", "v1"),
    (29, "networking.k8s.io/v1alpha1", "ClusterCIDR", ""),
    (31, "networking.k8s.io/v1alpha1", "", "v1"),
    (31, "resource.k8s.io/v1alpha2", "", "v1"),
    (32, "admissionregistration.k8s.io/v1alpha1", _POLICIES, "v1"),
    (32, "authentication.k8s.io/v1alpha1", "", "v1"),
    (32, "coordination.k8s.io/v1alpha1", "", "v1beta1"),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3", "", "v1"),
    (32, "resource.k8s.io/v1alpha3", "PodSchedulingContext", ""),
    (33, "authentication.k8s.io/v1beta1", "", "v1"),
    (34, "admissionregistration.k8s.io/v1beta1", _POLICIES, "v1"),
    (34, "resource.k8s.io/v1alpha3", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", "v1"),
    (35, "certificates.k8s.io/v1alpha1", "PodCertificateRequest", "v1beta1"),
    (35, "storage.k8s.io/v1alpha1", "VolumeAttributesClass", "v1"),
    (35, "storagemigration.k8s.io/v1alpha1", "", "v1beta1"),
    (36, "scheduling.k8s.io/v1alpha1", "Workload", ""),
    (37, "certificates.k8s.io/v1alpha1", "ClusterTrustBundle", "v1beta1"),
    (37, "networking.k8s.io/v1beta1", "IPAddress ServiceCIDR", "v1"),
    (37, "scheduling.k8s.io/v1alpha2", "", "v1beta1"),
    (37, "storage.k8s.io/v1beta1", "VolumeAttributesClass", "v1"),
)


@lru_cache(maxsize=1000)
def removal(api_version: str, kind: str, kubernetes_version: str) -> Finding | None:
    """Returns a finding with no place yet, if that version of Kubernetes no longer serves the API."""
    rows = (row for row in _REMOVALS if row[1] == api_version and (not row[2] or kind in row[2].split()))
    minor, _api_version, _kinds, successor = next(rows, (0, "", "", ""))
    if not minor or int(kubernetes_version.partition(".")[2]) < minor:
        return None
    if successor and "/" not in successor:
        successor = f"{api_version.partition('/')[0]}/{successor}"
    message = f"{api_version} was removed in Kubernetes 1.{minor}, so {kubernetes_version} does not serve it."
    fix = f"Move to {successor}." if successor else "Remove the object; its kind has no successor."
    return Finding("API_VERSION_REMOVED", "error", message, fix)


def removed_apis(subjects: Sequence[Subject], joins: Joins, kubernetes_version: str) -> Iterator[Finding]:
    for subject in subjects:
        api_version = subject.value.get("apiVersion") if subject.kind else None
        if isinstance(api_version, str) and (found := removal(api_version, subject.kind, kubernetes_version)):
            yield finding_at(subject, ("apiVersion",), joins, found)
