"""Reads a CloudflareTunnel resource, which is untrusted, into a spec."""

from __future__ import annotations

import base64
from dataclasses import dataclass, replace
from typing import Any

from ...cloudflare.options import AccountLogin
from ...cloudflare.tunnels import LOCAL
from ...core.consent import Consent
from ...core.errors import KeelsonError
from ...core.names import is_dns_name
from ...core.outcomes import Ref
from ...kube.fields import field, required
from ...kube.resources import SECRETS, Object
from ..spec.desired import OBJECT_SUFFIX, Connector, Spec, TaskChoices, parse_secret
from ..spec.ownership import Owner, digest
from ..spec.rules import NOT_FOUND, IngressRule, hostnames_among, parse_hostname
from ..spec.services import parse_service
from .schema import TUNNELS

_READABLE_NAME = 50


@dataclass(frozen=True)
class Runner:
    """What the runner, and no resource's author, decides."""

    cluster_id: str
    policy: TaskChoices
    allow_container_overrides: Consent
    replace_catch_all: Consent


def token_secret_of(resource: Object) -> Ref:
    name = required(resource, "spec.tokenSecretName", str)
    if not is_dns_name(name):
        raise KeelsonError("spec.tokenSecretName must name a Secret in the resource's own namespace.")
    return Ref(SECRETS.kind, resource["metadata"]["namespace"], name)


def login_in(ref: Ref, secret: Object | None) -> AccountLogin:
    if secret is None:
        raise KeelsonError(f"{ref} does not exist. Create it, with the keys token and accountID.")
    token, account_id = (_text(secret, key) for key in ("token", "accountID"))
    if token is None or account_id is None:
        raise KeelsonError(f"{ref} has no key {'token' if token is None else 'accountID'}. Add it.")
    return AccountLogin.checked(token, account_id)


def spec_of(resource: Object, token_secret: Object, runner: Runner) -> Spec:
    ref = TUNNELS.ref(resource)
    controller = {"apiVersion": TUNNELS.api_version, "kind": TUNNELS.kind, "name": ref.name, "controller": True}
    connector = Connector(
        ref.namespace, ref.name + OBJECT_SUFFIX, controller={**controller, "uid": resource["metadata"]["uid"]}
    )
    spec = Spec(
        name=f"{ref.namespace}-{ref.name}"[:_READABLE_NAME] + f"-{digest(runner.cluster_id, ref.path, length=10)}",
        owner=Owner.of(TUNNELS.kind, ref.path, runner.cluster_id, ref.namespace),
        policy=runner.policy,
        default_config_src=LOCAL,
        connector=connector,
        recorded_id=field(resource, "status.tunnelID", str),
    )
    if resource["metadata"].get("deletionTimestamp"):
        return replace(spec, present=False, former_hostnames=hostnames_among([resource["spec"].get("domain")]))
    try:
        domain = parse_hostname(required(resource, "spec.domain", str))
        zone = parse_hostname(name) if (name := field(resource, "spec.zone", str)) else None
        service = parse_service(required(resource, "spec.service", dict), ref.namespace, via_load_balancer=True)
    except KeelsonError as error:
        raise KeelsonError(f"Correct its spec: {str(error).removesuffix('.')}.") from None
    service = replace(service, suffix="")  # cloudflare-tunnel-operator wrote it so.
    server_name = {"matchSNItoHost": True} if domain.startswith("*") else {"originServerName": domain}
    catch_all = IngressRule(service, origin_request=server_name)
    return replace(
        spec,
        rules=(IngressRule(service, domain, None, server_name if service.scheme == "https" else {}), NOT_FOUND),
        legacy_rule=None if runner.replace_catch_all.covers(ref.path) else catch_all,
        zone=zone,
        secret=parse_secret(_text(token_secret, "tunnelSecret")),
        connector=replace(connector, replicas=field(resource, "spec.replicas", int), **_overrides(resource, runner)),
    )


def _overrides(resource: Object, runner: Runner) -> dict[str, Any]:
    given = {
        "image": field(resource, "spec.container.image", str),
        "pull_policy": field(resource, "spec.container.imagePullPolicy", str),
        "command": tuple(map(str, field(resource, "spec.container.command", list) or ())),
        "args": tuple(map(str, field(resource, "spec.container.args", list) or ())),
    }
    overrides = {key: value for key, value in given.items() if value}
    if overrides and not runner.allow_container_overrides.covers(TUNNELS.ref(resource).path):
        raise KeelsonError(
            "spec.container would have us run a program of its author's choice. "
            "Remove it, or allow it with `allow_container_overrides`."
        )
    return overrides


def _text(secret: Object, key: str) -> str | None:
    value = (secret.get("data") or {}).get(key)
    return None if value is None else base64.b64decode(value).decode("utf-8-sig", "replace")
