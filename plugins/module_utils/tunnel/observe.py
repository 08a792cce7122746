"""Reads all that one tunnel's plan depends on."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from ..cloudflare.errors import CloudflareError
from ..cloudflare.tunnels import REMOTE, RunningConnector, Tunnel, TunnelToken, is_tunnel_id
from ..core.errors import KeelsonError
from ..core.notices import Code, Notice
from ..core.text import listed
from ..core.threads import each
from ..kube.client import KubeClient
from ..kube.reads import namespace_phase
from ..kube.resources import CONFIG_MAPS, DEPLOYMENTS, SECRETS, SERVICES, Object
from .access.view import AccessView, read_access
from .connector.ca_pools import check_ca_pools
from .connector.credentials import StoredFile, read_file
from .connector.objects import KINDS, Live, is_ours, recorded_tunnel_id, stored_config
from .dns.account import Account
from .dns.zones import DnsView, read_dns
from .names import SUFFIXES, owes_clean_up
from .spec.desired import Spec
from .spec.ownership import GUARDED, TARGET_SUFFIX, is_intact
from .spec.rules import IngressRule, has_check, rules_in
from .spec.services import ServicePort, resolve

_unsure = Code.TUNNEL_DRY_RUN_UNSURE.notice


@dataclass(frozen=True)
class Clients:
    account: Account
    kube: KubeClient | None
    check_mode: bool

    @property
    def cluster(self) -> KubeClient:
        if self.kube is None:
            raise AssertionError("a tunnel that needs a cluster has no connection to one")
        return self.kube


@dataclass(frozen=True, repr=False)
class Observed:
    account_id: str
    tunnel: Tunnel | None
    token: TunnelToken | None
    remote_config: Object
    dns: DnsView
    objects: Live
    file: StoredFile | None
    rules: tuple[IngressRule, ...]  # Their Services are resolved.
    legacy_rule: IngressRule | None
    warnings: tuple[Notice, ...]
    config_version: int = 0
    running: Sequence[RunningConnector] = ()
    access: AccessView | None = None
    guarded_elsewhere: Sequence[str] = ()  # Another tunnel serves these names today, with a check.

    @property
    def config_in_force(self) -> Object | None:
        """Returns the configuration that cloudflared uses, or None if a local tunnel's is where we cannot see it."""
        if self.tunnel and self.tunnel.config_src == REMOTE:
            return self.remote_config
        return stored_config(self.objects.get(CONFIG_MAPS)) or self.remote_config or None

    @cached_property
    def rules_in_force(self) -> tuple[IngressRule, ...] | None:
        config = self.config_in_force
        return None if config is None else rules_in(config)

    @property
    def releases(self) -> set[str]:
        return {connector.version for connector in self.running}


def observe(spec: Spec, clients: Clients, notices: Sequence[Notice]) -> Observed:
    """Reads all that a tunnel's plan needs. The copies of the secret are read before the secret, so an
    overlapping run cannot restore an old one.
    """
    objects = _read_objects(spec, clients)
    file = read_file(Path(spec.credentials_file)) if spec.credentials_file else None
    warnings = [*notices, *_check_namespace(spec, objects, clients)]
    *rules, legacy_rule = _resolved((*spec.rules, spec.legacy_rule), clients, warnings)
    dns = read_dns(clients.account, spec)
    tunnel = _find_tunnel(spec, clients.account, objects, dns)
    if tunnel and spec.connector and tunnel.id not in _known_ids(spec, objects, dns):
        dns = read_dns(clients.account, spec, everywhere=True)  # It may be another cluster's, in zones that we skip.
    check_ca_pools(spec.rules, spec.connector, objects.get(DEPLOYMENTS), clients.kube)
    seen = Observed(
        clients.account.id, tunnel, None, {}, dns, objects, file, tuple(filter(None, rules)), legacy_rule, ()
    )
    if tunnel:
        seen = _with_tunnel_state(seen, tunnel, spec, clients, warnings)
    return replace(
        seen,
        access=_access(spec, seen, clients.account),
        guarded_elsewhere=_guarded_elsewhere(spec, seen, clients.account),
        warnings=tuple(warnings),
    )


def _with_tunnel_state(
    seen: Observed, tunnel: Tunnel, spec: Spec, clients: Clients, warnings: list[Notice]
) -> Observed:
    tunnels = clients.account.tunnels
    if not spec.present and (routes := tunnels.private_routes(tunnel)):
        raise KeelsonError(f"It has private routes, which we do not manage: {listed(routes)}. Remove those first.")
    if REMOTE in (tunnel.config_src, spec.config_src):
        config, version = tunnels.configuration(tunnel)
        seen = replace(seen, remote_config=config, config_version=version)
    if spec.present and (spec.awaits_connector or tunnel.status != "inactive"):
        seen = replace(seen, running=tunnels.running(tunnel))
    try:
        return replace(seen, token=tunnels.token(tunnel)) if spec.present and spec.needs_token else seen
    except CloudflareError as error:
        if not (clients.check_mode and error.is_denial):
            raise
    warnings.append(_unsure("This token may not read tunnels' secrets, so the dry run could not see if they differ."))
    return seen


