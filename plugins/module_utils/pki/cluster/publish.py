"""Keeps what a cluster publishes about its CA in step with a rotation, so that new nodes and new pods trust it."""

from __future__ import annotations

import hmac
import json
from base64 import b64decode, b64encode, urlsafe_b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from ..x509.certificates import Certificate, load_certificate
from ..x509.dependence import certificates_in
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


def forget_dropped_cas(api: NodeApi, client_cas: Mapping[str, Sequence[str]]) -> tuple[Outcome, ...]:
    """Takes earlier CAs out of the ConfigMap from which the scheduler and aggregated API servers learn whom to let in.

    API servers only ever add to it.
    """
    ref = Ref("ConfigMap", "kube-system", "extension-apiserver-authentication")
    edit = partial(_without_dropped, client_cas=client_cas)
    return _edit(api, ref, edit, "it loses the CAs that were dropped") if client_cas else ()


def _without_dropped(config_map: Object, client_cas: Mapping[str, Sequence[str]]) -> Object:
    data = config_map.get("data") or {}
    for flag in client_cas.keys() & data.keys():
        trusted = list(map(load_certificate, client_cas[flag]))
        listed_cas = list(certificates_in(data[flag].encode()))
        kept = [ca for ca in listed_cas if not _is_predecessor(ca, trusted)]
        if len(kept) < len(listed_cas):
            data[flag] = "".join(ca.pem for ca in kept)
    return config_map


def _is_predecessor(ca: Certificate, trusted: Sequence[Certificate]) -> bool:
    """A successor has its predecessor's name, or that name and a serial number."""
    has_our_name = any(ca.subject <= ours.subject for ours in trusted)
    return has_our_name and ca.key_id not in {ours.key_id for ours in trusted}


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

    A control plane that kubeadm alone joins gets only ca.crt, which is a bundle now, and ca.key. So during a rotation
    the key's file holds the signing certificate too, and the flag names that file.
    """
    configuration = yaml.safe_load(kubeadm_config["data"]["ClusterConfiguration"])
    manager = configuration.get("controllerManager") or {}
    flags = _flags_in(manager.get("extraArgs") or ())
    annotations = kubeadm_config["metadata"].get("annotations", {})

    is_ours = annotations.pop(_FLAG_IS_OURS, None) is not None
    given = list(flags)
    if is_ours:
        flags = [flag for flag in flags if flag[0] != _SIGNING_FLAG]
    if file and _SIGNING_FLAG not in dict(flags):
        flags.append((_SIGNING_FLAG, file))
        annotations[_FLAG_IS_OURS] = "1"
    if sorted(flags) == sorted(given):
        return kubeadm_config
    manager["extraArgs"] = _extra_arguments(flags, configuration["apiVersion"])
    kubeadm_config["data"]["ClusterConfiguration"] = yaml.safe_dump({**configuration, "controllerManager": manager})
    kubeadm_config["metadata"]["annotations"] = annotations
    return kubeadm_config


def _flags_in(extra_arguments: Any) -> list[tuple[str, str]]:
    if isinstance(extra_arguments, dict):
        return list(extra_arguments.items())
    return [(flag["name"], flag["value"]) for flag in extra_arguments]


def _extra_arguments(flags: Sequence[tuple[str, str]], api_version: str) -> object:
    if api_version.endswith(("v1beta2", "v1beta3")):
        return dict(flags)
    return [{"name": name, "value": value} for name, value in flags]
