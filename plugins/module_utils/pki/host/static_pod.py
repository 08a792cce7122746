"""Reads a host's static pods, and points the controller manager's at a file that never holds more than one CA.

kubeadm has it sign with the trust file, and it exits at its start if that is a bundle. One that kubeadm sets up during
a rotation signs with the certificate in ca.key, as `cluster.publish` explains.
"""

from __future__ import annotations

import re
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from posixpath import normpath

from ...core.errors import KeelsonError
from ...core.files import write_atomically
from ..model.layout import CONTROLLER_MANAGER_POD
from .folder import read_file

with suppress(ImportError):  # The module's own check names a missing library.
    import yaml

_SIGNING_FLAG = re.compile(rb"(cluster-signing-[-\w]*cert-file=\S*/)ca\.(?:crt|key)\b")


@dataclass(frozen=True)
class StaticPod:
    name: str
    namespace: str
    host_paths: frozenset[str]


def static_pods(root: Path) -> dict[str, StaticPod]:
    pods = {}
    for manifest in sorted(root.glob("manifests/[!.]*")):  # The kubelet reads every file there that is not hidden.
        with suppress(KeelsonError, yaml.YAMLError, LookupError, TypeError, AttributeError, StopIteration):
            pod = next(filter(None, yaml.safe_load_all((read_file(manifest) or (b"",))[0])))
            metadata, volumes = pod["metadata"], pod["spec"].get("volumes") or ()
            paths = frozenset(normpath(volume["hostPath"]["path"]) for volume in volumes if "hostPath" in volume)
            pods[str(metadata["name"])] = StaticPod(
                str(metadata["name"]), metadata.get("namespace") or "default", paths
            )
    return pods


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