def _access(spec: Spec, seen: Observed, account: Account) -> AccessView | None:
    """Reads Access only for a task that uses it, or that drops a check whose application may be ours."""
    if spec.audiences or spec.had_access or (seen.tunnel and owes_clean_up(seen.tunnel.name)):
        return read_access(account, spec)
    try:
        return read_access(account, spec) if _drops_a_check(spec, seen) else None
    except CloudflareError as error:
        if error.is_denial or error.status == 404:  # Such a token cannot have made an application.
            return None
        raise


def _drops_a_check(spec: Spec, seen: Observed) -> bool:
    old_tags = {tag for rule in seen.rules_in_force or () for tag in rule.audience_tags}
    new_tags = {tag for rule in spec.rules for tag in rule.audience_tags}
    marked = [row.name for row in seen.dns.records if spec.owner.made(row.comment) and GUARDED in row.comment]
    return bool(old_tags - new_tags) or not all(map(spec.is_guarded, marked))


def _guarded_elsewhere(spec: Spec, seen: Observed, account: Account) -> list[str]:
    @cache
    def rules_of(tunnel_id: str) -> Sequence[IngressRule]:
        other = account.tunnels.get(tunnel_id) if is_tunnel_id(tunnel_id) else None
        return rules_in(account.tunnels.configuration(other)[0]) if other else ()

    guarded = []
    own_id = seen.tunnel.id if seen.tunnel else None
    for hostname in spec.hostnames:
        record = seen.dns.serving(hostname)
        if record is None or (tunnel_id := record.content.removesuffix(TARGET_SUFFIX)) == own_id:
            continue
        if GUARDED in record.comment or has_check(rules_of(tunnel_id), hostname):
            guarded.append(hostname)
    return guarded


def _read_objects(spec: Spec, clients: Clients) -> Live:
    connector = spec.connector
    if connector is None:
        return {}
    return dict(zip(KINDS, each(lambda kind: clients.cluster.get(kind, connector.namespace, connector.name), KINDS)))


def _check_namespace(spec: Spec, objects: Live, clients: Clients) -> Iterator[Notice]:
    if spec.connector is None or spec.connector.controller or not spec.present or any(objects.values()):
        return
    name = spec.connector.namespace
    phase = namespace_phase(clients.cluster, name)
    if phase is None and clients.check_mode:
        yield _unsure(f"Namespace {name} does not exist yet, so a real run fails unless something creates it first.")
    elif phase != "Active":
        raise KeelsonError(f"Namespace {name} {'is being deleted' if phase else 'does not exist'}. Create it first.")


def _resolved(
    rules: tuple[IngressRule | None, ...], clients: Clients, warnings: list[Notice]
) -> list[IngressRule | None]:
    refs = list({rule.service.ref: None for rule in rules if rule and isinstance(rule.service, ServicePort)})
    services = dict(zip(refs, each(lambda ref: clients.cluster.get(SERVICES, ref.namespace, ref.name), refs)))
    absent = {ref.namespace for ref, service in services.items() if service is None and clients.check_mode}
    to_come = {name for name in absent if namespace_phase(clients.cluster, name) is None}

    def url(port: ServicePort) -> str:
        if port.ref.namespace not in to_come:
            return resolve(port, services[port.ref])
        warnings.append(_unsure(f"The address of {port.ref} is unknown, since its namespace does not exist yet."))
        return f"{port.scheme}://unknown"

    return [replace(r, service=url(r.service)) if r and isinstance(r.service, ServicePort) else r for r in rules]


def _find_tunnel(spec: Spec, account: Account, objects: Live, dns: DnsView) -> Tunnel | None:
    """Finds the tunnel by a recorded id, then by name, then through our DNS records, so that a rename never
    makes a second one.
    """
    known = _known_ids(spec, objects, dns)
    names = [spec.former_name, spec.name] if spec.former_name else [spec.name]

    def candidates() -> Iterator[Tunnel | None]:
        yield from (account.tunnels.get(tunnel_id) for tunnel_id, is_recorded in known.items() if is_recorded)
        yield from map(account.tunnels.named, (name + suffix for name in names for suffix in SUFFIXES))
        yield from (account.tunnels.get(tunnel_id) for tunnel_id, is_recorded in known.items() if not is_recorded)

    return next(filter(None, candidates()), None)


def _known_ids(spec: Spec, objects: Live, dns: DnsView) -> dict[str, bool]:
    """Returns the tunnels that were ours, each with whether the cluster records that, and not just DNS."""
    secret = objects.get(SECRETS)
    is_our_secret = spec.connector and secret and is_ours(spec, spec.connector, secret)
    known = dict.fromkeys((spec.recorded_id, recorded_tunnel_id(secret) if is_our_secret else None), True)
    for record in dns.records:
        if spec.owner.made(record.comment) and is_intact(record):
            known.setdefault(record.content.removesuffix(TARGET_SUFFIX), False)
    return {str(tunnel_id): is_recorded for tunnel_id, is_recorded in known.items() if is_tunnel_id(tunnel_id)}
