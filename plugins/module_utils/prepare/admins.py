"""Plans the binding that gives admin.conf its rights, as `kubeadm init` does."""

from __future__ import annotations

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome, Ref
from ..kube.resources import CLUSTER_ROLE_BINDINGS, MANAGED_BY, MANAGER, Object
from ..kube.steps import Step

_GROUP = "kubeadm:cluster-admins"
_ROLE = {"apiGroup": CLUSTER_ROLE_BINDINGS.group, "kind": "ClusterRole", "name": "cluster-admin"}
_SUBJECT = {"apiGroup": CLUSTER_ROLE_BINDINGS.group, "kind": "Group", "name": _GROUP}

BINDING = Ref(CLUSTER_ROLE_BINDINGS.kind, "", _GROUP)


def plan_binding(live: Object | None) -> Step:
    if live is None:
        metadata = {"name": BINDING.name, "labels": {MANAGED_BY: MANAGER}}
        outcome = Outcome(BINDING, Action.CREATED, (f"binds the group {_GROUP} to cluster-admin",))
        return Step(outcome, {"metadata": metadata, "roleRef": _ROLE, "subjects": [_SUBJECT]})
    if live["roleRef"] != _ROLE or _SUBJECT not in (live.get("subjects") or ()):
        # Editing this binding is how a leaked admin.conf is disarmed, so the edit is never undone.
        raise KeelsonError(
            f"It exists but does not bind the group {_GROUP} to cluster-admin. "
            "Delete it to have it made anew, or turn `bind_admins` off."
        )
    return Step(Outcome(BINDING, Action.UNCHANGED))
