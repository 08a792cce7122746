"""Points the controller manager's static pod at a file that never holds more than one CA.

kubeadm has it sign with the trust file, and it exits at its start if that is a bundle.
"""

from __future__ import annotations

import re
import stat
from pathlib import Path, PurePosixPath

from ...core.files import write_atomically
from ..model.layout import CONTROLLER_MANAGER_POD
from .folder import read_file

_SIGNING_FLAG = re.compile(rb"(cluster-signing-[-\w]*cert-file=\S*/)ca\.crt\b")


def signs_with_bundle(root: Path) -> bool:
    found = read_file(root / CONTROLLER_MANAGER_POD)
    return bool(found and _SIGNING_FLAG.search(found[0]))


def sign_with(root: Path, signing_file: str) -> None:
    """Changes the flag's value alone, so that the rest of the manifest stays as its author wrote it."""
    if found := read_file(root / CONTROLLER_MANAGER_POD):
        manifest, status = found
        name = PurePosixPath(signing_file).name.encode()
        edited = _SIGNING_FLAG.sub(lambda flag: flag[1] + name, manifest)
        write_atomically(root / CONTROLLER_MANAGER_POD, edited, stat.S_IMODE(status.st_mode))
