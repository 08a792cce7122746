"""Lists the rights that each job needs, and those of NixOS's own identities."""

from __future__ import annotations

from collections.abc import Sequence

from ..kube.resources import Object

RBAC = "rbac.authorization.k8s.io"
_READ = ("get", "list")
_KMS = "secrets.lux.network kms.hanzo.ai"
_TUNNELS = "cloudflare-tunnel-operator.beezlabs.app"
_WORKLOADS = "deployments statefulsets daemonsets"
_MANAGE = "get create update delete"


def rule(groups: str, resources: str, verbs: str, *names: str) -> Object:
    limited = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": groups.split() or [""], "resources": resources.split(), "verbs": verbs.split(), **limited}


def _read_only(rules: Sequence[Object]) -> list[Object]:
    return [{**one, "verbs": verbs} for one in rules if (verbs := [verb for verb in one["verbs"] if verb in _READ])]


_WHICH_CLUSTER = rule("", "namespaces", "get")
_SECRETS = [
    _WHICH_CLUSTER,
    rule("", "secrets configmaps", f"list {_MANAGE}"),
    rule("apps", _WORKLOADS, "get list update"),
    rule("", "namespaces", "list"),
    # Before a deletion, these show whether a Secret is still in use.
    rule("", "pods", "list"),
    rule("batch", "cronjobs", "list"),
    rule("networking.k8s.io", "ingresses", "list"),
    # We do not restart these, but we name those that use a changed Secret.
    rule("argoproj.io", "rollouts", "list"),
    rule("apps.kruise.io", "clonesets statefulsets daemonsets", "list"),
    rule("apps.openshift.io", "deploymentconfigs", "list"),
    rule("serving.knative.dev", "services", "list"),
    rule(_KMS, "kmssecrets", "get list"),
    rule(_KMS, "kmssecrets/status", "update"),
]
_TUNNEL = [
    _WHICH_CLUSTER,
    rule("", "services", "get"),
    rule("", "secrets configmaps", _MANAGE),
    rule("apps", "deployments", _MANAGE),
    rule("policy", "poddisruptionbudgets", _MANAGE),
    rule(_TUNNELS, "cloudflaretunnels", "get list update"),
    rule(_TUNNELS, "cloudflaretunnels/status", "update"),
    rule("apiextensions.k8s.io", "customresourcedefinitions", "get", f"cloudflaretunnels.{_TUNNELS}"),
    rule("networking.k8s.io", "ingresses", "list"),
    rule("gateway.networking.k8s.io", "httproutes gateways listenersets", "list"),
    rule("gateway.networking.x-k8s.io", "xlistenersets", "list"),
]
_AUDIT = [
    _WHICH_CLUSTER,
    rule(
        "", "namespaces pods services serviceaccounts configmaps persistentvolumeclaims replicationcontrollers", "list"
    ),
    rule("apps", f"{_WORKLOADS} replicasets", "list"),
    rule("batch", "jobs cronjobs", "list"),
    rule("apiextensions.k8s.io", "customresourcedefinitions", "list"),
    rule("policy", "poddisruptionbudgets", "list"),
    rule("autoscaling", "horizontalpodautoscalers", "list"),
    rule("networking.k8s.io", "ingresses networkpolicies", "list"),
    rule(RBAC, "roles rolebindings clusterroles clusterrolebindings", "list"),
]
_PROOF = [
    rule("", "namespaces", "get", "kube-system"),
    rule("", "nodes", "list"),
    rule("argoproj.io", "applications", "get list"),
    rule("", "configmaps", "get", "argocd-cm"),
    rule("apps", "statefulsets deployments", "get", "argocd-application-controller"),
]
_RECONCILE = [*_SECRETS, *_TUNNEL[1:], *_AUDIT[1:]]

JOBS = {
    "secrets": _SECRETS,
    "tunnels": _TUNNEL,
    "audit": _AUDIT,
    "proof": _PROOF,
    "reconcile": _RECONCILE,
    "drift": _read_only(_RECONCILE),
}
AGENT = [
    *_SECRETS,
    *_TUNNEL[1:],
    rule("", "namespaces", "watch"),
    rule(_KMS, "kmssecrets", "watch"),
    rule(_TUNNELS, "cloudflaretunnels", "watch"),
    rule("authentication.k8s.io", "tokenreviews", "create"),  # Vault can have our own token reviewed with itself.
]
# RBAC has no verb for a dry run, so an admission policy takes the writing away. None guards admission policies.
PROOF_IN_NAMESPACE = [
    rule("", "namespaces", "get patch"),  # A role in a namespace covers that Namespace alone.
    rule("", "services configmaps secrets serviceaccounts persistentvolumeclaims", "get patch"),
    rule("apps", _WORKLOADS, "get patch"),
    rule("networking.k8s.io", "ingresses networkpolicies", "get patch"),
    rule("policy", "poddisruptionbudgets", "get patch"),
    rule("autoscaling", "horizontalpodautoscalers", "get patch"),
    rule("batch", "jobs cronjobs", "get list patch"),
]

FLANNEL = [rule("", "pods", "get"), rule("", "nodes", "get list watch"), rule("", "nodes/status", "patch")]
ADDON_MANAGER = [rule("*", "*", "list")]
ADDON_MANAGER_IN_NAMESPACE = [rule("*", "*", "*")]
