"""Works out one host's share of the plan. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from ..core.errors import KeelsonError
from ..core.outcomes import Action, listed
from .anchors import Trusted
from .certificates import load_certificate
from .folder import RECORD
from .identities import ANCHORS, KUBELET_LOGIN, Anchor, Role
from .inventory import Host, title
from .judge import MISSING, reasons_to_issue
from .messages import Authority, Change, FileFacts, Leaf, Order, Record


@dataclass(frozen=True)
class _Verdict:
    """One file or pair: `faults` need the authority, `repairs` only the host."""

    kind: str
    file: str
    faults: tuple[str, ...] = ()
    repairs: tuple[tuple[str, str], ...] = ()

    @property
    def change(self) -> Change:
        reasons = self.faults or tuple(reason for _file, reason in self.repairs)
        action = Action.CREATED if reasons == (MISSING,) else Action.UPDATED if reasons else Action.UNCHANGED
        return Change(self.kind, self.file, action, reasons, () if self.faults else tuple(dict(self.repairs)))


def order_for(host: Host, authority: Authority, held: Mapping[str, Trusted], now: datetime) -> Order:
    """Raises if the host's folder belongs to another PKI."""
    check_record(host)
    is_authority = Role.AUTHORITY in host.roles
    issuers = {leaf.issuer for leaf in host.settings.leaves}
    trusts = [a for a in ANCHORS.values() if is_authority or a.name in issuers or set(a.trusted_by) & set(host.roles)]
    shares = [a for a in ANCHORS.values() if is_authority or set(a.key_shared_with) & set(host.roles)]
    _check_same_pki(host, held)
    public = {anchor.name: _public_verdict(anchor, host, held.get(anchor.name)) for anchor in trusts}
    keys = {anchor.name: _file_verdict("Key", anchor.pair.key, host) for anchor in shares}
    leaves = {leaf: _leaf_verdict(leaf, host, held.get(leaf.issuer), now) for leaf in host.settings.leaves}
    verdicts = [*public.values(), *keys.values(), *leaves.values()]
    return Order(
        host=host.name,
        root=host.settings.root,
        record=_record(host),
        authority=authority,
        changes=(*(verdict.change for verdict in verdicts), *_housekeeping(host)),
        issue=tuple(leaf for leaf, verdict in leaves.items() if verdict.faults),
        trust=tuple(name for name, verdict in public.items() if verdict.faults),
        share=tuple(name for name, verdict in keys.items() if verdict.faults and not is_authority),
        unfinished=host.found.unfinished,
    )


def check_record(host: Host) -> None:
    recorded = host.found.record.cluster if host.found.record else ""
    if recorded and recorded != host.cluster:
        raise KeelsonError(
            f"{host.settings.root} on {host.name} belongs to {title(recorded)}, but the inventory puts the host in "
            f"{title(host.cluster)}. Correct `pki_cluster`; to rename the cluster, delete {RECORD} on its hosts."
        )


def _check_same_pki(host: Host, held: Mapping[str, Trusted]) -> None:
    foreign = [file for name, trusted in held.items() for file in _foreign_files(ANCHORS[name], trusted, host)]
    if foreign:
        raise KeelsonError(
            f"{listed(foreign, 3)} in {host.settings.root} come from another PKI than the authority's. If the "
            "authority was rebuilt, restore it from a backup. If the host is to join this cluster, empty its folder."
        )


def _foreign_files(anchor: Anchor, trusted: Trusted, host: Host) -> Iterator[str]:
    files = {file: facts for file, facts in host.found.files.items() if not facts.problem}
    for file in (anchor.pair.public, anchor.pair.key):
        if file in files and _key_ids(files[file]) != {trusted.key_id}:
            yield file
    if anchor.pair.public not in files and trusted.certificate:  # then only its leaves can tell whose the host is
        for leaf in host.settings.leaves:
            pems = files.get(leaf.pair.public, FileFacts()).certificates
            if leaf.issuer == anchor.name and pems and not load_certificate(pems[0]).is_signed_by(trusted.certificate):
                yield leaf.pair.public


def _key_ids(facts: FileFacts) -> set[str]:
    return {load_certificate(pem).key_id for pem in facts.certificates} or {facts.key_id}


def _file_verdict(kind: str, file: str, host: Host) -> _Verdict:
    facts = host.found.files.get(file)
    if facts is None or facts.problem:
        return _Verdict(kind, file, (f"damaged: it {facts.problem}" if facts else MISSING,))
    return _Verdict(kind, file, repairs=_repairs(host, file))


def _public_verdict(anchor: Anchor, host: Host, trusted: Trusted | None) -> _Verdict:
    verdict = _file_verdict("CertificateAuthority" if anchor.common_name else "PublicKey", anchor.pair.public, host)
    certificate = trusted.certificate if trusted else None
    if certificate and not verdict.faults and host.found.files[verdict.file].certificates != (certificate.pem,):
        return _Verdict(verdict.kind, verdict.file, ("the authority has another certificate for the same key",))
    return verdict


def _leaf_verdict(leaf: Leaf, host: Host, trusted: Trusted | None, now: datetime) -> _Verdict:
    file, facts = leaf.pair.public, host.found.files.get(leaf.pair.public)
    kind = "Kubeconfig" if leaf.pair.is_kubeconfig else "Certificate"
    faults: tuple[str, ...] = (MISSING,)
    if facts and trusted and trusted.certificate:
        is_rotated = leaf.pair == KUBELET_LOGIN and not facts.embedded
        faults = () if is_rotated else tuple(reasons_to_issue(leaf, host.found.files, trusted.certificate, now))
    if faults and facts and facts.has_other_entries:
        raise KeelsonError(
            f"{host.settings.root}/{file} must be replaced ({faults[0]}), but it also holds other clusters or users. "
            "Move it away."
        )
    in_the_way = {file, leaf.pair.key} & host.found.files.keys()
    is_ours = host.found.record is not None and file in host.found.record.leaves
    if faults and in_the_way and not is_ours and not host.settings.take_over:
        raise KeelsonError(
            f"Another tool made {listed(in_the_way)} in {host.settings.root}, which would be replaced "
            f"({file}: {'; '.join(faults)}). Make the inventory match, or set `pki_take_over`."
        )
    return _Verdict(kind, file, faults, _repairs(host, file, leaf.pair.key))


def _repairs(host: Host, *files: str) -> tuple[tuple[str, str], ...]:
    found = [(file, host.found.files[file]) for file in files if file in host.found.files]
    return (
        *((file, f"{file} is open to other users") for file, facts in found if facts.exposed),
        *((file, f"{file} starts with a byte order mark") for file, facts in found if facts.has_bom),
    )


def _record(host: Host) -> Record:
    earlier = host.found.record.leaves if host.found.record else ()
    return Record(host.cluster, tuple(sorted({*earlier, *(leaf.pair.public for leaf in host.settings.leaves)})))


def _housekeeping(host: Host) -> Iterator[Change]:
    if host.found.record is None:
        yield Change("Record", RECORD, Action.CREATED, (MISSING,))
    elif host.found.record != _record(host):
        yield Change("Record", RECORD, Action.UPDATED, ("it lacks the cluster's name or a new certificate's",))
    if host.found.unfinished:
        files = listed(pair.public for pair in host.found.unfinished)
        yield Change("Folder", host.settings.root, Action.UPDATED, (f"finishes an interrupted run's work on {files}",))
