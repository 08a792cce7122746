"""Checks what the authority sent against the plan, and puts it in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import PRIVATE, PUBLIC, locked, write_atomically
from ...core.outcomes import Outcome, Report
from ..model.facts import KubeletCredential
from ..model.layout import CONTROLLER_MANAGER_POD, Pair
from ..model.plans import DistributedFile, FileKind, HostPlan, Leaf, SignedBundle
from ..x509.certificates import load_certificate, public_id
from ..x509.differences import differences
from ..x509.key_transport import unseal
from ..x509.keys import DamagedError, is_key_for, load_private, private_pem
from ..x509.kubeconfigs import Kubeconfig, render_by_path, trusting
from .folder import Folder
from .state_files import StateFiles
from .static_pod import sign_with

_OVERLAP = "Another run may have replaced it. Run again."


def install(host_plan: HostPlan, signed: SignedBundle, variables: str = "") -> Report:
    """Writes the host's files. One that fails does not stop the others. A joined host renews from `variables`."""
    folder = Folder(host_plan.folder_spec)
    failures = {}
    with locked(folder.root):
        _write_records(host_plan, variables)
        for pair in host_plan.unfinished:
            folder.finish(pair)
        for file, write in _writes(folder, host_plan, signed):
            try:
                write()
            except KeelsonError as error:
                failures[file] = error
        if not failures:
            for pair in (*host_plan.unfinished, *(leaf.pair for leaf in host_plan.issue), folder.transport):
                folder.tidy(pair)
    outcomes = []
    for change in host_plan.changes:
        planned = change.outcome(host_plan.host)
        outcomes.append(Outcome.failure(planned.ref, failures[change.file]) if change.file in failures else planned)
    return Report(tuple(outcomes))


def _write_records(host_plan: HostPlan, variables: str) -> None:
    """Writes our own records before any other file, so that a kill in between loses nothing."""
    state_files = StateFiles(host_plan.folder_spec)
    state_files.write_marker(host_plan.marker)  # A half-filled folder is then known to be ours.
    if host_plan.actions:
        state_files.write_pending({**dict.fromkeys(host_plan.actions, False), **state_files.pending()})
    # A joined host's timer would otherwise undo the changes.
    if host_plan.updates_join_state and (joined := state_files.join_state()):
        state_files.write_join_state(replace(joined, variables=variables))


def _writes(folder: Folder, host_plan: HostPlan, signed: SignedBundle) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yields each write, with the file whose outcome it decides."""
    for copy in host_plan.copies:
        yield copy.file, partial(_install_copy, folder, copy, signed)
        if copy.file == host_plan.signing_file:
            yield CONTROLLER_MANAGER_POD, partial(sign_with, folder.root, copy.file)
    for leaf in host_plan.issue:
        yield leaf.pair.public, partial(_install_leaf, folder, leaf, signed, host_plan.kubelet_credential)
    for by_path in host_plan.kubeconfigs_by_path:
        yield by_path.file, partial(folder.write, by_path.file, render_by_path(by_path))
    for leaf in host_plan.retrust:
        yield leaf.pair.public, partial(_retrust, folder, leaf, signed)
    for file in host_plan.removals:
        yield host_plan.removals[-1], partial(folder.remove, file)
    for change in host_plan.changes:
        for file in change.repair:
            yield change.file, partial(folder.repair, file)


def _install_copy(folder: Folder, copy: DistributedFile, signed: SignedBundle) -> None:
    public, pair = signed.signers[copy.trust_root], Pair(copy.signing or copy.file, copy.file)
    if copy.kind is not FileKind.KEY:
        folder.write(copy.file, (signed.bundles[copy.trust_root] if copy.kind is FileKind.BUNDLE else public).encode())
        return
    key = folder.content(pair, copy.file)
    if not is_key_for(key, public_id(public)):
        key = unseal(signed.sealed_keys[copy.file], folder.staged_key(folder.transport) or b"", copy.file)
    elif not copy.carries_certificate:
        folder.repair(copy.file)
        return
    if key is None or not is_key_for(key, public_id(public)):
        raise KeelsonError(f"It was not sealed to this host's transport key. {_OVERLAP}")
    if copy.carries_certificate:
        key = private_pem(load_private(key)) + public.encode()
    if copy.signing:
        folder.stage_key(pair, key)
        folder.swap(pair, public.encode())
    else:
        folder.write(copy.file, key)


def _install_leaf(folder: Folder, leaf: Leaf, signed: SignedBundle, own: KubeletCredential | None) -> None:
    certificate = load_certificate(signed.certificates[leaf.pair.public])
    issuer = load_certificate(signed.signers[leaf.issuer])
    if wrong := list(differences(leaf, certificate, issuer)):
        raise KeelsonError(f"The authority issued something else than was ordered: {'; '.join(wrong)}.")
    if certificate.not_before > datetime.now(timezone.utc):
        raise KeelsonError("It is not valid yet by this host's clock. Correct the clock here or on the authority.")
    key = folder.staged_key(leaf.pair)
    if key is None or not is_key_for(key, certificate.key_id):
        if is_key_for(_installed_key(folder, leaf), certificate.key_id):
            return  # An overlapping run got a certificate for the same key, and was faster.
        raise KeelsonError(f"The key that was staged for it is gone. {_OVERLAP}")
    if own and own.kubeconfig == leaf.pair.public:
        _replace_kubelet_credential(own, certificate.pem.encode(), key)
        if own.is_named:
            return
    with_chain = "".join((certificate.pem, *leaf.chain)).encode()
    if leaf.server:
        config = Kubeconfig(leaf.server, signed.bundles[leaf.server_ca].encode(), with_chain, key)
        folder.write(leaf.pair.public, config.render(leaf.common_name))
    else:
        folder.swap(leaf.pair, with_chain)


def _replace_kubelet_credential(own: KubeletCredential, certificate: bytes, key: bytes) -> None:
    if own.key_file == own.certificate_file:
        write_atomically(Path(own.key_file), certificate + key, PRIVATE)
    else:  # The certificate goes last, since a rerun judges by it.
        write_atomically(Path(own.key_file), key, PRIVATE)
        write_atomically(Path(own.certificate_file), certificate, PUBLIC)


def _retrust(folder: Folder, leaf: Leaf, signed: SignedBundle) -> None:
    kubeconfig = folder.content(leaf.pair, leaf.pair.public) or b""
    folder.write(leaf.pair.public, trusting(kubeconfig, signed.bundles[leaf.server_ca]))


def _installed_key(folder: Folder, leaf: Leaf) -> bytes | None:
    if not leaf.server:
        return folder.content(leaf.pair, leaf.pair.key)
    with suppress(DamagedError):
        return Kubeconfig.parse(folder.content(leaf.pair, leaf.pair.public) or b"").key
    return None
