"""Gathers public facts about a host's folder, and writes nothing. This is step 1 of a run."""

from __future__ import annotations

import platform
import re
import time
from collections.abc import Iterable
from pathlib import Path

from ..config.settings import Settings
from ..model.facts import FileFacts, Inspection
from ..model.layout import Pair
from ..model.stored import next_key
from .file_facts import facts_of
from .folder import Folder, read_file
from .permissions import ids_of
from .scan import scan
from .state_files import StateFiles

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_STATIC_POD = "manifests/kube-controller-manager.yaml"


def inspect(settings: Settings, *, thorough: bool = False) -> Inspection:
    """Inspects the host. With `thorough`, as before a stage of a rotation, it also reads files that are not ours."""
    folder = Folder(settings.folder_spec)
    state_files = StateFiles(settings.folder_spec)
    for permissions in set(settings.folder_spec.permissions.values()):
        ids_of(permissions)  # An unknown owner must show before anything is written.
    rotations = state_files.rotations() if settings.authority_files else {}
    joined = state_files.join_state()
    return Inspection(
        location=f"{this_machine()}:{folder.root.resolve()}",
        now=int(time.time()),
        marker=state_files.marker(),
        files=_our_files(settings, rotations),
        unfinished=tuple(pair for pair in (*settings.pairs, folder.transport) if folder.is_unfinished(pair)),
        pending=tuple(state_files.pending()),
        rotations=rotations,
        lease=state_files.lease(),
        all_leaves=_all_leaves(folder.root) if thorough else {},
        join_state_is_stale=joined is not None and joined.variables != settings.persisted_variables,
        signs_with_bundle=thorough and _signs_with_bundle(folder.root),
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


def _all_leaves(root: Path) -> dict[str, str]:
    files = scan(root) if root.exists() else {}
    return {file: facts.certificates[0] for file, facts in files.items() if facts.certificates}


def _signs_with_bundle(root: Path) -> bool:
    static_pod = read_file(root / _STATIC_POD)
    return bool(static_pod and re.search(rb"cluster-signing-[-\w]*cert-file=\S*/ca\.crt", static_pod[0]))


def this_machine() -> str:
    # Cloned machines share a machine id, and containers a boot id; neither shares both that and the host name.
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return f"{platform.node()}:{boot}"
