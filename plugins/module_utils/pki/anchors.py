"""Decides whether a cluster's anchors can be used, may be made, or are in doubt. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from ..core.errors import KeelsonError
from ..core.outcomes import listed
from .certificates import Certificate, load_certificate
from .folder import RECORD
from .identities import ANCHORS, Anchor
from .inventory import Cluster, Host


@dataclass(frozen=True)
class Trusted:
    """An anchor that the authority holds whole."""

    key_id: str
    certificate: Certificate | None = None


def held_anchors(authority: Host, now: datetime) -> dict[str, Trusted]:
    """Those that the authority holds. One that is damaged or half there is an error, never a reason for a new one."""
    held = {}
    for anchor in ANCHORS.values():
        try:
            if trusted := _held(anchor, authority, now):
                held[anchor.name] = trusted
        except KeelsonError as error:
            raise KeelsonError(
                f"On the authority {authority.name}, {authority.settings.root}/{error}. "
                "Restore or replace it; a new one is never made in its place."
            ) from None
    return held


def check_may_create(cluster: Cluster, held: Mapping[str, Trusted]) -> None:
    lacking = [anchor for anchor in ANCHORS.values() if anchor.name not in held]
    if not lacking:
        return
    lacks = f"The authority {cluster.authority.name} lacks {listed(anchor.pair.key for anchor in lacking)}"
    for host in cluster.hosts:
        if evidence := list(_from_earlier(host, held)):
            raise KeelsonError(
                f"{lacks}, but {host.name} holds files from an earlier PKI ({listed(evidence, 3)}). Restore the "
                "authority from a backup. To start anew instead, empty `pki_root` on every host of the cluster."
            )
    if cluster.unseen:
        raise KeelsonError(
            f"{lacks}. They are made only when every host is known to hold nothing from earlier ones, and this run "
            f"did not inspect {listed(cluster.unseen)}. Run without --limit, with every host reachable and valid."
        )


def _from_earlier(host: Host, held: Mapping[str, Trusted]) -> Iterator[str]:
    """A user's own CA may be in place before the first run, and so may one that an interrupted first run made."""
    harmless = {file for name in held for file in (ANCHORS[name].pair.public, ANCHORS[name].pair.key)}
    yield from (file for file in host.found.files if file not in harmless)
    if host.found.record is not None:
        yield RECORD


def _held(anchor: Anchor, authority: Host, now: datetime) -> Trusted | None:
    pair = anchor.pair
    public, key = authority.found.files.get(pair.public), authority.found.files.get(pair.key)
    if public is None and key is None:
        return None
    if key is None or key.problem:
        raise KeelsonError(f"{pair.key} {key.problem if key else 'is missing'}")
    if public is None and not anchor.common_name:
        return Trusted(key.key_id)  # a public key follows from the private one
    if public is None or public.problem:
        raise KeelsonError(f"{pair.public} {public.problem if public else 'is missing'}")
    certificate = _usable_ca(pair.public, public.certificates, now) if anchor.common_name else None
    if (certificate or public).key_id != key.key_id:
        raise KeelsonError(f"{pair.public} does not match {pair.key}")
    return Trusted(key.key_id, certificate)


def _usable_ca(file: str, pems: tuple[str, ...], now: datetime) -> Certificate:
    certificate = load_certificate(pems[0])
    if len(pems) > 1:
        # Each would be trusted for client logins, and the controller manager refuses to sign with a bundle.
        raise KeelsonError(f"{file} holds {len(pems)} certificates, and must hold the signing one alone")
    if not certificate.can_sign:
        raise KeelsonError(f"{file} is not a CA's certificate")
    if now >= certificate.not_after:
        raise KeelsonError(f"{file} expired on {certificate.not_after:%Y-%m-%d}")
    if now < certificate.not_before:
        raise KeelsonError(f"{file} is not valid before {certificate.not_before:%Y-%m-%d %H:%M} UTC")
    return certificate
