"""Finds every certificate and kubeconfig below a folder, whoever made it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..core.errors import KeelsonError
from ..core.files import explained
from .facts import facts_of
from .folder import read_file
from .identities import is_key, is_kubeconfig
from .messages import Access, FileFacts

MAX_FILES = 10_000
_SUFFIXES = (".crt", ".pem", ".key", ".conf", ".kubeconfig")


def scan(root: Path) -> dict[str, FileFacts]:
    """Keys too. A kubeconfig that names its certificate or CA gets the facts of those files."""
    found = {}
    for count, path in enumerate(_candidates(root)):
        if count == MAX_FILES:
            raise KeelsonError(f"{root} holds more than {MAX_FILES} certificates and keys. Name a folder below it.")
        if facts := _facts(path):
            found[str(path.relative_to(root))] = _followed(facts, path.parent) if facts.paths else facts
    return found


def _candidates(root: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        with explained("read", Path(error.filename)):
            raise error

    for folder, subfolders, names in os.walk(root, onerror=fail):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (
            Path(folder, name) for name in sorted(names) if name.endswith(_SUFFIXES) and not name.startswith(".")
        )


def _facts(path: Path) -> FileFacts | None:
    """None for a file that only shares a suffix with ours, such as another program's .conf."""
    try:
        found = read_file(path)
    except KeelsonError as error:
        return FileFacts(problem=f"cannot be read. {error}")
    if found is None or (is_kubeconfig(path.name) and b"client-certificate" not in found[0]):
        return None
    if (
        path.suffix == ".pem"
        and not is_key(path.name)
        and b"-----BEGIN" in found[0]
        and b"CERTIFICATE-" not in found[0]
    ):
        return None
    # A group may have been let in on purpose; others never.
    return facts_of(path.name, *found, Access(mode=0 if found[1].st_mode & 0o007 else found[1].st_mode & 0o7777))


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
    return facts_of("named.crt", *found, Access()) if found else FileFacts(problem="is missing or cannot be read")
