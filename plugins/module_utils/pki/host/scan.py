"""Finds every certificate and kubeconfig below a folder, whoever made it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ...core.text import printable
from ..model.facts import FileFacts
from ..model.layout import is_key, is_kubeconfig
from ..model.plans import Permissions
from .file_facts import facts_of
from .folder import read_file

MAX_FILES = 10_000
_YAML = (".yaml", ".yml")  # k3s and RKE2 name their kubeconfigs so.
# A kubelet leaves these behind, and uses only the one that its link named -current.pem leads to.
_SUPERSEDED = re.compile(r"kubelet-(client|server)-[-\d]+\.pem")
_SUFFIXES = (".crt", ".pem", ".key", ".conf", ".kubeconfig", *_YAML)


def scan(root: Path) -> dict[str, FileFacts]:
    """Reads every certificate, key and kubeconfig below `root`.

    A kubeconfig that names its certificate or CA gets the facts of those files.
    """
    found = {}
    for count, path in enumerate(_candidates(root)):
        if count == MAX_FILES:
            raise KeelsonError(f"{root} holds more than {MAX_FILES} certificates and keys. Name a folder below it.")
        if facts := _facts(path):
            found[printable(str(path.relative_to(root)))] = _followed(facts, path.parent) if facts.paths else facts
    return found


def _candidates(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        with explain_os_errors("read", Path(error.filename)):
            raise error

    visited = {os.path.realpath(root)}  # Links can lead to one folder twice, or in a circle.
    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        visible = [Path(folder, name) for name in subfolders if not name.startswith(".")]
        subfolders.clear()
        for path in sorted(visible, key=lambda path: (path.is_symlink(), path)):
            if os.path.realpath(path) not in visited:
                visited.add(os.path.realpath(path))
                subfolders.append(path.name)
        for name in sorted(names):
            if name.endswith(_SUFFIXES) and not name.startswith(".") and not _SUPERSEDED.fullmatch(name):
                yield Path(folder, name)


def _facts(path: Path) -> FileFacts | None:
    try:
        found = read_file(path)
    except KeelsonError as error:
        return None if path.name.endswith(_YAML) else FileFacts(problem=printable(f"cannot be read. {error}"))
    if found is None:
        return None
    content, status = found
    if _only_shares_a_suffix(path.name, content):
        return None
    # A group may have been let in on purpose, but others never are.
    is_open_to_others = status.st_mode & 0o007
    accepted_mode = 0 if is_open_to_others else status.st_mode & 0o7777
    name = f"{path.name}.kubeconfig" if path.name.endswith(_YAML) else path.name
    return facts_of(name, content, status, Permissions(mode=accepted_mode))


def _only_shares_a_suffix(name: str, content: bytes) -> bool:
    """Returns whether this is some other kind of file, such as another program's .conf."""
    if name.endswith(_YAML):
        return b"client-certificate" not in content or b"current-context" not in content
    if is_kubeconfig(name):
        return b"client-certificate" not in content
    is_pem = name.endswith(".pem") and not is_key(name) and b"-----BEGIN" in content
    return is_pem and b"CERTIFICATE-" not in content


def _followed(config: FileFacts, folder: Path) -> FileFacts:
    ca_path, certificate_path, _key_path = config.paths
    certificate = _named(folder / certificate_path)
    if certificate.problem:
        return replace(config, problem=f"names a certificate that {certificate.problem}")
    trusted = _named(folder / ca_path).certificates if ca_path else config.trusted
    return replace(config, certificates=certificate.certificates, trusted=trusted)


def _named(path: Path) -> FileFacts:
    try:
        found = read_file(path)
    except KeelsonError:
        found = None
    return facts_of("named.crt", *found, Permissions()) if found else FileFacts(problem="is missing or cannot be read")
