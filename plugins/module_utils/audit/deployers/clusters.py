"""Works out which cluster a deployer's objects go to. Those of one cluster are joined."""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ...core.document import at
from ..model.subjects import Subject

_OWN_CLUSTER = ("https://kubernetes.default.svc", "in-cluster")


def destination_of(deployer: Subject) -> str:
    """Returns the scope of another cluster, or nothing if the objects go to the deployer's own."""
    if kubeconfig := at(deployer.value, "spec.kubeConfig"):
        return f"{deployer.scope} {deployer.namespace} {json.dumps(kubeconfig, sort_keys=True)}"
    destination = at(deployer.value, "spec.destination.server") or at(deployer.value, "spec.destination.name")
    return f"cluster {destination}" if destination and str(destination).rstrip("/") not in _OWN_CLUSTER else ""


def cluster_folders(deployers: Sequence[Subject]) -> Callable[[str], str]:
    """Plain files are taken for one cluster's, but no cluster has two deployers of one name. So the folders at which
    the paths of such namesakes part are clusters of their own. The function gives a file's, or nothing.
    """
    files: dict[tuple[str, str, str], set[Path]] = defaultdict(set)
    for deployer in deployers:
        files[deployer.kind, deployer.namespace, deployer.name].add(Path(os.path.abspath(deployer.document.file)))  # noqa: PTH100
    folders = set()
    for namesakes in (paths for paths in files.values() if len(paths) > 1):
        depth = len(Path(os.path.commonpath(list(namesakes))).parts)
        folders |= {Path(*path.parts[: depth + 1]) for path in namesakes}

    def cluster_of(file: str) -> str:
        path = Path(os.path.abspath(file))  # noqa: PTH100
        return next((f"folder {place}" for place in (path, *path.parents) if place in folders), "")

    return cluster_of
