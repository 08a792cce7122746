"""Decides whether a cluster's trust roots can be used, may be created, or are in doubt.

A trust root is a key that the whole cluster trusts: a CA, or the key that signs service-account tokens.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePosixPath

from ...core.errors import KeelsonError
from ...core.text import listed
from ..model.facts import FileFacts
from ..model.plans import TrustRootFiles
from ..model.stored import MARKER, Rotation, next_key
from ..x509.certificates import Certificate, load_certificate, public_id
from .clusters import Cluster, Host


@dataclass(frozen=True)
class LoadedTrustRoot:
    """A trust root that the authority holds whole."""

    key_id: str  # This is the fingerprint of the key that signs.
    certificate: Certificate | None = None
    bundle: tuple[str, ...] = ()  # Hosts are to trust these. A service-account key has none outside a rotation.
    rotation: Rotation | None = None

    @property
    def known(self) -> tuple[str, ...]:
        """Returns all that a host may trust without belonging to another PKI."""
        return (self.rotation.old, self.rotation.new) if self.rotation else self.bundle

    @property
    def known_keys(self) -> set[str]:
        return {self.key_id, *map(public_id, self.known)}

    def has_issued(self, leaf: Certificate) -> bool:
        return self.certificate is not None and any(leaf.is_signed_by(load_certificate(pem)) for pem in self.known)


def load_trust_roots(
    authority: Host, now: datetime, may_have_expired: Collection[str] = ()
) -> dict[str, LoadedTrustRoot]:
    """Returns the trust roots that the authority holds. A damaged one is an error, and never a reason for a new one."""
    roots = {}
    for name, stored in authority.settings.authority_files.items():
        root = _load(name, stored, authority)
        if root is None:
            continue
        if root.certificate:
            where = _where(authority, stored.pair.public)
            _check_valid(root.certificate, where, now, may_have_expired=name in may_have_expired)
        roots[name] = root
    return roots


def check_may_create(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], *, is_bootstrap: bool) -> None:
    """Refuses to create a missing trust root unless the whole cluster is known to be new."""
    settings = cluster.authority.settings
    lacking = [stored for name, stored in settings.authority_files.items() if name not in roots]
    if not lacking:
        return
    lacks = f"The authority {cluster.authority.name} lacks {listed(stored.pair.key for stored in lacking)}"
    _check_no_earlier_pki(cluster, roots, lacks)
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


def _where(authority: Host, file: str) -> str:
    return f"On the authority {authority.name}, {PurePosixPath(authority.settings.root, file)}"


def _load(name: str, stored: TrustRootFiles, authority: Host) -> LoadedTrustRoot | None:
    try:
        if rotation := authority.found.rotations.get(name):
            return _from_rotation(name, stored, rotation, authority)
        return _from_files(stored, authority)
    except KeelsonError as error:  # Each of these messages begins with the file's name.
        advice = "Restore or replace it; a new one is never made in its place."
        raise KeelsonError(f"{_where(authority, str(error))}. {advice}") from None


def _check_valid(ca: Certificate, where: str, now: datetime, *, may_have_expired: bool) -> None:
    if now < ca.not_before:
        raise KeelsonError(f"{where} is not valid before {ca.not_before:%Y-%m-%d %H:%M} UTC.")
    if now >= ca.not_after and not may_have_expired:
        raise KeelsonError(f"{where} expired on {ca.not_after:%Y-%m-%d}. Run pki_rotate.")


def _check_no_earlier_pki(cluster: Cluster, roots: Mapping[str, LoadedTrustRoot], lacks: str) -> None:
    for host in cluster.hosts:
        if evidence := _files_of_earlier_pki(host, roots):
            raise KeelsonError(
                f"{lacks}, but {host.name} holds files from an earlier PKI ({listed(evidence, 3)}). Restore the "
                "authority from a backup, or copy the keys to it from the host that has them."
            )


def _files_of_earlier_pki(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> list[str]:
    # A user's own CA may be in place before the first run, and so may one that an interrupted first run made.
    pairs = [host.settings.layout.trust_roots[name].pair for name in roots]
    pairs += [stored.pair for name, stored in host.settings.authority_files.items() if name in roots]
    harmless = {file for pair in pairs for file in (pair.public, pair.key)}
    evidence = [file for file in host.found.files if file not in harmless]
    if host.found.marker is not None:
        evidence.append(host.settings.folder_spec.prefix + MARKER)
    return evidence


def _from_rotation(name: str, stored: TrustRootFiles, rotation: Rotation, authority: Host) -> LoadedTrustRoot:
    """Trusts the rotation's record, and not the authority's own `ca.crt`, which may hold two certificates."""
    files = (stored.pair.key, next_key(authority.settings.folder_spec.prefix, name).key)
    present = {authority.found.files.get(file, FileFacts()).key_id for file in files}
    for file, public in zip(files, (rotation.signer, rotation.new)):
        if public_id(public) not in present:
            raise KeelsonError(f"{file} is missing, or is not the key of the rotation under way")
    certificate = load_certificate(rotation.signer) if stored.subject else None
    return LoadedTrustRoot(public_id(rotation.signer), certificate, rotation.bundle, rotation)


def _from_files(stored: TrustRootFiles, authority: Host) -> LoadedTrustRoot | None:
    pair, files = stored.pair, authority.found.files
    if pair.public not in files and pair.key not in files:
        return None
    key = _sound(pair.key, files)
    if pair.public not in files and not stored.subject:
        return LoadedTrustRoot(key.key_id)  # A public key follows from the private one.
    public = _sound(pair.public, files)
    certificate = _lone_ca(pair.public, public.certificates) if stored.subject else None
    if key_ids_in(public) != {key.key_id}:
        raise KeelsonError(f"{pair.public} does not match {pair.key}")
    return LoadedTrustRoot(key.key_id, certificate, (certificate.pem,) if certificate else ())


def _sound(file: str, files: Mapping[str, FileFacts]) -> FileFacts:
    facts = files.get(file, FileFacts(problem="is missing"))
    if facts.problem:
        raise KeelsonError(f"{file} {facts.problem}")
    return facts


def _lone_ca(file: str, pems: tuple[str, ...]) -> Certificate:
    if len(pems) > 1:
        # Each would be trusted for client logins.
        raise KeelsonError(f"{file} holds {len(pems)} certificates, and must hold the signing one alone")
    if not (pems and (certificate := load_certificate(pems[0])).can_sign):
        raise KeelsonError(f"{file} is not a CA's certificate")
    return certificate
