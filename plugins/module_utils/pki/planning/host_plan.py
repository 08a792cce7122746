"""Works out one host's share of the plan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from ...core.errors import KeelsonError
from ...core.notices import Code, Notice
from ...core.outcomes import Action
from ...core.text import listed
from ..model.layout import CONTROLLER_MANAGER_POD, KUBELET, SELF_SIGNED, HostGroup, title
from ..model.plans import Authority, Change, DistributedFile, FileKind, HostPlan, Leaf
from ..model.stored import JOIN_STATE, MARKER, FolderMarker
from ..x509.certificates import load_certificate, subject_of
from .clusters import Host
from .reissue import MISSING, OTHER_TRUST, Cause, Fault, due_on
from .trust_roots import LoadedTrustRoot, key_ids_in
from .verdicts import (
    Verdict,
    installed_certificate,
    is_leftover,
    is_ours,
    is_rotated_by_kubelet,
    judge_copy,
    judge_kubeconfig,
    judge_leaf,
    kubelet_faults,
)

File = TypeVar("File")


def plan_host(
    host: Host, authority: Authority, roots: Mapping[str, LoadedTrustRoot], now: datetime, probes: Sequence[Leaf] = ()
) -> HostPlan:
    """Plans the host's files, or refuses the host if its folder belongs to another PKI."""
    check_marker(host)
    _check_same_pki(host, roots)
    wanted_leaves, warnings = _with_kept_sans(host, roots)

    copies = {copy: judge_copy(copy, host, roots.get(copy.trust_root)) for copy in _copies(host, roots)}
    leaves = {leaf: judge_leaf(leaf, host, roots, now) for leaf in wanted_leaves}
    kubeconfigs = {wanted: judge_kubeconfig(wanted, host) for wanted in host.settings.kubeconfigs_by_path}
    verdicts = [*copies.values(), *leaves.values(), *kubeconfigs.values()]

    if signing_file := _new_signing_file(host, roots):
        fault = Fault(f"it is to sign with {signing_file}, since the trust file becomes a bundle")
        verdicts.append(Verdict("StaticPod", CONTROLLER_MANAGER_POD, (fault,)))
    verdicts += _verdicts_of_probes(probes)
    removals, of_removals = _kubelets_expiring_pair(host, now)
    verdicts += of_removals
    for_the_kubelet = [leaf for leaf in leaves if kubelet_faults(leaf, host, roots, now)]
    issue, retrust = _issue_or_retrust(leaves, for_the_kubelet, host)
    return HostPlan(
        host=host.name,
        folder_spec=host.settings.folder_spec,
        marker=_marker(host),
        authority=authority,
        changes=(*(verdict.change for verdict in verdicts), *_housekeeping(host)),
        issue=(*issue, *probes),
        removals=removals,
        copies=_due_copies(copies, signing_file),
        kubeconfigs_by_path=_faulty(kubeconfigs),
        retrust=retrust,
        actions=_restarts(verdicts, host, _files_in_rotation(copies, host, authority)),
        updates_join_state=host.found.join_state_is_stale,
        unfinished=host.found.unfinished,
        warnings=(*warnings, *_shorter_lives(leaves, host, roots)),
        kubelet_credential=host.found.kubelet_credential if for_the_kubelet else None,
        signing_file=signing_file,
    )


def _verdicts_of_probes(probes: Sequence[Leaf]) -> list[Verdict]:
    reason = Fault("it will show that the servers refuse the old CA", Cause.MISSING)
    return [Verdict("Certificate", probe.pair.public, (reason,)) for probe in probes]


def _kubelets_expiring_pair(host: Host, now: datetime) -> tuple[tuple[str, ...], list[Verdict]]:
    """Returns the files of a self-signed certificate near its end. The kubelet makes a new one if it finds none."""
    pem, settings = host.found.kubelet_self_signed, host.settings
    if not pem or not load_certificate(pem).ends_within(timedelta(settings.options.warn_days), now):
        return (), []
    key, public = (f"{settings.restart_plan.kubelet_dir}/{file}" for file in (SELF_SIGNED.key, SELF_SIGNED.public))
    reason = f"it ends on {load_certificate(pem).not_after:%Y-%m-%d}, so it is removed for the kubelet to make anew"
    return (key, public), [Verdict("Certificate", public, (Fault(reason),), restarts=(KUBELET,))]


def _due_copies(copies: Mapping[DistributedFile, Verdict], signing_file: str) -> tuple[DistributedFile, ...]:
    return tuple(copy for copy, verdict in copies.items() if verdict.faults or copy.file == signing_file)


