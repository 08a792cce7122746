"""Searches a host for what still depends on the keys that a rotation is about to drop."""

from __future__ import annotations

import glob
import pwd
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.errors import KeelsonError
from ...core.text import printable
from ..config.settings import Settings
from ..model.calls import Retiring
from ..model.facts import HostDependants
from ..model.layout import is_key, is_our_record
from ..x509.dependence import dependence
from .folder import read_file
from .kubelet import own_serving_certificate, pod_tokens
from .scan import candidates

_NETWORK_PLUGINS = "/etc/cni/net.d"
_NAMED_FILE = re.compile(rb"""(?:client-certificate|certificate-authority|tokenFile)["']?:[ \t]*["']?([^\s"',]+)""")


def search(settings: Settings, retiring: Retiring) -> HostDependants:
    kubelet_dir = settings.restart_plan.kubelet_dir if settings.node_name else ""
    files = {}
    for path in dict.fromkeys([*_in_pki_folders(settings), *_in_other_folders(settings)]):
        if need := dependence(_with_named_files(path), retiring):
            files[printable(str(path))] = need
    for file, certificate in own_serving_certificate(kubelet_dir).items():
        if need := dependence(certificate.encode(), retiring):
            files[file] = need
    return HostDependants(files, pod_tokens(kubelet_dir))


def _in_pki_folders(settings: Settings) -> Iterator[Path]:
    for folder in filter(Path.exists, settings.folders):
        yield from (path for path in candidates(folder) if not (is_key(path.name) or is_our_record(path.name)))


def _in_other_folders(settings: Settings) -> Iterator[Path]:
    """Yields the files of network plugins, and those beside each user's kubeconfig."""
    folders = [match for pattern in settings.options.search_paths for match in glob.glob(pattern)]  # noqa: PTH207
    # With a `pki_root` of its own, a host may share its machine with other clusters and with their administrators.
    if settings.root == settings.layout.root:
        homes = {user.pw_dir for user in pwd.getpwall()} | set(map(str, Path("/home").glob("*")))
        folders += [_NETWORK_PLUGINS, *(f"{home}/.kube" for home in sorted(homes))]
    for folder in map(Path, folders):
        with suppress(OSError):
            yield from [folder] if folder.is_file() else sorted([*folder.glob("*"), *folder.glob("*/*")])


def _with_named_files(path: Path) -> bytes:
    """Returns a file's content, and that of the files which it names if it is a kubeconfig."""
    content = _content(path)
    named = [path.parent / name.decode(errors="replace") for name in _NAMED_FILE.findall(content)]
    return b"\n".join([content, *map(_content, named)])


def _content(path: Path) -> bytes:
    with suppress(KeelsonError, ValueError):  # It is a folder, a program or a dead link.
        if found := read_file(path):
            return found[0]
    return b""
