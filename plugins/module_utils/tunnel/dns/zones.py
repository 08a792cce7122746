"""Reads the DNS that a tunnel has to do with."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...cloudflare.dns import Record, Zone, is_in_zone
from ...cloudflare.errors import CloudflareError
from ...core.errors import KeelsonError, or_raise
from ...core.text import listed
from ...core.threads import map_catching_errors
from ..spec.desired import Spec
from .account import Account


@dataclass(frozen=True)
class DnsView:
    zone_of: Mapping[str, Zone]  # The keys are the wanted hostnames.
    records: tuple[Record, ...]
    closed_zones: tuple[str, ...] = ()  # The token may not read these.

    def serving(self, hostname: str) -> Record | None:
        """Returns the CNAME that answers for a name today: its own, or else the nearest wildcard's."""
        labels = hostname.split(".")
        names = [hostname, *(".".join(["*", *labels[start:]]) for start in range(1, len(labels)))]
        return next((self._cnames[name] for name in names if name in self._cnames), None)

    @cached_property
    def _cnames(self) -> dict[str, Record]:
        return {record.name: record for record in self.records if record.type == "CNAME"}


def read_dns(account: Account, spec: Spec, *, everywhere: bool = False) -> DnsView:
    if not spec.manages_dns:
        return DnsView({}, ())
    zones = account.zones()
    zone_of = {hostname: _zone_for(hostname, zones, spec.zone) for hostname in spec.hostnames}
    own = {zone for zone in zones for name in (*spec.hostnames, *spec.former_hostnames) if is_in_zone(name, zone.name)}
    searched = _zones_to_search(zones, own, spec.policy.zones, everywhere=everywhere)
    readings = map_catching_errors(lambda zone: _read_zone(account, zone, zone_of), searched)

    records: list[Record] = []
    closed = []
    for zone, reading in readings.items():
        if isinstance(reading, CloudflareError) and reading.is_denial and zone not in own:
            closed.append(zone.name)
        else:
            records += or_raise(reading)
    return DnsView(zone_of, tuple(records), tuple(closed))


def _zones_to_search(
    zones: Sequence[Zone], own: Collection[Zone], narrowed: Collection[str] | None, *, everywhere: bool
) -> Sequence[Zone]:
    if narrowed is None:
        return zones
    if unknown := set(narrowed) - {zone.name for zone in zones}:
        raise KeelsonError(f"The account has no zone {listed(unknown)} that the token can see. Correct `zones`.")
    return [zone for zone in zones if everywhere or zone.name in narrowed or zone in own]


def _read_zone(account: Account, zone: Zone, zone_of: Mapping[str, Zone]) -> list[Record]:
    records = account.tunnel_records(zone)
    routed = {record.name for record in records if record.type == "CNAME"}
    # A CNAME shuts out whatever could conflict with it, so only a name without one needs the whole zone.
    is_enough = all(hostname in routed for hostname, its_zone in zone_of.items() if its_zone == zone)
    return records if is_enough else account.all_records(zone)


def _zone_for(hostname: str, zones: Sequence[Zone], declared: str | None) -> Zone:
    above = [zone for zone in zones if is_in_zone(hostname, zone.name)]
    if not above:
        visible = listed(zone.name for zone in zones) or "none"
        raise KeelsonError(f"No zone of this account holds {hostname}. The token sees: {visible}.")
    zone = max(above, key=lambda zone: (zone.is_active, len(zone.name)))  # A pending sub-zone does not resolve yet.
    if declared not in (None, zone.name):
        raise KeelsonError(f"{hostname} belongs in the zone {zone.name}, not in {declared}. Correct spec.zone.")
    return zone