def _issue_or_retrust(
    leaves: Mapping[Leaf, Verdict], for_the_kubelet: Collection[Leaf], host: Host
) -> tuple[tuple[Leaf, ...], tuple[Leaf, ...]]:
    """Returns the leaves that need a new certificate, and the kubeconfigs that keep theirs but need other CAs."""
    issue, retrust = [], []
    for leaf in _faulty(leaves):
        names_its_credential = is_rotated_by_kubelet(leaf, host)
        if leaf in for_the_kubelet or not names_its_credential:
            issue.append(leaf)
        if names_its_credential and OTHER_TRUST in leaves[leaf].faults:
            retrust.append(leaf)
    return tuple(issue), tuple(retrust)


def _new_signing_file(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> str:
    """Returns the file that the controller manager's static pod must sign with from now on, if that changes."""
    layout = host.settings.layout
    is_rotating = layout.client_ca in roots and roots[layout.client_ca].rotation
    if is_rotating and host.found.signs_with_bundle and HostGroup.CONTROL_PLANE in host.groups:
        return layout.trust_roots[layout.client_ca].signing
    return ""


def _shorter_lives(
    leaves: Mapping[Leaf, Verdict], host: Host, roots: Mapping[str, LoadedTrustRoot]
) -> Iterator[Notice]:
    """Says when a longer validity takes effect, since that alone reissues nothing."""
    renewals = []
    for leaf, verdict in leaves.items():
        certificate, issuer = installed_certificate(leaf, host), roots.get(leaf.issuer)
        if certificate and issuer and issuer.certificate and not verdict.faults:
            life = certificate.not_after - certificate.not_before
            could_last_longer = certificate.not_after + timedelta(1) < issuer.certificate.not_after
            if life < timedelta(leaf.days - 1) and could_last_longer:
                renewals.append(due_on(leaf, certificate))
    if renewals:
        yield Code.PKI_SHORTER_LIFE.notice(
            f"On {host.name}, {len(renewals)} certificates have a shorter life than `pki_leaf_days` or their `days` "
            f"ask for. Each gets the longer one when it is next renewed, the first from {min(renewals):%Y-%m-%d}."
        )


def check_marker(host: Host) -> None:
    """Refuses a folder that was set up for another `pki_cluster`."""
    recorded = host.found.marker.cluster if host.found.marker else ""
    if recorded and recorded != host.cluster:
        raise KeelsonError(
            f"{host.settings.root} on {host.name} belongs to {title(recorded)}, but the inventory puts the host in "
            f"{title(host.cluster)}. Correct `pki_cluster`; to rename the cluster, "
            f"delete {_own_file(host, MARKER)} on its hosts."
        )


def _check_same_pki(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> None:
    foreign = [file for name, root in roots.items() for file in _foreign_files(name, root, host)]
    if foreign and not host.may_rejoin:
        own = host.found.kubelet_credential
        also = f" That also replaces the kubelet's own certificate in {own.certificate_file}." if own else ""
        raise KeelsonError(
            f"{listed(foreign, 3)} in {host.settings.root} come from another PKI than the authority's. If the "
            "authority was rebuilt, restore it from a backup. If the host missed a rotation, or is to join this "
            f"cluster, run pki_renew with -e pki_rejoin={host.name}.{also}"
        )


def _foreign_files(name: str, root: LoadedTrustRoot, host: Host) -> Iterator[str]:
    pair = host.settings.layout.trust_roots[name].pair
    sound = {file: facts for file, facts in host.found.files.items() if not facts.problem}
    for file in (pair.public, pair.key):
        if file in sound and not key_ids_in(sound[file]) <= root.known_keys:
            yield file
    if pair.public not in sound:  # Only the host's leaves can then tell which PKI it belongs to.
        yield from _foreign_leaves(name, root, host)


def _foreign_leaves(name: str, root: LoadedTrustRoot, host: Host) -> Iterator[str]:
    for leaf in host.settings.leaves:
        certificate = installed_certificate(leaf, host)
        if (
            leaf.issuer == name
            and certificate
            and not root.has_issued(certificate)
            and not is_leftover(leaf, host, root)
        ):
            yield leaf.pair.public


def _copies(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> list[DistributedFile]:
    """Lists the trust roots' files that the host needs.

    A rotation also reaches those that it has but does not need, which would otherwise be left foreign.
    """
    copies = {copy.file: copy for copy in host.settings.copies}
    rotating = [name for name, root in roots.items() if root.rotation]
    for name in rotating:
        pair = host.settings.layout.trust_roots[name].pair
        for kind, file in ((FileKind.KEY, pair.key), (FileKind.BUNDLE, pair.public)):
            if file in host.found.files:
                copies.setdefault(file, DistributedFile(name, kind, file))
    return [replace(copy, carries_certificate=_is_for_kubeadm(copy, host, rotating)) for copy in copies.values()]


def _is_for_kubeadm(copy: DistributedFile, host: Host, rotating: Collection[str]) -> bool:
    """Returns whether kubeadm hands this key to a control plane that joins, whose controller manager signs with it."""
    return bool(copy.signing) and copy.trust_root in rotating and HostGroup.CONTROL_PLANE in host.groups


def _with_kept_sans(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> tuple[list[Leaf], list[Notice]]:
    """Returns the host's leaves with the SANs that they have beyond the inventory's, and a notice for each such."""
    leaves = []
    warnings = []
    for leaf in host.settings.leaves:
        kept = _kept_sans(leaf, host, roots.get(leaf.issuer))
        leaves.append(replace(leaf, sans=(*leaf.sans, *kept)))
        if kept:
            text = f"{leaf.pair.public} on {host.name} keeps SANs that the inventory lacks: {listed(kept)}."
            warnings.append(Code.PKI_KEPT_SANS.notice(f"{text} Add them to the inventory, or to `pki_drop_sans`."))
    return leaves, warnings


def _kept_sans(leaf: Leaf, host: Host, issuer: LoadedTrustRoot | None) -> list[str]:
    certificate = installed_certificate(leaf, host)
    if certificate is None or issuer is None:
        return []
    surplus = sorted(certificate.hosts - set(leaf.sans))
    if not surplus or not issuer.has_issued(certificate):  # Otherwise a host could choose its own names.
        return []
    return [san for san in surplus if not host.settings.drop_sans.covers(san)]


def _faulty(verdicts: Mapping[File, Verdict]) -> tuple[File, ...]:
    return tuple(file for file, verdict in verdicts.items() if verdict.faults)


def _files_in_rotation(copies: Iterable[DistributedFile], host: Host, authority: Authority) -> set[str]:
    if host.found.marker is None:
        return set()
    return {copy.file for copy in copies if copy.trust_root in authority.rotations}


def _restarts(verdicts: Iterable[Verdict], host: Host, in_rotation: Collection[str]) -> tuple[str, ...]:
    """Returns the restarts that the changed files make due. Nothing can be using a file that the host never had."""
    due: set[str] = set()
    for verdict in verdicts:
        may_be_in_use = not verdict.is_missing or is_ours(host, verdict.file) or verdict.file in in_rotation
        if may_be_in_use and any(fault.cause is not Cause.ONLY_FOR_KUBEADM for fault in verdict.faults):
            due.update(host.settings.actions.get(verdict.file, ()), verdict.restarts)
        if verdict.faults:  # A pod that mounts a file keeps the old one, even if it reads it again.
            due.update(host.found.static_pods.get(verdict.file, ()))
    return tuple(sorted(due))


def _marker(host: Host) -> FolderMarker:
    files = set(host.found.marker.leaves if host.found.marker else ())
    files |= {leaf.pair.public for leaf in host.settings.leaves}
    files |= {kubeconfig.file for kubeconfig in host.settings.kubeconfigs_by_path}
    leaves = {leaf.pair.public: leaf for leaf in host.settings.leaves}
    subjects = {file: tuple(sorted(subject_of(leaf))) for file, leaf in leaves.items() if leaf.keeps_subject}
    key_types = {file: leaf.instead_of_key_type for file, leaf in leaves.items() if leaf.instead_of_key_type}
    return FolderMarker(host.cluster, tuple(sorted(files)), subjects, key_types)


def _own_file(host: Host, name: str) -> str:
    return host.settings.folder_spec.prefix + name


def _housekeeping(host: Host) -> Iterator[Change]:
    """Yields the changes to our own records, and to what an interrupted run left behind."""
    if host.found.marker is None:
        yield Change("Record", _own_file(host, MARKER), Action.CREATED, (MISSING.text,))
    elif host.found.marker != _marker(host):
        reason = "what it says of the cluster or its certificates has changed"
        yield Change("Record", _own_file(host, MARKER), Action.UPDATED, (reason,))
    if host.found.join_state_is_stale:
        yield Change("Record", _own_file(host, JOIN_STATE), Action.UPDATED, ("the inventory has changed",))
    if host.found.unfinished:
        files = listed(pair.public for pair in host.found.unfinished)
        yield Change("Folder", host.settings.root, Action.UPDATED, (f"finishes an interrupted run's work on {files}",))
