"""Plans the objects of the sync that runs in the cluster. It does no I/O."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..core.errors import KeelsonError
from ..core.outcomes import Action, Outcome
from ..kube.replies import alterations
from ..kube.resources import CONFIG_MAPS, DEPLOYMENTS, MANAGED_BY, MANAGER, SERVICES, Object, annotations_of, labels_of
from ..kube.steps import Step
from . import rights
from .accounts import NAMESPACE, Wanted, account_chain

NAME = "keelson-sync"
SETTINGS_VERSION = 1
_PROGRAM = "ansible_collections.keelson.cluster.plugins.plugin_utils.agent"
_FOLDER = "/etc/keelson"
_PORT = 8080
_DIGEST = "keelson.cluster/settings"
_LABELS = {"app.kubernetes.io/name": NAME}


@dataclass(frozen=True, repr=False)
class AgentOptions:
    image: str = ""
    cluster: str = ""
    interval: int = 60
    variables: Mapping[str, Any] = field(default_factory=dict)
    certificates: Mapping[str, str] = field(default_factory=dict)  # Each variable that names a CA has its text here.
    environment_secret: str | None = None
    pull_secret: str | None = None


def agent_objects(options: AgentOptions) -> list[Wanted]:
    """Lists them in the order in which they are made, with the Deployment last."""
    files = _files(options)
    ports = [{"name": "metrics", "port": _PORT, "targetPort": "metrics"}]
    return [
        *account_chain(NAME, rights.AGENT),
        Wanted(CONFIG_MAPS, NAME, {"data": files}, NAMESPACE),
        Wanted(SERVICES, NAME, {"spec": {"selector": _LABELS, "ports": ports}}, NAMESPACE),
        Wanted(DEPLOYMENTS, NAME, {"spec": _deployment(options, _digest(files))}, NAMESPACE),
    ]


def plan_present(wanted: Wanted, live: Object | None) -> Step:
    """The digest shows a field that we have stopped setting, which the server's defaults would hide."""
    digest = {_DIGEST: _digest(wanted.fields)}
    metadata = {"name": wanted.name, "namespace": wanted.namespace, "labels": {MANAGED_BY: MANAGER, **_LABELS}}
    body = {"metadata": {**metadata, "annotations": digest}, **wanted.fields}
    if live is None:
        return Step(Outcome(wanted.ref, Action.CREATED, ("missing",)), body)
    _check_ours(live)
    if not any(alterations(body, live)):
        return Step(Outcome(wanted.ref, Action.UNCHANGED))
    labels, annotations = {**labels_of(live), **_LABELS}, {**annotations_of(live), **digest}
    updated = {**live, **wanted.fields, "metadata": {**live["metadata"], "labels": labels, "annotations": annotations}}
    return Step(Outcome(wanted.ref, Action.UPDATED, ("it differs from the settings",)), updated)


def plan_absent(wanted: Wanted, live: Object | None) -> Step:
    if live is None:
        return Step(Outcome(wanted.ref, Action.UNCHANGED))
    _check_ours(live)
    return Step(Outcome(wanted.ref, Action.DELETED, ("declared absent",)), live)


def _check_ours(live: Object) -> None:
    if labels_of(live).get(MANAGED_BY) != MANAGER:
        raise KeelsonError("It exists and is not ours. Delete or rename it.")


def _files(options: AgentOptions) -> dict[str, str]:
    variables = {**options.variables, **{name: f"{_FOLDER}/{name}.crt" for name in options.certificates}}
    if variables.get("kms_store") == "vault":
        if "kms_vault_addr" not in variables:
            raise KeelsonError(
                "The pod needs Vault's address. Set kms_vault_addr to one that works inside the cluster."
            )
        if not options.environment_secret:
            variables.setdefault("kms_vault_role", NAME)
    settings = {"version": SETTINGS_VERSION, "cluster": options.cluster, "interval": options.interval}
    text = json.dumps({**settings, "variables": variables}, indent=2, sort_keys=True)
    return {"settings.json": text, **{f"{name}.crt": pem for name, pem in options.certificates.items()}}


def _deployment(options: AgentOptions, settings_digest: str) -> Object:
    pod = {
        "serviceAccountName": NAME,
        "automountServiceAccountToken": True,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "imagePullSecrets": [{"name": options.pull_secret}] if options.pull_secret else [],
        "containers": [_container(options)],
        "volumes": [
            {"name": "settings", "configMap": {"name": NAME}},
            {"name": "tmp", "emptyDir": {"medium": "Memory"}},
        ],
    }
    return {
        "replicas": 1,
        "strategy": {"type": "Recreate"},  # Two pods with different settings would undo each other's writes.
        "selector": {"matchLabels": _LABELS},
        "template": {"metadata": {"labels": _LABELS, "annotations": {_DIGEST: settings_digest}}, "spec": pod},
    }


def _container(options: AgentOptions) -> Object:
    return {
        "name": "sync",
        "image": options.image,
        "command": ["python3", "-m", _PROGRAM, f"{_FOLDER}/settings.json"],
        "envFrom": [{"secretRef": {"name": options.environment_secret}}] if options.environment_secret else [],
        "ports": [{"name": "metrics", "containerPort": _PORT}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "metrics"}, "periodSeconds": 5, "timeoutSeconds": 5},
        "livenessProbe": {"httpGet": {"path": "/livez", "port": "metrics"}, "periodSeconds": 30, "timeoutSeconds": 10},
        "resources": {"requests": {"cpu": "20m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
        "volumeMounts": [
            {"name": "settings", "mountPath": _FOLDER, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
