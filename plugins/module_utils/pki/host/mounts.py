"""Finds the pods that hold a file of the PKI folder because they mount it, as kube-vip mounts admin.conf."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ...core.errors import KeelsonError
from ..config.settings import Settings
from ..model.layout import COMPONENTS, is_our_record
from ..model.stored import MARKER
from .static_pod import static_pods


def static_pods_by_file(settings: Settings, files: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Returns the static pods that mount each file. The components' own restarts follow from the layout."""
    pods = [pod for pod in static_pods(Path(settings.root)).values() if pod.name not in COMPONENTS]
    by_file = {}
    for file in _in_use(settings, files) if pods else ():
        paths = set(_mount_points(settings, file))
        if holders := tuple(pod.name for pod in pods if paths & pod.host_paths):
            by_file[file] = holders
    return by_file


def written_at(settings: Settings, files: Iterable[str]) -> dict[str, int]:
    """Returns when each path that a pod could mount last got a new file, since we began to keep the folder."""
    times: dict[str, int] = {}
    with suppress(OSError, KeelsonError):
        since = Path(settings.root, settings.folder_spec.prefix, MARKER).stat().st_mtime
        for file in _in_use(settings, files):
            if (written := Path(settings.root, file).stat().st_mtime) >= since:
                for path in _mount_points(settings, file):
                    times[path] = max(int(written), times.get(path, 0))
    return times


def _in_use(settings: Settings, files: Iterable[str]) -> list[str]:
    """Leaves out the files that only we and the controller manager read, and those that are yet to move in."""
    signing = {trust_root.signing for trust_root in settings.layout.trust_roots.values()}
    names = [file for file in files if file not in signing and not is_our_record(file)]
    return [file for file in names if Path(settings.root, file).exists()]


def _mount_points(settings: Settings, file: str) -> Iterator[str]:
    """Yields the file and its folders up to the root. A pod that mounts more, such as all of /etc, is not after it."""
    root, path = Path(settings.root), Path(settings.root, file)
    spellings = [path]
    for link in filter(Path.is_symlink, root.iterdir()):  # kubespray links pki to ssl.
        with suppress(ValueError):
            spellings.append(link / Path(os.path.realpath(path)).relative_to(os.path.realpath(link)))
    for spelling in spellings:
        folders = [folder for folder in spelling.parents if folder.is_relative_to(root)] or [spelling.parent]
        yield from map(str, (spelling, *folders))
