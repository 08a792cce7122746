"""Gathers all the inputs that a task's options name."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path
from typing import Any

from ..core.cleanup import scratch_folder
from ..core.errors import KeelsonError
from ..manifests.documents import Problem
from ..manifests.kustomizations import Build
from ..manifests.renderer import Renderer
from .deployers.discovery import discover
from .inputs.documents import Inputs, check_count
from .inputs.files import find_files, name_of
from .inputs.live import add_live
from .inputs.renders import Renders
from .inputs.sources import SOURCES, Sources
from .language.policy import Policy
from .model.subjects import BUILT_IN_WORKLOADS

_ALL_CRDS = {"kind": "CustomResourceDefinition", "api_version": "apiextensions.k8s.io/v1"}


def gather(sources: Sources, policy: Policy) -> Inputs:
    if not (policy.paths or sources.names_any):
        raise KeelsonError(f"There is nothing to audit. Give one of: {', '.join(SOURCES)}.")
    inputs = Inputs({**BUILT_IN_WORKLOADS, **policy.workloads})
    _add_files(inputs, sources, policy)
    inputs.add_definitions(sources.definitions)
    check_count(len(sources.kustomize) + len(sources.charts))
    with scratch_folder() as scratch:
        renders = Renders(sources.root.resolve(), sources.platform, Renderer(sources.reach, sources.cache, scratch))
        named = [*map(renders.of_kustomization, map(Build, sources.kustomize)), *map(renders.of_chart, sources.charts)]
        if sources.discover:
            discover(inputs, sources, renders, named)
        else:
            inputs.add_rendered(named)
    sources.cache.trim()
    add_live(inputs, sources, sources.live)
    return inputs


def gather_crds(inputs: Inputs, sources: Sources) -> list[Any]:
    """Returns the CRDs. Those of the inputs come last, since they will replace the cluster's."""
    extra = Inputs({})
    add_live(extra, sources, [_ALL_CRDS] if sources.crds_from_cluster else [])
    extra.add_files(sources.root, find_files(sources.root, sources.crds, ()), lambda _name: False)
    inputs.problems += extra.problems
    return [subject.value for subject in (*extra.subjects, *inputs.subjects) if subject.kind == _ALL_CRDS["kind"]]


def _add_files(inputs: Inputs, sources: Sources, policy: Policy) -> None:
    """Reads files, except that a chart's are no manifests unless a path or a rule names them."""
    root, paths, rendered = sources.root, [*sources.paths, *policy.paths], {chart.path for chart in sources.charts}

    @cache
    def chart_around(folder: Path) -> Path | None:
        outer = chart_around(folder.parent) if folder != folder.parent and folder != root else None
        return outer or (folder if (folder / "Chart.yaml").is_file() else None)

    literal = {os.path.normpath(path) for path in paths}
    names: list[str | Problem] = []
    charts: dict[Path, str] = {}
    for name in find_files(root, paths, sources.exclude):
        is_named = isinstance(name, Problem) or name in literal or policy.names_file(name)
        if is_named or not (chart := chart_around(Path(os.path.normpath(root / str(name))).parent)):
            names.append(name)
        else:
            charts[chart.resolve()] = name_of(chart / "Chart.yaml", root)
    advice = "belongs to a chart, which must be rendered. Use `discover` or `helm` for it"
    names += [Problem(name, None, advice) for chart, name in charts.items() if chart not in rendered]
    inputs.add_files(root, names, policy.reads_as_text)
