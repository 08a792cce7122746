"""Works out one host's share of the plan. Pure."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from ..core.errors import KeelsonError
from ..core.outcomes import Action, listed
from .anchors import Trusted, key_ids_in
from .certificates import Certificate, load_certificate, public_id
from .inventory import Host, title
from .journal import MEMBERSHIP, RECORD
from .judge import MISSING, OTHER_ISSUER, OTHER_TRUST, age, reasons_to_issue
from .messages import Authority, Change, Copy, FileFacts, Form, Leaf, Order, Pointer, Record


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
    _check_same_pki(host, held)
    copies = {copy: _copy_verdict(copy, host, held.get(copy.anchor)) for copy in _copies(host, held)}
    kept = {leaf: _kept_sans(leaf, host, held.get(leaf.issuer)) for leaf in host.settings.leaves}
    wanted = [replace(leaf, sans=(*leaf.sans, *sans)) for leaf, sans in kept.items()]
    leaves = {leaf: _leaf_verdict(leaf, host, held.get(leaf.issuer), now) for leaf in wanted}
    pointers = {pointer: _pointer_verdict(pointer, host) for pointer in host.settings.pointers}
    verdicts = [*copies.values(), *leaves.values(), *pointers.values()]
    in_rotation = {copy.file for copy in copies if host.found.record and copy.anchor in authority.rotations}
    faulty = [leaf for leaf, verdict in leaves.items() if verdict.faults]
    return Order(
        host=host.name,
        place=host.settings.place,
        record=_record(host),
        authority=authority,
        changes=(*(verdict.change for verdict in verdicts), *_housekeeping(host)),
        issue=tuple(leaf for leaf in faulty if not _is_the_kubelets(leaf, host)),
        copies=tuple(copy for copy, verdict in copies.items() if verdict.faults),
        pointers=tuple(pointer for pointer, verdict in pointers.items() if verdict.faults),
        retrust=tuple(leaf.pair.public for leaf in faulty if _is_the_kubelets(leaf, host)),
        actions=tuple(sorted({action for verdict in verdicts for action in _actions(verdict, host, in_rotation)})),
        variables=host.settings.lasting if host.found.joined_otherwise else "",
        unfinished=host.found.unfinished,
        warnings=tuple(
            f"{leaf.pair.public} on {host.name} keeps SANs that the inventory lacks: {listed(sans)}. "
            "Add them to the inventory, or to `pki_drop_sans`."
            for leaf, sans in kept.items()
            if sans
        ),
    )


def check_record(host: Host) -> None:
    recorded = host.found.record.cluster if host.found.record else ""
    if recorded and recorded != host.cluster:
        raise KeelsonError(
            f"{host.settings.root} on {host.name} belongs to {title(recorded)}, but the inventory puts the host in "
            f"{title(host.cluster)}. Correct `pki_cluster`; to rename the cluster, "
            f"delete {_record_file(host)} on its hosts."
        )


def _check_same_pki(host: Host, held: Mapping[str, Trusted]) -> None:
    foreign = [file for name, trusted in held.items() for file in _foreign_files(name, trusted, host)]
    if foreign:
        raise KeelsonError(
            f"{listed(foreign, 3)} in {host.settings.root} come from another PKI than the authority's. If the "
            "authority was rebuilt, restore it from a backup. If the host is to join this cluster, empty its folder."
        )


def _foreign_files(name: str, trusted: Trusted, host: Host) -> Iterator[str]:
    pair, known = host.settings.layout.anchors[name].pair, {trusted.key_id, *map(public_id, trusted.known)}
    files = {file: facts for file, facts in host.found.files.items() if not facts.problem}
    yield from (file for file in (pair.public, pair.key) if file in files and not key_ids_in(files[file]) <= known)
    if pair.public not in files:  # then only its leaves can tell whose the host is
        for leaf in (leaf for leaf in host.settings.leaves if leaf.issuer == name):
            if (certificate := _installed(leaf, host)) and not trusted.has_issued(certificate):
                yield leaf.pair.public


def _copies(host: Host, held: Mapping[str, Trusted]) -> list[Copy]:
    """A rotation also reaches the files that a host has but does not need, which would else be left foreign."""
    copies = {copy.file: copy for copy in host.settings.copies}
    for anchor in (host.settings.layout.anchors[name] for name, trusted in held.items() if trusted.rotation):
        for form, file in ((Form.KEY, anchor.pair.key), (Form.BUNDLE, anchor.pair.public)):
            if file in host.found.files:
                copies.setdefault(file, Copy(anchor.name, form, file))
    return list(copies.values())


def _copy_verdict(copy: Copy, host: Host, trusted: Trusted | None) -> _Verdict:
    is_ca = bool(host.settings.layout.anchors[copy.anchor].subject)
    kind = "Key" if copy.form is Form.KEY else "CertificateAuthority" if is_ca else "PublicKey"
    facts = host.found.files.get(copy.file)
    if facts is None or facts.problem:
        return _Verdict(kind, copy.file, (f"damaged: it {facts.problem}" if facts else MISSING,))
    if trusted is None or _is_current(copy, facts, trusted):
        return _Verdict(kind, copy.file, repairs=_repairs(host, copy.file))
    if trusted.rotation:
        return _Verdict(kind, copy.file, (f"the rotation is at its stage {trusted.rotation.stage.name.lower()}",))
    return _Verdict(kind, copy.file, ("the authority has another certificate for the same key",))


def _is_current(copy: Copy, facts: FileFacts, trusted: Trusted) -> bool:
    if copy.form is Form.KEY:
        return facts.key_id == trusted.key_id
    if trusted.certificate:
        return set(facts.certificates) == set(trusted.bundle if copy.form is Form.BUNDLE else [trusted.certificate.pem])
    return key_ids_in(facts) == {trusted.key_id, *map(public_id, trusted.bundle)}


def _kept_sans(leaf: Leaf, host: Host, trusted: Trusted | None) -> list[str]:
    """Only from a certificate that our CA signed, or a host could choose its own names."""
    certificate = _installed(leaf, host)
    surplus = sorted(certificate.hosts - set(leaf.sans)) if certificate else []
    is_genuine = surplus and certificate and trusted and trusted.has_issued(certificate)
    return [san for san in surplus if is_genuine and not host.settings.drop_sans.covers(san)]


def _leaf_verdict(leaf: Leaf, host: Host, trusted: Trusted | None, now: datetime) -> _Verdict:
    file, facts = leaf.pair.public, host.found.files.get(leaf.pair.public)
    kind, repairs = "Kubeconfig" if leaf.pair.is_kubeconfig else "Certificate", _repairs(host, file, leaf.pair.key)
    if facts and trusted and _is_the_kubelets(leaf, host):
        is_stale = facts.trusted and set(facts.trusted) != set(trusted.bundle)
        return _Verdict(kind, file, (OTHER_TRUST,) if is_stale else (), repairs)
    faults = reasons_to_issue(leaf, host.found.files, trusted) if trusted else [MISSING]
    certificate = _installed(leaf, host)
    # To renew or rotate what matches the inventory takes no consent.
    is_rotating = certificate and trusted and trusted.rotation and trusted.has_issued(certificate)
    own_doing = (OTHER_TRUST, OTHER_ISSUER.format(leaf.issuer)) if is_rotating else ()
    _check_may_replace(host, (file, leaf.pair.key), [fault for fault in faults if fault not in own_doing])
    if certificate and trusted and trusted.certificate:
        faults += age(certificate, trusted.certificate, now)
    _check_alone(host, file, faults)
    return _Verdict(kind, file, tuple(faults), repairs)


def _pointer_verdict(pointer: Pointer, host: Host) -> _Verdict:
    facts, faults = host.found.files.get(pointer.file), []
    if facts is None or facts.problem:
        faults.append(f"damaged: it {facts.problem}" if facts else MISSING)
    elif (facts.server, facts.paths) != (pointer.server, pointer.paths):
        faults.append(f"it does not name {pointer.server} and its own files")
    _check_may_replace(host, (pointer.file,), faults)
    _check_alone(host, pointer.file, faults)
    return _Verdict("Kubeconfig", pointer.file, tuple(faults), _repairs(host, pointer.file))


def _check_may_replace(host: Host, files: tuple[str, ...], faults: list[str]) -> None:
    in_the_way = set(files) & host.found.files.keys()
    if faults and in_the_way and not _is_ours(host, files[0]) and not host.settings.take_over:
        raise KeelsonError(
            f"Another tool made {listed(in_the_way)} in {host.settings.root}, which would be replaced "
            f"({files[0]}: {'; '.join(faults)}). Make the inventory match, or set `pki_take_over`."
        )


def _check_alone(host: Host, file: str, faults: list[str]) -> None:
    if faults and host.found.files.get(file, FileFacts()).has_other_entries:
        raise KeelsonError(
            f"{host.settings.root}/{file} must be replaced ({faults[0]}), but it also holds other clusters or users. "
            "Move it away."
        )


def _installed(leaf: Leaf, host: Host) -> Certificate | None:
    pems = host.found.files.get(leaf.pair.public, FileFacts()).certificates
    return load_certificate(pems[0]) if pems else None


def _is_the_kubelets(leaf: Leaf, host: Host) -> bool:
    """A kubelet that rotates its credentials keeps them in files of its own."""
    facts = host.found.files.get(leaf.pair.public, FileFacts())
    return bool(facts.paths) and leaf.common_name == f"system:node:{host.settings.node_name}"


def _is_ours(host: Host, file: str) -> bool:
    return host.found.record is not None and file in host.found.record.leaves


def _actions(verdict: _Verdict, host: Host, in_rotation: set[str]) -> set[str]:
    """Nothing can be using a file that the host never had."""
    is_new = verdict.faults == (MISSING,) and not (_is_ours(host, verdict.file) or verdict.file in in_rotation)
    return host.settings.actions.get(verdict.file, set()) if verdict.faults and not is_new else set()


def _repairs(host: Host, *files: str) -> tuple[tuple[str, str], ...]:
    found = [(file, host.found.files[file]) for file in files if file in host.found.files]
    return (
        *((file, f"{file} {facts.wrong_access}") for file, facts in found if facts.wrong_access),
        *((file, f"{file} starts with a byte order mark") for file, facts in found if facts.has_bom),
    )


def _record(host: Host) -> Record:
    earlier = host.found.record.leaves if host.found.record else ()
    files = [leaf.pair.public for leaf in host.settings.leaves] + [pointer.file for pointer in host.settings.pointers]
    return Record(host.cluster, tuple(sorted({*earlier, *files})))


def _record_file(host: Host) -> str:
    return host.settings.place.records + RECORD


def _housekeeping(host: Host) -> Iterator[Change]:
    if host.found.record is None:
        yield Change("Record", _record_file(host), Action.CREATED, (MISSING,))
    elif host.found.record != _record(host):
        reason = "it lacks the cluster's name or a new certificate's"
        yield Change("Record", _record_file(host), Action.UPDATED, (reason,))
    if host.found.joined_otherwise:
        yield Change("Record", host.settings.place.records + MEMBERSHIP, Action.UPDATED, ("the inventory has changed",))
    if host.found.unfinished:
        files = listed(pair.public for pair in host.found.unfinished)
        yield Change("Folder", host.settings.root, Action.UPDATED, (f"finishes an interrupted run's work on {files}",))
