"""Reconciles the tunnels that a task declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..cloudflare.client import CloudflareClient
from ..cloudflare.options import AccountLogin, Api
from ..cloudflare.tunnels import LOCAL, is_tunnel_id
from ..core.errors import KeelsonError
from ..core.notices import Notice
from ..core.outcomes import Outcome, Report
from ..kube.client import connect
from .dns.account import Account
from .names import ROTATING_SUFFIX, UNGUARDING_SUFFIX, bare_name
from .observe import Clients
from .reconcile import Reconciled
from .several_tunnels import check_distinct_tunnels, reconcile_together
from .spec.desired import OBJECT_SUFFIX, Connector, Spec, TaskChoices, parse_secret
from .spec.hostname_sources import HostnameSource
from .spec.ownership import TARGET_SUFFIX, Owner, identify
from .spec.rules import hostnames_among, parse_rules
from .spec.services import ServicePort


def reconcile_task(params: Mapping[str, Any], environ: Mapping[str, str], *, check_mode: bool) -> Report:
    entries = [*([params] if params["name"] or params["tunnels"] is None else []), *(params["tunnels"] or ())]
    specs = [_spec(entry, TaskChoices.parse(params)) for entry in entries]
    check_distinct_tunnels(specs)
    api, login = Api.of_task(params), AccountLogin.of_task(params, environ)
    with ExitStack() as stack:
        needs_cluster = any(map(_needs_cluster, specs))
        kube = stack.enter_context(connect(params, environ, read_only=check_mode)) if needs_cluster else None
        cluster = identify(kube, params["cluster_id"]) if kube and any(spec.connector for spec in specs) else None
        specs = [spec.with_owner(cluster) for spec in specs]
        account = Account(stack.enter_context(closing(CloudflareClient(api, login, read_only=check_mode))))
        results = reconcile_together(specs, Clients(account, kube, check_mode))
        report = _report(specs, results, has_own=bool(params["name"]))
        return replace(report, warnings=(*kube.warnings, *report.warnings)) if kube else report


def _spec(entry: Mapping[str, Any], policy: TaskChoices) -> Spec:
    name, present = _name(entry["name"]), entry["state"] == "present"
    former_name = _former_name(entry)
    connector = _connector(entry["connector"], name)
    ingress, sources = entry["ingress"] or (), entry["hostnames_from"] or ()
    if sources and entry["config_src"] == LOCAL and not connector:
        raise KeelsonError("`hostnames_from` needs rules that we can read back. Set `connector`, or drop `config_src`.")
    spec = Spec(
        name=name,
        owner=Owner.of("task", name, None, None),
        policy=policy,
        present=present,
        former_name=former_name,
        manages_dns=entry["dns"],
        config_src=entry["config_src"],
        secret=parse_secret(entry["tunnel_secret"]),
        connector=connector,
        credentials_file=entry["credentials_file"] and str(Path(entry["credentials_file"]).absolute()),
    )
    if present:
        return _with_rules(spec, entry)
    hostnames = hostnames_among(rule["hostname"] for rule in ingress)
    return replace(spec, former_hostnames=hostnames, had_access=any(rule["access"] for rule in (*ingress, *sources)))


def _needs_cluster(spec: Spec) -> bool:
    return bool(spec.connector or spec.sources or any(isinstance(rule.service, ServicePort) for rule in spec.rules))


def _report(specs: Sequence[Spec], results: Sequence[Reconciled | KeelsonError], *, has_own: bool) -> Report:
    outcomes: list[Outcome] = []
    warnings: list[Notice] = []
    values: dict[str, Any] = {}
    for spec, done in zip(specs, results):
        if isinstance(done, KeelsonError):
            outcomes.append(Outcome.failure(spec.ref, done))
            continue
        outcomes += done.outcomes
        warnings += done.plan.warnings
        own = _values(spec, done)
        if has_own and spec is specs[0]:
            values.update(own)
        elif own:
            values.setdefault("tunnels", []).append({**own.pop("tunnel"), **own})
    return Report(tuple(outcomes), tuple(warnings), values)


def _name(name: str | None) -> str:
    if not name or name != name.strip() or not name.isprintable() or is_tunnel_id(name) or name != bare_name(name):
        raise KeelsonError(
            "Give a `name` that has no outer spaces, is no UUID "
            f"and ends in neither {ROTATING_SUFFIX} nor {UNGUARDING_SUFFIX}; or set `resources`."
        )
    return name


def _former_name(entry: Mapping[str, Any]) -> str | None:
    if entry["former_name"] in (None, "", entry["name"]):
        return None
    former_name = _name(entry["former_name"])
    if entry["connector"] and not entry["connector"]["name"]:
        raise KeelsonError(
            f"A renamed tunnel keeps its connector's objects. Set `connector.name` to {former_name}{OBJECT_SUFFIX}."
        )
    return former_name


def _connector(given: Mapping[str, Any] | None, name: str) -> Connector | None:
    if given is None:
        return None
    optional = {key: given[key] for key in ("replicas", "image", "resources", "protocol") if given[key] is not None}
    return Connector(given["namespace"], given["name"] or name + OBJECT_SUFFIX, **optional)


def _values(spec: Spec, done: Reconciled) -> dict[str, Any]:
    if not spec.present:
        return {}
    tunnel_id, status = (done.tunnel.id, done.tunnel.status) if done.tunnel else (None, None)
    tunnel = {"id": tunnel_id, "name": spec.name, "config_src": done.plan.config_src, "status": status}
    is_users_to_place = done.plan.config_src == LOCAL and not spec.connector
    config = {"config": done.plan.config} if is_users_to_place else {}
    return {"tunnel": {**tunnel, "cname": tunnel_id and tunnel_id + TARGET_SUFFIX}, **config}


def _with_rules(spec: Spec, entry: Mapping[str, Any]) -> Spec:
    if entry["ingress"] is None and not entry["hostnames_from"]:
        raise KeelsonError("`ingress` is missing. Give the tunnel's rules, or [] for none.")
    rules = parse_rules(entry["ingress"] or (), spec.namespace)
    sources = tuple(HostnameSource.parse(source, spec.namespace) for source in entry["hostnames_from"] or ())
    return replace(spec, rules=rules, sources=sources)
