"""Judges each file of a host: is it right, can the host repair it, or must it be replaced?"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from ...core.errors import KeelsonError
from ...core.outcomes import Action
from ...core.text import listed, quoted
from ..model.facts import FileFacts
from ..model.plans import Change, DistributedFile, FileKind, KubeconfigByPath, Leaf
from ..x509.certificates import Certificate, load_certificate, public_id, subject_of
from .clusters import Host
from .reissue import MISSING, OTHER_TRUST, Cause, Fault, age, damaged, has_other_trust, reasons_to_issue, too_long
from .trust_roots import LoadedTrustRoot, key_ids_in


@dataclass(frozen=True)
class Verdict:
    """What is wrong with one file or pair. `faults` need the authority, while `repairs` need only the host."""

    kind: str
    file: str
    faults: tuple[Fault, ...] = ()
    repairs: tuple[tuple[str, str], ...] = ()  # Each is a file and the reason for its repair.
    restarts: tuple[str, ...] = ()  # These read the file, which is not one of the layout's.

    @property
    def is_missing(self) -> bool:
        return [fault.cause for fault in self.faults] == [Cause.MISSING]

    @property
    def change(self) -> Change:
        if self.faults:
            action = Action.CREATED if self.is_missing else Action.UPDATED
            return Change(self.kind, self.file, action, tuple(fault.text for fault in self.faults))
        if self.repairs:
            reasons = tuple(reason for _file, reason in self.repairs)
            return Change(self.kind, self.file, Action.UPDATED, reasons, repair=tuple(dict(self.repairs)))
        return Change(self.kind, self.file, Action.UNCHANGED)


def judge_copy(copy: DistributedFile, host: Host, root: LoadedTrustRoot | None) -> Verdict:
    """Judges a host's copy of a trust root's file. `root` is None while the trust root has yet to be created."""
    kind = _kind_of(copy, host)
    facts = host.found.files.get(copy.file)
    if facts is None:
        return Verdict(kind, copy.file, (MISSING,))
    if facts.problem:
        return Verdict(kind, copy.file, (damaged(f"it {facts.problem}"),))
    if root is None:
        return Verdict(kind, copy.file, repairs=_repairs(host, copy.file))
    if _is_current(copy, facts, root):
        return Verdict(kind, copy.file, tuple(_faults_for_kubeadm(copy, facts, root)), _repairs(host, copy.file))
    if not key_ids_in(facts) <= root.known_keys:
        return Verdict(kind, copy.file, (Fault("it is of an earlier PKI"),))
    if root.rotation:
        return Verdict(kind, copy.file, (Fault(f"the rotation is at its stage {root.rotation.stage.label}"),))
    return Verdict(kind, copy.file, (Fault("the authority has another certificate for the same key"),))


def _faults_for_kubeadm(copy: DistributedFile, facts: FileFacts, root: LoadedTrustRoot) -> Iterator[Fault]:
    """Yields what would keep kubeadm from signing, or from joining a control plane, during a rotation."""
    if root.certificate is None:
        return
    if copy.kind is FileKind.BUNDLE and facts.certificates[0] != root.bundle[0]:
        yield Fault("the CA that signs is to come first", Cause.ONLY_FOR_KUBEADM)
    if copy.carries_certificate and facts.carries != root.certificate.pem:
        yield Fault("it is to hold its certificate too", Cause.ONLY_FOR_KUBEADM)


def judge_leaf(leaf: Leaf, host: Host, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> Verdict:
    """Judges a certificate with its key, and refuses to replace one that is not ours without consent."""
    file = leaf.pair.public
    kind = "Kubeconfig" if leaf.pair.is_kubeconfig else "Certificate"
    repairs = _repairs(host, file, leaf.pair.key)
    issuer = roots.get(leaf.issuer)
    own_faults = kubelet_faults(leaf, host, roots, now)
    _check_same_node(leaf, host, own_faults)
    if issuer and is_rotated_by_kubelet(leaf, host):
        trust_faults = _trust_faults(leaf, host.found.files[file], roots)
        return Verdict(kind, file, (*trust_faults, *own_faults), repairs)

    certificate = installed_certificate(leaf, host)
    faults = [*reasons_to_issue(leaf, host.found.files, roots), *too_long(leaf, certificate, now)]
    own_doing = _causes_of_rotation(leaf, certificate, roots)
    if not is_leftover(leaf, host, issuer):
        _check_may_replace(host, (file, leaf.pair.key), [fault for fault in faults if fault.cause not in own_doing])
    if certificate and issuer and issuer.certificate:
        faults += age(leaf, certificate, issuer.certificate, now)
    faults += own_faults
    _check_holds_nothing_else(host, file, faults)
    return Verdict(kind, file, tuple(faults), repairs)


def kubelet_faults(leaf: Leaf, host: Host, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> list[Fault]:
    """Returns why the kubelet's own certificate must be replaced. One that is merely old, it renews by itself."""
    own, issuer = host.found.kubelet_credential, roots.get(leaf.issuer)
    if not (own and own.kubeconfig == leaf.pair.public and issuer and issuer.certificate):
        return []
    certificate = load_certificate(own.certificate)
    what = f"the kubelet's own certificate in {own.certificate_file}"
    if not issuer.has_issued(certificate):
        return [Fault(f"{what} is signed by a CA that the cluster does not trust")]
    # A kubelet renews it by 90% of its life, so by now it has failed to.
    is_overdue = certificate.not_after - now < (certificate.not_after - certificate.not_before) / 12
    if is_overdue and certificate.not_after < issuer.certificate.not_after:
        return [Fault(f"{what} ends on {certificate.not_after:%Y-%m-%d}")]
    if not certificate.is_signed_by(issuer.certificate):
        return [Fault(f"{what} is signed by the old CA")]
    return []


