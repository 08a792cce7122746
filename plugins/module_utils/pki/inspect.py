"""Step 1, on each host: gather public facts about its folder. Writes nothing."""

from __future__ import annotations

import platform
import re
import time
from pathlib import Path

from .access import ids_of
from .facts import facts_of
from .folder import Folder, read_file
from .identities import Pair
from .journal import Journal
from .messages import Inspection
from .scan import scan
from .settings import Settings

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_STATIC_POD = "manifests/kube-controller-manager.yaml"


def inspect(settings: Settings, *, thorough: bool = False) -> Inspection:
    folder, journal = Folder(settings.place), Journal(settings.place)
    for access in set(settings.place.access.values()):
        ids_of(access)  # so that an unknown owner shows before anything is written
    rotations = journal.rotations() if settings.stores else {}
    pointers = [Pair(pointer.file, "") for pointer in settings.pointers]
    files = {}
    for pair in (*settings.pairs, *pointers, *map(journal.next_key, rotations)):
        for file in (pair.public,) if pair.is_kubeconfig else (pair.public, pair.key):
            if found := folder.read(pair, file):
                files[file] = facts_of(file, *found, folder.access(file))
    everything = scan(folder.root) if thorough and folder.root.exists() else {}
    static_pod = read_file(folder.root / _STATIC_POD) if thorough else None
    return Inspection(
        location=f"{this_machine()}:{folder.root.resolve()}",
        now=int(time.time()),
        record=journal.record(),
        files=files,
        unfinished=tuple(pair for pair in (*settings.pairs, folder.transport) if folder.is_unfinished(pair)),
        pending=tuple(journal.pending()),
        rotations=rotations,
        lease=journal.lease(),
        all_leaves={file: facts.certificates[0] for file, facts in everything.items() if facts.certificates},
        joined_otherwise=bool((joined := journal.membership()) and joined.variables != settings.lasting),
        signs_with_bundle=bool(
            static_pod and re.search(rb"cluster-signing-[-\w]*cert-file=\S*/ca\.crt", static_pod[0])
        ),
    )


def this_machine() -> str:
    # Cloned machines share a machine id, and containers a boot id; neither shares both that and the host name.
    boot = _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
    return f"{platform.node()}:{boot}"
