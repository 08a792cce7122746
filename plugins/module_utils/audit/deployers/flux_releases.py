"""Renders a HelmRelease as source-controller and helm-controller do."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...core.document import Node, at
from ...core.errors import KeelsonError
from ...core.text import quoted
from ...manifests.overrides import mapping_in, merged
from ...manifests.remote_charts import RemoteChart
from ...manifests.rendering import Chart
from ..inputs.renders import Render, objects_in, only_set
from .context import Context, Deployed, NotHereError, texts_in
from .flux_fields import HELM_REPOSITORY_FIELDS, OCI_REPOSITORY_FIELDS, RELEASE_FIELDS
from .flux_kustomizations import takes_a_secret
from .flux_sources import checked_spec, documents_of, git_source, patches_of, with_common_metadata
from .flux_values import release_values

_LONGEST_NAME = 53
_IS_HOOK = re.compile(rb"""^\s+["']?helm\.sh/hook["']?:""", re.MULTILINE)


@dataclass(frozen=True)
class _ChartSource:
    place: Path | RemoteChart
    spec: Node  # This is the spec of a HelmChart.
    top: Path | None = None  # The files of `valuesFiles` are found from here, or else in the chart.


def release_renders(context: Context) -> Iterator[Deployed]:
    spec = checked_spec(context.deployer.value, RELEASE_FIELDS)
    source = _chart_source(context, spec)
    if isinstance(source.place, Path) and context.is_excluded(source.place):
        return
    values, unknown_values = release_values(spec, lambda entry: _texts_for(context, entry))
    target = spec.get("targetNamespace", "").require(str)
    name = spec.get("releaseName", "").require(str) or "-".join(filter(None, (target, context.deployer.name)))
    namespace = target or context.deployer.namespace or "default"
    flags = [*_flags(spec), *context.renders.platform.capabilities.flags()]
    chart = Chart(Path(), release_name(name), namespace, values=values, flags=flags)
    render = _render(context, spec, source, chart)
    yield with_common_metadata(replace(render, unknown_values=unknown_values), spec)


def _render(context: Context, spec: Node, source: _ChartSource, chart: Chart) -> Render:
    renderer, place = context.renders.renderer, source.place
    is_private = context.is_private or takes_a_secret(spec.value)
    steps = [step.get("kustomize", {}) for step in spec.get("postRenderers", []).elements()]

    def output() -> bytes:
        folder = place if isinstance(place, Path) else renderer.fetcher.folder_of(place)
        defaults = _default_values(source.spec, source.top or folder)
        raw = renderer.helm(replace(chart, path=folder), defaults=defaults, is_private=is_private)
        hooks = b""
        if steps and spec.get("postRenderStrategy").value == "nohooks":
            raw, hooks = _without_hooks(raw)
        for step in steps:
            fields = {**only_set(step.require(dict), "images"), "patches": patches_of(step)}
            raw = renderer.post_render(raw, fields, is_private=is_private)
        return raw + hooks

    if isinstance(place, Path):
        return context.renders.of_chart(replace(chart, path=place), output)
    origin, name = context.origin_at("spec", "values"), place.name
    return Render("helm", name, lambda: objects_in(output(), name), origin, (), chart.namespace, is_remote=True)


def release_name(name: str) -> str:
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[: _LONGEST_NAME - 13]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _flags(spec: Node) -> list[str]:
    """Renders all that either an install or an upgrade would apply."""
    install, upgrade = spec.get("install", {}), spec.get("upgrade", {})
    installs_crds = install.get("crds", "Skip" if install.get("skipCRDs").value else "Create").value != "Skip"
    flags = {
        "--include-crds": installs_crds or upgrade.get("crds", "Skip").value != "Skip",
        "--no-hooks": install.get("disableHooks").value and upgrade.get("disableHooks").value,
        "--skip-tests": not at(spec.value, "test.enable"),
        "--skip-schema-validation": install.get("disableSchemaValidation").value,
    }
    return list(filter(flags.get, flags))


def _without_hooks(raw: bytes) -> tuple[bytes, bytes]:
    documents = [b"---\n" + document for document in documents_of(raw)]
    hooks = list(filter(_IS_HOOK.search, documents))
    return b"".join(document for document in documents if document not in hooks), b"".join(hooks)


def _texts_for(context: Context, entry: Node) -> dict[str, str | None] | None:
    holder = context.find(entry["kind"].text(), entry["name"].text(), is_optional=bool(entry.get("optional").value))
    return texts_in(holder) if holder else None


def _default_values(chart_spec: Node, top: Path) -> dict[str, Any] | None:
    """`valuesFiles` takes the place of the chart's values.yaml, which counts only if the list has it."""
    names = [*filter(None, [chart_spec.get("valuesFile").value]), *chart_spec.get("valuesFiles", []).texts()]
    values: dict[str, Any] = {}
    for name in names:
        path = (top / str(name).lstrip("/")).resolve()
        if path.is_relative_to(top.resolve()) and path.is_file():
            values = merged(
                values, mapping_in(path.read_text("utf-8-sig", "replace"), f"The values file {quoted(name)}")
            )
        elif not chart_spec.get("ignoreMissingValuesFiles").value:
            raise KeelsonError(f"It has no values file {quoted(name)}. Correct it, or set ignoreMissingValuesFiles.")
    return values or None  # With no values, Flux leaves the chart as it is.


def _chart_source(context: Context, spec: Node) -> _ChartSource:
    if not spec.get("chartRef").value:
        return _from_chart_spec(context, spec["chart"]["spec"])
    reference = spec["chartRef"]
    kind = reference["kind"].text()
    if kind == "OCIRepository":
        return _ChartSource(_artifact(checked_spec(_named(context, reference).value, OCI_REPOSITORY_FIELDS)), Node({}))
    if kind != "HelmChart":
        raise NotHereError(f"Its chart comes from a {quoted(kind)}, which cannot be reproduced here.")
    helm_chart = _named(context, reference)
    return _from_chart_spec(replace(context, deployer=helm_chart), Node(helm_chart.value)["spec"])


def _from_chart_spec(context: Context, spec: Node) -> _ChartSource:
    name, reference = spec["chart"].text(), spec["sourceRef"]
    if reference.get("kind").value != "HelmRepository":
        top = git_source(context, reference, name.lstrip("/"))[0]
        return _ChartSource((top / name.lstrip("/")).resolve(), spec, top)
    repository = checked_spec(_named(context, reference).value, HELM_REPOSITORY_FIELDS)
    return _ChartSource(RemoteChart(repository["url"].text(), name, spec.get("version", "").require(str)), spec)


def _artifact(spec: Node) -> RemoteChart:
    repository, _slash, name = spec["url"].text().rstrip("/").rpartition("/")
    ref = spec.get("ref", {})
    versions = (ref.get(key, "").require(str) for key in ("digest", "semver", "tag"))  # The first that is set wins.
    return RemoteChart(repository, name, next(filter(None, versions), "latest"))


def _named(context: Context, reference: Node) -> Any:
    kind, name = reference["kind"].text(), reference["name"].text()
    source = context.find(kind, name, reference.get("namespace", "").require(str))
    if source is None:
        raise NotHereError(f"Its chart could not be fetched, since its {kind} {quoted(name)} is not among the inputs.")
    return source
