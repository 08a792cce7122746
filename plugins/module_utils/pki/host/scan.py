"""Finds every certificate and kubeconfig below a folder, whoever made it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ..model.facts import FileFacts
from ..model.layout import is_key, is_kubeconfig
from ..model.plans import Permissions
from .file_facts import facts_of
from .folder import read_file

MAX_FILES = 10_000
_SUFFIXES = (".crt", ".pem", ".key", ".conf", ".kubeconfig")


def scan(root: Path) -> dict[str, FileFacts]:
    """Reads every certificate, key and kubeconfig below `root`.

    A kubeconfig that names its certificate or CA gets the facts of those files.
    """
    found = {}
    for count, path in enumerate(_candidates(root)):
        if count == MAX_FILES:
            raise KeelsonError(f"{root} holds more than {MAX_FILES} certificates and keys. Name a folder below it.")
        if facts := _facts(path):
            found[str(path.relative_to(root))] = _followed(facts, path.parent) if facts.paths else facts
    return found


def _candidates(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        with explain_os_errors("read", Path(error.filename)):
            raise error

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (
            Path(folder, name) for name in sorted(names) if name.endswith(_SUFFIXES) and not name.startswith(".")
        )


def _facts(path: Path) -> FileFacts | None:
    try:
        found = read_file(path)
    except KeelsonError as error:
        return FileFacts(problem=f"cannot be read. {error}")
    if found is None:
        return None
    content, status = found
    if _only_shares_a_suffix(path.name, content):
        return None
    # A group may have been let in on purpose, but others never are.
    is_open_to_others = status.st_mode & 0o007
    accepted_mode = 0 if is_open_to_others else status.st_mode & 0o7777
    return facts_of(path.name, content, status, Permissions(mode=accepted_mode))


def _only_shares_a_suffix(name: str, content: bytes) -> bool:
    """Returns whether this is some other kind of file, such as another program's .conf."""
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
