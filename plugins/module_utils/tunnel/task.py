"""Reconciles the tunnel that a task declares."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ..cloudflare.client import CloudflareClient
from ..cloudflare.options import Api, Login
from ..cloudflare.tunnels import LOCAL, is_tunnel_id
from ..core.errors import KeelsonError
from ..core.outcomes import Outcome, Report
from ..kube.client import connect
from .dns.account import Account
from .observe import DROP_OWED, Clients
from .reconcile import Reconciled, carry_out, prepare
from .spec.desired import OBJECT_SUFFIX, Connector, Policy, Spec, parse_secret
from .spec.ownership import TARGET_SUFFIX, Owner, identify
from .spec.rules import Rule, hostnames_among, parse_rules
from .spec.services import ServicePort


def reconcile_task(params: Mapping[str, Any], environ: Mapping[str, str], *, check_mode: bool) -> Report:
    name, present = _name(params["name"]), params["state"] == "present"
    connector = _connector(params["connector"], name)
    namespace = connector.namespace if connector else None
    rules = _rules(params["ingress"], namespace) if present else ()
    former_hostnames = () if present else _hostnames(params["ingress"])
    policy, secret = Policy.parse(params), parse_secret(params["tunnel_secret"])
    api, login = Api.of_task(params), Login.of_task(params, environ)
    with ExitStack() as stack:
        needs_cluster = connector or any(isinstance(rule.service, ServicePort) for rule in rules)
        kube = stack.enter_context(connect(params, environ, read_only=check_mode)) if needs_cluster else None
        cluster = identify(kube, params["cluster_id"]) if kube and connector else None
        spec = Spec(
            name=name,
            owner=Owner.of("task", name, cluster, namespace),
            policy=policy,
            present=present,
            rules=rules,
            former_hostnames=former_hostnames,
            config_src=params["config_src"],
            secret=secret,
            connector=connector,
            credentials_file=params["credentials_file"] and str(Path(params["credentials_file"]).absolute()),
        )
        account = Account(stack.enter_context(closing(CloudflareClient(api, login, read_only=check_mode))))
        try:
            done = carry_out(prepare(spec, Clients(account, kube, check_mode)), spec.ref)
        except KeelsonError as error:
            return Report((Outcome.failure(spec.ref, error),))
        return Report(done.outcomes, (*(kube.warnings if kube else ()), *done.plan.warnings), _values(spec, done))


def _name(name: str | None) -> str:
    if not name or name != name.strip() or not name.isprintable() or is_tunnel_id(name) or name.endswith(DROP_OWED):
        raise KeelsonError(
            f"Give a `name` that has no outer spaces, is no UUID and does not end in {DROP_OWED}; or set `resources`."
        )
    return name


def _connector(given: Mapping[str, Any] | None, name: str) -> Connector | None:
    if given is None:
        return None
    optional = {key: given[key] for key in ("replicas", "image", "resources") if given[key] is not None}
    return Connector(given["namespace"], given["name"] or name + OBJECT_SUFFIX, **optional)


def _values(spec: Spec, done: Reconciled) -> dict[str, Any]:
    if not spec.present:
        return {}
    tunnel_id = done.tunnel.id if done.tunnel else None
    tunnel = {
        "id": tunnel_id,
        "name": spec.name,
        "config_src": done.plan.config_src,
        "status": done.tunnel and done.tunnel.status,
    }
    is_users_to_place = done.plan.config_src == LOCAL and not spec.connector
    config = {"config": done.plan.config} if is_users_to_place else {}
    return {"tunnel": {**tunnel, "cname": tunnel_id and tunnel_id + TARGET_SUFFIX}, **config}


def _rules(ingress: list[Any] | None, namespace: str | None) -> tuple[Rule, ...]:
    if ingress is None:
        raise KeelsonError("`ingress` is missing. Give the tunnel's rules, or [] for none.")
    return parse_rules(ingress, namespace)


def _hostnames(ingress: list[Any] | None) -> tuple[str, ...]:
    return hostnames_among(rule["hostname"] for rule in ingress or ())
