"""Finds every certificate and kubeconfig below a folder, whoever made it."""

from __future__ import annotations

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.files import explain_os_errors
from ...core.text import printable
from ..model.facts import FileFacts
from ..model.layout import is_key, is_kubeconfig
from ..model.plans import Permissions
from ..x509.kubeconfigs import NO_CLIENT_CERTIFICATE, other_logins
from .file_facts import facts_of
from .folder import read_file

MAX_FILES = 10_000
_YAML = (".yaml", ".yml")  # k3s and RKE2 name their kubeconfigs so.
_KUBECTLS = "config"
# A kubelet leaves these behind, and uses only the one that its link named -current.pem leads to.
_SUPERSEDED = re.compile(r"kubelet-(client|server)-[-\d]+\.pem")
_SUFFIXES = (".crt", ".pem", ".key", ".conf", ".kubeconfig", *_YAML)


def scan(root: Path, is_left_out: Callable[[Path], bool] = lambda _path: False) -> dict[str, FileFacts]:
    """Reads every certificate, key and kubeconfig below `root`, or the one file that it is.

    A kubeconfig that names its certificate or CA gets the facts of those files. Its other users are `FILE#USER`.
    """
    files = {}
    folder, paths = (root.parent, [root]) if root.is_file() else (root, candidates(root))
    for path in filterfalse(is_left_out, paths):
        for user, facts in _facts(path, is_named=path == root).items():
            name = printable(f"{path.relative_to(folder)}{user}")
            files[name] = _followed(facts, path.parent) if facts.paths else facts
    return files


def candidates(root: Path) -> Iterator[Path]:
    for count, path in enumerate(_candidates(root)):
        if count == MAX_FILES:
            raise KeelsonError(f"{root} holds more than {MAX_FILES} certificates and keys. Name a folder below it.")
        yield path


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
            if _may_hold_a_certificate(name):
                yield Path(folder, name)


def _may_hold_a_certificate(name: str) -> bool:
    is_in_use = not name.startswith(".") and not _SUPERSEDED.fullmatch(name)
    return is_in_use and (name.endswith(_SUFFIXES) or name == _KUBECTLS)


def _facts(path: Path, *, is_named: bool) -> dict[str, FileFacts]:
    """Returns the file's own facts under an empty name, and those of a kubeconfig's other users."""
    is_yaml = path.name.endswith(_YAML) or path.name == _KUBECTLS
    try:
        content, status = read_file(path) or (b"", None)
    except KeelsonError as error:
        return {} if is_yaml and not is_named else {"": FileFacts(problem=printable(f"cannot be read. {error}"))}
    name = _name_of_its_kind(path.name, content)
    if status is None or name is None:
        return {}
    return _facts_by_user(name, content, status)


def _facts_by_user(name: str, content: bytes, status: os.stat_result) -> dict[str, FileFacts]:
    # A group may have been let in on purpose, but others never are.
    permissions = Permissions(mode=0 if status.st_mode & 0o007 else status.st_mode & 0o7777)
    logins = other_logins(content.removeprefix(BOM_UTF8)) if is_kubeconfig(name) else {}
    facts = {f"#{user}": facts_of(name, login, status, permissions) for user, login in logins.items()}
    own = facts_of(name, content, status, permissions)
    # The current user may log in by other means, or the file may name none.
    return facts if logins and own.problem == NO_CLIENT_CERTIFICATE else {"": own, **facts}


def _name_of_its_kind(name: str, content: bytes) -> str | None:
    """Returns a name whose suffix says how to read the file, or None for another kind, such as a program's .conf."""
    has_login = b"client-certificate" in content
    if is_kubeconfig(name):
        return name if has_login else None
    if name.endswith((".crt", ".pem", ".key")):
        is_pem = name.endswith(".pem") and not is_key(name) and b"-----BEGIN" in content
        return None if is_pem and b"CERTIFICATE-" not in content else name
    if has_login and b"users" in content and b"clusters" in content:
        return f"{name}.kubeconfig"
    return f"{name}.crt" if content.lstrip().startswith(b"-----BEGIN CERTIFICATE") else None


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
