"""Gathers all the inputs that a task's options name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from ...core.errors import KeelsonError
from ...core.text import quoted
from ...core.values import as_boolean, as_list
from ...manifests.applications import Platform
from ...manifests.documents import Problem
from ...manifests.rendering import Capabilities, Chart
from ..language.policy import Policy
from ..schema.built_in import BuiltInKinds
from .discovery import discover
from .documents import Inputs
from .files import find_files, name_of
from .renders import helm_render, kustomize_render
from .subjects import BUILT_IN_WORKLOADS

SOURCES = ("paths", "discover", "kustomize", "helm", "definitions", "live")
DEFAULT_KUBERNETES = "1.34"


def gather(
    params: Mapping[str, Any], environ: Mapping[str, str], root: Path, policy: Policy
) -> tuple[Inputs, tuple[Any, ...]]:
    """Returns the inputs, and the warnings of the connection."""
    if not policy.paths and all(params[source] is None for source in SOURCES):
        raise KeelsonError(f"There is nothing to audit. Give one of: {', '.join(SOURCES)}.")
    inputs, platform = Inputs({**BUILT_IN_WORKLOADS, **policy.workloads}), _platform(params)
    folders, paths = _folders_to_discover(params, root)
    exclude = _excluded(params, root)
    charts = [_chart(entry, root, platform.capabilities) for entry in params["helm"] or ()]
    renders = [
        *(kustomize_render(root / folder, platform) for folder in params["kustomize"] or ()),
        *map(helm_render, charts),
    ]
    _add_files(inputs, root, [*paths, *policy.paths], exclude, policy, {chart.path for chart in charts})
    inputs.add_definitions(params["definitions"] or ())
    if folders:
        discover(inputs, root, folders, exclude, platform, [render.folder for render in renders])
    inputs.add_rendered(root, renders)
    if not params["live"]:
        return inputs, ()
    from .live import read_live

    read, warnings = read_live(params["live"], params, environ)
    inputs.add(read, "live", "live")
    return inputs, tuple(warnings)


def gather_crds(inputs: Inputs, params: Mapping[str, Any], environ: Mapping[str, str], root: Path) -> list[Any]:
    """Returns the CRDs. Those of the inputs come last, since they will replace the cluster's."""
    extra = Inputs({})
    if params["crds_from_cluster"]:
        from .live import read_live

        query = {"kind": "CustomResourceDefinition", "api_version": "apiextensions.k8s.io/v1"}
        extra.add(read_live([query], params, environ)[0], "live", "live")
    extra.add_files(root, find_files(root, params["crds"] or (), ()), lambda _name: False)
    inputs.problems += extra.problems
    return [
        subject.value for subject in (*extra.subjects, *inputs.subjects) if subject.kind == "CustomResourceDefinition"
    ]


def kubernetes_version(params: Mapping[str, Any]) -> str:
    """Returns the major and minor version to judge for."""
    given = params["kubernetes_version"] or DEFAULT_KUBERNETES
    found = re.fullmatch(r"v?(1\.[1-9]\d)(\.\d+\S*)?", given)
    if not found:
        raise KeelsonError(f"`kubernetes_version` is {quoted(given)}. Write it in quotes, as in '1.30'.")
    return found[1]


def _platform(params: Mapping[str, Any]) -> Platform:
    capabilities = Capabilities("", params["api_versions"] or ())
    if params["kubernetes_version"] and (params["helm"] or params["kustomize"] or params["discover"]):
        # Left to itself, Helm knows the API versions but none of their kinds, for which charts ask too.
        kinds = [
            f"{api}/{kind}" for api, kind in BuiltInKinds(kubernetes_version(params)).names if re.search(r"v\d+$", api)
        ]
        capabilities = Capabilities(params["kubernetes_version"], [*kinds, *capabilities.api_versions])
    return Platform(capabilities, params["kustomize_options"] or "")


def _folders_to_discover(params: Mapping[str, Any], root: Path) -> tuple[list[str], list[str]]:
    """Returns those folders, and the paths that are left. `discover: true` stands for the folders among `paths`."""
    paths, switch = list(params["paths"] or ()), as_boolean(params["discover"])
    if not switch:
        return [] if switch is False else [str(folder) for folder in as_list(params["discover"])], paths
    folders = [path for path in paths if (root / path).is_dir()]
    return folders if paths else ["."], [path for path in paths if path not in folders]


def _excluded(params: Mapping[str, Any], root: Path) -> list[str]:
    """The audit's own files are no input, even if they lie among the inputs."""
    own = [*(params["policies"] or ()), params["baseline"], *(params["reports"] or {}).values()]
    return [*(params["exclude"] or ()), *(name_of(Path(params["chdir"] or ".", path), root) for path in own if path)]


def _add_files(
    inputs: Inputs, root: Path, paths: Sequence[str], exclude: Sequence[str], policy: Policy, rendered: Collection[Path]
) -> None:
    """Reads files, except that a chart's are no manifests unless a path or a rule names them."""

    @cache
    def chart_around(folder: Path) -> Path | None:
        outer = chart_around(folder.parent) if folder != folder.parent and folder != root else None
        return outer or (folder if (folder / "Chart.yaml").is_file() else None)

    literal = {os.path.normpath(path) for path in paths}
    names: list[str | Problem] = []
    charts: dict[Path, str] = {}
    for name in find_files(root, paths, exclude):
        is_named = isinstance(name, Problem) or name in literal or policy.names_file(name)
        if is_named or not (chart := chart_around(Path(os.path.normpath(root / str(name))).parent)):
            names.append(name)
        else:
            charts[chart.resolve()] = name_of(chart / "Chart.yaml", root)
    advice = "belongs to a chart, which must be rendered. Use `discover` or `helm` for it"
    names += [Problem(name, None, advice) for chart, name in charts.items() if chart not in rendered]
    inputs.add_files(root, names, policy.reads_as_text)


def _chart(entry: Mapping[str, Any], root: Path, cluster: Capabilities) -> Chart:
    files = [root / path for path in entry["values_files"] or ()]
    apis = [*cluster.api_versions, *(entry["api_versions"] or ())]
    flags = ["--include-crds", *cluster.overridden(entry["kube_version"] or "", apis).flags()]
    return Chart(
        (root / entry["chart"]).resolve(), entry["release"], entry["namespace"], files, entry["values"] or {}, flags
    )
