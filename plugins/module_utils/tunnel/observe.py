"""Reads all that one tunnel's plan depends on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ..cloudflare.errors import CloudflareError
from ..cloudflare.tunnels import REMOTE, Tunnel, TunnelToken, is_tunnel_id
from ..core.errors import KeelsonError
from ..core.threads import each
from ..kube.client import KubeClient
from ..kube.reads import namespace_phase
from ..kube.resources import SECRETS, SERVICES, Object
from .connector.credentials import StoredFile, read_file
from .connector.objects import KINDS, Live, is_ours, recorded_tunnel_id
from .dns.account import Account
from .dns.zones import DnsView, read_dns
from .spec.desired import Spec
from .spec.ownership import TARGET_SUFFIX, is_intact
from .spec.rules import Rule
from .spec.services import ServicePort, resolve

# Added to the tunnel's name by the write that rotates its secret, and removed once the old connections are dropped.
# Cloudflare keeps nothing else by which the next run could know that this is still owed.
DROP_OWED = ".rotating"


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
    rules: tuple[Rule, ...]  # Their Services are resolved.
    legacy_rule: Rule | None
    warnings: tuple[str, ...]


def observe(spec: Spec, clients: Clients) -> Observed:
    """Reads all that a tunnel's plan needs. The copies of the secret are read before the secret, so an
    overlapping run cannot restore an old one.
    """
    objects = _read_objects(spec, clients)
    file = read_file(Path(spec.credentials_file)) if spec.credentials_file else None
    warnings = list(_check_namespace(spec, objects, clients))
    *rules, legacy_rule = _resolved((*spec.rules, spec.legacy_rule), clients, warnings)
    dns = read_dns(clients.account, spec)
    tunnel = _find_tunnel(spec, clients.account, objects, dns)
    if tunnel and spec.connector and tunnel.id not in _known_ids(spec, objects, dns):
        dns = read_dns(clients.account, spec, everywhere=True)  # It may be another cluster's, in zones that we skip.
    token, config = None, {}
    if tunnel and spec.present:
        config = clients.account.tunnels.configuration(tunnel) if tunnel.config_src == REMOTE else {}
        try:
            token = clients.account.tunnels.token(tunnel) if spec.needs_token else None
        except CloudflareError as error:
            if not (clients.check_mode and error.is_denial):
                raise
            warnings.append(
                "This token may not read tunnels' secrets, so the dry run could not see whether they differ."
            )
    return Observed(
        clients.account.id, tunnel, token, config, dns, objects, file,
        tuple(filter(None, rules)), legacy_rule, (*warnings, *dns.warnings),
    )  # fmt: skip


def _read_objects(spec: Spec, clients: Clients) -> Live:
    connector = spec.connector
    if connector is None:
        return {}
    return dict(zip(KINDS, each(lambda kind: clients.cluster.get(kind, connector.namespace, connector.name), KINDS)))


def _check_namespace(spec: Spec, objects: Live, clients: Clients) -> Iterator[str]:
    if spec.connector is None or spec.connector.controller or not spec.present or any(objects.values()):
        return
    name = spec.connector.namespace
    phase = namespace_phase(clients.cluster, name)
    if phase is None and clients.check_mode:
        yield f"Namespace {name} does not exist yet, so a real run fails unless something creates it first."
    elif phase != "Active":
        raise KeelsonError(f"Namespace {name} {'is being deleted' if phase else 'does not exist'}. Create it first.")


def _resolved(rules: tuple[Rule | None, ...], clients: Clients, warnings: list[str]) -> list[Rule | None]:
    refs = list({rule.service.ref: None for rule in rules if rule and isinstance(rule.service, ServicePort)})
    services = dict(zip(refs, each(lambda ref: clients.cluster.get(SERVICES, ref.namespace, ref.name), refs)))
    absent = {ref.namespace for ref, service in services.items() if service is None and clients.check_mode}
    to_come = {name for name in absent if namespace_phase(clients.cluster, name) is None}

    def url(wanted: ServicePort) -> str:
        if wanted.ref.namespace not in to_come:
            return resolve(wanted, services[wanted.ref])
        warnings.append(f"The address of {wanted.ref} is unknown, since its namespace does not exist yet.")
        return f"{wanted.scheme}://unknown"

    return [replace(r, service=url(r.service)) if r and isinstance(r.service, ServicePort) else r for r in rules]


def _find_tunnel(spec: Spec, account: Account, objects: Live, dns: DnsView) -> Tunnel | None:
    """Finds the tunnel by a recorded id, then by name, then through our DNS records, so that a rename never
    makes a second one.
    """
    known = _known_ids(spec, objects, dns)

    def candidates() -> Iterator[Tunnel | None]:
        yield from (account.tunnels.get(tunnel_id) for tunnel_id, is_recorded in known.items() if is_recorded)
        yield from map(account.tunnels.named, (spec.name, spec.name + DROP_OWED))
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