def judge_kubeconfig(wanted: KubeconfigByPath, host: Host) -> Verdict:
    facts = host.found.files.get(wanted.file)
    faults = []
    if facts is None:
        faults.append(MISSING)
    elif facts.problem:
        faults.append(damaged(f"it {facts.problem}"))
    elif (facts.server, facts.paths) != (wanted.server, wanted.paths):
        faults.append(Fault(f"it does not name {wanted.server} and its own files"))
    _check_may_replace(host, (wanted.file,), faults)
    _check_holds_nothing_else(host, wanted.file, faults)
    return Verdict("Kubeconfig", wanted.file, tuple(faults), _repairs(host, wanted.file))


def installed_certificate(leaf: Leaf, host: Host) -> Certificate | None:
    pems = host.found.files.get(leaf.pair.public, FileFacts()).certificates
    return load_certificate(pems[0]) if pems else None


def is_rotated_by_kubelet(leaf: Leaf, host: Host) -> bool:
    """Returns whether this is a kubeconfig that names credentials which the kubelet renews by itself."""
    facts = host.found.files.get(leaf.pair.public, FileFacts())
    return bool(facts.paths) and leaf.common_name == f"system:node:{host.settings.node_name}"


def is_leftover(leaf: Leaf, host: Host, issuer: LoadedTrustRoot | None) -> bool:
    """Returns whether this is a dead login of ours that `kubeadm reset` left behind, as it does not know the file."""
    identity, certificate = host.settings.identities.get(leaf.pair.public), installed_certificate(leaf, host)
    if not (identity and identity.is_optional and identity.server and certificate and issuer):
        return False
    return certificate.subject == subject_of(leaf) and not issuer.has_issued(certificate)


def is_ours(host: Host, file: str) -> bool:
    return host.found.marker is not None and file in host.found.marker.leaves


def _kind_of(copy: DistributedFile, host: Host) -> str:
    if copy.kind is FileKind.KEY:
        return "Key"
    return "CertificateAuthority" if copy.trust_root in host.settings.layout.ca_names else "PublicKey"


def _is_current(copy: DistributedFile, facts: FileFacts, root: LoadedTrustRoot) -> bool:
    if copy.kind is FileKind.KEY:
        return facts.key_id == root.key_id
    if root.certificate is None:
        return key_ids_in(facts) == {root.key_id, *map(public_id, root.bundle)}
    if copy.kind is FileKind.BUNDLE:
        return set(facts.certificates) == set(root.bundle)
    return set(facts.certificates) == {root.certificate.pem}


def _trust_faults(leaf: Leaf, kubeconfig: FileFacts, roots: Mapping[str, LoadedTrustRoot]) -> tuple[Fault, ...]:
    embeds_its_ca = bool(kubeconfig.trusted)
    return (OTHER_TRUST,) if embeds_its_ca and has_other_trust(leaf, kubeconfig, roots) else ()


def _causes_of_rotation(
    leaf: Leaf, certificate: Certificate | None, roots: Mapping[str, LoadedTrustRoot]
) -> set[Cause]:
    """Returns the faults that a rotation of ours explains. Mending those takes no consent."""
    issuer = roots.get(leaf.issuer)
    if not (certificate and issuer and issuer.has_issued(certificate)):
        return set()
    causes = set()
    if issuer.rotation:
        causes.add(Cause.OTHER_ISSUER)
    if leaf.server_ca in roots and roots[leaf.server_ca].rotation:
        causes.add(Cause.OTHER_TRUST)
    return causes


def _check_may_replace(host: Host, files: tuple[str, ...], faults: Sequence[Fault]) -> None:
    in_the_way = set(files) & host.found.files.keys()
    if faults and in_the_way and not is_ours(host, files[0]) and not (host.settings.take_over or host.may_rejoin):
        reasons = "; ".join(fault.text for fault in faults)
        raise KeelsonError(
            f"Another tool made {listed(in_the_way)} in {host.settings.root}, which would be replaced "
            f"({files[0]}: {reasons}). Make the inventory match, or set `pki_take_over`."
        )


def _check_same_node(leaf: Leaf, host: Host, own_faults: Sequence[Fault]) -> None:
    """Refuses to give a kubelet the identity of another Node, with which it could not touch its own."""
    own = host.found.kubelet_credential
    if own is None or not own_faults or host.settings.take_over:
        return
    subject = load_certificate(own.certificate).subject
    if f"CN={leaf.common_name}" not in subject:
        raise KeelsonError(
            f"The kubelet's own certificate in {own.certificate_file} is for {listed(map(quoted, subject))}, and would "
            f"be replaced by one for {leaf.common_name}. Correct `pki_node_name`, or set `pki_take_over`."
        )


def _check_holds_nothing_else(host: Host, file: str, faults: Sequence[Fault]) -> None:
    if faults and host.found.files.get(file, FileFacts()).has_other_entries:
        raise KeelsonError(
            f"{host.settings.root}/{file} must be replaced ({faults[0].text}), "
            "but it also holds other clusters or users. Move it away."
        )


def _repairs(host: Host, *files: str) -> tuple[tuple[str, str], ...]:
    repairs = []
    for file in files:
        facts = host.found.files.get(file, FileFacts())
        if facts.wrong_permissions:
            repairs.append((file, f"{file} {facts.wrong_permissions}"))
        if facts.has_bom:
            repairs.append((file, f"{file} starts with a byte order mark"))
    return tuple(repairs)
