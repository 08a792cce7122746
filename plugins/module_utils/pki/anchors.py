"""Decides whether a cluster's anchors can be used, may be made, or are in doubt. Pure."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from ..core.errors import KeelsonError
from ..core.outcomes import listed
from .certificates import Certificate, load_certificate, public_id
from .inventory import Cluster, Host
from .journal import RECORD, Journal
from .messages import FileFacts, Rotation, Stored


@dataclass(frozen=True)
class Trusted:
    """An anchor that the authority holds whole."""

    key_id: str  # of the key that signs
    certificate: Certificate | None = None
    bundle: tuple[str, ...] = ()  # what hosts are to trust; empty for a service-account key that stands alone
    rotation: Rotation | None = None

    @property
    def known(self) -> tuple[str, ...]:
        """All that hosts may trust without belonging to another PKI."""
        return (self.rotation.old, self.rotation.new) if self.rotation else self.bundle

    def has_issued(self, leaf: Certificate) -> bool:
        return self.certificate is not None and any(leaf.is_signed_by(load_certificate(pem)) for pem in self.known)


def held_anchors(authority: Host, now: datetime, may_have_expired: Collection[str] = ()) -> dict[str, Trusted]:
    """Those that the authority holds. One that is damaged or half there is an error, never a reason for a new one."""
    held = {}
    for name, stored in authority.settings.stores.items():
        rotation = authority.found.rotations.get(name)
        try:
            trusted = _rotating(name, stored, rotation, authority) if rotation else _held(stored, authority)
        except KeelsonError as error:
            raise KeelsonError(
                f"On the authority {authority.name}, {PurePosixPath(authority.settings.root, str(error))}. "
                "Restore or replace it; a new one is never made in its place."
            ) from None
        if trusted and trusted.certificate:
            where = f"On the authority {authority.name}, {PurePosixPath(authority.settings.root, stored.pair.public)}"
            if now < trusted.certificate.not_before:
                raise KeelsonError(f"{where} is not valid before {trusted.certificate.not_before:%Y-%m-%d %H:%M} UTC.")
            if now >= trusted.certificate.not_after and name not in may_have_expired:
                raise KeelsonError(f"{where} expired on {trusted.certificate.not_after:%Y-%m-%d}. Run pki_rotate.")
        if trusted:
            held[name] = trusted
    return held


def check_may_create(cluster: Cluster, held: Mapping[str, Trusted], *, is_bootstrap: bool) -> None:
    settings = cluster.authority.settings
    lacking = [stored for name, stored in settings.stores.items() if name not in held]
    if not lacking:
        return
    lacks = f"The authority {cluster.authority.name} lacks {listed(stored.pair.key for stored in lacking)}"
    for host in cluster.hosts:
        if evidence := list(_from_earlier(host, held)):
            raise KeelsonError(
                f"{lacks}, but {host.name} holds files from an earlier PKI ({listed(evidence, 3)}). Restore the "
                "authority from a backup. To start anew instead, empty `pki_root` on every host of the cluster."
            )
    if not is_bootstrap:
        raise KeelsonError(f"{lacks}. Run pki_bootstrap for a new cluster, or pki_restore.")
    if not settings.generate_ca and any(stored.subject for stored in lacking):
        raise KeelsonError(f"{lacks}, and `pki_generate_ca` is off. Put your CA there.")
    if cluster.unseen:
        raise KeelsonError(
            f"{lacks}. They are made only when every host is known to hold nothing from earlier ones, and this run "
            f"did not inspect {listed(cluster.unseen)}. Run without --limit, with every host reachable and valid."
        )


def key_ids_in(facts: FileFacts) -> set[str]:
    return set(map(public_id, (*facts.certificates, *facts.public_keys))) or {facts.key_id}


def _from_earlier(host: Host, held: Mapping[str, Trusted]) -> Iterator[str]:
    """A user's own CA may be in place before the first run, and so may one that an interrupted first run made."""
    pairs = [host.settings.layout.anchors[name].pair for name in held]
    pairs += [stored.pair for name, stored in host.settings.stores.items() if name in held]
    harmless = {file for pair in pairs for file in (pair.public, pair.key)}
    yield from (file for file in host.found.files if file not in harmless)
    if host.found.record is not None:
        yield host.settings.place.records + RECORD


def _rotating(name: str, stored: Stored, rotation: Rotation, authority: Host) -> Trusted:
    """Its own files are then a copy like any host's, and the record of the rotation says what signs."""
    files = (stored.pair.key, Journal(authority.settings.place).next_key(name).key)
    present = {authority.found.files.get(file, FileFacts()).key_id for file in files}
    for file, public in zip(files, (rotation.signer, rotation.new)):
        if public_id(public) not in present:
            raise KeelsonError(f"{file} is missing, or is not the key of the rotation under way")
    certificate = load_certificate(rotation.signer) if stored.subject else None
    return Trusted(public_id(rotation.signer), certificate, rotation.bundle, rotation)


def _held(stored: Stored, authority: Host) -> Trusted | None:
    pair = stored.pair
    public, key = authority.found.files.get(pair.public), authority.found.files.get(pair.key)
    if public is None and key is None:
        return None
    if key is None or key.problem:
        raise KeelsonError(f"{pair.key} {key.problem if key else 'is missing'}")
    if public is None and not stored.subject:
        return Trusted(key.key_id)  # a public key follows from the private one
    if public is None or public.problem:
        raise KeelsonError(f"{pair.public} {public.problem if public else 'is missing'}")
    certificate = _lone_ca(pair.public, public.certificates) if stored.subject else None
    if key_ids_in(public) != {key.key_id}:
        raise KeelsonError(f"{pair.public} does not match {pair.key}")
    return Trusted(key.key_id, certificate, (certificate.pem,) if certificate else ())


def _lone_ca(file: str, pems: tuple[str, ...]) -> Certificate:
    if len(pems) > 1:
        # Each would be trusted for client logins.
        raise KeelsonError(f"{file} holds {len(pems)} certificates, and must hold the signing one alone")
    if not (pems and (certificate := load_certificate(pems[0])).can_sign):
        raise KeelsonError(f"{file} is not a CA's certificate")
    return certificate
