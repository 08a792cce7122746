"""Reads the options that say what is audited."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import quoted
from ...core.values import as_boolean, as_list
from ...manifests.applications import Platform
from ...manifests.cache import Cache
from ...manifests.remote_charts import Reach
from ...manifests.rendering import Capabilities, Chart
from ..schema.built_in import BuiltInKinds
from .files import name_of

SOURCES = ("paths", "discover", "kustomize", "helm", "definitions", "live")
DEFAULT_KUBERNETES = "1.34"


@dataclass(frozen=True, repr=False)
class Sources:
    root: Path
    names_any: bool
    paths: Sequence[str]
    discover: Sequence[str]
    exclude: Sequence[str]
    kustomize: Sequence[Path]
    charts: Sequence[Chart]
    definitions: Sequence[Any]
    live: Sequence[Mapping[str, Any]]
    crds: Sequence[str]
    crds_from_cluster: bool
    kubernetes_version: str
    platform: Platform
    reach: Reach
    cache: Cache
    connect: Callable[[], Any]

    @classmethod
    def parse(
        cls, params: Mapping[str, Any], environ: Mapping[str, str], root: Path, own_files: Sequence[Path]
    ) -> Sources:
        """The audit's own files are no input, even if they lie among the inputs."""
        folders, paths = _folders_to_discover(params, root)
        platform = _platform(params)
        return cls(
            root=root,
            names_any=any(params[source] is not None for source in SOURCES),
            paths=paths,
            discover=folders,
            exclude=[*as_list(params["exclude"]), *(name_of(path, root) for path in own_files)],
            kustomize=[root / folder for folder in params["kustomize"] or ()],
            charts=[_chart(entry, root, platform.capabilities) for entry in params["helm"] or ()],
            definitions=params["definitions"] or (),
            live=params["live"] or (),
            crds=params["crds"] or (),
            crds_from_cluster=params["crds_from_cluster"],
            kubernetes_version=minor_version(params["kubernetes_version"]),
            platform=platform,
            reach=Reach(params["offline"], params["chart_hosts"]),
            cache=Cache(
                Path(params["chdir"] or ".") / _cache_folder(params["cache_dir"], environ),
                max(0, params["cache_size"]) * 1024 * 1024,
            ),
            connect=partial(_connect, params, environ),
        )


def _cache_folder(given: str | None, environ: Mapping[str, str]) -> Path:
    usual = environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 - Path raises with no home
    return Path(given) if given else Path(usual, "keelson/audit")


def _connect(params: Mapping[str, Any], environ: Mapping[str, str]) -> Any:
    from ...kube.client import connect  # Most audits need no cluster, nor its libraries.

    return connect(params, environ, read_only=True)


def minor_version(given: str | None) -> str:
    version = re.fullmatch(r"v?(1\.[1-9]\d)(\.\d+\S*)?", given or DEFAULT_KUBERNETES)
    if not version:
        raise KeelsonError(f"`kubernetes_version` is {quoted(given)}. Write it in quotes, as in '1.30'.")
    return version[1]


def _platform(params: Mapping[str, Any]) -> Platform:
    capabilities = Capabilities("", params["api_versions"] or ())
    if params["kubernetes_version"] and (params["helm"] or params["kustomize"] or params["discover"]):
        # Left to itself, Helm knows the API versions but none of their kinds, for which charts ask too.
        served = BuiltInKinds(minor_version(params["kubernetes_version"])).names
        kinds = [f"{api}/{kind}" for api, kind in served if re.search(r"v\d+$", api)]
        capabilities = Capabilities(params["kubernetes_version"], [*kinds, *capabilities.api_versions])
    return Platform(capabilities, params["kustomize_options"] or "")


def _folders_to_discover(params: Mapping[str, Any], root: Path) -> tuple[list[str], list[str]]:
    """Returns those folders, and the paths that are left. `discover: true` stands for the folders among `paths`."""
    paths, switch = list(params["paths"] or ()), as_boolean(params["discover"])
    if not switch:
        return [] if switch is False else [str(folder) for folder in as_list(params["discover"])], paths
    folders = [path for path in paths if (root / path).is_dir()]
    return folders if paths else ["."], [path for path in paths if path not in folders]


def _chart(entry: Mapping[str, Any], root: Path, cluster: Capabilities) -> Chart:
    files = [root / path for path in entry["values_files"] or ()]
    apis = [*cluster.api_versions, *(entry["api_versions"] or ())]
    flags = ["--include-crds", *cluster.overridden(entry["kube_version"] or "", apis).flags()]
    return Chart(
        (root / entry["chart"]).resolve(), entry["release"], entry["namespace"], files, entry["values"] or {}, flags
    )
