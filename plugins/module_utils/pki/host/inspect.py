"""Gathers public facts about a host's folder, and writes nothing."""

from __future__ import annotations

import os
import platform
import time
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone
from pathlib import Path

from ..config.settings import Settings
from ..model.facts import FileFacts, Inspection
from ..model.layout import Pair, is_key, is_our_record
from ..model.stored import next_key
from ..x509.certificates import load_certificate
from .file_facts import facts_of
from .folder import Folder
from .kubelet import own_credential, self_signed_certificate
from .mounts import static_pods_by_file, written_at
from .permissions import ids_of
from .scan import scan
from .state_files import StateFiles
from .static_pod import signs_with_bundle

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def inspect(settings: Settings) -> Inspection:
    folder = Folder(settings.folder_spec)
    state_files = StateFiles(settings.folder_spec)
    for permissions in set(settings.folder_spec.permissions.values()):
        ids_of(permissions)  # An unknown owner must show before anything is written.
    rotations = state_files.rotations() if settings.authority_files else {}
    joined = state_files.join_state()
    kubelet_dir = settings.restart_plan.kubelet_dir if settings.node_name else ""
    kubeconfig = settings.layout.kubelet_kubeconfig if settings.layout.embeds else ""
    files = _our_files(settings, rotations)
    return Inspection(
        location=f"{this_machine()}:{folder.root.resolve()}",
        now=int(time.time()),
        marker=state_files.marker(),
        files=files,
        unfinished=tuple(pair for pair in (*settings.pairs, folder.transport) if folder.is_unfinished(pair)),
        pending=tuple(state_files.pending()),
        rotations=rotations,
        lease=state_files.lease(),
        other_certificates=_other_certificates(settings),
        join_state_is_stale=joined is not None and joined.variables != settings.persisted_variables,
        signs_with_bundle=signs_with_bundle(folder.root),
        kubelet_credential=own_credential(folder.root, kubeconfig, kubelet_dir) if settings.node_name else None,
        kubelet_self_signed=self_signed_certificate(kubelet_dir),
        static_pods=static_pods_by_file(settings, files),
        written_at=written_at(settings, files),
    )


def _our_files(settings: Settings, rotating: Iterable[str]) -> dict[str, FileFacts]:
    folder = Folder(settings.folder_spec)
    pairs = list(settings.pairs)
    pairs += [Pair(kubeconfig.file, "") for kubeconfig in settings.kubeconfigs_by_path]
    pairs += [next_key(settings.folder_spec.prefix, name) for name in rotating]
    files = {}
    for pair in pairs:
        for file in (pair.public,) if pair.is_kubeconfig else (pair.public, pair.key):
            if found := folder.read(pair, file):
                files[file] = facts_of(file, *found, folder.permissions(file))
    return files


def _other_certificates(settings: Settings) -> dict[str, str]:
    """Returns the certificates in the PKI's folders that no run renews, if they end within `pki_warn_days`."""
    files = [leaf.pair.public for leaf in settings.leaves] + [config.file for config in settings.kubeconfigs_by_path]
    files += [trust_root.pair.public for trust_root in settings.layout.trust_roots.values()]
    files += [copy.file for copy in settings.copies]
    ours = {os.path.realpath(Path(settings.root, file)) for file in files}

    def is_left_out(path: Path) -> bool:
        return is_key(path.name) or is_our_record(path.name) or os.path.realpath(path) in ours

    horizon = datetime.now(timezone.utc) + timedelta(settings.options.warn_days)
    ending = {}
    for folder in filter(Path.exists, settings.folders):
        for file, facts in scan(folder, is_left_out).items():
            if facts.certificates and load_certificate(facts.certificates[0]).not_after < horizon:
                ending[str(folder / file)] = facts.certificates[0]
    return ending


def this_machine() -> str:
    # Cloned machines share a machine id, and containers a boot id; neither shares both that and the host name.
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return f"{platform.node()}:{boot}"
