"""Gathers public facts about a host's folder, and writes nothing."""

from __future__ import annotations

import platform
import time
from collections.abc import Iterable
from pathlib import Path

from ..config.settings import Settings
from ..model.facts import FileFacts, Inspection
from ..model.layout import Pair
from ..model.stored import next_key
from .file_facts import facts_of
from .folder import Folder
from .kubelet import own_credential, own_serving_certificate, pod_tokens
from .permissions import ids_of
from .scan import scan
from .state_files import StateFiles
from .static_pod import signs_with_bundle

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def inspect(settings: Settings, *, thorough: bool = False) -> Inspection:
    """Inspects the host. With `thorough`, as before a stage of a rotation, it also reads files that are not ours."""
    folder = Folder(settings.folder_spec)
    state_files = StateFiles(settings.folder_spec)
    for permissions in set(settings.folder_spec.permissions.values()):
        ids_of(permissions)  # An unknown owner must show before anything is written.
    rotations = state_files.rotations() if settings.authority_files else {}
    joined = state_files.join_state()
    kubelet_dir = settings.restart_plan.kubelet_dir if settings.node_name else ""
    kubeconfig = settings.layout.kubelet_kubeconfig if settings.layout.embeds else ""
    return Inspection(
        location=f"{this_machine()}:{folder.root.resolve()}",
        now=int(time.time()),
        marker=state_files.marker(),
        files=_our_files(settings, rotations),
        unfinished=tuple(pair for pair in (*settings.pairs, folder.transport) if folder.is_unfinished(pair)),
        pending=tuple(state_files.pending()),
        rotations=rotations,
        lease=state_files.lease(),
        all_leaves={**_all_leaves(settings), **own_serving_certificate(kubelet_dir)} if thorough else {},
        join_state_is_stale=joined is not None and joined.variables != settings.persisted_variables,
        signs_with_bundle=signs_with_bundle(folder.root),
        kubelet_credential=own_credential(folder.root, kubeconfig, kubelet_dir) if settings.node_name else None,
        pod_tokens=pod_tokens(kubelet_dir) if thorough else {},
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


def _all_leaves(settings: Settings) -> dict[str, str]:
    others = {Path(pair.public).parent for pair in settings.layout.elsewhere.values()}
    leaves = {}
    for folder in (Path(settings.root), *others):
        for file, facts in scan(folder).items() if folder.exists() else ():
            if facts.certificates:
                leaves[str(folder / file) if folder in others else file] = facts.certificates[0]
    return leaves


def this_machine() -> str:
    # Cloned machines share a machine id, and containers a boot id; neither shares both that and the host name.
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return f"{platform.node()}:{boot}"
