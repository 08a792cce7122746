"""Works out one host's share of the plan."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from ...core.errors import KeelsonError
from ...core.outcomes import Action
from ...core.text import listed
from ..model.facts import FileFacts
from ..model.layout import CONTROLLER_MANAGER_POD, HostGroup, title
from ..model.plans import Authority, Change, DistributedFile, FileKind, HostPlan, Leaf
from ..model.stored import JOIN_STATE, MARKER, FolderMarker
from ..x509.certificates import public_id
from .clusters import Host
from .reissue import MISSING, OTHER_TRUST, Fault
from .trust_roots import LoadedTrustRoot, key_ids_in
from .verdicts import (
    Verdict,
    installed_certificate,
    is_ours,
    is_rotated_by_kubelet,
    judge_copy,
    judge_kubeconfig,
    judge_leaf,
    kubelet_faults,
)

File = TypeVar("File")


def plan_host(host: Host, authority: Authority, roots: Mapping[str, LoadedTrustRoot], now: datetime) -> HostPlan:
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
    for_the_kubelet = [leaf for leaf in leaves if kubelet_faults(leaf, host, roots, now)]
    issue, retrust = _issue_or_retrust(leaves, for_the_kubelet, host)
    return HostPlan(
        host=host.name,
        folder_spec=host.settings.folder_spec,
        marker=_marker(host),
        authority=authority,
        changes=(*(verdict.change for verdict in verdicts), *_housekeeping(host)),
        issue=issue,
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


def _shorter_lives(leaves: Mapping[Leaf, Verdict], host: Host, roots: Mapping[str, LoadedTrustRoot]) -> Iterator[str]:
    """Says when a longer validity takes effect, since that alone reissues nothing."""
    renewals = []
    for leaf, verdict in leaves.items():
        certificate, issuer = installed_certificate(leaf, host), roots.get(leaf.issuer)
        if certificate and issuer and issuer.certificate and not verdict.faults:
            life = certificate.not_after - certificate.not_before
            could_last_longer = certificate.not_after + timedelta(1) < issuer.certificate.not_after
            if life < timedelta(leaf.days - 1) and could_last_longer:
                renewals.append(certificate.not_before + life * 2 / 3)
    if renewals:
        yield (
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
    if foreign:
        raise KeelsonError(
            f"{listed(foreign, 3)} in {host.settings.root} come from another PKI than the authority's. If the "
            "authority was rebuilt, restore it from a backup. If the host is to join this cluster, empty its folder."
        )


def _foreign_files(name: str, root: LoadedTrustRoot, host: Host) -> Iterator[str]:
    pair = host.settings.layout.trust_roots[name].pair
    known_keys = {root.key_id, *map(public_id, root.known)}
    sound = {file: facts for file, facts in host.found.files.items() if not facts.problem}
    for file in (pair.public, pair.key):
        if file in sound and not key_ids_in(sound[file]) <= known_keys:
            yield file
    if pair.public not in sound:  # Only the host's leaves can then tell which PKI it belongs to.
        yield from _foreign_leaves(name, root, host)


def _foreign_leaves(name: str, root: LoadedTrustRoot, host: Host) -> Iterator[str]:
    for leaf in host.settings.leaves:
        certificate = installed_certificate(leaf, host)
        if leaf.issuer == name and certificate and not root.has_issued(certificate):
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
    return list(copies.values())


def _with_kept_sans(host: Host, roots: Mapping[str, LoadedTrustRoot]) -> tuple[list[Leaf], list[str]]:
    """Returns the host's leaves with the SANs that they have beyond the inventory's, and a warning for each such."""
    leaves = []
    warnings = []
    for leaf in host.settings.leaves:
        kept = _kept_sans(leaf, host, roots.get(leaf.issuer))
        leaves.append(replace(leaf, sans=(*leaf.sans, *kept), server=_server_of(leaf, host)))
        if kept:
            warnings.append(
                f"{leaf.pair.public} on {host.name} keeps SANs that the inventory lacks: {listed(kept)}. "
                "Add them to the inventory, or to `pki_drop_sans`."
            )
    return leaves, warnings


def _server_of(leaf: Leaf, host: Host) -> str | None:
    found = host.found.files.get(leaf.pair.public, FileFacts()).server
    return found if found and host.settings.layout.keeps_servers else leaf.server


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
        if verdict.faults and may_be_in_use:
            due |= host.settings.actions.get(verdict.file, set())
    return tuple(sorted(due))


def _marker(host: Host) -> FolderMarker:
    files = set(host.found.marker.leaves if host.found.marker else ())
    files |= {leaf.pair.public for leaf in host.settings.leaves}
    files |= {kubeconfig.file for kubeconfig in host.settings.kubeconfigs_by_path}
    return FolderMarker(host.cluster, tuple(sorted(files)))


def _own_file(host: Host, name: str) -> str:
    return host.settings.folder_spec.prefix + name


def _housekeeping(host: Host) -> Iterator[Change]:
    """Yields the changes to our own records, and to what an interrupted run left behind."""
    if host.found.marker is None:
        yield Change("Record", _own_file(host, MARKER), Action.CREATED, (MISSING.text,))
    elif host.found.marker != _marker(host):
        reason = "it lacks the cluster's name or a new certificate's"
        yield Change("Record", _own_file(host, MARKER), Action.UPDATED, (reason,))
    if host.found.join_state_is_stale:
        yield Change("Record", _own_file(host, JOIN_STATE), Action.UPDATED, ("the inventory has changed",))
    if host.found.unfinished:
        files = listed(pair.public for pair in host.found.unfinished)
        yield Change("Folder", host.settings.root, Action.UPDATED, (f"finishes an interrupted run's work on {files}",))
