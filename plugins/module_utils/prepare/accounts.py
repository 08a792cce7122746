"""Plans a service account for each job, and the RBAC of NixOS's identities. It does no I/O."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..core.text import listed
from ..kube.resources import CLUSTER_ROLE_BINDINGS, MANAGED_BY, MANAGER, NAMESPACES, Object, Resource, labels_of
from ..kube.steps import Step
from . import rights
from .rights import RBAC

NAMESPACE = "keelson-system"
_ACCOUNTS = Resource("", "v1", "serviceaccounts", "ServiceAccount")
_CLUSTER_ROLES = Resource(RBAC, "v1", "clusterroles", "ClusterRole")
_ROLE_BINDINGS = Resource(RBAC, "v1", "rolebindings", "RoleBinding")
_ADMISSION = "admissionregistration.k8s.io"
_POLICIES = Resource(_ADMISSION, "v1", "validatingadmissionpolicies", "ValidatingAdmissionPolicy")
_POLICY_BINDINGS = Resource(_ADMISSION, "v1", "validatingadmissionpolicybindings", "ValidatingAdmissionPolicyBinding")


@dataclass(frozen=True)
class Wanted:
    resource: Resource
    name: str
    fields: Object
    namespace: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.resource.kind, self.namespace, self.name)


Chain = Sequence[Wanted]  # Each object is written only if those before it are in place.
OUR_NAMESPACE = Wanted(NAMESPACES, NAMESPACE, {})


def job_chains(jobs: Sequence[str], proof_namespaces: Sequence[str]) -> Iterator[Chain]:
    for job in dict.fromkeys(jobs):
        name = f"keelson-{job}"
        chain = account_chain(name, rights.JOBS[job])
        if job == "proof" and proof_namespaces:
            chain += [
                *_dry_runs_only(name),
                *_granted(f"{name}-workload", rights.PROOF_IN_NAMESPACE, _subject(name), proof_namespaces),
            ]
        yield chain


def account_chain(name: str, rules: Sequence[Object]) -> list[Wanted]:
    account = Wanted(_ACCOUNTS, name, {"automountServiceAccountToken": False}, NAMESPACE)
    return [account, *_granted(name, rules, _subject(name))]


def _subject(account: str) -> Object:
    return {"kind": _ACCOUNTS.kind, "name": account, "namespace": NAMESPACE}


def nixos_chains() -> Iterator[Chain]:
    def user(name: str) -> Object:
        return {"apiGroup": RBAC, "kind": "User", "name": name}

    manager = user("system:kube-addon-manager")
    yield [_binding("keelson-kubelet-api", "system:kubelet-api-admin", user("system:kube-apiserver"))]
    yield _granted("keelson-flannel", rights.FLANNEL, user("flannel-client"))
    yield _granted("keelson-addon-lister", rights.ADDON_MANAGER, manager)
    yield _granted("keelson-addon-manager", rights.ADDON_MANAGER_IN_NAMESPACE, manager, ["kube-system"])


def plan_object(wanted: Wanted, live: Object | None) -> Step:
    if live is None:
        metadata = {"name": wanted.name, "namespace": wanted.namespace, "labels": {MANAGED_BY: MANAGER}}
        return Step(Outcome(wanted.ref, Action.CREATED, ("missing",)), {"metadata": metadata, **wanted.fields})
    differing = [name for name, value in wanted.fields.items() if live.get(name) != value]
    if not differing:
        return Step(Outcome(wanted.ref, Action.UNCHANGED))
    if labels_of(live).get(MANAGED_BY) != MANAGER:
        raise KeelsonError("It exists and is not ours. Delete it, or leave its job out of `accounts`.")
    return Step(Outcome(wanted.ref, Action.UPDATED, (f"differs in {listed(differing)}",)), {**live, **wanted.fields})


def _granted(name: str, rules: Sequence[Object], subject: Object, namespaces: Sequence[str] = ("",)) -> list[Wanted]:
    bindings = (_binding(name, name, subject, namespace) for namespace in dict.fromkeys(namespaces))
    return [Wanted(_CLUSTER_ROLES, name, {"rules": list(rules)}), *bindings]


def _binding(name: str, role: str, subject: Object, namespace: str = "") -> Wanted:
    fields = {"roleRef": {"apiGroup": RBAC, "kind": _CLUSTER_ROLES.kind, "name": role}, "subjects": [subject]}
    return Wanted(_ROLE_BINDINGS if namespace else CLUSTER_ROLE_BINDINGS, name, fields, namespace)


def _dry_runs_only(account: str) -> list[Wanted]:
    """Builds the policy that limits an account to dry runs. It spells out the server's defaults, so that a
    rerun sees no change.
    """
    name, every = f"{account}-dry-run-only", ["*"]
    rule = {"apiGroups": every, "apiVersions": every, "resources": ["*/*"], "operations": every, "scope": "*"}
    match = {"resourceRules": [rule], "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}}
    is_the_account = f"request.userInfo.username == 'system:serviceaccount:{NAMESPACE}:{account}'"
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": match,
        "matchConditions": [{"name": "is-the-account", "expression": is_the_account}],
        "validations": [{"expression": "request.dryRun == true", "message": f"{account} may only make dry runs."}],
    }
    binding = {"spec": {"policyName": name, "validationActions": ["Deny"]}}
    return [Wanted(_POLICIES, name, {"spec": spec}), Wanted(_POLICY_BINDINGS, name, binding)]
