"""Keeps what a cluster publishes about its CA in step with a rotation, so that new nodes and new pods trust it."""

from __future__ import annotations

import hmac
import json
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any

from ...core.document import dig
from ...core.errors import KeelsonError
from ...core.ledger import Ledger
from ...core.outcomes import Action, Outcome, Ref
from ...core.text import listed
from ...core.waiting import wait_until
from ..model.restarts import ClusterPlan
from .api import NodeApi, Object

with suppress(ImportError):  # The module's own check names a missing library.
    import yaml

_SIGNING_FLAG = "cluster-signing-cert-file"
# This annotation says that the flag is ours to remove. Its value is the version of that meaning.
_FLAG_IS_OURS = "keelson.cluster/pki-signing-flag"


def publish(api: NodeApi, cluster_plan: ClusterPlan) -> Iterator[Outcome]:
    """Updates kubeadm's two ConfigMaps. A cluster that kubeadm did not make has neither."""
    bundle = "".join(cluster_plan.trusted)
    join_edit = partial(_with_trust, bundle=bundle, api=api)
    yield from _edit(api, Ref("ConfigMap", "kube-public", "cluster-info"), join_edit, "joining nodes get these CAs")
    if cluster_plan.signing_file:
        file = cluster_plan.signing_file if len(cluster_plan.trusted) > 1 else ""
        reason = f"{_SIGNING_FLAG} is set" if file else f"{_SIGNING_FLAG} is needed no more"
        yield from _edit(api, Ref("ConfigMap", "kube-system", "kubeadm-config"), partial(_with_flag, file=file), reason)


def await_root_cas(api: NodeApi, trusted: Sequence[str], seconds: float) -> None:
    """Waits until a pod that starts in any namespace would be given these CAs."""
    stale: list[str] = []

    def all_are_current() -> bool:
        copies = api.items("/api/v1/configmaps", "metadata.name=kube-root-ca.crt")
        stale[:] = [copy["metadata"]["namespace"] for copy in copies if not _holds(copy, trusted)]
        return not stale

    if not wait_until(all_are_current, seconds):
        raise KeelsonError(
            f"The ConfigMap kube-root-ca.crt lacks a trusted CA in {listed(stale)}, so new pods there would too. "
            "Check the controller manager, and its --root-ca-file."
        )


def _holds(copy: Object, trusted: Sequence[str]) -> bool:
    text = "".join(str(dig(copy, "data", "ca.crt")).split())
    return all("".join(pem.split()) in text for pem in trusted)


def _edit(api: NodeApi, ref: Ref, edit: Callable[[Object], Object], reason: str) -> tuple[Outcome, ...]:
    path = f"/api/v1/namespaces/{ref.namespace}/configmaps/{ref.name}"
    ledger = Ledger()

    def one_round(_refs: object) -> None:
        old = api.get(path)
        try:
            new = old and edit(deepcopy(old))
        except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError):
            raise KeelsonError("It is not in the form that kubeadm writes. Correct it.") from None
        changes = [Outcome(ref, Action.UPDATED, (reason,))] if new != old else []
        ledger.planned(changes)
        if new and changes:
            with ledger.writing(*changes):
                api.replace(path, new)

    ledger.settle([ref], one_round)
    return ledger.outcomes


def _with_trust(cluster_info: Object, bundle: str, api: NodeApi) -> Object:
    """Sets the CAs, and signs the result for each bootstrap token in the same write, so that no join finds a gap."""
    data = cluster_info["data"]
    kubeconfig = yaml.safe_load(data["kubeconfig"])
    cluster = kubeconfig["clusters"][0]["cluster"]
    if b64decode(cluster.get("certificate-authority-data", "")) == bundle.encode():
        return cluster_info
    cluster["certificate-authority-data"] = b64encode(bundle.encode()).decode()
    data["kubeconfig"] = yaml.safe_dump(kubeconfig)
    for token in api.items("/api/v1/namespaces/kube-system/secrets", "type=bootstrap.kubernetes.io/token"):
        token_id, secret = (b64decode(dig(token, "data", key) or "") for key in ("token-id", "token-secret"))
        if (key := f"jws-kubeconfig-{token_id.decode()}") in data:
            data[key] = _detached_signature(data["kubeconfig"], token_id.decode(), secret)
    return cluster_info


def _detached_signature(content: str, token_id: str, secret: bytes) -> str:
    def encoded(data: bytes) -> str:
        return urlsafe_b64encode(data).rstrip(b"=").decode()

    # kubeadm compares whole signatures, so the header must be spelt as Go spells it.
    header = encoded(json.dumps({"alg": "HS256", "kid": token_id}, separators=(",", ":")).encode())
    mac = hmac.digest(secret, f"{header}.{encoded(content.encode())}".encode(), "sha256")
    return f"{header}..{encoded(mac)}"


def _with_flag(kubeadm_config: Object, file: str) -> Object:
    """Sets the signing flag, or with no file removes the one that we set. A user's own stays as it is.

    It goes again after the rotation, since a control plane that kubeadm alone joins has no such file.
    """
    configuration = yaml.safe_load(kubeadm_config["data"]["ClusterConfiguration"])
    manager = configuration.get("controllerManager") or {}
    is_a_list = not configuration["apiVersion"].endswith(("v1beta2", "v1beta3"))
    flags = _flags_in(manager.get("extraArgs") or ())
    annotations = kubeadm_config["metadata"].get("annotations", {})

    if file and _SIGNING_FLAG not in dict(flags):
        flags.append((_SIGNING_FLAG, file))
        annotations[_FLAG_IS_OURS] = "1"
    elif not file and annotations.pop(_FLAG_IS_OURS, None):
        flags = [flag for flag in flags if flag[0] != _SIGNING_FLAG]
    else:
        return kubeadm_config
    manager["extraArgs"] = [{"name": name, "value": value} for name, value in flags] if is_a_list else dict(flags)
    kubeadm_config["data"]["ClusterConfiguration"] = yaml.safe_dump({**configuration, "controllerManager": manager})
    kubeadm_config["metadata"]["annotations"] = annotations
    return kubeadm_config


def _flags_in(extra_arguments: Any) -> list[tuple[str, str]]:
    if isinstance(extra_arguments, dict):
        return list(extra_arguments.items())
    return [(flag["name"], flag["value"]) for flag in extra_arguments]
